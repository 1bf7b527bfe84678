"""Running an engine on capped networks until the best answer is proven on the true costs."""

import dataclasses
import functools
import math
import threading
from collections.abc import Sequence

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import Network
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.engines.claims import checked
from softcfn.engines.outsized.capping import Split, split_costs
from softcfn.engines.outsized.tuning import LARGEST, LOOSE_CAP, RESOLUTION, SHARE_OF_TIME, TIER
from softcfn.gates.kinds import Floats, Ints

_ROUNDING = 1e-15  # a few units in the last place of a double


def solve(network: Network, settings: Settings, *, engine: Engine) -> Outcome:
    """The engine's outcome, as if its numbers had unlimited range."""
    if not network.has_huge_costs:
        return engine(network, settings)
    if (split := split_costs(network)) is None:
        network = dataclasses.replace(network, has_huge_costs=False)
        return checked(network, engine(network, settings))
    return _Rounds(network, split, settings, engine).outcome()


def _saving(old: Floats, new: Floats) -> float:
    """How much less the new amounts add up to; 0 if that may be rounding."""
    changed = old != new
    amounts = np.append(old[changed], -new[changed])
    total = math.fsum(amounts.tolist())
    return total if abs(total) > _ROUNDING * np.abs(amounts).sum() else 0.0


def is_cheaper(split: Split, new: Floats, old: Floats) -> bool:
    """Compare two assignments by the values that they give to the gates of ``split.network``.

    Outsized and ordinary amounts are added up apart, so paying one mask in place of another hides nothing.
    """
    for cost in split.costs:
        if saving := sum(map(_saving, cost.amounts(old), cost.amounts(new))):
            return saving > 0
    return False


class _Rounds:
    def __init__(self, network: Network, split: Split, settings: Settings, engine: Engine) -> None:
        self.network, self.whole, self.settings, self.engine = network, split, settings, engine
        self.best: Ints | None = None
        self.best_values = np.zeros(0)  # of the gates of the whole split
        self.bounds = (-math.inf,) * len(network.costs)
        self.trace: list[tuple[float, float]] = []
        self.first: Outcome | None = None  # of the first round
        self.interrupted = False
        self.lock = threading.Lock()

    def outcome(self) -> Outcome:
        is_proven = False
        try:
            is_proven = self._search()
        except (OutOfBudget, KeyboardInterrupt) as end:
            if self.best is None:
                raise
            self.interrupted |= isinstance(end, KeyboardInterrupt)
        if self.best is None:
            assert self.first is not None
            return self.first if self.first.status is Status.INFEASIBLE else self.first._replace(bounds=self.bounds)
        costs = self.network.cost_values(self.best_values)
        is_blurred = any(
            cost.blur and cost.blur > TIER * self.network.cost_sizes(self.best_values)[level]
            for level, cost in enumerate(self.whole.costs)
        )
        status, bounds = (Status.OPTIMAL, costs) if is_proven and not is_blurred else (Status.FEASIBLE, self.bounds)
        route = "a search that was cut short" if self.first is None else self.first.route
        return Outcome(status, self.best, min(bounds, costs), route, self.interrupted, tuple(self.trace))

    def _search(self) -> bool:
        """Tells whether the best answer is proven."""
        split, is_proven = self.whole, True
        while True:
            caps = split.first_caps
            is_uniform = all(cost.is_uniform(cap) for cost, cap in zip(split.costs, caps, strict=True))
            is_optimal, is_exact = self._round(split, caps, self._first_budget(split, is_uniform))
            if self.best is None or (is_optimal and is_exact):
                return is_proven and is_optimal
            values = split.network.gate_values(self.best)
            if not is_optimal and (is_uniform or not any(cost.excess(values) for cost in split.costs)):
                return False  # higher caps would not change what the engine looks for
            caps = []
            while not self._fit(caps, wanted := self._needed_caps(split)):
                caps = wanted
                is_optimal, _ = self._round(split, caps, self.settings.budget.share(SHARE_OF_TIME))
            is_proven &= is_optimal
            values = split.network.gate_values(self.best)
            paying = [level for level, cost in enumerate(split.costs) if cost.excess(values)]
            if not paying or (rest := split.without_top_tier(paying[0], values, caps[paying[0]])) is None:
                return is_proven
            split = rest

    def _first_budget(self, split: Split, is_uniform: bool) -> Budget:
        """All the time, unless half has gone and the best answer pays excesses whose sizes the cap hides."""
        budget = self.settings.budget
        if is_uniform or not budget.is_timed:
            return budget
        half = budget.share(SHARE_OF_TIME)

        @functools.lru_cache(maxsize=1)
        def pays(_improvements: int) -> bool:
            values = None if self.best is None else split.network.gate_values(self.best)
            return values is not None and any(cost.excess(values) > cost.first_cap for cost in split.costs)

        return budget.share(until=lambda: not half.remaining() and pays(len(self.trace)))

    def _needed_caps(self, split: Split) -> list[float]:
        assert self.best is not None
        values = split.network.gate_values(self.best)
        return [max(cost.first_cap, 2 * cost.excess(values)) for cost in split.costs]

    @staticmethod
    def _fit(caps: list[float], needed: list[float]) -> bool:
        return bool(caps) and all(need <= cap <= LOOSE_CAP * need for cap, need in zip(caps, needed, strict=True))

    def _round(self, split: Split, caps: Sequence[float], budget: Budget) -> tuple[bool, bool]:
        """Solve under these caps. Tells whether the answer is optimal under them, and whether they hid nothing."""
        if self.first is not None:
            if self.interrupted:
                raise KeyboardInterrupt
            self.settings.budget.check()
        capped, settings = split.capped(caps), self.settings
        is_watched = settings.on_solution is not None or budget.is_timed or capped.violation is not None
        start = settings.start if self.best is None else self.best.astype(float)
        settings = dataclasses.replace(
            settings, budget=budget, start=start, on_solution=self._offer if is_watched else None
        )
        outcome = checked(capped, self.engine(capped, settings))
        self.first = self.first or outcome
        self.interrupted |= outcome.interrupted
        if outcome.assignment is None or not capped.is_feasible(values := capped.gate_values(outcome.assignment)):
            return False, False
        self._offer(outcome.assignment)

        gaps, is_exact = [], True
        for cost, cap, relaxed, bound in zip(split.costs, caps, capped.costs, outcome.bounds, strict=True):
            gap = 0.0 if outcome.status is Status.OPTIMAL else max(relaxed.value(values) - bound, 0) / cost.scale(cap)
            hidden = cost.hidden_gap(values, cap, gap)
            margin = RESOLUTION * (hidden + cost.blur + (cap if cap > cost.first_cap else 0.0))
            gaps.append(gap + hidden + margin if is_exact and gap + hidden < LARGEST / 2 else math.inf)
            is_exact &= not hidden
        if split is self.whole:  # later rounds search only a part
            costs = self.network.cost_values(values)
            bounds = [cost - gap if gap < math.inf else -math.inf for cost, gap in zip(costs, gaps, strict=True)]
            self.bounds = max(self.bounds, tuple(bounds))
        return outcome.status is Status.OPTIMAL, is_exact

    def _offer(self, assignment: Ints) -> None:
        assignment = assignment[: self.network.variable_count].copy()
        values = self.whole.network.gate_values(assignment)
        with self.lock:
            if self.network.is_feasible(values) and (self.best is None or self._is_better(values)):
                self.best, self.best_values = assignment, values
                self.trace.append((self.settings.budget.elapsed(), sum(self.network.cost_values(values))))
                if self.settings.on_solution is not None:
                    self.settings.on_solution(assignment)

    def _is_better(self, values: Floats) -> bool:
        return is_cheaper(self.whole, values, self.best_values)
