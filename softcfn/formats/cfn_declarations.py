"""The variables of a .cfn file, and the words that stand for variables, values and costs."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Kind, stack
from softcfn.expressions.tables import looked_up
from softcfn.formats.cfn_syntax import Scanner
from softcfn.formats.numerals import real
from softcfn.formats.parameters import Parameters
from softcfn.formats.precision import decimals_needed
from softcfn.formats.source import FormatError, shown
from softcfn.formats.tables import LARGEST_DOMAIN, LARGEST_INTERVAL
from softcfn.gates.kinds import Floats, Ints
from softcfn.model.builder import Builder

_WHOLE = re.compile(r"[-+]?\d{1,18}", re.ASCII)


class Declarations(Parameters):
    """Reads and declares the variables when made. Then it reads costs, and what refers to variables."""

    def __init__(self, scanner: Scanner, model: Builder) -> None:
        self.scanner, self.sign = scanner, -1 if model.maximizing else 1
        self.decimals = 0  # that the costs read so far need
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
            if (name := scanner.key("a variable's name")) in self.indices:
                raise self.error(f"two variables are named {shown(name)}")
            self.indices[name] = len(self.size_list)
        if scanner.at_opening():
            for index, value in enumerate(scanner.words(span := scanner.span("a domain"))):
                if value in values or value[:1].isdigit():
                    fault = "is listed twice" if value in values else "starts with a digit, as only a position may"
                    raise scanner.error_in_list(span, index, f"the value name {shown(value)} {fault}")
                values[value] = index
            size = len(values)
        else:
            size = abs(self.number("", -LARGEST_INTERVAL, LARGEST_DOMAIN))
        if not size:
            raise self.error("this domain is empty")
        self.size_list.append(size)
        self.value_indices.append(values)

    def _declare(self, model: Builder, sizes: Ints) -> Expr:
        if not self.indices and not any(self.value_indices):
            return model.ints(len(sizes), 0, sizes - 1, "x")
        names = {index: name for name, index in self.indices.items()}
        wires = []
        for index, (values, size) in enumerate(zip(self.value_indices, self.size_list, strict=True)):
            name = names.get(index, f"x{index}")
            while index not in names and name in self.indices:
                name += "_"
            variable = model.labels((), list(values), name) if values else model.ints((), 0, size - 1, name)
            wires.append(variable.wires)
        return Expr(model.tape, np.array(wires, np.int64), Kind.INTEGER)

    def is_cost(self, written: Any) -> Any:
        return written > -math.inf if self.sign > 0 else written >= -math.inf

    def real(self, word: str, position: int | None = None) -> float:
        """A cost as written."""
        if not self.is_cost(value := real(word.encode(errors="replace"))):
            raise self.scanner.error(f"expected a cost, but found {shown(word)}", position)
        return value

    def minimised(self, written: Floats) -> Floats:
        """Costs to minimise. As in toulbar2, "inf" forbids also when maximising."""
        self.decimals = decimals_needed(written, self.decimals)
        return written if self.sign > 0 else np.where(written == np.inf, np.inf, 0.0 - written)

    def error(self, message: str) -> FormatError:
        return self.scanner.error(message)

    def word(self, tag: str) -> str:
        self.scanner.tag(tag)
        return self.scanner.word(f"the value of {tag!r}" if tag else "a number")

    def integer(self, tag: str) -> int:
        if not _WHOLE.fullmatch(word := self.word(tag)):
            raise self.error(f"expected a whole number, but found {shown(word)}")
        return int(word)

    def signed_cost(self, tag: str = "") -> float:
        return float(self.minimised(np.array([self.real(self.word(tag))]))[0])

    def variable(self) -> int:
        if (index := position_of(word := self.scanner.word("a variable"), self.indices, len(self.sizes))) < 0:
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

    def by_name(self, scope: Ints, values: Ints) -> tuple[Expr, Ints]:
        """As in toulbar2, unnamed values are v0, v1, ..., and a position is named by the first variable that has it."""
        if not any(self.value_indices[variable] for variable in scope):
            return self.x[scope], values
        codes: dict[str, int] = {}
        first_codes: list[int] = []
        coded = []
        for variable in scope.tolist():
            names = self.value_indices[variable] or (f"v{value}" for value in range(self.size_list[variable]))
            row, x = [codes.setdefault(name, len(codes)) for name in names], self.x[variable]
            in_place = row == list(range(len(row)))
            coded.append(x if in_place else looked_up(x.tape, np.array(row), Kind.INTEGER, [x.wires]))
            first_codes += row[len(first_codes) :]
        listed = [first_codes[value] if 0 <= value < len(first_codes) else -1 for value in values.tolist()]
        return stack(coded), np.array(listed, np.int64)

    def has_more(self, tag: str) -> bool:
        return self.scanner.at_tag(tag) if self.scanner.tagged else not self.scanner.at_closing()

    def two_lists(self) -> tuple[list[int], list[int]]:
        return [self.variable() for _ in self.entries("vars1")], [self.variable() for _ in self.entries("vars2")]


def position_of(word: str, named: dict[str, int], size: int) -> int:
    """The position that a name or a number stands for; -1 if there is none."""
    if word in named:
        return named[word]
    return int(word) if _WHOLE.fullmatch(word) and 0 <= int(word) < size else -1


def unknown(word: str, what: str, size: int) -> str:
    return f"{shown(word)} is not {what}, by name or by a position from 0 to {size - 1:,}"
