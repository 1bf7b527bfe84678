"""Columns in the form that files state them: the objective's offset is one of them."""

from typing import Any, NamedTuple

import numpy as np

from ilp.matrix import Floats, Mask, Matrix
from ilp.text import Texts


class Columns(NamedTuple):
    names: Texts
    cost: Floats
    lower: Floats
    upper: Floats
    integer: Mask


def with_constant(program: Matrix, names: Texts) -> Columns:
    """The program's columns, and one fixed at 1 that pays the offset or keeps the list from being empty.

    Readers disagree about a constant term: some refuse it, and GLPK gives it the other sign.
    """
    objective = program.objectives[0]
    columns = Columns(names, objective.cost, program.lower, program.upper, program.integer)
    if objective.offset == 0 and program.n_columns:
        return columns
    constant: tuple[Any, ...] = b"constant", objective.offset, 1.0, 1.0, False
    return Columns(*(np.append(field, last) for field, last in zip(columns, constant, strict=True)))
