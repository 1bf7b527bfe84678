"""Reading toulbar2's .wcsp format."""

import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from softcfn.circuit.gates import Floats, Ints, ranges
from softcfn.expressions import Expr
from softcfn.formats.cost_functions import Formula, Part, Term, add_functions
from softcfn.formats.keywords import keyword_reader
from softcfn.formats.parameters import Parameters
from softcfn.formats.source import FormatError, Source
from softcfn.formats.tables import (
    LARGEST_DOMAIN,
    LARGEST_INTERVAL,
    MOST_AXES_ALWAYS_FULL,
    Listings,
    scope_fault,
)
from softcfn.formats.tokens import HUGE, Tokens
from softcfn.model import Model

_COMMENT = re.compile(rb"#(?<!\S#)[^\n]*")
_BY_KEYWORD = -1  # in place of the default cost


def read_wcsp(source: Source) -> Model:
    tokens = Tokens(source._replace(data=_COMMENT.sub(b"", source.data)))
    tokens.word("the problem's name")
    count = tokens.integer("the number of variables after a one-word name", 0, source.most_variables())
    tokens.integer("the largest domain size", -HUGE)
    function_count, bound = tokens.integer("the number of functions"), tokens.integer("the upper bound")
    sizes = np.abs(tokens.integers(count, "a domain size", -LARGEST_INTERVAL, LARGEST_DOMAIN))
    for variable in np.flatnonzero(sizes == 0)[:1]:
        raise tokens.error(tokens.cursor - count + variable, f"variable {variable} has an empty domain")
    model = Model()
    x = model.ints(count, 0, sizes - 1, "x")
    parameters = _Parameters(tokens, x, sizes)
    parts: list[Part] = []
    heads: dict[int, list[int]] = {}  # by arity, for each table function: its number, its scope's and its table's token
    shared: list[tuple[int, int]] = []
    for function in range(function_count):
        if tokens.cursor == len(tokens):
            raise tokens.error(tokens.cursor, f"the file ends after {function:,} of {function_count:,} functions")
        signed = tokens.integer("the arity of a function", -count, count)
        scope = table = tokens.skip(arity := abs(signed), "a scope")
        if tokens.integer("a default cost, or -1 before a keyword", _BY_KEYWORD) == _BY_KEYWORD:
            if signed < 0:
                raise tokens.error(scope, "a function given by a keyword cannot be shared")
            parts.append(Formula(function, parameters.terms(scope, arity)))
            continue
        rows = tokens.integer("a number of tuples", -HUGE)
        if rows >= 0:
            tokens.skip(rows * (arity + 1), "a table")
        elif -rows > len(shared):
            raise tokens.error(tokens.cursor - 1, f"shared table {-rows} is used, but only {len(shared)} are defined")
        elif shared[-rows - 1][0] != arity:
            raise tokens.error(scope, f"shared table {-rows} has arity {shared[-rows - 1][0]}, not {arity}")
        else:
            table = shared[-rows - 1][1]
        if signed < 0:
            shared.append((arity, table))
        heads.setdefault(arity, []).extend((function, scope, table))
    for arity, numbers in heads.items():
        parts += _listings(tokens, sizes, bound, arity, np.array(numbers).reshape(-1, 3)).stored()
    tokens.require_end(f"the {function_count:,} functions that the header declares")
    add_functions(model, source, x, sizes, parts, bound)
    return model


def _scopes(tokens: Tokens, firsts: Ints, arity: int, count: int) -> Ints:
    return tokens.checked(firsts[:, None] + np.arange(arity), "a variable", 0, count - 1)


def _listings(tokens: Tokens, sizes: Ints, bound: int, arity: int, heads: Ints) -> Listings:
    def costs(indices: Ints) -> Floats:
        whole = tokens.checked(indices, "a cost", 0, HUGE)
        return np.where(whole >= bound, np.inf, whole)

    functions, firsts, origins = heads.T
    scopes = _scopes(tokens, firsts, arity, len(sizes))
    if fault := scope_fault(scopes, sizes):
        raise tokens.error(firsts[fault[0]], fault[1])
    defaults, definitions = costs(firsts + arity), np.searchsorted(firsts, origins)
    for user in np.flatnonzero((sizes[scopes] != sizes[scopes[definitions]]).any(1))[:1]:
        raise tokens.error(firsts[user], "the domain sizes of this scope differ from those of the shared table")
    own = firsts == origins
    if arity > MOST_AXES_ALWAYS_FULL:  # toulbar2 then shares the listed tuples only, and not the default
        own |= defaults != defaults[definitions]
    tables = (np.cumsum(own) - 1)[np.where(own, np.arange(len(own)), definitions)]
    starts, shapes, defaults = origins[own], sizes[scopes[own]], defaults[own]
    counts = tokens.values[starts + arity + 1]
    owner, row = ranges(np.zeros_like(counts), counts)
    rows = starts[owner] + arity + 2 + row * (arity + 1)
    tuples = tokens.checked(rows[:, None] + np.arange(arity), "a value of the variable", 0, shapes[owner] - 1)
    return Listings(functions, scopes, tables, shapes, defaults, counts, tuples, costs(rows + arity))


class _Parameters(Parameters):
    """A keyword's parameters: bare numbers and words, with a count before each list."""

    def __init__(self, tokens: Tokens, x: Expr, sizes: Ints) -> None:
        super().__init__(x, sizes)
        self.tokens = tokens

    def terms(self, first: int, arity: int) -> list[Term]:
        scope = _scopes(self.tokens, np.array([first]), arity, len(self.sizes))[0]
        return keyword_reader(self.word("keyword"), scope, self)()

    def error(self, message: str) -> FormatError:
        return self.tokens.error(self.tokens.cursor - 1, message)

    def word(self, tag: str) -> str:
        return self.tokens.word(f"the {tag}").decode(errors="replace")

    def integer(self, tag: str) -> int:
        return self.tokens.integer(f"the parameter {tag!r}" if tag else "a parameter", -HUGE)

    def cost(self, tag: str = "") -> float:
        return float(self.tokens.integer("a cost"))

    def variable(self) -> int:
        return self.tokens.integer("a variable", 0, len(self.sizes) - 1)

    def entries(self, tag: str, count: int | None = None, *, grouped: bool = False) -> Iterator[None]:
        return repeat(None, self.tokens.integer(f"the number of {tag or 'values'}") if count is None else count)

    def has_more(self, tag: str) -> bool:
        """Optional parameters stand on the same line."""
        tokens, cursor = self.tokens, self.tokens.cursor
        return cursor < len(tokens) and tokens.source.data.find(b"\n", *tokens.starts[cursor - 1 : cursor + 1]) < 0

    def two_lists(self) -> tuple[list[int], list[int]]:
        lengths = self.tokens.integer("the length of a list"), self.tokens.integer("the length of a list")
        first, second = ([self.variable() for _ in range(length)] for length in lengths)
        return first, second
