"""From a tape to the circuit of what some expressions need: constants folded, equal gates shared, bounds known."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.gates.arithmetic import (
    add,
    distinct,
    draft_numerators,
    drafted,
    greatest,
    select,
)
from softcfn.gates.intern import FULL, GATES, Workspace, new_workspace
from softcfn.gates.kinds import (
    AND,
    CALL,
    CONST,
    DISTINCT,
    DIV,
    EQ,
    LE,
    MATCH,
    MAX,
    MIN,
    MOD,
    MUL,
    NO_OVERLAP,
    PARAMETER,
    RATIO,
    SAME,
    SELECT,
    STEP,
    SUB,
    SUM,
    TABLE,
    TREE,
    VAR,
    VIEW,
    WIDE_DISTINCT,
    Circuit,
    Floats,
    Ints,
    Records,
)
from softcfn.gates.logic import equal_gates, has_value, is_zero, not_positive, spread_over_maximum
from softcfn.gates.lookup import SUMMARY_SIZE, lookup, parameter
from softcfn.gates.matches import WIDEST_PIVOT, sum_or_conjunction
from softcfn.gates.node_gates import node
from softcfn.gates.products import product, quotient
from softcfn.gates.tape import Tape, Untraceable
from softcfn.gates.views import View, constant, load, negated, restrict, scaled, span, store, view_of

_NEEDED, _ABSORBED = 1, 2
_GATES_PER_SLICE = 100_000
Marks = NDArray[np.int8]


@lean_kernel
def _mark(op: Marks, start: Ints, operands: Ints, roots: Ints, marks: Marks, found: Ints) -> tuple[int, int]:
    """List the gates that the roots need. Returns how many there are, and how many operands they have.

    A binary step used once, by a gate of its own kind, is absorbed: ``a | b | c`` becomes one gate.
    """
    count, done, edges = 0, 0, 0
    for root in roots:
        if not marks[root >> 1]:
            marks[root >> 1], found[count] = _NEEDED, root >> 1
            count += 1
    while done < count:
        gate = found[done]
        done += 1
        kind = SUM if op[gate] == SUB else op[gate]
        associative = kind == SUM or kind == AND or kind == MAX or kind == MIN
        edges += start[gate + 1] - start[gate]
        for edge in range(start[gate], start[gate + 1]):
            child = operands[edge] >> 1
            if marks[child]:
                marks[child] = _NEEDED
                continue
            alike = (SUM if op[child] == SUB else op[child]) == kind and start[child + 1] - start[child] == 2
            marks[child] = _ABSORBED if associative and alike and not operands[edge] & 1 else _NEEDED
            found[count] = child
            count += 1
    return count, edges


@inner_kernel
def _operand(views: Records, literal: int) -> View:
    gate, scale, offset, divisor = load(views, literal >> 1)
    return (gate, -scale, divisor - offset, divisor) if literal & 1 else (gate, scale, offset, divisor)


@inner_kernel
def _gather(op: Marks, start: Ints, operands: Ints, marks: Marks, views: Records, terms: Records, gate: int) -> int:
    """Put a gate's arguments into ``terms`` in order, opening absorbed steps. The end of ``terms`` is the stack."""
    count, top = 0, len(terms) - 1
    literal, sign = 2 * gate, 1.0
    while True:
        child = literal >> 1
        if child == gate or marks[child] == _ABSORBED:
            for edge in range(start[child + 1] - 1, start[child] - 1, -1):
                top -= 1
                terms[top].gate = operands[edge]
                terms[top].scale = -sign if op[child] == SUB and edge > start[child] else sign
        else:
            view = _operand(views, literal)
            store(terms, count, view if sign > 0 else negated(view))
            count += 1
        if top == len(terms) - 1:
            return count
        literal, sign = terms[top].gate, terms[top].scale
        top += 1


@inner_kernel
def _equal(work: Workspace, a: View, b: View) -> int:
    if a[1] == 1 and b[1] == 0 and a[3] == 1 and b[3] == 1:
        return has_value(work, a[0], b[2] - a[2])
    if a[1] != 0 and a[3] != 0 and a[3] == b[3]:
        if a[1] == b[1] and a[2] == b[2]:
            return equal_gates(work, a[0], b[0])
        if a[1] == -b[1] and a[2] + a[1] == b[2]:  # one of two truth values is negated
            first, second = work.gates[a[0]], work.gates[b[0]]
            if min(first.lower, second.lower) >= 0 and max(first.upper, second.upper) <= 1:
                return equal_gates(work, a[0], b[0]) ^ 1
    return is_zero(work, add(work, a, negated(b)))


@inner_kernel
def _divide(work: Workspace, op: int, a: View, b: View) -> View:
    flip = span(work.gates, b)[0] + span(work.gates, b)[1] < 0
    if flip:
        a, b = negated(a), negated(b)
    whole = quotient(work, a, b)
    if op == DIV:
        return whole
    rest = add(work, a, negated(product(work, b, whole)))
    restrict(work.gates, rest, 0.0, span(work.gates, b)[1] - 1)
    return negated(rest) if flip else rest


@inner_kernel
def _apply(work: Workspace, latest: Records, op: int, number: float, count: int) -> View:
    """One operation of the tape on the first ``count`` terms."""
    a, b = load(work.terms, 0), load(work.terms, 1)
    if op == AND or op == SUM or op == SUB:
        return sum_or_conjunction(work, latest, AND if op == AND else SUM, count)
    if op == EQ or op == MATCH:
        return view_of(work.gates, _equal(work, a, b))
    if op == LE:
        return view_of(work.gates, spread_over_maximum(work, not_positive(work, add(work, a, negated(b)))))
    if op == MUL:
        return product(work, a, b)
    if op == MAX or op == MIN:
        for term in range(count if op == MIN else 0):
            store(work.terms, term, negated(load(work.terms, term)))
        result = greatest(work, 0, count)
        return result if op == MAX else negated(result)
    if op == SELECT:
        return select(work, a, 1, count)
    if op == DIV or op == MOD:
        return _divide(work, op, a, b)
    if op == RATIO:
        return scaled(work.gates, a, b[3] * np.sign(b[2]) if b[3] else 1 / b[2], abs(b[2]) if b[3] else 0.0)
    if op == DISTINCT:
        return distinct(work, 0, count)
    if NO_OVERLAP <= op <= WIDE_DISTINCT or op >= TREE:
        return node(work, op, number, count)
    if op == CALL:
        draft_numerators(work, 0, count)
        return drafted(work, CALL, number, count, 0.0, 1.0, 1.0)
    if op == STEP:
        return 0, 0.0, 1.0, max(a[3], 1.0)
    return 0, 0.0, 1.0 if op == SAME and a == b else 0.0, 1.0


@lean_kernel
def _build(
    tape: tuple[Marks, Floats, Ints, Ints, Floats, Floats],
    domains: tuple[Ints, Ints],
    needed: tuple[Ints, Marks],
    parts: tuple[Records, Records, Records, NDArray[np.int32], Records, Ints],
    views: Records,
    latest: Records,
    tables: Floats,
    summaries: Floats,
    first: int,
) -> None:
    """Add one slice of the needed gates, from place ``first`` on. The first slice also adds all the variables."""
    op, number, start, operands, source, parameter_bounds = tape
    order, marks = needed
    work = Workspace(*parts)
    if first == 0:
        latest[0].gate = 0
    for gate in order[: len(order) if first == 0 else 0]:
        if op[gate] == VAR:
            index, variable = work.counts[GATES], work.gates[work.counts[GATES]]
            variable.op, variable.number, variable.integer = VAR, number[gate], True
            variable.lower, variable.upper = domains[0][int(number[gate])], domains[1][int(number[gate])]
            store(views, gate, view_of(work.gates, 2 * index))
            work.counts[GATES] += 1
    for gate in order[first : first + _GATES_PER_SLICE]:
        if op[gate] == CONST:
            store(views, gate, constant(number[gate]))
        elif op[gate] != VAR and marks[gate] != _ABSORBED:
            count = _gather(op, start, operands, marks, views, work.terms, gate)
            if op[gate] == TABLE:
                store(views, gate, lookup(work, source, tables, summaries, int(number[gate]), count // 2))
            elif op[gate] == PARAMETER:
                store(views, gate, parameter(work, parameter_bounds, number[gate], count // 2))
            else:
                store(views, gate, _apply(work, latest, np.int64(op[gate]), number[gate], count))  # type: ignore[arg-type]
            if work.counts[FULL]:
                return


@lean_kernel
def _compact(gates: Records, edges: Records, views: Records, roots: Ints, out: Records, moved: Ints) -> tuple[int, int]:
    """Drop the gates that folding left unused, and write the roots' views. Returns the new gate and edge counts."""
    for root in range(len(roots)):
        gate, scale, offset, divisor = _operand(views, roots[root])
        store(out, root, (gate if scale else 0, scale, offset, divisor))
        moved[out[root].gate] = 1
    for gate in range(len(gates) - 1, 0, -1):
        if moved[gate]:
            for edge in range(gates[gate].start, gates[gate].stop):
                moved[edges[edge].literal >> 1] = 1
    count, top, moved[0] = 1, 0, 0
    for gate in range(1, len(gates)):
        if moved[gate] or gates[gate].op == VAR:
            start, stop = gates[gate].start, gates[gate].stop
            gates[count], moved[gate] = gates[gate], count
            gates[count].start, gates[count].stop = top, top + stop - start
            for edge in range(start, stop):
                literal = edges[edge].literal
                edges[top].literal, edges[top].weight = 2 * moved[literal >> 1] + (literal & 1), edges[edge].weight
                top += 1
            count += 1
    for root in range(len(roots)):
        out[root].gate = moved[out[root].gate]
    return count, top


def _needed(tape: Tape, roots: Ints) -> tuple[Ints, Marks, int]:
    size = tape.gate_count
    marks, found = np.zeros(size, np.int8), np.empty(size, np.int64)
    count, edges = _mark(tape.op, tape.start, tape.operands, roots, marks, found)
    return marks.nonzero()[0] if 16 * count > size else np.sort(found[:count]), marks, edges


def _writable(roots: Ints) -> Ints:
    """Numba would compile each kernel again for an array that is read-only or strided."""
    return roots if roots.flags.carray and roots.dtype == np.int64 else np.array(roots, np.int64)


def cone(tape: Tape, roots: Ints) -> Ints:
    """The gates of the tape that some literals depend on, their own included, in order."""
    return _needed(tape, _writable(np.asarray(roots)))[0]


def simplify(
    tape: Tape, roots: Ints, domains: tuple[Ints, Ints] | None = None, between_slices: Callable[[], None] | None = None
) -> tuple[Circuit, Records]:
    """The circuit that computes the literals ``roots``, and the view of each in it.

    ``domains`` narrows the variables' bounds. Only the variables that the roots mention get a gate.
    ``between_slices``, such as ``checkpoint``, is called now and then on a large tape, and may raise.
    """
    circuit, views = with_parameters(tape, roots, domains, between_slices)
    if tape.is_tracing and np.count_nonzero(circuit.gates["op"] == PARAMETER):
        raise Untraceable("a rule must be evaluated as it is stated, and depends on the data")
    return circuit, views


def with_parameters(
    tape: Tape, roots: Ints, domains: tuple[Ints, Ints] | None = None, between_slices: Callable[[], None] | None = None
) -> tuple[Circuit, Records]:
    """As ``simplify``, for a caller that evaluates nothing and so can work while a function is traced."""
    roots = _writable(roots)
    order, marks, edges = _needed(tape, roots)
    arrays = tape.op, tape.number, tape.start, tape.operands, tape.tables, np.array(tape.parameter_bounds, float)
    views, latest = np.empty(len(marks), VIEW), np.empty(edges + 2 * WIDEST_PIVOT, VIEW)
    bounds, room = domains or (tape.lower, tape.upper), 1
    while True:
        work = new_workspace(room * (len(order) + edges // 2 + 64), room * (2 * edges + 64), edges + 2 * WIDEST_PIVOT)
        tables, summaries = np.zeros(tape.table_size), np.zeros((tape.table_size, SUMMARY_SIZE))
        for first in range(0, len(order), _GATES_PER_SLICE):
            if first and between_slices is not None:
                between_slices()
            _build(arrays, bounds, (order, marks), tuple(work), views, latest, tables, summaries, first)  # type: ignore[arg-type]
            if work.counts[FULL]:
                break
        if not work.counts[FULL]:
            break
        room *= 4
    size, out = work.counts[GATES], np.empty(len(roots), VIEW)
    gate_count, edge_count = _compact(work.gates[:size], work.edges, views, roots, out, np.zeros(size, np.int64))
    work.gates.resize(gate_count, refcheck=False)  # in place, as a copy would double the peak memory
    work.edges.resize(edge_count, refcheck=False)
    return Circuit(work.gates, work.edges, tables, tuple(tape.predicates)), out
