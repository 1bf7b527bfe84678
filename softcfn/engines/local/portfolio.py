"""Running one worker per core, in rounds.

A round is a fixed amount of work, not of time, and the workers only meet between rounds. So the result depends on the
seed, the number of workers and the round in which they stop, and not on how the threads were scheduled.
"""

import dataclasses
import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ilp.cores import usable_cores
from softcfn._support.budget import UNLIMITED
from softcfn._support.clock import now
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.local import tuning
from softcfn.engines.local.hard_part import hard_part
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.tables.tabulation import cost_tables
from softcfn.engines.local.walker import Walker
from softcfn.engines.local.worker import Worker
from softcfn.gates.kinds import Floats, Ints

_ROUTE = "local search"


class _Portfolio:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings, self.incumbent = network, settings, Incumbent(network, settings)
        self.is_closed, grace_end = False, now() + tuning.SET_UP_GRACE
        self.budget = UNLIMITED.share(until=lambda: self.is_closed or (settings.budget.is_over() and now() > grace_end))
        self.workers: list[Worker] = []
        # The best that a worker has reported: its violation and its nodes' values.
        self.violation, self.node_values = math.inf, np.zeros(0)
        self.work = self.improved_at = 0

    def begin(self) -> None:
        first = first_answer(self.network, self.settings)
        if first is not None and self.incumbent.offer(first, _ROUTE) and len(self.network.hard):
            self.settings = dataclasses.replace(self.settings, start=first.astype(float))
        with self.budget.applied():
            self.landscape = Landscape(self.network)
            if not self._add_worker():
                self.landscape = Landscape(self.network, structured=False)
                self._add_worker()
        self._collect()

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
        self.workers.append(Worker(walker, number, settings))
        return True

    def widen(self, count: int) -> None:
        """Start as many other workers as fit in memory, and give all of them cost tables if the network suits these."""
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
        self.incumbent.nearest = assignment = self.landscape.coding.decode(values)
        if not self.violation:
            self.incumbent.offer(assignment, _ROUTE)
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
        patience *= tuning.PATIENCE_IF_INFEASIBLE if self.violation else 1
        most = max(tuning.MOST_WORK, tuning.MOST_WORK_PER_NODE * len(self.landscape.graph.nodes))
        return self.work > min(most, tuning.PATIENCE_AFTER_GAIN * self.improved_at + patience)

    def run(self) -> None:
        self.begin()
        calls_python = self.workers[0].walker.calls_python
        while not calls_python and self.work < tuning.SOLO_WORK and not self.is_done():
            self.play(None, tuning.SHORT_ROUND)
        if self.is_done():
            return
        self.widen(1 if calls_python else self.settings.threads or usable_cores())
        # Ctrl-C reaches the main thread only, where a kernel's call of a predicate would swallow it.
        with ThreadPoolExecutor(len(self.workers)) as pool:
            try:
                while not self.is_done():
                    is_early = calls_python or self.work <= 4 * tuning.LONG_ROUND
                    threads = pool if len(self.workers) > 1 or calls_python else None
                    self.play(threads, tuning.SHORT_ROUND if is_early else tuning.LONG_ROUND)
            finally:
                self.is_closed = True

    def play(self, pool: ThreadPoolExecutor | None, amount: int) -> None:
        amount = max(amount, tuning.ROUND_WORK_PER_OPERAND * len(self.network.circuit.edges))
        if pool is None:
            self.workers[0].work(amount)
        else:
            for task in [pool.submit(worker.work, amount) for worker in self.workers]:
                task.result()
        self.work += amount
        self._collect()

    def outcome(self) -> Outcome:
        incumbent = self.incumbent
        if incumbent.nearest is None:  # the set-up was cut short
            if self.settings.start is not None:
                incumbent.offer_start()
            return incumbent.outcome(_ROUTE)
        if incumbent.best is not None and self.landscape.is_unbeatable(incumbent.best):
            incumbent.prove(_ROUTE)
        else:
            incumbent.bounds = self.landscape.bounds()
        return incumbent.outcome(_ROUTE)


class Walk:
    """One search that another engine runs in turns, so that its annealing lengthens as it does on its own.

    Making one, and each step, may raise ``OutOfBudget``.
    """

    def __init__(self, network: Network, settings: Settings) -> None:
        self._portfolio, self._has_tables = _Portfolio(network, settings), False
        self._portfolio.begin()

    @property
    def assignment(self) -> Ints | None:
        """The best so far, which may break hard rules."""
        return self._portfolio.incumbent.nearest

    def offer(self, assignment: Ints) -> None:
        (worker,) = self._portfolio.workers
        values = worker.walker.best_values()
        self._portfolio.landscape.coding.encode(assignment.astype(float), values)
        worker.strategy.offered = values

    def step(self) -> bool:
        """Search for a few milliseconds. Returns False once there is nothing more to do."""
        portfolio = self._portfolio
        if not portfolio.workers or portfolio.is_done():
            return False
        if portfolio.work >= tuning.SOLO_WORK and not self._has_tables:
            portfolio.widen(1)
            self._has_tables = True
        portfolio.play(None, tuning.SHORT_ROUND)
        return True


def first_answer(network: Network, settings: Settings) -> Ints | None:
    """A feasible assignment from a brief search of the hard rules alone, if the costs are most of a large network.

    The network need not be graded. A feasible ``start`` is kept.
    """
    if (rules := hard_part(network)) is None:
        return None
    iterations = tuning.HARD_PART_WORK_PER_OPERAND * len(network.circuit.edges) // tuning.WORK_PER_ITERATION
    found = solve(
        rules, dataclasses.replace(settings, threads=1, iterations=iterations, verbose=False, on_solution=None)
    )
    if found.interrupted:
        raise KeyboardInterrupt
    return None if found.status is Status.UNKNOWN else found.assignment


def solve(network: Network, settings: Settings) -> Outcome:
    """Search a network that was compiled with ``graded=True``."""
    if network.violation is None:
        raise ValueError("local search needs a network compiled with graded=True")
    portfolio = _Portfolio(network, settings)
    with portfolio.incumbent.until_stopped():
        portfolio.run()
    return portfolio.outcome()
