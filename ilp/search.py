"""One solve: the objectives in turn, with every answer re-checked and the best one kept."""

from __future__ import annotations

import functools
import importlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ilp.backend import Options, Outcome, Session, Task
from ilp.errors import SolverError
from ilp.holding import hold_optimum, with_further_digits
from ilp.matrix import Floats
from ilp.program import Program
from ilp.ranges import LARGEST_VALUE, advice, obstacle, require_range
from ilp.scaling import is_too_coarse, scale_cost, simplex_factor, without_dominant_costs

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


class _Stage:
    """One objective to minimise, over a program that holds the earlier ones at their optima."""

    def __init__(self, program: Program, rank: int, solver: str, is_refined: bool = False) -> None:
        self.program, self.rank, self.is_refined = program, rank, is_refined
        sign = -1.0 if program.maximize else 1.0
        self.cost, self._offset = sign * program.objectives[rank].cost, sign * program.objectives[rank].offset
        self.scaled = scale_cost(program, self.cost)
        self._shrink = 1.0 if solver == "cpsat" else simplex_factor(self.scaled.cost)
        self.solver_cost = self.scaled.cost * self._shrink
        self.is_exact = self.scaled.error is None and self._shrink == 1

    def true_bound(self, solver_bound: float) -> float:
        """A bound on `solver_cost` as one on the objective."""
        program, scaled = self.program, self.scaled
        error = 0.0 if scaled.error is None else (scaled.error * program.magnitude).sum()
        return float((solver_bound / self._shrink - error) / scaled.factor + self._constant)

    def solver_offset(self) -> float:
        return self._constant * self.scaled.factor * self._shrink

    @functools.cached_property
    def _constant(self) -> float:
        """What the objective has besides `solver_cost`: its offset, and the costs of fixed columns."""
        program = self.program
        return float((self.cost * program.lower)[program.lower == program.upper].sum() + self._offset)


class Search:
    """`run` does the work in one thread, while another may call `interrupt`, `close` and `result`."""

    def __init__(
        self,
        program: Program,
        solver: str,
        options: Options,
        start: Floats | None = None,
        on_solution: Callable[[Floats, float], object] | None = None,
        on_bound: Callable[[float], object] | None = None,
    ) -> None:
        self._on_bound = on_bound
        self._program, self._solver, self._options, self._on_solution = program, solver, options, on_solution
        self._start = None if start is None else _rounded(program, start)
        self._sign = -1.0 if program.maximize else 1.0  # everything here is minimised
        self._stage = _Stage(program, 0, solver)
        self._best: Floats | None = None
        self._bounds = [-math.inf] * len(program.objectives)
        self._proven = False
        self._halted = False
        self._closed = False
        self._session: Session | None = None
        self._lock = threading.RLock()
        self.error: BaseException | None = None

    def load(self) -> None:
        """Give the solver the first stage, without solving it."""
        if self._program.n_columns:
            self._open().close()

    def run(self) -> None:
        if _plainly_infeasible(self._program):
            self._proven = True
            return
        if self._start is not None:
            self._offer(self._start)
        while self._settle():
            stage = self._stage
            if self._best is not None and (following := self._next_stage(stage, self._best)):
                self._stage = following
            else:
                self._proven = True
                return

    def _next_stage(self, stage: _Stage, best: Floats) -> _Stage | None:
        """The same objective with more digits if that is worthwhile, or else the next objective."""
        if not stage.is_exact and not stage.is_refined:
            if narrowed := without_dominant_costs(stage.program, stage.cost, best):
                return _Stage(narrowed, stage.rank, self._solver)
            if is_too_coarse(stage.program, stage.cost, stage.scaled, best):
                program, self._best = with_further_digits(stage.program, stage.rank, stage.scaled, best)
                return self._holding_stage(program, stage.rank, is_refined=True)
        self._bounds[stage.rank] = self._sign * stage.program.objectives[stage.rank].value(best)
        if stage.rank + 1 == len(self._bounds):
            return None
        program, self._best = hold_optimum(stage.program, stage.scaled, best)
        return self._holding_stage(program, stage.rank + 1)

    def _holding_stage(self, program: Program, rank: int, is_refined: bool = False) -> _Stage:
        """CP-SAT takes over if the rows that hold an optimum are past the range of the solver."""
        if self._solver != "cpsat" and obstacle(program, self._solver) and not obstacle(program, "cpsat"):
            self._solver = "cpsat"
        require_range(program, self._solver)
        return _Stage(program, rank, self._solver, is_refined)

    def halted(self) -> bool:
        return self._halted or time.monotonic() >= self._options.deadline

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
        proven, bounds = self._proven, self._bounds
        best = None if self._best is None else self._best[: self._program.n_columns]
        status: Status
        if best is None:
            status = "infeasible" if proven else "unknown"
        else:
            status = "optimal" if proven else "feasible"
            reached = (self._sign * objective.value(best) for objective in self._program.objectives)
            bounds = [value if proven else min(bound, value) for bound, value in zip(bounds, reached, strict=True)]
        return Result(status, best, tuple(self._sign * bound for bound in bounds), interrupted)

    def _open(self) -> Session:
        task = Task(
            program=self._stage.program,
            cost=self._stage.solver_cost,
            start=self._start if self._best is None else self._best,
            halted=self.halted,
            report=self._report,
            watched=self._on_solution is not None,
            report_bound=None if self._on_bound is None else self._raise_bound,
            offset=self._stage.solver_offset(),
            **vars(self._options),
        )
        session: Session = importlib.import_module(f"ilp.{self._solver}").Session(task)
        return session

    def _settle(self) -> bool:
        """Solve the current stage, and say whether that ended in a proof."""
        outcome = self._solve()
        valid = self._best is None if outcome.values is None else self._offer(outcome.values, outcome.bound)
        if outcome.values is None:
            self._raise_bound(outcome.bound)
        if outcome.proven and not valid:
            raise SolverError(f"the answer of {self._solver} does not check out. {advice(self._program, self._solver)}")
        return outcome.proven

    def _solve(self) -> Outcome:
        program, cost = self._stage.program, self._stage.cost
        if self._best is not None and not self._stage.scaled.cost.any():
            return Outcome(True, self._best)
        binding = np.isfinite(program.row_lower) | np.isfinite(program.row_upper)
        if not program.constraints and not program.row_lengths[binding].any():
            # No row binds a column. CBC crashes on such a program, and HiGHS calls it empty.
            return Outcome(True, np.where(cost < 0, program.upper, program.lower))
        if self.halted():
            return Outcome()
        self._session = session = self._open()
        try:
            return Outcome() if self.halted() else session.run()
        finally:
            session.close()
            self._session = None

    def _report(self, values: Floats, bound: float) -> None:
        """Called from inside the solver, which no exception may pass through."""
        try:
            self._offer(values, bound)
        except BaseException as error:
            self.error = error
            self.interrupt()

    def _raise_bound(self, solver_bound: float) -> None:
        stage = self._stage
        if math.isfinite(solver_bound):
            self._bounds[stage.rank] = max(self._bounds[stage.rank], stage.true_bound(solver_bound))
            if self._on_bound is not None and stage.rank == 0 and not self._closed:
                best = self._best
                reached = (
                    math.inf
                    if best is None
                    else self._sign * self._program.objectives[0].value(best[: self._program.n_columns])
                )
                self._on_bound(self._sign * min(self._bounds[0], reached))

    def _offer(self, raw: Floats, solver_bound: float = -math.inf) -> bool:
        """Keep `raw` if it is the best solution so far. Say whether it is a solution at all."""
        stage = self._stage
        self._raise_bound(solver_bound)
        values = _rounded(stage.program, raw)
        if not stage.program.is_feasible(values):
            return False
        with self._lock:
            if not self._closed and (self._best is None or (stage.cost * (values - self._best)).sum() < 0):
                self._best = values
                if self._on_solution and not self.error:
                    bound = min(
                        self._bounds[stage.rank], self._sign * stage.program.objectives[stage.rank].value(values)
                    )
                    self._on_solution(values[: self._program.n_columns].copy(), self._sign * bound)
        return True


def _rounded(program: Program, values: Floats) -> Floats:
    whole = np.where(program.integer, np.rint(values), values)
    return np.minimum(np.maximum(whole, program.lower), program.upper) + 0.0  # the sum turns -0.0 into 0.0


def _plainly_infeasible(program: Program) -> bool:
    """Crossed bounds, bounds out of any row's reach and impossible empty rows, which solvers reject or overlook."""
    lower, upper = program.row_lower, program.row_upper
    impossible = (lower > upper) | (lower > LARGEST_VALUE) | (upper < -LARGEST_VALUE)
    impossible |= (program.row_lengths == 0) & ((lower > 0) | (upper < 0))
    return bool(impossible.any() or (program.lower > program.upper).any())
