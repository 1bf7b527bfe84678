"""Matplotlib pictures. Users' text is never read as a formula."""

import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.patches import Rectangle

from softcfn._support.reports import printable

_LINE_WIDTH = 84  # characters
_POINTS = 10
_CHARACTER = 0.602 * _POINTS / 72  # inches, in the monospace font
_ROW = 1.55 * _POINTS / 72


def bars(amounts: Sequence[tuple[str, float]], title: str, ax: Any = None) -> Any:
    """What rules paid, from the top down. Rewards point left."""
    if ax is None:
        ax = plt.subplots(figsize=(7, 1.2 + 0.3 * len(amounts)), layout="constrained")[1]
    values = [value for _, value in amounts]
    finite = [value if abs(value) < float("inf") else 0 for value in values]
    drawn = ax.barh(range(len(values)), finite, color=["#d62728" if value > 0 else "#59a14f" for value in values])
    ax.bar_label(drawn, [f"{value:g}" for value in values], padding=3)
    names = ["\n".join(textwrap.wrap(printable(name), 36, max_lines=2, placeholder="...")) for name, _ in amounts]
    ax.set_yticks(range(len(names)), names, parse_math=False)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.invert_yaxis()
    ax.margins(x=0.15)
    ax.set(xlabel="paid", title=title)
    ax.spines[["top", "right", "left"]].set_visible(False)
    return ax.figure


def marked_boxes(lines_of: Callable[[int], Iterable[Any]], legend: Sequence[str], red: str, ax: Any = None) -> Any:
    """A sequence's columns as boxes, on a grid of characters, above the lines of its legend."""
    lines = list(lines_of(_LINE_WIDTH))
    step = 4.3 if any(column.gold for line in lines for column, _ in line) else 3.5
    width = max([10, *(sum(size + 2 for _, size in line) for line in lines), *map(len, legend)]) + 1
    height = step * len(lines) + len(legend) + 0.8
    if ax is None:
        ax = plt.figure(figsize=(width * _CHARACTER, height * _ROW)).add_axes((0, 0, 1, 1))
    inches = ax.get_position().size * ax.figure.get_size_inches()
    points = _POINTS * min(inches[0] / (width * _CHARACTER), inches[1] / (height * _ROW))
    font = {"family": "monospace", "fontsize": points, "parse_math": False, "va": "center"}
    for number, line in enumerate(lines):
        left, top = 0.7, step * number + 0.4
        for column, size in line:
            edge, middle = red if column.marks else "none", left + (size + 1.4) / 2
            ax.add_patch(Rectangle((left, top), size + 1.4, 2.1, fc=(column.colour, 0.33), ec=edge, linewidth=1.8))
            ax.text(middle, top + 0.6, column.token, ha="center", **font)
            ax.text(middle, top + 1.55, column.label, ha="center", weight="bold", **font)
            ax.text(middle, top + 2.7, column.marks, ha="center", weight="bold", color=red, **font)
            ax.text(middle, top + 2.7 + 0.8 * bool(column.marks), column.gold, ha="center", color="0.35", **font)
            left += size + 2
    for number, text in enumerate(legend):
        ax.text(0, step * len(lines) + number + 0.8, text, **font)
    ax.set(xlim=(0, width), ylim=(height, 0))
    ax.set_axis_off()
    return ax.figure
