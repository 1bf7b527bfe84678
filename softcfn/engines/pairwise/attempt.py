"""Giving the search its share of a solve, and another engine the rest."""

import dataclasses
import math

import numpy as np

from softcfn.compiler.network import Network
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.engines.pairwise.consistency import WORK
from softcfn.engines.pairwise.search import EXHAUSTED, IMPROVED, PAUSED, advance
from softcfn.engines.pairwise.tables import Pairwise, laid_out, pairwise_form
from softcfn.gates.kinds import Ints

ROUTE = "branch and bound with soft arc consistency"
_WORK_PER_SECOND, _PAUSES_PER_SECOND = 1.5e8, 100
_FEW_VARIABLES = 100  # with more, a search that does not end at once seldom ends at all
_BRIEF_SECONDS, _LONG_SECONDS, _SHARE = 0.1, 5.0, 0.3
_MOST_SAVED = 2**26
_RESOLUTION = 1e-9  # of the rounded costs, relative to the best total


def solve(network: Network, settings: Settings, otherwise: Engine) -> Outcome:
    """``otherwise`` gets a network of another kind, or one that the search does not finish in its share of the time."""
    if (form := pairwise_form(network)) is None:
        return otherwise(network, settings)
    own = _search(network, form, settings)
    if own.status in (Status.OPTIMAL, Status.INFEASIBLE) or own.interrupted:
        return own
    if own.assignment is None:
        return otherwise(network, settings)
    start = own.assignment.astype(float) if settings.start is None else settings.start
    other, cost = otherwise(network, dataclasses.replace(settings, start=start)), own.trace[-1][1]
    other = other._replace(trace=own.trace + tuple(step for step in other.trace if step[1] < cost))
    if other.status is Status.OPTIMAL or (
        other.status is Status.FEASIBLE and network.costs[0].value(network.gate_values(other.assignment)) <= cost  # type: ignore[arg-type]
    ):
        return other
    return other._replace(status=Status.FEASIBLE, assignment=own.assignment, route=ROUTE)


def _search(network: Network, form: Pairwise, settings: Settings) -> Outcome:
    form.merge_followers()
    graph, order, error = laid_out(form)
    sizes, cost, share = np.diff(graph.firsts), network.costs[0], settings.budget.share(_SHARE)
    depth = int(np.ceil(np.log2(sizes)).sum())
    if depth * len(graph.state) > _MOST_SAVED:
        return Outcome(Status.UNKNOWN, None, (-math.inf,), ROUTE)
    seconds = share.remaining() if share.is_timed else _LONG_SECONDS
    budget = _WORK_PER_SECOND * (seconds if np.count_nonzero(sizes > 1) <= _FEW_VARIABLES else _BRIEF_SECONDS)
    saved, choices = np.empty((depth, len(graph.state)), np.int64), np.zeros((depth, 2), np.int64)
    counters, best = np.zeros(2, np.int64), np.full(len(order), -1)
    assignment: Ints | None = None
    result, trace, interrupted = PAUSED, [], False
    try:
        while result != EXHAUSTED and graph.status[WORK] < budget and not share.is_over():
            pause = int(graph.status[WORK] + _WORK_PER_SECOND / _PAUSES_PER_SECOND)
            if (result := advance(graph, saved, choices, counters, best, pause)) == IMPROVED:
                found = form.completed(best[np.argsort(order)]) + network.lower
                trace.append((settings.budget.elapsed(), cost.value(network.gate_values(found))))
                assignment = found
                if settings.on_solution is not None:
                    settings.on_solution(found)
    except KeyboardInterrupt:
        interrupted = True
    if assignment is None:
        status, bound = (Status.INFEASIBLE, math.inf) if result == EXHAUSTED else (Status.UNKNOWN, -math.inf)
    elif result == EXHAUSTED and error <= _RESOLUTION * abs(trace[-1][1]):
        status, bound = Status.OPTIMAL, trace[-1][1]
    else:
        status, bound = Status.FEASIBLE, -math.inf
    return Outcome(status, assignment, (bound,), ROUTE, interrupted, tuple(trace))
