"""Learning a cost function for a rule at the size that a model uses it."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from softcfn._support.progress import tracked
from softcfn.icn import ALL, CostFunction, Space, learn_cost
from softcfn.icn.learn import DEFAULT_SAMPLES
from softcfn.icn.sampling import boundary_space, descended, sampled_space
from softcfn.icn.spaces import MAX_VARIABLES, Concept, NothingToLearnError, Rows, TooLargeToLearnError, enumerated
from softcfn.icn.validation import validation_spaces

_MAX_COMPLETE = 8_000
_MAX_SCORED = 40  # variables, for rows at full size to take part in a search on small instances


class Fit(NamedTuple):
    """Cost functions, best first, each checked at full size where that was possible; and solutions met there."""

    costs: tuple[CostFunction, ...]
    solutions: Rows


def _from_smaller(concept: Concept) -> Fit | None:
    """Functions learned on small instances, or None if the rule does not shrink or they fail at full size."""
    instance, rng = concept.instance, np.random.default_rng(0)
    spaces = validation_spaces(concept, rng)
    if not spaces or len(spaces[0]) < spaces[0].instance.size:
        return None
    if instance.n <= _MAX_SCORED:  # only long rows tell some functions apart
        with suppress(NothingToLearnError):
            spaces.append(sampled_space(concept, 15, rng))
    operations = ALL.for_domain(len(instance.domain))
    costs = tuple(learn_cost(space=spaces[0], validate=spaces[1:], operations=operations).alternatives)
    none = np.zeros((0, instance.n), dtype=np.int64)
    if instance.n > MAX_VARIABLES:
        return Fit(costs, none)
    full = boundary_space(concept, rng)
    if full is None and costs[0].faithful:
        lightest = min((cost for cost in costs if cost.faithful), key=lambda cost: cost.network.effort).network
        rows = descended(instance, lambda rows: lightest.on_rows(rows, instance.setting), rng)
        full = boundary_space(concept, rng, seeds=rows[concept.holds(rows)])
    if full is None:
        return Fit(costs, none)
    passing = tuple(checked for cost in tracked(costs, "checking") if (checked := cost.checked_on(full)).faithful)
    return Fit(passing, full.rows[full.costs == 0]) if passing else None


def fitted(concept: Concept, *, shrinks: bool, tidy: Callable[[Rows], Rows] = lambda rows: rows) -> Fit:
    """Learn on small instances if the rule ``shrinks``, else at full size, where ``tidy`` may adjust the rows.

    There is no function for a rule that seems always or never to hold.
    """
    instance = concept.instance
    small = instance.n <= 13 and instance.size <= _MAX_COMPLETE
    if shrinks and not small and (fit := _from_smaller(concept)):
        return fit
    if instance.n > MAX_VARIABLES:
        raise TooLargeToLearnError(
            f"a rule that cannot be stated over fewer variables is learned at full size, which is limited to "
            f"{MAX_VARIABLES} variables; this one has {instance.n}. Use sc.learn_cost and measure=cost.on(x)"
        )
    try:
        rng = np.random.default_rng(0)
        space = enumerated(concept) if small else sampled_space(concept, DEFAULT_SAMPLES, rng)
    except NothingToLearnError:
        return Fit((), np.zeros((0, instance.n), dtype=np.int64))
    space = Space(instance, tidy(space.rows), space.costs, space.exact)
    return Fit(tuple(learn_cost(space=space).alternatives), space.rows[space.costs == 0])
