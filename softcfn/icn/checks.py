"""How a function did on each space that it was checked on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from softcfn.icn.data import shown
from softcfn.icn.spaces import Rows, Space


@dataclass(frozen=True)
class Counterexample:
    """A row on which the function and the predicate disagree."""

    values: list[Any]
    domain: list[Any] | range
    parameter: Any = field(compare=False)
    is_solution: bool
    cost: int

    def __str__(self) -> str:
        given = "" if self.parameter is None else f" with p={shown(self.parameter)}"
        return f"{self.values}{given} is {'a' if self.is_solution else 'no'} solution but costs {self.cost}"


@dataclass(frozen=True)
class Check:
    """The result on one space. ``table`` lists (true cost, predicted cost, number of rows)."""

    space: str
    n: int
    exact_labels: bool
    table: tuple[tuple[int, int, int], ...]
    counterexample: Counterexample | None

    @classmethod
    def of(cls, space: Space, predicted: Rows) -> "Check":
        instance, width = space.instance, int(space.costs.max()) + 1
        cells, counts = np.unique(predicted * width + space.costs, return_counts=True)
        table = tuple(
            (cell % width, cell // width, count) for cell, count in zip(cells.tolist(), counts.tolist(), strict=True)
        )
        example, domain = None, instance.domain
        if len(wrong := wrong_rows(space, predicted)):
            i = wrong[0]
            whole = (
                domain.codes if isinstance(domain.codes, range) and not domain.labels else domain.decode(domain.codes)
            )
            values = domain.decode(space.rows[i].tolist())
            example = Counterexample(values, whole, instance.parameter, bool(space.costs[i] == 0), int(predicted[i]))
        return cls(str(instance), instance.n, space.exact, table, example)

    @property
    def rows(self) -> int:
        return sum(count for _, _, count in self.table)

    @property
    def total_error(self) -> int:
        return sum(abs(true - predicted) * count for true, predicted, count in self.table)

    @property
    def error(self) -> float:
        """The mean absolute error."""
        return self.total_error / self.rows

    @property
    def disagreements(self) -> int:
        """The number of rows where the function and the predicate disagree about being a solution."""
        return sum(count for true, predicted, count in self.table if (true == 0) != (predicted == 0))

    @property
    def shortfall(self) -> float:
        """From 0 to 1, how far the costs of damaged rows fall below half their labels, which are upper bounds."""
        damaged = [(max(1 - 2 * predicted / true, 0), count) for true, predicted, count in self.table if true > 1]
        return sum(short * count for short, count in damaged) / max(sum(count for _, count in damaged), 1)


def wrong_rows(space: Space, predicted: Rows) -> Any:
    return np.flatnonzero((space.costs == 0) != (predicted == 0))


def mean_error(checks: Sequence[Check]) -> float | None:
    """Over the spaces with exact labels, if there are any."""
    checks = [check for check in checks if check.exact_labels] or checks
    return sum(check.error for check in checks) / len(checks) if checks else None


def first_counterexample(checks: Sequence[Check]) -> Counterexample | None:
    return next((check.counterexample for check in checks if check.counterexample), None)
