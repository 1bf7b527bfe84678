"""Transformations that compare a position with a value or with another position."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from softcfn.icn.arguments import Number, Patterns, Value, Word
from softcfn.icn.operation import Array, transformation
from softcfn.icn.primitives import relate, sequences_in, shifted
from softcfn.icn.setting import Setting

EQUALITY = Word("==", "!=")
RELATION = Word("==", "!=", "<", ">", "<=", ">=")
PARTNERS = ("x[i+1]", "x[i-1]", "x[i+2]", "x[0]", "x[n-1]", "x[n-1-i]", "x[i+n//2]", "max(x)", "min(x)", "i", "i+1")
WEIGHTS = ("1", "i", "i+1", "(-1)**i", "first vs rest", "last vs rest", "half vs half")


def partner(x: Array, which: str) -> tuple[Array, Array]:
    """What each position is compared with, and whether it has such a partner."""
    n = x.shape[-1]
    i = np.arange(n)
    if which in ("x[i+1]", "x[i-1]", "x[i+2]"):
        return shifted(x, int(which[3:-1]))
    if which in ("max(x)", "min(x)"):
        return (x.max(axis=-1) if which == "max(x)" else x.min(axis=-1))[..., None], i >= 0
    if which in ("i", "i+1"):
        return i + (which == "i+1"), i >= 0
    other, exists = {
        "x[0]": (i * 0, i > 0),
        "x[n-1]": (i * 0 + n - 1, i < n - 1),
        "x[n-1-i]": (n - 1 - i, i < n // 2),
        "x[i+n//2]": ((i + n // 2) % n, i < n // 2),
    }[which]
    return x[..., other], exists


def weights(n: int, pattern: str) -> Array:
    i = np.arange(n)
    if pattern in ("1", "i", "i+1"):
        return i * ("i" in pattern) + ("1" in pattern)
    added = {"(-1)**i": i % 2 == 0, "first vs rest": i == 0, "last vs rest": i == n - 1, "half vs half": i < n // 2}
    return np.where(added[pattern], 1, -1)


# Comparisons with a value, here or somewhere else


@transformation("[x[i] {0} {1}]", RELATION, Value(), ordered=False)
def value_is(x: Array, s: Setting, relation: str, value: int) -> Array:
    return relate(x, relation, value)


@transformation("[x[i] {0} {1}]", Word("==", "<", ">"), Number("p+1", "p+2", "p-1", "n"), effort=2)
def value_against(x: Array, s: Setting, relation: str, bound: int) -> Array:
    return relate(x, relation, bound)


@transformation("[{0} {1} {2}]", Word("x[i+1]", "x[i-1]"), EQUALITY, Value(), ordered=False, effort=2)
def neighbour_is(x: Array, s: Setting, which: str, relation: str, value: int) -> Array:
    other, exists = partner(x, which)
    return relate((other == value) & exists, relation, True)


@transformation(
    "[{1} is {0} {2}]", Word("found", "missing"), Value(), Word("before", "after", "elsewhere"), ordered=False, effort=2
)
def value_seen(x: Array, s: Setting, state: str, value: int, where: str) -> Array:
    marks = (x == value) * 1
    so_far, in_all = marks.cumsum(axis=-1), marks.sum(axis=-1)[..., None]
    seen = so_far - marks if where == "before" else in_all - (so_far if where == "after" else marks)
    return seen > 0 if state == "found" else seen == 0


@transformation("[{0} is within {1} {2} i]", Value(), Number("p"), Word("of", "after"), ordered=False, effort=3)
def value_near(x: Array, s: Setting, value: int, reach: int, side: str) -> Array:
    ahead = np.arange(s.n) - np.arange(s.n)[:, None]
    return ((x == value)[..., None, :] & (np.abs(ahead) <= reach) & (ahead != 0 if side == "of" else ahead > 0)).any(
        axis=-1
    )


@transformation("[x[i] % {1} {0} 0]", EQUALITY, Number("p", 2, 3), effort=2)
def multiple_of(x: Array, s: Setting, relation: str, divisor: int) -> Array:
    return relate(x % max(abs(divisor), 1), relation, 0)


@transformation("([x[i] == {0}] - [x[i] == {1}])", Value(), Value(), ordered=False, effort=2)
def balance(x: Array, s: Setting, added: int, subtracted: int) -> Array:
    return (x == added) * 1 - (x == subtracted)


def _unseen_triples(solutions: Array, s: Setting) -> Iterator[tuple[Any, ...]]:
    """Triples that no solution shows, although solutions show both their pairs."""
    pairs, triples = (sequences_in(solutions, length) for length in (2, 3))
    if s.n >= 3 and len(pairs) <= 200:
        unseen = sorted({(a, b, c) for a, b in pairs for middle, c in pairs if middle == b} - triples)
        if 0 < len(unseen) <= 40:
            yield (tuple(unseen),)


@transformation("[one of {0} starts at i]", Patterns(), ordered=False, effort=4, fit=_unseen_triples)
def starts_pattern(x: Array, s: Setting, patterns: Any) -> Array:
    found = x != x
    for sequence in patterns:
        matches = x == x
        for ahead, value in enumerate(sequence):
            other, exists = shifted(x, ahead)
            matches = matches & (other == value) & exists
        found = found | matches
    return found


# Comparisons with another position


@transformation("[x[i] {0} {1}]", RELATION, Word(*PARTNERS), ordered=False)
def versus(x: Array, s: Setting, relation: str, which: str) -> Array:
    other, exists = partner(x, which)
    return relate(x, relation, other) & exists


@transformation("[x[i] {0} x[i+{1}]]", Word("==", "!=", "<", ">"), Number("p", 3), ordered=False, effort=2)
def versus_ahead(x: Array, s: Setting, relation: str, distance: int) -> Array:
    other, exists = shifted(x, distance)
    return relate(x, relation, other) & exists


@transformation(
    "[x[i] {0} a value of the {1} half]", Word("==", "<", ">"), Word("other", "second"), ordered=False, effort=3
)
def versus_half(x: Array, s: Setting, relation: str, half: str) -> Array:
    late = np.arange(s.n) >= s.n // 2
    across = (late != late[:, None]) & (late | (half == "other"))
    return (relate(x[..., :, None], relation, x[..., None, :]) & across).any(axis=-1)


@transformation("[x[i+1] - x[i] {0} x[i] - x[i-1]]", Word("==", "!=", "<", ">"), effort=2)
def bend(x: Array, s: Setting, relation: str) -> Array:
    (before, has_before), (after, has_after) = shifted(x, -1), shifted(x, 1)
    return relate(after - x, relation, x - before) & (has_before & has_after)


@transformation("[x[i] and x[i+1] have {0} parity]", Word("equal", "unequal"), effort=2)
def parity_pair(x: Array, s: Setting, which: str) -> Array:
    other, exists = shifted(x, 1)
    return ((x + other) % 2 == int(which == "unequal")) & exists


@transformation("(x[i] - {0})", Word("x[0]", "x[n-1]", "x[n-1-i]", "x[i+n//2]"))
def difference(x: Array, s: Setting, which: str) -> Array:
    other, exists = partner(x, which)
    return (x - other) * exists


@transformation("{0}", Word("(x[i+1] - x[i])", "abs(x[i+1] - x[i])", "(x[i+1] + x[i])"))
def neighbour_pair(x: Array, s: Setting, form: str) -> Array:
    """The last position repeats the last pair, so that it adds no new value."""
    left = np.minimum(np.arange(s.n), max(s.n - 2, 0))
    a, b = x[..., left], x[..., np.minimum(left + 1, s.n - 1)]
    return b + a if " + " in form else np.abs(b - a) if form.startswith("abs") else b - a


@transformation("[abs(x[i+1] - x[i]) {0} {1}]", Word("==", "!=", "<", ">"), Number("p", 1, 2), effort=2)
def jump(x: Array, s: Setting, relation: str, size: int) -> Array:
    other, exists = shifted(x, 1)
    return relate(np.abs(other - x), relation, size) & exists


@transformation("[x[i+1] - x[i] {0} {1}]", Word("!=", ">"), Number("p", 1), effort=2)
def climb(x: Array, s: Setting, relation: str, size: int) -> Array:
    other, exists = shifted(x, 1)
    return relate(other - x, relation, size) & exists


# Positions


@transformation("[i is {0}]", Word("first", "last", "not first", "not last", "even", "odd", "early"), ordered=False)
def position(x: Array, s: Setting, which: str) -> Array:
    i = np.arange(s.n)
    masks = {"first": i == 0, "last": i == s.n - 1, "even": i % 2 == 0, "odd": i % 2 == 1, "early": i < s.n // 2}
    return x * 0 + (masks[which] if which in masks else ~masks[which[4:]])


@transformation("[i {0} {1}]", Word("<", ">=", "=="), Number("p", "p-1", 1, 2), effort=2)
def index_is(x: Array, s: Setting, relation: str, index: int) -> Array:
    return x * 0 + relate(np.arange(s.n), relation, index)


@transformation("weight({0})", Word(*WEIGHTS[1:]), ordered=False)
def weight(x: Array, s: Setting, pattern: str) -> Array:
    return x * 0 + weights(s.n, pattern)


@transformation("(x[i] {0} i)", Word("+", "-"))
def diagonal(x: Array, s: Setting, sign: str) -> Array:
    return x + np.arange(s.n) * (1 if sign == "+" else -1)


@transformation("sum(x[:i+1])")
def running_sum(x: Array, s: Setting) -> Array:
    return x.cumsum(axis=-1)
