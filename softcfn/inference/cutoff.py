"""Solving a model that has a hard rule which only bounds its cost, as the upper bound of a .wcsp file does.

Such a rule slows every engine, and changes no optimum that keeps it, so it is left out at first. But if it cannot be
kept, that is often far easier to prove with the rule than by finding the optimum. So the rule comes back if no
assignment that keeps it appears in about the time that setting up the whole model would take.
"""

import dataclasses
import functools
import math

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import ModelError
from softcfn.compiler.cutoff import without_cutoff
from softcfn.compiler.network import Network, compile_network
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.gates.kinds import TABLE, Ints, gate_of, is_negated

_PATIENCE = 0.2  # seconds, or half of a shorter time limit
_PATIENCE_PER_ENTRY = 5e-5  # seconds more; engines that read tables directly are far quicker without the rule


def _without_rule(network: Network, literal: int) -> Network | None:
    """The model compiled without the scalar hard rule that says this; None if no such rule does."""
    terms, problem = network.terms, network.problem.copy()
    says_it = (terms.views["gate"] == gate_of(literal)) & ((terms.views["scale"] > 0) == is_negated(literal))
    rules = zip(problem.rules, terms.rule_starts, strict=False)
    problem.rules = [rule for rule, term in rules if rule.kind != "hard" or rule.shape or not says_it[term]]
    if len(problem.rules) == len(network.problem.rules):
        return None
    return compile_network(problem, graded=network.violation is not None)


def _table_entries(network: Network) -> float:
    gates, edges = network.circuit.gates, network.circuit.edges
    owners = np.arange(len(gates)).repeat(gates["stop"] - gates["start"])
    is_index = gates["op"][owners] == TABLE
    indices = gates[gate_of(edges["literal"][is_index])]
    widths = np.log(indices["upper"] - indices["lower"] + 1)
    return float(np.expm1(np.bincount(owners[is_index], widths)).sum())


class _Watch:
    """Follows the search without the rule, to end it if no assignment keeps the rule in time."""

    def __init__(self, network: Network, settings: Settings) -> None:
        self._network, self._settings = network, settings
        self._is_kept = False
        self._patience = settings.budget.elapsed() + min(_PATIENCE, settings.budget.remaining() / 2)
        self.has_given_up = False

    @functools.cached_property
    def _extra_patience(self) -> float:
        return _PATIENCE_PER_ENTRY * _table_entries(self._network)

    def settings(self) -> Settings:
        budget = self._settings.budget.share(until=self._gives_up)
        return dataclasses.replace(self._settings, budget=budget, on_solution=self._note)

    def _note(self, assignment: Ints) -> None:
        network = self._network
        self._is_kept = self._is_kept or network.is_feasible(network.gate_values(assignment))
        if self._settings.on_solution is not None:
            self._settings.on_solution(assignment)

    def _gives_up(self) -> bool:
        overdue = self._settings.budget.elapsed() - self._patience
        self.has_given_up |= not self._is_kept and overdue > 0 and overdue > self._extra_patience
        return self.has_given_up


def _under_rule(network: Network, outcome: Outcome, limit: float) -> Outcome:
    """What an outcome without the rule says of the model that has it."""
    outcome = outcome._replace(trace=tuple(step for step in outcome.trace if step[1] < limit))
    if outcome.bounds[0] > limit:
        return outcome._replace(status=Status.INFEASIBLE, assignment=None, bounds=(math.inf,))
    if outcome.assignment is not None and not network.is_feasible(network.gate_values(outcome.assignment)):
        return outcome._replace(status=Status.UNKNOWN)
    return outcome


def solve_below_cutoff(network: Network, settings: Settings, engine: Engine) -> Outcome:
    """Solve a whole compiled model, which may have such a rule."""
    rest, limit = without_cutoff(network)
    if limit == math.inf or (relaxed := _without_rule(network, np.setdiff1d(network.hard, rest.hard)[0])) is None:
        return engine(network, settings)
    if network.violation is not None:  # the rule would not help local search to a proof
        return _under_rule(network, engine(relaxed, settings), limit)
    watch = _Watch(network, settings)
    watched = watch.settings().for_relaxation(relaxed, network)
    try:
        with watched.budget.applied():
            outcome = _under_rule(network, engine(relaxed, watched), limit)
        is_settled = outcome.status is not Status.UNKNOWN and not (
            watch.has_given_up and outcome.status is Status.FEASIBLE
        )
        if is_settled or outcome.interrupted or settings.budget.is_over():
            return outcome
        if outcome.assignment is not None and outcome.status is Status.FEASIBLE:
            settings = dataclasses.replace(settings, start=outcome.assignment.astype(float))
    except OutOfBudget:
        settings.budget.check()
    try:
        return engine(network, settings)
    except ModelError:  # the rule's row is past the solver's range
        return _under_rule(network, engine(relaxed, settings), limit)
