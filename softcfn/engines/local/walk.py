"""One local search of a network: its own portfolio, in turns with those of the versions whose soft rules are hard."""

import contextlib
import dataclasses
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ilp.cores import usable_cores
from softcfn._support.budget import UNLIMITED, Budget
from softcfn._support.clock import now
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.local import tuning
from softcfn.engines.local.hard_part import hard_part
from softcfn.engines.local.hardening import with_hard_costs, with_hard_structure
from softcfn.engines.local.ordering import search_orders
from softcfn.engines.local.portfolio import ROUTE, Portfolio
from softcfn.gates.kinds import Ints


@dataclasses.dataclass(eq=False)
class _Version:
    """A network to search. The version that is ``due`` first has the next round, and its portfolio begins then."""

    network: Callable[[], Network]
    share: float
    due: float = 0.0  # the work that it has had, divided by its share
    portfolio: Portfolio | None = None


class Walk:
    """A search that goes on a round at a time, so that another engine can run it in turns.

    Making one, and each step, may raise ``OutOfBudget``. With a ``pool``, it runs as many workers as the settings say.
    """

    def __init__(self, network: Network, settings: Settings, pool: ThreadPoolExecutor | None = None) -> None:
        self.network, self.settings, self.incumbent = network, settings, Incumbent(network, settings)
        self._pool, self._threads = pool, 1 if pool is None else settings.threads or usable_cores()
        self._main = self._leader = _Version(lambda: network, 1.0)
        self._versions: list[_Version] = []
        self._has_structure = False
        self._work = 0
        self._is_closed, grace_end = False, now() + tuning.SET_UP_GRACE
        self._budget = UNLIMITED.share(
            until=lambda: self._is_closed or (settings.budget.is_over() and now() > grace_end)
        )

    def close(self) -> None:
        """End the round that the workers are in."""
        self._is_closed = True

    def _begin(self) -> None:
        network = self.network
        first = first_answer(network, self.settings)
        if first is not None and self.incumbent.offer(first, ROUTE) and len(network.hard):
            self.settings = dataclasses.replace(self.settings, start=first.astype(float))
        elif self.settings.start is not None and not np.isnan(self.settings.start).any():
            self.incumbent.offer_start()
        if (structured := with_hard_structure(network)) is not None:
            self._has_structure, self._main.due = True, tuning.SHORT_ROUND
            if self._may_harden_costs(structured):
                self._versions.append(_Version(lambda: with_hard_costs(structured), 1.0))
            self._versions.append(_Version(lambda: structured, 1.0, len(self._versions) * tuning.SHORT_ROUND))
        elif self._may_harden_costs(network):
            self._versions.append(_Version(lambda: with_hard_costs(network), tuning.TRIAL_SHARE, tuning.SOLO_WORK + 1))
        self._versions.append(self._main)

    def _may_harden_costs(self, network: Network) -> bool:
        """Whether the costs come from rules alone, which may well hold all at once."""
        has_costs = any(len(cost.gates) for cost in network.costs)
        return has_costs and network.problem.score is None and len(network.circuit.edges) < tuning.LARGE_CIRCUIT

    @property
    def assignment(self) -> Ints | None:
        """The best so far, which may break hard rules."""
        return self.incumbent.nearest if self.incumbent.best is None else self.incumbent.best.assignment

    def offer(self, assignment: Ints) -> None:
        """Go on from an assignment that was found elsewhere."""
        self.settings = dataclasses.replace(self.settings, start=assignment.astype(float))
        if self._main.portfolio is not None:
            self._main.portfolio.offer(assignment)

    def go_on(self, budget: Budget) -> None:
        """Search from the best so far, if there is one, until this share of the budget ends."""
        if self.assignment is not None:
            self.offer(self.assignment)
        while self.step() and not budget.is_over():
            pass

    def step(self) -> bool:
        """Search for a few milliseconds. Returns False once there is nothing more to do."""
        if not self._versions:
            self._begin()
        version, best = min(self._versions, key=lambda version: version.due), self.incumbent.best
        if version.portfolio is None:
            if not self._has_structure and self._main.portfolio is not None and self._main.portfolio.weights_soft_rules:
                version.due = math.inf
                return True
            version.portfolio = Portfolio(version.network(), self.settings, self.incumbent, self._budget)
        portfolio, worked = version.portfolio, version.portfolio.work
        if self.settings.iterations is not None:
            share = 1 if version is self._main else tuning.HARDENED_SHARE
            allowed = int(share * int(self.settings.iterations) * tuning.WORK_PER_ITERATION)
            portfolio.limit(allowed - (self._work - worked))
        if not portfolio.is_done():
            portfolio.step(self._pool, self._threads)
        self._work += portfolio.work - worked
        if self.incumbent.best is not best and self.incumbent.best is not None:
            self._leader = version
            if version is not self._main:
                self.offer(self.incumbent.best.assignment)
                if self.incumbent.best.is_least(self.network):
                    self.incumbent.prove(ROUTE)
                    return False
        version.due += (portfolio.work - worked) / self._share_of(version)
        if portfolio.is_done():
            version.due = math.inf
        return self._main.due < math.inf and not self.settings.budget.is_over()

    def _share_of(self, version: _Version) -> float:
        """A puzzle's search shows no progress until it is solved, so it is favoured for as long as it backtracks."""
        portfolio, leads = version.portfolio, version is self._leader
        assert portfolio is not None
        is_puzzle = self._has_structure and version is self._versions[0] and portfolio.violation
        if is_puzzle and (leads or portfolio.landscape.domains.crossing is not None):
            return tuning.PUZZLE_SHARE
        return tuning.FAVOUR if leads else version.share

    def outcome(self) -> Outcome:
        incumbent, portfolio = self.incumbent, self._main.portfolio
        if portfolio is None:  # the set-up was cut short, or never needed
            if self.settings.start is not None:
                incumbent.offer_start()
            if self._has_structure and not incumbent.is_proven:
                circuit, costs = self.network.circuit, self.network.costs
                incumbent.bounds = tuple(cost.constant + float(cost.least_terms(circuit).sum()) for cost in costs)
        elif incumbent.best is not None and portfolio.landscape.is_unbeatable(incumbent.best):
            incumbent.prove(ROUTE)
        elif not incumbent.is_proven:
            incumbent.bounds = portfolio.landscape.bounds()
        return incumbent.outcome(ROUTE)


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
    threads = settings.threads or usable_cores()
    pool = ThreadPoolExecutor(threads)  # it starts no thread until it is given work
    walk = Walk(network, settings, pool)
    with walk.incumbent.until_stopped(), pool, contextlib.closing(walk):
        search_orders(walk.incumbent, threads, walk.go_on)
    return walk.outcome()
