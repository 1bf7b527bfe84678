"""The columns, rows and objectives of a sparse integer linear program."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

# Rows that touch a continuous column hold to this share of the size of their terms. All others hold exactly.
CONTINUOUS_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Objective:
    """`cost @ x + offset`."""

    cost: Floats
    offset: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "cost", np.ascontiguousarray(self.cost, np.float64))
        object.__setattr__(self, "offset", float(self.offset))

    def value(self, values: Floats) -> float:
        return float((self.cost * values).sum()) + self.offset


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Matrix:
    """Optimise `objectives`, first first, over `lower <= x <= upper` and `row_lower <= A x <= row_upper`.

    Column bounds are finite. `A` is in CSR form without duplicate or zero entries. A row's coefficients and bounds
    are whole numbers unless it touches a continuous column. `names` makes the column names when they are needed.
    """

    lower: Floats
    upper: Floats
    integer: Mask
    indptr: NDArray[np.integer]
    indices: NDArray[np.integer]
    data: Floats
    row_lower: Floats
    row_upper: Floats
    objectives: tuple[Objective, ...]
    maximize: bool = False
    names: Callable[[], Sequence[str]] | None = None

    def __post_init__(self) -> None:
        for field in ("lower", "upper", "data", "row_lower", "row_upper"):
            object.__setattr__(self, field, np.ascontiguousarray(getattr(self, field), np.float64))
        for field, dtype in (("integer", np.bool_), ("indptr", np.intp), ("indices", np.intp)):
            object.__setattr__(self, field, np.ascontiguousarray(getattr(self, field), dtype))
        if not self.objectives:
            raise ValueError("a program needs at least one objective")
        if any(len(a) != self.n_columns for a in (self.upper, self.integer, *(o.cost for o in self.objectives))):
            raise ValueError("lower, upper, integer and every cost must have one entry per column")
        if not len(self.indptr) - 1 == len(self.row_upper) == self.n_rows:
            raise ValueError("row_lower and row_upper must have one entry per row, and indptr one more")
        if not self.indptr[-1] == len(self.indices) == len(self.data):
            raise ValueError("indices and data must have indptr[-1] entries each")

    @property
    def n_columns(self) -> int:
        return len(self.lower)

    @property
    def n_rows(self) -> int:
        return len(self.row_lower)

    @cached_property
    def row_lengths(self) -> NDArray[np.intp]:
        return (self.indptr[1:] - self.indptr[:-1]).astype(np.intp, copy=False)

    @cached_property
    def entry_rows(self) -> NDArray[np.intp]:
        """The row of each entry."""
        return np.repeat(np.arange(self.n_rows), self.row_lengths)

    @cached_property
    def magnitude(self) -> Floats:
        """The largest absolute value of each column."""
        return np.maximum(np.abs(self.lower), np.abs(self.upper))

    @cached_property
    def binary(self) -> Mask:
        """Which columns take no value but 0 and 1."""
        return self.integer & (self.lower >= 0) & (self.upper <= 1)

    def row_sums(self, entries: NDArray[Any]) -> Floats:
        """Add up one number per entry within each row."""
        return np.bincount(self.entry_rows, entries, self.n_rows).astype(np.float64, copy=False)

    def check_numbers(self) -> None:
        """Raise ValueError for numbers that a solver would misread. CP-SAT, for one, would drop their fractions."""
        if not all(np.isfinite(each.cost).all() and math.isfinite(each.offset) for each in self.objectives):
            raise ValueError("an objective has a cost or an offset that is infinite or NaN")
        if self.indices.view(np.uintp).max(initial=0) >= self.n_columns and len(self.indices):
            raise ValueError(f"indices must be columns, from 0 to {self.n_columns - 1}")
        if (self.integer & (_fractional(self.lower) | _fractional(self.upper))).any():
            raise ValueError("the bounds of an integer column must be whole numbers")
        entries, rows = _fractional(self.data), _fractional(self.row_lower) | _fractional(self.row_upper)
        if entries.any() or rows.any():
            whole = self.row_sums(~self.integer[self.indices]) == 0
            wrong = whole & (rows | (self.row_sums(entries) > 0)) | np.isnan(self.row_lower) | np.isnan(self.row_upper)
            if wrong.any():
                raise ValueError(
                    f"row {wrong.argmax()} has a NaN, or a fraction though its columns are integer; multiply it out"
                )

    def is_feasible(self, values: Floats) -> bool:
        """Whether `values` meets every bound, integrality and row."""
        if not ((self.lower <= values) & (values <= self.upper) & (~self.integer | (values == np.rint(values)))).all():
            return False
        terms = self.data * values[self.indices]
        activity = self.row_sums(terms)
        excess = np.maximum(self.row_lower - activity, activity - self.row_upper)
        if self.integer.all():
            return bool((excess <= 0).all())
        size = self.row_sums(np.where(self.integer[self.indices], 0, np.abs(self.data) + np.abs(terms)))
        return bool((excess <= CONTINUOUS_TOLERANCE * size).all())

    def column_names(self) -> Sequence[str]:
        return self.names() if self.names else [f"x{column}" for column in range(self.n_columns)]


def _fractional(numbers: Floats) -> Mask:
    """True also for NaN."""
    return numbers != np.rint(numbers)
