"""One search: a walker that follows its strategy, a round of work at a time."""

import contextlib
import math
import time
from collections.abc import Callable

from softcfn._support.budget import Budget, OutOfBudget
from softcfn.engines.local.rows.graphs import RowGraphs
from softcfn.engines.local.rows.search import RowSearch
from softcfn.engines.local.strategy import Strategy
from softcfn.engines.local.tables.methods import TableMethods
from softcfn.engines.local.tables.tabulation import CostTables
from softcfn.engines.local.tables.walker import TableWalker
from softcfn.engines.local.tuning import WORK_PER_ITERATION, WORK_PER_SLICE
from softcfn.engines.local.walker import Walker


class Worker:
    def __init__(self, walker: Walker, number: int, budget: Budget) -> None:
        self.walker, self.time_left = walker, budget.remaining
        self.most_work = math.inf
        self.strategy = Strategy(walker, number, self.work_left)
        self.plan, self.phase_end = self.strategy.plan(), 0
        self.phase: Callable[[], None] | None = None
        self.is_spent, self.began = not len(walker.landscape.free), (time.monotonic(), 0)
        self.reported = 0  # improvements
        walker.set(work=0)

    def use_tables(self, tables: CostTables) -> None:
        self.strategy.tables = TableMethods(TableWalker(self.walker, tables), self.work_left)
        self._plan_afresh()

    def use_rows(self, graphs: RowGraphs) -> None:
        self.strategy.rows = RowSearch(self.walker, graphs, self.work_left)
        self._plan_afresh()

    def _plan_afresh(self) -> None:
        self.plan, self.phase_end = self.strategy.plan(), 0
        self.began = time.monotonic(), self.walker.run["work"]

    def work_left(self) -> float:
        """By the iteration limit if there is one, so that the clock plays no part; else at the pace so far."""
        run = self.walker.run
        if self.most_work < math.inf:
            return max(0, self.most_work - int(run["work"]))
        seconds, work = time.monotonic() - self.began[0], run["work"] - self.began[1]
        return self.time_left() * float(work + 100_000) / (seconds + 0.001)  # with a guess for the first moments

    def has_news(self) -> bool:
        """Whether its best assignment has improved since the last time that this was asked."""
        known, self.reported = self.reported, int(self.walker.run["improvements"])
        return known < self.reported

    def is_over(self) -> bool:
        run = self.walker.run
        return bool(self.is_spent or run["halted"] or run["finished"] or int(run["work"]) >= self.most_work)

    def work(self, amount: int) -> int:
        """Follow the plan for a round, or until the first feasible assignment or the end of the budget.

        Returns the work done.
        """
        walker, run = self.walker, self.walker.run
        began, was_feasible = int(run["work"]), walker.is_feasible
        end = min(began + amount, self.most_work)
        with walker.budget.applied(), contextlib.suppress(OutOfBudget):
            while run["work"] < end and was_feasible == walker.is_feasible and not self.is_over():
                if self.phase is None or run["work"] >= self.phase_end:
                    self.phase, work = next(self.plan, (None, 0))
                    if self.phase is None:
                        self.is_spent = True
                        break
                    self.phase_end = int(run["work"]) + max(work, 1)
                run["work_limit"] = min(end, self.phase_end, run["work"] + WORK_PER_SLICE)
                self.phase()
                if run["work"] < run["work_limit"]:  # the phase has nothing more to do
                    self.phase_end, run["work"] = 0, run["work"] + WORK_PER_ITERATION
                walker.budget.check()
        return int(run["work"]) - began
