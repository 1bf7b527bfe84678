"""Checking the numbers that users put into expressions."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import InexactError, ModelError
from softcfn.gates.kinds import EXACT


class Kind(IntEnum):
    """What an expression's values are. Arithmetic gives the greater kind of its operands, and at least INTEGER."""

    BOOLEAN = 0
    INTEGER = 1
    REAL = 2
    LABEL = 3


BOOLEAN, INTEGER, REAL, LABEL = Kind
DTYPES = {BOOLEAN: np.bool_, INTEGER: np.int64, REAL: np.float64, LABEL: np.int64}


class HoldsExpressionsError(TypeError):
    """NumPy was asked to make a plain array from an expression."""


def too_large(what: str) -> InexactError:
    return InexactError(f"{what} reaches 2**53, past the range in which whole numbers are held exactly")


def numbers(values: Any, what: str = "a constant") -> tuple[NDArray[Any], Kind]:
    """``values`` as a numeric array without NaN, and its kind."""
    try:
        array = np.asarray(values)
    except ValueError:
        raise ModelError(f"{what} must be a rectangular array, but its rows differ in length") from None
    if array.dtype.kind == "O" and array.size:
        if all(isinstance(value, int) for value in array.flat) and max(map(abs, array.flat)) >= EXACT:
            raise too_large(what)
        array = np.array(array.tolist())
    code = array.dtype.kind
    if code == "b":
        return array, BOOLEAN
    if code in "iu":
        if array.size and max(-int(array.min()), int(array.max())) >= EXACT:
            raise too_large(what)
        return array, INTEGER
    if code != "f":
        raise TypeError(f"{what} must be numeric, not {array.ravel()[:3].tolist() if array.ndim else values!r}")
    if np.count_nonzero(missing := np.isnan(array)):
        raise ModelError(f"{what} is NaN{at(np.argwhere(missing)[0])}")
    return array, REAL if array.size else INTEGER


def as_written(narrow: NDArray[np.floating]) -> NDArray[np.floating]:
    """Single-precision numbers as the decimals that they stand for, if all are short ones such as 0.1."""
    wide = narrow.astype(np.float64)
    for places in range(5):
        if np.abs(wide).max() * 10**places >= 10 ** (np.finfo(narrow.dtype).precision - 1):
            break
        if (wide.round(places).astype(narrow.dtype) == narrow).all():
            return wide.round(places)
    return wide


def whole_numbers(values: Any, what: str) -> NDArray[np.int64]:
    array, kind = numbers(values, what)
    if kind is REAL and not (np.all(array == np.floor(array)) and np.all(np.abs(array) < EXACT)):
        raise ModelError(f"{what} must be a whole number below 2**53 in size, not {values!r}")
    return array.astype(np.int64)


def subscript(index: Any) -> str:
    """An index as it is written after a name; nothing for a scalar."""
    return f"[{', '.join(str(int(i)) for i in index)}]" if len(index) else ""


def at(index: Any) -> str:
    return f" at {subscript(index)}" if len(index) else ""
