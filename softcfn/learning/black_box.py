"""Solving a model with Python predicates by an engine that cannot call them.

A learned rule stands in for each predicate, and is corrected wherever an answer shows it wrong. That finds good
assignments but proves nothing. A proof comes from trying every case of a predicate, or from a relaxation in which it
may take either value on any row that has not been put to it.
"""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from softcfn._support.progress import checking
from softcfn.compiler.network import Network, compile_network
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import CALL, Ints
from softcfn.gates.rewrite import substituted
from softcfn.gates.simplify import cone
from softcfn.gates.tape import Tape
from softcfn.icn.sampling import nearest
from softcfn.icn.spaces import TooLargeToLearnError
from softcfn.inference.solving import engine_named
from softcfn.learning.stand_ins import StandIn
from softcfn.model.problem import Problem, Rule

_ROUNDS = 6  # of solving and correcting, with stand-ins and again with the relaxation
_PROOF_SECONDS = 2.0
_LEARNING_SHARE = 0.8  # of a time limit
_NOISE = 1e-13  # of a cost, relative to the size of its terms


def _is_learned(rule: Rule) -> bool:
    return rule.kind != "hard" and isinstance(rule.measure, str) and rule.measure == "learn"


class _OutOfTimeError(BaseException):
    """No ``Exception``, as learning takes any of those for a predicate that does not apply at some size."""


class _Solver:
    def __init__(self, network: Network, settings: Settings, engine: Engine) -> None:
        self.network, self.settings, self.engine = network, settings, engine
        self.tape = tape = _copy_of(network.problem.tape)  # the user's model gains no variable
        rules = network.problem.rules
        self.parts = [network.problem.score, *(part for rule in rules for part in (rule.holds, rule.distance))]
        self.roots = np.concatenate([part.wires.ravel() for part in self.parts if part is not None])
        measured = [rule.distance.wires.ravel() for rule in rules if rule.distance is not None and _is_learned(rule)]
        self.graded = self._call_gates(np.concatenate([self.roots[:0], *measured]))
        self.calls = []
        for gate in self._call_gates(self.roots):
            codes = Expr(tape, tape.operands[tape.start[gate] : tape.start[gate + 1]].copy(), Kind.INTEGER)
            self.calls.append(StandIn(2 * gate, codes, tape.predicates[int(tape.number[gate])]))
        self.best: Ints | None = None
        self.last: Ints | None = None
        self.best_costs = (math.inf,) * len(network.costs)
        self.bounds = (-math.inf,) * len(network.costs)
        self.trace: list[tuple[float, float]] = []
        self.status, self.interrupted, self.route = Status.UNKNOWN, False, ""

    def learn(self) -> bool:
        """Tells whether every predicate got its rule."""
        share = self.settings.budget.share(_LEARNING_SHARE)

        def check() -> None:
            if self.finished or share.is_over():
                raise _OutOfTimeError

        try:
            with checking(check):
                for call in self.calls:
                    call.look_for_solutions()
                for call in self.calls:
                    call.learn(call.literal >> 1 in self.graded)
        except (_OutOfTimeError, TooLargeToLearnError):
            return False
        return True

    def _call_gates(self, roots: Ints) -> list[int]:
        gates = cone(self.tape, roots)
        return gates[self.tape.op[gates] == CALL].tolist()

    @property
    def finished(self) -> bool:
        proven = self.status in (Status.OPTIMAL, Status.INFEASIBLE)
        return proven or self.interrupted or self.settings.budget.is_over()

    def _restated(self, guesses: list[Expr]) -> Problem:
        old = np.array([call.literal for call in self.calls])
        new = np.array([call.corrected(guess).wires for call, guess in zip(self.calls, guesses, strict=True)])
        roots = self.roots
        while self._call_gates(roots):  # more than once if a predicate's operands use another
            roots = substituted(self.tape, roots, old, new)
        parts, end = [], 0
        for part in self.parts:
            end += 0 if part is None else part.size
            parts.append(
                None
                if part is None
                else Expr(self.tape, roots[end - part.size : end].reshape(part.shape)[()], part.kind)
            )
        problem = self.network.problem.copy()
        problem.tape, problem.score = self.tape, parts[0]
        problem.rules = [
            rule._replace(holds=parts[2 * i + 1], distance=parts[2 * i + 2]) for i, rule in enumerate(problem.rules)
        ]
        return problem

    def _run(
        self, engine: Engine, problem: Problem, seconds: float | None, start: Any, graded: bool = False
    ) -> Outcome:
        count, tape = self.network.variable_count, problem.tape
        lower, upper = tape.lower.copy(), tape.upper.copy()
        lower[:count], upper[:count] = self.network.lower, self.network.upper
        if start is not None:
            start = np.append(start[:count], np.full(tape.variable_count - count, np.nan))
        budget = self.settings.budget.share(seconds=math.inf if seconds is None else seconds)
        settings = replace(self.settings, budget=budget, start=start, on_solution=None)
        outcome = engine(compile_network(problem, graded=graded, domains=(lower, upper)), settings)
        self.interrupted |= outcome.interrupted
        if outcome.assignment is not None:
            self.offer(outcome.assignment[:count])
        return outcome

    def offer(self, assignment: Ints) -> None:
        values, self.last = self.network.gate_values(assignment), assignment
        costs = tuple(cost.value(values) for cost in self.network.costs)
        if self.network.is_feasible(values) and costs < self.best_costs:
            self.best, self.best_costs, self.status = assignment, costs, Status.FEASIBLE
            self.trace.append((self.settings.budget.elapsed(), sum(costs)))
            if self.settings.on_solution:
                self.settings.on_solution(assignment)

    def _corrects(self, guesses: list[Expr], assignment: Ints) -> bool:
        """Put the assignment to each predicate, and tell whether any guess was wrong."""
        wrong = False
        for call, guess in zip(self.calls, guesses, strict=True):
            row = call.codes.value_under(assignment)
            if (answer := call.predicate(row)) != call.corrected(guess).value_under(assignment):
                call.answers[tuple(row.tolist())], wrong = answer, True
        return wrong

    def _share(self, share: float) -> float | None:
        budget = self.settings.budget
        return share * budget.remaining() if budget.is_timed else None

    def iterate(self, guesses: list[Expr], share: float, most: float | None, relaxes: bool) -> bool:
        """Solve and correct in turn. Tells whether the last answer agreed with every predicate."""
        started = self.settings.budget.elapsed()
        for _ in range(_ROUNDS):
            seconds = self._share(share)
            if most is not None:
                seconds = min(
                    most - (self.settings.budget.elapsed() - started), math.inf if seconds is None else seconds
                )
            if self.finished or (seconds is not None and seconds <= 0):
                break
            start = self.settings.start if self.best is None else self.best
            outcome = self._run(self.engine, self._restated(guesses), seconds, start)
            self.route = self.route or outcome.route
            if relaxes:
                self._take_proof(outcome)
            if outcome.status not in (Status.OPTIMAL, Status.FEASIBLE):
                break
            if not self._corrects(guesses, outcome.assignment):  # type: ignore[arg-type]
                return True
        return False

    def _take_proof(self, relaxed: Outcome) -> None:
        if relaxed.status is Status.INFEASIBLE and self.best is None:
            self.status = Status.INFEASIBLE
            return
        # A bound on a lower priority holds only where the higher ones are at theirs.
        self.bounds = (max(self.bounds[0], relaxed.bounds[0]), *self.bounds[1:])
        if self.best is None or relaxed.status is not Status.OPTIMAL:
            return
        gates = self.network.circuit.gates
        reach = np.maximum(-gates["lower"], gates["upper"])
        sizes = np.maximum(np.abs(self.network.gate_values(self.best)), np.minimum(reach, 1))
        terms = [np.abs(cost.weights) @ sizes[cost.gates] + abs(cost.constant) for cost in self.network.costs]
        if (np.abs(np.subtract(self.best_costs, relaxed.bounds)) <= _NOISE * np.array(terms)).all():
            self.status, self.bounds = Status.OPTIMAL, self.best_costs

    def start_by_obeying(self) -> None:
        """The best assignment that keeps the graded rules is quick to find, and a good start for the graded program."""
        problem = self._restated([call.light for call in self.calls])
        hard: dict[str, Any] = {"kind": "hard", "measure": None, "distance": None, "penalty": math.inf}
        graded = [_is_learned(rule) and bool(np.all(rule.penalty > 0)) for rule in problem.rules]
        if any(graded) and not self.finished:
            problem.rules = [
                rule._replace(**hard) if own else rule for rule, own in zip(problem.rules, graded, strict=True)
            ]
            self._run(self.engine, problem, min(self._share(0.3) or math.inf, _PROOF_SECONDS), None)

    def patched(self) -> Ints:
        """The last assignment, with each predicate's variables moved to the nearest known solution of it."""
        assignment = (self.network.lower if self.last is None else self.last).copy()
        for call in self.calls:
            variables = self.tape.variable_indices(call.codes.wires)
            if variables is not None and len(call.solutions):
                assignment[variables] = nearest(assignment[None, variables], call.solutions)[0]
        return assignment.clip(self.network.lower, self.network.upper)

    def search_locally(self) -> None:
        """Local search calls the predicates themselves."""
        start = self.patched() if self.best is None else self.best
        self._run(engine_named("local"), self.network.problem, self._share(0.9), start, graded=True)


def _copy_of(tape: Tape) -> Tape:
    other = copy.copy(tape)
    with TAPE_LOCK:
        vars(other).update({name: copy.copy(value) for name, value in vars(tape).items()})
    return other


def solve(network: Network, settings: Settings, *, engine: Engine) -> Outcome:
    solver = _Solver(network, settings, engine)
    calls, route = solver.calls, "with learned rules for the predicates"
    if settings.start is not None and not np.isnan(start := settings.start[: network.variable_count]).any():
        solver.offer(start.astype(np.int64))
    learned = solver.learn()
    trusted, verified = all(call.trusted for call in calls), all(call.verified for call in calls)
    agreed = False
    if learned:
        solver.start_by_obeying()
        guesses = [call.learned for call in calls]
        agreed = solver.iterate(guesses, 0.9 if trusted else 0.2, None if trusted else 10.0, relaxes=verified)
    if solver.best is None and solver.status is Status.UNKNOWN:
        solver.offer(solver.patched())
    if not (agreed and trusted) and not solver.finished:
        solver.search_locally()
        route = f"{route}, then local search" if learned else "local search, with no rule learned"
    if not verified:
        free = [
            call.learned if call.verified else Expr(solver.tape, solver.tape.variables((), 0, 1), Kind.BOOLEAN)
            for call in calls
        ]
        solver.iterate(free, 0.9, _PROOF_SECONDS, relaxes=True)
    assignment = solver.last if solver.best is None and solver.status is Status.UNKNOWN else solver.best
    route = f"{solver.route} {route}".strip() if learned else route
    return Outcome(solver.status, assignment, solver.bounds, route, solver.interrupted, tuple(solver.trace))
