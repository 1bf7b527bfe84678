"""Temperatures for simulated annealing, and the form that every method of search takes."""

from collections.abc import Callable, Iterator

from softcfn.engines.local.tuning import LEAST_STAGE, STAGES

Plan = Iterator[tuple[Callable[[], None], int]]  # calls of a kernel, each with the work to spend in it
Method = Callable[[int], Plan]  # given the work that it may spend


def cooling(hot: float, cold: float, work: int, work_left: Callable[[], float]) -> Iterator[tuple[float, int]]:
    """Geometrically falling temperatures and the work for each, cut down if the solve would end before the last."""
    stages = min(max(work // LEAST_STAGE, 4), STAGES)
    for stage in range(stages):
        yield hot * (cold / hot) ** (stage / (stages - 1)), 1 + int(min(work / stages, work_left() / (stages - stage)))
