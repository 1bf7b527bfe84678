"""The value of every gate under an assignment. This is the evaluator that all answers are checked by."""

import numpy as np

from softcfn._support.jit import inlined_kernel, inner_kernel, lean_kernel
from softcfn.gates.kinds import (
    AND,
    CALL,
    CIRCUIT,
    CUMULATIVE,
    DISTINCT,
    DIV,
    EQ,
    HOLDS,
    IS,
    LE,
    MAX,
    MUL,
    NO_OVERLAP,
    SELECT,
    SUM,
    TABLE,
    TREE,
    VAR,
    WIDE_DISTINCT,
    Circuit,
    Floats,
    Ints,
    Records,
)
from softcfn.gates.node_values import count_distinct, literal_value, sorted_value, violation

# A kernel cannot allocate, so it takes quadratic time for some gates. Those with more operands are left to NumPy.
_LONGEST_DISTINCT, _LONGEST_SCHEDULE = 1024, 256


@inlined_kernel
def gate_value(gates: Records, edges: Records, tables: Floats, values: Floats, gate: int) -> float:
    """The value of a gate other than VAR and CALL, from the values of its operands."""
    op, start, stop, result = gates[gate].op, gates[gate].start, gates[gate].stop, gates[gate].number
    if op == IS:
        return 1.0 if values[edges[start].literal >> 1] == result else 0.0
    if op == AND:
        holds = True
        for edge in range(start, stop):
            holds &= values[edges[edge].literal >> 1] != edges[edge].literal & 1
        return 1.0 if holds else 0.0
    if op == SUM or op == TABLE:
        for edge in range(start, stop):
            result += edges[edge].weight * values[edges[edge].literal >> 1]
        return result if op == SUM else tables[int(result)]
    return _rarer_value(edges, values, op, start, stop, result)


@inner_kernel
def _rarer_value(edges: Records, values: Floats, op: int, start: int, stop: int, result: float) -> float:
    if op == MAX:
        for edge in range(start, stop):
            result = max(result, literal_value(values, edges[edge].literal))
        return result
    if op == DISTINCT or op == WIDE_DISTINCT:
        return float(count_distinct(edges, values, start, stop))
    if op == NO_OVERLAP or op == CUMULATIVE or op == CIRCUIT or op >= TREE:
        amount = violation(edges, values, op, start, stop)
        return (1.0 if amount == 0 else 0.0) if result == HOLDS else amount
    a = literal_value(values, edges[start].literal)
    if op == LE:
        return 1.0 if a <= result else 0.0
    if op == SELECT:
        return literal_value(values, edges[start + 1 + int(a)].literal)
    b = literal_value(values, edges[stop - 1].literal)
    if op == EQ:
        return 1.0 if a == b else 0.0
    if op == MUL:
        return a * b
    if op == DIV:
        return a // b
    return np.inf if a else 0.0


@lean_kernel
def _advance(gates: Records, edges: Records, tables: Floats, rows: Ints, values: Floats, first: int) -> int:
    """Evaluate from gate ``first`` up to the next that is left to Python, for each row. Returns that gate."""
    stop = first
    while stop < len(gates):
        op, count = gates[stop].op, gates[stop].stop - gates[stop].start
        if op == CALL or (count > _LONGEST_DISTINCT and (op == DISTINCT or op == WIDE_DISTINCT)):
            break
        if count > _LONGEST_SCHEDULE and (op == NO_OVERLAP or op == CUMULATIVE):
            break
        stop += 1
    for row in range(len(rows)):
        row_values = values[row]
        for gate in range(first, stop):
            if gates[gate].op == VAR:
                row_values[gate] = rows[row, int(gates[gate].number)]
            else:
                row_values[gate] = gate_value(gates, edges, tables, row_values, gate)
    return stop


def literal_values(values: Floats, literals: Ints) -> Floats:
    """The values of literals, from the gate values along the last axis."""
    plain = values[..., literals >> 1]
    return np.where(literals & 1, 1 - plain, plain)


def gate_values(circuit: Circuit, assignments: Ints) -> Floats:
    """The value of each gate, for one assignment of all the tape's variables or for each row of several."""
    gates, edges, tables, predicates = circuit
    rows = np.array(assignments, np.int64, order="C", ndmin=2)
    values = np.empty((len(rows), len(gates)))
    stop = -1
    while (stop := _advance(gates, edges, tables, rows, values, stop + 1)) < len(gates):
        gate = gates[stop]
        arguments = literal_values(values, edges["literal"][gate["start"] : gate["stop"]])
        if gate["op"] == CALL:
            values[:, stop] = [predicates[int(gate["number"])](row) for row in arguments.astype(np.int64)]
        else:
            values[:, stop] = [sorted_value(gate["op"], gate["number"], row) for row in arguments]
    return values[0] if assignments.ndim == 1 else values


@lean_kernel
def _read_views(values: Floats, views: Records, out: Floats) -> None:
    for row in range(len(values)):
        for place in range(len(views)):
            view = views[place]
            out[row, place] = (view.scale * values[row, view.gate] + view.offset) / max(view.divisor, 1.0)


def view_values(values: Floats, views: Records) -> Floats:
    """The values of a flat array of views, from the gate values along the last axis."""
    rows = np.ascontiguousarray(values).reshape(-1, values.shape[-1])
    out = np.empty((len(rows), len(views)))
    _read_views(rows, np.ascontiguousarray(views), out)
    return out.reshape((*values.shape[:-1], len(views)))


@lean_kernel
def all_hold(values: Floats, literals: Ints) -> bool:
    for place in range(len(literals)):  # noqa: SIM110
        if values[literals[place] >> 1] == literals[place] & 1:
            return False
    return True


@lean_kernel
def is_within_domains(gates: Records, assignment: Ints) -> bool:
    """For a circuit whose gate ``i + 1`` is variable ``i``."""
    for place in range(len(assignment)):
        if not gates[place + 1].lower <= assignment[place] <= gates[place + 1].upper:
            return False
    return True


def view_bounds(gates: Records, views: Records) -> tuple[Floats, Floats]:
    first, second = view_values(gates["lower"], views), view_values(gates["upper"], views)
    return np.minimum(first, second), np.maximum(first, second)
