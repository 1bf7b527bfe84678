"""The NumPy functions that work on expressions, so that one piece of code serves plain arrays and models."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from softcfn.expressions.array import Expr
from softcfn.expressions.functions import as_expression, concatenate, element, maximum, minimum, stack, where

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
    return lambda array, *arguments, **options: getattr(as_expression(array), name)(*arguments, **options)


def _rearranging(function: Callable[..., Any]) -> Callable[..., Expr]:
    return lambda array, *arguments, **options: array.rearranged(function(array.wires, *arguments, **options))


def _truth(value: Any) -> Expr:
    return as_expression(value).astype(bool)


def _clip(array: Any, low: Any = None, high: Any = None, *, min: Any = None, max: Any = None) -> Expr:
    low, high = low if min is None else min, high if max is None else max
    array = array if low is None else maximum(array, low)
    return array if high is None else minimum(array, high)


def _diff(array: Expr, axis: int = -1) -> Expr:
    rows = array.swapaxes(axis, -1)
    steps = rows[..., 1:] ^ rows[..., :-1] if array.kind.name == "BOOLEAN" else rows[..., 1:] - rows[..., :-1]
    return steps.swapaxes(axis, -1)


def _take(array: Any, indices: Any, axis: int | None = None) -> Expr:
    source = as_expression(array)
    return source.ravel()[indices] if axis is None else source[(*[slice(None)] * (axis % source.ndim), indices)]


def _filled(array: Expr, value: Any) -> Expr:
    return where(np.zeros(array.shape, bool), array != array, value)


_OPERATORS = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.true_divide: "truediv",
    np.floor_divide: "floordiv",
    np.remainder: "mod",
    np.power: "pow",
    np.matmul: "matmul",
    np.dot: "matmul",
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
_METHODS = (np.sum, np.prod, np.mean, np.any, np.all, np.min, np.max, np.cumsum, np.isin)
_REARRANGING = (
    *(np.reshape, np.ravel, np.transpose, np.swapaxes, np.moveaxis, np.squeeze, np.expand_dims, np.broadcast_to),
    *(np.flip, np.fliplr, np.flipud, np.roll, np.repeat, np.tile, np.diagonal, np.delete, sliding_window_view),
    *(np.atleast_1d, np.atleast_2d, np.take_along_axis),
)

_TABLE.update({function: _operator(name, f"r{name}") for function, name in _OPERATORS.items()})
_TABLE.update({function: _operator(*names) for function, names in _COMPARISONS.items()})
_TABLE.update({function: _method(function.__name__) for function in _METHODS})  # type: ignore[attr-defined]
_TABLE.update({function: _rearranging(function) for function in _REARRANGING})  # type: ignore[arg-type]
_TABLE.update(
    {
        "element": element,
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
        np.count_nonzero: lambda array, axis=None: _truth(array).sum(axis),
        np.maximum: maximum,
        np.minimum: minimum,
        np.clip: _clip,
        np.diff: _diff,
        np.take: _take,
        np.trace: lambda array, offset=0: array.diagonal(offset).sum(-1),
        np.where: where,
        np.stack: stack,
        np.concatenate: concatenate,
        np.zeros_like: lambda array: _filled(array, 0),
        np.ones_like: lambda array: _filled(array, 1),
        np.full_like: _filled,
        np.shape: lambda array: array.shape,
        np.ndim: lambda array: array.ndim,
        np.size: lambda array: array.size,
    }
)
