"""Comparisons and conjunctions of views, folded where bounds decide them. Results are literals."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.intern import EDGES, STAMP, Workspace, draft, intern
from softcfn.gates.kinds import AND, EQ, EXACT, FALSE, IS, LE, MAX, SUM, TRUE
from softcfn.gates.views import View, is_boolean, load, magnitude, numerator, span, store, view_of

_ROUNDING_MARGIN, _FEW_TERMS = 1e-9, 6


@inner_kernel
def _test(work: Workspace, op: int, literal: int, number: float) -> int:
    draft(work, 0, literal, 1.0)
    return 2 * intern(work, op, number, 1, 0.0, 1.0, True)


@inner_kernel
def _at_most(work: Workspace, gate: int, limit: float) -> int:
    if limit >= work.gates[gate].upper:
        return TRUE
    if limit < work.gates[gate].lower:
        return FALSE
    return 2 * gate + 1 if is_boolean(work.gates, gate) else _test(work, LE, 2 * gate, limit)


@inner_kernel
def has_value(work: Workspace, gate: int, value: float) -> int:
    """``gate == value`` for an integer gate."""
    lower, upper = work.gates[gate].lower, work.gates[gate].upper
    if value < lower or value > upper:
        return FALSE
    if work.gates[gate].op == SUM or is_boolean(work.gates, gate):
        if value == lower:
            return _at_most(work, gate, value)
        if value == upper:
            return _at_most(work, gate, value - 1) ^ 1
    return _test(work, IS, 2 * gate, value)


@inner_kernel
def not_positive(work: Workspace, view: View) -> int:
    """``view <= 0``. One that cannot be decided exactly is an LE gate over a gate that is not an integer."""
    gate, scale, offset, _ = view
    if scale == 0 or abs(offset) == np.inf:
        return TRUE if offset <= 0 else FALSE
    size = magnitude(work.gates, view)
    if work.gates[gate].integer and size < EXACT:
        step = 1.0 if scale > 0 else -1.0
        last = step * (-offset // abs(scale))  # the last value of the gate, going uphill, at which the rule holds
        if scale * (last + step) + offset <= 0:
            last += step
        return _at_most(work, gate, last) if scale > 0 else _at_most(work, gate, last - 1) ^ 1
    lower, upper = span(work.gates, view)
    if upper < -_ROUNDING_MARGIN * size or lower > _ROUNDING_MARGIN * size:
        return TRUE if upper < 0 else FALSE
    return _test(work, LE, numerator(work, (gate, scale, offset, 0.0)), 0.0)


@inner_kernel
def is_zero(work: Workspace, view: View) -> int:
    """``view == 0``."""
    gate, scale, offset, _ = view
    if scale == 0 or abs(offset) == np.inf:
        return TRUE if offset == 0 else FALSE
    if work.gates[gate].integer and magnitude(work.gates, view) < EXACT:
        value = np.rint(-offset / scale)
        return has_value(work, gate, value) if scale * value + offset == 0 else FALSE
    return _test(work, IS, numerator(work, (gate, scale, offset, 0.0)), 0.0)


@inner_kernel
def equal_gates(work: Workspace, first: int, second: int) -> int:
    """``first == second`` for two integer gates."""
    if first == second:
        return TRUE
    if work.gates[first].upper < work.gates[second].lower or work.gates[second].upper < work.gates[first].lower:
        return FALSE
    draft(work, 0, 2 * min(first, second), 1.0)
    draft(work, 1, 2 * max(first, second), 1.0)
    return 2 * intern(work, EQ, 0.0, 2, 0.0, 1.0, True)


@inner_kernel
def conjunction(work: Workspace, begin: int, end: int) -> int:
    """Whether all of ``terms[begin:end]`` are true. Each is the view of a literal."""
    work.counts[STAMP] += 1
    top, count = work.counts[EDGES], 0
    for term in range(begin, end):
        gate, scale, offset, _ = load(work.terms, term)
        if scale == 0:
            if offset == 0:
                return FALSE
            continue
        literal, earlier = 2 * gate + (1 if scale < 0 else 0), count
        if end - begin <= _FEW_TERMS:  # scanning these few is faster than fetching the gate's note
            for place in range(count):
                earlier = place if work.edges[top + place].literal >> 1 == gate else earlier
        elif work.notes[gate].stamp == work.counts[STAMP]:
            earlier = work.notes[gate].place
        else:
            work.notes[gate].stamp, work.notes[gate].place = work.counts[STAMP], count
        if earlier == count:
            draft(work, count, literal, 1.0)
            count += 1
        elif work.edges[top + earlier].literal != literal:
            return FALSE
    if count <= 1:
        return work.edges[top].literal if count else TRUE
    return 2 * intern(work, AND, 0.0, count, 0.0, 1.0, True)


@inner_kernel
def spread_over_maximum(work: Workspace, literal: int) -> int:
    """``max(a, b) <= c`` as ``a <= c and b <= c``; any other literal as it is."""
    test = work.gates[literal >> 1]
    if test.op != LE:
        return literal
    maximum = work.gates[work.edges[test.start].literal >> 1]
    if maximum.op != MAX or not maximum.integer or maximum.stop - maximum.start > len(work.terms):
        return literal
    for edge in range(maximum.start, maximum.stop):
        gate, scale, offset, _ = view_of(work.gates, work.edges[edge].literal)
        inner = work.gates[gate]
        if inner.op == SUM and inner.stop - inner.start == 1 and scale == 1:
            gate, scale, offset = work.edges[inner.start].literal >> 1, work.edges[inner.start].weight, inner.number
        test_of_operand = not_positive(work, (gate, scale, offset - test.number, 1.0))
        store(work.terms, edge - maximum.start, view_of(work.gates, test_of_operand))
    return conjunction(work, 0, maximum.stop - maximum.start) ^ (literal & 1)
