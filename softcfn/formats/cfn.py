"""Reading toulbar2's .cfn format."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from softcfn.circuit.gates import Floats, Ints
from softcfn.circuit.tape import MAX_ENTRIES
from softcfn.expressions import Expr, Kind
from softcfn.formats.cfn_syntax import Scanner
from softcfn.formats.cost_functions import Formula, Part, add_functions
from softcfn.formats.keywords import keyword_reader
from softcfn.formats.parameters import Parameters
from softcfn.formats.source import FormatError, Source, shown
from softcfn.formats.tables import LARGEST_DOMAIN, LARGEST_INTERVAL, Dense, Listings, scope_fault
from softcfn.formats.tokens import reals
from softcfn.model import Model

MOST_DECIMALS = 15
_BOUND = re.compile(r"([<>])\s*([-+]?(?=\.?\d)\d{0,30}(?:\.(\d*))?)", re.ASCII)
_WHOLE = re.compile(r"[-+]?\d{1,18}", re.ASCII)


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
    reader = _Reader(scanner, model, decimals)
    parts, names = reader.functions()
    scanner.close("the network")
    if scanner.ahead:
        raise scanner.unexpected("the end of the file")
    limit = reader.sign * float(Decimal(bound[2]).scaleb(decimals))
    add_functions(model, source, reader.x, reader.sizes, parts, limit, names=names, decimals=decimals)
    return model


class _Reader(Parameters):
    """Declares the variables when made, and then reads the functions."""

    def __init__(self, scanner: Scanner, model: Model, decimals: int) -> None:
        self.scanner, self.sign, self.scale = scanner, -1 if model.maximizing else 1, 10.0**decimals
        self.indices: dict[str, int] = {}
        self.value_indices: list[dict[str, int]] = []
        self.size_list: list[int] = []
        scanner.tag("variables")
        for _ in scanner.entries("the variables"):
            self._read_variable()
        sizes = np.array(self.size_list, np.int64)
        super().__init__(self._declare(model, sizes), sizes)

    def _read_variable(self) -> None:
        scanner, values = self.scanner, {}
        if not scanner.at_opening() and not scanner.at_number():
            if (name := scanner.word("a variable's name")) in self.indices:
                raise self.error(f"two variables are named {shown(name)}")
            self.indices[name] = len(self.size_list)
        if scanner.at_opening():
            for index, value in enumerate(scanner.words("a domain")):
                if value in values or value[:1].isdigit():
                    fault = "is listed twice" if value in values else "starts with a digit, as only a position may"
                    raise scanner.error_in_list(index, f"the value name {shown(value)} {fault}")
                values[value] = index
            size = len(values)
        else:
            size = abs(self.number("", -LARGEST_INTERVAL, LARGEST_DOMAIN))
        if not size:
            raise self.error("this domain is empty")
        self.size_list.append(size)
        self.value_indices.append(values)

    def _declare(self, model: Model, sizes: Ints) -> Expr:
        if not self.indices and not any(self.value_indices):
            return model.ints(len(sizes), 0, sizes - 1, "x")
        names = {index: name for name, index in self.indices.items()}
        wires = []
        for index, values in enumerate(self.value_indices):
            name = names.get(index, f"x{index}")
            while index not in names and name in self.indices:
                name += "_"
            variable = model.labels((), list(values), name) if values else model.ints((), 0, sizes[index] - 1, name)
            wires.append(variable.wires)
        return Expr(model.tape, np.array(wires, np.int64), Kind.INTEGER)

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
            default = self._real(scanner.word("a default cost")) if has_default else None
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
        known = {word: _position(word, named, size) for word in dict.fromkeys(words)}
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
            costs = np.array([self._real(word, (row + 1) * width - 1) for row, word in enumerate(written)])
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

    def _real(self, word: str, index: int | None = None) -> float:
        """A cost as written. In toulbar2 "inf" forbids, also when maximising."""
        value = reals(word.encode(errors="replace"))
        if len(value) != 1 or math.isnan(value[0]) or (value[0] == -math.inf and self.sign > 0):
            message = f"expected a cost, but found {shown(word)}"
            raise self.error(message) if index is None else self.scanner.error_in_list(index, message)
        return self.sign * math.inf if math.isinf(value[0]) else float(value[0])

    def _units(self, written: Floats) -> Floats:
        """Costs to minimise, in units of the precision. Further decimals are cut off, as toulbar2 does."""
        with np.errstate(over="ignore"):
            nearest = np.rint(np.abs(written) * self.scale)
        return self.sign * np.sign(written) * (nearest - (nearest / self.scale > np.abs(written))) + 0.0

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
            counts, units = np.array([len(own) for own in costs]), self._units(np.concatenate(costs))
            if full:
                yield Dense(*heads, np.append(0, np.cumsum(counts)), units)
            else:
                rest = np.array(shapes, np.int64), self._units(np.array(defaults)), counts, np.concatenate(tuples)
                yield from Listings(*heads, *rest, units).stored()

    def error(self, message: str) -> FormatError:
        return self.scanner.error(message)

    def word(self, tag: str) -> str:
        self.scanner.tag(tag)
        return self.scanner.word(f"the value of {tag!r}" if tag else "a number")

    def integer(self, tag: str) -> int:
        if not _WHOLE.fullmatch(word := self.word(tag)):
            raise self.error(f"expected a whole number, but found {shown(word)}")
        return int(word)

    def cost(self, tag: str = "") -> float:
        if (units := float(self._units(np.array(self._real(self.word(tag)))))) < 0:
            raise self.error("a function given by a keyword cannot be a reward: this cost must have the other sign")
        return units

    def variable(self) -> int:
        if (index := _position(word := self.scanner.word("a variable"), self.indices, len(self.sizes))) < 0:
            raise self.error(f"{shown(word)} is not a variable")
        return index

    def entries(self, tag: str, count: int | None = None, *, grouped: bool = False) -> Iterator[None]:
        scanner, done = self.scanner, 0
        scanner.tag(tag)
        for done, _ in enumerate(scanner.entries(f"the list {tag!r}"), 1):
            if count is not None and done > count:
                break
            if grouped:
                scanner.open(f"an entry of {tag!r}")
            yield
            if grouped:
                scanner.close(f"an entry of {tag!r}")
        if count not in (None, done):
            raise self.error(f"the list {tag!r} must have {count:,} entries, one per variable")

    def two_lists(self) -> tuple[list[int], list[int]]:
        return [self.variable() for _ in self.entries("vars1")], [self.variable() for _ in self.entries("vars2")]


def _position(word: str, named: dict[str, int], size: int) -> int:
    """The position that a name or a number stands for; -1 if there is none."""
    if word in named:
        return named[word]
    return int(word) if _WHOLE.fullmatch(word) and 0 <= int(word) < size else -1
