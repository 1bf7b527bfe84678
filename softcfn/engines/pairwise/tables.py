"""Adding the terms up into one table per variable and per pair, and laying those out for the search."""

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.scopes import Tables
from softcfn.engines.pairwise.consistency import FORBIDDEN, LOST, ROSE, ArcGraph
from softcfn.gates.kinds import Floats, Ints


class BinaryNetwork:
    """Whole costs per value, and tables by pairs of variables in both orders. Infinity forbids."""

    def __init__(self, sizes: list[int], terms: Tables) -> None:
        self.unary: list[Floats] = [np.zeros(size) for size in sizes]
        self.tables: list[dict[int, Floats]] = [{} for _ in sizes]
        self._eliminated: dict[int, tuple[int, Ints]] = {}  # a variable, the one that decides it, and the function
        variables, scope_starts, starts = (
            (terms.scopes - 1).tolist(),
            terms.scope_starts.tolist(),
            terms.starts.tolist(),
        )
        for term in range(len(starts) - 1):
            x, *others = variables[scope_starts[term] : scope_starts[term + 1]]
            table = terms.entries[starts[term] : starts[term + 1]]
            if others:
                self._add(x, others[0], table.reshape(sizes[x], -1))
            else:
                self.unary[x] += table

    def _add(self, x: int, y: int, table: Floats) -> None:
        self.tables[x][y] = table = table + self.tables[x].get(y, 0)
        self.tables[y][x] = table.T

    def eliminate_functional(self) -> None:
        """A variable that has at most one allowed value for each value of another passes its costs to that one."""
        for y, neighbours in enumerate(self.tables):
            checkpoint()
            x = next((x for x, table in neighbours.items() if _is_functional(table)), None)
            if x is None or len(self.unary[x]) > 2 * len(self.unary[y]):
                continue
            link = neighbours.pop(x)
            del self.tables[x][y]
            image = link.argmin(0)
            self._eliminated[y] = x, image
            self.unary[x] += link.min(0) + self.unary[y][image]
            self.unary[y] = np.zeros(1)
            for z in list(neighbours):
                del self.tables[z][y]
                self._add(x, z, neighbours.pop(z)[image])

    def completed(self, values: Ints) -> Ints:
        """The values, with those of the eliminated variables filled in."""
        for y, (x, image) in reversed(self._eliminated.items()):
            values[y] = image[values[x]]
        return values


def _is_functional(table: Floats) -> bool:
    """Whether each column has at most one allowed entry."""
    allowed = table < np.inf
    return np.count_nonzero(allowed) <= table.shape[1] and bool((allowed.sum(0) <= 1).all())


def arc_graph(binary: BinaryNetwork) -> tuple[ArcGraph, Ints]:
    """The graph, and its number for each variable.

    Costs flow towards the first variables, so those with the most neighbours come first.
    """
    count = len(binary.unary)
    order = np.argsort([-len(neighbours) for neighbours in binary.tables], kind="stable")
    rank = np.argsort(order)
    pairs = [(x, y) for x in order.tolist() for y in binary.tables[x]]
    parts = [binary.unary[x] for x in order] + [binary.tables[x][y].ravel() for x, y in pairs]
    starts = np.cumsum([0, *map(len, parts)])
    costs = np.concatenate(parts)
    is_allowed, least = costs < np.inf, np.minimum.reduceat(costs, starts[:-1])
    costs -= np.where(least < np.inf, least, 0).repeat(np.diff(starts))
    ceiling = int(np.maximum.reduceat(np.where(is_allowed, costs, 0), starts[:-1]).sum()) + 1
    whole = np.where(is_allowed, costs, FORBIDDEN).astype(np.int64)

    firsts, sizes = starts[: count + 1], np.diff(starts[: count + 1])
    numbers = {pair: arc for arc, pair in enumerate(pairs)}
    tails, heads = rank[np.array(pairs, np.int64).reshape(-1, 2).T]
    shifts = 1 + count + firsts[-1] + np.append(0, np.cumsum(sizes[tails]))
    opposites = np.array([numbers[y, x] for x, y in pairs], np.int64)
    unary = np.minimum(whole[: firsts[-1]], ceiling)
    state = np.concatenate([[0], sizes, unary, np.zeros(sizes[tails].sum(), np.int64)])
    graph = ArcGraph(
        firsts=firsts,
        arc_firsts=np.searchsorted(tails, np.arange(count + 1)),
        arcs=np.column_stack([heads, opposites, starts[count:-1], shifts[:-1]]),
        tables=whole,
        values=np.arange(firsts[-1]) - np.repeat(firsts[:-1], sizes),
        supports=np.zeros_like(state),
        weights=np.ones(len(pairs), np.int64),
        marks=np.full(count, LOST | ROSE),
        scratch=np.zeros(2 * sizes.max(), np.int64),
        status=np.array([ceiling, -1, 0]),
        state=state,
    )
    return graph, rank
