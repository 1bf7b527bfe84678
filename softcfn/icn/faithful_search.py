"""The search that puts faithfulness first.

A sound term is zero on every solution. Sums and maxima of sound terms are sound, and are faithful once every other
row makes one of their terms positive. So the search collects sound terms, then joins them.
"""

from collections.abc import Sequence
from functools import reduce
from random import Random
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn.icn.evidence import Evidence, outputs_of, usable_steps, vocabulary
from softcfn.icn.genetic import evolve
from softcfn.icn.library import ALL, Operations
from softcfn.icn.network import COMBINATIONS, Network
from softcfn.icn.operation import Step
from softcfn.icn.regrading import variants
from softcfn.icn.setting import BASES
from softcfn.icn.sound_terms import MAX_TERMS, Aggregate, Candidate, SoundTerms
from softcfn.icn.spaces import Space

_PAIR_AGGREGATIONS = ("count", "sum", "max", "min", "distinct")
_MAX_PAIRS = 300  # for each combination and aggregation
_REGRADED = 6  # pairs of each group that are also tried under the other aggregations
_CELLS_AT_ONCE = 500_000
_GENERATIONS = 40
_FINALISTS = 8
_LIGHT_REDUCER, _LIGHT_MEASURE = 1, 4  # the efforts of the aggregations that are tried first
# Data multiply the transformations, so only light ones go under the dearer aggregations, or into pairs.
_LIGHT_WITH_DATA, _PAIR_EFFORT_WITH_DATA = 1.5, 3.5
_WIDEST_VALIDATED = 100  # up to this, a validation space's domain rules out no operation, as its rows are few


class _TermSearch:
    def __init__(self, spaces: Sequence[Space], operations: Operations, everywhere: Sequence[Space]) -> None:
        training, names = everywhere[0], vocabulary(everywhere)
        self.transformations = usable_steps(operations, "transformation", training, names)
        self.evidence = Evidence(spaces, self.transformations)
        instance = training.instance
        widest = max(len(space.instance.domain) for space in spaces)
        operations = operations.for_domain(widest if widest > _WIDEST_VALIDATED else len(instance.domain))
        aggregations = usable_steps(operations, "aggregation", training, names)
        self.reducers = [step for step in aggregations if not step.operation.whole_row]
        self.measures = [step for step in aggregations if step.operation.whole_row]
        has_number = instance.setting.parameter is not None and not instance.domain.is_label(instance.parameter)
        fitted = {name: operations[name] for name in ("above", "below", "away") if name in operations}
        comparisons = usable_steps(operations, "comparison", training, names)
        if instance.setting.data:  # beside data of any size, its steps of d fit only by chance
            comparisons = [step for step in comparisons if step.operation.name != "C5"]
        if not comparisons and not fitted:
            raise ModelError("the operations hold no comparison that applies to this domain and parameter")
        numbers = ["p"] if has_number else names.numbers
        bases = [base for base in BASES if "p" not in base]
        named = [base.replace("p", name) for base in BASES if "p" in base for name in numbers]
        bases = named + bases if self.evidence.has_data else bases + named
        self.efforts = np.array([step.operation.effort for step in self.evidence.steps])
        self.terms = SoundTerms(self.evidence, comparisons, fitted, bases)
        self.operations, self.complete = operations, True

    def _values(self, block: int, members: NDArray[Any], combination: str, step: Step, rows: Any = None) -> Any:
        """An aggregate's value on some rows of a block, for each list of transformations in ``members``."""
        tensor = self.evidence.tensors[block]
        tensor = tensor if rows is None else np.take(tensor, rows, axis=2)
        size = max(1, _CELLS_AT_ONCE // (tensor.shape[0] * tensor.shape[2]))
        parts = []
        for start in range(0, max(len(members), 1), size):
            vectors = (np.take(tensor, column, axis=1) for column in members[start : start + size].T)
            combined = reduce(COMBINATIONS[combination], vectors).transpose(1, 2, 0)
            parts.append(outputs_of(step, combined, self.evidence.blocks[block].setting))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _informative(self, by_block: Sequence[NDArray[Any]]) -> NDArray[np.bool_]:
        """Whether, in one of the first blocks, some comparison could tell a non-solution from all solutions."""
        found = np.zeros(len(by_block[0]), dtype=bool)
        for values, block in zip(by_block, self.evidence.blocks, strict=False):
            good, bad = values[:, : block.solved], values[:, block.solved :]
            low, high = bad.min(axis=1), bad.max(axis=1)
            if any(step.operation.name not in ALL for step in self.terms.comparisons):
                found |= values.min(axis=1) < values.max(axis=1)
            found |= (low < good.min(axis=1)) | (high > good.max(axis=1)) | (good != low[:, None]).all(axis=1)
        return found

    def _offer(self, groups: Sequence[tuple[NDArray[Any], str, Step]], measures: Sequence[Step] = ()) -> None:
        evidence = self.evidence
        blocks, aggregates, tables = evidence.blocks, [], []
        screening = blocks[: evidence.screening]
        for members, combination, step in tracked(groups, "scoring terms"):
            first = [self._values(b, members, combination, step) for b in range(len(screening))]
            kept = self._informative(first)
            others = [self._values(b, members[kept], combination, step) for b in range(len(screening), len(blocks))]
            tables.append(np.concatenate([*(values[kept] for values in first), *others], axis=1, dtype=evidence.dtype))
            aggregates += [
                Aggregate(tuple(evidence.steps[i] for i in row), combination, step) for row in members[kept].tolist()
            ]
        for step in measures:
            try:
                if step.operation.is_cost and any(step(b.rows[: b.solved], b.setting).any() for b in blocks):
                    continue
                first = [outputs_of(step, block.rows, block.setting)[None] for block in screening]
                if self._informative(first)[0]:
                    others = [step(block.rows, block.setting)[None] for block in blocks[len(screening) :]]
                    tables.append(np.concatenate([*first, *others], axis=1, dtype=evidence.dtype))
                    aggregates.append(Aggregate((), "add", step))
            except ModelError:
                if step.operation.name not in ALL:
                    raise
        if aggregates:
            self.terms.add(aggregates, np.concatenate(tables))

    def offer_singles(self, reducers: Sequence[Step], measures: Sequence[Step]) -> None:
        each = np.arange(len(self.evidence.steps))[:, None]
        light = each[self.efforts <= _LIGHT_WITH_DATA] if self.evidence.has_data else each
        groups = [(each if step.operation.effort <= _LIGHT_REDUCER else light, "add", step) for step in reducers]
        self._offer(groups, measures)

    def offer_weighted(self) -> None:
        """Offer the sum of each transformation times each array of the data."""
        steps = self.evidence.steps
        weights = [i for i, step in enumerate(steps) if step.parts and not step.operation.effort]
        pairs = np.array([(i, j) for i in weights for j in range(len(steps))])
        self._offer([(pairs, "multiply", step) for step in self.reducers if weights and step.operation.name == "sum"])

    def offer_pairs(self, wanted: NDArray[np.bool_]) -> None:
        """Offer the pairs of transformations whose value, on every wanted row, lies outside that of the solutions."""
        stages = []
        for limit in (8, 40):
            for index, block in enumerate(self.evidence.blocks):
                rows = np.flatnonzero(wanted[block.columns])
                if rows.size:
                    closest = rows[np.argsort(block.costs[rows], kind="stable")][: max(limit, len(rows) // 2)]
                    stages.append((index, _spread(np.arange(block.solved), limit), _spread(closest, limit)))
        pairs = np.stack(np.triu_indices(len(self.evidence.steps)), axis=1)
        if self.evidence.has_data:
            pairs = pairs[self.efforts[pairs].sum(axis=1) <= _PAIR_EFFORT_WITH_DATA]
        groups = []
        reducers = [s for s in self.reducers if s.operation.name in _PAIR_AGGREGATIONS or s.operation.name not in ALL]
        for step in tracked(reducers, "sifting pairs"):
            for combination in COMBINATIONS:
                alive = pairs
                for index, good, bad in stages:
                    values = self._values(index, alive, combination, step, np.concatenate([good, bad]))
                    values = np.ascontiguousarray(values.T)
                    inside, outside = values[: len(good)], values[len(good) :]
                    alive = alive[((outside < inside.min(axis=0)) | (outside > inside.max(axis=0))).all(axis=0)]
                self.complete &= len(alive) <= _MAX_PAIRS
                groups.append((_simplest(alive, _MAX_PAIRS), combination, step))
        for combination in COMBINATIONS:  # the same pairs may grade better under another aggregation
            simplest = [members[:_REGRADED] for members, used, _ in groups if used == combination]
            chosen = np.unique(np.concatenate([pairs[:0], *simplest]), axis=0)
            groups += [(chosen, combination, step) for step in self.reducers if step not in reducers]
        self._offer([group for group in groups if len(group[0])])

    def best(self) -> list[Candidate]:
        self.terms.regrade(self.operations)
        return self.terms.best(_FINALISTS)

    def offer_evolved(self, rng: Random) -> int:
        """Offer the best that the genetic algorithm finds on the training rows. Returns how many it tried."""
        block, names = self.evidence.blocks[0], list(COMBINATIONS)

        def loss(bits: NDArray[Any], picks: NDArray[Any]) -> float:
            members = np.flatnonzero(bits)
            if not 0 < len(members) <= 4:
                return np.inf
            v = self._values(0, members[None], names[picks[0]], self.reducers[picks[1]])[0] * 1
            gap = np.maximum(np.maximum(v[: block.solved].min() - v, v - v[: block.solved].max()), 0)
            error = min(np.abs(outputs - block.costs).mean() for outputs in (gap, gap > 0))
            return float(error + 2 * (gap[block.solved :] == 0).mean() + 0.01 * len(members))

        count, layers = len(self.evidence.steps), (len(names), len(self.reducers))
        best, tried = evolve(
            count, layers, lambda *genomes: list(map(loss, *genomes)), rng, generations=_GENERATIONS, density=2 / count
        )
        valid = [choice for choice in best if best[choice] < np.inf]
        self._offer([(np.array([members]), names[c], self.reducers[r]) for members, (c, r) in valid])
        return tried


def _simplest(pairs: NDArray[Any], count: int) -> NDArray[Any]:
    return pairs[np.argsort(pairs.sum(axis=1), kind="stable")[:count]]  # transformations are in order of effort


def _spread(rows: NDArray[Any], count: int) -> NDArray[Any]:
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]


def faithful_search(
    spaces: Sequence[Space], everywhere: Sequence[Space], operations: Operations, method: str, seed: int
) -> tuple[list[Network], str]:
    """The best networks for these rows, and a statement of what was searched.

    ``spaces`` sample some of the spaces in ``everywhere``. Both lists begin with the training space.
    """
    search = _TermSearch(spaces, operations, everywhere)
    evidence, terms = search.evidence, search.terms
    reducers = [step for step in search.reducers if step.operation.effort <= _LIGHT_REDUCER]
    measures = [step for step in search.measures if step.operation.effort <= _LIGHT_MEASURE or step.operation.is_cost]
    search.offer_singles(reducers, measures)
    search.offer_weighted()
    found = search.best()

    def flawless() -> bool:
        return (
            bool(found) and not found[0].missed and bool((found[0].outputs == evidence.costs)[evidence.certain].all())
        )

    if not flawless() or len(found[0].network.terms) > 1:
        search.offer_singles(
            [s for s in search.reducers if s not in reducers], [s for s in search.measures if s not in measures]
        )
        reducers, measures, found = search.reducers, search.measures, search.best()
    covered = (
        f"every single transformation ({len(evidence.steps)} distinct of {len(search.transformations)}) under "
        f"{len(reducers)} aggregations, and {len(measures)} aggregations of the whole row, each with every comparison"
    )
    if flawless():
        covered += "; it stopped there, having a function with no error on any sure label"
    elif method == "genetic" and evidence.steps and search.reducers:
        covered += (
            f"; {search.offer_evolved(Random(seed)):,} terms of up to 4 transformations bred by the genetic algorithm"
        )
        found = search.best()
    elif len(evidence.steps) > 1:
        search.offer_pairs(evidence.costs > 0)
        found = search.best()
        if found and found[0].missed:
            search.offer_pairs((evidence.costs > 0) & (found[0].outputs == 0))
            found = search.best()
        share = "every pair" if search.complete else "the simplest pairs"
        covered += f"; {share} of transformations that a bound makes faithful under {', '.join(_PAIR_AGGREGATIONS)}"
    statement = (
        f"Scored on {len(evidence.costs):,} rows of {len(spaces)} spaces: {covered}. "
        f"{len(terms.parts):,} distinct terms were zero on all solutions; "
        f"sums and maxima of up to {MAX_TERMS} of them came from a beam search, which is not exhaustive."
    )
    faithful = [candidate for candidate in found if not candidate.missed]
    lightest = sorted(faithful, key=lambda candidate: candidate.network.effort)[:3]
    networks = [candidate.network for candidate in found[:_FINALISTS] + lightest]
    # On short rows a grade of the worst part equals one of all parts, and the search has kept only one of the two.
    networks += [other for candidate in faithful[:1] + lightest for other in variants(candidate.network, operations)]
    return list(dict.fromkeys(networks)), statement
