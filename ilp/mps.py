"""The free MPS format."""

from collections.abc import Iterator

import numpy as np

from ilp.columns import Columns, with_constant
from ilp.matrix import Matrix
from ilp.sides import Sides, one_sided
from ilp.text import Texts, interleave, numbered, numbers, texts

_BLOCK = 1 << 18  # entries formatted at once
_INTEGERS_BEGIN, _INTEGERS_END = b" marker 'MARKER' 'INTORG'\n", b" marker 'MARKER' 'INTEND'\n"


def pieces(program: Matrix, names: Texts) -> Iterator[bytes]:
    """The file, in the subset of the format on which HiGHS, GLPK, CBC and PuLP agree.

    A maximum is written as the minimum of the negated objective, because only HiGHS obeys OBJSENSE.
    """
    sides, columns = one_sided(program), with_constant(program, names)
    rows = numbered("r", len(sides.bound))

    if program.maximize:
        yield b"* The objective is negated: the maximum is minus this program's minimum.\n"
        columns = columns._replace(cost=-columns.cost)
    yield b"NAME program FREE\nROWS\n N obj\n"
    yield interleave(texts([" G ", " E ", " L "])[sides.relation], rows, b"\n")
    yield b"COLUMNS\n"
    yield from _entries(sides, columns, np.append(texts(["obj"]), rows))
    yield b"RHS\n"
    stated = sides.bound != 0
    yield interleave(b" rhs ", rows[stated], b" ", numbers(sides.bound[stated]), b"\n")

    yield b"BOUNDS\n"
    binary = columns.integer & (columns.lower == 0) & (columns.upper == 1)
    yield interleave(b" BV bnd ", columns.names[binary], b"\n")
    others, lower, upper = columns.names[~binary], numbers(columns.lower[~binary]), numbers(columns.upper[~binary])
    yield interleave(b" LO bnd ", others, b" ", lower, b"\n UP bnd ", others, b" ", upper, b"\n")
    yield b"ENDATA\n"


def _entries(sides: Sides, columns: Columns, row_names: Texts) -> Iterator[bytes]:
    """Column by column. Each has an entry in the objective, even a zero, so that readers see it."""
    count = len(columns.cost)
    owners = np.append(np.arange(count), sides.indices)
    rows = np.repeat(np.arange(len(row_names)), np.append(count, np.diff(sides.indptr)))
    values = np.append(columns.cost, sides.data)
    order = np.sort(owners << 32 | np.arange(len(owners))) & 0xFFFFFFFF  # a stable argsort, several times faster

    # Markers enclose each run of integer columns. A bracket holds a marker's place, as a wide field would be slow.
    indents = np.full(len(owners), b" ")
    changes = np.flatnonzero(np.diff(columns.integer, prepend=False))
    indents[changes] = np.where(columns.integer[changes], b"(", b")")
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        fields = columns.names[owners[block]], b" ", row_names[rows[block]], b" ", numbers(values[block])
        lines = interleave(indents[block], *fields, b"\n")
        yield lines.replace(b"(", _INTEGERS_BEGIN + b" ").replace(b")", _INTEGERS_END + b" ")
    if columns.integer[-1]:
        yield _INTEGERS_END
