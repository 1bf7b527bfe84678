"""Hard rules that at most one of a group of truth values holds, and the structure that they spell.

A group of Boolean variables is one categorical variable. Groups of tests on variables are the columns of a matching.
So a Boolean matrix with at most one entry per row and per column is a matching of its rows.
"""

from typing import Any, NamedTuple

import numpy as np

from softcfn.engines.structured.tuning import FEWEST_COLUMNS, ITEMS_PER_COLUMN
from softcfn.gates.kinds import (
    EDGE,
    GATE,
    IS,
    LE,
    MAX,
    SUM,
    VAR,
    Circuit,
    Flags,
    Floats,
    Ints,
    gate_of,
    is_negated,
    ranges,
)


class Groups(NamedTuple):
    """Disjoint groups, one after another."""

    members: Ints  # gates
    owners: Ints  # per member, its group
    literals: Ints  # per group, the hard literal that says so
    is_exact: Flags  # per group, whether one member must hold


def _operands(circuit: Circuit, gates: Ints) -> tuple[Ints, Ints, Flags]:
    """The place among ``gates`` and the gate of each operand; and per gate, whether all have the weight 1."""
    starts = circuit.gates["start"][gates]
    owners, places = ranges(starts, circuit.gates["stop"][gates] - starts)
    edges = circuit.edges[places]
    is_other = (edges["weight"] != 1) | is_negated(edges["literal"])
    return owners, gate_of(edges["literal"]), np.bincount(owners, is_other, len(gates)) == 0


def _rooms(circuit: Circuit, hard: Ints) -> tuple[Ints, Ints, Floats]:
    """The hard literals that bound a sum, those sums, and the most that the operands of each may add up to."""
    gates, edges = circuit.gates, circuit.edges
    hard = hard[~is_negated(hard) & ((gates["op"][gate_of(hard)] == LE) | (gates["op"][gate_of(hard)] == IS))]
    tests = gates[gate_of(hard)]
    sums = gate_of(edges["literal"][tests["start"]])
    return hard, sums, np.where(gates["op"][sums] == SUM, tests["number"] - gates["number"][sums], -1)


def _bounded_sums(circuit: Circuit, hard: Ints) -> tuple[Ints, Ints, Flags]:
    """The sums whose operands add up to at most 1, the literals that say so, and which of them must reach 1."""
    hard, sums, room = _rooms(circuit, hard)
    return sums[room == 1], hard[room == 1], circuit.gates["op"][gate_of(hard[room == 1])] == IS


def _unrepeated_counts(circuit: Circuit, hard: Ints) -> tuple[Ints, Ints, Flags]:
    """As ``_bounded_sums``, for all_different with ``ignore``. It says that a sum of max(count - 1, 0) is 0."""
    gates, (hard, sums, room) = circuit.gates, _rooms(circuit, hard)
    owners, hinges, is_plain = _operands(circuit, sums[room == 0])
    is_hinge = (gates["op"][hinges] == MAX) & (gates["number"][hinges] == 0)
    is_hinge &= (is_plain & (np.bincount(owners, ~is_hinge, len(is_plain)) == 0))[owners]
    excesses = gate_of(circuit.edges["literal"][gates["start"][hinges[is_hinge]]])
    is_excess = (gates["op"][excesses] == SUM) & (gates["number"][excesses] == -1)
    excesses, literals = excesses[is_excess], hard[room == 0][owners[is_hinge][is_excess]]
    places, counts, is_plain = _operands(circuit, excesses)
    is_count = (is_plain & (np.bincount(places, minlength=len(excesses)) == 1))[places]
    is_count &= (gates["op"][counts] == SUM) & (gates["number"][counts] == 0)
    excesses[places[is_count]] = counts[is_count]  # the others have the counted tests as their own operands
    return excesses, literals, np.zeros(len(literals), bool)


def _disjoint_groups(circuit: Circuit, is_member: Flags, sums: Ints, literals: Ints, is_exact: Flags) -> Groups:
    """Groups of the gates that may be members, chosen greedily: first those in which one must hold."""
    if not len(sums):
        return Groups(sums, sums, literals, is_exact)
    owners, members, is_plain = _operands(circuit, sums)
    is_usable = is_plain & (np.bincount(owners, ~is_member[members], len(sums)) == 0)
    bounds, is_taken = owners.searchsorted(np.arange(len(sums) + 1)), np.zeros(len(is_member), bool)
    for group in sorted(np.flatnonzero(is_usable).tolist(), key=lambda group: not is_exact[group]):
        own = members[bounds[group] : bounds[group + 1]]
        is_usable[group] = not is_taken[own].any()
        is_taken[own] |= is_usable[group]
    kept = is_usable[owners]
    return Groups(members[kept], (is_usable.cumsum() - 1)[owners[kept]], literals[is_usable], is_exact[is_usable])


def boolean_rows(circuit: Circuit, hard: Ints) -> Groups:
    gates = circuit.gates
    is_boolean = (gates["op"] == VAR) & (gates["lower"] == 0) & (gates["upper"] == 1)
    return _disjoint_groups(circuit, is_boolean, *_bounded_sums(circuit, hard))


def with_categorical_rows(circuit: Circuit, rows: Groups) -> Circuit:
    """Gate ``1 + i`` is a new variable, the place of row i's true member or -1. Each member becomes a test of it.

    The other gates move up by the number of rows, except gate 0.
    """
    count, sizes = len(rows.literals), np.bincount(rows.owners)
    variables = np.zeros(count, GATE)
    variables["op"], variables["integer"] = VAR, True
    variables["lower"], variables["upper"] = rows.is_exact - 1.0, sizes - 1
    gates = np.concatenate([circuit.gates[:1], variables, circuit.gates[1:]], dtype=GATE)
    edges = np.append(circuit.edges, np.ones(len(rows.members), EDGE))
    edges["literal"] += 2 * count * (edges["literal"] > 1)
    tests, places = rows.members + count, np.arange(len(circuit.edges), len(edges))
    edges["literal"][places] = 2 * (1 + rows.owners)
    gates["op"][tests], gates["start"][tests], gates["stop"][tests] = IS, places, places + 1
    gates["number"][tests] = ranges(0 * sizes, sizes)[1]
    return circuit._replace(gates=gates, edges=edges)


class Columns(NamedTuple):
    """A matching: ``variables[i] == values[i]`` takes the column ``columns[i]``. Other values take none."""

    variables: Ints
    values: Ints
    columns: Ints
    literals: Ints  # the hard literals that it covers


def matched_columns(circuit: Circuit, hard: Ints) -> Columns | None:
    gates, tested = circuit.gates, np.zeros(len(circuit.gates), np.int64)
    is_test = gates["op"] == IS
    tested[is_test] = gate_of(circuit.edges["literal"][gates["start"][is_test]])
    found = zip(_bounded_sums(circuit, hard), _unrepeated_counts(circuit, hard), strict=True)
    bounded: list[Any] = [np.append(*pair) for pair in found]
    groups = _disjoint_groups(circuit, gates["op"][tested] == VAR, *bounded)
    variables, count = tested[groups.members], len(groups.literals)
    if count < FEWEST_COLUMNS or len(np.unique(variables)) > ITEMS_PER_COLUMN * count:
        return None
    return Columns(variables, gates["number"][groups.members].astype(np.int64), groups.owners, groups.literals)
