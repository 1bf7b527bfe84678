"""Nodes against their plain-Python meanings: as the evaluator reads them, and as they are expanded."""

import itertools
import json
import math
import pickle
import random
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import ilp
import softcfn as sc
from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler import hard_rules
from softcfn.compiler.expansion import TooLargeError, expanded, expansion_size, needed_nodes
from softcfn.compiler.network import compile_network
from softcfn.gates import simplify
from softcfn.gates.kinds import CIRCUIT, CUMULATIVE, NO_OVERLAP
from tests.random_models import crossings, overlaps, overload, tree_faults, unvisited
from tests.rules.every_rule import model_with_every_rule


def constant(value):
    return lambda x, b: value


def random_node(rng):
    """A model, a node in it, and the node's violation as a function of the variables' values."""
    m, count = sc.Model(), rng.randint(3, 4)
    x, b = m.ints(3, rng.choice([-1, 0, 0]), rng.choice([2, 3]), name="x"), m.bools(2, name="b")
    times = [lambda x, b: x[0], lambda x, b: x[1], lambda x, b: x[2], lambda x, b: 1 - b[0], lambda x, b: x[0] + x[1]]
    sizes = [lambda x, b: abs(x[2]), lambda x, b: b[1] * 2]
    truths = [lambda x, b: b[0], lambda x, b: b[1], lambda x, b: b[0] == 0, lambda x, b: x[1] <= 1, lambda x, b: False]

    def column(varying, constants):
        share = rng.choice([0, 0.5, 1])
        parts = [rng.choice(varying) if rng.random() < share else constant(rng.choice(constants)) for _ in range(count)]
        return lambda x, b: [part(x, b) for part in parts]

    starts, lengths, demands = column(times, range(4)), column(sizes, range(4)), column(sizes, range(3))
    present, capacity = column(truths, [True]), column(times, range(-1, 5))
    kind = rng.randrange(6)
    if kind == 0:
        rule = sc.no_overlap(starts(x, b), lengths(x, b), present=present(x, b))
        return m, rule, lambda *v: overlaps(starts(*v), lengths(*v), present(*v))
    if kind == 1:
        rule = sc.cumulative(starts(x, b), lengths(x, b), demands(x, b), capacity(x, b)[0], present=present(x, b))
        return m, rule, lambda *v: overload(starts(*v), lengths(*v), demands(*v), capacity(*v)[0], present(*v))
    if kind == 2:
        rule = sc.no_crossing(starts(x, b), lengths(x, b), present=present(x, b))
        return m, rule, lambda *v: crossings(starts(*v), lengths(*v), present(*v))
    last, options = column(times, range(4)), (rng.random() < 0.5, rng.random() < 0.5)
    if kind > 3:
        return m, sc.tree([*x, *last(x, b)[3:]], *options), lambda *v: tree_faults([*v[0], *last(*v)[3:]], *options)
    return m, sc.circuit([*x, *last(x, b)[3:]]), lambda *v: unvisited([*v[0], *last(*v)[3:]])


def test_nodes_and_their_expansions_have_the_plain_meaning():
    rng, reached = random.Random(0), 0
    for _ in range(150):
        m, rule, violation = random_node(rng)
        if rule.tape is not m.tape:  # all its operands are constants
            continue
        m.hard(rule)
        m.soft(~rule, 3)
        network = compile_network(m, graded=True)
        plain = expanded(network)
        reached += plain is not network
        assert not len(needed_nodes(plain))
        rows = np.array(list(itertools.product(*map(range, network.lower, network.upper + 1))))
        expected = np.array([violation(row[:3], row[3:]) for row in rows.tolist()])
        for version in (network, plain):
            values = version.gate_values(rows)
            gates = version.circuit.gates
            assert (gates["lower"] <= values).all() and (values <= gates["upper"]).all()
            assert [version.is_feasible(row) for row in values] == (expected == 0).tolist()
            assert [version.costs[0].value(row) for row in values] == (3 * (expected == 0)).tolist()
            assert [version.violation.value(row) for row in values] == expected.tolist()
    assert reached > 100


def test_long_nodes_are_evaluated_by_sorting():
    rng, count = np.random.default_rng(0), 120
    m = sc.Model()
    x, b = m.ints(count, -5, 200, name="x"), m.bools(count, name="b")
    lengths, demands = rng.integers(0, 4, (2, count))
    m.soft(sc.no_overlap(x, lengths, present=b), measure="amount", name="machine")
    m.soft(sc.cumulative(x, lengths, demands, 2, present=b), measure="amount", name="resource")
    m.soft(sc.circuit(x), measure="amount", name="tour")
    for width in (5, 40, count):
        starts, present = rng.integers(0, width, count), rng.random(count) < 0.8
        found = {v.name: v.d for v in m.evaluate({"x": starts, "b": present}).violations}
        assert found == {
            "machine": overlaps(starts, lengths, present),
            "resource": overload(starts, lengths, demands, 2, present),
            "tour": unvisited(starts),
        }


def test_a_node_within_a_node_and_a_part_of_a_network():
    m = sc.Model()
    x = m.ints(3, 0, 2)
    m.hard(sc.cumulative(x, 2, 1, 1 + sc.circuit(x), present=[True, True, ~sc.no_overlap(x, 1, present=x > 0)]))
    m.soft(sc.circuit(x[::-1]), 2, measure="amount")
    network, rows = compile_network(m), np.indices((3, 3, 3)).reshape(3, -1).T

    def outcomes(version):
        return [(version.is_feasible(row), version.costs[0].value(row)) for row in version.gate_values(rows)]

    soft_only = replace(network, hard=network.hard[:0])
    assert len(needed_nodes(network)) == 4 and len(needed_nodes(soft_only)) == 1
    assert outcomes(expanded(network)) == outcomes(network)
    assert outcomes(expanded(soft_only)) == outcomes(soft_only)
    for partly in (expanded(network, [NO_OVERLAP, CIRCUIT]), expanded(network, keep=network.hard // 2)):
        assert outcomes(partly) == outcomes(network)
        assert needed_nodes(partly).tolist() == hard_rules.hard_nodes(partly, CUMULATIVE).tolist() != []


def test_a_large_rule_is_stated_and_evaluated_but_not_expanded():
    m, count = sc.Model(), 20_000
    x = m.ints(count, 0, 10**6, name="x")
    m.hard(sc.no_overlap(x, 5))
    assert m.tape.operand_count == 3 * count
    assert m.evaluate({"x": 5 * np.arange(count)}).feasible
    assert not m.evaluate({"x": 4 * np.arange(count)}).feasible
    assert expansion_size(compile_network(m)) > count**2
    with pytest.raises(TooLargeError, match="no_overlap over 20,000 tasks"):
        m.program()


def test_expansion_ends_with_the_budget():
    m, stop = sc.Model(), threading.Event()
    m.hard(sc.circuit(m.ints(5, 0, 4)))
    network = compile_network(m)
    stop.set()
    with Budget(stop=stop).applied(), pytest.raises(OutOfBudget):
        expanded(network)


@pytest.mark.parametrize("solver", ["auto", "local", *ilp.SOLVERS])
def test_all_different_over_a_wide_range(solver):
    m = sc.Model()
    x = m.ints(6, 0, 10**4)
    m.hard(sc.all_different(x))
    m.hard(x <= 7)
    m.minimize(x.sum())
    assert len(needed_nodes(compile_network(m))) == 1
    assert m.solve(solver, **{"iterations": 20_000} if solver == "local" else {}).objective == 15


def test_a_large_tape_is_simplified_in_slices():
    m, calls = sc.Model(), []
    x = m.ints(60_000, 0, 9)
    total = (x[1:] <= x[:-1] + 1).sum()
    circuit, _ = simplify.simplify(m.tape, total.wires.flatten(), between_slices=lambda: calls.append(1))
    assert calls and circuit.gates["upper"][-1] - circuit.gates["lower"][-1] == 59_999


@pytest.mark.parametrize("capacity", [None, 2])
def test_fixed_spans_take_one_row_per_maximal_clique(capacity):
    spans = np.array([(start, width) for start in range(30) for width in range(1, min(8, 30 - start) + 1)])
    m = sc.Model()
    chosen = m.bools(len(spans))
    if capacity is None:
        m.hard(sc.no_overlap(*spans.T, present=chosen))
    else:
        m.hard(sc.cumulative(*spans.T, 1, capacity, present=chosen))
    m.maximize(chosen.sum())
    program = m.program()
    assert (len(program.row_lower), len(program.lower)) == (30, len(spans))
    assert program.objectives[0].value(ilp.solve(program, "highs").values) == (45 if capacity else 30)


def test_measures_keep_the_values_of_the_first_release():
    m = model_with_every_rule()
    for case in json.loads((Path(__file__).parents[1] / "formats/version1_rules_paid.json").read_text()):
        case["paid"].pop("learned", None)
        assert {v.name: v.paid for v in m.evaluate(case["values"]).violations} == pytest.approx(case["paid"])


@pytest.mark.parametrize(
    ("declare", "ignore", "repeats"),
    [
        (lambda m: m.ints(5, 1, 3), [], 2),
        (lambda m: m.ints(12, 1, 4) + 1, [9], 8),
        (lambda m: m.labels(7, ["a", "b", "c"]), [], 4),
        (lambda m: m.ints(8, 0, [1, 1, 1, 1, 9, 9, 9, 9]), [], 2),
        (lambda m: m.ints(8, 0, [1, 1, 1, 1, 9, 9, 9, 9]), [1], 0),
    ],
)
def test_the_hamming_measure_of_too_few_values_counts_the_repeats(declare, ignore, repeats):
    m = sc.Model()
    m.soft(sc.all_different(declare(m), ignore=ignore), 2, measure="hamming")
    assert m.solve().objective == 2 * repeats


def test_empty_and_short_scopes_and_rows():
    m = sc.Model()
    x = m.ints((2, 3), 0, 3, name="x")
    s = m.evaluate({"x": [[1, 2, 0], [0, 2, 1]]})
    none, one = x[:, :0], x[:, :1]
    assert s[sc.circuit(x, 1)].tolist() == s[sc.circuit(x.T, 0)].tolist() == [True, False]
    assert s[sc.circuit(one, 1)].tolist() == [False, True]
    assert s[sc.circuit(none) & sc.no_overlap(none, 2) & sc.no_overlap(one[0], 2) & sc.cumulative(none, 1, 1, 0)]
    assert s[sc.cumulative(one, [[1], [0]], 3, 2, axis=1)].tolist() == [False, True]
    assert s[sc.cumulative(x.T, 2, [1, 1, 2], [3, 2], axis=0)].tolist() == [True, False]
    assert s[sc.circuit(x[:0], 1)].shape == s[sc.cumulative(x[:0], 1, 1, 1, axis=1)].shape == (0,)


def test_options_broadcast_to_the_starts_and_are_copied():
    m, rng = sc.Model(), np.random.default_rng(0)
    x, values, lengths = m.ints((3, 3, 3), 0, 9, name="x"), rng.integers(0, 9, (3, 3, 3)), rng.integers(0, 4, (3, 3))
    rule, expected = sc.no_overlap(x, lengths, 1), np.zeros((3, 3), bool)
    for first, last in np.ndindex(3, 3):
        expected[first, last] = not overlaps(values[first, :, last], lengths[:, last], [True] * 3)
    lengths[:] = 9
    solution = m.evaluate({"x": values})
    assert solution[rule].tolist() == solution[rule.restated(rule.operands)].tolist() == expected.tolist()


def test_options_as_tensors_and_data_frames():
    torch, pandas = pytest.importorskip("torch"), pytest.importorskip("pandas")
    m = sc.Model()
    x = m.ints(3, 0, 2, name="x")
    s = m.evaluate({"x": [1, 1, 2]})
    assert s[sc.table(x, pandas.DataFrame([[1, 1, 2]]))] and s[sc.table(x, list(torch.tensor([[1, 1, 2]])))]
    assert s[sc.all_different(x, ignore=torch.tensor([1]))]
    assert s[sc.regular(x, torch.tensor([[0, 1, 0], [0, 2, 1]]), torch.tensor(0), torch.tensor([1]))]
    assert s[sc.table_cost(x[1:], torch.arange(9.0, requires_grad=True).reshape(3, 3))] == 5
    assert s[sc.cumulative(x, torch.ones(3), pandas.Series([1, 2, 3]), torch.tensor(3), present=[1, 1, 0])]


def test_times_with_endless_digits():
    m, (starts, lengths) = sc.Model(), np.random.default_rng(0).uniform(0, 3, (2, 6))
    chosen = m.bools(6, name="chosen")
    m.hard(sc.cumulative(starts, lengths, 1, 2, present=chosen), name="resource")
    m.soft(rule := sc.no_overlap(starts, lengths, present=chosen), measure="amount", name="machine")
    assert m.tape.op[rule.wires // 2] == NO_OVERLAP
    for present in itertools.product([False, True], repeat=6):
        spans = list(itertools.compress(zip(starts, starts + lengths, strict=True), present))
        amount = sum(
            max(0, min(1, end - begin, stop - start))
            for (start, end), (begin, stop) in itertools.combinations(spans, 2)
        )
        solution = m.evaluate({"chosen": present})
        assert solution.objective == pytest.approx(amount)
        assert solution.feasible == (not overload(starts, lengths, [1] * 6, 2, present))
    m.hard(sc.cumulative(m.ints(3, 0, 9), math.pi, 1, 2), name="moving")
    with pytest.raises(sc.InexactError, match="'moving'"):
        m.solve()


@pytest.mark.parametrize(
    ("state", "error", "cause"),
    [
        (lambda x: sc.cumulative(x, -1, 1, 1), sc.ModelError, "lengths cannot be negative"),
        (lambda x: sc.cumulative(x, 1, x - 1, 1), sc.ModelError, "demands cannot be negative"),
        (lambda x: sc.cumulative(x, 1, [1, 2], 1), sc.ModelError, "demands has shape"),
        (lambda x: sc.cumulative(x, 1, 1, [1, 2, 3]), sc.ModelError, "capacity has shape"),
        (lambda x: sc.no_overlap(x, 1, present=x), TypeError, "truth value"),
        (lambda x: sc.circuit(x / 2), sc.ModelError, "whole numbers"),
    ],
)
def test_bad_options(state, error, cause):
    with pytest.raises(error, match=cause):
        state(sc.Model().ints(3, 0, 2))


def test_hard_rules_are_found():
    m = sc.Model()
    x, y = m.ints(4, 1, 9), m.labels((2, 3), ["a", "b"])
    m.hard(sc.all_different(x[1:]))
    m.soft(sc.all_different(x))
    m.hard(sc.table(x[:3], [(1, 2, 3), (9, 8, 7)]))
    m.soft(sc.regular(y, {("p", "b"): "q", ("q", "a"): "p"}, "p", ["q"]), [1, math.inf])
    network = compile_network(m)
    (different,), (table,) = hard_rules.hard_all_different(network), hard_rules.hard_tables(network)
    (automaton,) = hard_rules.hard_automata(network)
    assert sorted([different.literal, table.literal, automaton.literal]) == network.hard.tolist()
    assert different.operands.tolist() == [4, 6, 8]
    assert (table.variables.tolist(), table.tuples.tolist()) == ([0, 1, 2], [[1, 2, 3], [9, 8, 7]])
    assert (automaton.variables.tolist(), automaton.moves.tolist()) == ([7, 8, 9], [[0, 1, 1], [1, 0, 0]])
    assert (automaton.start, automaton.accepting.tolist()) == (0, [1])


def test_cliques_of_inequalities_become_all_different():
    rng, rows, found = random.Random(0), np.indices([4] * 5).reshape(5, -1).T, 0
    for _ in range(20):
        m = sc.Model()
        x = m.ints(5, 0, rng.choice([3, 1000]))
        for first, second in rng.sample(list(itertools.combinations(x, 2)), rng.randint(1, 9)):
            m.hard(first != second)
        network = compile_network(m)
        merged = hard_rules.with_all_different(network)
        found += len(hard_rules.hard_all_different(merged))
        verdicts = [list(map(n.is_feasible, n.gate_values(rows))) for n in (network, merged, expanded(merged))]
        assert verdicts[0] == verdicts[1] == verdicts[2]
    assert found > 10


def test_a_model_unpickled_into_read_only_arrays_is_solved_by_the_same_kernels():
    m, buffers = sc.Model(), []
    x = m.ints(4, 0, 3)
    total = x + x[::-1]
    m.soft(total >= 7, measure="amount")
    text = pickle.dumps((m, total), 5, buffer_callback=buffers.append)
    copy, total = pickle.loads(text, buffers=[bytes(buffer) for buffer in buffers])
    assert not total.wires.flags.writeable
    copy.hard(total + total <= 10)
    assert copy.solve().objective == 8 and total.bounds()[1].max() == 6
    assert len(simplify._mark.signatures) == len(simplify._build.signatures) == 1
