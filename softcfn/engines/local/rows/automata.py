"""Unrolling the local rules of each row into a layered graph, whose paths are the rows that keep them.

A state holds the running totals of the nodes that have some of their inputs behind them and some ahead. An arc gives
one cell a value. Its *label*, which arcs share, says what that costs and what it adds to the wide sums.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.local.incremental import of_total
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.layout import AT_MOST, EQUALS, GREATEST, HINGE, UNREAD, record
from softcfn.engines.local.rows.sums import Sums
from softcfn.engines.local.tuning import MOST_ARCS, MOST_ARCS_PER_ROW, MOST_OPEN_NODES, MOST_STATES
from softcfn.gates.kinds import Floats, Ints, Records

# A row has a layer per column, and one more for its final state. A layer's states and labels end at the next one's.
_LAYER = record(i8="state label")
_ARC = record(i4="target label")
# A label's shares are ``shares[first:last]``. ``key`` is a hash of all that it says.
_LABEL = record(f8="cost", i8="key value", i4="layer first last")
_SHARE = record(i4="sum amount")
# A node's total before any input, and the least and most that the inputs still ahead can add to it.
# It ``is_verdict`` if all that matters is whether it is at its ``kept`` value.
# Its readers are ``links[first_link:last_link]``, and the sums that read it ``sources[first_sum:last_sum]``.
_PROGRESS = record(f8="start least most", i4="column first_link last_link first_sum last_sum", i1="is_open is_verdict")
_LINK = record(f8="scale offset least most", i8="target")
_COUNTS = record(i8="states arcs labels shares")
_DECIDED = 2.0**40  # the total of a node whose value no input still ahead can change


class Automata(NamedTuple):
    cells: Ints  # the variables, by row and column
    layers: Records
    first_arcs: Ints  # per state
    arcs: Records
    labels: Records
    shares: Records


class _Unrolling(NamedTuple):
    counts: Any
    nodes: Any
    specs: Any
    tables: Floats
    domains: Any
    allowed: Any
    progress: Any
    links: Any
    sources: Any
    order: Ints  # the local nodes by the layer that completes them, each layer's variable first
    starts: Ints  # of each layer in ``order``
    open_nodes: Ints  # these and ``totals`` have two sides, for the layers in turn
    totals: Floats  # by side, state and open node
    keys: Ints  # a hash of each state of the next layer
    layers: Any
    first_arcs: Ints
    arcs: Any
    labels: Any
    shares: Any


@inner_kernel
def _hashed(key: int, value: float) -> int:
    return (key ^ (key >> 29)) * 0x2545F4914F6CDD1D + int(value * 4096) + 1


@inner_kernel
def _open_next(u: _Unrolling, layer: int, column: int, count: int) -> int:
    """List the nodes that are open after a layer, given how many were before it. Returns their number."""
    side, found = column & 1, 0
    for place in range(count):
        if u.progress[u.open_nodes[side, place]].column > column:
            u.open_nodes[1 - side, found] = u.open_nodes[side, place]
            found += 1
    for place in range(u.starts[layer], u.starts[layer + 1]):
        for position in range(u.progress[u.order[place]].first_link, u.progress[u.order[place]].last_link):
            link = u.links[position]
            target = u.progress[link.target]
            target.least, target.most = target.least - link.least, target.most - link.most
            if target.column > column and not target.is_open:
                target.is_open, u.open_nodes[1 - side, min(found, MOST_OPEN_NODES - 1)] = 1, link.target
                found += 1
    return found


@inner_kernel
def _label(u: _Unrolling, layer: int) -> int:
    """Evaluate the nodes that a layer completes. Returns the arc's label, or -1 if it breaks a hard term."""
    counts, key, cost = u.counts[0], 0, 0.0
    for place in range(u.starts[layer], u.starts[layer + 1]):
        node, spec, progress = u.nodes[u.order[place]], u.specs[u.order[place]], u.progress[u.order[place]]
        node.value = node.total if node.kind == GREATEST else of_total(node, u.tables)
        if spec.hard and node.value != spec.kept:
            return -1
        if spec.soft or progress.last_sum > progress.first_sum or place == u.starts[layer]:
            key, cost = _hashed(key, node.value), cost + spec.soft * node.value
        for position in range(progress.first_link, progress.last_link):
            link = u.links[position]
            target, value = u.nodes[link.target], link.scale * node.value + link.offset
            target.total = max(target.total, value) if target.kind == GREATEST else target.total + value
    for known in range(u.layers[layer].label, counts.labels):
        if u.labels[known].key == key and u.labels[known].cost == cost:
            return known
    label = u.labels[counts.labels]
    label.cost, label.key, label.layer, label.first = cost, key, layer, counts.shares
    label.value = int(u.nodes[u.order[u.starts[layer]]].value)
    for place in range(u.starts[layer], u.starts[layer + 1]):
        value, progress = int(u.nodes[u.order[place]].value), u.progress[u.order[place]]
        for position in range(progress.first_sum, progress.last_sum if value else progress.first_sum):
            share = u.shares[counts.shares]
            share.sum, share.amount = u.sources[position].sum, value * u.sources[position].amount
            counts.shares += 1
    label.last = counts.shares
    counts.labels += 1
    return counts.labels - 1


@inner_kernel
def _next_state(u: _Unrolling, side: int, count: int, known: int) -> int:
    """The number of the state that the open nodes are in; ``known`` if it is new."""
    key = 0
    for place in range(count):
        node, ahead = u.nodes[u.open_nodes[side, place]], u.progress[u.open_nodes[side, place]]
        total, is_above = node.total, node.total + ahead.least > node.number
        misses = node.kind == EQUALS and (is_above or total + ahead.most < node.number)
        is_below = (node.kind == AT_MOST or node.kind == HINGE) and total + ahead.most <= node.number
        is_short = node.kind == GREATEST and ahead.is_verdict and total < u.specs[u.open_nodes[side, place]].kept
        if misses or (node.kind == AT_MOST and is_above):
            total = _DECIDED
        elif is_below or is_short:
            total = -_DECIDED
        u.totals[side, known, place], key = total, _hashed(key, total)
    u.keys[known], state = key, 0
    while u.keys[state] != key:
        state += 1
    return state


@lean_kernel
def _unroll_row(u: _Unrolling, first_layer: int, columns: int) -> bool:
    """Returns False if it has too many states, or there is no room for it."""
    counts, states, count = u.counts[0], 1, 0
    most_arcs = min(len(u.arcs), counts.arcs + MOST_ARCS_PER_ROW)
    for column in range(columns + 1):
        layer, side, found = first_layer + column, column & 1, 0
        u.layers[layer].state, u.layers[layer].label = counts.states, counts.labels
        next_count, first_next = _open_next(u, layer, column, count), counts.states + states
        if next_count > MOST_OPEN_NODES or first_next >= len(u.first_arcs):
            return False
        variable = u.order[u.starts[layer]] if column < columns else 0
        domain = u.domains[variable]
        for state in range(states):
            for value in range(domain.lower, domain.upper + 1 if variable else 0):
                if domain.holes and not u.allowed[domain.mask + value]:
                    continue
                is_full = counts.labels == len(u.labels) or counts.shares + len(u.sources) > len(u.shares)
                if is_full or found == MOST_STATES or counts.arcs == most_arcs:
                    return False
                for place in range(u.starts[layer], u.starts[layer + 1]):
                    u.nodes[u.order[place]].total = u.progress[u.order[place]].start
                for place in range(next_count):
                    u.nodes[u.open_nodes[1 - side, place]].total = u.progress[u.open_nodes[1 - side, place]].start
                for place in range(count):
                    u.nodes[u.open_nodes[side, place]].total = u.totals[side, state, place]
                u.nodes[variable].total = value
                label = _label(u, layer)
                if label >= 0:
                    target, arc = _next_state(u, 1 - side, next_count, found), u.arcs[counts.arcs]
                    arc.target, arc.label = first_next + target, label
                    found, counts.arcs = max(found, target + 1), counts.arcs + 1
            counts.states += 1
            u.first_arcs[counts.states] = counts.arcs
        states, count = found, next_count
    return True


def _local_graph(landscape: Landscape, places: Records, sums: Sums) -> tuple[Records, Records, Records]:
    """Each node's progress before any layer, the links between local nodes, and the sums' sources by node."""
    nodes, specs, inputs = landscape.graph.nodes, landscape.graph.specs, landscape.graph.inputs
    inputs = inputs.take((places["wide"][inputs["target"]] == 0).nonzero()[0])
    inputs = inputs.take(inputs["source"].argsort(kind="stable"))
    progress, is_greatest = np.zeros(len(nodes), _PROGRESS), nodes["kind"] == GREATEST
    progress["column"], progress["start"] = places["column"], np.where(is_greatest, nodes["number"], specs["constant"])
    progress["is_verdict"] = (nodes["readers"] == UNREAD) & (specs["soft"] == 0)
    constants, inputs = np.split(inputs, [inputs["source"].searchsorted(1)])
    for combine, chosen in ((np.add, ~is_greatest), (np.maximum, is_greatest)):
        part = constants[chosen[constants["target"]]]
        combine.at(progress["start"], part["target"], part["offset"])
    links, sources = np.zeros(len(inputs), _LINK), np.zeros(len(sums.sums), _SHARE)
    links["scale"], links["offset"], links["target"] = inputs["scale"], inputs["offset"], inputs["target"]
    ends = [inputs["scale"] * specs[end][inputs["source"]] + inputs["offset"] for end in ("lower", "upper")]
    for field, pick in (("least", np.minimum), ("most", np.maximum)):
        links[field] = pick(*ends)
        progress[field] = np.bincount(links["target"], links[field], len(nodes))
    order = sums.sources.argsort(kind="stable")
    sources["sum"], sources["amount"] = sums.sums[order], sums.amounts[order]
    for name, readers in (("link", inputs["source"]), ("sum", sums.sources)):
        counts = np.bincount(readers, minlength=len(nodes))
        progress["first_" + name], progress["last_" + name] = counts.cumsum() - counts, counts.cumsum()
    return progress, links, sources


def unrolled(landscape: Landscape, cells: Ints, places: Records, sums: Sums) -> Automata | None:
    """None if the graphs are too large, which the first rows show."""
    graph, (rows, columns) = landscape.graph, cells.shape
    local = ((places["wide"] == 0) & (places["row"] >= 0)).nonzero()[0]
    layers = places["row"][local].astype(np.int64) * (columns + 1) + places["column"][local]
    u = _Unrolling(
        np.zeros(1, _COUNTS),
        graph.nodes.copy(),
        graph.specs,
        landscape.network.circuit.tables,
        landscape.domains.records,
        landscape.domains.allowed,
        *_local_graph(landscape, places, sums),
        order=local[layers.argsort(kind="stable")],
        starts=np.append(0, np.bincount(layers, minlength=rows * (columns + 1)).cumsum()),
        open_nodes=np.zeros((2, MOST_OPEN_NODES), np.int64),
        totals=np.empty((2, MOST_STATES, MOST_OPEN_NODES)),
        keys=np.empty(MOST_STATES, np.int64),
        layers=np.zeros(rows * (columns + 1) + 1, _LAYER),
        first_arcs=np.zeros(MOST_ARCS // 2, np.int64),
        arcs=np.empty(MOST_ARCS, _ARC),
        labels=np.empty(MOST_ARCS // 8, _LABEL),
        shares=np.empty(MOST_ARCS // 2 + len(sums.sums), _SHARE),
    )
    counts = u.counts[0]
    for row in range(rows):
        checkpoint()
        if not _unroll_row(u, row * (columns + 1), columns) or counts["arcs"] * rows > 2 * MOST_ARCS * (row + 1):
            return None
    u.layers[-1] = counts["states"], counts["labels"]
    arcs, labels, shares = u.arcs[: counts["arcs"]], u.labels[: counts["labels"]], u.shares[: counts["shares"]]
    return Automata(np.ascontiguousarray(cells), u.layers, u.first_arcs[: counts["states"] + 1], arcs, labels, shares)
