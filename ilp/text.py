"""Numbers as text, and whole columns of text joined without a loop over lines."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Texts = NDArray[np.bytes_]


def number(value: float) -> str:
    """The shortest text that reads back as exactly `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")


def numbers(values: NDArray[np.float64]) -> Texts:
    """Programs repeat a few values, so each distinct one is formatted once."""
    distinct = np.unique(values)
    return texts([number(value) for value in distinct.tolist()])[np.searchsorted(distinct, values)]


def texts(items: Sequence[str]) -> Texts:
    return np.array(items, dtype=np.bytes_)


def numbered(letter: str, count: int) -> Texts:
    """`count` names of one length: x00, x01, ..., x42."""
    digits = len(str(count))
    table = np.full((count, 1 + digits), ord(letter), np.uint8)
    for place in range(digits):
        table[:, digits - place] = np.arange(count, dtype=np.uint32) // 10**place % 10 + ord("0")
    return table.view(f"S{1 + digits}").ravel()


def interleave(*fields: bytes | Texts) -> bytes:
    """Join the fields element by element. Plain bytes repeat for every element."""
    table = np.empty(np.broadcast(*fields).size, [("", np.asarray(field).dtype) for field in fields])
    for name, field in zip(table.dtype.names or (), fields, strict=True):
        table[name] = field
    return table.tobytes().replace(b"\0", b"")
