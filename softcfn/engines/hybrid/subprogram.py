"""Slicing a small program out of the whole one, by holding most columns at their current values."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

import ilp
from softcfn.engines.hybrid import tuning
from softcfn.engines.linear import Linearization
from softcfn.gates.kinds import Flags, Floats, Ints, ranges


class Subprogram(NamedTuple):
    program: ilp.Program
    columns: Ints  # its columns' places in the whole program
    held: Floats  # the whole program's columns, as far as they state variables and are not among ``columns``

    def whole(self, values: Floats) -> Floats:
        complete = self.held.copy()
        complete[self.columns] = values
        return complete


class Slicer:
    def __init__(self, linear: Linearization) -> None:
        self._program = program = linear.program
        shape = (program.n_rows, program.n_columns)
        self._rows = sparse.csr_array((program.data, program.indices, program.indptr), shape)
        self._columns = self._rows.tocsc()
        self.gates, self.values = linear.column_subjects()
        self._auxiliary = self.gates == 0
        self._derived = self.gates > linear.network.variable_count

    def _rows_of(self, columns: Ints) -> Ints:
        starts, touched = self._columns.indptr, np.zeros(self._program.n_rows, bool)
        touched[self._columns.indices[ranges(starts[columns], starts[columns + 1] - starts[columns])[1]]] = True
        return np.flatnonzero(touched)

    def slice(self, free: Flags, current: Floats, surcharge: Floats | None = None) -> Subprogram | None:
        """The program over the free columns and the auxiliaries beside them; None if it is plainly infeasible.

        Other rows are left out even if ``current`` breaks them. ``surcharge`` adds to the last objective.
        """
        if self._auxiliary.any():
            beside = self._rows[self._rows_of(np.flatnonzero(free))].indices
            free = free.copy()
            free[beside[self._auxiliary[beside]]] = True
        columns = np.flatnonzero(free)
        rows, held = self._rows_of(columns), np.where(free, 0.0, current)
        block = _Block(self._program, self._rows[rows], rows, columns, held)
        if surcharge is not None:
            block.costs[-1] += surcharge[columns]
        if self._program.integer[columns].all():
            for _ in range(tuning.TIGHTENING_ROUNDS):
                if not block.tighten():
                    return None
            block.fold_slacks(self._derived[block.columns])
        return Subprogram(block.program(), block.columns, held)


class _Block:
    """Some rows and columns of a program, which shrink as they are simplified. Settled columns go to ``held``."""

    def __init__(self, whole: ilp.Program, matrix: sparse.csr_array, rows: Ints, columns: Ints, held: Floats) -> None:
        taken = matrix @ held
        self.matrix, self.columns, self._held, self._integer = matrix[:, columns], columns, held, whole.integer
        self.row_lower, self.row_upper = whole.row_lower[rows] - taken, whole.row_upper[rows] - taken
        self.lower, self.upper = whole.lower[columns], whole.upper[columns]
        self.costs = np.array([objective.cost[columns] for objective in whole.objectives])

    def _activities(self) -> tuple[Ints, NDArray[Any], NDArray[Any]]:
        """Each entry's row, and each row's least and greatest sum."""
        count, weights = self.matrix.shape[0], self.matrix.data
        rows = np.arange(count).repeat(np.diff(self.matrix.indptr))
        low, high = weights * self.lower[self.matrix.indices], weights * self.upper[self.matrix.indices]
        return rows, np.bincount(rows, np.minimum(low, high), count), np.bincount(rows, np.maximum(low, high), count)

    def _shrink(self, kept_rows: Flags, settled: Flags) -> None:
        """Drop rows, and fix columns at their lower bounds."""
        self._held[self.columns[settled]] = self.lower[settled]
        matrix, kept = self.matrix[np.flatnonzero(kept_rows)], np.flatnonzero(~settled)
        taken = matrix @ (self.lower * settled)
        self.row_lower, self.row_upper = self.row_lower[kept_rows] - taken, self.row_upper[kept_rows] - taken
        self.matrix, self.columns, self.costs = matrix[:, kept], self.columns[kept], self.costs[:, kept]
        self.lower, self.upper = self.lower[kept], self.upper[kept]

    def tighten(self) -> bool:
        """Bound propagation: narrow the columns' bounds, and drop the rows that they imply. False if they cross."""
        rows, least, most = self._activities()
        room, surplus = self.row_upper - least, most - self.row_lower
        columns, sizes = self.matrix.indices, np.abs(self.matrix.data)
        tight = np.flatnonzero(sizes * (self.upper - self.lower)[columns] > np.minimum(room, surplus)[rows])
        rows, columns, sizes, rising = rows[tight], columns[tight], sizes[tight], self.matrix.data[tight] > 0
        up, down = np.floor(room[rows] / sizes), np.floor(surplus[rows] / sizes)
        low, high = self.lower[columns], self.upper[columns]
        np.minimum.at(self.upper, columns, low + np.where(rising, up, down))
        np.maximum.at(self.lower, columns, high - np.where(rising, down, up))
        if (self.lower > self.upper).any() or (np.minimum(room, surplus) < 0).any():
            return False
        self._shrink((least < self.row_lower) | (most > self.row_upper), self.lower == self.upper)
        return True

    def fold_slacks(self, derived: Flags) -> None:
        """Where a cost ``t >= c - a @ x`` is paid whatever x is, charge x itself and drop t and its row.

        With few free variables this turns most shortfalls and excesses into plain costs.
        """
        rows, least, most = self._activities()
        columns, uses = self.matrix.indices, np.bincount(self.matrix.indices, minlength=len(self.columns))
        costly = derived & (self.costs >= 0).all(0)
        lone = np.flatnonzero((costly & (uses == 1))[columns] & (self.matrix.data == 1))
        rows, columns = rows[lone], columns[lone]
        width, floor = (self.upper - self.lower)[columns], self.row_lower[rows]
        exact = (self.row_upper[rows] == np.inf) & (most[rows] - width <= floor) & (least[rows] + width >= floor)
        rows, first = np.unique(rows[exact], return_index=True)
        columns = columns[exact][first]
        self.costs -= self.costs[:, columns] @ self.matrix[rows]
        kept, settled = np.ones(self.matrix.shape[0], bool), costly & (uses == 0)
        kept[rows], settled[columns] = False, True
        self._shrink(kept, settled)

    def program(self) -> ilp.Program:
        return ilp.Program(
            lower=self.lower,
            upper=self.upper,
            integer=self._integer[self.columns],
            indptr=self.matrix.indptr,
            indices=self.matrix.indices,
            data=self.matrix.data,
            row_lower=self.row_lower,
            row_upper=self.row_upper,
            objectives=tuple(map(ilp.Objective, self.costs)),
        )
