"""Marginals and samples for a batch of sequences."""

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.engines.sums.batch import Sums
from softcfn.engines.sums.layout import OUT_OF_RANGE
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Floats
from softcfn.inference.compiled.structure import OBJECTIVE
from softcfn.inference.compiled.templates import Templates
from softcfn.inference.decoder.batch import Batch
from softcfn.inference.decoder.result import SequenceMarginals, SequenceSamples
from softcfn.inference.decoder.scoring import Scoring, checked_scores, scaled
from softcfn.inference.decoder.sequences import FIRST_NAMED_GROUP, STEPS, TRANSITIONS, Sequences
from softcfn.inference.model import Model
from softcfn.inference.probabilities.running import Request, Summation
from softcfn.inference.probabilities.templates import network_of, template_of


class Summing:
    """One call. An instance's gradient is by its table of transitions, and then by those of its steps if it has any."""

    sums: Sums

    def __init__(
        self, templates: Templates, sequences: Sequences, label_set: LabelSet, batch: Batch, scoring: Scoring
    ) -> None:
        self._templates, self._sequences, self._label_set = templates, sequences, label_set
        self._batch, self._scoring = batch, scoring
        self.obstacle: str | None = None
        if scoring.emission_scale != 1 or scoring.transition_scale != 1:  # here, a scale of 0 leaves -inf as it is
            sizes = batch.scores.size, scoring.transitions.size, len(scoring.gold) * len(label_set), scoring.steps.size
            emissions, transitions, _, steps, _ = np.split(sequences.data, np.cumsum(sizes))
            emissions[:] = scaled(emissions, scoring.emission_scale)
            for part in (transitions, steps):
                part[:] = scaled(part, scoring.transition_scale)

    def run(self, request: Request, n_jobs: int | None) -> None:
        if self._summed(request, n_jobs):
            return
        self._summed(Request(request.observed), n_jobs)
        observed = self.sums
        self._summed(Request(), n_jobs)
        is_possible, logs = observed.log_partitions > -np.inf, self.sums.log_partitions
        logs[is_possible] -= observed.log_partitions[is_possible]
        logs[~is_possible] = np.inf
        for name in ("marginals", "gradient", "totals"):
            getattr(self.sums, name)[:] -= getattr(observed, name)

    def _summed(self, request: Request, n_jobs: int | None) -> bool:
        """False if labels are observed, and the kernel cannot evaluate them on the way, so that two sums are needed."""
        batch, scoring, templates, k = self._batch, self._scoring, self._templates, len(self._label_set)
        gradient_starts, size = np.empty(self._sequences.starts.shape, np.int64), scoring.transitions.size
        gradient_starts.fill(-1)
        gradient_starts[:, TRANSITIONS], gradient_offsets = 0, np.arange(0, size * len(batch) + 1, size)
        if len(scoring.steps):
            gradient_starts[:, STEPS], gradient_offsets = size, gradient_offsets + k * k * batch.offsets
        groups, is_observed = FIRST_NAMED_GROUP + len(templates.groups), len(request.observed) > 0
        self.sums = request.sums(
            k * batch.offsets, batch.offsets, gradient_offsets, gradient_starts, groups, FIRST_NAMED_GROUP
        )
        if is_observed and 0 in batch.by_length:
            return False
        for wave in templates.waves(self._sequences):
            self.obstacle, scales = wave.obstacle or self.obstacle, self._scales()
            if is_observed and not all(template and template.is_plain for template in wave.templates):  # type: ignore[attr-defined]
                return False
            if (missing := wave.starts.shape[1] - self.sums.gradient_starts.shape[1]) > 0:  # the results of steps
                wider = np.hstack([self.sums.gradient_starts, np.full((len(batch), missing), -1)])
                self.sums = self.sums._replace(gradient_starts=wider)
            left = Summation(wave.data, wave.starts, scales, self.sums, n_jobs).run(wave.members, wave.templates)  # type: ignore[arg-type]
            if left and is_observed:
                return False
            for row, instance in left:
                is_covered = self.sums.statuses[instance] != OUT_OF_RANGE
                self._as_model(templates.model(wave, row, instance, is_covered), instance)
        for instance in batch.by_length.get(0, ()):
            self._as_model(templates.calling(self._sequences.model, instance), instance)
        return not is_observed or not np.count_nonzero(~(self.sums.log_partitions > -np.inf))

    def _scales(self) -> Floats:
        """The factor on each group of costs. The totals get a column for each rule name that has come up."""
        weights, totals = self._scoring.weights, self.sums.totals
        scales = [1.0] * FIRST_NAMED_GROUP + [weights.get(name, 1.0) for name in list(self._templates.groups)]
        if len(scales) > totals.shape[1]:
            self.sums = self.sums._replace(totals=np.pad(totals, [(0, 0), (0, len(scales) - totals.shape[1])]))
        return np.array(scales)

    def _as_model(self, rules: Model, instance: int) -> None:
        scores, weights = self._batch.scores[self._batch.tokens(instance)], self._scoring.weights
        checked_scores(scores, scores.shape, f"the scores of instance {instance}")
        rules.rules = [rule.weighted(np.inf) if weights.get(rule.name) == np.inf else rule for rule in rules.rules]
        network, sequences = network_of(rules), self._sequences
        groups = np.array([OBJECTIVE, *[self._templates.group_of(rule.name) for rule in rules.rules]])
        groups = groups.repeat(np.diff(network.terms.rule_starts, prepend=0))
        template = template_of(network, groups, sequences.scores(len(scores)))
        scales = self._scales()
        if Summation(sequences.data, sequences.starts, scales, self.sums).run([np.array([instance])], [template]):
            raise ModelError(f"instance {instance} has an infinite reward, or a cost that is no number")

    def marginals(self) -> SequenceMarginals:
        batch, sums, k, steps = self._batch, self.sums, len(self._label_set), None
        if len(self._scoring.steps):
            is_shared = np.zeros(len(sums.gradient), bool)
            is_shared[sums.gradient_offsets[:-1, None] + np.arange((k + 2) * k)] = True
            counts, steps = sums.gradient[is_shared], sums.gradient[~is_shared].reshape(-1, k, k)
        else:
            counts = sums.gradient
        totals = dict(zip(self._templates.groups, sums.totals.T[FIRST_NAMED_GROUP:], strict=False))
        numbers = sums.log_partitions, sums.marginals.reshape(-1, k), counts.reshape(-1, k + 2, k), steps, totals
        return SequenceMarginals(self._label_set.array, batch.offsets, batch.mask, *numbers)

    def samples(self, count: int) -> SequenceSamples:
        batch, sums = self._batch, self.sums
        codes = sums.samples.reshape(count, len(batch.scores))
        return SequenceSamples(self._label_set.array, batch.offsets, batch.mask, sums.log_partitions, codes)
