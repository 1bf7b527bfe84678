"""How a solution reports a broken rule."""

import math
from typing import NamedTuple

from softcfn.expressions.data import subscript


class Violation(NamedTuple):
    """A broken element of a rule. For a prefix rule the index starts with the prefix's last position."""

    name: str
    index: tuple[int, ...]  # type: ignore[assignment]
    d: float
    penalty: float  # inf for a hard rule
    paid: float  # penalty * d
    priority: int = 0

    @property
    def hard(self) -> bool:
        """Whether the element had to hold."""
        return self.penalty == math.inf

    def __str__(self) -> str:
        cost = "hard" if self.hard else f"d = {self.d:g}, paid {self.paid:g}"
        return f"{self.name}{subscript(self.index)}: {cost}"
