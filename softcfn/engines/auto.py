"""Choosing how to solve a network: exact search where the structure allows it, and solvers for the rest."""

import math

import numpy as np

from softcfn.circuit.gates import IS, TABLE, VAR
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import Attempt, allowance, attempt
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED, UNFINISHED
from softcfn.engines.exact.priorities import lexicographic
from softcfn.network import Network

_WORK_PER_SECOND = 5e6  # of a time limit: the search takes a few hundredths of it at most
_SHORTEST_LIMIT = 0.1
_FIRST_WORK = 1e6  # a few milliseconds, after which branch and bound gets its turn
_SCORED_SHARE = 0.6


def solve(network: Network, settings: Settings) -> Outcome:
    limit = _work_limit(settings)
    if len(network.costs) > 1:
        return _finished(network, lexicographic(network, limit), settings)
    found = attempt(network, min(limit, _FIRST_WORK))
    if found.status != UNFINISHED:
        return _finished(network, found, settings)
    from softcfn.engines import pairwise

    def otherwise(whole: Network, own: Settings) -> Outcome:
        cut_short = limit > _FIRST_WORK and _is_scored(whole) and allowance(whole) > _FIRST_WORK
        return _finished(whole, attempt(whole, _work_limit(own)) if cut_short else found, own)

    return pairwise.solve(network, settings, otherwise)


def _is_scored(network: Network) -> bool:
    """Whether most variables have a cost of their own. Without that to guide it, a long search is time lost."""
    ops = network.circuit.gates["op"][network.costs[0].gates]
    return int(np.isin(ops, (TABLE, IS, VAR)).sum()) >= _SCORED_SHARE * network.variable_count


def _work_limit(settings: Settings) -> float:
    seconds = settings.remaining()
    return math.inf if seconds is None else _WORK_PER_SECOND * max(seconds, _SHORTEST_LIMIT)


def _finished(network: Network, found: Attempt, settings: Settings) -> Outcome:
    if found.status == SOLVED:
        totals = found.totals.tolist()
        bounds = tuple([cost.constant + totals[group] for group, cost in enumerate(network.costs, 1)])
        return Outcome(Status.OPTIMAL, found.assignments[0], bounds, found.route)
    if found.status == INFEASIBLE:
        return Outcome(Status.INFEASIBLE, None, (math.inf,) * len(network.costs), found.route)
    from softcfn.engines.exact import remainder  # it loads the solvers' code

    return remainder.solve(network, found, settings)
