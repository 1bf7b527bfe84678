"""Where Python, pandas and SciPy have no protocol by which they leave an operator to an expression."""

import dis
import functools
import sys
from typing import Any


def calling_module() -> str:
    """The module of the code that called the caller."""
    frame = sys._getframe(1).f_back
    return frame.f_globals.get("__name__", "") if frame else ""


def is_called_by_in() -> bool:
    """Whether Python's ``in`` called the caller."""
    frame = sys._getframe(1).f_back
    return frame is not None and frame.f_code.co_code[frame.f_lasti] == dis.opmap["CONTAINS_OP"]


@functools.cache
def adapt_pandas(expression_type: type) -> None:
    """Wrap the methods of Series and DataFrames that would mistreat expressions. Other values are not affected.

    ``frame @ x`` must reach ``x.__rmatmul__``, as ``__pandas_priority__`` arranges for every other operator; pandas
    would return a Series of expressions, on which ``frame @ x <= b`` fails. And methods such as ``isin`` would compare
    expressions as objects, and quietly give a constant in place of a rule. They raise.
    """
    import pandas

    for kind in (pandas.Series, pandas.DataFrame):

        @functools.wraps(kind.__matmul__)
        def matmul(self: Any, other: Any, original: Any = kind.__matmul__) -> Any:
            return NotImplemented if isinstance(other, expression_type) else original(self, other)

        kind.__matmul__ = matmul
        kind.isin = _refusing(kind.isin, expression_type)
    for name in ("nunique", "duplicated", "value_counts"):  # also behind ``is_unique``, and a frame's ``nunique``
        setattr(pandas.Series, name, _refusing(getattr(pandas.Series, name), expression_type))


def _refusing(method: Any, expression_type: type) -> Any:
    @functools.wraps(method)
    def checked(self: Any, *arguments: Any, **options: Any) -> Any:
        columns = [self] if self.ndim == 1 else [column for _, column in self.items()]
        types = {held for column in columns if column.dtype == object for held in set(map(type, column.to_numpy()))}
        if any(issubclass(held, expression_type) for held in types):
            raise TypeError(f"pandas' {method.__name__} cannot compare expressions; use sc.stack(series) first")
        return method(self, *arguments, **options)

    return checked
