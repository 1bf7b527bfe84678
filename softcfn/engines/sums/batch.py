"""Sums for many instances of templates, in a loop that runs without the interpreter."""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import allocating_inner_kernel, inner_kernel, kernel
from softcfn.engines.exact.batch import plan_at
from softcfn.engines.exact.binding import INPUT
from softcfn.engines.exact.layout import ARENA_TOP, MEMO_SIZE, TABLES_KEY, Plan, Workspace
from softcfn.engines.exact.pointers import array_at
from softcfn.engines.exact.rounds import forget_tables, new_workspace
from softcfn.engines.exact.tuning import SPARE_CELLS, SPARE_SLOTS
from softcfn.engines.sums.layout import (
    ARC,
    BASE,
    CHARGE,
    GENERATOR,
    OPERAND,
    PENDING,
    RULE,
    STEP,
    SUMMED,
    Bases,
    Instance,
    Room,
    Trellis,
)
from softcfn.engines.sums.one_instance import sum_instance, sum_parts
from softcfn.engines.sums.tuning import LONG_WORK
from softcfn.engines.sums.vectors import LANES
from softcfn.gates.kinds import Floats, Ints

# A header has the address and the length of each array of the plan, the inputs, the trellis and the bases, and then
# these. Those from LABELS on, and the lengths, are sizes that the room must have.
_INPUTS, _TRELLIS, _BASES = 18, 20, 28
TABLES, NEEDS_LOGS, EFFORT, LABELS, ROOM, PAIRS, ROW, CELLS, HEADER_SIZE = range(36, 45)
_GATES, _TERMS, _VARIABLES = 1, 9, 13


class Sums(NamedTuple):
    """Questions about a batch, and the answers. Instance ``i`` has the part ``x[x_offsets[i]:x_offsets[i + 1]]``."""

    statuses: Ints
    log_partitions: Floats
    marginal_offsets: Ints
    marginals: Floats  # per value of each of its first variables
    code_offsets: Ints
    given: Ints  # per variable, its value less its lower bound, or -1 if it is free; or empty
    samples: Ints  # in the form of ``given``, one after the other
    seeds: Ints  # empty unless samples are wanted
    gradient_offsets: Ints
    gradient: Floats  # it starts at zero, and so do the totals
    gradient_starts: Ints  # by instance and source: where it begins in the instance's part, or -1
    totals: Floats  # by instance and group
    first_group: int  # the first whose totals are wanted
    observed: Ints  # in the form of ``given``; if there are any, what holds for them is subtracted from each answer


@allocating_inner_kernel
def _parts_at(header: Ints) -> tuple[Trellis, Bases]:
    trellis = Trellis(
        array_at(header[_TRELLIS], header[_TRELLIS + 1], STEP),
        array_at(header[_TRELLIS + 2], header[_TRELLIS + 3], ARC),
        array_at(header[_TRELLIS + 4], header[_TRELLIS + 5], CHARGE),
        array_at(header[_TRELLIS + 6], header[_TRELLIS + 7], np.bool_),
    )
    return trellis, Bases(
        array_at(header[_BASES], header[_BASES + 1], BASE),
        array_at(header[_BASES + 2], header[_BASES + 3], OPERAND),
        array_at(header[_BASES + 4], header[_BASES + 5], np.int64),
        array_at(header[_BASES + 6], header[_BASES + 7], RULE),
    )


@allocating_inner_kernel
def _new_room(sizes: Ints, work: Workspace) -> Room:
    cells = np.empty(sizes[CELLS] + LANES, np.float64)
    return Room(
        work.suffix,
        np.empty(sizes[LABELS], np.float64),
        np.empty(len(work.arena), np.float64),
        np.empty(len(work.arena), np.float64),
        np.empty(sizes[_TRELLIS + 7], np.float64),
        np.empty(sizes[_TRELLIS + 7], np.float64),
        np.empty(sizes[_TRELLIS + 3] + LANES, np.float64),
        np.empty(sizes[_TRELLIS + 1], np.float64),
        np.empty(sizes[PAIRS], np.float64),
        np.empty(3 * (sizes[ROW] + 2 * LANES), np.float64),
        np.empty(sizes[_TERMS], np.float64),
        np.empty(sizes[_GATES], np.float64),
        cells[-(np.int64(cells.ctypes.data) // 8) % LANES :],  # aligned, or each vector would span two cache lines
        np.empty(sizes[CELLS], np.float64),
        np.empty(1, GENERATOR),
    )


@inner_kernel
def _write_sample(plan: Plan, marginals: Floats, codes: Ints) -> None:
    for index in range(len(codes)):
        for label in range(plan.variables[index + 1].size):
            if marginals[plan.variables[index + 1].offset + label]:
                codes[index] = label


@kernel
def sum_range(instances: tuple[Any, ...], results: tuple[Any, ...], scales: Floats, first: int, last: int) -> int:
    """Sum for the instances ``order[first:last]``, which are given as to ``exact.batch.solve_range``.

    Returns after about 0.1 s, with the place in ``order`` to go on from.
    """
    (order, rows, headers, data, starts), sums, sizes = instances, Sums(*results), np.zeros(HEADER_SIZE, np.int64)
    for turn in range(first, last):
        for place in range(HEADER_SIZE):
            sizes[place] = max(sizes[place], headers[rows[turn], place], 1)
    variables, arena = sizes[_VARIABLES], sizes[ROOM] + SPARE_CELLS + LANES
    work = new_workspace(
        sizes[_GATES], variables, sizes[_TERMS], sizes[LABELS], arena, 2 * variables + SPARE_SLOTS, sizes
    )
    room, spent, was_in_logs = _new_room(sizes, work), 0.0, False
    width = sums.code_offsets[len(sums.statuses)]
    count = len(sums.samples) // max(width, 1)
    for turn in range(first, last):
        number, header = order[turn], headers[rows[turn]]
        if spent > LONG_WORK:
            return turn
        if not header[_GATES]:
            continue
        plan, inputs, parts = plan_at(header), array_at(header[_INPUTS], header[_INPUTS + 1], INPUT), _parts_at(header)
        gradient = sums.gradient[sums.gradient_offsets[number] : sums.gradient_offsets[number + 1]]
        instance = Instance(
            data, starts[number], scales, gradient, sums.gradient_starts[number], sums.totals[number], sums.first_group
        )
        marginals = sums.marginals[sums.marginal_offsets[number] : sums.marginal_offsets[number + 1]]
        begin, end = sums.code_offsets[number], sums.code_offsets[number + 1]
        work.counts[TABLES_KEY], spent = header[TABLES], spent + header[EFFORT] * (1.0 + count)
        for attempt in range(header[NEEDS_LOGS] | (count > 0), 2):
            in_logs = attempt > 0
            if in_logs != was_in_logs or work.counts[ARENA_TOP] > SPARE_CELLS or work.counts[MEMO_SIZE] > SPARE_SLOTS:
                forget_tables(work)
            codes, was_in_logs = (sums.given[begin:end], sums.observed[begin:end]), in_logs
            status, total = sum_instance(plan, inputs, parts, work, room, instance, codes, marginals, in_logs)
            sums.statuses[number], sums.log_partitions[number] = (
                PENDING if count and not header[_TRELLIS + 1] else status,
                total,
            )
            if total == total:
                break
        for sample in range(count if sums.statuses[number] == SUMMED and sums.log_partitions[number] > -np.inf else 0):
            if not sample:
                room.generator[0].random = sums.seeds[number]
            sum_parts(plan, work, parts, room, instance, (True, True))
            _write_sample(plan, room.marginals, sums.samples[sample * width + begin : sample * width + end])
    return last
