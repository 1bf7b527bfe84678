"""Aggregations of the values themselves. Most count the fewest changes that give the row some generic shape."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from softcfn.icn.arguments import Number, Patterns, Value, Word
from softcfn.icn.operation import Array, aggregation
from softcfn.icn.primitives import (
    ascending,
    chain_lengths,
    distinct,
    gathering_changes,
    occurrences,
    path_changes,
    relate,
    sequences_in,
    top_sums,
    window_sums,
    zeros,
)
from softcfn.icn.setting import Setting, quantity
from softcfn.icn.transformations import WEIGHTS, weights

MAX_PATTERN_VALUES = 64


@aggregation("distinct(x)", whole_row=True, ordered=False)
def values_used(x: Array, s: Setting) -> Array:
    return distinct(x)


# Longest chains


@aggregation(
    "(n - longest_chain(x {0} by at least {1}))",
    Word("rises", "falls", "rises or falls"),
    Number(0, "p", 1, 2),
    whole_row=True,
    effort=4,
)
def off_chain(x: Array, s: Setting, direction: str, step: int) -> Array:
    """A chain must leave room, within the domain, for the positions that it skips."""
    ways = np.stack([row for word, row in (("rises", x), ("falls", x[..., ::-1])) if word in direction], axis=-2)
    levelled = ways - step * np.arange(s.n)
    usable = (levelled >= s.low) & (levelled <= s.high - step * (s.n - 1)) if step > 0 else None
    return s.n - chain_lengths(levelled[..., None, :] <= levelled[..., :, None], usable).max(axis=-1).max(axis=-1)


@aggregation("(n - longest_chain(x moves by at most {0}))", Number("p", "p-1", 1, 2, 3), whole_row=True, effort=4)
def off_smooth_chain(x: Array, s: Setting, step: int) -> Array:
    reach = step * (np.arange(s.n)[:, None] - np.arange(s.n))
    change = x[..., :, None] - x[..., None, :]
    return s.n - chain_lengths((change <= reach) & (change >= -reach)).max(axis=-1)


@aggregation(
    "(n - most values with at most {1} in any stretch of {0})",
    *(Number("p", "p+1", 2, 3), Number(1, "p", 2, 3)),
    whole_row=True,
    effort=4,
)
def off_sparse_chain(x: Array, s: Setting, length: int, capacity: int) -> Array:
    """Keep values greedily, from the least up. At a capacity of 1 they make a longest chain of such steps."""
    if length <= 0 or not 0 < capacity < s.n:
        return zeros(x) + (s.n if length > 0 >= capacity else 0)
    if s.narrow:  # value by value, which needs no sorting
        frequencies = (x[..., None, :] == np.arange(s.low, s.high + 1)[:, None]).sum(axis=-1)
        kept = [zeros(x)]
        for i in range(s.high - s.low + 1):
            kept.append(np.minimum(kept[-1] + frequencies[..., i], kept[max(i + 1 - length, 0)] + capacity))
        return s.n - kept[-1]
    ordered, dropped = ascending(x), zeros(x)
    latest = [ordered[..., i] for i in range(capacity)]
    for i in range(capacity, s.n):
        close = ordered[..., i] < latest[0] + length
        latest = [np.where(close, old, new) for old, new in zip(latest, [*latest[1:], ordered[..., i]], strict=True)]
        dropped = dropped + close
    return dropped


@aggregation("(n - longest_chain(x changes only to a new value))", whole_row=True, ordered=False, effort=5)
def off_block_chain(x: Array, s: Setting) -> Array:
    """The better of reading forwards and backwards."""
    marks = occurrences(x, s)
    marks = np.stack([marks, marks[..., ::-1]], axis=-3)
    seen, kept = marks[..., 0], marks[..., 0] * 1
    for i in range(1, s.n):
        kept = np.where(seen, kept, kept.max(axis=-1)[..., None]) + marks[..., i]
        seen = seen | marks[..., i]
    return s.n - kept.max(axis=-1).max(axis=-1)


# Value frequencies and runs


@aggregation(
    "(n - total frequency of the {0} commonest values)",
    Number("p", "p-1", 1, 2, 3),
    whole_row=True,
    ordered=False,
    effort=3,
)
def off_commonest(x: Array, s: Setting, kept: int) -> Array:
    frequencies = occurrences(x, s).sum(axis=-1)
    return s.n - (frequencies.max(axis=-1) if kept == 1 else top_sums(frequencies, np.array([kept]), s.n)[..., 0])


@aggregation(
    "(n - total frequency of {1} and the {0} commonest other values)",
    *(Number("p", 1, 2), Value()),
    whole_row=True,
    ordered=False,
    effort=5,
)
def off_commonest_besides(x: Array, s: Setting, kept: int, value: int) -> Array:
    frequencies = (occurrences(x, s) & (x != value)[..., None, :]).sum(axis=-1)
    return (x != value).sum(axis=-1) - top_sums(frequencies, np.array([kept]), s.n)[..., 0]


@aggregation("(n - most values within a range of {0})", Number("p", "p-1", 1, 2, 3), whole_row=True, effort=3)
def off_densest_range(x: Array, s: Setting, width: int) -> Array:
    starts = s.values[:, None] if s.narrow else x[..., :, None]
    return s.n - ((x[..., None, :] >= starts) & (x[..., None, :] <= starts + width)).sum(axis=-1).max(axis=-1)


@aggregation("#(values from {0} to {1} that x lacks)", Value(), Number("p", "n", "n-1"), whole_row=True, effort=2)
def values_lacking(x: Array, s: Setting, first: int, last: int) -> Array:
    inside = (x >= first) & (x <= last)
    padded = np.concatenate([np.where(inside, x, first - 1), x[..., :1] * 0 + (first - 1)], axis=-1)
    return max(last - first + 1, 0) + 1 - distinct(padded)


@aggregation("(runs(x) - distinct(x))", whole_row=True, ordered=False)
def extra_runs(x: Array, s: Setting) -> Array:
    return (x[..., 1:] != x[..., :-1]).sum(axis=-1) + 1 - distinct(x)


@aggregation("sum(changes_to_gather(x == value) for each value)", whole_row=True, ordered=False, effort=4)
def scatter(x: Array, s: Setting) -> Array:
    return gathering_changes(occurrences(x, s)).sum(axis=-1)


@aggregation("changes_until(at most {0} runs)", Number("p", "p+1", 2, 3), whole_row=True, ordered=False, effort=5)
def changes_to_runs(x: Array, s: Setting, runs: int) -> Array:
    if not 0 < runs < s.n:
        return zeros(x) + (s.n if runs <= 0 else 0)
    marks = occurrences(x, s)
    kept = [marks[..., 0] * 1] * runs  # by number of runs, then by the last run's value
    for i in range(1, s.n):
        switched = [np.maximum(kept[k], kept[k - 1].max(axis=-1)[..., None]) for k in range(1, runs)]
        kept = [best + marks[..., i] for best in (kept[0], *switched)]
    return s.n - kept[-1].max(axis=-1)


@aggregation("changes_until(all runs last at least {0})", Number("p", 2, 3), whole_row=True, ordered=False, effort=5)
def changes_to_long_runs(x: Array, s: Setting, length: int) -> Array:
    if not 1 < length <= s.n:
        return zeros(x) + (s.n if length > s.n else 0)
    marks = occurrences(x, s)
    opening = window_sums(marks, length)
    kept = [opening[..., 0]]  # by where the last run ends, then by its value
    for start in range(1, s.n - length + 1):
        best = kept[-1] + marks[..., start + length - 1]
        if start >= length:
            best = np.maximum(best, kept[start - length].max(axis=-1)[..., None] + opening[..., start])
        kept.append(best)
    return s.n - kept[-1].max(axis=-1)


# Fewest changes to close a gap


def _sum_bounds(solutions: Array, s: Setting) -> Iterator[tuple[Any, ...]]:
    for pattern in WEIGHTS:
        sums = solutions @ weights(s.n, pattern)
        for relation, bound in (("<=", sums.max()), (">=", sums.min()), ("==", sums[0])):
            mean = round(int(bound) / s.n)
            for base in ("", "n", f"{mean or 1}*n") if s.parameter is None else ("", "p", "n*p"):
                if relation != "==" or sums.min() == sums.max():
                    yield pattern, relation, quantity(base, int(bound) - s.resolve(base or 0))
            if relation != "==" or sums.min() == sums.max():
                yield from ((pattern, relation, base) for base in ("p", "n*p") if s.parameter is not None)


@aggregation(
    "changes_until(sum(weight({0}) * x[i]) {1} {2})",
    *(Word(*WEIGHTS), Word("<=", ">=", "=="), Number()),
    whole_row=True,
    effort=4,
    fit=_sum_bounds,
)
def changes_to_sum(x: Array, s: Setting, pattern: str, relation: str, target: int) -> Array:
    """Change first the variables that can move the sum furthest."""
    w = weights(s.n, pattern)
    parts, least, most = x * w, np.minimum(w * s.low, w * s.high), np.maximum(w * s.low, w * s.high)
    excess, changes = parts.sum(axis=-1)[..., None] - target, zeros(x)
    for skipped, room, gap in ((">=", parts - least, excess), ("<=", most - parts, -excess)):
        if relation != skipped:
            changes = changes + (top_sums(room, np.arange(s.n), int((most - least).max())) < gap).sum(axis=-1)
    return changes


# Fewest changes until all neighbours a, b are related


def _linked(x: Array, s: Setting, *links: Array) -> Array:
    anywhere = np.ones(s.d, dtype=bool)
    return path_changes(x, s.values, anywhere, list(links), anywhere)


@aggregation(
    "changes_until({0} {1} {2} for all neighbours a, b)",
    *(Word("abs(b - a)", "b - a", "a + b", "(a + b) % 2"), Word("==", "!=", "<=", ">="), Number("p", 1, 2)),
    whole_row=True,
    pairs_values=True,
    effort=6,
)
def changes_to_neighbours(x: Array, s: Setting, form: str, relation: str, target: int) -> Array:
    a, b = s.values[:, None], s.values
    made = {"abs(b - a)": np.abs(b - a), "b - a": b - a, "a + b": a + b, "(a + b) % 2": (a + b) % 2}[form]
    return _linked(x, s, relate(made, relation, target))


@aggregation(
    "changes_until(x zigzags, starting with {0})",
    Word("<", ">", "<=", ">=", "either"),
    whole_row=True,
    pairs_values=True,
    effort=6,
)
def changes_to_zigzag(x: Array, s: Setting, start: str) -> Array:
    link = relate(s.values[:, None], "<" if start == "either" else start, s.values)
    changes = _linked(x, s, link, link.T)
    return np.minimum(changes, _linked(x, s, link.T, link)) if start == "either" else changes


def _unseen_patterns(solutions: Array, s: Setting) -> Iterator[tuple[Any, ...]]:
    if s.d > MAX_PATTERN_VALUES:
        return
    used = np.unique(solutions).tolist()
    pairs = sequences_in(solutions, 2)
    if solutions[:, 1:].size < 3 * len(pairs):
        return  # too few solutions to tell a forbidden pair from a rare one
    unseen: list[tuple[int, ...]] = [(a,) for a in s.values.tolist() if a not in used]
    unseen += [(a, b) for a in used for b in used if (a, b) not in pairs]
    firsts, lasts = (tuple((a,) for a in used if a not in solutions[:, i]) for i in (0, -1))
    yield tuple(unseen), firsts, lasts
    yield tuple(unseen), (), ()


@aggregation(
    "changes_until(x avoids {0}, starts outside {1} and ends outside {2})",
    *[Patterns()] * 3,
    whole_row=True,
    ordered=False,
    pairs_values=True,
    effort=7,
    fit=_unseen_patterns,
)
def changes_to_avoid(x: Array, s: Setting, patterns: Any, firsts: Any, lasts: Any) -> Array:
    """Patterns are single values and pairs of neighbours. The search lists those that no solution shows."""
    values = s.values.tolist()
    banned = set(patterns)
    link = np.array([[not {(a,), (b,), (a, b)} & banned for b in values] for a in values])
    starts, ends = (np.array([(a,) not in banned and (a,) not in edge for a in values]) for edge in (firsts, lasts))
    return path_changes(x, s.values, starts, [link], ends)
