"""Solving variants of a model, within one budget."""

import math
import threading
from typing import Any

import numpy as np

from softcfn._support.budget import Budget
from softcfn._support.errors import ModelError
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.lookup import engine_named
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import Ints
from softcfn.inference.solution import Solution
from softcfn.inference.solving import solve
from softcfn.model.problem import Problem, Rule


class Solver:
    """The engine and the budget that all the solves of one explanation share."""

    def __init__(
        self, name: str, time_limit: float | None, stop: threading.Event | None, seed: int, threads: int | None
    ) -> None:
        self.name, self.budget, self.seed = name, Budget(time_limit, stop), seed
        self._options: dict[str, Any] = {"stop": stop, "seed": seed, "threads": threads}
        engine_named(name)  # wrong options fail before any work
        Settings(seed=seed, threads=threads)

    def require_proofs(self) -> None:
        if self.name == "local":
            raise ModelError("this explanation rests on proofs, which local search cannot give; use another solver")

    def __call__(self, problem: Problem, *, share: float = 1, at_most: float = math.inf, start: Any = None) -> Solution:
        """Solve within a share of the time that is left, and within ``at_most`` seconds."""
        seconds = min(share * self.budget.remaining(), at_most)
        limit = seconds if seconds < math.inf else None
        solution = solve(problem, self.name, time_limit=limit, start=start, **self._options)
        if solution.interrupted:
            raise KeyboardInterrupt
        return solution


def carried_over(found: Solution, network: Network) -> Solution:
    """A variant's feasible solution as one of the model itself. Its Hamming repairs need no second solve."""
    assert found.assignment is not None
    bounds = (-math.inf,) * len(network.costs)
    outcome = Outcome(Status.FEASIBLE, found.assignment[: network.variable_count], bounds, "evaluation")
    solution = Solution(network, outcome)
    solution.unproven_measures = found.unproven_measures
    return solution


def problem_of(subject: Problem | Solution) -> Problem:
    """A model, or the model as it stood when a solution was found."""
    if isinstance(subject, Solution):
        return subject.network.problem
    if not isinstance(subject, Problem):
        raise TypeError(f"a model or a solution is needed, not {type(subject).__name__}")
    return subject


def requiring(problem: Problem, wires: Ints) -> Rule:
    """The hard rule that these truth values hold."""
    return Rule("hard", "required", Expr(problem.tape, wires, Kind.BOOLEAN), None, None, np.inf)


def with_only(problem: Problem, *rules: Rule) -> Problem:
    """The same variables under these rules alone, with no score."""
    part = problem.copy()
    part.score, part.maximizing, part.rules = None, False, list(rules)
    return part
