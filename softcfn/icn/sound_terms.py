"""Terms that are zero on every solution, and the best ways to join them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softcfn._support.budget import checkpoint
from softcfn.icn.aggregations import UNITS, in_units
from softcfn.icn.bounds import fitted_bounds
from softcfn.icn.evidence import Evidence, fingerprints, first_of_each, outputs_of
from softcfn.icn.library import Operations
from softcfn.icn.network import JOINS, Network, Term
from softcfn.icn.operation import Step
from softcfn.icn.regrading import regraded
from softcfn.icn.setting import part_in

MAX_TERMS = 3
_TERM_PENALTY = 0.025  # the mean error that one more term must save
EFFORT_PENALTY = 2e-5
_EFFORT_SHARE = 0.005  # of the error, since a contrived term can fit the noise in a loose function
_BEAM = 5
_PARTNERS = 80
_IMPROVED = 2
_REGRADED = 16


def penalised(error: Any, terms: int, effort: Any, exact: bool) -> Any:
    """Each further term must also save a share of the error: more if labels are estimates, whose noise it could fit."""
    return (
        error
        + (terms - 1) * (_TERM_PENALTY + (0.15 if exact else 1) * error)
        + (EFFORT_PENALTY + _EFFORT_SHARE * error) * effort
    )


class Aggregate(NamedTuple):
    """A term without its comparison."""

    transformations: tuple[Step, ...]
    combination: str
    aggregation: Step

    @property
    def effort(self) -> float:
        return self.aggregation.effort + sum(step.effort + 0.5 for step in self.transformations)


class Candidate(NamedTuple):
    """A network, with its share of non-solutions given 0 and its error plus penalties."""

    missed: float
    loss: float
    network: Network
    outputs: NDArray[np.float32]
    members: tuple[int, ...]  # the places of its terms among the sound terms

    @property
    def rank(self) -> tuple[bool, float]:
        return self.missed > 0, self.loss + self.missed


class SoundTerms:
    """The distinct terms that are zero on every solution of the evidence, and positive on some other training row."""

    def __init__(self, evidence: Evidence, comparisons: Sequence[Step], fitted: dict[str, Any], bases: list[str]):
        self.evidence, self.comparisons, self.fitted, self.bases = evidence, comparisons, fitted, bases
        self.parts: list[tuple[Aggregate, Step]] = []
        self.outputs = np.zeros((0, len(evidence.costs)), dtype=np.float32)
        self.zeros = self.outputs  # 1 where the output is 0
        self.efforts = np.zeros(0)
        self.graded: set[Term] = set()

    def add(self, aggregates: Sequence[Aggregate], values: NDArray[Any]) -> None:
        """Offer aggregates, with their value on every row. Each is tried with every comparison, unless it is a cost."""
        efforts = np.array([aggregate.effort for aggregate in aggregates])
        kept = first_of_each(fingerprints(values), efforts)
        aggregates, values, efforts = [aggregates[i] for i in kept], values[kept], efforts[kept]
        costs = np.array([a.aggregation.operation.is_cost or bool(a.aggregation.operation.grades) for a in aggregates])
        offers = [self._listed(values, step, costs & (step.operation.name != "C0")) for step in self.comparisons]
        offers += self._bounded(values, efforts, costs)
        owners = np.concatenate([owner for owner, _, _ in offers])
        steps = [step for _, some, _ in offers for step in some]
        parts = self.parts + [(aggregates[owner], step) for owner, step in zip(owners, steps, strict=True)]
        efforts = np.concatenate([self.efforts, efforts[owners] + [step.effort for step in steps]])
        outputs = np.concatenate([self.outputs, *(outputs for _, _, outputs in offers)], dtype=np.float32)
        kept = first_of_each(fingerprints(outputs.astype(np.int32)), efforts)
        self.parts, self.outputs, self.efforts = [parts[i] for i in kept], outputs[kept], efforts[kept]
        self.zeros = (self.outputs == 0).astype(np.float32)

    def _listed(self, values: NDArray[Any], step: Step, skipped: Any) -> tuple[Any, list[Step], NDArray[Any]]:
        """Those of the aggregates that a fixed comparison makes sound."""
        blocks = self.evidence.blocks
        first = blocks[0]
        alive = np.flatnonzero(~outputs_of(step, values[:, : min(first.solved, 12)], first.setting).any(axis=1))
        alive = alive[~skipped[alive]]
        used = [step(values[alive, b.columns], b.setting).any(axis=1) for b in blocks[: self.evidence.screening]]
        alive = alive[np.any(used, axis=0)]
        for block in blocks:
            start = block.columns.start
            alive = alive[~step(values[alive, start : start + block.solved], block.setting).any(axis=1)]
        outputs = np.concatenate([step(values[alive, block.columns], block.setting) for block in blocks], axis=1)
        positive = (outputs >= 0).all(axis=1)
        return alive[positive], [step] * int(positive.sum()), np.minimum(outputs[positive], 2**20)

    def _bounded(self, values: NDArray[Any], efforts: NDArray[Any], skipped: Any) -> list[tuple[Any, list[Step], Any]]:
        """Comparisons with a fitted bound, each in the unit that grades best."""
        blocks, places = self.evidence.blocks, np.flatnonzero(~skipped)
        if not (bounds := list(fitted_bounds(values[places], self.evidence, list(self.fitted), self.bases))):
            return []
        owners, sides = places[[bound.owner for bound in bounds]], np.array([bound.side for bound in bounds])
        limits = np.array([bound.limits for bound in bounds], dtype=values.dtype)
        gap = values[owners] - np.repeat(limits, [len(block.rows) for block in blocks], axis=1)
        gap[sides == "below"] *= -1
        gap[sides == "away"] = np.abs(gap[sides == "away"])
        np.maximum(gap, 0, out=gap)
        # Of equal bounds the shortest is kept, and the name of a part of the data counts as no text.
        lengths = [0.001 * len(str(bound.quantity).replace(part_in(bound.quantity) or " ", "")) for bound in bounds]
        kept = first_of_each(fingerprints(gap), efforts[owners] + lengths)
        gap = np.minimum(gap[kept], 2**30)
        best, best_error, best_unit = (
            np.zeros(gap.shape, np.float32),
            np.full(len(gap), np.inf),
            np.zeros(len(gap), int),
        )
        for index, unit in enumerate(UNITS):
            outputs = np.empty(gap.shape, dtype=np.float32)
            for block in blocks:
                outputs[:, block.columns] = in_units(gap[:, block.columns], block.setting, unit)
            error = self.errors(outputs)
            better = error < best_error - EFFORT_PENALTY
            best[better], best_error[better], best_unit[better] = outputs[better], error[better], index
        named = zip((bounds[i] for i in kept), best_unit, strict=True)
        steps = [Step(self.fitted[bound.side], (bound.quantity, UNITS[unit])) for bound, unit in named]
        return [(owners[kept], steps, best)]

    def regrade(self, operations: Operations) -> None:
        """Offer other grades of the terms that come closest to being faithful."""
        missed = self._misses(self.zeros, self.evidence.costs > 0)
        statements = [
            i
            for i in np.lexsort((self.efforts, missed))
            if self.parts[i][0].aggregation.operation.name in operations.grading
        ]
        terms = [term for i in statements[:_REGRADED] for term in regraded(self._term(i), operations)]
        if terms := [term for term in dict.fromkeys(terms) if term not in self.graded]:
            self.graded.update(terms)
            blocks = self.evidence.blocks
            values = np.array([np.concatenate([term(b.rows, b.setting) for b in blocks]) for term in terms])
            aggregates = [Aggregate(term.transformations, term.combination, term.aggregation) for term in terms]
            self.add(aggregates, np.minimum(values, 2**20).astype(np.int64))

    def errors(self, outputs: NDArray[np.float32]) -> NDArray[np.float32]:
        checkpoint()
        difference = outputs - self.evidence.costs
        return np.einsum("ij,j->i", np.abs(difference, out=difference), self.evidence.weights)

    def _misses(self, zeros: NDArray[np.float32], among: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The weight of the rows ``among`` these that get 0, given 1 for each row that does."""
        checkpoint()
        return zeros @ (self.evidence.weights * among)

    def _term(self, index: int) -> Term:
        aggregate, comparison = self.parts[index]
        return Term(*aggregate, comparison)

    def _joined(self, members: tuple[int, ...], join: str, partners: NDArray[np.intp]) -> list[Candidate]:
        """The best few joins of these terms with one of the partners."""
        outputs = JOINS[join](reduce(JOINS[join], self.outputs[list(members)]), self.outputs[partners])
        effort = self.efforts[list(members)].sum() + self.efforts[partners] + (join == "max")
        loss = penalised(self.errors(outputs), len(members) + 1, effort, self.evidence.exact)
        left = self._misses((outputs == 0).astype(np.float32), self.evidence.costs > 0)
        joins = []
        for i in {*np.argsort(loss + left)[:2], *np.lexsort((loss, left))[:2]}:
            chosen = (*members, partners[i])
            joins.append(Candidate(left[i], loss[i], Network(tuple(map(self._term, chosen)), join), outputs[i], chosen))
        return joins

    def _improved(self, candidate: Candidate) -> Candidate:
        """Replace each term in turn by the best beside the others. A term that is best alone often overcounts."""
        for _ in range(len(candidate.members) + 1):
            others = candidate.members[1:]
            needed = (candidate.outputs > 0) & ~self.outputs[list(others)].any(axis=0)
            partners = np.flatnonzero(self._misses(self.zeros, needed) == 0)
            joins = [joined for join in JOINS for joined in self._joined(others, join, partners)]
            candidate = min(joins, key=lambda joined: joined.rank)
        return candidate

    def best(self, count: int) -> list[Candidate]:
        """The best single terms, and the joins that a beam search finds, best first."""
        unsolved = self.evidence.costs > 0
        losses = penalised(self.errors(self.outputs), 1, self.efforts, self.evidence.exact)
        missed = self._misses(self.zeros, unsolved)
        by_loss = np.argsort(losses + missed, kind="stable")
        lightest = np.lexsort((self.efforts, missed))[:3]
        leaders = dict.fromkeys([*by_loss[:count], *np.lexsort((losses, missed))[:count], *lightest])
        level = [Candidate(missed[i], losses[i], Network((self._term(i),)), self.outputs[i], (i,)) for i in leaders]
        found = sorted(level, key=lambda candidate: candidate.rank)
        for size in range(2, MAX_TERMS + 1):
            if not found or found[0].rank <= (False, _TERM_PENALTY * (size - 1)):
                break  # no join can pay for its terms
            closest, widest = (sorted(level, key=key)[:_BEAM] for key in (lambda c: c.rank[1], lambda c: c[:2]))
            level = []
            for start in {id(candidate): candidate for candidate in closest + widest}.values():
                left = self._misses(self.zeros, unsolved & (start.outputs == 0))
                partners = np.union1d(np.lexsort((losses, left))[:_PARTNERS], by_loss[:_PARTNERS])
                for join in JOINS if size == 2 else [start.network.join]:
                    level += [c for c in self._joined(start.members, join, partners) if c[:2] < start[:2]]
            level = _distinct(level)
            level = _distinct(level + [self._improved(candidate) for candidate in level[:_IMPROVED]])
            found = _distinct(found + level)
        return found


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """The best candidate for each output, best first."""
    by_output: dict[bytes, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.rank):
        by_output.setdefault(candidate.outputs.tobytes(), candidate)
    return list(by_output.values())
