"""Building schedules that keep the hard scheduling rules, by the serial schedule generation scheme.

Start variables are taken in order of priority, and each gets the earliest value that its predecessors and the resources
allow. Lengths, demands and presence stay as they are in the given assignment, and other rules are left to the walk.
A search over orders of tasks needs only ``Scheduler.schedule``.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.layout import record
from softcfn.engines.local.precedences import Precedences, leading_variables
from softcfn.engines.local.tuning import WORK_PER_SLICE
from softcfn.gates.evaluate import literal_values
from softcfn.gates.kinds import NO_OVERLAP, Circuit, Floats, Ints, Records, gate_of
from softcfn.gates.nodes import tasks_of

# A task starts at ``scale * variable + offset``. Variable 0, which is always 0, stands in for a fixed start.
_TASK = record(f8="scale offset length demand", i8="variable resource")
# The load of a resource over time is ``segments[first:last]``. Each lasts from its ``time`` to the next one's.
# No task may run across the time of a ``barrier``, where a machine has a task of no length.
_RESOURCE = record(f8="capacity", i8="first last")
_SEGMENT = record(f8="time load", i8="barrier")


class _Arrays(NamedTuple):
    run: Any  # the walker's, for counting work
    order: Ints
    values: Floats  # the variables' least values, which become their values
    domains: Records
    allowed: Any
    tasks: Records
    task_starts: Ints  # variable v has tasks[task_starts[v]:task_starts[v + 1]], and arcs likewise
    arcs: Records
    arc_starts: Ints
    resources: Records
    segments: Records


@inner_kernel
def _segment_at(a: _Arrays, resource: Any, time: float) -> int:
    low, high = resource.first, resource.last
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if a.segments[middle].time <= time else (low, middle)
    return low


@inner_kernel
def _earliest_fit(a: _Arrays, task: Any, start: float) -> float:
    resource = a.resources[task.resource]
    place = _segment_at(a, resource, start)
    while place < resource.last and a.segments[place].time < start + task.length:
        segment = a.segments[place]
        if segment.load + task.demand > resource.capacity:
            start = a.segments[place + 1].time  # the last segment is empty, and no demand exceeds the capacity
        elif segment.barrier and segment.time > start:
            start = segment.time
        place += 1
        a.run[0].work += place & 1
    return start


@inner_kernel
def _split(a: _Arrays, resource: Any, time: float) -> int:
    """The segment that begins at a time, made if there is none."""
    place = _segment_at(a, resource, time)
    if a.segments[place].time == time:
        return place
    for later in range(resource.last, place, -1):
        segment, before = a.segments[later], a.segments[later - 1]
        segment.time, segment.load, segment.barrier = before.time, before.load, before.barrier
    a.segments[place + 1].time, a.segments[place + 1].barrier = time, 0
    a.run[0].work += (resource.last - place) >> 1
    resource.last += 1
    return place + 1


@lean_kernel
def _place_variables(a: _Arrays, first: int) -> int:
    """Place the variables from ``order[first]`` on, for a slice of work. Returns where it stopped."""
    limit = a.run[0].work + WORK_PER_SLICE
    while first < len(a.order) and a.run[0].work < limit:
        variable, first = a.order[first], first + 1
        domain, value, tried = a.domains[variable], a.values[variable], -np.inf
        while tried < value < domain.upper:
            tried = value
            value += domain.holes and not a.allowed[domain.mask + int(value)]
            for number in range(a.task_starts[variable], a.task_starts[variable + 1]):
                task = a.tasks[number]
                value = np.ceil((_earliest_fit(a, task, task.scale * value + task.offset) - task.offset) / task.scale)
        a.values[variable] = value = value if value < domain.upper else float(domain.upper)  # a late task overlaps
        for number in range(a.task_starts[variable], a.task_starts[variable + 1]):
            task = a.tasks[number]
            resource, start = a.resources[task.resource], task.scale * value + task.offset
            begin = _split(a, resource, start)
            a.segments[begin].barrier |= task.length == 0
            for place in range(begin, _split(a, resource, start + task.length)):
                a.segments[place].load += task.demand
        for number in range(a.arc_starts[variable], a.arc_starts[variable + 1]):
            arc = a.arcs[number]
            if value + arc.lag > a.values[arc.after]:
                a.values[arc.after] = value + arc.lag
        a.run[0].work += 16
    return first


def _tasks(circuit: Circuit, rules: list[int], gate_values: Floats) -> tuple[Records, Records]:
    """The tasks that are present and can fit, by variable, and the resources. A capacity is taken at its greatest."""
    resources, parts = np.zeros(len(rules), _RESOURCE), []
    for number, gate in enumerate(rules):
        checkpoint()
        literals = tasks_of(circuit, gate)
        is_machine = circuit.gates["op"][gate] == NO_OVERLAP
        capacity = 1 if is_machine or literals.capacity & 1 else circuit.gates["upper"][gate_of(literals.capacity)]
        tasks = np.zeros(len(literals.starts), _TASK)
        variables, scales = leading_variables(circuit, literals.starts)
        tasks["variable"], tasks["scale"], tasks["resource"] = variables, scales, number
        tasks["offset"] = literal_values(gate_values, literals.starts) - scales * gate_values[variables]
        tasks["length"] = literal_values(gate_values, literals.lengths)
        tasks["demand"] = literal_values(gate_values, literals.demands)
        counts = (literal_values(gate_values, literals.present) == 1) & (is_machine | (tasks["length"] > 0))
        parts.append(tasks[counts & (tasks["demand"] <= capacity)])
        resources[number] = capacity, 0, 2 * len(parts[-1]) + 1
    resources["first"] = resources["last"].cumsum() - resources["last"]
    resources["last"] = resources["first"] + 1
    tasks = np.concatenate(parts, dtype=_TASK)
    return tasks[tasks["variable"].argsort(kind="stable")], resources


class Scheduler:
    """Makes schedules from the assignment ``values``, of which it changes the variables that stand for times."""

    def __init__(self, landscape: Landscape, values: Floats, run: Records) -> None:
        network, domains = landscape.network, landscape.domains
        self.domains, self.values, self.run = domains, values, run
        gate_values = network.gate_values(values[1:].astype(np.int64))
        self.tasks, self.resources = _tasks(network.circuit, landscape.scheduling_rules, gate_values)
        self.task_starts = self.tasks["variable"].searchsorted(np.arange(len(values) + 1))
        self.precedences = Precedences(network, gate_values, np.diff(self.task_starts) > 0)
        self.is_fixed = domains.records["lower"] == domains.records["upper"]

    def priority_rules(self) -> Iterator[Floats]:
        """The classic priorities: latest finish, latest start, earliest start, and greatest demand first."""
        tasks, bounds = self.tasks, self.domains.records
        lengths, loads = np.zeros(len(bounds)), np.zeros(len(bounds))
        np.maximum.at(lengths, tasks["variable"], tasks["length"] / tasks["scale"])
        np.add.at(loads, tasks["variable"], tasks["demand"] / self.resources["capacity"][tasks["resource"]].clip(1))
        latest = self.precedences.latest(bounds["upper"])
        yield latest + lengths
        yield latest
        yield self.precedences.earliest(bounds["lower"])
        yield -loads - lengths / (1e3 * lengths.max() + 1)  # the longer first, among equals

    def schedule(self, priorities: Floats) -> Floats:
        """The assignment in which each variable comes as early as those of lower priority value leave room for."""
        precedences, domains = self.precedences, self.domains
        order = precedences.ordered(np.where(self.is_fixed, -np.inf, priorities))
        values, resources = self.values.copy(), self.resources.copy()
        values[order] = domains.records["lower"][order]
        segments = np.zeros(2 * len(self.tasks) + len(resources), _SEGMENT)
        segments["time"][resources["first"]] = -np.inf
        arrays = _Arrays(
            *(self.run, order, values, domains.records, domains.allowed, self.tasks, self.task_starts),
            *(precedences.arcs, precedences.arc_starts, resources, segments),
        )
        done = 0
        while (done := _place_variables(arrays, done)) < len(order):
            checkpoint()
        return values
