"""The runs of a comparison, and the forms that they are shown and saved in."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from os import PathLike
from typing import Any

from ilp.files import atomic_write
from softcfn._support.reports import Block, Report, Table
from softcfn.inference.comparison.run import Run

_FORMULA_STARTS = ("=", "+", "-", "@")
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

        return plot(self.runs, self.maximizing, path, ax)

    def blocks(self) -> Iterator[Block]:
        columns = [column for column in COLUMNS if column != "measure" or any(run.measure for run in self.runs)]
        rows = [[_rounded(column, getattr(run, column)) for column in columns] for run in self.runs]
        yield Table([_TITLES.get(column, column) for column in columns], rows, limit=None)
        yield "Interrupted before all the runs had ended." if self.interrupted else ""


def _rounded(column: str, value: Any) -> Any:
    if value is None or column not in _MEASURED:
        return value
    return round(100 * value, 2) if column == "gap" else float(f"{value:.3g}")


def _inert(value: Any) -> Any:
    return "'" + value if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
