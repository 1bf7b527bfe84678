"""Signs that a network is a tour or a schedule. Most are neither, and are told apart without a close look."""

from typing import NamedTuple

import numpy as np

from softcfn.compiler.hard_rules import all_different_counts
from softcfn.compiler.network import Network
from softcfn.gates.kinds import (
    AND,
    CIRCUIT,
    CUMULATIVE,
    FALSE,
    HOLDS,
    LE,
    NO_OVERLAP,
    SUM,
    TABLE,
    VAR,
    Circuit,
    Ints,
    gate_of,
    is_negated,
    negation,
)
from softcfn.gates.nodes import edges_of, operands_of


class Clues(NamedTuple):
    circuit: int | None  # the gate of the only circuit
    permutation: Ints | None  # the gates of the only all-different rule, if they take all of their values
    has_tasks: bool


def clues(network: Network) -> Clues | None:
    """None if there is no sign of either."""
    if FALSE in network.hard:
        return None
    circuits, permutation = kept_nodes(network, (CIRCUIT,)), _permutation(network)
    has_tasks = len(kept_nodes(network, (NO_OVERLAP, CUMULATIVE))) > 0 or _has_disjunctions(network)
    if len(circuits) == 1:
        return Clues(int(circuits[0]), None, has_tasks)
    return Clues(None, permutation, has_tasks) if has_tasks or permutation is not None else None


def kept_nodes(network: Network, kinds: tuple[int, ...]) -> Ints:
    """The nodes of these kinds that must hold, and those that cost something if they do not."""
    ops, numbers = network.circuit.gates["op"], network.circuit.gates["number"]
    hard = gate_of(network.hard[~is_negated(network.hard)])
    soft = [cost.gates[(cost.weights < 0) == (numbers[cost.gates] == HOLDS)] for cost in network.costs]
    chosen = np.concatenate([hard[numbers[hard] == HOLDS], *soft])
    return np.unique(chosen[np.isin(ops[chosen], kinds)])


def clause_members(circuit: Circuit, literals: Ints) -> tuple[Ints, Ints]:
    """The literals taken apart as disjunctions: each member's place in ``literals``, and the members."""
    owners = np.arange(len(literals))
    while (is_clause := is_negated(literals) & (circuit.gates["op"][gate_of(literals)] == AND)).any():
        parents, edges = edges_of(circuit, gate_of(literals[is_clause]))
        owners = np.append(owners[~is_clause], owners[is_clause][parents])
        literals = np.append(literals[~is_clause], negation(circuit.edges["literal"][edges]))
    return owners, literals


def _permutation(network: Network) -> Ints | None:
    """It must be looked up in pairs, or leave room for variables that it determines."""
    gates, counts = network.circuit.gates, all_different_counts(network)[1]
    if len(counts) != 1 or is_negated(operands := operands_of(network.circuit, counts[0])).any():
        return None
    members = gates[gate_of(operands)]
    is_plain = ((members["op"] == VAR) | (members["lower"] == members["upper"])).all()
    is_full = members["upper"].max() - members["lower"].min() < len(members)
    has_pairs = ((gates["op"] == TABLE) & (gates["stop"] - gates["start"] == 2)).any()
    has_others = network.variable_count >= 2 * len(members) - 2
    return gate_of(operands) if is_plain and is_full and (has_pairs or has_others) else None


def _has_disjunctions(network: Network) -> bool:
    """Whether a hard clause has two bounds on sums of two numbers or more."""
    gates, edges = network.circuit.gates, network.circuit.edges
    if np.count_nonzero(network.upper - network.lower > 1) < 2:
        return False
    owners, members = clause_members(network.circuit, network.hard)
    is_bound = gates["op"][gate_of(members)] == LE
    sides = gates[gate_of(edges["literal"][gates["start"][gate_of(members[is_bound])]])]
    return bool((np.bincount(owners[is_bound][sides["op"] == SUM]) == 2).any())
