"""A learned rule that stands in for a Python predicate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from softcfn.compiler.network import compile_network
from softcfn.engines.linear import linearize
from softcfn.expressions import Expr, Kind, Labels
from softcfn.gates.kinds import Flags, Ints
from softcfn.icn import CostFunction
from softcfn.icn.domain import Domain
from softcfn.icn.network import Network
from softcfn.icn.sampling import patterned
from softcfn.icn.spaces import Instance, budgeted_verdicts
from softcfn.learning.measure import fit_of_predicate
from softcfn.learning.stated_rules import codes_of
from softcfn.rules.base import domain_of
from softcfn.rules.predicate import BoundPredicate

_MAX_VERIFIED = 300_000  # cases of one predicate
_FIRST_TRIES, _TRIES_AT_ONCE = 250, 10
_MAX_CORRECTIONS = 300
_SIZED_VARIABLES = 40
_MAX_INDICATORS = 256  # per variable


def _zero_test(cost: CostFunction) -> CostFunction:
    """A function with the same zeros that does not scale its gaps."""
    terms = []
    for term in cost.network.terms:
        comparison = term.comparison
        if comparison.operation.name in ("above", "below", "away"):
            comparison = comparison.operation(comparison.arguments[0], "1")
        terms.append(replace(term, comparison=comparison))
    return replace(cost, network=Network(tuple(terms)))


def _lightest(costs: Sequence[CostFunction], x: Expr, parameter: Any) -> CostFunction:
    """Of the best function and the simplest faithful ones, the test for zero that has the smallest program."""
    simplest = sorted((cost for cost in costs if cost.faithful), key=lambda cost: cost.network.effort)[:3]
    domain = Domain.of(domain_of(x))

    def size(cost: CostFunction) -> float:
        model, row = domain.model(min(x.size, _SIZED_VARIABLES))
        if len(domain) <= _MAX_INDICATORS:  # most models have an indicator per value anyway, so those count for all
            model.minimize(((codes_of(row)[:, None] == list(domain.codes)) * np.arange(len(domain)) ** 2).sum())
        try:
            model.hard(cost.on(row, parameter=parameter) <= 0)
            return len(linearize(compile_network(model), for_export=True).program.data)
        except ValueError:  # past what a solver holds
            return math.inf

    return min(map(_zero_test, dict.fromkeys([*simplest, costs[0]])), key=size)


@dataclass
class StandIn:
    """One use of a predicate, the rule learned for it, and what it is known to answer."""

    literal: int
    codes: Expr
    predicate: BoundPredicate
    learned: Expr = field(init=False)
    light: Expr = field(init=False)  # the same rule, in the form with the smallest program
    solutions: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))  # as codes
    trusted: bool = False  # the learned rule agreed with the predicate on every row tried
    verified: bool = False  # with the known answers, it agrees on every row there is
    answers: dict[tuple[int, ...], bool] = field(default_factory=dict)

    def look_for_solutions(self) -> None:
        """A quick try, which gives local search a start if learning runs out of time."""
        lower, upper = (limit.astype(np.int64) for limit in self.codes.bounds())
        if len(lower):
            instance = Instance(len(lower), Domain(range(lower.min(), upper.max() + 1)))
            rows = patterned(instance, _FIRST_TRIES, np.random.default_rng(0)).clip(lower, upper)
            self.solutions = rows[:0]
            for some in rows.reshape(-1, _TRIES_AT_ONCE, len(lower)):  # what a slow predicate has accepted is kept
                self.solutions = np.concatenate([self.solutions, some[self._verdicts(some)]])

    def _verdicts(self, rows: Ints) -> Flags:
        return budgeted_verdicts(self.predicate.function, self.predicate.values(rows), self.predicate.parameter)

    def _operands(self) -> Expr:
        """The array that the predicate was stated over."""
        if self.predicate.label_set is not None:
            return Labels(self.codes.tape, self.codes.wires, self.predicate.label_set)
        return Expr(self.codes.tape, self.codes.wires, Kind.BOOLEAN if self.predicate.boolean else Kind.INTEGER)

    def learn(self, graded: bool) -> None:
        """A rule that is ``graded`` by its learned function shares it; any other takes the lightest faithful one."""
        bound, codes, x = self.predicate, self.codes, self._operands()
        fit = fit_of_predicate(bound.function, x, bound.parameter)
        cost, labels = None, bound.label_set
        if len(fit.solutions):
            self.solutions = fit.solutions
            if labels is not None and Domain.of(labels.labels).labels is None:  # whole numbers were learned as numbers
                self.solutions = labels.codes(fit.solutions)
        lower, upper = (limit.astype(np.int64) for limit in codes.bounds())
        if fit.costs:
            light = _lightest(fit.costs, x, bound.parameter)
            cost, self.trusted = fit.costs[0] if graded else light, bool(fit.costs[0].faithful)
            self.light, self.learned = (function.on(x, parameter=bound.parameter) <= 0 for function in (light, cost))
        else:
            self.light = self.learned = (codes == codes).all() & bound(lower)
        if math.prod((upper - lower + 1).tolist()) <= _MAX_VERIFIED:
            self._verify(lower, upper, cost, x)

    def _verify(self, lower: Ints, upper: Ints, cost: CostFunction | None, x: Expr) -> None:
        """Compare the function with the predicate on every row, and note where they differ."""
        bound, shape = self.predicate, (upper - lower + 1).tolist()
        strides = np.cumprod([1, *shape[:-1]])
        rows = lower + np.arange(math.prod(shape))[:, None] // strides % shape
        values, truth = bound.values(rows), self._verdicts(rows)
        claimed = truth[0] if cost is None else cost(values, domain=domain_of(x), parameter=bound.parameter) <= 0
        wrong = np.flatnonzero(truth != claimed)
        self.trusted = self.verified = len(wrong) <= _MAX_CORRECTIONS
        if self.verified:
            self.answers = {tuple(rows[i].tolist()): bool(truth[i]) for i in wrong}

    def corrected(self, guess: Expr) -> Expr:
        """The guess, overruled on the rows whose answer is known."""
        for answer in (True, False):
            if rows := [row for row, known in self.answers.items() if known == answer]:
                met = (self.codes == np.array(rows)).all(-1).any()
                guess = guess | met if answer else guess & ~met
        return guess
