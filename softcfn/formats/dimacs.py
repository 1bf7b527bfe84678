"""Reading DIMACS .cnf, and .wcnf with a header or in the form of 2022."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softcfn.expressions import Expr, Kind
from softcfn.formats.numerals import WORD, reals
from softcfn.formats.source import Source, shown
from softcfn.formats.tokens import BLOCK, Tokens, boundary
from softcfn.gates.kinds import AND, EXACT, Floats, Ints, negation
from softcfn.model.builder import Builder

_PREAMBLE = re.compile(rb"(?:\s++|c[^\n]*+)*+(p[^\n]*)?")
_HEADER = re.compile(rb"p\s+(w?cnf)\s+(\d{1,24})\s+(\d{1,24})(?:\s+(\d{1,24}(?:\.\d*)?))?(?:\s+c.*|\s*)")
_COMMENT = re.compile(rb"c(?<!\Sc)[^\n]*")
_SATLIB_END = re.compile(rb"%\s*(?:0\s*)?")
_PADDING = re.compile(rb"\s*+(?:0(?!\S)\s*+)?")  # a lone 0 after the declared clauses, as in DIMACS's pret files


class _Header(NamedTuple):
    weighted: bool
    variables: int | None = None
    clauses: int | None = None
    top: float | None = None  # a weight of this or more marks a hard clause


def read_cnf(source: Source, hard: bool) -> Builder:
    return _read(source, weighted=False, hard=hard)


def read_wcnf(source: Source) -> Builder:
    return _read(source, weighted=True, hard=False)


def _read(source: Source, weighted: bool, hard: bool) -> Builder:
    """Without weights each clause costs 1, or is hard if ``hard``."""
    preamble = _PREAMBLE.match(source.data)
    assert preamble is not None  # it matches the empty text
    header = _header(source, preamble, weighted)
    source, start = _without_comments(source, preamble.end()), preamble.end()
    limit = source.most_variables() if header.variables is None else header.variables
    room = len(source.data) // 2 + 1  # memory that is never written is never taken
    falsities, lengths, weights = np.empty(room, np.uint32), np.empty(room, np.int32), np.empty(room)
    clause_count = literal_count = 0
    for tokens, ends in _whole_clauses(source, start, header):
        firsts = np.append(0, ends[:-1] + 1)
        rows = slice(clause_count, clause_count := clause_count + len(ends))
        lengths[rows] = ends - firsts - header.weighted
        is_literal = tokens.values[: ends[-1]] != 0
        if header.weighted:
            is_literal[firsts] = False
            weights[rows] = _weights(tokens, firsts, header.top)
        literals = tokens.checked(np.flatnonzero(is_literal), "a literal or the 0 that ends a clause", -limit, limit)
        slots = slice(literal_count, literal_count := literal_count + len(literals))
        falsities[slots] = 2 * np.abs(literals) + (literals > 0)  # variable v will be gate v

    model, falsities = Builder(), falsities[:literal_count]
    model.bools(int(falsities.max(initial=0)) // 2 if header.variables is None else header.variables, "x")
    wires = model.tape.ragged(AND, lengths[:clause_count], falsities)  # type: ignore[arg-type]
    clauses = Expr(model.tape, negation(wires), Kind.BOOLEAN)
    if hard and header.weighted:
        raise source.error(preamble.start(1), "hard=True applies to clauses without weights")
    if hard:
        model.hard(clauses, name="clause")
    else:
        model.soft(clauses, weights[:clause_count] if header.weighted else 1.0, name="clause")
    return model


def _whole_clauses(source: Source, start: int, header: _Header) -> Iterator[tuple[Tokens, Ints]]:
    """Blocks of tokens that start with a clause, and which of them end one. Fresh memory costs more than parsing."""
    size, data, count = BLOCK, source.data, 0
    declared = math.inf if header.clauses is None else header.clauses
    while start < len(data) and count < declared:
        stop = boundary(data, start + size)
        tokens = Tokens(source, start, stop)
        ends = _clause_ends(tokens.values, header.weighted)
        if len(ends):
            ends = ends[: int(min(len(ends), declared - count))]
            yield tokens, ends
            start, size, count = boundary(data, int(tokens.starts[ends[-1]])), BLOCK, count + len(ends)
        elif stop < len(data):
            size *= 4
        elif len(tokens):
            odd = [index for index in np.flatnonzero(tokens.values == WORD)[:2] if index or tokens.text(0) != b"h"]
            raise tokens.unexpected(odd[0] if odd else len(tokens), "a literal or the 0 that ends a clause")
        else:
            break
    if count < declared < math.inf:
        raise source.error(len(data), f"the file ends after {count:,} of {declared:,} clauses")
    if (end := _PADDING.match(data, start).end()) < len(data):  # type: ignore[union-attr]
        raise Tokens(source, end, boundary(data, end)).unexpected(0, f"no more than {declared:,} clauses")


def _header(source: Source, preamble: re.Match[bytes], weighted: bool) -> _Header:
    if preamble[1] is None:
        if not weighted:
            raise source.error(preamble.end(), "expected the header 'p cnf VARIABLES CLAUSES'")
        if not preamble[0].strip() and preamble.end() == len(source.data):
            raise source.error(0, "the file is empty")
        return _Header(weighted)
    fields = _HEADER.fullmatch(preamble[1])
    if fields is None or (fields[1] == b"cnf" and fields[4]):
        raise source.error(
            preamble.start(1),
            f"expected 'p cnf VARIABLES CLAUSES' or 'p wcnf VARIABLES CLAUSES [TOP]', but found {shown(preamble[1])}",
        )
    if int(fields[2]) > source.most_variables():
        raise source.error(
            preamble.start(1), f"{int(fields[2]):,} variables are past the limit of {source.most_variables():,}"
        )
    top = None if not fields[4] else int(fields[4]) if fields[4].isdigit() else float(fields[4])
    return _Header(fields[1] == b"wcnf", int(fields[2]), int(fields[3]), top)


def _without_comments(source: Source, start: int) -> Source:
    """Lines keep their numbers. SATLIB's files end with a line "%" and a line "0", which are no clause."""
    data = source.data
    if data.find(b"c", start) >= 0:
        data = data[:start] + _COMMENT.sub(b"", data[start:])
    if (end := data.find(b"%", start)) >= 0 and _SATLIB_END.fullmatch(data, end):
        data = data[:end]
    return source._replace(data=data)


def _clause_ends(values: Ints, weighted: bool) -> Ints:
    """Which tokens end a clause. In a run of zeros, every other one is a weight."""
    zeros = np.flatnonzero(values == 0)
    if not weighted or not (repeated := np.diff(zeros, prepend=-1) == 1).any():
        return zeros
    run_starts = np.maximum.accumulate(np.where(repeated, -1, zeros))
    return zeros[(zeros - run_starts) % 2 == 0]


def _weights(tokens: Tokens, firsts: Ints, top: float | None) -> Floats:
    """Each clause's weight; infinite for a hard one."""
    whole = tokens.values[firsts]
    weights, words = whole.astype(float), np.flatnonzero(whole == WORD)
    text, starts = np.frombuffer(tokens.source.data, np.uint8), tokens.starts[firsts[words]]
    marked = (text[starts] == ord("h")) & (text[starts + 1] <= ord(" "))
    weights[words[~marked]] = reals([tokens.text(first) for first in firsts[words[~marked]]])
    hard = np.zeros(len(firsts), bool) if top is None else tokens.at_least(firsts, whole, top)
    hard[words] = marked | (top is not None and weights[words] >= top)
    weights[hard] = 0
    if not (fine := (weights >= 0) & (weights < EXACT)).all():
        raise tokens.unexpected(firsts[~fine][0], "h or a weight from 0 to 2**53, below which costs are held exactly")
    weights[hard] = np.inf
    return weights
