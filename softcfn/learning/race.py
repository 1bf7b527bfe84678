"""Choosing, among faithful cost functions, the one on which local search solves a model fastest."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from softcfn._support.budget import Budget
from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn._support.reports import Block, Report, Table
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Outcome, Settings
from softcfn.icn import CostFunction
from softcfn.inference.model import Model
from softcfn.inference.solving import engine_named

_NOISE = 1e-12  # of a cost, relative to the largest that a run reports


class Entry(NamedTuple):
    cost: CostFunction
    solved: int  # how many runs reached the target
    seconds: float  # the median time to reach it; infinite if most runs did not


@dataclass(frozen=True, repr=False)
class Race(Report):
    """The candidates, fastest first."""

    entries: tuple[Entry, ...]
    runs: int

    @property
    def winner(self) -> CostFunction:
        return self.entries[0].cost

    def blocks(self) -> Iterator[Block]:
        rows = [
            (f"{solved} of {self.runs}", round(seconds, 4) if seconds < math.inf else None, cost.formula)
            for cost, solved, seconds in self.entries
        ]
        yield Table(("solved", "median seconds", "formula"), rows)


def race(
    candidates: CostFunction | Sequence[CostFunction],
    build: Callable[[CostFunction], Model],
    *,
    time_limit: float | None = 1.0,
    iterations: int | None = None,
    runs: int = 3,
    seed: int = 0,
) -> Race:
    """Time local search on ``build(cost)`` for each faithful candidate; one function stands for its alternatives.

    A run is solved once it is feasible and as good as the best run of any candidate. So that objectives compare, the
    function should guide hard rules, or grade rules that can all be met. Ties go to the earlier candidate.
    """
    costs = candidates.alternatives if isinstance(candidates, CostFunction) else candidates
    faithful = [cost for cost in costs if cost.faithful is not False]
    if not faithful or runs < 1:
        raise ModelError("a race needs at least one faithful cost function and at least one run")
    local = engine_named("local")
    outcomes: list[list[Outcome]] = []
    for cost in tracked(faithful, "racing"):
        model = build(cost)
        if not isinstance(model, Model):
            raise ModelError(f"build(cost) must return a Model; got {model!r}")
        network = compile_network(model, graded=True)
        local(network, Settings(iterations=1))  # so that no candidate pays for compiling the search
        outcomes.append([])
        for run in range(runs):
            outcomes[-1].append(
                local(network, Settings(budget=Budget(time_limit), iterations=iterations, seed=seed + run, threads=1))
            )
            if outcomes[-1][-1].interrupted:
                raise KeyboardInterrupt
    reached = [value for own in outcomes for outcome in own for _, value in outcome.trace]
    target = min(reached, default=math.inf) + _NOISE * max(map(abs, reached), default=0)
    entries = []
    for cost, own in zip(faithful, outcomes, strict=True):
        times = [min((t for t, value in outcome.trace if value <= target), default=math.inf) for outcome in own]
        entries.append(Entry(cost, sum(t < math.inf for t in times), median(times)))
    return Race(tuple(sorted(entries, key=lambda entry: (entry.seconds, -entry.solved))), runs)
