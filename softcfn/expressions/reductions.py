"""``sum``, ``any`` and ``all`` for collections of expressions, which may be empty or, without an axis, ragged."""

from typing import Any

from softcfn._support.errors import ModelError
from softcfn.expressions.array import Axis, Expr, collected
from softcfn.expressions.functions import as_expression, concatenate


def _operand(values: Any, axis: Axis) -> Expr:
    values = collected(values)
    try:
        return as_expression(values)
    except ModelError:
        if axis is not None or not isinstance(values, list | tuple):
            raise
    return concatenate([_operand(part, None) for part in values], None)


def sum(values: Any, axis: Axis = None) -> Expr:
    """The total; 0 if there are none."""
    return _operand(values, axis).sum(axis)


def any(rules: Any, axis: Axis = None) -> Expr:
    """At least one holds."""
    return _operand(rules, axis).any(axis)


def all(rules: Any, axis: Axis = None) -> Expr:
    """Every one holds."""
    return _operand(rules, axis).all(axis)
