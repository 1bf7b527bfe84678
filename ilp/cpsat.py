"""CP-SAT, through the compiled layer of OR-Tools (`cp_model` would import pandas and build an object per term)."""

from __future__ import annotations

import math
import os
from typing import Any

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from ilp.backend import Outcome, Task
from ilp.cpsat_model import build_model
from ilp.errors import SolverError


class Session:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._model = build_model(task)
        self._solver = sat.SolveWrapper()

    def run(self) -> Outcome:
        task = self._task
        self._solver.set_parameters(_parameters(task))
        reporter = _Reporter(task)
        self._solver.add_solution_callback(reporter)
        response = self._solver.solve(self._model)
        status = response.status
        if status == sat.CpSolverStatus.MODEL_INVALID:
            raise SolverError(f"CP-SAT rejected the program: {response.solution_info[:200]}")
        if status in (sat.CpSolverStatus.OPTIMAL, sat.CpSolverStatus.FEASIBLE):
            return Outcome(status == sat.CpSolverStatus.OPTIMAL, _values(response), response.best_objective_bound)
        # Without a solution, the response's bound may be an unset zero.
        return Outcome(status == sat.CpSolverStatus.INFEASIBLE)

    def interrupt(self) -> None:
        self._solver.stop_search()

    def close(self) -> None:
        pass


class _Reporter(sat.SolutionCallback):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task = task

    def OnSolutionCallback(self) -> None:
        self._task.report(_values(self.Response()), self.BestObjectiveBound())


def _values(response: Any) -> np.ndarray:
    solution = response.solution
    return np.fromiter(solution, np.float64, len(solution))


def _parameters(task: Task) -> Any:
    parameters = sat.SatParameters()
    parameters.catch_sigint_signal = False
    parameters.absolute_gap_limit = 0.0
    parameters.random_seed = task.seed
    parameters.log_search_progress = task.verbose
    if math.isfinite(task.deadline):
        parameters.max_time_in_seconds = task.seconds_left()
    parameters.num_workers = task.threads or (1 if len(task.program.data) < 50000 else max(8, os.cpu_count() or 1))
    parameters.linearization_level = 2
    return parameters
