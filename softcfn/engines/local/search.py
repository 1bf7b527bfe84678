"""One search: a walker that follows its strategy, a round of work at a time."""

import math
import time
from collections.abc import Callable

from softcfn.engines.local.strategy import Strategy
from softcfn.engines.local.tables.methods import TableMethods
from softcfn.engines.local.tables.tabulation import Tabulated
from softcfn.engines.local.tables.walker import TableWalker
from softcfn.engines.local.walker import Walker

_WORK_PER_ITERATION = 1000
_SLICE = 500_000  # work between two looks at the clock


class Search:
    def __init__(self, walker: Walker, number: int, iterations: int | None, time_left: Callable[[], float]) -> None:
        self.walker, self.time_left = walker, time_left
        self.most_work = math.inf if iterations is None else int(iterations) * _WORK_PER_ITERATION
        self.strategy = Strategy(walker, number, self.work_left)
        self.plan, self.phase_end = self.strategy.plan(), 0
        self.phase: Callable[[], None] | None = None
        self.is_spent, self.began = not len(walker.landscape.free), (time.monotonic(), 0)
        walker.set(work=0)

    def use_tables(self, tabulated: Tabulated) -> None:
        self.strategy.tables = TableMethods(TableWalker(self.walker, tabulated), self.work_left)
        self.plan, self.phase_end = self.strategy.plan(), 0
        self.began = time.monotonic(), self.walker.run["work"]

    def work_left(self) -> float:
        """By the iteration limit if there is one, so that the clock plays no part; else at the pace so far."""
        run = self.walker.run
        if self.most_work < math.inf:
            return max(0, self.most_work - int(run["work"]))
        seconds, work = time.monotonic() - self.began[0], run["work"] - self.began[1]
        return max(0.0, self.time_left()) * float(work + 100_000) / (seconds + 0.001)

    def is_over(self) -> bool:
        run = self.walker.run
        return bool(self.is_spent or run["halt"] or run["finished"] or int(run["work"]) >= self.most_work)

    def work(self, amount: int) -> None:
        """Follow the plan for a round, or until the first feasible assignment."""
        walker, run = self.walker, self.walker.run
        end, was_feasible = min(int(run["work"]) + amount, self.most_work), walker.is_feasible
        while run["work"] < end and was_feasible == walker.is_feasible and not self.is_over():
            if self.phase is None or run["work"] >= self.phase_end:
                self.phase, work = next(self.plan, (None, 0))
                if self.phase is None:
                    self.is_spent = True
                    return
                self.phase_end = int(run["work"]) + max(work, 1)
            run["work_limit"] = min(end, self.phase_end, run["work"] + _SLICE)
            self.phase()
            if run["work"] < run["work_limit"]:  # the phase has nothing more to do
                self.phase_end, run["work"] = 0, run["work"] + 1000
            if walker.should_stop():
                return
