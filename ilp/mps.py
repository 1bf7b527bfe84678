"""The free MPS format."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ilp.sides import Sides, one_sided
from ilp.text import Texts, interleave, number, numbered, numbers, texts

if TYPE_CHECKING:
    from ilp.program import Floats, Program

_BLOCK = 1 << 18  # entries formatted at once


def pieces(program: Program, names: Texts) -> Iterator[bytes]:
    """The file. A maximum is written as the minimum of the negated objective, because CBC ignores OBJSENSE."""
    sides = one_sided(program)
    sign = -1.0 if program.maximize else 1.0
    objective = program.objectives[0]
    rows = numbered("r", len(sides.bound))

    if program.maximize:
        yield b"* The objective is negated: the maximum is minus this program's minimum.\n"
    yield b"NAME program FREE\nROWS\n N obj\n"
    yield interleave(texts([" G ", " E ", " L "])[sides.relation], rows, b"\n")
    yield b"COLUMNS\n"
    yield from _entries(sides, sign * objective.cost, names, np.append(texts(["obj"]), rows))
    yield b"RHS\n"
    if objective.offset:
        yield f" rhs obj {number(-sign * objective.offset)}\n".encode()
    stated = sides.bound != 0
    yield interleave(b" rhs ", rows[stated], b" ", numbers(sides.bound[stated]), b"\n")

    # The bound types BV and UI also mark a column as integer.
    yield b"BOUNDS\n"
    binary = program.integer & (program.lower == 0) & (program.upper == 1)
    yield interleave(b" BV bnd ", names[binary], b"\n")
    other = ~binary
    yield interleave(
        *(b" LO bnd ", names[other], b" ", numbers(program.lower[other]), b"\n"),
        np.where(program.integer[other], b" UI bnd ", b" UP bnd "),
        *(names[other], b" ", numbers(program.upper[other]), b"\n"),
    )
    yield b"ENDATA\n"


def _entries(sides: Sides, cost: Floats, names: Texts, row_names: Texts) -> Iterator[bytes]:
    """Column by column. Each has an entry in the objective, even a zero, so that readers see it."""
    columns = np.append(np.arange(len(cost)), sides.indices)
    rows = np.repeat(np.arange(len(row_names)), np.append(len(cost), np.diff(sides.indptr)))
    values = np.append(cost, sides.data)
    order = np.sort(columns << 32 | np.arange(len(columns))) & 0xFFFFFFFF  # a stable argsort, several times faster
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        yield interleave(b" ", names[columns[block]], b" ", row_names[rows[block]], b" ", numbers(values[block]), b"\n")
