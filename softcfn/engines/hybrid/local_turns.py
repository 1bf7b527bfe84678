"""Local search in turns, as a source of assignments. It proves nothing here, as the network may be only a part."""

import dataclasses
import functools
import threading
import time

import numpy as np

from softcfn.compiler.network import Network, regraded
from softcfn.engines.hybrid.progress import Progress
from softcfn.engines.local import Walk

LOCAL_SEARCH = "local search"


class LocalTurns:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._resting: list[Walk] = []  # a worker that finds none starts another
        self.is_spent = False

    @functools.cached_property
    def _graded(self) -> Network | None:
        return regraded(self._progress.network)

    def _new_walk(self, rng: np.random.Generator) -> Walk | None:
        progress, graded = self._progress, self._graded
        if graded is None:
            return None
        settings = dataclasses.replace(
            progress.settings,
            seed=int(rng.integers(2**31)),
            start=progress.settings.start if progress.best is None else progress.best.assignment.astype(float),
            iterations=None,
            verbose=False,
            budget=progress.settings.budget.share(until=progress.over.is_set),
            on_solution=lambda assignment: progress.offer(assignment, LOCAL_SEARCH),
        )
        return Walk(graded, settings)

    def turn(self, seconds: float, stop: threading.Event, rng: np.random.Generator) -> None:
        """Search on for so long, from the best assignment that any method has found."""
        progress = self._progress
        with progress.lock:
            walk = self._resting.pop() if self._resting else None
        if (walk := walk or self._new_walk(rng)) is None:
            self.is_spent = True
            return
        if progress.best is not None and progress.finder != LOCAL_SEARCH:
            walk.offer(progress.best.assignment)
        end = time.monotonic() + seconds
        while not self.is_spent and not stop.is_set() and time.monotonic() < end:
            self.is_spent = not walk.step()
        progress.nearest = walk.assignment
        self._resting.append(walk)
