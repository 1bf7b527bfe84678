"""What each solver holds exactly.

CBC and HiGHS compute in floats with tolerances. Random programs with big-M rows, wide domains and nearly equal
coefficients draw wrong optima and false claims of infeasibility from both at five to ten times the limits here.
"""

from __future__ import annotations

import numpy as np

from ilp.errors import RangeError
from ilp.matrix import Floats
from ilp.program import Program
from ilp.scaling import RESOLUTION, available_bits, exact_cost

LARGEST_VALUE = 2.0**53 - 1  # on any solver
# The largest coefficient, and the largest value of a column or sum of absolute terms in a row.
_LIMITS = {"cbc": (2.0**21, 1e8), "cpsat": (LARGEST_VALUE, LARGEST_VALUE), "highs": (2.0**21, 1e8)}
_LARGE = {"cbc": 2.0**14, "highs": 2.0**17}  # only one coefficient in a row, its big-M, may be larger
_MAX_TOTAL_WIDTH = 2.0**62  # CP-SAT adds up the sizes of all domains
_MIN_CONTINUOUS_WIDTH = 1e-4
_MIN_COST_BITS = 28


def obstacle(program: Program, solver: str) -> str | None:
    """Why `solver` cannot solve `program` exactly, or None if it can."""
    if program.constraints and solver != "cpsat":
        return "it has global constraints"
    if not program.integer.all():
        if solver == "cpsat":
            return "it has continuous variables"
        width = (program.upper - program.lower)[~program.integer]
        if ((width > 0) & (width < _MIN_CONTINUOUS_WIDTH)).any():
            return f"a continuous variable spans less than {_MIN_CONTINUOUS_WIDTH:g}, too close to the tolerances"
    max_coefficient, max_value = _LIMITS[solver]
    sizes = np.abs(program.data)
    coefficient, value = sizes.max(initial=0.0), program.magnitude.max(initial=0.0)
    if not coefficient <= max_coefficient:
        return f"a row has a coefficient of {coefficient:.3g}, and the limit is {max_coefficient:.3g}"
    large = _LARGE.get(solver, max_coefficient)
    if coefficient > large and program.row_sums(sizes > large).max() > 1:
        return f"a row has several coefficients above {large:.3g}"
    if not value <= max_value:
        return f"a variable reaches {value:.3g}, and the limit is {max_value:.3g}"
    if coefficient * value * len(sizes) > max_value:
        activity = program.row_sums(sizes * program.magnitude[program.indices]).max()
        if activity > max_value:
            return f"the terms of a row reach {activity:.3g}, and the limit is {max_value:.3g}"
    if 2 * value * program.n_columns > _MAX_TOTAL_WIDTH and 2 * program.magnitude.sum() > _MAX_TOTAL_WIDTH:
        return f"the sizes of all domains add up to more than {_MAX_TOTAL_WIDTH:.3g}"
    return next(filter(None, (_cost_obstacle(program, each.cost, solver) for each in program.objectives)), None)


def _cost_obstacle(program: Program, cost: Floats, solver: str) -> str | None:
    """Whole costs must stay exact, and others must keep enough digits."""
    cost = np.where(program.lower < program.upper, cost, 0.0)
    largest = np.abs(cost).max(initial=0.0)
    if largest == 0:
        return None
    bits = available_bits(program, cost)
    limit = 2.0**bits if solver == "cpsat" else min(2.0**bits, 1 / RESOLUTION)
    if bits >= _MIN_COST_BITS and largest <= limit:
        return None
    exact = exact_cost(cost)
    if exact is None:
        return None if bits >= _MIN_COST_BITS else "its costs have too many digits for domains this wide"
    steps = largest * exact.factor
    return f"a cost is {steps:.3g} times the unit of the costs, and the limit is {limit:.3g}" if steps > limit else None


def require_range(program: Program, solver: str) -> None:
    cause = obstacle(program, solver)
    if cause:
        raise RangeError(f"{solver} cannot solve this program exactly: {cause}. {advice(program, solver)}")


def advice(program: Program, failed: str) -> str:
    """What to do once a solver has failed. It names only solvers that take the program."""
    able = [repr(other) for other in _LIMITS if other != failed and not obstacle(program, other)]
    return f"Use solver={' or '.join(able)}." if able else "No solver can: narrow the domains or round the numbers."
