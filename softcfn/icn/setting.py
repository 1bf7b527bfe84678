"""What an operation may know besides the values: their number, their domain and the parameter."""

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError

MAX_LISTED_VALUES = 2_000

PART = r"p\[(?:-?[0-9]+|'.*'|\".*\")\]"  # the name of a part of the data, such as p[0] or p['room']

BASES: dict[str, Callable[[int, int], int]] = {
    "": lambda n, p: 0,
    "p": lambda n, p: p,
    "n": lambda n, p: n,
    "n//2": lambda n, p: n // 2,
    "(n+1)//2": lambda n, p: (n + 1) // 2,
    "n-p": lambda n, p: n - p,
    "n*p": lambda n, p: n * p,
    "-p": lambda n, p: -p,
}
_BASE = "|".join(re.escape(base) for base in BASES if base) + r"|-?[1-9][0-9]{0,8}\*n"
_QUANTITY = re.compile(f"({_BASE})([+-][0-9]{{1,15}})?")


@functools.lru_cache(maxsize=4096)
def _parsed(text: str) -> tuple[str, int, str | None] | None:
    """A quantity's base, its offset, and the part of the data that stands in the place of p."""
    part = re.search(PART, text)
    match = _QUANTITY.fullmatch(text.replace(part[0], "p") if part else text)
    return match and (match[1], int(match[2] or 0), part and part[0])


def quantity(base: str, offset: int) -> int | str:
    """A number that may follow the setting, such as ``3``, ``"p"`` or ``"2*n-1"``."""
    return (f"{base}{offset:+d}" if offset else base) if base else int(offset)


def is_quantity(value: object) -> bool:
    return type(value) is int or (isinstance(value, str) and _parsed(value) is not None)


def part_in(value: object) -> str | None:
    """The part of the data that a quantity such as ``"p[1]+1"`` refers to."""
    parsed = _parsed(value) if isinstance(value, str) else None
    return parsed[2] if parsed else None


@dataclass(frozen=True)
class Setting:
    """``n`` variables over a sorted domain, and a parameter. Reading a part that is not known raises."""

    n: int
    domain: Sequence[int] | None
    parameter: int | None = None
    data: Mapping[str, Any] = field(default_factory=dict, compare=False)  # the parts of a parameter that is data
    # For an aggregation that ``uses_reach``: its input on the rows of ``level_rows``.
    reach: Any = field(default=None, compare=False)

    @property
    def p(self) -> int:
        if self.parameter is None:
            raise ModelError("this cost function uses a parameter: pass parameter=")
        return self.parameter

    @property
    def low(self) -> int:
        return self._known_domain()[0]

    @property
    def high(self) -> int:
        return self._known_domain()[-1]

    @property
    def d(self) -> int:
        return len(self._known_domain())

    @property
    def values(self) -> NDArray[np.int64]:
        if self.d > MAX_LISTED_VALUES:
            raise ModelError(
                f"this cost function goes through every value of the domain, which has {self.d:,}; "
                f"the limit is {MAX_LISTED_VALUES:,}"
            )
        return np.array(self.domain)

    @property
    def narrow(self) -> bool:
        """Whether going through the domain's range is about as cheap as going through pairs of positions."""
        return self.domain is not None and self.high - self.low < min(4 * self.n, MAX_LISTED_VALUES)

    def resolve(self, number: int | str) -> int:
        """The value of a quantity."""
        parsed = _parsed(number) if isinstance(number, str) else None
        if parsed is None:
            return int(number)
        base, offset, part = parsed
        if base not in BASES:
            return int(base[:-2]) * self.n + offset
        p = self._part(part, "a single value") if part else self.p if "p" in base else 0
        return BASES[base](self.n, p) + offset

    def array(self, name: str) -> NDArray[np.int64]:
        """A part of the data that is an array."""
        return self._part(name, "an array")

    def _part(self, name: str, wanted: str) -> Any:
        if name not in self.data:
            given = f"it has {', '.join(self.data)}" if self.data else "pass parameter="
            raise ModelError(f"this cost function uses {name}, which the parameter lacks: {given}")
        if isinstance(self.data[name], np.ndarray) != (wanted == "an array"):
            raise ModelError(f"this cost function needs {name} to be {wanted}")
        return self.data[name]

    def _known_domain(self) -> Sequence[int]:
        if self.domain is None:
            raise ModelError(
                "this cost function depends on the domain, and the values are not from one that it knows: pass domain="
            )
        return self.domain
