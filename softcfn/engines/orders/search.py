"""One search: runs of simulated annealing, each longer than the last, of which the final one ends with the budget."""

import math
import time

import numpy as np

from softcfn._support.budget import Budget
from softcfn.engines.orders import tuning
from softcfn.engines.orders.decisions import admitted
from softcfn.engines.orders.recognition import Ordering
from softcfn.engines.orders.scoring import private
from softcfn.gates.evaluate import gate_values
from softcfn.gates.kinds import Ints


class Search:
    """With ``iterations``, the moves that it tries depend on the seed alone."""

    def __init__(
        self, ordering: Ordering, seed: int, budget: Budget, start: Ints | None = None, iterations: int | None = None
    ) -> None:
        self.ordering, self.budget = ordering, budget
        self._e = private(ordering.model.evaluation, seed)
        self._run = self._e.run[0]
        self.moves = self.improved_at = 0
        self._most_moves = math.inf if iterations is None else iterations
        self._reported, self._pace = 0, 0.0  # improvements, and moves per second
        self._run_start = self._run_moves = 0
        self._final_seconds = 0.0  # that the final run has in all, once it has begun
        self.go_to(start)

    def go_to(self, assignment: Ints | None) -> None:
        """Go on from the order of an assignment, or from one that is built greedily."""
        e, circuit = self._e, self.ordering.network.circuit
        lower, upper = (e.gates[bound][: len(e.floors)].astype(np.int64) for bound in ("lower", "upper"))
        stated = lower if assignment is None else np.append(0, assignment).clip(lower, upper)
        e.floors[:], decided = lower, np.append(e.decisions["variable"], e.options[: e.decisions["last"][e.decisions["variable"] == 0].max(initial=0)])
        e.floors[decided] = admitted(e.decisions, e.options, stated)[decided]
        e.values[:] = gate_values(circuit._replace(gates=e.gates, edges=e.edges), stated[1:])
        self._try_moves = self.ordering.model.start(e, None if assignment is None else e.values.copy())

    @property
    def is_spent(self) -> bool:
        return self.moves >= self._most_moves

    def news(self) -> Ints | None:
        """Its best assignment, if that has changed since the last call. It may break hard rules."""
        known, self._reported = self._reported, int(self._run["improvements"])
        return self._e.best[1:].copy() if known < self._reported else None

    def _begin_run(self) -> None:
        length = self._run_moves * tuning.RUN_GROWTH or tuning.FIRST_RUN * self.ordering.model.size
        self._run_start, self._run_moves, left = self.moves, length, self._most_moves - self.moves
        if is_timed := left == math.inf and self.budget.is_timed and self._pace:
            left = self._pace * self.budget.remaining()
        if self._run["violation"] > 0:
            self._run["penalty"] = tuning.FIRST_PENALTY * self._run["temperature"] or 1.0
        if left < (1 + tuning.RUN_GROWTH) * length:
            self._run_moves, self._final_seconds = max(int(left), 1), self.budget.remaining() if is_timed else 0.0

    def advance(self) -> None:
        """Search for about a slice of time."""
        if not self._final_seconds and self.moves >= self._run_start + self._run_moves:
            self._begin_run()
        moves = max(1, int(self._pace * tuning.SLICE))
        if self._final_seconds:
            progress = 1 - self.budget.remaining() / self._final_seconds
        else:
            done, stage = self.moves - self._run_start, max(-(-self._run_moves // tuning.STAGES), tuning.SHORTEST_STAGE)
            progress, moves = done // stage * stage / self._run_moves, min(moves, stage - done % stage, self._run_moves - done)
        first, last = self.ordering.model.acceptance
        run, began = self._run, time.monotonic()
        run["acceptance"] = acceptance = first * (last / first) ** progress
        run["rate"] = min(tuning.ADAPTATIONS / (acceptance * self._run_moves), tuning.FASTEST_ADAPTATION)
        run["penalty_rate"] = min(tuning.PENALTY_ADAPTATIONS / self._run_moves, tuning.FASTEST_ADAPTATION)
        known = int(run["improvements"])
        self._try_moves(moves)
        self.moves += moves
        self.improved_at = self.moves if run["improvements"] > known else self.improved_at
        pace = moves / max(time.monotonic() - began, 1e-6)
        self._pace = 0.7 * self._pace + 0.3 * pace if self._pace else pace
