"""Tasks on one machine."""

import math
from functools import partial
from typing import Any

import numpy as np

from softcfn.expressions import Expr
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import NO_OVERLAP, TRUE, Floats, Ints
from softcfn.gates.nodes import Tasks, split_tasks
from softcfn.rules.base import Expansion, GlobalRule, check_expansion
from softcfn.rules.tasks import (
    Cliques,
    Meetings,
    exact_times,
    per_pair,
    presence_of,
    sizes_of,
    stated_tasks,
    task_node,
    task_rule,
)

_GATES_PER_PAIR = 5
# Expanding a node has a fixed cost, so a few tasks are stated as pairs at once: unless some are optional, which
# may make cliques, and the rows are not many.
_FEW_TASKS, _MANY_ROWS = 5, 64


def no_overlap(starts: Any, lengths: Any, axis: Axis = None, *, present: Any = True) -> GlobalRule:
    """Of any two tasks that are present, one ends no later than the other starts.

    ``lengths`` and ``present`` are data or expressions: one value, one per task, or of the shape of ``starts``.
    """
    return task_rule(_no_overlap, starts, axis, {"lengths": lengths, "present": present})


def _no_overlap(starts: Expr, lengths: Any, present: Any) -> Expr:
    starts = starts.numeric()
    lengths, present = sizes_of(starts, lengths, "lengths"), presence_of(starts, present)
    rows, count = math.prod(starts.shape[:-1]), starts.shape[-1]
    is_short = count <= 2 or (count <= _FEW_TASKS and (rows >= _MANY_ROWS or (present.wires == TRUE).all()))
    if is_short or (times := exact_times(starts, lengths)) is None:
        return all_pairs_apart(Tasks(starts, lengths, present, 1, 1))
    return task_node(NO_OVERLAP, *times, present)


def all_pairs_apart(tasks: Tasks) -> Expr:
    """The definition, which also gives the rule its "amount"."""
    count = tasks.starts.shape[-1]
    pairs = tasks.starts.size * (count - 1) // 2
    if count > _FEW_TASKS:
        advice = 'Round its times to a few decimals; under measure="amount", use whole times and do not negate it'
        check_expansion(_GATES_PER_PAIR * pairs, f"no_overlap over {count:,} tasks", advice)
    return _apart(tasks, *np.triu_indices(count, 1)).all(-1)


def _apart(tasks: Tasks, first: Ints, second: Ints) -> Expr:
    starts, ends, present = tasks.starts, tasks.starts + tasks.lengths, tasks.present
    apart = (ends[..., first] <= starts[..., second]) | (ends[..., second] <= starts[..., first])
    return (present[..., first] & present[..., second]).implies(apart)


def expand_holds(lower: Floats, upper: Floats) -> Expansion:
    """At most one of each clique of fixed spans is present, and every other pair that can meet is apart."""
    least, most = split_tasks(NO_OVERLAP, lower), split_tasks(NO_OVERLAP, upper)
    ends, possible = most.starts + most.lengths, most.present > 0
    fixed = possible & (least.starts + least.lengths == ends) & (most.lengths > 0)
    cliques, meetings = Cliques(least.starts[fixed], ends[fixed]), Meetings(least.starts, ends, possible, fixed)

    def state(operands: Expr) -> Expr:
        tasks = stated_tasks(NO_OVERLAP, operands)
        apart = per_pair(partial(_apart, tasks), *meetings.pairs())
        return (cliques.totals(tasks.present[fixed]) <= 1).all() & apart.all()

    return Expansion(cliques.size + _GATES_PER_PAIR * meetings.count, state)


def expand_violation(lower: Floats, upper: Floats) -> Expansion:
    least, most = split_tasks(NO_OVERLAP, lower), split_tasks(NO_OVERLAP, upper)
    meetings = Meetings(least.starts, most.starts + most.lengths, most.present > 0)

    def state(operands: Expr) -> Expr:
        return (~per_pair(partial(_apart, stated_tasks(NO_OVERLAP, operands)), *meetings.pairs())).sum()

    return Expansion(_GATES_PER_PAIR * meetings.count, state)
