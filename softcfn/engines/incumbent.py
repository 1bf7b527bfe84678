"""What one run has found and proven so far: its best assignment, bounds and trace, and who is told of them."""

import contextlib
import dataclasses
import math
import sys
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import EngineError
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.gates.kinds import Floats, Ints

_ROUNDING = 1e-15  # a few units in the last place of a double
_SOLVER_GAP = 1e-9  # relative; a solver's optimum may miss the true one by this much
_BLUR = 1e-13  # of a sum of huge costs, relative to the size of its terms


class Point(NamedTuple):
    """An assignment that keeps the hard rules."""

    assignment: Ints
    gate_values: Floats
    costs: tuple[float, ...]

    def is_least(self, network: Network) -> bool:
        """Whether each term costs the least that it can, which proves the point optimal."""
        values, circuit = self.gate_values, network.circuit
        return all((cost.weights * values[cost.gates] == cost.least_terms(circuit)).all() for cost in network.costs)


def saving(network: Network, old: Point, new: Point) -> float:
    """How much cheaper ``new`` is, at the first priority where the two differ.

    Only the terms that differ are added up, so a huge number that both pay, or both avoid, hides nothing.
    """
    for cost in network.costs:
        changes = cost.weights * (old.gate_values[cost.gates] - new.gate_values[cost.gates])
        saved = float(changes.sum())
        if abs(saved) > _ROUNDING * np.abs(changes).sum():
            return saved
    return 0.0


class Incumbent:
    """Keeps the best feasible assignment that it is offered. Several threads may share one.

    An engine offers what it finds inside ``with incumbent.until_stopped():``, and then returns ``outcome()``.
    """

    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self.best: Point | None = None
        self.route = ""  # how the best was found, or how the proof was
        self.nearest: Ints | None = None  # an assignment that breaks hard rules, returned if there is no better
        self.bounds = (-math.inf,) * len(network.costs)
        self.status = Status.UNKNOWN
        self.interrupted = False
        self.trace: list[tuple[float, float]] = []
        self.lock = threading.RLock()
        self._is_closed = False

    @property
    def is_proven(self) -> bool:
        return self.status in (Status.OPTIMAL, Status.INFEASIBLE)

    def is_finished(self) -> bool:
        """Whether there is a proof, or no budget to look for one."""
        return self._is_closed or self.is_proven or self.interrupted or self.settings.budget.is_over()

    @contextlib.contextmanager
    def until_stopped(self) -> Iterator[None]:
        """Leave the block quietly on ``OutOfBudget`` or Ctrl-C."""
        try:
            yield
        except OutOfBudget:
            pass
        except KeyboardInterrupt:
            self.interrupted = True

    def evaluated(self, assignment: Ints) -> Point | None:
        """None if the assignment breaks a hard rule."""
        network = self.network
        values = network.gate_values(assignment)
        if not network.is_feasible(values):
            return None
        return Point(assignment, values, network.cost_values(values))

    def offer(self, assignment: Ints, route: str) -> bool:
        """Keep the assignment, which the caller must not change afterwards, if it is feasible and the best so far."""
        point = self.evaluated(assignment)
        return point is not None and self.record(point, route)

    def offer_start(self) -> None:
        """Offer the caller's start, completed by the lower bounds. Without hard rules, that is always a solution."""
        self.offer(self.completed_start(), "the start")

    def completed_start(self) -> Ints:
        network, start = self.network, self.settings.start
        given = network.lower if start is None else np.fmax(start[: network.variable_count], network.lower)
        return np.minimum(given, network.upper).astype(np.int64)

    def is_cheaper(self, new: Point, old: Point) -> bool:
        return saving(self.network, old, new) > 0

    def record(self, point: Point, route: str) -> bool:
        """As ``offer``, for an assignment that has been evaluated."""
        with self.lock:
            if self._is_closed or self.is_proven:
                return False
            if self.best is not None and not self.is_cheaper(point, self.best):
                return False
            self.best, self.route, self.status = point, route, Status.FEASIBLE
            seconds = self.settings.budget.elapsed()
            self.trace.append((seconds, sum(point.costs)))
            if self.settings.verbose:
                print(f"{seconds:8.3f} s  cost {sum(point.costs):.10g}  by {route}", file=sys.stderr)
            if self.settings.on_solution is not None:
                self.settings.on_solution(point.assignment)
            self._prove_if_bound_is_met()
            return True

    def raise_bound(self, bound: float) -> None:
        """Take a proven lower bound on the first cost."""
        with self.lock:
            if not self.is_proven:
                self.bounds = (max(self.bounds[0], bound), *self.bounds[1:])
                self._prove_if_bound_is_met()
                if self.settings.on_bound is not None:
                    self.settings.on_bound(self.network, self.bounds[0])

    def _prove_if_bound_is_met(self) -> None:
        if self.best is None or len(self.bounds) > 1:
            return
        (cost,), (bound,) = self.best.costs, self.bounds
        if bound > cost + _SOLVER_GAP * abs(cost):  # the assignment refutes the bound
            self.bounds = (-math.inf,)
        elif bound >= cost - _ROUNDING * abs(cost):
            self.prove(f"{self.route}, meeting a proven bound")

    def prove(self, route: str) -> None:
        """Nothing better exists: the best assignment is optimal, or, if there is none, the network is infeasible."""
        with self.lock:
            if self.best is None:
                self.status, self.bounds = Status.INFEASIBLE, (math.inf,) * len(self.bounds)
            else:
                self.status, self.bounds = Status.OPTIMAL, self.best.costs
            self.route = route

    def delegated(self, route: str, **changes: Any) -> Settings:
        """Settings for another engine on this network: it starts from the best so far, and offers what it finds."""
        settings = self.settings
        if self.best is not None:
            changes.setdefault("start", self.best.assignment.astype(float))
        if settings.on_solution is not None or settings.budget.is_timed:  # otherwise a callback only slows a solver
            changes.setdefault("on_solution", lambda assignment: self.offer(assignment, route))
        return dataclasses.replace(settings, **changes)

    def take(self, outcome: Outcome) -> None:
        """Take what another engine found and proved on this network, unless an assignment in hand refutes it."""
        with self.lock:
            self.interrupted |= outcome.interrupted
            if self.is_proven:
                return
            point = None if outcome.assignment is None else self.evaluated(outcome.assignment)
            if point is not None:
                self.record(point, outcome.route)
            elif outcome.status in (Status.OPTIMAL, Status.FEASIBLE):
                raise EngineError(f"{outcome.route} gave an assignment that breaks a hard rule")
            elif outcome.assignment is not None:
                self.nearest = outcome.assignment
            if self.is_proven and outcome.status is not Status.OPTIMAL:
                return
            is_best = self.best is None or (point is not None and saving(self.network, self.best, point) >= 0)
            if is_best:
                self.route = outcome.route
            if outcome.status is Status.INFEASIBLE:
                if self.best is None:
                    self.prove(outcome.route)
            elif outcome.status is Status.OPTIMAL:
                assert point is not None and self.best is not None
                if is_best or np.allclose(point.costs, self.best.costs, rtol=_SOLVER_GAP, atol=0):
                    self.prove(outcome.route)
                    self.bounds = outcome.bounds  # as claimed, for the evaluator to confirm
            else:
                self.take_bound(outcome.bounds[0])

    def take_bound(self, bound: float) -> None:
        """As ``raise_bound``, for a bound that was added up from the network's costs, where huge ones may cancel."""
        if self.network.has_huge_costs:
            cost = self.network.costs[0]
            bound -= _BLUR * (abs(cost.constant) + float(np.abs(cost.least_terms(self.network.circuit)).sum()))
        self.raise_bound(bound)

    def add_plain_bound(self) -> None:
        """Bound the cost by the least that each term can cost."""
        cost, gates = self.network.costs[0], self.network.circuit.gates
        self.take_bound(cost.value(np.where(cost.by_gate(len(gates)) > 0, gates["lower"], gates["upper"])))

    def outcome(self, route: str | None = None) -> Outcome:
        """End the run: later offers are ignored. ``route`` replaces that of the best assignment."""
        with self.lock:
            self._is_closed = True
            assignment = self.nearest if self.status is Status.UNKNOWN else self.best and self.best.assignment
            bounds = self.bounds
            if self.best is not None and not self.is_proven:
                bounds = tuple(map(min, bounds, self.best.costs))
            return Outcome(self.status, assignment, bounds, route or self.route, self.interrupted, tuple(self.trace))
