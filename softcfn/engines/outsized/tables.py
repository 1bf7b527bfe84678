"""Reading the entries of table gates, and adding gates to a circuit."""

import math

import numpy as np

from softcfn.compiler.scopes import tabulated
from softcfn.engines.outsized.tuning import MOST_CELLS, MOST_GATES
from softcfn.gates.kinds import EDGE, EXACT, GATE, IS, SUM, TABLE, VAR, Circuit, Floats, Ints, Records, gate_of, ranges


def _operands(circuit: Circuit, gates: Ints) -> tuple[Ints, Records]:
    """The edges of some gates, and whose each is."""
    starts = circuit.gates["start"][gates]
    owners, edges = ranges(starts, circuit.gates["stop"][gates] - starts)
    return owners, circuit.edges[edges]


def _appended(circuit: Circuit, gates: Records, counts: Ints, edges: Records) -> tuple[Circuit, Ints]:
    """The circuit with more gates, each taking ``counts`` of the edges in turn; and their numbers."""
    gates["stop"] = len(circuit.edges) + np.cumsum(counts)
    gates["start"] = gates["stop"] - counts
    longer = circuit._replace(
        gates=np.concatenate([circuit.gates, gates], dtype=GATE),
        edges=np.concatenate([circuit.edges, edges], dtype=EDGE),
    )
    return longer, np.arange(len(circuit.gates), len(longer.gates))


def with_value_tests(circuit: Circuit, subjects: Ints, values: Floats) -> tuple[Circuit, Ints]:
    """The circuit with a gate ``subject == value`` for each pair, and those gates."""
    gates, edges = np.zeros(len(subjects), GATE), np.ones(len(subjects), EDGE)
    gates["op"], gates["integer"], gates["number"], gates["upper"] = IS, True, values, 1
    edges["literal"] = 2 * subjects
    return _appended(circuit, gates, np.ones(len(subjects), np.int64), edges)


def with_sum(circuit: Circuit, terms: Ints, weights: Floats) -> tuple[Circuit, Ints]:
    """The circuit with the sum of some whole-numbered gates under whole weights, and that one gate."""
    gate, edges = np.zeros(1, GATE), np.zeros(len(terms), EDGE)
    ends = weights * np.array([circuit.gates["lower"][terms], circuit.gates["upper"][terms]])
    gate["op"], gate["integer"], gate["lower"], gate["upper"] = SUM, True, ends.min(0).sum(), ends.max(0).sum()
    edges["literal"], edges["weight"] = 2 * terms, weights
    return _appended(circuit, gate, np.array([len(terms)]), edges)


class Entries:
    """What some table gates can read, in row-major order. Gates with one ``key`` that read the same share a table.

    Table ``t`` is ``values[starts[t]:starts[t + 1]]``, and the i-th gate has the table ``table_of[i]``.
    """

    def __init__(self, circuit: Circuit, gates: Ints, keys: Floats) -> None:
        self._gates = gates
        owners, self._edges = _operands(circuit, gates)
        self._arities = np.bincount(owners, minlength=len(gates))
        self._places = owners, ranges(0 * self._arities, self._arities)[1]
        operands = circuit.gates[gate_of(self._edges["literal"])]
        shape = len(gates), self._arities.max(initial=0)
        strides, self._lower, self._sizes = np.zeros(shape), np.zeros(shape), np.ones(shape)
        strides[self._places], self._lower[self._places] = self._edges["weight"], operands["lower"]
        self._sizes[self._places] = operands["upper"] - operands["lower"] + 1
        corners = circuit.gates["number"][gates] + (strides * self._lower).sum(1)
        rows = np.ascontiguousarray(np.column_stack([keys, corners, strides, self._sizes]))
        as_bytes = rows.view(f"V{rows.itemsize * rows.shape[1]}").ravel()  # far quicker to sort than rows are
        _, self.first_gate, self.table_of = np.unique(as_bytes, return_index=True, return_inverse=True)

        counts = self._sizes[self.first_gate].prod(1).astype(np.int64)
        self.starts = np.append(0, counts.cumsum())
        self.owners, rest = ranges(0 * counts, counts)
        readers = self.first_gate[self.owners]
        places = corners[readers]
        for axis in reversed(range(shape[1])):
            rest, digits = np.divmod(rest, self._sizes[readers, axis].astype(np.int64))
            places += digits * strides[readers, axis]
        self.values: Floats = circuit.tables[places.astype(np.int64)]

    def least(self, entries: Floats) -> Floats:
        """Per table, the least of these entries, which stand in the places of ``values``."""
        return np.minimum.reduceat(entries, self.starts[:-1])

    def greatest(self, entries: Floats) -> Floats:
        return np.maximum.reduceat(entries, self.starts[:-1])

    def _strides(self) -> Floats:
        return np.cumprod(self._sizes[:, ::-1], 1)[:, ::-1] / self._sizes

    def read_at(self, gate_values: Floats) -> Ints:
        """The place in ``values`` that each gate reads."""
        digits = np.zeros(self._lower.shape)
        digits[self._places] = gate_values[gate_of(self._edges["literal"])]
        return self.starts[self.table_of] + ((digits - self._lower) * self._strides()).sum(1).astype(np.int64)

    def restated(self, circuit: Circuit, entries: Floats) -> tuple[Circuit, Ints]:
        """The circuit with a copy of each gate that reads these entries, and the copies. None is constant."""
        gates, edges, strides = np.zeros(len(self.table_of), GATE), self._edges.copy(), self._strides()
        is_whole = (entries == np.floor(entries)) & (np.abs(entries) < EXACT)
        gates["op"], gates["integer"] = TABLE, self.least(is_whole)[self.table_of]  # type: ignore[arg-type]
        gates["number"] = len(circuit.tables) + self.starts[self.table_of] - (strides * self._lower).sum(1)
        gates["lower"], gates["upper"] = self.least(entries)[self.table_of], self.greatest(entries)[self.table_of]
        edges["weight"] = strides[self._places]
        varies = gates["lower"] < gates["upper"]
        circuit = circuit._replace(tables=np.concatenate([circuit.tables, entries]))
        return _appended(circuit, gates[varies], self._arities[varies], edges[varies[self._places[0]]])

    def with_tests_of_present(self, circuit: Circuit, entries: Floats, gate_values: Floats) -> tuple[Circuit, Ints]:
        """As ``restated``, with copies that tell whether a gate reads an entry equal to the one at these values."""
        present = entries[self.read_at(gate_values)]
        cases, case_of = np.unique(np.column_stack([self.table_of, present]), return_inverse=True, axis=0)
        apart = Entries(circuit, self._gates, case_of.astype(float))
        tables, amounts = cases[case_of[apart.first_gate]].T
        places = ranges(self.starts[tables.astype(np.int64)], np.diff(apart.starts))[1]
        return apart.restated(circuit, (entries[places] == amounts[apart.owners]).astype(float))


def _small_cone(circuit: Circuit, root: int) -> tuple[list[int], list[int]] | None:
    """The narrow whole-numbered gates that decide a gate, and the gates between; None if there are too many."""
    axes, inner, waiting = set(), {root}, [root]
    while waiting:
        gate = circuit.gates[waiting.pop()]
        if len(inner) + gate["stop"] - gate["start"] > MOST_GATES:
            return None
        for index in set(gate_of(circuit.edges["literal"][gate["start"] : gate["stop"]]).tolist()) - inner - {0}:
            operand = circuit.gates[index]
            is_alias = operand["op"] == SUM and operand["stop"] - operand["start"] <= 1
            is_narrow = operand["integer"] and operand["upper"] - operand["lower"] < MOST_GATES and not is_alias
            if is_narrow or operand["op"] == VAR:
                axes.add(index)
            else:
                inner.add(index)
                waiting.append(index)
    return sorted(axes), sorted(inner)


def with_tables_for(circuit: Circuit, roots: Ints) -> tuple[Circuit, Ints]:
    """The circuit with a table for each root that has few cases; and each root's table gate, or else the root."""
    gates, edges, tables, found = [], [], [circuit.tables], []
    size, room = len(circuit.tables), np.zeros(len(circuit.gates))
    for place, root in enumerate(roots.tolist()):
        if (cone := _small_cone(circuit, root)) is None:
            continue
        axes, inner = cone
        lower = circuit.gates["lower"][axes]
        sizes = circuit.gates["upper"][axes] - lower + 1
        if not axes or math.prod(sizes.tolist()) > MOST_CELLS:
            continue
        entries = tabulated(circuit, np.array(axes + inner), len(axes), int(sizes.prod()), room)
        strides = sizes.prod() / sizes.cumprod()
        gates.append((TABLE, False, 0, len(axes), size - strides @ lower, entries.min(), entries.max()))
        edges += [(2 * axis, stride) for axis, stride in zip(axes, strides.tolist(), strict=True)]
        tables.append(entries)
        found.append(place)
        size += len(entries)
    if not found:
        return circuit, roots
    added, roots = np.array(gates, GATE), roots.copy()
    circuit = circuit._replace(tables=np.concatenate(tables))
    circuit, roots[found] = _appended(circuit, added, added["stop"].astype(np.int64), np.array(edges, EDGE))
    return circuit, roots
