"""Roof duality (QPBO), for networks of two-valued variables whose terms each involve one or two of them.

A maximum flow finds values that some optimum shares, often for nearly all variables, and for all if the costs are
submodular. What it leaves open is a smaller network of the same kind, for another engine.
"""

import dataclasses

import numpy as np

from softcfn.compiler.network import Network, compile_network
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.roof.flow import OPEN, persistent_values
from softcfn.engines.roof.posiform import Posiform, posiform_of
from softcfn.expressions import concatenate
from softcfn.gates.kinds import Ints, gate_of, is_negated
from softcfn.model.builder import Builder

ROUTE = "roof duality"
_LEAST_FIXED = 0.1  # share of the variables; fixing fewer is not worth stating the rest anew


def solve(network: Network, settings: Settings, engine: Engine) -> Outcome | None:
    """None if the network is of another kind, or too little can be fixed. ``engine`` solves what is left open."""
    if (terms := posiform_of(network)) is None:
        return None
    run, values = Incumbent(network, settings), persistent_values(terms, network.variable_count, settings.budget)
    if values is None:
        run.prove(ROUTE)
        return run.outcome()
    is_open = values[1:] == OPEN
    if is_open.mean() > 1 - _LEAST_FIXED:
        return None

    def completed(rest: Ints) -> Ints:
        steps = values[1:].copy()
        steps[is_open] = rest
        return np.minimum(network.lower + steps, network.upper)

    def offer(rest: Ints) -> None:
        run.offer(completed(rest), ROUTE)

    if not is_open.any():
        offer(values[:0])
        run.prove(ROUTE)
        return run.outcome()
    with run.until_stopped():
        if settings.start is not None:
            run.offer_start()
            start = (settings.start[: network.variable_count] - network.lower)[is_open]
            settings = dataclasses.replace(settings, start=start)
        if settings.on_solution is not None:
            settings = dataclasses.replace(settings, on_solution=offer)
        rest = _open_part(terms, values)
        outcome = engine(rest, settings)
        assignment = None if outcome.assignment is None else completed(outcome.assignment)
        bounds = run.bounds
        if assignment is not None and outcome.status in (Status.OPTIMAL, Status.FEASIBLE):
            gap = rest.cost_values(rest.gate_values(outcome.assignment))[0] - outcome.bounds[0]  # type: ignore[arg-type]
            bounds = (network.cost_values(network.gate_values(assignment))[0] - gap,)
        run.take(Outcome(outcome.status, assignment, bounds, f"{ROUTE}, then {outcome.route}", outcome.interrupted))
    return run.outcome()


def _open_part(terms: Posiform, values: Ints) -> Network:
    """The network of the open variables, with the others at their values."""
    model, is_open = Builder(), values == OPEN
    kept = is_open[gate_of(terms.literals)].any(1)
    choices = concatenate([[False, True], model.bools(int(np.count_nonzero(is_open)))])
    literals = terms.literals[kept]
    holds = choices[np.where(is_open, 1 + is_open.cumsum(), values)[gate_of(literals)]] != is_negated(literals)
    model.soft(~(holds[:, 0] & holds[:, 1]), terms.weights[kept])
    return compile_network(model)
