"""What a call gives when its budget ends before its work does."""

import threading

import numpy as np
import pytest

import softcfn as sc
from softcfn._support.budget import OutOfBudget
from softcfn.inference import enumeration, solving


def stopped():
    stop = threading.Event()
    stop.set()
    return stop


def test_a_budget_that_ends_while_compiling_gives_unknown(monkeypatch):
    compile_network = solving.compile_network

    def cut_short(problem, **options):
        if problem.variables:
            raise OutOfBudget
        return compile_network(problem, **options)

    monkeypatch.setattr(solving, "compile_network", cut_short)
    m = sc.Model()
    m.maximize(m.bools(2).sum())
    solution = m.solve()
    assert (solution.status, solution.objective, solution.bound) == ("unknown", None, np.inf)


def test_an_enumeration_that_is_stopped_proves_no_rank(monkeypatch):
    monkeypatch.setattr(enumeration, "_SLICE", 500)
    m = sc.Model()
    m.maximize(m.ints(2, 0, 19) @ [1, 20])
    assert [solution.objective for solution in m.solve_top(5)] == [399, 398, 397, 396, 395]
    solutions = m.solve_top(5, stop=stopped())
    assert {solution.status for solution in solutions} == {"feasible"} and solutions[0].objective < 399


def test_solutions_are_not_built_past_the_budget(monkeypatch):
    monkeypatch.setattr(solving, "GRACE", 0)
    m = sc.Model()
    m.maximize(m.ints((), 0, 99))
    with pytest.warns(RuntimeWarning, match="cut short after 1 of 50"):
        (solution,) = m.solve_top(50, stop=stopped())
    assert (solution.status, solution.objective) == ("optimal", 99)


def test_a_hamming_measure_that_is_not_proven_says_so():
    random, m = np.random.default_rng(0), sc.Model()
    x, rows, solved = m.ints(30, 0, 30), random.integers(0, 100, (4, 30)), random.integers(0, 31, 30)
    m.maximize(x @ random.normal(size=30))
    m.soft((rows @ x == rows @ solved).all(), 1.0, measure="hamming", name="rows")
    network = solving.compile_network(m)
    outcome = solving.Outcome(solving.Status.FEASIBLE, np.append(30 - solved, solved), (-np.inf,), "a test")
    solution = solving.confirmed(network, outcome, solving.settings_for(m, {"time_limit": 0}))
    assert solution.status == "feasible" and solution.unproven_measures == ("rows",) and "unproven" in solution.route
    assert 0 < solution.violations[0].d <= np.count_nonzero(solved != 15)
