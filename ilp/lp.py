"""The CPLEX LP format."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from ilp.sides import one_sided
from ilp.text import Texts, interleave, numbers, texts

if TYPE_CHECKING:
    from ilp.program import Floats, Program

_TERMS_PER_LINE = 4  # readers limit the length of a line


def pieces(program: Program, names: Texts) -> Iterator[bytes]:
    """The file. Readers disagree about a constant term, so the offset is the cost of a column fixed at 1."""
    objective = program.objectives[0]
    has_constant = objective.offset != 0 or not program.n_columns
    constant = _terms(np.array([objective.offset]), texts(["constant"])) if has_constant else []
    yield b"Maximize\n" if program.maximize else b"Minimize\n"
    yield b" obj: %s\n" % _wrapped(_terms(objective.cost, names) + constant)

    yield b"Subject To\n"
    sides = one_sided(program)
    terms = _terms(sides.data, names[sides.indices])
    nothing = b"0 " + (names[0] if program.n_columns else b"constant")
    endings = np.strings.add(texts([">= ", "= ", "<= "])[sides.relation], numbers(sides.bound)).tolist()
    for row, (start, end) in enumerate(pairwise(sides.indptr.tolist())):
        yield b" r%d: %s %s\n" % (row, _wrapped(terms[start:end]) or nothing, endings[row])

    yield b"Bounds\n"
    yield interleave(b" ", numbers(program.lower), b" <= ", names, b" <= ", numbers(program.upper), b"\n")
    if has_constant:
        yield b" constant = 1\n"
    if program.integer.any():
        yield b"Generals\n" + interleave(b" ", names[program.integer], b"\n")
    yield b"End\n"


def _terms(coefficients: Floats, names: Texts) -> list[bytes]:
    signs = np.where(coefficients < 0, b"- ", b"+ ")
    return interleave(signs, numbers(np.abs(coefficients)), b" ", names, b"\n").splitlines()


def _wrapped(terms: list[bytes]) -> bytes:
    return b"\n  ".join(b" ".join(terms[at : at + _TERMS_PER_LINE]) for at in range(0, len(terms), _TERMS_PER_LINE))
