"""Decoding a batch: templates on all cores, then ordinary models for the instances that they left."""

import math
from collections import defaultdict

import numpy as np

from softcfn._support.errors import EngineError
from softcfn.compiler.parameters import HARD
from softcfn.engines.base import Status
from softcfn.engines.exact.attempt import work_limit
from softcfn.engines.exact.batch import OUT_OF_RANGE
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Floats, Ints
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

    def __init__(self, batch: Batch, scoring: Scoring, given: Ints | None, time_limit: float | None) -> None:
        self.batch, self.scoring, self.is_given, self.time_limit = batch, scoring, given is not None, time_limit
        self.answers = new_answers(batch.offsets, FIRST_NAMED_GROUP, given)
        self.costs = self.answers.totals  # of the groups that are no rules
        self.totals: dict[str, Floats] = defaultdict(lambda: np.zeros(len(batch)))
        self.proven, self.fallbacks = np.ones(len(batch), bool), 0
        self.obstacle: str | None = None

    def solve(self, sequences: Sequences, templates: Templates, n_jobs: int | None) -> None:
        scoring, count = self.scoring, len(self.batch)
        limit = 0.0 if self.is_given else work_limit(math.inf if self.time_limit is None else self.time_limit)
        for wave in templates.waves(sequences):
            names, self.obstacle = list(templates.groups), wave.obstacle or self.obstacle
            scales = np.array([1.0] * FIRST_NAMED_GROUP + [scoring.weights.get(name, 1.0) for name in names])
            scales[EMISSION], scales[TRANSITION] = scoring.emission_scale, scoring.transition_scale
            answers = self.answers._replace(totals=np.zeros((count, len(scales))))
            left = solve_batch(wave.members, wave.templates, wave.data, wave.starts, answers, scales, limit, n_jobs)
            if left:
                answers.totals[[instance for _, instance in left]] = 0.0
            self.costs += answers.totals[:, :FIRST_NAMED_GROUP]
            for name, column in zip(names, answers.totals.T[FIRST_NAMED_GROUP:], strict=True):
                self.totals[name] = self.totals[name] + column if name in self.totals else column
            for row, instance in left:
                self._as_model(
                    templates.model(wave, row, instance, answers.statuses[instance] != OUT_OF_RANGE), instance
                )
        if self.batch.has_empty:
            for instance in np.flatnonzero(self.batch.lengths == 0).tolist():
                self._as_model(templates.calling(sequences.model, instance), instance)

    def _as_model(self, rules: Model, instance: int) -> None:
        tokens, scoring, y = self.batch.tokens(instance), self.scoring, rules[NAME]
        scores, codes = self.batch.scores[tokens], self.answers.codes[tokens]
        checked_scores(scores, scores.shape, f"the scores of instance {instance}")
        m = scoring.completed(rules, scores, scoring.gold[tokens])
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
        costs = self.costs[instance]
        costs[HARD], (costs[OBJECTIVE], totals) = not solution.feasible, declared_totals(rules, solution)
        costs[[EMISSION, TRANSITION, LOSS]] = np.negative(scoring.sums(scores, scoring.gold[tokens], codes))
        for name, total in totals.items():
            self.totals[name][instance] = total

    def result(self, label_set: LabelSet) -> Decoded:
        batch, scoring, costs, codes = self.batch, self.scoring, self.costs, self.answers.codes
        if not self.is_given and np.count_nonzero(costs[:, HARD]):
            raise EngineError("the search gave labels that break a hard rule")
        if np.count_nonzero(unsolved := self.answers.statuses != SOLVED):
            for column in (costs, *self.totals.values()):
                column[unsolved] = np.nan
            if not self.is_given:
                codes[unsolved.repeat(batch.lengths)] = -1
        emission, transition, feasible = 0.0 - costs[:, EMISSION], 0.0 - costs[:, TRANSITION], costs[:, HARD] == 0
        with np.errstate(invalid="ignore"):
            objectives = scoring.emission_scale * emission + scoring.transition_scale * transition
        objectives -= costs[:, LOSS] + costs[:, OBJECTIVE]
        for name, column in self.totals.items():
            if 0 != (weight := scoring.weights.get(name, 1.0)) < math.inf:
                objectives -= weight * column
        objectives[~feasible] = -np.inf
        parts = feasible, objectives, emission, transition, dict(self.totals), self.fallbacks, self.proven
        return Decoded(label_set.array, codes, batch.offsets, batch.mask, *parts)
