"""The runs of a comparison, and the forms that they are shown and saved in."""

from __future__ import annotations

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any

from ilp.files import atomic_write
from softcfn._support.reports import Block, Report, Table
from softcfn.inference.solution import Solution

_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Run:
    """One solve. A field is None where it does not apply; times are in seconds from the start of that solve."""

    solver: str
    measure: str
    seed: int
    status: str  # a solution's status, or "refused"
    objective: float | None = None  # None unless the hard rules hold
    bound: float | None = None
    gap: float | None = None
    violations: int | None = None  # broken elements of soft rules
    hard_violations: int | None = None
    time_to_first: float | None = None
    time_to_best: float | None = None
    seconds: float | None = None
    note: str = ""  # the route, or why the engine refused
    solution: Solution | None = field(default=None, repr=False)

    @classmethod
    def of(cls, solver: str, measure: str, seed: int, solution: Solution) -> Run:
        trace, found = solution.trace, solution.assignment is not None
        hard = sum(violation.hard for violation in solution.violations)
        return cls(
            *(solver, measure, seed, solution.status.value),
            objective=solution.objective if solution.feasible else None,
            bound=_finite(solution.bound),
            gap=_finite(solution.gap),
            violations=len(solution.violations) - hard if found else None,
            hard_violations=hard if found else None,
            time_to_first=trace[0][0] if trace else None,
            time_to_best=trace[-1][0] if trace else None,
            seconds=solution.seconds,
            note=solution.route,
            solution=solution,
        )


COLUMNS = tuple(column.name for column in fields(Run) if column.repr)
_MEASURED = {"gap": "gap (%)", "time_to_first": "first (s)", "time_to_best": "best (s)", "seconds": "total (s)"}
_TITLES = {"hard_violations": "hard", **_MEASURED}


class Comparison(Report, Sequence[Run]):
    """A sequence of runs that prints as a table."""

    def __init__(self, runs: Iterable[Run], maximizing: bool, interrupted: bool = False) -> None:
        self.runs, self.maximizing, self.interrupted = list(runs), maximizing, interrupted

    def __getitem__(self, index: Any) -> Any:
        return self.runs[index]

    def __len__(self) -> int:
        return len(self.runs)

    @property
    def best(self) -> Run | None:
        """The run with the best solution, and among equals the one that reached it first."""
        ranks = [(run.solution.costs, run.time_to_best, place) for place, run in enumerate(self.runs) if run.solution]
        return self.runs[min(ranks)[-1]] if ranks else None

    def records(self) -> list[dict[str, Any]]:
        """One dictionary per run."""
        return [{column: getattr(run, column) for column in COLUMNS} for run in self.runs]

    def to_frame(self) -> Any:
        """The runs as a pandas data frame."""
        import pandas

        return pandas.DataFrame(self.records(), columns=COLUMNS)

    def to_csv(self, path: str | PathLike[str] | None = None) -> str:
        """The runs as CSV, also saved if a path is given. Text that looks like a formula gets an apostrophe."""
        text = io.StringIO()
        rows = [[_inert(value) for value in record.values()] for record in self.records()]
        csv.writer(text).writerows([COLUMNS, *rows])
        if path is not None:
            with atomic_write(path) as file:
                file.write(text.getvalue().encode())
        return text.getvalue()

    def plot(self, path: str | PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Draw each run's best objective against time, on ``ax`` if given. Returns the axes; saves to ``path``."""
        from softcfn.inference.comparison.plot import plot

        return plot(self, path, ax)

    def blocks(self) -> Iterator[Block]:
        columns = [column for column in COLUMNS if column != "measure" or any(run.measure for run in self.runs)]
        rows = [[_rounded(column, getattr(run, column)) for column in columns] for run in self.runs]
        yield Table([_TITLES.get(column, column) for column in columns], rows, limit=None)
        yield "Interrupted before all the runs had ended." if self.interrupted else ""


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _rounded(column: str, value: Any) -> Any:
    if value is None or column not in _MEASURED:
        return value
    return round(100 * value, 2) if column == "gap" else float(f"{value:.3g}")


def _inert(value: Any) -> Any:
    return "'" + value if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
