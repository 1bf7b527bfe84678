"""Numbers and sums as text, shared by the display and the file writers."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray


def number(value: float) -> str:
    """The shortest text that reads back as exactly `value`."""
    return repr(float(value) + 0.0).removesuffix(".0")


def numbers(values: NDArray[np.float64], template: str = "{}") -> NDArray[np.object_]:
    """Each of `values` set in `template`. Programs repeat a few values, so each distinct one is formatted once."""
    distinct = np.unique(values)
    return strings(template.format(number(value)) for value in distinct.tolist())[np.searchsorted(distinct, values)]


def strings(items: Iterable[str]) -> NDArray[np.object_]:
    return np.array(list(items), dtype=object)


def interleave(*fields: str | NDArray[Any]) -> str:
    """Join the fields element by element. A plain string repeats for every element."""
    table = np.empty((np.broadcast(*fields).size, len(fields)), dtype=object)
    for position, field in enumerate(fields):
        table[:, position] = field
    return "".join(table.ravel().tolist())
