"""Rules and costs given by listing tuples."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, Labels, as_array, as_expression, element
from softcfn.expressions.data import numbers, whole_numbers
from softcfn.gates.kinds import Ints
from softcfn.rules.base import GlobalRule, listed, snapshot

_DENSE_CELLS, _DENSE_CELLS_PER_TUPLE = 256, 16


def table(x: Any, allowed: Any, axis: int = -1) -> GlobalRule:
    """The elements along ``axis`` form one of the ``allowed`` tuples. Negate the rule to forbid them."""
    tuples = as_array(allowed).copy() if hasattr(allowed, "__array__") else [_row(row) for row in allowed]
    return GlobalRule(table_definition, x, axis, allowed=tuples)


def _row(row: Any) -> Any:
    """A copy of a tuple. Anything else is left for ``coded_tuples`` to refuse."""
    return listed(row) if isinstance(row, list | tuple) or (hasattr(row, "__array__") and np.ndim(row)) else row


def table_definition(x: Expr, allowed: Any) -> Expr:
    tuples = coded_tuples(x, allowed)
    return _listed(x, tuples, np.ones(len(tuples), bool), False)


def table_cost(x: Any, costs: Any, axis: int = -1, *, default: float = 0) -> Expr:
    """The cost of the tuple along ``axis``, to penalise or to add to the objective.

    ``costs`` maps tuples to numbers, with ``default`` for the others; or it is an array with one axis per element,
    indexed by value or by label position. An infinite cost forbids its tuple.
    """
    rows = as_expression(x).rows(axis)
    if isinstance(costs, Mapping):
        return _listed(rows, coded_tuples(rows, list(costs)), numbers(list(costs.values()), "a cost")[0], default)
    costs = snapshot(costs)
    if np.ndim(costs) != rows.shape[-1]:
        raise ModelError(f"the costs have {np.ndim(costs)} axes, but each tuple has {rows.shape[-1]} elements")
    return element(costs, *(rows[..., place] for place in range(rows.shape[-1])))


def joint_score(scores: Any, *arrays: Any) -> Expr:
    """The total of ``scores[cell, a[cell], b[cell], ...]`` over the cells of arrays of one shape.

    Labelled arcs are ``joint_score(scores, heads, labels)``. Labels index by position, and minus infinity forbids.
    """
    arrays = tuple(map(as_expression, arrays))
    if len(shapes := {array.shape for array in arrays}) != 1:
        raise ModelError(f"joint_score needs arrays of one shape, not of the shapes {sorted(shapes)}")
    shape, given = arrays[0].shape, np.shape(scores)
    fits = len(given) == len(shape) + len(arrays) and given[: len(shape)] == shape
    sizes = [len(array.labels) if isinstance(array, Labels) else None for array in arrays]
    if not fits or any(size not in (None, length) for size, length in zip(sizes, given[len(shape) :], strict=True)):
        expected = ", ".join(str("values" if size is None else size) for size in (*shape, *sizes))
        raise ModelError(f"the scores have shape {given}, but one per cell and combination is shape ({expected})")
    return element(scores, *np.indices(shape), *arrays).sum()


def coded_tuples(x: Expr, tuples: Any) -> Ints:
    """The tuples as rows of values, or of label codes."""
    width = x.shape[-1]
    for row in tuples[:1] if isinstance(tuples, np.ndarray) else tuples:
        if isinstance(row, str) or not hasattr(row, "__len__") or len(row) != width:
            raise ModelError(f"each tuple must have {width} elements, but one is {row!r}")
    if isinstance(x, Labels):
        codes = [[x.label_set.code(label) for label in row] for row in tuples]
        return np.array(codes, np.int64).reshape(len(tuples), width)
    if x.kind is Kind.REAL:
        raise ModelError("a table needs labels or whole numbers, not a real expression")
    return whole_numbers(tuples, "a tuple's value").reshape(len(tuples), width)


def _listed(x: Expr, tuples: Ints, values: Any, default: Any) -> Expr:
    """``values[i]`` where a row of x is ``tuples[i]``: by one lookup if that table is small, else tuple by tuple."""
    x = x.codes if isinstance(x, Labels) else x
    if x.size:
        lower, upper = (bound.reshape(-1, x.shape[-1]).astype(np.int64) for bound in x.bounds())
        least, shape = lower.min(0), (upper.max(0) - lower.min(0) + 1).tolist()
        if math.prod(shape) <= max(_DENSE_CELLS, _DENSE_CELLS_PER_TUPLE * len(tuples)):
            reachable = ((tuples >= least) & (tuples < least + shape)).all(1)
            dense = np.full(shape, default, np.result_type(values, default))
            dense[tuple((tuples[reachable] - least).T)] = values[reachable]
            shifted = x - least
            return element(dense, *(shifted[..., place] for place in range(len(shape))))
    matches = (x[..., None, :] == tuples).all(-1)
    return matches.any(-1) if values.dtype == bool else (matches * values).sum(-1) + ~matches.any(-1) * default
