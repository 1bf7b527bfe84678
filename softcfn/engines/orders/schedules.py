"""A network as a schedule: items in an order, the arcs between them, and their tasks on machines and resources."""

import copy
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from softcfn.compiler.reachability import adjacency, operand_graph, reached, topological_order
from softcfn.engines.orders import tuning
from softcfn.engines.orders.clues import kept_nodes
from softcfn.engines.orders.derived import derivable, derive
from softcfn.engines.orders.inequalities import inequalities
from softcfn.engines.orders.layout import ARC, ITEM, NEVER, RESOURCE, TASK, Evaluation, Goal, Schedule, Shop
from softcfn.engines.orders.precedences import Arcs, disjunctive_starts, take_precedences
from softcfn.engines.orders.remainder import Forms, Remainder, constants, entries, greatest_by_row
from softcfn.engines.orders.scoring import evaluation, work
from softcfn.engines.orders.task_moves import anneal_schedule
from softcfn.gates.kinds import CUMULATIVE, NO_OVERLAP, VAR, Flags, Floats, Ints, Records, gate_of
from softcfn.gates.nodes import literal_bounds, tasks_of

_WORD_BITS = 62
_PADDING = 16  # keeps another thread's data out of a short array's cache lines


class _Node(NamedTuple):
    """A no-overlap or cumulative rule. A task starts at ``scale * variable + offset``; a fixed one has variable 0."""

    gate: int
    tasks: Records
    variables: Ints
    offsets: Forms
    capacity: int  # a literal

    def settings(self) -> Ints:
        """The gates that its tasks read, apart from their variables."""
        literals = [self.tasks["length"], self.tasks["present"], self.tasks["demand"], [self.capacity]]
        return np.append(gate_of(np.concatenate(literals)), self.offsets.indices)


def _node(rest: Remainder, gate: int) -> _Node:
    literals = tasks_of(rest.circuit, gate)
    is_used = (literal_bounds(rest.circuit, literals.present)[1] > 0) & (literals.demands > 0)
    starts, tasks = rest.forms(literals.starts[is_used]), np.zeros(np.count_nonzero(is_used), TASK)
    tasks["length"], tasks["present"] = literals.lengths[is_used], literals.present[is_used]
    tasks["demand"], tasks["scale"] = literals.demands[is_used], 1
    rows, gates, scales = entries(starts)
    options = np.flatnonzero(rest.is_number[gates] & (scales > 0) & (scales < 2**31))
    best = options[greatest_by_row(rows[options], (scales * rest.widths[gates])[options])]
    variables = np.zeros(len(tasks), np.int64)
    variables[rows[best]], tasks["scale"][rows[best]] = gates[best], scales[best]
    tasks["scale"][variables == 0] = tasks["scale"].max(initial=1)
    offsets = starts - rest.matrix(rows[best], gates[best], scales[best], len(tasks))
    return _Node(gate, tasks, variables, offsets, int(literals.capacity))


def _usable_nodes(rest: Remainder) -> list[_Node]:
    """The nodes with a task that can move, all on one scale of time, whose other operands depend on no start."""
    nodes = [_node(rest, gate) for gate in kept_nodes(rest.network, (NO_OVERLAP, CUMULATIVE)).tolist()]
    nodes = [node for node in nodes if node.variables.any() and not np.ptp(node.tasks["scale"])]
    is_start = np.zeros(len(rest.gates), bool)
    for node in nodes:
        is_start[node.variables] = True
    dependent = rest.depending_on(is_start & rest.is_variable)
    return [node for node in nodes if not dependent[node.settings()].any()]


def as_schedule(rest: Remainder) -> "ScheduleModel | None":
    """None unless at least two starts compete for a resource."""
    nodes, candidates = _usable_nodes(rest), derivable(rest)
    is_start = np.zeros(len(rest.gates), bool)
    for node in nodes:
        is_start[node.variables[node.variables > 0]] = True
    is_setting = reached(rest.down, np.concatenate([rest.hard[:0], *(node.settings() for node in nodes)]))
    rest.take(np.array([node.gate for node in nodes], np.int64))
    rows = inequalities(rest, candidates | is_start)
    is_start |= disjunctive_starts(rest, rows, candidates & ~is_setting & (rest.widths >= tuning.NARROWEST_START))
    if np.count_nonzero(is_start) < 2:
        return None
    is_time, arcs, is_defined = take_precedences(rest, rows, is_start, candidates & ~is_setting)
    rest.is_time = is_time
    is_setting |= reached(rest.down, arcs.lags.indices)
    rows = rows.chosen(np.flatnonzero(np.isin(rows.rules, rest.hard)))
    late = rest.depending_on(is_time | candidates & ~is_setting)
    pushes = derive(rest, rows, candidates & ~is_time, is_setting, late)

    shop, item_of = _shop(rest, nodes, is_time, arcs)
    read = np.concatenate([shop.arcs["gate"], shop.tasks["offset"], *(node.settings() for node in nodes)])
    pushes = pushes._replace(is_defined=pushes.is_defined | is_defined)
    shared = evaluation(rest, pushes, np.zeros_like(is_time), read)
    is_read = reached(operand_graph(rest.circuit), read)
    settings = np.flatnonzero(is_read & (rest.circuit.gates["op"] != VAR))
    shown = item_of[is_time & reached(rest.down, np.append(rest.roots(), gate_of(pushes.sources)), is_time)]
    has_makespan = len(shared.terms) == len(shown) == 1 and is_time[shared.terms["gate"][0]]
    is_justified = has_makespan and len(shop.guards) and not len(shared.decisions) and not arcs.is_choice.any()
    goal = Goal(item_of, shown, item_of[is_start], settings, int(shown[0]) if is_justified else 0)
    return ScheduleModel(shared, shop, goal)


def _shop(rest: Remainder, nodes: list[_Node], is_time: Flags, found: Arcs) -> tuple[Shop, Ints]:
    """The shop, with its varying numbers yet to be loaded, and the item of each gate."""
    fixed_count = 1 + sum(np.count_nonzero(node.variables == 0) for node in nodes)
    items, item_of = np.zeros(fixed_count + np.count_nonzero(is_time), ITEM), np.zeros(len(is_time), np.int64)
    item_of[is_time], moving = np.arange(fixed_count, len(items)), items[fixed_count:]
    gates = rest.gates[is_time]
    moving["gate"], moving["floor"], moving["upper"] = np.flatnonzero(is_time), gates["lower"], gates["upper"]

    arcs = np.zeros(len(found.before), ARC)
    arcs["before"], arcs["scale"] = item_of[found.before], found.scales
    arcs["lag"], varying = np.ceil(constants(found.lags) / found.scales), np.unique(entries(found.lags)[0])
    arcs["gate"][varying] = rest.add_gates(found.lags[varying])
    arcs = _grouped(arcs, 2 * item_of[found.after] + found.is_choice, items, ("first_arc", "first_choice", "last_arc"))

    tasks, machine_count, fixed = [np.zeros(1, TASK)], 0, 1
    capacities: list[int] = []
    tasks[0]["end"], uses = -NEVER, [False]
    for node in nodes:
        is_fixed, is_machine = node.variables == 0, rest.gates["op"][node.gate] == NO_OVERLAP
        node.tasks["item"] = np.where(is_fixed, fixed + is_fixed.cumsum() - 1, item_of[node.variables])
        fixed += int(is_fixed.sum())
        is_moved = np.diff(node.offsets.indptr) > 0
        node.tasks["offset"][is_moved] = rest.add_gates(node.offsets[np.flatnonzero(is_moved)])
        if is_machine:
            tasks.append(node.tasks[~is_fixed])
            tasks[-1]["resource"], machine_count = machine_count, machine_count + 1
            uses += [False] * len(tasks[-1])
        if not is_machine or is_fixed.any():  # the other tasks must find the gaps between the fixed ones
            tasks.append(node.tasks.copy())
            tasks[-1]["resource"] = len(capacities)
            capacities.append(node.capacity)
            uses += [True] * len(tasks[-1])
    every = np.concatenate(tasks, dtype=TASK)
    every = _grouped(every, 2 * every["item"] + uses, items, ("first_task", "first_use", "last_task"))
    resources, guards = _packed(rest, np.array(capacities, np.int64))
    needs = np.zeros(len(items) * len(guards), np.int64)
    return Shop(items, arcs, every, resources, guards, guards.copy(), needs, int(fixed_count), machine_count), item_of


def _grouped(records: Records, keys: Ints, items: Records, fields: tuple[str, str, str]) -> Records:
    """Sort records by ``2 * item + part``, and note in each item where its two parts begin and end."""
    order = keys.argsort(kind="stable")
    for part, field in enumerate(fields):
        items[field] = keys[order].searchsorted(2 * np.arange(len(items)) + part)
    return records[order]


def _packed(rest: Remainder, capacities: Ints) -> tuple[Records, Ints]:
    """The resources, as many to a word as fit, and each word's guard bits."""
    resources, used = np.zeros(len(capacities), RESOURCE), _WORD_BITS
    guards: list[int] = []
    for number, most in enumerate(literal_bounds(rest.circuit, capacities)[1].tolist()):
        bits = int(most).bit_length() + 1
        if used + bits > _WORD_BITS:
            guards, used = [*guards, 0], 0
        resources[number] = capacities[number], len(guards) - 1, used
        used += bits
        guards[-1] |= 1 << (used - 1)
    return resources, np.array(guards, np.int64)


def _precedences(shop: Shop) -> tuple[Ints, Ints, Ints]:
    """The places of the arcs that always bind, and their two items."""
    after = np.arange(len(shop.items)).repeat(shop.items["last_arc"] - shop.items["first_arc"])
    places = np.flatnonzero(np.arange(len(after)) < shop.items["first_choice"][after])
    return places, shop.arcs["before"][places].astype(np.int64), after[places]


def _mirrored(shop: Shop) -> Shop:
    """A loaded shop with time running backwards."""
    items, tasks, (places, before, after) = shop.items.copy(), shop.tasks.copy(), _precedences(shop)
    arcs = shop.arcs[places[before > 0]]
    arcs["before"] = after[before > 0]
    arcs = _grouped(arcs, 2 * before[before > 0], items, ("first_arc", "first_choice", "last_arc"))
    items["floor"], items["upper"] = -shop.items["upper"], -shop.items["floor"]
    items["begin"], items["end"] = -shop.items["end"], -shop.items["begin"]
    tasks["begin"][1:], tasks["end"][1:] = -shop.tasks["end"][1:], -shop.tasks["begin"][1:]
    return shop._replace(items=items, arcs=arcs, tasks=tasks)


class ScheduleModel:
    def __init__(self, shared: Evaluation, shop: Shop, goal: Goal) -> None:
        self.evaluation, self.shop, self.goal = shared, shop, goal
        self.size = len(goal.movers) + len(shared.decisions)
        self.move_work = tuning.MOVE_WORK + len(shop.arcs) + len(shop.items) + 16 * len(shop.needs) + work(shared)
        if len(shop.guards):
            self.acceptance = tuning.JUSTIFIED_ACCEPTANCE if goal.makespan else tuning.PROJECT_ACCEPTANCE
        else:
            self.acceptance = tuning.MAKESPAN_ACCEPTANCE if len(goal.shown) <= 1 else tuning.SHOP_ACCEPTANCE
        self._arcs, self._before, self._after = _precedences(shop)
        self._topological = topological_order(adjacency(self._before, self._after, len(shop.items)))
        self._arc_order = self._topological.argsort()[self._before].argsort(kind="stable")

    def _longest_paths(self, least: Floats, lags: Floats, backward: bool = False) -> Floats:
        """The least values that are at least these, and keep each arc with the given lag."""
        arcs, values = self._arc_order[::-1] if backward else self._arc_order, least.tolist()
        tails, heads = (self._after, self._before) if backward else (self._before, self._after)
        for tail, head, lag in zip(tails[arcs].tolist(), heads[arcs].tolist(), lags[arcs].tolist(), strict=True):
            if values[tail] + lag > values[head]:
                values[head] = values[tail] + lag
        return np.array(values)

    def _order(self, priorities: Floats) -> Ints:
        """The fixed items, and then the others by rising priority value, except that none precedes a predecessor."""
        priorities = np.where(np.arange(len(priorities)) < self.shop.fixed_count, -np.inf, priorities)
        keys = self._longest_paths(priorities, np.zeros(len(self._arcs)))
        return self._topological[keys[self._topological].argsort(kind="stable")]

    def _priority_rules(self, shop: Shop) -> Iterator[Floats]:
        """Earliest start, latest start, latest finish, and shortest or greatest task first, for a loaded shop."""
        items, lags, lengths = shop.items, shop.arcs["lag"][self._arcs], np.zeros(len(shop.items))
        np.maximum.at(lengths, shop.tasks["item"][1:], (shop.tasks["end"] - shop.tasks["begin"])[1:])
        latest = -self._longest_paths(-items["upper"], lags, backward=True)
        yield from (self._longest_paths(items["floor"], lags), latest, latest + lengths, lengths, -lengths)

    def start(self, e: Evaluation, values: Floats | None) -> Callable[[int], None]:
        """Begin at the order of these gate values, or else by the best priority rule. Returns what tries moves."""
        shop = copy.deepcopy(self.shop)
        count, machines = len(shop.items), shop.machine_count
        trial = np.zeros(3 * count + len(shop.tasks), np.int64)
        sizes = 2 * count, 2 * count, 2 * count * len(shop.guards), count, machines, machines, count, count, count
        parts = np.split(trial, count * np.arange(1, 4))
        spares = [np.zeros(size + _PADDING, np.int64) for size in sizes]
        s = Schedule._make([*parts, trial, trial.copy(), *spares])

        def begin(priorities: Floats) -> tuple[float, float]:
            s.order[:] = self._order(priorities)
            s.places[s.order] = np.arange(count)
            anneal_schedule(e, shop, shop, s, self.goal, 0)
            return e.run["violation"][0], e.run["cost"][0]

        if values is None:
            begin(np.zeros(count))
            begin(min(self._priority_rules(shop), key=begin))
        else:
            begin(values[shop.items["gate"]])
        mirror = _mirrored(shop) if self.goal.makespan else shop
        return lambda moves: anneal_schedule(e, shop, mirror, s, self.goal, moves)
