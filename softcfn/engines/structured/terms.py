"""Bringing an instance's scores and terms into the search: some at once, and the rest once an answer pays for them."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.structured.layout import CONSTANT, Plan, Workspace
from softcfn.engines.structured.minima import least_of
from softcfn.engines.structured.options import charge, evaluate, tabulate, vetted
from softcfn.gates.kinds import Floats, Ints, Records

# The stages of a lazy term. A FOLDED one is part of its item's costs, and an ACTIVE one is relaxed by the search.
_NEGLECTED, _WANTED, _FOLDED, _ACTIVE = range(4)


@inner_kernel
def _weighted(weight: float, factor: int, values: Floats) -> float:
    return weight * values[factor] if factor else weight


@inner_kernel
def _add_scores(tally: Records, costs: Floats, entries: Floats, stride: int, weight: float, is_first: bool) -> None:
    """As ``vetted`` for each, in a form that is vectorised. The first scores replace what the costs were."""
    mask, modest, valid, immodest, masked = tally.mask, tally.modest, 0, 0, 0
    for place in range(len(costs)):
        cost = weight * entries[place * stride]
        valid, immodest = valid + (cost > -mask), immodest + (cost < modest)
        masked += (cost >= mask) & (cost < np.inf)
        costs[place] = (0.0 if is_first else costs[place]) + (np.inf if cost >= mask else cost)
    tally.is_invalid |= valid < len(costs)
    tally.is_immodest |= immodest
    tally.is_masked |= masked


@inner_kernel
def _least_cost(plan: Plan, term: Records, weight: float) -> float:
    amount = (plan.gates[term.gate].lower if weight > 0 else plan.gates[term.gate].upper) - term.origin
    return weight * amount if weight and amount else 0.0


@inner_kernel
def _fold(plan: Plan, work: Workspace, term: Records, weight: float) -> None:
    """Add a term on a leaf to its item's costs."""
    if not work.is_active[term.gate]:
        tabulate(plan, work, term.gate)
    charge(plan, work, term.gate, weight, term.origin, True)


@inner_kernel
def bind(plan: Plan, work: Workspace, data: Floats, starts: Ints, mask: float, pieces: int) -> None:
    """Start on an instance with its inputs read. Its cost has so many pieces; each of ``mask`` or more forbids."""
    tally, values, last = work.tally[0], work.values, plan.items[len(plan.items) - 1]
    tally.fixed = tally.neglected = tally.regret = 0.0
    tally.entries = tally.active = tally.found = tally.is_masked = tally.is_immodest = tally.is_invalid = 0
    tally.mask, tally.modest = mask, -mask / (4 * pieces + 4)
    for gate in range(len(plan.gates)):
        work.is_active[gate] = 0
    evaluate(plan, work, plan.constants)
    options = last.first_option + last.rows * last.width
    is_covered = len(plan.runs) > 0 and plan.runs[0].count == options
    for option in range(0 if is_covered else options):
        work.costs[option] = 0.0
    for index in range(len(plan.runs)):
        run = plan.runs[index]
        costs, entries = work.costs[run.option : run.option + run.count], data[starts[run.source] + run.index :]
        _add_scores(
            tally, costs, entries, run.stride, _weighted(run.weight, run.factor, values), is_covered and not index
        )
    for index in range(len(plan.option_costs)):
        term = plan.option_costs[index]
        work.costs[term.option] += vetted(tally, _weighted(term.weight, term.factor, values))
    for index in range(len(plan.eager_terms)):
        term = plan.eager_terms[index]
        weight = _weighted(term.weight, term.factor, values)
        if plan.owners[term.gate] != CONSTANT and weight:
            _fold(plan, work, term, weight)
        elif weight and values[term.gate] != term.origin:
            tally.fixed += vetted(tally, weight * (values[term.gate] - term.origin))
    for index in range(len(plan.lazy_terms)):
        term = plan.lazy_terms[index]
        weight = _weighted(term.weight, term.factor, values)
        least = _least_cost(plan, term, weight)
        if abs(weight) >= mask:  # it must do no more than forbid
            tally.is_invalid |= least != 0 or not plan.gates[term.gate].integer
            weight = np.sign(weight) * vetted(tally, abs(weight))
        tally.is_immodest |= least < tally.modest
        work.weights[index], work.stages[index], tally.neglected = weight, _NEGLECTED, tally.neglected + least
    _price_all_rows(plan, work)
    _find_slots(plan, work)
    tally.constant = tally.fixed
    tally.spent += 3 * (last.first_option + len(plan.inputs)) + len(plan.gates)


@inner_kernel
def _price_all_rows(plan: Plan, work: Workspace) -> None:
    last = plan.items[len(plan.items) - 1]
    is_labelled = last.first_option + last.rows * last.width > len(plan.slots)
    for row in range(0 if is_labelled else len(plan.slots)):
        work.row_costs[row] = work.costs[row]
    for index in range(len(plan.items) if is_labelled else 0):
        item = plan.items[index]
        for row in range(item.rows):
            first = item.first_option + row * item.width
            work.row_costs[item.first_row + row] = least_of(work.costs[first : first + item.width])


@inner_kernel
def _find_slots(plan: Plan, work: Workspace) -> None:
    for row in range(len(plan.slots) if len(plan.unslotted) else 0):
        work.slots[row] = plan.slots[row]
    for place in range(len(plan.unslotted)):
        item = plan.items[plan.unslotted[place]]
        gate, negated = item.operand >> 1, item.operand & 1
        for row in range(item.first_row, item.first_row + item.rows):
            work.slots[row] = (int(work.values[gate]) if plan.owners[gate] == CONSTANT else 0) ^ negated
        if plan.owners[gate] != CONSTANT:
            tabulate(plan, work, gate)
            for entry in range(work.states[gate].first_entry, work.states[gate].last_entry):
                work.slots[work.entries[entry].row] = int(work.entries[entry].value) ^ negated


@inner_kernel
def lazy_costs(plan: Plan, work: Workspace) -> tuple[float, float, bool]:
    """Evaluate the chosen options in full. Returns what the lazy terms that are not folded cost, and its size.

    Also tells whether some neglected terms cost more than their least; ``activate`` takes those in.
    """
    for index in range(len(plan.items)):
        item = plan.items[index]
        option = work.chosen[index] - item.first_option
        one = option if item.size == 1 else option // item.size
        work.values[item.first] = plan.gates[item.first].lower + one
        work.values[item.second] = plan.gates[item.second].lower + (option - one * item.size)
    evaluate(plan, work, plan.of_labels)
    for place in range(len(plan.by_row)):
        work.values[plan.by_row[place]] = 0.0
    for index in range(len(plan.items) if len(plan.by_row) else 0):
        first = plan.items[index].first
        row = plan.items[index].first_row + int(work.values[first] - plan.gates[first].lower)
        evaluate(plan, work, plan.by_row[plan.row_starts[row] : plan.row_starts[row + 1]])
    evaluate(plan, work, plan.varying)
    total, size, is_wanting = 0.0, 0.0, False
    for index in range(len(plan.lazy_terms)):
        term, weight, stage = plan.lazy_terms[index], work.weights[index], work.stages[index]
        amount = work.values[term.gate] - term.origin
        cost = weight * amount if weight and amount and stage != _FOLDED else 0.0
        total, size = total + cost, size + abs(cost)
        if stage == _NEGLECTED and cost > _least_cost(plan, term, weight):
            work.stages[index], is_wanting = _WANTED, True
    return total, size, is_wanting


@inner_kernel
def wake(plan: Plan, work: Workspace, gate: int) -> None:
    """Mark a gate for ``activate``."""
    state = work.states[gate]
    if not work.is_active[gate]:
        work.is_active[gate], state.first_entry = 1, -1
        state.root_lower, state.root_upper = plan.gates[gate].lower, plan.gates[gate].upper
        state.root_weight = state.multiplier = state.best_multiplier = state.step = state.excess = 0.0
        state.value = state.activity = 0.0


@inner_kernel
def activate(plan: Plan, work: Workspace) -> bool:
    """Take in the wanted terms, with the gates that they read down to the leaves. False if there is no room."""
    tally, last = work.tally[0], plan.items[len(plan.items) - 1]
    spare = len(work.entries) - last.first_option - last.rows * last.width - 1  # any one leaf fits after so many
    tally.neglected = 0.0
    for index in range(len(plan.lazy_terms)):
        term, weight = plan.lazy_terms[index], work.weights[index]
        if work.stages[index] == _NEGLECTED:
            tally.neglected += _least_cost(plan, term, weight)
        elif work.stages[index] == _WANTED and plan.owners[term.gate] >= 0:
            work.stages[index] = _FOLDED
            _fold(plan, work, term, weight)
    for index in range(len(plan.lazy_terms)):
        if work.stages[index] == _WANTED:
            term, weight, work.stages[index] = plan.lazy_terms[index], work.weights[index], _ACTIVE
            wake(plan, work, term.gate)
            state = work.states[term.gate]
            if abs(weight) == np.inf:
                state.root_lower = max(state.root_lower, term.origin)
                state.root_upper = min(state.root_upper, term.origin)
            else:
                state.root_weight, tally.constant = state.root_weight + weight, tally.constant - weight * term.origin
    for gate in range(len(plan.gates) - 1, 0, -1):
        if work.is_active[gate] and plan.owners[gate] < CONSTANT:
            for edge in range(plan.gates[gate].start, plan.gates[gate].stop):
                wake(plan, work, plan.edges[edge].literal >> 1)
    tally.active = 0
    for gate in range(len(plan.gates)):
        if work.is_active[gate]:
            state = work.states[gate]
            work.active[tally.active], tally.active = gate, tally.active + 1
            if plan.owners[gate] == CONSTANT:
                state.root_lower = state.root_upper = work.values[gate]
            elif plan.owners[gate] >= 0 and state.first_entry < 0:
                tabulate(plan, work, gate)
                tally.entries = state.last_entry
                if tally.entries > spare:
                    return False
    tally.spent += 4 * len(plan.gates)
    return True
