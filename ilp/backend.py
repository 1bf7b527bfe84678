"""What the driver and a solver's module agree on."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ilp.matrix import Floats
from ilp.program import Program


@dataclass(frozen=True, kw_only=True)
class Options:
    """What holds for every stage of a solve."""

    seed: int = 0
    threads: int | None = None
    verbose: bool = False
    deadline: float = math.inf  # on time.monotonic()
    tactic: str | None = None  # for CP-SAT: one of its `TACTICS` in place of the usual series of attempts
    cbc_gap: float = 0.0  # the relative gap at which CBC stops

    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)


@dataclass(frozen=True, kw_only=True)
class Task(Options):
    """Minimise `cost @ x` over the rows and columns of `program`, whose own objectives play no part."""

    program: Program
    cost: Floats
    start: Floats | None
    halted: Callable[[], bool]  # whether the driver wants an answer now
    report: Callable[[Floats, float], None]  # takes an improving solution and the bound at that time
    watched: bool  # whether anyone waits for those reports
    report_bound: Callable[[float], None] | None = None  # takes the bound whenever it has risen
    offset: float = 0.0  # the objective's constant, on the scale of `cost`; it matters only to a relative gap


class Outcome(NamedTuple):
    """If `proven`, `values` is optimal, or None because the program is infeasible."""

    proven: bool = False
    values: Floats | None = None
    bound: float = -math.inf


class Session(Protocol):
    """A solver that has been given a task. Constructing one loads the model."""

    def run(self) -> Outcome:
        """Solve."""

    def interrupt(self) -> None:
        """From another thread, ask `run` to return what it has. Called repeatedly until it does."""

    def close(self) -> None:
        """Remove any process and file. Called from any thread, perhaps twice, perhaps during `run`."""
