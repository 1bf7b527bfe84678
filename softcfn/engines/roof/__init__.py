"""Roof duality (QPBO), for networks of two-valued variables whose terms each involve one or two of them.

A maximum flow finds values that some optimum shares, often for nearly all variables, and for all if the costs are
submodular. What it leaves open is a smaller network of the same kind, for another engine.
"""

import dataclasses
import math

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

    if not is_open.any():
        run.offer(_completed(network, values, values[:0]), ROUTE)
        run.prove(ROUTE)
        return run.outcome()
    with run.until_stopped():
        if settings.start is not None:
            run.offer_start()
        _OpenPart(run, terms, values).solve(engine)
    return run.outcome()


def _completed(network: Network, values: Ints, open_values: Ints) -> Ints:
    steps = values[1:].copy()
    steps[steps == OPEN] = open_values
    return np.minimum(network.lower + steps, network.upper)


class _OpenPart:
    """Solves the open variables, and passes each solution and bound on as one of the whole network."""

    def __init__(self, run: Incumbent, terms: Posiform, values: Ints) -> None:
        self._run, self._values, self._network = run, values, _network_of_open(terms, values)
        self._bound = -math.inf
        self._offset = -math.inf  # the constant by which the whole costs more, once a solution has shown it

    def solve(self, engine: Engine) -> None:
        run, whole, settings = self._run, self._run.network, self._run.settings
        if settings.start is not None:
            start = (settings.start[: whole.variable_count] - whole.lower)[self._values[1:] == OPEN]
            settings = dataclasses.replace(settings, start=start)
        if settings.on_solution is not None:
            settings = dataclasses.replace(settings, on_solution=self._take_solution)
        if settings.on_bound is not None:
            settings = dataclasses.replace(settings, on_bound=self._take_bound)
        found = engine(self._network, settings)
        assignment = None if found.assignment is None else self._as_whole(found.assignment)
        is_solution = found.status in (Status.OPTIMAL, Status.FEASIBLE)
        bounds = (found.bounds[0] + self._offset,) if is_solution else run.bounds
        run.take(Outcome(found.status, assignment, bounds, f"{ROUTE}, then {found.route}", found.interrupted))

    def _as_whole(self, part: Ints) -> Ints:
        assignment, values = _completed(self._run.network, self._values, part), self._network.gate_values(part)
        if (point := self._run.evaluated(assignment)) is not None:
            self._offset = point.costs[0] - self._network.cost_values(values)[0]
        return assignment

    def _take_solution(self, part: Ints) -> None:
        self._run.offer(self._as_whole(part), ROUTE)
        self._take_bound(self._network, self._bound)

    def _take_bound(self, solved: Network, bound: float) -> None:
        listener = self._run.settings.on_bound
        if listener is not None and solved is self._network and bound < math.inf:
            self._bound = max(self._bound, bound)
            listener(self._run.network, self._bound + self._offset)


def _network_of_open(terms: Posiform, values: Ints) -> Network:
    """The network of the open variables, with the others at their values."""
    model, is_open = Builder(), values == OPEN
    kept = is_open[gate_of(terms.literals)].any(1)
    choices = concatenate([[False, True], model.bools(int(np.count_nonzero(is_open)))])
    literals = terms.literals[kept]
    holds = choices[np.where(is_open, 1 + is_open.cumsum(), values)[gate_of(literals)]] != is_negated(literals)
    model.soft(~(holds[:, 0] & holds[:, 1]), terms.weights[kept])
    return compile_network(model)
