"""Terms that are zero on every solution, and the best ways to join them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softcfn._support.budget import checkpoint
from softcfn.icn.aggregations import UNITS, in_units
from softcfn.icn.evidence import Evidence, fingerprints, first_of_each, outputs_of
from softcfn.icn.network import JOINS, Network, Term
from softcfn.icn.operation import Step
from softcfn.icn.setting import BASES, quantity

MAX_TERMS = 3
_TERM_PENALTY = 0.025  # the mean error that one more term must save
EFFORT_PENALTY = 2e-5
_BEAM = 5
_PARTNERS = 80


def penalised(error: Any, terms: int, effort: Any, exact: bool) -> Any:
    """Each further term must also save a share of the error: more if labels are estimates, whose noise it could fit."""
    return error + (terms - 1) * (_TERM_PENALTY + (0.15 if exact else 1) * error) + EFFORT_PENALTY * effort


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

    @property
    def rank(self) -> tuple[bool, float]:
        return self.missed > 0, self.loss + self.missed


class SoundTerms:
    """The distinct terms that are zero on every solution of the evidence, and positive on some other training row."""

    def __init__(self, evidence: Evidence, comparisons: Sequence[Step], fitted: dict[str, Any], bases: list[str]):
        self.evidence, self.comparisons, self.fitted, self.bases = evidence, comparisons, fitted, bases
        self.parts: list[tuple[Aggregate, Step]] = []
        self.outputs = np.zeros((0, len(evidence.costs)), dtype=np.float32)
        self.efforts = np.zeros(0)

    def add(self, aggregates: Sequence[Aggregate], values: NDArray[Any]) -> None:
        """Offer aggregates, with their value on every row. Each is tried with every comparison."""
        efforts = np.array([aggregate.effort for aggregate in aggregates])
        kept = first_of_each(fingerprints(values), efforts)
        aggregates, values, efforts = [aggregates[i] for i in kept], values[kept], efforts[kept]
        offers = [self._listed(values, step) for step in self.comparisons] + self._bounded(values, efforts)
        owners = np.concatenate([owner for owner, _, _ in offers])
        steps = [step for _, some, _ in offers for step in some]
        parts = self.parts + [(aggregates[owner], step) for owner, step in zip(owners, steps, strict=True)]
        efforts = np.concatenate([self.efforts, efforts[owners] + [step.effort for step in steps]])
        outputs = np.concatenate([self.outputs, *(outputs for _, _, outputs in offers)], dtype=np.float32)
        kept = first_of_each(fingerprints(outputs.astype(np.int32)), efforts)
        self.parts, self.outputs, self.efforts = [parts[i] for i in kept], outputs[kept], efforts[kept]

    def _listed(self, values: NDArray[Any], step: Step) -> tuple[NDArray[np.intp], list[Step], NDArray[Any]]:
        """Those of the aggregates that a fixed comparison makes sound."""
        blocks = self.evidence.blocks
        first = blocks[0]
        alive = np.flatnonzero(~outputs_of(step, values[:, : min(first.solved, 12)], first.setting).any(axis=1))
        alive = alive[step(values[alive, first.solved : first.columns.stop], first.setting).any(axis=1)]
        for block in blocks:
            start = block.columns.start
            alive = alive[~step(values[alive, start : start + block.solved], block.setting).any(axis=1)]
        outputs = np.concatenate([step(values[alive, block.columns], block.setting) for block in blocks], axis=1)
        positive = (outputs >= 0).all(axis=1)
        return alive[positive], [step] * int(positive.sum()), np.minimum(outputs[positive], 2**20)

    def _bounded(self, values: NDArray[Any], efforts: NDArray[Any]) -> list[tuple[Any, list[Step], NDArray[Any]]]:
        """Comparisons with the tightest bound that all solutions keep, where most spaces attain that bound."""
        blocks = self.evidence.blocks
        solutions = [values[:, block.columns][:, : block.solved] for block in blocks]
        lows, highs = (np.stack([extreme(part, axis=1) for part in solutions], axis=1) for extreme in (np.min, np.max))
        training = values[:, blocks[0].columns]
        useful = {"above": training.max(axis=1) > highs[:, 0], "below": training.min(axis=1) < lows[:, 0]}
        useful["away"] = useful["above"] & useful["below"] & (lows == highs).all(axis=1)
        widths = [len(block.rows) for block in blocks]
        owners, bounds, gaps = [], [], []
        for base in self.bases:
            checkpoint()
            origin = np.array([BASES[base](block.setting) for block in blocks])
            for side in self.fitted:
                sign = -1 if side == "below" else 1
                reach = sign * ((lows if side == "below" else highs) - origin)
                tight = (reach == reach[:, :1]).mean(axis=1) >= (1 if side == "away" else 0.5)
                chosen = np.flatnonzero(useful[side] & tight & (reach.max(axis=1) == reach[:, 0]))
                offsets = sign * reach[chosen, 0]
                gap = values[chosen] - np.repeat(origin, widths).astype(values.dtype)
                gap -= offsets[:, None].astype(values.dtype)
                gaps.append(np.abs(gap) if side == "away" else np.maximum(sign * gap, 0))
                owners += chosen.tolist()
                bounds += [(side, quantity(base, offset)) for offset in offsets.tolist()]
        if not owners:
            return []
        gap = np.concatenate(gaps)
        kept = first_of_each(fingerprints(gap), efforts[owners] + [0.001 * len(str(bound)) for _, bound in bounds])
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
        named = [bounds[i] for i in kept]
        steps = [Step(self.fitted[side], (bound, UNITS[u])) for (side, bound), u in zip(named, best_unit, strict=True)]
        return [(np.array(owners)[kept], steps, best)]

    def errors(self, outputs: NDArray[np.float32]) -> NDArray[np.float32]:
        checkpoint()
        difference = outputs - self.evidence.costs
        return np.einsum("ij,j->i", np.abs(difference, out=difference), self.evidence.weights)

    def _misses(self, outputs: NDArray[np.float32], among: NDArray[np.bool_]) -> NDArray[np.float32]:
        checkpoint()
        return np.einsum("ij,j->i", outputs[:, among] == 0, self.evidence.weights[among])

    def _term(self, index: int) -> Term:
        aggregate, comparison = self.parts[index]
        return Term(*aggregate, comparison)

    def best(self, count: int) -> list[Candidate]:
        """The best single terms, and the joins that a beam search finds, best first."""
        unsolved = self.evidence.costs > 0
        losses = penalised(self.errors(self.outputs), 1, self.efforts, self.evidence.exact)
        missed = self._misses(self.outputs, unsolved)
        by_loss = np.argsort(losses + missed, kind="stable")
        lightest = np.lexsort((self.efforts, missed))[:3]
        leaders = dict.fromkeys([*by_loss[:count], *np.lexsort((losses, missed))[:count], *lightest])
        level = [Candidate(missed[i], losses[i], Network((self._term(i),)), self.outputs[i]) for i in leaders]
        found = sorted(level, key=lambda candidate: candidate.rank)
        for size in range(2, MAX_TERMS + 1):
            if not found or found[0].rank <= (False, _TERM_PENALTY * (size - 1)):
                break  # no join can pay for its terms
            closest, widest = (sorted(level, key=key)[:_BEAM] for key in (lambda c: c.rank[1], lambda c: c[:2]))
            level = []
            for start in {id(candidate): candidate for candidate in closest + widest}.values():
                left = self._misses(self.outputs, unsolved & (start.outputs == 0))
                partners = np.union1d(np.lexsort((losses, left))[:_PARTNERS], by_loss[:_PARTNERS])
                for join in JOINS if size == 2 else [start.network.join]:
                    outputs = JOINS[join](start.outputs, self.outputs[partners])
                    effort = start.network.effort + self.efforts[partners] + (join == "max")
                    loss = penalised(self.errors(outputs), size, effort, self.evidence.exact)
                    for i in {*np.argsort(loss + left[partners])[:2], *np.lexsort((loss, left[partners]))[:2]}:
                        if (left[partners[i]], loss[i]) < start[:2]:
                            network = Network((*start.network.terms, self._term(partners[i])), join)
                            level.append(Candidate(left[partners[i]], loss[i], network, outputs[i]))
            level = _distinct(level)
            found = _distinct(found + level)
        return found


def _distinct(candidates: list[Candidate]) -> list[Candidate]:
    """The best candidate for each output, best first."""
    by_output: dict[bytes, Candidate] = {}
    for candidate in sorted(candidates, key=lambda candidate: candidate.rank):
        by_output.setdefault(candidate.outputs.tobytes(), candidate)
    return list(by_output.values())
