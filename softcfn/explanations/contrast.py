"""Why a solution is not some other way: the best solution that is, and what changes."""

import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import ModelError
from softcfn._support.reports import Block, Report, Table, counted, number
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.display.places import named_cells, violations_by_term
from softcfn.display.summaries import violations_table
from softcfn.engines.base import Status
from softcfn.explanations.breakdown import explain
from softcfn.explanations.conflict import ConflictSearch
from softcfn.explanations.differences import Change, changes_between, changes_table, extra_cost
from softcfn.explanations.elements import HardElement, HardElements
from softcfn.explanations.infeasible import conflict_blocks
from softcfn.explanations.subproblems import Solver, carried_over, problem_of, requiring
from softcfn.expressions import Expr, Kind
from softcfn.expressions.functions import rule_on
from softcfn.gates.kinds import Ints
from softcfn.inference.solution import Solution, Violation
from softcfn.inference.solving import evaluated
from softcfn.model.problem import Problem, Rule

_TIE_SECONDS, _TIE_FACTOR = 1.0, 3  # the search among ties gets this long, plus this many times the solve's time
_NOISE = 1e-12  # of what one rule pays in all


@dataclass(frozen=True, repr=False)
class Contrast(Report):
    """A solution beside the best one that meets a request."""

    solution: Solution
    status: Status  # of the solve under the request: "optimal" if ``alternative`` is proven its best
    alternative: Solution | None = None  # None if none was found; a complete request is evaluated even if infeasible
    changes: list[Change] = field(default_factory=list)
    newly_broken: list[Violation] = field(default_factory=list)
    newly_kept: list[Violation] = field(default_factory=list)
    conflict: list[HardElement] = field(default_factory=list)  # if infeasible: hard elements that rule the request out
    minimal: bool = False  # whether the conflict is proven minimal

    @property
    def loss_by_priority(self) -> dict[int, float]:
        """How much worse the alternative is at each priority, highest first. Empty without a feasible one."""
        if not self.alternative:
            return {}
        return {level: extra_cost(self.solution, self.alternative, level) for level in self.solution.network.priorities}

    @property
    def loss(self) -> float | None:
        """How much worse the alternative's objective is; inf if the request is impossible, None if undecided."""
        if self.status is Status.INFEASIBLE:
            return math.inf
        return sum(self.loss_by_priority.values()) if self.alternative else None

    @property
    def paid(self) -> dict[str, tuple[float, float]]:
        """For each rule whose total changes, what it pays before and after."""
        if self.alternative is None:
            return {}
        before, after = explain(self.solution).paid, explain(self.alternative).paid
        pairs = {name: (before[name], after[name]) for name in before}
        return {name: pair for name, pair in pairs.items() if not math.isclose(*pair, rel_tol=_NOISE)}

    def _verdict(self) -> str:
        losses = self.loss_by_priority
        level, loss = next(((level, loss) for level, loss in losses.items() if loss), (0, 0.0))
        where = f" at priority {level}" if len(losses) > 1 else ""
        amount = f"{'worse' if loss > 0 else 'better'} by {number(abs(loss))}{where}" if loss else "just as good"
        if self.status is Status.OPTIMAL:
            return f"The best solution with that is {amount}, and changes {counted(len(self.changes), 'value')}."
        return f"The best solution found with that is {amount}; a better one may exist."

    def blocks(self) -> Iterator[Block]:
        if self.status is Status.UNKNOWN:
            yield "No solution with that was found, and none was ruled out."
        elif self.status is Status.INFEASIBLE and self.alternative is not None:
            broken = sum(violation.hard for violation in self.alternative.violations)
            yield f"That assignment is not feasible: it breaks {counted(broken, 'hard element')}."
        elif self.status is Status.INFEASIBLE and not self.conflict:
            cause = "in itself, within the variables' domains" if self.minimal else "for reasons not found in time"
            yield f"That is impossible {cause}."
        elif self.status is Status.INFEASIBLE:
            yield from conflict_blocks(self.conflict, self.minimal, " together with that")
        elif not self.changes:
            yield "The solution already has that."
            return
        else:
            yield self._verdict()
        if (other := self.alternative) is None:
            return
        yield changes_table(self.changes)
        parts = [(f"paid by {name}", *pair) for name, pair in self.paid.items()]
        if self.solution.network.problem.score is not None:
            parts.insert(0, ("score", self.solution.score, other.score))
        yield Table(("", "from", "to"), [("objective", self.solution.objective, other.objective), *parts])
        yield violations_table(self.newly_broken, "newly broken")
        yield violations_table(self.newly_kept, "newly kept")


def _having(problem: Problem, cells: Ints, codes: Ints) -> Expr:
    with TAPE_LOCK:
        return Expr(problem.tape, problem.tape.variable_literals[cells], Kind.INTEGER) == codes


def _nearest(asked: Problem, best: Solution, solution: Solution, solve: Solver) -> Solution:
    """Among the solutions as good as ``best``, one that changes few values, so that ties do not pass for causes."""
    assert best.assignment is not None and solution.assignment is not None
    cells = np.flatnonzero(asked.declared())
    same = _having(asked, cells, solution.assignment[cells])
    if np.count_nonzero(~best[same]) <= 1 or solve.budget.is_over():
        return best
    tied = asked.copy()
    tied.rules.append(Rule("soft", "unchanged", same, None, None, 1.0, min(best.network.priorities) - 1))
    other = solve(tied, start=best, at_most=_TIE_SECONDS + _TIE_FACTOR * best.seconds)
    as_good = other.feasible and not any(extra_cost(best, other, level) for level in best.network.priorities)
    return other if as_good and other[same].sum() > best[same].sum() else best


def _conflict(
    problem: Problem, given: Ints, complete: Solution | None, solve: Solver
) -> tuple[list[HardElement], bool]:
    """Hard elements that rule a request out, and whether each is needed. For a whole assignment, one that it breaks."""
    try:
        with solve.budget.applied():
            elements = HardElements(problem)
    except OutOfBudget:
        return [], False
    if complete is None:
        core, minimal = ConflictSearch(elements, given, solve).minimal(None)
    else:
        core, minimal = np.flatnonzero(~complete[Expr(problem.tape, elements.wires, Kind.BOOLEAN)])[:1], True
    conflict = elements.described(core, solve.budget)
    return ([], False) if conflict is None else (conflict, minimal)


def why_not(
    solution: Solution | Problem,
    request: Any,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    stop: threading.Event | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Contrast:
    """The best solution that meets ``request``, and what it changes; or the hard elements that rule it out.

    ``request`` is a rule, as in ``y[2] == "VERB"``, or an assignment, which may be partial: ``{"tag": labels}``,
    ``{y[2]: "VERB"}``. Given a model, it is solved first. ``time_limit`` and ``stop`` cover the whole call.
    """
    problem, solve = problem_of(solution), Solver(solver, time_limit, stop, seed, threads)
    complete = None
    if isinstance(request, Mapping):
        codes = problem.encode(request)
        cells = np.flatnonzero(~np.isnan(codes))
        given = _having(problem, cells, codes[cells].astype(np.int64)).wires
        if not np.isnan(codes[problem.declared()]).any():
            complete = np.where(np.isnan(codes), problem.tape.lower[: len(codes)], codes).astype(np.int64)
    else:
        with TAPE_LOCK:
            given = rule_on(problem.tape, request).wires.flatten()
    if not isinstance(solution, Solution):
        solution = solve(problem, share=0.5)
    before, network = violations_by_term(solution), solution.network
    if np.any(named_cells(problem.tape, given) >= network.variable_count):
        raise ModelError("the request uses a variable that was declared after the solution was found")

    if complete is not None:
        try:
            other: Solution | None = evaluated(network, complete[: network.variable_count], solve.budget)
        except OutOfBudget:  # while finding its Hamming measures
            return Contrast(solution, Status.UNKNOWN)
        assert other is not None
        status = Status.INFEASIBLE if not other else Status.FEASIBLE if other.unproven_measures else Status.OPTIMAL
    elif solution.status is Status.OPTIMAL and solution[Expr(problem.tape, given, Kind.BOOLEAN)].all():
        other, status = solution, Status.OPTIMAL
    else:
        asked = problem.copy()
        asked.rules.append(requiring(problem, given))
        best = solve(asked)
        other, status = None, best.status
        if best.feasible:
            other = carried_over(_nearest(asked, best, solution, solve) if status is Status.OPTIMAL else best, network)

    conflict, minimal = _conflict(problem, given, other, solve) if status is Status.INFEASIBLE else ([], False)
    if other is None:
        return Contrast(solution, status, conflict=conflict, minimal=minimal)
    after = violations_by_term(other)
    broken, kept = [after[t] for t in after if t not in before], [before[t] for t in before if t not in after]
    return Contrast(solution, status, other, changes_between(solution, other), broken, kept, conflict, minimal)
