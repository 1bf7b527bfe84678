"""Depth-first branch and bound, which can be paused after any node."""

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.pairwise.consistency import (
    LAST_ARC,
    LOST,
    ROSE,
    UPPER_BOUND,
    WORK,
    ArcGraph,
    existential_support,
    propagate,
)
from softcfn.engines.pairwise.tuning import LARGEST_UNSPLIT
from softcfn.gates.kinds import Ints

PAUSED, IMPROVED, EXHAUSTED = range(3)
DEPTH, LAST_CONFLICT = range(2)  # the counters


@inner_kernel
def _choose(graph: ArcGraph, last_conflict: int) -> int:
    """The variable to branch on, by last conflict and then by dom/wdeg; -1 if none has a choice left."""
    state, chosen, best = graph.state, -1, 0.0
    if state[1 + last_conflict] > 1:
        return last_conflict
    for x in range(len(graph.marks)):
        if state[1 + x] > 1:
            weight = 0
            for arc in range(graph.arc_firsts[x], graph.arc_firsts[x + 1]):
                weight += graph.weights[arc] if state[1 + graph.arcs[arc, 0]] > 1 else 0
            if weight / state[1 + x] > best:
                chosen, best = x, weight / state[1 + x]
    return chosen


@inner_kernel
def _put_first(graph: ArcGraph, x: int, preferred: int) -> None:
    """Sort the remaining values by cost, after the preferred one."""
    values, first = graph.values, graph.firsts[x]
    costs = 1 + len(graph.marks) + first
    for end in range(first + 1, first + graph.state[1 + x]):
        value, place = values[end], end
        while place > first and values[place - 1] != preferred:
            if value != preferred and graph.state[costs + values[place - 1]] <= graph.state[costs + value]:
                break
            values[place], place = values[place - 1], place - 1
        values[place] = value


@inner_kernel
def _copy(source: Ints, target: Ints) -> None:
    for place in range(len(source)):
        target[place] = source[place]


@lean_kernel
def advance(graph: ArcGraph, saved: Ints, choices: Ints, counters: Ints, best: Ints, work: int) -> int:
    """Search until so much work is done. ``saved`` has each open node's state, ``choices`` its variable and split."""
    state, values, marks = graph.state, graph.values, graph.marks
    while graph.status[WORK] < work:
        graph.status[WORK] += len(state) // 2 + 16
        depth = counters[DEPTH]
        graph.status[LAST_ARC] = -1
        if propagate(graph):
            x = _choose(graph, counters[LAST_CONFLICT])
            if x < 0:  # no table is left, so each variable takes a value that costs nothing
                for y in range(len(marks)):
                    _put_first(graph, y, -1)
                    best[y] = values[graph.firsts[y]]
                graph.status[UPPER_BOUND] = state[0]
                return IMPROVED
            preferred = existential_support(graph, x)
            for place in range(graph.firsts[x], graph.firsts[x] + state[1 + x]):
                preferred = best[x] if values[place] == best[x] else preferred
            _put_first(graph, x, preferred)
            _copy(state, saved[depth])
            state[1 + x] = state[1 + x] // 2 if state[1 + x] > LARGEST_UNSPLIT else 1
            choices[depth, 0], choices[depth, 1], counters[DEPTH] = x, state[1 + x], depth + 1
        else:
            arc = graph.status[LAST_ARC]
            if arc >= 0:
                graph.weights[arc] += 1
                graph.weights[graph.arcs[arc, 1]] += 1
            if not depth:
                return EXHAUSTED
            x, tried = choices[depth - 1, 0], choices[depth - 1, 1]
            counters[DEPTH], counters[LAST_CONFLICT] = depth - 1, x
            _copy(saved[depth - 1], state)
            for y in range(len(marks)):
                marks[y] = 0
            first, count = graph.firsts[x], state[1 + x]
            for place in range(tried):
                front, back = first + place, first + count - 1 - place
                values[front], values[back] = values[back], values[front]
            state[1 + x] = count - tried
        marks[x] |= LOST | ROSE
    return PAUSED
