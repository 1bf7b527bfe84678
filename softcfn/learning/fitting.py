"""Learning a cost function for a rule at the size that a model uses it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from softcfn.expressions import Expr, Kind
from softcfn.icn import ALL, CostFunction, Space, learn_cost
from softcfn.icn.learn import DEFAULT_SAMPLES
from softcfn.icn.network import Network
from softcfn.icn.sampling import sampled_space
from softcfn.icn.spaces import (
    MAX_VARIABLES,
    Concept,
    Instance,
    NothingToLearnError,
    Rows,
    TooLargeToLearnError,
    enumerated,
)
from softcfn.icn.validation import validation_spaces
from softcfn.learning import tuning
from softcfn.learning.agreement import Evidence, RuleOf
from softcfn.learning.closures import held_values
from softcfn.learning.held_data import arrays_in, opened
from softcfn.learning.native_rules import native_rule
from softcfn.learning.sizes import affordable, by_size
from softcfn.model.measures.amount import amounts


@dataclass(frozen=True, eq=False)
class Fit:
    """What was learned about a rule on one instance."""

    instance: Instance
    solutions: Rows  # that were met on the way
    costs: tuple[CostFunction, ...] = ()  # the finalists, best first
    best: CostFunction | None = None  # of those that are small enough to search with
    light: CostFunction | None = None  # the smallest function with the same zeros
    native: RuleOf | None = None  # a global rule, in place of any function
    is_faithful: bool = False  # it agreed with the rule on every row tried

    @property
    def is_empty(self) -> bool:
        return self.best is None and self.native is None

    def grade(self, x: Expr) -> Expr:
        """How badly each row breaks the rule."""
        if self.native is not None:
            wires = self.native(x).wires
            return Expr(x.tape, amounts(x.tape, wires.flatten(), as_guide=True).reshape(wires.shape)[()], Kind.INTEGER)
        assert self.best is not None
        return self.best.on(x, parameter=self.instance.parameter)

    def rule(self, x: Expr, *, lightly: bool) -> Expr:
        """Whether each row keeps the rule: by its grade, or ``lightly`` by the smallest function."""
        if self.native is not None:
            return self.native(x)
        cost = self.light if lightly else self.best
        assert cost is not None
        return _zero_test(cost, self.instance)(x)


def _zero_test(cost: CostFunction, instance: Instance) -> RuleOf:
    return lambda x: cost.on(x, parameter=instance.parameter) <= 0


def _chosen(costs: Sequence[CostFunction], instance: Instance, stands: Callable[[CostFunction], object]) -> Fit:
    """The best and the lightest of the faithful functions for which ``stands`` holds; else the best of any kind."""
    faithful = [cost for cost in costs if cost.faithful]
    light = next(filter(stands, by_size(faithful, instance)), None)
    best = light and next(filter(stands, affordable(faithful, instance)), light)
    guess = best or next(affordable(costs, instance), None)
    return Fit(instance, _no_rows(instance), tuple(costs), guess, light or guess, is_faithful=light is not None)


def _no_rows(instance: Instance) -> Rows:
    return np.zeros((0, instance.n), dtype=np.int64)


def _confirmed(costs: Sequence[CostFunction], instance: Instance, evidence: Evidence) -> Fit:
    """The choice among functions from other instances, which must agree with the rule on this one."""
    fit = _chosen(costs, instance, lambda cost: evidence.agrees_with(_zero_test(cost, instance)))
    return replace(fit, solutions=evidence.solutions)


def _single_terms(costs: Sequence[CostFunction], spaces: Sequence[Space]) -> list[CostFunction]:
    """The terms that are faithful alone on long rows. The others are for rows too short to hold, say, one window."""
    long = [space for space in spaces if space.instance.n >= tuning.LONG_ROW]
    terms = dict.fromkeys(term for cost in costs if len(cost.network.terms) > 1 for term in cost.network.terms)
    singles = (replace(costs[0], network=Network((term,))).checked_on(*long) for term in terms)
    return [single for single in singles if single.faithful]


def _from_smaller(concept: Concept) -> tuple[CostFunction, ...]:
    """Functions learned on small instances; none if the rule does not shrink."""
    instance, rng = concept.instance, np.random.default_rng(0)
    spaces = validation_spaces(concept, rng)
    if not spaces or len(spaces[0]) < spaces[0].instance.size:
        return ()
    if instance.n <= tuning.LONGEST_SCORED:  # only long rows tell some functions apart
        with suppress(NothingToLearnError):
            spaces.append(sampled_space(concept, 15, rng))
    operations = ALL.for_domain(len(instance.domain))
    costs = learn_cost(space=spaces[0], validate=spaces[1:], operations=operations).alternatives
    return (*costs, *_single_terms(costs, spaces)) if instance.n >= tuning.LONG_ROW else tuple(costs)


def _is_small(instance: Instance) -> bool:
    return instance.n <= 13 and instance.size <= tuning.MOST_ENUMERATED


def at_full_size(concept: Concept, tidy: Callable[[Rows], Rows] = lambda rows: rows) -> Fit:
    """Learn on rows of the instance itself, which ``tidy`` may adjust.

    There is no function for a rule that seems always or never to hold.
    """
    instance = concept.instance
    if instance.n > MAX_VARIABLES:
        raise TooLargeToLearnError(
            f"a rule that cannot be stated over fewer variables is learned at full size, which is limited to "
            f"{MAX_VARIABLES} variables; this one has {instance.n}. Use sc.learn_cost and measure=cost.on(x)"
        )
    try:
        rng = np.random.default_rng(0)
        space = enumerated(concept) if _is_small(instance) else sampled_space(concept, DEFAULT_SAMPLES, rng)
    except NothingToLearnError:
        return Fit(instance, _no_rows(instance))
    space = Space(instance, tidy(space.rows), space.costs, space.exact)
    fit = _chosen(learn_cost(space=space).alternatives, instance, lambda cost: cost.checked_on(space).faithful)
    return replace(fit, solutions=space.rows[space.costs == 0])


def fitted_rule(concept: Concept) -> Fit:
    """For a global rule: on small instances of it, and at full size if what they teach fails there."""
    if not _is_small(concept.instance) and (costs := _from_smaller(concept)):
        fit = _confirmed(costs, concept.instance, Evidence(concept))
        if fit.is_faithful or concept.instance.n > tuning.LONGEST_SCORED:
            return fit
    return at_full_size(concept)


def _readings(concept: Concept) -> list[Concept]:
    """The predicate as a function of all its data, of its parameter, and of the row alone."""
    instance, predicate, readings = concept.instance, concept.predicate, [concept]
    assert callable(predicate)
    if (parts := opened(predicate, instance)) is not None:
        readings.insert(0, Concept(parts[0], replace(instance, parameter=parts[1])))
    if instance.setting.data:
        readings.append(Concept(lambda row: predicate(row, instance.parameter), replace(instance, parameter=None)))
    return readings


def fitted_predicate(concept: Concept, earlier: Sequence[CostFunction], may_learn: bool = True) -> Fit:
    """For a Python predicate, by the quickest means that gives a faithful result.

    ``earlier`` are functions that were learned for the same code with other data.
    """
    instance = concept.instance
    if _is_small(instance):
        return at_full_size(concept)
    evidence, readings = Evidence(concept), _readings(concept)
    data = [
        array for part in (instance.parameter, *held_values(concept.predicate).values()) for array in arrays_in(part)
    ]
    if (native := native_rule(evidence, data)) is not None:
        return Fit(instance, evidence.solutions, native=native, is_faithful=True)
    if (fit := _confirmed(earlier, readings[0].instance, evidence)).is_faithful and evidence.has_both_kinds:
        return fit
    fit = Fit(instance, evidence.solutions)
    for reading in readings if may_learn else ():
        if (found := _confirmed(_from_smaller(reading), reading.instance, evidence)).is_faithful:
            return found
        fit = found if fit.is_empty else fit
    return at_full_size(concept) if may_learn and instance.n <= tuning.LONGEST_SCORED else fit
