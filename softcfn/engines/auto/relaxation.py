"""Solving without most clauses, and adding those that the answer breaks (cutting-plane inference)."""

import dataclasses
import math

import numpy as np

from softcfn.compiler.network import Network, only
from softcfn.engines import integer_program
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.gates.kinds import Flags, Floats

_FEWEST_OMITTED = 50
_LARGEST_ROUND, _ALL_ROUNDS = 0.4, 2.0  # as shares of the network's terms
_SHARE_OF_TIME = 0.4


def _without(network: Network, omitted: Flags) -> Network:
    """The relaxation in which the omitted terms, all truth values, cost their least."""
    part, (cost,) = only(network, ~omitted), network.costs
    constant = cost.constant + float(np.minimum(cost.weights[omitted[cost.gates]], 0).sum())
    return dataclasses.replace(part, costs=(part.costs[0]._replace(constant=constant),))


def _above_least(network: Network, values: Floats) -> Flags:
    (cost,), above = network.costs, np.zeros(len(values), bool)
    above[network.hard[values[network.hard >> 1] == network.hard & 1] >> 1] = True
    above[cost.gates[values[cost.gates] != (cost.weights < 0)]] = True
    return above


def _in_full(network: Network, settings: Settings) -> Outcome:
    if not settings.budget.is_timed:
        return integer_program.solve(network, settings)
    from softcfn.engines import hybrid

    return hybrid.solve(network, settings)


def relaxing(network: Network, omitted: Flags, settings: Settings) -> Outcome:
    """Solve in rounds while they stay much smaller than the network, and then in full. ``omitted`` flags gates."""
    cost = network.costs[0]
    terms = np.concatenate([network.hard >> 1, cost.gates])
    if np.count_nonzero(omitted[terms]) < _FEWEST_OMITTED:
        return _in_full(network, settings)
    own_settings = dataclasses.replace(settings, budget=settings.budget.share(_SHARE_OF_TIME), on_solution=None)
    best, least, bound, spent = None, math.inf, -math.inf, 0.0
    while (share := 1 - omitted[terms].mean()) <= min(_LARGEST_ROUND, _ALL_ROUNDS - spent):
        outcome = integer_program.solve(_without(network, omitted), own_settings)
        route, bound, spent = (
            f"{outcome.route} with rules added as they broke",
            max(bound, *outcome.bounds),
            spent + share,
        )
        if outcome.status is Status.INFEASIBLE:
            return outcome._replace(route=route)
        if outcome.assignment is not None:
            values = network.gate_values(outcome.assignment)
            broken = _above_least(network, values) & omitted
            if outcome.status is Status.OPTIMAL and not broken.any():
                return outcome._replace(route=route, trace=())
            omitted = omitted & ~broken
            if network.is_feasible(values) and cost.value(values) < least:
                best, least = outcome.assignment, cost.value(values)
                if settings.on_solution is not None:
                    settings.on_solution(best)
        if outcome.interrupted or settings.budget.is_stopped():
            return Outcome(
                Status.UNKNOWN if best is None else Status.FEASIBLE, best, (bound,), route, outcome.interrupted
            )
        if outcome.status is not Status.OPTIMAL:
            break
    if best is not None and settings.start is None and settings.budget.is_timed:
        settings = dataclasses.replace(settings, start=best.astype(float))
    outcome = _in_full(network, settings)
    if outcome.status in (Status.OPTIMAL, Status.INFEASIBLE):
        return outcome
    outcome = outcome._replace(bounds=(max(bound, *outcome.bounds),))
    found = cost.value(network.gate_values(outcome.assignment)) if outcome.status is Status.FEASIBLE else math.inf  # type: ignore[arg-type]
    return (
        outcome._replace(status=Status.FEASIBLE, assignment=best, route=route, trace=()) if least < found else outcome
    )
