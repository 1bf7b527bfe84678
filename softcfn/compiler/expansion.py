"""Replacing nodes by their definitions, for an engine that does not take them whole.

The definitions are stated on a scratch tape whose variables stand for the nodes' operands. That is simplified, and
spliced into the circuit. The rest of the circuit is left as it is, so this works on any part of a network.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.errors import InexactError
from softcfn._support.jit import lean_kernel
from softcfn.compiler.network import Cost, Network
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import (
    AND,
    CIRCUIT,
    CUMULATIVE,
    EDGE,
    FALSE,
    GATE,
    HOLDS,
    KIND_COUNT,
    NO_CROSSING,
    NO_OVERLAP,
    NODES,
    SUM,
    TREE,
    TRUE,
    VAR,
    VIOLATION,
    WIDE_DISTINCT,
    Circuit,
    Flags,
    Ints,
    Records,
    gate_of,
    is_negated,
    ranges,
)
from softcfn.gates.nodes import literal_bounds, operands_of
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import Tape
from softcfn.rules.all_different import expand_distinct_count
from softcfn.rules.base import Expander, Expansion, TooLargeError, check_expansion
from softcfn.rules.circuit import expand_holds as circuit_holds
from softcfn.rules.circuit import expand_violation as circuit_violation
from softcfn.rules.cumulative import expand_holds as cumulative_holds
from softcfn.rules.cumulative import expand_violation as cumulative_violation
from softcfn.rules.no_crossing import expand_holds as no_crossing_holds
from softcfn.rules.no_crossing import expand_violation as no_crossing_violation
from softcfn.rules.no_overlap import expand_holds as no_overlap_holds
from softcfn.rules.no_overlap import expand_violation as no_overlap_violation
from softcfn.rules.tree import expand_holds as tree_holds
from softcfn.rules.tree import expand_violation as tree_violation

__all__ = ["TooLargeError", "expanded", "expansion_size", "needed_nodes"]

_EXPANDERS: dict[tuple[int, float], Expander] = {
    (NO_OVERLAP, HOLDS): no_overlap_holds,
    (NO_OVERLAP, VIOLATION): no_overlap_violation,
    (CUMULATIVE, HOLDS): cumulative_holds,
    (CUMULATIVE, VIOLATION): cumulative_violation,
    (CIRCUIT, HOLDS): circuit_holds,
    (CIRCUIT, VIOLATION): circuit_violation,
    (TREE, HOLDS): tree_holds,
    (TREE, VIOLATION): tree_violation,
    (NO_CROSSING, HOLDS): no_crossing_holds,
    (NO_CROSSING, VIOLATION): no_crossing_violation,
    (WIDE_DISTINCT, 0.0): expand_distinct_count,
}
_WORDS = {  # for messages: the rule, and its operands per element
    NO_OVERLAP: ("no_overlap over {:,} tasks", 3),
    CUMULATIVE: ("cumulative over {:,} tasks", 4),
    CIRCUIT: ("circuit over {:,} positions", 1),
    TREE: ("tree over {:,} words", 1),
    NO_CROSSING: ("no_crossing over {:,} spans", 3),
    WIDE_DISTINCT: ("all_different or distinct_count over {:,} values of a wide range", 1),
}
_NONE = np.zeros(0, np.int64)


@lean_kernel
def _has_nodes(gates: Records) -> bool:
    for gate in range(len(gates)):  # noqa: SIM110
        if NO_OVERLAP <= gates[gate].op <= WIDE_DISTINCT or gates[gate].op >= TREE:
            return True
    return False


@lean_kernel
def _mark_operands(gates: Records, edges: Records, needed: Flags) -> None:
    for gate in range(len(gates) - 1, 0, -1):
        if needed[gate]:
            for edge in range(gates[gate].start, gates[gate].stop):
                needed[edges[edge].literal >> 1] = True


def needed_nodes(network: Network, kinds: Collection[int] = NODES, keep: Collection[int] | Ints = ()) -> Ints:
    """The nodes of these kinds that the hard rules, the costs or the violation depend on, except those in ``keep``."""
    gates = network.circuit.gates
    if not _has_nodes(gates):
        return _NONE
    needed = np.zeros(len(gates), bool)
    needed[gate_of(network.hard)] = True
    for cost in network.costs if network.violation is None else (*network.costs, network.violation):
        needed[cost.gates] = True
    _mark_operands(gates, network.circuit.edges, needed)
    needed[list(keep)] = False
    is_chosen = np.zeros(KIND_COUNT, bool)
    is_chosen[list(kinds)] = True
    return np.flatnonzero(needed & is_chosen[gates["op"]])


def expansion_size(network: Network, kinds: Collection[int] = NODES, keep: Collection[int] | Ints = ()) -> int:
    """About how many gates ``expanded`` would add. It takes time n log n in the nodes' operands."""
    return sum(_expansion(network.circuit, node).size for node in needed_nodes(network, kinds, keep).tolist())


def expanded(network: Network, kinds: Collection[int] = NODES, keep: Collection[int] | Ints = ()) -> Network:
    """The network with its ``needed_nodes`` in plain gates. The variables are the same, but other gates are renumbered.

    Raises ``TooLargeError`` before taking the memory, and ``OutOfBudget`` when the current budget ends.
    """
    nodes = needed_nodes(network, kinds, keep)
    if not len(nodes):
        return network
    circuit = network.circuit
    expansions = [_expansion(circuit, node) for node in nodes.tolist()]
    sizes = [expansion.size for expansion in expansions]
    advice = 'Give the solve a time_limit, or use solver="local" or "cpsat", which take a hard rule whole'
    if circuit.gates["op"][largest := nodes[np.argmax(sizes)]] in (TREE, NO_CROSSING):
        advice = 'Only solver="auto" takes it whole, in a model without priorities, predicates or scores on pairs'
    check_expansion(sum(sizes), _words(circuit, largest), advice)
    part, roots, sources = _definitions(circuit, nodes, expansions)
    checkpoint()

    gates = np.empty(len(circuit.gates) + len(part.gates), GATE)
    edges = np.empty(len(circuit.edges) + len(part.edges) + len(nodes), EDGE)
    moved, placed = np.zeros(len(circuit.gates), np.int64), np.zeros(len(part.gates), np.int64)
    count = _splice(circuit[:2], part[:2], (gates, edges), nodes, roots, sources, moved, placed)
    checkpoint()
    whole = circuit._replace(gates=gates[:count], edges=edges[: gates["stop"][count - 1]])
    return _renumbered(network, whole, moved, nodes)


def _words(circuit: Circuit, node: int) -> str:
    op = circuit.gates["op"][node]
    words, width = _WORDS[op]
    return words.format(len(operands_of(circuit, node)) // width - (2 if op == TREE else 0))


def _expansion(circuit: Circuit, node: int) -> Expansion:
    checkpoint()
    gate, operands = circuit.gates[node], operands_of(circuit, node)
    if not circuit.gates["integer"][gate_of(operands)].all():
        raise InexactError(f"{_words(circuit, node)} has numbers with too many digits to be decided exactly")
    return _EXPANDERS[gate["op"], gate["number"]](*literal_bounds(circuit, operands))


def _definitions(circuit: Circuit, nodes: Ints, expansions: list[Expansion]) -> tuple[Circuit, Records, Ints]:
    """A circuit of the definitions, each node's view in it, and the gate that each of its variables stands for."""
    operands = [operands_of(circuit, node) for node in nodes.tolist()]
    inputs = np.unique(gate_of(np.concatenate(operands)))
    lower, upper = circuit.gates["lower"][inputs], circuit.gates["upper"][inputs]
    tape, varies, wires = Tape(), lower < upper, np.zeros(len(inputs), np.int64)
    wires[varies] = tape.variables(lower[varies].shape, lower[varies], upper[varies])
    wires[~varies] = tape.constants(lower[~varies])
    roots = np.zeros(len(nodes), np.int64)
    for place, (literals, expansion) in enumerate(zip(operands, expansions, strict=True)):
        checkpoint()
        roots[place] = expansion.state(
            Expr(tape, wires[inputs.searchsorted(gate_of(literals))] ^ (literals & 1), Kind.INTEGER)
        ).wires
    checkpoint()
    return *simplify(tape, roots, between_slices=checkpoint), inputs[varies]


@lean_kernel
def _splice(
    old: tuple[Records, Records],
    part: tuple[Records, Records],
    new: tuple[Records, Records],
    nodes: Ints,
    roots: Records,
    sources: Ints,
    moved: Ints,
    placed: Ints,
) -> int:
    """Copy the old gates, each node as a SUM that reads its root, after the gates of the part up to that root.

    The part was stated node by node, so those gates read only operands of this node and of earlier ones.
    Fills in the new number of each old gate in ``moved``, and of the part's in ``placed``. Returns the gate count.
    """
    gates, edges = new
    count, top, node, added, index = 0, 0, 0, 1, 0
    while index < len(old[0]):
        is_node = node < len(nodes) and nodes[node] == index
        if is_node and added <= roots[node].gate:
            (from_gates, from_edges), numbers, source = part, placed, added
            added += 1
            if from_gates[source].op == VAR:  # the variables come first, so some stand for gates not yet copied
                continue
        else:
            (from_gates, from_edges), numbers, source = old, moved, index
            index += 1
        gates[count], numbers[source] = from_gates[source], count
        gate = gates[count]
        first, last = gate.start, gate.stop
        gate.start = top
        if is_node and index > nodes[node]:
            root = roots[node]
            gate.op, gate.number = SUM, root.offset
            if root.scale:
                edges[top].literal, edges[top].weight = 2 * root.gate, root.scale
                top += 1
            else:
                gate.lower, gate.upper = root.offset, root.offset
            node += 1
        else:
            for edge in range(first, last):
                edges[top] = from_edges[edge]
                top += 1
        gate.stop = top
        for edge in range(gate.start, top):
            operand = edges[edge].literal >> 1
            if not is_node:
                operand = moved[operand]
            elif part[0][operand].op == VAR:
                operand = moved[sources[int(part[0][operand].number)]]
            else:
                operand = placed[operand]
            edges[edge].literal = 2 * operand + (edges[edge].literal & 1)
        count += 1
    return count


def _renumbered(network: Network, circuit: Circuit, moved: Ints, nodes: Ints) -> Network:
    """The network on the spliced circuit. What read a node reads its root, which is ``scale * gate + offset``."""
    sums = circuit.gates[moved[nodes]]
    target, scale, offset = moved.copy(), np.ones(len(moved)), np.zeros(len(moved))
    target[nodes], scale[nodes], offset[nodes] = 0, 0.0, sums["number"]
    varies = sums["stop"] > sums["start"]
    reads = circuit.edges[sums["start"][varies]]
    target[nodes[varies]], scale[nodes[varies]] = gate_of(reads["literal"]), reads["weight"]

    def on_circuit(cost: Cost) -> Cost:
        constant = cost.constant + float(cost.weights @ offset[cost.gates])
        return _without_sums(circuit, Cost(target[cost.gates], cost.weights * scale[cost.gates], constant))

    views, hard = network.terms.views.copy(), gate_of(network.hard)
    views["offset"] += views["scale"] * offset[views["gate"]]
    views["scale"] *= scale[views["gate"]]
    views["gate"] = target[views["gate"]]
    return replace(
        network,
        circuit=circuit,
        hard=_conjuncts(circuit, 2 * target[hard] + (is_negated(network.hard) != (offset[hard] == 1))),
        costs=tuple(map(on_circuit, network.costs)),
        terms=network.terms._replace(views=views),
        violation=None if network.violation is None else on_circuit(network.violation),
    )


def _edges_of(circuit: Circuit, gates: Ints) -> tuple[Ints, Records]:
    starts = circuit.gates["start"][gates]
    owners, edges = ranges(starts, circuit.gates["stop"][gates] - starts)
    return owners, circuit.edges[edges]


def _conjuncts(circuit: Circuit, literals: Ints) -> Ints:
    """Literals that must hold, with conjunctions taken apart; FALSE among them if they plainly contradict."""
    required = np.zeros(2 * len(circuit.gates), bool)
    while len(literals):
        is_conjunction = (circuit.gates["op"][gate_of(literals)] == AND) & ~is_negated(literals)
        required[literals[~is_conjunction]] = True
        literals = _edges_of(circuit, np.unique(gate_of(literals[is_conjunction])))[1]["literal"]
    required[FALSE] |= (required[2::2] & required[3::2]).any()
    required[TRUE] = False
    return np.flatnonzero(required)


def _without_sums(circuit: Circuit, cost: Cost) -> Cost:
    """The same cost with each SUM replaced by its terms, and each gate listed once."""
    gates, weights, constant = cost
    while True:
        gates, places = np.unique(gates, return_inverse=True)
        weights = np.bincount(places, weights, len(gates)).astype(float)
        is_sum = circuit.gates["op"][gates] == SUM
        if not is_sum.any():
            return Cost(gates[weights != 0], weights[weights != 0], constant)
        owners, terms = _edges_of(circuit, gates[is_sum])
        constant += float(weights[is_sum] @ circuit.gates["number"][gates[is_sum]])
        gates = np.concatenate([gates[~is_sum], gate_of(terms["literal"])])
        weights = np.concatenate([weights[~is_sum], weights[is_sum][owners] * terms["weight"]])
