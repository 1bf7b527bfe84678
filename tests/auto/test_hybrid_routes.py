"""The hybrid's workers reach known optima. Each run is stopped when it gets there, so no test depends on speed."""

import math
import threading
import time

import numpy as np
import pytest

import ilp
import softcfn as sc
from softcfn._support.budget import Budget
from softcfn.compiler.network import compile_network
from softcfn.engines import hybrid, integer_program
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.hybrid import improving, schedule, tuning
from softcfn.engines.hybrid.local_turns import LocalTurns
from tests.auto import references

pytestmark = pytest.mark.usefixtures("without_elimination")
PATIENCE = 600  # seconds; a run that takes them has failed


@pytest.fixture
def idle_solver(monkeypatch):
    """The solver of the whole program finds nothing, so the workers must."""

    class Idle:
        @staticmethod
        def solve(_network, settings):
            while not settings.budget.is_over():
                time.sleep(0.01)
            return Outcome(Status.UNKNOWN, None, (-math.inf,), "idle")

    monkeypatch.setattr(schedule, "integer_program", Idle)
    monkeypatch.setattr(tuning, "HEAD_START", 0.0)
    monkeypatch.setattr(tuning, "RELAXING_SHARE", 0.1 / PATIENCE)


@pytest.fixture
def no_local_search(monkeypatch):
    monkeypatch.setattr(LocalTurns, "turn", lambda self, *_: setattr(self, "is_spent", True))


def solved_until(model, optimum, **options):
    stop = threading.Event()

    def watch(found):
        if found.objective == pytest.approx(optimum):
            stop.set()

    solution = model.solve(time_limit=PATIENCE, stop=stop, on_solution=watch, **options)
    assert solution.objective == pytest.approx(optimum) and solution.bound <= optimum + 1e-9
    return solution


@pytest.mark.parametrize("seed", range(2))
def test_local_search_beside_the_solver(seed, idle_solver, monkeypatch):
    monkeypatch.setattr(improving.Improver, "_resolve", lambda *_: 0.0)
    solution = solved_until(*references.banded(seed, 40, arity=3), threads=2)
    assert solution.route.startswith(("hybrid search (local search)", "local search, meeting"))


@pytest.mark.parametrize("seed", range(2))
def test_neighbourhood_search_beside_the_solver(seed, idle_solver, no_local_search, monkeypatch):
    monkeypatch.setattr(tuning, "FIRST_SIZE", 8)
    finders, move = set(), schedule.SharedState.move
    monkeypatch.setattr(schedule.SharedState, "move", lambda *given: finders.add(given[-1]) or move(*given))
    solved_until(*references.banded(seed, 60, width=3, size=2, arity=3), threads=2)
    assert {"neighbourhood search, graph", "neighbourhood search, window 0"} <= finders


@pytest.mark.parametrize("kind", ["tour segments", "time window"])
def test_neighbourhoods_of_a_rule(kind, idle_solver, no_local_search, monkeypatch):
    monkeypatch.setattr(schedule, "usable_cores", lambda: 2)
    monkeypatch.setattr(schedule, "clues", lambda network: None)
    every = improving.neighbourhoods
    monkeypatch.setattr(improving, "neighbourhoods", lambda *given: {kind: every(*given)[kind]})
    model, optimum = references.tour(0, 12) if kind == "tour segments" else references.machine(0, 9)
    (name,), size = model.variables, 12 if kind == "tour segments" else 9
    start = np.roll(np.arange(size), -1) if kind == "tour segments" else 4 * np.arange(size)
    assert kind in solved_until(model, optimum, start={name: start}).route


@pytest.mark.parametrize("huge", [1e12, 1e18, 1e38])
def test_a_huge_cost_that_the_answers_avoid_proves_nothing(huge, idle_solver):
    """The engine is called directly, so that nothing has capped the costs."""
    model, optimum = references.banded(0, 40, arity=3)
    (x,) = (variable.array for variable in model.variables.values())
    spare = model.bools(20)
    model.soft(spare | (x[:20] == 0), huge)
    network, stop = compile_network(model), threading.Event()

    def objective(assignment):
        return model.evaluate(dict(zip(model.variables, np.split(assignment, [40]), strict=True))).objective

    def watch(assignment):
        if objective(assignment) < 0.9 * optimum:  # which takes many gains that are tiny beside the huge cost
            stop.set()

    outcome = hybrid.solve(network, Settings(budget=Budget(PATIENCE, stop), on_solution=watch, threads=2))
    assert objective(outcome.assignment) < 0.9 * optimum < 0
    assert outcome.status == "feasible" or objective(outcome.assignment) == pytest.approx(optimum)
    assert outcome.bounds[0] <= optimum + 1e-9


@pytest.mark.parametrize("limit", ["memory", "time"])
def test_a_program_that_does_not_fit_is_not_built(limit, monkeypatch):
    if limit == "memory":
        monkeypatch.setattr(ilp, "MEMORY_LIMIT", 1000)
    else:
        monkeypatch.setattr(tuning, "ALWAYS_BUILT", 0)
        monkeypatch.setattr(tuning, "ENTRIES_PER_SECOND", 0.1)
    monkeypatch.setattr(integer_program, "linearize", None)
    assert solved_until(*references.tour(0, 13, as_circuit=False)).route == "hybrid search (local search over orders)"
    monkeypatch.setattr(schedule, "clues", lambda network: None)
    assert solved_until(*references.tour(0, 13, as_circuit=False)).route == "hybrid search (local search)"


def test_without_a_time_limit_a_vast_program_is_refused_with_advice():
    m = sc.Model()
    x = m.ints(200, 0, 199)
    m.hard(sc.all_different(x))
    m.minimize(sc.constant(np.random.default_rng(0).integers(100, size=(200, 200)))[x, np.roll(x, 1)].sum())
    with pytest.raises(sc.ModelError, match="time_limit"):
        m.solve()
    stop = threading.Event()
    assert m.solve(time_limit=PATIENCE, stop=stop, on_solution=lambda _: stop.set()).status == "feasible"
