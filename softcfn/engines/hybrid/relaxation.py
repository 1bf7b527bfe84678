"""The linear relaxation, solved roughly by a first-order method.

This is the primal-dual hybrid gradient method with reflection, Halpern averaging and restarts. A step costs two
sparse products, so it gives guidance and a valid bound on programs where the simplex method would use up the time.
OR-Tools' PDLP is such a method too, with like bounds in the same time, but it cannot share a solve with other threads:
its own interface holds the GIL, and through the model builder it ignores an interruption.
"""

import math

import numpy as np
from scipy import sparse

import ilp
from softcfn.engines.hybrid import tuning
from softcfn.gates.kinds import Floats

_ROUNDING = 1e-11  # more than a long sum can lose, relative to the size of its terms


class Relaxation:
    def __init__(self, program: ilp.Program) -> None:
        self._program, self.steps = program, 0
        shape = (program.n_rows, program.n_columns)
        self._whole = sparse.csr_array((program.data, program.indices, program.indptr), shape)
        rows, columns, sizes = program.entry_rows, program.indices, np.abs(program.data)
        largest = np.full(program.n_rows, 1e-9)
        np.maximum.at(largest, rows, sizes)
        sizes = sizes / largest[rows]
        # These scales give the matrix a norm of at most 1, so that steps of 1 converge.
        self._row_scale = 1 / (largest * np.sqrt(np.maximum(program.row_sums(sizes), 1)))
        self._column_scale = 1 / np.sqrt(np.maximum(np.bincount(columns, sizes, program.n_columns), 1e-3))
        data = program.data * self._row_scale[rows] * self._column_scale[columns]
        self._matrix = sparse.csr_array((data, columns, program.indptr), shape)
        self._transposed = self._matrix.T.tocsr()
        self._sides = program.row_lower * self._row_scale, program.row_upper * self._row_scale
        self._limits = program.lower / self._column_scale, program.upper / self._column_scale
        self._cost = program.objectives[0].cost * self._column_scale
        self._primal, self._dual = self._limits[0], np.zeros(program.n_rows)
        self._weight = float(np.abs(self._cost).max(initial=0)) / 4 or 1.0  # of dual steps against primal ones

    def advance(self) -> None:
        """Restart from the latest point, and take some steps: more, the more it has taken."""
        affordable = max(2, tuning.ENTRIES_PER_RESTART // (len(self._program.data) + 1))
        steps = min(tuning.FEWEST_STEPS + self.steps // 4, tuning.MOST_STEPS, affordable)
        x, y = first_x, first_y = self._primal, self._dual
        for step in range(steps):
            self._primal = np.clip(x - (self._cost - self._transposed @ y) / self._weight, *self._limits)
            x = 2 * self._primal - x
            pushed = self._matrix @ x - y / self._weight
            self._dual = self._weight * (np.clip(pushed, *self._sides) - pushed)
            y = 2 * self._dual - y
            x, y = x + (first_x - x) / (step + 2), y + (first_y - y) / (step + 2)
        self.steps += steps
        moved = np.square(self._primal - first_x).sum(), np.square(self._dual - first_y).sum()
        if min(moved) > 1e-12:
            self._weight = math.sqrt(self._weight * math.sqrt(moved[1] / moved[0]))

    @property
    def values(self) -> Floats:
        return self._primal * self._column_scale

    def has_converged(self) -> bool:
        program, sums = self._program, self._matrix @ self._primal
        value = program.objectives[0].value(self.values)
        is_feasible = (
            np.abs(sums - np.clip(sums, *self._sides)) <= tuning.RELAXATION_TOLERANCE * self._row_scale
        ).all()
        return bool(is_feasible) and value - self.bound() <= tuning.RELAXATION_TOLERANCE * abs(value)

    def bound(self) -> float:
        """A lower bound on the first objective, by weak duality: it holds however far the method has come."""
        program, duals, objective = self._program, self._dual * self._row_scale, self._program.objectives[0]
        sides = np.where(duals > 0, program.row_lower, np.where(duals < 0, program.row_upper, 0.0))
        reduced = objective.cost - duals @ self._whole
        terms = np.concatenate([duals * sides, reduced * np.where(reduced > 0, program.lower, program.upper)])
        sizes = (np.abs(objective.cost) + np.abs(duals) @ abs(self._whole)) * program.magnitude
        bound = float(terms.sum() - _ROUNDING * (np.abs(terms).sum() + sizes.sum() + abs(objective.offset)))
        if not math.isfinite(bound):
            return -math.inf
        whole = program.integer[objective.cost != 0].all() and (objective.cost % 1 == 0).all()
        return (math.ceil(bound) if whole else bound) + objective.offset
