"""The best assignment under the local terms alone: they are tabulated, and each chain is solved by Viterbi."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.graph import evaluate, excess, mixed
from softcfn.engines.exact.layout import (
    ARENA_TOP,
    INFEASIBLE,
    MEMO_SIZE,
    SOLVED,
    TABLES_KEY,
    UNFINISHED,
    Plan,
    Workspace,
)
from softcfn.gates.kinds import Floats


@inner_kernel
def _tabulate(plan: Plan, work: Workspace, index: int, data: Floats) -> int:
    """Add a slot's table to the arena, and return its place."""
    slot, variable, values = plan.slots[index], plan.variables[index >> 1], work.values
    before = variable.before if index & 1 else 0
    rows, place = plan.variables[before].size if before else 1, work.counts[ARENA_TOP]
    work.counts[ARENA_TOP] += variable.size * rows
    choice, stride, label_stride = work.choices[index >> 1], 0, 0
    if before and variable.transition:
        score = plan.scores[variable.transition - 1]
        stride, label_stride = score.stride, score.second_stride
    for label in range(variable.size):
        values[index >> 1] = variable.lower + label
        for row in range(rows):
            if before:
                values[before] = plan.variables[before].lower + row
            start, stop = slot.first_gate, slot.last_gate
            evaluate(plan.gates, plan.edges, plan.tables, values, plan.lists, start, stop)
            cost = 0.0
            if before and variable.transition:
                cost = choice.transition_weight * data[choice.transitions + row * stride + label * label_stride]
            for number in range(slot.first_term, slot.last_term):
                term = plan.terms[number]
                gate, weight = plan.gates[term.gate], work.weights[number]
                # A truth value counts from its better side, so that a large penalty that is not paid costs no digits.
                if (gate.integer and gate.lower >= 0 and gate.upper <= 1) or abs(weight) == np.inf:
                    cost += excess(plan.gates, term.gate, weight, values[term.gate])
                else:
                    cost += weight * values[term.gate]
            work.arena[place + label * rows + row] = cost
    return place


@inner_kernel
def slot_table(plan: Plan, work: Workspace, index: int, data: Floats) -> int:
    """The place of a slot's table. Slots that are alike and read the same data share one."""
    slot, memo = plan.slots[index], work.memo
    key = slot.key ^ work.counts[TABLES_KEY]
    if index & 1 and plan.variables[index >> 1].transition:
        choice = work.choices[index >> 1]
        key = mixed(mixed(key, choice.transitions + 0.0), choice.transition_weight)
    for place in range(slot.last_gate, slot.last_datum):
        value = work.values[plan.lists[place]]
        if value:
            key = mixed(mixed(key, place - slot.last_gate + 0.0), value)
    entry = key & (len(memo) - 2)
    while memo[entry + 1] and memo[entry] != key:
        entry = (entry + 2) & (len(memo) - 2)
    if not memo[entry + 1]:
        memo[entry], memo[entry + 1] = key, 1 + _tabulate(plan, work, index, data)
        work.counts[MEMO_SIZE] += 1
    return memo[entry + 1] - 1


@inner_kernel
def _look_ahead(table: Floats, later: Floats, ahead: Floats) -> None:
    """``ahead[a] = min(table[b, a] + later[b])``."""
    rows = len(ahead)
    for row in range(rows):
        ahead[row] = np.inf
    for label in range(len(later)):
        rest = later[label]
        for row in range(rows):
            cost = table[label * rows + row] + rest
            ahead[row] = (cost if cost < ahead[row] else ahead[row]) + 0.0  # or LLVM makes it a slow masked store


@inner_kernel
def solve_chains(plan: Plan, work: Workspace, data: Floats) -> int:
    """Choose each variable's label, and return a status. ``work.suffix`` comes with the costs of the scores."""
    variables, slots, choices, suffix, arena = plan.variables, plan.slots, work.choices, work.suffix, work.arena
    for index in range(len(variables) - 1, 0, -1):
        variable = variables[index]
        if work.halt[0]:
            return UNFINISHED
        if not variable.size:
            continue
        costs = suffix[variable.offset : variable.offset + variable.size]
        if slots[2 * index].last_term > slots[2 * index].first_term:
            table = arena[slot_table(plan, work, 2 * index, data) :]
            for label in range(len(costs)):
                costs[label] += table[label]
        if variable.after:
            later, ahead = variables[variable.after], work.ahead[variable.offset : variable.offset + variable.size]
            choices[variable.after].link = link = slot_table(plan, work, 2 * variable.after + 1, data)
            _look_ahead(arena[link:], suffix[later.offset : later.offset + later.size], ahead)
            for label in range(len(costs)):
                costs[label] += ahead[label]
        least = np.inf
        for label in range(len(costs)):
            least = costs[label] if costs[label] < least else least
        if least == np.inf:
            return INFEASIBLE
        for label in range(len(costs)):
            costs[label] -= least
    for index in range(1, len(variables)):
        variable, least, best = variables[index], np.inf, 0
        costs, rows = suffix[variable.offset : variable.offset + variable.size], variables[variable.before].size
        table = arena[
            choices[index].link + choices[variable.before].label if variable.before and variable.size else 0 :
        ]
        for label in range(len(costs)):
            cost = costs[label] + table[label * rows] if variable.before else costs[label]
            if cost < least:
                least, best = cost, label
        choices[index].label = best
    return SOLVED
