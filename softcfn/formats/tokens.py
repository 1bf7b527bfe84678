"""Text split at white space, with errors that point at a token."""

import functools
import re
from collections.abc import Iterator

import numpy as np

from softcfn.formats.numerals import HUGE, real_numbers, whole_numbers
from softcfn.formats.source import FormatError, Source, shown
from softcfn.gates.kinds import Flags, Ints

BLOCK = 2**17  # bytes; the arrays of one block stay in the processor's cache
_SPACE, _TOKEN = re.compile(rb"\s"), re.compile(rb"\S*")


@functools.cache
def _keep_freed_memory() -> None:
    """Once glibc has seen a large array freed, it stops returning each block's arrays to the system, at great cost."""
    np.empty(2**24, np.uint8)


def boundary(data: bytes, position: int) -> int:
    """The first place from this one on at which the text can be cut without splitting a token."""
    space = _SPACE.search(data, position)
    return space.start() if space else len(data)


def _blocks(data: bytes, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    while start < end:
        stop = min(boundary(data, start + BLOCK), end)
        yield start, data[start:stop]
        start = stop


class Tokens:
    """The tokens of a source, or of a span of it: all at once in ``values``, or one by one from ``cursor``.

    If ``real`` is set, ``reals`` has them as real numbers too.
    """

    def __init__(self, source: Source, start: int = 0, end: int | None = None, *, real: bool = False) -> None:
        self.source, self.cursor = source, 0
        _keep_freed_memory()
        end = len(source.data) if end is None else end
        room = (end - start) // 2 + 1  # memory that is never written is never taken
        values, starts, reals, count = np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room * real), 0
        for offset, block in _blocks(source.data, start, end):
            numbers, places, *decimals = (real_numbers if real else whole_numbers)(block)
            slots = slice(count, count := count + len(numbers))
            values[slots], starts[slots] = numbers, places + offset
            if real:
                reals[slots] = decimals[0]
        self.values, self.starts, self.reals = values[:count], starts[:count], reals[:count]
        self.items = self.values.data  # quicker than the array to read one by one

    def __len__(self) -> int:
        return len(self.values)

    def text(self, index: int) -> bytes:
        return _TOKEN.match(self.source.data, self.starts[index])[0]  # type: ignore[index]

    def error(self, index: int, message: str) -> FormatError:
        return self.source.error(int(self.starts[index]) if index < len(self) else len(self.source.data), message)

    def unexpected(self, index: int, what: str) -> FormatError:
        found = f"found {shown(self.text(index))}" if index < len(self) else "the file ends here"
        return self.error(index, f"expected {what}, but {found}")

    def word(self, what: str) -> bytes:
        if self.cursor >= len(self):
            raise self.unexpected(self.cursor, what)
        self.cursor += 1
        return self.text(self.cursor - 1)

    def integer(self, what: str, least: int = 0, most: int = HUGE) -> int:
        index = self.cursor
        if index >= len(self.items) or not least <= (value := self.items[index]) <= most:
            raise self.unexpected(index, _within(what, least, most))
        self.cursor = index + 1
        return value

    def skip(self, count: int, what: str) -> int:
        """Pass over tokens that the caller checks in bulk later. Returns the index of the first."""
        first = self.cursor
        if first + count > len(self.items):
            begun = self.error(first - 1, "").line
            raise self.error(len(self), f"the file ends within {what}, for which line {begun} needs {count:,} numbers")
        self.cursor += count
        return first

    def integers(self, count: int, what: str, least: int = 0, most: int = HUGE) -> Ints:
        first = self.skip(count, f"a list in which each entry is {what}")
        return self.checked(np.arange(first, first + count), what, least, most)

    def checked(self, indices: Ints, what: str, least: int, most: int | Ints) -> Ints:
        """The values of these tokens, which must lie within the bounds."""
        values = self.values.take(indices)
        if (wrong := (values < least) | (values > most)).any():
            place = wrong.argmax()
            limit = int(np.broadcast_to(most, values.shape).flat[place])
            raise self.unexpected(int(indices.flat[place]), _within(what, least, limit))
        return values

    def at_least(self, indices: Ints, values: Ints, limit: float) -> Flags:
        """Which of these tokens, with these values, reach a limit. Those read as ``HUGE`` are compared in full."""
        if limit <= HUGE:
            return values >= limit
        reached = values == HUGE
        reached[reached] = [int(self.text(index)) >= limit for index in indices[reached].tolist()]
        return reached

    def require_end(self, what: str) -> None:
        if self.cursor < len(self):
            raise self.unexpected(self.cursor, f"the end of the file after {what}")


def _within(what: str, least: int, most: int) -> str:
    if most < HUGE:
        return f"{what} (a whole number from {least:,} to {most:,})"
    return f"{what} (a whole number{f', at least {least:,}' if least > -HUGE else ''})"
