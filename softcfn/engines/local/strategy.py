"""What a search does when: repair until the hard rules hold, then anneal in cycles of growing length.

A strategy is a generator. It sets up the walker, and yields a kernel and the work to spend in it.
"""

import os
from collections.abc import Iterator

import numpy as np

from softcfn.engines.local.steps import ANNEAL, PROBE, REPAIR, advance
from softcfn.engines.local.walker import Walker

Plan = Iterator[tuple[int, int]]
_STAGES = 24  # temperatures in a cycle
_PROBES = 200
def P(name, default): return float(os.environ.get(name, default))


def _repair(walker: Walker, work: int) -> Plan:
    landscape = walker.landscape
    terms = len(landscape.hard) + landscape.graph.cell_count
    walker.weigh(1.0, 0.0)
    walker.set(growth=P("RG", 1.0), decay=P("RD", 0.7), patience=max(50, int(terms * P("RP", 0.5))), tenure=P("TEN", 2))
    for _ in range(_STAGES):
        if not walker.run["broken_count"]:
            return
        yield REPAIR, work // _STAGES


def _temperatures(walker: Walker, pressure: float, softness: float) -> tuple[float, float]:
    """A temperature at which most moves are taken, and one at which hardly any worsening move is."""
    walker.weigh(pressure, softness)
    walker.set(focus=0.0)
    probes = min(_PROBES, 20 + 4 * len(walker.landscape.free))
    steps = np.abs([advance(walker.state, PROBE) for _ in range(probes)])
    steps = steps[steps > 1e-9 * steps.max()]
    if not len(steps):
        steps = np.abs(walker.state.nodes["weight"]).max(keepdims=True) + 1e-300
    return float(steps.mean()), float(steps.min()) / 8


def _anneal(walker: Walker, hot: float, cold: float, work: int) -> Plan:
    for stage in range(_STAGES):
        walker.set(temperature=hot * (cold / hot) ** (stage / (_STAGES - 1)))
        yield ANNEAL, work // _STAGES


def _satisfy(walker: Walker, work: int, anneals_first: bool) -> Plan:
    heat = None
    while walker.run["least_violation"]:
        if not anneals_first and P("REPAIR", 1):
            yield from _repair(walker, work)
        anneals_first = False
        if walker.run["least_violation"] and P("ANNEAL", 1):
            heat = heat or _temperatures(walker, 1.0, 0.0)
            walker.weigh(1.0, 0.0)
            walker.set(growth=0.0, aim=P("AIM0", 0.7))
            yield from _anneal(walker, heat[0] / 4, min(heat[1], 0.125), work // 2)
        work *= 2


def _optimise(walker: Walker, work: int) -> Plan:
    hot, cold = _temperatures(walker, 0.0, 1.0)
    hard = walker.landscape.hard
    pressure = np.full(len(hard), hot * P("P0", 2))
    while True:
        walker.move_to(walker.state.best)
        walker.weigh(pressure, 1.0)
        growth = P("G", 0.01)
        walker.set(growth=growth, decay=(1 + growth) ** -P("RHO", 0.5), aim=P("AIM", 0.3), focus=P("FOCUS", 0.3))
        yield from _anneal(walker, hot * P("HOT", 0.5), cold, work)
        pressure = walker.state.marks["pressure"][hard]
        if walker.run["broken_count"]:
            yield from _repair(walker, work // 8)
            if not walker.run["broken_count"]:
                walker.weigh(np.maximum(pressure, hot) * 100, 1.0)
                yield from _anneal(walker, 4 * cold, cold, work // 8)
        work = int(work * P("GROW", 1.5))


def plan(walker: Walker, number: int) -> Plan:
    """The endless plan of a solve's search with this number."""
    graph = walker.landscape.graph
    size = len(graph.nodes) + len(graph.inputs) + 16 * len(walker.landscape.free)
    yield from _satisfy(walker, 400_000 + 200 * size, number % 2 == 1)
    if len(walker.landscape.soft):
        yield from _optimise(walker, 50_000 + 100 * size)
