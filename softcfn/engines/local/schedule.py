"""Cooling schedules."""

from collections.abc import Callable, Iterator

Plan = Iterator[tuple[Callable[[], None], int]]  # calls of a kernel, each with the work to spend in it
Method = Callable[[int], Plan]  # given the work that it may spend
STAGES = 24
_LEAST_STAGE = 5_000  # less work is not worth a call


def cooling(hot: float, cold: float, work: int, work_left: Callable[[], float]) -> Iterator[tuple[float, int]]:
    """Falling temperatures and the work for each, cut down if the solve's limits would end the schedule early."""
    stages = min(max(work // _LEAST_STAGE, 4), STAGES)
    for stage in range(stages):
        yield hot * (cold / hot) ** (stage / (stages - 1)), 1 + int(min(work / stages, work_left() / (stages - stage)))
