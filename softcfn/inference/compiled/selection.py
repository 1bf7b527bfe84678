"""``y[mask]`` while the mask is still unknown.

How many elements a mask selects depends on the instance, so a trace keeps them all, and the mask beside them. What
cannot be done in that form cannot be traced.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from softcfn.expressions import Expr
from softcfn.gates.tape import Untraceable


def _unknown(*_: Any, **__: Any) -> NoReturn:
    raise Untraceable("the elements that a mask of data selects are not known before an instance is")


def _elementwise(function: Callable[[Any, Any], Any], swap: bool = False) -> Any:
    def apply(self: "Selection", other: Any) -> "Selection":
        other = self.aligned(other)
        return Selection(function(other, self.values) if swap else function(self.values, other), self.mask)

    return apply


class Selection:
    """The elements of ``values`` where ``mask``, of the same shape, holds."""

    def __init__(self, values: Expr, mask: Any) -> None:
        self.values, self.mask = values, mask

    __eq__, __ne__ = _elementwise(operator.eq), _elementwise(operator.ne)
    __lt__, __le__ = _elementwise(operator.lt), _elementwise(operator.le)
    __gt__, __ge__ = _elementwise(operator.gt), _elementwise(operator.ge)
    __and__ = __rand__ = _elementwise(operator.and_)
    __or__ = __ror__ = _elementwise(operator.or_)
    __add__ = __radd__ = _elementwise(operator.add)
    __mul__ = __rmul__ = _elementwise(operator.mul)
    __sub__, __rsub__ = _elementwise(operator.sub), _elementwise(operator.sub, swap=True)
    implies = _elementwise(lambda condition, rule: condition.implies(rule))
    __bool__ = __len__ = __iter__ = __getitem__ = __array__ = _unknown
    __array_ufunc__ = None

    def __invert__(self) -> "Selection":
        return Selection(~self.values, self.mask)

    def isin(self, values: Any) -> "Selection":
        return Selection(self.values.isin(values), self.mask)

    def aligned(self, other: Any) -> Any:
        """One value, or a selection by the same mask, as something that broadcasts against all the ``values``."""
        if not isinstance(other, Selection):
            return other if np.shape(other) == () else _unknown()
        is_same = other.mask.source == self.mask.source and np.array_equal(other.mask.places, self.mask.places)
        return other.values if is_same else _unknown()

    def as_rule(self) -> Expr:
        return self.mask.implies(self.values)

    def or_zero(self) -> Any:
        """The values, with 0 for those that are not selected."""
        if isinstance(self.values, type(self.mask)):
            return np.where(self.mask, self.values, 0)
        return self.mask * self.values

    def sum(self) -> Expr:
        return self.or_zero().sum()

    def any(self) -> Expr:
        return (self.mask & self.values.astype(bool)).any()

    def all(self) -> Expr:
        return self.mask.implies(self.values.astype(bool)).all()
