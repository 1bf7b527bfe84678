"""Reading a batch's models a round at a time, and handing them to joblib."""

import itertools
import pickle
import time
import warnings
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import joblib

from softcfn._support.stopping import Signal
from softcfn.inference.batch import pacing
from softcfn.inference.batch.pacing import Pacing, Place, size
from softcfn.inference.batch.tasks import attached, failed, solved, solved_apart
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem

_MOST_GATES_AHEAD = 5_000_000


class Batch:
    def __init__(
        self, models: Iterator[Problem], total: int, n_jobs: int | None, solver: str, options: dict[str, Any]
    ) -> None:
        self._models, self._solver, self._options = models, solver, options
        backend, configured = joblib.parallel.get_active_backend()
        chosen = joblib.parallel.get_active_backend(prefer="threads")[0] is backend
        self._backend = backend if chosen else None
        self._jobs = backend.effective_n_jobs(n_jobs or configured or -1)
        self._alone = options if n_jobs is None else {"threads": self._jobs, **options}
        stop = options.get("stop")
        self._halt = Signal(lambda: stop is not None and stop.is_set())
        self._pacing = Pacing(self._jobs, total, solver, options)
        self._failure: Exception | None = None  # raised by the caller's iterator

    def solutions(self) -> Generator[Solution, None, None]:
        models = self._read(1)
        while models:
            place = self._place(models[0])
            if place == "loop":
                yield from self._loop(models)
                models = self._read(1)
                continue
            models += self._read(self._pacing.round_size() - len(models))
            running = self._spread(models, place)
            try:
                models = self._read(self._pacing.round_size())
                yield from map(self._noted, running)
            except BaseException:
                self._halt.set()
                running.close()
                raise
        if self._failure:
            raise self._failure

    def _loop(self, first: list[Problem]) -> Iterator[Solution]:
        """Solve here, until the pace is worth another look."""
        until = time.monotonic() + pacing.TASK
        for count, model in enumerate(itertools.chain(first, self._models), 1):
            yield self._noted(solved(model, self._solver, self._alone))
            if count >= len(first) and time.monotonic() > until:
                return

    def _noted(self, solution: Solution) -> Solution:
        self._pacing.note(solution.seconds)
        return solution

    def _read(self, count: int) -> list[Problem]:
        """The next models as they are now, in case the caller goes on to change them."""
        models, gates = [], 0
        try:
            for model in itertools.islice(self._models, max(count, 0)):
                models.append(model.copy() if isinstance(model, Problem) else model)
                gates += size(model)
                if gates > _MOST_GATES_AHEAD and len(models) >= self._jobs:
                    break
        except Exception as error:
            self._failure, self._models = error, iter(())
        return models

    def _place(self, model: Problem) -> Place:
        if self._backend is not None and not self._halt.is_set():
            return "threads" if getattr(self._backend, "supports_sharedmem", False) else "processes"
        return self._pacing.place(model)

    def _spread(self, models: list[Problem], place: Place) -> Generator[Solution, None, None]:
        """Start on the models at once, and return their solutions as they come."""
        step = self._pacing.task_size(len(models))
        cores = 1 if self._backend is not None else max(1, self._jobs // len(models))
        options = {"threads": cores, **self._options, "stop": self._halt if place == "threads" else None}
        parallel = joblib.Parallel(
            self._jobs,
            backend=self._backend or ("threading" if place == "threads" else "loky"),
            return_as="generator" if self._backend is None or self._backend.supports_return_generator else "list",
            pre_dispatch="all",
            batch_size=1,
            max_nbytes=None,
        )
        task = joblib.delayed(solved_apart)
        results = parallel(task(models[i : i + step], self._solver, options) for i in range(0, len(models), step))
        return self._collected(models, place, results)

    def _collected(
        self, models: list[Problem], place: Place, results: Iterable[list[Solution]]
    ) -> Generator[Solution, None, None]:
        """If a worker dies or a model cannot be sent, halve what is left until that model stands alone."""
        done = 0
        try:
            for solution in itertools.chain.from_iterable(results):
                done += 1
                yield attached(solution, models[done - 1])
        except Exception as error:
            rest = models[done:]
            if len(models) > 1:
                for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
                    yield from self._spread(half, place)
            elif isinstance(error, pickle.PicklingError | TypeError):
                yield solved(models[0], self._solver, self._alone)
            else:
                yield failed(models[0], error)
        finally:
            if isinstance(results, Generator):
                with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
                    results.close()
