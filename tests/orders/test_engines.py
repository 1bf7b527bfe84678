"""The search over orders inside ``solve``: how it shares the work, and that it obeys the options."""

import math
import threading
import time

import numpy as np
import pytest

import softcfn as sc
from benchmarks.scheduling import job_shop_arrays, random_job_shop, tour_arrays, tour_permutation
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Outcome, Status
from softcfn.engines.hybrid import schedule, sequencing, tuning
from softcfn.engines.orders.recognition import recognised
from tests.auto.test_hybrid_routes import PATIENCE, solved_until
from tests.orders import models


@pytest.fixture
def idle_solver(monkeypatch):
    """The solver finds nothing. Returns the starts that it was given."""
    starts = []

    class Idle:
        @staticmethod
        def solve(_network, settings):
            starts.append(settings.start)
            while not settings.budget.is_over():
                time.sleep(0.01)
            return Outcome(Status.UNKNOWN, None, (-math.inf,), "idle")

    monkeypatch.setattr(sequencing, "integer_program", Idle)
    monkeypatch.setattr(tuning, "ORDERS_FIRST_TURN", 0.05)
    return starts


def distances(count, seed=0):
    return np.random.default_rng(seed).integers(1, 100, (count, count))


@pytest.mark.parametrize("threads", [1, 2, 4])
def test_auto_reaches_the_optimum_by_orders(idle_solver, threads):
    m = job_shop_arrays(*random_job_shop(9, 3, 0))
    assert "over orders" in solved_until(m, m.solve().objective, threads=threads).route


def test_the_solver_starts_from_what_the_orders_found(idle_solver):
    m, stop = tour_arrays(distances(10)), threading.Event()
    stop.is_set = lambda: any(start is not None for start in idle_solver)
    solution = m.solve(time_limit=PATIENCE, stop=stop, threads=2)
    assert idle_solver[0] is None
    assert m.evaluate({next(iter(m.variables)): idle_solver[-1].astype(int)}).objective >= solution.objective


def test_other_variables_bring_in_the_general_schedule(idle_solver, monkeypatch):
    cores, begin = [], schedule._Schedule.__init__
    monkeypatch.setattr(schedule._Schedule, "__init__", lambda *given: cores.append(given[2]) or begin(*given))
    m = models.shop(np.random.default_rng(0), "flexible", "makespan")
    m.hard(sc.no_overlap(m["start"][:, 0], 0) & sc.cumulative(m["start"], 1, 1, 3))
    assert m.solve(time_limit=PATIENCE, threads=2).status == "optimal"
    assert len(cores) == 1


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "build", [lambda: job_shop_arrays(*random_job_shop(9, 6, 0)), lambda: tour_arrays(distances(60))]
)
def test_a_seed_and_iterations_fix_the_result(build, threads):
    m = build()
    first, again, other = (m.solve("local", iterations=300, threads=threads, seed=seed) for seed in (0, 0, 1))
    assert first.assignment.tolist() == again.assignment.tolist() != other.assignment.tolist()


def test_without_a_limit_it_ends_by_itself():
    m = tour_arrays(distances(14))
    assert m.solve("local", threads=1).objective == m.solve().objective


@pytest.mark.parametrize("build", [tour_arrays, tour_permutation])
def test_a_start_is_searched_from(build):
    m = build(distances(40))
    good = m.solve("local", iterations=3000, threads=1)
    start = {name: good[name] for name in m.variables}
    assert m.solve("local", iterations=1, threads=1).objective > good.objective
    assert m.solve("local", iterations=1, threads=1, start=start).objective <= good.objective


@pytest.mark.parametrize("mask", [np.inf, 1e30])
@pytest.mark.parametrize("build", [tour_arrays, tour_permutation])
def test_masked_arcs_are_avoided(build, mask):
    costs = distances(14).astype(np.float32)
    is_masked = np.random.default_rng(1).random(costs.shape) < 0.4
    best = tour_arrays(np.where(is_masked, 10**4, costs)).solve().objective
    assert build(np.where(is_masked, mask, costs)).solve("local", iterations=10_000, threads=1).objective == best


def test_a_choice_that_no_cost_reads_is_still_made():
    m = tour_arrays(distances(14))
    m.hard(m.bools(3).sum() == 1)
    assert m.solve("local", iterations=0).feasible


def test_other_models_are_left_alone():
    m = sc.Model()
    site = m.ints(8, 0, 7)
    m.hard(sc.all_different(site))
    m.minimize((distances(8) * sc.constant(distances(8, 1))[site[:, None], site]).sum())
    assert recognised(compile_network(m)) is None
    m = sc.Model()
    m.hard(sc.no_overlap(np.arange(8), 2, present=m.bools(8)))
    assert recognised(compile_network(m)) is None
