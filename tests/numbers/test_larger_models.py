"""Masks and huge penalties on models that leave the exact engine, against the same models with infinities."""

import itertools

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network, graded_version
from softcfn.engines import outsized


def clauses(big, seed, n=40, count=200):
    random, m = np.random.default_rng(seed), sc.Model()
    y, scores = m.labels(n, range(2 + seed % 2)), random.normal(size=(n, 2 + seed % 2))
    scores[:6, 0] = -big
    m.maximize(y.score(scores))
    cells = random.integers(n, size=(count, 3))
    m.soft((y.codes[cells] == random.integers(2, size=cells.shape)).any(-1), 1 + random.random(count))
    m.soft((y[random.integers(n, size=(30, 8))] == 1).sum(-1) <= 7, big * 1e3)
    m.soft(y[7] == 1, big)
    return m


def pairs(big, seed, n=14, k=5):
    random, m = np.random.default_rng(seed), sc.Model()
    x = m.ints(n, 0, k - 1)
    first, second = np.array([pair for pair in itertools.combinations(range(n), 2) if random.random() < 0.6]).T
    costs = random.random((len(first), k, k))
    costs[random.random(costs.shape) < 0.03] = big
    m.minimize(sc.constant(costs)[np.arange(len(first)), x[first], x[second]].sum())
    return m


@pytest.mark.parametrize("time_limit", [None, 60])
@pytest.mark.parametrize(("build", "big"), [(clauses, 1e9), (clauses, 1e30), (pairs, 1e12), (pairs, 3e38)])
def test_the_optimum_is_that_with_infinities(build, big, time_limit):
    seed = int(big > 1e20)
    expected, solution = build(np.inf, seed).solve(), build(big, seed).solve(time_limit=time_limit)
    assert solution.route not in ("dynamic programming", "A* search")
    assert solution.status == expected.status == "optimal"
    assert solution.objective == solution.bound == pytest.approx(expected.objective, abs=1e-9)
    assert solution.trace[-1][1] == pytest.approx(expected.objective, abs=1e-9)


@pytest.mark.parametrize(("solver", "options"), [("auto", {"time_limit": 1}), ("local", {"iterations": 300})])
def test_an_unfinished_search_claims_no_more_than_it_knows(solver, options):
    known = clauses(np.inf, 0, 150, 1200).solve("local", iterations=300)
    m = clauses(1e30, 0, 150, 1200)
    solution = m.solve(solver, start={"y": known["y"]}, **options)
    assert solution.status in ("feasible", "unknown") and solution.bound >= known.objective
    if solver == "local":
        assert solution.objective >= known.objective - 1e-9 and solution.bound == pytest.approx(known.bound, rel=0.1)


def test_local_search_within_the_hybrid_gets_the_same_caps():
    split = outsized.split_costs(compile_network(clauses(1e30, 1)))
    (cost,) = (graded := graded_version(split.capped(split.first_caps))).costs
    assert cost.spreads(graded.circuit).max() < 2 * split.first_caps[0] < 1e4


def test_ordinary_and_whole_costs_go_straight_to_the_engine():
    assert not compile_network(clauses(10.0, 0)).has_huge_costs
    m = sc.Model()
    m.minimize(m.bools(3) @ [1, 20_000_000, -3])
    assert outsized.split_costs(compile_network(m)) is None
