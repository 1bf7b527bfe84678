"""``y[mask]`` while the mask is still unknown.

How many elements a mask selects depends on the instance, so a trace keeps them all, and the mask beside them. What
cannot be done in that form raises TypeError, and the decoder then builds a model per instance.
"""

import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from softcfn.expressions import Expr
from softcfn.gates.tape import Tape
from softcfn.inference.model import Model


def _unknown(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("the elements that a mask of data selects are not known before an instance is")


def _elementwise(function: Callable[[Any, Any], Any], swap: bool = False) -> Any:
    def apply(self: "Selection", other: Any) -> "Selection":
        if isinstance(other, Selection):
            if other.values.shape != self.values.shape or not np.array_equal(other.mask.wires, self.mask.wires):
                _unknown()
            other = other.values
        elif np.shape(other) != ():
            _unknown()
        return Selection(function(other, self.values) if swap else function(self.values, other), self.mask)

    return apply


class Selection:
    """The elements of ``values`` where ``mask``, of the same shape, holds."""

    def __init__(self, values: Expr, mask: Expr) -> None:
        self.values, self.mask = values, mask

    __eq__, __ne__ = _elementwise(operator.eq), _elementwise(operator.ne)
    __lt__, __le__ = _elementwise(operator.lt), _elementwise(operator.le)
    __gt__, __ge__ = _elementwise(operator.gt), _elementwise(operator.ge)
    __and__ = __rand__ = _elementwise(operator.and_)
    __or__ = __ror__ = _elementwise(operator.or_)
    __add__ = __radd__ = _elementwise(operator.add)
    __mul__ = __rmul__ = _elementwise(operator.mul)
    __sub__, __rsub__ = _elementwise(operator.sub), _elementwise(operator.sub, swap=True)
    implies = _elementwise(Expr.implies)
    __bool__ = __len__ = __iter__ = __getitem__ = __array__ = _unknown
    __array_ufunc__ = None

    def __invert__(self) -> "Selection":
        return Selection(~self.values, self.mask)

    def isin(self, values: Any) -> "Selection":
        return Selection(self.values.isin(values), self.mask)

    def sum(self) -> Expr:
        return (self.mask * self.values).sum()

    def any(self) -> Expr:
        return (self.mask & self.values.astype(bool)).any()

    def all(self) -> Expr:
        return self.mask.implies(self.values.astype(bool)).all()


class _SelectingTape(Tape):
    def selected(self, values: Expr, mask: Any) -> Selection:
        if not isinstance(mask, Expr) or mask.shape != values.shape:
            _unknown()
        return Selection(values, mask)


class TracedModel(Model):
    """A model that takes selections as rules, under the 0-1 measure and one penalty."""

    def __init__(self) -> None:
        super().__init__()
        self.tape = _SelectingTape()

    def hard(self, rule: Any, **options: Any) -> None:
        super().hard(rule.mask.implies(rule.values) if isinstance(rule, Selection) else rule, **options)

    def soft(self, rule: Any, penalty: Any = 1.0, **options: Any) -> None:
        if isinstance(rule, Selection):
            if np.shape(penalty) != () or options.get("measure") is not None:
                _unknown()
            rule = rule.mask.implies(rule.values)
        super().soft(rule, penalty, **options)

    def penalize(self, expression: Any, penalty: Any = 1.0, **options: Any) -> None:
        if isinstance(expression, Selection):
            expression = _unknown() if np.shape(penalty) != () else expression.mask * expression.values
        super().penalize(expression, penalty, **options)
