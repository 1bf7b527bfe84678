"""Focused search, as in WalkSAT: from a term that should change to a variable and a step that would help.

The way there is a random walk down the term's inputs. A *wish* is the change wanted of a node; 0 asks for any change.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.local.incremental import cell_of
from softcfn.engines.local.layout import (
    ABSOLUTE,
    AT_MOST,
    CHOICE,
    COUNT,
    EQUALS,
    FRESH_SUM,
    GREATEST,
    HINGE,
    MACHINE,
    RESOURCE,
    VARIABLE,
    State,
)
from softcfn.engines.local.rules import CAPACITY, LENGTH, PRESENT, START, input_value, sweep_tasks, task_count
from softcfn.engines.local.tuning import INPUT_DRAWS


@inner_kernel
def is_allowed(s: State, variable: int, value: int) -> bool:
    domain = s.domains[variable]
    return domain.lower <= value <= domain.upper and (not domain.holes or s.allowed[domain.mask + value] != 0)


@inner_kernel
def _draw_input(s: State, first: int, last: int) -> int:
    """An input, with a chance in proportion to the variables behind it, so that a walk can reach a chain's far end."""
    before = s.inputs[first - 1].share if first else 0.0
    total = s.inputs[last - 1].share - before
    point = uniform(s.run[0]) * total
    if total == last - first:
        return first + int(point)
    last -= 1
    while first < last:
        middle = (first + last) >> 1
        if s.inputs[middle].share - before > point:
            last = middle
        else:
            first = middle + 1
    return first


@inner_kernel
def _can_help(s: State, index: int, position: int, wish: float, spared: bool) -> bool:
    node, entry = s.nodes[index], s.inputs[position]
    source, spec = s.nodes[entry.source], s.specs[entry.source]
    if spec.lower == spec.upper or (spared and source.touched and source.value != source.old_value and spec.level <= 1):
        return False
    if node.kind == COUNT:
        return wish <= 0 or s.cells[cell_of(s, s.specs[index], input_value(s, position))].count > 1
    if node.kind == GREATEST and wish < 0 and input_value(s, position) < node.value:
        return False
    return wish == 0 or (source.value < spec.upper if wish * entry.scale > 0 else source.value > spec.lower)


@inner_kernel
def _wish_for_inputs(s: State, index: int, wish: float) -> float:
    """How a node's total, or one of its inputs, should change."""
    node = s.nodes[index]
    if node.kind == AT_MOST:
        return node.number + node.value - node.total
    if node.kind == EQUALS:
        if node.value:
            return 0.0
        first = int(s.specs[index].first_input)
        alone = s.specs[index].last_input == first + 1  # an indexed test keeps no total
        return node.number - (input_value(s, first) + s.specs[index].constant if alone else node.total)
    if node.kind == HINGE:
        return wish + node.value - node.total
    if node.kind == ABSOLUTE:
        return wish if node.total >= 0 else -wish
    return wish if node.kind <= COUNT or node.kind == GREATEST or node.kind == FRESH_SUM else 0.0


@inner_kernel
def _blame_task(s: State, index: int) -> tuple[int, float]:
    """An input of a task that runs at a time of conflict, and a wish that clears that time. -1 if there is none."""
    run, spec, tasks = s.run[0], s.specs[index], task_count(s, index)
    if not sweep_tasks(s, index):
        return -1, 0.0
    place, left = below(run, 2 * tasks), 2 * tasks
    while left and not s.events[spec.cell + place].conflict:
        place, left = (place + 1) % (2 * tasks), left - 1
    time, chosen, found = s.events[spec.cell + place].time, -1, 0
    following = s.events[spec.cell + min(place + 1, 2 * tasks - 1)].time
    for task in range(spec.first_input, spec.first_input + tasks):
        start, length = input_value(s, task), input_value(s, task + LENGTH * tasks)
        if start <= time < start + max(length, 1.0) and input_value(s, task + PRESENT * tasks):
            found += 1
            chosen = chosen if below(run, found) else task
    if chosen < 0:
        return -1, 0.0
    role = below(run, 3 if s.nodes[index].kind == MACHINE else 5)
    position = min(chosen + role * tasks, spec.last_input - 1)  # the last is a resource's capacity
    if role != START and s.inputs[position].source:
        return position, 1.0 if role == CAPACITY else -1.0
    start = input_value(s, chosen)
    return chosen, following - start if below(run, 2) else time - start - input_value(s, chosen + LENGTH * tasks)


@inner_kernel
def blame(s: State, index: int, wish: float, spared: bool) -> int:
    """A variable whose change could move a node by ``wish``; 0 if the walk ends nowhere.

    Leaves in ``run.wanted_step`` the step that the variable should take, or 0 for any. With ``spared``, the walk avoids
    what the move under trial has just changed.
    """
    run = s.run[0]
    while s.nodes[index].kind != VARIABLE:
        node, first, last = s.nodes[index], int(s.specs[index].first_input), int(s.specs[index].last_input)
        position = -1
        if node.kind == MACHINE or node.kind == RESOURCE:
            position, wish = _blame_task(s, index)
        if node.kind == CHOICE:
            position = first + 1 + int(input_value(s, first))
            if below(run, 2) or not _can_help(s, index, position, wish, spared):
                position, wish = first, 0.0
        elif position < 0:
            wish, position, tries = _wish_for_inputs(s, index, wish), _draw_input(s, first, last), 0
            draws = INPUT_DRAWS if last - first > INPUT_DRAWS else 0
            while not _can_help(s, index, position, wish, spared):
                tries += 1
                if tries >= draws + last - first:
                    run.work += tries
                    return 0
                if tries <= draws:
                    position = _draw_input(s, first, last)
                else:
                    position = position + 1 if position + 1 < last else first
            run.work += 4 + tries
        if node.kind == COUNT:
            run.blamed_cell, wish = cell_of(s, s.specs[index], input_value(s, position)), 0.0
        entry = s.inputs[position]
        index, wish = int(entry.source), wish / entry.scale if wish else 0.0
    run.wanted_step = int(math.copysign(min(np.ceil(abs(wish)), 2.0**54), wish))
    return index if s.specs[index].lower < s.specs[index].upper else 0
