"""Operations on each position's own data: weights, limits, wished values, lags to a neighbour, and tables."""

from typing import Any

import numpy as np

from softcfn.icn.arguments import Members, Number, OwnValue, PerGap, PerPosition, PerValue, Word
from softcfn.icn.operation import Array, of_data
from softcfn.icn.primitives import chain_lengths, entry_for, path_changes, relate, zeros
from softcfn.icn.setting import Setting
from softcfn.icn.transformations import EQUALITY, RELATION

DATUM = PerPosition("p")  # an array, or one number for all positions
STEP = Word("x[i+1] - x[i]", "x[i] - x[i+1]", "abs(x[i+1] - x[i])", "x[i+1] + x[i]")


def _made(x: Array, sign: str, datum: Array) -> Array:
    if sign in ("+", "*"):
        return x + datum if sign == "+" else x * datum
    if sign == "%":
        return x % np.maximum(np.abs(datum), 1)
    return x - datum if sign == "-" else np.abs(x - datum)


def _step(a: Array, b: Array, form: str) -> Array:
    """One of the forms in ``STEP``, for neighbours a and b."""
    if form in ("x[i+1] - x[i]", "x[i] - x[i+1]"):
        return b - a if form == "x[i+1] - x[i]" else a - b
    return np.abs(b - a) if form.startswith("abs") else a + b


def _padded(x: Array, gaps: Array) -> Array:
    """An entry per gap as an entry per position, the last being 0."""
    return np.concatenate([gaps * 1, x[..., :1] * 0], axis=-1)


# The data themselves. Their products with other transformations make weighted sums and counts.


@of_data("transformation", "{0}", PerPosition(), ordered=False, effort=0)
def datum(x: Array, s: Setting, entries: Array) -> Array:
    return x * 0 + entries


@of_data("transformation", "{0}", PerGap(), ordered=False, effort=0)
def gap_datum(x: Array, s: Setting, entries: Array) -> Array:
    return _padded(x, x[..., 1:] * 0 + entries)


@of_data("transformation", "[{1} {0} {2}]", Word("==", "!=", ">"), PerPosition(), PerPosition(0, "p"), ordered=False)
def datum_is(x: Array, s: Setting, relation: str, entries: Array, other: Array) -> Array:
    return x * 0 + relate(entries, relation, other)


@of_data("transformation", "{0}", PerValue("x[i]"), effort=0)
def looked_up(x: Array, s: Setting, table: tuple[Array, int]) -> Array:
    return entry_for(x, *table)


@of_data("transformation", "[x[i] {0} {1}]", Word("in", "not in"), Members(), ordered=False)
def member(x: Array, s: Setting, relation: str, members: Array) -> Array:
    return relate((x[..., None] == members).any(axis=-1), "==", relation == "in")


# A value with its own data


@of_data("transformation", "(x[i] {0} {1})", Word("+", "-", "*", "%"), DATUM, effort=1.3)
def with_datum(x: Array, s: Setting, sign: str, entries: Array) -> Array:
    return _made(x, sign, entries)


@of_data("transformation", "abs(x[i] - {0})", DATUM, effort=1.3)
def deviation(x: Array, s: Setting, entries: Array) -> Array:
    return np.abs(x - entries)


@of_data("transformation", "[x[i] {0} {1}]", RELATION, OwnValue(), ordered=False)
def versus_datum(x: Array, s: Setting, relation: str, entries: Array) -> Array:
    return relate(x, relation, entries)


@of_data("transformation", "(how far x[i] {0} {1})", Word(">", "<"), DATUM, effort=1.3)
def past_datum(x: Array, s: Setting, relation: str, entries: Array) -> Array:
    return np.maximum(x - entries if relation == ">" else entries - x, 0)


@of_data(
    "transformation",
    "[x[i] {0} {1} {2} {3}]",
    *(Word("+", "-", "*", "%", "away from"), DATUM, Word(">", "<", "<=", "!="), DATUM),
    effort=3,
)
def made_versus(x: Array, s: Setting, sign: str, entries: Array, relation: str, limit: Array) -> Array:
    return relate(_made(x, sign, entries), relation, limit)


@of_data(
    "transformation",
    "(how far x[i] {0} {1} {2} {3})",
    Word("+", "*", "away from"),
    DATUM,
    Word(">", "<"),
    DATUM,
    effort=3,
)
def made_past(x: Array, s: Setting, sign: str, entries: Array, relation: str, limit: Array) -> Array:
    """Such as a task's tardiness: how far its start plus its length is past its due date."""
    gap = _made(x, sign, entries) - limit
    return np.maximum(gap if relation == ">" else -gap, 0)


@of_data("transformation", "[(x[i] - {0}) % {2} {1} 0]", PerPosition(), EQUALITY, Number(2, "p"), effort=3)
def congruent(x: Array, s: Setting, entries: Array, relation: str, divisor: int) -> Array:
    return relate((x - entries) % max(abs(divisor), 1), relation, 0)


@of_data("transformation", "[{0} {1} {2}]", PerValue("x[i]"), Word("<", ">", "!="), PerPosition(), effort=2)
def looked_up_versus(x: Array, s: Setting, table: tuple[Array, int], relation: str, entries: Array) -> Array:
    return relate(entry_for(x, *table), relation, entries)


# Neighbours, and partners that the data name


@of_data("transformation", "[{0} {1} {2}]", STEP, Word("<", ">", "!=", "=="), PerGap(), effort=2)
def step_versus(x: Array, s: Setting, form: str, relation: str, lags: Array) -> Array:
    return _padded(x, relate(_step(x[..., :-1], x[..., 1:], form), relation, lags))


@of_data("transformation", "[x[i] {0} x[{1}]]", RELATION, PerPosition(), ordered=False, effort=2)
def versus_partner(x: Array, s: Setting, relation: str, partners: Array) -> Array:
    """A position whose entry is itself, or no position, has no partner."""
    exists = (partners >= 0) & (partners < s.n) & (partners != np.arange(s.n))
    return relate(x, relation, x[..., partners * exists]) & exists


@of_data(
    "transformation",
    "[i starts {0} position {1}, with a lag {2} of {3}]",
    *(Word("too soon after", "too late for"), PerPosition(), DATUM, Word("the earlier", "the later")),
    effort=3,
)
def lag_broken(x: Array, s: Setting, side: str, partners: Array, lags: Array, owner: str) -> Array:
    own = np.arange(s.n)
    exists = (partners >= 0) & (partners < s.n) & (partners != own)
    first, second = (partners * exists, own) if side == "too soon after" else (own, partners * exists)
    lags = (own * 0 + lags)[first if owner == "the earlier" else second]
    return (x[..., first] + lags > x[..., second]) & exists


@of_data("aggregation", "count(neighbours a, b of {v} with a {0} b)", Word("==", ">", "<", ">=", "<="), effort=2)
def related_neighbours(y: Array, s: Setting, relation: str) -> Array:
    return relate(y[..., :-1], relation, y[..., 1:]).sum(axis=-1)


@of_data(
    "aggregation", "(n - longest_chain({v}, each {0} the next))", Word("<=", ">=", "<", ">"), effort=6, is_cost=True
)
def off_order(y: Array, s: Setting, relation: str) -> Array:
    return s.n - chain_lengths(relate(y[..., None, :], relation, y[..., :, None])).max(axis=-1)


def _off_stepped_chain(x: Array, s: Setting, steps: Array, falls: bool) -> Array:
    """The values outside a longest chain that can rise, or fall, by these steps and stay within the domain."""
    levels = np.concatenate([[0], np.cumsum(steps)]).astype(np.int64)
    low, high = (-s.high, -s.low) if falls else (s.low, s.high)
    levelled = (-x if falls else x) - levels
    usable = (levelled >= low - np.minimum.accumulate(levels)) & (
        levelled <= high - np.maximum.accumulate(levels[::-1])[::-1]
    )
    return s.n - chain_lengths(levelled[..., None, :] <= levelled[..., :, None], usable).max(axis=-1)


_CHANGES: dict[str, Any] = {"whole_row": True, "is_cost": True}


@of_data(
    "aggregation", "(n - longest_chain(x {0} by at least {1}))", Word("rises", "falls"), PerGap(), effort=4, **_CHANGES
)
def off_lagged_chain(x: Array, s: Setting, direction: str, lags: Array) -> Array:
    return _off_stepped_chain(x, s, lags, direction == "falls")


@of_data(
    "aggregation",
    "(n - longest_chain(x[i] {1} {2} {0}))",
    *(Word("never falls", "never rises", "rises", "falls"), Word("+", "-"), PerPosition()),
    effort=4,
    **_CHANGES,
)
def off_shifted_chain(x: Array, s: Setting, direction: str, sign: str, shifts: Array) -> Array:
    falls = direction in ("falls", "never rises")
    steps = np.diff(shifts) * (1 if falls == (sign == "+") else -1) + ("never" not in direction)
    return _off_stepped_chain(x, s, steps, falls)


@of_data(
    "aggregation",
    "changes_until({0} {1} {2} for all i)",
    *(STEP, Word("<=", ">=", "==", "!="), PerGap()),
    pairs_values=True,
    effort=6,
    **_CHANGES,
)
def changes_to_steps(x: Array, s: Setting, form: str, relation: str, lags: Array) -> Array:
    if s.n == 1:
        return zeros(x)
    made, anywhere = _step(s.values[:, None], s.values, form), np.ones(s.d, dtype=bool)
    return path_changes(x, s.values, anywhere, [relate(made, relation, lag) for lag in lags], anywhere)
