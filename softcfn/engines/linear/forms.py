"""Vectors of linear forms, in which the encodings are written."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from softcfn.gates.kinds import Ints


class Entries(NamedTuple):
    """Adds ``weights[i] * literals[i]`` to form ``owners[i]``. Weights may be one number."""

    owners: Ints
    literals: Ints
    weights: Any


class Forms:
    """``count`` linear forms over literals. Numbers and arrays act on them form by form."""

    __array_ufunc__ = None  # so that an array on the left defers to this class

    def __init__(self, count: int, entries: tuple[Entries, ...] = (), constant: Any = 0.0) -> None:
        self.count, self.entries, self.constant = count, entries, constant

    def __add__(self, other: Any) -> Forms:
        if isinstance(other, Forms):
            return Forms(self.count, self.entries + other.entries, self.constant + other.constant)
        return Forms(self.count, self.entries, self.constant + other)

    def __mul__(self, factor: Any) -> Forms:
        each = isinstance(factor, np.ndarray)
        entries = (old._replace(weights=old.weights * (factor[old.owners] if each else factor)) for old in self.entries)
        return Forms(self.count, tuple(entries), self.constant * factor)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Forms:
        return self + other * -1.0

    def __rsub__(self, other: Any) -> Forms:
        return self * -1.0 + other

    def __ge__(self, other: Any) -> Rows:
        return Rows(self - other, np.inf)

    def __le__(self, other: Any) -> Rows:
        return Rows(other - self, np.inf)

    def equals(self, other: Any) -> Rows:
        return Rows(self - other, 0.0)


class Rows(NamedTuple):
    """``0 <= forms <= upper``."""

    forms: Forms
    upper: float


def each(literals: Ints) -> Forms:
    """One form per literal."""
    return Forms(len(literals), (Entries(np.arange(len(literals)), literals, 1.0),))


def totals(count: int, owners: Ints, literals: Ints, weights: Any = 1.0) -> Forms:
    """``count`` weighted sums, each of the literals that it owns."""
    return Forms(count, (Entries(owners, literals, weights),))
