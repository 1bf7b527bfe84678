"""Which solver should be fastest on a program."""

from __future__ import annotations

from ilp.program import Program
from ilp.ranges import obstacle, require_range


def choose_solver(program: Program) -> str:
    """The solver expected to be fastest, among those that hold the program exactly."""
    if not program.integer.all():
        require_range(program, "highs")
        return "highs"
    if _suits_highs(program) and not obstacle(program, "highs"):
        return "highs"
    require_range(program, "cpsat")
    return "cpsat"


def _suits_highs(program: Program) -> bool:
    return False
