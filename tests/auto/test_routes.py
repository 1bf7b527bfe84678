"""Each route of ``auto`` is taken, and reaches an optimum that was found independently."""

import threading

import numpy as np
import pytest

import softcfn as sc
from benchmarks import local_search_models
from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import compile_network
from softcfn.engines import auto, integer_program
from softcfn.engines.base import Settings
from softcfn.engines.exact import multipliers
from softcfn.engines.native import largest_native_rule
from tests.auto import references

SEEDS = range(3)
LIMITS = [{}, {"time_limit": 3600}]


def check(case, route, **options):
    model, optimum = case
    solution = model.solve(**options)
    assert route in solution.route
    assert (solution.status, solution.objective) == ("optimal", pytest.approx(optimum))
    assert solution.bound == pytest.approx(optimum)


@pytest.fixture
def priced(monkeypatch):
    """Gets an entry whenever Lagrange multipliers are looked for."""
    calls, find = [], multipliers._multipliers
    monkeypatch.setattr(multipliers, "_multipliers", lambda *arguments: calls.append(1) or find(*arguments))
    return calls


@pytest.mark.parametrize("options", LIMITS)
@pytest.mark.parametrize("seed", SEEDS)
class TestProofs:
    def test_dynamic_programming(self, seed, options):
        check(references.sequence(seed, 300), "dynamic programming", **options)

    def test_a_star(self, seed, options, priced):
        check(references.sequence(seed, 25, most=2), "A* search", **options)
        assert not priced

    def test_multipliers(self, seed, options, priced):
        check(references.sequence(seed, 1200, most=30), "A* search", **options)
        assert priced

    @pytest.mark.parametrize("huge", [None, 1e12, 1e30])
    @pytest.mark.usefixtures("without_elimination")
    def test_branch_and_bound(self, seed, options, huge):
        check(references.banded(seed, 30, width=5, huge=huge), "branch and bound", **options)

    def test_independent_parts(self, seed, options):
        check(references.knapsacks(seed, 70), "independent parts: dynamic programming, ", **options)

    def test_cutting_planes(self, seed, options):
        check(references.clustering(seed), "rules added as they broke", **options)

    def test_small_rules_and_fixed_spans_are_expanded_for_exact_search(self, seed, options):
        for case in (references.tour(seed, 5), references.machine(seed, 3, one_at_a_time), references.spans(seed, 16)):
            model, optimum = case
            solution = model.solve(**options)
            assert solution.route in ("dynamic programming", "A* search")
            assert (solution.status, solution.objective) == ("optimal", pytest.approx(optimum))

    def test_a_tour_reaches_cp_sat_whole(self, seed, options, monkeypatch):
        sizes, solve = [], integer_program.solve
        monkeypatch.setattr(
            integer_program, "solve", lambda *given: sizes.append(largest_native_rule(given[0])) or solve(*given)
        )
        check(references.tour(seed, 11), "", **options)
        assert sizes[0] == 11


def one_at_a_time(starts, lengths):
    return sc.cumulative(starts, lengths, 2, 3)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_local_probe(seed):
    m, rows = sc.Model(), np.arange(50)
    x = m.ints(50, 0, 49)
    m.hard([sc.all_different(x + slope * rows) for slope in (-1, 0, 1)])
    solution = m.solve(seed=seed)
    assert (solution.status, solution.route) == ("optimal", "local search")
    assert all(len(set(solution[x] + slope * rows)) == 50 for slope in (-1, 0, 1))


def test_the_answers_of_a_part_are_reported_as_those_of_the_whole_model():
    (model, optimum), seen = references.knapsacks(0, 3), []
    solution = model.solve(time_limit=3600, on_solution=lambda found: seen.append(found.objective))
    assert solution.route.startswith("independent parts")
    assert [seen[-1], solution.trace[-1][1]] == pytest.approx([optimum, optimum])


@pytest.mark.parametrize("ending", [OutOfBudget, KeyboardInterrupt])
@pytest.mark.parametrize("phase", ["auto.attempt", "pairwise.attempt.advance", "hybrid.schedule.program_size"])
@pytest.mark.usefixtures("without_elimination")
def test_a_model_without_hard_rules_has_an_answer_wherever_the_solve_ends(phase, ending, monkeypatch):
    def end(*_, **__):
        stop.set()
        raise ending

    stop, (model, optimum) = threading.Event(), references.banded(0, 30, width=5, arity=2 + ("hybrid" in phase))
    monkeypatch.setattr(f"softcfn.engines.{phase}", end)
    network = compile_network(model)
    outcome = auto.solve(network, Settings(budget=Budget(3600, stop)))
    assert (outcome.status, outcome.interrupted) == ("feasible", ending is KeyboardInterrupt)
    assert outcome.bounds[0] <= optimum


@pytest.mark.parametrize("form", local_search_models.SOFT_FORMS)
def test_the_local_probe_takes_a_puzzle_of_soft_rules(form):
    m = local_search_models.soft_sudoku(3, None, form)
    solution = m.solve()
    assert (solution.status, solution.objective, solution.route) == ("optimal", 0, "local search")
    m = local_search_models.soft_sudoku(2, np.array([[1, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 1], [0, 0, 1, 0]]), form)
    assert m.solve().objective == m.solve("highs").objective > 0
