"""How one call scores a labelling, and the same as an ordinary model."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import as_scores
from softcfn.expressions.data import at
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.decoder.rules import NAME
from softcfn.inference.model import Model
from softcfn.inference.solution import Solution


def checked_scores(values: Any, shape: tuple[int, ...], what: str) -> Floats:
    scores = as_scores(values, what)
    if scores.shape != shape:
        raise ModelError(f"{what} have shape {scores.shape}, but must have {shape}")
    if np.count_nonzero(scores < np.inf) < scores.size:
        place = np.argwhere(~(scores < np.inf))[0]
        fault = "NaN" if np.isnan(scores[tuple(place)]) else "+inf"
        raise ModelError(f"{what} have {fault}{at(place)}; a score is a finite number, or -inf to forbid")
    return scores


def checked_weights(weights: Mapping[str, float] | None) -> dict[str, float]:
    for name, weight in (weights or {}).items():
        if not (isinstance(weight, Real) and weight > -math.inf):
            raise ModelError(f"the weight of the rule {name!r} must be a number or +inf, not {weight!r}")
    return {name: float(weight) for name, weight in (weights or {}).items()}


def scaled(scores: Floats, scale: float) -> Floats:
    return np.multiply(scores, scale, out=scores.copy(), where=scores > -np.inf)


class Scoring(NamedTuple):
    transitions: Floats  # with two more rows: the scores of starting and of ending with each label
    steps: Floats  # by token, the table of the step that leads to it, in place of the first rows; or none
    chained: bool  # whether there are transition scores
    weights: dict[str, float]
    emission_scale: float
    transition_scale: float
    gold: Ints  # a code per token, or none
    losses: Floats  # by gold label and label

    @property
    def is_plain(self) -> bool:
        """Whether there is at most one table of transitions, and no other option."""
        is_unscaled = self.emission_scale == self.transition_scale == 1
        return is_unscaled and not (len(self.steps) or len(self.gold) or self.weights)

    def completed(self, rules: Model, all_scores: Floats, tokens: slice) -> Model:
        """The model of one instance's rules, with their weights and the objective."""
        m, k, scores, gold = rules.copy(), all_scores.shape[1], all_scores[tokens], self.gold[tokens]
        y: Any = m.variable(NAME).array
        transitions = scaled(self.transitions, self.transition_scale)
        scores = scaled(scores, self.emission_scale) + (self.losses[gold] if len(gold) else 0)
        scores[:1] += transitions[k]
        scores[-1:] += transitions[k + 1]
        steps = scaled(self.steps[tokens][1:], self.transition_scale) if len(self.steps) else transitions[:k]
        total = y.score(scores) + (y.transition_score(steps) if self.chained else 0)
        if m.score is not None:
            total = total + m.score if m.maximizing else total - m.score
        m.score, m.maximizing = total, True
        m.rules = [rule.weighted(self.weights.get(rule.name, 1.0)) for rule in m.rules]
        return m

    def sums(self, all_scores: Floats, tokens: slice, codes: Ints) -> tuple[float, float, float]:
        """The unscaled emission and transition scores of one instance's codes, and their loss."""
        if not len(codes):
            return 0.0, 0.0, 0.0
        k, scores, gold = all_scores.shape[1], all_scores[tokens], self.gold[tokens]
        transition = self.transitions[np.append(k, codes[:-1]), codes].sum() + self.transitions[k + 1, codes[-1]]
        if len(self.steps):
            transition += self.steps[tokens][np.arange(1, len(codes)), codes[:-1], codes[1:]].sum()
        return (
            scores[np.arange(len(codes)), codes].sum(),
            transition,
            self.losses[gold, codes].sum() if len(gold) else 0,
        )


def declared_totals(rules: Model, solution: Solution) -> tuple[float, dict[str, float]]:
    """The cost of the rules' own objective, and each name's sum of declared penalty * d."""
    totals: dict[str, float] = {}
    starts, distances = solution.network.terms.rule_starts, solution.term_values
    for number, rule in enumerate(rules.rules):
        penalties = np.broadcast_to(rule.penalty, rule.shape).ravel()
        measured = distances[starts[number] : starts[number + 1]]
        soft = np.isfinite(penalties) & (penalties != 0) & np.isfinite(measured)
        paid = penalties[soft] @ measured[soft]
        totals[rule.name] = totals.get(rule.name, 0.0) + float(paid)
    own = 0.0 if rules.score is None else float(solution[rules.score])
    return -own if rules.maximizing else own, totals
