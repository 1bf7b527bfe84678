"""Finding the structure of a circuit: its chains, its independent parts, and the terms that a table can hold.

Variables that a term joins in pairs are linked into chains. A term over one variable or over two neighbours is
*local*, and every other term is *wide*.
"""

import numpy as np

from softcfn._support.jit import inner_kernel, kernel
from softcfn.compiler.parameters import HARD, TERM
from softcfn.engines.exact.graph import collect, join, join_operands, mixed, root_of
from softcfn.engines.exact.layout import CONSTANT_SLOT, MANY, MARK, PART, SCOPE, SLOT, VARIABLE, WIDE_SLOT, Plan
from softcfn.engines.exact.tuning import (
    BASE_WORK,
    BRIEF_WORK,
    DEAR_EDGES,
    FEW_VARIABLES,
    FEW_WIDE_TERMS,
    LARGEST_STEP,
    MOST_CELLS,
    MOST_UNGUIDED_SHARE,
    MOST_WORK,
    SCORED_SHARE,
    WIDEST_DOMAIN,
    WORK_PER_CELL,
    WORK_PER_EDGE,
    WORK_PER_FURTHER_EDGE,
    WORK_PER_LABEL,
    WORK_PER_PRODUCT,
    WORK_PER_TABULATED_CELL,
)
from softcfn.gates.kinds import CALL, IS, PARAMETER, TABLE, VAR, Floats, Records


@inner_kernel
def _mark_needed(plan: Plan, marks: Records, listed: Records, everything: bool) -> bool:
    """Mark the gates that the terms and scores need. False if one calls a Python predicate."""
    gates, variables = plan.gates, plan.variables
    for gate in range(len(gates)):
        marks[gate].stamp, marks[gate].root, marks[gate].needed = 0, gate, everything and 0 < gate < len(variables)
    for index in range(len(variables)):
        variable = variables[index]
        variable.is_scored, variable.is_listed, variable.transition = everything, 0, 0
        variable.before, variable.after = 0, 0
    for index in range(len(listed)):
        marks[listed[index].gate].needed, marks[listed[index].factor].needed = 1, 1
    for index in range(len(plan.scores)):
        score = plan.scores[index]
        marks[score.factor].needed = 1
        for gate in (score.first, score.second):
            marks[gate].needed, variables[gate].is_scored, variables[gate].is_listed = 1, 1, 1
    for gate in range(len(gates) - 1, len(variables) - 1, -1):
        if marks[gate].needed:
            if gates[gate].op == CALL:
                return False
            for edge in range(gates[gate].start, gates[gate].stop):
                operand = plan.edges[edge].literal >> 1
                marks[operand].needed = 1
                if gates[gate].op == TABLE and operand < len(variables):
                    variables[operand].is_listed = 1
    marks[0].needed = 0
    return True


@inner_kernel
def _find_scopes(plan: Plan, marks: Records) -> None:
    """Fill in the scopes and the two lists of needed gates, and join the variables into independent parts."""
    gates, edges, scopes, lists, after_variables = plan.gates, plan.edges, plan.scopes, plan.lists, len(plan.variables)
    for gate in range(len(gates)):
        scopes[gate].first, scopes[gate].second = gate if gate < after_variables else 0, 0
    count = 0
    for gate in range(after_variables, len(gates)):
        if marks[gate].needed:
            first, second = 0, 0
            for edge in range(gates[gate].start, gates[gate].stop):
                scope = scopes[edges[edge].literal >> 1]
                for variable in (scope.first, scope.second):
                    if not first:
                        first = variable
                    elif variable and variable != first and variable != second:
                        second = MANY if second else variable
            scopes[gate].first, scopes[gate].second = (second, first) if 0 < second < first else (first, second)
            if second:
                join_operands(gates, edges, scopes, marks, gate)
            elif not first and gates[gate].op != PARAMETER:
                lists[count] = gate
                count += 1
    plan.slots[CONSTANT_SLOT].first_gate, plan.slots[CONSTANT_SLOT].last_gate = 0, count
    plan.slots[WIDE_SLOT].first_gate = count
    for gate in range(after_variables, len(gates)):
        if scopes[gate].first:
            lists[count] = gate
            count += 1
    plan.slots[WIDE_SLOT].last_gate = count


@inner_kernel
def _link(plan: Plan, marks: Records, listed: Records) -> float:
    """Size the variables and chain them: first by scores, then those that were declared next to each other.

    Returns the size of the model's own tables and scores.
    """
    variables, entries = plan.variables, len(plan.tables) + 0.0
    for index in range(len(variables)):
        variable, gate = variables[index], plan.gates[index]
        size = gate.upper - gate.lower + 1 if marks[index].needed else 1.0
        fits = size <= WIDEST_DOMAIN or (variable.is_listed and size <= MOST_CELLS)
        variable.lower, variable.size, variable.allowance = gate.lower, size if fits else 0, 0.0
    for index in range(len(plan.scores)):
        first, second = plan.scores[index].first, plan.scores[index].second
        entries += 1.0 * variables[first].size * variables[second].size
        if second:
            variables[first].after, variables[second].before, variables[second].transition = second, first, index + 1
            join(marks, first, second)
    for reach in (1, len(variables)):
        for index in range(len(listed)):
            first, second = plan.scopes[listed[index].gate].first, plan.scopes[listed[index].gate].second
            free = 0 < second <= first + reach and not variables[first].after and not variables[second].before
            if free and 1.0 * variables[first].size * variables[second].size <= max(LARGEST_STEP, entries):
                variables[first].after, variables[second].before = second, first
    for index in range(len(variables)):
        variable = variables[index]
        variable.head = variables[variable.before].head if variable.before else index
        variable.part = root_of(marks, index)
    return entries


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
        target = slots[_slot_of(scopes, variables, gate)]
        plan.terms[target.last_term] = listed[index]
        plan.terms[target.last_term].family = root_of(marks, gate)
        target.last_term += 1


@inner_kernel
def _allow(plan: Plan, parts: Records, most_cells: float) -> None:
    """Give each part its allowance. Local terms guide the search, so a large part with few of them gets none."""
    variables, slots, scopes = plan.variables, plan.slots, plan.scopes
    for index in range(len(variables)):
        parts[index].variables = parts[index].unguided = parts[index].scores = parts[index].wide_terms = 0
        parts[index].labels = parts[index].cells = parts[index].inner_cells = parts[index].edges = 0.0
    for index in range(1, len(variables)):
        variable = variables[index]
        part, guided = (
            parts[variable.part],
            variable.is_scored > 0 or variable.before > 0 or variable.after > 0 or variable.size == 1,
        )
        for term in range(slots[2 * index].first_term, slots[2 * index].last_term):
            guided |= plan.terms[term].group != HARD
        part.scores += variable.is_scored
        part.variables += 1
        part.unguided += not guided
        part.labels += variable.size if variable.size else -np.inf
        is_priced = variable.transition > 0  # a step that only forbids is no burden to a solver
        for term in range(slots[2 * index + 1].first_term, slots[2 * index + 1].last_term):
            is_priced |= plan.terms[term].group != HARD
        cells = 1.0 * variable.size * variables[variable.before].size if is_priced else 0
        part.cells += cells
        part.inner_cells += cells if variable.after else 0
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
        variable, part = variables[index], parts[index]
        small = part.variables <= FEW_VARIABLES or part.wide_terms <= FEW_WIDE_TERMS
        if 0 < part.labels <= most_cells and (small or part.unguided <= MOST_UNGUIDED_SHARE * part.variables):
            most_cells -= part.labels
            work = BASE_WORK + WORK_PER_LABEL * part.labels + WORK_PER_FURTHER_EDGE * part.edges
            work += WORK_PER_EDGE * min(part.edges, DEAR_EDGES) + WORK_PER_CELL * part.cells
            if part.inner_cells > 2 * part.labels:
                work += WORK_PER_PRODUCT * part.inner_cells * part.edges
            variable.allowance = min(work, MOST_WORK if part.scores >= SCORED_SHARE * part.variables else BRIEF_WORK)
        if not variables[variable.part].allowance:
            variable.size = 0
        variable.offset = offset
        offset += variable.size
    variables[0].offset = offset


@inner_kernel
def _has_new_transitions(plan: Plan, index: int) -> bool:
    """Whether a variable has transition scores that may differ from those of the variable declared before it."""
    number, previous = plan.variables[index].transition, plan.variables[index - 1].transition
    if not number or not previous:
        return number > 0
    a, b = plan.scores[number - 1], plan.scores[previous - 1]
    is_shared = a.source == b.source and a.index == b.index and a.weight == b.weight
    is_alike = (
        plan.gates[a.first].lower == plan.gates[b.first].lower
        and plan.gates[a.second].lower == plan.gates[b.second].lower
    )
    return not (is_shared and is_alike and a.group == b.group and a.factor == b.factor)


@inner_kernel
def _describe_slots(plan: Plan, marks: Records) -> int:
    """List each local slot's gates, and hash all that its table depends on. Returns the size of all the tables."""
    gates, edges, scopes, lists, variables = plan.gates, plan.edges, plan.scopes, plan.lists, plan.variables
    top, room = plan.slots[WIDE_SLOT].last_gate, 0
    plan.slots[CONSTANT_SLOT].key, plan.slots[WIDE_SLOT].key = 0, 0
    for index in range(2, len(plan.slots)):
        slot, variable = plan.slots[index], variables[index >> 1]
        slot.first_gate, slot.last_gate, slot.last_datum, slot.key = top, top, top, 0
        if not variable.size or (index & 1 and not variable.before):
            continue
        rows = variables[variable.before].size if index & 1 else 1
        key = mixed(mixed(1, variable.size + 0.0), rows + 0.0)
        if index & 1 and variable.transition:
            score = plan.scores[variable.transition - 1]
            key = mixed(mixed(key, score.stride + 0.0), score.second_stride + 0.0)
        for term in range(slot.first_term, slot.last_term):
            top = collect(gates, edges, scopes, marks, plan.terms[term].gate, index, lists, top)
            if plan.terms[term].factor:
                top = collect(gates, edges, scopes, marks, plan.terms[term].factor, index, lists, top)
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
        for number in range(slot.first_term, slot.last_term):
            term = plan.terms[number]
            key = mixed(mixed(key, marks[term.gate].cursor + 2.0**32 * term.group), term.weight)
            if term.factor:
                key = mixed(key, marks[term.factor].cursor + 0.5)
        slot.key, slot.last_datum = key, top
        if (
            top > slot.last_gate
            or key != plan.slots[index - 2].key
            or (index & 1 and _has_new_transitions(plan, index >> 1))
        ):
            room += variable.size * rows
    return room


@kernel
def analysed(
    gates: Records, edges: Records, tables: Floats, terms: Records, scores: Records, count: int, everything: bool
) -> tuple[Plan, int]:
    """The plan for these terms and scores over ``count`` variables, and the room that its tables need.

    The room is -1 if there is no plan. With ``everything``, even a variable that no term needs gets all its values.
    """
    marks = np.empty(len(gates), MARK)
    plan = Plan(
        gates,
        edges,
        tables,
        np.empty(len(gates), SCOPE),
        np.empty(len(terms), TERM),
        scores,
        np.empty(count + 1, VARIABLE),
        np.empty(2 * count + 2, SLOT),
        np.empty(4 * len(gates) + 6 * len(edges) + 2 * len(terms), np.int64),
    )
    if not _mark_needed(plan, marks, terms, everything):
        return plan, -1
    _find_scopes(plan, marks)
    most_cells = max(MOST_CELLS, 2 * _link(plan, marks, terms))
    _sort_terms(plan, marks, terms)
    _allow(plan, np.empty(count + 1, PART), most_cells)
    room = _describe_slots(plan, marks)
    if room > most_cells:
        room = 0
        for index in range(count + 1):
            plan.variables[index].size, plan.variables[index].offset, plan.variables[index].allowance = 0, 0, 0.0
    return plan, room


@inner_kernel
def chain_work(plan: Plan, room: int) -> float:
    """The work of tabulating the local terms and solving the chains."""
    work = WORK_PER_TABULATED_CELL * (room + 0.0)
    for index in range(1, len(plan.variables)):
        work += 1.0 * plan.variables[index].size * plan.variables[plan.variables[index].before].size
    return work
