"""What a worker does: reach a feasible assignment, then improve it by whichever method has lately paid best."""

import dataclasses
import functools
import threading
import time

import numpy as np

from softcfn.circuit.gates import Flags, Floats, Ints
from softcfn.engines.hybrid.local_turns import LocalTurns
from softcfn.engines.hybrid.neighbourhoods import Neighbourhood, neighbourhoods
from softcfn.engines.hybrid.progress import Point, Progress
from softcfn.engines.hybrid.relaxation import Relaxation
from softcfn.engines.hybrid.resolving import Effort, Resolver, K
from softcfn.network import Cost, Network

_FIRST_SIZE, _GROUP = 60, 100  # variables in a first neighbourhood, and in the parts that are satisfied together
_RELAXING, _LOCAL_TURN = 0.02, 0.02  # shares of the time limit
_EXPLORING = 0.3  # the share of time that is spread evenly over the methods
_MEMORY = 0.9


@dataclasses.dataclass
class Method:
    """A kind of neighbourhood, or local search if it has none, with its recent record."""

    name: str
    neighbourhood: Neighbourhood | None
    share: float = 1.0  # of the variables
    allowed: Flags | None = None
    gain: float = 0.0
    seconds: float = 0.01
    calls: int = 0

    def note(self, gain: float, seconds: float) -> None:
        self.calls += 1
        kept = min(_MEMORY, 1 - 1 / self.calls, 0.5**seconds)
        self.gain, self.seconds = kept * self.gain + (1 - kept) * gain, kept * self.seconds + (1 - kept) * seconds


class Improver:
    def __init__(self, progress: Progress, seconds: float) -> None:
        self.progress, self._seconds, self._resolver = progress, seconds, Resolver(progress.network)
        self._graph = graph = self._resolver.graph
        self._parts = graph.parts()
        self._first_share = min(0.5, _FIRST_SIZE / max(len(graph.searched), 1))
        kinds = neighbourhoods(progress.network, graph, self._parts) if len(graph.searched) else {}
        self._local, self._local_search = Method("local search", None), LocalTurns(progress)
        self.methods = [Method(name, kind, self._first_share) for name, kind in kinds.items()]
        first = progress.network.costs[0]
        progress.raise_bound(first.constant + float(_least_terms(progress.network, first).sum()))
        self._opening = [self._relax, self._satisfy_parts]
        self._searching_locally = threading.Lock()

    def work(self, number: int, stop: threading.Event) -> None:
        progress, rng = self.progress, np.random.default_rng([self.progress.settings.seed, number])
        while self.methods and not stop.is_set():
            with progress.lock:
                opening = self._opening.pop() if self._opening else None
            if opening is not None:
                opening(Effort(self._seconds, stop, rng))
            elif progress.current is None:
                self._search_locally(stop, rng)
            elif (method := self._choose(rng)) is not self._local:
                self._resolve(method, progress.current, stop, rng)
            elif self._searching_locally.acquire(blocking=False):
                try:
                    self._search_locally(stop, rng)
                finally:
                    self._searching_locally.release()

    def _choose(self, rng: np.random.Generator) -> Method:
        """Methods get time in proportion to their gain per second."""
        methods = self.methods
        if not self._searching_locally.locked() and K("LS", 1):
            if not self._local.calls:
                return self._local
            methods = [*methods, self._local]
        gains, seconds = np.array([(method.gain, method.seconds) for method in methods]).T
        rates = gains / seconds
        chances = (rates / (rates.sum() or 1.0) + _EXPLORING / len(methods)) / seconds
        return methods[rng.choice(len(methods), p=chances / chances.sum())]

    def _satisfy_parts(self, effort: Effort) -> None:
        """Where the hard rules fall into independent parts, satisfy those that are broken, a few at a time."""
        progress, network = self.progress, self.progress.network
        if progress.best is not None or self._parts.max() < 1:
            return
        first = self._resolver.linear.assignment(self._resolver.linear.program.lower)
        values = network.gate_values(first)
        broken = network.hard[values[network.hard >> 1] == network.hard & 1] >> 1
        variables = np.flatnonzero(np.isin(self._parts, self._parts[self._graph.variables_under(broken, effort.rng)]))
        variables = variables[np.argsort(self._parts[variables], kind="stable")]
        groups = np.searchsorted(self._parts[variables], self._parts[variables]) // _GROUP
        assignment = first.copy()
        for group in np.split(variables, np.flatnonzero(np.diff(groups)) + 1):
            for attempt in range(5):
                seconds = 4**attempt * self._step_seconds()
                answer = self._resolver.satisfy(first, group, effort._replace(seconds=seconds))
                if answer.proven or effort.stop.is_set() or progress.best is not None or seconds > self._seconds / 16:
                    break
            if answer.assignment is None or progress.best is not None:
                return
            assignment[group] = answer.assignment[group]
        progress.offer(assignment, "solving the parts")

    def _relax(self, effort: Effort) -> None:
        """Bound the cost by the linear relaxation, and add the neighbourhoods that it suggests."""
        program = self._resolver.linear.program
        if not program.objectives[0].cost.any():
            return
        relaxation, until = Relaxation(program), time.monotonic() + _RELAXING * self._seconds
        longest = max(5, min(500, 50_000_000 // (len(program.data) + 1)))
        for number in range(16):
            relaxation.advance(min(40 * (number + 1), longest))
            self.progress.raise_bound(relaxation.bound())
            if effort.stop.is_set() or time.monotonic() > until:
                break
        values, gates = relaxation.values, self._resolver.cutter.gates
        is_variable = (gates > 0) & (gates <= self.progress.network.variable_count)
        if K("RINS", 1):
            apart = functools.partial(self._apart, values, np.flatnonzero(is_variable))
            added = [Method("apart from the relaxation", apart, self._first_share)]
            allowed = ~is_variable | (values > 0.02)
            if K("RINS", 1) > 1:
                added += [Method(f"{own.name} within the relaxation", own.neighbourhood, own.share, allowed) for own in self.methods if own.name in ("sample 0","window 1", "sample 1")]
            self.methods = self.methods + added

    def _apart(self, relaxed: Floats, columns: Ints, _seed: int, share: float, rng: np.random.Generator) -> Ints:
        """A sample of the variables, likelier those whose values are far from the relaxation's."""
        assert self.progress.current is not None
        assignment, searched = self.progress.current.assignment, self._graph.searched
        distances = np.minimum(np.abs(relaxed - self._resolver.columns(assignment))[columns], 1)
        weights = np.bincount(self._resolver.cutter.gates[columns] - 1, distances, len(assignment))[searched] + 0.02
        return searched[np.argsort(rng.exponential(size=len(searched)) / weights)[: 1 + int(share * len(searched))]]

    def _step_seconds(self) -> float:
        """The time for one neighbourhood. It grows while nothing is found."""
        idle = self.progress.settings.elapsed() - self.progress.improved_at
        return max(K("TAU", 0.15), idle * K("IDLE", 0.1)) if self.progress.best else 0.25

    def _seed(self, point: Point, rng: np.random.Generator) -> int:
        """A variable of a costly term half of the time, and otherwise any."""
        network = self.progress.network
        cost = network.costs[rng.integers(len(network.costs))]
        excess = np.maximum(cost.weights * point.gate_values[cost.gates] - _least_terms(network, cost), 0)
        if rng.random() < 0.5 and 0 < excess.sum() < np.inf:
            for variable in self._graph.variables_under(rng.choice(cost.gates, 1, p=excess / excess.sum()), rng):
                return int(variable)
        return int(rng.choice(self._graph.searched))

    def _resolve(self, method: Method, point: Point, stop: threading.Event, rng: np.random.Generator) -> None:
        assert method.neighbourhood is not None
        began, progress, gain = time.monotonic(), self.progress, 0.0
        variables = method.neighbourhood(self._seed(point, rng), method.share, rng)
        prepared = time.monotonic() - began
        effort = Effort(max(self._step_seconds(), 5 * prepared), stop, rng)
        answer = self._resolver.improve(point.assignment, variables, effort, method.allowed)
        if answer.assignment is not None and (changed := answer.assignment != point.assignment).any():
            found = progress.evaluated(answer.assignment)
            if found is not None and (gain := found.gain_over(point)) >= 0:
                progress.move(point, found, changed, f"neighbourhood search, {method.name}")
        factor = 0.75 if not answer.proven else 1.03 if gain > 0 else K("GROW", 1.1)
        method.share = min(1.0, max(method.share * factor, 2 / len(self._graph.searched)))
        method.note(max(gain, 0.0), time.monotonic() - began)

    def _search_locally(self, stop: threading.Event, rng: np.random.Generator) -> None:
        began, method = time.monotonic(), self._local
        gain = self._local_search.turn(_LOCAL_TURN * self._seconds * 1.5 ** min(method.calls, 10), stop, rng)
        method.note(gain if method.calls else 0.0, time.monotonic() - began)  # any first turn gains much


def _least_terms(network: Network, cost: Cost) -> Floats:
    gates = network.circuit.gates
    return cost.weights * np.where(cost.weights > 0, gates["lower"][cost.gates], gates["upper"][cost.gates])
