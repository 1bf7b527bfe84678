"""Local search on a model with learned measures, which must never do worse than on the model without them.

Each variant of the model has a short trial, and the one that does best on the model itself gets the rest of the time:

- *Light*: faithful rules, in their smallest forms, stand in for the predicates, and the graded rules are hard.
- *Graded*: the learned functions grade their rules, and those that are faithful stand in for the predicates.
- *Bare*: no learned function is used.

Stand-ins spare the search every call of Python, so it runs on all cores. They prove nothing.
"""

import functools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import Network
from softcfn.engines import outsized
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Point
from softcfn.engines.lookup import engine_named
from softcfn.learning import tuning
from softcfn.learning.guides import learning_budget
from softcfn.learning.referee import Referee, Run
from softcfn.learning.stand_ins import StandIn
from softcfn.learning.variants import Variants, bare, can_harden, hardened

_PLAIN, _WITH_STAND_INS = "local search", "local search with learned rules for the predicates"


def local(network: Network, settings: Settings) -> Outcome:
    """Plain local search, whatever the size of the costs."""
    return outsized.solve(network, settings, engine=engine_named("local"))


@dataclass(eq=False)
class _Entrant:
    compile: Callable[[], Network]
    route: str = _PLAIN
    is_trusted: bool = True  # to give its answers their true costs
    is_exact: bool = False  # it has the model's own solutions and costs
    best: Point | None = field(default=None, init=False)
    is_out: bool = field(default=False, init=False)  # refuted, or solved

    @functools.cached_property
    def network(self) -> Network:
        return self.compile()


def _entrants(variants: Variants, stand_ins: Sequence[StandIn], whole: _Entrant) -> list[_Entrant]:
    """The most promising first, as ties go to that."""
    rules = [rule for rule in variants.problem.rules if rule.is_learned]
    faithful = {each: each.fit for each in stand_ins if each.fit is not None and each.fit.is_faithful}
    if not faithful and not variants.has_learned_grade():
        return [whole]

    def compiled(lightly: bool) -> Network:
        guesses = {each: fit.rule(each.x, lightly=lightly) for each, fit in faithful.items()}
        return variants.compiled(guesses, hardened, graded=True) if lightly else variants.compiled(guesses, graded=True)

    route = _WITH_STAND_INS if faithful else _PLAIN
    entrants = [_Entrant(functools.partial(compiled, False), route) if faithful else whole]
    if any(map(can_harden, rules)) or any(fit.light != fit.best for fit in faithful.values()):
        entrants.insert(0, _Entrant(functools.partial(compiled, True), route))
    is_same_model = all(rule.kind == "hard" for rule in rules)
    plain = functools.partial(variants.compiled, {}, bare, graded=True)
    return [*entrants, _Entrant(plain, is_trusted=False, is_exact=is_same_model) if rules else whole]


class _Contest:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.referee, self.settings = Referee(network, settings), settings
        self.whole = _Entrant(lambda: network, is_trusted=False, is_exact=True)
        self.iterations, self.route = settings.iterations, _PLAIN

    def turn(
        self,
        entrant: _Entrant,
        budget: Budget,
        iterations: int | None,
        *,
        is_trial: bool = False,
        patience: float = 1.0,
    ) -> Run:
        """A trial begins afresh, so that it shows what the variant finds alone."""
        referee, before = self.referee, self.referee.best
        run = referee.run(
            local,
            entrant.network,
            budget,
            start=None if is_trial else referee.best_assignment,
            iterations=iterations,
            patience=patience,
            is_trusted=entrant.is_trusted,
        )
        entrant.best, entrant.is_out = run.best, run.is_refuted or run.outcome.status is Status.OPTIMAL
        if referee.best is not before:
            self.route = entrant.route
        if not entrant.is_exact:
            if run.outcome.status is Status.OPTIMAL and not run.is_refuted:
                self.check()
        elif run.outcome.status is Status.OPTIMAL and run.best is not None:
            referee.prove(self.route)
        elif run.outcome.status in (Status.FEASIBLE, Status.UNKNOWN) and not referee.is_proven:
            referee.bounds = max(referee.bounds, run.outcome.bounds)
            referee.raise_bound(referee.bounds[0])
        return run

    def check(self) -> None:
        """Give the best answer to the search on the model itself, which knows its bounds, and whether they are met."""
        self.turn(self.whole, self.settings.budget, 0)

    def ranked(self, entrants: list[_Entrant]) -> list[_Entrant]:
        """By their trials. If one was refuted, the model itself, which calls the predicates, takes part."""
        budget, seconds = self.settings.budget, tuning.TRIAL_SHARE * self.settings.budget.remaining()
        iterations = None if budget.is_timed else tuning.TRIAL_ITERATIONS
        if self.iterations is not None:
            iterations = int(tuning.TRIAL_SHARE * self.iterations)
        ranking: list[_Entrant] = []
        for entrant in entrants:  # the list may grow
            if self.referee.is_finished():
                break
            run = self.turn(entrant, budget.share(seconds=seconds), iterations, is_trial=True)
            if self.iterations is not None and iterations is not None:
                self.iterations -= iterations
            if run.is_refuted and self.whole not in entrants:
                entrants.append(self.whole)
            if not entrant.is_out:
                ranking.insert(sum(not self._beats(entrant, other) for other in ranking), entrant)
        return ranking

    def _beats(self, one: _Entrant, other: _Entrant) -> bool:
        return one.best is not None and (other.best is None or self.referee.is_cheaper(one.best, other.best))

    def play(self, entrants: list[_Entrant]) -> None:
        """The leader searches. The next takes over if it has no answer, is refuted, or is not the model itself."""
        budget = self.settings.budget
        waiting = self.ranked(entrants) if len(entrants) > 1 else entrants
        share = tuning.LEADER_SHARE
        while waiting and not self.referee.is_finished():
            entrant = waiting.pop(0)
            part = budget.share(share if waiting and not entrant.is_exact else 1.0)
            run = self.turn(entrant, part, self.iterations, patience=tuning.PATIENCE if waiting else 1.0)
            if run.is_refuted and self.whole not in waiting:
                waiting.insert(0, self.whole)
            if run.best is not None and not entrant.is_out:
                share = 1.0
                if not budget.is_timed:
                    break


def solve(network: Network, settings: Settings, *, is_for_all: bool = False) -> Outcome:
    """Search a graded network. Stand-ins are for the predicates under ``measure="learn"``, or else for all."""
    contest = _Contest(network, settings)
    with contest.referee.until_stopped():
        contest.check()
        if not contest.referee.is_finished():
            variants = Variants(network, is_guided=True)
            stand_ins = variants.stand_ins if is_for_all else variants.in_learned_rules()
            with learning_budget(is_late=True).applied():  # what is known by now takes no time
                for stand_in in stand_ins:
                    with suppress(OutOfBudget):
                        stand_in.learn(network.problem.tape)
            contest.play(_entrants(variants, stand_ins, contest.whole))
    return contest.referee.outcome(contest.route)
