"""Reports, progress and JSON. Colour and progress appear on a terminal only."""

import contextlib
import json
import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ilp.files import atomic_write
from softcfn._support.reports import Block, Table, as_text, printable, shown


def show(blocks: Iterable[Block]) -> None:
    if not sys.stdout.isatty():
        print(as_text(blocks))
        return
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    after_table = False
    for place, block in enumerate(shown(blocks)):
        if not isinstance(block, Table):
            console.print("\n" * after_table + printable(block), style="" if place else "bold")
            after_table = False
            continue
        after_table = True
        for part in _narrowed(block, console.width):
            header, rule, *rows = as_text([part]).split("\n")
            for text, style in ((f"\n{header}", "bold cyan"), (rule, "dim"), ("\n".join(rows), "")):
                console.print(text, style=style, soft_wrap=True)


def _narrowed(table: Table, width: int) -> Iterator[Table]:
    """The table in parts that fit the width if they can. Each repeats the first column."""
    widths, start = [2 + size for size in table.widths()], 1
    if sum(widths) <= width or len(widths) < 3:
        yield table
        return
    for stop in range(2, len(widths) + 1):
        if stop == len(widths) or widths[0] + sum(widths[start : stop + 1]) > width:
            header, *rows = ((row[0], *row[start:stop]) for row in (table.header, *table.rows))
            yield table._replace(header=header, rows=rows)
            start = stop


@contextlib.contextmanager
def progress(stage: str) -> Iterator[None]:
    """A spinner and a clock on standard error."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.add_task(printable(stage), total=None)
        yield


def _strict(value: Any) -> Any:
    """``value`` in JSON's own types, with null for what is infinite."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "biuU" else _strict(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _strict(part) for key, part in value.items()}
    if hasattr(value, "_asdict"):
        return _strict(value._asdict())
    if isinstance(value, list | tuple):
        return [_strict(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_json(record: Mapping[str, Any]) -> None:
    print(json.dumps(_strict(record), allow_nan=False))


def new_axes() -> Any:
    """Axes that need no display."""
    from matplotlib.figure import Figure

    return Figure(figsize=(7, 5), layout="constrained").subplots()


def save_figure(figure: Any, path: Path) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower())
