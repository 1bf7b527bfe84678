"""What the workers of one solve share: the best assignment, the one being worked on, and what has been proven."""

import math
import sys
import threading
from typing import NamedTuple

import numpy as np

from softcfn._support.stopping import Signal
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.gates.kinds import Floats, Ints

_NOISE = 1e-13  # of a sum of costs, relative to the size of its terms
_HALF_LIFE = 0.03  # of a gain, as a share of the time limit


class Point(NamedTuple):
    """An assignment that keeps the hard rules."""

    assignment: Ints
    gate_values: Floats
    costs: tuple[float, ...]
    noise: tuple[float, ...]

    def gain_over(self, other: "Point") -> float:
        """How much cheaper this is, at the first priority where the two differ."""
        for mine, theirs, noise in zip(self.costs, other.costs, self.noise, strict=True):
            if abs(mine - theirs) > noise:
                return theirs - mine
        return 0.0


class Progress:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self.best: Point | None = None
        self.current: Point | None = None
        self.nearest: Ints | None = None  # the least-violating assignment of local search
        self.bounds = [-math.inf] * len(network.costs)
        self.proof: Outcome | None = None
        self.over = Signal(settings.budget.is_over)
        self.error: BaseException | None = None  # raised in a worker
        self._closed = False
        self.improved_at = 0.0
        self.lock = threading.RLock()
        self._trace: list[tuple[float, float]] = []
        self.finder = ""
        self.gains: dict[str, float] = {}  # by finder: how much it has lately improved the best assignment

    def elapsed(self) -> float:
        return self.settings.budget.elapsed()

    def remaining(self) -> float:
        return self.settings.budget.remaining()

    def evaluated(self, assignment: Ints) -> Point | None:
        network = self.network
        values = network.gate_values(assignment)
        if not network.is_feasible(values):
            return None
        noise = tuple(_NOISE * float(np.abs(cost.weights * values[cost.gates]).sum()) for cost in network.costs)
        return Point(assignment, values, tuple(cost.value(values) for cost in network.costs), noise)

    def offer(self, assignment: Ints, finder: str) -> None:
        if (point := self.evaluated(assignment)) is not None:
            self.record(point, finder)

    def default(self) -> Ints:
        """The start, completed by the lower bounds. Without hard rules, this alone is a solution."""
        network, start = self.network, self.settings.start
        given = network.lower if start is None else np.fmax(start[: network.variable_count], network.lower)
        return np.minimum(given, network.upper).astype(np.int64)

    def record(self, point: Point, finder: str) -> bool:
        """Keep the point if it is the best so far, and say whether it is."""
        with self.lock:
            if self._closed or (self.best is not None and point.gain_over(self.best) <= 0):
                return False
            if self.best is not None:
                kept = 0.5 ** ((self.elapsed() - self.improved_at) / (_HALF_LIFE * (self.elapsed() + self.remaining())))
                self.gains = {own: kept * gain for own, gain in self.gains.items()}
                self.gains[finder] = self.gains.get(finder, 0.0) + point.gain_over(self.best)
            self.best = self.current = point
            self.finder, self.improved_at = finder, self.elapsed()
            self._trace.append((self.improved_at, sum(point.costs)))
            if self.settings.verbose:
                print(f"{self.improved_at:8.2f} s  cost {sum(point.costs):.10g}  by {finder}", file=sys.stderr)
            if self.settings.on_solution is not None:
                self.settings.on_solution(point.assignment)
            self._close_if_met()
            return True

    def move(self, origin: Point, found: Point, finder: str) -> None:
        """Go on from ``found``, keeping what other workers have changed since ``origin`` if the two fit together."""
        with self.lock:
            current = self.current or origin
            if current is not origin:
                changed = found.assignment != origin.assignment
                merged = self.evaluated(np.where(changed, found.assignment, current.assignment))
                if merged is not None and merged.gain_over(current) >= min(found.gain_over(origin), 0):
                    self.record(found, finder)
                    found = merged
                elif found.gain_over(current) <= 0:
                    return
            self.record(found, finder)
            self.current = found

    def raise_bound(self, bound: float) -> None:
        """Take a proven lower bound on the first cost."""
        with self.lock:
            self.bounds[0] = max(self.bounds[0], bound)
            self._close_if_met()

    def _close_if_met(self) -> None:
        best = self.best
        if best is not None and len(best.costs) == 1 and best.costs[0] <= self.bounds[0] + best.noise[0]:
            self.take(Outcome(Status.OPTIMAL, best.assignment, best.costs, f"{self.finder}, meeting a proven bound"))

    def take(self, outcome: Outcome) -> None:
        """Take what an engine found and proved on the whole network."""
        with self.lock:
            if self.proof is not None:
                return
            if outcome.status in (Status.OPTIMAL, Status.INFEASIBLE):
                self.proof, self._closed = outcome, True
                self.over.set()
                return
            if outcome.status is Status.FEASIBLE and outcome.assignment is not None:
                self.offer(outcome.assignment, outcome.route)
            self.raise_bound(outcome.bounds[0])

    def outcome(self, interrupted: bool) -> Outcome:
        with self.lock:
            self._closed = True
            trace, best = tuple(self._trace), self.best
            if self.proof is not None:
                return self.proof._replace(trace=trace, interrupted=interrupted)
            if best is None:
                return Outcome(Status.UNKNOWN, self.nearest, tuple(self.bounds), "hybrid search", interrupted)
            bounds = tuple(map(min, self.bounds, best.costs))
            return Outcome(
                Status.FEASIBLE, best.assignment, bounds, f"hybrid search ({self.finder})", interrupted, trace
            )
