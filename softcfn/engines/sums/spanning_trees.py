"""Sums over all dependency trees, by the matrix-tree theorem, and samples by Wilson's algorithm.

The determinant of the Laplacian is found as by Grassmann, Taksar and Heyman: eliminating a word redirects the arcs
from it to its own heads, and each pivot is the sum of its row. Nothing is subtracted, so no digits cancel however far
apart the weights are. The marginals are the derivatives of this elimination, taken in reverse.

A matrix has a row per word and a column per head; the root is column 0, and word i is column i + 1. A single root is
the limit of tiny weights on the root's arcs, so these count in no pivot until a word has no other head left.
"""

import math

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.sums.tuning import OVERWHELMING
from softcfn.engines.sums.weights import draw, drawn, fill, log_add, multiply_add, softmax
from softcfn.gates.kinds import Floats, Records

MATRICES = 5  # the room that a tree needs, in matrices


@inner_kernel
def _add_multiple(target: Floats, factor: float, source: Floats, in_logs: bool) -> None:
    if in_logs:
        for place in range(len(source)):
            target[place] = log_add(target[place], factor + source[place])
    else:
        for place in range(len(source)):
            target[place] = multiply_add(factor, source[place], target[place])  # type: ignore[call-arg]


@inner_kernel
def _dot(one: Floats, other: Floats, in_logs: bool) -> float:
    total = -np.inf if in_logs else 0.0
    if in_logs:
        for place in range(len(one)):
            total = log_add(total, one[place] + other[place])
    else:
        for place in range(len(one)):
            total = multiply_add(one[place], other[place], total)  # type: ignore[call-arg]
    return total


@inner_kernel
def _eliminate(count: int, has_single_root: bool, matrix: Floats, ones: Floats, in_logs: bool) -> tuple[float, int]:
    """The log of the total weight, and the word whose pivot was the single root, or ``count``.

    Each row is divided by its pivot, which takes the place of the word's arc to itself.
    """
    width, zero, total, rooted = count + 1, -np.inf if in_logs else 0.0, 0.0, -1 if has_single_root else count
    for word in range(count - 1, -1, -1):
        row = matrix[word * width : word * width + word + 1]
        pivot = _dot(row[1 if rooted < 0 else 0 :], ones, in_logs)
        if pivot == zero and rooted < 0:
            pivot, rooted = row[0], word
            for other in range(word):
                matrix[other * width] = zero
        if pivot == zero:
            return -np.inf, 0
        total, matrix[word * width + word + 1] = total + (pivot if in_logs else math.log(pivot)), pivot
        for head in range(len(row)):
            row[head] = row[head] - pivot if in_logs else row[head] / pivot
        for other in range(word):
            _add_multiple(matrix[other * width :], matrix[other * width + word + 1], row, in_logs)
    return total, rooted


@inner_kernel
def tree_marginals(
    count: int, has_single_root: bool, weights: Floats, matrix: Floats, slopes: Floats, ones: Floats, in_logs: bool
) -> float:
    """The log of the total weight of all trees. ``slopes`` gets the probability of each arc."""
    width, zero = count + 1, -np.inf if in_logs else 0.0
    total, rooted = -np.inf, 0
    for least in (-OVERWHELMING, -np.inf):  # a masked pivot would round the root's arcs away, so first do without masks
        for cell in range(count * width):
            matrix[cell] = weights[cell] if weights[cell] > least else -np.inf
        total, rooted = _eliminate(count, has_single_root, matrix, ones, in_logs)
        if total > least / 2:
            break
    if total == -np.inf:
        return total
    for word in range(count):  # ``slopes`` holds the derivatives of the total's log by the entries
        row, own = matrix[word * width : word * width + word + 1], slopes[word * width : word * width + word + 2]
        fill(own, zero)
        for other in range(word):
            theirs = slopes[other * width : other * width + word + 1]
            slopes[other * width + word + 1] = _dot(theirs, row, in_logs)
            _add_multiple(own, matrix[other * width + word + 1], theirs, in_logs)
            if word == rooted:
                theirs[0] = zero
        passing, pivot = _dot(row, own, in_logs), matrix[word * width + word + 1]
        rest = 1 - (math.exp(min(passing, 100.0)) if in_logs else passing)
        for head in range(len(row)):
            if word < rooted or (head == 0) == (word == rooted):  # the head counts in the pivot
                if not in_logs:
                    own[head] = max(own[head] + rest, 0.0)
                elif own[head] < 100:
                    own[head] = math.log(max(math.exp(own[head]) + rest, 0.0))
            own[head] = own[head] - pivot if in_logs else own[head] / pivot
    for word in range(count):
        own, row = slopes[word * width : word * width + width], weights[word * width :]
        for head in range(width):
            own[head] = own[head] + row[head] if in_logs else own[head] * row[head]
        if in_logs:
            softmax(own)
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
