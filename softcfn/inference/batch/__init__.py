"""Solving many models: in a plain loop, in threads or in other processes, whichever their pace calls for."""

import operator
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from typing import Any, Literal, overload

from softcfn._support.errors import ModelError
from softcfn._support.progress import showing, tracked
from softcfn.inference import solving
from softcfn.inference.batch.running import Batch
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem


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
    Once ``stop`` is set, the models that are left get the status "unknown".
    """
    if isinstance(models, Problem):
        raise TypeError("solve_many takes a list or an iterator of models; for one model call model.solve()")
    if n_jobs is not None and (not hasattr(n_jobs, "__index__") or n_jobs == 0):
        raise ModelError(f"n_jobs must be a whole number other than 0, or None for all cores, not {n_jobs!r}")
    solving.check_options(solver, options)
    total = operator.length_hint(models)
    solutions = _with_progress(Batch(iter(models), total, n_jobs, solver, options).solutions(), total, progress)
    return solutions if stream else list(solutions)


def _with_progress(solutions: Generator[Solution, None, None], total: int, progress: bool | None) -> Iterator[Solution]:
    with showing(progress):
        counted = tracked(solutions, "solving", total or None)
    with closing(solutions):
        yield from counted
