"""Decimal costs as whole numbers of a common unit, in which totals and their comparison with a bound are exact."""

import math

import numpy as np

from softcfn.formats.source import FormatError
from softcfn.gates.kinds import EXACT, Floats

MOST_DECIMALS = 15  # a double tells all decimals of so many digits apart
_FEWEST_ROUNDED_DIGITS = 9


def decimals_needed(costs: Floats, at_least: int = 0) -> int:
    """The fewest decimals with which these costs can be written; ``MOST_DECIMALS + 1`` if there are more."""
    with np.errstate(over="ignore"):
        for decimals in range(at_least, MOST_DECIMALS + 1):
            scale = 10.0**decimals
            costs = costs[np.rint(costs * scale) / scale != costs]
            costs = costs[np.abs(costs) < EXACT / scale]  # larger ones have no digit left to give
            if not len(costs):
                return decimals
    return MOST_DECIMALS + 1


def decimals_held(total: float) -> int:
    """The most decimals at which sums up to this total stay exact, with a margin for the rounding of their terms."""
    return min(MOST_DECIMALS, max(0, math.floor(math.log10(EXACT / 2 / min(max(total, 1.0), EXACT)))))


def decimals_used(needed: int, total: float) -> int:
    """As many as are needed, or else all that a double holds beside the total. Coarse rounding is refused."""
    held = decimals_held(total)
    if needed > held and min(total, 1.0) * 10.0**held < 10.0**_FEWEST_ROUNDED_DIGITS:
        raise FormatError(
            f"the costs have more than {held} decimals and can add up to {total:.3g}, so their total cannot be held "
            "exactly; round or rescale them, or let the largest ones reach the bound so that they forbid"
        )
    return min(needed, held)
