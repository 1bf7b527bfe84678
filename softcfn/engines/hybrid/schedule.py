"""Sharing the cores and the time between proving and improving.

The whole integer program goes to its solver first, and an easy model ends there. After a head start, workers on the
other cores look for better assignments. If they pull ahead while a proof is far off, they take over the solver's cores;
once they stall, the solver gets these back, and starts from their best.
"""

from __future__ import annotations

import dataclasses
import math
import threading
import time
from typing import TYPE_CHECKING

from ilp.cores import usable_cores
from softcfn._support.clock import compile_aside
from softcfn._support.stopping import Signal
from softcfn.compiler.network import Network
from softcfn.engines import integer_program
from softcfn.engines.base import Outcome, Settings
from softcfn.engines.hybrid.progress import Progress
from softcfn.gates.kinds import Ints

if TYPE_CHECKING:
    from softcfn.engines.hybrid.improving import Improver

_HEAD_START, _SHORTEST_TURN = 0.5, 1.0  # seconds
_TURN, _LONGEST_TURN, _STALL = 0.12, 0.4, 0.25  # shares of the time limit
_TURN_PER_EDGE = 1.5e-5  # seconds; a large program takes long to solve even if it is easy
_CLOSE = 0.03  # the gap within which a proof is worth waiting for
_POLL, _GRACE = 0.02, 0.2  # seconds


def solve(network: Network, settings: Settings) -> Outcome:
    """Solve within the time limit. Without one, this is the integer program's solver alone."""
    seconds = settings.budget.remaining()
    if not settings.budget.is_timed:
        return integer_program.solve(network, settings)
    return _Schedule(network, settings, seconds).run()


class _Schedule:
    def __init__(self, network: Network, settings: Settings, seconds: float) -> None:
        self.progress, self._seconds = Progress(network, settings), seconds
        self._cores = settings.threads or usable_cores()
        self._spare = self._cores // 2  # the workers that run beside the solver
        turn = max(_SHORTEST_TURN, _TURN * seconds, _TURN_PER_EDGE * len(network.circuit.edges))
        self._turn = min(turn, _LONGEST_TURN * seconds)
        self._workers: list[threading.Thread] = []
        self._improver: Improver | None = None
        self._lock = threading.Lock()

    def run(self) -> Outcome:
        progress, interrupted = self.progress, False
        try:
            self._hire(self._spare, progress.over, progress.elapsed() + min(_HEAD_START, self._turn / 4))
            while not (interrupted := self._prove()) and not progress.over.is_set():
                self._improve()
                if progress.over.is_set():
                    break
            if progress.proof is None:
                progress.offer(progress.default(), "the start")
        except KeyboardInterrupt:
            interrupted = True
        finally:
            progress.over.set()
            outcome = progress.outcome(interrupted)
            patience = time.monotonic() + _GRACE
            for worker in self._workers:  # one that is still compiling kernels ends when that is done
                worker.join(max(0.0, patience - time.monotonic()))
        if progress.error is not None:
            raise progress.error
        return outcome

    def _prove(self) -> bool:
        """Give the solver a turn. Returns whether Ctrl-C ended it."""
        progress, settings = self.progress, self.progress.settings
        began, finder = progress.elapsed(), "the integer program"

        def is_over() -> bool:
            spent = progress.elapsed() - began
            return progress.over.is_set() or (spent > self._turn and self._should_yield(finder, began, spent))

        def found(assignment: Ints) -> None:
            progress.offer(assignment, finder)

        # On two cores the solver keeps its own choice of threads, as it has no portfolio on one.
        threads = None if settings.threads is None and self._cores == 2 else self._cores - self._spare
        start = settings.start if progress.best is None else progress.best.assignment.astype(float)
        own = dataclasses.replace(
            settings, threads=threads, start=start, budget=settings.budget.share(until=is_over), on_solution=found
        )
        outcome = integer_program.solve(progress.network, own)
        progress.take(outcome)
        return outcome.interrupted

    def _should_yield(self, finder: str, began: float, spent: float) -> bool:
        progress, best = self.progress, self.progress.best
        if not self._spare:  # turns on a single core
            return began < self._turn or spent > 2 * self._turn
        if best is None or progress.finder == finder or progress.improved_at < began:
            return False
        gap = best.costs[0] - progress.bounds[0]
        return gap == math.inf or gap > _CLOSE * abs(best.costs[0]) or spent > _LONGEST_TURN * self._seconds

    def _improve(self) -> None:
        """Let workers have the solver's cores until they stall."""
        progress = self.progress
        began = progress.elapsed()

        def has_stalled() -> bool:
            idle = progress.elapsed() - max(began, progress.improved_at)
            return idle > _STALL * self._seconds and progress.remaining() > self._turn

        recall = Signal(progress.over.is_set)
        hired = self._hire(self._cores - self._spare, recall)
        while not (progress.over.is_set() or has_stalled()):
            progress.over.wait(_POLL)
        recall.set()
        while not progress.over.is_set() and any(worker.is_alive() for worker in hired):
            progress.over.wait(_POLL)

    def _hire(self, count: int, stop: threading.Event, not_before: float = 0.0) -> list[threading.Thread]:
        numbers = range(len(self._workers), len(self._workers) + count)
        hired = [threading.Thread(target=self._work, args=(own, stop, not_before), name="softcfn") for own in numbers]
        for worker in hired:
            worker.start()
            self._workers.append(worker)
        return hired

    def _work(self, number: int, stop: threading.Event, not_before: float) -> None:
        while not stop.is_set() and self.progress.elapsed() < not_before:
            stop.wait(_POLL)
        if stop.is_set():
            return
        compile_aside()
        try:
            with self._lock:
                if self._improver is None:
                    self.progress.offer(self.progress.default(), "the start")
                    from softcfn.engines.hybrid.improving import Improver

                    self._improver = Improver(self.progress, self._seconds)
            self._improver.work(number, stop)
        except BaseException as error:
            self.progress.error = error
            self.progress.over.set()
