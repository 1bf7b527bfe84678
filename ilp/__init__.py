"""Sparse integer linear programs and their solvers."""

from ilp import constraints
from ilp.choice import choose_solver
from ilp.errors import RangeError, SolverError
from ilp.matrix import Objective
from ilp.memory import MEMORY_LIMIT, Size
from ilp.program import Program
from ilp.scaling import RESOLUTION
from ilp.solving import SOLVERS, Result, load, relax, solve

__all__ = [
    "MEMORY_LIMIT",
    "RESOLUTION",
    "SOLVERS",
    "Objective",
    "Program",
    "RangeError",
    "Result",
    "Size",
    "SolverError",
    "choose_solver",
    "constraints",
    "load",
    "relax",
    "solve",
]
