"""One solve: the objectives in turn, with every answer re-checked and the best one kept."""

from __future__ import annotations

import importlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ilp.backend import Outcome, Session, Task
from ilp.errors import SolverError
from ilp.program import Floats, Program
from ilp.scaling import ScaledCost, scale_cost

Status = Literal["optimal", "feasible", "infeasible", "unknown"]


@dataclass(frozen=True, eq=False)
class Result:
    """`values` is a checked solution or None. `bounds` has one proven bound per objective, infinite if there is none.

    The bound of a later objective holds among the solutions that are optimal for the earlier ones.
    """

    status: Status
    values: Floats | None
    bounds: tuple[float, ...]
    interrupted: bool = False


class Search:
    """`run` does the work in one thread, while another may call `interrupt`, `close` and `result`."""

    def __init__(
        self,
        program: Program,
        solver: str,
        *,
        deadline: float,
        seed: int,
        threads: int | None,
        start: Floats | None,
        verbose: bool,
        on_solution: Callable[[Floats, float], object] | None,
    ) -> None:
        self.deadline = deadline
        self._program, self._solver = program, solver
        self._seed, self._threads, self._verbose, self._on_solution = seed, threads, verbose, on_solution
        self._start = None if start is None else self._rounded(start)
        self._sign = -1.0 if program.maximize else 1.0  # everything here is minimised
        self._best: Floats | None = None
        self._bounds = [-math.inf] * len(program.objectives)
        self._costs: list[ScaledCost] = []  # of the stages begun so far
        self._proven = False
        self._halted = False
        self._closed = False
        self._session: Session | None = None
        self._lock = threading.RLock()
        self.error: BaseException | None = None

    def load(self) -> None:
        """Give the solver the first stage, without solving it."""
        self._costs.append(self._scaled(0))
        if self._program.n_columns:
            self._open(self._program).close()

    def run(self) -> None:
        program = self._program
        if _plainly_infeasible(program):
            self._proven = True
            return
        for stage, objective in enumerate(program.objectives):
            self._costs.append(self._scaled(stage))
            if stage == 0 and (self._start is not None or not program.n_columns):
                self._offer(program.lower if self._start is None else self._start)
            if self._best is None or self._costs[-1].cost.any():
                outcome = self._solve(program)
                if not self._accept(outcome):
                    return
            if self._best is None:
                break
            self._bounds[stage] = self._sign * objective.value(self._best)
            if stage + 1 < len(program.objectives):
                program = self._holding_optimum(program)
        self._proven = True

    def halted(self) -> bool:
        return self._halted or time.monotonic() >= self.deadline

    def interrupt(self) -> None:
        self._halted = True
        if session := self._session:
            session.interrupt()

    def close(self) -> None:
        """After this, no process or file is left and `on_solution` is not called."""
        with self._lock:
            self._closed = True
        if session := self._session:
            session.close()

    def result(self, interrupted: bool) -> Result:
        proven, best = self._proven, self._best
        bounds = self._bounds
        status: Status
        if best is None:
            status = "infeasible" if proven else "unknown"
        else:
            status = "optimal" if proven else "feasible"
            reached = (self._sign * objective.value(best) for objective in self._program.objectives)
            bounds = [value if proven else min(bound, value) for bound, value in zip(bounds, reached, strict=True)]
        return Result(status, best, tuple(self._sign * bound for bound in bounds), interrupted)

    def _scaled(self, stage: int) -> ScaledCost:
        return scale_cost(self._program, self._sign * self._program.objectives[stage].cost, self._solver)

    def _open(self, program: Program) -> Session:
        task = Task(
            program=program,
            cost=self._costs[-1].cost,
            start=self._start if self._best is None else self._best,
            seed=self._seed,
            threads=self._threads,
            verbose=self._verbose,
            deadline=self.deadline,
            halted=self.halted,
            report=self._report,
            watched=self._on_solution is not None,
        )
        session: Session = importlib.import_module(f"ilp.{self._solver}").Session(task)
        return session

    def _solve(self, program: Program) -> Outcome:
        if self.halted():
            return Outcome()
        self._session = session = self._open(program)
        try:
            return Outcome() if self.halted() else session.run()
        finally:
            session.close()
            self._session = None

    def _accept(self, outcome: Outcome) -> bool:
        """Take in a stage's outcome, and say whether it settles the stage."""
        self._raise_bound(outcome.bound)
        valid = self._best is None if outcome.values is None else self._offer(outcome.values)
        if outcome.proven and not valid:
            raise SolverError(f"the answer of {self._solver} does not check out. Try solver='cpsat'.")
        return outcome.proven

    def _report(self, values: Floats, bound: float) -> None:
        """Called from inside the solver, which no exception may pass through."""
        try:
            self._raise_bound(bound)
            self._offer(values)
        except BaseException as error:
            self.error = error
            self.interrupt()

    def _raise_bound(self, scaled_bound: float) -> None:
        if math.isfinite(scaled_bound):
            program, stage, scaled = self._program, len(self._costs) - 1, self._costs[-1]
            objective = program.objectives[stage]
            free = (program.lower < program.upper) & (objective.cost != 0)
            constant = self._sign * objective.value(np.where(free, 0.0, program.lower))
            bound = (scaled_bound - scaled.error * float(program.magnitude[free].sum())) / scaled.factor + constant
            self._bounds[stage] = max(self._bounds[stage], bound)

    def _offer(self, raw: Floats) -> bool:
        """Keep `raw` if it is the best solution so far. Say whether it is a solution at all."""
        values = self._rounded(raw)
        if not self._program.is_feasible(values):
            return False
        with self._lock:
            if self._best is not None:
                step = values - self._best
                if any(_worsens(earlier, step) for earlier in self._costs[:-1]):
                    return False
                if (self._costs[-1].cost * step).sum() >= 0:
                    return True
            if not self._closed:
                self._best = values
                if self._on_solution and not self.error:
                    self._on_solution(values.copy(), self._sign * self._bounds[len(self._costs) - 1])
        return True

    def _rounded(self, values: Floats) -> Floats:
        program = self._program
        return np.clip(np.where(program.integer, np.rint(values), values), program.lower, program.upper) + 0.0

    def _holding_optimum(self, program: Program) -> Program:
        """`program` with a row that keeps the current objective at its optimum."""
        assert self._best is not None
        scaled = self._costs[-1]
        slack = scaled.error * 2 * np.count_nonzero(scaled.cost)
        return program.with_row(scaled.cost, -math.inf, float((scaled.cost * self._best).sum()) + slack)


def _worsens(scaled: ScaledCost, step: Floats) -> bool:
    return bool((scaled.cost * step).sum() > scaled.error * 4 * np.count_nonzero(scaled.cost))


def _plainly_infeasible(program: Program) -> bool:
    """Crossed bounds and impossible empty rows, which solvers reject or overlook."""
    lower, upper = program.row_lower, program.row_upper
    impossible = (lower > upper) | (lower == np.inf) | (upper == -np.inf)
    impossible |= (program.row_lengths == 0) & ((lower > 0) | (upper < 0))
    return bool(impossible.any() or (program.lower > program.upper).any())
