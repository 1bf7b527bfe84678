"""From probabilities to expected costs, and to the derivatives of the log-partition by an instance's data.

The costs are linear in each score and each factor (see ``compiler.parameters``), so the derivative by one of them is
minus the expected value of what it multiplies.
"""

import numpy as np

from softcfn._support.jit import inlined_kernel, inner_kernel
from softcfn.compiler.parameters import HARD
from softcfn.engines.exact.graph import evaluate
from softcfn.engines.exact.layout import CONSTANT_SLOT, Plan, Workspace
from softcfn.engines.sums.layout import Instance, Room
from softcfn.engines.sums.vectors import multiply_add
from softcfn.gates.kinds import MAX, MUL, SELECT, SUM, Floats, Records


@inner_kernel
def credit(cost: Records, amount: float, values: Floats, adjoints: Floats, instance: Instance) -> None:
    """Count a term or a score that has this expected amount."""
    weight = cost.weight * amount
    if weight and abs(weight) < np.inf:
        instance.totals[cost.group] += weight * (values[cost.factor] if cost.factor else 1.0)
        adjoints[cost.factor] -= weight * instance.scales[cost.group]


@inlined_kernel
def is_credited(score: Records, instance: Instance) -> bool:
    """Whether a score is present, and anything is wanted that its entries count in."""
    is_wanted = score.factor > 0 or score.group >= instance.first_group or instance.gradient_starts[score.source] >= 0
    return is_wanted and instance.starts[score.source] >= 0


@inlined_kernel
def credit_entries(
    score: Records, first: int, stride: int, probabilities: Floats, values: Floats, adjoints: Floats, instance: Instance
) -> None:
    """Count a row of a score's table, whose entries ``first``, ``first + stride``, ... have these probabilities."""
    entries, amount = instance.data[instance.starts[score.source] + score.index + first :], 0.0
    for place in range(len(probabilities) if score.factor or score.group >= instance.first_group else 0):
        entry = entries[place * stride]
        amount = multiply_add(probabilities[place], entry if probabilities[place] else 0.0, amount)
    credit(score, amount, values, adjoints, instance)
    if instance.gradient_starts[score.source] >= 0:
        gradient = instance.gradient[instance.gradient_starts[score.source] + score.index + first :]
        weight = score.weight * instance.scales[score.group] * (values[score.factor] if score.factor else 1.0)
        for place in range(len(probabilities)):
            gradient[place * stride] -= weight * probabilities[place]


@inner_kernel
def credit_slot(plan: Plan, work: Workspace, room: Room, instance: Instance, index: int, counts: Floats) -> None:
    """Count a local slot's soft terms and transition scores, given probabilities by [label before, label]."""
    slot, variable, values = plan.slots[index], plan.variables[index >> 1], work.values
    before, size, is_soft = variable.before if index & 1 else 0, variable.size, False
    for term in range(slot.first_term, slot.last_term):
        is_soft |= plan.terms[term].group != HARD
    for row in range(plan.variables[before].size if before else 1):
        probabilities = counts[row * size : row * size + size]
        if before:
            values[before] = plan.variables[before].lower + row
            if variable.transition:
                score = plan.scores[variable.transition - 1]
                first = score.stride * int(values[before]) + score.second_stride * int(variable.lower)
                credit_entries(score, first, score.second_stride, probabilities, values, room.adjoints, instance)
        for label in range(size if is_soft else 0):
            if probabilities[label]:
                values[index >> 1] = variable.lower + label
                evaluate(plan.gates, plan.edges, plan.tables, values, plan.lists, slot.first_gate, slot.last_gate)
                for term in range(slot.first_term, slot.last_term):
                    amount = values[plan.terms[term].gate] - plan.terms[term].origin
                    room.expected[term] += probabilities[label] * amount


@inner_kernel
def credit_terms(
    plan: Plan, inputs: Records, values: Floats, expected: Floats, adjoints: Floats, instance: Instance
) -> None:
    """Count all terms, and hand the factors' derivatives down to the parameters that they are computed from."""
    for term in range(len(plan.terms)):
        credit(plan.terms[term], expected[term], values, adjoints, instance)
    edges, constants = plan.edges, plan.slots[CONSTANT_SLOT]
    for place in range(constants.last_gate - 1, constants.first_gate - 1, -1):
        index = plan.lists[place]
        gate, adjoint = plan.gates[index], adjoints[index]
        for edge in range(gate.start, gate.stop if adjoint else gate.start):
            operand, slope = edges[edge].literal >> 1, 0.0
            if gate.op == SUM:
                slope = edges[edge].weight
            elif gate.op == MUL or gate.op == SELECT:
                other = edges[gate.start + (edge == gate.start)].literal
                value = 1 - values[other >> 1] if other & 1 else values[other >> 1]
                slope = value if gate.op == MUL else 1.0 * (edge == gate.start + 1 + int(value))
            elif gate.op == MAX and values[operand] == values[index]:
                adjoints[operand], adjoint = adjoints[operand] + adjoint, 0.0
            adjoints[operand] += slope * adjoint
    for place in range(len(inputs)):
        entry = inputs[place]
        if entry.gate and instance.gradient_starts[entry.source] >= 0:
            instance.gradient[instance.gradient_starts[entry.source] + entry.index] += adjoints[entry.gate]
