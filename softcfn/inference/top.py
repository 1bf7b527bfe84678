"""The k best solutions: by enumeration, by exact search, or by solving again on what each solution leaves."""

import contextlib
import heapq
import itertools
import math
import warnings
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

import numpy as np

from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.errors import ModelError
from softcfn.compiler.expansion import TooLargeError, expanded
from softcfn.compiler.network import Network, compile_network
from softcfn.engines import exact, outsized
from softcfn.engines.auto.structures import names_a_structure
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.structured import attempt as structured
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import Flags, Ints
from softcfn.inference import solving
from softcfn.inference.enumeration import enumerated, is_enumerable
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem, Rule

_WIDE, _MOST_SPLIT = 1000, 16  # values in a domain, and variables
_SOLUTION, _REGION = range(2)
_SHARES = 3  # a step may take this fraction of the time left, so that a hard model still yields several solutions
_SURPLUS = 8  # whole assignments ranked per solution, before solving again for each is tried instead
_EXACT_SHARE = 0.5  # of a time limit, for the exact search, which gives all k solutions or none


def solve_top(problem: Problem, k: int, solver: str = "auto", *, over: Any = None, **options: Any) -> list[Solution]:
    """Up to ``k`` best solutions, best first, that differ in the variables ``over``, by default all declared ones.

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
    chosen = problem.declared() if over is None else _chosen_variables(problem, over)
    found: list[Solution] = []
    try:
        with settings.budget.applied():
            network = compile_network(problem)
        chosen = np.append(chosen, np.zeros(network.variable_count - len(chosen), bool))  # measures may add copies
        outcomes = _at_once(network, k, chosen, settings.budget) if solver == "auto" and k else None
        if outcomes is None:
            found, is_complete = _by_splitting(network, k, chosen, solver, settings, options)
        else:
            found = _solutions(network, outcomes, settings)
            is_complete = len(found) == len(outcomes) and not (found and found[-1].status is Status.FEASIBLE)
    except OutOfBudget:
        is_complete = False
    if len(found) < k and not is_complete:
        message = f"solve_top was cut short after {len(found)} of {k} solutions; there may be more"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return found


def _chosen_variables(problem: Problem, over: Any) -> Flags:
    """Which of the tape's variables are among ``over``: arrays of variables, parts of them, or their names."""
    chosen, declared = np.zeros(problem.tape.variable_count, bool), problem.declared()
    for item in [over] if isinstance(over, Expr | str) or not isinstance(over, Iterable) else over:
        array = problem.variable(item).array if isinstance(item, str) else item
        if not isinstance(array, Expr):
            raise TypeError(f"over takes variables or their names, as in over=[y], not {item!r}")
        cells = problem.tape.variable_indices(array.wires) if array.tape is problem.tape else None
        if cells is None or not declared[cells].all():
            raise ModelError("over takes this model's own variables, or parts of them, and no other expressions")
        chosen[cells] = True
    return chosen


def _solutions(network: Network, outcomes: list[Outcome], settings: Settings) -> list[Solution]:
    """As many as there is time to evaluate."""
    found, grace = [], None
    for outcome in outcomes:
        found.append(solving.confirmed(network, outcome, settings))
        if grace is None and settings.budget.is_over():
            grace = Budget(solving.GRACE)
        if grace is not None and grace.is_over():
            break
    return found


def _at_once(network: Network, k: int, chosen: Flags, budget: Budget) -> list[Outcome] | None:
    """The k best by enumeration or by exact search; None if neither can give them."""
    if not network.problem.declared().all():
        return None
    ranked = enumerated if is_enumerable(network, k) else _searched
    if (split := outsized.split_costs(network)) is None:
        return ranked(network, k, chosen, budget)
    outcomes = ranked(split.capped(split.first_caps), k, chosen, budget)
    if outcomes is None or all(split.ranks_truly(outcome.assignment) for outcome in outcomes):  # type: ignore[arg-type]
        return outcomes
    return enumerated(network, k, chosen, budget) if ranked is enumerated else None


def _searched(network: Network, k: int, chosen: Flags, budget: Budget) -> list[Outcome] | None:
    """The search ranks whole assignments, so it is asked for more of them if some agree on the chosen variables."""
    with contextlib.suppress(OutOfBudget, TooLargeError), budget.share(_EXACT_SHARE).applied():
        if names_a_structure(network) and (outcomes := structured.best(network, k, chosen)) is not None:
            return outcomes
        plain = expanded(network)
        for wanted in (k, _SURPLUS * k):
            if (outcomes := exact.best(plain, wanted)) is None:
                break
            firsts: dict[bytes, Outcome] = {}
            for outcome in outcomes:
                firsts.setdefault(outcome.assignment[: len(chosen)][chosen].tobytes(), outcome)  # type: ignore[index]
            if len(firsts) >= k or len(outcomes) < wanted:
                return list(firsts.values())[:k]
        return None if names_a_structure(network) else structured.best(network, k, chosen)
    return None


def _by_splitting(
    network: Network, k: int, chosen: Flags, solver: str, settings: Settings, options: dict[str, Any]
) -> tuple[list[Solution], bool]:
    """Best-first search over solutions and regions. A solution that comes before every region's bound is proven.

    Also tells whether no region is left.
    """
    problem, order = network.problem, itertools.count()
    split = _Splitter(network, chosen, solver)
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
    return found[:k], not queue


class _Splitter:
    """Regions that together hold every assignment of the chosen variables but one, each as a list of rules.

    One rule that some variable differs would do, but on a wide domain it needs a big-M that solvers handle badly.
    So each wide variable gives the regions below and above its value, with the wide ones before it held.
    """

    def __init__(self, network: Network, chosen: Flags, solver: str) -> None:
        wide = chosen & (network.upper - network.lower > _WIDE)
        wide &= solver in ("cbc", "highs") or np.count_nonzero(wide) <= _MOST_SPLIT
        self._wide, self._narrow, tape = np.flatnonzero(wide), np.flatnonzero(chosen & ~wide), network.problem.tape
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
    solution = Solution(network, outcome, settings.budget.elapsed())
    solution.route, solution.unproven_measures = step.route, step.unproven_measures
    return solution
