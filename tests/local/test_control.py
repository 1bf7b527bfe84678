"""Limits, seeds, starts, callbacks and interruptions."""

import dataclasses
import signal
import threading

import numpy as np
import pytest

import softcfn as sc
from benchmarks import local_search_models as models
from softcfn.compiler.network import compile_network
from softcfn.engines import local
from softcfn.engines.base import Settings
from softcfn.engines.local import hard_part, tuning
from softcfn.inference.solving import settings_for

ENDLESS = 10**15


def run(model, on_solution=None, **options):
    settings = dataclasses.replace(settings_for(model, options), on_solution=on_solution)
    return local.solve(compile_network(model, graded=True), settings)


def with_predicate(predicate):
    m = sc.Model()
    x = m.ints(10, 0, 9, name="x")
    m.hard(sc.holds(predicate, x))
    m.maximize(x.sum())
    return m


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("build", [lambda: models.tour(80), lambda: models.satisfiability(3000, 8, weighted=True)])
def test_a_seed_and_iterations_fix_the_result(build, threads):
    first, again, other = (run(build(), seed=seed, iterations=8000, threads=threads) for seed in (1, 1, 2))
    assert first.assignment.tolist() == again.assignment.tolist() != other.assignment.tolist()
    assert [cost for _, cost in first.trace] == [cost for _, cost in again.trace]


def test_trace_and_callback_follow_the_improvements():
    network, seen = compile_network(models.knapsack(60, 3), graded=True), []
    outcome = local.solve(network, Settings(iterations=5000, on_solution=seen.append))
    seconds, costs = np.transpose(outcome.trace)
    assert (np.diff(seconds) >= 0).all() and (np.diff(costs) < 0).all() and len(costs) > 1
    assert [network.costs[0].value(network.gate_values(own)) for own in seen] == costs.tolist()
    assert seen[-1].tolist() == outcome.assignment.tolist()


@pytest.mark.parametrize("build", [lambda: models.tour(30), lambda: models.assignment(12)])
@pytest.mark.parametrize("limit", [{"iterations": 0}, {"time_limit": 0}])
def test_a_start_is_kept(build, limit):
    m = build()
    good = m.solve("local", iterations=2000)
    assert m.solve("local", start=good, seed=5, **limit).assignment.tolist() == good.assignment.tolist()


def test_a_partial_start_that_breaks_a_permutation():
    m = models.queens(8)
    assert m.solve("local", start={m.variables["x"].array[:4]: [3, 3, 3, 3]}).status == "optimal"


def test_a_time_limit_ends_the_search():
    assert run(models.tour(50), time_limit=0.1, iterations=ENDLESS).status == "feasible"


def test_a_stop_ends_the_search():
    stop = threading.Event()
    threading.Timer(0.1, stop.set).start()
    outcome = run(models.tour(50), iterations=ENDLESS, stop=stop)
    assert (outcome.status, outcome.interrupted) == ("feasible", False)


@pytest.mark.parametrize("build", [lambda: models.tour(50), lambda: with_predicate(lambda v: v.sum() % 7 == 0)])
def test_ctrl_c_keeps_the_best(build):
    timer, threads = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]), set(threading.enumerate())
    outcome = run(build(), iterations=ENDLESS, on_solution=lambda _: timer.ident or timer.start())
    timer.join()
    assert (outcome.status, outcome.interrupted) == ("feasible", True)
    for thread in set(threading.enumerate()) - threads:  # one that Ctrl-C caught as it started ends on its own
        thread.join(60)
        assert not thread.is_alive()


def test_a_predicate_guides_the_search():
    solution = with_predicate(lambda v: v.sum() % 7 == 0).solve("local")
    assert solution.objective == 84


def test_an_error_in_a_predicate_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        with_predicate(lambda v: 1 / int(v.sum() < 85) > 0).solve("local")


def test_a_stop_is_heard_among_the_first_calls_of_predicates(monkeypatch):
    monkeypatch.setattr(tuning, "SET_UP_GRACE", 0)
    m, stop, calls = sc.Model(), threading.Event(), []
    m.hard(sc.holds(lambda v: calls.append(v) or stop.set() or False, m.ints((100, 4), 0, 99), axis=1))
    assert run(m, stop=stop).status == "unknown"
    assert len(calls) == 1


def test_a_start_survives_a_set_up_that_is_cut_short(monkeypatch):
    monkeypatch.setattr(tuning, "SET_UP_GRACE", -1)
    outcome = run(models.tour(20), time_limit=0, start={"x": np.arange(20)})
    assert (outcome.status, outcome.assignment.tolist()) == ("feasible", list(range(20)))
    assert run(models.tour(20), time_limit=0).assignment is None


def test_large_costs_do_not_delay_the_first_answer(monkeypatch):
    monkeypatch.setattr(hard_part, "LARGE_CIRCUIT", 0)
    monkeypatch.setattr(tuning, "SET_UP_GRACE", 0)
    (flows, distances), m = np.random.default_rng(0).integers(10, size=(2, 12, 12)), sc.Model()
    b = m.bools((12, 12))
    m.hard((b.sum(0) == 1) & (b.sum(1) == 1))
    m.minimize(((flows @ b) * (b @ distances)).sum())
    stop = threading.Event()
    first = run(m, stop=stop, on_solution=lambda _: stop.set())
    assert (first.status, first.bounds) == ("feasible", (-np.inf,))  # a bound would come from the costs' set-up
    assert run(m, iterations=2000).trace[-1][1] < first.trace[0][1]
    ungraded = compile_network(m)
    assert ungraded.is_feasible(ungraded.gate_values(local.first_answer(ungraded, Settings())))


def test_an_ungraded_network_is_refused():
    with pytest.raises(ValueError, match="graded"):
        local.solve(compile_network(models.queens(4)), Settings())
