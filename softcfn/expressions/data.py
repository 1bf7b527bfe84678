"""The one way in for users' arrays and numbers."""

import math
from decimal import Decimal
from enum import IntEnum
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import InexactError, ModelError
from softcfn.gates.kinds import EXACT, Floats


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


def as_array(values: Any, what: str = "an array") -> NDArray[Any]:
    """``values`` as a plain NumPy array, which may share their memory. Expressions raise HoldsExpressionsError."""
    if type(values) is np.ndarray:
        return values
    if hasattr(values, "detach"):  # a PyTorch tensor, which may need gradients or have a float type that NumPy lacks
        values = values.detach()
        if values.device.type != "cpu":
            raise ModelError(f"a tensor is on the device {values.device}; pass tensor.cpu()")
        return (values.float() if str(values.dtype) == "torch.bfloat16" else values).numpy()
    if is_sparse(values):
        return values.toarray()
    if hasattr(values, "filled") and np.ma.is_masked(values):
        raise ModelError(f"{what} has masked entries; say what they stand for with .filled(value)")
    if isinstance(values, list | tuple) and values and _needs_reading(values[0]):
        values = [as_array(part, what) for part in values]
    try:
        return np.asarray(values)
    except ValueError:
        raise ModelError(f"{what} must be a rectangular array, but its rows differ in length") from None
    except HoldsExpressionsError:
        raise
    except (RuntimeError, TypeError):  # a tensor further down a list
        if not isinstance(values, list | tuple):
            raise
        return as_array([as_array(part, what) for part in values], what)


def _needs_reading(part: Any) -> bool:
    """Whether NumPy would misread a list of such parts."""
    return hasattr(part, "detach") or hasattr(part, "filled")


def is_sparse(values: Any) -> bool:
    """Whether this is a SciPy sparse matrix or array. Asking SciPy would load it."""
    return hasattr(values, "tocsr")


def _from_objects(array: NDArray[Any], what: str) -> NDArray[Any]:
    """An array of Python numbers as a numeric one. A Decimal or a Fraction becomes an int or the nearest float."""
    values = array.ravel().tolist()
    for place, value in enumerate(values):
        if isinstance(value, Decimal | Fraction):
            values[place] = int(value) if abs(float(value)) < EXACT and value % 1 == 0 else float(value)
        elif isinstance(value, int) and abs(value) >= EXACT:
            values[place] = float(value)
    if all(isinstance(value, int) for value in array.flat) and max(map(abs, array.flat)) >= EXACT:
        raise too_large(what)
    plain = as_array(values, what)
    return plain.reshape(array.shape + plain.shape[1:])


def as_ratios(array: NDArray[Any]) -> tuple[Floats, Floats]:
    """Python numbers as numerators and denominators, which hold a Decimal or a Fraction exactly if they are short."""
    pairs = []
    for value in array.flat:
        ratio = value.as_integer_ratio() if isinstance(value, Decimal | Fraction) and math.isfinite(value) else None
        pairs.append(ratio if ratio and max(map(abs, ratio)) < EXACT else (float(value), 1))
    numerators, denominators = np.array(pairs, float).T
    return numerators.reshape(array.shape), denominators.reshape(array.shape)


def as_scores(values: Any, what: str) -> Floats:
    """``values`` as doubles that a kernel can take: contiguous and writable. They may share memory, and hold NaN."""
    array = as_array(values, what)
    if array.dtype.kind == "O" and array.size:
        array = _from_objects(array, what)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must be numbers, not of type {array.dtype}")
    return array if array.dtype == np.float64 and array.flags.carray else np.array(array, np.float64, order="C")


def numbers(values: Any, what: str = "a constant") -> tuple[NDArray[Any], Kind]:
    """``values`` as a numeric array without NaN, and its kind."""
    array = values if type(values) is np.ndarray else as_array(values, what)
    if array.dtype.kind == "O":
        array = _from_objects(array, what) if array.size else array.astype(np.int64)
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
