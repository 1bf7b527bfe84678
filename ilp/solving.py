"""The entry points: solve a program, load it, or solve its relaxation."""

from __future__ import annotations

import math
import operator
import threading
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ilp.backend import Options
from ilp.matrix import Floats
from ilp.program import Program
from ilp.ranges import require_range
from ilp.search import Result, Search
from ilp.supervision import supervise

SOLVERS = ("cbc", "cpsat", "highs")


def solve(
    program: Program,
    solver: str,
    *,
    time_limit: float | None = None,
    seed: int = 0,
    threads: int | None = None,
    start: Floats | None = None,
    verbose: bool = False,
    on_solution: Callable[[Floats, float], object] | None = None,
    on_bound: Callable[[float], object] | None = None,
    cbc_gap: float = 0.0,
    stop: threading.Event | None = None,
    tactic: str | None = None,
) -> Result:
    """Solve `program` with "cbc", "cpsat" or "highs".

    `time_limit` is in seconds and covers the whole call. `start` is a hint, with NaN where a value is unknown.
    `on_solution(values, bound)` is called from another thread for each improving solution, with the bound of the
    objective then being optimised; CBC gives only its last solution. Setting `stop` ends the solve as a time limit
    does. So does Ctrl-C, which also sets the result's `interrupted`.
    `on_bound(bound)` follows the first objective's bound, so that the caller can stop at a gap. CBC reports none while
    it runs, and instead stops by itself at the relative gap `cbc_gap`, with the status "feasible".
    `tactic` makes CP-SAT one search on one core, for callers that solve many small programs; see `cpsat_settings`.
    """
    if time_limit is not None and not time_limit >= 0:
        raise ValueError(f"time_limit must be a number of seconds that is not negative, got {time_limit!r}")
    if threads is not None and operator.index(threads) < 1:
        raise ValueError(f"threads must be at least 1, got {threads!r}")
    options = Options(
        deadline=math.inf if time_limit is None else time.monotonic() + float(time_limit),
        seed=operator.index(seed) % 2**31,
        threads=None if threads is None else int(threads),
        verbose=bool(verbose),
        tactic=tactic,
        cbc_gap=cbc_gap if len(program.objectives) == 1 else 0.0,
    )
    _require_solvable(program, solver)
    return supervise(Search(program, solver, options, _hint(program, start), on_solution, on_bound), stop)


def load(program: Program, solver: str) -> None:
    """Do all that `solve` does until the solver has the model (for CBC, its file), and no more."""
    _require_solvable(program, solver)
    Search(program, solver, Options()).load()


def relax(program: Program, *, time_limit: float | None = None) -> tuple[Floats | None, float]:
    """The optimum of the first objective's linear relaxation, and the bound that it gives.

    Without an optimum in time the values are None, and the bound is the infinity that says nothing. If the
    relaxation is infeasible it is the other infinity. Ctrl-C raises KeyboardInterrupt.
    """
    require_range(program, "highs")
    relaxed = replace(program, integer=np.zeros_like(program.integer), objectives=program.objectives[:1])
    result = solve(relaxed, "highs", time_limit=time_limit)
    if result.interrupted:
        raise KeyboardInterrupt
    if result.status == "infeasible":
        return None, -result.bounds[0]
    return result.values if result.status == "optimal" else None, result.bounds[0]


def _require_solvable(program: Program, solver: str) -> None:
    if solver not in SOLVERS:
        raise ValueError(f"solver must be one of {', '.join(map(repr, SOLVERS))}, got {solver!r}")
    program.check_numbers()
    require_range(program, solver)


def _hint(program: Program, start: Floats | None) -> Floats | None:
    if start is None:
        return None
    start = np.asarray(start, np.float64)
    if start.shape != (program.n_columns,):
        raise ValueError(f"start must have shape ({program.n_columns},), got {start.shape}")
    return None if np.isnan(start).all() else start
