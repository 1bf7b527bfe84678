"""Choosing, among faithful cost functions, the one on which local search solves a model fastest."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn._support.reports import Block, Report, Table
from softcfn.compiler.network import compile_network
from softcfn.engines import outsized
from softcfn.engines.base import Settings
from softcfn.engines.lookup import engine_named
from softcfn.icn import CostFunction
from softcfn.model.problem import Problem

_NOISE = 1e-12  # of a cost, relative to the best one
Trace = tuple[tuple[float, float], ...]  # seconds and cost at each improvement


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
    build: Callable[[CostFunction], Problem],
    *,
    time_limit: float | None = 1.0,
    iterations: int | None = None,
    runs: int = 3,
    seed: int = 0,
    stop: threading.Event | None = None,
) -> Race:
    """Time local search on ``build(cost)`` for each faithful candidate; one function stands for its alternatives.

    A run is solved once it is feasible and as good as the best run of any candidate. So that objectives compare, the
    function should guide hard rules, or grade rules that can all be met. Ties go to the earlier candidate.
    ``time_limit`` is for each run. After ``stop`` is set, the runs that are left count as not solved.
    """
    costs = candidates.alternatives if isinstance(candidates, CostFunction) else candidates
    faithful = [cost for cost in costs if cost.faithful is not False]
    if not faithful or runs < 1:
        raise ModelError("a race needs at least one faithful cost function and at least one run")
    Budget(time_limit)  # a wrong limit fails before any work
    settings = [Settings(iterations=iterations, seed=seed + run, threads=1) for run in range(runs)]
    traces = [_traces(build, cost, settings, time_limit, stop) for cost in tracked(faithful, "racing")]
    best = min((value for candidate in traces for trace in candidate for _, value in trace), default=0.0)
    target = best + _NOISE * abs(best)
    entries = []
    for cost, candidate in zip(faithful, traces, strict=True):
        times = [min((t for t, value in trace if value <= target), default=math.inf) for trace in candidate]
        entries.append(Entry(cost, sum(t < math.inf for t in times), median(times)))
    return Race(tuple(sorted(entries, key=lambda entry: (entry.seconds, -entry.solved))), runs)


def _traces(
    build: Callable[[CostFunction], Problem],
    cost: CostFunction,
    runs: list[Settings],
    time_limit: float | None,
    stop: threading.Event | None,
) -> list[Trace]:
    """One candidate's runs. Compiling its model has a time limit like a run's, and is charged to none."""
    local, traces = engine_named("local"), []
    if stop is not None and stop.is_set():
        return [()]
    model = build(cost)
    if not isinstance(model, Problem):
        raise ModelError(f"build(cost) must return a Model; got {model!r}")
    with suppress(OutOfBudget):
        with Budget(time_limit, stop).applied():
            network = compile_network(model, graded=True)
        for settings in (Settings(iterations=1), *runs):  # the first loads the search
            budget = Budget(time_limit, stop)
            with budget.applied():
                outcome = outsized.solve(network, replace(settings, budget=budget), engine=local)
            if outcome.interrupted:
                raise KeyboardInterrupt
            traces.append(outcome.trace)
    return traces[1:] + [()] * (len(runs) - len(traces[1:]))
