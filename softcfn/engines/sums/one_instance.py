"""The sum for one instance of a template: weighing its data, summing its parts, and counting the result."""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.binding import bind_scores, largest_gain, read_inputs
from softcfn.engines.exact.chains import slot_table
from softcfn.engines.exact.layout import ARENA_TOP, CONSTANT_SLOT, WIDE_SLOT, Plan, Workspace
from softcfn.engines.exact.rounds import evaluate_slot, weigh_terms
from softcfn.engines.sums.base_sums import absorb_chain, sum_base
from softcfn.engines.sums.forward_backward import backward, forward
from softcfn.engines.sums.gradients import credit_entries, credit_slot, credit_terms, is_credited
from softcfn.engines.sums.layout import (
    INVALID,
    OUT_OF_RANGE,
    PENDING,
    SUMMED,
    Bases,
    Instance,
    Room,
    Trellis,
)
from softcfn.engines.sums.tuning import MASK, NEGLIGIBLE
from softcfn.engines.sums.weights import fill, shift_to_zero, weigh
from softcfn.gates.kinds import Floats, Ints, Records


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
def sum_parts(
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
def sum_instance(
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
            total += sum_parts(plan, work, parts, room, instance, (in_logs, False))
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
