"""The cheapest dependency tree, by the Chu-Liu-Edmonds algorithm in Tarjan's O(n^2) form."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.structured.minima import least_of
from softcfn.gates.kinds import Floats, Ints

_NEW, _ON_PATH, _ROOTED, _ENTERED = range(4)


@inner_kernel
def cheapest_arborescence(count: int, spares_root: bool, costs: Floats, heads: Ints, room: Ints) -> int:
    """Fill in ``heads``, where ``costs[i * (count + 1) + h]`` is that of head h for word i + 1.

    Returns how many words hang from the root, or 0 if there is no tree. If it ``spares_root``, the tree is the cheapest
    of those with the fewest: a group then takes an arc from the root only if it has no other. A *group* is a word, the
    root 0, or a contracted cycle of groups. The costs are overwritten. ``room`` needs n^2 + 16 (n + 1) cells.
    """
    width, size = count + 1, 2 * count + 2
    group_of, path, stages, parents = room, room[size:], room[2 * size :], room[3 * size :]
    rows, sources, targets = room[4 * size :], room[5 * size :], room[6 * size :]  # a group's costs, and its best arc
    entered = room[7 * size :]  # per cell of a contracted group, the word that the arc enters
    for word in range(width):
        group_of[word], stages[word], parents[word], rows[word] = word, _NEW, 0, (word - 1) * width
    for word in range(1, width):
        costs[rows[word] + word] = np.inf  # as for every arc from inside a group
    stages[0], groups = _ROOTED, width
    for word in range(1, width):
        group, depth = group_of[word], 0
        while stages[group] == _NEW:
            row, source = rows[group], 0
            least = least_of(costs[row + spares_root : row + width])
            if least < np.inf:
                source = width
                for other in range(int(spares_root), width):  # an early exit would be mispredicted
                    source = min(source, other if costs[row + other] == least else width)
            elif costs[row] == np.inf:
                return 0
            sources[group], targets[group] = source, group if group < width else entered[row + source]
            stages[group], path[depth], depth = _ON_PATH, group, depth + 1
            first = group = group_of[source]
            if stages[first] != _ON_PATH:
                continue
            # Contract the cycle. Entering it at a member saves that member's own arc.
            group, groups, member = groups, groups + 1, 0
            stages[group], parents[group], rows[group] = _NEW, 0, row
            while member != first:
                depth -= 1
                member = path[depth]
                parents[member], own = group, rows[member]
                saved, is_first = costs[own + sources[member]], own == row
                for other in range(width):
                    cost, target = costs[own + other] - saved, member if member < width else entered[own + other]
                    is_better = is_first | (cost < costs[row + other])
                    entered[row + other] = target if is_better else entered[row + other]
                    costs[row + other] = cost if is_better else costs[row + other]
            for other in range(1, width):
                if parents[group_of[other]]:
                    group_of[other], costs[row + other] = group, np.inf
        for place in range(depth):
            stages[path[place]] = _ROOTED
    roots = 0
    for group in range(groups - 1, 0, -1):  # a group's arc replaces those of all the groups that it enters
        if stages[group] != _ENTERED:
            inner, roots = targets[group], roots + (sources[group] == 0)
            heads[inner - 1] = sources[group]
            while inner != group:
                stages[inner], inner = _ENTERED, parents[inner]
    return roots
