"""One model with its gold assignment, compiled once and solved under changing weights."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.errors import EngineError, ModelError
from softcfn.compiler.network import Network, compile_network, with_penalties
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.engines.base import Status
from softcfn.expressions import Expr, Kind
from softcfn.gates.evaluate import view_values
from softcfn.gates.kinds import MATCH, Floats, Ints
from softcfn.inference.solution import Solution, Violation
from softcfn.inference.solving import evaluated, settings_for, solve_network
from softcfn.model.problem import Problem, Rule
from softcfn.penalties.corpus import ERRORS, RULES, SCORE, column_weights
from softcfn.penalties.scaling import scaled


class OutOfTimeError(EngineError):
    """A solve found no feasible assignment within its time limit."""


@contextmanager
def blaming(label: str) -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        error.args = (f"{label}: {error}",)
        raise


class Task(NamedTuple):
    """What the instances of a corpus share."""

    names: Sequence[str]  # of the weighted rules
    priority: int | None  # whose terms make the features; None for all
    solver: str
    options: Mapping[str, Any]  # of each solve


class Instance:
    """An assignment costs ``weights @ features``. A rule's feature is its declared penalty times its d."""

    def __init__(self, label: str, model: Problem, gold: Floats, task: Task) -> None:
        """``gold`` has a code for each of the model's variables, and NaN where it gives none."""
        self.label, self.model, self.gold, self.task = label, model, gold, task
        self.cells = np.flatnonzero(~np.isnan(gold))
        self._codes = gold[self.cells].astype(np.int64)
        tape, problem = model.tape, model.copy()
        with TAPE_LOCK:
            wrong = tape.binary(MATCH, tape.variable_literals[self.cells], tape.constants(self._codes)) ^ 1
        errors = Rule("penalty", "", None, None, Expr(tape, wrong, Kind.BOOLEAN), 1.0, task.priority or 0)
        problem.rules.append(errors)
        self.network = compile_network(problem)
        terms, width = self.network.terms, len(task.names) + 2
        places = {name: place for place, name in enumerate(task.names, 1)}
        columns = [SCORE, *(places.get(rule.name, SCORE) for rule in model.rules), width - 1]
        counted = (terms.factors != np.inf) & (terms.factors != 0)
        if task.priority is not None:
            counted &= terms.priorities == task.priority
        self.terms = np.flatnonzero(counted)  # those that make the features
        self.all_columns = np.repeat(columns, np.diff(terms.rule_starts, prepend=0))
        self.columns = self.all_columns[self.terms]
        self.factors, self.views = terms.factors[self.terms], terms.views[self.terms]
        self.is_partial = bool(np.isnan(gold[model.declared()]).any())
        self.cut_short = False  # whether the time limit left some solve without a proof

    def features(self, solution: Solution) -> Floats:
        paid = self.factors * view_values(solution.gate_values, self.views)
        return np.bincount(self.columns, paid, len(self.task.names) + 2).astype(float)

    def excess(self, weights: Floats, target: Floats) -> Floats:
        """The features of the best assignment less gold's, which are ``target`` unless gold is partial.

        Where a solve ends without a proof, gold is the best known assignment until one beats it.
        """
        try:
            target = self.features(self.completed(weights)) if self.is_partial else target
            best = self.solved(weights)
        except OutOfTimeError:
            return np.zeros(len(weights))
        row = self.features(best) - target
        return row if best.status is Status.OPTIMAL or row @ weights <= 0 else np.zeros(len(weights))

    def errors(self, solution: Solution) -> int:
        """How many of gold's cells a solution gets wrong: all, if the model is infeasible."""
        if solution.assignment is None:
            return len(self.cells)
        return int(np.count_nonzero(solution.assignment[self.cells] != self._codes))

    def solved(self, weights: Floats) -> Solution:
        """The best assignment under ``weights``."""
        return self._solved(self.network, weights)

    def completed(self, weights: Floats) -> Solution:
        """Gold as a solution, which may break hard rules. Variables that it omits are solved for."""
        if self.is_partial and (solution := self._solved(self._pinned, weights)).feasible:
            return evaluated(self.network, solution.assignment)  # type: ignore[arg-type]
        return self._plain_gold

    def broken_hard_rules(self) -> list[Violation]:
        gold = self.completed(column_weights(np.ones(len(self.task.names))))
        return [] if gold.feasible else [violation for violation in gold.violations if violation.hard]

    def repaired(self) -> "Instance":
        """This instance with gold moved to the nearest assignment that keeps the hard rules."""
        if self._nearest is None:
            names = ", ".join(map(repr, dict.fromkeys(violation.name for violation in self.broken_hard_rules())))
            raise ModelError(f"{self.label}: gold breaks {names}, and no assignment keeps all the hard rules")
        return Instance(self.label, self.model, np.where(np.isnan(self.gold), np.nan, self._nearest), self.task)

    @functools.cached_property
    def _plain_gold(self) -> Solution:
        filler = self._nearest if self.is_partial else None
        assignment = (self.network.lower if filler is None else filler).copy()
        assignment[self.cells] = self._codes
        return evaluated(self.network, assignment)

    @functools.cached_property
    def _pinned(self) -> Network:
        lower, upper = self.model.tape.lower.copy(), self.model.tape.upper.copy()
        lower[self.cells] = upper[self.cells] = self._codes
        return compile_network(self.network.problem, domains=(lower, upper))

    @functools.cached_property
    def _nearest(self) -> Ints | None:
        problem = self.network.problem.copy()
        problem.rules[-1] = problem.rules[-1]._replace(priority=self.network.priorities[0] + 1)
        return self.run(compile_network(problem)).assignment

    def _solved(self, network: Network, weights: Floats) -> Solution:
        problem = scaled(self.model, dict(zip(self.task.names, weights[RULES].tolist(), strict=True)))
        problem.rules.append(network.problem.rules[-1]._replace(penalty=float(weights[ERRORS])))
        factors = network.terms.factors.copy()
        factors[self.terms] *= weights[self.columns]
        # An infinite score forbids at a weight of 0 too, so the hard literals stay as they were.
        return self.run(dataclasses.replace(with_penalties(network, problem, factors), hard=network.hard))

    def run(self, network: Network) -> Solution:
        """Solve a variant of this instance's network."""
        solution = solve_network(network, self.task.solver, settings_for(network.problem, self.task.options))
        if solution.interrupted:
            raise KeyboardInterrupt
        if self.task.options.get("time_limit") is not None:
            self.cut_short |= solution.status in (Status.FEASIBLE, Status.UNKNOWN)
        if solution.status is Status.UNKNOWN:
            raise OutOfTimeError(f"{self.label}: no feasible assignment was found in time; raise time_limit")
        return solution
