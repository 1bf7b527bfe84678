"""A learned rule that stands in for a Python predicate."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.expressions import Expr
from softcfn.gates.kinds import Flags, Ints
from softcfn.gates.tape import Tape
from softcfn.icn.domain import Domain
from softcfn.icn.sampling import patterned
from softcfn.icn.spaces import Instance, budgeted_verdicts
from softcfn.learning import tuning
from softcfn.learning.fitting import Fit
from softcfn.learning.measure import fit_of_predicate
from softcfn.learning.stated_rules import codes_of
from softcfn.model.builder import Builder
from softcfn.rules.predicate import BoundPredicate
from softcfn.rules.rows import evaluator

_FIRST_TRIES, _TRIES_AT_ONCE = 250, 10
_VERIFIED_AT_ONCE = 4_096
Answers = dict[tuple[int, ...], bool]


@dataclass(eq=False)
class StandIn:
    """One use of a predicate, what was learned about it, and what it is known to answer."""

    literal: int
    predicate: BoundPredicate
    x: Expr
    is_graded: bool  # its learned function is part of the objective, so an exact engine should share it
    fit: Fit | None = None
    solutions: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))  # as codes
    trusted: bool = False  # the learned rule agreed with the predicate on every row tried
    verified: bool = False  # with the known answers, it agrees on every row there is
    answers: Answers = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.codes = codes_of(self.x)
        self._lower, self._upper = (limit.astype(np.int64) for limit in self.codes.bounds())

    @property
    def kind(self) -> Hashable:
        """Equal for uses that differ only in their variables, as the rows of one array do."""
        return self.predicate, self.is_graded, self._lower.tobytes(), self._upper.tobytes()

    def look_for_solutions(self) -> None:
        """A quick try, which gives local search a start if learning runs out of time."""
        lower, upper = self._lower, self._upper
        if len(lower):
            instance = Instance(len(lower), Domain(range(lower.min(), upper.max() + 1)))
            rows = patterned(instance, _FIRST_TRIES, np.random.default_rng(0)).clip(lower, upper)
            self.solutions = rows[:0]
            for some in rows.reshape(-1, _TRIES_AT_ONCE, len(lower)):  # what a slow predicate has accepted is kept
                self.solutions = np.concatenate([self.solutions, some[self._verdicts(some)]])

    def _verdicts(self, rows: Ints) -> Flags:
        return budgeted_verdicts(self.predicate.function, self.predicate.values(rows), self.predicate.parameter)

    def learn(self, owner: Tape) -> None:
        """``owner`` is the tape of the user's model."""
        self.fit = fit = fit_of_predicate(self.predicate.function, self.x, self.predicate.parameter, owner)
        self.trusted, labels = fit.is_faithful, self.predicate.label_set
        if len(fit.solutions):
            are_numbers = labels is not None and Domain.of(labels.labels).labels is None  # and were learned as such
            self.solutions = labels.codes(fit.solutions) if labels is not None and are_numbers else fit.solutions

    def rule(self, *, lightly: bool = False, x: Expr | None = None) -> Expr:
        """The learned rule, in its lightest form unless it is graded. With nothing learned, it is a constant."""
        x = self.x if x is None else x
        if self.fit is None or self.fit.is_empty:
            return (x == x).all() & self.predicate(self._lower)
        return self.fit.rule(x, lightly=lightly or not self.is_graded)

    def verify(self, known: dict[Hashable, Answers | None]) -> None:
        """Compare the rule with the predicate on every row, unless they are too many. ``known`` holds the results."""
        if math.prod((self._upper - self._lower + 1).tolist()) <= tuning.MOST_VERIFIED:
            if self.kind not in known:
                known[self.kind] = self._differences()
            self.trusted = self.verified = known[self.kind] is not None
            self.answers = dict(known[self.kind] or {})

    def _differences(self) -> Answers | None:
        """The predicate's answers wherever the rule is wrong; None if it is wrong too often."""
        lower, shape = self._lower, (self._upper - self._lower + 1).tolist()
        rule = self.rule(x=self.predicate.operands(Builder().ints(len(lower), lower, self._upper)))
        claims = evaluator(rule, np.arange(len(lower)))
        wrong: Answers = {}
        strides, count = np.cumprod([1, *shape[:-1]]), math.prod(shape)
        for start in range(0, count, _VERIFIED_AT_ONCE):
            checkpoint()
            rows = lower + np.arange(start, min(start + _VERIFIED_AT_ONCE, count))[:, None] // strides % shape
            truths = self._verdicts(rows)
            wrong |= {tuple(rows[i].tolist()): bool(truths[i]) for i in np.flatnonzero(truths != claims(rows))}
            if len(wrong) > tuning.MOST_CORRECTIONS:
                return None
        return wrong

    def corrected(self, guess: Expr) -> Expr:
        """The guess, overruled on the rows whose answer is known."""
        for answer in (True, False):
            if rows := [row for row, known in self.answers.items() if known == answer]:
                met = (self.codes == np.array(rows)).all(-1).any()
                guess = guess | met if answer else guess & ~met
        return guess
