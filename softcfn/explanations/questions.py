"""Solving variants of a model, within one time limit."""

from typing import Any

import numpy as np

from softcfn._support.budget import Budget
from softcfn._support.errors import ModelError
from softcfn.engines.base import Settings
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import Ints
from softcfn.inference.solution import Solution
from softcfn.inference.solving import solve
from softcfn.model.problem import Problem, Rule


class Solver:
    """The engine and the clock that all the solves of one explanation share."""

    def __init__(self, name: str, time_limit: float | None, seed: int, threads: int | None) -> None:
        self.name, self.settings = name, Settings(budget=Budget(time_limit), seed=seed, threads=threads)

    def require_proofs(self) -> None:
        if self.name == "local":
            raise ModelError("this explanation rests on proofs, which local search cannot give; use another solver")

    def out_of_time(self) -> bool:
        return self.settings.budget.remaining() == 0

    def __call__(self, problem: Problem, *, share: float = 1, at_most: float | None = None, **options: Any) -> Solution:
        """Solve within a share of the time that is left, and within ``at_most`` seconds."""
        left = self.settings.budget.remaining() if self.settings.budget.is_timed else None
        limit = min((limit for limit in (left and left * share, at_most) if limit is not None), default=None)
        seed, threads = self.settings.seed, self.settings.threads
        solution = solve(problem, self.name, time_limit=limit, seed=seed, threads=threads, **options)
        if solution.interrupted:
            raise KeyboardInterrupt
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
