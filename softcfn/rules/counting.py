"""Counts and sums."""

from collections.abc import Mapping
from typing import Any

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, as_expression, stack
from softcfn.expressions.array import Axis
from softcfn.rules.base import GlobalRule


def count(x: Any, value: Any, axis: Axis = None) -> Expr:
    """How many elements equal ``value``."""
    return (as_expression(x) == value).sum(axis)


def cardinality(x: Any, counts: Mapping[Any, Any], axis: Axis = None) -> GlobalRule:
    """Each value in ``counts`` occurs that many times: an exact count, or a pair ``(least, most)``."""
    if not isinstance(counts, Mapping):
        raise TypeError("counts must map each value to a count or to a pair (least, most)")
    ranges = {value: times if isinstance(times, tuple) else (times, times) for value, times in counts.items()}
    if any(len(pair) != 2 for pair in ranges.values()):
        raise ModelError(f"a range of counts must be a pair (least, most), but counts is {counts!r}")
    return GlobalRule(_cardinality, x, axis, ranges=ranges)


def _cardinality(x: Expr, ranges: dict[Any, tuple[Any, Any]]) -> Expr:
    limits = [(x[..., :0] == x[..., :0]).all(-1)]
    for value, (least, most) in ranges.items():
        times = count(x, value, -1)
        limits += [times >= least, times <= most]
    return stack(limits).all(0)


def linear_sum(x: Any, total: Any, axis: Axis = None, *, coefficients: Any = 1) -> GlobalRule:
    """The sum of the elements, each times its coefficient, equals ``total``."""
    return GlobalRule(_linear_sum, x, axis, total=total, coefficients=coefficients)


def _linear_sum(x: Expr, total: Any, coefficients: Any) -> Expr:
    return (x * coefficients).sum(-1) == total
