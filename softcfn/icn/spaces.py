"""A concept, which tells solutions from the rest, and a space of rows labelled with Hamming costs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.budget import current
from softcfn._support.calling import verdicts
from softcfn._support.errors import ModelError
from softcfn._support.hamming_grid import hamming_grid
from softcfn._support.progress import tracked
from softcfn.expressions import as_array
from softcfn.icn.data import read_data, shown
from softcfn.icn.domain import Domain, whole_number
from softcfn.icn.setting import Setting

Rows = NDArray[np.int64]
MAX_COMPLETE_ROWS = 2_000_000
MAX_VARIABLES = 300
MAX_VALUE = 10**7  # keeps the search's own sums and products within 64 bits
_BATCH = 4_096


class TooLargeToLearnError(ModelError):
    """A space has too many variables, or values that are too large."""


class NothingToLearnError(ModelError):
    """A space has no solution, or nothing else."""


def budgeted_verdicts(predicate: Callable[..., Any], values: NDArray[Any], parameter: Any) -> NDArray[np.bool_]:
    """``verdicts``, with a look at the current budget before each call, since a predicate may be slow."""
    budget = current()

    def checked(*arguments: Any) -> Any:
        budget.check()
        return predicate(*arguments)

    return verdicts(checked if budget.is_timed or budget.is_stoppable else predicate, values, parameter)


@dataclass(frozen=True)
class RowsPredicate:
    """A predicate that judges a whole 2-D array of codes at once: ``function(rows, domain, parameter)``."""

    function: Callable[[Rows, Domain, Any], NDArray[np.bool_]]


@dataclass(frozen=True)
class Instance:
    """A number of variables, their domain and the parameter."""

    n: int
    domain: Domain
    parameter: Any = None

    @classmethod
    def of(cls, n: Any, domain: Any, parameter: Any = None, *, ordered: bool | None = None) -> "Instance":
        """Check what a user passes."""
        size = whole_number(n)
        if size is None or not 1 <= size <= MAX_VARIABLES:
            raise ModelError(
                f"n must be a whole number from 1 to {MAX_VARIABLES}; got {n!r}. "
                "A function learned on a few variables applies to any number of them"
            )
        instance = cls(size, Domain.of(domain, ordered=ordered), parameter)
        setting = instance.setting
        if max(-setting.low, setting.high, abs(setting.parameter or 0)) > MAX_VALUE:
            raise TooLargeToLearnError(
                f"values and parameters past {MAX_VALUE:,} are too large to learn on; use smaller ones"
            )
        return instance

    @cached_property
    def setting(self) -> Setting:
        code, data = self.domain.parameter_code(self.parameter), {}
        with suppress(ModelError):  # any other object is for the predicate alone
            data = {} if code is not None else read_data(self.parameter, self.domain)
        return Setting(self.n, self.domain.codes, code, data)

    @property
    def size(self) -> int:
        return int(len(self.domain) ** self.n)

    def __str__(self) -> str:
        return f"n={self.n}, domain {self.domain}" + ("" if self.parameter is None else f", p={shown(self.parameter)}")


@dataclass(frozen=True)
class Concept:
    """A predicate on one instance."""

    predicate: Callable[..., Any] | RowsPredicate
    instance: Instance

    def at(self, **changes: Any) -> "Concept":
        return Concept(self.predicate, replace(self.instance, **changes))

    def holds(self, rows: Rows) -> NDArray[np.bool_]:
        domain, parameter = self.instance.domain, self.instance.parameter
        if isinstance(self.predicate, RowsPredicate):
            current().check()
            return self.predicate.function(rows, domain, parameter) if len(rows) else np.zeros(0, dtype=bool)
        return budgeted_verdicts(self.predicate, domain.values_of(rows), parameter)


@dataclass(frozen=True, eq=False)
class Space:
    """Rows of codes and their Hamming costs. Where ``exact`` is false, the positive costs are upper bounds."""

    instance: Instance
    rows: Rows
    costs: Rows
    exact: bool = True
    long: bool = False  # whether its rows are too long to search on, and only check the finalists

    @classmethod
    def from_rows(
        cls, rows: Any, costs: Any, domain: Any, parameter: Any = None, *, ordered: bool | None = None
    ) -> "Space":
        """A user's own labelled rows: cost 0 for a solution, else a positive whole number."""
        domain = Domain.of(domain, ordered=ordered)
        codes, labels = domain.encode(rows), as_array(costs, "the costs")
        if codes.ndim != 2 or labels.shape != codes.shape[:1]:
            raise ModelError(f"need a 2-D array of rows and one cost per row; got shapes {codes.shape}, {labels.shape}")
        if (
            labels.dtype.kind not in "iuf"
            or not ((labels >= 0) & (labels <= MAX_VALUE) & (labels == labels // 1)).all()
        ):
            raise ModelError("costs must be whole numbers: 0 for a solution, and positive for any other row")
        if (outside := domain.outsiders(codes)).size:
            raise ModelError(f"the rows hold {outside[0]}, which is outside the domain {domain}")
        instance = Instance.of(codes.shape[1], domain, parameter)
        require_both(labels == 0, instance, "among the given rows")
        return cls(instance, codes, labels.astype(np.int64))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def weight(self) -> float:
        """How much an error here counts. Estimates count for less, the more so as they are large and so loose."""
        return 1.0 if self.exact else 0.3 / max(float(self.costs.mean()), 1.0) ** 2

    def select(self, indices: NDArray[Any]) -> "Space":
        return replace(self, rows=self.rows[indices], costs=self.costs[indices])


def require_both(solutions: NDArray[np.bool_], instance: Instance, where: str) -> None:
    if not solutions.any():
        raise NothingToLearnError(f"there is no solution {where} ({instance}), so no distance to learn")
    if solutions.all():
        raise NothingToLearnError(f"there is no non-solution {where} ({instance}): the predicate always holds")


def enumerated(concept: Concept) -> Space:
    """Every row of the instance, with its exact Hamming cost."""
    instance = concept.instance
    n, d = instance.n, len(instance.domain)
    if instance.size > MAX_COMPLETE_ROWS or n > 32:
        raise ModelError(
            f"the space of {d}**{n} rows is too large to enumerate; the limit is {MAX_COMPLETE_ROWS:,}. "
            "Learn on fewer variables, or pass samples="
        )
    rows = instance.domain.at(np.indices((d,) * n).reshape(n, -1).T)
    batches = tracked(range(0, len(rows), _BATCH), "labelling rows")
    solutions = np.concatenate([concept.holds(rows[start : start + _BATCH]) for start in batches])
    require_both(solutions, instance, "in the whole space")
    return Space(instance, rows, hamming_grid(solutions.reshape((d,) * n)).ravel())


def complete_space(predicate: Callable[..., Any], n: int, domain: Any, parameter: Any = None) -> Space:
    """Every row of ``n`` values, with its exact Hamming cost."""
    return enumerated(Concept(predicate, Instance.of(n, domain, parameter)))
