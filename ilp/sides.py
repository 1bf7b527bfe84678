"""Rows in the form that files and PuLP state them: one relation and one right-hand side each."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ilp.matrix import Floats, Matrix

AT_LEAST, EQUAL, AT_MOST = range(3)


class Sides(NamedTuple):
    relation: NDArray[np.intp]
    bound: Floats
    indptr: NDArray[np.intp]
    indices: NDArray[np.integer]
    data: Floats


def one_sided(program: Matrix) -> Sides:
    """The program's rows in order. One with two different bounds is stated twice, and one with none is left out."""
    lower, upper = program.row_lower, program.row_upper
    equal = lower == upper
    rows, is_upper = np.nonzero(np.column_stack([np.isfinite(lower), np.isfinite(upper) & ~equal]))
    lengths = program.row_lengths[rows]
    indptr = np.append(0, np.cumsum(lengths))
    entries = np.arange(indptr[-1]) + np.repeat(program.indptr[rows] - indptr[:-1], lengths)
    return Sides(
        np.where(is_upper, AT_MOST, np.where(equal[rows], EQUAL, AT_LEAST)),
        np.where(is_upper, upper[rows], lower[rows]),
        indptr,
        program.indices[entries],
        program.data[entries],
    )
