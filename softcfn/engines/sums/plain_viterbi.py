"""The Viterbi algorithm for the chains of ``plain_chains``. Ties go to the earlier label, token after token."""

from typing import Any

import numpy as np

from softcfn._support.jit import inner_kernel, kernel
from softcfn.engines.sums.plain_chains import PAIRS, add_token_costs, to_costs
from softcfn.engines.sums.tuning import LONG_WORK, OVERWHELMING
from softcfn.engines.sums.vectors import LANES, load, multiply_add, repeated, smaller, store
from softcfn.engines.sums.weights import fill
from softcfn.gates.kinds import Floats, Ints


@inner_kernel
def _viterbi(costs: Floats, table: Floats, ahead: Floats, codes: Ints, k: int) -> float:
    """Choose the codes, and return their cost. The table is by [label, label before], in rows as long as ``ahead``."""
    width, one, total = len(ahead), repeated(1.0), 0.0
    for token in range(len(codes) - 1, 0, -1):
        for left in range(0, width, 2 * LANES):
            right = min(left + LANES, width - LANES)
            least_left = least_right = repeated(np.inf)
            for label in range(k):
                later = repeated(costs[token * k + label])
                least_left = smaller(least_left, multiply_add(later, one, load(table, label * width + left)))
                least_right = smaller(least_right, multiply_add(later, one, load(table, label * width + right)))
            store(ahead, left, least_left)
            store(ahead, right, least_right)
        for label in range(k):
            costs[(token - 1) * k + label] += ahead[label]
    for token in range(len(codes)):
        least, best = np.inf, 0
        for label in range(k):
            cost = costs[token * k + label] + (table[label * width + codes[token - 1]] if token else 0.0)
            best, least = label if cost < least else best, smaller(least, cost)
        codes[token], total = best, total if token else least
    return total


@kernel
def decode_chains(k: int, arrays: tuple[Any, ...], first: int, last: int) -> int:
    """As ``sum_chains``, but it finds the best codes, with the sums of their emission and transition scores."""
    scores, transitions, rules, offsets, emission_sums, transition_sums, codes = arrays
    width, longest = (k + LANES - 1) & -LANES, k + 2
    for number in range(first, last):
        longest = max(longest, offsets[number + 1] - offsets[number])
    cells, costs = np.empty(LANES + (k + 1) * width, np.float64), np.empty(longest * k, np.float64)
    fill(cells, 0.0)
    table = cells[-(np.int64(cells.ctypes.data) // 8) % LANES :]  # aligned with the cache lines
    if not to_costs(transitions, costs):
        return last
    for before in range(k):
        for label in range(k):
            table[label * width + before] = costs[before * k + label] + rules[(PAIRS + before) * k + label]
    for number in range(first, last):
        begin, end = offsets[number], offsets[number + 1]
        if (begin - offsets[first]) * (width * width // LANES) > LONG_WORK:
            return number
        if not to_costs(scores[begin * k : end * k], costs):
            break
        add_token_costs(costs[: (end - begin) * k], rules, transitions, codes[:0], k)
        if not _viterbi(costs, table, table[k * width :][:width], codes[begin:end], k) < OVERWHELMING:
            break
        emission, transition = 0.0, transitions[(k + 1) * k + codes[end - 1]]
        for token in range(begin, end):
            emission += scores[token * k + codes[token]]
            transition += transitions[(codes[token - 1] if token > begin else k) * k + codes[token]]
        emission_sums[number], transition_sums[number] = emission, transition
    return last
