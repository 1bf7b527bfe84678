"""Walking and evaluating a circuit."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.evaluate import gate_value
from softcfn.gates.kinds import PARAMETER, VAR, Floats, Ints, Records


@inner_kernel
def collect(
    gates: Records, edges: Records, scopes: Records, marks: Records, top: int, stamp: int, cone: Ints, count: int
) -> int:
    """Append the unstamped gates that ``top`` needs, operands first. Gates over no variable are leaves."""
    if marks[top].stamp == stamp:
        return count
    gate = top
    marks[gate].stamp, marks[gate].cursor, marks[gate].caller = stamp, gates[gate].start, -1
    while gate >= 0:
        mark = marks[gate]
        if mark.cursor < gates[gate].stop and scopes[gate].first:
            operand = edges[mark.cursor].literal >> 1
            mark.cursor += 1
            if marks[operand].stamp != stamp:
                marks[operand].stamp, marks[operand].cursor, marks[operand].caller = stamp, gates[operand].start, gate
                gate = operand
        else:
            cone[count] = gate
            count += 1
            gate = mark.caller
    return count


@inner_kernel
def root_of(marks: Records, gate: int) -> int:
    """The representative of a gate's set, in the union-find forest of ``marks.root``."""
    while marks[gate].root != gate:
        marks[gate].root = marks[marks[gate].root].root
        gate = marks[gate].root
    return gate


@inner_kernel
def join(marks: Records, one: int, other: int) -> None:
    one, other = root_of(marks, one), root_of(marks, other)
    marks[max(one, other)].root = min(one, other)


@inner_kernel
def join_operands(gates: Records, edges: Records, scopes: Records, marks: Records, gate: int) -> None:
    """Put the variables that a gate brings together into one set."""
    if scopes[gate].second:
        for edge in range(gates[gate].start, gates[gate].stop):
            variable = scopes[edges[edge].literal >> 1].first
            if variable and variable != scopes[gate].first:
                join(marks, variable, scopes[gate].first)


@inner_kernel
def evaluate(
    gates: Records, edges: Records, tables: Floats, values: Floats, lists: Ints, start: int, stop: int
) -> None:
    """Compute the listed gates. Variables and parameters have their values already."""
    for place in range(start, stop):
        if gates[lists[place]].op != VAR and gates[lists[place]].op != PARAMETER:
            values[lists[place]] = gate_value(gates, edges, tables, values, lists[place])


@inner_kernel
def excess(gates: Records, gate: int, weight: float, value: float) -> float:
    """What a term costs at this value of its gate, above the least that it can cost."""
    if abs(weight) == np.inf:
        return 0.0 if value == (weight < 0) else np.inf
    return max(0.0, weight * (value - (gates[gate].lower if weight > 0 else gates[gate].upper)))


@inner_kernel
def mixed(key: int, number: float) -> int:
    """A hash, extended by one number."""
    key = (key ^ np.float64(number).view(np.int64)) * 6364136223846793005  # type: ignore[assignment]
    key = (key ^ ((key >> 32) & 0xFFFFFFFF)) * -7046029254386353131
    return key ^ ((key >> 29) & 0x7FFFFFFFF)
