"""Choosing the order in which variables are eliminated. Eliminating one joins its neighbours, its *separator*."""

import functools
import math
from typing import NamedTuple

import numpy as np

from softcfn._support import budget
from softcfn._support.halting import NEVER_HALTED, supervised
from softcfn._support.jit import inner_kernel, kernel
from softcfn.engines.exact.graph import mixed
from softcfn.engines.exact.search import ENTRY, drop_first, push
from softcfn.gates.kinds import Floats, Ints

_FILL_PER_EDGE, _SPARE_EDGES = 12, 4096  # a graph that gains more edges than this is too wide
_MANY_PAIRS = 10_000  # ordering so many can take 50 ms, so it runs where it can be halted


class Scopes(NamedTuple):
    """Scope i is ``variables[starts[i]:starts[i + 1]]``."""

    variables: Ints
    starts: Ints


class Order(NamedTuple):
    variables: Ints
    separators: Scopes
    cells: float  # of all the cliques, each a variable with its separator


class _Graph(NamedTuple):
    """Each variable has a linked list of neighbours, from which eliminated ones are dropped as they are met."""

    heads: Ints
    links: Ints  # pairs: a neighbour, and the next link or -1; the first pair counts the links
    edges: Ints  # an open hash table
    logs: Floats  # per variable: the log of its size
    weights: Floats  # per variable: the log of the size of its clique
    versions: Ints  # per variable: of its entry in the heap; -1 once it is eliminated


@inner_kernel
def _is_joined(graph: _Graph, one: int, other: int, joins: bool) -> bool:
    """Whether two variables are neighbours, after making them so if ``joins`` and there is room."""
    key = 1 + min(one, other) * len(graph.heads) + max(one, other)
    place = mixed(0, key + 0.0) & (len(graph.edges) - 1)
    while graph.edges[place] and graph.edges[place] != key:
        place = (place + 1) & (len(graph.edges) - 1)
    if joins and not graph.edges[place] and graph.links[0] + 4 <= len(graph.links):
        graph.edges[place] = key
        for source in (one, other):
            link, target = graph.links[0], one + other - source
            graph.links[link], graph.links[link + 1], graph.links[0] = target, graph.heads[source], link + 2
            graph.heads[source], graph.weights[source] = link, graph.weights[source] + graph.logs[target]
    return graph.edges[place] > 0


@inner_kernel
def _missing_edges(graph: _Graph, variables: Ints, joins: bool) -> int:
    missing = 0
    for one in range(len(variables)):
        for other in range(one):
            missing += not _is_joined(graph, variables[one], variables[other], joins)
    return missing


@inner_kernel
def _neighbours(graph: _Graph, variable: int, found: Ints) -> int:
    count, link, graph.heads[variable] = 0, graph.heads[variable], -1
    while link >= 0:
        following = graph.links[link + 1]
        if graph.versions[graph.links[link]] >= 0:
            found[count], count = graph.links[link], count + 1
            graph.links[link + 1], graph.heads[variable] = graph.heads[variable], link
        link = following
    return count


@kernel
def _eliminate(
    scopes: tuple[Ints, Ints],
    logs: Floats,
    is_greedy: bool,
    most: float,
    order: Ints,
    separators: tuple[Ints, Ints],
    halt: Ints,
) -> float:
    """Sort the variables in ``order``, by least fill or as declared. Returns the cells, or inf past ``most``."""
    (members, starts), (found, ends), count, buckets = scopes, separators, len(logs), 2
    while buckets < 2 * len(found):
        buckets *= 2
    heads, links, versions = (
        np.empty(count, np.int64),
        np.empty(4 * len(found) - 256, np.int64),
        np.zeros(count, np.int64),
    )
    graph = _Graph(heads, links, np.zeros(buckets, np.int64), logs, np.empty(count, np.float64), versions)
    heap, scratch, size, links[0] = np.empty(count + len(found), ENTRY), np.empty(count, np.int64), 0, 2
    for variable in range(count):
        heads[variable], graph.weights[variable] = -1, logs[variable]
    for scope in range(len(starts) - 1):
        _missing_edges(graph, members[starts[scope] : starts[scope + 1]], True)
    cells, widest, changed = 0.0, math.log(most), order  # at first, ``order`` lists the variables
    for turn in range(len(order)):
        for variable in changed if is_greedy or not turn else changed[:0]:
            key, versions[variable] = variable + 0.0, versions[variable] + 1
            if is_greedy:
                key = np.inf
                if graph.weights[variable] <= widest:
                    neighbours = scratch[: _neighbours(graph, variable, scratch)]
                    key = _missing_edges(graph, neighbours, False) + graph.weights[variable] / 64
            size = push(heap, size, key, variable, versions[variable])
        while heap[0].label != versions[heap[0].node]:
            size = drop_first(heap, size)
        chosen = order[turn] = heap[0].node
        cells, versions[chosen] = cells + math.exp(graph.weights[chosen]), -1
        if cells > most or halt[0]:
            return np.inf
        ends[turn + 1] = ends[turn] + _neighbours(graph, chosen, found[ends[turn] :])
        changed = found[ends[turn] : ends[turn + 1]]
        if _missing_edges(graph, changed, True):
            return np.inf
        for variable in changed:
            graph.weights[variable] -= logs[chosen]
    return cells


def elimination_order(scopes: Scopes, sizes: Ints, most_cells: float) -> Order | None:
    """The better of two orders: by least fill, and as declared, which suits grids. None if both take too many cells.

    A variable of size 1 is fixed, and is left out.
    """
    is_free = sizes[scopes.variables] > 1
    members, starts = scopes.variables[is_free], np.append(0, is_free.cumsum())[scopes.starts]
    lengths, free, best = np.diff(starts), np.flatnonzero(sizes > 1), None
    pairs = int(lengths @ (lengths - 1)) // 2
    room = pairs + min(_FILL_PER_EDGE * (pairs + len(free)), int(math.log2(most_cells)) * len(free)) + _SPARE_EDGES
    for is_greedy in (True, False):
        order, separators = free.copy(), (np.empty(room, np.int64), np.zeros(len(free) + 1, np.int64))
        arguments = (members, starts), np.log(sizes), is_greedy, float(most_cells), order, separators
        run = functools.partial(_eliminate, *arguments)
        cells = run(NEVER_HALTED) if pairs < _MANY_PAIRS else supervised(run, budget.current())
        budget.checkpoint()
        if cells < np.inf:
            best, most_cells = (
                Order(order, Scopes(separators[0][: separators[1][-1]], separators[1]), cells),
                max(cells, 1),
            )
    return best
