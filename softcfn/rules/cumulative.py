"""Tasks that share a resource."""

from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, maximum
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import CUMULATIVE, SUM, Flags, Floats, Ints, ranges
from softcfn.gates.nodes import Tasks, split_tasks
from softcfn.rules.base import Expansion, GlobalRule, beside, grouped, snapshot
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

_GATES_PER_PAIR = 12
# The time-indexed form has the far tighter linear relaxation, so it may be this many times larger, up to a size.
# On HiGHS it did far better at up to 6 times the size, and either form could win at 40 times.
_TIME_INDEXED_FACTOR, _TIME_INDEXED_SIZE = 16, 500_000


def cumulative(
    starts: Any, lengths: Any, demands: Any, capacity: Any, axis: Axis = None, *, present: Any = True
) -> GlobalRule:
    """The tasks that run at any one time need at most the capacity.

    A task runs from its start until just before its end.
    ``lengths``, ``demands`` and ``present`` are data or expressions: one value, one per task, or of the shape of
    ``starts``. ``capacity`` is one value, or one per row.
    """
    by_task = {"lengths": lengths, "demands": demands, "present": present}
    return task_rule(_cumulative, starts, axis, by_task, capacity=snapshot(capacity))


def _cumulative(starts: Expr, capacity: Any, lengths: Any, demands: Any, present: Any) -> Expr:
    starts = starts.numeric()
    limit, rows = beside(starts, capacity), starts.shape[:-1]
    try:
        limit = limit.rearranged(np.broadcast_to(limit.wires, rows))
    except ValueError:
        raise ModelError(f"capacity has shape {limit.shape}, but must be one value, or one per row: {rows}") from None
    lengths, demands = sizes_of(starts, lengths, "lengths"), sizes_of(starts, demands, "demands")
    present = presence_of(starts, present)
    if not starts.shape[-1]:
        return limit >= 0
    times = exact_times(starts, lengths) or (starts, lengths)  # compiling refuses those that are not exact
    return task_node(CUMULATIVE, *times, present, demands, limit[..., None])


def _can_run(most: Tasks) -> Flags:
    return (most.present > 0) & (most.lengths > 0) & (most.demands > 0)


def _meetings(lower: Floats, upper: Floats) -> Meetings:
    least, most = split_tasks(CUMULATIVE, lower), split_tasks(CUMULATIVE, upper)
    return Meetings(least.starts, most.starts + most.lengths, _can_run(most))


def _loads(tasks: Tasks, meetings: Meetings) -> tuple[Expr, Expr]:
    """Whether each task uses the resource at all, and the total demand at its start if it does."""
    starts, ends = tasks.starts, tasks.starts + tasks.lengths

    def demand_at_start(task: Ints, other: Ints) -> Expr:
        covers = tasks.present[other] & (starts[other] <= starts[task]) & (starts[task] < ends[other])
        return covers * tasks.demands[other]

    first, second = meetings.pairs()
    owners, others = np.concatenate([first, second]), np.concatenate([second, first])
    loads = tasks.demands + grouped(SUM, per_pair(demand_at_start, owners, others), owners, len(starts))
    return tasks.present & (tasks.lengths > 0) & (tasks.demands > 0), loads


def _by_task(lower: Floats, upper: Floats) -> Expansion:
    """The task decomposition: the load only rises where a task starts, so it is checked there."""
    meetings = _meetings(lower, upper)

    def state(operands: Expr) -> Expr:
        tasks = stated_tasks(CUMULATIVE, operands)
        runs, loads = _loads(tasks, meetings)
        return runs.implies(loads <= tasks.capacity).all() & (tasks.capacity >= 0)

    return Expansion(_GATES_PER_PAIR * meetings.count + len(lower), state)


def expand_holds(lower: Floats, upper: Floats) -> Expansion:
    """The time-indexed form if the lengths are fixed and it is small enough, and else the task decomposition.

    It takes each possible start of each task as a fixed span, and has one row per maximal clique of these.
    """
    least, most = split_tasks(CUMULATIVE, lower), split_tasks(CUMULATIVE, upper)
    by_task, can_run = _by_task(lower, upper), _can_run(most)
    choices = np.where(can_run, most.starts - least.starts + 1, 0)
    largest = max(by_task.size, min(_TIME_INDEXED_FACTOR * by_task.size, _TIME_INDEXED_SIZE))
    if (least.lengths < most.lengths)[can_run].any() or choices.sum() > min(largest, len(lower) + _TIME_INDEXED_SIZE):
        return by_task
    owners, times = ranges(least.starts.astype(np.int64), choices.astype(np.int64))
    cliques = Cliques(times.astype(float), times + most.lengths[owners])

    def state(operands: Expr) -> Expr:
        tasks = stated_tasks(CUMULATIVE, operands)
        chosen = tasks.present[owners] & (tasks.starts[owners] == times)
        return (cliques.totals(chosen * tasks.demands[owners]) <= tasks.capacity).all() & (tasks.capacity >= 0)

    size = cliques.size + 3 * len(times)
    return Expansion(size, state) if size <= largest else by_task


def expand_violation(lower: Floats, upper: Floats) -> Expansion:
    meetings = _meetings(lower, upper)

    def state(operands: Expr) -> Expr:
        tasks = stated_tasks(CUMULATIVE, operands)
        runs, loads = _loads(tasks, meetings)
        return (runs * maximum(loads - tasks.capacity, 0)).sum() + maximum(-tasks.capacity, 0)

    return Expansion(_GATES_PER_PAIR * meetings.count + 2 * len(lower), state)
