"""Costs that are linear in a network's parameters, so that one compiled network serves many instances.

A parameter is a PARAMETER gate. It is an entry of one of the arrays, or *sources*, that an instance brings.
The costs are written as in cvxpy's disciplined parametrized programming:

    sum over terms of   weight * scales[group] * factor * (gate - origin)
  + sum over scores of  weight * scales[group] * factor * source[index + stride * x + second_stride * x']

A factor is a gate that depends on parameters alone. Terms are never merged, and a truth value counts from the side
on which it is free, so a huge cost that is not paid takes no digits from the others.
"""

from typing import NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.compiler.network import Network
from softcfn.gates.kinds import (
    BLOCK_STRIDE,
    INFINITE,
    MUL,
    NODES,
    PARAMETER,
    SELECT,
    SUM,
    VAR,
    Circuit,
    Flags,
    Floats,
    Ints,
    Records,
    record,
)

HARD = 0  # the group of the hard terms, whose weight is inf if the gate must be 0, and -inf if it must be 1
# A factor of 0 stands for none. The engine fills in ``family``.
TERM = record(reals="weight origin", integers="gate group factor family")
# ``first`` and ``second`` are VAR gates in rising order; a score of one variable has no second, and a stride of 1.
SCORE = record(reals="weight", longs="index", integers="first second stride second_stride source group factor")
_PENDING = record(reals="weight origin", integers="gate factor")
_MOST_TERMS = 2**22  # sums that share long parts are opened again for each


class LinearCosts(NamedTuple):
    terms: Records
    scores: Records


class Elements(NamedTuple):
    """What costs are made from: an entry for the score, and for each element of each rule."""

    views: Records
    weights: Floats  # 0 or inf for one that adds no cost
    factors: Ints  # a gate, or 0
    groups: Ints


@inner_kernel
def _push(stack: Records, size: int, gate: int, weight: float, origin: float, factor: int) -> int:
    entry = stack[size]
    entry.gate, entry.weight, entry.origin, entry.factor = gate, weight, origin, factor
    return size + 1


@inner_kernel
def _push_literal(stack: Records, size: int, literal: int, weight: float, factor: int) -> int:
    return _push(stack, size, literal >> 1, -weight if literal & 1 else weight, float(literal & 1), factor)


@inner_kernel
def _take_score(gates: Records, edges: Records, index: int, linked: Flags, score: Records) -> bool:
    """Describe a table of parameters as a score, if it is over one variable or over a pair that extends a chain."""
    gate = gates[index]
    if not 1 <= gate.stop - gate.start <= 2:
        return False
    one, other = edges[gate.start], edges[gate.stop - 1]
    if one.literal > other.literal:
        one, other = other, one
    first, second = one.literal >> 1, other.literal >> 1
    if gates[first].op != VAR or gates[second].op != VAR:
        return False
    if first == second:
        second = 0
        if one.weight != 1:
            return False
    elif linked[2 * first] or linked[2 * second + 1]:
        return False
    else:
        linked[2 * first], linked[2 * second + 1] = True, True
    score.first, score.second, score.stride, score.second_stride = first, second, one.weight, other.weight
    score.source, score.index = int(gate.number) // BLOCK_STRIDE, int(gate.number) % BLOCK_STRIDE
    return True


@lean_kernel
def _open(
    gates: Records,
    edges: Records,
    elements: Elements,
    others: Records,
    costs: LinearCosts,
    stack: Records,
    flags: Flags,
) -> tuple[int, int]:
    """Hand each element's weight down through sums and products. Returns the numbers of terms and scores, or -1."""
    varies, linked = flags[: len(gates)], flags[len(gates) :]
    for index in range(len(gates)):
        varies[index] = gates[index].op == VAR
        for edge in range(gates[index].start, gates[index].stop):
            varies[index] |= varies[edges[edge].literal >> 1]
    for index in range(len(others)):
        if others[index].second:
            linked[2 * others[index].first], linked[2 * others[index].second + 1] = True, True
    terms, scores = 0, 0
    for element in range(len(elements.views)):
        view, weight, factor = elements.views[element], elements.weights[element], elements.factors[element]
        if weight == 0 or weight == np.inf:
            continue
        weight, top = weight / max(view.divisor, 1.0), gates[view.gate]
        if view.offset == -view.scale and top.integer and top.lower >= 0 and top.upper <= 1:
            size = _push(stack, 0, view.gate, weight * view.scale, 1.0, factor)
        else:
            size = _push(stack, 0, 0, weight * view.offset, -1.0, factor)
            size = _push(stack, size, view.gate, weight * view.scale, 0.0, factor)
        while size:
            size -= 1
            index, weight, origin, factor = stack[size].gate, stack[size].weight, stack[size].origin, stack[size].factor
            gate = gates[index]
            if terms == len(costs.terms) or scores == len(costs.scores):
                return -1, -1
            if weight == 0:
                continue
            if index and not origin:
                if not varies[index] and not factor and not gate.integer:
                    size = _push(stack, size, 0, weight, -1.0, index)
                    continue
                if gate.op == SUM:
                    size = _push(stack, size, 0, weight * gate.number, -1.0, factor)
                    for edge in range(gate.stop - 1, gate.start - 1, -1):
                        size = _push_literal(stack, size, edges[edge].literal, weight * edges[edge].weight, factor)
                    continue
                if gate.op == INFINITE:
                    size = _push_literal(stack, size, edges[gate.start].literal, weight * np.inf, factor)
                    continue
                # The simplifier writes a product with a truth value b as SELECT(b, 0, other).
                is_gated = gate.op == SELECT and gate.stop - gate.start == 3 and edges[gate.start + 1].literal == 0
                if (gate.op == MUL or is_gated) and not factor:
                    one, other = edges[gate.start].literal, edges[gate.stop - 1].literal
                    if varies[one >> 1]:
                        one, other = other, one
                    if not varies[one >> 1] and not one & 1:
                        size = _push_literal(stack, size, other, weight, one >> 1)
                        continue
                score = costs.scores[scores]
                if gate.op == PARAMETER and _take_score(gates, edges, index, linked, score):
                    score.weight, score.factor, score.group = weight, factor, elements.groups[element]
                    scores += 1
                    continue
            term = costs.terms[terms]
            term.gate, term.weight, term.origin, term.factor = index, weight, origin, factor
            term.group = elements.groups[element]
            terms += 1
    return terms, scores


def linear_costs(circuit: Circuit, elements: Elements, others: Records) -> LinearCosts | None:
    """None if there would be too many terms. A score's ``source`` is its block. ``others`` are scores to come."""
    gates, edges = circuit.gates, circuit.edges
    stack, room = np.empty(len(gates) + len(edges) + 2, _PENDING), len(gates) + 2 * len(elements.views)
    while True:
        costs = LinearCosts(np.empty(room, TERM), np.empty(room, SCORE))
        terms, scores = _open(gates, edges, elements, others, costs, stack, np.zeros(3 * len(gates), bool))
        if terms >= 0:
            return LinearCosts(costs.terms[:terms], costs.scores[:scores].copy())
        if room > _MOST_TERMS:
            return None
        room *= 4


def hard_terms(network: Network) -> Records:
    terms = np.zeros(len(network.hard), TERM)
    terms["gate"], terms["origin"] = network.hard >> 1, ~network.hard & 1
    terms["weight"] = np.where(network.hard & 1, np.inf, -np.inf)
    return terms


@lean_kernel
def _descend(gates: Records, edges: Records, reached: Flags) -> None:
    for index in range(len(gates) - 1, 0, -1):
        if reached[index]:
            for edge in range(gates[index].start, gates[index].stop):
                reached[edges[edge].literal >> 1] = True


def structural_blocks(circuit: Circuit, elements: Elements, costs: LinearCosts) -> list[int]:
    """The blocks that must be known when compiling, because they shape the circuit and not only its costs.

    These are tables that are not scores, real numbers that are not factors, and the data of rule nodes. A real number
    is compared exactly only once its decimals are known, and a node's expansion depends on its data.
    """
    gates, edges = circuit.gates, circuit.edges
    in_rules, in_nodes = np.zeros(len(gates), bool), np.isin(gates["op"], NODES)
    in_rules[costs.terms["gate"]] = in_rules[elements.views["gate"][elements.weights == np.inf]] = True
    _descend(gates, edges, in_rules)
    _descend(gates, edges, in_nodes)
    is_structural = in_nodes | (in_rules & ~gates["integer"])
    is_table = gates["stop"] > gates["start"]
    in_rules[costs.terms["factor"]] = in_rules[costs.scores["factor"]] = True
    _descend(gates, edges, in_rules)
    numbers = gates["number"][(gates["op"] == PARAMETER) & (is_structural | (in_rules & is_table))]
    return np.unique(numbers // BLOCK_STRIDE).astype(int).tolist()
