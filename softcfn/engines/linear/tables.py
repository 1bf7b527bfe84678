"""Tables, in flow form.

The operands of a table get one 0/1 column per combination of their values, and the columns with a given value add up
to that value's indicator. Over a chain these rows are a unit flow, whose linear relaxation is exact. All the tables
over the same operands share those columns, and so do the other rules about such a pair.
"""

import numpy as np

from softcfn.engines.linear.encoding import Encoding
from softcfn.engines.linear.forms import each, totals
from softcfn.gates.kinds import AND, EQ, IS, TABLE, Flags, Floats, Ints, gate_of, ranges
from softcfn.gates.tape import check_size


class Cells:
    """Every combination of values of each of some scopes, a scope being a row of gates."""

    def __init__(self, encoding: Encoding, scopes: Ints) -> None:
        self.scopes, self.sizes = scopes, encoding.plan.sizes(scopes)
        check_size(int(self.sizes.prod(1, dtype=float).sum()))
        self.counts = self.sizes.prod(1)
        self.first = np.cumsum(self.counts) - self.counts
        self.owners, rest = ranges(0 * self.counts, self.counts)
        self.lower = encoding.plan.lower[scopes].astype(np.int64)
        self.digits = np.empty((scopes.shape[1], len(rest)), np.int64)
        for axis in reversed(range(scopes.shape[1])):
            rest, self.digits[axis] = np.divmod(rest, self.sizes[self.owners, axis])

    def values(self, axis: int, cells: Ints) -> Ints:
        return self.digits[axis, cells] + self.lower[self.owners[cells], axis]

    def subjects(self, axis: int, cells: Ints) -> Ints:
        return 2 * self.scopes[self.owners[cells], axis]


def encode_tables(encoding: Encoding) -> None:
    gates = encoding.pending(TABLE)
    arities = encoding.plan.arity(gates)
    for arity in np.unique(arities).tolist():
        _encode(encoding, gates[arities == arity], arity)


def _encode(encoding: Encoding, gates: Ints, arity: int) -> None:
    plan = encoding.plan
    _, literals, strides = plan.operands(gates)
    order = np.argsort(literals.reshape(-1, arity), axis=1) + arity * np.arange(len(gates))[:, None]
    scopes, scope_of = _unique_rows(literals[order] >> 1)
    cells = Cells(encoding, scopes)
    owners, cell_of = ranges(cells.first[scope_of], cells.counts[scope_of])
    offsets = plan.number[gates][owners]
    for axis in range(arity):
        offsets = offsets + strides[order[:, axis]][owners] * cells.values(axis, cell_of)
    entries = plan.tables[offsets.astype(np.int64)]

    if arity == 1:
        nodes = encoding.indicator(cells.subjects(0, cell_of), cells.values(0, cell_of))
    else:
        allowed = np.ones(len(cells.owners), bool)
        allowed[cell_of[plan.fixed[gates][owners] & ~plan.required[2 * gates[owners] + (entries == 0)]]] = False
        valued = np.bincount(scope_of, ~plan.fixed[gates], len(scopes)) > 0
        if arity > 2:
            valued |= 2 * np.bincount(cells.owners, allowed) < cells.counts
        _forbid(encoding, cells, allowed, ~valued)
        flows = _flows(encoding, cells, allowed & valued[cells.owners], valued)
        if arity == 2:
            _share_with_pair_rules(encoding, cells, flows, valued)
        nodes = flows[cell_of]
    _define(encoding, gates, owners, nodes, entries, plan.fixed[gates] & (arity > 1))


def _unique_rows(rows: Ints) -> tuple[Ints, Ints]:
    order = np.lexsort(rows.T[::-1])
    new = np.concatenate([[True], (rows[order[1:]] != rows[order[:-1]]).any(1)])
    inverse = np.empty(len(rows), np.int64)
    inverse[order] = np.cumsum(new) - 1
    return rows[order[new]], inverse


def _define(encoding: Encoding, gates: Ints, owners: Ints, nodes: Ints, entries: Floats, constant: Flags) -> None:
    """A table is the total of its entries times their cells, and has a value where one of those cells is on."""
    plan = encoding.plan
    used = (entries != 0) & (nodes != 0) & ~constant[owners]
    value = totals(len(gates), owners[used], nodes[used], entries[used])
    encoding.settle(gates, value + (constant & plan.required[2 * gates]))
    if (by_value := (plan.by_value[gates] & ~plan.boolean[gates])[owners]).any():
        indicators = encoding.indicator(2 * gates[owners[by_value]], entries[by_value])
        possible = indicators != 0
        defined, parts = np.unique(indicators[possible], return_inverse=True)
        encoding.builder.define(defined, totals(len(defined), parts, nodes[by_value][possible]))


def _value_rows(encoding: Encoding, cells: Cells, chosen: Flags, axis: int, among: Ints) -> tuple[Ints, Ints]:
    """A row for each value on one axis of the chosen scopes: its indicator, and the row of each cell of ``among``."""
    gates = cells.scopes[chosen, axis]
    owners, values = encoding.domains(gates)
    sizes = cells.sizes[:, axis] * chosen
    return encoding.indicator(2 * gates[owners], values), (np.cumsum(sizes) - sizes)[
        cells.owners[among]
    ] + cells.digits[axis, among]


def _flows(encoding: Encoding, cells: Cells, open_cells: Flags, chosen: Flags) -> Ints:
    """A column per open cell, tied to the indicators. Returns each cell's literal, FALSE for the others."""
    among, axes = open_cells.nonzero()[0], range(cells.scopes.shape[1])
    flows = np.zeros(len(open_cells), np.int64)
    flows[among] = encoding.builder.new_binaries(
        len(among),
        lambda value: np.all([value(cells.subjects(axis, among)) == cells.values(axis, among) for axis in axes], 0),
    )
    for axis in axes:
        indicators, rows = _value_rows(encoding, cells, chosen, axis, among)
        encoding.builder.require(totals(len(indicators), rows, flows[among]).equals(each(indicators)))
    return flows


def _forbid(encoding: Encoding, cells: Cells, allowed: Flags, chosen: Flags) -> None:
    """Scopes with nothing but hard tables need no columns: a value excludes its conflicts, or a clause its cell."""
    among, arity = (~allowed & chosen[cells.owners]).nonzero()[0], cells.scopes.shape[1]
    if not len(among):
        return
    parts = [encoding.indicator(cells.subjects(axis, among), cells.values(axis, among)) for axis in range(arity)]
    if arity > 2:
        encoding.builder.require(sum(each(part) for part in parts) <= arity - 1)  # type: ignore[arg-type]
        return
    for axis in range(2):
        indicators, rows = _value_rows(encoding, cells, chosen, axis, among)
        encoding.builder.require(each(indicators) + totals(len(indicators), rows, parts[1 - axis]) <= 1)


def _share_with_pair_rules(encoding: Encoding, cells: Cells, flows: Ints, valued: Flags) -> None:
    """``a == b`` and ``(a == u) & (b == v)`` are sums of the pair's cells."""
    plan, width = encoding.plan, len(encoding.plan.op)
    keys = cells.scopes[:, 0] * width + cells.scopes[:, 1]

    def find(first: Ints, second: Ints) -> tuple[Flags, Ints]:
        wanted = np.minimum(first, second) * width + np.maximum(first, second)
        scope = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        found = (keys[scope] == wanted) & valued[scope]
        return found, scope[found]

    gates = encoding.pending(EQ)
    found, scope = find(gate_of(plan.operand(gates, 0)), gate_of(plan.operand(gates, 1)))
    owners, among = ranges(cells.first[scope], cells.counts[scope])
    equal = cells.values(0, among) == cells.values(1, among)
    encoding.settle(gates[found], totals(len(scope), owners[equal], flows[among[equal]]))

    gates = encoding.pending(AND)
    gates = gates[plan.arity(gates) == 2]
    tests = np.stack([plan.operand(gates, 0), plan.operand(gates, 1)])
    of_values = (plan.op[gate_of(tests)] == IS).all(0)
    gates, tests = gates[of_values], tests[:, of_values]
    subjects = gate_of(plan.operand(tests >> 1, 0))
    found, scope = find(*subjects)
    tests = np.where(subjects[0] < subjects[1], tests, tests[::-1])[:, found]
    digits = plan.number[gate_of(tests)].astype(np.int64) - cells.lower[scope].T
    inside = ((digits >= 0) & (digits < cells.sizes[scope].T)).all(0)
    both = flows[cells.first[scope] + inside * (digits[0] * cells.sizes[scope, 1] + digits[1])] * inside
    (p, q), (r, s) = tests & 1, 1 - 2 * (tests & 1)  # the tests are p + r * a and q + s * b
    a, b = each(tests[0] & ~1), each(tests[1] & ~1)
    encoding.settle(gates[found], a * (q * r) + b * (p * s) + each(both) * (r * s) + p * q)
