"""The free MPS format, written a section at a time with no loop over entries."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ilp.sides import one_sided
from ilp.text import interleave, number, numbers, strings

if TYPE_CHECKING:
    from ilp.program import Program

_BLOCK = 1 << 18  # entries formatted at once


def lines(program: Program, names: Sequence[str]) -> Iterator[str]:
    """The file in pieces. A maximum is written as the minimum of the negated objective, as CBC ignores OBJSENSE."""
    sides = one_sided(program)
    sign = -1.0 if program.maximize else 1.0
    objective = program.objectives[0]
    columns = strings(names)
    rows = strings([" obj ", *(f" r{row} " for row in range(len(sides.bound)))])

    if program.maximize:
        yield "* The objective is negated: the maximum is minus this program's minimum.\n"
    yield "NAME program FREE\nROWS\n N obj\n"
    yield interleave(strings([" G", " E", " L"])[sides.relation], rows[1:], "\n")

    # Every column has an entry in the objective, even a zero, so that readers see it.
    yield "COLUMNS\n"
    entry_columns = np.append(np.arange(program.n_columns), sides.indices)
    entry_rows = np.repeat(np.arange(len(rows)), np.append(program.n_columns, np.diff(sides.indptr)))
    entry_values = np.append(sign * objective.cost, sides.data)
    order = np.sort(entry_columns * len(entry_columns) + np.arange(len(entry_columns))) % max(len(entry_columns), 1)
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        yield interleave(
            " ", columns[entry_columns[block]], rows[entry_rows[block]], numbers(entry_values[block], "{}\n")
        )

    yield "RHS\n"
    if objective.offset:
        yield f" rhs obj {number(-sign * objective.offset)}\n"
    stated = sides.bound != 0
    yield interleave(" rhs", rows[1:][stated], numbers(sides.bound[stated], "{}\n"))

    # The bound types BV and UI also mark a column as integer.
    yield "BOUNDS\n"
    binary = program.integer & (program.lower == 0) & (program.upper == 1)
    yield interleave(" BV bnd ", columns[binary], "\n")
    other = ~binary
    yield interleave(
        *(" LO bnd ", columns[other], numbers(program.lower[other], " {}\n")),
        strings([" UP bnd ", " UI bnd "])[program.integer[other].astype(np.intp)],
        *(columns[other], numbers(program.upper[other], " {}\n")),
    )
    yield "ENDATA\n"
