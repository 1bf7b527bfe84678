"""The cheapest path through a window of one row's graph that keeps the row's *resources*: the wide sums within it.

Dynamic programming gives the exact cost to the end for the few resources that bind most, and a depth-first branch and
bound under that estimate keeps the others. Which those few are is learned, as in decremental state-space relaxation.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.local.layout import record
from softcfn.engines.local.tuning import BRANCHES_PER_CELL, WIDEST_RESOURCE_TABLE

# A resource's ``use`` by the row's path costs ``use_costs[first + use]``, which is finite for no use above ``limit``.
# It has ``priority`` for each search that it made fail. The others belong to one search: the greatest use by one arc
# (``step``) and by the window (``reach``), how often it has ``cut`` a branch, and its ``stride`` and ``size`` as an
# axis of the table, if it is one.
RESOURCE = record(i8="first limit use priority step reach cut stride size")
# The ``state`` before a cell, and the ``arc`` that leaves it.
STEP = record(i8="state arc")
# A level of the search: a step, the ``cost`` and the ``place`` in the table before it, and its ``estimate``.
BRANCH = record(f8="cost estimate", i8="state arc place")


class Paths(NamedTuple):
    """One search's paths. The arrays from ``layers`` on are shared with the others, and never written."""

    run: Any
    steps: Any  # per layer
    resources: Any  # by row
    prices: Any  # per label of the window, what it costs now
    moves: Any  # likewise, how far it moves in the table
    table: Any  # per state of the window and use of the table's resources, the least cost to the end
    blank: Any  # per use: 0, or infinite in the margins that keep the axes apart
    branches: Any
    sums: Any  # see ``steps``
    best: Any  # per layer, the arc of the best paths so far
    layers: Any
    first_arcs: Any
    arcs: Any
    labels: Any
    shares: Any
    uses: Any  # by label and resource; never negative
    use_costs: Any
    sum_costs: Any
    sum_violations: Any


@inner_kernel
def _choose_axes(p: Paths, row: int, first: int, last: int) -> int:
    """Give the table the resources of most priority that fit. Returns its width."""
    resources, width = p.resources[row], 1
    for number in range(len(resources)):
        resource = resources[number]
        resource.step = resource.reach = resource.cut = resource.stride = resource.size = 0
        for layer in range(first, last if resource.priority else first):
            step = 0
            for label in range(p.layers[layer].label, p.layers[layer + 1].label):
                step = max(step, p.uses[label, number])
            resource.step, resource.reach = max(resource.step, step), resource.reach + step
        resource.reach = min(resource.reach, resource.limit - resource.use)
    while True:
        chosen, priority = -1, 0
        for number in range(len(resources)):
            resource = resources[number]
            fits = width * (resource.reach + resource.step + 1) <= WIDEST_RESOURCE_TABLE
            if fits and not resource.size and resource.priority > priority:
                chosen, priority = number, resource.priority
        if chosen < 0:
            return width
        resource = resources[chosen]
        resource.stride, resource.size = width, resource.reach + resource.step + 1
        width *= resource.size


@inner_kernel
def _fill_table(p: Paths, row: int, first: int, last: int, width: int) -> None:
    """Work back from the state at which the window must end."""
    resources, first_state, first_label = p.resources[row], p.layers[first].state, p.layers[first].label
    for place in range((p.layers[last].state - first_state) * width, (p.layers[last + 1].state - first_state) * width):
        p.table[place] = np.inf
    end, length = (p.steps[last].state - first_state) * width, width
    for place in range(width):
        p.table[end + place] = p.blank[place] = 0.0
    for label in range(p.layers[last].label - first_label):
        p.moves[label] = 0
    for number in range(len(resources)):
        resource = resources[number]
        if resource.size:
            length -= resource.stride * resource.step
            for label in range(p.layers[last].label - first_label):
                p.moves[label] += resource.stride * p.uses[first_label + label, number]
            for place in range(width):
                use = place // resource.stride % resource.size
                if use > resource.reach:
                    p.table[end + place] = p.blank[place] = np.inf
                else:
                    p.table[end + place] += p.use_costs[resource.first + resource.use + use]
    for state in range(p.layers[last].state - 1, p.layers[first + 1].state - 1, -1):
        least = p.table[(state - first_state) * width :]
        for place in range(width):
            least[place] = np.inf
        for position in range(p.first_arcs[state], p.first_arcs[state + 1]):
            label = p.arcs[position].label - first_label
            ahead, price = p.table[(p.arcs[position].target - first_state) * width + p.moves[label] :], p.prices[label]
            for place in range(length):
                cost = ahead[place] + price
                least[place] = cost if cost < least[place] else least[place]
        for place in range(length):
            least[place] += p.blank[place]
    p.run[0].work += (p.first_arcs[p.layers[last].state] - p.first_arcs[first_state]) * (1 + length // 48)


@inner_kernel
def add_uses(p: Paths, row: int, arc: int, sign: int) -> bool:
    """Returns whether the resources stay within their limits."""
    resources, uses, fits = p.resources[row], p.uses[p.arcs[arc].label], True
    for number in range(len(resources)):
        resources[number].use += sign * uses[number]
        if resources[number].use > resources[number].limit:
            resources[number].cut, fits = resources[number].cut + 1, False
    return fits


@inner_kernel
def cost_of_uses(p: Paths, row: int) -> float:
    total = 0.0
    for number in range(p.resources.shape[1]):
        resource = p.resources[row, number]
        cost = p.use_costs[resource.first + resource.use]
        total, resource.cut = total + cost, resource.cut + (cost > 0)
    return total


@inner_kernel
def _next_branch(p: Paths, branch: Any, first: int, width: int, bound: float) -> bool:
    """Move on to the arc with the next estimate, if that is below the bound."""
    chosen, first_state, first_label = -1, p.layers[first].state, p.layers[first].label
    for position in range(p.first_arcs[branch.state], p.first_arcs[branch.state + 1]):
        arc = p.arcs[position]
        ahead = p.table[(arc.target - first_state) * width + branch.place + p.moves[arc.label - first_label]]
        estimate = branch.cost + p.prices[arc.label - first_label] + ahead
        is_untried = estimate > branch.estimate or (estimate == branch.estimate and position > branch.arc)
        if is_untried and estimate < bound:
            chosen, bound = position, estimate
    branch.arc, branch.estimate = chosen, bound
    return chosen >= 0


@inner_kernel
def improve_window(p: Paths, row: int, first: int, last: int, bound: float) -> None:
    """Replace the steps of the layers from ``first`` to before ``last``, if a path is found that costs under ``bound``.

    The resources' uses must leave out these layers, and the prices must be set.
    """
    width = _choose_axes(p, row, first, last)
    _fill_table(p, row, first, last, width)
    depth, branches, first_label, root = 0, BRANCHES_PER_CELL * (last - first), p.layers[first].label, p.branches[0]
    root.cost, root.estimate, root.state, root.place = 0.0, -np.inf, p.steps[first].state, 0
    while depth >= 0:
        branch, branches = p.branches[depth], branches - 1
        if first + depth == last:
            cost = branch.cost + cost_of_uses(p, row)
            if cost < bound:
                bound = cost - 1e-5 * abs(cost)  # the table has single precision
                for level in range(depth):
                    p.steps[first + level].state, p.steps[first + level].arc = (
                        p.branches[level].state,
                        p.branches[level].arc,
                    )
        elif branches > 0 and _next_branch(p, branch, first, width, bound):
            if add_uses(p, row, branch.arc, 1):
                arc, depth = p.arcs[branch.arc], depth + 1
                child = p.branches[depth]
                child.cost, child.estimate = branch.cost + p.prices[arc.label - first_label], -np.inf
                child.state, child.place = arc.target, branch.place + p.moves[arc.label - first_label]
            else:
                add_uses(p, row, branch.arc, -1)
            continue
        depth -= 1
        if depth >= 0:
            add_uses(p, row, p.branches[depth].arc, -1)
    p.run[0].work += 4 * (BRANCHES_PER_CELL * (last - first) - branches)
    resources, worst, most_cuts = p.resources[row], -1, 0
    for number in range(len(resources) if branches <= 0 else 0):
        if not resources[number].size and resources[number].cut > most_cuts:
            worst, most_cuts = number, resources[number].cut
    if worst >= 0:
        resources[worst].priority += 1
