"""Exact arithmetic on views.

A view ``(gate, scale, offset, divisor)`` is the value ``(scale * gate + offset) / divisor``. With a positive divisor
all four are whole numbers, so decimal coefficients cost no precision. A divisor of 0 marks a plain double.

A huge scale never stands beside a huge offset that cancels it, as in ``1e30 - 1e30 * b``: a sum adds the offsets of
its terms together, and the small ones would be lost. Such a view is made ``1e30 * (1 - b)``, over a gate of its own.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.intern import Workspace, draft, intern
from softcfn.gates.kinds import EXACT, SUM, Records

View = tuple[int, float, float, float]
HUGE = 1e6  # from here on, a number costs its neighbours of size 1 enough digits to be kept apart from them
_LARGEST_NUMERATOR, _LARGEST_FRACTION_DENOMINATOR, _DECIMAL_PLACES = 1e13, 1e4, 15


@inner_kernel
def gcd(a: float, b: float) -> float:
    return float(math.gcd(int(a), int(b)))


@inner_kernel
def common_divisor(a: float, b: float) -> float:
    """The least common multiple, or 0 if either is 0 or it is too large."""
    if a == b or b == 1:
        return a
    if a == 0 or b == 0:
        return 0.0
    multiple = a / gcd(a, b) * b
    return multiple if multiple < EXACT else 0.0


@inner_kernel
def denominator(value: float) -> float:
    """The denominator of a double read as a short decimal or a simple fraction; 0 if it is neither."""
    if value == np.floor(value):
        return 1.0 if abs(value) < EXACT else 0.0
    power = 1.0
    for _ in range(_DECIMAL_PLACES):
        power *= 10
        numerator = np.rint(value * power)
        if abs(numerator) >= _LARGEST_NUMERATOR:
            break
        if numerator / power == value:
            return power / gcd(numerator, power)
    rest, previous, current = value, 0.0, 1.0
    while current <= _LARGEST_FRACTION_DENOMINATOR and abs(value) * current * current < _LARGEST_NUMERATOR:
        if np.rint(value * current) / current == value:
            return current
        rest = 1 / (rest - np.floor(rest))
        previous, current = current, np.floor(rest) * current + previous
    return 0.0


@inner_kernel
def constant(value: float) -> View:
    divisor = denominator(value)
    return 0, 0.0, np.rint(value * divisor) if divisor else value, divisor


@inner_kernel
def load(views: Records, index: int) -> View:
    view = views[index]
    return view.gate, view.scale, view.offset, view.divisor


@inner_kernel
def store(views: Records, index: int, value: View) -> None:
    view = views[index]
    view.gate, view.scale, view.offset, view.divisor = value


@inner_kernel
def negated(view: View) -> View:
    return view[0], -view[1], -view[2], view[3]


@inner_kernel
def is_boolean(gates: Records, gate: int) -> bool:
    return gates[gate].integer and gates[gate].lower >= 0 and gates[gate].upper <= 1


@inner_kernel
def view_of(gates: Records, literal: int) -> View:
    gate = gates[literal >> 1]
    divisor = 1.0 if gate.integer else 0.0
    scale, offset = (-1.0, 1.0) if literal & 1 else (1.0, 0.0)
    if gate.lower == gate.upper:
        return 0, 0.0, scale * gate.lower + offset, divisor
    return literal >> 1, scale, offset, divisor


@inner_kernel
def span(gates: Records, view: View) -> tuple[float, float]:
    """Bounds on the numerator."""
    gate, scale, offset, _ = view
    first, second = scale * gates[gate].lower + offset, scale * gates[gate].upper + offset
    return min(first, second), max(first, second)


@inner_kernel
def magnitude(gates: Records, view: View) -> float:
    """A bound on every step of computing the numerator."""
    return abs(view[1]) * max(abs(gates[view[0]].lower), abs(gates[view[0]].upper)) + abs(view[2])


@inner_kernel
def over(view: View, divisor: float) -> View:
    """The same value over a multiple of its divisor, or as a plain double for 0."""
    gate, scale, offset, current = view
    if current == divisor:
        return view
    if divisor == 0:
        return gate, scale / current, offset / current, 0.0
    return gate, scale * (divisor / current), offset * (divisor / current), divisor


@inner_kernel
def align(work: Workspace, begin: int, end: int, adding: bool) -> float:
    """Put terms over one divisor and return it: 0 unless each, or their sum if ``adding``, then stays exact."""
    divisor, size = 1.0, 0.0
    for term in range(begin, end):
        divisor = common_divisor(divisor, work.terms[term].divisor)
    if divisor:
        for term in range(begin, end):
            term_size = magnitude(work.gates, over(load(work.terms, term), divisor))
            size = size + term_size if adding else max(size, term_size)
    if size >= EXACT:
        divisor = 0.0
    for term in range(begin, end):
        store(work.terms, term, over(load(work.terms, term), divisor))
    return divisor


@inner_kernel
def scaled(gates: Records, view: View, factor: float, divisor: float) -> View:
    """``view * factor / divisor``, where a divisor of 0 marks a factor that is a plain double."""
    if factor == 0 or (view[1] == 0 and view[2] == 0):
        return 0, 0.0, 0.0, 1.0
    product = view[3] * divisor
    if 0 < product < EXACT and magnitude(gates, view) * abs(factor) < EXACT:
        scale, offset = view[1] * factor, view[2] * factor
        common = 1.0 if product == 1 else gcd(gcd(scale, offset), product)
        return view[0], scale / common, offset / common, product / common
    gate, scale, offset, _ = over(view, 0.0)
    factor /= max(divisor, 1.0)
    return gate, scale * factor if scale else 0.0, offset * factor if offset else 0.0, 0.0


@inner_kernel
def numerator(work: Workspace, view: View) -> int:
    """A literal whose value is the view's numerator."""
    gate, scale, offset, divisor = view
    if scale == 0 and (offset == 0 or offset == 1):
        return int(offset)
    if scale == 1 and offset == 0:
        return 2 * gate
    if scale == -1 and offset == 1 and is_boolean(work.gates, gate):
        return 2 * gate + 1
    lower, upper = span(work.gates, view)
    draft(work, 0, 2 * gate, scale)
    return 2 * intern(work, SUM, offset, 1 if scale else 0, lower, upper, divisor > 0)


@inner_kernel
def complement(work: Workspace, gate: int) -> int:
    """A gate whose value is one minus that of a truth value."""
    draft(work, 0, 2 * gate, -1.0)
    return intern(work, SUM, 1.0, 1, 0.0, 1.0, True)


@inner_kernel
def two_valued(work: Workspace, gate: int, if_false: float, if_true: float, divisor: float) -> View:
    """One of two numerators, as a truth value chooses. The offset is the smaller of them if the other is huge."""
    if abs(if_false) >= HUGE * max(divisor, 1.0) and abs(if_false) > abs(if_true):
        return complement(work, gate), if_false - if_true, if_true, divisor
    return gate, if_true - if_false, if_false, divisor


@inner_kernel
def restrict(gates: Records, view: View, lower: float, upper: float) -> None:
    """Note that a whole-numbered view is known to stay within bounds that interval arithmetic may not show."""
    gate, scale, offset, divisor = view
    if scale != 0 and divisor != 0:
        first, second = (lower * divisor - offset) / scale, (upper * divisor - offset) / scale
        gates[gate].lower = max(gates[gate].lower, np.ceil(min(first, second)))
        gates[gate].upper = min(gates[gate].upper, np.floor(max(first, second)))
