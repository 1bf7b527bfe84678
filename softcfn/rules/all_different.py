"""No value occurs twice."""

import heapq
from collections.abc import Iterable
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Kind, Labels, distinct_count, maximum
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import AND, Flags, Floats
from softcfn.rules.base import WIDEST_COUNTED, Expansion, GlobalRule, domain_of, grouped, listed
from softcfn.rules.tasks import Meetings, per_pair


def all_different(x: Any, axis: Axis = None, *, ignore: Iterable[Any] = ()) -> GlobalRule:
    """No value occurs twice, except the values or labels in ``ignore``."""
    rule = GlobalRule(_all_different, x, axis, _surplus, ignore=listed(ignore))
    rule.overfull = _overfull
    return rule


def _surplus(x: Expr, ignore: tuple[Any, ...]) -> Expr:
    """How many elements repeat an earlier one. Over one domain that is the Hamming cost."""
    repeats = x.shape[-1] - distinct_count(x)
    if not ignore:
        return repeats
    domain = domain_of(x)
    if isinstance(x, Labels):
        x.label_set.codes(list(ignore))  # raises for an unknown label
    if (len(domain) > WIDEST_COUNTED and not isinstance(x, Labels)) or x.kind is Kind.REAL:
        return repeats - _repeats_of(x, dict.fromkeys(ignore))
    return _repeats_of(x, [value for value in domain if value not in ignore])


def _repeats_of(x: Expr, values: Iterable[Any]) -> Expr:
    return maximum((x[..., None] == list(values)).sum(-2) - 1, 0).sum(-1)


def _all_different(x: Expr, ignore: tuple[Any, ...]) -> Expr:
    return _surplus(x, ignore) <= 0


def _overfull(x: Expr, ignore: tuple[Any, ...]) -> Flags:
    """The rows whose bounds leave too few values."""
    crowded = np.zeros(x.shape[:-1], bool)
    if x.kind is not Kind.REAL:
        lower, upper = (x.codes if isinstance(x, Labels) else x).bounds()
        exempt = np.zeros(x.shape, bool)
        for value in x.label_set.codes(list(ignore)) if isinstance(x, Labels) else ignore:
            exempt |= (lower <= value) & (value <= upper)
        for row in np.ndindex(crowded.shape):
            crowded[row] = not _has_room(lower[row][~exempt[row]], upper[row][~exempt[row]])
    return crowded


def _has_room(lower: Floats, upper: Floats) -> bool:
    """Whether each range can have a value of its own: each value goes to the open range that ends first."""
    waiting = sorted(zip(lower.tolist(), upper.tolist(), strict=True), reverse=True)
    open_ends: list[float] = []
    value = -np.inf
    while waiting or open_ends:
        value = value + 1 if open_ends else waiting[-1][0]
        while waiting and waiting[-1][0] <= value:
            heapq.heappush(open_ends, waiting.pop()[1])
        if heapq.heappop(open_ends) < value:
            return False
    return True


def expand_distinct_count(lower: Floats, upper: Floats) -> Expansion:
    """The elements that differ from all those before them."""
    meetings = Meetings(lower, upper + 1, np.ones(len(lower), bool))

    def state(x: Expr) -> Expr:
        earlier, later = meetings.pairs()
        return grouped(AND, per_pair(lambda one, other: x[one] != x[other], earlier, later), later, len(x)).sum()

    return Expansion(2 * meetings.count + len(lower), state)
