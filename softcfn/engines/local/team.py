"""Running one search per core, in rounds.

A round is a fixed amount of work, not of time, and the searches only meet between rounds. So the result depends on the
seed, the number of searches and the round in which they stop, and not on how the threads were scheduled.
"""

import math
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ilp.cores import usable_cores
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.search import Search
from softcfn.engines.local.tables.tabulation import tabulate
from softcfn.engines.local.walker import Walker
from softcfn.gates.kinds import FALSE, Ints

_SHORT_ROUND, _ROUND = 500_000, 3_000_000  # in visits to a node, which take a few nanoseconds each
_SOLO_WORK = 3_000_000  # before any thread is started or table written
# The default budget: see ``_Team.has_given_up``.
_LEAST_PATIENCE, _PATIENCE_PER_BIT, _PATIENCE_IF_INFEASIBLE = 200_000, 20_000, 16
_MOST_WORK, _MOST_WORK_PER_NODE = 1_000_000_000, 2_000
_ROUTE = "local search"


class _Team:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self.is_stopped = False
        self.searches: list[Search] = []
        self.assignment: Ints | None = None
        self.rank: tuple[float, ...] = (math.inf,)
        self.trace: list[tuple[float, float]] = []
        self.work = self.improved_at = 0

    def should_stop(self) -> bool:
        return self.is_stopped or self.settings.budget.is_over()

    def time_left(self) -> float:
        return self.settings.budget.remaining()

    def add_search(self) -> bool:
        """Returns False if no assignment keeps the permutations."""
        number, landscape, settings = len(self.searches), self.landscape, self.settings
        walker = Walker(landscape, np.random.default_rng([settings.seed, number]), self.should_stop)
        values = walker.random_values()
        if settings.start is not None:
            landscape.model.encode(settings.start, values)
        if not walker.move_to(values):
            return False
        if settings.start is None and number % 2 == 0 and not len(landscape.domains.permutations):
            walker.move_to(landscape.domains.records["lower"])
            walker.move_to(walker.state.best)
        self.searches.append(Search(walker, number, settings.iterations, self.time_left))
        return True

    def begin(self) -> None:
        self.landscape = Landscape(self.network)
        if not self.add_search():
            self.landscape = Landscape(self.network, structured=False)
            self.add_search()
        self.collect()

    def widen(self, count: int) -> None:
        """Start the other searches, and give all of them cost tables if the network suits these."""
        while len(self.searches) < count and not self.should_stop():
            self.add_search()
        if not self.should_stop() and (tabulated := tabulate(self.searches[0].walker)) is not None:
            for search in self.searches:
                search.use_tables(tabulated)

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
            print(f"{settings.budget.elapsed():8.3f} s  {standing}", file=sys.stderr)
        if is_feasible:
            self.trace.append((settings.budget.elapsed(), sum(rank[1:])))
            if settings.on_solution is not None:
                settings.on_solution(self.assignment.copy())

    def is_done(self) -> bool:
        searches = self.searches
        if self.should_stop() or all(map(Search.is_over, searches)):
            return True
        if any(search.walker.run["finished"] for search in searches):
            return True
        return self.settings.iterations is None and self.time_left() == math.inf and self.has_given_up()

    def has_given_up(self) -> bool:
        """Without a limit, go on for some times as long as the last gain took, and longer the larger the space is."""
        bits = float(np.log2(self.landscape.widths + 1).sum())
        patience = _LEAST_PATIENCE + _PATIENCE_PER_BIT * bits * (1 + bits / 16)
        patience *= _PATIENCE_IF_INFEASIBLE if self.rank[0] else 1
        most = max(_MOST_WORK, _MOST_WORK_PER_NODE * len(self.landscape.graph.nodes))
        return self.work > min(most, 4 * self.improved_at + patience)

    def run(self) -> None:
        self.begin()
        calls_python = self.searches[0].walker.calls_python
        count = 1 if calls_python else self.settings.threads or usable_cores()
        while not calls_python and self.work < _SOLO_WORK and not self.is_done():
            self.play(None, _SHORT_ROUND)
        if self.is_done():
            return
        self.widen(count)
        # Ctrl-C reaches the main thread only, where a kernel's call of a predicate would swallow it.
        with ThreadPoolExecutor(count) as pool:
            try:
                while not self.is_done():
                    amount = _ROUND if self.work > 4 * _ROUND and not calls_python else _SHORT_ROUND
                    self.play(pool if count > 1 or calls_python else None, amount)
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
            status, bounds = (
                (Status.OPTIMAL, costs) if self.landscape.is_unbeatable(values) else (Status.FEASIBLE, bounds)
            )
        return Outcome(status, assignment, bounds, _ROUTE, interrupted, tuple(self.trace))


class Walk:
    """One search that another engine runs in turns, so that its annealing lengthens as it does on its own."""

    def __init__(self, network: Network, settings: Settings) -> None:
        self._team, self._is_widened = _Team(network, settings), False
        self._team.begin()

    @property
    def assignment(self) -> Ints | None:
        """The best so far, which may break hard rules."""
        return self._team.assignment

    def offer(self, assignment: Ints) -> None:
        (search,) = self._team.searches
        values = search.walker.state.best.copy()
        self._team.landscape.model.encode(assignment.astype(float), values)
        search.strategy.offered = values

    def step(self) -> bool:
        """Search for a few milliseconds. Returns False once there is nothing more to do."""
        team = self._team
        if team.work >= _SOLO_WORK and not self._is_widened and not team.searches[0].walker.calls_python:
            team.widen(1)
            self._is_widened = True
        if is_open := not team.is_done():
            team.play(None, _SHORT_ROUND)
        return is_open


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
