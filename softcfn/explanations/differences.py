"""What differs between two solutions: their values, and what they pay."""

import math
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.reports import Table
from softcfn.expressions.data import subscript
from softcfn.inference.solution import Solution

_NOISE = 1e-13  # of a sum of floats, relative to its terms


class Change(NamedTuple):
    """A cell that has another value."""

    variable: str
    index: tuple[int, ...]  # type: ignore[assignment]
    before: Any
    after: Any


def changes_between(before: Solution, after: Solution) -> list[Change]:
    assert before.assignment is not None and after.assignment is not None
    changes: list[Change] = []
    for name, variable in before.network.problem.variables.items():
        if len(places := np.flatnonzero(before.assignment[variable.cells] != after.assignment[variable.cells])):
            cells, shape = variable.array.ravel()[places], variable.array.shape
            indices = map(tuple, np.transpose(np.unravel_index(places, shape)).tolist()) if shape else [()]
            changes += map(Change, [name] * len(places), indices, before[cells].tolist(), after[cells].tolist())
    return changes


def changes_table(changes: list[Change]) -> Table:
    rows = [(variable + subscript(index), str(before), str(after)) for variable, index, before, after in changes]
    return Table(("variable", "from", "to"), rows)


def extra_cost(before: Solution, after: Solution, priority: int) -> float:
    """How much more ``after`` pays at a priority, by the penalties of ``before``. Its model may have further rules.

    Only the terms that differ are added up, so a huge penalty that both pay, or both avoid, hides nothing.
    """
    factors, old = before.network.terms.factors, before.term_values
    new = after.term_values[: len(old)]
    differs = (before.network.terms.priorities == priority) & (old != new) & (factors != 0) & (factors != np.inf)
    factors, old, new = factors[differs], old[differs], new[differs]
    total = float(factors @ (new - old))
    size = np.abs(factors) @ np.maximum(np.abs(old), np.abs(new))
    return total if math.isinf(total) or abs(total) > _NOISE * size else 0.0
