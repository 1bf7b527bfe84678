"""A batch of sequences as instances of a compiled model, whose scores are added to the traced rules."""

import itertools
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn.compiler.parameters import SCORE
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Ints, Records
from softcfn.inference.compiled.structure import OBJECTIVE, Additions
from softcfn.inference.compiled.trace import TracedModel, traced
from softcfn.inference.decoder.batch import Batch
from softcfn.inference.decoder.rules import NAME, Rules, instance_model, state_rules
from softcfn.inference.decoder.scoring import Scoring
from softcfn.inference.model import Model

EMISSION, TRANSITION, LOSS, FIRST_NAMED_GROUP = range(OBJECTIVE + 1, OBJECTIVE + 5)  # groups of costs
SCORES, TRANSITIONS, _LOSSES, STEPS, _FIRST_DATUM = range(5)  # sources
_NO_NUMBERS = np.zeros(0)


class Sequences:
    """A batch for ``Templates``. Empty sequences are in no group.

    With ``hardens``, rules of infinite weight are compiled as hard ones, which are searched faster but have no totals.
    """

    def __init__(self, rules: Rules | None, label_set: LabelSet, batch: Batch, scoring: Scoring, hardens: bool) -> None:
        self._rules, self._label_set, self._batch, self._is_chained = rules, label_set, batch, scoring.chained
        self._names, self._has_steps = list(batch.data), len(scoring.steps) > 0
        self._hardened = frozenset([name for name, weight in scoring.weights.items() if hardens and weight == np.inf])
        kinds = f"{scoring.chained} {self._has_steps} {sorted(self._hardened)} {batch.kinds}"
        self.groups: list[tuple[Hashable, Ints]] = [
            ((n, kinds), members) for n, members in batch.by_length.items() if n
        ]
        losses = scoring.losses[scoring.gold] if len(scoring.gold) else _NO_NUMBERS
        arrays = [batch.scores, scoring.transitions, losses, scoring.steps]
        arrays += [array if array.dtype.kind in "biuf" else _NO_NUMBERS for array in batch.data.values()]
        self.data = np.concatenate(arrays, None, dtype=np.float64)
        widths = [array.size // (len(array) or 1) for array in arrays]  # per token
        firsts = [0, *itertools.accumulate([array.size for array in arrays[:-1]])]
        widths[TRANSITIONS] = 0
        if not len(losses):
            firsts[_LOSSES] = -1  # absent
        self.starts = batch.offsets[:-1, None] * np.array(widths) + np.array(firsts)
        for name in batch.scalars:
            source = _FIRST_DATUM + self._names.index(name)
            self.starts[:, source] = firsts[source] + np.arange(len(batch))

    def stacked(self, source: int, instances: Ints) -> NDArray[Any]:
        name, batch = self._names[source - _FIRST_DATUM], self._batch
        if name in batch.scalars:
            return batch.data[name][instances]
        return batch.data[name][batch.offsets[instances, None] + np.arange(batch.lengths[instances[0]])]

    def traced(self, instance: int) -> tuple[TracedModel, Additions]:
        length = int(self._batch.lengths[instance])

        def state(m: Model, data: dict[Any, Any]) -> None:
            y = m.labels(length, self._label_set, name=NAME)
            state_rules(self._rules, m, y, {name: data[name] for name in self._names})

        example = dict.fromkeys(range(_FIRST_DATUM)) | self._batch.data_of(instance)  # type: ignore[operator]
        return traced(state, example, counts_truths=True), Additions(self.scores(length), self._hardened)

    def model(self, instance: int) -> Model:
        length = int(self._batch.lengths[instance])
        return instance_model(self._rules, self._label_set, length, self._batch.data_of(instance))

    def scores(self, length: int) -> Records:
        """Token i is the gate i + 1. The transitions have two more rows, for the start and the end."""
        if not length:
            return np.zeros(0, SCORE)
        k, steps = len(self._label_set), length - 1 if self._is_chained else 0
        scores = np.zeros(2 * length + 2 + steps, SCORE)
        tokens, counts = np.arange(length), [length, length, 2 + steps]
        scores["weight"] = -1.0
        scores["source"] = np.repeat([SCORES, _LOSSES, TRANSITIONS], counts)
        scores["group"] = np.repeat([EMISSION, LOSS, TRANSITION], counts)
        scores["first"] = 1 + np.concatenate([tokens, tokens, [0, length - 1], tokens[:steps]])
        scores["index"][: 2 * length + 2] = k * np.concatenate([tokens, tokens, [k, k + 1]])
        scores["stride"] = 1
        pairs = scores[2 * length + 2 :]
        pairs["second"], pairs["stride"], pairs["second_stride"] = pairs["first"] + 1, k, 1
        if self._has_steps:
            pairs["source"], pairs["index"] = STEPS, k * k * pairs["first"]
        return scores
