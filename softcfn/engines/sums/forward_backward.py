"""The forward-backward algorithm on a trellis.

The backward pass gives each node the weight of all ways on from it. With those weights each step is an ordinary random
choice, so the forward pass moves plain probabilities along the arcs.
"""

import math
from typing import Any

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.layout import Plan, Workspace
from softcfn.engines.sums.gradients import credit_slot
from softcfn.engines.sums.layout import Instance, Room, Trellis
from softcfn.engines.sums.tuning import FLOOR
from softcfn.engines.sums.vectors import multiply, multiply_add, smaller
from softcfn.engines.sums.weights import draw, fill, shift_to_zero, softmax, weigh
from softcfn.gates.kinds import Floats, Records

_USUAL = 1e-6  # a step's greatest weight is scaled to this once it has drifted by as much, up or down
_NEVER = 1e-100  # a node less probable than this is passed over
_long: Any = np.int64  # `multiply` would be compiled again for each other type of number


@inner_kernel
def _charge(arcs: Records, charges: Records, weights: Floats, costs: Floats) -> None:
    for place in range(len(costs)):
        cost = 0.0 if arcs[place].target else np.inf
        for charge in range(arcs[place].first_charge, arcs[place + 1].first_charge):
            cost += weights[charges[charge].term] * charges[charge].amount
        costs[place] = cost


@inner_kernel
def _choice(transitions: Floats, weights: Floats, chances: Floats) -> float:
    """From logs: the probability of each label after one node, and the log of the node's weight."""
    for label in range(len(chances)):
        chances[label] = transitions[label] + weights[label]
    return softmax(chances)


@inner_kernel
def backward(plan: Plan, work: Workspace, trellis: Trellis, room: Room, in_logs: bool) -> float:
    """The log of the total weight of all paths."""
    betas, steps, one, third = room.betas, trellis.steps, 0.0 if in_logs else 1.0, len(room.rows) // 3
    betas[0], betas[steps[len(steps) - 1].first_node] = -np.inf if in_logs else 0.0, one
    total, zero = 0.0, betas[0]
    for turn in range(len(steps) - 2, -1, -1):
        step, variable = steps[turn], plan.variables[steps[turn].variable]
        size, arcs = _long(variable.size), trellis.arcs[step.first_arc :]
        onward = room.onward[step.first_arc : steps[turn + 1].first_arc]
        is_charged = arcs[len(onward)].first_charge > arcs[0].first_charge
        if is_charged:
            _charge(arcs, trellis.charges, work.weights, onward)
            total -= shift_to_zero(onward)
            weigh(onward, in_logs)
        most, emissions = zero, room.emissions[variable.offset :]
        for state in range(step.states):
            weights, targets = onward[state * size :], arcs[state * size :]
            for label in range(size):
                charge, beta = weights[label] if is_charged else one, betas[targets[label].target]
                if in_logs:
                    weight = charge + emissions[label] + beta
                else:
                    weight = charge * emissions[label] * beta
                    weight = weight if weight > FLOOR or not weight else FLOOR
                weights[label], most = weight, -smaller(-most, -weight)
        if most == zero:
            return -np.inf
        room.scalings[turn] = 1.0
        if in_logs:
            total += most
            for arc in range(len(onward)):
                onward[arc] -= most
        elif not _USUAL**2 < most <= 1:
            room.scalings[turn], scale = most / _USUAL, _USUAL / most
            total -= math.log(scale)
            for arc in range(len(onward)):
                onward[arc] *= scale
        link = work.choices[step.variable].link
        if not in_logs:
            table = work.arena[link:] if variable.before else room.rows
            multiply(
                betas[step.first_node :], _long(step.states), _long(step.rows), onward, (size, _long(1)), size, table
            )
        for state in range(step.states if in_logs else 0):
            weights, node = onward[state * size : state * size + size], step.first_node + state * step.rows
            for row in range(step.rows):
                if trellis.is_live[node + row]:
                    transitions = room.transitions[link + row * size :] if variable.before else room.rows
                    betas[node + row] = _choice(transitions, weights, room.rows[third : third + size])
    return total + (betas[1] if in_logs else math.log(betas[1]))


@inner_kernel
def forward(
    plan: Plan, work: Workspace, trellis: Trellis, room: Room, instance: Instance, in_logs: bool, is_sampling: bool
) -> float:
    """Fill in the marginals of the trellis's variables and count its terms; or, in logs only, draw one path.

    Returns a bound on the probability that passed through weights which were raised to the floor.
    """
    steps, visits, pairs, doubt, one = trellis.steps, room.visits, room.pairs, 0.0, _long(1)
    fill(visits[: len(trellis.is_live)], 0.0)
    visits[1] = 1.0
    waiting = _long(0)  # states of the last steps, which share a table, whose pairs are not credited yet
    for turn in range(len(steps) - 1):
        step, variable = steps[turn], plan.variables[steps[turn].variable]
        size, rows, states = _long(variable.size), _long(step.rows), _long(step.states)
        table = room.transitions[work.choices[step.variable].link :] if variable.before else room.rows
        marginals, nodes = room.marginals[variable.offset : variable.offset + size], visits[step.first_node :]
        is_charged = trellis.arcs[steps[turn + 1].first_arc].first_charge > trellis.arcs[step.first_arc].first_charge
        # Each node's probability over its weight. Those of the waiting states lie packed, where visits are spent.
        shares = visits[1 + waiting * rows : 1 + (waiting + states) * rows]
        if in_logs:
            fill(pairs[: 0 if waiting or is_sampling else rows * size], 0.0)
        else:
            strain = _shares(nodes, room.betas[step.first_node :], shares)
            doubt += 2 * FLOOR * strain * size * (1 + size / room.scalings[turn])
        for state in range(states):
            weights, arcs = room.onward[step.first_arc + state * size :], trellis.arcs[step.first_arc + state * size :]
            if in_logs:
                flows = room.rows[2 * len(room.rows) // 3 :][:size]
                _leave_in_logs(nodes[state * rows : state * rows + rows], table, weights, flows, room, is_sampling)
            else:
                if not state % rows:  # the room for pairs is free, and holds the flows of so many states
                    multiply(pairs, min(rows, states - state), size, shares[state * rows :], (rows, one), rows, table)
                flows = pairs[state % rows * size :][:size]
                for label in range(size):
                    flows[label] *= weights[label]
            for label in range(size):
                marginals[label] = marginals[label] + flows[label] if state else flows[label]
            for label in range(size):
                visits[arcs[label].target] += flows[label]
            for label in range(size if is_charged else 0):
                for charge in range(arcs[label].first_charge, arcs[label + 1].first_charge):
                    room.expected[trellis.charges[charge].term] += flows[label] * trellis.charges[charge].amount
        waiting = waiting + states if variable.before and not is_sampling else 0
        if waiting and not _shares_counts(plan, work, step.variable, variable.after):
            if not in_logs:
                onward = room.onward[steps[turn + 1].first_arc - waiting * size :]
                multiply(pairs, rows, size, visits[1:], (one, rows), waiting, onward)
                for cell in range(rows * size):
                    pairs[cell] *= table[cell]
            credit_slot(plan, work, room, instance, 2 * step.variable + 1, pairs)
            waiting = 0
    return doubt


@inner_kernel
def _shares(visits: Floats, betas: Floats, shares: Floats) -> float:
    """Returns their sum. They may overlap the visits, but start no later."""
    total = 0.0
    for node in range(len(shares)):
        shares[node] = visits[node] / betas[node] if visits[node] > _NEVER else 0.0
        total = multiply_add(shares[node], 1.0, total)
    return total


@inner_kernel
def _leave_in_logs(
    visits: Floats, table: Floats, weights: Floats, flows: Floats, room: Room, is_sampling: bool
) -> None:
    """Find the probability of each arc from one state, and count the pairs of labels."""
    size = len(flows)
    chances = room.rows[len(room.rows) // 3 :][:size]
    fill(flows, 0.0)
    for row in range(len(visits)):
        if visits[row] > _NEVER:
            _choice(table[row * size :], weights, chances)
            if is_sampling:
                draw(chances, room.generator)
            for label in range(size):
                flows[label] += visits[row] * chances[label]
                room.pairs[row * size + label] += visits[row] * chances[label]


@inner_kernel
def _shares_counts(plan: Plan, work: Workspace, variable: int, after: int) -> bool:
    """Whether the next step has the same table made from the same data, so that both can be counted at once."""
    slot, first, second = plan.slots[2 * variable + 1], plan.variables[variable], plan.variables[after]
    if not after or work.choices[variable].link != work.choices[after].link or slot.last_datum > slot.last_gate:
        return False
    if not first.transition:
        return True
    one, other = plan.scores[first.transition - 1], plan.scores[second.transition - 1]
    return one.factor == other.factor and one.group == other.group and one.source == other.source
