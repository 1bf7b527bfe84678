"""Every solver against brute force, and at the edges of its range."""

import numpy as np
import pytest
from ilp_programs import COSTS, INF, make, max_sat, optimum, random_program, solutions

import ilp
import softcfn as sc
from ilp import cbc, search
from ilp.backend import Outcome
from ilp.cpsat_settings import attempts

every_solver = pytest.mark.parametrize("solver", ilp.SOLVERS)


def assert_matches_brute_force(program, solver, **options):
    result, best = ilp.solve(program, solver, **options), optimum(program)
    if best is None:
        assert (result.status, result.values) == ("infeasible", None)
        return
    assert result.status == "optimal"
    assert (solutions(program) == result.values).all(axis=1).any()
    for objective, value, bound in zip(program.objectives, best, result.bounds, strict=True):
        tie = ilp.RESOLUTION * np.abs(objective.cost).max(initial=0)
        assert objective.value(result.values) == pytest.approx(value, rel=0, abs=tie)
        assert bound == pytest.approx(value, rel=0, abs=tie)


@every_solver
@pytest.mark.parametrize("costs", COSTS)
def test_random_programs(solver, costs):
    rng = np.random.default_rng(list(COSTS).index(costs))
    for trial in range(18):
        program = random_program(rng, costs, objectives=1 + trial % 3, largest=[3, 16_000][trial % 2], columns=10)
        assert_matches_brute_force(program, solver)


@every_solver
def test_any_start_leaves_the_optimum_alone(solver):
    rng = np.random.default_rng(1)
    for _ in range(30):
        program = random_program(rng, "real", objectives=2)
        start = rng.choice([0, 1, 1, 0.5, 7, np.nan], program.n_columns)
        assert_matches_brute_force(program, solver, start=start)


@pytest.mark.parametrize("seed", [47, 76, 111, 380, 842, 1056, 1424, 1569])
def test_programs_that_crash_or_mislead_cbc_under_its_defaults(seed):
    costs, largest = ["whole", "real", "close"][seed % 3], [3, 10, 1000][seed // 3 % 3]
    assert_matches_brute_force(random_program(np.random.default_rng(seed), costs, 1, largest, 12), "cbc")


def test_a_start_does_not_mislead_cbc():
    program = random_program(np.random.default_rng(28), "real", 2, 3, 22)
    assert_matches_brute_force(program, "cbc", start=[1, 1, -1, 2, 1, 0, 1, 0, 1, 0, 0, 0, 2, 1, 0])


def test_the_last_bound_of_a_stopped_cbc_is_not_believed():
    log = """Continuous objective value is 100 - 0.01 seconds
Cbc0013I At root node, 187 cuts changed objective from 100 to 150 in 46 passes
Cbc0010I After 0 nodes, 1 on tree, 564 best solution, best possible 150 (0.52 seconds)
Cbc0010I After 9 nodes, 0 on tree, 564 best solution, best possible 564 (1.00 seconds)
Lower bound:                    564
"""
    assert 149.99 < cbc._bound(log) < 150


@pytest.mark.parametrize("threads", [1, 3, 8])
def test_the_cpsat_portfolio(threads, monkeypatch):
    monkeypatch.setattr("ilp.cpsat.attempts", lambda task: list(attempts(task))[-1:])
    rng = np.random.default_rng(threads)
    for trial in range(12):
        program = random_program(rng, "real", objectives=2, columns=10)
        assert_matches_brute_force(program, "cpsat", threads=threads, time_limit=[None, 60][trial % 2])


@every_solver
@pytest.mark.parametrize(
    "program",
    [
        make([], [], [], [], offset=2.5),
        make([], [], [(1, [], INF)], []),
        make([0, -2], [1, 5], [], [1, -1], [-1, 1]),
        make([0], [1], [(0, [0], 0), (-INF, [1], INF)], [-1]),
        make([0], [1], [(1, [1], 0)], [1]),
        make([0, 0], [3, 3], [(1, [2, -2], 1)], [0, 0]),
        make([99_999_991], [99_999_993], [(0, [1], INF)], [1]),
    ],
)
def test_degenerate_programs(program, solver):
    assert_matches_brute_force(program, solver)


@every_solver
@pytest.mark.parametrize("mask", [1e9, 1e18, 1e30, 1e300])
def test_a_huge_cost_that_is_avoided_does_not_blur_the_others(solver, mask):
    costs = np.array([mask, 0.5 + 2e-9, 0.5 + 3e-9, 0.5, 0.5 + 1e-9]) * np.pi / 3
    result = ilp.solve(make([0] * 5, [1] * 5, [(1, [1] * 5, 1)], costs), solver)
    assert (result.status, result.values.argmax()) == ("optimal", 3)


@every_solver
def test_rounding_does_not_break_a_tie_for_later_objectives(solver):
    a, b = np.sqrt(2), np.pi
    for preferred in (0, 2):
        rows = [(0, [1, -1, 0], 0), (1, [1, 0, 1], 1)]
        program = make([0] * 3, [1] * 3, rows, [a, b, a + b], -np.eye(3)[preferred])
        assert ilp.solve(program, solver).values[preferred] == 1


@every_solver
@pytest.mark.parametrize("seed", [79, 94, 270, 339])
def test_nearly_equal_large_coefficients(solver, seed):
    rng = np.random.default_rng(seed)
    point, rows = rng.integers(0, 2, 10), []
    for _ in range(rng.integers(1, 4)):
        row = rng.integers(-1, 2, 10) * (16_000 if solver == "cbc" else 129_997) + rng.integers(-3, 4, 10)
        rows.append((row @ point - rng.choice([0, 2, INF]), row, row @ point + rng.choice([0, 2, INF])))
    assert_matches_brute_force(make([0] * 10, [1] * 10, rows, rng.integers(-5, 6, 10)), solver)


def big_m(size):
    """x > 0 costs 5, and x < 3 costs 9."""
    return make([0, 0, 0], [size, 1, 1], [(-INF, [1, -size, 0], 0), (3, [1, 0, 3], INF)], [0, 5, 9])


@every_solver
def test_a_big_m_of_a_million_is_exact(solver):
    assert ilp.solve(big_m(1e6), solver).bounds == (5,)


@pytest.mark.parametrize("solver", ["cbc", "highs"])
@pytest.mark.parametrize(
    ("program", "cause", "best"),
    [
        (big_m(1e9), "coefficient", 5),
        (make([0, 0], [1, 1], [(1, [1e6, 1 - 1e6], 1)], [1, 1]), "coefficients", 2),
        (make([0, 0], [1e12, 1e12], [(1e12 + 1, [1, 1], INF)], [2, 3]), "variable", 2e12 + 3),
        (make([0, 0], [1e6, 1e6], [(1, [1000, -999], 1)], [1, 1]), "terms of a row", 2),
        (make([0, 0], [1, 1], [(1, [1, 1], 1)], [1e15 + 1, 1e15]), "unit of the costs", 1e15),
    ],
)
def test_what_floats_cannot_hold_is_left_to_cpsat(solver, program, cause, best):
    with pytest.raises(ilp.RangeError, match=f"{cause}.*'cpsat'"):
        ilp.solve(program, solver)
    assert ilp.choose_solver(program) == "cpsat"
    assert ilp.solve(program, "cpsat").bounds == (best,)


def test_highs_is_chosen_for_scored_labels_and_cpsat_for_soft_clauses():
    labels = make([0] * 6, [1] * 6, [(1, [1, 1, 1, 0, 0, 0], 1), (1, [0, 0, 0, 1, 1, 1], 1)], np.arange(1, 7))
    assert [ilp.choose_solver(program) for program in (labels, max_sat(15, 100))] == ["highs", "cpsat"]


def test_what_no_solver_holds_is_refused():
    with pytest.raises(ilp.RangeError, match="No solver can"):
        ilp.choose_solver(make([0], [1e10], [(1, [1e10], INF)], [1]))


@pytest.mark.parametrize("solver", ["cbc", "highs"])
def test_continuous_columns(solver):
    rows = [(0.25, [0.5, 0, 1], INF), (1.1, [0, 0.3, 1], INF)]
    program = make([0, 0, 0], [1, 3, 9], rows, [0, 0, 1], [1, 1, 0], integer=[True, True, False])
    assert ilp.solve(program, solver).values == pytest.approx([1, 3, 0.2])
    assert ilp.choose_solver(program) == "highs"
    with pytest.raises(ilp.RangeError, match=r"continuous.*'highs'"):
        ilp.solve(program, "cpsat")


@pytest.mark.parametrize("maximize", [False, True])
def test_the_relaxation(maximize):
    sign = -1 if maximize else 1
    triangle = [(1, row, INF) for row in 1 - np.eye(3)]
    values, bound = ilp.relax(make([0] * 3, [1] * 3, triangle, [sign * 0.2] * 3, offset=1, maximize=maximize))
    assert values == pytest.approx([0.5] * 3)
    assert bound == pytest.approx(1 + sign * 0.3)
    assert ilp.relax(make([0], [1], [(2, [1], INF)], [1], maximize=maximize)) == (None, sign * INF)


def test_a_broken_answer_is_never_returned(monkeypatch):
    program = make([0, 0], [1, 1], [(1, [1, 1], 1)], [1, 2])
    monkeypatch.setattr("ilp.highs.Session.run", lambda _: Outcome(False, np.array([0.4, 0.4])))
    assert ilp.solve(program, "highs").status == "unknown"
    monkeypatch.setattr("ilp.highs.Session.run", lambda _: Outcome(True, np.array([0.4, 0.4])))
    with pytest.raises(ilp.SolverError, match="does not check out"):
        ilp.solve(program, "highs")


def test_conditional_rows_with_coefficients_past_32_bits():
    """The last three columns pick a plan, and all plans but the last limit the size of what is chosen."""
    points = np.array([[*bits, *plan] for bits in np.ndindex((2,) * 10) for plan in np.eye(3, dtype=int)])
    for seed in range(30):
        rng = np.random.default_rng(seed)
        sizes, uses = rng.integers(10 ** (9 + seed % 4), size=10), rng.integers(1, 100, 10)
        room, cost = sizes.sum() // 4, np.append(-rng.integers(1, 100, 10), [0, 5, 20])
        rows = [
            (1, [0] * 10 + [1, 1, 1], 1),
            (-INF, [*uses, 0, 0, 0], 2 * uses.sum() // 3),
            (-INF, [*sizes, 0, 0, room - sizes.sum()], room),
            (-INF, [1] * 10 + [7, 0, 0], 10),
        ]
        kept = np.all([(low <= points @ row) & (points @ row <= high) for low, row, high in rows], 0)
        result = ilp.solve(make([0] * 13, [1] * 13, rows, cost), "cpsat", tactic="presolved")
        assert (result.status, result.bounds) == ("optimal", ((points[kept] @ cost).min(),))


@pytest.mark.parametrize(("solver", "width"), [("cpsat", 10**9), ("highs", 10**7), ("cbc", 10**7)])
@pytest.mark.parametrize("maximize", [False, True])
def test_rounding_loses_no_small_cost_beside_a_wide_domain(solver, width, maximize, monkeypatch):
    """One of three Booleans is chosen, and the first limits a wide integer. Either kind has the tiny costs."""
    refine, refined, sign = search.with_further_digits, [], -1 if maximize else 1
    monkeypatch.setattr(search, "with_further_digits", lambda *arguments: refined.append(1) or refine(*arguments))
    for seed in range(10):
        rng = np.random.default_rng(seed)
        if seed % 2:
            cost, top = np.append(np.pi + 1e-7 * rng.random(3), -4e-14 * rng.random()), width
        else:
            cost, top = np.append(1e-10 * rng.random(3), -np.pi), 5
        rows = [(1, [1, 1, 1, 0], 1), (-INF, [0, 0, 0, 1], top), (-INF, [1, 0, 0, 1], top + 1)]
        program = make([0] * 4, [1, 1, 1, width], rows, sign * cost, [0, 0, 1, 0], maximize=maximize)
        result = ilp.solve(program, solver)
        best = cost[:3].min() + cost[3] * top
        assert result.status == "optimal"
        assert (cost @ result.values, sign * result.bounds[0]) == pytest.approx((best, best), rel=3e-12, abs=0)
    assert len(refined) >= 4


def test_completing_a_partial_start_reports_no_bound_of_its_own():
    """With half of the items left out by the start, the best completion is far from the optimum."""
    rng, m = np.random.default_rng(0), sc.Model()
    x, weights = m.bools(40), rng.integers(1, 100, (3, 40))
    m.maximize(x @ (weights.sum(0) + rng.integers(0, 50, 40)) + 300 * x[:20].sum())
    m.hard(weights @ x <= 600)
    program, bounds = m.program(), []
    start = np.where(np.arange(program.n_columns) < 20, 0, np.nan)
    result = ilp.solve(program, "highs", start=start, on_solution=lambda _, bound: bounds.append(bound))
    assert result.status == "optimal" and len(bounds) > 1 and min(bounds) >= result.bounds[0] - 1e-6
