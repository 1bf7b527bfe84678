"""What every engine is given, and what it gives back."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Integral, Real
from typing import NamedTuple

from softcfn.circuit.gates import Floats, Ints
from softcfn.errors import ModelError
from softcfn.jit.clock import compiling_seconds
from softcfn.network import Network


class Status(StrEnum):
    """What has been proven. Each member equals its name in lower case."""

    OPTIMAL = "optimal"
    FEASIBLE = "feasible"
    INFEASIBLE = "infeasible"
    UNKNOWN = "unknown"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of one solve. The time limit runs from ``started``, and covers everything but Numba's compiling."""

    time_limit: float | None = None
    seed: int = 0
    threads: int | None = None
    start: Floats | None = None  # a code per variable, NaN where unknown
    iterations: int | None = None
    verbose: bool = False
    stop: threading.Event | None = None
    on_solution: Callable[[Ints], None] | None = None  # called with improving assignments, as an engine finds them
    started: float = field(default_factory=time.monotonic)
    compiled_before: float = field(default_factory=compiling_seconds)

    def __post_init__(self) -> None:
        if self.time_limit is not None and not (isinstance(self.time_limit, Real) and self.time_limit >= 0):
            raise ModelError(f"time_limit must be a number of seconds, at least 0, not {self.time_limit!r}")
        for name, value, least in (
            ("seed", self.seed, 0),
            ("threads", self.threads, 1),
            ("iterations", self.iterations, 0),
        ):
            if value is not None and not (isinstance(value, int | Integral) and value >= least):
                raise ModelError(f"{name} must be a whole number, at least {least}, not {value!r}")

    def elapsed(self) -> float:
        return time.monotonic() - self.started - (compiling_seconds() - self.compiled_before)

    def remaining(self) -> float | None:
        """Seconds left; None without a limit."""
        if self.time_limit is None or self.time_limit == math.inf:
            return None
        return max(0.0, self.time_limit - self.elapsed())


class Outcome(NamedTuple):
    """An engine's claim, which the evaluator has yet to confirm."""

    status: Status
    assignment: Ints | None  # a code per variable; under UNKNOWN, the least-violating one if there is one
    bounds: tuple[float, ...]  # a proven lower bound per cost of the network, -inf if none; the costs if OPTIMAL
    route: str  # how it was found, in a few words
    interrupted: bool = False  # by Ctrl-C
    trace: tuple[tuple[float, float], ...] = ()  # (seconds, sum of the costs) at each feasible improvement


Engine = Callable[[Network, Settings], Outcome]
