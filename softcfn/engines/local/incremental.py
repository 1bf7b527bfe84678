"""Incremental evaluation: push a move's changes through the nodes in order of depth, then commit or undo them."""

from typing import Any

from softcfn._support.jit import inner_kernel
from softcfn._support.jit.randomness import mixed
from softcfn.engines.local.layout import (
    ABSOLUTE,
    AT_MOST,
    CHOICE,
    COUNT,
    ENTRY,
    EQUALS,
    FRESH_SUM,
    GREATEST,
    HINGE,
    MACHINE,
    PREDICATE,
    PRODUCT,
    TABULATED,
    UNREAD,
    VARIABLE,
    State,
)
from softcfn.engines.local.native import call_back, lowest_bit
from softcfn.engines.local.rules import input_value, rule_value
from softcfn.engines.local.tuning import MEMO_SIZE, PREDICATE_WORK

_LEAST_VIOLATION = 1e-9  # that a broken rule has, and by which one must fall to count as less


@inner_kernel
def of_total(node: Any, tables: Any) -> float:
    kind, total = node.kind, node.total
    if kind <= COUNT:
        return total
    if kind == AT_MOST:
        return 1.0 if total <= node.number else 0.0
    if kind == EQUALS:
        return 1.0 if total == node.number else 0.0
    if kind == HINGE:
        return total if total > node.number else node.number
    return abs(total) if kind == ABSOLUTE else tables[int(total)]


@inner_kernel
def _verdict(s: State, number: int, first: int, last: int) -> float:
    """A predicate's verdict. The memo holds hashes of the arguments, with the verdict in the lowest bit."""
    run, key = s.run[0], mixed(number + 1)
    for position in range(first, last):
        s.scratch[position - first] = int(input_value(s, position))
        key = mixed(key + s.scratch[position - first] + 1)
    slot = (key >> 2) & (MEMO_SIZE - 1)
    if s.memo[slot] | 1 != key | 3:
        s.memo[slot] = ((key | 3) ^ 1) + call_back(run.callback, number, last - first)
        run.work += PREDICATE_WORK
    return 1.0 if s.memo[slot] & 1 else 0.0


@inner_kernel
def _of_inputs(s: State, index: int) -> float:
    node, first, last = s.nodes[index], int(s.specs[index].first_input), int(s.specs[index].last_input)
    if node.kind == CHOICE:
        return input_value(s, first + 1 + int(input_value(s, first)))
    if node.kind >= MACHINE:
        return rule_value(s, index)
    s.run[0].work += (last - first) >> 1
    if node.kind == PREDICATE:
        return _verdict(s, int(node.number), first, last)
    if node.kind <= FRESH_SUM:
        result = node.number
        for position in range(first, last):
            value = input_value(s, position)
            result = result + value if node.kind == FRESH_SUM else value if value > result else result
        return result
    left, right = input_value(s, first), input_value(s, first + 1)
    return left * right if node.kind == PRODUCT else left // right


@inner_kernel
def _home_slot(spec: Any, value: float) -> int:
    return mixed(int(value * 64)) & spec.mask


@inner_kernel
def _hashed_cell(s: State, spec: Any, value: float) -> int:
    slot = _home_slot(spec, value)
    while s.cells[spec.cell + slot].count and s.cells[spec.cell + slot].key != value:
        slot = (slot + 1) & spec.mask
    s.cells[spec.cell + slot].key = value
    return spec.cell + slot


@inner_kernel
def cell_of(s: State, spec: Any, value: float) -> int:
    return _hashed_cell(s, spec, value) if spec.mask else spec.cell + int(value)


@inner_kernel
def _close_gap(s: State, spec: Any, cell: int) -> None:
    """Backward-shift deletion for linear probing: move entries back, so that an emptied cell hides none."""
    gap = cell - spec.cell
    slot = (gap + 1) & spec.mask
    while s.cells[spec.cell + slot].count:
        entry, empty = s.cells[spec.cell + slot], s.cells[spec.cell + gap]
        if (slot - _home_slot(spec, entry.key)) & spec.mask >= (slot - gap) & spec.mask:
            empty.key, empty.count, entry.count, gap = entry.key, entry.count, 0, slot
        slot = (slot + 1) & spec.mask


@inner_kernel
def _recount(s: State, link: Any, old: float, new: float) -> int:
    """Move one input of a count between cells. Returns the change in the number of distinct values."""
    entry, spec, change = s.inputs[int(link.weight)], s.specs[link.target], 0
    cell = cell_of(s, spec, entry.scale * old + entry.offset)
    s.cells[cell].count -= 1
    if s.cells[cell].count:
        s.run[0].delta -= s.cells[cell].penalty
    else:
        change = -1
        if spec.mask:
            _close_gap(s, spec, cell)
    entered = s.cells[cell_of(s, spec, entry.scale * new + entry.offset)]
    entered.count += 1
    if entered.count == 1:
        return change + 1
    s.run[0].delta += entered.penalty
    return change


@inner_kernel
def _touch(s: State, index: int) -> None:
    """Put a node on the trail, with what ``undo`` must restore."""
    node, run = s.nodes[index], s.run[0]
    if not node.touched:
        node.touched, node.old_value, node.old_total = 1, node.value, node.total
        s.trail[run.trail_size] = index
        run.trail_size += 1


@inner_kernel
def _enqueue(s: State, index: int, level: int) -> None:
    node = s.nodes[index]
    if not node.queued:
        node.queued, node.next, s.heads[level] = 1, s.heads[level], index
        s.depths[level >> 6] |= 1 << (level & 63)
        s.run[0].queued_count += 1


@inner_kernel
def _adjust(s: State, index: int, level: int, change: float) -> None:
    """Add to a node's total. One that nothing reads need not wait for its other inputs."""
    node = s.nodes[index]
    _touch(s, index)
    node.total += change
    if node.readers == UNREAD:
        value = of_total(node, s.tables)
        s.run[0].delta += node.weight * (value - node.value)
        node.value = value
    else:
        _enqueue(s, index, level)


@inner_kernel
def _update_counts_and_tests(s: State, index: int, old: float, new: float) -> None:
    spec = s.specs[index]
    for position in range(s.nodes[index].last_link, spec.last_count):
        link = s.links[position]
        change = _recount(s, link, old, new)
        if change:
            _adjust(s, int(link.target), int(link.level), float(change))
    s.run[0].work += 2 * (spec.last_count - s.nodes[index].last_link + spec.indexed)
    for side in range(2 * spec.indexed):
        test = int(s.tests[spec.index + int(new if side else old)])
        if test:  # its total is only right when it passes, and otherwise just differs from its number
            _adjust(s, test, spec.level + 1, s.nodes[test].number + (1 - side) - s.nodes[test].total)


@inner_kernel
def assign(s: State, variable: int, value: float) -> None:
    node, domain = s.nodes[variable], s.domains[variable]
    _touch(s, variable)
    node.total = value
    _enqueue(s, variable, 0)
    if domain.group:
        s.holders[domain.holder + int(value)] = variable


@inner_kernel
def propagate(s: State) -> None:
    """Bring every node up to date with the assignments made, adding the change in guiding cost to ``run.delta``."""
    run, word = s.run[0], 0
    while run.queued_count:
        while not s.depths[word]:
            word += 1
        level = 64 * word + lowest_bit(s.depths[word])
        s.depths[word] &= s.depths[word] - 1
        following, s.heads[level] = int(s.heads[level]), 0
        while following:
            index, node = following, s.nodes[following]
            following, node.queued = int(node.next), 0
            run.queued_count -= 1
            old, new = node.value, of_total(node, s.tables) if node.kind <= ENTRY else _of_inputs(s, index)
            if new == old:
                continue
            node.value = new
            run.delta += node.weight * (new - old)
            run.work += 2 + node.last_link - node.first_link
            for position in range(node.first_link, node.last_link):
                link = s.links[position]
                target = s.nodes[link.target]
                if target.kind <= ENTRY:
                    _adjust(s, int(link.target), int(link.level), link.weight * (new - old))
                    continue
                entry = s.inputs[int(link.weight)]
                before, after = entry.scale * old + entry.offset, entry.scale * new + entry.offset
                if target.kind != GREATEST or before >= target.value or after > target.value:
                    _touch(s, int(link.target))
                    _enqueue(s, int(link.target), int(link.level))
            if node.readers == TABULATED:
                _update_counts_and_tests(s, index, old, new)


@inner_kernel
def undo(s: State) -> None:
    run = s.run[0]
    for place in range(run.trail_size):
        index = int(s.trail[place])
        node = s.nodes[index]
        if node.readers == TABULATED and node.value != node.old_value:
            for position in range(node.last_link, s.specs[index].last_count):
                _recount(s, s.links[position], node.value, node.old_value)
        node.touched, node.value, node.total = 0, node.old_value, node.old_total
        if node.kind == VARIABLE and s.domains[index].group:
            s.holders[s.domains[index].holder + int(node.value)] = index
    run.trail_size, run.delta = 0, 0.0


@inner_kernel
def _account(s: State, index: int, old: float) -> None:
    """Book a node's change of value in the violation, the list of broken terms, and the costs."""
    run, spec, mark, new = s.run[0], s.specs[index], s.marks[index], s.nodes[index].value
    if spec.hard:
        run.violation += spec.hard * (new - old)
        if new != spec.kept:
            if not mark.place:
                s.broken[run.broken_count] = index
                run.broken_count += 1
                mark.place = run.broken_count
        elif mark.place:
            run.broken_count -= 1
            last = s.broken[run.broken_count]
            s.broken[mark.place - 1], s.marks[last].place = last, mark.place
            mark.place = 0
    if spec.costly and new != old:
        run.costing_count += int(old == spec.cheapest) - int(new == spec.cheapest)
        for priority in range(run.level_count):
            _add_change(s.levels[priority], s.costs[index * run.level_count + priority], old, new)
    mark.moved = run.step
    if not mark.unsaved and (spec.costly or index < run.variable_count):
        mark.unsaved, s.unsaved[run.unsaved_count] = 1, index
        run.unsaved_count += 1


@inner_kernel
def _add_change(level: Any, weight: float, old: float, new: float) -> None:
    if weight:
        level.excess += weight * (new - old)
        level.error += level.rounding * (abs(level.excess) + abs(weight) * (abs(new) + abs(old)))


@inner_kernel
def _is_cheaper(s: State) -> bool:
    """Whether the costs are below those of the best assignment, at the first priority where they differ.

    A huge term that came and went leaves a running sum without its small terms. So where rounding could decide, the
    sum is taken afresh, over just the terms that differ.
    """
    run = s.run[0]
    for priority in range(run.level_count):
        level = s.levels[priority]
        if level.error >= abs(level.excess) and level.error > level.resolution:
            level.excess = level.error = 0.0
            run.work += run.unsaved_count
            for place in range(run.unsaved_count):
                index = s.unsaved[place]
                if s.nodes[index].value != s.best[index]:
                    _add_change(level, s.costs[index * run.level_count + priority], s.best[index], s.nodes[index].value)
        if abs(level.excess) > level.error:
            return level.excess < 0
    return False


@inner_kernel
def _save_if_best(s: State) -> None:
    run = s.run[0]
    violation = max(run.violation, _LEAST_VIOLATION) if run.broken_count else 0.0
    if run.halted or (run.broken_count and violation >= run.least_violation - _LEAST_VIOLATION):
        return
    if run.least_violation == 0 and run.costing_count and not _is_cheaper(s):
        return
    run.least_violation = violation
    run.improvements += 1
    run.finished = violation == 0 and not run.costing_count
    for priority in range(run.level_count):
        s.levels[priority].excess = s.levels[priority].error = 0.0
    for place in range(run.unsaved_count):
        index = s.unsaved[place]
        s.best[index], s.marks[index].unsaved = s.nodes[index].value, 0
    run.unsaved_count = 0


@inner_kernel
def commit(s: State) -> None:
    run = s.run[0]
    for place in range(run.trail_size):
        index = int(s.trail[place])
        node = s.nodes[index]
        node.touched = 0
        if node.value != node.old_value:
            _account(s, index, node.old_value)
    run.trail_size, run.delta = 0, 0.0
    _save_if_best(s)


@inner_kernel
def evaluate(s: State) -> None:
    """Compute everything afresh from the variables' values, which also clears rounding errors."""
    run = s.run[0]
    run.violation, run.broken_count, run.costing_count = 0.0, 0, 0
    for priority in range(run.level_count):
        s.levels[priority].excess = s.levels[priority].error = 0.0
    for cell in range(run.cell_count):
        s.cells[cell].count = 0
    for index in range(run.node_count):
        node, spec = s.nodes[index], s.specs[index]
        node.total = node.value if node.kind == VARIABLE else spec.constant
        for position in range(spec.first_input, spec.last_input):
            if node.kind == COUNT:
                entered = s.cells[cell_of(s, spec, input_value(s, position))]
                entered.count += 1
                node.total += entered.count == 1
            else:
                node.total += input_value(s, position)
        node.value = of_total(node, s.tables) if node.kind <= ENTRY else _of_inputs(s, index)
        run.work += 2 + spec.last_input - spec.first_input
        # Book the node as if it had just come from its value in the best assignment.
        run.violation += spec.hard * (s.best[index] - spec.kept)
        run.costing_count += spec.costly * (s.best[index] != spec.cheapest)
        s.marks[index].place = 0
        _account(s, index, s.best[index])
        if node.kind == VARIABLE and s.domains[index].group:
            s.holders[s.domains[index].holder + int(node.value)] = index
    _save_if_best(s)
