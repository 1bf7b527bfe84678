"""From a model to a solution: compile, run an engine, and have the evaluator confirm its answer."""

import dataclasses
import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.errors import EngineError, ModelError
from softcfn.compiler.network import Network, compile_network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.lookup import engine_named
from softcfn.gates.evaluate import is_within_domains
from softcfn.gates.kinds import CALL, Ints
from softcfn.inference.cutoff import solve_below_cutoff
from softcfn.inference.solution import Solution
from softcfn.model.measures.hamming import UnsatisfiableError
from softcfn.model.problem import Problem, Rule

OPTIONS = ("time_limit", "seed", "threads", "start", "iterations", "verbose", "stop")
_TOLERANCE = 1e-7  # between an engine's cost and the evaluator's, relative to the size of the terms
_SHORT_SOLVE = 1.0  # seconds


def settings_for(problem: Problem, options: Mapping[str, Any]) -> Settings:
    for name in options:
        if name not in OPTIONS:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(OPTIONS)}")
    own = dict(options)
    budget, start = Budget(own.pop("time_limit", None), own.pop("stop", None)), own.pop("start", None)
    return Settings(budget=budget, start=None if start is None else problem.encode(start), **own)


def solve(
    problem: Problem, solver: str = "auto", *, on_solution: Callable[[Solution], Any] | None = None, **options: Any
) -> Solution:
    engine_named(solver)  # a wrong name fails before any work
    settings = settings_for(problem, options)
    try:
        with settings.budget.applied():
            network = compile_network(problem, graded=solver == "local")
    except OutOfBudget:
        return unanswered(problem, "compiling, which was cut short", settings.budget.elapsed())
    if on_solution is not None:
        settings = dataclasses.replace(settings, on_solution=_Reporter(network, settings, on_solution))
    solution = solve_network(network, solver, settings, as_compiled=True)
    if settings.on_solution is not None and solution.assignment is not None:
        settings.on_solution(solution.assignment)
    return solution


def unanswered(problem: Problem, route: str, seconds: float = 0.0) -> Solution:
    """The status "unknown" for a model that has no network."""
    network = dataclasses.replace(compile_network(Problem()), problem=problem.copy())
    return Solution(network, Outcome(Status.UNKNOWN, None, (-math.inf,), route), seconds)


class _Reporter:
    """Passes on the assignments that are feasible and better than all before, as solutions."""

    def __init__(self, network: Network, settings: Settings, callback: Callable[[Solution], Any]) -> None:
        self.network, self.settings, self.callback = network, settings, callback
        self.best: tuple[float, ...] = (math.inf,)
        self.lock = threading.Lock()

    def __call__(self, assignment: Ints) -> None:
        solution = evaluated(self.network, assignment[: self.network.variable_count].copy())
        solution.seconds = self.settings.budget.elapsed()
        with self.lock:
            if solution.feasible and solution.costs < self.best:
                self.best = solution.costs
                self.callback(solution)


def solve_network(network: Network, solver: str, settings: Settings, *, as_compiled: bool = False) -> Solution:
    """Solve a compiled model, which must be graded for "local". ``as_compiled`` says that it is all of its problem."""
    engine = engine_named(solver)
    if solver != "local" and network.circuit.predicates and np.count_nonzero(network.circuit.gates["op"] == CALL):
        from softcfn.learning import black_box

        engine = functools.partial(black_box.solve, engine=engine)
    try:
        with settings.budget.applied():
            outcome = solve_below_cutoff(network, settings, engine) if as_compiled else engine(network, settings)
    except (OutOfBudget, KeyboardInterrupt) as end:  # before the engine had anything to give
        bounds = (-math.inf,) * len(network.costs)
        outcome = Outcome(Status.UNKNOWN, None, bounds, solver, interrupted=isinstance(end, KeyboardInterrupt))
    if outcome.interrupted and settings.budget.elapsed() < _SHORT_SOLVE:
        raise KeyboardInterrupt  # meant for the loop that this solve is a step of
    return confirmed(network, outcome, settings)


def confirmed(network: Network, outcome: Outcome, settings: Settings) -> Solution:
    """The solution that an engine found, at the evaluator's values. Raises if the two disagree."""
    repairs = _repairs(network.problem)
    if outcome.assignment is not None:
        if len(outcome.assignment) != network.variable_count or not is_within_domains(
            network.circuit.gates, outcome.assignment
        ):
            raise EngineError(f"{outcome.route} gave a variable a value outside its domain")
        if repairs:
            outcome = outcome._replace(assignment=_with_nearest_repairs(network, repairs, outcome.assignment))
    elif outcome.status is Status.INFEASIBLE and repairs:
        _with_nearest_repairs(network, repairs, network.lower)  # raises if a measured rule can never hold
    solution = Solution(network, outcome, settings.budget.elapsed())
    if outcome.status in (Status.OPTIMAL, Status.FEASIBLE):
        if not solution.feasible:
            raise EngineError(f"{outcome.route} gave an assignment that breaks a hard rule")
        _check_bounds(solution, outcome)
    elif solution.feasible:
        solution.status = Status.FEASIBLE
    return solution


def _check_bounds(solution: Solution, outcome: Outcome) -> None:
    for cost, value, bound in zip(solution.network.costs, solution.costs, outcome.bounds, strict=True):
        if math.isclose(value, bound, rel_tol=_TOLERANCE):
            continue
        sizes = np.abs(cost.weights) * np.maximum(1, np.abs(solution.gate_values[cost.gates]))
        if abs(value - bound) <= _TOLERANCE * (sizes.sum() + abs(cost.constant)):
            continue
        if value < bound or outcome.status is Status.OPTIMAL:
            raise EngineError(f"{outcome.route} claims a best cost of {bound!r}, but its assignment costs {value!r}")
        return  # bounds on lower priorities assume that this one is optimal


def _repairs(problem: Problem) -> list[Rule]:
    return [rule for rule in problem.rules if rule.kind == "repair"]


def _with_nearest_repairs(network: Network, repairs: list[Rule], assignment: Ints) -> Ints:
    """The assignment with each repaired copy as near to its original as its rule allows."""
    tape, declared = network.problem.tape, network.problem.declared()[: network.variable_count]
    lower, upper = tape.lower.copy(), tape.upper.copy()
    fixed = np.flatnonzero(declared)
    lower[fixed] = upper[fixed] = assignment[fixed]

    def nearest(rules: list[Rule]) -> Ints | None:
        part = network.problem.copy()
        part.score, part.maximizing = None, False
        part.rules = rules + [Rule("penalty", rule.name, None, None, rule.distance, 1.0) for rule in rules]
        outcome = engine_named("auto")(compile_network(part, domains=(lower, upper)), Settings())
        if outcome.interrupted:
            raise KeyboardInterrupt
        return outcome.assignment

    repaired = nearest(repairs)
    if repaired is None:
        raise UnsatisfiableError(next(rule.name for rule in repairs if nearest([rule]) is None))
    return repaired[: network.variable_count]


def evaluate(problem: Problem, assignment: Mapping[Any, Any]) -> Solution:
    codes = problem.encode(assignment)
    for variable in problem.variables.values():
        if np.isnan(codes[variable.cells]).any():
            raise ModelError(f"the assignment lacks values for the variable {variable.name!r}")
    network = compile_network(problem)
    complete = np.where(np.isnan(codes), network.lower, codes).astype(np.int64)
    return evaluated(network, complete)


def evaluated(network: Network, assignment: Ints) -> Solution:
    """A given assignment as a solution: "feasible" if it keeps the hard rules, else "infeasible"."""
    outcome = Outcome(Status.UNKNOWN, assignment, (-math.inf,) * len(network.costs), "evaluation")
    solution = confirmed(network, outcome, Settings())
    solution.status = Status.FEASIBLE if solution.feasible else Status.INFEASIBLE
    return solution
