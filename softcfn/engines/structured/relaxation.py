"""The Lagrangian relaxation of the active gates within a node's bounds.

A RELAXED gate is f(s), where s is a weighted sum of its operands. The relaxation lets the gate choose s freely, and
charges a multiplier m for the difference. If w is what a unit of the gate costs, then

    w f(s)  >=  min over t of (w f(t) - m t)  +  m s

and ``m s`` is handed down to the operands, as their w. At the leaves it becomes a cost of options, so the bases give a
lower bound. The multipliers are raised by subgradient steps.
"""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.structured.layout import CONSTANT, OPAQUE, RELAXED, Plan, Workspace
from softcfn.engines.structured.options import charge, evaluate
from softcfn.engines.structured.tuning import ACTIVITY_DECAY, STEP_GROWTH, STEP_SHRINKING, WORK_PER_ACTIVE_GATE
from softcfn.gates.kinds import LE, MAX, SUM, Records

_CORNERS = 5


@inner_kernel
def applied(gate: Records, argument: float) -> float:
    """f(argument). AND, IS and EQ all test for the gate's number."""
    if gate.op == SUM:
        return gate.number + argument
    if gate.op == MAX:
        return max(gate.number, argument)
    return 1.0 if argument == gate.number or (gate.op == LE and argument < gate.number) else 0.0


@inner_kernel
def allowed_arguments(gate: Records, state: Records) -> tuple[float, float]:
    """The argument's bounds, narrowed by the gate's own."""
    least, most, number = state.least, state.most, gate.number
    if not gate.integer:
        return least, most
    if gate.op == SUM:
        return max(least, state.lower - number), min(most, state.upper - number)
    if gate.op == MAX:
        return max(least, state.lower) if state.lower > number else least, min(most, state.upper)
    if state.lower == 1:
        return least if gate.op == LE else max(least, number), min(most, number)
    if state.upper == 0 and gate.op == LE:
        return max(least, number + 1), most
    return least + (state.upper == 0 and least == number), most - (state.upper == 0 and most == number)


@inner_kernel
def _corner(gate: Records, state: Records, index: int) -> float:
    """An allowed argument. Between them, these include each corner of f."""
    least, most = allowed_arguments(gate, state)
    point = least if index == 0 else most if index == _CORNERS - 1 else min(max(gate.number + index - 2, least), most)
    return least if point == gate.number and gate.op != MAX and state.upper == 0 else point


@inner_kernel
def _priced(gate: Records, state: Records, argument: float) -> float:
    return state.weight * applied(gate, argument) - state.multiplier * argument


@inner_kernel
def hand_down(plan: Plan, work: Workspace) -> float:
    """Charge the options for the node's bounds and multipliers. Returns the rest of the lower bound."""
    states, active = work.states, work.active[: work.tally[0].active]
    total, operands = work.tally[0].constant + work.tally[0].neglected, 0
    for place in range(len(active)):
        states[active[place]].weight = states[active[place]].root_weight
    for place in range(len(active) - 1, -1, -1):
        gate, state, owner = plan.gates[active[place]], states[active[place]], plan.owners[active[place]]
        if owner >= 0:
            if state.weight or state.lower > state.root_lower or state.upper < state.root_upper:
                charge(plan, work, active[place], state.weight, 0.0, False)
            continue
        if owner != RELAXED:
            state.minimum = state.weight * (state.lower if state.weight > 0 else state.upper) if state.weight else 0.0
        elif gate.op == SUM:
            state.minimum, state.multiplier = state.weight * gate.number, state.weight
        else:
            state.minimum = np.inf if state.weight or state.multiplier else 0.0
            for index in range(_CORNERS if state.minimum else 0):
                state.minimum = min(state.minimum, _priced(gate, state, _corner(gate, state, index)))
        total += state.minimum
        operands += 0 if owner == CONSTANT else gate.stop - gate.start
        for edge in range(gate.start, gate.stop if owner == RELAXED and state.multiplier else 0):
            literal, weight = plan.edges[edge].literal, state.multiplier * plan.edges[edge].weight
            states[literal >> 1].weight += -weight if literal & 1 else weight
            total += weight if literal & 1 else 0.0
    work.tally[0].spent += WORK_PER_ACTIVE_GATE * (len(active) + operands // 4)
    return total


@inner_kernel
def _leaf_value(plan: Plan, work: Workspace, leaf: int) -> float:
    option, low, high = work.chosen[plan.owners[leaf]], work.states[leaf].first_entry, work.states[leaf].last_entry
    while low < high:
        middle = (low + high) // 2
        if work.entries[middle].option == option:
            return work.entries[middle].value
        low, high = (middle + 1, high) if work.entries[middle].option < option else (low, middle)
    return 0.0


@inner_kernel
def _relax(gate: Records, state: Records, argument: float) -> float:
    """Of the arguments that are best for the gate, take the nearest to that of its relaxed operands."""
    low, high = np.inf, -np.inf
    for index in range(_CORNERS):
        point = _corner(gate, state, index)
        if _priced(gate, state, point) <= state.minimum + 1e-12 * (abs(state.weight) + abs(state.multiplier * point)):
            low, high = min(low, point), max(high, point)
    nearest = min(max(argument, low), high)
    state.excess, state.relaxed = argument - nearest, applied(gate, nearest)
    if state.weight and low < nearest < high:  # a mixture of the two
        state.relaxed = (state.minimum + state.multiplier * nearest) / state.weight
    return nearest


@inner_kernel
def measure(plan: Plan, work: Workspace) -> tuple[float, int, float, float]:
    """Evaluate the active gates at the chosen options, and find the subgradients.

    Returns what those gates cost. Then comes the one whose share of the duality gap is largest, that share, and by how
    much its argument is too high. The share of a gate that is out of its bounds is infinite.
    """
    states, values, active = work.states, work.values, work.active[: work.tally[0].active]
    cost, worst, widest, direction = work.tally[0].constant + work.tally[0].neglected, 0, 0.0, 0.0
    for place in range(len(active)):
        index = active[place]
        gate, state, owner, gap, surplus = plan.gates[index], states[index], plan.owners[index], 0.0, 0.0
        if owner >= CONSTANT:
            state.relaxed = value = values[index] if owner == CONSTANT else _leaf_value(plan, work, index)
        elif owner == OPAQUE:
            evaluate(plan, work, active[place : place + 1])
            value = values[index]
            state.relaxed = state.minimum / state.weight if state.weight else min(max(value, state.lower), state.upper)
            gap, surplus = state.weight * value - state.minimum, value - state.relaxed
        else:
            argument, relaxed = 0.0, 0.0
            for edge in range(gate.start, gate.stop):
                literal, weight = plan.edges[edge].literal, plan.edges[edge].weight
                argument += weight * (1 - values[literal >> 1] if literal & 1 else values[literal >> 1])
                relaxed += weight * (1 - states[literal >> 1].relaxed if literal & 1 else states[literal >> 1].relaxed)
            value, state.relaxed = applied(gate, argument), gate.number + relaxed
            if gate.op == SUM:
                surplus = value - state.lower
            else:
                gap, surplus = _priced(gate, state, argument) - state.minimum, argument - _relax(gate, state, relaxed)
        if gate.op == SUM and value < state.lower:
            surplus = -1.0
        state.activity = ACTIVITY_DECAY * state.activity + (value != state.value)
        values[index] = state.value = value
        if owner < CONSTANT and gate.integer:
            gap = gap if state.lower <= value <= state.upper else np.inf
            cost = cost if state.root_lower <= value <= state.root_upper else np.inf
        cost += state.root_weight * value if state.root_weight else 0.0
        if gap > widest:
            worst, widest, direction = index, gap, surplus
    return cost, worst, widest, direction


@inner_kernel
def _useful_limit(gate: Records, state: Records, argument: float, sign: float) -> float:
    """The multiplier from which on the gate would itself choose this argument, or one further in this direction."""
    limit = np.inf
    for far in range(_CORNERS):
        target, steepest = _corner(gate, state, far), -np.inf
        for near in range(_CORNERS if sign * (target - argument) >= 0 else 0):
            point = _corner(gate, state, near)
            if sign * (point - argument) < 0:
                rise = state.weight * (applied(gate, target) - applied(gate, point))
                steepest = max(steepest, rise / abs(target - point))
        limit = min(limit, steepest) if steepest > -np.inf else limit
    return sign * limit


@inner_kernel
def step_multipliers(plan: Plan, work: Workspace, gap: float) -> bool:
    """Move each multiplier along its subgradient. First steps share the gap between them. False if none moves."""
    active, count, has_moved = work.active[: work.tally[0].active], 0, False
    for place in range(len(active)):
        count += abs(work.states[active[place]].excess) > 1e-9
    for place in range(len(active)):
        gate, state = plan.gates[active[place]], work.states[active[place]]
        if abs(state.excess) <= 1e-9:
            continue
        if not state.step:
            state.step = min(gap / count, work.tally[0].regret) / max(abs(state.excess), 1.0) * np.sign(state.excess)
        else:
            state.step *= STEP_GROWTH if state.step * state.excess > 0 else -STEP_SHRINKING
        argument = 0.0
        for edge in range(gate.start, gate.stop):
            literal, relaxed = plan.edges[edge].literal, work.states[plan.edges[edge].literal >> 1].relaxed
            argument += plan.edges[edge].weight * (1 - relaxed if literal & 1 else relaxed)
        limit = _useful_limit(gate, state, argument, np.sign(state.excess))
        moved = (
            min(state.multiplier + state.step, limit) if state.step > 0 else max(state.multiplier + state.step, limit)
        )
        has_moved |= moved != state.multiplier
        state.multiplier = moved
    return has_moved
