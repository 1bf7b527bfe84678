"""Minima without branches. Several running minima let the processor overlap them."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.kinds import Floats


@inner_kernel
def least_of(costs: Floats) -> float:
    a = b = c = d = np.inf
    for block in range(len(costs) // 4):
        w, x, y, z = costs[4 * block], costs[4 * block + 1], costs[4 * block + 2], costs[4 * block + 3]
        a, b, c, d = w if w < a else a, x if x < b else b, y if y < c else c, z if z < d else d
    for place in range(len(costs) // 4 * 4, len(costs)):
        a = costs[place] if costs[place] < a else a
    return min(a, b, c, d)


@inner_kernel
def least_sum(chart: Floats, one: int, other: int, count: int) -> float:
    """The least of ``chart[one + k] + chart[other + k]``, for k below a count of at least 1."""
    even, odd = np.inf, chart[one + count - 1] + chart[other + count - 1]
    for pair in range(count // 2):
        first = chart[one + 2 * pair] + chart[other + 2 * pair]
        second = chart[one + 2 * pair + 1] + chart[other + 2 * pair + 1]
        even, odd = first if first < even else even, second if second < odd else odd
    return min(even, odd)
