"""The penalty at which a rule would be kept.

Let D(y) be the rule's total d, B(y) all other costs of its priority, and K the best assignment with D = 0. The rule is
kept once penalty > (B(K) - B(y)) / D(y) for every y that breaks it. Dinkelbach's method finds the largest of these
ratios exactly: it solves at the largest one known, until that brings no larger.
"""

import math
import operator
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import ModelError, NoSolutionError
from softcfn._support.reports import Block, Report, number
from softcfn.compiler.network import compile_network
from softcfn.display.places import rule_and_place, violations_by_term
from softcfn.display.summaries import span
from softcfn.engines.base import Status
from softcfn.explanations.differences import Change, changes_between, changes_table, extra_cost
from softcfn.explanations.elements import HardElements
from softcfn.explanations.infeasible import unknown_rule
from softcfn.explanations.subproblems import Solver, carried_over, problem_of, requiring
from softcfn.expressions.data import subscript
from softcfn.gates.kinds import Flags, Floats
from softcfn.inference.solution import Solution, Violation
from softcfn.model.problem import Problem, Rule


@dataclass(frozen=True, repr=False)
class Threshold(Report):
    """Above ``penalty`` every best solution keeps the rule; below it every one breaks it. ``float()`` gives it."""

    name: str
    index: tuple[int, ...]
    declared: tuple[float, float]  # the least and the greatest penalty that the elements have now
    penalty: float | None  # inf if none keeps it, -inf if none breaks it; None if time ran out before any was known
    exact: bool  # if not, time ran out and ``penalty`` is a lower bound
    solution: Solution | None = None  # the best one that keeps the rule or, if none does, that breaks it least
    changes: list[Change] = field(default_factory=list)  # from the solution that was asked about

    def __float__(self) -> float:
        if self.penalty is None or not self.exact:
            raise NoSolutionError("the penalty was not established; allow more time")
        return self.penalty

    def blocks(self) -> Iterator[Block]:
        rule, now = repr(self.name) + subscript(self.index), f"Its penalty is now {span(self.declared)}."
        if self.penalty is None:
            yield f"The penalty that keeps {rule} was not established in time."
        elif self.penalty == math.inf:
            assert self.solution is not None
            others = " and the higher priorities" if len(self.solution.network.priorities) > 1 else ""
            yield f"No penalty keeps {rule}: it cannot hold in full beside the hard rules{others}."
        elif self.penalty == -math.inf:
            yield f"{rule} is kept at any penalty."
        elif self.exact:
            yield f"{rule} is kept at any penalty above {number(self.penalty)}. {now}"
        else:
            yield f"Keeping {rule} takes a penalty of at least {number(self.penalty)}; time ran out. {now}"
        if self.changes and self.penalty != math.inf:
            yield changes_table(self.changes)


def _penalties(rule: Rule) -> Floats:
    return np.broadcast_to(rule.penalty, rule.shape)


def _selected(subject: Problem | Solution, rule: str | Violation, index: tuple[int, ...]) -> dict[int, Flags]:
    """For each rule that is meant, which of its elements."""
    rules, name = problem_of(subject).rules, rule.name if isinstance(rule, Violation) else rule
    soft = {n: _penalties(named) != np.inf for n, named in enumerate(rules) if named.name == name}
    if not any(mask.any() for mask in soft.values()):
        names = dict.fromkeys(other.name for other in rules if np.any(_penalties(other) < np.inf))
        raise unknown_rule(name, list(names), "soft")
    if isinstance(subject, Solution) and isinstance(rule, Violation):  # rules may share both name and index
        terms = [term for term, violation in violations_by_term(subject).items() if violation is rule]
        soft = {n: soft[n] for n in (rule_and_place(subject, term)[0] for term in terms) if n in soft} or soft
    chosen = {}
    for place, mask in soft.items():
        origin, within = rules[place].origin, index[len(rules[place].origin) :]
        fits = len(within) <= mask.ndim and all(0 <= i < n for i, n in zip(within, mask.shape, strict=False))
        if fits and origin[: len(index)] == index[: len(origin)] and mask[within].any():
            chosen[place] = np.zeros(mask.shape, bool)
            chosen[place][within] = mask[within]
    if not chosen:
        raise ModelError(f"the rule {name!r} has no soft element {subscript(index)}")
    if len({rules[place].priority for place in chosen}) > 1:
        raise ModelError(f"the rules named {name!r} have several priorities; name them apart, or pass one violation")
    return chosen


class _Repricing:
    """A model whose chosen elements get one penalty. Priorities are doubled, to leave a level above each."""

    def __init__(self, problem: Problem, chosen: dict[int, Flags]) -> None:
        self.chosen = [(problem.rules[place], mask) for place, mask in chosen.items()]
        self.level = 2 * self.chosen[0][0].priority
        self.rest = problem.copy()
        self.rest.rules = [rule._replace(priority=2 * rule.priority) for rule in problem.rules]
        for place, mask in chosen.items():
            rule = self.rest.rules[place]
            self.rest.rules[place] = rule._replace(penalty=np.where(mask, 0.0, rule.penalty))
        hard = HardElements(problem)
        forbidding = hard.wires[np.isin(hard.rules, [place for place in chosen if problem.rules[place].holds is None])]
        self.rest.rules.append(requiring(problem, forbidding))
        # A reward has no meaning on an infinite cost, nor on the repaired copy behind a Hamming measure.
        repaired = any(rule.kind == "repair" and rule.name == self.chosen[0][0].name for rule in problem.rules)
        self.may_reward = not (repaired or len(forbidding))

    def at(self, penalty: float, *, first: bool = False) -> Problem:
        """With ``first``, the chosen elements come before all else of their priority."""
        problem = self.rest.copy()
        problem.rules += [
            rule._replace(penalty=np.where(mask, penalty, 0.0), priority=self.level + first)
            for rule, mask in self.chosen
        ]
        return problem

    def distances(self, solution: Solution) -> np.ndarray:
        start = solution.network.terms.rule_starts[len(self.rest.rules)]
        return solution.term_values[start:][np.concatenate([mask.ravel() for _, mask in self.chosen])]

    def ratio(self, kept: Solution, other: Solution) -> float:
        """The penalty at which the two tie; -inf if ``other`` keeps the rule."""
        distances = self.distances(other)
        if (distances < 0).any():
            raise ModelError(f"the expression of {self.chosen[0][0].name!r} can be negative, so it is no rule to keep")
        if not distances.any():
            return -math.inf
        return -extra_cost(kept, other, self.level) / float(distances.sum()) + 0.0


def _largest_ratio(repricing: _Repricing, kept: Solution, solve: Solver) -> tuple[float | None, bool]:
    known = None
    answer = solve(repricing.at(0.0))
    if answer.status is Status.OPTIMAL and repricing.ratio(kept, answer) == -math.inf:
        if not repricing.may_reward:
            return 0.0, True
        answer = solve(repricing.at(-1.0, first=True))
    while answer.status is Status.OPTIMAL:
        ratio = repricing.ratio(kept, answer)
        if ratio == -math.inf or (known is not None and ratio <= known):
            return ratio if known is None else known, True
        known = ratio
        answer = solve(repricing.at(known))
    return known, False


def keeping_penalty(
    solution: Solution | Problem,
    rule: str | Violation,
    index: int | Sequence[int] = (),
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    stop: threading.Event | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Threshold:
    """The penalty above which a soft rule is kept, all other penalties staying as they are.

    ``rule`` is a violation, or a name. A name means all its elements at one penalty, or those whose index starts with
    ``index``. ``time_limit`` and ``stop`` cover the whole call.
    """
    problem, solve = problem_of(solution), Solver(solver, time_limit, stop, seed, threads)
    solve.require_proofs()
    name = rule.name if isinstance(rule, Violation) else rule
    index = rule.index if isinstance(rule, Violation) else tuple(map(operator.index, np.atleast_1d(index)))
    chosen = _selected(solution, rule, index)
    penalties = np.concatenate([_penalties(problem.rules[place])[mask] for place, mask in chosen.items()])
    declared = float(penalties.min()), float(penalties.max())
    try:
        with solve.budget.applied():
            repricing = _Repricing(problem, chosen)
            network = solution.network if isinstance(solution, Solution) else compile_network(problem)
    except OutOfBudget:
        return Threshold(name, index, declared, None, False)

    kept = solve(repricing.at(1.0, first=True))
    if kept.status is Status.INFEASIBLE:
        raise NoSolutionError("the hard rules conflict, so no penalty matters; see sc.explain_infeasible(model)")
    if kept.status is not Status.OPTIMAL:
        return Threshold(name, index, declared, None, False)
    can_be_kept = repricing.ratio(kept, kept) == -math.inf
    penalty, exact = _largest_ratio(repricing, kept, solve) if can_be_kept else (math.inf, True)
    best = carried_over(kept, network)
    changes = changes_between(solution, best) if isinstance(solution, Solution) and len(solution) else []
    return Threshold(name, index, declared, penalty, exact, best, changes)
