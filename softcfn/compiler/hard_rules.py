"""The hard global rules of a network, for engines that take them whole.

Each comes with its ``literal`` in ``network.hard``, which an engine that states the rule itself can drop from there.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.network import Network
from softcfn.gates.kinds import (
    DISTINCT,
    EDGE,
    EQ,
    GATE,
    HOLDS,
    IS,
    LE,
    VAR,
    WIDE_DISTINCT,
    Flags,
    Ints,
    gate_of,
    is_negated,
)
from softcfn.gates.nodes import operands_of
from softcfn.rules import GlobalRule
from softcfn.rules.regular import coded_automaton, regular_definition
from softcfn.rules.tuples import coded_tuples, table_definition

_SMALLEST_CLIQUE = 3
_NARROW_RANGE, _VALUES_PER_MEMBER = 64, 4  # as in distinct_count
_MOST_VERTICES = 10_000  # the search for cliques takes a bit per pair


class AllDifferent(NamedTuple):
    literal: int
    operands: Ints  # literals


class Automaton(NamedTuple):
    """It reads the variables' values, or their label codes. A value with no move rejects."""

    literal: int
    variables: Ints
    moves: Ints  # rows of (state, value, next state)
    start: int
    accepting: Ints


class TupleTable(NamedTuple):
    literal: int
    variables: Ints
    tuples: Ints  # the allowed rows of values, or of label codes


def hard_nodes(network: Network, kind: int) -> Ints:
    """The NO_OVERLAP, CUMULATIVE or CIRCUIT gates that must hold."""
    gates = gate_of(network.hard[~is_negated(network.hard)])
    chosen = network.circuit.gates[gates]
    return gates[(chosen["op"] == kind) & (chosen["number"] == HOLDS)]


def all_different_counts(network: Network) -> tuple[Ints, Ints]:
    """The hard literals that say that a distinct count reaches its number of operands, and those counts' gates."""
    gates, edges, hard = network.circuit.gates, network.circuit.edges, network.hard
    hard = hard[gates["op"][gate_of(hard)] == np.where(is_negated(hard), LE, IS)]
    counts = gate_of(edges["literal"][gates["start"][gate_of(hard)]])
    least = gates["number"][gate_of(hard)] + is_negated(hard)
    is_count = (gates["op"][counts] == DISTINCT) | (gates["op"][counts] == WIDE_DISTINCT)
    full = is_count & (least == gates["stop"][counts] - gates["start"][counts])
    return hard[full], counts[full]


def hard_all_different(network: Network) -> list[AllDifferent]:
    literals, counts = all_different_counts(network)
    pairs = zip(literals.tolist(), counts.tolist(), strict=True)
    return [AllDifferent(literal, operands_of(network.circuit, count)) for literal, count in pairs]


def hard_automata(network: Network) -> list[Automaton]:
    """The hard ``regular`` rules over plain variables."""
    found = []
    for rule, rows in _stated(network, regular_definition):
        automaton = coded_automaton(rule.operands, **rule.options)
        found += [Automaton(literal, variables, *automaton) for literal, variables in rows]
    return found


def hard_tables(network: Network) -> list[TupleTable]:
    """The hard ``table`` rules over plain variables."""
    found = []
    for rule, rows in _stated(network, table_definition):
        tuples = coded_tuples(rule.operands, rule.options["allowed"])
        found += [TupleTable(literal, variables, tuples) for literal, variables in rows]
    return found


def _stated(network: Network, definition: Callable[..., Any]) -> Iterator[tuple[GlobalRule, list[tuple[int, Ints]]]]:
    """The rules with this definition, and the literal and variables of each row that is among ``network.hard``."""
    terms = network.terms
    for number, stated in enumerate(network.problem.rules):
        rule = stated.holds
        if not isinstance(rule, GlobalRule) or rule.definition is not definition or not rule.operands.size:
            continue
        variables = rule.tape.variable_indices(rule.operands.wires.reshape(rule.size, -1))
        if variables is not None:
            elements = slice(terms.rule_starts[number], terms.rule_starts[number + 1])
            broken = terms.views[elements]
            literals = 2 * broken["gate"] + (broken["scale"] > 0)
            is_hard = (terms.factors[elements] == np.inf) & (broken["scale"] != 0) & np.isin(literals, network.hard)
            yield rule, list(zip(literals[is_hard].tolist(), variables[is_hard], strict=True))


def with_all_different(network: Network) -> Network:
    """The network with each hard clique of ``!=`` among variables as one all-different. Gates keep their numbers."""
    gates, edges, hard = network.circuit.gates, network.circuit.edges, network.hard
    unequal = hard[is_negated(hard) & (gates["op"][gate_of(hard)] == EQ)]
    if len(unequal) < _SMALLEST_CLIQUE:
        return network
    ends = gate_of(edges["literal"][gates["start"][gate_of(unequal)][:, None] + [0, 1]])
    plain = (gates["op"][ends] == VAR).all(1)
    unequal, ends = unequal[plain], ends[plain]
    cliques, covered = _clique_cover(ends)
    if not cliques:
        return network
    added, operands, top = np.zeros(2 * len(cliques), GATE), [], len(edges)
    for place, members in enumerate(cliques):
        size, values = len(members), gates["upper"][members].max() - gates["lower"][members].min() + 1
        op = DISTINCT if values <= max(_NARROW_RANGE, _VALUES_PER_MEMBER * size) else WIDE_DISTINCT
        added[2 * place] = op, True, top, top + size, 0, 1, size
        added[2 * place + 1] = LE, True, top + size, top + size + 1, size - 1, 0, 1
        operands += [*members, len(gates) + 2 * place]
        top += size + 1
    new_edges = np.ones(len(operands), EDGE)
    new_edges["literal"] = 2 * np.array(operands)
    circuit = network.circuit._replace(gates=np.append(gates, added), edges=np.append(edges, new_edges))
    full = 2 * np.arange(len(gates) + 1, len(circuit.gates), 2) + 1
    return replace(network, circuit=circuit, hard=np.append(np.setdiff1d(hard, unequal[covered]), full))


def _clique_cover(pairs: Ints) -> tuple[list[list[int]], Flags]:
    """Greedy maximal cliques of a graph, each grown from an edge that none has yet; and which edges they have.

    A set of vertices is held in the bits of an integer. A clique prefers vertices whose edges to it are all new.
    """
    vertices, ends = np.unique(pairs, return_inverse=True)
    edges = ends.reshape(-1, 2).tolist()
    if len(vertices) > _MOST_VERTICES:
        return [], np.zeros(len(edges), bool)
    neighbours = [0] * len(vertices)
    for first, second in edges:
        neighbours[first] |= 1 << second
        neighbours[second] |= 1 << first
    uncovered, cliques = neighbours.copy(), []
    for first, second in edges:
        if not uncovered[first] >> second & 1:
            continue
        checkpoint()
        members, candidates = [first, second], neighbours[first] & neighbours[second]
        preferred = uncovered[first] & uncovered[second]
        while candidates:
            choices = candidates & preferred or candidates
            member = (choices & -choices).bit_length() - 1
            members.append(member)
            candidates, preferred = candidates & neighbours[member], preferred & uncovered[member]
        if len(members) >= _SMALLEST_CLIQUE:
            cliques.append(vertices[sorted(members)].tolist())
            mask = sum(1 << member for member in members)
            for member in members:
                uncovered[member] &= ~mask
    return cliques, np.array([not uncovered[first] >> second & 1 for first, second in edges], bool)
