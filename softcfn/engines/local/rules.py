"""The rules that local search takes whole: when it does, and their values from the values of their inputs.

Each has the violation that ``gates.nodes`` defines, and holds where that is 0. To add one, give it a kind of node in
``layout`` and ``lowering``, a line in ``TAKEN_WHOLE`` and a case in ``rule_value``.
"""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.compiler.expansion import expanded, expansion_size
from softcfn.compiler.hard_rules import hard_nodes, with_all_different
from softcfn.compiler.network import Network
from softcfn.engines.local.layout import MACHINE, TOUR, State
from softcfn.engines.local.tuning import MOST_CUMULATIVE_GATES, MOST_NO_OVERLAP_GATES, SMALLEST_CLIQUE
from softcfn.gates.kinds import (
    CIRCUIT,
    CUMULATIVE,
    EQ,
    HOLDS,
    NO_OVERLAP,
    NODES,
    WIDE_DISTINCT,
    Ints,
    gate_of,
    is_negated,
)

# Per kind of gate, the size of expansion above which its rules stay whole. Any other kind is always expanded.
TAKEN_WHOLE = {NO_OVERLAP: MOST_NO_OVERLAP_GATES, CUMULATIVE: MOST_CUMULATIVE_GATES, CIRCUIT: 0, WIDE_DISTINCT: 0}
START, LENGTH, PRESENT, DEMAND, CAPACITY = range(5)  # the inputs of n tasks come in blocks of n, in this order


def _unequal_operands(network: Network) -> Ints:
    """The two operand gates of each hard ``!=``."""
    gates, negated = network.circuit.gates, gate_of(network.hard[is_negated(network.hard)])
    starts = gates["start"][negated[gates["op"][negated] == EQ]]
    return gate_of(network.circuit.edges["literal"][np.append(starts, starts + 1)])


def with_spelled_out_permutations(network: Network) -> Network:
    """If the hard ``!=`` are just large cliques, they become all-different rules. A graph colouring stays as it is."""
    degrees = np.bincount(_unequal_operands(network))
    if not len(degrees) or degrees[degrees > 0].min() < SMALLEST_CLIQUE - 1:
        return network
    joined = with_all_different(network)
    counts = joined.circuit.gates[len(network.circuit.gates) :: 2]
    is_cliques = not len(_unequal_operands(joined)) and (counts["stop"] - counts["start"]).min() >= SMALLEST_CLIQUE
    return joined if is_cliques else network


def searched_network(network: Network) -> tuple[Network, list[int]]:
    """The network with the rules expanded that are not taken whole, and the kinds of node that it had.

    Hard rules stay in ``hard`` as nodes either way, for the moves to read. The search follows their violations.
    """
    counts = np.bincount(network.circuit.gates["op"], minlength=max(NODES) + 1)
    if counts[EQ] >= SMALLEST_CLIQUE:
        network = with_spelled_out_permutations(network)
    kinds = [kind for kind in NODES if counts[kind] and TAKEN_WHOLE.get(kind) != 0]
    keep = [int(gate) for kind in kinds if kind in TAKEN_WHOLE for gate in hard_nodes(network, kind)]
    small = [kind for kind in kinds if expansion_size(network, (kind,), keep) <= TAKEN_WHOLE.get(kind, np.inf)]
    network = expanded(network, small, keep) if small else network
    return network, [kind for kind in TAKEN_WHOLE if counts[kind]]


@inner_kernel
def input_value(s: State, position: int) -> float:
    entry = s.inputs[position]
    return entry.scale * s.nodes[entry.source].value + entry.offset


@inner_kernel
def task_count(s: State, index: int) -> int:
    return (s.specs[index].last_input - s.specs[index].first_input) // (3 if s.nodes[index].kind == MACHINE else 4)


@inner_kernel
def _sort_events(s: State, first: int, count: int) -> None:
    """Bottom-up merge sort by time. It skips runs that are in order, so after a small move it takes linear time."""
    width, end = 1, first + count
    while width < count:
        for middle in range(first + width, end, 2 * width):
            if s.events[middle - 1].time <= s.events[middle].time:
                continue
            for place in range(width):  # the left run goes aside; times are whole numbers
                event = s.events[middle - width + place]
                s.scratch[2 * place], s.scratch[2 * place + 1] = int(event.time), event.number
            left, right, stop = 0, middle, min(middle + width, end)
            while left < width:
                event = s.events[right - width + left]
                if right < stop and s.events[right].time < s.scratch[2 * left]:
                    event.time, event.number = s.events[right].time, s.events[right].number
                    right += 1
                else:
                    event.time, event.number = s.scratch[2 * left], s.scratch[2 * left + 1]
                    left += 1
        width *= 2


@inner_kernel
def sweep_tasks(s: State, index: int) -> float:
    """The violation of a MACHINE or a RESOURCE, by a sweep over time. Marks an event at each time that adds to it.

    A machine counts its overlapping pairs. A resource adds up the overload that each task meets at its start.
    """
    spec, tasks, is_machine = s.specs[index], task_count(s, index), s.nodes[index].kind == MACHINE
    first, end = int(spec.first_input), spec.cell + 2 * tasks
    for place in range(spec.cell, end):
        event = s.events[place]
        event.time = input_value(s, first + (event.number >> 1))
        if event.number & 1:
            event.time += input_value(s, first + LENGTH * tasks + (event.number >> 1))
    _sort_events(s, spec.cell, 2 * tasks)
    s.run[0].work += 4 * tasks
    capacity = 1.0 if is_machine else input_value(s, first + CAPACITY * tasks)
    violation, load, starting, instants = max(-capacity, 0.0), 0.0, 0, 0
    for place in range(spec.cell, end):
        event = s.events[place]
        task, is_start, added = first + (event.number >> 1), not event.number & 1, 0.0
        if input_value(s, task + PRESENT * tasks):
            if input_value(s, task + LENGTH * tasks):
                demand = 1.0 if is_machine else input_value(s, task + DEMAND * tasks)
                load, starting = load + (demand if is_start else -demand), starting + (is_start and demand > 0)
            else:
                instants += is_start  # a task of no length, which may not lie strictly inside another on a machine
        if place + 1 == end or s.events[place + 1].time > event.time:
            if is_machine:
                added = (load - starting) * (starting + instants) + starting * (starting - 1) // 2
            else:
                added = starting * max(load - capacity, 0.0)
            violation, starting, instants = violation + added, 0, 0
        event.conflict = added > 0
    return violation


@inner_kernel
def _unvisited(s: State, index: int) -> float:
    """The violation of a TOUR: how many positions a walk from position 0 never arrives at."""
    spec, run = s.specs[index], s.run[0]
    count = missed = spec.last_input - spec.first_input
    run.stamp += 1
    position = int(input_value(s, int(spec.first_input)))
    while 0 <= position < count and s.events[spec.cell + position].time != run.stamp:
        s.events[spec.cell + position].time = run.stamp
        position, missed = int(input_value(s, spec.first_input + position)), missed - 1
    run.work += count - missed
    return float(missed)


@inner_kernel
def rule_value(s: State, index: int) -> float:
    node = s.nodes[index]
    if index == s.run[0].kept_tour:
        return node.value
    violation = _unvisited(s, index) if node.kind == TOUR else sweep_tasks(s, index)
    return (0.0 if violation else 1.0) if node.number == HOLDS else violation
