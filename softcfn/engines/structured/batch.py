"""Solving many instances of structured templates, in a loop that runs without the interpreter."""

from typing import Any

import numpy as np

from softcfn._support.jit import allocating_inner_kernel, inner_kernel, kernel
from softcfn.compiler.parameters import TERM
from softcfn.engines.exact.batch import OUT_OF_RANGE, Answers
from softcfn.engines.exact.binding import INPUT, read_inputs
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED, UNFINISHED
from softcfn.engines.exact.pointers import array_at
from softcfn.engines.structured.layout import (
    BASE,
    ENTRY,
    ITEM,
    NODE,
    OPTION_COST,
    RUN,
    SAVED,
    STATE,
    TALLY,
    Plan,
    Workspace,
)
from softcfn.engines.structured.options import price_rows
from softcfn.engines.structured.search import search
from softcfn.engines.structured.terms import bind
from softcfn.engines.structured.tuning import (
    ENTRIES_PER_NODE,
    LARGE_COST,
    LARGE_MASK,
    LONG_WORK,
    SAVED_MULTIPLIERS_PER_NODE,
)
from softcfn.gates.kinds import EDGE, GATE, Floats, Ints

# A template's header has the address and the length of each array of its plan, and then these.
_VALUES, _OPTIONS, _ROWS, _SCRATCH, _EFFORT, _ALLOWANCE, _PIECES = (2 * len(Plan._fields) + place for place in range(7))
_GATES, _EDGES, _ITEMS, _LAZY_TERMS, _OUTPUTS, _KEYS = (
    2 * Plan._fields.index(name) + 1 for name in ("gates", "edges", "items", "lazy_terms", "outputs", "keys")
)


@allocating_inner_kernel
def _plan_at(header: Ints) -> Plan:
    return Plan(
        array_at(header[0], header[1], GATE),
        array_at(header[2], header[3], EDGE),
        array_at(header[4], header[5], np.float64),
        array_at(header[6], header[7], INPUT),
        array_at(header[8], header[9], np.int64),
        array_at(header[10], header[11], ITEM),
        array_at(header[12], header[13], BASE),
        array_at(header[14], header[15], RUN),
        array_at(header[16], header[17], OPTION_COST),
        array_at(header[18], header[19], TERM),
        array_at(header[20], header[21], TERM),
        array_at(header[22], header[23], np.int64),
        array_at(header[24], header[25], np.int64),
        array_at(header[26], header[27], np.int64),
        array_at(header[28], header[29], np.int64),
        array_at(header[30], header[31], np.int64),
        array_at(header[32], header[33], np.int64),
        array_at(header[34], header[35], np.int64),
        array_at(header[36], header[37], np.int64),
        array_at(header[38], header[39], np.int64),
    )


@allocating_inner_kernel
def _new_workspace(most: Ints, wanted: int, nodes: int, halt: Ints) -> Workspace:
    """Room for any template whose header is at most ``most``."""
    gates, options, rows = most[_GATES], most[_OPTIONS], most[_ROWS]
    return Workspace(
        np.empty(1, TALLY),
        halt,
        np.empty(most[_VALUES], np.float64),
        np.empty(most[_LAZY_TERMS], np.float64),
        np.empty(most[_LAZY_TERMS], np.int64),
        np.empty(options, np.float64),
        np.empty(options, np.float64),
        np.empty(rows, np.float64),
        np.empty(rows, np.int64),
        np.empty(rows, np.int64),
        np.empty(2 * rows, np.int64),
        np.empty(most[_ITEMS], np.int64),
        np.empty(most[_SCRATCH], np.float64),
        np.empty(most[_SCRATCH], np.int64),
        np.empty(gates, STATE),
        np.empty(gates, np.int64),
        np.empty(gates, np.int64),
        np.empty(5 * options + gates + ENTRIES_PER_NODE * nodes, ENTRY),
        np.empty(gates, np.int64),
        np.empty(2 * gates + most[_EDGES], np.int64),
        np.empty(nodes, NODE),
        np.empty(nodes, np.int64),
        np.empty(SAVED_MULTIPLIERS_PER_NODE * nodes, SAVED),
        np.empty(wanted * (most[_OUTPUTS] + most[_KEYS]), np.int64),
        np.empty(wanted, np.float64),
        np.empty(wanted, np.int64),
    )


@inner_kernel
def _clear(work: Workspace) -> None:
    work.tally[0].spent, work.tally[0].changed, work.tally[0].stamp = 0.0, 0, 0
    for option in range(len(work.extra)):
        work.extra[option] = 0.0
    for row in range(len(work.is_changed)):
        work.is_changed[row] = 0
    for gate in range(len(work.stamps)):
        work.stamps[gate] = 0


@inner_kernel
def _solve(
    plan: Plan, pieces: int, work: Workspace, data: Floats, starts: Ints, mask: float, limit: float, codes: Ints
) -> int:
    """Solve one instance, and write its answers into ``codes``, one after another. Returns a status."""
    tally, status = work.tally[0], UNFINISHED
    for entry in range(len(plan.tables)):
        work.values[len(plan.gates) + entry] = plan.tables[entry]
    if not read_inputs(plan.inputs, data, starts, work.values):
        return OUT_OF_RANGE
    while True:
        bind(plan, work, data, starts, mask, pieces)
        if not tally.is_invalid:
            status = INFEASIBLE if tally.fixed == np.inf else search(plan, work, limit)
        price_rows(plan, work, True)
        # An answer that pays a mask costs at least three quarters of it, if no other cost is far below zero.
        cost = work.pool_costs[0] if status == SOLVED else np.inf
        is_sure = not tally.is_invalid and not (tally.is_masked and (tally.is_immodest or cost > mask / 2))
        if is_sure and (mask != LARGE_MASK or abs(cost) >= LARGE_COST):
            break
        if mask >= LARGE_MASK:
            tally.found, tally.bound = 0, -np.inf
            return UNFINISHED
        mask = LARGE_MASK
    keys, count = len(plan.keys), len(plan.outputs)
    for answer in range(tally.found):
        for index in range(count):
            codes[answer * count + index] = work.pool[answer * (keys + count) + keys + index]
    return status


@kernel
def solve_range(
    instances: tuple[Any, ...], results: tuple[Any, ...], options: tuple[Any, ...], first: int, last: int
) -> tuple[int, int, float]:
    """As ``exact.batch.solve_range``. The options are a mask's size, the work, the nodes, k, and a flag to halt at.

    Also returns the last instance's number of answers and its lower bound.
    """
    (order, rows, headers, data, starts), answers = instances, Answers(*results)
    mask, limit, nodes, wanted, halt = options
    most = np.empty(headers.shape[1], np.int64)
    for column in range(headers.shape[1]):
        most[column] = 0
        for row in range(rows[first], rows[last - 1] + 1):
            most[column] = max(most[column], headers[row, column])
    work = _new_workspace(most, wanted, nodes, halt)
    _clear(work)
    tally = work.tally[0]
    while first < last and tally.spent <= LONG_WORK:
        instance, header, first = order[first], headers[rows[first]], first + 1
        tally.found, tally.bound = 0, -np.inf
        if header[_EFFORT] > max(limit, LONG_WORK):
            continue
        codes, allowed = answers.codes[answers.offsets[instance] :], min(limit, wanted * header[_ALLOWANCE])
        plan, pieces = _plan_at(header), header[_PIECES]
        answers.statuses[instance] = _solve(plan, pieces, work, data, starts[instance], mask, allowed, codes)
        answers.totals[instance, 1], answers.searched[instance] = work.pool_costs[0], tally.active > 0
    return first, tally.found, tally.bound
