"""What a worker does: reach a feasible assignment, then improve it by local and large-neighbourhood search."""

import functools
import math
import time
from collections.abc import Callable

import numpy as np

from softcfn._support.budget import Budget
from softcfn.engines.base import Outcome, Status
from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.bandit import Arm, Bandit
from softcfn.engines.hybrid.graph import DependencyGraph
from softcfn.engines.hybrid.local_turns import LOCAL_SEARCH, LocalTurns
from softcfn.engines.hybrid.neighbourhoods import neighbourhoods
from softcfn.engines.hybrid.parts import satisfy_parts
from softcfn.engines.hybrid.relaxation import Relaxation
from softcfn.engines.hybrid.resolving import CompilingResolver, Effort, SlicingResolver
from softcfn.engines.hybrid.state import SharedState
from softcfn.engines.incumbent import Point, saving
from softcfn.gates.kinds import Ints


class Improver:
    """Shared by the workers, each of which calls ``step`` in a loop. ``slices`` says whether to build the program."""

    def __init__(self, state: SharedState, local_turns: LocalTurns, slices: bool) -> None:
        network = state.network
        self._state, self._local_turns = state, local_turns
        self._local_credit = 0.0  # the seconds that local search is owed
        self._graph = graph = DependencyGraph(network)
        self._resolver: SlicingResolver | CompilingResolver
        self._pending: list[Callable[[Effort], None]] = []
        if slices:
            self._resolver = resolver = SlicingResolver(network, graph)
            self._relax = functools.partial(self._advance_relaxation, resolver)
            self._pending = [functools.partial(satisfy_parts, state, graph, resolver), self._relax]
        else:
            self._resolver = CompilingResolver(network, graph)
        self._first_share = min(0.5, tuning.FIRST_SIZE / max(len(graph.searched), 1))
        kinds = neighbourhoods(network, graph) if len(graph.searched) else {}
        self._bandit = Bandit([Arm(name, kind, self._first_share) for name, kind in kinds.items()])
        self._relaxation: Relaxation | None = None
        self._relax_again_at = math.inf  # if the search has stalled by then
        self._returned_at = 0.0  # to the best assignment
        with state.lock:
            state.gains = {}  # the first ones are large whoever makes them

    def step(self, budget: Budget, rng: np.random.Generator) -> None:
        """Do one piece of work: a pending task, a turn of local search, or a neighbourhood."""
        state, began = self._state, time.monotonic()
        if not len(self._graph.searched):
            state.ended.wait(tuning.POLL)
            return
        with state.lock:
            has_stalled = state.idle_seconds() > tuning.RELAXING_SHARE * state.seconds
            if has_stalled and budget.elapsed() > self._relax_again_at:
                self._pending, self._relax_again_at = [self._relax], math.inf
            task = self._pending.pop(0) if self._pending else None
            is_ahead = 2 * state.gains.get(LOCAL_SEARCH, 0.0) >= sum(state.gains.values())
        local_share = tuning.LOCAL_SHARE_AHEAD if is_ahead else tuning.LOCAL_SHARE_BEHIND
        if task is not None:
            task(Effort(tuning.PART_SHARE * state.seconds, budget, rng))
        elif not self._local_turns.is_spent and (state.best is None or self._local_credit >= 0):
            self._local_turns.turn(budget, rng)
            if state.best is not None:
                self._local_credit -= (1 - local_share) * min(time.monotonic() - began, 2 * tuning.LOCAL_TURN)
        elif state.best is None:
            state.ended.wait(tuning.POLL)
        else:
            arm = self._bandit.choose()
            self._bandit.reward(arm, self._resolve(arm, budget, rng), time.monotonic() - began)
            self._local_credit += local_share * (time.monotonic() - began)

    def _advance_relaxation(self, resolver: SlicingResolver, effort: Effort) -> None:
        """Work on the linear relaxation, which bounds the cost and suggests a kind of neighbourhood."""
        state = self._state
        if not resolver.linear.program.objectives[0].cost.any():
            return
        if self._relaxation is None:
            self._relaxation = Relaxation(resolver.linear.program)
            rins = functools.partial(self._disagreeing, resolver, self._relaxation)
            self._bandit.add(Arm("apart from the relaxation", rins, self._first_share))
        budget = effort.budget.share(seconds=tuning.RELAXING_SHARE * state.seconds)
        while not budget.is_over():
            self._relaxation.advance()
            state.take_bound(self._relaxation.bound())
            if self._relaxation.has_converged():
                return
        self._relax_again_at = budget.elapsed() + tuning.RELAXING_REST_SHARE * state.seconds

    def _disagreeing(
        self,
        resolver: SlicingResolver,
        relaxation: Relaxation,
        point: Point,
        _seed: int,
        share: float,
        rng: np.random.Generator,
    ) -> Ints:
        """Relaxation-induced neighbourhood search: sample the variables by how far they are from the relaxation."""
        distances = np.minimum(np.abs(relaxation.values - resolver.columns(point.assignment)), 1)
        searched = self._graph.searched
        weights = np.bincount(resolver.slicer.gates, distances, searched[-1] + 2)[searched + 1]
        keys = rng.exponential(size=len(searched)) / (weights + tuning.BASE_DISAGREEMENT)
        return searched[np.argsort(keys)[: 1 + int(share * len(searched))]]

    def _seed(self, point: Point, rng: np.random.Generator) -> int:
        """A variable of a costly term half of the time, and otherwise any."""
        network = self._state.network
        cost = network.costs[rng.integers(len(network.costs))]
        excess = np.maximum(cost.weights * point.gate_values[cost.gates] - cost.least_terms(network.circuit), 0)
        if rng.random() < 0.5 and 0 < excess.sum() < np.inf:
            variables = self._graph.variables_under(rng.choice(cost.gates, 1, p=excess / excess.sum()), rng)
            if len(variables):
                return int(variables[0])
        return int(rng.choice(self._graph.searched))

    def _origin(self) -> tuple[Point, bool]:
        """The point to go on from, and whether it is time to settle. A walk that led nowhere starts again."""
        state, now = self._state, self._state.budget.elapsed()
        settling_from = now + state.budget.remaining() - tuning.SETTLING_SHARE * state.seconds
        with state.lock:
            is_lost = min(state.idle_seconds(), now - self._returned_at) > tuning.WANDERING_SHARE * state.seconds
            if is_lost or self._returned_at + tuning.STEP < settling_from < now:
                state.current, self._returned_at = state.best, now
            assert state.current is not None
            return state.current, now > settling_from

    def _resolve(self, arm: Arm, budget: Budget, rng: np.random.Generator) -> float:
        """Solve one neighbourhood and adapt its size. Returns the cost that was saved."""
        state, gain = self._state, 0.0
        origin, is_settling = self._origin()
        variables = arm.neighbourhood(origin, self._seed(origin, rng), arm.share, rng)
        perturbed = not is_settling and rng.random() < tuning.PERTURBED
        effort = Effort(max(tuning.STEP, tuning.STEP_PER_IDLE_SECOND * state.idle_seconds()), budget, rng)
        answer = self._resolver.improve(origin.assignment, variables, effort, perturbed=perturbed)
        if answer.assignment is not None and (found := state.evaluated(answer.assignment)) is not None:
            gain = saving(state.network, origin, found)
            if (gain >= 0 or perturbed) and (found.assignment != origin.assignment).any():
                state.move(origin, found, f"neighbourhood search, {arm.name}")
            if answer.is_global and answer.proven:
                state.take(Outcome(Status.OPTIMAL, found.assignment, found.costs, "integer program (presolved)"))
        if not answer.proven:
            factor = tuning.SHRINK
        elif answer.seconds < tuning.QUICK * effort.seconds:
            factor = tuning.GROW_IF_QUICK
        else:
            factor = tuning.GROW_IF_BETTER if gain > 0 else tuning.GROW
        arm.share = min(1.0, max(arm.share * factor, 2 / len(self._graph.searched)))
        return max(gain, 0.0)
