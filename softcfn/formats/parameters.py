"""The parameters of a function given by a keyword, which .wcsp and .cfn files list in the same order."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from softcfn.expressions import Expr
from softcfn.formats.source import FormatError, shown
from softcfn.gates.kinds import EXACT, Ints


class Parameters(ABC):
    """Reads the next parameter. A ``tag`` is its name in a .cfn file; within a list it is empty."""

    def __init__(self, x: Expr, sizes: Ints) -> None:
        self.x, self.sizes = x, sizes

    @abstractmethod
    def error(self, message: str) -> FormatError:
        """An error at the parameter read last."""

    @abstractmethod
    def word(self, tag: str) -> str: ...

    @abstractmethod
    def integer(self, tag: str) -> int: ...

    @abstractmethod
    def signed_cost(self, tag: str = "") -> float:
        """A cost to minimise, or a reward if it is negative."""

    @abstractmethod
    def variable(self) -> int: ...

    @abstractmethod
    def entries(self, tag: str, count: int | None = None, *, grouped: bool = False) -> Iterator[None]:
        """Step through a list, whose length may be known. An entry of several numbers is ``grouped``."""

    @abstractmethod
    def has_more(self, tag: str) -> bool:
        """Whether this optional parameter follows."""

    @abstractmethod
    def two_lists(self) -> tuple[list[int], list[int]]:
        """The variables that ssame compares."""

    def number(self, tag: str = "", least: float = 1 - EXACT, most: float = EXACT - 1) -> int:
        if not least <= (value := self.integer(tag)) <= most:
            raise self.error(f"expected a whole number from {least:,.0f} to {most:,.0f}, but found {value}")
        return value

    def cost(self, tag: str = "") -> float:
        if (cost := self.signed_cost(tag)) < 0:
            raise self.error("this function cannot be a reward: this cost must have the other sign")
        return cost

    def finite_cost(self, tag: str = "") -> float:
        if not (cost := self.cost(tag)) < EXACT:
            raise self.error("this cost must be below 2**53; the file's bound also forbids")
        return cost

    def values(self, tag: str = "values") -> Ints:
        """A set of values, in order."""
        return np.array(sorted({self.number() for _ in self.entries(tag)}), np.int64)

    def by_name(self, scope: Ints, values: Ints) -> tuple[Expr, Ints]:
        """These variables and values as numbers that are equal where the names of the values are."""
        return self.x[scope], values

    def metric(self, *known: str) -> str:
        if (word := self.word("metric")) not in known:
            raise self.error(f"the violation measure {shown(word)} is not supported here; use {' or '.join(known)}")
        return word

    def no_solver_state(self, lists: tuple[str, ...], costs: tuple[str, ...] = ()) -> None:
        """Pass over what toulbar2 adds when it saves a function, which is empty unless it had begun to solve."""
        for tag in lists + costs:
            if self.has_more(tag) and (self.signed_cost(tag) if tag in costs else any(True for _ in self.entries(tag))):
                raise self.error(f"the parameter {tag!r}, which holds the state of a solver, is not supported")
