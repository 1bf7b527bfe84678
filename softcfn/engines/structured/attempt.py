"""The structured engine on one network."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softcfn._support import budget
from softcfn._support.halting import NEVER_HALTED, supervised
from softcfn.compiler.expansion import expansion_size
from softcfn.compiler.network import Network
from softcfn.compiler.parameters import SCORE, TERM, hard_terms
from softcfn.engines.base import Outcome, Status
from softcfn.engines.exact.binding import INPUT
from softcfn.engines.exact.layout import UNFINISHED
from softcfn.engines.structured import tuning
from softcfn.engines.structured.batch import solve_range
from softcfn.engines.structured.template import Source, Template, template_of
from softcfn.gates.kinds import IS, NO_CROSSING, TREE, VAR, Flags, Ints
from softcfn.rules.base import LARGEST_EXPANSION

_FIRST, _NO_DATA, _NO_STARTS = np.zeros(1, np.int64), np.zeros(0), np.zeros((1, 1), np.int64)


class _Found(NamedTuple):
    is_finished: bool
    assignments: Ints  # in no order
    cost: float  # of the first
    bound: float
    route: str


def outcomes(network: Network) -> Iterator[Outcome]:
    """What a brief search finds and then, unless that is proven, a longer one; if the engine suits the network."""
    for found in _searches(network, 1, _FIRST[:0]):
        assignment = found.assignments[0] if len(found.assignments) else None
        if not found.is_finished:
            status = Status.UNKNOWN if assignment is None else Status.FEASIBLE
            yield Outcome(status, assignment, (found.bound,), found.route)
        else:
            yield Outcome(
                Status.INFEASIBLE if assignment is None else Status.OPTIMAL, assignment, (found.cost,), found.route
            )


def best(network: Network, k: int, over: Flags) -> list[Outcome] | None:
    """Up to ``k`` best assignments that differ in these variables, best first. None if the engine cannot tell."""
    keys = 1 + np.flatnonzero(over[: network.variable_count])
    if k * network.variable_count > tuning.MOST_OPTIONS:
        return None
    found = next((found for found in _searches(network, k if len(keys) else 1, keys) if found.is_finished), None)
    if found is None:
        return None
    costs = [network.costs[0].value(network.gate_values(assignment)) for assignment in found.assignments]
    return [Outcome(Status.OPTIMAL, found.assignments[row], (costs[row],), found.route) for row in np.argsort(costs)]


def _searches(network: Network, wanted: int, keys: Ints) -> Iterator[_Found]:
    if len(network.costs) > 1 or network.has_huge_costs:
        return
    cost, gates = network.costs[0], network.circuit.gates[network.costs[0].gates]
    terms = np.zeros(len(cost.gates), TERM)
    terms["gate"], terms["weight"] = cost.gates, cost.weights
    # A soft rule's gate counts from 1, where it is free, so that a penalty that is not paid blurs nothing.
    is_rule = gates["integer"] & (gates["lower"] == 0) & (gates["upper"] == 1) & (gates["op"] != VAR)
    terms["origin"] = is_rule & (gates["op"] != IS) & (cost.weights < 0)
    constant = cost.constant + float(cost.weights @ terms["origin"])
    terms, outputs = np.concatenate([terms, hard_terms(network)], dtype=TERM), 1 + np.arange(network.variable_count)
    source = Source(network.circuit, network.hard, terms, np.zeros(0, SCORE), np.zeros(0, INPUT), outputs, keys)
    if (template := template_of(source)) is None:
        return
    search, allowed = functools.partial(_search, template, wanted, constant), budget.current()
    brief = functools.partial(search, tuning.BRIEF_WORK, tuning.FEW_NODES)
    is_quick = template.effort * tuning.MOST_STEPS <= tuning.LONG_WORK  # work is only counted between nodes
    yield (found := brief(NEVER_HALTED) if is_quick else supervised(brief, allowed))
    if not found.is_finished and not allowed.is_over():
        is_only_engine = expansion_size(network, (TREE, NO_CROSSING)) > LARGEST_EXPANSION
        share = allowed if is_only_engine else allowed.share(tuning.TIME_SHARE)
        yield supervised(functools.partial(search, math.inf, tuning.MOST_NODES), share)


def _search(template: Template, wanted: int, constant: float, limit: float, nodes: int, halt: Ints) -> _Found:
    statuses, codes = np.array([UNFINISHED]), np.empty((wanted, template.variable_count), np.int64)
    searched, totals = np.zeros(1, bool), np.zeros((1, 2))
    instances = _FIRST, _FIRST, np.frombuffer(bytearray(template.header), np.int64)[None], _NO_DATA, _NO_STARTS
    results = statuses, searched, _FIRST, codes.reshape(-1), totals
    _, count, bound = solve_range(instances, results, (math.inf, float(limit), nodes, wanted, halt), 0, 1)
    cost = constant + totals[0, 1] if count else math.inf
    return _Found(statuses[0] != UNFINISHED, codes[:count], cost, constant + bound, template.route_of(searched[0]))
