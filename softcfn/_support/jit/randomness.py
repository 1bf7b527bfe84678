"""Random numbers for kernels, from a counter in each search's own record (the SplitMix scheme)."""

from typing import Any

from softcfn._support.jit import inner_kernel

_GOLDEN, _FIRST, _SECOND = -7046029254386353131, -4658895280553007687, -7723592293110705685


@inner_kernel
def mixed(word: int) -> int:
    word = (word ^ ((word >> 30) & (2**34 - 1))) * _FIRST
    word = (word ^ ((word >> 27) & (2**37 - 1))) * _SECOND
    return word ^ ((word >> 31) & (2**33 - 1))


@inner_kernel
def uniform(run: Any) -> float:
    """A number in [0, 1)."""
    run.random += _GOLDEN
    return (mixed(run.random) & (2**53 - 1)) * 2.0**-53


@inner_kernel
def below(run: Any, count: int) -> int:
    """A whole number in [0, count)."""
    return int(uniform(run) * count)
