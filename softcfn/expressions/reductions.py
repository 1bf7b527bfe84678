"""``sum``, ``any`` and ``all`` for lists and generators of expressions, which may be empty."""

from typing import Any

from softcfn.expressions.array import Axis, Expr
from softcfn.expressions.functions import as_expression


def sum(values: Any, axis: Axis = None) -> Expr:
    """The total; 0 if there are none."""
    return as_expression(values).sum(axis)


def any(rules: Any, axis: Axis = None) -> Expr:
    """At least one holds."""
    return as_expression(rules).any(axis)


def all(rules: Any, axis: Axis = None) -> Expr:
    """Every one holds."""
    return as_expression(rules).all(axis)
