"""The kinds of argument that an operation takes: what the search tries, how each prints and what it stands for."""

import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from softcfn._support.errors import ModelError
from softcfn.icn.setting import PART, Setting, is_quantity, part_in

_ARRAY = f"p|{PART}"
_ENTRY = re.compile(rf"({_ARRAY})\[(i|i\+1)\]")


@dataclass(frozen=True)
class Vocabulary:
    """What a search may name: values of the domain, and the parts of the data by the roles that they can play."""

    n: int
    values: Sequence[int | str] = ()
    numbers: Sequence[str] = ()
    per_position: Sequence[str] = ()  # arrays of numbers
    own_values: Sequence[str] = ()  # arrays with a value of the domain per position
    per_gap: Sequence[str] = ()  # arrays with an entry for each two neighbours
    per_value: Sequence[tuple[str, int]] = ()  # arrays, each with the value that its first entry is for
    sets: Sequence[str] = ()


class Kind:
    """What one argument of an operation may be. ``tried`` lists what the search tries."""

    wanted = "a whole number or such as 'p+1'"
    is_value = False  # whether it stands for values of the domain, so that renaming these changes the cost

    def __init__(self, *tried: int | str) -> None:
        self.tried = tried

    def options(self, names: Vocabulary) -> Iterable[Any]:
        """Where the parameter is data, each of its numbers takes the place of ``p``."""
        for argument in self.tried:
            if isinstance(argument, str) and "p" in argument and names.numbers:
                yield from (argument.replace("p", name) for name in names.numbers)
            else:
                yield argument
        if 3 in self.tried and names.n > 4:
            yield from range(4, min(names.n, 8) + 1)  # constants that mean something only on longer rows

    def accepts(self, argument: Any) -> bool:
        return is_quantity(argument)

    def resolve(self, argument: Any, setting: Setting) -> Any:
        return setting.resolve(argument)

    def show(self, argument: Any, labels: Sequence[Hashable] | None) -> str:
        return str(argument)

    def source(self, argument: Any) -> str:
        """Python code for what it stands for, given ``n``, ``p`` and the dict ``data``."""
        name = self.part(argument)
        return str(argument) if name is None else argument.replace(name, f"data[{name!r}]")

    def part(self, argument: Any) -> str | None:
        """The part of the data that it refers to."""
        return part_in(argument)

    def uses_parameter(self, argument: Any) -> bool:
        """Whether it refers to a parameter that is a single value."""
        return isinstance(argument, str) and "p" in argument and self.part(argument) is None


class Number(Kind):
    """A count, a length or a difference: a constant, or a quantity such as ``"p+1"``."""


class Value(Kind):
    """A value of the domain: a constant, or the parameter."""

    is_value = True

    def options(self, names: Vocabulary) -> Iterable[Any]:
        return names.values

    def show(self, argument: Any, labels: Sequence[Hashable] | None) -> str:
        known = labels is not None and argument in range(len(labels))
        return repr(labels[argument]) if labels and known else str(argument)


class _Literal(Kind):
    """An argument that stands for itself."""

    def resolve(self, argument: Any, setting: Setting) -> Any:
        return argument

    def source(self, argument: Any) -> str:
        return repr(argument)

    def part(self, argument: Any) -> None:
        return None

    def uses_parameter(self, argument: Any) -> bool:
        return False


class Word(_Literal):
    """One of a few fixed words."""

    def __init__(self, *tried: str) -> None:
        self.tried, self.wanted = tried, f"one of {tried}"

    def options(self, names: Vocabulary) -> Iterable[Any]:
        return self.tried

    def accepts(self, argument: Any) -> bool:
        return argument in self.tried


class Patterns(_Literal):
    """A tuple of short sequences of values."""

    wanted, is_value = "a list of sequences of one to three values", True

    def accepts(self, argument: Any) -> bool:
        return isinstance(argument, tuple) and all(
            isinstance(pattern, tuple) and len(pattern) in (1, 2, 3) and all(type(code) is int for code in pattern)
            for pattern in argument
        )

    def show(self, argument: Any, labels: Sequence[Hashable] | None) -> str:
        return "{" + ", ".join(" ".join(Value().show(code, labels) for code in p) for p in argument) + "}"


class PerPosition(Kind):
    """An array with an entry per position, written ``"p[0][i]"``; or one of the numbers in ``tried``, for all."""

    wanted = "such as 'p[i]' or 'p[0][i]', or a whole number"

    def options(self, names: Vocabulary) -> Iterable[Any]:
        return [*(f"{name}[i]" for name in names.per_position), *super().options(names)]

    def accepts(self, argument: Any) -> bool:
        match = _entry(argument)
        return match[2] == "i" if match else bool(self.tried) and is_quantity(argument)

    def resolve(self, argument: Any, setting: Setting) -> Any:
        if (match := _entry(argument)) is None:
            return setting.resolve(argument)
        if len(entries := setting.array(match[1])) != setting.n:
            raise ModelError(f"{match[1]} needs an entry for each of {setting.n} positions, but has {len(entries)}")
        return entries

    def source(self, argument: Any) -> str:
        return f"data[{match[1]!r}]" if (match := _entry(argument)) else super().source(argument)

    def part(self, argument: Any) -> str | None:
        return match[1] if (match := _entry(argument)) else part_in(argument)


class OwnValue(PerPosition):
    """An array with a value of the domain for each position."""

    is_value = True

    def options(self, names: Vocabulary) -> Iterable[Any]:
        return [f"{name}[i]" for name in names.own_values]


class PerGap(PerPosition):
    """An entry for each two neighbours: that of the first, ``"p[i]"``, or of the second, ``"p[i+1]"``."""

    wanted = "such as 'p[i]' or 'p[0][i+1]'"

    def options(self, names: Vocabulary) -> Iterable[Any]:
        return [*(f"{name}[i]" for name in names.per_gap), *(f"{name}[i+1]" for name in names.per_position)]

    def accepts(self, argument: Any) -> bool:
        return _entry(argument) is not None

    def resolve(self, argument: Any, setting: Setting) -> Any:
        name = self.part(argument) or ""
        if argument.endswith("[i+1]"):
            return super().resolve(argument, setting)[1:]
        if len(setting.array(name)) == setting.n - 1:
            return setting.array(name)
        return super().resolve(argument, setting)[:-1]

    def source(self, argument: Any) -> str:
        return super().source(argument) + ("[1:]" if argument.endswith("[i+1]") else "[: n - 1]")


class PerValue(Kind):
    """An array with an entry per value, written ``(name, first value)``; or one of the numbers in ``tried``, for all.

    It stands for ``(array, first value)``, and prints as the entry for ``index``.
    """

    wanted = "such as ('p[1]', 0), an array and the value that its first entry is for"

    def __init__(self, index: str, *tried: int | str) -> None:
        self.index, self.tried = index, tried

    def options(self, names: Vocabulary) -> Iterable[Any]:
        return [*names.per_value, *super().options(names)]

    def accepts(self, argument: Any) -> bool:
        if not isinstance(argument, tuple):
            return bool(self.tried) and is_quantity(argument)
        return list(map(type, argument)) == [str, int] and re.fullmatch(_ARRAY, argument[0]) is not None

    def resolve(self, argument: Any, setting: Setting) -> Any:
        return (setting.array(argument[0]), argument[1]) if isinstance(argument, tuple) else setting.resolve(argument)

    def show(self, argument: Any, labels: Sequence[Hashable] | None) -> str:
        if not isinstance(argument, tuple):
            return str(argument)
        return f"{argument[0]}[{self.index}{f'{-argument[1]:+d}' if argument[1] else ''}]"

    def source(self, argument: Any) -> str:
        return f"(data[{argument[0]!r}], {argument[1]})" if isinstance(argument, tuple) else super().source(argument)

    def part(self, argument: Any) -> str | None:
        return argument[0] if isinstance(argument, tuple) else part_in(argument)


class Members(Kind):
    """An array of any length that lists values of the domain."""

    wanted, is_value = "such as 'p' or 'p[0]'", True

    def options(self, names: Vocabulary) -> Iterable[Any]:
        return names.sets

    def accepts(self, argument: Any) -> bool:
        return isinstance(argument, str) and re.fullmatch(_ARRAY, argument) is not None

    def resolve(self, argument: Any, setting: Setting) -> Any:
        return setting.array(argument)

    def part(self, argument: Any) -> str:
        return str(argument)


def _entry(argument: Any) -> re.Match[str] | None:
    return _ENTRY.fullmatch(argument) if isinstance(argument, str) else None
