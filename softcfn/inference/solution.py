"""An assignment, evaluated against its model."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError, NoSolutionError
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Status
from softcfn.expressions import Expr, as_expression
from softcfn.gates.evaluate import view_values
from softcfn.gates.kinds import Floats
from softcfn.model.violation import Violation


def relative_gap(value: float, bound: float) -> float:
    distance = abs(value - bound)
    return distance if distance in (0, math.inf) else distance / max(abs(value), abs(bound))


class Solution(Mapping[str, Any]):
    """What a solve found. Index it by variable name or by any expression; as a mapping it lists the variables.

    A dict of expressions as the index gives a dict of their values. A solution is true if it keeps the hard rules.
    ``objective`` is the score less all penalties paid, or plus them when minimising; None without an assignment.
    """

    error: Exception | None = None  # what the solve raised, for a model that failed within ``solve_many``
    unproven_measures: tuple[str, ...] = ()  # the rules whose Hamming d may be too large, as the time ran out

    def __init__(self, network: Network, outcome: Outcome, seconds: float = 0.0) -> None:
        self.network, self.assignment, self.seconds = network, outcome.assignment, seconds
        self.status, self.route, self.interrupted = Status(outcome.status), outcome.route, outcome.interrupted
        self.outcome = outcome
        self._sign = -1.0 if network.problem.maximizing else 1.0
        self.feasible = False  # whether the assignment keeps every hard rule
        if self.assignment is not None:
            self.gate_values = network.gate_values(self.assignment)
            self.feasible = network.is_feasible(self.gate_values)
            self.costs = network.cost_values(self.gate_values)

    @functools.cached_property
    def term_values(self) -> Floats:
        """The score, and then the d of each element of each rule; see ``network.terms``."""
        self._require_assignment()
        return view_values(self.gate_values, self.network.terms.views)

    @functools.cached_property
    def _paid(self) -> Floats:
        return self.network.terms.paid(self.term_values)

    @functools.cached_property
    def objective(self) -> float | None:
        """The score less the penalties, or plus them when minimising; None without an assignment."""
        return None if self.assignment is None else self._sign * float(self._paid.sum()) + 0.0

    @property
    def score(self) -> float:
        """The value of the maximised or minimised expression alone."""
        return float(self.term_values[0])

    @property
    def penalty(self) -> float:
        """What the soft rules cost in all."""
        return float(self._paid[1:].sum())

    @property
    def by_priority(self) -> dict[int, float]:
        """Each priority's part of the objective, highest first."""
        priorities = self.network.terms.priorities
        return {
            level: self._sign * float(self._paid[priorities == level].sum()) + 0.0 for level in self.network.priorities
        }

    @property
    def bound(self) -> float | None:
        """A value that the best assignment's objective is proven not to beat; infinite if none is known."""
        if self.status is Status.OPTIMAL:
            return self.objective
        if self.status is Status.INFEASIBLE:
            return None
        reached = self._sign * self.objective if self.feasible and self.objective is not None else math.inf
        return self._sign * min(sum(self.outcome.bounds), reached) + 0.0

    @property
    def gap(self) -> float | None:
        """The distance from objective to bound, relative to the larger of the two in size."""
        if not self.feasible or self.objective is None or self.bound is None:
            return None
        return relative_gap(self.objective, self.bound)

    @property
    def trace(self) -> list[tuple[float, float]]:
        """Pairs of seconds and objective, one for each improvement that the engine reported."""
        steps = [(seconds, self._sign * cost + 0.0) for seconds, cost in self.outcome.trace]
        if self.feasible and self.objective is not None and not (steps and math.isclose(steps[-1][1], self.objective)):
            steps.append((self.seconds, self.objective))
        return steps

    @functools.cached_property
    def violations(self) -> list[Violation]:
        """Every broken element of every rule, in the order stated. Empty without an assignment."""
        if self.assignment is None:
            return []
        terms, rules, values = self.network.terms, self.network.problem.rules, self.term_values
        found = [Violation("score", (), 1.0, math.inf, math.inf)] if math.isinf(values[0]) else []
        broken = values[1:].nonzero()[0] + 1
        numbers = np.searchsorted(terms.rule_starts, broken, "right") - 1
        for term, number in zip(broken.tolist(), numbers.tolist(), strict=True):
            rule, d, penalty = rules[number], float(values[term]), float(terms.factors[term])
            if math.isinf(d) and penalty:  # an infinite cost forbids
                d, penalty = 1.0, math.inf
            index = (*rule.origin, *map(int, np.unravel_index(term - terms.rule_starts[number], rule.shape)))
            found.append(Violation(rule.name, index, d, penalty, penalty * d if penalty else 0.0, rule.priority))
        return found

    def _require_assignment(self) -> None:
        if self.error is not None:
            raise NoSolutionError(f"there is no assignment, as the solve ended in {self.route}") from self.error
        if self.assignment is None:
            hint = "see sc.explain_infeasible(model)" if self.status is Status.INFEASIBLE else "allow more time"
            raise NoSolutionError(f"there is no assignment, as the status is {self.status.value!r}; {hint}")

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, dict):
            return {name: self[expression] for name, expression in key.items()}
        problem = self.network.problem
        expression: Expr = problem.variable(key).array if isinstance(key, str) else as_expression(key)
        self._require_assignment()
        if expression.tape is not problem.tape and expression.tape.variable_count:
            raise ModelError("this expression is over the variables of a different model")
        values = expression.value_under(self.assignment)  # type: ignore[arg-type]
        if not isinstance(key, str):
            problem.check_owns(expression)
        return values[()] if isinstance(values, np.ndarray) else values

    def __iter__(self) -> Iterator[str]:
        return iter(self.network.problem.variables if self.assignment is not None else ())

    def __len__(self) -> int:
        return len(self.network.problem.variables) if self.assignment is not None else 0

    def __bool__(self) -> bool:
        return self.feasible

    __eq__, __hash__ = object.__eq__, object.__hash__  # type: ignore[assignment]

    def __repr__(self) -> str:
        from softcfn.display import solution_text

        return solution_text(self)

    def _repr_html_(self) -> str:
        from softcfn.display import solution_html

        return solution_html(self)
