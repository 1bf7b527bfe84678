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
def make_pandas_matmul_defer(expression_type: type) -> None:
    """Let ``frame @ x`` reach ``x.__rmatmul__``, as ``__pandas_priority__`` does for every other operator.

    pandas would return a Series of expressions, on which ``frame @ x <= b`` fails. Other operands are not affected.
    """
    import pandas

    for kind in (pandas.Series, pandas.DataFrame):

        @functools.wraps(kind.__matmul__)
        def matmul(self: Any, other: Any, original: Any = kind.__matmul__) -> Any:
            return NotImplemented if isinstance(other, expression_type) else original(self, other)

        kind.__matmul__ = matmul
