"""Exact Hamming costs over a complete space."""

import numpy as np
from numpy.typing import NDArray


def hamming_grid(solutions: NDArray[np.bool_]) -> NDArray[np.int64]:
    """The fewest coordinates to change to reach a true cell, for every cell of a grid with one axis per variable.

    A grid with no true cell gives ``solutions.ndim + 1`` everywhere.
    """
    distance = np.where(solutions, 0, solutions.ndim + 1)
    for axis in range(solutions.ndim):
        distance = np.minimum(distance, distance.min(axis=axis, keepdims=True) + 1)
    return distance
