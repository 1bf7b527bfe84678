"""What a worker does: reach a feasible assignment, then improve it by local search and by neighbourhoods."""

import functools
import math
import threading
import time
from collections.abc import Callable

import numpy as np

from softcfn.engines.base import Outcome, Status
from softcfn.engines.hybrid.local_turns import LOCAL_SEARCH, LocalTurns
from softcfn.engines.hybrid.methods import Method, Rota
from softcfn.engines.hybrid.neighbourhoods import neighbourhoods
from softcfn.engines.hybrid.parts import satisfy_parts
from softcfn.engines.hybrid.progress import Point, Progress
from softcfn.engines.hybrid.relaxation import Relaxation
from softcfn.engines.hybrid.resolving import Effort, Resolver
from softcfn.gates.kinds import Ints

_FIRST_SIZE = 60  # variables in a neighbourhood
_STEP = 0.12  # seconds for a neighbourhood, which is sized to be just solved in that time
_RESTLESS = 0.7  # the share of neighbourhoods that may leave the cost a little higher
_LOCAL_STEP = 0.25  # seconds
_LOCAL_SHARES = 0.15, 0.6  # of the workers' time: if other methods have lately gained more, and if local search has
# Shares of the time limit:
_ONE_PART, _RELAXING, _FIRST_WALK, _WANDERING, _SETTLING = 0.1, 0.02, 0.05, 0.15, 0.1


class Improver:
    def __init__(self, progress: Progress, seconds: float) -> None:
        network = progress.network
        progress.raise_bound(network.costs[0].constant + float(network.costs[0].least_terms(network.circuit).sum()))
        # Local search comes first, as it often has an assignment before the program for the rest is even built.
        self._local_turns, self._local_credit = LocalTurns(progress), 0.0  # the seconds that it is owed
        rng = np.random.default_rng(progress.settings.seed)
        for _ in range(1 + int(_FIRST_WALK * seconds / _LOCAL_STEP)):
            self._local_turns.turn(_LOCAL_STEP, progress.over, rng)
            if progress.best is not None:
                break
        self._progress, self._seconds, self._resolver = progress, seconds, Resolver(network)
        self._graph, self._parts = self._resolver.graph, self._resolver.graph.parts()
        self._first_share = min(0.5, _FIRST_SIZE / max(len(self._graph.searched), 1))
        kinds = neighbourhoods(network, self._graph, self._parts) if len(self._graph.searched) else {}
        self._rota = Rota([Method(name, kind, self._first_share) for name, kind in kinds.items()])
        self._opening: list[Callable[[Effort], None]] = [
            functools.partial(satisfy_parts, progress, self._resolver, self._parts),
            self._relax,
        ]
        self._relaxation: Relaxation | None = None
        self._relax_again_at = math.inf  # if the search has stalled by then
        self._returned_at = 0.0  # to the best assignment

    def work(self, number: int, stop: threading.Event) -> None:
        progress, rng = self._progress, np.random.default_rng([self._progress.settings.seed, number])
        while len(self._graph.searched) and not stop.is_set():
            with progress.lock:
                if progress.elapsed() > self._relax_again_at and self._idle() > _RELAXING * self._seconds:
                    self._opening, self._relax_again_at = [self._relax], math.inf
                opening = self._opening.pop(0) if self._opening else None
                share = _LOCAL_SHARES[2 * progress.gains.get(LOCAL_SEARCH, 0.0) >= sum(progress.gains.values())]
            began = time.monotonic()
            if opening is not None:
                opening(Effort(_ONE_PART * self._seconds, stop, rng))
            elif not self._local_turns.is_spent and (progress.best is None or self._local_credit >= 0):
                self._local_turns.turn(_LOCAL_STEP, stop, rng)
                self._local_credit -= (1 - share) * min(time.monotonic() - began, 2 * _LOCAL_STEP) * bool(progress.best)
            elif progress.best is None:
                stop.wait(_LOCAL_STEP)
            else:
                method = self._rota.choose()
                self._rota.note(method, self._resolve(method, stop, rng), time.monotonic() - began)
                self._local_credit += share * (time.monotonic() - began)

    def _idle(self) -> float:
        return self._progress.elapsed() - self._progress.improved_at

    def _relax(self, effort: Effort) -> None:
        """Work on the linear relaxation, which bounds the cost and suggests a kind of neighbourhood."""
        program, progress = self._resolver.linear.program, self._progress
        if not program.objectives[0].cost.any() or effort.stop.is_set():
            return
        if self._relaxation is None:
            self._relaxation = Relaxation(program)
            self._rota.add(Method("apart from the relaxation", self._apart, self._first_share))
        until = time.monotonic() + _RELAXING * self._seconds
        while not effort.stop.is_set():
            self._relaxation.advance(
                max(2, min(40 + self._relaxation.steps // 4, 50_000_000 // (len(program.data) + 1), 500))
            )
            progress.raise_bound(self._relaxation.bound())
            if self._relaxation.has_converged():
                return
            if time.monotonic() > until:
                self._relax_again_at = progress.elapsed() + 4 * _RELAXING * self._seconds
                return

    def _apart(self, _seed: int, share: float, rng: np.random.Generator) -> Ints:
        """A sample of the variables, likelier those whose values are far from the relaxation's."""
        assert self._progress.current is not None and self._relaxation is not None
        columns = self._resolver.columns(self._progress.current.assignment)
        distances = np.minimum(np.abs(self._relaxation.values - columns), 1)
        searched = self._graph.searched
        weights = np.bincount(self._resolver.cutter.gates, distances, searched[-1] + 2)[searched + 1] + 0.02
        return searched[np.argsort(rng.exponential(size=len(searched)) / weights)[: 1 + int(share * len(searched))]]

    def _seed(self, point: Point, rng: np.random.Generator) -> int:
        """A variable of a costly term half of the time, and otherwise any."""
        network = self._progress.network
        cost = network.costs[rng.integers(len(network.costs))]
        excess = np.maximum(cost.weights * point.gate_values[cost.gates] - cost.least_terms(network.circuit), 0)
        if rng.random() < 0.5 and 0 < excess.sum() < np.inf:
            for variable in self._graph.variables_under(rng.choice(cost.gates, 1, p=excess / excess.sum()), rng):
                return int(variable)
        return int(rng.choice(self._graph.searched))

    def _origin(self) -> tuple[Point, bool]:
        """The point to go on from, and whether it is time to settle. A walk that led nowhere starts again."""
        progress, now = self._progress, self._progress.elapsed()
        settling_from = now + progress.remaining() - _SETTLING * self._seconds
        with progress.lock:
            is_lost = min(self._idle(), now - self._returned_at) > _WANDERING * self._seconds
            if is_lost or self._returned_at + _STEP < settling_from < now:
                progress.current, self._returned_at = progress.best, now
            assert progress.current is not None
            return progress.current, now > settling_from

    def _resolve(self, method: Method, stop: threading.Event, rng: np.random.Generator) -> float:
        """Solve one neighbourhood and adapt its size. Returns the cost that was saved."""
        progress, gain = self._progress, 0.0
        origin, is_settling = self._origin()
        variables = method.neighbourhood(self._seed(origin, rng), method.share, rng)
        is_everything = self._resolver.is_everything(variables)
        restless = not is_settling and not is_everything and rng.random() < _RESTLESS
        effort = Effort(max(_STEP, self._idle() / 25), stop, rng)
        answer = self._resolver.improve(origin.assignment, variables, effort, restless=restless)
        if answer.assignment is not None and (found := progress.evaluated(answer.assignment)) is not None:
            finder, gain = f"neighbourhood search, {method.name}", found.gain_over(origin)
            if (gain >= 0 or restless) and (found.assignment != origin.assignment).any():
                progress.move(origin, found, finder)
            if is_everything and answer.proven:
                progress.take(Outcome(Status.OPTIMAL, found.assignment, found.costs, "integer program (presolved)"))
        is_quick = answer.seconds < effort.seconds / 5
        factor = 0.75 if not answer.proven else 1.3 if is_quick else 1.03 if gain > 0 else 1.1
        method.share = min(1.0, max(method.share * factor, 2 / len(self._graph.searched)))
        return max(gain, 0.0)
