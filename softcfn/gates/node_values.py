"""The values of nodes and of distinct counts: by kernels that allocate nothing, and by sorting for long ones."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.gates.kinds import (
    CUMULATIVE,
    DISTINCT,
    HOLDS,
    NO_CROSSING,
    NO_OVERLAP,
    TREE,
    WIDE_DISTINCT,
    Floats,
    Records,
)
from softcfn.gates.nodes import Tasks, split_tasks


@inner_kernel
def literal_value(values: Floats, literal: int) -> float:
    return 1 - values[literal >> 1] if literal & 1 else values[literal >> 1]


@inner_kernel
def count_distinct(edges: Records, values: Floats, start: int, stop: int) -> int:
    """Sweep the values in windows of 64, each held in the bits of one word."""
    count, window = 0, -np.inf
    while window < np.inf:
        seen, following = 0, np.inf
        for edge in range(start, stop):
            value = literal_value(values, edges[edge].literal)
            if value - window >= 64:
                following = min(following, value)
            elif value >= window and not (seen >> int(value - window)) & 1:
                seen |= 1 << int(value - window)
                count += 1
        window = following
    return count


@inner_kernel
def _task(edges: Records, values: Floats, edge: int, count: int) -> tuple[float, float, bool]:
    """The start and end of the task whose start is at ``edge``, and whether it is present."""
    begin = literal_value(values, edges[edge].literal)
    end = begin + literal_value(values, edges[edge + count].literal)
    return begin, end, literal_value(values, edges[edge + 2 * count].literal) != 0


@inner_kernel
def _cross(begin: float, end: float, other_begin: float, other_end: float) -> bool:
    return begin < other_begin < end < other_end or other_begin < begin < other_end < end


@inner_kernel
def _overlaps(edges: Records, values: Floats, start: int, count: int, may_nest: bool) -> float:
    pairs = 0.0
    for task in range(start, start + count):
        begin, end, present = _task(edges, values, task, count)
        if present:
            for other in range(start, task):
                other_begin, other_end, other_present = _task(edges, values, other, count)
                if other_present and other_begin < end and begin < other_end:
                    pairs += not may_nest or _cross(begin, end, other_begin, other_end)
    return pairs


@inner_kernel
def _overload(edges: Records, values: Floats, start: int, count: int) -> float:
    capacity = literal_value(values, edges[start + 4 * count].literal)
    total = max(-capacity, 0.0)
    for task in range(start, start + count):
        begin, end, present = _task(edges, values, task, count)
        if present and begin < end and literal_value(values, edges[task + 3 * count].literal) > 0:
            load = 0.0
            for other in range(start, start + count):
                other_begin, other_end, other_present = _task(edges, values, other, count)
                if other_present and other_begin <= begin < other_end:
                    load += literal_value(values, edges[other + 3 * count].literal)
            total += max(load - capacity, 0.0)
    return total


@inner_kernel
def _successor(edges: Records, values: Floats, start: int, count: int, position: int) -> int:
    """A successor that is out of range leads to the dead end ``count``, which follows itself."""
    value = literal_value(values, edges[start + position].literal) if position < count else -1.0
    return int(value) if 0 <= value < count else count


@inner_kernel
def _unvisited(edges: Records, values: Floats, start: int, count: int) -> float:
    """By Floyd's cycle finding: the path from 0 has a tail and then a cycle, which may be the dead end."""
    first = _successor(edges, values, start, count, 0)
    slow, fast = first, first
    while True:
        slow = _successor(edges, values, start, count, slow)
        fast = _successor(edges, values, start, count, _successor(edges, values, start, count, fast))
        if slow == fast:
            break
    visited, slow = 0, first
    while slow != fast:
        slow, fast = _successor(edges, values, start, count, slow), _successor(edges, values, start, count, fast)
        visited += 1
    while fast < count:
        fast = _successor(edges, values, start, count, fast)
        visited += 1
        if fast == slow:
            break
    return float(count - visited)


@inner_kernel
def _tree_faults(edges: Records, values: Floats, start: int, count: int) -> float:
    is_projective = literal_value(values, edges[start + count].literal) != 0
    faults, roots = 0.0, 0.0
    for word in range(1, count + 1):
        head = ancestor = literal_value(values, edges[start + word - 1].literal)
        roots += head == 0
        for _ in range(count):
            # While there is no fault, every earlier word is known to lead to the root.
            if not 0 < ancestor <= count or (ancestor < word and not faults):
                break
            ancestor = literal_value(values, edges[start + int(ancestor) - 1].literal)
        faults += ancestor != 0 and (faults > 0 or not 0 < ancestor < word)
        for other in range(1, word if is_projective else 0):
            other_head = literal_value(values, edges[start + other - 1].literal)
            faults += _cross(min(head, word), max(head, word), min(other_head, other), max(other_head, other))
    return faults + (max(roots - 1, 0.0) if literal_value(values, edges[start + count + 1].literal) else 0.0)


@inner_kernel
def violation(edges: Records, values: Floats, op: int, start: int, stop: int) -> float:
    """By how much the node over ``edges[start:stop]`` is broken."""
    if op == NO_OVERLAP or op == NO_CROSSING:
        return _overlaps(edges, values, start, (stop - start) // 3, op == NO_CROSSING)
    if op == TREE:
        return _tree_faults(edges, values, start, stop - start - 2)
    if op == CUMULATIVE:
        return _overload(edges, values, start, (stop - start) // 4)
    return _unvisited(edges, values, start, stop - start)


def sorted_value(op: int, number: float, operands: Floats) -> float:
    """The value of a distinct count or a node of tasks, from the values of its operands, in time n log n."""
    if op in (DISTINCT, WIDE_DISTINCT):
        return len(np.unique(operands))
    amount = (_sorted_overlaps if op == NO_OVERLAP else _sorted_overload)(split_tasks(op, operands))
    return amount == 0 if number == HOLDS else amount


def _sorted_overlaps(tasks: Tasks) -> float:
    """All pairs, less those in which one task ends no later than the other starts."""
    starts, lengths = tasks.starts[tasks.present != 0], tasks.lengths[tasks.present != 0]
    ordered = np.sort(starts + lengths).searchsorted(starts, "right").sum()
    # That counts a task of no length as before itself, and two such tasks at one time as before each other.
    instants = np.unique(starts[lengths == 0], return_counts=True)[1]
    return len(starts) * (len(starts) - 1) // 2 - (ordered - (instants * (instants + 1) // 2).sum())


def _sorted_overload(tasks: Tasks) -> float:
    running = (tasks.present != 0) & (tasks.lengths > 0) & (tasks.demands > 0)
    starts, demands = tasks.starts[running], tasks.demands[running]

    def demand_by_each_start(times: Floats) -> Floats:
        order = times.argsort()
        return np.append(0, demands[order].cumsum())[times[order].searchsorted(starts, "right")]

    loads = demand_by_each_start(starts) - demand_by_each_start(starts + tasks.lengths[running])
    return np.maximum(loads - tasks.capacity, 0).sum() + max(-tasks.capacity, 0)
