"""Arithmetic on weights. With ``in_logs`` they are logarithms, which is several times slower but never underflows."""

import math

import numpy as np

from softcfn._support.jit import inlined_kernel, inner_kernel
from softcfn._support.jit.randomness import uniform
from softcfn.engines.sums.tuning import FLOOR
from softcfn.engines.sums.vectors import multiply_add, smaller
from softcfn.gates.kinds import Floats, Records

_LOG2_E, _LN2_HIGH, _LN2_LOW = 1 / math.log(2), 0.693145751953125, 1.4286068203094173e-06  # the two add up to ln 2
_ROUNDER = 1.5 * 2.0**52  # adding it rounds a number to a whole one, which is then in the lowest bits
_TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_UNDERFLOW = -700.0


@inlined_kernel
def _exponential(power: float) -> float:
    """For a power that is not positive. Unlike ``math.exp``, it is vectorised in a loop."""
    rounded = power * _LOG2_E + _ROUNDER
    twos = rounded - _ROUNDER
    rest, series = power - twos * _LN2_HIGH - twos * _LN2_LOW, 0.0
    for coefficient in _TAYLOR:
        series = multiply_add(series, rest, coefficient)
    scale = np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)
    return series * scale if power > _UNDERFLOW else 0.0


@inlined_kernel
def fill(values: Floats, value: float) -> None:
    for place in range(len(values)):
        values[place] = value


@inner_kernel
def shift_to_zero(costs: Floats) -> float:
    """Subtract the least cost from all, and return it. If all are infinite, they stay so."""
    least = np.inf
    for place in range(len(costs)):
        least = smaller(least, costs[place])
    for place in range(len(costs) if least < np.inf else 0):
        costs[place] -= least
    return least


@inner_kernel
def weigh(costs: Floats, in_logs: bool) -> None:
    """Turn costs, none of them negative, into weights."""
    if in_logs:
        for place in range(len(costs)):
            costs[place] = -costs[place]
    else:
        for place in range(len(costs)):
            weight = _exponential(-costs[place])
            costs[place] = (weight if weight > FLOOR else FLOOR) if costs[place] < np.inf else 0.0


@inner_kernel
def softmax(logs: Floats) -> float:
    """Turn logarithms of weights into probabilities, or zeros if there is no weight. Returns the log of their sum."""
    most, total = -np.inf, 0.0
    for place in range(len(logs)):
        most = -smaller(-most, -logs[place])
    for place in range(len(logs)):
        logs[place] = _exponential(logs[place] - most)
        total = multiply_add(logs[place], 1.0, total)
    if not total:
        return -np.inf
    scale = 1 / total
    for place in range(len(logs)):
        logs[place] *= scale
    return most + math.log(total)


@inner_kernel
def log_add(one: float, other: float) -> float:
    most, least = max(one, other), min(one, other)
    return most + math.log1p(math.exp(least - most)) if least - most > -40 else most


@inner_kernel
def drawn(weights: Floats, generator: Records) -> int:
    """A place, with a probability in proportion to its weight."""
    total, chosen = 0.0, 0
    for place in range(len(weights)):
        total += weights[place]
    left = total * uniform(generator[0])
    for place in range(len(weights)):
        if weights[place] > 0:
            chosen, left = place, left - weights[place]
            if left < 0:
                break
    return chosen


@inner_kernel
def draw(probabilities: Floats, generator: Records) -> None:
    """Make one outcome certain. A pass that does so at each choice gives a sample in place of marginals."""
    chosen = drawn(probabilities, generator)
    fill(probabilities, 0.0)
    probabilities[chosen] = 1.0
