"""Arithmetic on views, folded where operands are constant. N-ary operations take ``terms[begin:end]``."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.intern import EDGES, STAMP, Workspace, draft, intern
from softcfn.gates.kinds import DISTINCT, EXACT, MAX, SELECT, SUM
from softcfn.gates.views import (
    HUGE,
    View,
    align,
    gcd,
    is_boolean,
    load,
    numerator,
    over,
    restrict,
    span,
    store,
    two_valued,
    view_of,
)


@inner_kernel
def drafted(work: Workspace, op: int, number: float, count: int, lower: float, upper: float, divisor: float) -> View:
    """The gate over the drafted operands, divided by ``divisor``."""
    exact = divisor > 0 and max(-lower, upper) < EXACT
    if lower == upper:
        return 0, 0.0, lower if exact else lower / max(divisor, 1.0), divisor if exact else 0.0
    gate = intern(work, op, number, count, lower, upper, exact)
    if exact and work.gates[gate].integer:
        return gate, 1.0, 0.0, divisor
    return gate, 1 / max(divisor, 1.0), 0.0, 0.0


@inner_kernel
def draft_numerators(work: Workspace, begin: int, end: int) -> tuple[float, float]:
    """Draft the terms' numerators as operands. Returns bounds that hold for all of them."""
    lower, upper = np.inf, -np.inf
    for term in range(begin, end):
        view = load(work.terms, term)
        least, most = span(work.gates, view)
        lower, upper = min(lower, least), max(upper, most)
        work.terms[term].gate = numerator(work, view)  # may add a gate, so drafting has to wait
    for term in range(begin, end):
        draft(work, term - begin, work.terms[term].gate, 1.0)
    return lower, upper


@inner_kernel
def draft_linear(work: Workspace, begin: int, end: int) -> tuple[int, float]:
    """Draft each gate of the terms once, with its total weight. Returns their count and the total offset."""
    work.counts[STAMP] += 1
    top, count, total = work.counts[EDGES], 0, 0.0
    for term in range(begin, end):
        gate, scale, offset, _ = load(work.terms, term)
        total += offset
        note = work.notes[gate]
        if note.stamp == work.counts[STAMP]:
            work.edges[top + note.place].weight += scale
        elif scale != 0:
            note.stamp, note.place = work.counts[STAMP], count
            draft(work, count, 2 * gate, scale)
            count += 1
    kept = 0
    for edge in range(top, top + count):
        if work.edges[edge].weight != 0:
            work.edges[top + kept] = work.edges[edge]
            kept += 1
    return kept, total


@inner_kernel
def _absorb_constant(work: Workspace, constant: int, term: int) -> None:
    """Make ``1e30 * b - 1e30`` into ``1e30 * (b - 1)``. The constant is a term of its own, or the term's offset."""
    _, varies, offset, _ = over(load(work.terms, constant), 0.0)
    gate, scale, other_offset, _ = over(load(work.terms, term), 0.0)
    if (constant != term and (varies or other_offset)) or abs(scale) < HUGE or not work.gates[gate].integer:
        return
    root, lower, upper = np.rint(-offset / scale), work.gates[gate].lower, work.gates[gate].upper
    if root != 0 and lower <= root <= upper and root * scale == -offset:
        draft(work, 0, 2 * gate, 1.0)
        work.terms[term].gate = intern(work, SUM, -root, 1, lower - root, upper - root, True)
        work.terms[constant].offset = 0.0


@inner_kernel
def total(work: Workspace, begin: int, end: int) -> View:
    """The sum, as a model states it."""
    for term in range(begin, end):
        if abs(work.terms[term].offset) >= HUGE:
            for neighbour in range(max(begin, term - 1), min(end, term + 2)):
                _absorb_constant(work, term, neighbour)
    return _merged(work, begin, end)


@inner_kernel
def _merged(work: Workspace, begin: int, end: int) -> View:
    """The sum. Its offset, sign and common factor stay in the view, so that more gates are shared."""
    divisor = align(work, begin, end, True)
    count, offset = draft_linear(work, begin, end)
    top = work.counts[EDGES]
    if count == 0:
        return 0, 0.0, offset, divisor
    factor = work.edges[top].weight
    if count == 1:
        return work.edges[top].literal >> 1, factor, offset, divisor
    common = abs(factor) if divisor else 1.0
    for edge in range(top + 1, top + count):
        if common != 1:
            common = gcd(common, work.edges[edge].weight)
    factor = common if factor > 0 else -common
    lower, upper = 0.0, 0.0
    for edge in range(top, top + count):
        work.edges[edge].weight /= factor
        least, most = span(work.gates, (work.edges[edge].literal >> 1, work.edges[edge].weight, 0.0, 1.0))
        lower, upper = lower + least, upper + most
    gate = intern(work, SUM, 0.0, count, lower, upper, divisor > 0)
    if divisor and not work.gates[gate].integer:
        return gate, factor / divisor, offset / divisor, 0.0
    return gate, factor, offset, divisor


@inner_kernel
def add(work: Workspace, first: View, second: View) -> View:
    store(work.terms, 0, first)
    store(work.terms, 1, second)
    return _merged(work, 0, 2)


@inner_kernel
def greatest(work: Workspace, begin: int, end: int) -> View:
    divisor = align(work, begin, end, False)
    lower, upper, floor = -np.inf, -np.inf, -np.inf
    best = begin
    for term in range(begin, end):
        least, most = span(work.gates, load(work.terms, term))
        upper = max(upper, most)
        if least > lower:
            lower, best = least, term
    kept = begin
    for term in range(begin, end):
        view = load(work.terms, term)
        if term == best and view[1] == 0:
            floor = lower
        elif term == best or span(work.gates, view)[1] > lower:
            store(work.terms, kept, view)
            kept += 1
    if kept == begin:
        return 0, 0.0, lower, divisor
    if kept == begin + 1:
        gate, scale, offset, _ = view = load(work.terms, begin)
        if span(work.gates, view)[0] >= floor:
            return view
        if is_boolean(work.gates, gate):
            return two_valued(work, gate, max(floor, offset), max(floor, scale + offset), divisor)
    one, other = load(work.terms, begin), load(work.terms, kept - 1)
    if divisor and one[0] == other[0] and one[1] == -other[1]:  # as in abs(x): the greater is at least their mean
        lower = max(lower, np.ceil((one[2] + other[2]) / 2))
    draft_numerators(work, begin, kept)
    return drafted(work, MAX, floor, kept - begin, lower, upper, divisor)


@inner_kernel
def select(work: Workspace, index: View, begin: int, end: int) -> View:
    """The term at position ``index``."""
    if index[1] == 0:
        return load(work.terms, begin + int(index[2] / index[3]))
    first = load(work.terms, begin)
    alike = True
    for term in range(begin + 1, end):
        alike = alike and load(work.terms, term) == first
    if alike:
        return first
    restrict(work.gates, index, 0.0, end - begin - 1.0)
    divisor = align(work, begin, end, False)
    chooser = numerator(work, index)
    if end - begin == 2 and work.terms[begin].scale == 0 and work.terms[begin + 1].scale == 0:
        at_zero, at_one = work.terms[begin + (chooser & 1)].offset, work.terms[end - 1 - (chooser & 1)].offset
        if abs(at_one - at_zero) < np.inf:
            return two_valued(work, chooser >> 1, at_zero, at_one, divisor)
    restrict(work.gates, view_of(work.gates, chooser), 0.0, end - begin - 1.0)
    lower, upper = draft_numerators(work, begin, end)
    for term in range(begin, end):
        draft(work, 1 + term - begin, work.terms[term].gate, 1.0)
    draft(work, 0, chooser, 1.0)
    return drafted(work, SELECT, 0.0, 1 + end - begin, lower, upper, divisor)


@inner_kernel
def distinct(work: Workspace, begin: int, end: int) -> View:
    align(work, begin, end, False)
    _, scale, offset, _ = load(work.terms, begin)
    alike = scale != 0
    for term in range(begin, end):
        alike = alike and work.terms[term].scale == scale and work.terms[term].offset == offset
    for term in range(begin, end if alike else begin):  # a common scale and offset change no count
        work.terms[term].scale, work.terms[term].offset = 1.0, 0.0
    lower, upper = draft_numerators(work, begin, end)
    return drafted(work, DISTINCT, 0.0, end - begin, 1.0, min(end - begin, upper - lower + 1), 1.0)
