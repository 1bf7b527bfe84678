"""Bounds on sums over the whole row, its windows, its prefixes or its groups, and grades of how far they are broken.

"The largest window sum is at most b" states a rule, but its excess sees only the worst window. The operations that
``grades`` such a statement see every window. The search does not try them on their own: it finds the statement, and
then fills in their arguments, which are the statement's, a relation and the bound. For each kind of statement the
plain amount comes first, and the count of changes last.
"""

from collections.abc import Callable

import numpy as np

from softcfn.icn.aggregations import WIDTH
from softcfn.icn.arguments import Number, PerPosition, Word
from softcfn.icn.operation import Array, aggregation, of_data
from softcfn.icn.primitives import fewest_changes, group_members, most_within, window_sums, zeros
from softcfn.icn.setting import Setting

EXTREME = Word("max", "min")
BOUND = (Word("at most", "at least", "exactly"), Number())
_OFFSET = PerPosition(0)


def _extreme(sums: Array, extreme: str) -> Array:
    return sums.max(axis=-1) if extreme == "max" else sums.min(axis=-1)


def _group_sums(y: Array, groups: Array) -> Array:
    return np.stack([y[..., np.flatnonzero(members)].sum(axis=-1) for members in group_members(groups)], axis=-1)


def _excess(sums: Array, relation: str, bound: Array) -> Array:
    if relation == "exactly":
        return np.abs(sums - bound)
    return np.maximum(sums - bound if relation == "at most" else bound - sums, 0)


def _changes(y: Array, s: Setting, sums_of: Callable[[Array], Array], relation: str, bound: Array) -> Array:
    """The fewest changes that bring each of some sums within the bound. ``s.reach`` tells how far an entry can move."""
    least, most = s.reach.min(axis=0), s.reach.max(axis=0)
    gap = sums_of(y) - bound
    down = up = gap * 0
    if relation != "at least":
        down = fewest_changes(gap, s.reach - least, lambda t: sums_of(np.maximum(y - (least + t), 0)))
    if relation != "at most":
        up = fewest_changes(-gap, most - s.reach, lambda t: sums_of(np.maximum((most - t) - y, 0)))
    return down + up


@of_data("aggregation", "{0}_prefix_sum({v}, less {1})", EXTREME, _OFFSET, effort=1.7)
def prefix_sum(y: Array, s: Setting, extreme: str, offsets: Array) -> Array:
    return _extreme(y.cumsum(axis=-1) - offsets, extreme)


@of_data("aggregation", "{0}_group_sum({v}, groups {1})", EXTREME, PerPosition(), effort=2)
def group_sum(y: Array, s: Setting, extreme: str, groups: Array) -> Array:
    return _extreme(_group_sums(y, groups), extreme)


@aggregation("(how far sum({v}) is from {0} {1})", *BOUND, grades=("sum",))
def total_excess(y: Array, s: Setting, relation: str, bound: int) -> Array:
    return _excess(y.sum(axis=-1), relation, bound)


@aggregation("changes_until(sum({v}) is {0} {1})", *BOUND, grades=("sum",), uses_reach=True, effort=4)
def changes_to_total(y: Array, s: Setting, relation: str, bound: int) -> Array:
    return _changes(y, s, lambda entries: entries.sum(axis=-1), relation, bound)


@aggregation("sum(how far {v} is from {0} {1})", *BOUND, grades=("max", "min"))
def entry_excess(y: Array, s: Setting, relation: str, bound: int) -> Array:
    return _excess(y, relation, bound).sum(axis=-1)


@aggregation("count({v} is not {0} {1})", *BOUND, grades=("max", "min"))
def entries_beyond(y: Array, s: Setting, relation: str, bound: int) -> Array:
    return (_excess(y, relation, bound) > 0).sum(axis=-1)


@aggregation("(n - most entries of {v} with a range of {0} {1})", *BOUND, grades=("range",), effort=4)
def off_range(y: Array, s: Setting, relation: str, bound: int) -> Array:
    """Only an upper bound can take more than a change or two to meet."""
    if relation != "at most":
        return _excess(y.max(axis=-1) - y.min(axis=-1), relation, bound)
    return s.n - most_within(y, y, bound)


@aggregation("sum(how far each window sum of {v}, width {0}, is from {1} {2})", WIDTH, *BOUND, grades=("window",))
def window_excess(y: Array, s: Setting, width: int, relation: str, bound: int) -> Array:
    return _excess(window_sums(y, min(max(width, 1), s.n)), relation, bound).sum(axis=-1)


@aggregation(
    "changes_until(each window sum of {v}, width {0}, is {1} {2})",
    *(WIDTH, *BOUND),
    grades=("window",),
    uses_reach=True,
    effort=4,
)
def changes_to_windows(y: Array, s: Setting, width: int, relation: str, bound: int) -> Array:
    """From the left, each window gets the changes that it still lacks at its end, where they serve most others."""
    width = min(max(width, 1), s.n)
    needed = _changes(y, s, lambda entries: window_sums(entries, width), relation, bound)
    made: list[Array] = []
    for i in range(s.n - width + 1):
        made.append(np.maximum(needed[..., i] - sum(made[max(0, i - width + 1) :], zeros(y)), 0))
    return np.stack(made, axis=-1).sum(axis=-1)


@aggregation(
    "changes_until(each prefix sum of {v}, less {0}, is {1} {2})",
    *(_OFFSET, *BOUND),
    grades=("prefix_sum",),
    needs_data=True,
    uses_reach=True,
    effort=4,
)
def changes_to_prefixes(y: Array, s: Setting, offsets: Array, relation: str, bound: int) -> Array:
    return _changes(y, s, lambda entries: entries.cumsum(axis=-1), relation, offsets + bound).max(axis=-1)


@aggregation(
    "changes_until(each group sum of {v}, groups {0}, is {1} {2})",
    *(PerPosition(), *BOUND),
    grades=("group_sum",),
    needs_data=True,
    uses_reach=True,
    effort=4,
)
def changes_to_groups(y: Array, s: Setting, groups: Array, relation: str, bound: int) -> Array:
    return _changes(y, s, lambda entries: _group_sums(entries, groups), relation, bound).sum(axis=-1)
