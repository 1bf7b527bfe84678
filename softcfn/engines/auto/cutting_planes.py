"""Cutting-plane inference: solving without most clauses, and adding those that the answer breaks."""

import dataclasses

import numpy as np

from softcfn.compiler.network import Network, restricted_to
from softcfn.engines import hybrid, integer_program
from softcfn.engines.auto import tuning
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.linear import program_size
from softcfn.gates.kinds import Flags, Floats, Ints, gate_of, is_negated


def solve(network: Network, omitted: Flags, settings: Settings) -> Outcome:
    """Solve in rounds while they stay much smaller than the network, and then in full. ``omitted`` flags gates."""
    terms = np.concatenate([gate_of(network.hard), network.costs[0].gates])
    if np.count_nonzero(omitted[terms]) < tuning.FEWEST_OMITTED:
        return hybrid.solve(network, settings)
    run = Incumbent(network, settings)
    with run.until_stopped():
        _solve_in_rounds(run, terms, omitted)
        if run.is_proven or run.interrupted:
            return run.outcome()
        if settings.start is not None:
            run.offer_start()
        in_full = run.delegated("the whole program")
        if not settings.budget.is_timed:  # a round's answer is seldom a good start for a proof
            in_full = dataclasses.replace(in_full, start=settings.start)
        run.take(hybrid.solve(network, in_full))
    return run.outcome()


def _solve_in_rounds(run: Incumbent, terms: Ints, omitted: Flags) -> None:
    network, budget, spent = run.network, run.settings.budget.share(tuning.ROUNDS_SHARE), 0.0
    settings = dataclasses.replace(run.settings, budget=budget, on_solution=None)
    while (share := 1 - omitted[terms].mean()) <= min(tuning.LARGEST_ROUND, tuning.ALL_ROUNDS - spent):
        if budget.is_over():
            return
        relaxed, spent = _without(network, omitted), spent + share
        if budget.is_timed and not hybrid.is_affordable(program_size(relaxed), budget):
            return
        outcome = integer_program.solve(relaxed, settings.for_relaxation(relaxed, network))
        outcome = outcome._replace(route=f"{outcome.route} with rules added as they broke")
        if outcome.assignment is None:
            run.take(outcome)
            return
        broken = _above_least(network, network.gate_values(outcome.assignment)) & omitted
        if outcome.status is Status.OPTIMAL and not broken.any():
            run.take(outcome)
            return
        run.take(outcome._replace(status=Status.UNKNOWN))  # its bound, and its assignment if that is feasible
        if outcome.status is not Status.OPTIMAL or run.is_finished():
            return
        omitted = omitted & ~broken


def _without(network: Network, omitted: Flags) -> Network:
    """The relaxation in which the omitted terms, all truth values, cost their least."""
    part, (cost,) = restricted_to(network, ~omitted), network.costs
    constant = cost.constant + float(np.minimum(cost.weights[omitted[cost.gates]], 0).sum())
    return dataclasses.replace(part, costs=(part.costs[0]._replace(constant=constant),))


def _above_least(network: Network, values: Floats) -> Flags:
    """The gates of the hard terms that are broken, and of the truth values that cost more than their least."""
    (cost,), rules, above = network.costs, gate_of(network.hard), np.zeros(len(values), bool)
    above[rules[values[rules] == is_negated(network.hard)]] = True
    above[cost.gates[values[cost.gates] != (cost.weights < 0)]] = True
    return above
