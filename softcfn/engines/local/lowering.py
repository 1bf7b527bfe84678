"""From a circuit to nodes: fewer of them, and nearly all a function of one running total.

Negations and one-operand sums become the scale and offset of an input. A conjunction counts its false operands, and a
maximum of truth values its true ones. A sum with one reader is merged into that reader.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn.engines.local.layout import (
    ABSOLUTE,
    AT_MOST,
    CHOICE,
    COUNT,
    ENTRY,
    EQUALS,
    FORM,
    GREATEST,
    HINGE,
    INPUT,
    LINK,
    LINKED,
    NODE,
    PREDICATE,
    PRODUCT,
    QUOTIENT,
    TABULATED,
    TOTAL,
    VARIABLE,
)
from softcfn.gates.kinds import (
    AND,
    CALL,
    DISTINCT,
    DIV,
    EQ,
    IS,
    LE,
    MAX,
    MUL,
    SELECT,
    SUM,
    TABLE,
    VAR,
    Circuit,
    Ints,
    Records,
)

_KIND_OF = {SUM: TOTAL, VAR: VARIABLE, AND: AT_MOST, IS: EQUALS, LE: AT_MOST, EQ: EQUALS, MAX: GREATEST, MUL: PRODUCT}
_KIND_OF |= {DIV: QUOTIENT, SELECT: CHOICE, TABLE: ENTRY, DISTINCT: COUNT, CALL: PREDICATE}
_KINDS = np.array([_KIND_OF.get(op, TOTAL) for op in range(16)], np.int8)
# A gate is ``scale * node + offset``. The rest describes the node of the same number, if the gate keeps one.
_DRAFT = np.dtype(
    [(name, np.float64) for name in ("scale", "offset", "constant", "number", "lower", "upper", "factor", "size")]
    + [(name, np.int32) for name in ("node", "stop", "uses", "owner", "level")]
    + [("kind", np.int8), ("live", np.bool_)],
    align=True,
)
_FEWEST_INDEXED, _SLOTS_PER_ENTRY, _FREE_SLOTS = 3, 16, 256


class _Work(NamedTuple):
    gates: Records
    edges: Records
    drafts: Records
    inputs: Records
    roots: Ints


class Graph(NamedTuple):
    nodes: Records
    forms: Records
    inputs: Records
    links: Records
    tests: Any
    cell_count: int
    roots: Ints  # each root gate is ``scales * nodes[roots] + offsets``
    scales: Any
    offsets: Any


@inner_kernel
def _restate_maximum(work: _Work, index: int) -> None:
    gate, draft, first = work.gates[index], work.drafts[index], work.inputs[work.gates[index].start]
    last = work.inputs[gate.stop - 1]
    span, two_valued = gate.upper - gate.lower, True
    for edge in range(gate.start, gate.stop):
        own = work.inputs[edge]
        source = work.drafts[own.source]
        two_valued &= source.kind == AT_MOST or source.kind == EQUALS or work.gates[own.source].integer
        two_valued &= source.lower == 0 and source.upper == 1
        two_valued &= abs(own.scale) == span and own.offset + max(own.scale, 0.0) == gate.upper
    if two_valued and span > 0:
        for edge in range(gate.start, gate.stop):
            own = work.inputs[edge]
            own.scale, own.offset = own.scale / span, (own.offset - gate.lower) / span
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
def _restate(work: _Work, index: int) -> None:
    gate, draft = work.gates[index], work.drafts[index]
    draft.node, draft.scale, draft.stop, draft.number = index, 1.0, gate.stop, gate.number
    draft.lower, draft.upper = gate.lower, gate.upper
    for edge in range(gate.start, gate.stop):
        own, literal = work.inputs[edge], work.edges[edge].literal
        source = work.drafts[literal >> 1]
        weight = -1.0 if gate.op == EQ and edge > gate.start else work.edges[edge].weight
        negated = (literal & 1) != (gate.op == AND)
        own.source, own.scale = source.node, weight * (-source.scale if negated else source.scale)
        own.offset = weight * (1 - source.offset if negated else source.offset)
    if gate.op == SUM or gate.op == TABLE:
        draft.constant = gate.number
    if gate.op == MAX:
        _restate_maximum(work, index)
    elif gate.op == SUM and gate.stop == gate.start:
        draft.node, draft.scale, draft.offset = 0, 0.0, gate.number
    elif gate.op == SUM and gate.stop == gate.start + 1:
        own = work.inputs[gate.start]
        draft.node, draft.scale, draft.offset = own.source, own.scale, own.offset + gate.number


@lean_kernel
def _draft(work: _Work, variable_count: int) -> None:
    """Restate every gate, then give each input that the roots need its target, which stays 0 for the others."""
    size = len(work.gates)
    for index in range(size):
        _restate(work, index)
    for root in range(len(work.roots)):
        work.drafts[work.drafts[work.roots[root]].node].uses += 2
    for index in range(size - 1, -1, -1):
        draft = work.drafts[index]
        if not draft.uses and draft.kind != VARIABLE:
            continue
        reader = work.drafts[draft.owner].kind
        draft.live = not (draft.kind == TOTAL and draft.uses == 1 and reader != COUNT and reader < ENTRY)
        if draft.live:
            draft.owner, draft.factor = index, 1.0
        else:
            work.drafts[draft.owner].constant += draft.factor * draft.constant
        for edge in range(work.gates[index].start, draft.stop):
            own = work.inputs[edge]
            own.target, own.scale, own.offset = draft.owner, own.scale * draft.factor, own.offset * draft.factor
            source = work.drafts[own.source]
            source.uses, source.owner, source.factor = source.uses + 1, draft.owner, own.scale
    for index in range(size):
        draft = work.drafts[index]
        for edge in range(work.gates[index].start, draft.stop if draft.uses else 0):
            own = work.inputs[edge]
            source, target = work.drafts[own.source], work.drafts[own.target]
            if source.live:
                own.share = min(max(source.size, 1.0), variable_count)
                target.level, target.size = max(target.level, source.level + 1), target.size + own.share
            else:
                target.constant, own.target = target.constant + own.offset, 0


def lower(circuit: Circuit, roots: Ints) -> Graph:
    """The nodes of all the variables, in order, and of what the gates ``roots`` need."""
    drafts, inputs = np.zeros(len(circuit.gates), _DRAFT), np.zeros(len(circuit.edges), INPUT)
    drafts["kind"] = _KINDS[circuit.gates["op"]]
    drafts["kind"][0] = VARIABLE
    variable_count = int(np.count_nonzero(drafts["kind"] == VARIABLE))
    _draft(_Work(circuit.gates, circuit.edges, drafts, inputs, roots), variable_count)
    number, live = drafts["live"].cumsum() - 1, drafts["live"].nonzero()[0]
    kept: Records = drafts.take(live)
    views: Records = drafts.take(roots)
    used = inputs["target"].nonzero()[0]
    inputs = inputs.take(used[inputs["target"][used].argsort(kind="stable")])
    inputs["source"], inputs["target"] = number[inputs["source"]], number[inputs["target"]]
    inputs["share"] = inputs["share"].cumsum()
    nodes, forms = np.zeros(len(kept), NODE), np.zeros(len(kept), FORM)
    nodes["kind"], nodes["number"] = kept["kind"], kept["number"]
    for field in ("constant", "lower", "upper", "level"):
        forms[field] = kept[field]
    forms["options"] = np.minimum(kept["size"], 2**20)
    arity = np.bincount(inputs["target"], minlength=len(kept))
    forms["last_input"] = arity.cumsum()
    forms["first_input"] = forms["last_input"] - arity
    whole = circuit.gates["integer"][live]
    tests, indexed = _index_tests(nodes, forms, inputs, whole)
    links = _link(nodes, forms, inputs, indexed)
    cell_count = _place_cells(nodes, forms, inputs, whole)
    return Graph(nodes, forms, inputs, links, tests, cell_count, number[views["node"]], views["scale"], views["offset"])


def _index_tests(nodes: Records, forms: Records, inputs: Records, whole: Any) -> tuple[Any, Ints]:
    """List the tests of each node by value, so that a change touches two. Returns the list, and the tests' inputs."""
    tests = ((nodes["kind"] == EQUALS) & (forms["last_input"] - forms["first_input"] == 1)).nonzero()[0]
    if not len(tests):
        return np.zeros(0, np.int32), tests
    own = inputs.take(forms["first_input"][tests])
    source, value = own["source"], nodes["number"][tests]
    plain = (own["scale"] == 1) & (own["offset"] == 0) & (forms["constant"][tests] == 0) & whole[source]
    plain &= (value >= forms["lower"][source]) & (value <= forms["upper"][source]) & (forms["lower"][source] % 1 == 0)
    counts, widths = np.bincount(source[plain], minlength=len(nodes)), forms["upper"] - forms["lower"] + 1
    forms["indexed"] = dense = (counts >= _FEWEST_INDEXED) & (widths <= _SLOTS_PER_ENTRY * counts + _FREE_SLOTS)
    sizes = widths[dense].astype(np.int64)
    forms["index"][dense] = sizes.cumsum() - sizes - forms["lower"][dense].astype(np.int64)
    plain &= dense[source]
    tests, slots = tests[plain], forms["index"][source[plain]] + value[plain].astype(np.int64)
    listing = np.zeros(sizes.sum(), np.int32)
    listing[slots] = tests
    return listing, forms["first_input"][tests[listing[slots] == tests]]


def _link(nodes: Records, forms: Records, inputs: Records, indexed: Ints) -> Records:
    """The inputs by source, those of counts last."""
    kinds = nodes["kind"][inputs["target"]]
    keys = 2 * inputs["source"].astype(np.int64) + (kinds == COUNT)
    keys[indexed] = 2 * len(nodes)
    order = keys.argsort(kind="stable")[: len(keys) - len(indexed)]
    links = np.empty(len(order), LINK)
    links["target"] = inputs["target"][order]
    links["level"] = forms["level"][links["target"]]
    links["weight"] = np.where((kinds == COUNT) | (kinds > ENTRY), np.arange(len(keys)), inputs["scale"])[order]
    ends = np.bincount(keys, minlength=2 * len(nodes))[: 2 * len(nodes)].cumsum()
    nodes["first_link"][1:], nodes["last_link"], forms["last_count"] = ends[1:-1:2], ends[::2], ends[1::2]
    nodes["readers"] = (nodes["last_link"] > nodes["first_link"]) * LINKED
    nodes["readers"][(forms["last_count"] > nodes["last_link"]) | (forms["indexed"] != 0)] = TABULATED
    return links


def _place_cells(nodes: Records, forms: Records, inputs: Records, whole: Any) -> int:
    """Give each count a cell per value, or a hash table if its values are far apart."""
    counts = (nodes["kind"] == COUNT).nonzero()[0]
    if not len(counts):
        return 0
    own = inputs.take((nodes["kind"][inputs["target"]] == COUNT).nonzero()[0])
    arity = (forms["last_input"] - forms["first_input"])[counts]
    starts = arity.cumsum() - arity
    one, other = (own["scale"] * forms[end][own["source"]] + own["offset"] for end in ("lower", "upper"))
    least = np.minimum.reduceat(np.minimum(one, other), starts)
    widths = np.maximum.reduceat(np.maximum(one, other), starts) - least + 1
    integral = np.logical_and.reduceat(whole[own["source"]] & (own["scale"] % 1 == 0) & (one % 1 == 0), starts)
    dense = integral & (widths <= _SLOTS_PER_ENTRY * arity + _FREE_SLOTS)
    sizes = np.where(dense, widths, 2 ** np.ceil(np.log2(4.0 * arity))).astype(np.int64)
    forms["cell"][counts] = sizes.cumsum() - sizes - np.where(dense, least, 0).astype(np.int64)
    forms["mask"][counts] = np.where(dense, 0, sizes - 1)
    return int(sizes.sum())
