"""Sums for many instances of templates, in a loop that runs without the interpreter."""

import math
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import allocating_inner_kernel, inner_kernel, kernel
from softcfn.engines.exact.batch import plan_at
from softcfn.engines.exact.binding import INPUT, bind_scores, largest_gain, read_inputs
from softcfn.engines.exact.chains import slot_table
from softcfn.engines.exact.layout import ARENA_TOP, CONSTANT_SLOT, MEMO_SIZE, TABLES_KEY, WIDE_SLOT, Plan, Workspace
from softcfn.engines.exact.pointers import array_at
from softcfn.engines.exact.rounds import evaluate_slot, forget_tables, new_workspace, weigh_terms
from softcfn.engines.exact.tuning import SPARE_CELLS, SPARE_SLOTS
from softcfn.engines.sums.base_sums import absorb_chain, sum_base
from softcfn.engines.sums.forward_backward import backward, forward
from softcfn.engines.sums.gradients import credit_entries, credit_slot, credit_terms, is_credited
from softcfn.engines.sums.layout import (
    ARC,
    BASE,
    CHARGE,
    GENERATOR,
    INVALID,
    OPERAND,
    OUT_OF_RANGE,
    PENDING,
    RULE,
    STEP,
    SUMMED,
    Bases,
    Instance,
    Room,
    Trellis,
)
from softcfn.engines.sums.tuning import LONG_WORK, MASK, NEGLIGIBLE
from softcfn.engines.sums.vectors import LANES
from softcfn.engines.sums.weights import fill, shift_to_zero, weigh
from softcfn.gates.kinds import Floats, Ints, Records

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


@inner_kernel
def _fixed_cost(plan: Plan, work: Workspace, room: Room) -> float:
    """What the terms over no variable cost, and what the local slots' tables leave out."""
    total = 0.0
    for index in range(len(plan.terms)):
        term, weight, amount = plan.terms[index], work.weights[index], 0.0
        gate, room.expected[index] = plan.gates[term.gate], 0.0
        if index < plan.slots[CONSTANT_SLOT].last_term:
            room.expected[index] = amount = work.values[term.gate] - term.origin
        elif index >= plan.slots[WIDE_SLOT].last_term and abs(weight) < np.inf:
            is_truth = gate.integer and gate.lower >= 0 and gate.upper <= 1
            amount = ((gate.lower if weight > 0 else gate.upper) if is_truth else 0.0) - term.origin
        total += weight * amount if amount else 0.0
    return total


@inner_kernel
def _weigh_chains(plan: Plan, work: Workspace, room: Room, data: Floats, given: Ints, in_logs: bool) -> float:
    """Turn the scores' costs and the local terms into weights. Returns the cost that these are relative to."""
    total = 0.0
    for index in range(1, len(plan.variables)):
        variable = plan.variables[index]
        costs, size = room.emissions[variable.offset : variable.offset + variable.size], variable.size
        for slot in range(2 * index, 2 * index + 1 + (variable.before > 0)):
            if not slot & 1 and plan.slots[slot].last_term == plan.slots[slot].first_term:
                continue
            top = work.counts[ARENA_TOP]
            link = slot_table(plan, work, slot, data)
            if not slot & 1:
                for label in range(size):
                    costs[label] += work.arena[link + label]
                continue
            if link >= top:
                rows = plan.variables[variable.before].size
                table = work.arena[link : link + rows * size]
                room.offsets[link] = shift_to_zero(table)
                weigh(table, in_logs)
                for row in range(rows):
                    for label in range(size):
                        room.transitions[link + row * size + label] = table[label * rows + row]
            work.choices[index].link, total = link, total + room.offsets[link]
        for label in range(size if index <= len(given) and given[index - 1] >= 0 else 0):
            costs[label] = costs[label] if label == given[index - 1] else np.inf
        total += shift_to_zero(costs)
    weigh(room.emissions[: plan.variables[0].offset], in_logs)
    return total


@inner_kernel
def _sum_parts(
    plan: Plan, work: Workspace, parts: tuple[Trellis, Bases], room: Room, instance: Instance, mode: tuple[bool, bool]
) -> float:
    """The log of the total weight of the bases and the trellis, with their marginals or a sample; NaN if in doubt.

    The trellis has the chains of the bases' variables too. There each such variable gets the weights that give it the
    base's marginals, and the chain a total weight of 1.
    """
    (trellis, bases), (in_logs, is_sampling), total, has_chains = parts, mode, 0.0, False
    for index in range(len(bases.bases)):
        total += sum_base(plan, bases, bases.bases[index], room, in_logs, is_sampling)
    if not total > -np.inf:
        return total
    for index in range(len(bases.operands)):
        variable = plan.variables[bases.operands[index].variable]
        for label in range(
            variable.offset, variable.offset + (variable.size if variable.before or variable.after else 0)
        ):
            chance, message, has_chains = room.marginals[label], 0.0 if is_sampling else work.ahead[label], True
            work.ahead[label] = room.emissions[label]
            room.emissions[label] = math.log(chance) - message if chance else -np.inf
    if has_chains or not is_sampling:
        total += backward(plan, work, trellis, room, in_logs)
    if total == -np.inf:
        return total
    doubt = forward(plan, work, trellis, room, instance, in_logs, is_sampling)
    for index in range(len(bases.operands)):
        variable = plan.variables[bases.operands[index].variable]
        for label in range(
            variable.offset, variable.offset + (variable.size if variable.before or variable.after else 0)
        ):
            room.emissions[label] = work.ahead[label]
    for label in range(plan.variables[0].offset if doubt else 0):
        room.marginals[label] = room.marginals[label] if room.marginals[label] > doubt else 0.0
    return total if doubt < NEGLIGIBLE else np.nan


@inner_kernel
def _credit_variables(plan: Plan, work: Workspace, room: Room, instance: Instance) -> None:
    for index in range(1, len(plan.variables)):
        if plan.slots[2 * index].last_term > plan.slots[2 * index].first_term:
            credit_slot(plan, work, room, instance, 2 * index, room.marginals[plan.variables[index].offset :])
    for index in range(len(plan.scores)):
        score, variable = plan.scores[index], plan.variables[plan.scores[index].first]
        if not score.second and is_credited(score, instance):
            marginals = room.marginals[variable.offset : variable.offset + variable.size]
            credit_entries(score, int(variable.lower), 1, marginals, work.values, room.adjoints, instance)


@inner_kernel
def _count_assignment(
    plan: Plan, work: Workspace, room: Room, instance: Instance, given: Ints, marginals: Floats, times: float
) -> float:
    """Count one assignment so many times, which needs no trellis. Returns its log-weight; NaN if it is incomplete."""
    values, total, offset = work.values, 0.0, 0
    for index in range(1, len(plan.variables)):
        if index > len(given) or given[index - 1] < 0:
            return np.nan
        values[index] = plan.gates[index].lower + given[index - 1]
        if offset + given[index - 1] < len(marginals):
            marginals[offset + given[index - 1]] += times
        offset += int(plan.gates[index].upper - plan.gates[index].lower) + 1
    evaluate_slot(plan, values, WIDE_SLOT)
    for index in range(len(plan.terms)):
        amount = values[plan.terms[index].gate] - plan.terms[index].origin
        room.expected[index] += times * amount
        total -= work.weights[index] * amount if amount else 0.0
    chance = room.pairs[:1]
    chance[0] = times
    for index in range(len(plan.scores)):
        score = plan.scores[index]
        if instance.starts[score.source] >= 0:
            place = score.stride * int(values[score.first]) + score.second_stride * int(values[score.second])
            weight = score.weight * instance.scales[score.group] * (values[score.factor] if score.factor else 1.0)
            total -= weight * instance.data[instance.starts[score.source] + score.index + place]
            if is_credited(score, instance):
                credit_entries(score, place, 1, chance, values, room.adjoints, instance)
    return total


@inner_kernel
def _sum_instance(
    plan: Plan,
    inputs: Records,
    parts: tuple[Trellis, Bases],
    work: Workspace,
    room: Room,
    instance: Instance,
    codes: tuple[Ints, Ints],
    marginals: Floats,
    in_logs: bool,
) -> tuple[int, float]:
    """A status, and the log-partition; NaN if it must be found in logs."""
    if not read_inputs(inputs, instance.data, instance.starts, work.values):
        return OUT_OF_RANGE, 0.0
    weigh_terms(plan, work, instance.scales)
    if (
        max(largest_gain(plan, work), bind_scores(plan, work, instance.data, instance.starts, instance.scales))
        == np.inf
    ):
        return INVALID, 0.0
    fill(room.adjoints[: len(plan.gates)], 0.0)
    status, operands, (given, observed) = SUMMED, parts[1].operands, codes
    if not len(parts[0].steps):
        fill(room.expected[: len(plan.terms)], 0.0)
        total = _count_assignment(plan, work, room, instance, given, marginals, 1.0)
        status = SUMMED if total == total and not len(operands) else PENDING
        total = total if status == SUMMED else -np.inf
    else:
        total = -_fixed_cost(plan, work, room) - _weigh_chains(plan, work, room, instance.data, given, in_logs)
        fill(room.rows[: len(room.rows) // 3], 0.0 if in_logs else 1.0)
        for index in range(len(operands)):
            variable = plan.variables[operands[index].variable]
            if variable.before or variable.after:
                absorb_chain(plan, work, room, operands[index].variable)
        if total > -np.inf:
            total += _sum_parts(plan, work, parts, room, instance, (in_logs, False))
        if total > -np.inf:
            _credit_variables(plan, work, room, instance)
            for label in range(len(marginals)):
                marginals[label] = room.marginals[label]
    if total > -np.inf and len(observed):
        total = (
            total - _count_assignment(plan, work, room, instance, observed, marginals, -1.0)
            if total > -MASK
            else np.nan
        )
    if total > -np.inf:
        credit_terms(plan, inputs, work.values, room.expected, room.adjoints, instance)
    else:
        fill(marginals, 0.0)
        fill(instance.gradient, 0.0)
        fill(instance.totals, 0.0)
    return status, total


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
            status, total = _sum_instance(plan, inputs, parts, work, room, instance, codes, marginals, in_logs)
            sums.statuses[number], sums.log_partitions[number] = (
                PENDING if count and not header[_TRELLIS + 1] else status,
                total,
            )
            if total == total:
                break
        for sample in range(count if sums.statuses[number] == SUMMED and sums.log_partitions[number] > -np.inf else 0):
            if not sample:
                room.generator[0].random = sums.seeds[number]
            _sum_parts(plan, work, parts, room, instance, (True, True))
            _write_sample(plan, room.marginals, sums.samples[sample * width + begin : sample * width + end])
    return last
