"""Which hard global rules are encoded whole. The others are expanded into plain gates first."""

import numpy as np

from softcfn.compiler.expansion import expansion_size, needed_nodes
from softcfn.compiler.hard_rules import (
    Automaton,
    TupleTable,
    hard_all_different,
    hard_automata,
    hard_nodes,
    hard_tables,
)
from softcfn.compiler.network import Network
from softcfn.engines.linear import tuning
from softcfn.gates.kinds import CIRCUIT, CUMULATIVE, NO_OVERLAP, TABLE, WIDE_DISTINCT, Circuit, Ints, gate_of
from softcfn.gates.nodes import literal_bounds, operands_of, tasks_of

_LARGEST_ENERGY = 2.0**60  # CP-SAT multiplies times by demands in 64 bits


def kept_nodes(network: Network, native: bool) -> Ints:
    """Hard circuits have an encoding for every solver. With ``native``, CP-SAT gets the other hard nodes too."""
    nodes, circuit = needed_nodes(network), network.circuit
    if not len(nodes):
        return nodes
    kept = hard_nodes(network, CIRCUIT).tolist()
    if native:
        tests = gate_of(np.array([rule.literal for rule in hard_all_different(network)], np.int64))
        counts = gate_of(circuit.edges["literal"][circuit.gates["start"][tests]])
        kept += counts[circuit.gates["op"][counts] == WIDE_DISTINCT].tolist()
        schedules = [*hard_nodes(network, NO_OVERLAP).tolist(), *hard_nodes(network, CUMULATIVE).tolist()]
        schedules = [node for node in schedules if _energy(circuit, node) < _LARGEST_ENERGY]
        fixed = [node for node in schedules if _has_fixed_spans(circuit, node)]
        if fixed and expansion_size(network, keep=np.setdiff1d(nodes, fixed)) <= tuning.MOST_GATES_FOR_FIXED_SPANS:
            schedules = np.setdiff1d(schedules, fixed).tolist()
        kept += schedules
    return np.array([node for node in kept if _is_whole_and_open(circuit, operands_of(circuit, node))], np.int64)


def _is_whole_and_open(circuit: Circuit, operands: Ints) -> bool:
    lower, upper = literal_bounds(circuit, operands)
    return bool(circuit.gates["integer"][gate_of(operands)].all() and (lower < upper).any())


def _has_fixed_spans(circuit: Circuit, node: int) -> bool:
    tasks = tasks_of(circuit, node)
    return np.array_equal(*literal_bounds(circuit, np.append(tasks.starts, tasks.lengths)))


def _energy(circuit: Circuit, node: int) -> float:
    """A bound on any span of time, times any amount of the resource."""
    tasks = tasks_of(circuit, node)
    times = (
        np.abs(literal_bounds(circuit, tasks.starts)).max(initial=0) + literal_bounds(circuit, tasks.lengths)[1].sum()
    )
    return float(2 * times * np.abs(literal_bounds(circuit, np.append(tasks.demands, tasks.capacity))[1]).sum())


def listed_rules(network: Network) -> list[Automaton | TupleTable]:
    """The tables and automata that CP-SAT solves faster in its own form.

    A table that is one lookup has a tight encoding, and so has an automaton, whose flow gives good bounds on costs.
    """
    ops = network.circuit.gates["op"]
    tables = [table for table in hard_tables(network) if ops[gate_of(table.literal)] != TABLE]
    return [*tables] if any(len(cost.gates) for cost in network.costs) else [*tables, *hard_automata(network)]
