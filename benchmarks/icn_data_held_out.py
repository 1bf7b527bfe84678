"""Predicates with data that were written once the operations were fixed, and not used to change them."""

import numpy as np

from benchmarks.icn_data_predicates import (
    BINS,
    BITS,
    FROM_ZERO,
    SHORT_TIMES,
    TIMES,
    DataCase,
    apart,
    pairs,
    peak,
    window_sums,
)

HELD_OUT = [
    DataCase(
        "spending stays below",
        lambda v, p: sum(a * w for a, w in zip(v, p[1], strict=True)) < p[0],
        lambda r: r.weighted(0.5, 9)[::-1],
    ),
    DataCase("weighted sum != total", lambda v, p: v @ p[0] != p[1], lambda r: r.weighted(0.5, 3)),
    DataCase("weight left behind", lambda v, p: (1 - v) @ p[0] <= p[1], lambda r: r.weighted(0.3, 12), BITS),
    DataCase("subset sum", lambda v, p: v @ p[0] == p[1], lambda r: r.weighted(0.5, 5), BITS),
    DataCase(
        "heavy values",
        lambda v, p: p["w"][v >= p["level"]].sum() <= p["most"],
        lambda r: {"w": r.each(1, 6), "level": r.one(3, 4), "most": r.n + 2},
    ),
    DataCase(
        "net flow near zero",
        lambda v, p: abs(v @ p[0]) <= p[1],
        lambda r: (r.each(1, 3) * (-1) ** np.arange(r.n), r.one(1, 3)),
    ),
    DataCase("smallest product", lambda v, p: (v * p[0]).min() >= p[1], lambda r: (r.each(1, 4), r.one(3, 4))),
    DataCase(
        "products within own limits", lambda v, p: (v * p[0] <= p[1]).all(), lambda r: (r.each(1, 3), r.each(4, 9))
    ),
    DataCase(
        "exactly k reach their marks", lambda v, p: (v >= p[0]).sum() == p[1], lambda r: (r.values(1), r.one(1, 3))
    ),
    DataCase(
        "one of two own values", lambda v, p: ((v == p[0]) | (v == p[1])).all(), lambda r: (r.values(), r.values())
    ),
    DataCase("far from the data", lambda v, p: (abs(v - p[0]) >= p[1]).all(), lambda r: (r.values(), r.one(1, 2))),
    DataCase("total shortage", lambda v, p: np.maximum(p[0] - v, 0).sum() <= p[1], lambda r: (r.values(1), r.n - 2)),
    DataCase(
        "weighted distance", lambda v, p: abs(v - p[0]) @ p[1] <= p[2], lambda r: (r.values(), r.each(1, 3), 2 * r.n)
    ),
    DataCase(
        "fixed where flagged", lambda v, p: (v[p[1]] == p[0][p[1]]).all(), lambda r: (r.values(), r.each(0, 2) > 0)
    ),
    DataCase("capped total", lambda v, p: np.minimum(v, p[0]).sum() >= p[1], lambda r: (r.each(2, 4), 5 * r.n // 2)),
    DataCase(
        "bounds and a budget",
        lambda v, p: (v >= p[0]).all() and v @ p[1] <= p[2],
        lambda r: (r.values(0, 2), *r.weighted(0.6)),
    ),
    DataCase("makespan", lambda v, p: (v + p[0]).max() <= p[1], lambda r: (r.each(1, 3), r.high + 1)),
    DataCase("ends all differ", lambda v, p: len(set((v + p).tolist())) == len(v), lambda r: r.each(1, 4), SHORT_TIMES),
    DataCase(
        "a chain with a pause",
        lambda v, p: (v[:-1] + p[0][:-1] + p[1] <= v[1:]).all(),
        lambda r: (r.each(0, 1), 1),
        TIMES,
    ),
    DataCase(
        "least and most lags",
        lambda v, p: ((p[0][1:] <= np.diff(v)) & (np.diff(v) <= p[1][1:])).all(),
        lambda r: (r.each(0, 1), r.each(1, 3)),
        SHORT_TIMES,
    ),
    DataCase(
        "no overlap by a horizon",
        lambda v, p: apart(v, p[0]) and (v + p[0]).max() <= p[1],
        lambda r: (r.each(1, 2), r.high + 1),
        TIMES,
    ),
    DataCase(
        "equal lengths, own demands",
        lambda v, p: peak(v, p["length"], p["use"]) <= p["most"],
        lambda r: {"length": 2, "use": r.each(1, 3), "most": r.one(4, 5)},
        SHORT_TIMES,
    ),
    DataCase(
        "a resource and deadlines",
        lambda v, p: peak(v, p[0], p[1]) <= p[2] and (v + p[0] <= p[3]).all(),
        lambda r: (r.each(1, 2), r.each(1, 3), 5, r.values(3) + 1),
        SHORT_TIMES,
    ),
    DataCase("all tasks meet", lambda v, p: v.max() < (v + p).min(), lambda r: r.each(2, 4), SHORT_TIMES),
    DataCase(
        "discs on a line",
        lambda v, p: all(abs(v[i] - v[j]) >= p[i] + p[j] for i, j in pairs(v)),
        lambda r: r.each(0, 1),
        TIMES,
    ),
    DataCase(
        "weight and volume per bin",
        lambda v, p: np.bincount(v, p[0]).max() <= p[1] and np.bincount(v, p[2]).max() <= p[3],
        lambda r: (*r.packing(1.6), *r.packing(1.6)),
        BINS,
    ),
    DataCase(
        "counts between bounds",
        lambda v, p: all(p[0][k] <= (v == k).sum() <= p[1][k] for k in range(len(p[0]))),
        lambda r: (r.per_value(0, 1), r.per_value(2, 4)),
        BINS,
    ),
    DataCase(
        "items fit their bins",
        lambda v, p: all(p[0][i] <= p[1][k] for i, k in enumerate(v)),
        lambda r: (r.each(1, 5), r.per_value(2, 7)),
        BINS,
    ),
    DataCase(
        "a kind twice per bin at most", lambda v, p: np.bincount(v * 20 + p).max() <= 2, lambda r: r.each(0, 1), BINS
    ),
    DataCase(
        "one pick per group",
        lambda v, p: all(v[p == g].sum() == 1 for g in set(p)),
        lambda r: r.each(0, r.n // 3),
        BITS,
    ),
    DataCase(
        "neighbours of other classes",
        lambda v, p: (p[v[:-1]] != p[v[1:]]).all(),
        lambda r: r.per_value(0, 2),
        FROM_ZERO,
    ),
    DataCase(
        "hours in any few days",
        lambda v, p: (window_sums(p[0][v], p[1]) <= p[2]).all(),
        lambda r: (r.per_value(0, 8), 3, r.one(11, 14)),
        FROM_ZERO,
    ),
    DataCase(
        "enough in every window",
        lambda v, p: (window_sums(v * p[0], 2) >= p[1]).all(),
        lambda r: (r.each(1, 3), r.one(6, 8)),
    ),
    DataCase(
        "running cost within limits",
        lambda v, p: ((v * p[0]).cumsum() <= p[1]).all(),
        lambda r: (r.each(1, 3), r.each(4, 7).cumsum()),
    ),
]
