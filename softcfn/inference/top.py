"""The k best solutions: by enumeration, by exact search, or by solving again on what each solution leaves."""

import heapq
import itertools
import math
import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import ModelError
from softcfn.compiler.expansion import expanded
from softcfn.compiler.network import Network, compile_network
from softcfn.engines import exact
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import Ints
from softcfn.inference import solving
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem, Rule

_ENUMERATED = 1_000_000  # gate values that take about as long as one call to a solver
_MOST_ENUMERATED = 20_000_000
_WIDE, _MOST_SPLIT = 1000, 16  # values in a domain, and variables
_SOLUTION, _REGION = range(2)
_SHARES = 3  # a step may take this fraction of the time left, so that a hard model still yields several solutions


def solve_top(problem: Problem, k: int, solver: str = "auto", **options: Any) -> list[Solution]:
    """Up to ``k`` best solutions, best first, distinct over the declared variables.

    A solution is "optimal" if its rank is proven: nothing that is left out of the list is better. A list shorter
    than ``k`` holds every solution, unless a warning says that the search was cut short. The time limit covers the
    whole call.
    """
    if not isinstance(k, Integral) or k < 0:
        raise ModelError(f"k must be a whole number, at least 0, not {k!r}")
    if solver == "local":
        raise ModelError("solve_top needs an exact solver, as local search cannot rank solutions; use 'auto'")
    solving.engine_named(solver)
    settings = solving.settings_for(problem, options)
    try:
        with settings.budget.applied():
            network = compile_network(problem)
            if solver == "auto" and _is_enumerable(network, k):
                return [_ranked(network, assignment, "enumeration", settings) for assignment in _enumerated(network, k)]
            outcomes = (
                exact.best(expanded(network), k)
                if solver == "auto" and k and network.problem.declared().all()
                else None
            )
    except OutOfBudget:
        warnings.warn(f"solve_top was cut short after 0 of {k} solutions; there may be more", RuntimeWarning, 3)
        return []
    if outcomes is not None:
        return [solving.confirmed(network, outcome, settings) for outcome in outcomes]
    return _by_splitting(network, k, solver, settings, options)


def _ranked(network: Network, assignment: Ints, route: str, settings: Settings) -> Solution:
    values = network.gate_values(assignment)
    outcome = Outcome(Status.OPTIMAL, assignment, tuple(cost.value(values) for cost in network.costs), route)
    return solving.confirmed(network, outcome, settings)


def _is_enumerable(network: Network, k: int) -> bool:
    if network.circuit.predicates or not network.variable_count or not network.problem.declared().all():
        return False
    work = np.log(network.upper - network.lower + 1.0).sum() + math.log(len(network.circuit.gates))
    return bool(work <= math.log(min(_ENUMERATED * max(k, 1), _MOST_ENUMERATED)))


def _enumerated(network: Network, k: int) -> Ints:
    sizes = network.upper - network.lower + 1
    strides = np.cumprod(sizes) // sizes
    assignments = network.lower + np.arange(sizes.prod())[:, None] // strides % sizes
    values = network.gate_values(assignments)
    feasible = np.flatnonzero((values[:, network.hard >> 1] != network.hard & 1).all(1))
    # Rounding noise in a higher priority must not decide what the lower ones should.
    keys = [values[np.ix_(feasible, cost.gates)] @ cost.weights for cost in network.costs]
    keys[:-1] = [np.rint(key / (1e-12 * np.abs(key).max(initial=1e-290))) for key in keys[:-1]]
    return assignments[feasible[np.lexsort(keys[::-1])[:k]]]


def _by_splitting(network: Network, k: int, solver: str, settings: Settings, options: dict[str, Any]) -> list[Solution]:
    """Best-first search over solutions and regions. A solution that comes before every region's bound is proven."""
    problem, order = network.problem, itertools.count()
    split = _Splitter(network, solver)
    queue: list[tuple[Any, ...]] = [((-math.inf,), _REGION, next(order), [])]
    ranked: list[Solution] = []
    count, shares, is_halted = 0, _SHARES, False
    while queue and len(ranked) < k and not (is_halted and queue[0][1] == _REGION):
        bound, kind, _, item = entry = heapq.heappop(queue)
        if kind == _SOLUTION:
            ranked.append(_restated(network, item, settings, proven=True))
            continue
        region = problem.copy()
        region.rules += [Rule("hard", "another solution", holds, None, None, math.inf) for holds in item]
        if (left := settings.budget.remaining()) < math.inf:
            options = {**options, "time_limit": left / max(1, min(shares, k - count))}
        step = solving.solve(region, solver, **options)
        options = {**options, "start": None}
        if step.feasible and step.assignment is not None:
            count, shares = count + 1, _SHARES
            heapq.heappush(queue, (step.costs, _SOLUTION, next(order), step))
            for rules in split(step.assignment):
                heapq.heappush(
                    queue, (step.costs if step.status is Status.OPTIMAL else bound, _REGION, next(order), item + rules)
                )
            is_halted = step.status is not Status.OPTIMAL and count >= k
        elif step.status is not Status.INFEASIBLE:  # try once more, with all the time that is left
            heapq.heappush(queue, entry)
            is_halted, shares = shares == 1 or left == math.inf, 1
        is_halted |= step.interrupted or settings.budget.is_over()
    found = ranked + [
        _restated(network, item, settings, proven=False) for _, kind, _, item in sorted(queue) if kind == _SOLUTION
    ]
    if queue and len(found) < k:
        message = f"solve_top was cut short after {len(found)} of {k} solutions; there may be more"
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return found[:k]


class _Splitter:
    """Regions that together hold every assignment but one, each as a list of rules.

    One rule that some variable differs would do, but on a wide domain it needs a big-M that solvers handle badly.
    So each wide variable gives the regions below and above its value, with the wide ones before it held.
    """

    def __init__(self, network: Network, solver: str) -> None:
        declared = network.problem.declared()[: network.variable_count]
        wide = declared & (network.upper - network.lower > _WIDE)
        wide &= solver in ("cbc", "highs") or np.count_nonzero(wide) <= _MOST_SPLIT
        self._wide, self._narrow, tape = np.flatnonzero(wide), np.flatnonzero(declared & ~wide), network.problem.tape
        self._variables = Expr(tape, tape.variable_literals[: network.variable_count].copy(), Kind.INTEGER)

    def __call__(self, assignment: Ints) -> Iterator[list[Expr]]:
        wide, values = self._variables[self._wide], assignment[self._wide]
        below, above = wide < values, wide > values
        held = ~(below | above)
        for place in range(len(values)):
            yield [held[:place], below[place]]
            yield [held[:place], above[place]]
        if len(self._narrow):
            yield [held, (self._variables[self._narrow] != assignment[self._narrow]).any()]


def _restated(network: Network, step: Solution, settings: Settings, *, proven: bool) -> Solution:
    """A step's solution on the user's own model, without the rules that exclude the others."""
    bounds = step.costs if proven else (-math.inf,) * len(step.costs)  # a step's own bound holds for its region alone
    outcome = step.outcome._replace(status=Status.OPTIMAL if proven else Status.FEASIBLE, bounds=bounds)
    return Solution(network, outcome, settings.budget.elapsed())
