"""Trying a move: push the changes through the nodes in order of depth, then keep them or take them back."""

from typing import Any

from softcfn._support.jit import inner_kernel
from softcfn.engines.local.layout import (
    ABSOLUTE,
    AT_MOST,
    CHOICE,
    COUNT,
    ENTRY,
    EQUALS,
    GREATEST,
    HINGE,
    PREDICATE,
    PRODUCT,
    TABULATED,
    UNREAD,
    VARIABLE,
    State,
)
from softcfn.engines.local.native import call_back, lowest_bit
from softcfn.engines.local.randomness import mixed

_PREDICATE_WORK = 100  # a call of Python, in visits to a node


@inner_kernel
def input_value(s: State, position: int) -> float:
    own = s.inputs[position]
    return own.scale * s.nodes[own.source].value + own.offset


@inner_kernel
def _of_total(s: State, node: Any) -> float:
    kind, total = node.kind, node.total
    if kind <= COUNT:
        return total
    if kind == AT_MOST:
        return 1.0 if total <= node.number else 0.0
    if kind == EQUALS:
        return 1.0 if total == node.number else 0.0
    if kind == HINGE:
        return total if total > node.number else node.number
    return abs(total) if kind == ABSOLUTE else s.tables[int(total)]


@inner_kernel
def _ask(s: State, number: int, first: int, last: int) -> float:
    """A predicate's verdict. The memo holds hashes of the arguments, with the verdict in the lowest bit."""
    run, key = s.run[0], mixed(number + 1)
    for position in range(first, last):
        s.scratch[position - first] = int(input_value(s, position))
        key = mixed(key + s.scratch[position - first] + 1)
    slot = (key >> 2) & run.memo_mask
    if s.memo[slot] | 1 != key | 3:
        s.memo[slot] = ((key | 3) ^ 1) + call_back(run.callback, number, last - first)
        run.work += _PREDICATE_WORK
    return 1.0 if s.memo[slot] & 1 else 0.0


@inner_kernel
def _of_inputs(s: State, index: int) -> float:
    node, first, last = s.nodes[index], int(s.forms[index].first_input), int(s.forms[index].last_input)
    if node.kind == CHOICE:
        return input_value(s, first + 1 + int(input_value(s, first)))
    s.run[0].work += (last - first) >> 1
    if node.kind == PREDICATE:
        return _ask(s, int(node.number), first, last)
    if node.kind == GREATEST:
        greatest = node.number
        for position in range(first, last):
            value = input_value(s, position)
            greatest = value if value > greatest else greatest
        return greatest
    left, right = input_value(s, first), input_value(s, first + 1)
    return left * right if node.kind == PRODUCT else left // right


@inner_kernel
def _home(form: Any, value: float) -> int:
    return mixed(int(value * 64)) & form.mask


@inner_kernel
def _hashed_cell(s: State, form: Any, value: float) -> int:
    slot = _home(form, value)
    while s.cells[form.cell + slot].count and s.cells[form.cell + slot].key != value:
        slot = (slot + 1) & form.mask
    s.cells[form.cell + slot].key = value
    return form.cell + slot


@inner_kernel
def cell_of(s: State, form: Any, value: float) -> int:
    return _hashed_cell(s, form, value) if form.mask else form.cell + int(value)


@inner_kernel
def _close_gap(s: State, form: Any, cell: int) -> None:
    """Move entries of a hash table back, so that an emptied cell hides none."""
    gap = cell - form.cell
    slot = (gap + 1) & form.mask
    while s.cells[form.cell + slot].count:
        entry, empty = s.cells[form.cell + slot], s.cells[form.cell + gap]
        if (slot - _home(form, entry.key)) & form.mask >= (slot - gap) & form.mask:
            empty.key, empty.count, entry.count, gap = entry.key, entry.count, 0, slot
        slot = (slot + 1) & form.mask


@inner_kernel
def _recount(s: State, link: Any, old: float, new: float) -> int:
    """Move one input of a count between cells. Returns the change in the number of distinct values."""
    own, form, change = s.inputs[int(link.weight)], s.forms[link.target], 0
    cell = cell_of(s, form, own.scale * old + own.offset)
    s.cells[cell].count -= 1
    if s.cells[cell].count:
        s.run[0].delta -= s.cells[cell].pressure
    else:
        change = -1
        if form.mask:
            _close_gap(s, form, cell)
    entered = s.cells[cell_of(s, form, own.scale * new + own.offset)]
    entered.count += 1
    if entered.count == 1:
        return change + 1
    s.run[0].delta += entered.pressure
    return change


@inner_kernel
def _touch(s: State, index: int) -> None:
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
        s.run[0].pending += 1


@inner_kernel
def _adjust(s: State, index: int, level: int, change: float) -> None:
    """Add to a node's total. One that nothing reads need not wait for its other inputs."""
    node = s.nodes[index]
    _touch(s, index)
    node.total += change
    if node.readers == UNREAD:
        value = _of_total(s, node)
        s.run[0].delta += node.weight * (value - node.value)
        node.value = value
    else:
        _enqueue(s, index, level)


@inner_kernel
def _tell_tables(s: State, index: int, old: float, new: float) -> None:
    form = s.forms[index]
    for position in range(s.nodes[index].last_link, form.last_count):
        link = s.links[position]
        change = _recount(s, link, old, new)
        if change:
            _adjust(s, int(link.target), int(link.level), float(change))
    s.run[0].work += 2 * (form.last_count - s.nodes[index].last_link + form.indexed)
    for side in range(2 * form.indexed):
        test = int(s.tests[form.index + int(new if side else old)])
        if test:  # its total is only right when it passes, and otherwise just differs from its number
            _adjust(s, test, form.level + 1, s.nodes[test].number + (1 - side) - s.nodes[test].total)


@inner_kernel
def assign(s: State, variable: int, value: float) -> None:
    node, domain = s.nodes[variable], s.domains[variable]
    _touch(s, variable)
    node.total = value
    _enqueue(s, variable, 0)
    if domain.group:
        s.holders[domain.holder + int(value)] = variable


@inner_kernel
def settle(s: State) -> None:
    """Bring every node up to date with the assignments made, adding the change in guiding cost to ``run.delta``."""
    run, word = s.run[0], 0
    while run.pending:
        while not s.depths[word]:
            word += 1
        level = 64 * word + lowest_bit(s.depths[word])
        s.depths[word] &= s.depths[word] - 1
        following, s.heads[level] = int(s.heads[level]), 0
        while following:
            index, node = following, s.nodes[following]
            following, node.queued = int(node.next), 0
            run.pending -= 1
            old, new = node.value, _of_total(s, node) if node.kind <= ENTRY else _of_inputs(s, index)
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
                own = s.inputs[int(link.weight)]
                before, after = own.scale * old + own.offset, own.scale * new + own.offset
                if target.kind != GREATEST or before >= target.value or after > target.value:
                    _touch(s, int(link.target))
                    _enqueue(s, int(link.target), int(link.level))
            if node.readers == TABULATED:
                _tell_tables(s, index, old, new)


@inner_kernel
def undo(s: State) -> None:
    run = s.run[0]
    for place in range(run.trail_size):
        index = int(s.trail[place])
        node = s.nodes[index]
        if node.readers == TABULATED and node.value != node.old_value:
            for position in range(node.last_link, s.forms[index].last_count):
                _recount(s, s.links[position], node.value, node.old_value)
        node.touched, node.value, node.total = 0, node.old_value, node.old_total
        if node.kind == VARIABLE and s.domains[index].group:
            s.holders[s.domains[index].holder + int(node.value)] = index
    run.trail_size, run.delta = 0, 0.0


@inner_kernel
def _account(s: State, index: int, change: float) -> None:
    """Book a node's change of value in the violation, the list of broken terms, and the costs."""
    run, form, mark = s.run[0], s.forms[index], s.marks[index]
    if form.hard:
        run.violation += form.hard * change
        if s.nodes[index].value != form.kept:
            if not mark.place:
                s.broken[run.broken_count] = index
                run.broken_count += 1
                mark.place = run.broken_count
        elif mark.place:
            run.broken_count -= 1
            last = s.broken[run.broken_count]
            s.broken[mark.place - 1], s.marks[last].place = last, mark.place
            mark.place = 0
    for level in range(run.level_count * form.costly):
        s.levels[level].cost += s.costs[index * run.level_count + level] * change
    if index < run.variable_count:
        mark.moved = run.step
        if not mark.unsaved:
            mark.unsaved, s.unsaved[run.unsaved_count] = 1, index
            run.unsaved_count += 1


@inner_kernel
def _save_if_best(s: State) -> None:
    run = s.run[0]
    violation = max(run.violation, run.tolerance) if run.broken_count else 0.0
    if run.halt or (run.broken_count and violation >= run.least_violation - run.tolerance):
        return
    if run.least_violation == 0:
        level = 0
        while level < run.level_count and abs(s.levels[level].cost - s.levels[level].best) <= s.levels[level].tolerance:
            level += 1
        if level == run.level_count or s.levels[level].cost > s.levels[level].best:
            return
    run.least_violation = violation
    run.improvements += 1
    run.finished = violation == 0
    for level in range(run.level_count):
        own = s.levels[level]
        own.best = own.cost
        run.finished &= own.cost <= own.bound + own.tolerance
    for place in range(run.unsaved_count):
        variable = s.unsaved[place]
        s.best[variable], s.marks[variable].unsaved = s.nodes[variable].value, 0
    run.unsaved_count = 0


@inner_kernel
def commit(s: State) -> None:
    run = s.run[0]
    for place in range(run.trail_size):
        index = int(s.trail[place])
        node = s.nodes[index]
        node.touched = 0
        if node.value != node.old_value:
            _account(s, index, node.value - node.old_value)
    run.trail_size, run.delta = 0, 0.0
    _save_if_best(s)


@inner_kernel
def evaluate(s: State) -> None:
    """Compute everything afresh from the variables' values, which also clears rounding errors."""
    run = s.run[0]
    run.violation, run.broken_count = 0.0, 0
    for level in range(run.level_count):
        s.levels[level].cost = s.levels[level].constant
    for cell in range(run.cell_count):
        s.cells[cell].count = 0
    for index in range(run.node_count):
        node, form = s.nodes[index], s.forms[index]
        node.total = node.value if node.kind == VARIABLE else form.constant
        for position in range(form.first_input, form.last_input):
            if node.kind == COUNT:
                own = s.cells[cell_of(s, form, input_value(s, position))]
                own.count += 1
                node.total += own.count == 1
            else:
                node.total += input_value(s, position)
        node.value = _of_total(s, node) if node.kind <= ENTRY else _of_inputs(s, index)
        run.work += 2 + form.last_input - form.first_input
        run.violation -= form.hard * form.kept
        s.marks[index].place = 0
        _account(s, index, node.value)
        if node.kind == VARIABLE and s.domains[index].group:
            s.holders[s.domains[index].holder + int(node.value)] = index
    _save_if_best(s)
