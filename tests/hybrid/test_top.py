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
