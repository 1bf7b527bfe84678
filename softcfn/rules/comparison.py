"""Rules that compare the elements of an array with each other."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Labels, distinct_count, maximum, stack, where
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import AND, Floats
from softcfn.rules.base import Expansion, GlobalRule, grouped
from softcfn.rules.tasks import Meetings

_WIDEST_COUNTED = 256


def all_different(x: Any, axis: Axis = None, *, ignore: Iterable[Any] = ()) -> GlobalRule:
    """No value occurs twice, except the values or labels in ``ignore``."""
    return GlobalRule(_all_different, x, axis, _all_different_hamming, ignore=listed(ignore))


def listed(values: Any) -> tuple[Any, ...]:
    """One label or several, as a tuple."""
    return (values,) if isinstance(values, str) or not isinstance(values, Iterable) else tuple(values)


def domain_of(x: Expr) -> Any:
    """The labels of an array, or a range that holds all its values."""
    if isinstance(x, Labels):
        return x.labels
    lower, upper = x.bounds()
    return range(int(lower.min()), int(upper.max()) + 1) if x.size else range(0)


def _surplus(x: Expr, ignore: tuple[Any, ...]) -> Expr:
    """How many elements repeat an earlier one."""
    repeats = x.shape[-1] - distinct_count(x)
    if not ignore:
        return repeats
    domain = domain_of(x)
    if isinstance(x, Labels):
        x.label_set.codes(list(ignore))  # raises for an unknown label
    if (len(domain) > _WIDEST_COUNTED and not isinstance(x, Labels)) or x.kind.name == "REAL":
        return repeats - _repeats_of(x, dict.fromkeys(ignore))
    return _repeats_of(x, [value for value in domain if value not in ignore])


def _repeats_of(x: Expr, values: Iterable[Any]) -> Expr:
    return maximum((x[..., None] == list(values)).sum(-2) - 1, 0).sum(-1)


def _all_different(x: Expr, ignore: tuple[Any, ...]) -> Expr:
    return _surplus(x, ignore) <= 0


def _all_different_hamming(x: Expr, ignore: tuple[Any, ...]) -> Expr | None:
    domain = domain_of(x)
    has_room = len(domain) >= x.shape[-1] or any(value in domain for value in ignore)
    return _surplus(x, ignore) if has_room else None


def all_equal(x: Any, axis: Axis = None) -> GlobalRule:
    """Every element has the same value."""
    return GlobalRule(_all_equal, x, axis, _all_equal_hamming)


def _all_equal(x: Expr) -> Expr:
    return (x[..., :-1] == x[..., 1:]).all(-1)


def _all_equal_hamming(x: Expr) -> Expr:
    domain = domain_of(x)
    candidates = list(domain) if len(domain) <= _WIDEST_COUNTED else x[..., None, :]
    return x.shape[-1] - (x[..., None] == candidates).sum(-2).max(-1)


def ordered(x: Any, axis: Axis = None, *, strict: bool = False, descending: bool = False) -> GlobalRule:
    """The values never fall, or never rise if ``descending``. Labels that are not numbers go by their listed order."""
    return GlobalRule(_ordered, x, axis, _ordered_hamming, strict=strict, descending=descending)


def _rising(x: Expr, descending: bool) -> Expr:
    ranks = x.codes if isinstance(x, Labels) and x.label_set.array.dtype.kind not in "if" else x
    return ranks[..., ::-1] if descending else ranks


def _ordered(x: Expr, strict: bool, descending: bool) -> Expr:
    x = _rising(x, descending)
    return (x[..., :-1] < x[..., 1:] if strict else x[..., :-1] <= x[..., 1:]).all(-1)


def _ordered_hamming(x: Expr, strict: bool, descending: bool) -> Expr | None:
    """All but a longest non-decreasing subsequence must change."""
    if strict:
        return None
    x, length = _rising(x, descending), x.shape[-1]
    longest: list[Any] = [np.ones_like(x[..., 0] + 0)]
    for end in range(1, length):
        longest.append(1 + where(x[..., :end] <= x[..., end, None], stack(longest, -1), 0).max(-1))
    return length - stack(longest, -1).max(-1)


def expand_distinct_count(lower: Floats, upper: Floats) -> Expansion:
    """The elements that differ from all those before them."""
    meetings = Meetings(lower, upper + 1, np.ones(len(lower), bool))

    def state(x: Expr) -> Expr:
        earlier, later = meetings.pairs()
        return grouped(AND, x[earlier] != x[later], later, len(x)).sum()

    return Expansion(2 * meetings.count + len(lower), state)
