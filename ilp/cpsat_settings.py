"""CP-SAT's parameters: short, cheap attempts first, and then a portfolio that runs to the end.

Most soft-constraint programs fall at once to the right single worker, long before presolve and a portfolio would have
started. Attempts are limited in CP-SAT's deterministic time, so a solve without a time limit repeats exactly.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from ortools.sat.python.cp_model_helper import SatParameters

from ilp.backend import Task
from ilp.cores import usable_cores
from ilp.memory import MEMORY_LIMIT, Size
from ilp.structure import is_disjunctive, is_flow, is_scored

Settings = dict[str, Any]

_NO_PRESOLVE: Settings = {
    "cp_model_presolve": False,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
    "use_sat_inprocessing": False,
}
_BRIEF_PRESOLVE: Settings = {"max_presolve_iterations": 1, "cp_model_probing_level": 0, "symmetry_level": 0}
_FULL_LP: Settings = {"linearization_level": 2, "add_lp_constraints_lazily": False}
_CORES: Settings = {"optimize_with_core": True, "linearization_level": 0}
_BISECTION: Settings = {"binary_search_num_conflicts": 100, "linearization_level": 0}  # of the objective's range
_RESTARTS: Settings = {"search_branching": SatParameters.SearchBranching.PORTFOLIO_WITH_QUICK_RESTART_SEARCH}
TACTICS: dict[str, Settings] = {
    "restarts": _NO_PRESOLVE | _RESTARTS | {"linearization_level": 0},  # finds a first solution soonest
    "relaxation": _NO_PRESOLVE | _FULL_LP | {"cut_level": 0},
    "presolved": _FULL_LP | _BRIEF_PRESOLVE,
    "cores": _NO_PRESOLVE | _CORES,
}
ASSUMING: Settings = _NO_PRESOLVE | {"num_workers": 1, "linearization_level": 0}  # cores need a single worker
_MEDIUM, _LARGE = 20_000, 200_000  # entries
_FEW_COLUMNS = 500
_OWN_PORTFOLIO = 8  # with fewer workers, CP-SAT's own portfolio leaves out the full LP


def attempts(task: Task) -> Iterator[Settings]:
    """The settings to try in turn until one ends in a proof."""
    if task.tactic is not None:
        yield TACTICS[task.tactic] | {"num_workers": 1, "max_time_in_seconds": task.seconds_left()}
        return
    flow, disjunctive = is_flow(task.program), is_disjunctive(task.program)
    if task.program.constraints or disjunctive or (flow and not task.cost.any()):
        yield from _propagating_attempts(task, disjunctive)
    else:
        yield from _linear_attempts(task, flow)


def _linear_attempts(task: Task, flow: bool) -> Iterator[Settings]:
    size = len(task.program.data)
    if flow:
        yield _alone(task, 1 + size * 5e-5) | _NO_PRESOLVE | _FULL_LP
    elif size <= _LARGE and is_scored(task.program):
        yield _alone(task, 0.03 + size * 5e-6) | _NO_PRESOLVE | _FULL_LP
    else:
        yield _alone(task, 0.005 + size * 1e-6) | _NO_PRESOLVE | _CORES

    repeatable = _is_repeatable(task)
    if not flow and size <= (_LARGE if repeatable else _MEDIUM):
        yield _alone(task, 5.0 if repeatable else 2.0) | {"linearization_level": 2}
    presolve = _NO_PRESOLVE if flow else _BRIEF_PRESOLVE if size > _LARGE else {}
    yield _portfolio(task, ["max_lp", "core", "default_lp", "quick_restart"]) | presolve


def _propagating_attempts(task: Task, disjunctive: bool) -> Iterator[Settings]:
    """For global constraints and disjunctions. A relaxation bounds a sum of costs well, but slows down a makespan."""
    size = len(task.program.data) + task.program.n_columns
    learning, relaxing = _NO_PRESOLVE | _BISECTION, _NO_PRESOLVE | _FULL_LP
    if task.start is None and math.isfinite(task.deadline) and size > _MEDIUM:  # a relaxation may take all the time
        yield learning | {
            "num_workers": 1,
            "stop_after_first_solution": True,
            "max_time_in_seconds": task.seconds_left(),
        }
    patience = 1.0 if _is_repeatable(task) else 0.2  # the neighbourhood searches should get most of a time limit
    if (terms := np.count_nonzero(task.cost)) > 1:
        if disjunctive:
            yield _alone(task, 0.5 * patience) | learning
        yield _alone(task, 1 + size * 5e-5) | relaxing
        yield _alone(task, 0.2 * patience) | learning
        searches = ["max_lp", "quick_restart_no_lp", "core", "no_lp"]
    else:
        if terms and task.program.n_columns <= _FEW_COLUMNS:  # raises the bound until it is met: all or nothing
            yield _alone(task, 0.003) | _NO_PRESOLVE | _CORES
        yield _alone(task, patience + size * 1e-6) | learning
        yield _alone(task, 0.2 * patience) | relaxing
        searches = ["no_lp", "max_lp", "quick_restart_no_lp", "objective_lb_search_no_lp"]
    yield _portfolio(task, searches) | _BRIEF_PRESOLVE


def _is_repeatable(task: Task) -> bool:
    return math.isinf(task.deadline) or task.threads == 1


def _portfolio(task: Task, searches: list[str]) -> Settings:
    """Half of the workers run the first of these searches, and the others run CP-SAT's neighbourhood searches."""
    program, repeatable = task.program, _is_repeatable(task)
    workers = task.threads or max(usable_cores(), 3)
    if math.isfinite(task.deadline):  # each worker has its own copy of the model
        memory = Size(program.n_columns, program.n_rows, len(program.data)).memory("cpsat")
        workers = max(min(workers, int(MEMORY_LIMIT / memory)), 1)
    portfolio: Settings = {"num_workers": workers, "interleave_search": repeatable}
    if workers < _OWN_PORTFOLIO:
        portfolio["subsolvers"] = searches[: max((workers + 1) // 2, 2)]
        portfolio["num_full_subsolvers"] = max((workers + 1) // 2, 2 * repeatable)
    return portfolio | {"max_time_in_seconds": task.seconds_left()}


def _alone(task: Task, work: float) -> Settings:
    """One worker, which leaves most of a time limit to the portfolio."""
    return {"num_workers": 1, "max_deterministic_time": work, "max_time_in_seconds": task.seconds_left() / 4}
