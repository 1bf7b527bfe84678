"""Predicates with data, each with a way to draw data for any length and domain. They guided the operations."""

from collections.abc import Callable
from itertools import combinations, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np


class Draw:
    """Random data for n positions over a domain."""

    def __init__(self, n: int, domain: range, seed: int) -> None:
        self.n, self.domain, self.d, self.low, self.high = n, domain, len(domain), domain[0], domain[-1]
        self.rng = np.random.default_rng([seed, n])

    def each(self, least: int, most: int) -> np.ndarray:
        """A number for each position."""
        return self.rng.integers(least, most + 1, self.n)

    def values(self, above_low: int = 0, below_high: int = 0) -> np.ndarray:
        """A value of the domain for each position."""
        return self.each(self.low + above_low, self.high - below_high)

    def per_value(self, least: int, most: int) -> np.ndarray:
        return self.rng.integers(least, most + 1, self.d)

    def one(self, least: int, most: int) -> int:
        return int(self.rng.integers(least, most + 1))

    def weighted(self, share: float, most: int = 6) -> tuple[np.ndarray, int]:
        """Weights, and the weighted sum of a row that stands at this share of the domain."""
        weights = self.each(1, most)
        return weights, round(weights.sum() * (self.low + share * (self.high - self.low)))

    def packing(self, slack: float) -> tuple[np.ndarray, int]:
        """Weights, and a multiple of the mean load of a value."""
        weights = self.each(1, 6)
        return weights, max(round(slack * weights.sum() / self.d), int(weights.max()) * (slack > 1))

    def earlier(self) -> np.ndarray:
        """For each position an earlier one, or -1."""
        return self.rng.integers(-1, np.arange(self.n))


class DataCase(NamedTuple):
    name: str
    predicate: Callable[..., Any]
    data: Callable[[Draw], Any]
    shapes: tuple[tuple[int, range], ...] = ((4, range(1, 6)), (6, range(1, 7)), (8, range(1, 5)))  # to learn, to test


BITS = ((5, range(2)), (8, range(2)), (12, range(2)))
FROM_ZERO = ((4, range(5)), (6, range(6)), (8, range(4)))
BINS = ((5, range(3)), (6, range(4)), (9, range(3)))
TIMES = ((4, range(8)), (6, range(10)))
SHORT_TIMES = ((4, range(6)), (6, range(7)))


def apart(starts: np.ndarray, lengths: np.ndarray) -> bool:
    spans = sorted(zip(starts.tolist(), lengths.tolist(), strict=True))
    return all(start + length <= following for (start, length), (following, _) in pairwise(spans))


def peak(starts: np.ndarray, lengths: Any, demands: np.ndarray) -> int:
    return int((((starts <= starts[:, None]) & (starts[:, None] < starts + lengths)) @ demands).max())


def window_sums(entries: np.ndarray, width: int) -> np.ndarray:
    return np.array([entries[start : start + width].sum() for start in range(len(entries) - width + 1)])


def pairs(values: np.ndarray) -> Any:
    return combinations(range(len(values)), 2)


def work_pattern(days: np.ndarray, limits: tuple[int, int, int]) -> bool:
    longest, least_work, least_rest = limits
    runs = [(works, len(list(run))) for works, run in groupby(days.tolist())]
    inner = all(length >= (least_work if works else least_rest) for works, length in runs[1:-1])
    return inner and all(length <= longest for works, length in runs if works)


DEVELOPMENT = [
    DataCase("knapsack", lambda v, p: v @ p[0] <= p[1], lambda r: r.weighted(0.4)),
    DataCase("0-1 knapsack", lambda v, p: v @ p[0] <= p[1], lambda r: r.weighted(0.4, 40), BITS),
    DataCase(
        "covering", lambda v, p: v @ p["w"] >= p["need"], lambda r: {"w": (t := r.weighted(0.6))[0], "need": t[1]}
    ),
    DataCase("weighted sum == total", lambda v, p: v @ p[0] == p[1], lambda r: r.weighted(0.5, 4)),
    DataCase(
        "weighted sum within bounds",
        lambda v, p: p[1] <= v @ p[0] <= p[2],
        lambda r: (*(t := r.weighted(0.4)), t[1] + r.one(4, 8)),
    ),
    DataCase(
        "two knapsacks",
        lambda v, p: v @ p[0] <= p[1] and v @ p[2] <= p[3],
        lambda r: (*r.weighted(0.5), *r.weighted(0.5)),
        BITS,
    ),
    DataCase("weighted sum <= 30", lambda v, w: v @ w <= 30, lambda r: r.each(1, 3)),
    DataCase("signed weights", lambda v, w: v @ w >= 0, lambda r: r.each(-3, 3)),
    DataCase(
        "weight of nonzeros", lambda v, p: p[0][v > 0].sum() <= p[1], lambda r: (r.each(1, 5), 2 * r.n), FROM_ZERO
    ),
    DataCase(
        "weight of one value",
        lambda v, p: p[0][v == p[1]].sum() >= p[2],
        lambda r: (r.each(1, 5), r.one(1, 4), r.n + 1),
    ),
    DataCase("weighted squares", lambda v, p: (v * v) @ p[0] <= p[1], lambda r: (r.each(1, 3), 14 * r.n)),
    DataCase("largest product", lambda v, p: (v * p[0]).max() <= p[1], lambda r: (r.each(1, 4), r.one(6, 9))),
    DataCase("upper bounds", lambda v, p: (v <= p).all(), lambda r: r.values(1)),
    DataCase(
        "own ranges", lambda v, p: ((p[0] <= v) & (v <= p[1])).all(), lambda r: (t := r.values(0, 2), t + r.each(1, 2))
    ),
    DataCase("forbidden values", lambda v, p: all(a != b for a, b in zip(v, p, strict=False)), lambda r: r.values()),
    DataCase("a forbidden set", lambda v, p: not np.isin(v, p).any(), lambda r: r.values()[: r.n // 2]),
    DataCase("few changes", lambda v, p: (v != p[0]).sum() <= p[1], lambda r: (r.values(), r.n // 2)),
    DataCase("many matches", lambda v, p: (v == p[0]).sum() >= p[1], lambda r: (r.values(), r.one(2, 3))),
    DataCase("near the targets", lambda v, p: (abs(v - p[0]) <= p[1]).all(), lambda r: (r.values(), r.one(1, 2))),
    DataCase("own tolerances", lambda v, p: (abs(v - p[0]) <= p[1]).all(), lambda r: (r.values(), r.each(0, 2))),
    DataCase("total deviation", lambda v, p: abs(v - p[0]).sum() <= p[1], lambda r: (r.values(), r.n)),
    DataCase("squared deviation", lambda v, p: ((v - p[0]) ** 2).sum() <= p[1], lambda r: (r.values(), 2 * r.n)),
    DataCase("cost of changes", lambda v, p: p[1] @ (v != p[0]) <= p[2], lambda r: (r.values(), r.each(1, 5), 2 * r.n)),
    DataCase("multiples", lambda v, p: not (v % p).any(), lambda r: r.each(1, 3)),
    DataCase("masked sum", lambda v, p: v[p[0]].sum() <= p[1], lambda r: (r.each(0, 2) > 0, 2 * r.n - 2)),
    DataCase("distinct after offsets", lambda v, p: len(set(v + p)) == len(v), lambda r: r.each(0, r.n)),
    DataCase("ordered after offsets", lambda v, p: (np.diff(v + p) >= 0).all(), lambda r: r.each(0, 2)),
    DataCase("deadlines", lambda v, p: (v + p[0] <= p[1]).all(), lambda r: (r.each(1, 2), r.values(2) + 1)),
    DataCase(
        "release dates and deadlines",
        lambda v, p: (v >= p["release"]).all() and (v + p["length"] <= p["due"]).all(),
        lambda r: {"release": (t := r.values(0, 2)), "length": r.each(1, 2), "due": t + r.each(2, 4)},
    ),
    DataCase(
        "few late tasks", lambda v, p: (v + p[0] > p[1]).sum() <= p[2], lambda r: (r.each(1, 3), r.values(1) + 1, 2)
    ),
    DataCase(
        "total tardiness",
        lambda v, p: np.maximum(v + p[0] - p[1], 0).sum() <= p[2],
        lambda r: (r.each(1, 3), r.values(1) + 1, r.n - 1),
    ),
    DataCase(
        "weighted tardiness",
        lambda v, p: np.maximum(v - p[0], 0) @ p[1] <= p[2],
        lambda r: (r.values(0, 1), r.each(1, 4), r.n + 2),
    ),
    DataCase("a chain with lags", lambda v, p: (v[:-1] + p[:-1] <= v[1:]).all(), lambda r: r.each(0, 2), TIMES),
    DataCase("steps of at most", lambda v, p: (abs(np.diff(v)) <= p).all(), lambda r: r.each(0, 3)[1:]),
    DataCase("steps of at least", lambda v, p: (abs(np.diff(v)) >= p[1:]).all(), lambda r: r.each(1, 2)),
    DataCase("weighted changes", lambda v, p: (np.diff(v) != 0) @ p[0][1:] <= p[1], lambda r: (r.each(1, 4), r.n + 1)),
    DataCase(
        "predecessors with lengths",
        lambda v, p: all(v[j] + p[1][j] <= v[i] for i, j in enumerate(p[0]) if j >= 0),
        lambda r: (r.earlier(), r.each(1, 2)),
        SHORT_TIMES,
    ),
    DataCase("no overlap", apart, lambda r: r.each(1, 2), TIMES),
    DataCase(
        "no overlap, with pauses",
        lambda v, p: apart(v, p[0] + p[1]),
        lambda r: (r.each(1, 2), 1),
        ((4, range(10)), (5, range(14))),
    ),
    DataCase(
        "no overlap after release",
        lambda v, p: apart(v, p[0]) and (v >= p[1]).all(),
        lambda r: (r.each(1, 2), r.each(0, 3)),
        TIMES,
    ),
    DataCase(
        "cumulative", lambda v, p: peak(v, *p[:2]) <= p[2], lambda r: (r.each(1, 3), r.each(1, 3), 4), SHORT_TIMES
    ),
    DataCase("two machines", lambda v, p: peak(v, p, p * 0 + 1) <= 2, lambda r: r.each(1, 3), SHORT_TIMES),
    DataCase("bin packing", lambda v, p: np.bincount(v, p[0]).max() <= p[1], lambda r: r.packing(1.3), BINS),
    DataCase(
        "bins of their own sizes",
        lambda v, p: (np.bincount(v, p[0], len(p[1])) <= p[1]).all(),
        lambda r: ((t := r.packing(1.3))[0], t[1] + r.per_value(-2, 2)),
        BINS,
    ),
    DataCase(
        "no light bin in use", lambda v, p: all(p[0][v == b].sum() >= p[1] for b in v), lambda r: r.packing(0.8), BINS
    ),
    DataCase(
        "balanced bins",
        lambda v, p: np.ptp([p[0][v == b].sum() for b in set(v)]) <= p[1],
        lambda r: (r.each(1, 5), 3),
        BINS,
    ),
    DataCase(
        "limits per value",
        lambda v, p: (np.bincount(v, minlength=len(p)) <= p).all(),
        lambda r: r.per_value(1, 4),
        BINS,
    ),
    DataCase(
        "demands per value",
        lambda v, p: (np.bincount(v, minlength=len(p)) == p).all(),
        lambda r: np.bincount(r.values(), minlength=r.d),
        ((4, range(4)), (6, range(5)), (9, range(3))),
    ),
    DataCase("prices per value", lambda v, p: p[0][v].sum() <= p[1], lambda r: (r.per_value(1, 9), 4 * r.n), FROM_ZERO),
    DataCase("skills", lambda v, p: (p[0][v] >= p[1]).all(), lambda r: (r.per_value(1, 4), r.each(1, 3)), FROM_ZERO),
    DataCase(
        "car sequencing",
        lambda v, p: (window_sums(p[0][v], p[2]) <= p[1]).all(),
        lambda r: (r.per_value(0, 1), (t := r.one(1, 2)), t + r.one(1, 2)),
        ((5, range(4)), (7, range(5)), (10, range(3))),
    ),
    DataCase(
        "so many in so many",
        lambda v, p: (window_sums(v, p[1]) <= p[0]).all(),
        lambda r: (r.one(1, 2), r.n // 3 + 2),
        BITS,
    ),
    DataCase(
        "weighted windows",
        lambda v, p: (window_sums(v * p[0], p[1]) <= p[2]).all(),
        lambda r: (r.each(1, 3), (t := r.one(2, 3)), 6 * t),
    ),
    DataCase(
        "stock never runs out", lambda v, p: (v.cumsum() >= p.cumsum()).all(), lambda r: r.values(0, 1), FROM_ZERO
    ),
    DataCase("running limits", lambda v, p: (v.cumsum() <= p).all(), lambda r: r.each(2, 3).cumsum() + 1),
    DataCase(
        "distinct within groups",
        lambda v, p: all(v[i] != v[j] for i, j in pairs(v) if p[i] == p[j]),
        lambda r: r.each(0, r.n // 3),
    ),
    DataCase(
        "equal within groups",
        lambda v, p: all(v[i] == v[j] for i, j in pairs(v) if p[i] == p[j]),
        lambda r: r.each(0, r.n // 3),
    ),
    DataCase(
        "budget per group",
        lambda v, p: np.bincount(p[0], v).max() <= p[1],
        lambda r: (r.each(0, r.n // 3), r.one(7, 9)),
    ),
    DataCase("by priority", lambda v, p: not ((p[:, None] < p) & (v[:, None] > v)).any(), lambda r: r.each(1, 3)),
    DataCase(
        "bookings share no room",
        lambda v, p: all(v[i] != v[j] or p[0][i] >= p[1][j] or p[0][j] >= p[1][i] for i, j in pairs(v)),
        lambda r: (t := r.each(0, r.n), t + r.each(1, 3)),
        BINS,
    ),
    DataCase("between two numbers", lambda v, p: p[0] <= v.min() and v.max() <= p[1], lambda r: (2, r.high - 1)),
    DataCase("a value at most so often", lambda v, p: (v == p[0]).sum() <= p[1], lambda r: (r.one(1, 4), r.one(1, 2))),
    DataCase("a work pattern", work_pattern, lambda r: (r.one(3, 4), r.one(2, 3), 2), BITS),
    DataCase("weighted mean", lambda v, p: v @ p[0] <= p[1] * p[0].sum(), lambda r: (r.each(1, 5), r.one(2, 3))),
    DataCase("at most half the weight", lambda v, w: 2 * (v @ w) <= w.sum(), lambda r: r.each(1, 9), BITS),
    DataCase("the total of the targets", lambda v, p: v.sum() == p.sum(), lambda r: r.values()),
    DataCase("a permutation of the data", lambda v, p: sorted(v) == sorted(p), lambda r: r.values()),
    DataCase("some target is met", lambda v, p: (v == p).any(), lambda r: r.values()),
    DataCase("flagged positions are 0", lambda v, p: not v[p == 1].any(), lambda r: r.each(0, 1), FROM_ZERO),
    DataCase("flagged positions differ", lambda v, p: len(set(v[p > 0])) == (p > 0).sum(), lambda r: r.each(0, 2)),
    DataCase("0 or at least a lot", lambda v, p: ((v == 0) | (v >= p)).all(), lambda r: r.each(1, 3), FROM_ZERO),
    DataCase(
        "outside own gaps", lambda v, p: ((v < p[0]) | (v > p[1])).all(), lambda r: (t := r.values(), t + r.each(0, 1))
    ),
    DataCase(
        "few outside own ranges",
        lambda v, p: ((v < p[0]) | (v > p[1])).sum() <= p[2],
        lambda r: (t := r.values(0, 1), t + r.each(0, 2), r.one(1, 3)),
    ),
    DataCase(
        "weight of late tasks",
        lambda v, p: (v + p[0] > p[1]) @ p[2] <= p[3],
        lambda r: (r.each(1, 3), r.values(1) + 1, r.each(1, 5), r.n + 2),
    ),
    DataCase(
        "weighted completion", lambda v, p: (v + p[0]) @ p[1] <= p[2], lambda r: (r.each(1, 3), r.each(1, 3), 9 * r.n)
    ),
    DataCase("span of the tasks", lambda v, p: (v + p[0]).max() - v.min() <= p[1], lambda r: (r.each(1, 3), 4)),
    DataCase("range after offsets", lambda v, p: np.ptp(v + p[0]) <= p[1], lambda r: (r.each(0, 3), r.one(1, 2))),
    DataCase("products in order", lambda v, p: (np.diff(v * p) >= 0).all(), lambda r: r.each(1, 2)),
    DataCase("same parity", lambda v, p: not ((v + p) % 2).any(), lambda r: r.each(0, 5)),
    DataCase("weighted sum divisible", lambda v, p: v @ p[0] % p[1] == 0, lambda r: (r.each(1, 5), r.one(3, 5))),
    DataCase(
        "worth enough and light enough",
        lambda v, p: v @ p["weight"] <= p["room"] and v @ p["worth"] >= p["goal"],
        lambda r: dict(zip(("weight", "room", "worth", "goal"), (*r.weighted(0.6), *r.weighted(0.4)), strict=True)),
        BITS,
    ),
    DataCase(
        "a tank neither empties nor spills",
        lambda v, p: (level := (v - p[0]).cumsum()).min() >= 0 and level.max() <= p[1],
        lambda r: (r.values(1, 1), r.one(2, 4)),
        FROM_ZERO,
    ),
    DataCase(
        "no overlap within windows",
        lambda v, p: apart(v, p[0]) and (v >= p[1]).all() and (v + p[0] <= p[2]).all(),
        lambda r: (r.each(1, 2), t := r.values(0, 4), t + r.each(4, 7)),
        TIMES,
    ),
    DataCase(
        "no overlap on a machine",
        lambda v, p: all(apart(v[p[1] == k], p[0][p[1] == k]) for k in set(p[1])),
        lambda r: (r.each(1, 3), r.each(0, 1)),
        SHORT_TIMES,
    ),
    DataCase("idle at one time", lambda v, p: not ((v <= p[1]) & (p[1] < v + p[0])).any(), lambda r: (r.each(1, 3), 3)),
    DataCase(
        "one kind per bin",
        lambda v, p: all(v[i] != v[j] for i, j in pairs(v) if p[i] != p[j]),
        lambda r: r.each(0, 2),
        BINS,
    ),
    DataCase(
        "few bins within capacity",
        lambda v, p: np.bincount(v, p[0]).max() <= p[1] and len(set(v)) <= p[2],
        lambda r: (*r.packing(1.9), r.d - 1),
        BINS,
    ),
    DataCase(
        "opening costs", lambda v, p: p[0][np.unique(v)].sum() <= p[1], lambda r: (r.per_value(1, 5), 7), FROM_ZERO
    ),
    DataCase(
        "each bin is covered",
        lambda v, p: (np.bincount(v, p[0], len(p[1])) >= p[1]).all(),
        lambda r: ((t := r.packing(0.6))[0], t[1] + r.per_value(-1, 1)),
        BINS,
    ),
    DataCase(
        "gaps per value",
        lambda v, p: all(v[i] != v[j] or j - i > p[v[i]] for i, j in pairs(v)),
        lambda r: r.per_value(0, 2),
        BINS,
    ),
    DataCase("own demand per window", lambda v, p: (v[:-1] + v[1:] >= p[:-1]).all(), lambda r: r.each(3, 7)),
    DataCase("lexicographically below", lambda v, p: list(v) <= list(p), lambda r: r.values(0, 2)),
]
