"""Choosing how to solve a network: exact search where the structure allows it, and solvers for the rest."""

import math

from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import attempt
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED
from softcfn.engines.exact.priorities import lexicographic
from softcfn.network import Network

_WORK_PER_SECOND = 1e7  # of a time limit: the search takes a few hundredths of it at most
_SHORTEST_LIMIT = 0.1


def solve(network: Network, settings: Settings) -> Outcome:
    seconds, costs = settings.remaining(), network.costs
    limit = math.inf if seconds is None else _WORK_PER_SECOND * max(seconds, _SHORTEST_LIMIT)
    found = attempt(network, limit) if len(costs) == 1 else lexicographic(network, limit)
    if found.status == SOLVED:
        totals = found.totals.tolist()
        bounds = tuple([cost.constant + totals[group] for group, cost in enumerate(costs, 1)])
        return Outcome(Status.OPTIMAL, found.assignments[0], bounds, found.route)
    if found.status == INFEASIBLE:
        return Outcome(Status.INFEASIBLE, None, (math.inf,) * len(costs), found.route)
    from softcfn.engines import pairwise
    from softcfn.engines.exact import remainder  # it loads the solvers' code

    return pairwise.solve(network, settings, lambda whole, own: remainder.solve(whole, found, own))
