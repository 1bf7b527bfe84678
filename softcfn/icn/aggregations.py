"""Further aggregations of a transformed row, and comparisons with a bound that the search fits."""

import numpy as np

from softcfn.icn.arguments import Number, Word
from softcfn.icn.operation import Array, aggregation, comparison
from softcfn.icn.primitives import distinct, gathering_changes, pierce, window_sums, zeros
from softcfn.icn.setting import Setting

WIDTH = Number("p", 2, 3)
UNITS = ("1", "2", "3", "(d-1)", "infinity")


@aggregation("max({v})", name="max")
def largest(y: Array, s: Setting) -> Array:
    return y.max(axis=-1)


@aggregation("min({v})", name="min")
def smallest(y: Array, s: Setting) -> Array:
    return y.min(axis=-1)


@aggregation("range({v})", name="range", effort=2)
def extent(y: Array, s: Setting) -> Array:
    return y.max(axis=-1) - y.min(axis=-1)


@aggregation("{0}({v})", Word("first", "last"), effort=0)
def end(y: Array, s: Setting, which: str) -> Array:
    return y[..., 0 if which == "first" else -1]


@aggregation("first_nonzero({v})", effort=2)
def first_nonzero(y: Array, s: Setting) -> Array:
    found = y[..., -1]
    for i in range(s.n - 2, -1, -1):
        found = np.where(y[..., i] != 0, y[..., i], found)
    return found


@aggregation("distinct({v})", name="distinct", effort=2)
def distinct_entries(y: Array, s: Setting) -> Array:
    return distinct(y)


@aggregation("(sum({v}) % {0})", Number("p", 2, 3), effort=2)
def remainder(y: Array, s: Setting, divisor: int) -> Array:
    return y.sum(axis=-1) % max(abs(divisor), 1)


@aggregation("{0}_window_sum({v}, width {1})", Word("max", "min"), WIDTH, effort=2)
def window(y: Array, s: Setting, extreme: str, width: int) -> Array:
    sums = window_sums(y, min(max(width, 1), s.n))
    return sums.max(axis=-1) if extreme == "max" else sums.min(axis=-1)


@aggregation("count_apart({v}, {0})", Number("p", "p+1", 2, 3, 4), effort=2)
def count_apart(y: Array, s: Setting, width: int) -> Array:
    """The most positive entries that lie ``width`` apart: the fewest changes that touch every window they stand for."""
    return pierce(y > 0, width)


@aggregation("windows_to_fix(sum of {1} of {v} {0} {2})", Word(">", "<"), WIDTH, Number("p", 1, 2), effort=3)
def windows_to_fix(y: Array, s: Setting, relation: str, width: int, limit: int) -> Array:
    if not 1 <= width <= s.n:
        return zeros(y)
    sums = window_sums(y, width)
    return pierce(sums > limit if relation == ">" else sums < limit, width)


@aggregation("streaks_to_cut({v}, longer than {0})", Number("p", 1, 2, 3), effort=2)
def streaks_to_cut(y: Array, s: Setting, length: int) -> Array:
    width = max(length, 0) + 1
    return pierce(window_sums(y > 0, width) >= width, width) if width <= s.n else zeros(y)


@aggregation("removals_until(at most {1} of {v} in any {0})", Number("p", 3, 4), Number("p", 2), effort=3)
def removals_to_thin(y: Array, s: Setting, width: int, allowed: int) -> Array:
    """Keep each positive entry, from the left, unless its window is full."""
    marked, removed = y > 0, zeros(y)
    kept: list[Array] = []
    for i in range(s.n if 1 <= width <= s.n else 0):
        full = sum(kept[max(0, i - width + 1) :], zeros(y)) >= allowed
        kept.append(marked[..., i] & ~full)
        removed = removed + (marked[..., i] & full)
    return removed


@aggregation("streaks({v})", effort=2)
def streaks(y: Array, s: Setting) -> Array:
    marked = y > 0
    return (marked[..., 1:] & ~marked[..., :-1]).sum(axis=-1) + marked[..., 0]


def _short_streaks(y: Array, length: int, starts: range) -> Array:
    marked, total = y > 0, zeros(y)
    for i in starts:
        begins = marked[..., i] & ~marked[..., i - 1] if i else marked[..., i]
        total = total + (begins & ~marked[..., i : i + max(length, 1)].all(axis=-1))
    return total


@aggregation("short_streaks({v}, under {0})", WIDTH, effort=2)
def short_streaks(y: Array, s: Setting, length: int) -> Array:
    return _short_streaks(np.concatenate([y, y[..., :1] * 0], axis=-1), length, range(s.n))


@aggregation("short_inner_streaks({v}, under {0})", WIDTH, effort=2.2)
def short_inner_streaks(y: Array, s: Setting, length: int) -> Array:
    """A streak that touches an end of the row may go on beyond it, and does not count."""
    return _short_streaks(y, length, range(1, s.n))


@aggregation("changes_to_gather({v})", effort=3)
def changes_to_gather(y: Array, s: Setting) -> Array:
    return gathering_changes(y > 0)


@aggregation("min_prefix_sum({v})", effort=2)
def lowest_prefix(y: Array, s: Setting) -> Array:
    return y.cumsum(axis=-1).min(axis=-1)


@aggregation("changes_until(positives of {v} follow {0})", Word("negatives", "the rest"), effort=3)
def changes_to_split(y: Array, s: Setting, others: str) -> Array:
    early = y < 0 if others == "negatives" else y <= 0
    return early.sum(axis=-1) + np.minimum(((y > 0) * 1 - early).cumsum(axis=-1).min(axis=-1), 0)


def in_units(gap: Array, s: Setting, unit: str) -> Array:
    """How many changes close a gap, if each is worth one unit."""
    if unit == "infinity":
        return (gap > 0) * 1
    size = max(s.d - 1, 1) if unit == "(d-1)" else int(unit)
    return gap if size == 1 else (gap + (size - 1)) // size


@comparison("excess({v} over {0}) in steps of {1}", Number(), Word(*UNITS))
def above(v: Array, s: Setting, bound: int, unit: str) -> Array:
    return in_units(np.maximum(v - bound, 0), s, unit)


@comparison("shortfall({v} under {0}) in steps of {1}", Number(), Word(*UNITS))
def below(v: Array, s: Setting, bound: int, unit: str) -> Array:
    return in_units(np.maximum(bound - v, 0), s, unit)


@comparison("distance({v} from {0}) in steps of {1}", Number(), Word(*UNITS), effort=2)
def away(v: Array, s: Setting, target: int, unit: str) -> Array:
    return in_units(np.abs(v - target), s, unit)


@comparison("[{v} == {0}]", Number("p", "n", 0, 1, 2), effort=2)
def equals(v: Array, s: Setting, target: int) -> Array:
    return (v == target) * 1
