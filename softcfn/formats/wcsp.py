"""Reading toulbar2's .wcsp format."""

import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np

from softcfn.expressions import Expr
from softcfn.formats.cost_functions import Formula, Part, Term, add_functions
from softcfn.formats.keywords import keyword_reader
from softcfn.formats.numerals import HUGE
from softcfn.formats.parameters import Parameters
from softcfn.formats.source import FormatError, Source
from softcfn.formats.tables import (
    LARGEST_DOMAIN,
    LARGEST_INTERVAL,
    MOST_AXES_ALWAYS_FULL,
    Listings,
    scope_fault,
)
from softcfn.formats.tokens import Tokens
from softcfn.gates.kinds import Floats, Ints
from softcfn.model.builder import Builder

_COMMENT = re.compile(rb"#(?<!\S#)[^\n]*")  # within a word, as in the problem's name, it starts none
_BY_KEYWORD = -1  # in place of the default cost


def read_wcsp(source: Source) -> Builder:
    tokens = Tokens(source._replace(data=_COMMENT.sub(b"", source.data)) if b"#" in source.data else source)
    tokens.word("the problem's name")
    count = tokens.integer("the number of variables after a one-word name", 0, source.most_variables())
    tokens.integer("the largest domain size", -HUGE)
    function_count, bound = tokens.integer("the number of functions"), tokens.integer("the upper bound")
    if bound == HUGE:
        bound = int(tokens.text(tokens.cursor - 1))
    sizes = np.abs(tokens.integers(count, "a domain size", -LARGEST_INTERVAL, LARGEST_DOMAIN))
    if not sizes.all():
        variable = int(sizes.argmin())
        raise tokens.error(tokens.cursor - count + variable, f"variable {variable} has an empty domain")
    model = Builder()
    x = model.ints(count, 0, sizes - 1, "x")
    formulas, firsts, origins = _functions(_Parameters(tokens, x, sizes), function_count)
    parts: list[Part] = [*formulas]
    arities = np.abs(tokens.values[firsts - 1])
    arities[[formula.function for formula in formulas]] = -1
    for arity in np.bincount(arities + 1)[1:].nonzero()[0].tolist():
        chosen = (arities == arity).nonzero()[0]
        parts += _listings(tokens, sizes, bound, arity, chosen, firsts[chosen], origins[chosen]).stored()
    tokens.require_end(f"the {function_count:,} functions that the header declares")
    add_functions(model, x, sizes, parts, float(bound))
    return model


def _functions(parameters: "_Parameters", function_count: int) -> tuple[list[Formula], Ints, Ints]:
    """Those given by a keyword; and for each function the token of its scope, and of the scope that has its table."""
    tokens, count = parameters.tokens, len(parameters.sizes)
    formulas, firsts, shared, borrowed = [], list[int](), list[tuple[int, int]](), {}
    while (function := _skip_plain_tables(tokens, firsts, function_count, count)) < function_count:
        if tokens.cursor == len(tokens):
            raise tokens.error(tokens.cursor, f"the file ends after {function:,} of {function_count:,} functions")
        signed = tokens.integer("the arity of a function", -count, count)
        firsts.append(scope := tokens.skip(arity := abs(signed), "a scope"))
        if tokens.integer("a default cost, or -1 before a keyword", _BY_KEYWORD) == _BY_KEYWORD:
            if signed < 0:
                raise tokens.error(scope, "a function given by a keyword cannot be shared")
            formulas.append(Formula(function, parameters.terms(scope, arity)))
            continue
        rows = tokens.integer("a number of tuples", -HUGE)
        if rows >= 0:
            tokens.skip(rows * (arity + 1), "a table")
        elif -rows > len(shared):
            raise tokens.error(tokens.cursor - 1, f"shared table {-rows} is used, but only {len(shared)} are defined")
        elif shared[-rows - 1][0] != arity:
            raise tokens.error(scope, f"shared table {-rows} has arity {shared[-rows - 1][0]}, not {arity}")
        else:
            borrowed[function] = shared[-rows - 1][1]
        if signed < 0:
            shared.append((arity, borrowed.get(function, scope)))
    origins = (scopes := np.array(firsts, np.int64)).copy()
    origins[list(borrowed)] = list(borrowed.values())
    return formulas, scopes, origins


def _skip_plain_tables(tokens: Tokens, firsts: list[int], function_count: int, count: int) -> int:
    """Pass quickly over complete functions with tables that are not shared. Returns the next function's number."""
    items, cursor, end = tokens.items, tokens.cursor, len(tokens)
    for _ in range(function_count - len(firsts)):
        if not (cursor < end and 0 <= (arity := items[cursor]) <= count and (body := cursor + arity + 3) <= end):
            break
        if items[body - 2] < 0 or not body <= (following := body + items[body - 1] * (arity + 1)) <= end:
            break
        firsts.append(cursor + 1)
        cursor = following
    tokens.cursor = cursor
    return len(firsts)


def _scopes(tokens: Tokens, firsts: Ints, arity: int, count: int) -> Ints:
    return tokens.checked(firsts[:, None] + np.arange(arity), "a variable", 0, count - 1)


def _listings(
    tokens: Tokens, sizes: Ints, bound: int, arity: int, functions: Ints, firsts: Ints, origins: Ints
) -> Listings:
    def costs(indices: Ints) -> Floats:
        whole = tokens.checked(indices, "a cost", 0, HUGE)
        return np.where(tokens.at_least(indices, whole, bound), np.inf, whole)

    scopes = _scopes(tokens, firsts, arity, len(sizes))
    if fault := scope_fault(scopes, sizes):
        raise tokens.error(firsts[fault[0]], fault[1])
    tables, starts, shapes, defaults = np.arange(len(firsts)), firsts, sizes[scopes], costs(firsts + arity)
    if not (defines := firsts == origins).all():
        definitions = np.searchsorted(firsts, origins)
        if (differ := (shapes != shapes[definitions]).any(1)).any():
            raise tokens.error(
                firsts[differ][0], "the domain sizes of this scope differ from those of the shared table"
            )
        if arity > MOST_AXES_ALWAYS_FULL:  # toulbar2 then shares the listed tuples only, and not the default
            defines |= defaults != defaults[definitions]
        tables = (np.cumsum(defines) - 1)[np.where(defines, tables, definitions)]
        starts, shapes, defaults = origins[defines], shapes[defines], defaults[defines]
    counts, width = tokens.values[starts + arity + 1], arity + 1
    column = (starts + arity + 2 - width * (counts.cumsum() - counts)).repeat(counts)  # each row's next token
    column += np.arange(0, width * len(column), width)
    tuples = np.empty((arity, len(column)), np.int64)
    for axis in range(arity):
        tuples[axis] = tokens.checked(column, "a value of the variable", 0, (shapes[:, axis] - 1).repeat(counts))
        column += 1
    return Listings(functions, scopes, tables, shapes, defaults, counts, tuples.T, costs(column))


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

    def signed_cost(self, tag: str = "") -> float:
        self.tokens.integer("a cost", -HUGE)
        return float(self.tokens.text(self.tokens.cursor - 1))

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
