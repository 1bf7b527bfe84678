"""After any moves, kept or taken back, a search's books equal a full evaluation of the circuit."""

import itertools
import random

import numpy as np
import pytest

import softcfn as sc
from benchmarks import local_search_models as models
from softcfn._support.budget import UNLIMITED
from softcfn.compiler.network import compile_network
from softcfn.engines.local import rules
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.layout import MACHINE, RESOURCE, TOUR
from softcfn.engines.local.steps import ANNEAL, PROBE, REPAIR, advance
from softcfn.engines.local.tables.layout import HARD, SOFT
from softcfn.engines.local.tables.tabulation import cost_tables
from softcfn.engines.local.tables.walker import ELIMINATION, METROPOLIS, WEIGHTING, TableWalker
from softcfn.engines.local.walker import Walker
from tests.icn.networks import random_function, random_genome
from tests.random_models import random_case


def walker_on(model, seed=0):
    network = compile_network(model, graded=True)
    for structured in (True, False):
        walker = Walker(Landscape(network, structured=structured), np.random.default_rng(seed), UNLIMITED)
        if walker.move_to(walker.random_values()):
            return walker


def take_step(walker, kernel, mode):
    walker.set(work_limit=walker.run["work"] + 1, finished=0)
    kernel(mode)


def check_books(walker):
    landscape, state = walker.landscape, walker.state
    network, present = landscape.network, state.nodes["value"][: len(state.domains)]
    assignment = present[1:].astype(np.int64)
    assert ((assignment >= network.lower) & (assignment <= network.upper)).all()
    values = network.gate_values(assignment)
    given_values = landscape.given.gate_values(landscape.coding.decode(present))
    best_values = landscape.given.gate_values(landscape.coding.decode(state.best))
    excess = [cost.value(given_values) - cost.value(best_values) for cost in landscape.given.costs]
    assert np.allclose(state.levels["excess"], excess, rtol=1e-9, atol=1e-7)
    costing = (state.specs["costly"] != 0) & (state.nodes["value"] != state.specs["cheapest"])
    assert walker.run["costing_count"] == np.count_nonzero(costing)
    assert network.is_feasible(values) == landscape.given.is_feasible(given_values)
    steps = state.specs["hard"] * (state.nodes["value"] - state.specs["kept"])
    assert walker.run["violation"] == pytest.approx(steps.sum())
    assert sorted(state.broken[: walker.run["broken_count"]]) == np.flatnonzero(steps).tolist()
    if network.is_feasible(values):
        assert not walker.run["broken_count"]
    return network.violation.value(values) - walker.run["violation"], network.is_feasible(values)


def check_walk(model, seed=0, steps=12):
    walker = walker_on(model, seed)
    offset, _ = check_books(walker)  # what no move can change
    for step in range(steps if len(walker.landscape.free) else 0):
        repairs = step % 3 == 0 and walker.run["broken_count"]
        walker.weigh(1.0, 0.0 if repairs or not len(walker.landscape.soft) else 1.0)
        walker.set(
            temperature=10.0 ** (step % 5), growth=0.1, decay=0.9, hard_focus=0.5, soft_focus=0.5, smoothing_period=5
        )
        advance(walker.state, PROBE)
        take_step(walker, walker.advance, REPAIR if repairs else ANNEAL)
        own_offset, is_feasible = check_books(walker)
        assert own_offset == pytest.approx(offset, abs=1e-7)
        assert is_feasible == (abs(offset) < 1e-9 and not walker.run["broken_count"])


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_random_models(first):
    for seed in range(first, first + 100):
        check_walk(random_case(random.Random(seed)).model, seed)


@pytest.mark.parametrize("domain", [(1, 6), (-3, 40)])
def test_random_genomes(domain):
    rng = np.random.default_rng(0)
    for seed in range(40):
        m = sc.Model()
        x = m.ints((3, 5), *domain)
        m.penalize(sc.CostFunction.from_genome(random_genome(rng)).on(x, parameter=3))
        m.hard(
            sc.ordered(x, axis=0), measure=sc.CostFunction.from_genome(random_genome(rng)).on(x, parameter=2, axis=0)
        )
        check_walk(m, seed)


def test_random_functions_of_every_operation():
    rng = np.random.default_rng(1)
    for seed in range(40):
        m = sc.Model()
        m.penalize(random_function(rng).on(m.ints((2, 4), 1, 5), parameter=2))
        check_walk(m, seed)


def far_apart_values():
    m = sc.Model()
    x = m.ints(12, 0, 7)
    m.minimize(abs(sc.distinct_count(x * x * 10**6 + x) - 5) + (x * np.arange(12)).max() + x.sum() % 3)
    return m


def black_box():
    m = sc.Model()
    x = m.ints((2, 8), 0, 4)
    m.soft(sc.holds(lambda v: v.sum() % 3 == 0, x, axis=1))
    m.hard(sc.holds(lambda v: v[0] <= v[-1], x))
    return m


def partial_permutation():
    m = sc.Model()
    x = m.ints(8, 0, 10)
    m.hard(sc.all_different(x))
    m.hard((x != np.arange(8)) & (x % 3 != np.arange(8) % 3) & (x[0] == 4))
    m.minimize(abs(x[1:] - x[:-1]).sum())
    return m


def optional_choices():
    m = sc.Model()
    b = m.bools((3, 6, 4))
    m.hard(b.sum(2) <= 1)
    m.hard(b.sum(0) >= np.eye(6, 4))
    m.minimize((b * np.arange(72).reshape(b.shape)).sum())
    return m


def automaton():
    m = sc.Model()
    y = m.labels((2, 9), ["a", "b", "c"])
    m.hard(sc.regular(y, {(0, "a"): 1, (1, "a"): 2, (1, "b"): 0, (2, "b"): 0, (0, "b"): 0, (2, "c"): 2}, 0, [0]))
    m.maximize((y == "a").sum())
    return m


STRUCTURED = [far_apart_values, black_box, partial_permutation, optional_choices, automaton]
STRUCTURED += [lambda: models.sudoku(3, np.diag(np.arange(9))), lambda: models.magic_square(5), lambda: models.tour(9)]
STRUCTURED += [lambda: models.assignment(5), lambda: models.tagging(90, 4, runs=True), lambda: models.queens(20)]


@pytest.mark.parametrize("build", STRUCTURED)
def test_structured_models(build):
    check_walk(build(), steps=60)


def test_groups_of_truth_values_among_other_variables():
    rng = np.random.default_rng(2)
    for seed in range(60):
        m = sc.Model()
        before, b, after, other = m.ints(3, 0, 3), m.bools((4, 5)), m.ints((2, 2), -1, 4), m.bools(5)
        truths = sc.concatenate([b.reshape(-1), other])
        for _ in range(rng.integers(1, 5)):
            group = truths[rng.choice(25, rng.integers(2, 7), replace=False)]
            m.hard(group.sum() == 1 if rng.random() < 0.6 else group.sum() <= 1)
        m.hard(b[seed % 4].sum() == 1)
        m.hard(sc.all_different(after) & (after[0, 0] != before[0]) & ~truths[seed % 25])
        m.minimize(truths @ rng.integers(-5, 5, 25) + abs(b.sum() + before.sum() - after.sum()))
        check_walk(m, seed)


def test_tables_agree_with_the_circuit():
    checked = 0
    for seed in range(150):
        walker = walker_on(random_case(random.Random(seed)).model, seed)
        if (tabulated := cost_tables(walker.landscape)) is None:
            continue
        tables, judge, offsets = TableWalker(walker, tabulated), Walker(walker.landscape, walker.rng, UNLIMITED), []
        for name, value in {"block_size": 5, "block_limit": 64, "hot": 3, "cold": 1}.items():
            tables.sizes[name] = value
        for mode in (WEIGHTING, METROPOLIS, ELIMINATION) * 3:
            walker.set(temperature=5.0, growth=0.3, decay=0.5, smoothing_period=20)
            take_step(walker, tables.advance, mode)
            state = tables.state
            prices, costs = state.prices.copy(), state.sides["cost"].copy()
            tables.refresh()
            assert np.allclose(prices, state.prices) and np.allclose(costs, state.sides["cost"])
            judge.move_to(state.variables["value"] + judge.state.domains["lower"])
            if (
                judge.state.nodes["value"][: len(state.variables)] - judge.state.domains["lower"]
                == state.variables["value"]
            ).all():
                guide = judge.state.nodes["value"] @ judge.state.specs["soft"]
                offsets.append((guide - costs[SOFT], judge.run["violation"] - costs[HARD]))
        assert np.allclose(offsets, offsets[:1])
        checked += len(offsets)
    assert checked > 500


@pytest.fixture
def whole_rules(monkeypatch):
    monkeypatch.setattr(rules, "TAKEN_WHOLE", dict.fromkeys(rules.TAKEN_WHOLE, 0))


def random_rule(m, rng, kind):
    n = int(rng.integers(3 if kind != MACHINE else 6, 12))
    if kind == TOUR:
        shift = int(rng.integers(2))
        return sc.circuit(m.ints(n, shift - int(rng.integers(2)), n - 1 + shift) - shift)
    starts, present = m.ints(n, -2, 3 * n), m.bools(n) if rng.random() < 0.5 else True
    lengths = m.ints(n, 0, 4) if rng.random() < 0.5 else rng.integers(5, size=n)
    if kind == MACHINE:
        return sc.no_overlap(starts, lengths, present=present)
    demands = m.ints(n, 0, 3) if rng.random() < 0.5 else rng.integers(4, size=n)
    return sc.cumulative(starts, lengths, demands, m.ints((), -1, 4) if rng.random() < 0.5 else 3, present=present)


@pytest.mark.parametrize("kind", [MACHINE, RESOURCE, TOUR])
@pytest.mark.parametrize("use", ["hard", "soft", "negated", "nested"])
def test_rules_taken_whole(whole_rules, kind, use):
    for seed in range(15):
        m = sc.Model()
        rule = random_rule(m, np.random.default_rng(seed), kind)
        m.minimize(sum(abs(variable.array - 2).sum() for variable in m.variables.values()))
        if use == "soft":
            m.soft(rule, 3)
        else:
            m.hard({"hard": rule, "negated": ~rule, "nested": m.bools(()).implies(rule)}[use])
        assert kind in walker_on(m).state.nodes["kind"]
        check_walk(m, seed)


@pytest.mark.parametrize("shift", [0, 1])
def test_moves_keep_a_circuit_whole(shift):
    m = sc.Model()
    successors = m.ints(30, shift, 29 + shift) - shift
    m.hard(sc.circuit(successors))
    m.minimize(sc.constant(np.random.default_rng(0).random((30, 30)))[np.arange(30), successors].sum())
    walker, seen = walker_on(m), set()
    walker.weigh(0.0, 1.0)  # nothing but the moves speaks for the rule
    walker.set(temperature=1e9)
    for _ in range(50):
        take_step(walker, walker.advance, ANNEAL)
        assert check_books(walker)[1]
        seen.add(walker.state.nodes["value"][:31].tobytes())
    assert len(seen) == 50


@pytest.mark.parametrize("huge", [1e9, 1e18, 1e30, 3e38])
def test_huge_terms_that_come_and_go_hide_no_improvement(huge):
    rng, m = np.random.default_rng(0), sc.Model()
    scores = rng.random((2, 6, 3)) / 1000
    scores[:, :2, 0] = huge
    x = m.ints(6, 0, 2)
    first, second = (sc.constant(table)[np.arange(6), x].sum() for table in scores)
    m.minimize(first + sc.maximum(second, 0.001))
    walker = walker_on(m)
    walker.weigh(1.0, 1.0)
    walker.set(temperature=huge * 100, work_limit=5_000_000)  # a random walk, which visits everything
    walker.advance(ANNEAL)
    paid = scores[:, np.arange(6), np.array([*itertools.product(range(3), repeat=6)])].sum(-1)
    best = np.unravel_index((paid[0] + np.maximum(paid[1], 0.001)).argmin(), [3] * 6)
    assert walker.best_values()[1:].tolist() == list(best)
