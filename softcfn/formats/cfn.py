"""Reading toulbar2's .cfn format."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from softcfn.circuit.gates import Floats, Ints
from softcfn.circuit.tape import MAX_ENTRIES
from softcfn.formats.cfn_declarations import Declarations, position_of
from softcfn.formats.cfn_syntax import Scanner
from softcfn.formats.cost_functions import Formula, Part, add_functions
from softcfn.formats.keywords import keyword_reader
from softcfn.formats.source import Source, shown
from softcfn.formats.tables import Dense, Listings, scope_fault
from softcfn.formats.tokens import reals
from softcfn.model import Model

MOST_DECIMALS = 15
_BOUND = re.compile(r"([<>])\s*([-+]?(?=\.?\d)\d{0,30}(?:\.(\d*))?)", re.ASCII)


class _Table(NamedTuple):
    shape: tuple[int, ...]
    costs: Floats  # as written
    default: float | None  # None for a full table
    tuples: Ints | None


class _Use(NamedTuple):
    function: int
    scope: list[int]
    position: int
    table: _Table | str  # or the name of the function that has it


def read_cfn(source: Source) -> Model:
    scanner = Scanner(source)
    scanner.open("the network")
    scanner.tagged = scanner.has_tag("problem")
    scanner.open("the field 'problem', which comes first")
    scanner.tag("name")
    scanner.word("the problem's name")
    scanner.tag("mustbe")
    if not (bound := _BOUND.fullmatch(scanner.word("a bound"))):
        raise scanner.error("expected a bound such as <10.00 or >-5, with no exponent")
    if (decimals := len(bound[3] or "")) > MOST_DECIMALS:
        raise scanner.error(f"the bound asks for {decimals} decimals; the limit is {MOST_DECIMALS}")
    scanner.close("the field 'problem'")
    model = Model()
    if bound[1] == ">":
        model.maximize(0)
    reader = _Functions(scanner, model, decimals)
    parts, names = reader.functions()
    scanner.close("the network")
    if scanner.ahead:
        raise scanner.unexpected("the end of the file")
    limit = reader.sign * float(Decimal(bound[2]).scaleb(decimals))
    add_functions(model, source, reader.x, reader.sizes, parts, limit, names=names, decimals=decimals)
    return model


class _Functions(Declarations):
    def functions(self) -> tuple[list[Part], list[str] | None]:
        """The functions and their names, unless none has one."""
        scanner, parts, names, uses = self.scanner, list[Part](), list[str | None](), list[_Use]()
        scanner.tag("functions")
        for function, _ in enumerate(scanner.entries("the functions")):
            names.append(None if scanner.at_opening() else scanner.word("a function"))
            scanner.open("a function")
            scanner.tag("scope")
            scope, position = self._scope(), scanner.position
            has_default = scanner.has_tag("defaultcost") if scanner.tagged else scanner.at_number()
            default = self.real(scanner.word("a default cost")) if has_default else None
            by_keyword = default is None and scanner.tagged and scanner.has_tag("type")
            if not by_keyword:
                scanner.tag("costs")
            if default is not None or (scanner.at_opening() and not by_keyword):
                uses.append(_Use(function, scope, position, self._table(scope, default)))
            elif (word := scanner.word("a table or a name")) and (by_keyword or scanner.at_opening()):
                read_terms = keyword_reader(word, np.array(scope, np.int64), self)
                scanner.tag("params")
                scanner.open(f"the parameters of {word}")
                parts.append(Formula(function, read_terms()))
                scanner.close(f"the parameters of {word}")
            else:
                uses.append(_Use(function, scope, position, word))
            scanner.close("a function")
        parts += self._stored(self._resolved(uses, names))
        if not any(names):
            return parts, None
        return parts, [f"function {number}" if name is None else name for number, name in enumerate(names)]

    def _scope(self) -> list[int]:
        words = self.scanner.words("a scope")
        return self._positions(words, self.indices, len(self.size_list), "a variable", range(len(words)))

    def _positions(self, words: list[str], named: dict[str, int], size: int, what: str, places: range) -> list[int]:
        """Names or positions as positions. The words have these places in the list read last."""
        known = {word: position_of(word, named, size) for word in dict.fromkeys(words)}
        for word, position in known.items():
            if position < 0:
                message = f"{shown(word)} is not {what}, by name or by a position from 0 to {size - 1:,}"
                raise self.scanner.error_in_list(places[words.index(word)], message)
        return [known[word] for word in words]

    def _table(self, scope: list[int], default: float | None) -> _Table:
        scanner, shape = self.scanner, tuple(self.size_list[variable] for variable in scope)
        words = scanner.words("a table of costs")
        width = 1 if default is None else len(scope) + 1
        if default is None and len(words) != math.prod(shape):
            needed = f"{math.prod(shape):,}" if math.prod(shape) <= MAX_ENTRIES else f"over {MAX_ENTRIES:,}"
            raise self.error(f"this table has {len(words):,} costs, but its scope needs {needed}")
        if len(words) % width:
            raise self.error(f"this table has {len(words):,} entries, but each of its tuples takes {width}")
        written = words[width - 1 :: width]
        costs = reals(" ".join(written).encode(errors="replace"))
        if len(costs) != len(written) or not np.isfinite(costs).all():
            costs = np.array([self.real(word, (row + 1) * width - 1) for row, word in enumerate(written)])
        if default is None:
            return _Table(shape, costs, None, None)
        tuples = np.empty((len(costs), len(scope)), np.int64)
        for axis, variable in enumerate(scope):
            named, places = self.value_indices[variable], range(axis, len(words), width)
            tuples[:, axis] = self._positions(words[axis::width], named, shape[axis], "a value of its variable", places)
        seen: dict[tuple[int, ...], float] = {}
        for row, (values, cost) in enumerate(zip(map(tuple, tuples.tolist()), costs.tolist(), strict=True)):
            if seen.setdefault(values, cost) != cost:
                raise scanner.error_in_list(row * width, "this tuple was listed before with another cost")
        return _Table(shape, costs, default, tuples)

    def _resolved(self, uses: list[_Use], names: list[str | None]) -> list[_Use]:
        """The uses, with shared tables filled in from the next function of that name."""
        tables = {names[use.function]: use.table for use in uses if not isinstance(use.table, str)}
        for place in reversed(range(len(uses))):
            function, scope, position, table = uses[place]
            if not isinstance(table, str):
                tables[names[function]] = table
            elif table not in tables:
                raise self.scanner.error(f"no function named {shown(table)} has a table to share", position)
            elif tables[table].shape != tuple(self.size_list[variable] for variable in scope):
                raise self.scanner.error(
                    f"the domain sizes of this scope differ from those of {shown(table)}", position
                )
            else:
                uses[place] = _Use(function, scope, position, tables[table])
        return uses

    def _stored(self, uses: list[_Use]) -> Iterator[Part]:
        groups: dict[tuple[int, bool], list[_Use]] = {}
        for use in uses:
            groups.setdefault((len(use.scope), use.table.default is None), []).append(use)  # type: ignore[union-attr]
        for (_, full), group in groups.items():
            functions, scopes, positions, used = zip(*group, strict=True)
            tables = list({id(table): table for table in used}.values())
            numbers = {id(table): number for number, table in enumerate(tables)}
            heads = np.array(functions), np.array(scopes, np.int64), np.array([numbers[id(table)] for table in used])
            if fault := scope_fault(heads[1], self.sizes):
                raise self.scanner.error(fault[1], positions[fault[0]])
            shapes, costs, defaults, tuples = zip(*tables, strict=True)
            counts, units = np.array([len(own) for own in costs]), self.units(np.concatenate(costs))
            if full:
                yield Dense(*heads, np.append(0, np.cumsum(counts)), units)
            else:
                lengths, others = np.array(shapes, np.int64), self.units(np.array(defaults))
                yield from Listings(*heads, lengths, others, counts, np.concatenate(tuples), units).stored()
