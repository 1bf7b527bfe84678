"""Runs of simulated annealing, each longer than the last, of which the final one ends with the budget."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from softcfn._support.budget import Budget
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.orders import ROUTE, tuning
from softcfn.engines.orders.decisions import first_floors
from softcfn.engines.orders.recognition import Ordering
from softcfn.engines.orders.scoring import private
from softcfn.gates.evaluate import gate_values
from softcfn.gates.kinds import Ints


class Search:
    """One thread's search. Unless it runs until a time limit, its moves depend on the seed alone."""

    def __init__(
        self, ordering: Ordering, seed: int, budget: Budget, start: Ints | None = None, moves: int | None = None
    ) -> None:
        self._model, self._budget, rng = ordering.model, budget, np.random.default_rng(seed)
        self._e = e = private(ordering.model.evaluation, seed)
        self._run = e.run[0]
        self.moves, self.most_moves = 0, math.inf if moves is None else moves
        self._reported, self._pace = 0, 0.0  # improvements, and moves per second
        self._run_start = self._run_moves = 0
        self._final_seconds = 0.0  # that the final run has in all, once it has begun

        network, (lower, upper) = ordering.network, (e.gates[end][: len(e.floors)] for end in ("lower", "upper"))
        wanted = None if start is None else np.append(0, start).clip(lower, upper).astype(np.int64)
        e.floors[:] = first_floors(e.decisions, e.options, lower.astype(np.int64), wanted, rng)
        e.values[:] = gate_values(network.circuit._replace(gates=e.gates, edges=e.edges), e.floors[1:])
        self._try_moves = self._model.start(e, None if start is None else network.gate_values(start))

    def news(self) -> Ints | None:
        """Its best assignment, if that has changed since the last call. It may break hard rules."""
        known, self._reported = self._reported, int(self._run["improvements"])
        return self._e.best[1:].copy() if known < self._reported else None

    def play(self, moves: float, budget: Budget) -> None:
        """Go on until it has tried so many moves in all, or the budget ends."""
        while self.moves < (end := min(moves, self.most_moves)) and not budget.is_over():
            self._advance(int(min(end - self.moves, max(1, self._pace * tuning.SLICE))))

    def _begin_run(self) -> None:
        length = self._run_moves * tuning.RUN_GROWTH or tuning.FIRST_RUN * self._model.size
        self._run_start, self._run_moves, left = self.moves, length, self.most_moves - self.moves
        if is_timed := left == math.inf and self._budget.is_timed and self._pace > 0:
            left = self._pace * self._budget.remaining()
        if left < (1 + tuning.RUN_GROWTH) * length:
            self._run_moves, self._final_seconds = max(int(left), 1), self._budget.remaining() if is_timed else 0.0
        if self._run["violation"] > 0:  # a high penalty would hold the search where it is
            self._run["penalty"] = tuning.FIRST_PENALTY * self._run["temperature"] or 1.0

    def _advance(self, moves: int) -> None:
        """Try at most so many moves. The acceptance falls in stages, so that it does not depend on how many."""
        if not self._final_seconds and self.moves >= self._run_start + self._run_moves:
            self._begin_run()
        if self._final_seconds:
            progress = 1 - self._budget.remaining() / self._final_seconds
        else:
            done, stage = self.moves - self._run_start, max(self._run_moves // tuning.STAGES, tuning.SHORTEST_STAGE)
            progress = (done - done % stage) / self._run_moves
            moves = min(moves, stage - done % stage, self._run_moves - done)
        run, (first, last), began = self._run, self._model.acceptance, time.monotonic()
        quench = tuning.QUENCH_FACTOR ** max(0, 1 - (1 - progress) / tuning.QUENCH)
        run["acceptance"] = acceptance = first * (last / first) ** progress * quench
        run["rate"] = min(tuning.ADAPTATIONS / (acceptance * self._run_moves), tuning.FASTEST_ADAPTATION)
        run["penalty_rate"] = min(tuning.PENALTY_ADAPTATIONS / self._run_moves, tuning.FASTEST_ADAPTATION)
        self._try_moves(moves)
        self.moves += moves
        pace = moves / max(time.monotonic() - began, 1e-6)
        self._pace += tuning.PACE_WEIGHT * (pace - self._pace) if self._pace else pace


def anneal(ordering: Ordering, run: Incumbent, budget: Budget, threads: int, turn: int = 0) -> None:
    """Offer ``run`` what so many searches find from its best assignment. Each ``turn`` has seeds of its own.

    Without a limit on the time or the iterations, they end once they have long found nothing better.
    """
    settings, size, work, is_closed = run.settings, ordering.model.size, ordering.model.move_work, False
    budget = budget.share(until=lambda: is_closed or run.is_finished())
    most = None if settings.iterations is None else int(settings.iterations) * tuning.WORK_PER_ITERATION // work
    is_clocked, is_unlimited = budget.is_timed and most is None, not budget.is_timed and most is None
    start = run.best.assignment if run.best else None if settings.start is None else run.completed_start()
    run.add_plain_bound()
    searches: list[Search] = []
    for seed in np.random.default_rng([settings.seed, turn]).integers(2**63, size=threads).tolist():
        if not searches or not budget.is_over():
            searches.append(Search(ordering, seed, budget, start, most))
            _report(searches[-1], run)
    first, improved_at = searches[0], 0
    with ThreadPoolExecutor(threads) as pool:
        try:
            while not budget.is_over() and first.moves < first.most_moves:
                moves = math.inf if is_clocked else first.moves + max(size, int(tuning.ROUND_SHARE * first.moves))
                seconds = min(tuning.ROUND, budget.elapsed() / 2) if is_clocked else math.inf
                others = [pool.submit(search.play, moves, budget.share(seconds=seconds)) for search in searches[1:]]
                first.play(moves, budget.share(seconds=seconds))
                for other in others:
                    other.result()
                if sum(_report(search, run) for search in searches):
                    improved_at = first.moves
                patience = tuning.PATIENCE_AFTER_GAIN * improved_at + tuning.PATIENCE * size
                if is_unlimited and first.moves > min(patience, tuning.MOST_WORK / work):
                    return
        finally:
            is_closed = True


def _report(search: Search, run: Incumbent) -> bool:
    """Whether the search had a better assignment."""
    if (assignment := search.news()) is None:
        return False
    if (point := run.evaluated(assignment)) is None:
        run.nearest = assignment
        return False
    return run.record(point, ROUTE)
