"""The CPLEX LP format."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ilp.sides import one_sided
from ilp.text import interleave, numbers, strings

if TYPE_CHECKING:
    from ilp.program import Floats, Program

_TERMS_PER_LINE = 5  # readers limit the length of a line


def lines(program: Program, names: Sequence[str]) -> Iterator[str]:
    """The file in pieces. Readers disagree about a constant term, so the offset is the cost of a column fixed at 1."""
    objective = program.objectives[0]
    columns = strings(names)
    has_constant = objective.offset != 0 or not program.n_columns
    constant = _terms(np.array([objective.offset]), strings(["constant"])) if has_constant else []
    yield "Maximize\n" if program.maximize else "Minimize\n"
    yield f" obj: {_wrapped(_terms(objective.cost, columns) + constant)}\n"

    yield "Subject To\n"
    sides = one_sided(program)
    terms = _terms(sides.data, columns[sides.indices])
    nothing = f"0 {names[0] if program.n_columns else 'constant'}"
    endings = strings([">= ", "= ", "<= "])[sides.relation] + numbers(sides.bound)
    for row, (start, end) in enumerate(pairwise(sides.indptr.tolist())):
        yield f" r{row}: {_wrapped(terms[start:end]) or nothing} {endings[row]}\n"

    yield "Bounds\n"
    yield interleave(numbers(program.lower, " {} <= "), columns, numbers(program.upper, " <= {}\n"))
    if has_constant:
        yield " constant = 1\n"
    if program.integer.any():
        yield "Generals\n" + interleave(" ", columns[program.integer], "\n")
    yield "End\n"


def _terms(coefficients: Floats, names: np.ndarray) -> list[str]:
    return list(
        strings(["+ ", "- "])[(coefficients < 0).astype(np.intp)] + numbers(np.abs(coefficients), "{} ") + names
    )


def _wrapped(terms: list[str]) -> str:
    return "\n  ".join(" ".join(terms[at : at + _TERMS_PER_LINE]) for at in range(0, len(terms), _TERMS_PER_LINE))
