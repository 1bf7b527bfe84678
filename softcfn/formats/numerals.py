"""The numbers in a block of text, parsed by array arithmetic: several times faster than NumPy's own parsers."""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from softcfn.gates.kinds import Floats, Ints

WORD = -(2**63)  # the value of a token that is not a whole number
HUGE = 2**63 - 1  # larger numbers are read as this
_EXACT_DIGITS = 15  # a double holds such a number and its power of ten, so their quotient is correctly rounded
_POWERS = 10.0 ** np.arange(_EXACT_DIGITS + 1)


class _Block:
    """The tokens of a text between white space, and the number that the last eight digits before each byte spell."""

    def __init__(self, block: bytes) -> None:
        # Byte i of the block is text[i + 2], so index i of text[1:] is what comes before it.
        self.text = text = np.frombuffer(b"  %b " % block, np.uint8)
        solid = (text != ord(" ")) & (text - ord("\t") > ord("\r") - ord("\t"))
        self.starts, self.ends = (solid[2:] > solid[1:-1]).nonzero()[0], (solid[2:] < solid[1:-1]).nonzero()[0]
        self.lengths = self.ends - self.starts  # without a sign
        self.negative = None
        if b"-" in block or b"+" in block:
            first = text[2:].take(self.starts)
            self.negative = first == ord("-")
            self.lengths -= self.negative | (first == ord("+"))
        values = text[1:] - ord("0")
        digits = (values < 10).view(np.uint8)
        values *= digits
        for step, kind in ((1, np.uint8), (2, np.uint16), (4, np.uint32)):  # join each run with the one before it
            goes_on = (digits[step:] == step).view(np.uint8)
            before = (values[:-step] * goes_on).astype(kind, copy=False)
            before *= 10**step
            values = values.astype(kind, copy=False)
            values[step:] += before
            digits[step:] += digits[:-step] * goes_on
        self._values, self._digits = values, digits

    def runs(self, ends: Ints) -> tuple[Ints, NDArray[np.uint8]]:
        """The number that the digits before each place spell, and how many there are; at most 24 are read."""
        sizes, digits = self._values.take(ends).astype(np.uint64), self._digits.take(ends)
        for done in (8, 16):
            if not len(longer := (digits == done).nonzero()[0]):
                break
            before = ends[longer] - done
            high = np.minimum(self._values.take(before).astype(np.uint64), HUGE // 10**done + 1)
            sizes[longer] = np.minimum(sizes[longer] + high * 10**done, HUGE)
            digits[longer] += self._digits.take(before)
        return sizes.view(np.int64), digits

    def signed(self, sizes: NDArray) -> NDArray:
        if self.negative is not None:
            sizes *= 1 - 2 * self.negative.view(np.int8)
        return sizes


def whole_numbers(block: bytes) -> tuple[Ints, Ints]:
    """The value and the offset of each token."""
    tokens = _Block(block)
    sizes, digits = tokens.runs(tokens.ends)
    values = tokens.signed(sizes)
    values[(digits != tokens.lengths) | (digits == 0)] = WORD
    return values, tokens.starts


def real_numbers(block: bytes) -> tuple[Ints, Ints, Floats]:
    """As ``whole_numbers``, where one with a sign counts as a word; and each token as a real number, or NaN.

    Short decimals are parsed in bulk, and other tokens one by one.
    """
    tokens = _Block(block)
    tails, decimals = tokens.runs(tokens.ends)
    points = tokens.ends - decimals
    pointed = tokens.text[1:].take(points) == ord(".")
    heads, leading = tokens.runs(points - pointed)
    scales, digits = _POWERS.take(decimals * pointed, mode="clip"), decimals + leading
    values = tokens.signed((heads * scales + tails) / scales)
    others = (digits + pointed != tokens.lengths) | (digits == 0) | (digits > _EXACT_DIGITS)
    if others.any():
        spans = zip(tokens.starts[others].tolist(), tokens.ends[others].tolist(), strict=True)
        values[others] = reals([block[start:end] for start, end in spans])
    return np.where(decimals == tokens.ends - tokens.starts, tails, WORD), tokens.starts, values


def reals(words: list[bytes]) -> Floats:
    """Each word as a real number; NaN for those that are none."""
    if b"_" not in b"".join(words):
        with suppress(ValueError):
            return np.fromiter(map(float, words), float, len(words))
    return np.array([real(word) for word in words])


def real(word: bytes) -> float:
    try:
        return float(word.replace(b"_", b"?"))  # Python would pass over underscores
    except ValueError:
        return np.nan
