"""Choosing how to solve a network: exact search where the structure allows it, and solvers for the rest."""

import math

from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import attempt
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED
from softcfn.engines.exact.priorities import lexicographic
from softcfn.network import Network

_WORK_PER_SECOND = 5e6  # of a time limit: the search takes a few hundredths of it at most
_SHORTEST_LIMIT = 0.1
_FIRST_WORK = 1e6  # a few milliseconds, after which branch and bound gets its turn


def solve(network: Network, settings: Settings, first_try: bool = True) -> Outcome:
    seconds, costs = settings.remaining(), network.costs
    limit = math.inf if seconds is None else _WORK_PER_SECOND * max(seconds, _SHORTEST_LIMIT)
    brief = first_try and len(costs) == 1 and limit > _FIRST_WORK
    found = attempt(network, _FIRST_WORK if brief else limit) if len(costs) == 1 else lexicographic(network, limit)
    if found.status == SOLVED:
        totals = found.totals.tolist()
        bounds = tuple([cost.constant + totals[group] for group, cost in enumerate(costs, 1)])
        return Outcome(Status.OPTIMAL, found.assignments[0], bounds, found.route)
    if found.status == INFEASIBLE:
        return Outcome(Status.INFEASIBLE, None, (math.inf,) * len(costs), found.route)
    from softcfn.engines import pairwise
    from softcfn.engines.exact import remainder  # it loads the solvers' code

    def otherwise(whole: Network, own: Settings) -> Outcome:
        return solve(whole, own, first_try=False) if brief else remainder.solve(whole, found, own)

    return pairwise.solve(network, settings, otherwise) if first_try else remainder.solve(network, found, settings)
