"""Finding the structure of a circuit: its chains, its independent parts, and the terms that a table can hold.

Variables that a term joins in pairs are linked into chains. A term over one variable or over two neighbours is
*local*, and every other term is *wide*.
"""

from typing import NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel, kernel
from softcfn.engines.exact.graph import collect, join, join_operands, mixed, root_of
from softcfn.engines.exact.layout import (
    CONSTANT_SLOT,
    HARD,
    MANY,
    MARK,
    PART,
    SCOPE,
    SLOT,
    TERM,
    VARIABLE,
    WIDE_SLOT,
    Plan,
)
from softcfn.gates.kinds import CALL, IS, TABLE, VAR, Floats, Ints, Records

# A domain or a step's table may exceed these sizes only if the model's own tables do.
_WIDEST_DOMAIN, _LARGEST_STEP = 256, 1024
_FEW_VARIABLES, _FEW_WIDE_TERMS = 16, 8
# A part's allowance, in instructions of the search, is a small share of the time that its integer program would take.
# That time grows with the product of the steps' cells and the rules' edges, as rules spoil the flow along a chain.
_BASE_WORK, _WORK_PER_LABEL, _WORK_PER_CELL, _WORK_PER_PRODUCT, _MOST_WORK = 1e5, 200.0, 200.0, 20.0, 1.5e8
_WORK_PER_EDGE, _DEAR_EDGES, _WORK_PER_FURTHER_EDGE = 300.0, 20_000.0, 20.0
BRIEF_WORK = 1e6  # a few milliseconds; all that a part gets unless most of its variables have a score to guide it
_SCORED_SHARE = 0.6


class Roles(NamedTuple):
    """What is known of the variables 1 to ``count`` from outside the circuit."""

    count: int  # type: ignore[assignment]
    scored: int = 0  # the first so many have scores
    chained: int = 0  # the first so many have transition scores
    given: int = 0  # so many after the scored ones are data


@inner_kernel
def _list_terms(hard: Ints, cost_gates: Ints, weights: Floats, group_stops: Ints, terms: Records) -> None:
    group = 0
    for index in range(len(cost_gates)):
        while index >= group_stops[group]:
            group += 1
        terms[index].gate, terms[index].group, terms[index].weight = cost_gates[index], group + 1, weights[index]
    for index in range(len(hard)):
        term = terms[len(cost_gates) + index]
        term.gate, term.group, term.weight = hard[index] >> 1, HARD, np.inf if hard[index] & 1 else -np.inf


@inner_kernel
def _find_scopes(plan: Plan, marks: Records, listed: Records, roles: Roles) -> bool:
    """Fill in the scopes and the two lists of needed gates, and join the parts. False if a predicate is needed."""
    gates, edges, scopes, lists = plan.gates, plan.edges, plan.scopes, plan.lists
    for gate in range(len(gates)):
        marks[gate].stamp, marks[gate].root, marks[gate].heeded = 0, gate, 0 < gate <= roles.scored
        scopes[gate].first, scopes[gate].second = 0, 0
    for index in range(len(listed)):
        marks[listed[index].gate].heeded = 1
    for gate in range(len(gates) - 1, roles.count, -1):
        if marks[gate].heeded:
            if gates[gate].op == CALL:
                return False
            for edge in range(gates[gate].start, gates[gate].stop):
                marks[edges[edge].literal >> 1].heeded = 1
    for gate in range(1, roles.count + 1):
        scopes[gate].first = 0 if roles.scored < gate <= roles.scored + roles.given else gate
    count = 0
    for gate in range(roles.count + 1, len(gates)):
        if marks[gate].heeded:
            first, second = 0, 0
            for edge in range(gates[gate].start, gates[gate].stop):
                own = scopes[edges[edge].literal >> 1]
                for variable in (own.first, own.second):
                    if not first:
                        first = variable
                    elif variable and variable != first and variable != second:
                        second = MANY if second else variable
            scopes[gate].first, scopes[gate].second = (second, first) if 0 < second < first else (first, second)
            if second:
                join_operands(gates, edges, scopes, marks, gate)
            elif not first:
                lists[count] = gate
                count += 1
    plan.slots[CONSTANT_SLOT].first_gate, plan.slots[CONSTANT_SLOT].last_gate = 0, count
    plan.slots[WIDE_SLOT].first_gate = count
    for gate in range(roles.count + 1, len(gates)):
        if scopes[gate].first:
            lists[count] = gate
            count += 1
    plan.slots[WIDE_SLOT].last_gate = count
    return True


@inner_kernel
def _link(plan: Plan, marks: Records, listed: Records, roles: Roles) -> None:
    """Size the variables and chain them, preferring those that were declared next to each other."""
    variables = plan.variables
    for index in range(len(variables)):
        own, gate = variables[index], plan.gates[index]
        size = gate.upper - gate.lower + 1 if marks[index].heeded else 1.0
        fits = size <= max(_WIDEST_DOMAIN, len(plan.tables)) or index <= roles.chained
        own.lower, own.size, own.allowance = gate.lower, size if fits else 0, 0.0
        own.chained = 1 < index <= roles.chained
        own.before, own.after = index - 1 if own.chained else 0, index + 1 if 0 < index < roles.chained else 0
        if own.chained:
            join(marks, index - 1, index)
    for reach in (1, len(variables)):
        for index in range(len(listed)):
            first, second = plan.scopes[listed[index].gate].first, plan.scopes[listed[index].gate].second
            free = 0 < second <= first + reach and not variables[first].after and not variables[second].before
            if free and variables[first].size * variables[second].size <= max(_LARGEST_STEP, len(plan.tables)):
                variables[first].after, variables[second].before = second, first
    for index in range(len(variables)):
        own = variables[index]
        own.head, own.part = variables[own.before].head if own.before else index, root_of(marks, index)


@inner_kernel
def _slot_of(scopes: Records, variables: Records, gate: int) -> int:
    first, second = scopes[gate].first, scopes[gate].second
    if not second:
        return 2 * first
    return 2 * second + 1 if second > 0 and variables[second].before == first else WIDE_SLOT


@inner_kernel
def _sort_terms(plan: Plan, marks: Records, listed: Records) -> None:
    """Put each term into its slot and its family."""
    gates, edges, scopes, variables, slots = plan.gates, plan.edges, plan.scopes, plan.variables, plan.slots
    for place in range(slots[WIDE_SLOT].first_gate, slots[WIDE_SLOT].last_gate):
        gate = plan.lists[place]
        if _slot_of(scopes, variables, gate) == WIDE_SLOT:
            for edge in range(gates[gate].start, gates[gate].stop):
                if _slot_of(scopes, variables, edges[edge].literal >> 1) == WIDE_SLOT:
                    join(marks, gate, edges[edge].literal >> 1)
    for slot in range(len(slots)):
        slots[slot].last_term = 0
    for index in range(len(listed)):
        slots[_slot_of(scopes, variables, listed[index].gate)].last_term += 1
    top = 0
    for slot in range(len(slots)):
        count = slots[slot].last_term
        slots[slot].first_term, slots[slot].last_term = top, top
        top += count
    for index in range(len(listed)):
        gate = listed[index].gate
        own = slots[_slot_of(scopes, variables, gate)]
        listed[index].family = root_of(marks, gate)
        plan.terms[own.last_term] = listed[index]
        own.last_term += 1


@inner_kernel
def _allow(plan: Plan, parts: Records, roles: Roles) -> None:
    """Give each part its allowance. Local terms guide the search, so a large part with few of them gets none."""
    variables, slots, scopes = plan.variables, plan.slots, plan.scopes
    for index in range(len(variables)):
        parts[index].variables = parts[index].unguided = parts[index].scores = parts[index].wide_terms = 0
        parts[index].labels = parts[index].cells = parts[index].inner_cells = parts[index].edges = 0.0
    for index in range(1, len(variables)):
        own = variables[index]
        part, guided = parts[own.part], index <= roles.scored or own.before > 0 or own.after > 0 or own.size == 1
        for term in range(slots[2 * index].first_term, slots[2 * index].last_term):
            guided |= plan.terms[term].group != HARD
        part.scores += index <= roles.scored
        part.variables += 1
        part.unguided += not guided
        part.labels += own.size if own.size else -np.inf
        is_priced = own.chained > 0  # a step that only forbids is no burden to a solver
        for term in range(slots[2 * index + 1].first_term, slots[2 * index + 1].last_term):
            is_priced |= plan.terms[term].group != HARD
        cells = own.size * variables[own.before].size if is_priced else 0
        part.cells += cells
        part.inner_cells += cells if own.after else 0
    for term in range(slots[CONSTANT_SLOT].last_term, len(plan.terms)):
        gate = plan.terms[term].gate
        op, part = plan.gates[gate].op, parts[variables[scopes[gate].first].part]
        part.scores += plan.terms[term].group != HARD and (op == TABLE or op == IS or op == VAR)
    for term in range(slots[WIDE_SLOT].first_term, slots[WIDE_SLOT].last_term):
        parts[variables[scopes[plan.terms[term].gate].first].part].wide_terms += 1
    for place in range(slots[WIDE_SLOT].first_gate, slots[WIDE_SLOT].last_gate):
        gate = plan.gates[plan.lists[place]]
        parts[variables[scopes[plan.lists[place]].first].part].edges += gate.stop - gate.start
    offset = 0
    for index in range(1, len(variables)):
        own, part = variables[index], parts[index]
        small = part.variables <= _FEW_VARIABLES or part.wide_terms <= _FEW_WIDE_TERMS
        if part.labels > 0 and (small or 4 * part.unguided <= part.variables):
            work = _BASE_WORK + _WORK_PER_LABEL * part.labels + _WORK_PER_FURTHER_EDGE * part.edges
            work += _WORK_PER_EDGE * min(part.edges, _DEAR_EDGES) + _WORK_PER_CELL * part.cells
            if part.inner_cells > 2 * part.labels:
                work += _WORK_PER_PRODUCT * part.inner_cells * part.edges
            own.allowance = min(work, _MOST_WORK if part.scores >= _SCORED_SHARE * part.variables else BRIEF_WORK)
        if not variables[own.part].allowance or not scopes[index].first:
            own.size = 0
        own.offset = offset
        offset += own.size
    variables[0].offset = offset


@inner_kernel
def _describe_slots(plan: Plan, marks: Records) -> int:
    """List each local slot's gates, and hash all that its table depends on. Returns the size of all the tables."""
    gates, edges, scopes, lists, variables = plan.gates, plan.edges, plan.scopes, plan.lists, plan.variables
    top, room = plan.slots[WIDE_SLOT].last_gate, 0
    plan.slots[CONSTANT_SLOT].key, plan.slots[WIDE_SLOT].key = 0, 0
    for index in range(2, len(plan.slots)):
        slot, own = plan.slots[index], variables[index >> 1]
        slot.first_gate, slot.last_gate, slot.last_datum, slot.key = top, top, top, 0
        if not own.size or (index & 1 and not own.before):
            continue
        rows = variables[own.before].size if index & 1 else 1
        key = mixed(mixed(1, own.size + 0.5 * (own.chained & index)), rows + 0.0)
        for term in range(slot.first_term, slot.last_term):
            top = collect(gates, edges, scopes, marks, plan.terms[term].gate, index, lists, top)
        slot.last_gate = top
        for place in range(slot.first_gate, slot.last_gate):
            gate = gates[lists[place]]
            marks[lists[place]].cursor = place - slot.first_gate
            if not scopes[lists[place]].first:
                key, lists[top] = mixed(key, -1.0), lists[place]
                top += 1
            elif gate.op == VAR:
                key = mixed(mixed(key, -2.0 if lists[place] == index >> 1 else -3.0), gate.lower)
            else:
                key = mixed(mixed(key, gate.op + 16.0 * (gate.stop - gate.start)), gate.number)
                for edge in range(gate.start, gate.stop):
                    literal = edges[edge].literal
                    key = mixed(mixed(key, 2.0 * marks[literal >> 1].cursor + (literal & 1)), edges[edge].weight)
        for term in range(slot.first_term, slot.last_term):
            own_term = plan.terms[term]
            key = mixed(mixed(key, marks[own_term.gate].cursor + 2.0**32 * own_term.group), own_term.weight)
        slot.key, slot.last_datum = key, top
        if top > slot.last_gate or key != plan.slots[index - 2].key:
            room += own.size * rows
    return room


@kernel
def analysed(
    gates: Records,
    edges: Records,
    tables: Floats,
    hard: Ints,
    cost_gates: Ints,
    weights: Floats,
    group_stops: Ints,
    known: tuple[int, int, int, int],
) -> tuple[Plan, int]:
    """The plan for these terms, and the room that its tables need: 0 if every part is declined, -1 without a plan.

    The costs form the groups 1, 2, ..., which end at ``group_stops``. ``known`` are the fields of ``Roles``.
    """
    roles = Roles(*known)
    count = len(hard) + len(cost_gates)
    listed, marks = np.empty(count, TERM), np.empty(len(gates), MARK)
    plan = Plan(
        gates,
        edges,
        tables,
        np.empty(len(gates), SCOPE),
        np.empty(count, TERM),
        np.empty(roles.count + 1, VARIABLE),
        np.empty(2 * roles.count + 2, SLOT),
        np.empty(4 * len(gates) + 6 * len(edges), np.int64),
    )
    _list_terms(hard, cost_gates, weights, group_stops, listed)
    if not _find_scopes(plan, marks, listed, roles):
        return plan, -1
    _link(plan, marks, listed, roles)
    _sort_terms(plan, marks, listed)
    _allow(plan, np.empty(roles.count + 1, PART), roles)
    return plan, _describe_slots(plan, marks)
