"""A* over the states of the machine, with the chains' suffix costs as its heuristic.

Costs are counted above the best that the local terms allow, so following a chain's best labels is free, and the search
does so without touching its heap. A node's other labels enter the heap one at a time, cheapest first.
"""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.graph import mixed
from softcfn.engines.exact.layout import Plan, Workspace
from softcfn.engines.exact.machine import run_step
from softcfn.engines.exact.tuning import WORK_PER_NODE
from softcfn.gates.kinds import Floats, Ints, Records

NODE = np.dtype(
    [(name, np.float64) for name in ("cost", "estimate", "digest")]
    + [(name, np.int32) for name in ("parent", "label", "step", "next")]
)
ENTRY = np.dtype([("key", np.float64), ("node", np.int32), ("label", np.int32)])
OUT_OF_ROOM, OUT_OF_WORK = -1, -2
_CLOSE = -1  # in place of a label: the node itself is to be visited


@inner_kernel
def push(heap: Records, size: int, key: float, node: int, label: int) -> int:
    """Among equal keys the latest node comes first."""
    place = size
    while place and (heap[(place - 1) >> 1].key, -heap[(place - 1) >> 1].node) > (key, -node):
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place].key, heap[place].node, heap[place].label = key, node, label
    return size + 1


@inner_kernel
def drop_first(heap: Records, size: int) -> int:
    size, place = size - 1, 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            left, right = heap[child], heap[child + 1]
            child += (right.key < left.key) | ((right.key == left.key) & (right.node > left.node))
        heap[place] = heap[child]
        place = child
    push(heap, place, heap[size].key, heap[size].node, heap[size].label)
    return size


@inner_kernel
def _is_dominated(nodes: Records, states: Floats, buckets: Ints, width: int, used: int, node: int, wanted: int) -> bool:
    """Whether ``wanted`` visited nodes have the same state at no greater cost. If not, this one counts as visited."""
    candidate = nodes[node]
    bucket = mixed(candidate.step, candidate.digest) & (len(buckets) - 1)
    other = buckets[bucket]
    while other:
        rival = nodes[other]
        if rival.digest == candidate.digest and rival.step == candidate.step and rival.cost <= candidate.cost:
            same = True
            for slot in range(used):
                same &= states[other * width + slot] == states[node * width + slot]
            wanted -= same
            if not wanted:
                return True
        other = rival.next
    candidate.next, buckets[bucket] = buckets[bucket], node
    return False


@inner_kernel
def search(
    plan: Plan,
    work: Workspace,
    machine: tuple[Ints, Records, Ints],
    room: tuple[Records, Records, Floats, Ints],
    allowance: float,
    slack: float,
    found: Ints,
) -> tuple[int, float]:
    """Write the best labellings of the block into the rows of ``found``, by variable.

    Those that cost over ``slack`` are left out. Returns how many there are, or why the search stopped; and what is
    left of the allowance.
    """
    (order, program, ends), (nodes, heap, states, buckets) = machine, room
    variables, values, suffix, arena = plan.variables, work.values, work.suffix, work.arena
    width = len(states) // len(nodes)
    for bucket in range(len(buckets)):
        buckets[bucket] = 0
    nodes[0].cost, nodes[0].estimate, nodes[0].step, nodes[0].label = 0.0, 0.0, -1, 0
    count, size, done, loaded = 1, 0, 0, 0
    node, label, key = 0, _CLOSE, 0.0
    while True:
        if node < 0:
            if not size or heap[0].key > slack:
                return done, allowance
            key, node, label = heap[0].key, heap[0].node, heap[0].label
            size = drop_first(heap, size)
        current = nodes[node]
        step = current.step + 1
        begin, kept = (ends[2 * step - 1], ends[2 * step - 2]) if step else (0, 0)
        if label == _CLOSE and step == len(order):
            while node:
                found[done, order[nodes[node].step]] = nodes[node].label
                node = nodes[node].parent
            done, node = done + 1, -1
            if done == len(found):
                return done, allowance
            continue
        if (
            label == _CLOSE
            and node
            and _is_dominated(nodes, states, buckets, width, 1 + begin - kept, node, len(found))
        ):
            count, node, loaded = count - (node == count - 1), -1, -1
            continue
        if allowance < 0 or work.halt[0]:
            return OUT_OF_WORK, -1.0
        if count == len(nodes) or size + 2 > len(heap):
            return OUT_OF_ROOM, allowance

        # Take this label, or the cheapest, and queue the one that follows it.
        variable = variables[order[step]]
        before = variables[variable.before]
        costs, rows = suffix[variable.offset : variable.offset + variable.size], before.size
        table = arena[work.choices[order[step]].link + current.label if variable.before else 0 :]
        least = work.ahead[before.offset + current.label] if variable.before else 0.0
        cost = -np.inf
        if label != _CLOSE:
            cost = costs[label] + table[label * before.size] if variable.before else costs[label]
        while True:
            next_cost, next_label = np.inf, -1
            for other in range(len(costs)):
                trial = costs[other] + table[other * rows] if variable.before else costs[other]
                if (trial < next_cost) & ((trial > cost) | ((trial == cost) & (other > label))):
                    next_cost, next_label = trial, other
            if label != _CLOSE:
                break
            cost, label, key = next_cost, next_label, current.estimate
        if next_label >= 0:
            size = push(heap, size, current.estimate + (next_cost - least), node, next_label)

        for place in range(kept, begin if loaded != node else kept):
            values[program[place].gate] = states[node * width + 1 + place - kept]
        values[order[step]] = variable.lower + label
        middle, end = ends[2 * step], ends[2 * step + 1]
        paid, foreseen = run_step(plan.gates, plan.edges, plan.tables, work.marks, values, program[begin:middle], step)
        allowance -= WORK_PER_NODE + end - begin + variable.size
        child, parent, node, loaded = nodes[count], node, -1, -1
        child.cost = current.cost + (cost - least) + paid
        child.estimate, child.parent, child.label, child.step = child.cost + foreseen, parent, label, step
        if child.estimate < np.inf:
            states[count * width] = digest = label + 0.0 if variable.after else 0.0
            for place in range(middle, end):
                slot = program[place]
                value = min(values[slot.gate], slot.extra)
                states[count * width + 1 + place - middle] = value
                digest += slot.weight * value
            child.digest, label, loaded = digest, _CLOSE, count
            if child.estimate <= key:
                node = count
            else:
                size = push(heap, size, child.estimate, count, _CLOSE)
            count += 1
