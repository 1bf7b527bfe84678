"""Counts and sums."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, as_expression, maximum, stack
from softcfn.expressions.array import Axis
from softcfn.rules.base import GlobalRule, per_element, snapshot


def count(x: Any, value: Any, axis: Axis = None) -> Expr:
    """How many elements equal ``value``."""
    return (as_expression(x) == value).sum(axis)


def cardinality(x: Any, counts: Mapping[Any, Any], axis: Axis = None) -> GlobalRule:
    """Each value in ``counts`` occurs that many times: an exact count, or a pair ``(least, most)``."""
    if hasattr(counts, "to_dict"):  # a pandas Series, such as value_counts() gives
        counts = counts.to_dict()
    if not isinstance(counts, Mapping):
        raise TypeError("counts must map each value to a count or to a pair (least, most)")
    if any(isinstance(times, list | range) for times in counts.values()):
        raise TypeError("write a range of counts as a tuple (least, most), and one count per row as a NumPy array")
    ranges = {value: times if isinstance(times, tuple) else (times, times) for value, times in counts.items()}
    if any(len(pair) != 2 for pair in ranges.values()):
        raise ModelError(f"a range of counts must be a pair (least, most), but counts is {counts!r}")
    return GlobalRule(_cardinality, x, axis, _cardinality_hamming, ranges=ranges)


def _cardinality(x: Expr, ranges: dict[Any, tuple[Any, Any]]) -> Expr:
    limits = [(x[..., :0] == x[..., :0]).all(-1)]
    for value, (least, most) in ranges.items():
        times = count(x, value, -1)
        limits += [times >= least, times <= most]
    return stack(limits).all(0)


def _cardinality_hamming(x: Expr, ranges: dict[Any, tuple[Any, Any]]) -> Expr | None:
    """Each change mends one shortage and one excess, so the greater total decides."""
    limits = [limit for pair in ranges.values() for limit in pair]
    if not limits or not all(isinstance(limit, int | np.integer) for limit in limits):
        return None
    times = stack([count(x, value, -1) for value in ranges], -1)
    shortage, excess = maximum(limits[0::2] - times, 0), maximum(times - limits[1::2], 0)
    return maximum(shortage.sum(-1), excess.sum(-1))


def linear_sum(x: Any, total: Any, axis: Axis = None, *, coefficients: Any = 1) -> GlobalRule:
    """The sum of the elements, each times its coefficient, equals ``total``.

    The coefficients broadcast to the shape of ``x``. A 1-D array has one for each element of a sum.
    """
    x = as_expression(x)
    coefficients = per_element(x, coefficients, axis, "coefficients")
    return GlobalRule(_linear_sum, x, axis, total=snapshot(total), coefficients=coefficients)


def _linear_sum(x: Expr, total: Any, coefficients: Any) -> Expr:
    return (x * coefficients).sum(-1) == total
