"""Tasks on one machine."""

from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr
from softcfn.expressions.array import Axis
from softcfn.rules.base import GlobalRule, beside


def no_overlap(starts: Any, lengths: Any, axis: Axis = None, *, present: Any = True) -> GlobalRule:
    """Of any two tasks that are present, one ends no later than the other starts.

    ``lengths`` and ``present`` are data or expressions: one value, one per task, or of the shape of ``starts``.
    """
    return GlobalRule(_no_overlap, starts, axis, lengths=lengths, present=present, task_axis=axis)


def _per_task(starts: Expr, value: Any, axis: Axis, what: str) -> Expr:
    array = beside(starts, value)
    array = array.rows(axis) if array.ndim > 1 else array
    try:
        return np.broadcast_to(array, starts.shape)  # type: ignore[return-value]
    except ValueError:
        raise ModelError(f"{what} has shape {array.shape}, which does not fit tasks of shape {starts.shape}") from None


def _no_overlap(starts: Expr, lengths: Any, present: Any, task_axis: Axis) -> Expr:
    durations = _per_task(starts, lengths, task_axis, "lengths")
    if (durations.bounds()[0] < 0).any():
        raise ModelError("a task's length cannot be negative")
    ends, there = starts + durations, _per_task(starts, present, task_axis, "present")
    first, second = np.triu_indices(starts.shape[-1], 1)
    apart = (ends[..., first] <= starts[..., second]) | (ends[..., second] <= starts[..., first])
    return (there[..., first] & there[..., second]).implies(apart).all(-1)
