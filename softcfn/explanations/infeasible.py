"""Why a model has no solution, and what to give up."""

import math
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import ModelError, did_you_mean
from softcfn._support.reports import Block, Report, counted, listing, number
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Status
from softcfn.engines.exact.attempt import route_of
from softcfn.explanations.conflict import ConflictSearch
from softcfn.explanations.elements import HardElement, HardElements, elements_table
from softcfn.explanations.subproblems import Solver, problem_of, requiring, with_only
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem, Rule

# A conflict is usually far easier to find than the cheapest relaxation, which must not hold it back for hours.
_PATIENCE, _PATIENCE_FACTOR = 30.0, 10
_BRIEF = 1.0  # seconds, besides that factor, for finding out whether giving up one element is enough
_FEW = 500  # elements; if exact search refutes so few, it also decides their subsets before CP-SAT has loaded them
_PROVEN = (Status.OPTIMAL, Status.INFEASIBLE)


@dataclass(frozen=True, repr=False)
class Infeasibility(Report):
    """``conflict`` cannot hold as a whole, and every hard element outside ``relaxation`` holds in ``assignment``."""

    status: Status  # of the hard rules: "infeasible", "feasible", or "unknown" if that was not decided
    conflict: list[HardElement] = field(default_factory=list)
    minimal: bool = False  # proven: without any one of its elements, the conflict's others can hold
    relaxation: list[HardElement] | None = None  # None if none was found
    relaxation_cost: float | None = None  # inf if the rules that may not be relaxed conflict
    cheapest: bool = False  # proven: no relaxation costs less
    assignment: dict[str, np.ndarray] | None = None

    def blocks(self) -> Iterator[Block]:
        if self.status is Status.FEASIBLE:
            yield "The hard rules can all be kept."
            return
        if self.status is Status.UNKNOWN:
            yield "Whether the hard rules can all be kept was not decided."
        elif not self.conflict:
            yield "The hard rules conflict, but time ran out before the elements at fault were listed."
        else:
            yield from conflict_blocks(self.conflict, self.minimal)
        if self.relaxation is not None:
            proof = "Nothing cheaper does." if self.cheapest else "A longer time_limit may find something cheaper."
            size, cost = counted(len(self.relaxation), "element"), number(self.relaxation_cost)
            yield f"Giving up {size}, at a cost of {cost}, makes the model feasible. {proof}"
            yield elements_table("relax", self.relaxation)
        elif self.cheapest:
            yield "The rules that may not be relaxed conflict among themselves."
        else:
            yield "No set of rules to relax was found in time."


def conflict_blocks(conflict: list[HardElement], minimal: bool, context: str = "") -> Iterator[Block]:
    proof = "Without any one of them the others can." if minimal else "Fewer of them may already conflict."
    if len(conflict) == 1:
        yield f"This hard element cannot hold{context}."
    else:
        yield f"These {len(conflict):,} hard elements cannot all hold{context}. {proof}"
    yield elements_table("conflict", conflict)


def unknown_rule(name: object, names: list[str], kind: str) -> ModelError:
    hint = did_you_mean(name, names) or f"they are {listing(list(map(repr, names)), 20) or 'none'}"
    return ModelError(f"none of the {kind} rules is named {name!r}; {hint}")


def _weights(elements: HardElements, costs: Mapping[str, float]) -> Floats:
    names = elements.names()
    known = dict.fromkeys(names)
    for name, cost in costs.items():
        if name not in known:
            raise unknown_rule(name, list(known), "hard")
        if not (isinstance(cost, Real) and cost > 0):
            raise ModelError(f"the cost of relaxing {name!r} must be a positive number or inf, not {cost!r}")
    return np.array([costs.get(name, 1) for name in names], float)


def _all_but_one(problem: Problem, holds: Expr, candidates: Ints) -> Problem:
    """Every element holds, except perhaps one of the candidates."""
    at_most_one = (~holds[candidates]).sum() <= 1
    return with_only(problem, requiring(problem, np.append(np.delete(holds.wires, candidates), at_most_one.wires)))


def explain_infeasible(
    model: Problem | Solution,
    *,
    costs: Mapping[str, float] | None = None,
    solver: str = "auto",
    time_limit: float | None = None,
    stop: threading.Event | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Infeasibility:
    """A minimal set of hard elements that conflict, and the cheapest set to relax.

    Relaxing an element costs 1, or ``costs[rule name]``; inf means never. ``time_limit`` and ``stop`` cover the whole
    call. Without a limit, the search for a cheaper relaxation ends after about 30 seconds; ``math.inf`` lets it finish.
    """
    problem, solve = problem_of(model), Solver(solver, time_limit, stop, seed, threads)
    solve.require_proofs()
    try:
        with solve.budget.applied():
            compile_network(problem)  # a faulty rule is refused under its own name
            elements = HardElements(problem)
    except OutOfBudget:
        return Infeasibility(Status.UNKNOWN)
    weights, holds = _weights(elements, costs or {}), Expr(problem.tape, elements.wires, Kind.BOOLEAN)
    softened = with_only(problem, Rule("soft", "relaxed", holds, None, None, weights))

    def cost(solution: Solution) -> float:
        return float(weights[~solution[holds]].sum()) if solution.feasible else math.inf

    whole = relaxed = solve(with_only(problem, requiring(problem, elements.wires)), share=0.5)
    search, core, minimal, least = None, None, False, 0.0
    if whole.status is Status.INFEASIBLE:
        is_easy = len(elements) <= _FEW and whole.route in (route_of(True), route_of(False))
        search = ConflictSearch(elements, elements.wires[:0], solve, by_cores=not is_easy)
        least = float(weights[search.core].min(initial=math.inf))  # every relaxation gives up something in a conflict
        if len(search.core) < len(elements) and least < math.inf:
            one_less = _all_but_one(problem, holds, search.core[weights[search.core] == least])
            relaxed = solve(one_less, share=0.1, at_most=_BRIEF + _PATIENCE_FACTOR * whole.seconds)
    if not relaxed.feasible:
        patience = _PATIENCE + _PATIENCE_FACTOR * whole.seconds if time_limit is None else math.inf
        relaxed = solve(softened, share=0.25, at_most=patience)

    def is_cheapest(solution: Solution) -> bool:
        """Giving up two elements costs more than ``least``, even where a huge weight swallows the other in the sum."""
        return (
            solution.status in _PROVEN
            or least == math.inf
            or (cost(solution) == least and int((~solution[holds]).sum()) <= 1)
        )

    if cost(relaxed) > 0 and (whole.status is Status.INFEASIBLE or relaxed.status in _PROVEN):
        core, minimal = (search or ConflictSearch(elements, elements.wires[:0], solve)).minimal(relaxed.assignment)
        least = float(weights[core].min())
    if time_limit is not None and not is_cheapest(relaxed) and not solve.budget.is_over():
        relaxed = min(solve(softened, start=relaxed if relaxed.feasible else None), relaxed, key=cost)

    if cost(relaxed) == 0:
        return Infeasibility(Status.FEASIBLE, [], True, [], 0.0, True, dict(relaxed))
    cheapest = is_cheapest(relaxed)
    if core is None and cheapest:  # only the last solve showed that the rules conflict
        core, minimal = ConflictSearch(elements, elements.wires[:0], solve).minimal(relaxed.assignment)
    status = Status.UNKNOWN if core is None else Status.INFEASIBLE
    conflict = [] if core is None else elements.described(core, solve.budget) or []
    minimal = minimal and bool(conflict)
    if not relaxed.feasible:
        return Infeasibility(status, conflict, minimal, None, math.inf if cheapest else None, cheapest)
    relaxation = elements.described(np.flatnonzero(~relaxed[holds]), solve.budget)
    if relaxation is None:
        return Infeasibility(status, conflict, minimal)
    return Infeasibility(status, conflict, minimal, relaxation, cost(relaxed), cheapest, dict(relaxed))
