"""Solving a plan: the chains first, then rounds that track only the wide terms that the best answer so far breaks.

Leaving a term out prices it at its least. So an answer that has every untracked term at its least is optimal.
Tracked terms join chains into *blocks*, and a round searches only the blocks that gained a term.
"""

import numpy as np

from softcfn._support.jit import allocating_inner_kernel, inner_kernel
from softcfn.compiler.parameters import HARD
from softcfn.engines.exact.chains import solve_chains
from softcfn.engines.exact.graph import collect, evaluate, excess, join, join_operands, root_of
from softcfn.engines.exact.layout import (
    ARENA_TOP,
    CHOICE,
    CONSTANT_SLOT,
    COUNTS,
    INFEASIBLE,
    MARK,
    MEMO_SIZE,
    SEARCHES,
    SOLVED,
    SPENT,
    STAMP,
    TABLES_KEY,
    UNFINISHED,
    WIDE_SLOT,
    Plan,
    Workspace,
)
from softcfn.engines.exact.schedule import INSTRUCTION, order_variables, time_gates, write_program
from softcfn.engines.exact.search import ENTRY, NODE, OUT_OF_ROOM, OUT_OF_WORK, search
from softcfn.engines.exact.tuning import (
    FIRST_NODES,
    MOST_NUMBERS,
    NODE_GROWTH,
    WIDEST_EXCESS,
    WORK_PER_WRITTEN_INSTRUCTION,
)
from softcfn.gates.kinds import Floats, Ints

_NEW = 2  # in Workspace.active


@allocating_inner_kernel
def new_workspace(gates: int, variables: int, terms: int, labels: int, room: int, slots: int, halt: Ints) -> Workspace:
    """Room for plans of at most these sizes, whose tables take ``room`` numbers and ``slots`` entries of the memo."""
    entries = 8
    while entries < 4 * slots:
        entries *= 2
    work = Workspace(
        np.empty(gates, np.float64),
        np.empty(gates, MARK),
        np.empty(variables, CHOICE),
        np.empty(labels, np.float64),
        np.empty(labels, np.float64),
        np.empty(room, np.float64),
        np.empty(entries, np.int64),
        np.empty(gates, np.int64),
        np.empty(terms, np.float64),
        np.empty(terms, np.int64),
        np.empty(terms, np.int64),
        np.empty(COUNTS, np.int64),
        halt,
    )
    for gate in range(gates):
        work.marks[gate].stamp = 0
    work.values[0], work.counts[STAMP], work.counts[TABLES_KEY], work.counts[SPENT] = 0.0, 0, 0, 0
    forget_tables(work)
    return work


@inner_kernel
def forget_tables(work: Workspace) -> None:
    for entry in range(len(work.memo)):
        work.memo[entry] = 0
    work.counts[ARENA_TOP], work.counts[MEMO_SIZE] = 0, 0


@inner_kernel
def evaluate_slot(plan: Plan, values: Floats, index: int) -> None:
    start, stop = plan.slots[index].first_gate, plan.slots[index].last_gate
    evaluate(plan.gates, plan.edges, plan.tables, values, plan.lists, start, stop)


@inner_kernel
def weigh_terms(plan: Plan, work: Workspace, scales: Floats) -> None:
    """Evaluate the gates that depend on parameters alone, and each term's weight. Zero times infinity is zero."""
    evaluate_slot(plan, work.values, CONSTANT_SLOT)
    for index in range(len(plan.terms)):
        term = plan.terms[index]
        scale, factor = scales[term.group], work.values[term.factor] if term.factor else 1.0
        work.weights[index] = term.weight * scale * factor if scale and factor else 0.0


@inner_kernel
def add_totals(plan: Plan, work: Workspace, totals: Floats) -> float:
    """Add each group's unscaled cost, and to the hard group each infinite cost. Returns the largest finite one paid."""
    largest = 0.0
    for index in range(len(plan.terms)):
        term = plan.terms[index]
        amount = work.values[term.gate] - term.origin
        if amount:
            cost = amount * term.weight * (work.values[term.factor] if term.factor else 1.0)
            if abs(cost) < np.inf:
                totals[term.group] += cost
            if abs(work.weights[index]) == np.inf:
                totals[HARD] += 1
            else:
                largest = max(largest, abs(amount * work.weights[index]))
    return largest


@inner_kernel
def _track_broken(plan: Plan, work: Workspace, labels: Ints) -> bool:
    """Evaluate an answer, and track the families of the wide terms that it leaves above their least."""
    values, marks, wide = work.values, work.marks, plan.slots[WIDE_SLOT]
    for index in range(1, len(plan.variables)):
        values[index] = plan.variables[index].lower + labels[index]
    evaluate_slot(plan, values, WIDE_SLOT)
    work.counts[STAMP] += 1
    broken = False
    for index in range(wide.first_term, wide.last_term):
        term = plan.terms[index]
        weight, value = work.weights[index], values[term.gate]
        above = excess(plan.gates, term.gate, weight, value)
        part = work.choices[plan.variables[plan.scopes[term.gate].first].part]
        if above > 0 and part.allowance > 0:
            if not work.active[index]:
                marks[term.family].stamp, broken = work.counts[STAMP], True
            elif above > WIDEST_EXCESS * abs(weight) * max(abs(value), 1.0 * plan.gates[term.gate].integer):
                part.allowance = 0.0
    for index in range(wide.first_term, wide.last_term if broken else 0):
        term = plan.terms[index]
        if marks[term.family].stamp == work.counts[STAMP] and not work.active[index] and work.weights[index]:
            work.active[index] = _NEW
    return broken


@inner_kernel
def _form_blocks(plan: Plan, work: Workspace, everything: bool) -> None:
    """Join the chains of the new terms, list each block's terms at its root, and flag the blocks to search."""
    marks, choices, wide = work.marks, work.choices, plan.slots[WIDE_SLOT]
    work.counts[STAMP] += 1
    count = 0
    for index in range(wide.first_term, wide.last_term):
        if work.active[index] == _NEW:
            gate = plan.terms[index].gate
            count = collect(plan.gates, plan.edges, plan.scopes, marks, gate, work.counts[STAMP], work.cone, count)
    for place in range(count):
        join_operands(plan.gates, plan.edges, plan.scopes, marks, work.cone[place])
    for index in range(1, len(plan.variables)):
        choices[index].first_term, choices[index].dirty = -1, everything and index == 1
        if everything:
            join(marks, 1, index)
    for index in range(wide.last_term - 1, wide.first_term - 1, -1):
        if work.active[index]:
            block = choices[root_of(marks, plan.scopes[plan.terms[index].gate].first)]
            block.dirty |= work.active[index] == _NEW
            work.following[index], block.first_term, work.active[index] = block.first_term, index, 1


@allocating_inner_kernel
def _search_block(plan: Plan, work: Workspace, root: int, slack: float, found: Ints) -> int:
    """Search one block at its part's expense. Returns the number of labellings found, or OUT_OF_WORK."""
    part, first_term = work.choices[plan.variables[root].part], work.choices[root].first_term
    order = np.empty(len(plan.variables), np.int64)
    count, steps = order_variables(plan, work, first_term, len(found) > 1, order)
    size, reads = time_gates(plan, work, first_term, count)
    weight = max(1.0, reads / (size + 1))  # of an instruction
    part.allowance -= WORK_PER_WRITTEN_INSTRUCTION * size
    if part.allowance <= 0 or size > MOST_NUMBERS // 4:
        return OUT_OF_WORK
    program, ends = np.empty(size + 1, INSTRUCTION), np.empty(2 * steps, np.int64)
    write_program(plan, work, first_term, count, program, ends, np.empty(2 * steps, np.float64))
    width, nodes, result = 1, FIRST_NODES, OUT_OF_ROOM
    for step in range(steps):
        width = max(width, 1 + ends[2 * step + 1] - ends[2 * step])
    while result == OUT_OF_ROOM and nodes * (width + 10) <= MOST_NUMBERS:
        states, buckets = np.empty(nodes * width, np.float64), np.empty(nodes, np.int64)
        room = np.empty(nodes, NODE), np.empty(2 * nodes, ENTRY), states, buckets
        result, left = search(plan, work, (order[:steps], program, ends), room, part.allowance / weight, slack, found)
        part.allowance = weight * left if result < 0 else max(weight * left, 1.0)
        nodes *= NODE_GROWTH
        while nodes * (width + 10) > MOST_NUMBERS and nodes > 2 * len(buckets):
            nodes //= 2
    return result if result >= 0 else OUT_OF_WORK


@inner_kernel
def _least_cost(plan: Plan, work: Workspace) -> float:
    """The cost of the evaluated answer, with each wide term at its least."""
    cost, wide = 0.0, plan.slots[WIDE_SLOT]
    for index in range(len(plan.terms)):
        term, weight = plan.terms[index], work.weights[index]
        value, gate = work.values[term.gate], plan.gates[term.gate]
        if wide.first_term <= index < wide.last_term:
            value = gate.lower if weight > 0 else gate.upper
        if weight and abs(weight) < np.inf:
            cost += weight * (value - term.origin)
    return cost


@allocating_inner_kernel
def solve_plan(plan: Plan, work: Workspace, data: Floats, limit: float, ceiling: float, found: Ints) -> tuple[int, int]:
    """Fill the rows of ``found`` with the best labellings, by variable. Returns the status and the number of rows.

    The caller has called ``weigh_terms`` and put the scores' costs into ``work.suffix``, and finds the last row
    evaluated. ``limit`` caps the work of all parts together. An unfinished part is left no allowance. A
    plan without scores may have a finite ``ceiling``: labellings that cost more may then count as infeasible.
    """
    variables, choices, everything = plan.variables, work.choices, len(found) > 1
    work.counts[SEARCHES] = 0
    for index in range(plan.slots[WIDE_SLOT].first_term, plan.slots[WIDE_SLOT].last_term):
        work.active[index] = 0
    for index in range(plan.slots[CONSTANT_SLOT].last_term):
        term = plan.terms[index]
        if abs(work.weights[index]) == np.inf and work.values[term.gate] != term.origin:
            return INFEASIBLE, 0
    status = solve_chains(plan, work, data)
    if status != SOLVED:
        return status, 0
    for index in range(1, len(variables)):
        found[0, index], work.marks[index].root = choices[index].label, variables[index].head
        choices[index].allowance = variables[index].allowance
        if everything and not variables[index].size:
            return UNFINISHED, 0
    if everything:
        choices[1].allowance *= len(found)
    rows, again, slack = 1, everything, np.inf
    while True:
        for row in range(rows):
            again |= _track_broken(plan, work, found[row])
        if not again:
            break
        if ceiling < slack == np.inf:  # the first round, whose answer is the chains' own
            slack = ceiling - _least_cost(plan, work)
        _form_blocks(plan, work, everything)
        again = False
        limit -= len(plan.gates)
        for root in range(1, len(variables)):
            part = choices[variables[root].part]
            if choices[root].dirty and part.allowance > 0:
                work.counts[SEARCHES] += 1
                part.allowance = allowed = min(part.allowance - (len(plan.gates) if root == 1 else 0), limit)
                result = _search_block(plan, work, root, slack, found)
                limit -= allowed - part.allowance
                work.counts[SPENT] += int(allowed - part.allowance)
                if result == 0:
                    return INFEASIBLE, 0
                if result > 0:
                    rows = result
                elif everything:
                    return UNFINISHED, 0
                else:
                    part.allowance = 0.0
    for index in range(1, len(variables)):
        if choices[variables[index].part].allowance <= 0:
            return UNFINISHED, rows
    return SOLVED, rows
