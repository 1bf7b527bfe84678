"""Giving a template one instance's data: its inputs, the bounds and indices that follow from them, and its scores."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.compiler.parameters import HARD
from softcfn.engines.exact.layout import Plan, Workspace
from softcfn.gates.kinds import AND, MAX, SELECT, SUM, Floats, Ints, Records, record

# A parameter's gate, or 0 if the circuit does not need it; its entry of the data; and the bounds that it was stated
# for. An index into an axis of length n has the bounds -n and n - 1, and the period n.
INPUT = record(reals="lower upper period", longs="index", integers="gate source is_whole_number")


@inner_kernel
def _value(entry: Records, data: Floats, starts: Ints) -> float:
    """NaN if it is out of bounds."""
    value = data[starts[entry.source] + entry.index]
    if not entry.lower <= value <= entry.upper:
        return np.nan
    return value + entry.period if value < 0 else value


@inner_kernel
def read_inputs(inputs: Records, data: Floats, starts: Ints, values: Floats) -> bool:
    """Set the parameters' values. False if one is out of bounds."""
    fits = True
    for place in range(len(inputs)):
        values[inputs[place].gate] = value = _value(inputs[place], data, starts)
        fits &= value == value
    values[0] = 0.0
    return fits


@inner_kernel
def narrow(plan: Plan, inputs: Records, data: Floats, starts: Ints, gates: Records) -> bool:
    """Copy the plan's gates, with the bounds that the whole-numbered inputs imply, which let A* prune.

    An element whose index is then known reads that operand alone. Returns whether there is one, as scopes change.
    """
    edges, has_changed = plan.edges, False
    for index in range(len(gates)):
        gates[index] = plan.gates[index]
    for place in range(len(inputs)):
        gate, value = gates[inputs[place].gate], _value(inputs[place], data, starts)
        if inputs[place].is_whole_number and gate.lower <= value <= gate.upper:
            gate.lower, gate.upper = value, value
    for index in range(len(plan.variables), len(gates)):
        gate = gates[index]
        if gate.op == SELECT:
            literal = edges[gate.start].literal
            chooser = gates[literal >> 1]
            if chooser.lower == chooser.upper:
                gate.start += 1 + int(1 - chooser.lower if literal & 1 else chooser.lower)
                gate.op, gate.stop = AND if edges[gate.start].literal & 1 else SUM, gate.start + 1
                has_changed = True
        if gate.op != SUM and gate.op != MAX and gate.op != SELECT:
            continue
        lower, upper = (np.inf, -np.inf) if gate.op == SELECT else (gate.number, gate.number)
        for edge in range(gate.start + (gate.op == SELECT), gate.stop):
            operand, weight = gates[edges[edge].literal >> 1], edges[edge].weight
            least, most = (0.0, 1.0) if edges[edge].literal & 1 else (operand.lower, operand.upper)
            if gate.op == SUM:
                lower, upper = lower + min(weight * least, weight * most), upper + max(weight * least, weight * most)
            else:
                lower, upper = max(lower, least) if gate.op == MAX else min(lower, least), max(upper, most)
        gate.lower, gate.upper = max(gate.lower, lower), min(gate.upper, upper)
    return has_changed


@inner_kernel
def largest_gain(plan: Plan, work: Workspace) -> float:
    """The most by which one term can lower the cost; infinite if a weight is infinite and does more than forbid."""
    largest = 0.0
    for index in range(len(plan.terms)):
        term, weight = plan.terms[index], work.weights[index]
        if not weight:  # as for most rules whose condition is data
            continue
        gate = plan.gates[term.gate]
        amount = (gate.lower if weight > 0 else gate.upper) - term.origin
        only_forbids = amount == 0 or (not term.gate and weight * amount > 0)
        if weight != weight or (abs(weight) == np.inf and not only_forbids) or (weight == -np.inf and not term.origin):
            return np.inf
        if amount and plan.scopes[term.gate].first:
            largest = max(largest, -weight * amount)
    return largest


@inner_kernel
def _weight(score: Records, values: Floats, scales: Floats) -> float:
    return score.weight * scales[score.group] * (values[score.factor] if score.factor else 1.0)


@inner_kernel
def bind_scores(plan: Plan, work: Workspace, data: Floats, starts: Ints, scales: Floats) -> float:
    """Set ``work.suffix`` to the costs of the scores of single variables, and locate the transition scores.

    Returns the most by which one score can lower the cost; infinite if a cost is NaN. A source of scores of single
    variables may be absent, and then starts at -1.
    """
    variables, suffix = plan.variables, work.suffix
    for label in range(variables[0].offset):
        suffix[label] = 0.0
    least, is_valid, checked, checked_weight = 0.0, True, -1, 0.0
    for index in range(len(plan.scores)):
        score = plan.scores[index]
        if starts[score.source] < 0:
            continue
        first, second, weight = variables[score.first], variables[score.second], _weight(score, work.values, scales)
        start = starts[score.source] + score.index + score.stride * int(first.lower)
        if not score.second:
            entries, costs = data[start : start + first.size], suffix[first.offset :]
            for label in range(len(entries)):
                cost = weight * entries[label]
                costs[label] += cost
                least, is_valid = cost if cost < least else least, is_valid & (cost == cost)
            continue
        start += score.second_stride * int(second.lower)
        work.choices[score.second].transitions, work.choices[score.second].transition_weight = start, weight
        if start != checked or weight != checked_weight:  # most steps share one table
            checked, checked_weight = start, weight
            for row in range(first.size):
                for label in range(second.size):
                    cost = weight * data[start + row * score.stride + label * score.second_stride]
                    least, is_valid = cost if cost < least else least, is_valid & (cost == cost)
    return -least if is_valid else np.inf


@inner_kernel
def score_totals(plan: Plan, work: Workspace, data: Floats, starts: Ints, scales: Floats, totals: Floats) -> float:
    """Add each group's unscaled scores at the variables' values. Returns the largest finite cost among them."""
    values, largest = work.values, 0.0
    for index in range(len(plan.scores)):
        score = plan.scores[index]
        if starts[score.source] < 0:
            continue
        place = score.stride * int(values[score.first]) + score.second_stride * int(values[score.second])
        entry = data[starts[score.source] + score.index + place]
        totals[score.group] += score.weight * entry * (values[score.factor] if score.factor else 1.0)
        if abs(entry) == np.inf:
            totals[HARD] += 1
        else:
            largest = max(largest, abs(_weight(score, values, scales) * entry))
    return largest
