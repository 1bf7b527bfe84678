"""Sorted values."""

from typing import Any

import numpy as np

from softcfn.expressions import Expr, Labels, stack, where
from softcfn.expressions.array import Axis
from softcfn.gates.tape import check_size
from softcfn.rules.base import GlobalRule


def ordered(x: Any, axis: Axis = None, *, strict: bool = False, descending: bool = False) -> GlobalRule:
    """The values never fall, or never rise if ``descending``. Labels that are not numbers go by their listed order."""
    return GlobalRule(_ordered, x, axis, _ordered_hamming, strict=strict, descending=descending)


def _rising(x: Expr, descending: bool) -> Expr:
    ranks = x.codes if isinstance(x, Labels) and x.label_set.array.dtype.kind not in "if" else x
    return ranks[..., ::-1] if descending else ranks


def _ordered(x: Expr, strict: bool, descending: bool) -> Expr:
    x = _rising(x, descending)
    return (x[..., :-1] < x[..., 1:] if strict else x[..., :-1] <= x[..., 1:]).all(-1)


def _ordered_hamming(x: Expr, strict: bool, descending: bool) -> Expr | None:
    """All but a longest non-decreasing subsequence must change."""
    if strict:
        return None
    x, length = _rising(x, descending), x.shape[-1]
    check_size(3 * x.size * length)  # six operands per pair
    longest: list[Any] = [np.ones_like(x[..., 0] + 0)]
    for end in range(1, length):
        longest.append(1 + where(x[..., :end] <= x[..., end, None], stack(longest, -1), 0).max(-1))
    return length - stack(longest, -1).max(-1)
