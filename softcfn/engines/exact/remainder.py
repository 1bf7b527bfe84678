"""The integer program on what the search left open: part by part, and on a relaxation first where that promises."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from softcfn.circuit.gates import Flags, Floats, Ints
from softcfn.engines import integer_program
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import Attempt, plan_of
from softcfn.engines.exact.layout import WIDE_SLOT
from softcfn.network import Cost, Network

_FEWEST_GATES, _MOST_CALLS = 200, 16  # small parts share a solver call
_MOST_RELAXATIONS, _LARGEST_RELAXATION = 3, 0.2  # as a share of the terms


def _only(network: Network, kept: Flags) -> Network:
    """The network with the terms on the kept gates, and no constant."""
    costs = tuple(Cost(cost.gates[kept[cost.gates]], cost.weights[kept[cost.gates]], 0.0) for cost in network.costs)
    return dataclasses.replace(network, hard=network.hard[kept[network.hard >> 1]], costs=costs)


def _batches(parts: Ints, open_gates: Flags, most: int) -> Iterator[Flags]:
    """Sets of gates, each made of whole parts, smallest parts first."""
    sizes = np.bincount(parts[open_gates], minlength=len(parts))
    order = np.argsort(sizes, kind="stable")
    batch = np.empty_like(order)
    batch[order] = np.maximum(sizes[order].cumsum() - 1, 0) // max(_FEWEST_GATES, -(-int(sizes.sum()) // most))
    for number in np.unique(batch[parts[open_gates]]):
        yield open_gates & (batch[parts] == number)


def _broken(network: Network, values: Floats) -> Flags:
    """The gates with a term that is above its least."""
    gates, broken = network.circuit.gates, np.zeros(len(values), bool)
    broken[network.hard[values[network.hard >> 1] == network.hard & 1] >> 1] = True
    for cost in network.costs:
        best = np.where(cost.weights > 0, gates["lower"][cost.gates], gates["upper"][cost.gates])
        broken[cost.gates[values[cost.gates] != best]] = True
    return broken


def _relaxing(network: Network, omitted: Flags, settings: Settings) -> Outcome:
    """Solve without the omitted terms, adding those that the answer breaks, for as long as the program stays small."""
    terms = np.concatenate([network.hard >> 1, *(cost.gates for cost in network.costs)])
    for _ in range(_MOST_RELAXATIONS):
        if not omitted[terms].any() or omitted[terms].mean() < 1 - _LARGEST_RELAXATION:
            break
        outcome = integer_program.solve(_only(network, ~omitted), settings)
        route = f"relaxed {outcome.route}"
        if outcome.status is not Status.OPTIMAL:
            status = Status.INFEASIBLE if outcome.status is Status.INFEASIBLE else Status.UNKNOWN
            return outcome._replace(status=status, bounds=(-math.inf,) * len(network.costs), route=route, trace=())
        values = network.gate_values(outcome.assignment)  # type: ignore[arg-type]
        broken = _broken(network, values) & omitted
        if not broken.any():
            return outcome._replace(bounds=tuple(cost.value(values) for cost in network.costs), route=route)
        omitted = omitted & ~broken
    return integer_program.solve(network, settings)


def solve(network: Network, found: Attempt, settings: Settings) -> Outcome:
    """Finish an attempt."""
    plan, room = plan_of(network)
    if room < 0:
        return integer_program.solve(network, settings)
    count, first = network.variable_count, plan.scopes["first"]
    parts, open_gates = plan.variables["part"][first].astype(np.int64), first > 0
    omitted = np.zeros(len(first), bool)
    assignment, routes = network.lower, []
    watched = (
        settings.on_solution is not None or settings.stop is not None
    )  # then answers must be complete as they come
    if len(found.assignments):
        assignment, open_gates = found.assignments[0].copy(), np.append(False, found.unfinished)[first]
        if (~found.unfinished & (plan.variables["size"][1:] > 1)).any():
            routes.append(found.route)
        if not watched:
            wide = plan.terms["gate"][plan.slots["first_term"][WIDE_SLOT] : plan.slots["last_term"][WIDE_SLOT]]
            omitted[wide] = ~found.tracked[wide] & (plan.variables["size"][first[wide]] > 0)
    batches = list(_batches(parts, open_gates, 1 if watched else _MOST_CALLS))
    if len(batches) < 2 and not routes:
        return _relaxing(network, omitted, settings)

    values = network.gate_values(assignment)
    closed = _only(network, ~open_gates)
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
        outcome = _relaxing(_only(network, batch), omitted, own_settings)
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
