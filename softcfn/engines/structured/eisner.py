"""The cheapest projective dependency tree, by Eisner's algorithm in O(n^3)."""

import numpy as np

from softcfn._support.jit import inner_kernel
from softcfn.engines.structured.minima import least_sum
from softcfn.gates.kinds import Floats, Ints


@inner_kernel
def _best_split(chart: Floats, one: int, other: int, count: int) -> int:
    least, split = least_sum(chart, one, other, count), 0
    while chart[one + split] + chart[other + split] != least:
        split += 1
    return split


@inner_kernel
def cheapest_projective_tree(
    count: int, has_single_root: bool, costs: Floats, heads: Ints, chart: Floats, stack: Ints, halt: Ints
) -> bool:
    """Fill in ``heads`` as ``cheapest_arborescence`` does. False if there is no tree.

    The chart has three squares of n + 1: the complete spans by head and end, the same by end and head, and the
    incomplete ones by head and dependent. The stack needs 4 (n + 1) cells.
    """
    width = count + 1
    by_end, incomplete = width * width, 2 * width * width
    for word in range(width):
        chart[word * width + word] = chart[by_end + word * width + word] = 0.0
    for length in range(1, width):
        if halt[0]:
            return False
        for left in range(width - length):
            right = left + length
            of_left, of_right = left * width, right * width
            inside = least_sum(chart, of_left + left, of_right + left + 1, length)
            chart[incomplete + of_left + right] = inside + costs[of_right - width + left]
            chart[incomplete + of_right + left] = inside + costs[of_left - width + right] if left else np.inf
            rightward = least_sum(chart, incomplete + of_left + left + 1, by_end + of_right + left + 1, length)
            if has_single_root and left == 0 and right < count:  # then the root's span cannot take a second arc
                rightward = np.inf
            chart[of_left + right] = chart[by_end + of_right + left] = rightward
            leftward = least_sum(chart, incomplete + of_right + left, by_end + of_left + left, length)
            chart[of_right + left] = chart[by_end + of_left + right] = leftward
    if chart[count] == np.inf:
        return False
    stack[0], top = count, 1  # complete spans, each as its cell
    while top:
        top -= 1
        head, end = stack[top] // width, stack[top] % width
        while head != end:
            first = head + 1 if head < end else end
            word = first + _best_split(
                chart, incomplete + head * width + first, by_end + end * width + first, abs(end - head)
            )
            heads[word - 1], left, right = head, min(head, word), max(head, word)
            split = left + _best_split(chart, left * width + left, right * width + left + 1, right - left)
            stack[top], stack[top + 1] = left * width + split, right * width + split + 1
            head, top = word, top + 2
    return True
