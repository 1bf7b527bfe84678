"""What every engine is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Integral
from typing import NamedTuple

from softcfn._support.budget import Budget
from softcfn._support.errors import ModelError
from softcfn.compiler.network import Network
from softcfn.gates.kinds import Floats, Ints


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
    """The options of one solve."""

    budget: Budget = field(default_factory=Budget)
    seed: int = 0
    threads: int | None = None
    start: Floats | None = None  # a code per variable, NaN where unknown
    iterations: int | None = None
    verbose: bool = False
    on_solution: Callable[[Ints], None] | None = None  # called with improving assignments, as an engine finds them

    def __post_init__(self) -> None:
        for name, value, least in (
            ("seed", self.seed, 0),
            ("threads", self.threads, 1),
            ("iterations", self.iterations, 0),
        ):
            if value is not None and not (isinstance(value, int | Integral) and value >= least):
                raise ModelError(f"{name} must be a whole number, at least {least}, not {value!r}")


class Outcome(NamedTuple):
    """An engine's claim, which the evaluator has yet to confirm."""

    status: Status
    assignment: Ints | None  # a code per variable; under UNKNOWN, the least-violating one if there is one
    bounds: tuple[float, ...]  # a proven lower bound per cost of the network, -inf if none; the costs if OPTIMAL
    route: str  # how it was found, in a few words
    interrupted: bool = False  # by Ctrl-C
    trace: tuple[tuple[float, float], ...] = ()  # (seconds, sum of the costs) at each feasible improvement


Engine = Callable[[Network, Settings], Outcome]
