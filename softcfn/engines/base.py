"""What every engine is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from numbers import Integral, Real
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
    # Called with a network and a proven lower bound on its first cost. The listener ignores networks that it does not
    # know, so settings can be handed to the search of a subproblem as they are.
    on_bound: Callable[[Network, float], None] | None = None
    gap: float | None = None  # at which the budget's signal ends the solve; only CBC, which reports nothing, is told

    def __post_init__(self) -> None:
        for name, value, least in (
            ("seed", self.seed, 0),
            ("threads", self.threads, 1),
            ("iterations", self.iterations, 0),
        ):
            if value is not None and not (isinstance(value, int | Integral) and value >= least):
                raise ModelError(f"{name} must be a whole number, at least {least}, not {value!r}")
        if self.gap is not None and not (isinstance(self.gap, float | Real) and 0 <= self.gap < 1):
            raise ModelError(f"gap must be a fraction from 0 to below 1, such as 0.01 for 1%, not {self.gap!r}")

    def for_relaxation(self, relaxed: Network, network: Network) -> "Settings":
        """Settings for solving ``relaxed``, whose bounds are known to hold for ``network`` too."""
        listener = self.on_bound
        if listener is None or relaxed is network:
            return self
        return replace(self, on_bound=lambda solved, bound: listener(network if solved is relaxed else solved, bound))


class Outcome(NamedTuple):
    """An engine's claim, which the evaluator has yet to confirm."""

    status: Status
    assignment: Ints | None  # a code per variable; under UNKNOWN, the least-violating one if there is one
    bounds: tuple[float, ...]  # a proven lower bound per cost of the network, -inf if none; the costs if OPTIMAL
    route: str  # how it was found, in a few words
    interrupted: bool = False  # by Ctrl-C
    trace: tuple[tuple[float, float], ...] = ()  # (seconds, sum of the costs) at each feasible improvement


Engine = Callable[[Network, Settings], Outcome]
