"""What an operation may know besides the values: their number, their domain and the parameter."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError

MAX_LISTED_VALUES = 2_000

BASES: dict[str, Callable[["Setting"], int]] = {
    "": lambda s: 0,
    "p": lambda s: s.p,
    "n": lambda s: s.n,
    "n//2": lambda s: s.n // 2,
    "(n+1)//2": lambda s: (s.n + 1) // 2,
    "n-p": lambda s: s.n - s.p,
    "n*p": lambda s: s.n * s.p,
}
_BASE = "|".join(re.escape(base) for base in BASES if base) + r"|-?[1-9][0-9]{0,8}\*n"
_QUANTITY = re.compile(f"({_BASE})([+-][0-9]{{1,15}})?")


def quantity(base: str, offset: int) -> int | str:
    """A number that may follow the setting, such as ``3``, ``"p"`` or ``"2*n-1"``."""
    return (f"{base}{offset:+d}" if offset else base) if base else int(offset)


def is_quantity(value: object) -> bool:
    return type(value) is int or (isinstance(value, str) and _QUANTITY.fullmatch(value) is not None)


@dataclass(frozen=True)
class Setting:
    """``n`` variables over a sorted domain, and a parameter. Reading a part that is not known raises."""

    n: int
    domain: Sequence[int] | None
    parameter: int | None = None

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
        match = _QUANTITY.fullmatch(number) if isinstance(number, str) else None
        if match is None:
            return int(number)
        base = BASES[match[1]](self) if match[1] in BASES else int(match[1][:-2]) * self.n
        return base + int(match[2] or 0)

    def _known_domain(self) -> Sequence[int]:
        if self.domain is None:
            raise ModelError(
                "this cost function depends on the domain, and the values are not from one that it knows: pass domain="
            )
        return self.domain
