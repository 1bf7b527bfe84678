"""Decoding a batch: templates on all cores, then ordinary models for the instances that they left."""

import math

import numpy as np

from softcfn._support.errors import EngineError
from softcfn.compiler.parameters import HARD
from softcfn.engines.base import Status
from softcfn.engines.exact.attempt import work_limit
from softcfn.engines.exact.batch import OUT_OF_RANGE
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Ints
from softcfn.inference.compiled.running import new_answers, solve_batch
from softcfn.inference.compiled.structure import OBJECTIVE
from softcfn.inference.compiled.templates import Templates
from softcfn.inference.decoder.batch import Batch
from softcfn.inference.decoder.result import Decoded
from softcfn.inference.decoder.rules import NAME
from softcfn.inference.decoder.scoring import Scoring, checked_scores, declared_totals
from softcfn.inference.decoder.sequences import EMISSION, FIRST_NAMED_GROUP, LOSS, TRANSITION, Sequences
from softcfn.inference.model import Model


class Run:
    """One call that decodes a batch, or evaluates the ``given`` codes."""

    def __init__(
        self, templates: Templates, batch: Batch, scoring: Scoring, given: Ints | None, time_limit: float | None
    ) -> None:
        self.templates, self.batch, self.scoring = templates, batch, scoring
        self.is_given, self.time_limit = given is not None, time_limit
        self.answers = new_answers(batch.offsets, FIRST_NAMED_GROUP + len(templates.groups), given)
        self.proven, self.fallbacks = ~self.answers.searched, 0
        self.obstacle: str | None = None

    def solve(self, sequences: Sequences, n_jobs: int | None) -> None:
        limit = 0.0 if self.is_given else work_limit(math.inf if self.time_limit is None else self.time_limit)
        for wave in self.templates.waves(sequences):
            scales, self.obstacle = np.array(self._scales()), wave.obstacle or self.obstacle
            answers = self.answers
            for row, instance in solve_batch(
                wave.members, wave.templates, wave.data, wave.starts, answers, scales, limit, n_jobs
            ):
                is_covered = answers.statuses[instance] != OUT_OF_RANGE
                self._as_model(self.templates.model(wave, row, instance, is_covered), instance)
        for instance in self.batch.by_length.get(0, ()):
            self._as_model(self.templates.calling(sequences.model, instance), instance)

    def _scales(self) -> list[float]:
        """The factor on each group of costs. The totals get a column for each rule name that has come up."""
        scoring, totals = self.scoring, self.answers.totals
        scales = [1.0] * FIRST_NAMED_GROUP + [scoring.weights.get(name, 1.0) for name in list(self.templates.groups)]
        scales[EMISSION], scales[TRANSITION] = scoring.emission_scale, scoring.transition_scale
        if len(scales) > totals.shape[1]:
            self.answers = self.answers._replace(totals=np.pad(totals, [(0, 0), (0, len(scales) - totals.shape[1])]))
        return scales

    def _as_model(self, rules: Model, instance: int) -> None:
        tokens, scoring, y = self.batch.tokens(instance), self.scoring, rules[NAME]
        scores, codes = self.batch.scores[tokens], self.answers.codes[tokens]
        checked_scores(scores, scores.shape, f"the scores of instance {instance}")
        m = scoring.completed(rules, self.batch.scores, tokens)
        if self.is_given and len(m.variables) == 1:
            solution = m.evaluate({NAME: y.label_set.array[codes]})
        else:
            if self.is_given:
                m.hard(y.codes == codes)
            solution = m.solve(time_limit=None if self.is_given else self.time_limit)
        if solution.interrupted:
            raise KeyboardInterrupt
        self.fallbacks += 1
        self.proven[instance] = self.is_given or solution.status in (Status.OPTIMAL, Status.INFEASIBLE)
        if solution.assignment is None or not (self.is_given or solution.feasible):
            self.answers.statuses[instance] = INFEASIBLE
            return
        self.answers.statuses[instance], codes[:] = SOLVED, solution[y.codes]
        objective, by_name = declared_totals(rules, solution)
        groups = [self.templates.group_of(name) for name in by_name]
        costs = np.zeros(len(self._scales()))
        costs[HARD], costs[OBJECTIVE], costs[groups] = not solution.feasible, objective, list(by_name.values())
        costs[[EMISSION, TRANSITION, LOSS]] = np.negative(scoring.sums(self.batch.scores, tokens, codes))
        self.answers.totals[instance] = costs

    def result(self, label_set: LabelSet) -> Decoded:
        gains = [-scale if scale < math.inf else 0.0 for scale in self._scales()]
        batch, (statuses, _, _, codes, totals) = self.batch, self.answers
        if np.count_nonzero(statuses):
            totals[statuses != SOLVED] = np.nan
            if not self.is_given:
                codes[(statuses != SOLVED).repeat(batch.lengths)] = -1
        feasible = totals[:, HARD] == 0
        if np.count_nonzero(feasible) == len(feasible):
            objectives = totals.dot(gains) + 0.0
        elif self.is_given or not np.nansum(totals[:, HARD]):
            objectives = np.full(len(batch), -np.inf)
            objectives[feasible] = totals[feasible].dot(gains) + 0.0
        else:
            raise EngineError("the search gave labels that break a hard rule")
        emission, transition = 0.0 - totals[:, EMISSION], 0.0 - totals[:, TRANSITION]
        by_name = dict(zip(self.templates.groups, totals.T[FIRST_NAMED_GROUP:], strict=False))
        parts = feasible, objectives, emission, transition, by_name, self.fallbacks, self.proven
        return Decoded(label_set.array, codes, batch.offsets, batch.mask, *parts)
