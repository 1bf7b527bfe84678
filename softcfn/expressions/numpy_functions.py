"""The NumPy functions that work on expressions, so that one piece of code serves plain arrays and models.

Each takes NumPy's parameters in NumPy's order, up to the first that it does not support.
"""

import inspect
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import sliding_window_view

from softcfn.expressions.array import Expr, common_tape, expressions_in, numeric_on
from softcfn.expressions.data import BOOLEAN, DTYPES, as_array
from softcfn.expressions.functions import as_expression, concatenate, indexed, maximum, minimum, stack, where

_TABLE = Expr.numpy_functions


def _operator(name: str, mirrored: str) -> Callable[[Any, Any], Expr]:
    def apply(left: Any, right: Any) -> Expr:
        if isinstance(left, Expr):
            return getattr(left, f"__{name}__")(right)
        if not hasattr(right, f"__{mirrored}__"):
            raise TypeError(f"an expression cannot be the right operand of {name}")
        return getattr(right, f"__{mirrored}__")(left)

    return apply


def _method(name: str) -> Callable[..., Any]:
    return lambda a, *arguments, **options: getattr(as_expression(a), name)(*arguments, **options)


def _rearranging(function: Callable[..., Any]) -> Callable[..., Expr]:
    """A function that only moves the elements of its first argument, and so can move its wires."""

    def apply(*arguments: Any, **options: Any) -> Expr:
        if not arguments:
            arguments = (options.pop(next(iter(inspect.signature(function).parameters))),)
        array, others = arguments[0], [*arguments[1:], *options.values()]
        if next(expressions_in(others), None) is not None:
            raise TypeError(f"only the first argument of numpy.{function.__name__} can be an expression")
        if any(isinstance(other, str) and other.upper() in ("A", "K") for other in others):
            raise TypeError("an expression has no memory layout, so its order must be 'C' or 'F'")
        return array.rearranged(function(array.wires, *arguments[1:], **options))

    return apply


def _truth(value: Any) -> Expr:
    return as_expression(value).astype(bool)


def _on_one_tape(left: Any, right: Any) -> tuple[Expr, Expr]:
    tape = common_tape([left, right])
    return numeric_on(tape, left), numeric_on(tape, right)


def _dot(a: Any, b: Any) -> Expr:
    left, right = _on_one_tape(a, b)
    return left.dot(right)


def _isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Expr:
    if isinstance(test_elements, set | frozenset | dict):
        raise TypeError("numpy.isin takes a set for one object; pass a list, or write x.isin(values)")
    is_single = np.isscalar(test_elements) or getattr(test_elements, "ndim", None) == 0
    found = as_expression(element).isin([test_elements] if is_single else test_elements)
    return ~found if invert else found


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Expr:
    if (a_min is not None or a_max is not None) and (min is not None or max is not None):
        raise TypeError("give the limits of numpy.clip as a_min and a_max, or as min and max")
    low, high = a_min if min is None else min, a_max if max is None else max
    a = a if low is None else maximum(a, low)
    return a if high is None else minimum(a, high)


def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Expr:
    if operator.index(n) < 0:
        raise ValueError(f"the order of a difference cannot be negative, but is {n}")
    array = as_expression(a)
    if n == 0:
        return array
    if prepend is not None or append is not None:
        edge = list(array.shape)
        edge[normalize_axis_index(axis, array.ndim)] = 1
        parts = [as_expression(part).numeric() for part in (prepend, array, append) if part is not None]
        array = concatenate([part if part.ndim else np.broadcast_to(part, edge) for part in parts], axis)
    rows = array.numeric().swapaxes(axis, -1)
    for _ in range(n):
        rows = rows[..., 1:] ^ rows[..., :-1] if rows.kind is BOOLEAN else rows[..., 1:] - rows[..., :-1]
    return rows.swapaxes(axis, -1)


def _take(a: Expr, indices: Any, axis: int | None = None) -> Expr:
    if next(expressions_in(indices), None) is None:
        return a.rearranged(np.take(a.wires, indices if type(indices) is list else as_array(indices), axis))
    positions = as_expression(indices)
    positions = positions.astype(int) if positions.kind is BOOLEAN else positions
    if axis is None:
        return a.ravel()[positions]
    if isinstance(axis, bool):
        raise TypeError(f"axis must be a whole number, not {axis}")
    return a[(*[slice(None)] * normalize_axis_index(axis, a.ndim), positions)]


def _full_like(a: Expr, fill_value: Any, dtype: Any = None) -> Expr:
    """The value is cast to the array's type, as in NumPy, except that a real one is not rounded."""
    dtype = DTYPES[a.numeric().kind] if dtype is None else dtype
    return np.broadcast_to(_on_one_tape(a, fill_value)[1].astype(dtype), a.shape)  # type: ignore[return-value]


_OPERATORS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.true_divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.matmul: "matmul",
    np.bitwise_and: "and",
    np.bitwise_or: "or",
    np.bitwise_xor: "xor",
}
_COMPARISONS = {
    np.equal: ("eq", "eq"),
    np.not_equal: ("ne", "ne"),
    np.less: ("lt", "gt"),
    np.less_equal: ("le", "ge"),
    np.greater: ("gt", "lt"),
    np.greater_equal: ("ge", "le"),
}
_METHODS = (np.sum, np.prod, np.mean, np.any, np.all, np.min, np.max, np.cumsum)
_REARRANGING = (
    *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.squeeze, np.expand_dims, np.broadcast_to),
    *(np.flip, np.fliplr, np.flipud, np.roll, np.repeat, np.tile, np.diagonal, np.delete, sliding_window_view),
    np.take_along_axis,
)

_TABLE.update({function: _operator(name, f"r{name}") for function, name in _OPERATORS.items()})
_TABLE.update({function: _operator(*names) for function, names in _COMPARISONS.items()})
_TABLE.update({function: _method(function.__name__) for function in _METHODS})  # type: ignore[attr-defined]
_TABLE.update({function: _rearranging(function) for function in _REARRANGING})  # type: ignore[arg-type]
_TABLE.update(
    {
        "index": indexed,
        np.negative: operator.neg,
        np.positive: operator.pos,
        np.absolute: abs,
        np.invert: operator.invert,
        np.square: lambda array: array * array,
        np.sign: lambda array: (array > 0) - (array < 0),
        np.logical_and: lambda left, right: _truth(left) & _truth(right),
        np.logical_or: lambda left, right: _truth(left) | _truth(right),
        np.logical_xor: lambda left, right: _truth(left) ^ _truth(right),
        np.logical_not: lambda array: ~_truth(array),
        np.count_nonzero: lambda a, axis=None, *, keepdims=False: _truth(a).sum(axis, keepdims=keepdims),
        np.maximum: lambda left, right: maximum(*_on_one_tape(left, right)),
        np.minimum: lambda left, right: minimum(*_on_one_tape(left, right)),
        np.dot: _dot,
        np.isin: _isin,
        np.atleast_1d: lambda array: array.rearranged(np.atleast_1d(array.wires)),
        np.atleast_2d: lambda array: array.rearranged(np.atleast_2d(array.wires)),
        np.clip: _clip,
        np.diff: _diff,
        np.take: _take,
        np.trace: lambda a, offset=0, axis1=0, axis2=1: a.diagonal(offset, axis1, axis2).sum(-1),
        np.where: where,
        np.stack: stack,
        np.concatenate: lambda arrays, /, axis=0: concatenate(arrays, axis),
        np.zeros_like: lambda a, dtype=None: _full_like(a, 0, dtype),
        np.ones_like: lambda a, dtype=None: _full_like(a, 1, dtype),
        np.full_like: _full_like,
        np.shape: lambda a: a.shape,
        np.ndim: lambda a: a.ndim,
        np.size: lambda a, axis=None: np.size(a.wires, axis),
    }
)
