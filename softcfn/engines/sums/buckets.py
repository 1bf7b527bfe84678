"""Bucket elimination on tables of log-weights, in NumPy."""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.engines.sums.tuning import MOST_CLIQUE_CELLS
from softcfn.gates.kinds import Floats, Ints

Scope = tuple[int, ...]


def _neighbours(scopes: Sequence[Scope]) -> dict[int, set[int]]:
    graph: dict[int, set[int]] = {}
    for scope in scopes:
        for variable in scope:
            graph.setdefault(variable, set()).update(scope)
    return {variable: others - {variable} for variable, others in graph.items()}


def _by_least_fill(graph: dict[int, set[int]], sizes: list[int]) -> Iterator[int]:
    """Each time, the variable whose neighbours lack the fewest edges. The caller eliminates it from the graph."""

    def priority(variable: int) -> tuple[float, float, int]:
        others = graph[variable]
        cells = math.prod([sizes[other] for other in itertools.islice(others, 64)])
        if cells > MOST_CLIQUE_CELLS:
            return math.inf, math.inf, variable
        return sum([len(others - graph[other]) - 1 for other in others]), cells, variable

    current = {variable: priority(variable) for variable in graph}
    heap = sorted(current.values())
    while heap:
        entry = heapq.heappop(heap)
        if current.get(entry[2]) == entry:
            others = graph[entry[2]]
            del current[entry[2]]
            yield entry[2]
            for other in others:
                current[other] = priority(other)
                heapq.heappush(heap, current[other])


def elimination_order(scopes: Sequence[Scope], sizes: list[int]) -> list[int] | None:
    """The better of two orders: by least fill, and as declared, which suits grids. None if both are too wide."""
    best, most = None, MOST_CLIQUE_CELLS
    for is_greedy in (True, False):
        graph, order, cells = _neighbours(scopes), [], 0
        for variable in _by_least_fill(graph, sizes) if is_greedy else sorted(graph):
            checkpoint()
            others = graph.pop(variable)
            if (cells := cells + sizes[variable] * math.prod([sizes[other] for other in others])) >= most:
                break
            for other in others:
                graph[other] |= others
                graph[other] -= {other, variable}
            order.append(variable)
        else:
            best, most = order, cells
    return best


class Buckets:
    """The product of some factors, as the distribution of each variable given those that are eliminated after it."""

    def __init__(self, scopes: Sequence[Scope], tables: Sequence[Floats], order: list[int], sizes: list[int]) -> None:
        self._scopes, self._order, self._places = list(scopes), order, {v: place for place, v in enumerate(order)}
        self._factor_count, self.log_total = len(scopes), 0.0
        self._members: list[list[int]] = [[] for _ in order]  # each bucket's factors and messages
        self._cliques: list[Scope] = []
        self._conditionals: list[Floats] = []
        pending = {}
        for number, table in enumerate(tables):
            pending[number] = self._filed(number, table)
        for place, members in enumerate(self._members):
            checkpoint()
            clique = tuple(
                sorted({v for number in members for v in self._scopes[number]}, key=self._places.__getitem__)
            )
            logs = np.zeros(())
            for number in sorted(members, key=lambda number: pending[number].size):
                logs = logs + pending.pop(number).reshape(
                    [sizes[v] if v in self._scopes[number] else 1 for v in clique]
                )
            most = logs.max(0)
            logs -= np.where(most > -np.inf, most, 0.0)
            totals = np.maximum(np.exp(logs, out=logs).sum(0), 1.0)  # at least 1, unless there is no weight at all
            self._cliques.append(clique)
            self._conditionals.append(np.divide(logs, totals, out=logs))
            self._scopes.append(clique[1:])
            pending[self._factor_count + place] = self._filed(self._factor_count + place, most + np.log(totals))

    def _filed(self, number: int, table: Floats) -> Floats:
        """Put a table into the bucket of its first variable. Returns it less its maximum, with its axes in order."""
        most = float(table.max())
        self.log_total += most
        if places := [self._places[variable] for variable in self._scopes[number]]:
            self._members[min(places)].append(number)
        return np.transpose(
            table - most if most > -np.inf else table, sorted(range(len(places)), key=places.__getitem__)
        )

    def marginals(self) -> list[Floats]:
        """The distribution of each factor's variables."""
        found: list[Floats] = [np.ones(())] * len(self._scopes)
        for place in reversed(range(len(self._order))):
            checkpoint()
            clique, joint = self._cliques[place], self._conditionals[place] * found.pop()
            for number in self._members[place]:
                found[number] = np.einsum(joint, range(len(clique)), [clique.index(v) for v in self._scopes[number]])
        return found

    def sample(self, values: Ints, generator: np.random.Generator) -> None:
        """Fill in each variable's row of ``values``, which has a column per sample."""
        for clique, conditional in zip(reversed(self._cliques), reversed(self._conditionals), strict=True):
            checkpoint()
            cumulative = conditional[(slice(None), *values[list(clique[1:])])].reshape(len(conditional), -1).cumsum(0)
            values[clique[0]] = (cumulative <= generator.random(values.shape[1]) * cumulative[-1]).sum(0)
