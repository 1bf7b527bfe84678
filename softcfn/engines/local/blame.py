"""From a term that should change to a variable and a value that would help, by a random walk down its inputs."""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.local.incremental import cell_of, input_value
from softcfn.engines.local.layout import (
    ABSOLUTE,
    AT_MOST,
    CHOICE,
    COUNT,
    EQUALS,
    GREATEST,
    HINGE,
    TOTAL,
    VARIABLE,
    State,
)
from softcfn.engines.local.randomness import below, uniform

_DRAWS = 6  # of an input at random, before the inputs are scanned


@inner_kernel
def is_allowed(s: State, variable: int, value: int) -> bool:
    domain = s.domains[variable]
    return domain.lower <= value <= domain.upper and (not domain.holes or s.allowed[domain.mask + value] != 0)


@inner_kernel
def _drawn(s: State, first: int, last: int) -> int:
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
    node, own = s.nodes[index], s.inputs[position]
    source, form = s.nodes[own.source], s.forms[own.source]
    if form.lower == form.upper or (spared and source.touched and source.value != source.old_value and form.level <= 1):
        return False
    if node.kind == COUNT:
        return wish <= 0 or s.cells[cell_of(s, s.forms[index], input_value(s, position))].count > 1
    if node.kind == GREATEST and wish < 0 and input_value(s, position) < node.value:
        return False
    return wish == 0 or (source.value < form.upper if wish * own.scale > 0 else source.value > form.lower)


@inner_kernel
def _wish_for_inputs(s: State, index: int, wish: float) -> float:
    """How a node's total, or one of its inputs, should change. A wish of 0 asks for any change."""
    node = s.nodes[index]
    if node.kind == AT_MOST:
        return node.number + node.value - node.total
    if node.kind == EQUALS:
        if node.value:
            return 0.0
        first = int(s.forms[index].first_input)
        alone = s.forms[index].last_input == first + 1  # an indexed test keeps no total
        return node.number - (input_value(s, first) + s.forms[index].constant if alone else node.total)
    if node.kind == HINGE:
        return wish + node.value - node.total
    if node.kind == ABSOLUTE:
        return wish if node.total >= 0 else -wish
    return wish if node.kind == TOTAL or node.kind == COUNT or node.kind == GREATEST else 0.0


@inner_kernel
def blame(s: State, index: int, wish: float, spared: bool) -> int:
    """A variable whose change could move a node by ``wish``; 0 if the walk ends nowhere.

    Leaves in ``run.wanted`` the step that the variable should take, or 0 for any. With ``spared``, the walk avoids
    what the move under trial has just changed.
    """
    run = s.run[0]
    while s.nodes[index].kind != VARIABLE:
        node, first, last = s.nodes[index], int(s.forms[index].first_input), int(s.forms[index].last_input)
        if node.kind == CHOICE:
            position = first + 1 + int(input_value(s, first))
            if below(run, 2) or not _can_help(s, index, position, wish, spared):
                position, wish = first, 0.0
        else:
            wish, position, tries = _wish_for_inputs(s, index, wish), _drawn(s, first, last), 0
            draws = _DRAWS if last - first > _DRAWS else 0
            while not _can_help(s, index, position, wish, spared):
                tries += 1
                if tries >= draws + last - first:
                    run.work += tries
                    return 0
                position = _drawn(s, first, last) if tries <= draws else position + 1 if position + 1 < last else first
            run.work += 4 + tries
        if node.kind == COUNT:
            run.cell, wish = cell_of(s, s.forms[index], input_value(s, position)), 0.0
        own = s.inputs[position]
        index, wish = int(own.source), wish / own.scale if wish else 0.0
    run.wanted = int(math.copysign(min(np.ceil(abs(wish)), 2.0**54), wish))
    return index if s.forms[index].lower < s.forms[index].upper else 0
