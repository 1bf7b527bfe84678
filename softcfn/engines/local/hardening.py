"""Versions of a network in which soft rules are hard, so that their search gets all that hard rules get.

That is permutations, narrowed domains, backtracking, tours, schedules, graded violations and constraint weighting. Such
a search only proposes assignments: the network itself judges them, and is searched beside it.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from softcfn.compiler.hard_rules import all_different_counts
from softcfn.compiler.network import Cost, Network, with_terms
from softcfn.engines.local.rules import with_spelled_out_permutations
from softcfn.engines.local.tuning import DEEPEST_IMPLICATION, HARDENED_WEIGHT, SMALLEST_CLIQUE
from softcfn.gates.kinds import (
    AND,
    CIRCUIT,
    CUMULATIVE,
    DISTINCT,
    EDGE,
    EQ,
    EXACT,
    GATE,
    HOLDS,
    IS,
    LE,
    MAX,
    NO_OVERLAP,
    SELECT,
    SUM,
    VIOLATION,
    WIDE_DISTINCT,
    Circuit,
    Flags,
    Floats,
    Ints,
    gate_of,
    is_negated,
    ranges,
)
from softcfn.gates.nodes import literal_bounds

_COUNTS, _WHOLE_RULES = (DISTINCT, WIDE_DISTINCT), (NO_OVERLAP, CUMULATIVE, CIRCUIT)


class _Extremes(NamedTuple):
    """Each gate is at its upper bound if it is ``high``, or else at its lower one, where its ``term`` costs least."""

    gates: Ints
    high: Flags
    term: Ints


def _operand_extremes(circuit: Circuit, known: _Extremes) -> _Extremes:
    """What the gates' extremes imply of their operands: a sum is least where all its parts are, and so on."""
    parents = circuit.gates.take(known.gates)
    owner, positions = ranges(parents["start"], parents["stop"] - parents["start"])
    gates, edges, high = parents.take(owner), circuit.edges.take(positions), known.high[owner]
    op, number, (lower, upper) = gates["op"], gates["number"], literal_bounds(circuit, edges["literal"])
    is_sum, is_true_test = op == SUM, ((op == LE) | (op == IS)) & high
    rises = is_sum & (high == (edges["weight"] > 0)) | (op == AND) & high
    rises |= (op == LE) & ~high & (number + 1 == upper) | (op == IS) & high & (number == upper)
    falls = is_sum & ~rises | is_true_test & (number == lower) | (op == MAX) & ~high & (lower == gates["lower"])
    is_choice = (op == SELECT) & ~high & (positions == gates["start"]) & (gates["stop"] - gates["start"] == 3)
    choices = is_choice.nonzero()[0]  # where(condition, b, a) is least only at the branch that can be less
    rises[choices], falls[choices] = lower[choices + 2] < lower[choices + 1], lower[choices + 1] < lower[choices + 2]
    implied, literals = (rises | falls) & (lower < upper), edges["literal"]
    return _Extremes(gate_of(literals[implied]), (rises != is_negated(literals))[implied], known.term[owner[implied]])


def _implied_extremes(circuit: Circuit, cost: Cost) -> _Extremes:
    found = [_Extremes(cost.gates, cost.weights < 0, np.arange(len(cost.gates)))]
    while len(found) < DEEPEST_IMPLICATION and 0 < len(found[-1].gates) <= len(circuit.edges):
        found.append(_operand_extremes(circuit, found[-1]))
    return _Extremes(*map(np.concatenate, zip(*found, strict=True)))


def _with_gates(
    circuit: Circuit, op: int, operands: Ints, number: Floats, bounds: Any, sign: int = 1
) -> tuple[Circuit, Ints]:
    """The circuit with a new gate on each of the gates ``operands``, and their numbers."""
    gates, edges = np.zeros(len(operands), GATE), np.zeros(len(operands), EDGE)
    edges["literal"], edges["weight"] = 2 * operands, sign
    gates["op"], gates["integer"], gates["number"], (gates["lower"], gates["upper"]) = op, True, number, bounds
    gates["start"] = len(circuit.edges) + np.arange(len(operands))
    gates["stop"] = gates["start"] + 1
    extended = circuit._replace(gates=np.append(circuit.gates, gates), edges=np.append(circuit.edges, edges))
    return extended, np.arange(len(circuit.gates), len(extended.gates))


def _with_copies(circuit: Circuit, nodes: Ints, number: float, upper: float) -> tuple[Circuit, Ints]:
    """The circuit with these rules once more, as truth values or as violations, and the copies' numbers."""
    gates = circuit.gates.take(nodes)
    counts = gates["stop"] - gates["start"]
    edges = circuit.edges.take(ranges(gates["start"], counts)[1])
    gates["number"], gates["lower"], gates["upper"] = number, 0, upper
    gates["start"], gates["stop"] = len(circuit.edges) + counts.cumsum() - counts, len(circuit.edges) + counts.cumsum()
    extended = circuit._replace(gates=np.append(circuit.gates, gates), edges=np.append(circuit.edges, edges))
    return extended, np.arange(len(circuit.gates), len(extended.gates))


def _joined(costs: tuple[Cost, ...] | list[Cost]) -> Cost:
    gates, weights, constants = zip(*costs, strict=True)
    return Cost(np.concatenate(gates), np.concatenate(weights), sum(constants))


def _from_zero(circuit: Circuit, gates: Ints, weights: Floats) -> Cost:
    """These terms, less their least values."""
    return Cost(gates, weights, -float(Cost(gates, weights, 0.0).least_terms(circuit).sum()))


def with_hard_structure(network: Network) -> Network | None:
    """The network with the all-different rules, tours and schedules that its costs ask for as hard rules; None if none.

    They are read from the gates, so a learned cost function or a count of equal pairs gives them too.
    """
    circuit, cost = network.circuit, _joined(network.costs)
    kinds = np.bincount(circuit.gates["op"], minlength=WIDE_DISTINCT + 1)
    if not len(cost.gates) or not (kinds[[*_COUNTS, *_WHOLE_RULES]].any() or kinds[EQ] >= SMALLEST_CLIQUE):
        return None
    gates, high, term = _implied_extremes(circuit, cost)
    op, number, upper = (circuit.gates[field][gates] for field in ("op", "number", "upper"))
    is_count = np.isin(op, _COUNTS) & high & (upper == circuit.gates["stop"][gates] - circuit.gates["start"][gates])
    is_whole, is_pair = np.isin(op, _WHOLE_RULES) & (high == (number == HOLDS)), (op == EQ) & ~high
    tight = network
    if np.count_nonzero(is_pair):
        unequal = dataclasses.replace(network, hard=np.unique(2 * gates[is_pair] + 1))
        if (cliques := with_spelled_out_permutations(unequal)) is unequal:
            is_pair[:] = False
        else:
            tight = dataclasses.replace(cliques, hard=np.append(network.hard, cliques.hard))
    if not np.count_nonzero(is_structure := is_count | is_whole | is_pair):
        return None

    counts, rules = np.unique(gates[is_count]), np.unique(gates[is_whole])
    circuit, repeats = _with_gates(tight.circuit, LE, counts, circuit.gates["upper"][counts] - 1, (0, 1))
    hard = [tight.hard, 2 * repeats + 1]
    counts = np.append(counts, np.setdiff1d(all_different_counts(tight)[1], all_different_counts(network)[1]))
    guides = [_from_zero(circuit, counts, -np.ones(len(counts)))]
    if len(rules):
        circuit, truths = _with_copies(circuit, rules, HOLDS, 1)
        circuit, violations = _with_copies(circuit, rules, VIOLATION, EXACT / 2**13)
        hard.append(2 * truths)
        guides.append(Cost(violations, np.ones(len(rules)), 0.0))
    is_left = np.ones(len(circuit.gates), bool)
    is_left[cost.gates[term[is_structure]]] = False
    return dataclasses.replace(
        network,
        circuit=circuit,
        hard=np.unique(np.concatenate(hard)),
        costs=tuple(Cost(c.gates[is_left[c.gates]], c.weights[is_left[c.gates]], 0.0) for c in network.costs),
        violation=network.violation and _joined([network.violation, *guides]),
    )


def with_hard_costs(network: Network) -> Network:
    """The network without costs, in which each of their terms must be at its least.

    The violation is the hard rules' plus a small multiple of the costs, with a comparison graded by its distance.
    """
    circuit, cost = network.circuit, _joined(network.costs)
    gates, weights = circuit.gates.take(cost.gates), HARDENED_WEIGHT * cost.weights / np.abs(cost.weights).max()
    is_truth = gates["integer"] & (gates["lower"] == 0) & (gates["upper"] == 1)
    hard = np.union1d(network.hard, (2 * cost.gates + (weights > 0))[is_truth])
    is_capped = ((gates["op"] == LE) | (gates["op"] == IS)) & (weights < 0)
    is_floored = (gates["op"] == LE) & (weights > 0) | (gates["op"] == IS) & (weights < 0)
    subjects = np.zeros(len(gates), np.int64)
    subjects[is_capped | is_floored] = gate_of(circuit.edges["literal"][gates["start"][is_capped | is_floored]])
    is_graded = subjects > network.variable_count  # a test of one variable is mended in one move
    assert network.violation is not None
    parts = [network.violation, _from_zero(circuit, cost.gates[~is_graded], weights[~is_graded])]
    for chosen, sign, limits in (
        (is_capped & is_graded, 1, gates["number"]),
        (is_floored & is_graded, -1, gates["number"] + (gates["op"] == LE)),
    ):
        lower, upper = np.sort(sign * (np.array(literal_bounds(circuit, 2 * subjects[chosen])) - limits[chosen]), 0)
        circuit, gaps = _with_gates(circuit, SUM, subjects[chosen], -sign * limits[chosen], (lower, upper), sign)
        circuit, misses = _with_gates(circuit, MAX, gaps, 0 * upper, (0, np.maximum(upper, 0)))
        parts.append(Cost(misses, np.abs(weights[chosen]), 0.0))
    nothing = Cost(cost.gates[:0], cost.weights[:0], 0.0)
    hardened = dataclasses.replace(network, hard=hard, violation=_joined(parts))
    return with_terms(hardened, circuit, [nothing] * len(network.costs))
