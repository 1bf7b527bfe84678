"""The maximum flow in a posiform's implication network, and the values that it shows to be persistent.

The nodes are literals, from the source TRUE to the sink FALSE. Term t, ``w * a * b``, has the arc 4t from a to not b,
and its mirror image 4t + 2 from b to not a, both of capacity w. Arc ``i ^ 1`` is the reverse of arc i.

Any flow, averaged with its mirror image, rewrites the posiform as a constant plus one term per arc that has capacity
left. Values that make all the terms on their variables 0 cannot hurt, whatever the other variables are. So they are
right even if rounding or the budget kept the flow from its maximum; there are only fewer of them.
"""

from typing import NamedTuple

import numpy as np

from softcfn._support.budget import Budget
from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.roof.posiform import Posiform
from softcfn.gates.kinds import FALSE, TRUE, Floats, Ints, negation

OPEN = -1
_SHARE_OF_TIME = 0.5
_ROUNDING = 1e-13  # an arc is full if what is left of it is this share of what was just sent


class _Graph(NamedTuple):
    firsts: Ints  # node v has the arcs ``arcs[firsts[v]:firsts[v + 1]]``
    arcs: Ints
    heads: Ints  # by arc
    left: Floats  # by arc: its remaining capacity


def persistent_values(terms: Posiform, count: int, budget: Budget) -> Ints | None:
    """By gate, 0 or 1 as in some optimum, or OPEN. None if the hard rules contradict each other."""
    tails = np.column_stack([terms.literals[:, 0], negation(terms.literals[:, 1])])
    tails = np.vstack([np.hstack([tails, negation(tails[:, ::-1])]), [FALSE, TRUE] * 2]).ravel()  # TRUE must hold
    left, nodes = np.zeros(len(tails)), 2 * count + 2
    left[::2] = np.append(terms.weights, 1.0).repeat(2)
    firsts = np.append(0, np.bincount(tails, minlength=nodes).cumsum())
    graph = _Graph(firsts, np.argsort(tails, kind="stable"), tails[np.arange(len(tails)) ^ 1], left)
    work, allowed = np.empty((5, nodes), np.int64), budget.share(_SHARE_OF_TIME)
    while (sent := _send_blocking_flow(graph, work[0], work[1], work[2])) and not allowed.is_over():
        if sent == np.inf:
            return None
    _number_components(graph, *work)
    # As in 2-SAT, a literal holds if its component comes after its negation's. Later components have lower numbers.
    holding, failing = work[0, ::2], work[0, 1::2]
    values = np.where(holding == failing, OPEN, holding < failing)
    values[0] = 0
    return values


@inner_kernel
def _find_levels(graph: _Graph, levels: Ints, queue: Ints) -> None:
    """Each node's distance from the source, on paths that avoid the sink; -1 if there is none."""
    for node in range(len(levels)):
        levels[node] = -1
    levels[TRUE], queue[0], done, count = 0, TRUE, 0, 1
    while done < count:
        node, done = queue[done], done + 1
        for place in range(graph.firsts[node], graph.firsts[node + 1]):
            head = graph.heads[graph.arcs[place]]
            if levels[head] < 0 and head != FALSE and graph.left[graph.arcs[place]] > 0:
                levels[head], queue[count], count = levels[node] + 1, head, count + 1


@lean_kernel
def _send_blocking_flow(graph: _Graph, levels: Ints, cursors: Ints, path: Ints) -> float:
    """One phase of Dinic's algorithm, in which the sink is reached from any level. Returns the amount sent."""
    _find_levels(graph, levels, path)
    for node in range(len(levels)):
        cursors[node] = graph.firsts[node]
    node, depth, sent = TRUE, 0, 0.0
    while True:
        if node == FALSE:
            amount = np.inf
            for step in range(depth):
                amount = min(amount, graph.left[path[step]])
            if amount == np.inf:
                return amount
            sent += amount
            for step in range(depth - 1, -1, -1):
                arc = path[step]
                graph.left[arc] -= amount
                graph.left[arc ^ 1] += amount
                if graph.left[arc] <= _ROUNDING * amount:  # go on from before the first full arc
                    graph.left[arc], node, depth = 0.0, graph.heads[arc ^ 1], step
        elif cursors[node] < graph.firsts[node + 1]:
            arc = graph.arcs[cursors[node]]
            head = graph.heads[arc]
            if graph.left[arc] > 0 and (head == FALSE or levels[head] == levels[node] + 1):
                path[depth], node, depth = arc, head, depth + 1
            else:
                cursors[node] += 1
        elif depth:
            depth -= 1
            node = graph.heads[path[depth] ^ 1]
            cursors[node] += 1
        else:
            return sent


@lean_kernel
def _number_components(graph: _Graph, components: Ints, lows: Ints, cursors: Ints, path: Ints, stack: Ints) -> None:
    """Tarjan's strongly connected components, over the arcs that have capacity left or whose mirror images do."""
    for node in range(len(components)):
        components[node], lows[node], cursors[node] = -1, -1, graph.firsts[node]
    count, size = 0, 0  # ``lows`` are places in the stack
    for turn in range(len(components)):
        depth, path[0] = 0 if lows[turn ^ 1] < 0 else -1, turn ^ 1  # negations first, so a free variable is 0
        while depth >= 0:
            node = path[depth]
            if lows[node] < 0:
                lows[node], stack[size], size = size, node, size + 1
            if cursors[node] < graph.firsts[node + 1]:
                arc = graph.arcs[cursors[node]]
                head = graph.heads[arc]
                if components[head] < 0 and (graph.left[arc] > 0 or graph.left[arc ^ 2] > 0):
                    if lows[head] < 0:
                        depth += 1
                        path[depth] = head
                        continue  # the arc is met again once its head is done
                    lows[node] = min(lows[node], lows[head])
                cursors[node] += 1
                continue
            if stack[lows[node]] == node:
                for place in range(lows[node], size):
                    components[stack[place]] = count
                count, size = count + 1, lows[node]
            depth -= 1
