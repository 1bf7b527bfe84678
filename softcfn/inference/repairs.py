"""Making Hamming measures exact: each repaired copy must be as near to its original as its rule allows."""

import math

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import Network, compile_network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.lookup import engine_named
from softcfn.gates.kinds import Ints
from softcfn.model.measures.hamming import UnsatisfiableError
from softcfn.model.problem import Problem, Rule


def repair_rules(problem: Problem) -> list[Rule]:
    return [rule for rule in problem.rules if rule.kind == "repair"]


def _nearest(network: Network, rules: list[Rule], assignment: Ints, budget: Budget) -> Outcome:
    """Minimise the distances of these rules' copies, with the declared variables held."""
    part, count = network.problem.copy(), network.variable_count
    part.score, part.maximizing = None, False
    part.rules = rules + [Rule("penalty", rule.name, None, None, rule.distance, 1.0) for rule in rules]
    lower, upper = part.tape.lower.copy(), part.tape.upper.copy()
    fixed = np.flatnonzero(part.declared()[:count])
    lower[fixed] = upper[fixed] = assignment[fixed]
    start = np.append(assignment, np.full(part.tape.variable_count - count, np.nan))
    try:
        with budget.applied():
            outcome = engine_named("auto")(
                compile_network(part, domains=(lower, upper)), Settings(budget=budget, start=start)
            )
    except OutOfBudget:
        return Outcome(Status.UNKNOWN, None, (-math.inf,), "")
    if outcome.interrupted:
        raise KeyboardInterrupt
    return outcome


def with_nearest_repairs(network: Network, rules: list[Rule], assignment: Ints, budget: Budget) -> tuple[Ints, bool]:
    """The assignment with the nearest copies found within the budget, and whether they are proven nearest.

    Raises if a measured rule can never hold.
    """
    outcome = _nearest(network, rules, assignment, budget)
    if outcome.status is Status.INFEASIBLE:
        culprits = (rule for rule in rules if _nearest(network, [rule], assignment, budget).status is Status.INFEASIBLE)
        raise UnsatisfiableError(next(culprits, rules[0]).name)
    if outcome.assignment is None or outcome.status is Status.UNKNOWN:
        return assignment, False
    repaired = outcome.assignment[: network.variable_count]
    if outcome.status is Status.OPTIMAL:
        return repaired, True
    before, after = network.gate_values(assignment), network.gate_values(repaired)
    is_worse = network.is_feasible(before) and network.cost_values(after) > network.cost_values(before)
    return assignment if is_worse else repaired, False
