"""Building blocks of the operations. All work along the last axis, on NumPy arrays and on expression arrays."""

from collections.abc import Callable

import numpy as np

from softcfn.expressions import distinct_count, element
from softcfn.icn.operation import Array
from softcfn.icn.setting import Setting

MAX_THRESHOLDS = 12
_MAX_LEVELS = 256


def relate(a: Array, relation: str, b: Array) -> Array:
    if relation in ("==", "!="):
        return a == b if relation == "==" else a != b
    if relation in ("<", "<="):
        return a < b if relation == "<" else a <= b
    return a > b if relation == ">" else a >= b


def zeros(x: Array) -> Array:
    """A zero for each row, of the same kind as ``x``."""
    return x[..., 0] * 0


def places(n: int, where: str) -> Array:
    """A mask whose row i marks the positions that lie ``where`` from position i."""
    offset = np.arange(n) - np.arange(n)[:, None]
    return relate(offset, {"after": ">", "before": "<", "elsewhere": "!="}[where], 0)


def count_others(x: Array, relation: str, where: str, shift: int = 0) -> Array:
    """At each position i, how many positions j that lie ``where`` have ``x[j] relation x[i] + shift``."""
    target = x + shift if shift else x
    return (relate(x[..., None, :], relation, target[..., :, None]) & places(x.shape[-1], where)).sum(axis=-1)


def shifted(x: Array, by: int) -> tuple[Array, Array]:
    """``x[i + by]`` at each position i, and whether there is such a position. Where not, ``x[i]`` stands in."""
    positions = np.arange(x.shape[-1])
    exists = (positions + by >= 0) & (positions + by < len(positions))
    return x[..., np.where(exists, positions + by, positions)], exists


def window_sums(y: Array, width: int) -> Array:
    """The sum of each full window of a width between 1 and n."""
    starts = y.shape[-1] - width + 1
    total = y[..., :starts] * 1
    for offset in range(1, width):
        total = total + y[..., offset : offset + starts]
    return total


def pierce(flagged: Array, width: int) -> Array:
    """The fewest positions that touch every flagged window, where windows of this width start one apart."""
    picks: list[Array] = []
    total = zeros(flagged)
    for i in range(flagged.shape[-1]):
        pick = flagged[..., i]
        for earlier in picks[max(0, i - width + 1) :]:
            pick = pick & ~earlier
        picks.append(pick)
        total = total + pick
    return total


def chain_lengths(linked: Array, usable: Array = None) -> Array:
    """The length of the longest chain that ends at each position, where ``linked[..., j, i]`` lets j follow i < j."""
    lengths: list[Array] = []
    for j in range(linked.shape[-1]):
        if j:
            length = np.where(linked[..., j, :j], np.stack(lengths, axis=-1), 0).max(axis=-1) + 1
        else:
            length = zeros(linked[..., 0]) + 1
        lengths.append(length if usable is None else np.where(usable[..., j], length, 0))
    return np.stack(lengths, axis=-1)


def ascending(y: Array) -> Array:
    """Sorted entries. Expressions go through an odd-even transposition network."""
    if isinstance(y, np.ndarray):
        return np.sort(y, axis=-1)
    entries = [y[..., i] for i in range(y.shape[-1])]
    for sweep in range(len(entries)):
        for i in range(sweep % 2, len(entries) - 1, 2):
            entries[i : i + 2] = np.minimum(entries[i], entries[i + 1]), np.maximum(entries[i], entries[i + 1])
    return np.stack(entries, axis=-1)


def top_sums(y: Array, sizes: Array, ceiling: int) -> Array:
    """For each k in ``sizes``, the sum of the k largest entries, which all lie in 0..ceiling."""
    if isinstance(y, np.ndarray) or not 0 < ceiling <= max(64, 4 * y.shape[-1]):
        totals = ascending(y)[..., ::-1].cumsum(axis=-1)
        return totals[..., np.clip(sizes, 1, y.shape[-1]) - 1] * (sizes > 0)
    reaching = (y[..., None, :] >= np.arange(1, ceiling + 1)[:, None]).sum(axis=-1)  # level by level, with no sorting
    return np.minimum(reaching[..., None, :], np.maximum(sizes, 0)[:, None]).sum(axis=-1)


def fewest_changes(gap: Array, moves: Array, beyond: Callable[[int], Array]) -> Array:
    """How many entries must move to close a gap. ``moves`` lists the distances that an entry may be able to move.

    ``beyond(t)`` totals how much further than t the entries can move. Then k entries close at most ``k t + beyond(t)``,
    with equality if the k-th furthest can move t, so nothing needs sorting. Of more than ``MAX_THRESHOLDS`` distances
    only some are tried as t, and the result is a close lower bound.
    """
    distances = np.unique(np.maximum(moves, 1))
    tried = np.unique(np.linspace(0, len(distances) - 1, MAX_THRESHOLDS).round().astype(int))
    *thresholds, furthest = distances[tried].tolist()
    needed = [gap * 0, (gap + (furthest - 1)) // furthest]
    needed += [(gap - beyond(t) + (t - 1)) // t for t in thresholds]
    return np.stack(needed).max(axis=0)


def level_rows(s: Setting) -> Array:
    """Rows that show how far a transformation can move: each value throughout, and the two extremes in turn.

    Of a wide domain, some values are taken at even steps.
    """
    spread = [s.low + (s.high - s.low) * k // _MAX_LEVELS for k in range(_MAX_LEVELS + 1)] if s.d > _MAX_LEVELS else []
    pairs = [(value, value) for value in spread or s.values] + [(s.low, s.high), (s.high, s.low)]
    wide = max(-s.low, s.high) >= 2**24  # Python integers cannot overflow
    return np.array(pairs, dtype=object if wide else np.int64)[:, np.arange(s.n) % 2]


def most_within(starts: Array, ends: Array, width: int) -> Array:
    """The most spans that lie together in a stretch of this width."""
    first = starts[..., :, None]
    return ((starts[..., None, :] >= first) & (ends[..., None, :] <= first + width)).sum(axis=-1).max(axis=-1)


def group_members(groups: Array) -> Array:
    """One row per group, marking its positions."""
    return groups == np.unique(groups)[:, None]


def entry_for(x: Array, table: Array, first: int) -> Array:
    """The table's entry for each value, its first entry being for the value ``first``."""
    if isinstance(x, np.ndarray):
        return table[np.clip(x - first, 0, len(table) - 1).astype(np.intp)].astype(x.dtype)
    return element(table, x - first)


def occurrences(x: Array, s: Setting) -> Array:
    """One row per value, marking the positions that hold it. Some rows may be empty."""
    if s.narrow:
        return x[..., None, :] == s.values[:, None]
    return (x[..., None, :] == x[..., :, None]) & (count_others(x, "==", "before") == 0)[..., None]


def gathering_changes(marked: Array) -> Array:
    """The fewest marks to add or remove so that those left are consecutive."""
    before = inside = done = zeros(marked)
    for i in range(marked.shape[-1]):
        mark = marked[..., i]
        done = np.minimum(done, inside) + mark
        inside = np.minimum(inside, before) + ~mark
        before = before + mark
    return np.minimum(done, inside)


def path_changes(x: Array, values: Array, starts: Array, links: list[Array], ends: Array) -> Array:
    """The fewest changes that make ``x`` a walk over ``values``. Step i must be allowed by the matrix ``links[i]``,
    the list being repeated as needed. If there is no walk, every position counts."""
    n = x.shape[-1]
    live = np.flatnonzero(starts)
    cost = (x[..., :1] != values[live]) * 1
    for i in range(1, n):
        allowed = links[(i - 1) % len(links)][live].T
        live = np.flatnonzero(allowed.any(axis=1))
        if not live.size:
            return zeros(x) + n
        allowed = allowed[live]
        sources = np.where(allowed, np.arange(allowed.shape[1]), allowed.argmax(axis=1)[:, None])
        cost = cost[..., sources].min(axis=-1) + (x[..., i : i + 1] != values[live])
    return cost[..., np.flatnonzero(ends[live])].min(axis=-1) if ends[live].any() else zeros(x) + n


def pointed_at(x: Array, pointers: Array, origin: int) -> Array:
    """``x[pointer - origin]`` for each pointer, or ``origin - 1`` where it points outside."""
    hit = pointers[..., :, None] == np.arange(x.shape[-1]) + origin
    return np.where(hit, x[..., None, :] - (origin - 1), 0).sum(axis=-1) + (origin - 1)


def sequences_in(rows: Array, length: int) -> set[tuple[int, ...]]:
    """The sequences of neighbouring values that occur in a 2-D NumPy array."""
    starts = range(rows.shape[1] - length + 1)
    return {tuple(window) for start in starts for window in rows[:, start : start + length].tolist()}


def distinct(y: Array) -> Array:
    """The number of distinct entries."""
    if isinstance(y, np.ndarray) and y.shape[-1] <= 8:  # quicker than sorting short rows
        return sum(((y[..., :i] != y[..., i : i + 1]).all(axis=-1) for i in range(1, y.shape[-1])), zeros(y) + 1)
    if isinstance(y, np.ndarray):
        ordered = np.sort(y, axis=-1)
        return (ordered[..., 1:] != ordered[..., :-1]).sum(axis=-1) + 1
    return distinct_count(y, axis=-1)
