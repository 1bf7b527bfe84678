"""Gathering the terms and hard rules that depend on a single arc of a tour into one matrix of costs."""

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.engines.orders.remainder import Remainder
from softcfn.gates.kinds import IS, SUM, TABLE, VAR, Flags, Floats, Ints, gate_of, is_negated, ranges

_BATCH_CELLS = 2**16  # tabulated at a time


class ArcTerms:
    """The remainder's terms and hard rules in one list. A rule is a term that counts 1 where it is broken."""

    def __init__(self, rest: Remainder) -> None:
        costed = np.flatnonzero(rest.weights)
        self.rest, self.gates = rest, np.append(gate_of(rest.hard), costed)
        self.is_hard = np.arange(len(self.gates)) < len(rest.hard)
        self.weights = np.append(np.where(is_negated(rest.hard), 1.0, -1.0), rest.weights[costed])
        self.constants = np.append(~is_negated(rest.hard), np.zeros(len(costed)))
        self.is_taken = np.zeros(len(self.gates), bool)

    def take_unary(self, variables: Ints, lowest: Ints, count: int) -> Floats:
        """The cost and the broken rules of each variable at ``count`` values from its ``lowest`` on, as two layers."""
        rest, layers = self.rest, np.zeros((2, len(variables), count))
        gates, row_of = rest.gates.copy(), np.full(len(rest.gates), -1)
        gates["op"][(gates["op"] == VAR) & ~rest.is_variable] = SUM
        scopes, sizes = small_scopes(rest.circuit._replace(gates=gates), 1)
        row_of[variables[variables > 0]] = np.flatnonzero(variables)
        subjects = np.where(sizes[self.gates] == 1, scopes[self.gates, 0], 0)
        rows, layer = row_of[subjects], self.is_hard.astype(np.int64)

        def add(terms: Ints, values: Ints, entries: Floats | float) -> None:
            columns, amounts = values - lowest[rows[terms]], self.weights[terms] * entries
            cells = (layer[terms] * len(variables) + rows[terms]) * count + columns
            is_inside, self.is_taken[terms] = (columns >= 0) & (columns < count), True
            np.add.at(layers.reshape(-1), cells[is_inside], amounts[is_inside])

        is_test = (rows >= 0) & (gates["op"][self.gates] == IS)
        tested = gate_of(rest.circuit.edges["literal"][gates["start"][self.gates[is_test]]])
        is_test[is_test] = tested == subjects[is_test]
        add(np.flatnonzero(is_test), gates["number"][self.gates[is_test]].astype(np.int64), 1.0)
        others = np.flatnonzero((rows >= 0) & ~is_test)
        for batch in np.array_split(others, 1 + len(others) * count // _BATCH_CELLS):
            checkpoint()
            if len(batch) and (tables := tabulate(rest.circuit, self.gates[batch])) is not None:
                owners, values = ranges(gates["lower"][subjects[batch]].astype(np.int64), np.diff(tables.starts))
                add(batch[owners], values, tables.entries)
        is_unary = self.is_taken & (rows >= 0)
        layers[1] += np.bincount(rows[is_unary], self.constants[is_unary], len(variables))[:, None]
        return layers

    def take_neighbours(self, variables: Ints, values: Ints) -> Floats:
        """As two layers, the tables that every two neighbours in a permutation are looked up in alike."""
        rest, layers = self.rest, np.zeros((2, len(values), len(values)))
        is_lookup, places, strides = lookups(rest, self.gates, variables)
        is_next = places[:, 1] == places[:, 0] + 1
        terms, places, strides = np.flatnonzero(is_lookup)[is_next], places[is_next, 0], strides[is_next]
        offsets = rest.gates["number"][self.gates[terms]]
        keys = np.column_stack([offsets, strides, self.weights[terms], self.constants[terms], self.is_hard[terms]])
        kinds, kind_of, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        for kind in np.flatnonzero(counts == len(variables) - 1):
            offset, first, second, weight, constant, is_hard = kinds[kind]
            cells = int(offset) + int(first) * values[:, None] + int(second) * values
            layers[int(is_hard)] += constant + weight * rest.circuit.tables.take(cells, mode="clip")
            self.is_taken[terms[kind_of == kind]] = True
        return layers

    def finish(self, layers: Floats) -> Floats:
        """Drop what was taken from the remainder. Returns the costs, where a broken rule outweighs all else."""
        rest, (costs, broken) = self.rest, layers
        rest.hard = rest.hard[~self.is_taken[self.is_hard]]
        rest.weights[self.gates[self.is_taken & ~self.is_hard]] = 0
        spread = len(costs) * np.ptp(costs) + np.abs(rest.weights) @ np.where(rest.weights, rest.widths, 0)
        return costs - costs.min() + (spread or 1.0) * broken


def lookups(rest: Remainder, gates: Ints, variables: Ints) -> tuple[Flags, Ints, Floats]:
    """Which gates look up a table by two of the variables, and for those the two places, rising, and their strides."""
    records, place_of = rest.gates[gates], np.full(len(rest.gates), -1)
    place_of[variables] = np.arange(len(variables))
    is_lookup = (records["op"] == TABLE) & (records["stop"] - records["start"] == 2)
    edges = rest.circuit.edges[records["start"][is_lookup][:, None] + [0, 1]]
    places = place_of[gate_of(edges["literal"])]
    is_lookup[is_lookup] = is_inside = (places >= 0).all(1)
    order = places[is_inside].argsort(1)
    return is_lookup, np.sort(places[is_inside]), np.take_along_axis(edges["weight"][is_inside], order, 1)
