"""Short CP-SAT solves of one program under changing assumptions, which name the assumptions that conflict."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from ilp.backend import Task
from ilp.cpsat import parameters
from ilp.cpsat_guards import guards
from ilp.cpsat_model import build_model
from ilp.cpsat_settings import ASSUMING
from ilp.matrix import Floats
from ilp.program import Program
from ilp.ranges import require_range


class Answer(NamedTuple):
    """At most one field is given. Neither is if the work ran out."""

    values: Floats | None = None  # a solution
    core: np.ndarray | None = None  # assumed literals that cannot all hold


class Assumptions:
    """A program without its objectives, loaded once. A solve cannot be interrupted, so its work is limited."""

    def __init__(self, program: Program, seed: int = 0) -> None:
        require_range(program, "cpsat")
        self._task = Task(
            program=program,
            cost=np.zeros(program.n_columns),
            start=None,
            halted=lambda: False,
            report=lambda _values, _bound: None,
            watched=False,
            seed=seed % 2**31,
        )
        self._model, self._settings = build_model(self._task), ASSUMING | guards(program)

    def solve(self, literals: np.ndarray, work: float, seconds: float) -> Answer:
        """A literal ``c`` assumes that the binary column ``c`` is 1, and ``~c`` that it is 0.

        ``work`` is in CP-SAT's deterministic time, which is roughly seconds.
        """
        self._model.assumptions.clear()
        self._model.assumptions.extend(literals.tolist())
        solver, limits = sat.SolveWrapper(), {"max_deterministic_time": work, "max_time_in_seconds": seconds}
        solver.set_parameters(parameters(self._task, self._settings | limits))
        response = solver.solve(self._model)
        if response.status == sat.CpSolverStatus.INFEASIBLE:
            return Answer(core=np.fromiter(response.sufficient_assumptions_for_infeasibility, np.int64))
        if response.status in (sat.CpSolverStatus.OPTIMAL, sat.CpSolverStatus.FEASIBLE):
            return Answer(values=np.fromiter(response.solution, np.float64))
        return Answer()
