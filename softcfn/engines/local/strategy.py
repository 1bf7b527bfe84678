"""What a worker does when: it gives its methods turns of growing length, and longer ones to the last that gained.

A method is a generator. It sets up a walker, and yields a call of a kernel and the work to spend in it.
"""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np

from softcfn.engines.local import tuning
from softcfn.engines.local.backtracking import Backtracker
from softcfn.engines.local.cooling import Method, Plan, cooling
from softcfn.engines.local.rows.search import RowSearch
from softcfn.engines.local.steps import ANNEAL, PROBE, REPAIR, advance
from softcfn.engines.local.tables.methods import TableMethods
from softcfn.engines.local.walker import Walker
from softcfn.gates.kinds import Floats


class Strategy:
    """``work_left`` estimates what the limits of the solve still allow."""

    def __init__(self, walker: Walker, number: int, work_left: Callable[[], float]) -> None:
        self.walker, self.number, self.work_left = walker, number, work_left
        landscape = self.landscape = walker.landscape
        self.tables: TableMethods | None = None
        self.rows: RowSearch | None = None
        self.backtracker: Backtracker | None = None
        self.size = len(landscape.graph.nodes) + len(landscape.graph.inputs) + 16 * len(landscape.free)
        self.temperatures: dict[float, tuple[float, float, float]] = {}  # by cost scale
        self.smoothings = itertools.cycle(tuning.SMOOTHINGS)
        self.penalties: Floats | None = None  # of the hard terms, carried from one annealing to the next
        self.offered: Floats | None = None  # values found elsewhere, to be taken up once the running method ends

    def plan(self) -> Plan:
        """Endless, unless nothing is left to improve."""
        walker = self.walker
        while True:
            was_feasible, work = walker.is_feasible, tuning.FIRST_TURN + tuning.FIRST_TURN_PER_NODE * self.size
            if was_feasible and not len(self.landscape.soft):
                return
            favourite = self._methods()[0]
            while walker.is_feasible == was_feasible:
                for method in self._methods():
                    if self.offered is not None and was_feasible:
                        walker.move_to(self.offered)
                        self.offered = None
                    improvements, left = walker.run["improvements"], self.work_left()
                    turn = work * (tuning.FAVOUR if method == favourite else 1)
                    yield from method(int(max(left, 1000) if left < 1.5 * turn else turn))  # leave no useless stub
                    favourite = method if walker.run["improvements"] > improvements else favourite
                    if walker.is_feasible != was_feasible:
                        break
                work = int(work * tuning.TURN_GROWTH)

    def _methods(self) -> list[Method]:
        is_feasible, landscape = self.walker.is_feasible, self.landscape
        methods: list[Method] = [self.reheat, self.anneal] if is_feasible else [self.repair, self.anneal_violation]
        if self.number % 2:
            methods.reverse()
        if self.tables is not None:
            methods = [*self.tables.methods(self.number), methods[0] if self.walker.rng.random() < 0.5 else methods[1]]
        elif is_feasible and self.rows is not None:
            methods = [self.rows.reoptimise_rows, methods[0] if self.walker.rng.random() < 0.5 else methods[1]]
        elif is_feasible:
            methods.append(self.walk_plateaus)
            if 0 < len(landscape.couplings) < len(landscape.soft):
                methods.append(self.anneal_weak_couplings)
        elif landscape.domains.crossing is not None:
            methods.append(self.backtrack)
        return methods

    def repair(self, work: int) -> Plan:
        """Min-conflicts with constraint weighting: mend one broken term at a time, raising its penalty when stuck."""
        walker, terms = self.walker, len(self.landscape.hard) + self.landscape.graph.cell_count
        period, decay = next(self.smoothings)
        walker.weigh(1.0, 0.0)
        walker.set(growth=1.0, decay=decay, smoothing_period=20 + int(terms * period))
        for _ in range(tuning.STAGES // 2):
            if walker.run["broken_count"]:
                yield partial(walker.advance, REPAIR), 2 * work // tuning.STAGES

    def anneal_violation(self, work: int) -> Plan:
        """Simulated annealing on the violation alone."""
        walker = self.walker
        _, hot, cold = self._temperatures(0.0)
        walker.weigh(1.0, 0.0)
        walker.set(growth=0.0, hard_focus=tuning.FOCUS_WHEN_INFEASIBLE)
        if walker.rng.random() < 0.8:  # mostly no hotter than what the broken terms call for
            broken = walker.state.broken[: walker.run["broken_count"]]
            specs = walker.state.specs[broken]
            steps = (walker.state.nodes["value"][broken] - specs["kept"]) @ (specs["hard"] / specs["unit"])
            hot = min(hot, 2 + 2 * steps / len(self.landscape.hard))
        yield from self._cool(hot / 4, min(cold, 0.125) * 0.8, work)

    def backtrack(self, work: int) -> Plan:
        """Start again from an assignment that keeps the all-different rules, if backtracking finds one."""
        walker, crossing = self.walker, self.landscape.domains.crossing
        assert crossing is not None
        backtracker = self.backtracker = self.backtracker or Backtracker(crossing, walker.state.run)

        def dive() -> None:
            if backtracker.complete(values := walker.best_values()):
                walker.move_to(values)

        yield dive, 2 * tuning.FAVOUR * work

    def anneal(self, work: int) -> Plan:
        """Anneal from a temperature that undoes most of the assignment; at times, from one that lifts any barrier."""
        hottest, hot, cold = self._temperatures(1.0)
        yield from self._anneal_costs((hottest if self.walker.rng.random() < 0.3 else hot) / 2, cold, work)

    def reheat(self, work: int) -> Plan:
        """Anneal from the best assignment, at a temperature that keeps much of it."""
        _, hot, cold = self._temperatures(1.0)
        yield from self._anneal_costs(cold * (hot / cold) ** self.walker.rng.uniform(0.2, 0.6), cold, work // 2)

    def anneal_weak_couplings(self, work: int) -> Plan:
        """Anneal with the couplings scaled down, so that they do not freeze the walk before the scores are felt."""
        _, hot, cold = self._temperatures(1.0)
        scale = 30.0 ** -self.walker.rng.uniform(0.3, 1)
        yield from self._anneal_costs(hot * scale / 2, min(cold, hot * scale / 64), work, scale)

    def walk_plateaus(self, work: int) -> Plan:
        """From the best assignment, take every move that keeps the hard rules and costs no more, if there are many."""
        walker, free = self.walker, self.landscape.free
        hottest, _, cold = self._temperatures(1.0)
        walker.move_to(best := walker.best_values())
        walker.weigh(100 * hottest, 1.0)
        walker.set(growth=0.0, temperature=cold / 2, soft_focus=tuning.FOCUS_WHEN_FEASIBLE)
        yield partial(walker.advance, ANNEAL), work // 16
        if np.mean(walker.state.nodes["value"][free] != best[free]) > tuning.PLATEAU_SHARE:
            yield partial(walker.advance, ANNEAL), work

    def _anneal_costs(self, hot: float, cold: float, work: int, coupling_scale: float = 1.0) -> Plan:
        """Simulated annealing with adaptive penalties, so that the walk often keeps all hard terms, and may break any.

        If it ends with some broken, they are repaired, and a short cold annealing under heavy penalties follows.
        """
        walker, hard, couplings = self.walker, self.landscape.hard, self.landscape.couplings
        if self.penalties is None:
            self.penalties = np.full(len(hard), self._temperatures(1.0)[1] / 2)
        walker.move_to(walker.best_values())
        walker.weigh(self.penalties, 1.0)
        walker.state.nodes["weight"][couplings] += (coupling_scale - 1) * walker.state.specs["soft"][couplings]
        walker.set(growth=tuning.PENALTY_GROWTH, decay=(1 + tuning.PENALTY_GROWTH) ** -tuning.BROKEN_SHARE)
        walker.set(hard_focus=tuning.FOCUS_WHEN_FEASIBLE, soft_focus=tuning.FOCUS_WHEN_FEASIBLE)
        yield from self._cool(hot, cold, work * 7 // 8)
        self.penalties = walker.state.marks["penalty"][hard]
        if walker.run["broken_count"]:
            yield from self.repair(work // 16)
            if not walker.run["broken_count"]:
                walker.weigh(100 * np.maximum(self.penalties, hot), 1.0)
                walker.set(growth=0.0)
                yield from self._cool(min(4 * cold, hot), cold, work // 16)

    def _cool(self, hot: float, cold: float, work: int) -> Plan:
        """Hurry through temperatures at which the walk is random, and stop once it is frozen."""
        walker, run, is_fluid = self.walker, self.walker.run, False
        for temperature, share in cooling(hot, cold, work, self.work_left):
            walker.set(temperature=temperature, uphill=0, downhill=0)
            first = run["step"]
            yield partial(walker.advance, ANNEAL), share // 4 if is_fluid else share
            is_fluid = run["uphill"] > tuning.FLUID_SHARE * tuning.MOVES_PER_STEP * (run["step"] - first)
            if not run["uphill"] and not run["downhill"]:
                return

    def _temperatures(self, cost_scale: float) -> tuple[float, float, float]:
        """Those at which all moves are taken, at which most are, and at which no worsening move is."""
        if cost_scale not in self.temperatures:
            walker, steps = self.walker, np.zeros(min(tuning.PROBES, 20 + 4 * len(self.landscape.free)))
            walker.weigh(1 - cost_scale, cost_scale)
            walker.set(soft_focus=0.0)
            watched_from = walker.run["work"] + tuning.WORK_PER_SLICE
            for probe in range(len(steps)):
                steps[probe] = abs(advance(walker.state, PROBE))
                if walker.run["work"] > watched_from:
                    walker.budget.check()
            weights = np.abs(walker.state.nodes["weight"])
            steps, weights = steps[steps > 1e-12 * steps.max()], weights[weights > 0]  # less is a rounding error
            if not len(steps):
                steps = weights if len(weights) else np.ones(1)
            least = min(steps.min(), np.quantile(weights, 0.1) if self.landscape.is_whole and len(weights) else np.inf)
            self.temperatures[cost_scale] = max(steps.max(), weights.max(initial=0)), steps.mean(), least / 8
        return self.temperatures[cost_scale]
