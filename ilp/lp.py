"""The CPLEX LP format."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ilp.columns import with_constant
from ilp.matrix import Floats, Matrix
from ilp.sides import one_sided
from ilp.text import Texts, interleave, numbers, texts

_TERMS_PER_LINE = 4  # readers limit the length of a line


def pieces(program: Matrix, names: Texts) -> Iterator[bytes]:
    """The file, in the subset of the format on which HiGHS, GLPK and CBC agree."""
    sides, columns = one_sided(program), with_constant(program, names)
    yield b"Maximize\n" if program.maximize else b"Minimize\n"
    yield b" obj: %s\n" % _wrapped(_terms(columns.cost, columns.names))

    yield b"Subject To\n"
    terms = _terms(sides.data, names[sides.indices])
    nothing = b"0 " + columns.names[0]
    endings = np.strings.add(texts([">= ", "= ", "<= "])[sides.relation], numbers(sides.bound)).tolist()
    for row, (start, end) in enumerate(pairwise(sides.indptr.tolist())):
        yield b" r%d: %s %s\n" % (row, _wrapped(terms[start:end]) or nothing, endings[row])
    if not endings:  # GLPK needs a row
        yield b" r0: %s >= 0\n" % nothing

    yield b"Bounds\n"
    yield interleave(b" ", numbers(columns.lower), b" <= ", columns.names, b" <= ", numbers(columns.upper), b"\n")
    if columns.integer.any():
        yield b"Generals\n" + interleave(b" ", columns.names[columns.integer], b"\n")
    yield b"End\n"


def _terms(coefficients: Floats, names: Texts) -> list[bytes]:
    signs = np.where(coefficients < 0, b"- ", b"+ ")
    return interleave(signs, numbers(np.abs(coefficients)), b" ", names, b"\n").splitlines()


def _wrapped(terms: list[bytes]) -> bytes:
    return b"\n  ".join(b" ".join(terms[at : at + _TERMS_PER_LINE]) for at in range(0, len(terms), _TERMS_PER_LINE))
