"""Hash consing: adding gates to a circuit so that equal gates, and equal beginnings of long ones, are stored once.

A sum or conjunction that extends an existing one reads that gate and its own new operands. Rules over all the
prefixes of a sequence thereby become running sums, of linear size.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from softcfn._support.jit import inner_kernel
from softcfn.gates.kinds import AND, EDGE, GATE, SUM, VIEW, Ints, Records

GATES, EDGES, FULL, STAMP, MOST_EDGES = range(5)  # entries of Workspace.counts
NOTE = np.dtype([("key", np.int64), ("length", np.int32), ("place", np.int32), ("stamp", np.int64)])
_MULTIPLIER = 6364136223846793005
_INVERSE = pow(_MULTIPLIER, -1, 2**64) - 2**64
_SHORTEST_PREFIX, _LONGEST_EXTENSION = 3, 512


class Workspace(NamedTuple):
    gates: Records
    notes: Records  # per gate: its hash, its operand count before sharing, and marks for merging equal operands
    edges: Records  # the operands of the next gate are drafted past the last one in use
    slots: NDArray[np.int32]  # an open hash table of gates
    terms: Records  # views, the arguments of an n-ary operation
    counts: Ints


def new_workspace(gates: int, edges: int, terms: int) -> Workspace:
    """Room for so many gates and edges, and for operations on ``terms`` arguments."""
    work = Workspace(
        np.zeros(gates, GATE),
        np.zeros(gates, NOTE),
        np.empty(edges + terms, EDGE),
        np.zeros(2 << int(gates).bit_length(), np.int32),
        np.empty(2 * terms, VIEW),
        np.array([1, 0, 0, 0, edges]),
    )
    work.gates["integer"][0] = True
    return work


@inner_kernel
def draft(work: Workspace, position: int, literal: int, weight: float) -> None:
    """Set an operand of the gate about to be interned."""
    edge = work.edges[work.counts[EDGES] + position]
    edge.literal, edge.weight = literal, weight


@inner_kernel
def _mix(integer: int, real: float) -> int:
    bits = np.float64(real + 0.0).view(np.int64)
    mixed = (integer + (bits ^ (bits >> 32)) * 2654435761) * _MULTIPLIER
    return mixed ^ (mixed >> 29)  # type: ignore[return-value]


@inner_kernel
def _has_drafted_operands(work: Workspace, gate: int, count: int) -> bool:
    top = work.counts[EDGES]
    while work.notes[gate].length == count:
        start, stop = work.gates[gate].start, work.gates[gate].stop
        extends = stop - start != count
        for edge in range(stop - 1, start - 1 + extends, -1):
            count -= 1
            stored, drafted = work.edges[edge], work.edges[top + count]
            if stored.literal != drafted.literal or stored.weight != drafted.weight:
                return False
        if not extends:
            return True
        gate = work.edges[start].literal >> 1
    return False


@inner_kernel
def _slot(work: Workspace, key: int, op: int, number: float, count: int) -> int:
    """The slot that holds this gate over the first ``count`` drafted operands, or the empty one where it belongs."""
    mask = len(work.slots) - 1
    slot = ((key * _MULTIPLIER) >> 24) & mask
    while work.slots[slot]:
        gate = np.int64(work.slots[slot])
        alike = work.notes[gate].key == key and work.gates[gate].op == op and work.gates[gate].number == number
        if alike and _has_drafted_operands(work, gate, count):  # type: ignore[arg-type]
            break
        slot = (slot + 1) & mask
    return slot


@inner_kernel
def _share_prefix(work: Workspace, key: int, op: int, count: int) -> int:
    """Replace the longest known beginning of the draft by its gate. Returns the new number of operands."""
    top = work.counts[EDGES]
    for length in range(count - 1, max(_SHORTEST_PREFIX, count // 2, count - _LONGEST_EXTENSION) - 1, -1):
        last = work.edges[top + length]
        key = (key - _mix(last.literal, last.weight)) * _INVERSE
        prefix = work.slots[_slot(work, key, op, 0.0, length)]
        if prefix:
            work.edges[top].literal, work.edges[top].weight = 2 * prefix, 1.0
            for position in range(length, count):
                work.edges[top + 1 + position - length] = work.edges[top + position]
            return 1 + count - length
    return count


@inner_kernel
def intern(work: Workspace, op: int, number: float, count: int, lower: float, upper: float, integer: bool) -> int:
    """The gate over the ``count`` drafted operands, added unless it exists. Sets ``counts[FULL]`` if out of room."""
    top, key = work.counts[EDGES], _mix(op, number)
    for edge in range(top, top + count):
        key = key * _MULTIPLIER + _mix(work.edges[edge].literal, work.edges[edge].weight)
    slot = _slot(work, key, op, number, count)
    if work.slots[slot]:
        return work.slots[slot]
    index = work.counts[GATES]
    if index == len(work.gates) or top + count > work.counts[MOST_EDGES]:
        work.counts[FULL] = 1
        return 0
    work.notes[index].key, work.notes[index].length = key, count
    if count > _SHORTEST_PREFIX and (op == AND or op == SUM):
        count = _share_prefix(work, key, op, count)
    gate = work.gates[index]
    gate.op, gate.number, gate.start, gate.stop = op, number, top, top + count
    gate.lower, gate.upper, gate.integer = lower, upper, integer
    work.slots[slot] = index
    work.counts[GATES], work.counts[EDGES] = index + 1, top + count
    return index
