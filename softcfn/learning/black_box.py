"""Solving a model with Python predicates by an engine that cannot call them: counterexample-guided refinement.

A learned rule stands in for each predicate, and is corrected wherever an answer shows it wrong. That finds good
assignments but proves nothing. A proof comes from trying every case of a predicate, or from a relaxation in which it
may take either value on any row that has not been put to it.
"""

import functools
import math
from collections.abc import Hashable
from contextlib import suppress

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn.compiler.network import Network, compile_network
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import Ints
from softcfn.icn.sampling import nearest
from softcfn.learning import guided_search, tuning
from softcfn.learning.guides import learning_budget
from softcfn.learning.referee import Referee
from softcfn.learning.stand_ins import Answers, StandIn
from softcfn.learning.variants import Variants, can_harden, hardened

Guesses = dict[StandIn, Expr]


class _Refinement:
    def __init__(self, referee: Referee, engine: Engine) -> None:
        self.referee, self.engine = referee, engine
        self.network, self.budget = referee.network, referee.settings.budget
        self.variants = Variants(self.network, is_guided=False)
        self.stand_ins = self.variants.stand_ins
        self.engine_route = ""

    def learn(self) -> None:
        with suppress(OutOfBudget):
            with learning_budget().applied():
                solutions: dict[Hashable, Ints] = {}
                for stand_in in self.stand_ins:
                    if stand_in.kind not in solutions:
                        stand_in.look_for_solutions()
                    stand_in.solutions = solutions.setdefault(stand_in.kind, stand_in.solutions)
                for stand_in in self.stand_ins:
                    stand_in.learn(self.network.problem.tape)
            with self.budget.share(tuning.VERIFYING_SHARE).applied():
                known: dict[Hashable, Answers | None] = {}
                for stand_in in self.stand_ins:
                    stand_in.verify(known)

    def offer(self, assignment: Ints, route: str) -> None:
        self.referee.nearest = assignment
        self.referee.offer(assignment, route)

    def _add_counterexamples(self, guesses: Guesses, assignment: Ints) -> bool:
        """Put the assignment to each predicate, and tell whether any guess was wrong."""
        wrong = False
        for stand_in, guess in guesses.items():
            row = stand_in.codes.value_under(assignment)
            if (answer := stand_in.predicate(row)) != stand_in.corrected(guess).value_under(assignment):
                stand_in.answers[tuple(row.tolist())], wrong = answer, True
        return wrong

    def refine(self, guesses: Guesses, share: float, seconds: float, *, is_relaxation: bool) -> bool:
        """Solve and correct in turn, for a share of the time. Tells whether the predicates confirmed an answer."""
        referee, phase = self.referee, self.budget.share(share, seconds=seconds)
        for _ in range(tuning.ROUNDS):
            if referee.is_finished() or phase.is_over():
                break
            outcome = referee.run(
                self.engine,
                self.variants.compiled(guesses, graded=False),
                phase,
                start=referee.best_assignment,
                patience=1.0 if referee.best else tuning.PATIENCE,
            ).outcome
            self.engine_route = self.engine_route or outcome.route
            answer = outcome.assignment if outcome.status in (Status.OPTIMAL, Status.FEASIBLE) else None
            is_confirmed = answer is not None and not self._add_counterexamples(guesses, answer)
            if is_relaxation:
                self._take_proof(outcome, is_confirmed)
            if answer is None or is_confirmed:
                return is_confirmed
        return False

    def _take_proof(self, relaxed: Outcome, is_confirmed: bool) -> None:
        referee = self.referee
        if relaxed.status is Status.INFEASIBLE:
            if referee.best is None:
                referee.prove(relaxed.route)
        elif relaxed.status is Status.OPTIMAL and referee.best and (is_confirmed or referee.meets(relaxed.bounds)):
            referee.prove(relaxed.route)
        else:
            referee.raise_bound(relaxed.bounds[0])

    def keep_graded_rules(self) -> None:
        """Solve with the graded rules hard. That program is far lighter, and gives the graded one a start.

        If a trial does not solve it, the graded program has a trial too. Unless that shows a rule to be worth breaking,
        the light program goes on.
        """
        referee, budget = self.referee, self.budget
        if not any(map(can_harden, self.network.problem.rules)) or referee.is_finished():
            return
        light = self.variants.compiled(
            {each: each.rule(lightly=True) for each in self.stand_ins}, hardened, graded=False
        )
        seconds = tuning.HARDENED_SHARE * budget.remaining() if budget.is_timed else tuning.HARDENED_SECONDS
        trial = referee.run(self.engine, light, budget.share(seconds=seconds)).outcome
        self.engine_route = trial.route
        if budget.is_timed and trial.status is Status.FEASIBLE and not referee.is_finished():
            graded = self.variants.compiled({each: each.rule() for each in self.stand_ins}, graded=False)
            referee.run(self.engine, graded, budget.share(seconds=seconds / 2), start=referee.best_assignment)
            best = referee.best_assignment
            if best is not None and light.is_feasible(light.gate_values(best)) and not referee.is_finished():
                referee.run(self.engine, light, budget.share(tuning.MAIN_SHARE), start=best)

    def repaired(self) -> Ints:
        """The last assignment, with each predicate's variables moved to the nearest known solution of it."""
        last = self.referee.nearest
        assignment = (self.network.lower if last is None else last).copy()
        for stand_in in self.stand_ins:
            variables = self.variants.tape.variable_indices(stand_in.codes.wires)
            if variables is not None and len(stand_in.solutions):
                assignment[variables] = nearest(assignment[None, variables], stand_in.solutions)[0]
        return assignment.clip(self.network.lower, self.network.upper)

    def finds_better_nearby(self) -> bool:
        """Whether a brief search that calls the predicates gains, as it may if a stand-in is too strict."""
        before = self.referee.best
        variant = self.variants.compiled({}, graded=True)
        start = self.referee.best_assignment
        self.referee.run(guided_search.local, variant, self.budget, start=start, iterations=tuning.CHECK_ITERATIONS)
        return self.referee.best is not before

    def search_locally(self) -> None:
        """Local search can call the predicates themselves."""
        network, tape = self.network, self.network.problem.tape
        lower, upper = tape.lower.copy(), tape.upper.copy()
        lower[: network.variable_count], upper[: network.variable_count] = network.lower, network.upper
        graded = compile_network(network.problem, graded=True, domains=(lower, upper))
        start = self.repaired() if self.referee.best is None else self.referee.best.assignment
        engine = functools.partial(guided_search.solve, is_for_all=True)
        self.referee.run(engine, graded, self.budget.share(tuning.MAIN_SHARE), start=start)

    def relaxed_guesses(self) -> Guesses:
        """A free truth value for each predicate whose stand-in was not compared with it on every row."""
        tape = self.variants.tape
        return {
            stand_in: stand_in.rule() if stand_in.verified else Expr(tape, tape.variables((), 0, 1), Kind.BOOLEAN)
            for stand_in in self.stand_ins
        }


def solve(network: Network, settings: Settings, *, engine: Engine) -> Outcome:
    referee = Referee(network, settings)
    search = _Refinement(referee, engine)
    learned = agreed = searched = False
    with referee.until_stopped():
        if settings.start is not None and not np.isnan(start := settings.start[: network.variable_count]).any():
            search.offer(start.astype(np.int64), "the start")
        search.learn()
        learned = all(each.verified or (each.fit and not each.fit.is_empty) for each in search.stand_ins)
        trusted = all(stand_in.trusted for stand_in in search.stand_ins)
        verified = all(stand_in.verified for stand_in in search.stand_ins)
        if learned:
            with suppress(OutOfBudget):  # the repair below may still give an answer
                limits = tuning.UNTRUSTED_SHARE, tuning.UNTRUSTED_SECONDS
                if trusted:
                    search.keep_graded_rules()
                    limits = 1.0 if verified else tuning.MAIN_SHARE, math.inf
                guesses = {stand_in: stand_in.rule() for stand_in in search.stand_ins}
                agreed = search.refine(guesses, *limits, is_relaxation=verified)
        if referee.status is Status.UNKNOWN:
            search.offer(search.repaired(), "a known solution of each predicate")
        is_settled = agreed and trusted and (verified or referee.is_finished() or not search.finds_better_nearby())
        if not is_settled and not referee.is_finished():
            searched = True
            search.search_locally()
        if not verified:
            search.refine(search.relaxed_guesses(), 1.0, tuning.PROOF_SECONDS, is_relaxation=True)
    if not learned:
        return referee.outcome(f"{'local search' if searched else 'a first try'}, with no rule learned")
    route = f"{search.engine_route} with learned rules for the predicates".lstrip()
    return referee.outcome(f"{route}, then local search" if searched else route)
