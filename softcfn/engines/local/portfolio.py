"""Running one worker per core, in rounds.

A round is a fixed amount of work, not of time, and the workers only meet between rounds. So the result depends on the
seed, the number of workers and the round in which they stop, and not on how the threads were scheduled.
"""

import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from softcfn._support.budget import Budget
from softcfn.compiler.network import Network
from softcfn.engines.base import Settings
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.local import tuning
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.rows.graphs import row_graphs
from softcfn.engines.local.tables.tabulation import cost_tables
from softcfn.engines.local.walker import Walker
from softcfn.engines.local.worker import Worker
from softcfn.gates.kinds import Floats, Ints

ROUTE = "local search"


class Portfolio:
    """The workers on one network. They report to an incumbent whose network may be another on the same variables."""

    def __init__(self, network: Network, settings: Settings, incumbent: Incumbent, budget: Budget) -> None:
        self.network, self.settings, self.incumbent, self.budget = network, settings, incumbent, budget
        self.workers: list[Worker] = []
        # The best that a worker has reported: its violation and its nodes' values.
        self.violation, self.node_values = math.inf, np.zeros(0)
        self.work = self.improved_at = 0
        self._is_wide = False
        self._may_have_rows = False
        with budget.applied():
            self.landscape = Landscape(network)
            if not self._add_worker():
                self.landscape = Landscape(network, structured=False)
                self._add_worker()
        self._collect()

    @property
    def weights_soft_rules(self) -> bool:
        strategy = self.workers[0].strategy
        return strategy.tables is not None or strategy.rows is not None

    def limit(self, work: float) -> None:
        """Let each worker do at most so much, from its beginning."""
        for worker in self.workers:
            worker.most_work = work

    def offer(self, assignment: Ints) -> None:
        """Have the workers take up an assignment, once their running methods end."""
        for worker in self.workers:
            worker.strategy.offered = values = worker.walker.best_values()
            self.landscape.coding.encode(assignment.astype(float), values)

    def _add_worker(self) -> bool:
        """Returns False if no assignment keeps the permutations."""
        number, landscape, settings = len(self.workers), self.landscape, self.settings
        walker = Walker(landscape, np.random.default_rng([settings.seed, number]), self.budget)
        values = walker.random_values()
        if settings.start is not None:
            landscape.coding.encode(settings.start, values)
        if not walker.move_to(values):
            return False
        if settings.start is None and number % 2 == 0 and not landscape.domains.permutations:
            walker.move_to(landscape.domains.records["lower"])  # all zeros is often feasible, as in packing
            walker.move_to(walker.best_values())
        self.workers.append(Worker(walker, number, settings.budget))
        return True

    def _widen(self, count: int) -> None:
        """Start as many other workers as fit in memory, and give all of them cost tables if these suit."""
        first = self.workers[0].walker
        with self.settings.budget.applied():
            tables = None if first.calls_python else cost_tables(self.landscape)
            size = first.memory + (0 if tables is None else tables.memory)
            while len(self.workers) < min(count, tuning.WORKER_MEMORY // size):
                self.budget.check()
                self._add_worker()
            if tables is not None:
                for worker in self.workers:
                    self.budget.check()
                    worker.use_tables(tables)
        self._may_have_rows = tables is None

    def _add_rows(self) -> None:
        """Rows only improve a feasible assignment, so building their graphs must not delay the first one."""
        self._may_have_rows = False
        with self.settings.budget.applied():
            graphs = row_graphs(self.landscape)
        if graphs is not None:
            for worker in self.workers:
                worker.use_rows(graphs)

    def _is_ahead(self, walker: Walker) -> bool:
        """Whether its best beats the best so far. Terms that are equal in both drop out, however large."""
        violation = float(walker.run["least_violation"])
        if violation or self.violation:
            return violation < self.violation
        differences = self.landscape.costs @ (walker.state.best - self.node_values)
        return differences.tolist() < [0.0] * len(differences)

    def _collect(self) -> None:
        """Hand the best assignment of any worker to the incumbent, which evaluates it."""
        values: Floats | None = None
        for worker in self.workers:
            walker = worker.walker
            if walker.error is not None:
                raise walker.error
            if worker.has_news() and self._is_ahead(walker):
                self.violation = float(walker.run["least_violation"])
                values = self.node_values = walker.state.best.copy()
        if values is None:
            return
        self.improved_at = self.work
        assignment, is_own = self.landscape.coding.decode(values), self.network is self.incumbent.network
        if is_own or self.incumbent.nearest is None:
            self.incumbent.nearest = assignment
        if not self.violation or not is_own:
            self.incumbent.offer(assignment, ROUTE)
        elif self.settings.verbose:
            print(f"{self.settings.budget.elapsed():8.3f} s  violation {self.violation:g}", file=sys.stderr)

    def is_done(self) -> bool:
        if self.settings.budget.is_over() or all(map(Worker.is_over, self.workers)):
            return True
        if any(worker.walker.run["finished"] for worker in self.workers):
            return True
        return self.settings.iterations is None and not self.settings.budget.is_timed and self._has_given_up()

    def _has_given_up(self) -> bool:
        """Without a limit, go on for some times as long as the last gain took, and longer the larger the space is."""
        bits = float(np.log2(self.landscape.widths + 1).sum())
        patience = tuning.LEAST_PATIENCE + tuning.PATIENCE_PER_BIT * bits * (1 + bits / 16)
        is_essential = self.network is self.incumbent.network or self.landscape.domains.crossing is not None
        patience *= tuning.PATIENCE_IF_INFEASIBLE if self.violation and is_essential else 1
        most = max(tuning.MOST_WORK, tuning.MOST_WORK_PER_NODE * len(self.landscape.graph.nodes))
        return self.work > min(most, tuning.PATIENCE_AFTER_GAIN * self.improved_at + patience)

    def step(self, pool: ThreadPoolExecutor | None, threads: int) -> None:
        """Play a round. The first few are one worker's alone, in the calling thread."""
        calls_python = self.workers[0].walker.calls_python
        if not self._is_wide and (calls_python or self.work >= tuning.SOLO_WORK):
            self._is_wide = True
            self._widen(1 if calls_python else threads)
            self.limit(self.workers[0].most_work)
        if self._may_have_rows and not self.violation:
            self._add_rows()
        is_short = pool is None or calls_python or self.work <= 4 * tuning.LONG_ROUND
        amount = tuning.SHORT_ROUND if is_short else tuning.LONG_ROUND
        amount = max(amount, tuning.ROUND_WORK_PER_OPERAND * len(self.network.circuit.edges))
        # Ctrl-C reaches the main thread only, where a kernel's call of a predicate would swallow it.
        if pool is None or (len(self.workers) == 1 and not calls_python):
            done = self.workers[0].work(amount)
        else:
            done = max([task.result() for task in [pool.submit(worker.work, amount) for worker in self.workers]])
        self.work += done
        self._collect()
