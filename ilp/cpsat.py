"""CP-SAT, through the compiled layer of OR-Tools (`cp_model` would import pandas and build an object per term)."""

from __future__ import annotations

from typing import Any

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from ilp.backend import Outcome, Task
from ilp.cpsat_guards import guards
from ilp.cpsat_model import build_model, set_hint
from ilp.cpsat_settings import Settings, attempts
from ilp.errors import SolverError
from ilp.matrix import Floats

_Status = sat.CpSolverStatus


class Session:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._model = build_model(task)
        self._solver: Any = None

    def run(self) -> Outcome:
        guarded = guards(self._task.program)
        for settings in attempts(self._task):
            outcome = self._attempt(settings | guarded)
            if outcome.proven or self._task.halted():
                break
            if outcome.values is not None:
                self._task.report(outcome.values, outcome.bound)
                set_hint(self._model, outcome.values)
        return outcome

    def _attempt(self, settings: Settings) -> Outcome:
        task = self._task
        self._solver = solver = sat.SolveWrapper()
        solver.set_parameters(parameters(task, settings))
        reporter = _Reporter(task)
        # A portfolio can be too slow to stop to hand over its best solution, so its solutions are taken as they come.
        if task.watched or settings["num_workers"] > 1:
            solver.add_solution_callback(reporter)
        if task.report_bound is not None:
            solver.add_best_bound_callback(task.report_bound)
        response = solver.solve(self._model)
        status = response.status
        if status == _Status.MODEL_INVALID:
            raise SolverError(f"CP-SAT rejected the program: {response.solution_info[:200]}")
        if status in (_Status.OPTIMAL, _Status.FEASIBLE):
            return Outcome(status == _Status.OPTIMAL, _values(task, response), response.best_objective_bound)
        # Without a solution, the response's bound may be an unset zero.
        return Outcome(status == _Status.INFEASIBLE)

    def interrupt(self) -> None:
        if self._solver:
            self._solver.stop_search()

    def close(self) -> None:
        pass


class _Reporter(sat.SolutionCallback):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self._task = task

    def OnSolutionCallback(self) -> None:
        self._task.report(_values(self._task, self.Response()), self.BestObjectiveBound())


def _values(task: Task, response: Any) -> Floats:
    return np.fromiter(response.solution, np.float64, task.program.n_columns)


def parameters(task: Task, settings: Settings) -> Any:
    chosen = sat.SatParameters()
    chosen.catch_sigint_signal = False
    chosen.absolute_gap_limit = 0.0
    chosen.random_seed = task.seed
    chosen.log_search_progress = task.verbose
    for name, value in settings.items():
        if isinstance(value, list):
            getattr(chosen, name).extend(value)
        else:
            setattr(chosen, name, value)
    return chosen
