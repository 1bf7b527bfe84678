"""Choosing how to solve a network: exact search where the structure allows it, and solvers for the rest."""

import math

from softcfn.compiler.network import Network
from softcfn.engines.auto import probe
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact import second_attempt
from softcfn.engines.exact.analysis import BRIEF_WORK
from softcfn.engines.exact.attempt import Attempt, attempt, work_limit
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED, UNFINISHED
from softcfn.engines.exact.priorities import lexicographic


def solve(network: Network, settings: Settings) -> Outcome:
    limit = work_limit(settings.budget.remaining())
    if len(network.costs) > 1:
        return _finished(network, lexicographic(network, limit), settings)
    found = attempt(network, min(limit, BRIEF_WORK))
    if found.status != UNFINISHED:
        return _finished(network, found, settings)
    if (satisfied := probe.satisfy(network, settings)) is not None:
        return satisfied
    from softcfn.engines import pairwise

    def otherwise(whole: Network, own: Settings) -> Outcome:
        return _finished(whole, second_attempt(whole, found, work_limit(own.budget.remaining())), own)

    return pairwise.solve(network, settings, otherwise)


def _finished(network: Network, found: Attempt, settings: Settings) -> Outcome:
    if found.status == SOLVED:
        totals = found.totals.tolist()
        bounds = tuple([cost.constant + totals[group] for group, cost in enumerate(network.costs, 1)])
        return Outcome(Status.OPTIMAL, found.assignments[0], bounds, found.route)
    if found.status == INFEASIBLE:
        return Outcome(Status.INFEASIBLE, None, (math.inf,) * len(network.costs), found.route)
    from softcfn.engines.auto import remainder  # it loads the solvers' code

    return remainder.solve(network, found, settings)
