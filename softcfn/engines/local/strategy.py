"""What a search does when: it gives its methods turns of growing length, and longer ones to the last that gained.

A method is a generator. It sets up a walker, and yields a call of a kernel and the work to spend in it.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from softcfn.engines.local.completion import Completion
from softcfn.engines.local.schedule import STAGES, Method, Plan, cooling
from softcfn.engines.local.steps import ANNEAL, MOVES_PER_STEP, PROBE, REPAIR, advance
from softcfn.engines.local.tables.methods import TableMethods
from softcfn.engines.local.walker import Walker

_PROBES = 200
_FAVOUR, _GROWTH = 3, 1.5
# After so many increases per hard term, this share of the added weight is kept.
_PACES = [(0.03, 0.3), (0.5, 0.7), (5, 0.7), (50, 0.7)]
_BROKEN_SHARE = 0.8  # of the steps of an annealing, at which its hard terms get neither heavier nor lighter
_FLUID = 0.2  # the share of moves going uphill above which a temperature is of little use


class Strategy:
    """``work_left`` estimates what the limits of the solve still allow."""

    def __init__(self, walker: Walker, number: int, work_left: Callable[[], float]) -> None:
        self.walker, self.number, self.work_left = walker, number, work_left
        landscape = self.landscape = walker.landscape
        self.tables: TableMethods | None = None
        self.completion: Completion | None = None
        self.size = len(landscape.graph.nodes) + len(landscape.graph.inputs) + 16 * len(landscape.free)
        self.temperatures: dict[float, tuple[float, float, float]] = {}  # by softness
        self.paces = itertools.cycle(_PACES)
        self.pressure: np.ndarray | None = None
        self.offered: np.ndarray | None = None  # values found elsewhere, to be taken up once the running method ends

    def plan(self) -> Plan:
        """Endless, unless nothing is left to improve."""
        walker = self.walker
        while True:
            was_feasible, work = walker.is_feasible, 20_000 + 50 * self.size
            if was_feasible and not len(self.landscape.soft):
                return
            favourite = self._methods()[0]
            while walker.is_feasible == was_feasible:
                for method in self._methods():
                    if self.offered is not None and was_feasible:
                        walker.move_to(self.offered)
                        self.offered = None
                    before, own = walker.rank(), work * (_FAVOUR if method == favourite else 1)
                    left = self.work_left()
                    yield from method(int(max(left, 1000) if left < 1.5 * own else own))
                    favourite = method if walker.rank() < before else favourite
                    if walker.is_feasible != was_feasible:
                        break
                work = int(work * _GROWTH)

    def _methods(self) -> list[Method]:
        methods: list[Method] = [self.reheat, self.anneal] if self.walker.is_feasible else [self.repair, self.melt]
        if self.number % 2:
            methods.reverse()
        if self.tables is not None:
            return [*self.tables.methods(self.number), methods[0] if self.walker.rng.random() < 0.5 else methods[1]]
        if self.walker.is_feasible and 0 < len(self.landscape.couplings) < len(self.landscape.soft):
            methods.append(self.loosen)
        if self.landscape.domains.puzzle is not None and not self.walker.is_feasible:
            methods.append(self.complete)
        return methods

    def repair(self, work: int) -> Plan:
        """Mend broken hard terms one at a time, under weights that grow where the search is stuck."""
        walker, terms = self.walker, len(self.landscape.hard) + self.landscape.graph.cell_count
        period, decay = next(self.paces)
        walker.weigh(1.0, 0.0)
        walker.set(growth=1.0, decay=decay, patience=20 + int(terms * period))
        for _ in range(STAGES // 2):
            if walker.run["broken_count"]:
                yield partial(walker.advance, REPAIR), 2 * work // STAGES

    def melt(self, work: int) -> Plan:
        """Anneal the violation."""
        _, hot, cold = self._range(0.0)
        self.walker.weigh(1.0, 0.0)
        self.walker.set(growth=0.0, aim=0.85)
        cold, run = min(cold, 0.125) * 0.8, self.walker.run
        if self.walker.rng.random() < 0.8:  # no hotter than what the broken terms call for
            broken = self.walker.state.broken[: run["broken_count"]]
            own = self.walker.state.forms[broken]
            steps = (self.walker.state.nodes["value"][broken] - own["kept"]) @ (own["hard"] / own["unit"])
            hot = min(hot, 4 * (0.5 + steps / len(self.landscape.hard) / 2))
        yield from self._cool(hot / 4, cold, work)

    def complete(self, work: int) -> Plan:
        """Start again from an assignment that keeps the all-different rules, if backtracking finds one."""
        walker, puzzle = self.walker, self.landscape.domains.puzzle
        assert puzzle is not None
        completion = self.completion = self.completion or Completion(puzzle, walker.state.run)

        def dive() -> None:
            if completion.complete(values := walker.state.best.copy()):
                walker.move_to(values)

        yield dive, 2 * _FAVOUR * work

    def anneal(self, work: int) -> Plan:
        """Anneal from a temperature that undoes most of the assignment; at times, from one that lifts any barrier."""
        hottest, hot, cold = self._range(1.0)
        yield from self._optimise((hottest if self.walker.rng.random() < 0.3 else hot) / 2, cold, work)

    def reheat(self, work: int) -> Plan:
        """Anneal from the best assignment, at a temperature that keeps much of it."""
        _, hot, cold = self._range(1.0)
        yield from self._optimise(cold * (hot / cold) ** self.walker.rng.uniform(0.2, 0.6), cold, work // 2)

    def loosen(self, work: int) -> Plan:
        """Anneal with the couplings scaled down, so that they do not freeze the walk before the scores are felt."""
        _, hot, cold = self._range(1.0)
        scale = 30.0 ** -self.walker.rng.uniform(0.3, 1)
        yield from self._optimise(hot * scale / 2, min(cold, hot * scale / 64), work, scale)

    def _optimise(self, hot: float, cold: float, work: int, coupling: float = 1.0) -> Plan:
        """Anneal the costs. A hard term may be broken, at a price that adapts so that the walk often keeps them all."""
        walker, hard, growth = self.walker, self.landscape.hard, 0.03
        if self.pressure is None:
            self.pressure = np.full(len(hard), self._range(1.0)[1] / 2)
        walker.move_to(walker.state.best)
        walker.weigh(self.pressure, 1.0)
        couplings = self.landscape.couplings
        walker.state.nodes["weight"][couplings] += (coupling - 1) * walker.state.forms["soft"][couplings]
        walker.set(growth=growth, decay=(1 + growth) ** -_BROKEN_SHARE, aim=0.3, focus=0.3)
        yield from self._cool(hot, cold, work * 7 // 8)
        self.pressure = walker.state.marks["pressure"][hard]
        if walker.run["broken_count"]:
            yield from self.repair(work // 16)
            if not walker.run["broken_count"]:
                walker.weigh(100 * np.maximum(self.pressure, hot), 1.0)
                walker.set(growth=0.0)
                yield from self._cool(min(4 * cold, hot), cold, work // 16)

    def _cool(self, hot: float, cold: float, work: int) -> Plan:
        """Hurry through temperatures at which the walk is random, and stop once it is frozen."""
        walker, run, is_fluid = self.walker, self.walker.run, False
        for temperature, share in cooling(hot, cold, work, self.work_left):
            walker.set(temperature=temperature, climbs=0, descents=0)
            first = run["step"]
            yield partial(walker.advance, ANNEAL), share // 4 if is_fluid else share
            is_fluid = run["climbs"] > _FLUID * MOVES_PER_STEP * (run["step"] - first)
            if not run["climbs"] and not run["descents"]:
                return

    def _range(self, softness: float) -> tuple[float, float, float]:
        """The temperatures at which all moves are taken, at which most are, and at which no worsening move is."""
        if softness not in self.temperatures:
            walker = self.walker
            walker.weigh(1 - softness, softness)
            walker.set(focus=0.0)
            probes = min(_PROBES, 20 + 4 * len(self.landscape.free))
            steps = np.abs([advance(walker.state, PROBE) for _ in range(probes)])
            weights = np.abs(walker.state.nodes["weight"])
            steps, weights = steps[steps > 1e-12 * steps.max()], weights[weights > 0]
            if not len(steps):
                steps = weights if len(weights) else np.ones(1)
            least = min(steps.min(), np.quantile(weights, 0.1) if self.landscape.is_whole and len(weights) else np.inf)
            self.temperatures[softness] = max(steps.max(), weights.max(initial=0)), steps.mean(), least / 8
        return self.temperatures[softness]
