"""Which solver should be fastest on a program.

HiGHS is, when the relaxation already has a whole optimum. As soon as there is a search to do, CP-SAT is.
"""

from __future__ import annotations

import numpy as np

from ilp.program import Program
from ilp.ranges import obstacle, require_range
from ilp.solving import relax
from ilp.structure import has_unit_rows, is_flow, is_scored, is_temporal

_TINY = 600  # entries; up to here, a wrong guess costs little more than a look at the relaxation
_SMALL = 15_000


def choose_solver(program: Program) -> str:
    """The solver expected to be fastest, among those that hold the program exactly."""
    if not program.integer.all():
        require_range(program, "highs")
        return "highs"
    if _suits_highs(program):
        return "highs"
    require_range(program, "cpsat")
    return "cpsat"


def _suits_highs(program: Program) -> bool:
    size = len(program.data)
    if program.constraints:
        return False
    if size > _TINY and is_temporal(program):
        return not obstacle(program, "highs")
    if size > _SMALL or len(program.objectives) > 1 or not (has_unit_rows(program) and is_scored(program)):
        return False
    if obstacle(program, "highs"):
        return False
    if size <= _TINY:
        return True
    if is_flow(program):
        return False
    values, _ = relax(program)
    return values is not None and np.allclose(values, np.rint(values), rtol=0)
