"""Domains of integers or of unordered labels, and the integer codes that operations see."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, LabelSet
from softcfn.inference.model import Model

MAX_LISTED = 1_000_000  # members of a range that is read as labels


def whole_number(value: Any) -> int | None:
    """``value`` as an int if it is a whole number, else None."""
    number: Any = value
    return int(number) if isinstance(value, Real | np.bool_) and abs(number) < np.inf and number % 1 == 0 else None


def plain(value: Any) -> Any:
    """A NumPy scalar as the Python value that it holds."""
    return value.item() if isinstance(value, np.generic) else value


@dataclass(frozen=True)
class Domain:
    """Sorted integer codes. An integer is its own code; a label's code is its place in ``labels``."""

    codes: Sequence[int]
    labels: tuple[Hashable, ...] | None = None

    @classmethod
    def of(cls, values: Any, *, ordered: bool | None = None) -> "Domain":
        """Read what a user passes as ``domain=``. Anything but whole numbers makes unordered labels."""
        if isinstance(values, Domain):
            return values
        if isinstance(values, range) and values and ordered is not False:
            return cls(values if values.step > 0 else values[::-1])
        if isinstance(values, range) and len(values) > MAX_LISTED:
            raise ModelError(f"{len(values):,} values are too many to read as labels; the limit is {MAX_LISTED:,}")
        if not isinstance(values, Iterable):
            raise ModelError(f"domain must list the values, such as range(1, 6) or ['B', 'I', 'O']; got {values!r}")
        members = tuple(dict.fromkeys(map(plain, sorted(values, key=repr) if isinstance(values, set) else values)))
        if not members:
            raise ModelError("the domain is empty")
        numbers = sorted(number for number in map(whole_number, members) if number is not None)
        if len(numbers) == len(members) and ordered is not False:
            unbroken = numbers[-1] - numbers[0] + 1 == len(numbers)
            return cls(range(numbers[0], numbers[-1] + 1) if unbroken else tuple(numbers))
        if ordered:
            raise ModelError(f"an ordered domain must hold whole numbers; got {members[:5]!r}")
        return cls(range(len(members)), members)

    def __len__(self) -> int:
        return len(self.codes)

    def __str__(self) -> str:
        if self.labels is None and isinstance(self.codes, range) and self.codes.step == 1:
            return f"{self.codes[0]}..{self.codes[-1]}"
        return "{" + ", ".join(map(str, self.decode(self.codes[:8]))) + (", ...}" if len(self) > 8 else "}")

    def at(self, places: NDArray[np.int64]) -> NDArray[np.int64]:
        """The codes at these places in the domain."""
        if isinstance(self.codes, range):
            return self.codes.start + self.codes.step * places
        return np.array(self.codes)[places]

    def decode(self, codes: Iterable[int]) -> list[Any]:
        return list(codes) if self.labels is None else [self.labels[code] for code in codes]

    def values_of(self, codes: NDArray[np.int64]) -> NDArray[Any]:
        return codes if self.labels is None else LabelSet(self.labels).array[codes]

    def model(self, n: int) -> tuple[Model, Expr]:
        """A new model with one row of variables, whose own values are the codes."""
        model = Model()
        if self.labels is not None:
            return model, model.labels(n, list(self.labels), name="x")
        return model, model.ints(n, self.codes[0], self.codes[-1], name="x")

    def outsiders(self, codes: NDArray[Any]) -> NDArray[Any]:
        """Those of the codes that the domain lacks."""
        if not isinstance(self.codes, range):
            return codes[~np.isin(codes, self.codes)]
        outside = (codes < self.codes[0]) | (codes > self.codes[-1])
        if self.codes.step > 1:
            outside |= codes % self.codes.step != self.codes.start % self.codes.step
        return codes[outside]

    def encode(self, values: Any) -> NDArray[Any]:
        """The codes of an array of values. Integers too large for 64 bits stay Python integers."""
        try:
            array = np.asarray(values, dtype=None if self.labels is None else object)
        except ValueError as error:
            raise ModelError("the rows must all have the same length") from error
        if array.dtype.kind in "bi":
            return array.astype(np.int64, copy=False)
        flat = np.asarray(values, dtype=object).ravel().tolist()
        if self.labels is None:
            codes, wanted = [whole_number(value) for value in flat], "whole numbers"
        else:
            places = {label: code for code, label in enumerate(self.labels)}
            codes, wanted = [places.get(v) if isinstance(v, Hashable) else None for v in flat], f"among {self}"
        if None in codes:
            raise ModelError(f"the values must be {wanted}; got {flat[codes.index(None)]!r}")
        fits = all(abs(code or 0) < 2**63 for code in codes)
        return np.array(codes, dtype=np.int64 if fits else object).reshape(array.shape)

    def parameter_code(self, parameter: Any) -> int | None:
        """The parameter as operations see it: a label's code, a whole number, or None if it is neither."""
        if self.labels is not None and whole_number(parameter) is None:
            return self.labels.index(parameter) if self.is_label(parameter) else None
        return whole_number(parameter)

    def is_label(self, parameter: Any) -> bool:
        """Whether the parameter names a label. A whole number is always read as a number."""
        named = self.labels is not None and isinstance(parameter, Hashable) and parameter in self.labels
        return named and parameter is not None and whole_number(parameter) is None
