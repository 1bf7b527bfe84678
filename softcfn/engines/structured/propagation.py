"""The bounds of the active gates at a node of the search, by interval arithmetic up and down the circuit."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.structured.layout import CONSTANT, RELAXED, Plan, Workspace
from softcfn.engines.structured.options import evaluate
from softcfn.engines.structured.relaxation import allowed_arguments, applied
from softcfn.engines.structured.tuning import PROPAGATION_ROUNDS
from softcfn.gates.kinds import LE, MAX, SELECT, SUM, Ints, Records


@inner_kernel
def literal_range(states: Records, literal: int) -> tuple[float, float]:
    state = states[literal >> 1]
    return (1 - state.upper, 1 - state.lower) if literal & 1 else (state.lower, state.upper)


@inner_kernel
def _opaque_range(plan: Plan, work: Workspace, alone: Ints) -> tuple[float, float]:
    """Of the one gate in ``alone``: its value if its operands are fixed, and a choice's range if it is one."""
    gate, is_fixed, least, most = plan.gates[alone[0]], True, np.inf, -np.inf
    first, last = literal_range(work.states, plan.edges[gate.start].literal)
    for edge in range(gate.start, gate.stop):
        literal = plan.edges[edge].literal
        lower, upper = literal_range(work.states, literal)
        is_fixed, work.values[literal >> 1] = is_fixed and lower == upper, work.states[literal >> 1].lower
        if first <= edge - gate.start - 1 <= last:
            least, most = min(least, lower), max(most, upper)
    if is_fixed:
        evaluate(plan, work, alone)
        return work.values[alone[0]], work.values[alone[0]]
    return (least, most) if gate.op == SELECT else (gate.lower, gate.upper)


@inner_kernel
def _narrow_gates(plan: Plan, work: Workspace, active: Ints) -> bool:
    """From operands to gates. False if a range is empty."""
    for place in range(len(active)):
        gate, state, owner = plan.gates[active[place]], work.states[active[place]], plan.owners[active[place]]
        least, most = 0.0, 0.0
        if owner == RELAXED:
            for edge in range(gate.start, gate.stop):
                lower, upper = literal_range(work.states, plan.edges[edge].literal)
                weight = plan.edges[edge].weight
                least, most = least + min(weight * lower, weight * upper), most + max(weight * lower, weight * upper)
            state.least, state.most = least, most
            least, most = applied(gate, least), applied(gate, most)
            if gate.op != SUM and gate.op != MAX:  # a test
                may_hold = state.least <= gate.number and (gate.op == LE or gate.number <= state.most)
                least, most = min(least, most), 1.0 if may_hold else 0.0
        elif owner < CONSTANT:
            least, most = _opaque_range(plan, work, active[place : place + 1])
        if owner < CONSTANT:  # only whole numbers are narrowed from above, as rounding could empty a real range
            state.lower = max(state.lower, least) if gate.integer else least
            state.upper = min(state.upper, most) if gate.integer else most
        if state.lower > state.upper:
            return False
    return True


@inner_kernel
def _narrow_operands(plan: Plan, work: Workspace, active: Ints) -> bool:
    """From gates to operands. Returns whether any range has changed."""
    has_changed = False
    for place in range(len(active) - 1, -1, -1):
        gate, state = plan.gates[active[place]], work.states[active[place]]
        if plan.owners[active[place]] != RELAXED:
            continue
        least, most = allowed_arguments(gate, state)
        for edge in range(gate.start, gate.stop if least > state.least or most < state.most else 0):
            literal, weight = plan.edges[edge].literal, plan.edges[edge].weight
            operand, rise, fall = work.states[literal >> 1], most - state.least, state.most - least
            if (weight < 0) != (literal & 1):
                rise, fall = fall, rise
            lower, upper = operand.upper - np.floor(fall / abs(weight)), operand.lower + np.floor(rise / abs(weight))
            if plan.gates[literal >> 1].integer and (lower > operand.lower or upper < operand.upper):
                operand.lower, operand.upper, has_changed = max(operand.lower, lower), min(operand.upper, upper), True
    return has_changed


@inner_kernel
def propagate(plan: Plan, work: Workspace, node: int) -> bool:
    """Set the bounds for a node. False if they contradict each other."""
    active = work.active[: work.tally[0].active]
    for place in range(len(active)):
        state = work.states[active[place]]
        state.lower, state.upper, state.step = state.root_lower, state.root_upper, 0.0
    while node:
        decision = work.nodes[node]
        state, node = work.states[decision.gate], decision.parent
        state.lower, state.upper = max(state.lower, decision.lower), min(state.upper, decision.upper)
    rounds = 0
    while _narrow_gates(plan, work, active):
        rounds += 1
        if rounds > PROPAGATION_ROUNDS or not _narrow_operands(plan, work, active):
            return True
    return False
