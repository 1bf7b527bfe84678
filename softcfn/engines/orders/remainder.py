"""The part of a network that no order accounts for yet, and linear forms over its gates.

A *form* is a row of a sparse matrix with a column per gate. Column 0 holds its constant.
"""

import functools
from typing import TypeAlias

import numpy as np
from scipy import sparse

from softcfn._support.budget import checkpoint
from softcfn.compiler.network import Network
from softcfn.compiler.reachability import operand_graph, reached
from softcfn.gates.evaluate import literal_values
from softcfn.gates.kinds import (
    CALL,
    EDGE,
    GATE,
    IS,
    LE,
    SUM,
    TRUE,
    VAR,
    Flags,
    Floats,
    Ints,
    gate_of,
    is_negated,
)
from softcfn.gates.nodes import edges_of

Forms: TypeAlias = sparse.csr_array


def entries(forms: Forms) -> tuple[Ints, Ints, Floats]:
    """The row, the gate and the coefficient of each term, without the constants."""
    rows, is_term = np.arange(forms.shape[0]).repeat(np.diff(forms.indptr)), forms.indices > 0
    return rows[is_term], forms.indices[is_term].astype(np.int64), forms.data[is_term]


def constants(forms: Forms) -> Floats:
    return forms[:, [0]].toarray()[:, 0]


def greatest_by_row(rows: Ints, scores: Floats) -> Ints:
    """For each row that occurs, the place of its greatest score; the last among equals."""
    order = np.lexsort((scores, rows))
    return order[np.diff(rows[order], append=-1) != 0]


class Remainder:
    """The hard literals and the cost terms that are left. Rules on the bounds of one variable narrow its gate."""

    def __init__(self, network: Network) -> None:
        self.network, self.hard = network, network.hard
        self.circuit = network.circuit._replace(gates=network.circuit.gates.copy())
        self.weights = _one_cost(network)
        self.is_faithful = True  # until a soft rule is kept as if it were hard, or a rule is ignored
        self._narrow()
        gates = self.gates = self.circuit.gates
        self.widths = gates["upper"] - gates["lower"]
        self.is_variable = (gates["op"] == VAR) & (self.widths > 0)
        self.is_number = self.is_variable.copy()
        self.is_number[1 : 1 + network.variable_count] &= ~network.categorical()
        self.is_time = np.zeros(len(gates), bool)  # the gates whose values a schedule gives
        self.down = operand_graph(self.circuit)
        self.up = self.down.T.tocsr()
        if (self.widths >= 0).all():
            self._fold_constants()
        if (gates["op"] == CALL).any():  # the kernels call no Python, so those rules are left to other methods
            calls = self.depending_on(gates["op"] == CALL)
            self.hard, self.weights[calls], self.is_faithful = self.hard[~calls[gate_of(self.hard)]], 0, False

    def _fold_constants(self) -> None:
        """Fix the gates that depend only on variables which the rules have fixed."""
        gates, is_fixed = self.gates, ~self.depending_on(self.is_variable) & (self.widths > 0)
        if is_fixed.any():
            values = self.network.gate_values(gates["lower"][1 : 1 + self.network.variable_count].astype(np.int64))
            gates["lower"][is_fixed] = gates["upper"][is_fixed] = values[is_fixed]
            self.widths[is_fixed] = 0
            self.hard = self.hard[~is_fixed[gate_of(self.hard)] | (literal_values(values, self.hard) == 0)]
        self.weights[self.widths == 0] = 0

    def _narrow(self) -> None:
        gates, negated = self.circuit.gates, is_negated(self.hard)
        tests = gates[gate_of(self.hard)]
        places = np.flatnonzero((tests["op"] == LE) | (tests["op"] == IS) & ~negated)
        subjects = gate_of(self.circuit.edges["literal"][tests["start"][places]])
        places, subjects = places[gates["op"][subjects] == VAR], subjects[gates["op"][subjects] == VAR]
        limits, is_above = tests["number"][places] + negated[places], ~negated[places]
        is_below = negated[places] | (tests["op"][places] == IS)
        np.maximum.at(gates["lower"], subjects[is_below], limits[is_below])
        np.minimum.at(gates["upper"], subjects[is_above], limits[is_above])
        flags = np.flatnonzero(tests["op"] == VAR)
        np.maximum.at(gates["lower"], gate_of(self.hard[flags]), ~negated[flags])
        np.minimum.at(gates["upper"], gate_of(self.hard[flags]), ~negated[flags])
        self.hard = np.delete(self.hard, np.append(places, flags))

    def take(self, nodes: Ints) -> None:
        """Drop the terms on nodes that every order keeps."""
        self.is_faithful &= bool(np.isin(2 * nodes, self.hard).all())
        self.hard, self.weights[nodes] = np.setdiff1d(self.hard, 2 * nodes), 0

    def roots(self) -> Ints:
        return np.append(gate_of(self.hard), np.flatnonzero(self.weights))

    def depending_on(self, gates: Flags) -> Flags:
        return reached(self.up, np.flatnonzero(gates))

    def matrix(self, rows: Ints, gates: Ints, coefficients: Floats, count: int) -> Forms:
        forms = sparse.csr_array((coefficients, (rows, gates)), shape=(count, len(self.gates)))
        forms.eliminate_zeros()
        return forms

    def forms(self, literals: Ints) -> Forms:
        """The literals' values, with each sum written out, and each fixed gate as a constant."""
        rows, negated = np.arange(len(literals)), is_negated(literals)
        gates, signs = gate_of(literals), np.where(negated, -1.0, 1.0) * (literals > TRUE)
        forms = self.matrix(np.tile(rows, 2), np.append(gates, 0 * rows), np.append(signs, negated), len(rows))
        is_compound, substitution = self._substitution
        while is_compound[forms.indices].any():
            checkpoint()
            forms = forms @ substitution
        forms.sort_indices()
        return forms

    @functools.cached_property
    def _substitution(self) -> tuple[Flags, Forms]:
        """Which gates are sums or fixed, and the matrix that replaces each by its operands or its value."""
        gates, is_fixed = self.gates, (self.widths == 0) & (np.arange(len(self.gates)) > 0)
        is_sum = (gates["op"] == SUM) & (self.widths > 0)
        sums, fixed, plain = np.flatnonzero(is_sum), np.flatnonzero(is_fixed), np.flatnonzero(~is_sum & ~is_fixed)
        owners, places = edges_of(self.circuit, sums)
        edges = self.circuit.edges[places]
        operands = gate_of(edges["literal"])
        return is_sum | is_fixed, self.matrix(
            np.concatenate([sums[owners], sums, fixed, plain]),
            np.concatenate([operands, 0 * sums, 0 * fixed, plain]),
            np.concatenate(
                [edges["weight"] * (operands > 0), gates["number"][sums], gates["lower"][fixed], np.ones(len(plain))]
            ),
            len(gates),
        )

    def add_gates(self, forms: Forms) -> Ints:
        """A new gate for each form. They come after ``gates``, and no form or graph of this object has them."""
        circuit, (rows, operands, weights) = self.circuit, entries(forms)
        gates, edges = np.zeros(forms.shape[0], GATE), np.zeros(len(rows), EDGE)
        ends = len(circuit.edges) + rows.searchsorted(np.arange(len(gates) + 1))
        gates["op"], gates["start"], gates["stop"], gates["number"] = SUM, ends[:-1], ends[1:], constants(forms)
        gates["lower"], gates["upper"] = -np.inf, np.inf
        edges["literal"], edges["weight"] = 2 * operands, weights
        self.circuit = circuit._replace(
            gates=np.concatenate([circuit.gates, gates], dtype=GATE), edges=np.append(circuit.edges, edges)
        )
        return len(circuit.gates) + np.arange(len(gates))


def _one_cost(network: Network) -> Floats:
    """The weight of each gate in a single cost, where a step at one priority outweighs all those below."""
    circuit = network.circuit
    weights, spread = np.zeros(len(circuit.gates)), 0.0
    for cost in reversed(network.costs):
        if len(cost.gates):
            scale = 2 * spread / np.abs(cost.weights).min() or 1.0
            weights[cost.gates] += scale * cost.weights
            spread += scale * float(cost.spreads(circuit).sum())
    return weights
