"""Reading toulbar2's .cfn format."""

import re
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from softcfn.formats.cfn_declarations import Declarations, position_of, unknown
from softcfn.formats.cfn_syntax import Scanner, Span
from softcfn.formats.cfn_tables import Use, stored
from softcfn.formats.cost_functions import Formula, Part, add_functions, in_units
from softcfn.formats.keywords import keyword_reader
from softcfn.formats.source import Source
from softcfn.model.builder import Builder

_BOUND = re.compile(r"([<>])\s*([-+]?(?=\.?\d)\d{0,200}(?:\.\d{0,200})?)", re.ASCII)


def read_cfn(source: Source) -> Builder:
    scanner = Scanner(source)
    scanner.open("the network")
    scanner.tagged = scanner.has_tag("problem")
    scanner.open("the field 'problem', which comes first")
    scanner.tag("name")
    scanner.word("the problem's name")
    scanner.tag("mustbe")
    if not (bound := _BOUND.fullmatch(scanner.word("a bound"))):
        raise scanner.error("expected a bound such as <10.00 or >-5, with no exponent")
    scanner.close("the field 'problem'")
    model = Builder()
    if bound[1] == ">":
        model.maximize(0)
    declared = Declarations(scanner, model)
    parts, names = _Functions(declared).read()
    if scanner.ahead:  # toulbar2 does not look for the last brace, and its tutorials leave it out
        scanner.close("the network")
    if scanner.ahead:
        raise scanner.unexpected("the end of the file")
    parts, limit, decimals = in_units(parts, declared.sign * Fraction(bound[2]), declared.decimals)
    add_functions(model, declared.x, declared.sizes, parts, limit, names=names, decimals=decimals)
    return model


class _Functions:
    def __init__(self, declared: Declarations) -> None:
        self.declared, self.scanner = declared, declared.scanner
        self.names: list[str | None] = []
        self.formulas: list[Formula] = []
        self.uses: list[Use] = []
        self.variables: dict[str, int] = {}  # by each word that has stood for one

    def read(self) -> tuple[Sequence[Part], list[str] | None]:
        """The functions and their names, unless none has one."""
        scanner, names = self.scanner, self.names
        scanner.tag("functions")
        for _ in scanner.entries("the functions"):
            if not self._read_tables():
                self._read_function()
        parts = [*self.formulas, *stored(self.declared, self.uses, names)]
        if not any(names):
            return parts, None
        return parts, [f"function {number}" if name is None else name for number, name in enumerate(names)]

    def _read_tables(self) -> bool:
        """Read the functions that the scanner can take whole, and say whether there were any."""
        scanner, names, before = self.scanner, self.names, len(self.names)
        for head, costs in scanner.table_functions():
            (name, written, shared), scope = head.group(1, 3, 4), head.span(2)
            default = written and self.declared.real(scanner.unquoted(written, head.start(3)), head.start(3))
            table = costs or scanner.unquoted(shared, head.start(4))
            self.uses.append(Use(len(names), self._scope(scope), scope[1], default, table))  # type: ignore[arg-type]
            names.append(name and scanner.unquoted(name, head.start(1)))
        return len(names) > before

    def _read_function(self) -> None:
        scanner, function = self.scanner, len(self.names)
        self.names.append(None if scanner.at_opening() else scanner.word("a function"))
        scanner.open("a function")
        scanner.tag("scope")
        scope, position = self._scope(scanner.span("a scope")), scanner.position
        has_default = scanner.has_tag("defaultcost") if scanner.tagged else scanner.at_number()
        default = self.declared.real(scanner.word("a default cost")) if has_default else None
        by_keyword = default is None and scanner.tagged and scanner.has_tag("type")
        if not by_keyword:
            scanner.tag("costs")
        if default is not None or (scanner.at_opening() and not by_keyword):
            self.uses.append(Use(function, scope, position, default, scanner.span("a table of costs")))
        elif (word := scanner.word("a table or a name")) and (by_keyword or scanner.at_opening()):
            read_terms = keyword_reader(word, np.array(scope, np.int64), self.declared)
            scanner.tag("params")
            scanner.open(f"the parameters of {word}")
            self.formulas.append(Formula(function, read_terms()))
            scanner.close(f"the parameters of {word}")
        else:
            self.uses.append(Use(function, scope, position, None, word))
        scanner.close("a function")

    def _scope(self, span: Span) -> list[int]:
        words, known = self.scanner.words(span), self.variables
        for word in words:
            if word not in known:
                count = len(self.declared.sizes)
                if (index := position_of(word, self.declared.indices, count)) < 0:
                    raise self.scanner.error_in_list(span, words.index(word), unknown(word, "a variable", count))
                known[word] = index
        return [known[word] for word in words]
