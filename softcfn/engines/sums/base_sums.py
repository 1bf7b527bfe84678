"""Sums over a base: from the weights of its variables' values to those of its operands, and back to marginals.

An operand's variable may be part of a chain, as a head is with its arc's label. The chain is then summed out first.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.layout import Plan, Workspace
from softcfn.engines.sums.charts import inside, outside
from softcfn.engines.sums.layout import DISJOINT_SPANS, SPANNING_TREE, Bases, Room
from softcfn.engines.sums.spanning_trees import draw_tree, tree_marginals
from softcfn.engines.sums.tuning import FLOOR, LEAST_TOTAL, NEGLIGIBLE, OVERWHELMING
from softcfn.engines.sums.vectors import LANES, multiply_add
from softcfn.engines.sums.weights import draw, fill, log_add, softmax
from softcfn.gates.kinds import Floats, Ints, Records


@inner_kernel
def absorb_chain(plan: Plan, work: Workspace, room: Room, index: int) -> None:
    """Add to a variable's log-weights the messages from both ends of its chain, which stay in ``work.ahead``."""
    variables, messages, logs = plan.variables, work.ahead, room.rows[len(room.rows) // 3 :]
    first = last = variables[index].head
    fill(messages[variables[first].offset : variables[first].offset + variables[first].size], 0.0)
    while variables[last].after:
        last = variables[last].after
        fill(messages[variables[last].offset : variables[last].offset + variables[last].size], 0.0)
    while first != index or last != index:
        if first != index:
            sender, first = variables[first], variables[first].after
            receiver, link, stride, sender_stride = variables[first], work.choices[first].link, 1, variables[first].size
        else:
            sender, link, last = variables[last], work.choices[last].link, variables[last].before
            receiver, stride, sender_stride = variables[last], sender.size, 1
        for label in range(receiver.size):
            for other in range(sender.size):
                weight = room.emissions[sender.offset + other] + messages[sender.offset + other]
                logs[other] = weight + room.transitions[link + label * stride + other * sender_stride]
            messages[receiver.offset + label] += softmax(logs[: sender.size])
    for label in range(variables[index].offset, variables[index].offset + variables[index].size):
        room.emissions[label] += messages[label]


@inner_kernel
def _conflict(kind: int, one: Records, other: Records) -> bool:
    if kind == DISJOINT_SPANS:
        return one.start < other.end and other.start < one.end
    return one.start < other.start < one.end < other.end or other.start < one.start < other.end < one.end


@inner_kernel
def _set_odds(kind: int, spans: Records, cells: Floats) -> float:
    """Set the log odds of each span. Returns the log of the weight that they are relative to.

    A span that is certain leaves the chart, with those that it excludes, and is marked by having no weight if absent.
    """
    odds, total = cells[2 * len(spans) + 2 :], 0.0
    for span in range(len(spans)):
        odds[span] = cells[2 * span + 1] - cells[2 * span] if cells[2 * span + 1] > -np.inf else -np.inf
    for span in range(len(spans)):
        if odds[span] > OVERWHELMING:
            rivals = 0.0
            for other in range(len(spans)):
                if other != span and _conflict(kind, spans[span], spans[other]):
                    rivals += log_add(0.0, odds[other])
            if odds[span] - rivals > 1000:
                odds[span] = cells[2 * span] = -np.inf
                for other in range(len(spans)):
                    odds[other] = -np.inf if _conflict(kind, spans[span], spans[other]) else odds[other]
            elif odds[span] == np.inf:
                return -np.inf
        total += cells[2 * span + (cells[2 * span] == -np.inf)]
    return total


@inner_kernel
def _gather(operand: Records, leaves: Ints, weights: Floats, cells: Floats, shares: Floats, in_logs: bool) -> float:
    """Add up the weights of a variable's values in the operand's cells, and find each value's share of its cell.

    Without logs the cells are divided by their sum, which is returned. Then underflow can lose little of the total.
    """
    zero, mass = -np.inf if in_logs else 0.0, 0.0
    if operand.is_plain:
        for cell in range(len(cells)):
            cells[cell] = weights[cell]
    else:
        fill(cells, zero)
    for label in range(0 if operand.is_plain else len(leaves)):
        if leaves[label] >= 0:
            cell, weight = leaves[label], weights[label]
            cells[cell] = log_add(cells[cell], weight) if in_logs else cells[cell] + weight
    for label in range(0 if operand.is_plain else len(shares)):
        shares[label] = 0.0
        if leaves[label] >= 0 and weights[label] != zero:
            whole = cells[leaves[label]]
            shares[label] = math.exp(weights[label] - whole) if in_logs else weights[label] / whole
    if in_logs:
        return 1.0
    for cell in range(len(cells)):
        mass = multiply_add(cells[cell], 1.0, mass)
    scale = 1 / mass
    for cell in range(len(cells)):
        cells[cell] *= scale
    return mass


@inner_kernel
def _scatter(operand: Records, leaves: Ints, weights: Floats, flows: Floats, marginals: Floats) -> float:
    """Turn the shares into marginals. Returns the probability of the values whose weights were raised to the floor."""
    doubt, chances = 0.0, flows if operand.is_plain else marginals
    for label in range(0 if operand.is_plain else len(marginals)):
        marginals[label] *= flows[max(leaves[label], 0)]
    for label in range(len(marginals)):
        raised = chances[label] * (1.0 if weights[label] == FLOOR else 0.0)
        marginals[label], doubt = chances[label] - raised, multiply_add(raised, 1.0, doubt)
    return doubt


@inner_kernel
def sum_base(plan: Plan, bases: Bases, base: Records, room: Room, in_logs: bool, is_sampling: bool) -> float:
    """Fill in the marginals of a base's variables, or a sample of them. Spans and samples need ``in_logs``.

    Returns the log of the total weight; NaN if it must be found in logs.
    """
    operands = bases.operands[base.first_operand : base.last_operand]
    rules, cells, flows, classes = bases.rules[base.first_rule : base.last_rule], room.cells, room.flows, base.classes
    size, total, doubt = len(operands) * classes, 0.0, 0.0
    cells[size], cells[size + 1] = -np.inf if in_logs else 0.0, room.rows[0]
    for index in range(len(operands)):
        operand, variable = operands[index], plan.variables[operands[index].variable]
        weights = room.emissions[variable.offset :] if operand.variable else room.rows
        shares = room.marginals[variable.offset :][: variable.size if operand.variable else 0]
        leaves, own = bases.leaves[operand.first_leaf :][: operand.size], cells[index * classes :][:classes]
        total += math.log(_gather(operand, leaves, weights, own, shares, in_logs))
    if base.kind >= DISJOINT_SPANS:
        total = _set_odds(base.kind, operands, cells)
    if total == -np.inf:
        return total
    if base.kind != SPANNING_TREE:
        weight = inside(rules, room, in_logs)
        weight = weight if in_logs else math.log(weight)
    elif is_sampling:
        weight = 0.0
        draw_tree(len(operands), base.has_single_root > 0, cells, flows, room.rows, room.generator)
    else:
        spare = cells[(size + LANES) & -LANES :]
        weight = tree_marginals(len(operands), base.has_single_root > 0, cells, spare, flows, room.rows, in_logs)
    if not weight > (-np.inf if in_logs else math.log(LEAST_TOTAL)):
        return -np.inf if in_logs else np.nan
    if base.kind != SPANNING_TREE:
        fill(flows[: base.cells], 0.0)
        outside(rules, room, in_logs, is_sampling)
    for span in range(len(operands) if base.kind >= DISJOINT_SPANS else 0):
        flows[2 * span + 1] = 1.0 if cells[2 * span] == -np.inf else min(flows[size + 2 + span], 1.0)
        flows[2 * span] = 1 - flows[2 * span + 1]
    for index in range(len(operands)):
        operand, variable = operands[index], plan.variables[operands[index].variable]
        if operand.variable:
            leaves, marginals = bases.leaves[operand.first_leaf :], room.marginals[variable.offset :][: variable.size]
            doubt += _scatter(operand, leaves, room.emissions[variable.offset :], flows[index * classes :], marginals)
            if is_sampling:
                draw(marginals, room.generator)
    return total + weight if in_logs or doubt < NEGLIGIBLE else np.nan
