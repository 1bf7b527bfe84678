"""Domains of integers or of unordered labels, and the integer codes that operations see."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, LabelSet, as_array
from softcfn.expressions.label_sets import plain
from softcfn.model.builder import Builder

MAX_LISTED = 1_000_000  # members of a range that is read as labels


def whole_number(value: Any) -> int | None:
    """``value`` as an int if it is a whole number, else None."""
    number: Any = value
    return int(number) if isinstance(value, Real | np.bool_) and abs(number) < np.inf and number % 1 == 0 else None


def plain_rows(values: Any) -> Any:
    """Rows that may be or hold tensors or data frames, as arrays and lists."""
    if hasattr(values, "__array__"):
        return as_array(values, "an array of values")
    if isinstance(values, list) and values and (isinstance(values[0], list) or hasattr(values[0], "__array__")):
        return [plain(plain_rows(part)) for part in values]
    return values


@dataclass(frozen=True)
class Domain:
    """Sorted integer codes. An integer is its own code; a label's code is its place in ``labels``."""

    codes: Sequence[int]
    labels: tuple[Hashable, ...] | None = None
    boolean: bool = field(default=False, compare=False)  # the codes 0 and 1 reach a predicate as False and True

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
        values = LabelSet.of(values).labels if isinstance(values, Mapping) else plain_rows(values)
        members = tuple(dict.fromkeys(map(plain, sorted(values, key=repr) if isinstance(values, set) else values)))
        if not members:
            raise ModelError("the domain is empty")
        numbers = sorted(number for number in map(whole_number, members) if number is not None)
        if len(numbers) == len(members) and ordered is not False:
            unbroken = numbers[-1] - numbers[0] + 1 == len(numbers)
            boolean = list(map(type, members)) == [bool, bool]
            return cls(range(numbers[0], numbers[-1] + 1) if unbroken else tuple(numbers), boolean=boolean)
        if ordered:
            raise ModelError(f"an ordered domain must hold whole numbers; got {members[:5]!r}")
        return cls(range(len(members)), members)

    @property
    def is_closed(self) -> bool:
        """Whether no other value can be invented, as with labels and truth values."""
        return self.labels is not None or self.boolean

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
        """What a predicate is given for these codes."""
        if self.labels is not None:
            return LabelSet(self.labels).array[codes]
        return codes.astype(bool) if self.boolean else codes

    def model(self, n: int) -> tuple[Builder, Expr]:
        """A new model with one row of variables, which range over the codes."""
        model = Builder()
        if self.boolean:
            return model, model.bools(n, name="x")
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
        values = plain_rows(values)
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
