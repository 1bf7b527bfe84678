"""``measure="learn"`` on hard rules. There it only guides local search, so a solve can go on without it."""

from softcfn._support.budget import OutOfBudget, current
from softcfn.learning.measure import learned_measure
from softcfn.model.problem import Problem, Rule

_LEARNING_SHARE = 0.5  # of a time limit; the search needs the rest
_LATE_SHARE = 0.1  # of the time left after that, in which functions that are already known can be applied


def awaits_learning(rule: Rule) -> bool:
    return rule.kind == "hard" and isinstance(rule.measure, str) and rule.measure == "learn"


def with_learned_guides(problem: Problem) -> Problem:
    """A copy in which each such measure is an expression, or None if it was not learned in time.

    The share of time counts from the start of the call, so it holds for the call as a whole, however often it compiles.
    """
    budget = current()
    seconds = _LEARNING_SHARE * (budget.deadline - budget.started) - budget.elapsed()
    learning = budget.share(seconds=max(seconds, _LATE_SHARE * budget.remaining()))
    guided = problem.copy()
    with learning.applied():
        guided.rules = [_guided(problem, rule) if awaits_learning(rule) else rule for rule in problem.rules]
    return guided


def _guided(problem: Problem, rule: Rule) -> Rule:
    """The rule with its measure. The model remembers it, so that solving again adds no gates."""
    known = problem.flattened.setdefault("learned guides", {})
    if id(rule) not in known or known[id(rule)][0] is not rule:
        assert rule.holds is not None
        try:
            known[id(rule)] = rule, rule._replace(measure=learned_measure(rule.holds))
        except OutOfBudget:
            return rule._replace(measure=None)
    return known[id(rule)][1]
