import random
import threading

import numpy as np
import pytest

import softcfn as sc
from softcfn.inference import top
from tests.random_models import random_case


def check_against_brute_force(seed, k, solver):
    case = random_case(random.Random(seed))
    found, expected = case.model.solve_top(k, solver), case.ranked()[:k]
    assignments = [case.read(s) for s in found]
    assert len({tuple(a.values()) for a in assignments}) == len(found) == len(expected)
    for s, mine, best in zip(found, assignments, expected, strict=True):
        assert s.status == "optimal" and case.is_feasible(mine)
        assert case.costs(mine) == pytest.approx(case.costs(best), abs=1e-7)
        assert s.objective == pytest.approx(case.objective(mine), abs=1e-7)
        assert len(s.network.problem.rules) == len(case.model.rules)


@pytest.mark.parametrize("seed", range(60))
def test_small_models_match_brute_force(seed):
    check_against_brute_force(seed, 12, "auto")


@pytest.mark.parametrize("seed", range(100, 140))
@pytest.mark.parametrize("solver", ["auto", "cpsat"])
def test_the_other_routes_match_brute_force(seed, solver, monkeypatch):
    monkeypatch.setattr(top, "is_enumerable", lambda network, k: False)
    monkeypatch.setattr(top, "_WIDE", 1 + seed % 4)
    check_against_brute_force(seed, 5, solver)


@pytest.mark.parametrize("solver", ["auto", "cbc", "cpsat", "highs"])
def test_wide_domains(solver):
    m = sc.Model()
    x = m.ints(2, -100_000, 100_000)
    m.minimize(abs(x[0] - 777) * 2 + abs(x[1] + 5) * 3)
    assert [s.objective for s in m.solve_top(6, solver)] == [0, 2, 2, 3, 3, 4]
    assert not m.rules


@pytest.mark.parametrize("solver", ["auto", "cpsat"])
def test_repaired_copies_do_not_make_solutions_distinct(solver):
    m = sc.Model()
    x = m.ints(2, 0, 2)
    m.soft(x[0] * x[1] == 2, measure="hamming")
    found = m.solve_top(50, solver)
    assert len({tuple(s[x]) for s in found}) == len(found) == 9
    assert [s.objective for s in found] == [0, 0, 1, 1, 1, 1, 1, 1, 2]


def test_nothing_unproven_is_called_optimal():
    m = sc.Model()
    x = m.bools(70)
    m.soft(x[:, None] != x, np.random.default_rng(0).normal(size=(70, 70)))
    found = m.solve_top(2, "cpsat", time_limit=3)
    assert {s.status for s in found} == {"feasible"}
    assert [s.objective for s in found] == sorted(s.objective for s in found)
    stop = threading.Event()
    stop.set()
    with pytest.warns(RuntimeWarning, match="cut short after 0 of 2"):
        assert m.solve_top(2, "cpsat", stop=stop) == []


def test_edge_cases():
    m = sc.Model()
    assert [s.objective for s in m.solve_top(3)] == [0]
    m.bools(2)
    assert m.solve_top(0) == []
    for k in (-1, 1.5):
        with pytest.raises(sc.ModelError, match="k must be"):
            m.solve_top(k)
    with pytest.raises(sc.ModelError, match="exact solver"):
        m.solve_top(2, "local")


@pytest.mark.parametrize("route", ["enumeration", "search", "cpsat", "highs"])
def test_solutions_differ_in_the_chosen_variables(route, monkeypatch):
    if route == "search":
        monkeypatch.setattr(top, "is_enumerable", lambda network, k: False)
    skipped = 0
    for seed in range(25):
        rng = random.Random(seed)
        case = random_case(rng)
        cells = rng.sample(list(case.domains), min(2, len(case.domains)))
        best = {}
        for assignment in (ranked := case.ranked()):
            best.setdefault(tuple(assignment[cell] for cell in cells), assignment)
        expected, solver = list(best.values())[:4], route if route in ("cpsat", "highs") else "auto"
        solutions = case.model.solve_top(4, solver, over=[case.model[name][place] for name, place in cells])
        found = [case.read(s) for s in solutions]
        assert len({tuple(a[cell] for cell in cells) for a in found}) == len(found) == len(expected)
        for s, mine, right in zip(solutions, found, expected, strict=True):
            assert s.status == "optimal" and case.is_feasible(mine)
            assert case.costs(mine) == pytest.approx(case.costs(right), abs=1e-7)
        skipped += expected != ranked[:4]
    assert skipped >= 10


def test_over_takes_variables_and_their_names():
    m = sc.Model()
    y, helper = m.labels(30, range(3), name="y"), m.ints(30, 0, 9)
    m.maximize(y.score(np.arange(1, 31)[:, None] * [1, 0, -9]))
    m.hard(helper >= y.codes)
    for over in (y, [y], "y", ("y",), [y[:10], y[10:]]):
        assert [s.objective for s in m.solve_top(5, over=over)] == [465, 464, 463, 462, 462]
    assert [s.objective for s in m.solve_top(5, over=[])] == [465]
    for over in ([helper + 1], [sc.Model().bools(2)], [m.copy().bools(2)]):
        with pytest.raises(sc.ModelError, match="own variables"):
            m.solve_top(2, over=over)
    with pytest.raises(TypeError, match="variables or their names"):
        m.solve_top(2, over=3)
    with pytest.raises(KeyError, match="no variable is named"):
        m.solve_top(2, over="z")
