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
from softcfn.engines.sums.weights import draw, fill, log_add, softmax
from softcfn.gates.kinds import Floats, Records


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
def sum_base(plan: Plan, bases: Bases, base: Records, room: Room, in_logs: bool, is_sampling: bool) -> float:
    """Fill in the marginals of a base's variables, or a sample of them. Spans and samples need ``in_logs``.

    Returns the log of the total weight; NaN if it must be found in logs.
    """
    operands, rules = (
        bases.operands[base.first_operand : base.last_operand],
        bases.rules[base.first_rule : base.last_rule],
    )
    cells, flows, classes, total = room.cells, room.flows, base.classes, 0.0
    size, zero = len(operands) * classes, -np.inf if in_logs else 0.0
    fill(cells[: size + 1], zero)
    cells[size + 1] = room.rows[0]
    for index in range(len(operands)):
        operand, variable = operands[index], plan.variables[operands[index].variable]
        weights = room.emissions[variable.offset :] if operand.variable else room.rows
        leaves, mass = bases.leaves[operand.first_leaf : operand.first_leaf + operand.size], 0.0
        for label in range(len(leaves)):
            if leaves[label] >= 0:
                cell, weight = leaves[label], weights[label]
                cells[cell], mass = log_add(cells[cell], weight) if in_logs else cells[cell] + weight, mass + weight
        shares = room.marginals[variable.offset :] if operand.variable else room.rows[len(room.rows) // 3 :]
        for label in range(len(leaves)):  # each value's share of its cell
            cell, weight = leaves[label], weights[label]
            if cell < 0 or weight == zero:
                shares[label] = 0.0
            else:
                shares[label] = (
                    1.0
                    if weight == cells[cell]
                    else math.exp(weight - cells[cell])
                    if in_logs
                    else weight / cells[cell]
                )
        if not in_logs:  # each word's weights add up to 1, so that underflow can lose only a little of the total
            total, scale = total + math.log(mass), 1 / mass if mass else 0.0
            for cell in range(index * classes, index * classes + classes):
                cells[cell] *= scale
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
        weight = tree_marginals(len(operands), base.has_single_root > 0, cells, cells[size:], flows, room.rows, in_logs)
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
        marginals = room.marginals[variable.offset : variable.offset + (variable.size if operand.variable else 0)]
        for label in range(len(marginals)):
            marginals[label] *= flows[max(bases.leaves[operand.first_leaf + label], 0)]
            if not in_logs and room.emissions[variable.offset + label] == FLOOR:
                if marginals[label] > NEGLIGIBLE:
                    return np.nan
                marginals[label] = 0.0
        if is_sampling and operand.variable:
            draw(marginals, room.generator)
    return total + weight
