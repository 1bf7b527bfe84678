"""One attempt of the exact engine on a network."""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import kernel
from softcfn.compiler.network import Network
from softcfn.engines.exact.analysis import analysed
from softcfn.engines.exact.layout import SEARCHES, UNFINISHED, WIDE_SLOT, Plan
from softcfn.engines.exact.rounds import add_totals, new_workspace, solve_plan
from softcfn.gates.kinds import Flags, Floats, Ints

_OPEN, _TRACKED = range(2)
_WORK_PER_SECOND, _SHORTEST_LIMIT = 5e6, 0.1


class Attempt(NamedTuple):
    status: int
    assignments: Ints  # one per row, best first; unfinished variables have some value in their domain
    totals: Floats  # at the last row: the number of broken hard terms, then each cost less its constant
    searched: bool  # whether the chains alone were not enough
    flags: Flags
    allowance: float  # the work that an attempt without a limit may take

    @property
    def unfinished(self) -> Flags:
        """Per variable, whether its part was declined or ran out of work."""
        return self.flags[_OPEN, 1 : 1 + self.assignments.shape[1]]

    @property
    def tracked(self) -> Flags:
        """Per gate, whether the search came to need its terms."""
        return self.flags[_TRACKED]

    @property
    def route(self) -> str:
        return "A* search" if self.searched else "dynamic programming"


@kernel
def _attempt(
    arguments: tuple[Any, ...], scales: Floats, limit: float, found: Ints, totals: Floats, flags: Flags
) -> tuple[int, int, bool, float]:
    plan, room = analysed(*arguments)
    if room < 0:
        return UNFINISHED, 0, False, 0.0
    variables, labels = plan.variables, plan.variables[0].offset
    work = new_workspace(len(plan.gates), len(variables), len(plan.terms), labels, room, len(plan.slots))
    for label in range(labels):
        work.suffix[label] = 0.0
    status, rows = solve_plan(plan, work, scales, scales, limit, found)
    if rows:
        add_totals(plan, work.values, totals)
        for index in range(1, len(variables)):
            flags[_OPEN, index] = work.choices[variables[index].part].allowance <= 0
            for row in range(rows):
                found[row, index] += int(variables[index].lower)
    for index in range(plan.slots[WIDE_SLOT].first_term, plan.slots[WIDE_SLOT].last_term):
        flags[_TRACKED, plan.terms[index].gate] |= work.active[index] > 0
    allowance = 0.0
    for index in range(len(variables)):
        allowance += variables[index].allowance
    return status, rows, work.counts[SEARCHES] > 0, allowance


_ONE_GROUP, _UNIT_SCALES = np.array([2**62]), np.ones(2)


def _arguments(network: Network, scored: int = 0, chained: int = 0, given: int = 0) -> tuple[Any, ...]:
    costs, known = network.costs, (network.variable_count, scored, chained, given)
    if len(costs) == 1:
        return *network.circuit[:3], network.hard, costs[0].gates, costs[0].weights, _ONE_GROUP, known
    gates, weights = np.concatenate([cost.gates for cost in costs]), np.concatenate([cost.weights for cost in costs])
    return *network.circuit[:3], network.hard, gates, weights, np.cumsum([len(cost.gates) for cost in costs]), known


def plan_of(network: Network, scored: int = 0, chained: int = 0, given: int = 0) -> tuple[Plan, int]:
    """The network's plan and the room for its tables, as ``analysed`` gives them. Cost ``i`` is the group ``i + 1``."""
    return analysed(*_arguments(network, scored, chained, given))


def work_limit(seconds: float) -> float:
    """The work that takes a few hundredths of a time limit at most."""
    return _WORK_PER_SECOND * max(seconds, _SHORTEST_LIMIT)


def attempt(network: Network, limit: float, wanted: int = 1, scales: Floats = _UNIT_SCALES) -> Attempt:
    """Look for the ``wanted`` best assignments within ``limit`` instructions. Cost i weighs ``scales[i + 1]``."""
    count = network.variable_count
    arguments = _arguments(network, count if wanted > 1 else 0)
    found, totals = np.empty((wanted, count + 1), np.int64), np.zeros(len(scales))
    flags = np.zeros((2, len(arguments[0])), bool)
    # Analysis alone compiles much faster than the search, which a declined model should not have to wait for.
    if count and not getattr(_attempt, "overloads", True) and analysed(*arguments)[1] <= 0:
        return Attempt(UNFINISHED, found[:0, 1:], totals, False, flags, 0.0)
    status, rows, searched, allowance = _attempt(arguments, scales, limit, found, totals, flags)
    return Attempt(status, found[:rows, 1:], totals, searched, flags, allowance)
