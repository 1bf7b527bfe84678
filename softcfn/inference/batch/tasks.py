"""Solving the models of a batch so that a failure is a result, and a solution can travel without its model."""

import dataclasses
import threading
from typing import Any

from softcfn.inference import solving
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem


def solved(model: Problem, solver: str, options: dict[str, Any]) -> Solution:
    try:
        if not isinstance(model, Problem):
            raise TypeError(f"solve_many takes models, but one item is of type {type(model).__name__}")
        if (stop := options.get("stop")) is not None and stop.is_set():
            return solving.unanswered(model, "a stop before its turn")
        solution = solving.solve(model, solver, **options)
    except Exception as error:
        return failed(model, error)
    if solution.interrupted:
        raise KeyboardInterrupt
    return solution


def failed(model: Problem, error: Exception) -> Solution:
    solution = solving.unanswered(_content(model), f"a failure: {type(error).__name__}: {error}")
    solution.error = error
    return solution


def _content(model: Problem) -> Problem:
    return model.copy() if isinstance(model, Problem) else Problem()


def solved_apart(models: list[Problem], solver: str, options: dict[str, Any]) -> list[Solution]:
    """Solutions without their models, which the caller has. Nothing is solved once the batch is abandoned."""
    solutions, halt = [], options["stop"]
    for model in models:
        if halt is not None and threading.Event.is_set(halt):
            break
        solution = solved(model, solver, options)
        circuit = solution.network.circuit._replace(predicates=())
        solution.network = dataclasses.replace(solution.network, problem=None, circuit=circuit)  # type: ignore[arg-type]
        solutions.append(solution)
    return solutions


def attached(solution: Solution, model: Problem) -> Solution:
    """The solution on the caller's own model, so that it evaluates the caller's expressions."""
    problem = _content(model)
    circuit = solution.network.circuit._replace(predicates=tuple(problem.tape.predicates))
    solution.network = dataclasses.replace(solution.network, problem=problem, circuit=circuit)
    return solution
