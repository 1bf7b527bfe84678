"""Calling a predicate that a user wrote."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray


def verdicts(predicate: Callable[..., Any], rows: NDArray[Any], parameter: Any) -> NDArray[np.bool_]:
    """The predicate on each row, given as a 1-D array.

    One that is written for lists, such as ``v == sorted(v)`` or ``v.count(1) < 2``, fails on arrays and gets lists.
    """
    extra = () if parameter is None else (parameter,)
    try:
        return _truths([predicate(row, *extra) for row in rows.copy()])
    except (AttributeError, TypeError, ValueError) as on_arrays:
        try:
            return _truths([predicate(row, *extra) for row in rows.tolist()])
        except (AttributeError, TypeError, ValueError) as on_lists:
            raise on_arrays from on_lists


def _truths(answers: list[Any]) -> NDArray[np.bool_]:
    if not set(map(type, answers)) <= {bool, np.bool_}:
        for answer in answers:
            if answer is None or callable(answer) or isinstance(answer, Iterator) or np.ndim(answer):
                raise TypeError(f"a predicate must return one truth value, but gave {answer!r}")
    return np.fromiter(map(bool, answers), dtype=bool, count=len(answers))
