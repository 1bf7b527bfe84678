"""A hard rule that only bounds the cost itself, as the upper bound of a .wcsp file does.

It ties all the variables together, which slows every engine, and yet it changes no optimum that keeps it.
"""

import math

import numpy as np

from softcfn.compiler.cutoff import without_cutoff
from softcfn.compiler.network import Network, compile_network
from softcfn.engines.base import Engine, Outcome, Settings, Status


def solve_below_cutoff(network: Network, settings: Settings, engine: Engine) -> Outcome:
    """Solve a whole compiled model without such a rule, and apply the rule to the outcome."""
    relaxed, limit = without_cutoff(network)
    if limit == math.inf:
        return engine(network, settings)
    terms, problem = network.terms, network.problem.copy()
    (gate,) = np.setdiff1d(network.hard, relaxed.hard) >> 1
    firsts = zip(problem.rules, terms.rule_starts, strict=False)
    problem.rules = [
        rule for rule, term in firsts if rule.kind != "hard" or rule.shape or terms.views["gate"][term] != gate
    ]
    outcome = engine(compile_network(problem, graded=network.violation is not None), settings)
    outcome = outcome._replace(trace=tuple(step for step in outcome.trace if step[1] < limit))
    if outcome.bounds[0] > limit:
        return outcome._replace(status=Status.INFEASIBLE, assignment=None, bounds=(math.inf,))
    if outcome.assignment is not None and not network.is_feasible(network.gate_values(outcome.assignment)):
        return outcome._replace(status=Status.UNKNOWN)
    return outcome
