"""Spans that nest like brackets."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from softcfn.expressions import Expr
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import NO_CROSSING, Floats, Ints
from softcfn.gates.nodes import Tasks, split_tasks
from softcfn.rules.base import Expansion, GlobalRule, check_expansion
from softcfn.rules.tasks import (
    Meetings,
    exact_times,
    per_pair,
    presence_of,
    sizes_of,
    stated_tasks,
    task_node,
    task_rule,
)

_GATES_PER_PAIR = 8


def no_crossing(starts: Any, lengths: Any, axis: Axis = None, *, present: Any = True) -> GlobalRule:
    """Any two spans that are present lie apart, or one inside the other. The arguments are those of ``no_overlap``."""
    return task_rule(_no_crossing, starts, axis, {"lengths": lengths, "present": present})


def _no_crossing(starts: Expr, lengths: Any, present: Any) -> Expr:
    starts = starts.numeric()
    lengths, present, count = sizes_of(starts, lengths, "lengths"), presence_of(starts, present), starts.shape[-1]
    if count < 2 or (times := exact_times(starts, lengths)) is None:
        size = _GATES_PER_PAIR * starts.size * count // 2
        check_expansion(size, f"no_crossing over {count:,} spans", "Round its times to a few decimals")
        return (~_cross(Tasks(starts, lengths, present, 1, 1), *np.triu_indices(count, 1))).all(-1)
    return task_node(NO_CROSSING, *times, present)


def _cross(spans: Tasks, first: Ints, second: Ints) -> Expr:
    starts, ends, present = spans.starts, spans.starts + spans.lengths, spans.present

    def leaves(outer: Ints, inner: Ints) -> Expr:
        starts_inside = (starts[..., outer] < starts[..., inner]) & (starts[..., inner] < ends[..., outer])
        return starts_inside & (ends[..., outer] < ends[..., inner])

    return present[..., first] & present[..., second] & (leaves(first, second) | leaves(second, first))


def _expansion(lower: Floats, upper: Floats, combine: Callable[[Expr], Expr]) -> Expansion:
    least, most = split_tasks(NO_CROSSING, lower), split_tasks(NO_CROSSING, upper)
    meetings = Meetings(least.starts, most.starts + most.lengths, most.present > 0)

    def state(operands: Expr) -> Expr:
        return combine(per_pair(partial(_cross, stated_tasks(NO_CROSSING, operands)), *meetings.pairs()))

    return Expansion(_GATES_PER_PAIR * meetings.count, state)


def expand_holds(lower: Floats, upper: Floats) -> Expansion:
    return _expansion(lower, upper, lambda crossings: (~crossings).all())


def expand_violation(lower: Floats, upper: Floats) -> Expansion:
    return _expansion(lower, upper, lambda crossings: crossings.sum())
