"""Splitting a landscape's nodes into those that an automaton can follow along a row, and wide sums of these."""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.engines.local.incremental import of_total
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.layout import COUNT, ENTRY, GREATEST, TOTAL, UNREAD, VARIABLE, record
from softcfn.engines.local.tuning import LONGEST_LOCAL_RULE, MOST_ENTRIES
from softcfn.gates.kinds import Floats, Ints, Records, ranges

# The ``row`` of a node's variables, and the last ``column`` among them. An automaton follows it unless it is ``wide``.
PLACE = record(i4="row column", i1="wide")
CONSTANT, ACROSS = -1, -2  # in place of a row
# ``node``'s total is ``scale * u + offset`` at entry u of a sum's table.
_READER = record(f8="scale offset", i8="node first size")


class Sums(NamedTuple):
    """Sum ``sums[i]`` gains ``amounts[i]`` times the value of node ``sources[i]``. It is a place in the tables."""

    sums: Ints
    sources: Ints
    amounts: Ints
    rows: Ints  # per sum; it may be ACROSS
    origins: Ints  # per sum, its place when every source is 0
    starts: Ints  # of each sum's table, and the end of the last
    costs: Floats  # above the least of the table
    violations: Floats


@lean_kernel
def _place_nodes(nodes: Records, specs: Records, inputs: Records, places: Records) -> None:
    for index in range(len(nodes)):
        if nodes[index].kind == VARIABLE:
            continue
        place, first = places[index], 2**30
        for position in range(specs[index].first_input, specs[index].last_input):
            source = places[inputs[position].source]
            if source.row != CONSTANT:
                place.row = source.row if place.row == CONSTANT or place.row == source.row else ACROSS
                place.column, first = max(place.column, source.column), min(first, source.column)
            place.wide |= source.wide
        place.wide |= place.row < 0 or place.column - first >= LONGEST_LOCAL_RULE


def placed(landscape: Landscape) -> tuple[Ints, Records] | None:
    """The array of all the variables, turned so that most hard terms lie along rows, and the place of each node."""
    graph, domains, count = landscape.graph, landscape.domains.records, len(landscape.domains.records)
    kinds, (rows, columns) = graph.nodes["kind"], (int(domains[-1][axis]) for axis in ("rows", "columns"))
    if min(rows, columns) < 2 or rows * columns != count - 1 or ((kinds == COUNT) | (kinds > GREATEST)).any():
        return None
    is_read = graph.nodes["readers"] != UNREAD
    is_whole = landscape.network.circuit.gates["integer"][graph.gates]  # so that equal states have equal totals
    if not is_whole[is_read | (graph.specs["hard"] != 0)].all():
        return None
    choices = []
    for cells in (array := landscape.grid.reshape(rows, columns), array.T):
        places = np.zeros(len(kinds), PLACE)
        places["row"] = CONSTANT
        places["row"][cells], places["column"][cells] = np.indices(cells.shape)
        _place_nodes(graph.nodes, graph.specs, graph.inputs, places)
        choices.append((np.count_nonzero(places["row"][landscape.hard] == ACROSS), cells, places))
    across, cells, places = min(choices, key=lambda choice: choice[0])
    if 2 * across >= len(landscape.hard) or (places["wide"] & (is_read & (kinds != TOTAL) | (kinds == GREATEST))).any():
        return None
    return cells, places


def _inputs_of(landscape: Landscape, nodes: Ints) -> tuple[Ints, Records]:
    specs = landscape.graph.specs.take(nodes)
    owner, positions = ranges(specs["first_input"], specs["last_input"] - specs["first_input"])
    return owner, landscape.graph.inputs.take(positions)


def _linear_forms(landscape: Landscape, is_wide: Any, nodes: Ints) -> tuple[Ints, Ints, Floats, Floats]:
    """The nodes' totals over sources that are not wide: each entry's total, source and weight; and the constants."""
    constants, found = np.zeros(len(nodes)), []
    totals, weights = np.arange(len(nodes)), np.ones(len(nodes))
    while len(nodes):
        np.add.at(constants, totals, weights * landscape.graph.specs["constant"][nodes])
        owner, inputs = _inputs_of(landscape, nodes)
        np.add.at(constants, totals[owner], weights[owner] * inputs["offset"])
        totals, nodes, weights = totals[owner], inputs["source"].astype(np.int64), weights[owner] * inputs["scale"]
        is_final = ~is_wide[nodes] & (nodes > 0)
        found.append((totals[is_final], nodes[is_final], weights[is_final]))
        totals, weights, nodes = totals[is_wide[nodes]], weights[is_wide[nodes]], nodes[is_wide[nodes]]
    totals, nodes, weights = map(np.concatenate, zip(*found, strict=True))
    return totals, nodes, weights, constants


@lean_kernel
def _tabulate(nodes: Records, specs: Records, tables: Floats, readers: Records, costs: Floats, broken: Floats) -> None:
    for number in range(len(readers)):
        reader = readers[number]
        node, spec = nodes[reader.node], specs[reader.node]
        for place in range(reader.size):
            node.total = reader.scale * place + reader.offset
            value = of_total(node, tables)
            costs[reader.first + place] += spec.soft * value
            if spec.hard:
                broken[reader.first + place] += max(spec.hard * (value - spec.kept) / spec.unit, 0.0)


def wide_sums(landscape: Landscape, places: Records) -> Sums | None:
    """Each wide term as a table of one sum, which terms may share. None unless the sums are whole and small."""
    graph, is_wide = landscape.graph, places["wide"] != 0
    terms = np.union1d(landscape.hard, landscape.soft)
    terms = terms[is_wide[terms]]
    if not len(terms) or (graph.nodes["kind"][terms] == ENTRY).any():  # its table may end within a sum's bounds
        return None
    specs = graph.specs.take(terms)
    first = graph.inputs.take(specs["first_input"])
    shares = (specs["last_input"] - specs["first_input"] == 1) & is_wide[first["source"]]
    nodes, term_sums = np.unique(np.where(shares, first["source"], terms), return_inverse=True)
    sums, sources, weights, constants = _linear_forms(landscape, is_wide, nodes)
    if np.count_nonzero(weights % 1) or np.count_nonzero(np.abs(graph.gate_scales[sources]) != 1):
        return None
    units = np.zeros(len(nodes), np.int64)
    np.gcd.at(units, sums, weights.astype(np.int64))
    amounts = weights.astype(np.int64) // np.maximum(units, 1)[sums]
    # While a row is taken out of a sum, its sources count as 0.
    ends = amounts * np.array([graph.specs["lower"][sources], graph.specs["upper"][sources], 0 * sources])
    least, most = (np.bincount(sums, end, len(nodes)) for end in (ends.min(0), ends.max(0)))
    if (most - least + 1).sum() > MOST_ENTRIES:
        return None
    sizes = (most - least + 1).astype(np.int64)
    starts, readers = np.append(0, sizes.cumsum()), np.zeros(len(terms), _READER)
    scale, offset = np.where(shares, first["scale"], 1), np.where(shares, first["offset"] + specs["constant"], 0)
    readers["node"], readers["first"], readers["size"] = terms, starts[term_sums], sizes[term_sums]
    readers["scale"], readers["offset"] = (
        scale * units[term_sums],
        scale * (constants + units * least)[term_sums] + offset,
    )
    costs, violations = np.zeros((2, starts[-1]))
    _tabulate(graph.nodes.copy(), graph.specs, landscape.network.circuit.tables, readers, costs, violations)
    costs -= np.minimum.reduceat(costs, starts[:-1]).repeat(sizes)
    origins = starts[:-1] - least.astype(np.int64)
    return Sums(sums, sources, amounts, places["row"][nodes].astype(np.int64), origins, starts, costs, violations)
