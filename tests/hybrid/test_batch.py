import _thread
import itertools
import os
import threading
import time
import weakref

import joblib
import numpy as np
import pytest

import softcfn as sc
from softcfn._support import progress
from softcfn.inference import solving
from softcfn.inference.batch import pacing


def tagged(seed):
    """A model, its variables, and its best labels."""
    scores = np.random.default_rng(seed).normal(size=(3 + seed % 4, 3))
    m = sc.Model()
    y = m.labels(len(scores), ["a", "b", "c"])
    m.maximize(y.score(scores))
    m.hard(y != "c")
    return m, y, np.array(["a", "b"])[scores[:, :2].argmax(1)].tolist()


def with_predicate(predicate):
    m = sc.Model()
    x = m.ints(12, 0, 9)
    m.hard(sc.holds(predicate, x))
    return m


def check(cases, solutions):
    assert len(solutions) == len(cases)
    for (_, y, labels), s in zip(cases, solutions, strict=True):
        assert s.status == "optimal" and s.error is None
        assert s[y].tolist() == labels
        assert s[(y == "a").sum()] == labels.count("a")


@pytest.mark.parametrize("n_jobs", [None, 1, 2])
@pytest.mark.parametrize("solver", ["auto", "cpsat"])
def test_solutions_come_in_order(n_jobs, solver):
    cases = [tagged(seed) for seed in range(40)]
    check(cases, sc.solve_many((m for m, _, _ in cases), solver, n_jobs=n_jobs))


@pytest.mark.parametrize("backend", ["loky", "threading", "sequential"])
def test_a_back_end_gives_solutions_on_the_callers_models(backend):
    cases = [tagged(seed) for seed in range(20)]
    with joblib.parallel_config(backend=backend):
        check(cases, sc.solve_many([m for m, _, _ in cases], n_jobs=2))


def test_a_back_end_that_returns_only_lists():
    class Whole(joblib.parallel.ThreadingBackend):
        supports_return_generator = False  # as with "multiprocessing"

    cases = [tagged(seed) for seed in range(20)]
    with joblib.parallel_config(backend=Whole()):
        check(cases, sc.solve_many([m for m, _, _ in cases], n_jobs=2))


def test_a_dask_cluster_does_the_work():
    distributed = pytest.importorskip("distributed")
    cases = [tagged(seed) for seed in range(10)]
    settings = {"host": "127.0.0.1", "dashboard_address": None, "n_workers": 1, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(
            **settings, scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False}
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        with joblib.parallel_config(backend="dask"):
            solutions = sc.solve_many([m for m, _, _ in cases])
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 0
    check(cases, solutions)


@pytest.mark.parametrize("backend", [None, "loky"])
def test_a_failing_model_costs_only_its_own_result(backend):
    def broken(values):
        raise ZeroDivisionError("no luck")

    infeasible = sc.Model()
    infeasible.hard(infeasible.bools(2).sum() == 3)
    cases = [tagged(1), tagged(2)]
    models = [cases[0][0], with_predicate(broken), infeasible, "text", cases[1][0]]
    with joblib.parallel_config(**({"backend": backend} if backend else {})):
        first, failed, none, text, last = sc.solve_many(models, n_jobs=2)
    check(cases, [first, last])
    assert (failed.status, none.status, text.status) == ("unknown", "infeasible", "unknown")
    assert isinstance(text.error, TypeError) and none.error is None
    assert "no luck" in str(failed.error) and "no luck" in repr(failed)
    with pytest.raises(sc.NoSolutionError, match="no luck"):
        failed["x"]


def test_a_dying_worker_and_a_model_that_cannot_be_sent():
    lock, cases = threading.Lock(), [tagged(1)]
    models = [with_predicate(lambda v: not lock.locked()), cases[0][0], with_predicate(lambda v: os._exit(1))]
    with joblib.parallel_config(backend="loky"):
        unsent, plain, dead = sc.solve_many(models[:2], "local", n_jobs=2, iterations=200) + sc.solve_many(
            models[2:], n_jobs=2
        )
    assert unsent.feasible and plain.feasible
    assert dead.status == "unknown" and dead.error is not None


def test_long_work_moves_to_other_processes(monkeypatch):
    monkeypatch.setattr(pacing, "_PROCESS_START", 0)
    monkeypatch.setattr(pacing, "_WORTH_SENDING", 0)
    monkeypatch.setattr(pacing, "_SOLVER_BOUND", 100)
    monkeypatch.setattr(pacing, "TASK", 0)
    here, solve = [], solving.solve
    monkeypatch.setattr(solving, "solve", lambda *args, **options: here.append(1) or solve(*args, **options))
    cases = [tagged(seed) for seed in range(20)]
    check(cases, sc.solve_many([m for m, _, _ in cases], n_jobs=2))
    assert len(here) < 5


@pytest.mark.parametrize("backend", [None, "threading"])
def test_a_stream_holds_few_models(backend, monkeypatch):
    monkeypatch.setattr(pacing, "_MOST_AHEAD", 8)
    tapes = weakref.WeakSet()

    def endless():
        for seed in itertools.count():
            m = tagged(seed)[0]
            tapes.add(m.tape)
            yield m

    with joblib.parallel_config(**({"backend": backend} if backend else {})):
        stream = sc.solve_many(endless(), n_jobs=2, stream=True)
        assert max(len(tapes) for _ in itertools.islice(stream, 300)) < 70
        stream.close()


def test_results_before_an_error_of_the_iterator_are_delivered():
    def models():
        yield from (tagged(seed)[0] for seed in range(3))
        raise OSError("the corpus ends badly")

    stream = sc.solve_many(models(), "cpsat", n_jobs=2, stream=True)
    assert [next(stream).status for _ in range(3)] == ["optimal"] * 3
    with pytest.raises(OSError, match="ends badly"):
        next(stream)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_ends_the_batch(n_jobs):
    m = sc.Model()
    x = m.bools(60)
    m.soft(x[:, None] != x, np.random.default_rng(0).normal(size=(60, 60)))
    once = threading.Lock()

    def interrupt(_solution):
        if once.acquire(blocking=False):
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        sc.solve_many([m] * 50, "cpsat", n_jobs=n_jobs, time_limit=600, on_solution=interrupt)
    while any(thread.name == "ilp" for thread in threading.enumerate()):
        time.sleep(0.01)


def test_the_bar_shows_only_when_asked_for_in_a_pipe(capsys, monkeypatch):
    monkeypatch.setattr(progress, "PATIENCE", 0)
    models = [tagged(seed)[0] for seed in range(5)]
    assert len(sc.solve_many(models)) == 5 and not capsys.readouterr().err
    assert len(sc.solve_many(models, progress=True)) == 5 and "0/5" in capsys.readouterr().err


def test_bad_arguments_raise_at_once():
    m = tagged(0)[0]
    assert sc.solve_many([]) == []
    with pytest.raises(TypeError, match="one model"):
        sc.solve_many(m)
    with pytest.raises(sc.ModelError, match="n_jobs"):
        sc.solve_many([m], n_jobs=0)
    with pytest.raises(sc.ModelError, match="unknown solver"):
        sc.solve_many([m], "gurobi", stream=True)
    with pytest.raises(TypeError, match="timeout"):
        sc.solve_many([m], timeout=1)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_no_model_is_started_after_a_stop(n_jobs):
    stop, m = threading.Event(), sc.Model()
    m.maximize(m.bools(3).sum())
    solutions = sc.solve_many([m] * 50, n_jobs=n_jobs, stop=stop, on_solution=lambda _: stop.set())
    assert solutions[0].objective == 3 and [s.status for s in solutions[1:]] == ["unknown"] * 49
