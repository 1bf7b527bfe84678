"""Each operation gives one value in NumPy, as an expression, inside the ILP and as exported source."""

from collections import Counter
from itertools import combinations, groupby, pairwise

import numpy as np
import pytest

import softcfn as sc
from softcfn.icn import ALL, CostFunction, complete_space
from tests.icn.networks import DATA_STEPS, STEPS, every_row, function_around, pick, random_function, random_genome

SETTINGS = [(1, range(3), 1), (2, range(-2, 2), -1), (4, range(1, 5), 0), (5, range(4), 2), (4, range(90), 7)]


def test_every_operation_is_tried():
    assert {*STEPS, *DATA_STEPS} == {operation.name for operation in ALL}


@pytest.mark.parametrize("name", STEPS)
def test_numpy_expression_and_export_agree(name):
    rng = np.random.default_rng(0)
    for n, domain, p in SETTINGS:
        cost = function_around(pick(rng, STEPS[name]))
        rows = rng.choice(domain, (40, n))
        expected = cost(rows, domain=domain, parameter=p)
        x = sc.Model().ints(n, domain[0], domain[-1])
        assert cost.on(x, parameter=p).value_under(rows).tolist() == expected.tolist(), (cost, n)
        module = {}
        exec(cost.to_python(), module)
        assert module["cost"](rows[:8], domain, p).tolist() == expected[:8].tolist(), (cost, n)


def paper_value(genome, x, d, p):
    """The paper's network in plain Python."""
    n, entries = len(x), []
    for i, a in enumerate(x):
        left, right, following = x[:i], x[i + 1 :], x[min(i + 1, n - 1)]
        others = left + right
        values = [a]
        for group, level in ((right, a), (left, a), (others, a + p)):
            values += [group.count(level), sum(b < level for b in group), sum(b > level for b in group)]
        values += [max(0, a - p), max(0, p - a), max(0, a - following), max(0, following - a), others.count(a)]
        values += [sum(b > a for b in others), sum(b < a for b in others), sum(a <= b <= a + p for b in others)]
        chosen = [value for value, bit in zip(values, genome, strict=False) if bit]
        entries.append(np.prod(chosen, dtype=object) if genome[18] else sum(chosen))
    v = sum(entries) if genome[19] else sum(entry > 0 for entry in entries)
    outputs = [v, abs(v - p), max(0, p - v), max(0, v - p), 0 if v == p else 1 + abs(v - p) // d]
    outputs += [0 if v == 0 else 1 + v // d, abs(v - n), max(0, n - v), max(0, v - n)]
    return outputs[list(genome[20:]).index(1)]


@pytest.mark.parametrize("domain", [range(1, 7), range(-3, 3), range(0, 10**9), range(10**15, 10**15 + 9)])
def test_genomes_follow_the_paper_at_any_magnitude(domain):
    rng = np.random.default_rng(1)
    for _ in range(150):
        genome, rows = random_genome(rng), rng.integers(domain[0], domain[-1] + 1, (4, 5))
        cost = CostFunction.from_genome(genome)
        assert cost.genome == tuple(genome)
        expected = [paper_value(genome, row, len(domain), 2) for row in rows.tolist()]
        assert cost(rows, domain=domain, parameter=2).tolist() == expected


@pytest.mark.parametrize("solver", ["cbc", "cpsat", "highs"])
@pytest.mark.parametrize("family", ["paper", "all"])
def test_random_functions_keep_their_values_inside_the_ilp(solver, family):
    rng = np.random.default_rng([len(solver), ord(solver[1]), len(family)])
    for _ in range(12):
        cost = CostFunction.from_genome(random_genome(rng)) if family == "paper" else random_function(rng)
        low, p, penalty = int(rng.integers(-1, 2)), int(rng.integers(1, 4)), pick(rng, [1.5, -1.0])
        domain, scores = range(low, low + 4), rng.integers(-3, 4, 3)
        rows = every_row(3, domain)
        m = sc.Model()
        x = m.ints(3, low, low + 3)
        m.minimize(x @ scores)
        m.penalize(cost.on(x, parameter=p), penalty)
        solution = m.solve(solver)
        assert solution.status == "optimal"
        assert solution.objective == (rows @ scores + penalty * cost(rows, domain=domain, parameter=p)).min(), cost


def run_lengths(v):
    return [len(list(run)) for _, run in groupby(v)]


@pytest.mark.parametrize(
    ("step", "predicate"),
    [
        (("off_chain", "rises", 0), lambda v: v == sorted(v)),
        (("off_chain", "falls", 1), lambda v: all(a > b for a, b in pairwise(v))),
        (("off_chain", "rises or falls", 0), lambda v: sorted(v) in (v, v[::-1])),
        (("off_commonest_besides", 1, 3), lambda v: len(set(v) - {3}) <= 1),
        (("off_smooth_chain", 2), lambda v: all(abs(a - b) <= 2 for a, b in pairwise(v))),
        (("off_sparse_chain", 1, 1), lambda v: all(a != b for a, b in combinations(v, 2))),
        (("off_sparse_chain", 1, 2), lambda v: max(Counter(v).values()) <= 2),
        (("off_commonest", 2), lambda v: len(set(v)) <= 2),
        (("off_densest_range", 2), lambda v: max(v) - min(v) <= 2),
        (("changes_to_runs", 3), lambda v: len(run_lengths(v)) <= 3),
        (("changes_to_long_runs", 2), lambda v: min(run_lengths(v)) >= 2),
        (("changes_to_sum", "1", "==", 17), lambda v: sum(v) == 17),
        (("changes_to_sum", "(-1)**i", "<=", -2), lambda v: sum(v[::2]) - sum(v[1::2]) <= -2),
        (("changes_to_neighbours", "a + b", "<=", 7), lambda v: all(a + b <= 7 for a, b in pairwise(v))),
        (("changes_to_zigzag", "<"), lambda v: v[0] < v[1] > v[2] < v[3] > v[4]),
        (
            ("changes_to_avoid", [[4], [2, 3]], [[5]], []),
            lambda v: 4 not in v and (2, 3) not in pairwise(v) and v[0] != 5,
        ),
    ],
)
def test_counts_of_changes_are_hamming_costs(step, predicate):
    space = complete_space(predicate, 5, range(2, 8))
    assert CostFunction.build(aggregation=step).checked_on(space).error == 0


@pytest.mark.parametrize("name", ["T1", "T4"])
def test_all_different_compiles_as_the_hand_written_rule(name):
    def size(measure):
        m = sc.Model()
        x = m.ints((3, 9), 1, 9)
        m.soft(sc.all_different(x, axis=0), 2.0, measure=measure(x))
        return m.program().n_columns, m.program().n_rows

    assert size(lambda x: CostFunction.build(name, "count").on(x, axis=0)) == size(lambda x: "hamming")
