"""Solving many models: in a plain loop, in threads or in other processes, whichever their pace calls for."""

import dataclasses
import itertools
import math
import operator
import pickle
import threading
import time
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from typing import Any, Literal, overload

import joblib

from softcfn import solving
from softcfn.engines.base import Outcome, Status
from softcfn.errors import ModelError
from softcfn.network import compile_network
from softcfn.problem import Problem
from softcfn.solution import Solution
from softcfn.stopping import Signal

Place = Literal["loop", "threads", "processes"]

# Seconds per model. Solvers release the interpreter lock, so threads suit slow models; Python's work needs processes.
_WORTH_SENDING, _WORTH_A_THREAD, _SOLVER_BOUND = 1.5e-3, 4e-3, 0.1
_PROCESS_START = 2.0  # seconds until new processes have loaded the kernels
_TASK = 0.05  # seconds of work that are sent at once
_ROUND = 1.0  # seconds of work that are read ahead of the results
_MOST_AHEAD, _MOST_GATES_AHEAD = 1024, 5_000_000
_LOCAL_OPTIONS = ("stop", "on_solution", "start", "verbose")  # these may refer to objects of this process
_SMALL_MODEL = 20_000  # gates
_PATIENCE = 2.0  # seconds until the progress bar shows


@overload
def solve_many(
    models: Iterable[Problem], solver: str = ..., *, stream: Literal[False] = ..., **options: Any
) -> list[Solution]: ...
@overload
def solve_many(
    models: Iterable[Problem], solver: str = ..., *, stream: Literal[True], **options: Any
) -> Iterator[Solution]: ...
def solve_many(
    models: Iterable[Problem],
    solver: str = "auto",
    *,
    n_jobs: int | None = None,
    stream: bool = False,
    progress: bool | None = None,
    **options: Any,
) -> list[Solution] | Iterator[Solution]:
    """One solution per model, in order. ``options`` are those of ``Model.solve``, and apply to each model.

    ``n_jobs`` counts as in joblib, and is all cores by default. Inside ``joblib.parallel_config(backend=...)`` the work
    goes to that back end. ``stream=True`` returns an iterator that reads only a little ahead in ``models``.
    ``progress`` shows or hides the bar, which otherwise appears on long work at a terminal.
    A model that raises gets a solution whose status is "unknown" and whose ``error`` is the exception.
    """
    if isinstance(models, Problem):
        raise TypeError("solve_many takes a list or an iterator of models; for one model call model.solve()")
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise ModelError(f"n_jobs must be a whole number other than 0, or None for all cores, not {n_jobs!r}")
    solving.engine_named(solver)
    solving.settings_for(Problem(), {name: options[name] for name in options.keys() - {"start", "on_solution"}})
    total = operator.length_hint(models)
    solutions = _with_progress(_Batch(iter(models), total, n_jobs, solver, options).solutions(), total, progress)
    return solutions if stream else list(solutions)


def _with_progress(solutions: Generator[Solution, None, None], total: int, progress: bool | None) -> Iterator[Solution]:
    shown_from, done = time.monotonic() + (0 if progress else math.inf if progress is False else _PATIENCE), 0
    try:
        for solution in solutions:
            yield solution
            done += 1
            if time.monotonic() >= shown_from:
                from tqdm import tqdm

                yield from tqdm(
                    solutions, total=total or None, initial=done, unit=" models", disable=False if progress else None
                )
    finally:
        solutions.close()


class _Batch:
    def __init__(
        self, models: Iterator[Problem], total: int, n_jobs: int | None, solver: str, options: dict[str, Any]
    ) -> None:
        self._models, self._left, self._solver, self._options = models, total, solver, options
        backend, configured = joblib.parallel.get_active_backend()
        chosen = joblib.parallel.get_active_backend(prefer="threads")[0] is backend
        self._backend = backend if chosen else None
        self._jobs = backend.effective_n_jobs(n_jobs or configured or -1)
        self._alone = options if n_jobs is None else {"threads": self._jobs, **options}
        stop = options.get("stop")
        self._halt = Signal(lambda: stop is not None and stop.is_set())
        self._paces: deque[float] = deque(maxlen=64)  # the seconds that the latest models took
        self._work, self._done = 0.0, 0
        self._has_processes = False
        self._failure: Exception | None = None  # raised by the caller's iterator

    def solutions(self) -> Generator[Solution, None, None]:
        models = self._read(1)
        while models:
            place = self._place(models[0])
            if place == "loop":
                yield from self._loop(models)
                models = self._read(1)
                continue
            models += self._read(self._round_size() - len(models))
            running = self._spread(models, place)
            try:
                models = self._read(self._round_size())
                yield from map(self._noted, running)
            except BaseException:
                self._halt.set()
                running.close()
                raise
        if self._failure:
            raise self._failure

    def _loop(self, first: list[Problem]) -> Iterator[Solution]:
        """Solve here, until the pace is worth another look."""
        until = time.monotonic() + _TASK
        for count, model in enumerate(itertools.chain(first, self._models), 1):
            yield self._noted(_solved(model, self._solver, self._alone))
            if count >= len(first) and time.monotonic() > until:
                return

    def _noted(self, solution: Solution) -> Solution:
        if self._done:  # the first model pays for loading the engine
            self._paces.append(solution.seconds)
            self._work += solution.seconds
        self._done += 1
        return solution

    def _read(self, count: int) -> list[Problem]:
        """The next models as they are now, in case the caller goes on to change them."""
        models, gates = [], 0
        try:
            for model in itertools.islice(self._models, max(count, 0)):
                models.append(model.copy() if isinstance(model, Problem) else model)
                gates += _size(model)
                if gates > _MOST_GATES_AHEAD and len(models) >= self._jobs:
                    break
        except Exception as error:
            self._failure, self._models = error, iter(())
        return models

    def _pace(self) -> float:
        return sum(self._paces) / len(self._paces) if self._paces else _SOLVER_BOUND

    def _round_size(self) -> int:
        return min(max(int(self._jobs * _ROUND / max(self._pace(), 1e-6)), 8 * self._jobs), _MOST_AHEAD * self._jobs)

    def _place(self, model: Problem) -> Place:
        if self._backend is not None and not self._halt.is_set():
            return "threads" if getattr(self._backend, "supports_sharedmem", False) else "processes"
        if self._jobs == 1:
            return "loop"
        if not self._paces:
            quick = self._solver == "auto" and "time_limit" not in self._options and _size(model) < _SMALL_MODEL
            return "loop" if quick else "threads"
        pace = self._pace()
        ahead = pace * (self._left - self._done) if self._left else self._work
        in_python = pace < _SOLVER_BOUND or (isinstance(model, Problem) and bool(model.tape.predicates))
        pays = self._has_processes or ahead * (1 - 1 / self._jobs) > 2 * _PROCESS_START
        if pace > _WORTH_SENDING and in_python and pays and not any(map(self._options.get, _LOCAL_OPTIONS)):
            self._has_processes = True
            return "processes"
        return "threads" if pace > _WORTH_A_THREAD else "loop"

    def _spread(self, models: list[Problem], place: Place) -> Generator[Solution, None, None]:
        """Start on the models at once, and return their solutions as they come."""
        size = max(1, min(int(_TASK / max(self._pace(), 1e-6)), len(models) // (2 * self._jobs)))
        cores = 1 if self._backend is not None else max(1, self._jobs // len(models))
        options = {"threads": cores, **self._options, "stop": self._halt if place == "threads" else None}
        parallel = joblib.Parallel(
            self._jobs,
            backend=self._backend or ("threading" if place == "threads" else "loky"),
            return_as="generator",
            pre_dispatch="all",
            batch_size=1,
            max_nbytes=None,
        )
        task = joblib.delayed(_solved_apart)
        results = parallel(task(models[i : i + size], self._solver, options) for i in range(0, len(models), size))
        return self._collected(models, place, results)

    def _collected(
        self, models: list[Problem], place: Place, results: Generator[list[Solution], None, None]
    ) -> Generator[Solution, None, None]:
        """If a worker dies or a model cannot be sent, halve what is left until that model stands alone."""
        done = 0
        try:
            for solution in itertools.chain.from_iterable(results):
                done += 1
                yield _attached(solution, models[done - 1])
        except Exception as error:
            rest = models[done:]
            if len(models) > 1:
                for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
                    yield from self._spread(half, place)
            elif isinstance(error, pickle.PicklingError | TypeError):
                yield _solved(models[0], self._solver, self._alone)
            else:
                yield _failed(models[0], error)
        finally:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
                results.close()


def _size(model: Problem) -> int:
    return model.tape.gate_count if isinstance(model, Problem) else 0


def _solved(model: Problem, solver: str, options: dict[str, Any]) -> Solution:
    try:
        if not isinstance(model, Problem):
            raise TypeError(f"solve_many takes models, but one item is of type {type(model).__name__}")
        solution = solving.solve(model, solver, **options)
    except Exception as error:
        return _failed(model, error)
    if solution.interrupted:
        raise KeyboardInterrupt
    return solution


def _failed(model: Problem, error: Exception) -> Solution:
    outcome = Outcome(Status.UNKNOWN, None, (-math.inf,), f"a failure: {type(error).__name__}: {error}")
    solution = Solution(dataclasses.replace(compile_network(Problem()), problem=_content(model)), outcome)
    solution.error = error
    return solution


def _content(model: Problem) -> Problem:
    return model.copy() if isinstance(model, Problem) else Problem()


def _solved_apart(models: list[Problem], solver: str, options: dict[str, Any]) -> list[Solution]:
    """Solutions without their models, which the caller has. Nothing is solved once the batch is abandoned."""
    solutions, halt = [], options["stop"]
    for model in models:
        if halt is not None and threading.Event.is_set(halt):
            break
        solution = _solved(model, solver, options)
        circuit = solution.network.circuit._replace(predicates=())
        solution.network = dataclasses.replace(solution.network, problem=None, circuit=circuit)  # type: ignore[arg-type]
        solutions.append(solution)
    return solutions


def _attached(solution: Solution, model: Problem) -> Solution:
    """The solution on the caller's own model, so that it evaluates the caller's expressions."""
    problem = _content(model)
    circuit = solution.network.circuit._replace(predicates=tuple(problem.tape.predicates))
    solution.network = dataclasses.replace(solution.network, problem=problem, circuit=circuit)
    return solution
