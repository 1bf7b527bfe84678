"""From a model to a solution: compile, run an engine, and have the evaluator confirm its answer."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget, current
from softcfn._support.errors import EngineError, ModelError
from softcfn.compiler.network import Network, compile_network
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.engines.claims import check_bounds, check_domains
from softcfn.engines.lookup import engine_named
from softcfn.gates.kinds import CALL, Ints
from softcfn.inference.cutoff import solve_below_cutoff
from softcfn.inference.monitor import Monitor
from softcfn.inference.repairs import repair_rules, with_nearest_repairs
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem

OPTIONS = ("time_limit", "seed", "threads", "start", "iterations", "gap", "verbose", "stop")
GRACE = 0.15  # seconds past the end of a budget, for completing an answer that is in hand
_SHORT_SOLVE = 1.0  # seconds


def settings_for(problem: Problem, options: Mapping[str, Any]) -> Settings:
    for name in options:
        if name not in OPTIONS:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(OPTIONS)}")
    rest = dict(options)
    budget, start = Budget(rest.pop("time_limit", None), rest.pop("stop", None)), rest.pop("start", None)
    return Settings(budget=budget, start=None if start is None else problem.encode(start), **rest)


def check_options(solver: str, options: Mapping[str, Any]) -> None:
    """Refuse a wrong solver or option before there is a model."""
    engine_named(solver)
    settings_for(Problem(), {name: options[name] for name in options.keys() - {"start", "on_solution", "progress"}})


def solve(
    problem: Problem,
    solver: str = "auto",
    *,
    on_solution: Callable[[Solution], Any] | None = None,
    progress: bool = False,
    **options: Any,
) -> Solution:
    engine_named(solver)  # a wrong name fails before any work
    settings = settings_for(problem, options)
    if on_solution is None and not progress and not settings.gap:
        return _compile_and_solve(problem, solver, settings, None)

    def report(network: Network, assignment: Ints) -> None:
        assert on_solution is not None
        budget = settings.budget.share(seconds=GRACE)
        solution = evaluated(network, assignment, budget)
        solution.seconds = budget.elapsed()
        on_solution(solution)

    monitor = Monitor(settings, None if on_solution is None else report, progress)
    try:
        solution = _compile_and_solve(problem, solver, settings, monitor)
    finally:
        monitor.close()
    if on_solution is not None and solution.assignment is not None:
        monitor.offer(solution.assignment)
    return solution


def _compile_and_solve(problem: Problem, solver: str, settings: Settings, monitor: Monitor | None) -> Solution:
    try:
        with (monitor or settings).budget.applied():
            network = compile_network(problem, graded=solver == "local")
    except OutOfBudget:
        return unanswered(problem, "compiling, which was cut short", settings.budget.elapsed())
    if monitor is None:
        return solve_network(network, solver, settings, as_compiled=True)
    outcome = _outcome(network, solver, monitor.following(network), as_compiled=True)
    return confirmed(network, monitor.completed(outcome), settings)


@functools.cache
def _empty_network() -> Network:
    return compile_network(Problem())


def unanswered(problem: Problem, route: str, seconds: float = 0.0) -> Solution:
    """The status "unknown" for a model that has no network."""
    network = dataclasses.replace(_empty_network(), problem=problem.copy())
    return Solution(network, Outcome(Status.UNKNOWN, None, (-math.inf,), route), seconds)


def _engine_for(network: Network, solver: str, as_compiled: bool) -> Engine:
    """The named engine, inside what deals with outsized costs, learned measures and Python predicates, if any."""
    if solver == "local" and as_compiled and any(rule.is_learned for rule in network.problem.rules):
        from softcfn.learning import guided_search

        return guided_search.solve
    engine = engine_named(solver)
    if network.has_huge_costs:
        from softcfn.engines import outsized

        engine = functools.partial(outsized.solve, engine=engine)
        if solver == "auto":
            engine = functools.partial(outsized.solve_if_masked, otherwise=engine)
    if solver != "local" and network.circuit.predicates and np.count_nonzero(network.circuit.gates["op"] == CALL):
        from softcfn.learning import black_box

        engine = functools.partial(black_box.solve, engine=engine)
    return engine


def solve_network(network: Network, solver: str, settings: Settings, *, as_compiled: bool = False) -> Solution:
    """Solve a compiled model, which must be graded for "local". ``as_compiled`` says that it is all of its problem."""
    return confirmed(network, _outcome(network, solver, settings, as_compiled), settings)


def _outcome(network: Network, solver: str, settings: Settings, as_compiled: bool) -> Outcome:
    engine = _engine_for(network, solver, as_compiled)
    try:
        with settings.budget.applied():
            outcome = solve_below_cutoff(network, settings, engine) if as_compiled else engine(network, settings)
    except (OutOfBudget, KeyboardInterrupt) as end:  # before the engine had anything to give
        bounds = (-math.inf,) * len(network.costs)
        outcome = Outcome(Status.UNKNOWN, None, bounds, solver, interrupted=isinstance(end, KeyboardInterrupt))
    if outcome.interrupted and settings.budget.elapsed() < _SHORT_SOLVE:
        raise KeyboardInterrupt  # meant for the loop that this solve is a step of
    return outcome


def confirmed(network: Network, outcome: Outcome, settings: Settings) -> Solution:
    """The solution that an engine found, at the evaluator's values. Raises if the two disagree."""
    budget = settings.budget
    if repair_rules(network.problem) and (outcome.interrupted or budget.remaining() < GRACE or budget.is_stopped()):
        budget = Budget(GRACE)
    solution = _repaired(network, outcome, budget)
    solution.seconds = settings.budget.elapsed()
    if outcome.status in (Status.OPTIMAL, Status.FEASIBLE):
        if not solution.feasible:
            raise EngineError(f"{outcome.route} gave an assignment that breaks a hard rule")
        if not network.has_huge_costs:  # else each round was checked, on costs that are not blurred
            check_bounds(network, outcome, solution.gate_values, solution.costs)
    elif solution.feasible:
        solution.status = Status.FEASIBLE
    return solution


def _repaired(network: Network, outcome: Outcome, budget: Budget) -> Solution:
    """The outcome as a solution, with its Hamming measures made exact if the budget allows."""
    check_domains(network, outcome)
    repairs = repair_rules(network.problem)
    if repairs and outcome.status is Status.INFEASIBLE:
        with_nearest_repairs(network, repairs, network.lower, budget)  # raises if a measured rule can never hold
    if not repairs or outcome.assignment is None:
        return Solution(network, outcome)
    assignment, is_proven = with_nearest_repairs(network, repairs, outcome.assignment, budget)
    solution = Solution(network, outcome._replace(assignment=assignment))
    if not is_proven and not solution.feasible and outcome.status is Status.UNKNOWN:
        return Solution(network, outcome._replace(assignment=None))  # a copy may break its rule, and so measure nothing
    if not is_proven:
        solution.unproven_measures = tuple(dict.fromkeys(rule.name for rule in repairs))
        solution.route += f", with the Hamming measure of {', '.join(map(repr, solution.unproven_measures))} unproven"
    return solution


def evaluate(problem: Problem, assignment: Mapping[Any, Any]) -> Solution:
    codes = problem.encode(assignment)
    for variable in problem.variables.values():
        if np.isnan(codes[variable.cells]).any():
            raise ModelError(f"the assignment lacks values for the variable {variable.name!r}")
    network = compile_network(problem)
    complete = np.where(np.isnan(codes), network.lower, codes).astype(np.int64)
    return evaluated(network, complete)


def evaluated(network: Network, assignment: Ints, budget: Budget | None = None) -> Solution:
    """A given assignment as a solution: "feasible" if it keeps the hard rules, else "infeasible".

    The budget, by default the current one, is for Hamming measures. ``OutOfBudget`` says that it left the status open.
    """
    outcome = Outcome(Status.UNKNOWN, assignment, (-math.inf,) * len(network.costs), "evaluation")
    solution = _repaired(network, outcome, budget or current())
    if solution.assignment is None:
        raise OutOfBudget
    solution.status = Status.FEASIBLE if solution.feasible else Status.INFEASIBLE
    return solution
