"""Learning on label sequences, which a decoder solves a batch at a time."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.decoder import Decoder
from softcfn.inference.decoder.batch import Batch
from softcfn.inference.decoder.result import Decoded
from softcfn.inference.decoder.rules import NAME
from softcfn.inference.model import Model
from softcfn.penalties.corpus import ERRORS, RULES, SCORE, column_weights
from softcfn.penalties.instance import Task, blaming
from softcfn.penalties.learn import learn_penalties
from softcfn.penalties.models import compiled, conflicts_of, example
from softcfn.penalties.scaling import is_soft
from softcfn.penalties.training import Training, free_names, warn_of
from softcfn.penalties.weights import Conflict, Penalties

_ROUNDING = 1e-14  # of a score that is found by subtraction, relative to the sizes of the parts


@dataclasses.dataclass(frozen=True)
class Sequences:
    """Each sequence's scores, data and gold codes, for one decoder."""

    decoder: Decoder
    items: list[tuple[Any, Mapping[str, Any]]]
    gold: list[Ints]

    @staticmethod
    def of(decoder: Decoder, items: Iterable[Any], gold: Iterable[Any] | None = None) -> "Sequences":
        """From items that are arrays of scores, or pairs of scores and data, and from their labels."""
        pairs: list[Any] = [
            own if isinstance(own, tuple | list) and len(own) == 2 and isinstance(own[1], Mapping) else (own, {})
            for own in items
        ]
        for number, (_, data) in enumerate(pairs):
            if data.keys() != pairs[0][1].keys():
                raise ModelError(f"instance {number} has the data {list(data)}, but instance 0 has {list(pairs[0][1])}")
        sequences = Sequences(decoder, pairs, [])
        if gold is not None:
            sequences.gold.extend(_codes(list(gold), sequences.batch.lengths.tolist(), LabelSet.of(decoder.labels)))
        return sequences

    def chosen(self, numbers: Sequence[int]) -> "Sequences":
        return Sequences(self.decoder, [self.items[i] for i in numbers], [self.gold[i] for i in numbers])

    @functools.cached_property
    def batch(self) -> Batch:
        data = {name: [own[name] for _, own in self.items] for name in (self.items[0][1] if self.items else ())}
        return self.decoder.batch([scores for scores, _ in self.items], data=data)

    @functools.cached_property
    def readable_gold(self) -> list[Any]:
        """Gold as the decoder reads it fastest: as codes, unless it would take those for labels."""
        label_set = LabelSet.of(self.decoder.labels)
        return [label_set.array[codes] for codes in self.gold] if label_set.has_numbers else self.gold

    @functools.cached_property
    def evaluated(self) -> Decoded:
        return self.decoder.evaluate(self.batch, self.readable_gold)

    def errors(self, found: Decoded) -> Ints:
        return np.diff(np.append(0, np.cumsum(found.codes != np.concatenate(self.gold)))[found.offsets])

    def predicted(self, **options: Any) -> list[NDArray[Any] | None]:
        return list(self.decoder.decode(self.batch, **options))

    def accuracy(self, **options: Any) -> float:
        labels = LabelSet.of(self.decoder.labels).array
        pairs = zip(self.predicted(**options), self.gold, strict=True)
        return sum(int((own == labels[gold]).sum()) for own, gold in pairs if own is not None) / len(self.batch.scores)

    def as_model(self, number: int) -> tuple[Model, dict[str, Any]]:
        """One sequence as an ordinary model, with its gold assignment."""
        if not len(self.gold[number]):
            return Model(), {}
        return self.decoder.model(*self.items[number]), {NAME: [self.decoder.labels[c] for c in self.gold[number]]}


def _codes(gold: list[Any], lengths: list[int], label_set: LabelSet) -> list[Ints]:
    if len(gold) != len(lengths):
        raise ModelError(f"there are scores for {len(lengths)} sequences, but gold labels for {len(gold)}")
    if not any(lengths):
        raise ModelError("there is no data: at least one token with its gold label is needed")
    codes = []
    for number, (labels, length) in enumerate(zip(gold, lengths, strict=True)):
        with blaming(f"instance {number}"):
            codes.append(label_set.assigned_codes(labels, "gold"))
            if codes[-1].shape != (length,):
                raise ModelError(f"gold has shape {codes[-1].shape}, but there are {length} tokens")
    return codes


class _DecodedCorpus:
    has_score = True

    def __init__(self, sequences: Sequences, names: Sequence[str]) -> None:
        self.names, self.size, self.cells = names, len(sequences.gold), len(sequences.batch.scores)
        self.signed = np.zeros(len(names), bool)
        self._all, self._one = sequences, functools.cache(lambda number: sequences.chosen([number]))
        self._targets = self._features(sequences.evaluated, column_weights(np.ones(len(names))), np.zeros(self.size))

    def excess(self, weights: Floats, chosen: int | None = None) -> Floats:
        part, targets = (self._all, self._targets) if chosen is None else (self._one(chosen), self._targets[[chosen]])
        loss = {"gold": part.readable_gold, "loss": -weights[ERRORS]} if weights[ERRORS] else {}
        found = part.decoder.decode(part.batch, weights=dict(zip(self.names, weights[RULES], strict=True)), **loss)
        features = self._features(found, weights, part.errors(found))
        rows, sizes = features - targets, np.abs(features) @ np.abs(weights) + np.abs(targets).sum(1)
        rows[np.abs(rows[:, SCORE]) <= _ROUNDING * sizes, SCORE] = 0
        return rows

    def likelihood(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """Of the expected features, only the rules' are filled in."""
        named = dict(zip(self.names, weights[RULES], strict=True))
        found, expected = self._all.decoder.marginals(self._all.batch, weights=named), np.zeros_like(self._targets)
        expected[:, RULES] = np.transpose([found.totals.get(name, np.zeros(self.size)) for name in self.names])
        return -float((self._targets @ weights + found.log_partition).sum()), expected, self._targets

    def _features(self, found: Decoded, weights: Floats, errors: Any) -> Floats:
        """The score is what the objective has beyond the weighted rules and the loss."""
        rules = np.transpose([found.totals.get(name, np.zeros(len(found))) for name in self.names])
        return np.column_stack([-found.objectives - rules @ weights[RULES] - weights[ERRORS] * errors, rules, errors])


def _repaired(sequences: Sequences) -> tuple[Sequences, list[Conflict]]:
    """Gold that breaks a hard rule, moved to the nearest labels that do not; and what it broke."""
    broken = np.flatnonzero(~sequences.evaluated.feasible & (sequences.batch.lengths > 0)).tolist()
    checked = [example(f"instance {number}", *sequences.as_model(number)) for number in broken]
    instances, gold = compiled(checked, Task((), None, "auto", {})), list(sequences.gold)
    for number, instance in zip(broken, instances, strict=True):
        gold[number] = instance.repaired().gold[: len(gold[number])].astype(np.int64)
    conflicts = [own._replace(instance=broken[own.instance]) for own in conflicts_of(instances)]
    return dataclasses.replace(sequences, gold=gold), conflicts


def learn_on_sequences(
    sequences: Sequences, training: Training, validation: float | None, fixed: Iterable[str]
) -> Penalties:
    """As ``learn_penalties``, to which it leaves what needs each model's own terms or a time limit."""
    count, lengths, time_limit = len(sequences.gold), sequences.batch.lengths, sequences.decoder.time_limit
    needs_models = training.method == "count" or not training.nonnegative or time_limit is not None
    if needs_models or sequences.evaluated.fallbacks > np.count_nonzero(lengths == 0):
        models, gold = zip(*map(sequences.as_model, range(count)), strict=True)
        return learn_penalties(
            models, gold, validation=validation, fixed=fixed, time_limit=time_limit, **vars(training)
        )
    rules = sequences.as_model(int(lengths.argmax()))[0].rules
    hard = {rule.name for rule in rules} - {rule.name for rule in rules if is_soft(rule)}
    weights = {name: 1.0 for name in sequences.evaluated.totals if name not in hard}
    names, (targets, conflicts) = free_names(weights, fixed), _repaired(sequences)
    warn_of(conflicts, "instance", training.on_conflict)
    if not names:
        return Penalties(weights, training.method, (), conflicts)
    numbers, held = (range(count), []) if validation is None else training.split((lengths > 0).tolist(), validation)
    corpus = _DecodedCorpus(targets.chosen([number for number in numbers if lengths[number]]), names)
    held_out = sequences.chosen(held)

    def accuracy(own: Floats) -> float:
        return held_out.accuracy(weights=dict(zip(names, own, strict=True)))

    learned, history = training.run(corpus, accuracy if held else None)
    history = [own._replace(weights=weights | own.weights) for own in history]
    return Penalties(weights | dict(zip(names, learned, strict=True)), training.method, history, conflicts)
