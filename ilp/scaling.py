"""Costs rescaled to the range in which a solver tells them apart."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ilp.program import Floats, Program

RESOLUTION = 1e-12
"""Two solutions count as tied if their objectives differ by less than this share of the largest cost, for each unit
by which their columns differ."""

_LARGEST_BITS = 30
_CPSAT_BITS = 44
_NOISE = 2.0**-48  # the relative error that a few float operations leave in a cost


class ScaledCost(NamedTuple):
    """`cost` is `factor` times the original, each entry give or take `error`. Fixed columns cost nothing."""

    cost: Floats
    factor: float
    error: float


def scale_cost(program: Program, cost: Floats, solver: str) -> ScaledCost:
    """Small whole numbers where the costs allow it, since solvers prune far better with those."""
    cost = np.where(program.lower < program.upper, cost, 0.0)
    largest = float(np.abs(cost).max(initial=0.0))
    if largest == 0:
        return ScaledCost(cost, 1.0, 0.0)
    bits = _LARGEST_BITS
    if solver == "cpsat":
        reach = float(np.abs(cost / largest) @ program.magnitude)
        bits = min(_CPSAT_BITS, 52 - math.ceil(math.log2(reach)))
    whole = _whole(cost)
    if whole is not None and largest * whole.factor <= 2.0**bits:
        return whole
    factor = math.ldexp(1.0, min(bits - math.frexp(largest)[1], 1023))
    if solver == "cpsat":
        return ScaledCost(np.rint(cost * factor), factor, 0.5)
    return ScaledCost(cost * factor, factor, largest * factor * _NOISE)


def _whole(cost: Floats) -> ScaledCost | None:
    """The costs as coprime whole numbers, if they are short decimals."""
    sizes = np.abs(cost[cost != 0])
    smallest, largest = float(sizes.min()), float(sizes.max())
    if smallest < 1e-290 or largest > smallest * 2.0**_CPSAT_BITS:
        return None
    # As many digits as a float holds with room to tell a whole number from its neighbours.
    factor = 10.0 ** math.floor(13.3 - math.log10(largest))
    scaled = cost * factor
    whole = np.rint(scaled)
    if (np.abs(scaled - whole) > _NOISE * np.abs(scaled)).any():
        return None
    divisor = int(np.gcd.reduce(whole.astype(np.int64)))
    return ScaledCost(whole / divisor, factor / divisor, 0.0)
