"""Sums over all dependency trees, by the matrix-tree theorem, and samples by Wilson's algorithm.

The determinant of the Laplacian is found as by Grassmann, Taksar and Heyman: eliminating a word redirects the arcs
from it to its own heads, and each pivot is the sum of its row. Nothing is subtracted, so no digits cancel however far
apart the weights are. The marginals are the derivatives of this elimination, taken in reverse.

Weights come with a row per word and a column per head, the root first. The elimination works on square matrices, in
which word i is node i + 2. A single root is the limit of tiny weights on the root's arcs: these go to node 0, and
count in no pivot until a word has no other head left. That word is then tied to node 1, which is an ordinary root.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.sums.tuning import OVERWHELMING
from softcfn.engines.sums.vectors import LANES, combine_rows, multiply_add
from softcfn.engines.sums.weights import draw, drawn, fill, log_add, softmax
from softcfn.gates.kinds import Floats, Records


def room_for_tree(count: int) -> int:
    """The numbers that a tree needs: its weights, three arrays for sampling, and four square matrices."""
    return 4 * count * (count + 1) + 4 * (count + 2) * (count + 2 + 2 * LANES)


@inner_kernel
def _combine(out: Floats, factors: Floats, step: int, count: int, matrix: Floats, stride: int, in_logs: bool) -> None:
    if not in_logs:
        combine_rows(out, factors, step, count, matrix, stride)
        return
    fill(out, -np.inf)
    for row in range(count):
        for place in range(len(out) if factors[row * step] > -np.inf else 0):
            out[place] = log_add(out[place], factors[row * step] + matrix[row * stride + place])


@inner_kernel
def _dot(one: Floats, other: Floats, in_logs: bool) -> float:
    total = -np.inf if in_logs else 0.0
    if in_logs:
        for place in range(len(one)):
            total = log_add(total, one[place] + other[place])
    else:
        for place in range(len(one)):
            total = multiply_add(one[place], other[place], total)
    return total


@inner_kernel
def _eliminate(
    count: int, root: int, weights: Floats, least: float, factors: tuple[Floats, Floats], ones: Floats, in_logs: bool
) -> tuple[float, int]:
    """The log of the total weight, and the node that took the single root, if any. Log-weights to ``least`` are zero.

    Row i of the first factor gets node i's arcs to earlier heads, divided by its pivot, and then the pivot. Row i of
    the second gets the arcs to it from earlier nodes. Each is its first weight plus those of detours by later nodes.
    """
    (rows, columns), stride, width = factors, len(factors[0]) // (count + 2), count + 1
    zero, total, product, rooted = -np.inf if in_logs else 0.0, 0.0, 1.0, 0
    for node in range(count + 1, 1, -1):
        row, column = rows[node * stride : node * stride + node], columns[node * stride : node * stride + node]
        later, below, own = count + 1 - node, (node + 1) * stride, weights[(node - 2) * width :]
        _combine(row, columns[below + node :], stride, later, rows[below:], stride, in_logs)
        _combine(column, rows[below + node :], stride, later, columns[below:], stride, in_logs)
        if in_logs:
            row[root] = log_add(row[root], own[0] if own[0] > least else zero)
            for other in range(2, node):
                head, child = own[other - 1], weights[(other - 2) * width + node - 1]
                row[other] = log_add(row[other], head if head > least else zero)
                column[other] = log_add(column[other], child if child > least else zero)
        else:
            row[root] += own[0]
            for other in range(2, node):
                row[other] += own[other - 1]
                column[other] += weights[(other - 2) * width + node - 1]
        column[0] = column[1] = zero
        pivot = _dot(row[1:], ones, in_logs)
        if pivot == zero and not rooted:
            pivot, rooted, row[1], row[0] = row[0], node, row[0], zero
        if pivot == zero:
            return -np.inf, 0
        rows[node * stride + node], scale = pivot, 1 / pivot
        for head in range(node):
            row[head] = row[head] - pivot if in_logs else row[head] * scale
        total, product = total + pivot if in_logs else total, product if in_logs else product * pivot
        if not 1e-20 < product < 1e20:
            total, product = total + math.log(product), 1.0
    return total + math.log(product), rooted


@inner_kernel
def tree_marginals(
    count: int, has_single_root: bool, weights: Floats, room: Floats, arcs: Floats, ones: Floats, in_logs: bool
) -> float:
    """The log of the total weight of all trees. ``arcs`` gets the probability of each."""
    root, zero, stride = 0 if has_single_root else 1, -np.inf if in_logs else 0.0, (count + 1 + 2 * LANES) & -LANES
    size, total, rooted = (count + 2) * stride, -np.inf, 0
    rows, columns, slopes, transposed = room[:size], room[size : 2 * size], room[2 * size :], room[3 * size :]
    for least in (-OVERWHELMING, -np.inf):  # a masked pivot would round the root's arcs away, so first do without masks
        total, rooted = _eliminate(count, root, weights, least, (rows, columns), ones, in_logs)
        if total > least / 2:
            break
    if total == -np.inf:
        return total
    for node in range(2, count + 2):  # the derivatives of the total's log by the node's row and column
        first = node * stride
        row, own, theirs = rows[first : first + node], slopes[first : first + node], transposed[first : first + node]
        _combine(own, columns[first + 2 :], 1, node - 2, slopes[2 * stride :], stride, in_logs)
        _combine(theirs, row, 1, node, transposed, stride, in_logs)
        passing, pivot = _dot(row, own, in_logs), rows[first + node]
        rest, scale = 1 - (math.exp(min(passing, 100.0)) if in_logs else passing), 1 / pivot
        if node == rooted:
            fill(own, zero)
            own[0] = -pivot if in_logs else scale
        elif in_logs:
            for head in range(node):
                is_changed = head > 0 and own[head] < 100
                own[head] = (math.log(max(math.exp(own[head]) + rest, 0.0)) if is_changed else own[head]) - pivot
        else:
            own[0] *= scale  # it is no part of the pivot
            for head in range(1, node):
                own[head] = max(own[head] + rest, 0.0) * scale
        slopes[first + node] = transposed[first + node] = zero
        for other in range(node):
            transposed[other * stride + node], slopes[other * stride + node] = own[other], theirs[other]
    for word in range(count):
        first, own = word * (count + 1), slopes[(word + 2) * stride + 1 :]
        own[0], chances, row = slopes[(word + 2) * stride + root], arcs[first : first + count + 1], weights[first:]
        for head in range(count + 1):
            chances[head] = own[head] + row[head] if in_logs else own[head] * row[head]
        if in_logs:
            softmax(chances)
    return total


@inner_kernel
def _walk(count: int, chances: Floats, heads: Floats, is_attached: Floats, generator: Records) -> bool:
    """Attach each word by a loop-erased random walk. False if that takes longer than conditioning would.

    The tree is independent of the loops that were erased, so giving up biases nothing.
    """
    steps = 100 + count**3 // 4
    is_attached[0] = 1.0
    for start in range(1, count + 1):
        word = start
        while not is_attached[word]:
            heads[word] = drawn(chances[(word - 1) * (count + 1) : word * (count + 1)], generator)
            word, steps = int(heads[word]), steps - 1
            if steps < 0:
                return False
        word = start
        while not is_attached[word]:
            is_attached[word], word = 1.0, int(heads[word])
    return True


@inner_kernel
def draw_tree(count: int, has_single_root: bool, cells: Floats, arcs: Floats, rows: Floats, generator: Records) -> None:
    """Set ``arcs`` to 1 for the arcs of a random tree, and to 0 for the others. ``cells`` begins with their logs."""
    width, third = count + 1, len(rows) // 3
    size, heads, is_attached = count * width, rows[third : third + width], rows[2 * third : 2 * third + width]
    weights, chances, matrix = cells[2 * size : 3 * size], cells[3 * size : 4 * size], cells[4 * size :]
    child = -1
    if has_single_root:
        tree_marginals(count, has_single_root, cells, matrix, arcs, rows, True)
        for word in range(count):
            heads[word] = arcs[word * width]
        child = drawn(heads[:count], generator)
    for word in range(count):
        for head in range(width):
            is_barred = head == word + 1 or (has_single_root and (head == 0) != (word == child))
            cell = word * width + head
            weights[cell] = chances[cell] = -np.inf if is_barred else cells[cell]
        softmax(chances[word * width : word * width + width])
    fill(is_attached, 0.0)
    if not _walk(count, chances, heads, is_attached, generator):
        for word in range(count):  # draw each head given those before
            tree_marginals(count, has_single_root, weights, matrix, arcs, rows, True)
            own = arcs[word * width : word * width + width]
            draw(own, generator)
            for head in range(width):
                weights[word * width + head] = 0.0 if own[head] else -np.inf
                heads[word + 1] = head if own[head] else heads[word + 1]
    fill(arcs[:size], 0.0)
    for word in range(count):
        arcs[word * width + int(heads[word + 1])] = 1.0
