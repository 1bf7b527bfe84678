"""The operands of nodes, and what their violations count.

| kind       | operands                                        | violation                                           |
|------------|-------------------------------------------------|-----------------------------------------------------|
| NO_OVERLAP | n starts, lengths, presences                    | the pairs of tasks that overlap                     |
| CUMULATIVE | n starts, lengths, presences, demands; capacity | the overload at each running task's start, summed   |
| CIRCUIT    | n successors                                    | the positions that n steps from 0 do not arrive at  |

NO_CROSSING has the operands of NO_OVERLAP, and counts the pairs that overlap with neither inside the other.
TREE has n heads and then two constants, 1 if it must be projective and 1 if it must have a single root. It counts the
words that do not lead to the root and, as those ask, the pairs of arcs that cross and the roots after the first.

Lengths and demands are never negative. In a circuit the operands are whole numbers, as decimals are scaled.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn.gates.kinds import CUMULATIVE, TRUE, Circuit, Floats, Ints, gate_of, is_negated, ranges


class Tasks(NamedTuple):
    """The operands of a node of tasks, as literals, as expressions, as values or as bounds."""

    starts: Any
    lengths: Any
    present: Any
    demands: Any
    capacity: Any


def split_tasks(op: int, operands: Any) -> Tasks:
    """A node's operands by name. NO_OVERLAP has a capacity of 1, and a demand of 1 for each task."""
    count = operands.shape[-1] // (4 if op == CUMULATIVE else 3)
    starts, lengths, present = (operands[..., part * count : (part + 1) * count] for part in range(3))
    if op == CUMULATIVE:
        return Tasks(starts, lengths, present, operands[..., 3 * count : -1], operands[..., -1])
    return Tasks(starts, lengths, present, np.full(count, TRUE), np.int64(TRUE))


def operands_of(circuit: Circuit, gate: int) -> Ints:
    return circuit.edges["literal"][circuit.gates["start"][gate] : circuit.gates["stop"][gate]]


def edges_of(circuit: Circuit, gates: Ints) -> tuple[Ints, Ints]:
    """The places in ``circuit.edges`` of these gates' operands, each after the place of its gate in ``gates``."""
    starts = circuit.gates["start"][gates]
    return ranges(starts, circuit.gates["stop"][gates] - starts)


def tasks_of(circuit: Circuit, gate: int) -> Tasks:
    """The literals of a node of tasks."""
    return split_tasks(circuit.gates["op"][gate], operands_of(circuit, gate))


def literal_bounds(circuit: Circuit, literals: Ints) -> tuple[Floats, Floats]:
    """The least and the greatest value of each literal. They are equal for a constant."""
    gates, negated = gate_of(literals), is_negated(literals)
    lower, upper = circuit.gates["lower"][gates], circuit.gates["upper"][gates]
    return np.where(negated, 1 - upper, lower), np.where(negated, 1 - lower, upper)
