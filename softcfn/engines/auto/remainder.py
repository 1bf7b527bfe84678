"""The integer program on what the search left open: part by part, and on a relaxation first where that promises."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from softcfn.compiler.network import Network, only
from softcfn.engines.auto.relaxation import relaxing
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import Attempt, plan_of
from softcfn.gates.kinds import AND, Flags, Ints

_FEWEST_GATES, _MOST_CALLS = 200, 16  # small parts share a solver call
_FEWEST_UNNEEDED = 1000  # clauses that the search never saw broken, for a relaxation to be worth its rounds


def _batches(parts: Ints, open_gates: Flags, most: int) -> Iterator[Flags]:
    """Sets of gates, each made of whole parts, smallest parts first."""
    sizes = np.bincount(parts[open_gates], minlength=len(parts))
    order = np.argsort(sizes, kind="stable")
    batch = np.empty_like(order)
    batch[order] = np.maximum(sizes[order].cumsum() - 1, 0) // max(_FEWEST_GATES, -(-int(sizes.sum()) // most))
    for number in np.unique(batch[parts[open_gates]]):
        yield open_gates & (batch[parts] == number)


def solve(network: Network, found: Attempt, settings: Settings) -> Outcome:
    """Finish an attempt. Under a time limit the parts stay together, so that all get their share of it."""
    plan, room = plan_of(network)
    if room < 0:
        return relaxing(network, np.zeros(len(plan.gates), bool), settings)
    count, first = network.variable_count, plan.scopes["first"]
    parts, open_gates = plan.variables["part"][first].astype(np.int64), first > 0
    omitted = np.zeros(len(first), bool)
    assignment, routes = network.lower, []
    if len(found.assignments):
        assignment, open_gates = found.assignments[0].copy(), np.append(False, found.unfinished)[first]
        if (~found.unfinished & (plan.variables["size"][1:] > 1)).any():
            routes.append(found.route)
        wide = plan.wide_terms
        searched = plan.variables["size"][first[wide]] > 0
        unneeded = wide[searched & ~found.tracked[wide] & (plan.gates["op"][wide] == AND)]
        omitted[unneeded] = len(unneeded) >= _FEWEST_UNNEEDED
    soft = network.costs[0].gates
    is_clause = plan.gates["op"][soft] == AND
    if len(network.costs) == 1 and 4 * np.count_nonzero(~is_clause) >= count:  # other costs guide the first round
        omitted[soft[is_clause & (plan.variables["size"][first[soft]] == 0)]] = True
    if settings.budget.is_timed:
        return relaxing(network, omitted, settings)
    watched = settings.on_solution or settings.budget.is_stoppable  # then each answer must be complete as it comes
    batches = list(_batches(parts, open_gates, 1 if watched else _MOST_CALLS))
    if len(batches) < 2 and not routes:
        return relaxing(network, omitted, settings)

    values = network.gate_values(assignment)
    closed = only(network, ~open_gates)
    route = routes[0] if routes else "evaluation"
    if not closed.is_feasible(values):
        return Outcome(Status.INFEASIBLE, None, (math.inf,) * len(network.costs), route)
    bounds = np.array(
        [own.value(values) + cost.constant for own, cost in zip(closed.costs, network.costs, strict=True)]
    )
    for number, batch in enumerate(batches, 1):
        own_variables = batch[1 : 1 + count]

        def report(partial: Ints, own: Flags = own_variables) -> None:
            settings.on_solution(np.where(own, partial[:count], assignment))  # type: ignore[misc]

        own_settings = dataclasses.replace(settings, on_solution=settings.on_solution and report)
        outcome = relaxing(only(network, batch), omitted, own_settings)
        routes.append(outcome.route)
        route = "independent parts: " + ", ".join(dict.fromkeys(routes))
        if outcome.assignment is None:
            worst = math.inf if outcome.status is Status.INFEASIBLE else -math.inf
            return Outcome(outcome.status, None, (worst,) * len(bounds), route, outcome.interrupted)
        assignment[own_variables] = outcome.assignment[own_variables]
        bounds += outcome.bounds
        if number < len(batches) and (outcome.status is not Status.OPTIMAL or outcome.interrupted):
            return Outcome(Status.UNKNOWN, assignment, (-math.inf,) * len(bounds), route, outcome.interrupted)
    return Outcome(outcome.status, assignment, tuple(bounds.tolist()), route, outcome.interrupted)
