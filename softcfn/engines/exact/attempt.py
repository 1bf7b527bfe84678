"""One attempt of the exact engine on a network."""

import math
from typing import Any, NamedTuple

import numpy as np

from softcfn._support import budget
from softcfn._support.halting import NEVER_HALTED, supervised
from softcfn._support.jit import kernel
from softcfn.compiler.network import Network
from softcfn.compiler.parameters import HARD, SCORE, TERM
from softcfn.engines.exact.analysis import analysed, chain_work
from softcfn.engines.exact.layout import SEARCHES, UNFINISHED, WIDE_SLOT, Plan
from softcfn.engines.exact.rounds import add_totals, new_workspace, solve_plan, weigh_terms
from softcfn.engines.exact.tuning import LONG_WORK, SHORTEST_LIMIT, WORK_PER_SECOND
from softcfn.gates.kinds import Flags, Floats, Ints, Records

_OPEN, _TRACKED = range(2)
_TOO_LONG = -1  # a status: the attempt must be made where it can be halted
_ONE_GROUP, _UNIT_SCALES = np.array([2**62]), np.ones(2)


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
        return route_of(self.searched)


def route_of(has_searched: bool) -> str:
    return "A* search" if has_searched else "dynamic programming"


@kernel
def _plan(
    gates: Records,
    edges: Records,
    tables: Floats,
    hard: Ints,
    cost_gates: Ints,
    weights: Floats,
    group_stops: Ints,
    count: int,
    everything: bool,
) -> tuple[Plan, int]:
    """The costs form the groups 1, 2, ..., which end at ``group_stops``."""
    terms, group = np.empty(len(cost_gates) + len(hard), TERM), 0
    for index in range(len(cost_gates)):
        while index >= group_stops[group]:
            group += 1
        term = terms[index]
        term.gate, term.group, term.factor = cost_gates[index], group + 1, 0
        term.weight, term.origin = weights[index], 0.0
    for index in range(len(hard)):
        term = terms[len(cost_gates) + index]
        term.gate, term.group, term.factor = hard[index] >> 1, HARD, 0
        term.weight, term.origin = (np.inf, 0.0) if hard[index] & 1 else (-np.inf, 1.0)
    return analysed(gates, edges, tables, terms, np.empty(0, SCORE), count, everything)


@kernel
def _attempt(
    arguments: tuple[Any, ...],
    scales: Floats,
    limit: float,
    ceiling: float,
    most_work: float,
    halt: Ints,
    found: Ints,
    totals: Floats,
    flags: Flags,
) -> tuple[int, int, bool, float]:
    plan, room = _plan(*arguments)
    if room < 0:
        return UNFINISHED, 0, False, 0.0
    variables, labels, allowance = plan.variables, plan.variables[0].offset, 0.0
    for index in range(len(variables)):
        allowance += variables[index].allowance
    if chain_work(plan, room) + min(limit, len(found) * allowance) > most_work:
        return _TOO_LONG, 0, False, 0.0
    work = new_workspace(len(plan.gates), len(variables), len(plan.terms), labels, room, len(plan.slots), halt)
    for label in range(labels):
        work.suffix[label] = 0.0
    weigh_terms(plan, work, scales)
    status, rows = solve_plan(plan, work, scales[:0], limit, ceiling, found)
    if rows:
        add_totals(plan, work, totals)
        for index in range(1, len(variables)):
            flags[_OPEN, index] = work.choices[variables[index].part].allowance <= 0
            for row in range(rows):
                found[row, index] += int(variables[index].lower)
    for index in range(plan.slots[WIDE_SLOT].first_term, plan.slots[WIDE_SLOT].last_term):
        flags[_TRACKED, plan.terms[index].gate] |= work.active[index] > 0
    return status, rows, work.counts[SEARCHES] > 0, allowance


def _arguments(network: Network, everything: bool) -> tuple[Any, ...]:
    costs, count = network.costs, network.variable_count
    if len(costs) == 1:
        return *network.circuit[:3], network.hard, costs[0].gates, costs[0].weights, _ONE_GROUP, count, everything
    gates, weights = np.concatenate([cost.gates for cost in costs]), np.concatenate([cost.weights for cost in costs])
    stops = np.cumsum([len(cost.gates) for cost in costs])
    return *network.circuit[:3], network.hard, gates, weights, stops, count, everything


def plan_of(network: Network) -> tuple[Plan, int]:
    """The network's plan and the room for its tables, as ``analysed`` gives them. Cost ``i`` is the group ``i + 1``."""
    return _plan(*_arguments(network, False))


def work_limit(seconds: float) -> float:
    """The work that takes a few hundredths of a time limit at most."""
    return WORK_PER_SECOND * max(seconds, SHORTEST_LIMIT)


def attempt(
    network: Network, limit: float, wanted: int = 1, scales: Floats = _UNIT_SCALES, ceiling: float = math.inf
) -> Attempt:
    """Look for the ``wanted`` best assignments within ``limit`` instructions and the current budget.

    Cost i weighs ``scales[i + 1]``. Assignments that cost more than ``ceiling`` may be taken for infeasible.
    """
    arguments = _arguments(network, wanted > 1)
    request = arguments, scales, float(limit), float(ceiling - network.costs[0].constant)
    found, totals = np.empty((wanted, network.variable_count + 1), np.int64), np.zeros(len(scales))
    flags = np.zeros((2, len(arguments[0])), bool)
    result = _attempt(*request, LONG_WORK, NEVER_HALTED, found, totals, flags)
    if result[0] == _TOO_LONG:
        result = supervised(lambda halt: _attempt(*request, math.inf, halt, found, totals, flags), budget.current())
    status, rows, searched, allowance = result
    return Attempt(status, found[:rows, 1:], totals, searched, flags, allowance)


def restated(found: Attempt, rewritten: Network, network: Network, brief: Attempt) -> Attempt:
    """An attempt on a rewritten network with the same costs, as one on the network itself; ``brief`` if unfinished."""
    if found.status == UNFINISHED:
        return brief
    found.totals[1] += rewritten.costs[0].constant - network.costs[0].constant
    return brief._replace(status=found.status, assignments=found.assignments, totals=found.totals, searched=True)
