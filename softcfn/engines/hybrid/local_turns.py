"""Local search in turns, as a source of assignments. It proves nothing here, as the network may be only a part."""

import dataclasses
import functools
import threading
import time

import numpy as np

from softcfn.circuit.gates import Ints
from softcfn.engines.hybrid.progress import Progress
from softcfn.errors import ModelError
from softcfn.network import Network, compile_network
from softcfn.stopping import Signal

LOCAL_SEARCH = "local search"
_LONGEST = 10  # times the patience; a search that only creeps forward must let others try
_PAUSE = 0.02  # seconds


class LocalTurns:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    @functools.cached_property
    def _graded(self) -> Network | None:
        """The whole model with its hard rules graded; None if one of their measures is refused."""
        network = self._progress.network
        lower, upper, count = (
            network.problem.tape.lower.copy(),
            network.problem.tape.upper.copy(),
            network.variable_count,
        )
        lower[:count], upper[:count] = network.lower, network.upper
        try:
            return compile_network(network.problem, graded=True, domains=(lower, upper))
        except ModelError:
            return None

    def turn(self, patience: float, stop: threading.Event, rng: np.random.Generator) -> float:
        """Search until ``patience`` seconds pass without a new best assignment. Returns the cost that was saved."""
        from softcfn.engines import local

        progress, graded, count = self._progress, self._graded, self._progress.network.variable_count
        gain, began, useful_at = 0.0, 0.0, 0.0

        def found(assignment: Ints) -> None:
            nonlocal gain, useful_at
            before, point = progress.best, progress.evaluated(assignment[:count])
            if point is not None and progress.record(point, LOCAL_SEARCH):
                gain, useful_at = gain + (point.gain_over(before) if before else 0.0), time.monotonic()

        def is_over() -> bool:
            nonlocal began
            began = began or time.monotonic()  # the first look comes once the search is set up
            end = min(max(began, useful_at) + patience, began + _LONGEST * patience)
            return stop.is_set() or time.monotonic() > end

        if graded is not None and graded.variable_count == count and not stop.is_set():
            known = progress.nearest if progress.best is None else progress.best.assignment
            settings = dataclasses.replace(
                progress.settings,
                seed=int(rng.integers(2**31)),
                threads=1,
                start=progress.settings.start if known is None else known.astype(float),
                iterations=None,
                verbose=False,
                stop=Signal(is_over),
                on_solution=found,
            )
            if (assignment := local.solve(graded, settings).assignment) is not None:
                progress.nearest = assignment
        stop.wait(_PAUSE)  # a search with nothing to do must not spin
        return gain
