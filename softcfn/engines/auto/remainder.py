"""Solving what exact search left open, one independent part after another."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from softcfn.compiler.network import Network, restricted_to
from softcfn.engines import hybrid
from softcfn.engines.auto import cutting_planes, tuning
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.exact.attempt import Attempt, plan_of
from softcfn.engines.exact.layout import Plan
from softcfn.engines.incumbent import Incumbent
from softcfn.gates.kinds import AND, Flags, Ints


def solve(network: Network, found: Attempt, settings: Settings) -> Outcome:
    """Finish an attempt of the exact engine."""
    plan, room = plan_of(network)
    if room < 0:
        return hybrid.solve(network, settings)
    first, omitted = plan.scopes["first"], _unlikely_clauses(network, plan, found)
    parts, open_gates = plan.variables["part"][first].astype(np.int64), first > 0
    assignment, routes = network.lower, []
    if len(found.assignments):
        assignment, open_gates = found.assignments[0].copy(), np.append(False, found.unfinished)[first]
        if (~found.unfinished & (plan.variables["size"][1:] > 1)).any():
            routes.append(found.route)
    # The open parts stay together if the solve is to have a complete answer at any time.
    is_anytime = settings.on_solution or settings.budget.is_timed or settings.budget.is_stoppable
    batches = list(_batches(parts, open_gates, 1 if is_anytime else tuning.MOST_CALLS))
    if len(batches) < 2 and not (batches and routes):
        return cutting_planes.solve(network, omitted, settings)
    if not restricted_to(network, ~open_gates).is_feasible(network.gate_values(assignment)):
        return Outcome(Status.INFEASIBLE, None, (math.inf,) * len(network.costs), routes[0] if routes else "evaluation")

    run = Incumbent(network, settings)
    for batch in batches:
        if batch is batches[-1]:
            rest = _rest(network, batch, assignment)
            outcome = cutting_planes.solve(rest, omitted, run.delegated("its last part").for_relaxation(rest, network))
            run.take(outcome)
        else:
            outcome = cutting_planes.solve(restricted_to(network, batch), omitted, settings)
            if outcome.assignment is not None:
                assignment = np.where(batch[1 : 1 + network.variable_count], outcome.assignment, assignment)
            if outcome.status is Status.INFEASIBLE:
                run.take(outcome)
            elif outcome.status is not Status.OPTIMAL or outcome.interrupted:
                run.take(Outcome(Status.UNKNOWN, assignment, run.bounds, outcome.route, outcome.interrupted))
        routes.append(outcome.route)
        if outcome.status is not Status.OPTIMAL or outcome.interrupted:
            break
    return run.outcome("independent parts: " + ", ".join(dict.fromkeys(routes)))


def _unlikely_clauses(network: Network, plan: Plan, found: Attempt) -> Flags:
    """The gates of the clauses that cutting planes should leave out at first."""
    is_searched = plan.variables["size"][plan.scopes["first"]] > 0
    is_clause, omitted = plan.gates["op"] == AND, np.zeros(len(plan.gates), bool)
    if len(found.assignments):
        wide = plan.wide_terms
        unneeded = wide[is_searched[wide] & ~found.tracked[wide] & is_clause[wide]]
        omitted[unneeded] = len(unneeded) >= tuning.FEWEST_UNNEEDED
    soft = network.costs[0].gates
    is_guided = 4 * np.count_nonzero(~is_clause[soft]) >= network.variable_count  # by other costs, in the first round
    if len(network.costs) == 1 and is_guided:
        omitted[soft[is_clause[soft] & ~is_searched[soft]]] = True
    return omitted


def _batches(parts: Ints, open_gates: Flags, most: int) -> Iterator[Flags]:
    """Sets of gates, each made of whole parts, smallest parts first."""
    sizes = np.bincount(parts[open_gates], minlength=len(parts))
    order = np.argsort(sizes, kind="stable")
    batch_size = max(tuning.FEWEST_GATES, math.ceil(sizes.sum() / most))
    batch = np.empty_like(order)
    batch[order] = np.maximum(sizes[order].cumsum() - 1, 0) // batch_size
    for number in np.unique(batch[parts[open_gates]]):
        yield open_gates & (batch[parts] == number)


def _rest(network: Network, batch: Flags, assignment: Ints) -> Network:
    """The network with all but the batch held at the assignment, so that its answers and bounds are the whole's."""
    part, values, gates = restricted_to(network, batch), network.gate_values(assignment), network.circuit.gates.copy()
    held = np.flatnonzero(~batch[1 : 1 + network.variable_count])
    gates["lower"][held + 1] = gates["upper"][held + 1] = assignment[held]
    costs = tuple(
        kept._replace(constant=cost.value(np.where(batch, 0, values)))
        for kept, cost in zip(part.costs, network.costs, strict=True)
    )
    return dataclasses.replace(part, circuit=network.circuit._replace(gates=gates), costs=costs)
