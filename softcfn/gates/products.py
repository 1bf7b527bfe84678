"""Products and quotients of views."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.arithmetic import draft_numerators, drafted, select, total
from softcfn.gates.intern import Workspace, draft, intern
from softcfn.gates.kinds import DIV, INFINITE, MUL, SUM, Records
from softcfn.gates.logic import conjunction
from softcfn.gates.views import (
    HUGE,
    View,
    complement,
    gcd,
    is_boolean,
    numerator,
    restrict,
    scaled,
    span,
    store,
    view_of,
)

_MOST_PARTS = 250  # a workspace always has room for so many terms


@inner_kernel
def _factored(work: Workspace, view: View) -> tuple[int, float]:
    """A literal and a factor whose product is the view's numerator."""
    gate, scale, offset, divisor = view
    if offset == 0:
        return 2 * gate, scale
    if scale == -offset and is_boolean(work.gates, gate):
        return 2 * gate + 1, offset
    common = gcd(scale, offset) if divisor else 1.0
    return numerator(work, (gate, scale / common, offset / common, divisor)), common


@inner_kernel
def _times(work: Workspace, view: View, factor: float, divisor: float) -> View:
    """As ``scaled``, but an offset that would become huge first moves into a gate, where it cancels exactly."""
    result = scaled(work.gates, view, factor, divisor)
    huge = HUGE * max(result[3], 1.0)
    if abs(result[1]) < huge or not huge <= abs(result[2]) < np.inf:
        return result
    if work.gates[view[0]].integer and not view[3] and view[1] != -view[2]:
        return result  # over a whole-numbered gate it can still be compared exactly
    if view[1] == -view[2]:
        literal, common = numerator(work, (view[0], -1.0, 1.0, 1.0 if work.gates[view[0]].integer else 0.0)), view[2]
    else:
        literal, common = _factored(work, view)
    gate = complement(work, literal >> 1) if literal & 1 else literal >> 1
    return scaled(work.gates, scaled(work.gates, view_of(work.gates, 2 * gate), common, view[3]), factor, divisor)


@inner_kernel
def _plain_product(work: Workspace, first: View, second: View) -> View:
    if first[1] == 0:
        first, second = second, first
    if second[1] == 0 and (first[1] == 0 or abs(second[2]) < np.inf):
        return _times(work, first, second[2], second[3])
    left, left_factor = _factored(work, first)
    if second[1] == 0:  # an infinite score, which forbids a truth value; times anything else, models refuse it
        sign, infinity = np.sign(left_factor * second[2]), numerator(work, (0, 0.0, np.inf, 0.0))
        draft(work, 0, left, 1.0)
        draft(work, 1, infinity, 1.0)
        if is_boolean(work.gates, left >> 1):
            return intern(work, INFINITE, 0.0, 1, 0.0, np.inf, False), sign, 0.0, 0.0
        return intern(work, MUL, 0.0, 2, -np.inf, np.inf, False), sign, 0.0, 0.0
    right, right_factor = _factored(work, second)
    if is_boolean(work.gates, right >> 1):
        left, right = right, left
    a, b = view_of(work.gates, left), view_of(work.gates, right)
    store(work.terms, 0, a)
    store(work.terms, 1, b)
    if is_boolean(work.gates, right >> 1):
        result = view_of(work.gates, conjunction(work, 0, 2))
    elif is_boolean(work.gates, left >> 1):
        store(work.terms, 0, (0, 0.0, 0.0, 1.0))
        result = select(work, a, 0, 2)
    else:
        (a_low, a_high), (b_low, b_high) = span(work.gates, a), span(work.gates, b)
        lower = min(a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high)
        upper = max(a_low * b_low, a_low * b_high, a_high * b_low, a_high * b_high)
        draft(work, 0, min(left, right), 1.0)
        draft(work, 1, max(left, right), 1.0)
        result = drafted(work, MUL, 0.0, 2, max(lower, 0.0) if left == right else lower, upper, a[3] * b[3])
    return _times(work, _times(work, result, left_factor, first[3]), right_factor, second[3])


@inner_kernel
def _part_count(gates: Records, view: View) -> int:
    """An exact view is one part. A plain double is the terms of its sum, and its constant."""
    gate = gates[view[0]]
    return 1 if view[3] else 1 + (gate.stop - gate.start if gate.op == SUM and not gate.integer else 1)


@inner_kernel
def _part(work: Workspace, view: View, place: int) -> tuple[View, float]:
    """One part of a view, and its coefficient."""
    index, scale, offset, divisor = view
    gate = work.gates[index]
    opened = gate.op == SUM and not gate.integer
    if divisor:
        return view, 1.0
    if place == 0:
        return (0, 0.0, 1.0, 1.0), offset + (scale * gate.number if opened else 0.0)
    if not opened:
        return view_of(work.gates, 2 * index), scale
    edge = work.edges[gate.start + place - 1]
    return view_of(work.gates, edge.literal), scale * edge.weight


@inner_kernel
def product(work: Workspace, first: View, second: View) -> View:
    """Sums with long coefficients are multiplied out, so that only whole numbers are multiplied with each other."""
    rows, columns = _part_count(work.gates, first), _part_count(work.gates, second)
    count = rows * columns
    if first[1] == 0 or second[1] == 0 or count == 1 or count > max(_MOST_PARTS, rows, columns):
        return _plain_product(work, first, second)
    for place in range(count):
        (a, a_factor), (b, b_factor) = _part(work, first, place // columns), _part(work, second, place % columns)
        store(work.terms, 2 + place, _times(work, _plain_product(work, a, b), a_factor * b_factor, 0.0))
    return total(work, 2, 2 + count)


@inner_kernel
def quotient(work: Workspace, dividend: View, divisor: View) -> View:
    """``dividend // divisor`` for whole numbers, the divisor being positive."""
    if divisor[1] == 0 and divisor[2] == 1:
        return dividend
    restrict(work.gates, divisor, 1.0, np.inf)
    (a_low, a_high), (b_low, b_high) = span(work.gates, dividend), span(work.gates, divisor)
    store(work.terms, 0, dividend)
    store(work.terms, 1, divisor)
    draft_numerators(work, 0, 2)
    lower, upper = min(a_low // b_low, a_low // b_high), max(a_high // b_low, a_high // b_high)
    return drafted(work, DIV, 0.0, 2, lower, upper, dividend[3] * divisor[3])
