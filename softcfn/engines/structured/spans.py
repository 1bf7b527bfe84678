"""The cheapest choice of spans that do not overlap, or do not cross, by weighted interval scheduling."""

from typing import NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.kinds import Floats, Ints


class _Spans(NamedTuple):
    starts: Ints
    ends: Ints
    gains: Floats  # of being present; with nesting, it comes to include the best choice inside the span
    order: Ints  # the spans that gain, by their ends
    earlier: Ints  # per place in that order, how many spans end before its span starts
    totals: Floats  # per place, the best gain of the spans before it


@inner_kernel
def _conflict(spans: _Spans, one: int, other: int, may_nest: bool) -> bool:
    start, end, other_start, other_end = spans.starts[one], spans.ends[one], spans.starts[other], spans.ends[other]
    is_nested = (start <= other_start and other_end <= end) or (other_start <= start and end <= other_end)
    return one != other and start < other_end and other_start < end and not (may_nest and is_nested)


@inner_kernel
def _sort(spans: _Spans, count: int, may_nest: bool) -> None:
    """By Shell's method. Of two spans with one end, the inner comes first if they may nest, and else last."""
    order, gap = spans.order, count
    while gap > 1:
        gap = gap // 3 + 1 if gap > 2 else 1
        for place in range(gap, count):
            span, hole = order[place], place
            while hole >= gap:
                later, inner = spans.ends[order[hole - gap]] - spans.ends[span], spans.starts[order[hole - gap]]
                if later < 0 or (later == 0 and (inner - spans.starts[span]) * (1 if may_nest else -1) >= 0):
                    break
                order[hole], hole = order[hole - gap], hole - gap
            order[hole] = span


@inner_kernel
def _schedule(spans: _Spans, first: int, last: int, start: int, adds_inside: bool) -> None:
    """Fill in the totals over the places ``first:last``, with the spans that begin at ``start`` or later."""
    totals = spans.totals
    totals[first] = 0.0
    for place in range(first, last):
        span, totals[place + 1] = spans.order[place], totals[place]
        if adds_inside and spans.starts[span] == start:
            spans.gains[span] += totals[place]
        if spans.starts[span] >= start:
            totals[place + 1] = max(totals[place], totals[max(spans.earlier[place], first)] + spans.gains[span])


@inner_kernel
def cheapest_spans(
    count: int, may_nest: bool, costs: Floats, present: Ints, reals: Floats, room: Ints, halt: Ints
) -> bool:
    """Fill in ``present``, where ``costs[2 * i + 1]`` is that of span i if present. False if there is no choice.

    ``room`` begins with the starts and then the ends. It needs 5 n + 1 cells, and ``reals`` 2 n + 1.
    """
    spans = _Spans(room, room[count:], reals, room[2 * count :], room[3 * count :], reals[count:])
    starts, gains, order, stack = spans.starts, spans.gains, spans.order, room[4 * count :]
    for span in range(count):
        gains[span], present[span] = costs[2 * span] - costs[2 * span + 1], 0
    size = 0
    for span in range(count):  # a span that must be present rules out its rivals
        if gains[span] != gains[span] or (halt[0] and gains[span] == np.inf):
            return False
        for other in range(count if gains[span] == np.inf else 0):
            if _conflict(spans, span, other, may_nest):
                if gains[other] == np.inf:
                    return False
                gains[other] = 0.0 if gains[other] > 0 else gains[other]
    for span in range(count):
        if gains[span] == np.inf or (gains[span] > 0 and may_nest and starts[span] == spans.ends[span]):
            present[span] = 1
        elif gains[span] > 0:
            order[size], size = span, size + 1
    _sort(spans, size, may_nest)
    earliest, latest = 2**62, -(2**62)
    for place in range(size):
        start, low, high = starts[order[place]], 0, place
        earliest, latest = min(earliest, start), max(latest, start)
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if spans.ends[order[middle]] <= start else (low, middle)
        spans.earlier[place] = low
    while may_nest and latest >= earliest:  # what lies inside the spans of each start, from the latest start back
        first, last, following = 0, 0, -(2**62)
        for place in range(size):
            if starts[order[place]] == latest:
                first, last = spans.earlier[place], place + 1
            elif starts[order[place]] < latest:
                following = max(following, starts[order[place]])
        _schedule(spans, first, last, latest, True)
        latest = following
        if halt[0]:
            return False
    stack[0], top = size, 1  # chosen spans whose insides are still to be chosen; ``size`` stands for the whole
    while top:
        top -= 1
        place = stack[top]
        first, start = (0, earliest) if place == size else (spans.earlier[place], starts[order[place]])
        _schedule(spans, first, place, start, False)
        while place > first:
            place -= 1
            if spans.totals[place + 1] > spans.totals[place]:
                present[order[place]], stack[top] = 1, place
                place, top = spans.earlier[place], top + may_nest
    return True
