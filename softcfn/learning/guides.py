"""``measure="learn"`` on hard rules. There it only guides local search, so a solve can go on without it."""

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget, current
from softcfn.gates.kinds import RULE_NODES, gate_of
from softcfn.learning import tuning
from softcfn.learning.measure import learned_measure
from softcfn.model.problem import Problem, Rule


def learning_budget(*, is_late: bool = False) -> Budget:
    """Learning's share of the current budget, or a small one if learning ``is_late`` or has had its share.

    The share counts from the start of the call, so it holds for the call as a whole, however often it compiles.
    """
    budget = current()
    seconds = 0.0 if is_late else tuning.LEARNING_SHARE * (budget.deadline - budget.started) - budget.elapsed()
    return budget.share(seconds=max(seconds, tuning.LATE_SHARE * budget.remaining()))


def awaits_learning(rule: Rule) -> bool:
    return rule.kind == "hard" and rule.is_learned


def with_learned_guides(problem: Problem) -> Problem:
    """A copy in which each such measure is a guide, or None if it was not learned in time."""
    guided = problem.copy()
    with learning_budget().applied():
        guided.rules = [_guided(problem, rule) if awaits_learning(rule) else rule for rule in problem.rules]
    return guided


def _guided(problem: Problem, rule: Rule) -> Rule:
    """The rule with its measure. The model remembers it, so that solving again adds no gates."""
    assert rule.holds is not None
    if np.isin(problem.tape.op[gate_of(rule.holds.wires)], RULE_NODES).all():
        return rule._replace(measure="amount")  # a function would cost the rule its own moves
    known = problem.flattened.setdefault("learned guides", {})
    if id(rule) not in known or known[id(rule)][0] is not rule:
        try:
            known[id(rule)] = rule, rule._replace(measure=learned_measure(rule.holds))
        except OutOfBudget:
            return rule._replace(measure=None)
    return known[id(rule)][1]
