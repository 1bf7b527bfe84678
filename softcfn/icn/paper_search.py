"""The paper's loss, minimised by its genetic algorithm or exactly.

The loss is the total absolute error, plus the share of the transformations that is used.
"""

import math
from collections.abc import Callable, Iterator
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn.icn.evidence import fingerprints, first_of_each, outputs_of, usable_steps
from softcfn.icn.genetic import Choice, evolve
from softcfn.icn.library import PAPER, Operations
from softcfn.icn.network import COMBINATIONS, Network, Term
from softcfn.icn.spaces import Space

_KEPT = 8
_MAX_FRONTIER_CELLS = 30_000_000
_MAX_TABLE = 1_000_000
_MAX_GROUP_CELLS = 150_000


class PaperProblem:
    """A space with every transformation applied to it."""

    def __init__(self, space: Space, operations: Operations) -> None:
        self.setting = space.instance.setting
        self.transformations = usable_steps(operations, "transformation", space)
        self.aggregations = [s for s in usable_steps(operations, "aggregation", space) if not s.operation.whole_row]
        self.comparisons = usable_steps(operations, "comparison", space)
        if not (self.transformations and self.aggregations and self.comparisons):
            raise ModelError("the operations leave a layer empty for this domain and parameter")
        self.unit = 1 / sum(operation.layer == "transformation" for operation in operations)
        steps = self.transformations + self.comparisons
        self.needs_parameter = any(step.uses_parameter for step in steps)
        vectors = [outputs_of(step, space.rows, self.setting).T for step in self.transformations]
        self.vectors = np.array(vectors, dtype=np.float64, order="C")  # (step, position, row)
        # Products are held as floats, and cut off at a value so large that its cost is hopeless.
        reach = int(np.abs(self.vectors).sum(axis=(0, 1)).max()) + abs(self.setting.parameter or 0) + self.setting.d
        self.integer: type
        self.integer, self.huge = (np.int32, 2**29) if reach < 2**16 else (np.int64, 2**44)
        self.costs = space.costs.astype(self.integer)

    def aggregate(self, combined: NDArray[Any], aggregation: int) -> NDArray[Any]:
        step = self.aggregations[aggregation]
        rows = combined.swapaxes(-1, -2)
        if step.operation.name not in PAPER:
            rows = rows.clip(-self.huge, self.huge).astype(np.int64)
        v = outputs_of(step, rows, self.setting)
        return np.maximum(np.minimum(v, self.huge), -self.huge).astype(self.integer)

    def errors(self, v: NDArray[np.int64], comparison: int) -> Any:
        return np.abs(outputs_of(self.comparisons[comparison], v, self.setting) - self.costs).sum(axis=-1)

    def ranked(self, losses: dict[Choice, float]) -> list[Network]:
        networks = []
        for choice in sorted(losses, key=lambda choice: (losses[choice], choice))[: 4 * _KEPT]:
            members, (combination, aggregation, comparison) = choice
            if losses[choice] < np.inf:
                steps = tuple(self.transformations[i] for i in members)
                name = list(COMBINATIONS)[combination if len(members) > 1 else 0]
                networks.append(
                    Network((Term(steps, name, self.aggregations[aggregation], self.comparisons[comparison]),))
                )
        return list(dict.fromkeys(networks))[:_KEPT]


class _GenomeLosses:
    """The loss of many genomes at once. Transformations come in groups, with every subset of a group precombined."""

    def __init__(self, problem: PaperProblem) -> None:
        self.problem = problem
        vectors = problem.vectors
        sizes = np.abs(vectors).max(axis=(1, 2)) + 1
        if sizes.sum() < 1e4 and np.log10(sizes).sum() < 30:
            vectors = vectors.astype(np.float32)
        group = int(np.clip(np.log2(_MAX_GROUP_CELLS / vectors[0].size), 1, 9))
        self.tables: list[list[NDArray[Any]]] = [[], []]
        for tables, combine, neutral in zip(self.tables, COMBINATIONS.values(), (0, 1), strict=True):
            for start in range(0, len(vectors), group):
                table = np.full_like(vectors[:1], neutral)
                for vector in vectors[start : start + group]:
                    table = np.concatenate([table, combine(table, vector)])
                tables.append(table)
        index = np.arange(len(vectors))[:, None]
        self.places = (index // group == np.arange(len(self.tables[0]))) * 2 ** (index % group)
        self.with_parameter = np.array([step.uses_parameter for step in problem.transformations])
        self.suffices = np.array([step.uses_parameter or not problem.needs_parameter for step in problem.comparisons])

    def __call__(self, bits: NDArray[np.uint8], picks: NDArray[np.intp]) -> NDArray[np.float64]:
        problem, entries = self.problem, bits @ self.places
        sizes = bits.sum(axis=1)
        valid = (sizes > 0) & (self.suffices[picks[:, 2]] | (bits @ self.with_parameter > 0))
        v: NDArray[Any] = np.empty((len(bits), len(problem.costs)), dtype=problem.integer)
        for layers, rows in _grouped(picks[:, 0] + 2 * picks[:, 1], valid):
            first, *others = (table[entries[rows, k]] for k, table in enumerate(self.tables[layers % 2]))
            for other in others:
                (np.multiply if layers % 2 else np.add)(first, other, out=first)
            v[rows] = problem.aggregate(first, layers // 2)
        losses = np.full(len(bits), np.inf)
        for comparison, rows in _grouped(picks[:, 2], valid):
            losses[rows] = problem.errors(v[rows], comparison)
        return losses + sizes * problem.unit


def _grouped(keys: NDArray[np.intp], valid: NDArray[np.bool_]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    return ((key, ((keys == key) & valid).nonzero()[0]) for key in set(keys[valid].tolist()))


def genetic_search(problem: PaperProblem, seed: int) -> tuple[list[Network], str]:
    layers = (len(COMBINATIONS), len(problem.aggregations), len(problem.comparisons))
    best, tried = evolve(len(problem.vectors), layers, _GenomeLosses(problem), Random(seed), floor=problem.unit)
    return problem.ranked(best), f"The genetic algorithm tried {tried:,} genomes; a better one may exist."


def _error_bound(problem: PaperProblem, combination: str, aggregation: str) -> Callable[[Any, Any], Any]:
    """A lower bound on the error of any function that adds non-negative transformations to a combined vector."""
    n, adds = problem.setting.n, combination == "add"
    top = n if aggregation == "count" else int(np.abs(problem.vectors).sum(axis=(0, 1)).max())
    if aggregation not in PAPER or top > _MAX_TABLE or (aggregation == "sum" and not adds):
        # A row that is all zeros stays so under multiplication.
        zero = problem.aggregate(np.zeros((n, 1)), [s.operation.name for s in problem.aggregations].index(aggregation))
        at_zero = np.array([np.abs(step(zero, problem.setting) - problem.costs) for step in problem.comparisons])
        return lambda combined, v: np.zeros(len(v)) if adds else (~combined.any(axis=1) @ (at_zero.T * 1.0)).min(axis=1)
    # Otherwise v moves one way only, so each comparison's output stays within what it takes on that side.
    way = slice(None, None, -1 if adds else 1)
    tables = [step(np.arange(-top, top + 1), problem.setting)[way] * 1 for step in problem.comparisons]
    ranges = [(np.minimum.accumulate(table)[way], np.maximum.accumulate(table)[way]) for table in tables]
    costs = np.arange(int(problem.costs.max()) + 1)[:, None]
    if costs.size * top > 10 * _MAX_TABLE:
        return lambda combined, v: np.zeros(len(v))
    least = [np.maximum(np.maximum(low - costs, costs - high), 0).ravel() for low, high in ranges]

    def bound(combined: Any, v: Any) -> Any:
        cells = v + (top + problem.costs * (2 * top + 1))
        return np.min([table.take(cells).sum(axis=1) for table in least], axis=0)

    return bound


class _BranchAndBound:
    """Takes the transformations in turn, keeping one subset for each distinct output that could still win."""

    def __init__(self, problem: PaperProblem) -> None:
        self.problem = problem
        self.losses: dict[Choice, float] = {}
        self.best = np.inf
        self.scored = 0
        self.complete = True

    def explore(self, combination: int, aggregation: int, most: int) -> None:
        problem = self.problem
        name, reducer = list(COMBINATIONS)[combination], problem.aggregations[aggregation].operation.name
        vectors: NDArray[Any] = problem.vectors
        bound = _error_bound(problem, name, reducer)
        signed = (vectors < 0).any(axis=(1, 2))
        combine: Any = COMBINATIONS[name]
        if reducer == "count" and not signed.any():  # only signs matter
            vectors, combine = vectors > 0, np.logical_or if name == "add" else np.logical_and
        elif reducer == "sum" and name == "add":  # only totals matter
            vectors = vectors.sum(axis=1, keepdims=True)
        states, subsets = vectors[:0], list[tuple[int, ...]]()
        keys, floors, with_parameter = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool)
        for turn, index in enumerate(np.argsort(~signed, kind="stable").tolist()):
            new = np.concatenate([vectors[index][None], combine(states, vectors[index])])
            grown = [(index,), *((*subset, index) for subset in subsets)]
            uses = np.append(False, with_parameter) | problem.transformations[index].uses_parameter
            flat = new.reshape(len(new), -1)
            new_keys = fingerprints(flat if flat.dtype == bool else flat.clip(-(2.0**62), 2.0**62).astype(np.int64))
            keys, with_parameter = np.append(keys, new_keys + uses), np.append(with_parameter, uses)
            sizes = np.array([len(subset) for subset in subsets + grown])
            kept = np.sort(first_of_each(keys, sizes))
            fresh = kept[kept >= len(subsets)] - len(subsets)
            v = problem.aggregate(new[fresh], aggregation)
            self._score(v, [grown[i] for i in fresh], uses[fresh], (combination, aggregation))
            floors = np.append(floors, np.zeros(len(new)))
            if turn + 1 >= signed.sum():
                floors[fresh + len(subsets)] = bound(new[fresh], v)
            kept = kept[(floors[kept] + (sizes[kept] + 1) * problem.unit < self.best) & (sizes[kept] < most)]
            if len(kept) > (room := max(1, _MAX_FRONTIER_CELLS // flat.shape[1])):
                kept, self.complete = np.sort(kept[np.lexsort((floors[kept], sizes[kept]))[:room]]), False
            old = kept < len(subsets)
            states = np.concatenate([states[kept[old]], new[kept[~old] - len(subsets)]])
            subsets += grown
            subsets, keys, floors, with_parameter = (
                [subsets[i] for i in kept],
                keys[kept],
                floors[kept],
                with_parameter[kept],
            )

    def _score(self, v: Any, subsets: list[tuple[int, ...]], uses: Any, layers: tuple[int, int]) -> None:
        problem = self.problem
        sizes = np.array([len(subset) for subset in subsets])
        for comparison, step in enumerate(problem.comparisons):
            losses = problem.errors(v, comparison) + sizes * problem.unit
            if problem.needs_parameter and not step.uses_parameter:
                losses[~uses] = np.inf
            self.scored += len(losses)
            for i in np.argsort(losses, kind="stable")[:2]:
                self.losses[tuple(sorted(subsets[i])), (*layers, comparison)] = losses[i]
                self.best = min(self.best, losses[i])


def exact_search(problem: PaperProblem, most: int | None = None) -> tuple[list[Network], str]:
    """The best of all functions, or of those with up to ``most`` transformations."""
    search = _BranchAndBound(problem)
    count = len(problem.transformations)
    # Small subsets go first, to give the bound something to beat.
    passes = [
        (c, a, size)
        for size in ([most] if most else [2, count])
        for c in range(2)
        for a in range(len(problem.aggregations))
    ]
    for arguments in tracked(passes, "searching"):
        search.explore(*arguments)
    total = (
        sum(math.comb(count, k + 1) for k in range(most or count))
        * 2
        * len(problem.aggregations)
        * len(problem.comparisons)
    )
    if search.complete:
        verdict = "The rest repeat their outputs or cannot beat the best, so its loss is the least possible."
    else:
        verdict = "Some of the rest were dropped for lack of memory, so a better one may exist."
    return problem.ranked(search.losses), f"Exact search scored {search.scored:,} of {total:,} functions. {verdict}"
