"""Solving a model with Python predicates by an engine that cannot call them: counterexample-guided refinement.

A learned rule stands in for each predicate, and is corrected wherever an answer shows it wrong. That finds good
assignments but proves nothing. A proof comes from trying every case of a predicate, or from a relaxation in which it
may take either value on any row that has not been put to it.
"""

import copy
import functools
import math
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import Network, compile_network
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.engines import outsized
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent, Point
from softcfn.engines.lookup import engine_named
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import CALL, Ints, gate_of
from softcfn.gates.rewrite import substituted
from softcfn.gates.simplify import cone
from softcfn.gates.tape import Tape
from softcfn.gates.views import HUGE
from softcfn.icn.sampling import nearest
from softcfn.icn.spaces import TooLargeToLearnError
from softcfn.learning.stand_ins import StandIn
from softcfn.model.problem import Problem, Rule
from softcfn.rules.predicate import BoundPredicate

_ROUNDS = 6  # of solving and correcting, with stand-ins and again with the relaxation
_NOISE = 1e-13  # of a cost, relative to its size
# Each phase takes a share of the time that is left. Those that may lead nowhere end early without a time limit too.
_LEARNING_SHARE = 0.8
_MAIN_SHARE = 0.9  # for a phase that is expected to give the answer
_START_SHARE, _START_SECONDS = 0.3, 2.0
_UNTRUSTED_SHARE, _UNTRUSTED_SECONDS = 0.2, 10.0  # with stand-ins that are known to be wrong somewhere
_PROOF_SECONDS = 2.0


def _has_learned_measure(rule: Rule) -> bool:
    return rule.kind != "hard" and isinstance(rule.measure, str) and rule.measure == "learn"


def _copy_of(tape: Tape) -> Tape:
    other = copy.copy(tape)
    with TAPE_LOCK:
        vars(other).update({name: copy.copy(value) for name, value in vars(tape).items()})
    return other


class _ExactIncumbent(Incumbent):
    """An incumbent above ``engines.outsized``, where huge costs that are paid must not hide the small ones."""

    def __init__(self, network: Network, settings: Settings) -> None:
        super().__init__(network, settings)
        self._split = outsized.split_costs(network)

    def is_cheaper(self, new: Point, old: Point) -> bool:
        if (split := self._split) is None:
            return super().is_cheaper(new, old)
        return outsized.is_cheaper(split, *(split.network.gate_values(point.assignment) for point in (new, old)))

    def raise_bound(self, bound: float) -> None:
        super().raise_bound(bound - _NOISE * abs(bound) if HUGE <= abs(bound) < math.inf else bound)

    def meets(self, bounds: tuple[float, ...]) -> bool:
        """Whether the best assignment has these costs, and they are small enough to show a gap."""
        if self.best is None or max(self.network.cost_sizes(self.best.gate_values)) >= HUGE:
            return False
        return np.allclose(self.best.costs, bounds, _NOISE, atol=0)


class _Refinement:
    def __init__(self, incumbent: _ExactIncumbent, engine: Engine) -> None:
        self.incumbent, self.engine = incumbent, engine
        self.network, self.settings = incumbent.network, incumbent.settings
        problem = self.network.problem
        self.tape = tape = _copy_of(problem.tape)  # the user's model gains no variable
        self.parts = [problem.score, *(part for rule in problem.rules for part in (rule.holds, rule.distance))]
        self.roots = np.concatenate([part.wires.ravel() for part in self.parts if part is not None])
        self.stand_ins = []
        for gate in self._call_gates(self.roots):
            codes = Expr(tape, tape.operands[tape.start[gate] : tape.start[gate + 1]].copy(), Kind.INTEGER)
            predicate = cast(BoundPredicate, tape.predicates[int(tape.number[gate])])
            self.stand_ins.append(StandIn(2 * gate, codes, predicate))
        self.engine_route = ""

    def _call_gates(self, roots: Ints) -> list[int]:
        gates = cone(self.tape, roots)
        return gates[self.tape.op[gates] == CALL].tolist()

    def learn(self) -> bool:
        """Tells whether every predicate got its stand-in."""
        distances = [rule.distance for rule in self.network.problem.rules if _has_learned_measure(rule)]
        graded = self._call_gates(
            np.concatenate([self.roots[:0], *(d.wires.ravel() for d in distances if d is not None)])
        )
        try:
            with self.settings.budget.share(_LEARNING_SHARE).applied():
                for stand_in in self.stand_ins:
                    stand_in.look_for_solutions()
                for stand_in in self.stand_ins:
                    stand_in.learn(gate_of(stand_in.literal) in graded)
        except (OutOfBudget, TooLargeToLearnError):
            return False
        return True

    def _restated(self, guesses: list[Expr]) -> Problem:
        """The problem with a guess in place of each predicate."""
        old = np.array([stand_in.literal for stand_in in self.stand_ins])
        new = np.array([each.corrected(guess).wires for each, guess in zip(self.stand_ins, guesses, strict=True)])
        roots = self.roots
        while self._call_gates(roots):  # more than once if a predicate's operands use another
            roots = substituted(self.tape, roots, old, new)
        ends = np.cumsum([0 if part is None else part.size for part in self.parts])
        score, *parts = (
            None if part is None else Expr(self.tape, roots[end - part.size : end].reshape(part.shape)[()], part.kind)
            for part, end in zip(self.parts, ends, strict=True)
        )
        problem = self.network.problem.copy()
        problem.tape, problem.score = self.tape, score
        problem.rules = [
            rule._replace(holds=holds, distance=distance)
            for rule, holds, distance in zip(problem.rules, parts[::2], parts[1::2], strict=True)
        ]
        return problem

    def _solve(self, problem: Problem, budget: Budget, start: Any, *, locally: bool = False) -> Outcome:
        """Solve a variant within the network's domains, and offer its answer."""
        count, tape = self.network.variable_count, problem.tape
        lower, upper = tape.lower.copy(), tape.upper.copy()
        lower[:count], upper[:count] = self.network.lower, self.network.upper
        if start is not None:
            start = np.append(start[:count], np.full(tape.variable_count - count, np.nan))
        engine = functools.partial(outsized.solve, engine=engine_named("local")) if locally else self.engine
        settings = replace(self.settings, budget=budget, start=start, on_solution=None)
        try:
            with budget.applied():
                outcome = engine(compile_network(problem, graded=locally, domains=(lower, upper)), settings)
        except OutOfBudget:
            return Outcome(Status.UNKNOWN, None, (-math.inf,) * len(self.network.costs), "")
        self.incumbent.interrupted |= outcome.interrupted
        if outcome.assignment is not None:
            self.offer(outcome.assignment[:count], outcome.route)
        return outcome

    def offer(self, assignment: Ints, route: str) -> None:
        self.incumbent.nearest = assignment
        self.incumbent.offer(assignment, route)

    def _add_counterexamples(self, guesses: list[Expr], assignment: Ints) -> bool:
        """Put the assignment to each predicate, and tell whether any guess was wrong."""
        wrong = False
        for stand_in, guess in zip(self.stand_ins, guesses, strict=True):
            row = stand_in.codes.value_under(assignment)
            if (answer := stand_in.predicate(row)) != stand_in.corrected(guess).value_under(assignment):
                stand_in.answers[tuple(row.tolist())], wrong = answer, True
        return wrong

    def refine(self, guesses: list[Expr], share: float, seconds: float, *, is_relaxation: bool) -> bool:
        """Solve and correct in turn, for ``seconds`` in all. Tells whether the predicates confirmed an answer."""
        incumbent, phase = self.incumbent, self.settings.budget.share(seconds=seconds)
        for _ in range(_ROUNDS):
            if incumbent.is_finished() or phase.is_over():
                break
            start = self.settings.start if incumbent.best is None else incumbent.best.assignment
            budget = self.settings.budget.share(share, seconds=phase.remaining())
            outcome = self._solve(self._restated(guesses), budget, start)
            self.engine_route = self.engine_route or outcome.route
            answer = outcome.assignment if outcome.status in (Status.OPTIMAL, Status.FEASIBLE) else None
            is_confirmed = answer is not None and not self._add_counterexamples(guesses, answer)
            if is_relaxation:
                self._take_proof(outcome, is_confirmed)
            if answer is None or is_confirmed:
                return is_confirmed
        return False

    def _take_proof(self, relaxed: Outcome, is_confirmed: bool) -> None:
        best = self.incumbent.best
        if relaxed.status is Status.INFEASIBLE:
            if best is None:
                self.incumbent.prove(relaxed.route)
        elif relaxed.status is Status.OPTIMAL and best and (is_confirmed or self.incumbent.meets(relaxed.bounds)):
            self.incumbent.prove(relaxed.route)
        else:
            self.incumbent.raise_bound(relaxed.bounds[0])

    def start_with_hard_rules(self) -> None:
        """The best assignment that keeps the graded rules is quick to find, and a good start for the graded program."""
        hardened = [_has_learned_measure(rule) and np.all(rule.penalty > 0) for rule in self.network.problem.rules]
        if any(hardened) and not self.incumbent.is_finished():
            problem = self._restated([stand_in.light for stand_in in self.stand_ins])
            problem.rules = [
                rule._replace(kind="hard", measure=None, distance=None, penalty=math.inf) if is_hardened else rule
                for rule, is_hardened in zip(problem.rules, hardened, strict=True)
            ]
            self._solve(problem, self.settings.budget.share(_START_SHARE, seconds=_START_SECONDS), None)

    def repaired(self) -> Ints:
        """The last assignment, with each predicate's variables moved to the nearest known solution of it."""
        last = self.incumbent.nearest
        assignment = (self.network.lower if last is None else last).copy()
        for stand_in in self.stand_ins:
            variables = self.tape.variable_indices(stand_in.codes.wires)
            if variables is not None and len(stand_in.solutions):
                assignment[variables] = nearest(assignment[None, variables], stand_in.solutions)[0]
        return assignment.clip(self.network.lower, self.network.upper)

    def search_locally(self) -> None:
        """Local search calls the predicates themselves."""
        start = self.repaired() if self.incumbent.best is None else self.incumbent.best.assignment
        self._solve(self.network.problem, self.settings.budget.share(_MAIN_SHARE), start, locally=True)

    def relaxed_guesses(self) -> list[Expr]:
        """A free truth value for each predicate whose stand-in was not compared with it on every row."""
        return [
            stand_in.learned if stand_in.verified else Expr(self.tape, self.tape.variables((), 0, 1), Kind.BOOLEAN)
            for stand_in in self.stand_ins
        ]


def solve(network: Network, settings: Settings, *, engine: Engine) -> Outcome:
    incumbent = _ExactIncumbent(network, settings)
    search = _Refinement(incumbent, engine)
    learned = agreed = searched = False
    with incumbent.until_stopped():
        if settings.start is not None and not np.isnan(start := settings.start[: network.variable_count]).any():
            search.offer(start.astype(np.int64), "the start")
        learned = search.learn()
        trusted = all(stand_in.trusted for stand_in in search.stand_ins)
        verified = all(stand_in.verified for stand_in in search.stand_ins)
        if learned:
            with suppress(OutOfBudget):  # the repair below may still give an answer
                search.start_with_hard_rules()
                limits = (_MAIN_SHARE, math.inf) if trusted else (_UNTRUSTED_SHARE, _UNTRUSTED_SECONDS)
                guesses = [stand_in.learned for stand_in in search.stand_ins]
                agreed = search.refine(guesses, *limits, is_relaxation=verified)
        if incumbent.status is Status.UNKNOWN:
            search.offer(search.repaired(), "a known solution of each predicate")
        if not (agreed and trusted) and not incumbent.is_finished():
            searched = True
            search.search_locally()
        if not verified:
            search.refine(search.relaxed_guesses(), _MAIN_SHARE, _PROOF_SECONDS, is_relaxation=True)
    if not learned:
        return incumbent.outcome(f"{'local search' if searched else 'a first try'}, with no rule learned")
    route = f"{search.engine_route} with learned rules for the predicates".lstrip()
    return incumbent.outcome(f"{route}, then local search" if searched else route)
