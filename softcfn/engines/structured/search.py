"""Best-first branch and bound for the k best answers. Each node is bounded by the Lagrangian relaxation."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED, UNFINISHED
from softcfn.engines.structured.layout import Plan, Workspace
from softcfn.engines.structured.options import choose_options, price_rows, typical_regret
from softcfn.engines.structured.propagation import literal_range, propagate
from softcfn.engines.structured.relaxation import hand_down, measure, step_multipliers
from softcfn.engines.structured.terms import activate, lazy_costs, wake
from softcfn.engines.structured.tuning import LEAST_PROGRESS, MOST_STEPS, PATIENCE, ROOT_PATIENCE, TOLERANCE
from softcfn.gates.kinds import NO_CROSSING, NO_OVERLAP, SELECT, SUM, TREE


@inner_kernel
def _precedes(work: Workspace, one: int, other: int) -> bool:
    """Of two nodes with one bound, the later is taken first, so that the search dives among ties."""
    return work.nodes[one].bound < work.nodes[other].bound or (
        work.nodes[one].bound == work.nodes[other].bound and one > other
    )


@inner_kernel
def _add_node(work: Workspace, parent: int, gate: int, lower: float, upper: float, is_queued: bool) -> int:
    """A child with its parent's bound and multipliers."""
    tally, queue = work.tally[0], work.queue
    index, place = tally.nodes, tally.queued
    work.nodes[index] = work.nodes[parent]
    node, tally.nodes = work.nodes[index], index + 1
    node.parent, node.gate, node.lower, node.upper = parent, gate, lower, upper
    if is_queued:
        while place and _precedes(work, index, queue[(place - 1) // 2]):
            queue[place], place = queue[(place - 1) // 2], (place - 1) // 2
        queue[place], tally.queued = index, tally.queued + 1
    return index


@inner_kernel
def _pop(work: Workspace) -> int:
    queue, size = work.queue, work.tally[0].queued - 1
    first, last, place, work.tally[0].queued = queue[0], queue[size], 0, size
    while 2 * place + 1 < size:
        child = 2 * place + 1 + (2 * place + 2 < size and _precedes(work, queue[2 * place + 2], queue[2 * place + 1]))
        if not _precedes(work, queue[child], last):
            break
        queue[place], place = queue[child], child
    queue[place] = last
    return first


@inner_kernel
def _offer(plan: Plan, work: Workspace, cost: float, tolerance: float) -> None:
    """Keep the evaluated answer in place of a worse one with its keys, or else of the worst."""
    tally, costs, keys, width = work.tally[0], work.pool_costs, len(plan.keys), len(plan.keys) + len(plan.outputs)
    digest, place = 0, tally.found if tally.found < len(costs) else 0
    for key in range(keys):
        digest = (1_000_003 * digest + int(work.values[plan.keys[key]])) & (2**40 - 1)
    for other in range(tally.found):
        is_same = work.pool_hashes[other] == digest
        for key in range(keys if is_same else 0):
            is_same &= work.pool[other * width + key] == work.values[plan.keys[key]]
        if is_same or (place < tally.found and costs[other] > costs[place]):
            place = other
        if is_same:
            break
    tally.spent += 2 * tally.found
    if place < tally.found and costs[place] <= cost:
        return
    tally.found, costs[place], work.pool_hashes[place] = max(tally.found, place + 1), cost, digest
    for column in range(width):
        gate = plan.keys[column] if column < keys else plan.outputs[column - keys]
        work.pool[place * width + column] = int(work.values[gate])
    if tally.found == len(costs):
        for other in range(tally.found):
            cost = max(cost, costs[other])
        tally.cutoff = cost - tolerance


@inner_kernel
def _open_operand(plan: Plan, work: Workspace, index: int, direction: float) -> int:
    """The edge to an operand that is not fixed: one that has been changing, or can move against the direction."""
    gate, best, highest = plan.gates[index], -1, -1.0
    chooser, last_chooser = literal_range(work.states, plan.edges[gate.start].literal)
    for edge in range(gate.start, gate.stop):
        literal = plan.edges[edge].literal
        state = work.states[literal >> 1]
        is_too_high = (direction * plan.edges[edge].weight > 0) != (literal & 1)
        merit = state.activity + (state.value > state.lower if is_too_high else state.value < state.upper)
        is_read = gate.op != SELECT or edge == gate.start or chooser == last_chooser == edge - gate.start - 1
        if state.lower < state.upper and is_read and merit > highest:
            best, highest = edge, merit
    return best


@inner_kernel
def _branch(plan: Plan, work: Workspace, node: int, index: int, direction: float) -> bool:
    """Split the range of this gate, if it is an open truth value, or else of the first such gate or leaf below it."""
    while True:
        gate, state = plan.gates[index], work.states[index]
        if plan.owners[index] >= 0 or (gate.op != SUM and gate.integer and state.upper - state.lower == 1):
            break
        if (gate.op == TREE or gate.op == NO_OVERLAP or gate.op == NO_CROSSING) and state.lower == 0 < state.upper:
            state.value = 0.0  # a rule's violation: it is kept, or it is not
            break
        edge = _open_operand(plan, work, index, direction)
        if edge < 0:
            return False
        index = plan.edges[edge].literal >> 1
        direction *= -plan.edges[edge].weight if plan.edges[edge].literal & 1 else plan.edges[edge].weight
    below = above = min(max(state.value, state.lower), state.upper)
    if below == state.upper or (below > state.lower and direction > 0):
        below = below - 1 if gate.integer else np.nextafter(below, -np.inf)
    else:
        above = above + 1 if gate.integer else np.nextafter(above, np.inf)
    _add_node(work, node, index, state.lower, below, True)
    _add_node(work, node, index, above, state.upper, True)
    return True


@inner_kernel
def _exclude_answer(plan: Plan, work: Workspace, node: int) -> None:
    """Lawler's partition of the node without its answer, by the first key that differs."""
    for key in range(len(plan.keys)):
        gate = plan.keys[key]
        state = work.states[gate]
        if state.lower < state.value:
            _add_node(work, node, gate, state.lower, state.value - 1, True)
        if state.value < state.upper:
            _add_node(work, node, gate, state.value + 1, state.upper, True)
        if state.lower < state.upper:
            node = _add_node(work, node, gate, state.value, state.value, False)


@inner_kernel
def _save_multipliers(work: Workspace, node: int) -> None:
    """Those of its best bound, for its children to start from, as far as there is room."""
    tally = work.tally[0]
    work.nodes[node].first = tally.saved
    for place in range(tally.active):
        multiplier = work.states[work.active[place]].best_multiplier
        if multiplier and tally.saved < len(work.saved):
            work.saved[tally.saved].gate, work.saved[tally.saved].multiplier = work.active[place], multiplier
            tally.saved += 1
    work.nodes[node].last = tally.saved


@inner_kernel
def _expand(plan: Plan, work: Workspace, index: int) -> bool:
    """Bound a node, and branch unless that closes it. False if there is no room."""
    tally, node, states = work.tally[0], work.nodes[index], work.states
    for place in range(tally.active):
        states[work.active[place]].multiplier = 0.0
    for place in range(node.first, node.last):
        states[work.saved[place].gate].multiplier = work.saved[place].multiplier
    is_stale, best, stalls, steps = True, -np.inf, 0, 0
    while True:
        if is_stale and not propagate(plan, work, index):
            return True
        price_rows(plan, work, True)
        bound = hand_down(plan, work)
        cost, extra, size = choose_options(plan, work)
        bound, is_stale = bound + cost + extra, False
        if cost == np.inf or bound >= tally.cutoff:
            return True
        active_cost, worst, gap, direction = measure(plan, work)
        tolerance = TOLERANCE * (size + abs(tally.constant) + abs(bound))
        if cost + active_cost < tally.cutoff:
            lazy_cost, lazy_size, is_stale = lazy_costs(plan, work)
            if cost + tally.fixed + lazy_cost < tally.cutoff:
                _offer(plan, work, cost + tally.fixed + lazy_cost, TOLERANCE * (size + lazy_size))
        if bound >= tally.cutoff:
            return True
        node.bound = max(node.bound, bound)
        if is_stale:
            if not activate(plan, work):
                return False
            continue
        tally.regret = tally.regret or typical_regret(plan, work.row_costs)
        distance = tally.cutoff - node.bound if tally.cutoff < np.inf else tally.regret * tally.active
        is_progress = bound > best + LEAST_PROGRESS * min(distance, tally.regret)
        stalls, steps = 0 if is_progress else stalls + 1, steps + 1
        for place in range(tally.active if bound > best else 0):
            states[work.active[place]].best_multiplier = states[work.active[place]].multiplier
        best = max(best, bound)
        is_tired = steps >= MOST_STEPS or stalls >= (PATIENCE if index else ROOT_PATIENCE) or work.halt[0] != 0
        if gap <= tolerance or is_tired or not step_multipliers(plan, work, tally.cutoff - bound):
            break
    _save_multipliers(work, index)
    if gap <= tolerance or not _branch(plan, work, index, worst, direction):  # the answer is the best of this node
        _exclude_answer(plan, work, index)
    return True


@inner_kernel
def search(plan: Plan, work: Workspace, limit: float) -> int:
    """Fill the pool with the best answers of an instance that is bound, within so much work. Returns a status."""
    tally, root = work.tally[0], work.nodes[0]
    root.bound, root.first, root.last, work.queue[0] = -np.inf, 0, 0, 0
    tally.nodes, tally.queued, tally.saved, tally.found, tally.cutoff = 1, 1, 0, 0, np.inf
    tally.bound, limit = -np.inf, tally.spent + limit
    for key in range(len(plan.keys)):
        wake(plan, work, plan.keys[key])
    has_room = not len(plan.keys) or activate(plan, work)
    while has_room and tally.queued and work.nodes[work.queue[0]].bound < tally.cutoff:
        node = _pop(work)
        has_room = tally.spent <= limit and tally.nodes + 3 * len(plan.keys) + 2 <= len(work.nodes)
        has_room = has_room and _expand(plan, work, node) and not work.halt[0]
        tally.bound = work.nodes[node].bound
        if tally.queued:
            tally.bound = min(tally.bound, work.nodes[work.queue[0]].bound)
    return UNFINISHED if not has_room else SOLVED if tally.found else INFEASIBLE
