"""Temperatures for simulated annealing, and the form that every method of search takes."""

from collections.abc import Callable, Iterator

import numpy as np

from softcfn.engines.local.tuning import CLOSED_RATIO, HUGE_RATIO, LEAST_STAGE, STAGES
from softcfn.gates.kinds import Floats

Plan = Iterator[tuple[Callable[[], None], int]]  # calls of a kernel, each with the work to spend in it
Method = Callable[[int], Plan]  # given the work that it may spend


def cooling(hot: float, cold: float, work: int, work_left: Callable[[], float]) -> Iterator[tuple[float, int]]:
    """Geometrically falling temperatures and the work for each, cut down if the solve would end before the last."""
    stages = min(max(work // LEAST_STAGE, 4), STAGES)
    for stage in range(stages):
        yield hot * (cold / hot) ** (stage / (stages - 1)), 1 + int(min(work / stages, work_left() / (stages - stage)))


def without_gaps(sizes: Floats) -> Floats:
    """Sizes of at least 0 in the same order, with each huge gap between them narrowed: 1, 3, 1e30 become 1, 3, 808."""
    positive = sizes[sizes > 0]
    if not len(positive) or positive.max() / HUGE_RATIO < positive.min():
        return sizes
    exponents = np.flatnonzero(np.bincount(np.frexp(positive)[1] + 1100)) - 1100  # no double's is below -1100
    gaps = np.diff(exponents, prepend=exponents[0])
    shifts = np.where(gaps > np.log2(HUGE_RATIO), gaps - int(np.log2(CLOSED_RATIO)), 0).cumsum()
    return np.ldexp(sizes, -shifts[exponents.searchsorted(np.frexp(sizes)[1] * (sizes > 0), "right") - 1])
