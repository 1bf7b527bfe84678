"""The forward-backward algorithm for *plain chains*, whose rules only forbid labels and pairs, alike at all tokens.

They need no trellis, and one table serves all lengths. With emission weights e and transition weights T,

    alpha[t] = (alpha[t - 1] @ T / sum(alpha[t - 1]) + FLOOR) * e[t]

The floor prevents underflow. If it may have mattered, or the scores are unusual in another way, an answer stays NaN,
and the general route must take the batch.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel, kernel
from softcfn.engines.sums.tuning import FLOOR, LONG_WORK, NEGLIGIBLE, OVERWHELMING
from softcfn.engines.sums.vectors import LANES, combine_rows, load, multiply, multiply_add, repeated, store, sum_lanes
from softcfn.engines.sums.weights import fill, shift_to_zero, weigh
from softcfn.gates.kinds import Floats, Ints

# The rules' costs, 0 or infinite, have a row for a token in each of these places, and then a row per label before.
FIRST, MIDDLE, LAST, ALONE, PAIRS = range(5)


class _Room(NamedTuple):
    """Rows are padded with zeros to whole vectors, except those of the costs and the emissions."""

    ones: Floats  # one row
    table: Floats  # T
    transposed: Floats
    pairs: Floats
    alphas: Floats
    betas: Floats  # scaled so that alpha * beta is a probability
    onward: Floats  # e[t] * beta[t] / sum(alpha[t - 1])
    scales: Floats  # per token: 1 / sum(alpha[t])
    costs: Floats  # of the transitions
    emissions: Floats


@inner_kernel
def to_costs(scores: Floats, costs: Floats) -> bool:
    """False if a score is NaN, or so high that it would round others away."""
    is_valid = True
    for place in range(len(scores)):
        costs[place] = -scores[place]
        is_valid &= scores[place] < OVERWHELMING
    return is_valid


@inner_kernel
def _forward_backward(room: _Room, length: int, k: int) -> tuple[float, float]:
    """The log of the total weight, and a bound on the probability that is due to the floor.

    The marginals take the place of the emissions, and ``pairs * table`` are the expected counts of the transitions.
    """
    width, alphas, betas, onward, emissions = len(room.ones), room.alphas, room.betas, room.onward, room.emissions
    zero, total, scale = repeated(0.0), 0.0, 1.0
    for token in range(length):
        alpha, sums = alphas[token * width :][:width], zero
        if token:
            combine_rows(alpha, alphas[(token - 1) * width :], 1, k, room.table, width)
        for lane in range(0, width, LANES):
            floor = multiply_add(repeated(FLOOR), load(room.ones, lane), zero)
            reached = multiply_add(load(alpha, lane), repeated(scale), floor) if token else load(room.ones, lane)
            weights = multiply_add(reached, load(emissions, token * k + lane), zero)
            store(alpha, lane, weights)
            sums = multiply_add(weights, repeated(1.0), sums)
        room.scales[token] = scale = 1 / sum_lanes(sums)
    for lane in range(0, width, LANES):
        store(betas, (length - 1) * width + lane, multiply_add(repeated(scale), load(room.ones, lane), zero))
    for token in range(length - 1, 0, -1):
        for lane in range(0, width, LANES):
            weights = multiply_add(load(emissions, token * k + lane), repeated(room.scales[token - 1]), zero)
            store(onward, token * width + lane, multiply_add(weights, load(betas, token * width + lane), zero))
        combine_rows(betas[(token - 1) * width :][:width], onward[token * width :], 1, k, room.transposed, width)
    multiply(room.pairs, k, width, alphas, (np.int64(1), width), length - 1, onward[width:])  # type: ignore[arg-type]
    sums = zero
    for token in range(length):
        total -= math.log(room.scales[token])
        for lane in range(0, width, LANES):
            beta = load(betas, token * width + lane)
            store(emissions, token * k + lane, multiply_add(load(alphas, token * width + lane), beta, zero))
            sums = multiply_add(beta, repeated(1.0), sums)
    return total, 3 * FLOOR * sum_lanes(sums)  # an emission, a transition or an alpha may have been raised


@inner_kernel
def add_token_costs(costs: Floats, rules: Floats, transitions: Floats, given: Ints, k: int) -> None:
    """Add the rules' costs for single tokens and the start and end scores, and forbid what differs from ``given``."""
    last, has_middle = len(costs) // k - 1, False
    for label in range(k):
        has_middle |= rules[MIDDLE * k + label] > 0
        costs[label] -= transitions[k * k + label]
        costs[last * k + label] -= transitions[k * k + k + label]
    for token in range(0, last + 1, 1 if has_middle else max(last, 1)):
        place = ALONE if not last else FIRST if not token else LAST if token == last else MIDDLE
        for label in range(k):
            costs[token * k + label] += rules[place * k + label]
    for token in range(len(given)):
        for label in range(k if given[token] >= 0 else 0):
            costs[token * k + label] += 0.0 if label == given[token] else np.inf


@inner_kernel
def _sum_chain(room: _Room, observed: Ints, marginals: Floats, counts: Floats, k: int, step_cost: float) -> float:
    """The log-partition, from costs in the room's emissions. All answers are less those of any ``observed`` codes."""
    emissions, length, width = room.emissions[: len(marginals)], len(marginals) // k, len(room.ones)
    token_cost, observed_cost = shift_to_zero(emissions), 0.0
    for token in range(len(observed)):
        if observed[token] < 0:
            return np.nan
        observed_cost += emissions[token * k + observed[token]]
        observed_cost += room.costs[observed[token - 1] * k + observed[token]] if token else 0.0
    weigh(emissions, False)
    total, doubt = _forward_backward(room, length, k)
    if not (doubt < NEGLIGIBLE and abs(token_cost) + abs(step_cost) < OVERWHELMING and observed_cost < np.inf):
        return np.nan
    for place in range(len(marginals)):
        marginals[place] = emissions[place] if emissions[place] > doubt else 0.0
    for row in range(k):
        for label in range(k):
            count = room.pairs[row * width + label] * room.table[row * width + label]
            counts[row * k + label] = count if count > doubt else 0.0
    for token in range(len(observed)):
        marginals[token * k + observed[token]] -= 1
        if token:
            counts[observed[token - 1] * k + observed[token]] -= 1
    for label in range(k):
        counts[k * k + label], counts[k * k + k + label] = marginals[label], marginals[(length - 1) * k + label]
    return total + (observed_cost if len(observed) else -length * token_cost - (length - 1) * step_cost)


@kernel
def sum_chains(k: int, arrays: tuple[Any, ...], first: int, last: int) -> int:
    """Sum for the instances ``first:last``, none of them empty. Returns after about 0.1 s, with the one to go on from.

    All arrays are flat. The transitions and their counts have two more rows, for the start and the end.
    """
    scores, transitions, rules, offsets, logs, given, observed, marginals, counts = arrays
    width, longest, size = (k + LANES - 1) & -LANES, 0, len(transitions)
    for number in range(first, last):
        longest = max(longest, offsets[number + 1] - offsets[number])
    square, rows = (k + 2) * width, (longest + 1) * width
    cells = np.empty(LANES + 5 * square + 5 * rows, np.float64)
    fill(cells, 0.0)
    squares = cells[-(np.int64(cells.ctypes.data) // 8) % LANES :]  # aligned with the cache lines
    tokens = squares[5 * square :]
    room = _Room(
        squares[:width],
        squares[square:],
        squares[2 * square :],
        squares[3 * square :],
        tokens,
        tokens[rows:],
        tokens[2 * rows :],
        tokens[3 * rows :],
        squares[4 * square :],
        tokens[4 * rows :],
    )
    if not to_costs(transitions, room.costs):
        return last
    step_cost = _weigh_steps(room, rules[PAIRS * k :], k)
    for number in range(first, last):
        begin, end = offsets[number], offsets[number + 1]
        if (begin - offsets[first]) * (width * width // LANES) > LONG_WORK:
            return number
        if not to_costs(scores[begin * k : end * k], room.emissions):
            break
        add_token_costs(room.emissions[: (end - begin) * k], rules, transitions, given[begin:end], k)
        own = marginals[begin * k : end * k]
        logs[number] = _sum_chain(room, observed[begin:end], own, counts[number * size :], k, step_cost)
        if logs[number] != logs[number]:
            break
    return last


@inner_kernel
def _weigh_steps(room: _Room, rules: Floats, k: int) -> float:
    """Add the rules to the costs of the transitions, and fill in the tables. Returns the cost that has the weight 1."""
    costs, weights, width = room.costs[: k * k], room.pairs[: k * k], len(room.ones)
    for cell in range(k * k):
        costs[cell] += rules[cell]
    least = shift_to_zero(costs)
    for cell in range(k * k):
        weights[cell] = costs[cell]
    weigh(weights, False)
    for row in range(k):
        room.ones[row] = 1.0
        for label in range(k):
            room.table[row * width + label] = room.transposed[label * width + row] = weights[row * k + label]
    return least
