"""Local search as a source of assignments. It proves nothing here, as it sees the whole model and not the network."""

import dataclasses
import time

import numpy as np

from softcfn._support.budget import Budget
from softcfn.compiler.network import graded_version
from softcfn.engines import local
from softcfn.engines.base import Settings
from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.state import SharedState

LOCAL_SEARCH = "local search"


class LocalTurns:
    def __init__(self, state: SharedState) -> None:
        self._state = state
        self._resting: list[local.Walk] = []  # a worker that finds none starts another
        self._graded = graded_version(state.network)
        self.is_spent = self._graded is None
        self.seconds = 0.0  # that its turns have taken

    def _settings(self, seed: int) -> Settings:
        return self._state.delegated(LOCAL_SEARCH, seed=seed, iterations=None, verbose=False, budget=self._state.budget)

    def run_alone(self) -> None:
        """Search on all the cores, for all the time that is left."""
        state = self._state
        if self._graded is not None:
            settings = dataclasses.replace(self._settings(state.settings.seed), start=state.settings.start)
            outcome = local.solve(self._graded, settings)
            state.nearest, state.interrupted = outcome.assignment, outcome.interrupted

    def find_first(self, budget: Budget) -> None:
        """Search until there is a feasible assignment."""
        state = self._state
        if state.best is None:
            rng = np.random.default_rng(state.settings.seed)
            self.turn(budget.share(until=lambda: state.best is not None), rng, budget.remaining())

    def turn(self, budget: Budget, rng: np.random.Generator, seconds: float = tuning.LOCAL_TURN) -> None:
        """Search on for so long, from the best assignment that any method has found."""
        state = self._state
        if self._graded is None:
            return
        with state.lock:
            walk = self._resting.pop() if self._resting else None
        if walk is None:
            walk = local.Walk(self._graded, self._settings(int(rng.integers(2**31))))
        if state.best is not None and state.finder != LOCAL_SEARCH:
            walk.offer(state.best.assignment)
        began, turn = time.monotonic(), budget.share(seconds=seconds)
        while not self.is_spent and not turn.is_over():
            self.is_spent = not walk.step()
        state.nearest = walk.assignment
        self.seconds += time.monotonic() - began
        self._resting.append(walk)
