"""Costs as whole numbers in the range where a solver tells them apart."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ilp.matrix import Floats
from ilp.program import Program

RESOLUTION = 1e-12
"""Two solutions may count as tied if their objectives differ by less than this share of the largest cost, or of what
they pay, for each column in which they differ."""

COST_BITS = 44  # a rounded cost is off by at most 2**-44 of the largest, well within RESOLUTION
_SIMPLEX_BITS = 24  # fewer would lose RESOLUTION in the tolerances, and with 30 the simplex method fails at times
_SUM_BITS = 61  # CP-SAT needs the objective below 2**62
_FLOAT_NOISE = 2.0**-48  # the relative error that a few float operations leave in a cost
_WHOLE_DIGITS = 12.3  # with more, that noise could pass for a whole number
_DENOMINATORS = 2520  # a multiple of 1 to 10


class ScaledCost(NamedTuple):
    """`cost` holds whole numbers: `factor` times the original costs, give or take `error`. Fixed columns cost 0."""

    cost: Floats
    factor: float
    error: Floats | None = None


def scale_cost(program: Program, cost: Floats) -> ScaledCost:
    """Coprime whole numbers where the costs allow it, as solvers prune far better with those. Else rounded ones."""
    cost = np.where(program.lower < program.upper, cost, 0.0)
    largest = float(np.abs(cost).max(initial=0.0))
    if largest == 0:
        return ScaledCost(cost, 1.0)
    bits = available_bits(program, cost)
    exact = exact_cost(cost)
    if exact is not None and largest * exact.factor <= 2.0**bits:
        return exact
    factor = math.ldexp(1.0, min(min(bits, COST_BITS) - math.frexp(largest)[1], 1023))
    scaled = cost * factor
    whole = np.rint(scaled)
    return ScaledCost(whole, factor, np.abs(whole - scaled))


def available_bits(program: Program, cost: Floats) -> int:
    """How many bits the largest cost may take before the objective could overflow."""
    sizes = np.abs(cost)
    reach = (sizes / sizes.max() * program.magnitude).sum()
    return _SUM_BITS - math.ceil(math.log2(max(reach, 1.0)))


def exact_cost(cost: Floats) -> ScaledCost | None:
    """The costs as coprime whole numbers, if they are whole, short decimals, or simple multiples of the smallest."""
    used = cost[cost != 0]
    sizes = np.abs(used)
    smallest, largest = float(sizes.min()), float(sizes.max())
    if smallest < 1e-290:
        return None
    factors = [10.0 ** math.floor(_WHOLE_DIGITS - math.log10(largest))]
    if largest < smallest * 1e6:
        factors.append(_DENOMINATORS / smallest)
    trials = [(1.0, 0.0)] if largest <= 2.0**53 else []
    for factor, noise in trials + [(factor, _FLOAT_NOISE) for factor in factors]:
        whole = np.rint(used * factor)
        if whole.all() and (np.abs(used * factor - whole) <= noise * factor * sizes).all():
            divisor = int(np.gcd.reduce(whole.astype(np.int64)))
            return ScaledCost(np.rint(cost * factor) / divisor, factor / divisor)
    return None


def simplex_factor(cost: Floats) -> float:
    """What to multiply whole costs by for CBC and HiGHS, which work in floats with absolute tolerances near 1e-6."""
    return math.ldexp(1.0, min(_SIMPLEX_BITS - math.frexp(np.abs(cost).max(initial=0.0))[1], 0))


def is_too_coarse(program: Program, cost: Floats, scaled: ScaledCost, values: Floats) -> bool:
    """Whether rounding may hide a better solution than `values`, as it can where a column has a wide domain."""
    if scaled.error is None or cost[~program.integer].any():
        return False
    rounded, sizes = scaled.error > 0, np.abs(cost)
    paid = (cost * (values - np.where(cost > 0, program.lower, program.upper))).sum()
    moves = np.minimum((program.upper - program.lower)[rounded], paid / sizes[rounded])  # in any better solution
    hidden = (scaled.error[rounded] * moves).max(initial=0.0) / scaled.factor
    return bool(hidden > RESOLUTION * max(sizes.max(), (sizes * np.abs(values)).sum()))


def without_dominant_costs(program: Program, cost: Floats, values: Floats) -> Program | None:
    """`program` with the columns fixed that cost more to move than all that `values` pays; None if that gains little.

    A score of -1e30 would otherwise leave no digits for the scores that decide the optimum.
    """
    cheapest = np.where(cost > 0, program.lower, program.upper)
    paid = (cost * (values - cheapest)).sum()
    sizes = np.where(program.lower < program.upper, np.abs(cost), 0.0)
    fixed = program.integer & (sizes > 2 * paid)
    if paid == 0 or sizes[~fixed].max(initial=0.0) * 1024 >= sizes.max():
        return None
    return replace(
        program, lower=np.where(fixed, cheapest, program.lower), upper=np.where(fixed, cheapest, program.upper)
    )
