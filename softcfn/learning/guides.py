"""``measure="learn"`` on hard rules. There it only guides local search, so a solve can go on without it."""

from contextlib import suppress

from softcfn._support.budget import OutOfBudget, current
from softcfn.learning.measure import learned_measure
from softcfn.model.problem import Problem, Rule

_LEARNING_SHARE = 0.5  # of a time limit; the search needs the rest


def _is_unlearned(rule: Rule) -> bool:
    return rule.kind == "hard" and isinstance(rule.measure, str) and rule.measure == "learn"


def with_learned_guides(problem: Problem) -> Problem:
    """A copy in which each such measure is an expression, or None if it was not learned in time.

    The share of time counts from the start of the call, so it holds for the call as a whole, however often it compiles.
    """
    budget = current()
    learning = budget.share(seconds=_LEARNING_SHARE * (budget.deadline - budget.started) - budget.elapsed())
    guided = problem.copy()
    with learning.applied():
        guided.rules = [_guided(problem, rule) if _is_unlearned(rule) else rule for rule in problem.rules]
    return guided


def _guided(problem: Problem, rule: Rule) -> Rule:
    """The rule with its measure. The model remembers it, so that solving again adds no gates."""
    known = problem.flattened.setdefault("learned guides", {})
    if id(rule) not in known or known[id(rule)][0] is not rule:
        with suppress(OutOfBudget):
            known[id(rule)] = rule, rule._replace(measure=learned_measure(rule.holds))  # type: ignore[arg-type]
            return known[id(rule)][1]
        return rule._replace(measure=None)
    return known[id(rule)][1]
