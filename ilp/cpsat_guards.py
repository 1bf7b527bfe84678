"""Switching off the parts of OR-Tools 9.15 that overflow on large numbers, and then prove wrong optima.

Each threshold leaves a margin for the larger numbers that CP-SAT derives from those that it is given.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ilp.constraints import Cumulative, NoOverlap
from ilp.program import Program

_INCLUSION_REACH = 2.0**20  # comparing a row with at-most-one constraints sums its coefficients in 32 bits
_PRESOLVE_REACH = 2.0**28  # other steps of presolve lose solutions once coefficients are near 1e10
_CUT_ENERGY = 2.0**24  # scheduling cuts lose solutions once the square of a time is near 2**63


def guards(program: Program) -> dict[str, Any]:
    """The parameters that override all others for this program."""
    terms = np.abs(program.data) * program.magnitude[program.indices]
    energy = max(
        (_energy(program, each) for each in program.constraints if isinstance(each, NoOverlap | Cumulative)), default=0
    )
    reach = max(program.row_sums(terms).max(initial=0.0), energy)
    settings: dict[str, Any] = {}
    if reach >= _INCLUSION_REACH:
        settings["presolve_inclusion_work_limit"] = 0
    if reach >= _PRESOLVE_REACH:  # neighbourhood search presolves too, and may take the whole program for one
        settings |= {"cp_model_presolve": False, "use_lns": False}
    if energy >= _CUT_ENERGY:
        settings["cut_level"] = 0
    return settings


def _energy(program: Program, tasks: NoOverlap | Cumulative) -> float:
    """A bound on a span of time multiplied by an amount of the resource."""
    span = tasks.starts.largest(program.magnitude) + tasks.ends.largest(program.magnitude)
    amounts = (tasks.demands, tasks.capacity) if isinstance(tasks, Cumulative) else ()
    return span * (1 + sum(amount.largest(program.magnitude) for amount in amounts))
