"""Text split at white space, its whole numbers parsed eight digits at a time by array arithmetic."""

import functools
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from softcfn.circuit.gates import Flags, Floats, Ints
from softcfn.formats.source import FormatError, Source, shown

WORD = -(2**63)  # the value of a token that is not a whole number
HUGE = 2**63 - 1  # larger numbers are read as this
BLOCK = 2**18  # bytes; the arrays of one block stay in the processor's cache
_MARGIN = b" " * 8
_SPACE, _TOKEN = re.compile(rb"\s"), re.compile(rb"\S*")
_LAST_BYTES = np.array([2**64 - 2 ** (64 - 8 * count) for count in range(9)], np.uint64)
_EACH_BYTE = 0x0101010101010101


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


def _eight_digits(windows: NDArray[np.uint64], ends: Ints, lengths: Ints) -> tuple[NDArray[np.uint64], Flags]:
    """The number in the last eight bytes, or fewer, before each end; and whether one of them is no digit."""
    word = windows[ends - 8]
    word ^= ord("0") * _EACH_BYTE
    word &= _LAST_BYTES.take(lengths, mode="clip")
    wrong = ((word + 0x76 * _EACH_BYTE) | word) & (0x80 * _EACH_BYTE) != 0
    for bits, power, mask in ((8, 10, 0x00FF00FF00FF00FF), (16, 100, 0x0000FFFF0000FFFF), (32, 10_000, 0xFFFFFFFF)):
        word *= (power << bits) + 1  # each group of digits is joined with its neighbour
        word >>= bits
        word &= mask
    return word, wrong


def _whole_numbers(block: bytes) -> tuple[Ints, Ints]:
    """The value and the offset of each token."""
    padded = _MARGIN + block + b" "
    text = np.frombuffer(padded, np.uint8)
    windows = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))
    solid = (text != ord(" ")) & (text - ord("\t") > ord("\r") - ord("\t"))
    edges = np.flatnonzero(solid[1:] != solid[:-1])
    starts, ends = edges[::2] + 1, edges[1::2] + 1
    first = text.take(starts)
    negative = first == ord("-")
    lengths = ends - starts - (negative | (first == ord("+")))
    sizes, wrong = _eight_digits(windows, ends, lengths)
    for done in (8, 16):
        if not len(longer := np.flatnonzero(lengths > done)):
            break
        digits, faulty = _eight_digits(windows, ends[longer] - done, lengths[longer] - done)
        sizes[longer] = np.minimum(sizes[longer] + np.minimum(digits, HUGE // 10**done + 1) * 10**done, HUGE)
        wrong[longer] |= faulty | (lengths[longer] > 24)
    values = sizes.view(np.int64)
    values *= 1 - 2 * negative.view(np.int8)
    values[wrong | (lengths == 0)] = WORD
    return values, starts - len(_MARGIN)


class Tokens:
    """The tokens of a source, or of a span of it: all at once in ``values``, or one by one from ``cursor``."""

    def __init__(self, source: Source, start: int = 0, end: int | None = None) -> None:
        self.source, self.cursor = source, 0
        _keep_freed_memory()
        end = len(source.data) if end is None else end
        room = (end - start) // 2 + 1  # memory that is never written is never taken
        values, starts, count = np.empty(room, np.int64), np.empty(room, np.int32), 0
        for offset, block in _blocks(source.data, start, end):
            numbers, places = _whole_numbers(block)
            values[count : count + len(numbers)], starts[count : count + len(numbers)] = numbers, places + offset
            count += len(numbers)
        self.values, self.starts = values[:count], starts[:count]
        self._items = self.values.data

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
        if index >= len(self._items) or not least <= (value := self._items[index]) <= most:
            raise self.unexpected(index, _within(what, least, most))
        self.cursor = index + 1
        return value

    def skip(self, count: int, what: str) -> int:
        """Pass over tokens that the caller checks in bulk later. Returns the index of the first."""
        first = self.cursor
        if first + count > len(self._items):
            begun = self.error(first - 1, "").line
            raise self.error(len(self), f"the file ends within {what}, for which line {begun} needs {count:,} numbers")
        self.cursor += count
        return first

    def integers(self, count: int, what: str, least: int = 0, most: int = HUGE) -> Ints:
        first = self.skip(count, f"a list in which each entry is {what}")
        return self.checked(np.arange(first, first + count), what, least, most)

    def checked(self, indices: Ints, what: str, least: int, most: int | Ints) -> Ints:
        """The values of these tokens, which must lie within the bounds."""
        values = self.values[indices]
        for place in np.flatnonzero((values < least) | (values > most))[:1]:
            limit = int(np.broadcast_to(most, values.shape).flat[place])
            raise self.unexpected(indices.flat[place], _within(what, least, limit))
        return values

    def reals(self, first: int) -> Floats:
        """The tokens from this index on as real numbers; NaN for those that are none."""
        data = self.source.data
        blocks = _blocks(data, int(self.starts[first]) if first < len(self) else len(data), len(data))
        return np.concatenate([np.zeros(0), *(reals(block) for _, block in blocks)])

    def require_end(self, what: str) -> None:
        if self.cursor < len(self):
            raise self.unexpected(self.cursor, f"the end of the file after {what}")


def _within(what: str, least: int, most: int) -> str:
    if most < HUGE:
        return f"{what} (a whole number from {least:,} to {most:,})"
    return f"{what} (a whole number{f', at least {least:,}' if least > -HUGE else ''})"


def reals(text: bytes) -> Floats:
    """The tokens of a text as real numbers; NaN for those that are none."""
    words = text.replace(b"_", b"?").split()
    try:
        return np.fromiter(map(float, words), float, len(words))
    except ValueError:
        return np.array([_real(word) for word in words])


def _real(word: bytes) -> float:
    try:
        return float(word)
    except ValueError:
        return np.nan
