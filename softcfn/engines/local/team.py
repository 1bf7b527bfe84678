"""Running one search per core, in rounds.

A round is a fixed amount of work, not of time, and the searches only meet between rounds. So the result depends on the
seed, the number of searches and the round in which they stop, and not on how the threads were scheduled.
"""

import math
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from softcfn.circuit.gates import FALSE, Ints
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.steps import advance
from softcfn.engines.local.strategy import plan
from softcfn.engines.local.walker import Walker
from softcfn.network import Network

_SOLO_WORK, _ROUND_WORK = 1_000_000, 4_000_000  # in visits to a node, which take a few nanoseconds
_LEAST_PATIENCE, _PATIENCE_PER_CHOICE, _DEFAULT_WORK = 500_000, 100_000, 1_500_000_000
_ROUTE = "local search"


class _Search:
    def __init__(self, walker: Walker, number: int, iterations: int | None) -> None:
        self.walker, self.plan, self.mode, self.phase_end = walker, plan(walker, number), 0, 0
        self.is_spent = not len(walker.landscape.free)
        walker.set(step_limit=2**62 if iterations is None else min(iterations, 2**62))

    def is_over(self) -> bool:
        run = self.walker.run
        return bool(self.is_spent or run["halt"] or run["finished"] or run["step"] >= run["step_limit"])

    def work(self, amount: int) -> None:
        """Follow the plan for a round, or until the first feasible assignment."""
        walker, run = self.walker, self.walker.run
        end, was_feasible = run["work"] + amount, run["least_violation"] == 0
        while run["work"] < end and not self.is_over() and was_feasible == (run["least_violation"] == 0):
            if run["work"] >= self.phase_end:
                self.mode, work = next(self.plan, (None, 0))
                if self.mode is None:
                    self.is_spent = True
                    return
                self.phase_end = run["work"] + work
            run["work_limit"] = min(end, self.phase_end)
            advance(walker.state, self.mode)
            if run["work"] < run["work_limit"]:
                self.phase_end = 0
            if not self.is_over():
                walker.share_moves()


class _Team:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self.deadline, self.is_stopped = math.inf, False
        self.searches: list[_Search] = []
        self.assignment: Ints | None = None
        self.rank: tuple[float, ...] = (math.inf,)
        self.trace: list[tuple[float, float]] = []
        self.work = self.improved_at = 0

    def should_stop(self) -> bool:
        stop = self.settings.stop
        return self.is_stopped or time.monotonic() >= self.deadline or (stop is not None and stop.is_set())

    def add_search(self) -> bool:
        number = len(self.searches)
        walker = Walker(self.landscape, np.random.default_rng([self.settings.seed, number]), self.should_stop)
        values = walker.random_values()
        if self.settings.start is not None:
            self.landscape.model.encode(self.settings.start, values)
        if placed := walker.move_to(values):
            self.searches.append(_Search(walker, number, self.settings.iterations))
        return placed

    def begin(self) -> None:
        settings, is_first = self.settings, not getattr(advance, "signatures", True)
        self.landscape = Landscape(self.network)
        if not self.add_search():  # a permutation has no solution
            self.landscape = Landscape(self.network, structured=False)
            self.add_search()
        if settings.remaining() is not None:
            self.deadline = settings.started + settings.time_limit  # type: ignore[operator]
            if is_first:  # loading the kernels must not use up the time to search
                self.deadline = max(self.deadline, time.monotonic() + settings.time_limit / 2)  # type: ignore[operator]

    def collect(self) -> None:
        """Take over the best assignment of any search."""
        for search in self.searches:
            if search.walker.error is not None:
                raise search.walker.error
        walker = min((search.walker for search in self.searches), key=Walker.rank)
        if (rank := walker.rank()) >= self.rank:
            return
        self.assignment, self.rank, self.improved_at = walker.assignment(), rank, self.work
        settings, is_feasible = self.settings, rank[0] == 0 and FALSE not in self.network.hard[:1]
        if settings.verbose:
            standing = f"cost {sum(rank[1:]):g}" if is_feasible else f"violation {rank[0]:g}"
            print(f"{settings.elapsed():8.3f} s  {standing}", file=sys.stderr)
        if is_feasible:
            self.trace.append((settings.elapsed(), sum(rank[1:])))
            if settings.on_solution is not None:
                settings.on_solution(self.assignment.copy())

    def is_done(self) -> bool:
        searches = self.searches
        if self.should_stop() or all(map(_Search.is_over, searches)):
            return True
        if any(search.walker.run["finished"] for search in searches):
            return True
        if self.settings.iterations is not None or self.deadline < math.inf:
            return False
        choices = float(np.log2(self.landscape.widths + 1).sum())
        patience = _LEAST_PATIENCE + _PATIENCE_PER_CHOICE * choices * (1 + choices / 16 * (self.rank[0] > 0))
        return self.work > min(_DEFAULT_WORK, 4 * self.improved_at + patience)

    def run(self) -> None:
        self.begin()
        self.collect()
        first = self.searches[0]
        count = 1 if first.walker.calls_python else self.settings.threads or _core_count()
        while not first.walker.calls_python and not self.is_done() and (count == 1 or self.work < 2 * _SOLO_WORK):
            self.play(None, _SOLO_WORK if self.work < 8 * _SOLO_WORK else _ROUND_WORK)
        if self.is_done():
            return
        # Ctrl-C reaches the main thread only, where a kernel's call of a predicate would swallow it.
        with ThreadPoolExecutor(count) as pool:
            try:
                while len(self.searches) < count and not self.should_stop():
                    self.add_search()
                while not self.is_done():
                    self.play(pool, _ROUND_WORK if count > 1 else _SOLO_WORK)
            finally:
                self.is_stopped = True

    def play(self, pool: ThreadPoolExecutor | None, amount: int) -> None:
        if pool is None:
            self.searches[0].work(amount)
        else:
            for task in [pool.submit(search.work, amount) for search in self.searches]:
                task.result()
        self.work += amount
        self.collect()

    def outcome(self, interrupted: bool) -> Outcome:
        network, assignment = self.network, self.assignment
        if assignment is None:
            return Outcome(Status.UNKNOWN, None, (-math.inf,) * len(network.costs), _ROUTE, interrupted)
        values, levels = network.gate_values(assignment), self.landscape.levels
        status, bounds = Status.UNKNOWN, tuple(levels["bound"].tolist())
        if network.is_feasible(values):
            costs = tuple(cost.value(values) for cost in network.costs)
            is_proven = not self.landscape.has_choice or (costs <= levels["bound"] + levels["tolerance"]).all()
            status, bounds = (Status.OPTIMAL, costs) if is_proven else (Status.FEASIBLE, bounds)
        return Outcome(status, assignment, bounds, _ROUTE, interrupted, tuple(self.trace))


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def solve(network: Network, settings: Settings) -> Outcome:
    """Search a network that was compiled with ``graded=True``."""
    if network.violation is None:
        raise ValueError("local search needs a network compiled with graded=True")
    team = _Team(network, settings)
    try:
        team.run()
    except KeyboardInterrupt:
        return team.outcome(True)
    return team.outcome(False)
