"""Existential directional arc consistency (EDAC): moving costs between tables and values to raise a lower bound.

A table is never changed. Each of its two arcs has a *shift* per value of the arc's own variable, which is what has
been moved out of that row. All that a search node changes is in one array, ``state``, so a copy saves a node.
"""

from typing import NamedTuple

from softcfn._support.jit import inner_kernel
from softcfn.engines.pairwise.tuning import MOST_ROUNDS
from softcfn.gates.kinds import Ints

FORBIDDEN = 2**60
LOST, ROSE, UNSURE = 1, 2, 4  # a variable lost values; its costs rose; it may lack an existential support
UPPER_BOUND, LAST_ARC, WORK = range(3)  # the status: the best total, the last arc to move a cost, entries read


class ArcGraph(NamedTuple):
    """Variable ``x`` has the values ``firsts[x]:firsts[x + 1]`` and the arcs ``arc_firsts[x]:arc_firsts[x + 1]``."""

    firsts: Ints
    arc_firsts: Ints
    arcs: Ints  # rows of: the other variable, the opposite arc, and where the table and the shifts start
    tables: Ints  # by the arc's own value, then the other's
    values: Ints  # per variable, its values in an order that has the remaining ones first
    supports: Ints  # laid out as ``state``: the value that last gave a row its least cost
    weights: Ints  # per arc, how often it took part in a failure
    marks: Ints  # per variable
    scratch: Ints
    status: Ints
    state: Ints  # the bound; the number of values left per variable; the cost of each value; the shifts


@inner_kernel
def _project_unary(graph: ArcGraph, x: int) -> bool:
    """Node consistency: move a variable's least cost into the bound, and prune its values. False if none is left."""
    state, values, first = graph.state, graph.values, graph.firsts[x]
    costs, least = 1 + len(graph.marks) + first, FORBIDDEN
    for place in range(first, first + state[1 + x]):
        least = min(least, state[costs + values[place]])
    state[0] += least
    room = graph.status[UPPER_BOUND] - state[0]
    if room <= 0:
        return False
    for place in range(first + state[1 + x] - 1, first - 1, -1):
        value = values[place]
        state[costs + value] -= least
        if state[costs + value] >= room:
            state[1 + x] -= 1
            values[place], values[first + state[1 + x]] = values[first + state[1 + x]], value
            graph.marks[x] |= LOST | ROSE
    return True


@inner_kernel
def _row_minima(graph: ArcGraph, x: int, arc: int, full: int) -> int:
    """Put each row's least cost into ``scratch``, with the other variable's costs if ``full``. Returns the greatest."""
    state, values, tables, y = graph.state, graph.values, graph.tables, graph.arcs[arc, 0]
    shifts, other = graph.arcs[arc, 3], graph.arcs[graph.arcs[arc, 1], 3]
    begin, width = graph.firsts[y], graph.firsts[y + 1] - graph.firsts[y]
    costs, count, greatest, scratch = 1 + len(graph.marks) + begin, state[1 + y], 0, graph.scratch
    added = len(scratch) // 2  # from here on: what each value of the other variable adds to a row
    graph.status[WORK] += 16 + width + state[1 + x]
    for place in range(width):
        value = values[begin + place]
        scratch[added + value] = full * state[costs + value] - state[other + value] if place < count else FORBIDDEN
    for place in range(state[1 + x]):
        value = values[graph.firsts[x] + place]
        row, best, shift = graph.arcs[arc, 2] + value * width, graph.supports[shifts + value], state[shifts + value]
        least = tables[row + best] + scratch[added + best]
        if least > shift:
            for rival in range(begin, begin + count):
                cost = tables[row + values[rival]] + scratch[added + values[rival]]
                if cost < least:
                    least, best = cost, values[rival]
            graph.supports[shifts + value] = best
            graph.status[WORK] += count
        scratch[place] = min(least - shift, graph.status[UPPER_BOUND])
        greatest = max(greatest, scratch[place])
    return greatest


@inner_kernel
def _extend(graph: ArcGraph, arc: int, value: int) -> None:
    """Move the other variable's costs into the table, as far as this row needs them to stay at 0 or above."""
    state, y, other = graph.state, graph.arcs[arc, 0], graph.arcs[graph.arcs[arc, 1], 3]
    begin, shift = graph.firsts[y], state[graph.arcs[arc, 3] + value]
    row, costs = graph.arcs[arc, 2] + value * (graph.firsts[y + 1] - begin), 1 + len(graph.marks) + begin
    for place in range(begin, begin + state[1 + y]):
        rival = graph.values[place]
        lacking = max(shift + state[other + rival] - graph.tables[row + rival], 0)
        state[other + rival] -= lacking
        state[costs + rival] -= lacking


@inner_kernel
def _project(graph: ArcGraph, x: int, arc: int, full: int) -> None:
    """Move the rows' least costs onto ``x``, with the other variable's costs if ``full``."""
    state, first = graph.state, graph.firsts[x]
    costs = 1 + len(graph.marks) + first
    if _row_minima(graph, x, arc, full):
        graph.marks[x] |= ROSE
        graph.status[LAST_ARC] = arc
        for place in range(state[1 + x]):
            value, moved = graph.values[first + place], graph.scratch[place]
            state[costs + value] += moved
            if (
                moved and state[costs + value] < graph.status[UPPER_BOUND] - state[0]
            ):  # or else it is about to be dropped
                state[graph.arcs[arc, 3] + value] += moved
                if full:
                    _extend(graph, arc, value)


@inner_kernel
def _is_fully_supported(graph: ArcGraph, x: int, value: int) -> bool:
    """Whether a value costs nothing, even together with the best value of each neighbour."""
    state, values, base = graph.state, graph.values, 1 + len(graph.marks)
    if state[base + graph.firsts[x] + value]:
        return False
    for arc in range(graph.arc_firsts[x], graph.arc_firsts[x + 1]):
        y, other = graph.arcs[arc, 0], graph.arcs[graph.arcs[arc, 1], 3]
        begin, free = graph.firsts[y], state[1 + y] == 1
        row, shift = graph.arcs[arc, 2] + value * (graph.firsts[y + 1] - begin), state[graph.arcs[arc, 3] + value]
        for place in range(begin, begin + state[1 + y]):
            rival = values[place]
            if free or graph.tables[row + rival] - state[other + rival] + state[base + begin + rival] == shift:
                free = True
                break
        if not free:
            return False
    return True


@inner_kernel
def existential_support(graph: ArcGraph, x: int) -> int:
    """A fully supported value of the variable, or -1."""
    for place in range(graph.firsts[x], graph.firsts[x] + graph.state[1 + x]):
        if _is_fully_supported(graph, x, graph.values[place]):
            return graph.values[place]
    return -1


@inner_kernel
def _revise_neighbours(graph: ArcGraph, y: int, mark: int) -> bool:
    """Restore arc consistency after a variable lost values, or directional arc consistency after its costs rose."""
    state, marks = graph.state, graph.marks
    marks[y] = marks[y] & ~mark | UNSURE
    for arc in range(graph.arc_firsts[y], graph.arc_firsts[y + 1]):
        x = graph.arcs[arc, 0]
        marks[x] |= UNSURE
        if mark == LOST or (x < y and state[1 + x] > 1 and state[1 + y] > 1):
            before, marks[x] = marks[x], 0
            _project(graph, x, graph.arcs[arc, 1], 0 if mark == LOST else 1)
            if marks[x] and not _project_unary(graph, x):
                return False
            marks[x] |= before
    return True


@inner_kernel
def propagate(graph: ArcGraph) -> bool:
    """Restore consistency after the marked changes. False if the lower bound reaches the upper."""
    state, marks, count = graph.state, graph.marks, len(graph.marks)
    rounds, pruned_at = 0, -1
    while True:
        busy = False
        if state[0] != pruned_at:
            pruned_at = state[0]
            for x in range(count):
                if not _project_unary(graph, x):
                    return False
        for mark in range(LOST, ROSE + 1):
            for y in range(count - 1, -1, -1):
                if marks[y] & mark:
                    if not _revise_neighbours(graph, y, mark):
                        return False
                    busy = True
        if busy:
            continue
        rounds += 1
        for x in range(count if rounds < MOST_ROUNDS else 0):
            unsure, marks[x] = marks[x] & UNSURE, marks[x] & ~UNSURE
            if unsure and state[1 + x] > 1 and existential_support(graph, x) < 0:
                for arc in range(graph.arc_firsts[x], graph.arc_firsts[x + 1]):
                    if state[1 + graph.arcs[arc, 0]] > 1:
                        _project(graph, x, arc, 1)
                if not _project_unary(graph, x):
                    return False
                busy = True
        if not busy and state[0] == pruned_at:
            return True
