"""Following a solve from outside: the caller's ``on_solution``, the progress line, and stopping at a gap."""

import dataclasses
import math
import sys
import threading
from collections.abc import Callable
from typing import Any

from softcfn._support.budget import Budget
from softcfn._support.errors import ModelError
from softcfn._support.progress import PATIENCE, in_notebook
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.gates.kinds import Ints
from softcfn.inference.solution import relative_gap

_REDRAW = 0.2  # seconds


class Monitor:
    """Engines poll their budget often, so the monitor does its work as one of the budget's signals, with no thread."""

    def __init__(self, settings: Settings, report: Callable[[Network, Ints], None] | None, is_shown: bool) -> None:
        self.budget: Budget = settings.budget
        if is_shown or settings.gap:
            self.budget = settings.budget.share(until=self._should_stop)
        self._settings, self._report = settings, report
        self._run: Incumbent | None = None
        self._bound = -math.inf
        self._follows_bounds = is_shown or bool(settings.gap)
        self._next_drawing = PATIENCE if is_shown else math.inf
        self._line: Any = None
        self._lock = threading.Lock()

    def following(self, network: Network) -> Settings:
        """The settings under which an engine reports to this monitor."""
        settings, report = self._settings, self._report
        if settings.gap and len(network.costs) > 1:
            raise ModelError("gap= needs one objective, but this model has rules of several priorities")
        tell = None if report is None else lambda assignment: report(network, assignment)
        self._run = Incumbent(network, Settings(budget=settings.budget, on_solution=tell))
        on_bound = self._take_bound if self._follows_bounds and len(network.costs) == 1 else None
        gap = None if network.has_huge_costs or network.circuit.predicates else settings.gap  # solved in rounds
        return dataclasses.replace(settings, budget=self.budget, on_solution=self.offer, on_bound=on_bound, gap=gap)

    def offer(self, assignment: Ints) -> None:
        assert self._run is not None
        self._run.offer(assignment[: self._run.network.variable_count].copy(), "")

    def _take_bound(self, network: Network, bound: float) -> None:
        if self._run is not None and network is self._run.network and not network.has_huge_costs:
            self._bound = max(self._bound, bound)

    def completed(self, outcome: Outcome) -> Outcome:
        """The outcome with the assignment and the bound that stopped the solve, which an engine may have dropped."""
        if self._run is None or not self._has_reached_gap() or outcome.status in (Status.OPTIMAL, Status.INFEASIBLE):
            return outcome
        self._run.take(outcome._replace(bounds=(max(outcome.bounds[0], min(self._bound, self._cost())),)))
        return self._run.outcome(outcome.route)._replace(trace=outcome.trace)

    def _cost(self) -> float:
        best = None if self._run is None else self._run.best
        return math.inf if best is None else sum(best.costs)

    def _has_reached_gap(self) -> bool:
        if not self._settings.gap or (cost := self._cost()) == math.inf:
            return False
        return relative_gap(cost, min(self._bound, cost)) <= self._settings.gap

    def _should_stop(self) -> bool:
        if self._settings.budget.elapsed() >= self._next_drawing:
            self._draw()
        return self._has_reached_gap()

    def _draw(self) -> None:
        with self._lock:
            seconds = self._settings.budget.elapsed()
            if seconds < self._next_drawing:
                return
            self._next_drawing, text = seconds + _REDRAW, self._text(seconds)
            if self._line is None:
                from tqdm import tqdm

                self._line = tqdm(desc=text, bar_format="{desc}", leave=False, file=sys.stderr)
            self._line.set_description_str(text)

    def _text(self, seconds: float) -> str:
        cost, bound = self._cost(), min(self._bound, self._cost())
        sign = -1.0 if self._run is not None and self._run.network.problem.maximizing else 1.0
        parts = ["no solution yet" if cost == math.inf else f"best {sign * cost + 0.0:.7g}"]
        parts.append("no bound yet" if bound == -math.inf else f"bound {sign * bound + 0.0:.7g}")
        if math.isfinite(cost - bound):
            parts.append(f"gap {relative_gap(cost, bound):.1%}")
        how = "Interrupt the kernel" if in_notebook() else "Press Ctrl-C"
        return f"{seconds:.0f} s: {', '.join(parts)}. {how} to stop here."

    def close(self) -> None:
        """Erase the progress line. A worker that outlives the solve draws no other."""
        with self._lock:
            self._next_drawing = math.inf
            if self._line is not None:
                self._line.close()
