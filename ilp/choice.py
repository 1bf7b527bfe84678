"""Which solvers hold a program exactly, and which of them should be fastest."""

from __future__ import annotations

import numpy as np

from ilp.errors import RangeError
from ilp.program import Program

# The largest coefficient, and the largest sum of absolute terms in a row or value of a column.
_LIMITS = {"cbc": (1e6, 1e9), "highs": (1e6, 1e9), "cpsat": (2.0**53, 2.0**53)}


def obstacle(program: Program, solver: str) -> str | None:
    """Why `solver` cannot solve `program` exactly, or None if it can."""
    if solver == "cpsat" and not program.integer.all():
        return "it has continuous variables"
    max_coefficient, max_value = _LIMITS[solver]
    sizes = np.abs(program.data)
    coefficient, value = sizes.max(initial=0.0), program.magnitude.max(initial=0.0)
    if coefficient > max_coefficient:
        return f"a row has a coefficient of {coefficient:.3g}, and the limit is {max_coefficient:.3g}"
    if value > max_value:
        return f"a variable reaches {value:.3g}, and the limit is {max_value:.3g}"
    if coefficient * value * program.row_lengths.max(initial=0) > max_value:
        activity = program.row_sums(sizes * program.magnitude[program.indices]).max()
        if activity > max_value:
            return f"the terms of a row reach {activity:.3g}, and the limit is {max_value:.3g}"
    return None


def require_range(program: Program, solver: str) -> None:
    cause = obstacle(program, solver)
    if cause:
        able = [repr(other) for other in _LIMITS if not obstacle(program, other)]
        advice = f"Use solver={' or '.join(able)}" if able else "No solver can: narrow the domains or round the numbers"
        raise RangeError(f"{solver} cannot solve this program exactly: {cause}. {advice}.")


def choose_solver(program: Program) -> str:
    """The solver expected to be fastest, among those that hold the program exactly."""
    ranking = ("cpsat", "highs")
    for solver in ranking:
        if not obstacle(program, solver):
            return solver
    causes = "; ".join(f"for {solver}, {obstacle(program, solver)}" for solver in ranking)
    raise RangeError(f"no solver can solve this program exactly: {causes}. Narrow the domains or round the numbers.")
