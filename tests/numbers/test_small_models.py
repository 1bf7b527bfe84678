"""Untidy numbers on every solver, against exact arithmetic."""

import functools
from collections import Counter

import numpy as np
import pytest

import ilp
import softcfn as sc
from softcfn.engines import outsized
from softcfn.engines.outsized import capping, rounds
from softcfn.inference import top
from tests.numbers.untidy import SPELLINGS, Untidy

untidy = functools.cache(Untidy)
LARGEST = float(np.finfo(np.float64).max)


@pytest.fixture
def reached(monkeypatch):
    """Counts the rounds under the first caps and under raised ones, and the tiers that were fixed."""
    counts, solve_round, fix = Counter(), rounds._Rounds._round, capping.Split.without_top_tier

    def counted_round(self, split, caps, budget):
        counts["first" if list(caps) == split.first_caps else "raised"] += 1
        return solve_round(self, split, caps, budget)

    def counted_fix(self, *arguments):
        counts["fixed"] += 1
        return fix(self, *arguments)

    monkeypatch.setattr(rounds._Rounds, "_round", counted_round)
    monkeypatch.setattr(capping.Split, "without_top_tier", counted_fix)
    return counts


def test_the_models_cover_every_kind():
    cases = [untidy(seed) for seed in range(40)]
    assert set().union(*(case.spellings for case in cases)) == set(SPELLINGS)
    assert {case.k for case in cases} == {1, 2, 3} and {case.sign for case in cases} == {-1, 1}
    assert (
        {len(case.levels) > 1 for case in cases}
        == {case.paid[case.ranked[0]][0] > 1e6 for case in cases if case.ranked}
        == {True, False}
    )


@pytest.mark.parametrize("time_limit", [None, 60])
@pytest.mark.parametrize(("solver", "count"), [("auto", 150), ("cpsat", 40), ("highs", 40), ("cbc", 40)])
def test_exact_solvers_prove_the_optimum(solver, count, time_limit, reached):
    for seed in range(count):
        untidy(seed).check(untidy(seed).model.solve(solver, time_limit=time_limit))
    assert reached["first"] and reached["raised"] and reached["fixed"]


@pytest.mark.parametrize("time_limit", [None, 60])
def test_local_search_finds_the_optimum_under_a_true_bound(time_limit, reached):
    for case in map(untidy, range(60)):
        solution = case.model.solve("local", iterations=300, threads=1, time_limit=time_limit)
        case.check(solution, proves=False)
        if case.ranked:
            case.check_as_good(case.assignment(solution), case.ranked[0])
    assert reached["first"] and reached["raised"]


@pytest.mark.parametrize("time_limit", [None, 60])
@pytest.mark.parametrize("route", ["enumeration", "search", "cpsat"])
def test_the_k_best_come_in_order(route, time_limit, monkeypatch):
    if route == "search":
        monkeypatch.setattr(top, "is_enumerable", lambda network, k: False)
    routes = set()
    for case in map(untidy, range(12 if route == "cpsat" else 60)):
        k = 20 if route == "enumeration" else 4
        solutions = case.model.solve_top(k, "cpsat" if route == "cpsat" else "auto", time_limit=time_limit)
        case.check_top(solutions, k)
        routes |= {solution.route for solution in solutions}
    assert routes & {"enumeration": {"enumeration"}, "search": {"dynamic programming", "A* search"}}.get(
        route, {"integer program (cpsat)"}
    )


def test_every_assignment_evaluates_exactly():
    for case in map(untidy, range(60)):
        for a in case.ranked[:: 1 + len(case.ranked) // 4]:
            solution = case.model.evaluate({"y": a[:3], "b": a[3:6], "x": a[6]})
            case.check_objective(solution)
            assert solution[case.model.score] == solution.score


def test_reported_solutions_improve_up_to_the_answer():
    for case in map(untidy, range(40)):
        seen = []
        solution = case.model.solve(on_solution=seen.append)
        for earlier, later in zip(seen, [*seen[1:], solution], strict=False):
            case.check_as_good(case.check_objective(later), case.assignment(earlier))
        if case.ranked:
            case.check_as_good(case.assignment(seen[-1]), case.ranked[0])


@pytest.mark.parametrize("solver", ["auto", "cpsat", "highs", "cbc", "local"])
@pytest.mark.parametrize("k", [2, 3])
def test_the_largest_double_is_a_mask_like_any_other(solver, k):
    def solved(big):
        random, m = np.random.default_rng(k), sc.Model()
        y, scores, moves = m.labels(6, range(k)), random.normal(size=(6, k)), random.normal(size=(k, k))
        scores[[0, 2, 3], [0, 1, 0]] = moves[0, 0] = -big
        m.maximize(y.score(scores) + y.transition_score(moves))
        m.soft(y[4:] == 1, big)
        return m.solve(solver, iterations=30)

    expected, solution = solved(np.inf), solved(LARGEST)
    assert solution.objective == pytest.approx(expected.objective, abs=1e-12)
    assert (solution.status, solution["y"].tolist()) == (expected.status, expected["y"].tolist())


@pytest.mark.parametrize("solver", ["auto", "cpsat", "highs", "cbc", "local"])
@pytest.mark.parametrize("other", [1e30, 2e30])
def test_small_scores_still_decide_beside_a_huge_penalty_that_is_paid(solver, other):
    m = sc.Model()
    b = m.bools(4)
    m.maximize(b @ [0.25, 0.5, -0.125, 0.75])
    m.hard(~(b[0] & b[1]))
    m.soft(b[:2], [1e30, other])
    solution = m.solve(solver, iterations=30)
    assert solution[b].tolist() == [False, True, False, True] and solution.score == 1.25


def test_a_mask_that_cannot_be_taken_out_of_its_term_is_proven_only_by_exact_search(monkeypatch):
    random, m = np.random.default_rng(0), sc.Model()
    x, scores = m.ints(12, 0, 3), random.normal(size=(12, 4))
    scores[:, 0] = -1e30
    slopes = random.normal(size=12)
    m.maximize(sc.constant(scores)[np.arange(12), x].min() + x @ slopes)
    gains = slopes[:, None] * np.arange(4)
    best = max(least + np.where(scores >= least, gains, -np.inf).max(1).sum() for least in scores[:, 1:].flat)
    solution = m.solve()
    assert solution.status == "optimal" and solution.objective == pytest.approx(best)  # exact search has no tolerance
    monkeypatch.setattr(outsized, "solve_if_masked", lambda *given, otherwise: otherwise(*given))
    solution = m.solve()
    assert solution.status == "feasible" and solution.bound > best >= solution.objective - 1e-9 > -100


@pytest.mark.parametrize("big", [1e9, 1e30])
def test_masks_beside_a_python_predicate(big):
    random, m = np.random.default_rng(0), sc.Model()
    x, scores = m.ints(7, 0, 3), random.normal(size=(7, 4))
    scores[:3, 0] = -big
    m.maximize(sc.constant(scores)[np.arange(7), x].sum())
    m.soft(sc.holds(lambda values: int(sum(values)) % 2 == 0, x), big)
    every = np.indices([4] * 7).reshape(7, -1).T
    best = scores[np.arange(7), every[every.sum(1) % 2 == 0]].sum(1).max()
    solution = m.solve()
    assert solution.bound >= best - 1e-9 and (solution.status != "optimal" or solution.objective >= best - 1e-9)


@pytest.mark.parametrize("big", [1e9, 1e11])
def test_the_exported_program_keeps_its_optimum(big):
    for seed in range(15):
        case = Untidy(seed, [big], priorities=False)
        if case.ranked and "where_table" not in case.spellings:  # its program has a continuous big-M row
            value = ilp.solve(case.model.program(), "cpsat").bounds[0]
            assert case.sign * value == pytest.approx(float(case.costs[case.ranked[0]][0]), abs=1e-11 * big, rel=1e-11)


@pytest.mark.parametrize("solver", ["auto", "cpsat"])
@pytest.mark.parametrize("decimals", [0, 8])
def test_rules_whose_sums_pass_32_bits(solver, decimals):
    every = np.indices([2] * 9).reshape(9, -1).T
    for seed in range(12):
        random, m = np.random.default_rng(seed), sc.Model()
        b, sizes, gains = m.bools(9), random.integers(10**8, 10**9, (3, 9)), random.integers(1, 99, 9)
        rooms = sizes.sum(1) // 2
        loads, limits = b @ (sizes.T / 10**decimals), rooms / 10**decimals
        m.maximize(b @ gains)
        m.hard(loads[0] <= limits[0])
        m.soft(loads[1:] <= limits[1:], [40, 1e18])
        over = every @ sizes.T > rooms
        best = (every @ gains - 40 * over[:, 1])[~over[:, 0] & ~over[:, 2]].max()
        solution = m.solve(solver)
        assert (solution.status, solution.objective) == ("optimal", best)


@pytest.mark.parametrize("solver", ["auto", "cpsat", "highs", "cbc"])
def test_huge_terms_that_cancel_leave_the_choice_to_the_small_ones(solver):
    m = sc.Model()
    supply, demand, spare = m.ints(3, 0, 6)
    m.hard(supply >= 2 * demand)
    m.minimize(spare - 0.25 * demand)
    m.penalize(supply, 1e30)
    m.penalize(demand, -2e30)
    solution = m.solve(solver)
    assert (solution.status, solution[supply], solution[demand], solution[spare]) == ("optimal", 6, 3, 0)
