"""Reports: paragraphs and tables that show as text and as HTML. Whatever they hold stays text."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from numbers import Integral, Real
from typing import Any, NamedTuple

from rich.cells import cell_len

MOST_ROWS = 20
_EXACT = 2**53


class Table(NamedTuple):
    """Rows of text, numbers and None. Columns of numbers align to the right; rows past ``limit`` are only counted."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    limit: int | None = MOST_ROWS
    total: int | None = None  # the number of rows, if ``rows`` holds only the first

    def cells(self) -> list[list[str]]:
        """The header and the rows that are shown."""
        return [[cell_text(cell) for cell in row] for row in (self.header, *self.rows[: self.limit])]

    def widths(self) -> list[int]:
        return [max(map(cell_len, column)) for column in zip(*self.cells(), strict=True)]

    def numeric_columns(self) -> list[bool]:
        return [any(isinstance(cell, Real) for cell in column) for column in zip(*self.rows[: self.limit], strict=True)]

    def remainder(self) -> str:
        hidden = (self.total or len(self.rows)) - len(self.rows[: self.limit])
        return f"... and {hidden:,} more" if hidden else ""


Block = str | Table


class Report:
    """A result that prints as text and shows as HTML in a notebook."""

    def blocks(self) -> Iterable[Block]:
        """Its paragraphs and tables. Empty ones are left out."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())


def printable(text: str) -> str:
    """``text`` on one line, with control characters spelled out so that a terminal does not obey them."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def number(value: Any) -> str:
    """A whole number in full, and any other to ten digits."""
    if isinstance(value, Integral) or (abs(value) < _EXACT and value == int(value)):
        return str(int(value))
    return f"{value:.10g}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listing(items: Sequence[Any], most: int = 6) -> str:
    """The first items, with commas."""
    rest = f", ... ({len(items):,} in all)" if len(items) > most else ""
    return ", ".join(map(str, items[:most])) + rest


def cell_text(cell: Any) -> str:
    return "" if cell is None else number(cell) if isinstance(cell, Real) else printable(str(cell))


def padded(text: str, width: int, right: bool = False) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space


def shown(blocks: Iterable[Block]) -> Iterator[Block]:
    return (block for block in blocks if (block.rows if isinstance(block, Table) else block))


def as_text(blocks: Iterable[Block]) -> str:
    text, gap = "", ""
    for block in shown(blocks):
        text += gap + (_text_table(block) if isinstance(block, Table) else printable(block))
        gap = "\n\n" if isinstance(block, Table) else "\n"
    return text


def _text_table(table: Table) -> str:
    cells, widths, right = table.cells(), table.widths(), table.numeric_columns()
    cells.insert(1, ["-" * width for width in widths])
    lines = ["  ".join(map(padded, row, widths, right)) for row in cells] + [table.remainder()]
    return "\n".join(f"  {line}".rstrip() for line in lines if line)


def as_html(blocks: Iterable[Block]) -> str:
    parts = [
        _html_table(block) if isinstance(block, Table) else f"<p>{escape(printable(block))}</p>"
        for block in shown(blocks)
    ]
    return html_frame("".join(parts))


def html_frame(content: str) -> str:
    """The classes keep a notebook's MathJax from reading dollar signs as formulas."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def _html_table(table: Table) -> str:
    styles = [f"text-align:{'right' if right else 'left'};padding:.2em .7em" for right in table.numeric_columns()]

    def line(tag: str, row: Sequence[str]) -> str:
        cells = (f'<{tag} style="{style}">{escape(cell)}</{tag}>' for cell, style in zip(row, styles, strict=True))
        return f"<tr>{''.join(cells)}</tr>"

    header, *rows = table.cells()
    body, rest = "".join(line("td", row) for row in rows), table.remainder()
    head = f'<table style="margin:.7em 0"><thead>{line("th", header)}</thead>'
    return f"{head}<tbody>{body}</tbody></table>" + (rest and f"<p>{rest}</p>")
