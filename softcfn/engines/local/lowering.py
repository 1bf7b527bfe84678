"""From a circuit to nodes: fewer of them, and nearly all a function of one running total.

Negations and one-operand sums become the scale and offset of an input. A conjunction counts its false operands, and a
maximum of truth values its true ones. A sum with one reader is merged into that reader.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.local.layout import (
    ABSOLUTE,
    AT_MOST,
    CHOICE,
    COUNT,
    ENTRY,
    EQUALS,
    EVENT,
    FRESH_SUM,
    GREATEST,
    HINGE,
    INPUT,
    LINK,
    LINKED,
    MACHINE,
    NODE,
    PREDICATE,
    PRODUCT,
    QUOTIENT,
    RESOURCE,
    SPEC,
    TABULATED,
    TOTAL,
    TOUR,
    VARIABLE,
)
from softcfn.engines.local.tuning import FEWEST_INDEXED_TESTS, FREE_SLOTS, LARGEST_RUNNING_TOTAL, SLOTS_PER_ENTRY
from softcfn.gates.kinds import (
    AND,
    CALL,
    CIRCUIT,
    CUMULATIVE,
    DISTINCT,
    DIV,
    EQ,
    IS,
    KIND_COUNT,
    LE,
    MAX,
    MUL,
    NO_OVERLAP,
    SELECT,
    SUM,
    TABLE,
    VAR,
    WIDE_DISTINCT,
    Circuit,
    Flags,
    Floats,
    Ints,
    Records,
    ranges,
)

_KIND_OF = {SUM: TOTAL, VAR: VARIABLE, AND: AT_MOST, IS: EQUALS, LE: AT_MOST, EQ: EQUALS, MAX: GREATEST, MUL: PRODUCT}
_KIND_OF |= {DIV: QUOTIENT, SELECT: CHOICE, TABLE: ENTRY, DISTINCT: COUNT, CALL: PREDICATE}
_KIND_OF |= {WIDE_DISTINCT: COUNT, NO_OVERLAP: MACHINE, CUMULATIVE: RESOURCE, CIRCUIT: TOUR}
_KINDS = np.array([_KIND_OF.get(op, TOTAL) for op in range(KIND_COUNT)], np.int8)
# A gate is ``scale * node + offset``. The rest describes the node of the same number, which is ``live`` if the gate
# keeps one. A sum that is not has been merged into the node ``owner``, times ``factor``.
_DRAFT = np.dtype(
    [(name, np.float64) for name in ("scale", "offset", "constant", "number", "lower", "upper", "factor", "size")]
    + [(name, np.int32) for name in ("node", "stop", "uses", "owner", "level")]
    + [("kind", np.int8), ("live", np.bool_)],
    align=True,
)


class _Lowering(NamedTuple):
    gates: Records
    edges: Records
    drafts: Records
    inputs: Records
    roots: Ints


class NodeGraph(NamedTuple):
    nodes: Records
    specs: Records
    inputs: Records
    links: Records
    tests: Any
    cell_count: int
    events: Records
    roots: Ints  # each root gate is ``scales * nodes[roots] + offsets``
    scales: Floats
    offsets: Floats
    gates: Ints  # per node, a gate that is ``gate_scales`` times the node, plus a constant
    gate_scales: Floats


@inner_kernel
def _restate_maximum(lowering: _Lowering, index: int) -> None:
    """A maximum of two-valued operands is a count, one of a single operand a hinge, and max(a, -a) is abs(a)."""
    gate, draft, first = lowering.gates[index], lowering.drafts[index], lowering.inputs[lowering.gates[index].start]
    last = lowering.inputs[gate.stop - 1]
    span, two_valued = gate.upper - gate.lower, True
    for edge in range(gate.start, gate.stop):
        entry = lowering.inputs[edge]
        source = lowering.drafts[entry.source]
        if not lowering.gates[entry.source].integer and max(-source.lower, source.upper) > LARGEST_RUNNING_TOTAL:
            return
        two_valued &= source.kind == AT_MOST or source.kind == EQUALS or lowering.gates[entry.source].integer
        two_valued &= source.lower == 0 and source.upper == 1
        two_valued &= abs(entry.scale) == span and entry.offset + max(entry.scale, 0.0) == gate.upper
    if two_valued and span > 0:
        for edge in range(gate.start, gate.stop):
            entry = lowering.inputs[edge]
            entry.scale, entry.offset = entry.scale / span, (entry.offset - gate.lower) / span
        draft.kind, draft.number, draft.lower, draft.upper = AT_MOST, 0.0, 0.0, 1.0
        draft.scale, draft.offset = -span, gate.upper
    elif gate.stop - gate.start == 1:
        draft.kind = HINGE
    elif gate.stop - gate.start == 2 and first.source == last.source and first.scale == -last.scale:
        middle = (first.offset + last.offset) / 2
        if gate.number <= middle:
            first.offset -= middle
            draft.kind, draft.stop, draft.offset = ABSOLUTE, gate.start + 1, middle
            draft.lower, draft.upper = max(gate.lower - middle, 0.0), gate.upper - middle


@inner_kernel
def _restate(lowering: _Lowering, index: int) -> None:
    gate, draft = lowering.gates[index], lowering.drafts[index]
    draft.node, draft.scale, draft.stop, draft.number = index, 1.0, gate.stop, gate.number
    draft.lower, draft.upper = gate.lower, gate.upper
    for edge in range(gate.start, gate.stop):
        entry, literal = lowering.inputs[edge], lowering.edges[edge].literal
        source = lowering.drafts[literal >> 1]
        weight = -1.0 if gate.op == EQ and edge > gate.start else lowering.edges[edge].weight
        negated = (literal & 1) != (gate.op == AND)
        entry.source, entry.scale = source.node, weight * (-source.scale if negated else source.scale)
        entry.offset = weight * (1 - source.offset if negated else source.offset)
    if gate.op == SUM or gate.op == TABLE:
        draft.constant = gate.number
    if gate.op == MAX:
        _restate_maximum(lowering, index)
    elif gate.op == SUM and gate.stop == gate.start:
        draft.node, draft.scale, draft.offset = 0, 0.0, gate.number
    elif gate.op == SUM and gate.stop == gate.start + 1:
        entry = lowering.inputs[gate.start]
        draft.node, draft.scale, draft.offset = entry.source, entry.scale, entry.offset + gate.number
    elif gate.op == SUM and not gate.integer and max(-gate.lower, gate.upper) > LARGEST_RUNNING_TOTAL:
        draft.kind = FRESH_SUM


@lean_kernel
def _draft(lowering: _Lowering, variable_count: int) -> None:
    """Restate every gate, then give each input that the roots need its target, which stays 0 for the others."""
    size = len(lowering.gates)
    for index in range(size):
        _restate(lowering, index)
    for root in range(len(lowering.roots)):
        lowering.drafts[lowering.drafts[lowering.roots[root]].node].uses += 2
    for index in range(size - 1, -1, -1):
        draft = lowering.drafts[index]
        if not draft.uses and draft.kind != VARIABLE:
            continue
        reader = lowering.drafts[draft.owner].kind
        draft.live = not (draft.kind == TOTAL and draft.uses == 1 and reader != COUNT and reader < ENTRY)
        if draft.live:
            draft.owner, draft.factor = index, 1.0
        else:
            lowering.drafts[draft.owner].constant += draft.factor * draft.constant
        for edge in range(lowering.gates[index].start, draft.stop):
            entry = lowering.inputs[edge]
            entry.target = draft.owner
            entry.scale, entry.offset = entry.scale * draft.factor, entry.offset * draft.factor
            source = lowering.drafts[entry.source]
            source.uses, source.owner, source.factor = source.uses + 1, draft.owner, entry.scale
    for index in range(size):
        draft = lowering.drafts[index]
        for edge in range(lowering.gates[index].start, draft.stop if draft.uses else 0):
            entry = lowering.inputs[edge]
            source, target = lowering.drafts[entry.source], lowering.drafts[entry.target]
            if source.live:
                entry.share = min(max(source.size, 1.0), variable_count)
                target.level, target.size = max(target.level, source.level + 1), target.size + entry.share
            else:
                target.constant, entry.target = target.constant + entry.offset, 0


def lower(circuit: Circuit, roots: Ints) -> NodeGraph:
    """The nodes of all the variables, in order, and of what the gates ``roots`` need."""
    drafts, inputs = np.zeros(len(circuit.gates), _DRAFT), np.zeros(len(circuit.edges), INPUT)
    drafts["kind"] = _KINDS[circuit.gates["op"]]
    drafts["kind"][0] = VARIABLE
    variable_count = int(np.count_nonzero(drafts["kind"] == VARIABLE))
    checkpoint()
    _draft(_Lowering(circuit.gates, circuit.edges, drafts, inputs, roots), variable_count)
    checkpoint()
    number, live = drafts["live"].cumsum() - 1, drafts["live"].nonzero()[0]
    kept: Records = drafts.take(live)
    views: Records = drafts.take(roots)
    used = inputs["target"].nonzero()[0]
    checkpoint()
    inputs = inputs.take(used[inputs["target"][used].argsort(kind="stable")])
    checkpoint()
    inputs["source"], inputs["target"] = number[inputs["source"]], number[inputs["target"]]
    inputs["share"] = inputs["share"].cumsum()
    checkpoint()
    nodes, specs = np.zeros(len(kept), NODE), np.zeros(len(kept), SPEC)
    nodes["kind"], nodes["number"] = kept["kind"], kept["number"]
    for field in ("constant", "lower", "upper", "level"):
        specs[field] = kept[field]
    specs["reach"] = np.minimum(kept["size"], 2**20)
    arity = np.bincount(inputs["target"], minlength=len(kept))
    specs["last_input"] = arity.cumsum()
    specs["first_input"] = specs["last_input"] - arity
    whole = circuit.gates["integer"][live]
    tests, indexed = _index_tests(nodes, specs, inputs, whole)
    checkpoint()
    links = _link(nodes, specs, inputs, indexed)
    checkpoint()
    cell_count, events = _place_cells(nodes, specs, inputs, whole), _place_events(nodes, specs)
    root_views = number[views["node"]], views["scale"], views["offset"]
    return NodeGraph(nodes, specs, inputs, links, tests, cell_count, events, *root_views, live, kept["scale"].copy())


def _index_tests(nodes: Records, specs: Records, inputs: Records, whole: Flags) -> tuple[Any, Ints]:
    """List the tests of each node by value, so that a change touches two. Returns the list, and the tests' inputs."""
    tests = ((nodes["kind"] == EQUALS) & (specs["last_input"] - specs["first_input"] == 1)).nonzero()[0]
    if not len(tests):
        return np.zeros(0, np.int32), tests
    tested = inputs.take(specs["first_input"][tests])
    source, value = tested["source"], nodes["number"][tests]
    plain = (tested["scale"] == 1) & (tested["offset"] == 0) & (specs["constant"][tests] == 0) & whole[source]
    plain &= (value >= specs["lower"][source]) & (value <= specs["upper"][source]) & (specs["lower"][source] % 1 == 0)
    counts, widths = np.bincount(source[plain], minlength=len(nodes)), specs["upper"] - specs["lower"] + 1
    specs["indexed"] = dense = (counts >= FEWEST_INDEXED_TESTS) & (widths <= SLOTS_PER_ENTRY * counts + FREE_SLOTS)
    sizes = widths[dense].astype(np.int64)
    specs["index"][dense] = sizes.cumsum() - sizes - specs["lower"][dense].astype(np.int64)
    plain &= dense[source]
    tests, slots = tests[plain], specs["index"][source[plain]] + value[plain].astype(np.int64)
    listing = np.zeros(sizes.sum(), np.int32)
    listing[slots] = tests
    return listing, specs["first_input"][tests[listing[slots] == tests]]


def _link(nodes: Records, specs: Records, inputs: Records, indexed: Ints) -> Records:
    """The inputs by source, those of counts last."""
    kinds = nodes["kind"][inputs["target"]]
    keys = 2 * inputs["source"].astype(np.int64) + (kinds == COUNT)
    keys[indexed] = 2 * len(nodes)
    order = keys.argsort(kind="stable")[: len(keys) - len(indexed)]
    checkpoint()
    links = np.empty(len(order), LINK)
    links["target"] = inputs["target"][order]
    links["level"] = specs["level"][links["target"]]
    links["weight"] = np.where((kinds == COUNT) | (kinds > ENTRY), np.arange(len(keys)), inputs["scale"])[order]
    ends = np.bincount(keys, minlength=2 * len(nodes))[: 2 * len(nodes)].cumsum()
    nodes["first_link"][1:], nodes["last_link"], specs["last_count"] = ends[1:-1:2], ends[::2], ends[1::2]
    nodes["readers"] = (nodes["last_link"] > nodes["first_link"]) * LINKED
    nodes["readers"][(specs["last_count"] > nodes["last_link"]) | (specs["indexed"] != 0)] = TABULATED
    return links


def _place_cells(nodes: Records, specs: Records, inputs: Records, whole: Flags) -> int:
    """Give each count a cell per value, or a hash table if its values are far apart."""
    counts = (nodes["kind"] == COUNT).nonzero()[0]
    if not len(counts):
        return 0
    counted = inputs.take((nodes["kind"][inputs["target"]] == COUNT).nonzero()[0])
    arity = (specs["last_input"] - specs["first_input"])[counts]
    starts = arity.cumsum() - arity
    one, other = (counted["scale"] * specs[end][counted["source"]] + counted["offset"] for end in ("lower", "upper"))
    least = np.minimum.reduceat(np.minimum(one, other), starts)
    widths = np.maximum.reduceat(np.maximum(one, other), starts) - least + 1
    integral = np.logical_and.reduceat(whole[counted["source"]] & (counted["scale"] % 1 == 0) & (one % 1 == 0), starts)
    dense = integral & (widths <= SLOTS_PER_ENTRY * arity + FREE_SLOTS)
    sizes = np.where(dense, widths, 2 ** np.ceil(np.log2(4.0 * arity))).astype(np.int64)
    specs["cell"][counts] = sizes.cumsum() - sizes - np.where(dense, least, 0).astype(np.int64)
    specs["mask"][counts] = np.where(dense, 0, sizes - 1)
    return int(sizes.sum())


def _place_events(nodes: Records, specs: Records) -> Records:
    """Give each rule that is taken whole an event per input, which is enough for any of them."""
    rules = (nodes["kind"] >= MACHINE).nonzero()[0]
    if not len(rules):
        return np.zeros(0, EVENT)
    sizes = (specs["last_input"] - specs["first_input"])[rules]
    events = np.zeros(sizes.sum(), EVENT)
    specs["cell"][rules], events["number"] = sizes.cumsum() - sizes, ranges(0 * sizes, sizes)[1]
    return events
