"""Finite bounds for the unbounded columns of an integer program, within which one of its optima lies."""

from typing import Any

import numpy as np
from scipy import sparse

from softcfn.gates.kinds import Floats

_ROUNDS = 100  # the longest chain of columns that is followed, each bounded through the one before


def implied_bounds(
    matrix: Any, row_lower: Floats, row_upper: Floats, lower: Floats, upper: Floats, cost: Floats
) -> tuple[Floats, Floats]:
    """For minimising ``cost @ x`` with ``row_lower <= matrix @ x <= row_upper``. A bound may stay infinite."""
    limits = np.concatenate([row_upper, -row_lower])
    rows = sparse.coo_array(sparse.vstack([matrix, -matrix], "csr")[limits < np.inf])
    limits = limits[limits < np.inf]
    for _ in range(_ROUNDS):
        open_before = np.isinf(lower).sum() + np.isinf(upper).sum()
        if open_before:
            upper = _upper_bounds(rows, limits, lower, upper, cost)
            lower = -_upper_bounds(-rows, limits, -upper, -lower, -cost)
        if np.isinf(lower).sum() + np.isinf(upper).sum() == open_before:
            break
    return lower, upper


def _upper_bounds(rows: Any, limits: Floats, lower: Floats, upper: Floats, cost: Floats) -> Floats:
    """``upper`` with what ``rows @ x <= limits`` implies where it is infinite."""
    column, is_positive = rows.col, rows.data > 0
    least, most = (
        np.where(is_positive, lower[column], upper[column]),
        np.where(is_positive, upper[column], lower[column]),
    )
    # Bound propagation: a positive entry's column cannot pass what the row leaves when the others take their least.
    feasible = np.full(len(upper), np.inf)
    room = (limits[rows.row] - _others(rows, rows.data * least, -np.inf)) / rows.data
    np.minimum.at(feasible, column[is_positive], room[is_positive])
    # Dual argument: a column that earns nothing need not pass what keeps its rows when the others take their most.
    useful = np.where(cost >= 0, np.maximum(lower, 0), np.inf)
    need = (limits[rows.row] - _others(rows, rows.data * most, np.inf)) / rows.data
    np.maximum.at(useful, column[~is_positive], need[~is_positive])
    return np.where(upper < np.inf, upper, np.ceil(np.maximum(np.minimum(feasible, useful), lower)))


def _others(rows: Any, terms: Floats, infinity: float) -> Floats:
    """For each entry, the sum of the other terms in its row."""
    is_infinite, count = np.isinf(terms), rows.shape[0]
    finite = np.where(is_infinite, 0, terms)
    has_infinite = np.bincount(rows.row, is_infinite, count)[rows.row] > is_infinite
    return np.where(has_infinite, infinity, np.bincount(rows.row, finite, count)[rows.row] - finite)
