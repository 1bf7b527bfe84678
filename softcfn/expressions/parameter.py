"""What the modelling language asks of data whose values are not known yet, as when ``sc.compile`` traces a function."""

from typing import Any

from softcfn.expressions.array import Expr
from softcfn.expressions.data import Kind, numbers
from softcfn.expressions.label_sets import LabelSet


class Parameter(Expr):
    """An array of data. It is an expression wherever one is accepted, and has further forms for these uses."""

    __slots__ = ()

    def as_index(self, length: int) -> Expr:
        """Positions along an axis of this length."""
        raise NotImplementedError

    def as_nonnegative(self) -> Expr:
        raise NotImplementedError

    def as_codes(self, label_set: LabelSet) -> Expr:
        """The codes of the labels that it holds."""
        raise NotImplementedError

    def table_offset(self) -> int:
        """The number of a PARAMETER gate that looks up its entries, in row-major order."""
        raise NotImplementedError


def table_of(values: Any, what: str) -> tuple[Any, Kind]:
    """Numbers or a parameter as a table for variables to look up, and its kind."""
    return (values, values.kind) if isinstance(values, Parameter) else numbers(values, what)
