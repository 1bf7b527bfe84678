"""Reading DIMACS .cnf, and .wcnf with a header or in the form of 2022."""

import re
from typing import NamedTuple

import numpy as np

from softcfn.circuit.gates import AND, EXACT, Floats, Ints
from softcfn.expressions import Expr, Kind
from softcfn.formats.source import Source, shown
from softcfn.formats.tokens import HUGE, WORD, Tokens, reals
from softcfn.model import Model

_PREAMBLE = re.compile(rb"(?:\s++|c[^\n]*+)*+(p[^\n]*)?")
_HEADER = re.compile(rb"p\s+(w?cnf)\s+(\d{1,24})\s+(\d{1,24})(?:\s+(\d{1,24}(?:\.\d*)?))?(?:\s+c.*|\s*)")
_COMMENT = re.compile(rb"c(?<!\Sc)[^\n]*")
_SATLIB_END = re.compile(rb"%\s*(?:0\s*)?")


class _Header(NamedTuple):
    weighted: bool
    variables: int | None = None
    clauses: int | None = None
    top: float | None = None  # a weight of this or more marks a hard clause


def read_dimacs(source: Source, weighted: bool, hard: bool) -> Model:
    """Without weights each clause costs 1, or is hard if ``hard``."""
    preamble = _PREAMBLE.match(source.data)
    assert preamble is not None  # it matches the empty text
    header = _header(source, preamble, weighted)
    tokens = Tokens(_without_comments(source, preamble.end()), preamble.end())
    values = tokens.values
    ends = _clause_ends(values, header.weighted)
    firsts = np.append(0, ends + 1)[:-1]
    is_literal = np.ones(len(values), bool)
    is_literal[ends] = False
    if header.weighted:
        is_literal[firsts] = False
        penalties = _weights(tokens, firsts, header.top)
    if len(values) and (not len(ends) or ends[-1] < len(values) - 1):
        last = int(ends[-1]) + 1 if len(ends) else 0
        words = np.flatnonzero(values[last:] == WORD)
        if len(words) and tokens.text(last + words[0]) != b"h":
            raise tokens.unexpected(last + words[0], "a clause")
        raise tokens.unexpected(len(values), "the 0 that ends the last clause")
    literals = values[is_literal]
    limit = source.most_variables() if header.variables is None else header.variables
    count = max(-int(literals.min(initial=0)), int(literals.max(initial=0)))
    if count > limit:
        tokens.checked(np.flatnonzero(is_literal), "a literal or the 0 that ends a clause", -limit, limit)
    if header.clauses is not None and len(ends) != header.clauses:
        index = firsts[header.clauses] if len(ends) > header.clauses else len(values)
        raise tokens.error(index, f"the header declares {header.clauses:,} clauses, but the file has {len(ends):,}")

    model = Model()
    x = model.bools(count if header.variables is None else header.variables, "x")
    falsity = np.concatenate([[0], x.wires ^ 1, x.wires[::-1]])  # by literal; negative ones count from the end
    broken = model.tape.ragged(AND, ends - firsts - header.weighted, falsity[literals])
    clauses = Expr(model.tape, broken ^ 1, Kind.BOOLEAN)
    if hard:
        model.hard(clauses, name="clause")
    else:
        model.soft(clauses, penalties if header.weighted else 1.0, name="clause")
    return model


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
    top = None if not fields[4] else min(int(fields[4]), HUGE) if fields[4].isdigit() else float(fields[4])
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
    weights[words[~marked]] = reals(b" ".join(map(tokens.text, firsts[words[~marked]])))
    hard = np.zeros(len(firsts), bool) if top is None else whole >= top
    hard[words] = marked | (top is not None and weights[words] >= top)
    weights[hard] = 0
    for clause in np.flatnonzero(~((weights >= 0) & (weights < EXACT)))[:1]:
        raise tokens.unexpected(firsts[clause], "h or a weight from 0 to 2**53, below which costs are held exactly")
    weights[hard] = np.inf
    return weights
