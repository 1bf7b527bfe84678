"""Running engines on variants of a model, and judging their answers by the model itself."""

import math
from dataclasses import dataclass, replace

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import Network
from softcfn.engines import outsized
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent, Point
from softcfn.gates.kinds import Ints
from softcfn.gates.views import HUGE

_NOISE = 1e-13  # of a cost, relative to its size
_AGREEMENT = 1e-9  # of the same cost on two circuits


@dataclass
class Run:
    """One engine's turn on one variant."""

    outcome: Outcome
    best: Point | None = None  # of its answers, on the model itself
    is_refuted: bool = False  # an answer broke the model's hard rules, or had another cost there


class Referee(Incumbent):
    """An incumbent above ``engines.outsized``, where huge costs that are paid must not hide the small ones."""

    def __init__(self, network: Network, settings: Settings) -> None:
        super().__init__(network, settings)
        self._split = outsized.split_costs(network)

    def is_cheaper(self, new: Point, old: Point) -> bool:
        if (split := self._split) is None:
            return super().is_cheaper(new, old)
        return outsized.is_cheaper(split, *(split.network.gate_values(point.assignment) for point in (new, old)))

    def _is_blurred(self, point: Point) -> bool:
        """Whether its costs are too large to show a gap."""
        return self._split is not None and max(self.network.cost_sizes(point.gate_values)) >= HUGE

    def _prove_if_bound_is_met(self) -> None:
        if self.best is not None and not self._is_blurred(self.best):
            super()._prove_if_bound_is_met()

    def meets(self, bounds: tuple[float, ...]) -> bool:
        """Whether the best assignment is seen to have these costs."""
        best = self.best
        return best is not None and not self._is_blurred(best) and np.allclose(best.costs, bounds, _NOISE, atol=0)

    def run(
        self,
        engine: Engine,
        variant: Network,
        budget: Budget,
        *,
        start: Ints | None = None,
        iterations: int | None = None,
        patience: float = 1.0,
        is_trusted: bool = False,
    ) -> Run:
        """Solve a variant from ``start``, or else from the caller's, and take its answers.

        The run ends early if it has no answer after the share ``patience`` of its time. A variant that ``is_trusted``
        should give each answer its true cost, and ends as soon as one refutes that.
        """
        run, count = (
            Run(Outcome(Status.UNKNOWN, None, (-math.inf,) * len(variant.costs), "")),
            self.network.variable_count,
        )

        def judge(assignment: Ints, route: str = "a search with learned rules") -> None:
            point = self.evaluated(assignment[:count].copy())
            with self.lock:
                if point is not None:
                    run.best = point if run.best is None or self.is_cheaper(point, run.best) else run.best
                    self.record(point, route)
                if is_trusted and variant.is_feasible(values := variant.gate_values(assignment)):
                    costs = variant.cost_values(values)
                    run.is_refuted |= point is None or not np.allclose(point.costs, costs, _AGREEMENT, _AGREEMENT)

        is_watched = budget.is_timed or budget.is_stoppable or self.settings.on_solution is not None
        if budget.is_timed:
            waiting = budget.share(patience)
            budget = budget.share(until=lambda: run.is_refuted or (run.best is None and not waiting.remaining()))
        given = self.settings.start if start is None else start
        settings = replace(
            self.settings,
            budget=budget,
            start=None if given is None else np.append(given[:count], np.full(variant.variable_count - count, np.nan)),
            iterations=self.settings.iterations if iterations is None else iterations,
            on_solution=judge if is_watched else None,
            verbose=False,
        )
        try:
            with budget.applied():
                run.outcome = engine(variant, settings)
        except OutOfBudget:
            return run
        self.interrupted |= run.outcome.interrupted
        if run.outcome.assignment is not None:
            self.nearest = run.outcome.assignment[:count]
            judge(run.outcome.assignment, run.outcome.route)
        return run

    @property
    def best_assignment(self) -> Ints | None:
        return None if self.best is None else self.best.assignment
