"""HiGHS, through the compiled layer of highspy.

HiGHS keeps one task scheduler per calling thread. The driver calls it from a thread of its own, so neither other
solves nor the user's own use of HiGHS can clash with the number of threads set here.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from highspy import _core as highs

from ilp.backend import Outcome, Task
from ilp.errors import SolverError
from ilp.matrix import Floats
from ilp.program import Program
from ilp.structure import has_unit_rows, is_flow

_Status = highs.HighsModelStatus
_Callback = highs.cb.HighsCallbackType
_SMALL = 15_000  # entries
_START_NODES = 500  # for completing a partial start, as in HiGHS's own mip_max_start_nodes
_STOPPED = (_Status.kTimeLimit, _Status.kInterrupt)
_INFEASIBLE = (_Status.kInfeasible, _Status.kUnboundedOrInfeasible)  # columns are bounded


class Session:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._bound = -math.inf
        self._highs = highs._Highs()
        self._set(
            output_flag=task.verbose,
            threads=task.threads or 1,
            random_seed=task.seed,
            mip_rel_gap=0.0,
            mip_abs_gap=0.0,
            mip_feasibility_tolerance=_integrality_tolerance(task.program),
            small_matrix_value=1e-12,
            mip_heuristic_run_feasibility_jump=len(task.program.data) > _SMALL,  # a fixed cost of milliseconds
        )
        program = task.program
        status = self._highs.passModel(
            *(program.n_columns, program.n_rows, len(program.data)),
            *(int(highs.MatrixFormat.kRowwise), int(highs.ObjSense.kMinimize), 0.0),
            *(task.cost, program.lower, program.upper, program.row_lower, program.row_upper),
            *(program.indptr.astype(np.int32), program.indices.astype(np.int32), program.data),
            program.integer.astype(np.int32),
        )
        if status == highs.HighsStatus.kError:
            raise SolverError("HiGHS rejected the program; verbose=True shows why")

    def run(self) -> Outcome:
        task, solver = self._task, self._highs
        program = task.program
        small = len(program.data) <= _SMALL
        # Presolve costs more than it saves on flows, and on small programs of plain counts and clauses.
        if is_flow(program) or (small and has_unit_rows(program)):
            self._set(presolve="off")
            if small and program.integer.any() and (values := self._whole_relaxation()) is not None:
                return Outcome(True, values)
        start = task.start if program.integer.any() else None
        if (
            start is not None
            and (start[program.integer] % 1 != 0).any()
            and (start := self._completed(start)) is not None
        ):
            task.report(start, -math.inf)

        def report(kind: Any, _message: str, found: Any, _reply: Any, _user: object) -> None:
            if kind == int(_Callback.kCallbackMipImprovingSolution):
                task.report(np.array(found.mip_solution), found.mip_dual_bound)
            elif task.report_bound is not None and found.mip_dual_bound > self._bound:
                self._bound = found.mip_dual_bound
                task.report_bound(self._bound)

        solver.setCallback(report, None)
        solver.startCallback(_Callback.kCallbackMipImprovingSolution)
        if task.report_bound is not None:
            solver.startCallback(_Callback.kCallbackMipInterrupt)
        if start is not None:
            known = np.flatnonzero(~np.isnan(start))
            solver.setSolution(len(known), known.astype(np.int32), start[known])
        self._run()
        status, info = solver.getModelStatus(), solver.getInfo()
        if status in _INFEASIBLE:
            return Outcome(proven=True)
        if status != _Status.kOptimal and status not in _STOPPED:
            raise SolverError(f"HiGHS failed: {solver.modelStatusToString(status)}")
        found = info.primal_solution_status == highs.kSolutionStatusFeasible or status == _Status.kOptimal
        values = np.array(solver.getSolution().col_value) if found else None
        bound = info.mip_dual_bound if task.program.integer.any() else -math.inf
        return Outcome(status == _Status.kOptimal, values, bound)

    def _completed(self, start: Floats) -> Floats | None:
        """A solution with the start's whole values, from a brief search.

        HiGHS would make this search itself, but pass its bounds to the callback as if they were the program's.
        """
        program, solver = self._task.program, self._highs
        fixed = np.flatnonzero(program.integer & ~np.isnan(start)).astype(np.int32)
        lower, upper = program.lower[fixed], program.upper[fixed]
        values = start[fixed].round().clip(lower, upper)
        solver.changeColsBounds(len(fixed), fixed, values, values)
        self._set(mip_max_nodes=_START_NODES)
        self._run()
        is_found = solver.getInfo().primal_solution_status == highs.kSolutionStatusFeasible
        solution = np.array(solver.getSolution().col_value) if is_found else None
        self._set(mip_max_nodes=highs.kHighsIInf)
        solver.changeColsBounds(len(fixed), fixed, lower, upper)
        solver.clearSolver()
        return solution

    def _whole_relaxation(self) -> Floats | None:
        """The optimum of the relaxation if it is a solution. Setting up the search takes longer than finding it."""
        self._set(solve_relaxation=True)
        self._run()
        self._set(solve_relaxation=False)
        if self._highs.getModelStatus() == _Status.kOptimal:
            values = np.array(self._highs.getSolution().col_value)
            if np.abs(values - np.rint(values))[self._task.program.integer].max() < 1e-12:
                return values
        self._highs.clearSolver()
        return None

    def _run(self) -> None:
        # The limit applies to a clock that adds up over runs.
        self._set(time_limit=0.0 if self._task.halted() else self._task.seconds_left() + self._highs.getRunTime())
        self._highs.run()

    def interrupt(self) -> None:
        # HiGHS looks at its time limit in more places than it calls an interrupt callback, presolve among them.
        self._set(time_limit=0.0)

    def close(self) -> None:
        pass

    def _set(self, **options: bool | int | float | str) -> None:
        for name, value in options.items():
            if self._highs.setOptionValue(name, value) == highs.HighsStatus.kError:
                raise SolverError(f"HiGHS rejected the option {name}={value!r}")


def _integrality_tolerance(program: Program) -> float:
    """Small enough that rounding the integers cannot break a row."""
    if not program.integer.all():
        return 1e-9
    return min(max(0.01 / program.row_sums(np.abs(program.data)).max(initial=1.0), 1e-9), 1e-6)
