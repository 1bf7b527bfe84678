"""One-hot groups: truth values of which exactly one, or at most one, must hold become tests of one new variable."""

import dataclasses
from typing import NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.network import Network
from softcfn.gates.kinds import IS, LE, SUM, VAR, Flags, Floats, Ints, Records, gate_of, is_negated, ranges

_FEWEST_OPTIONAL = 4  # members of an at-most-one group; smaller ones are the plain clauses of a packing problem


class Coding(NamedTuple):
    """How the search's variables stand for a network's: first one per group, then those that are in no group."""

    carrier: Ints  # per variable of the network, the search's variable that gives its value, from 1
    position: Ints  # the value of its carrier that makes it true, or -1 if it is its own carrier
    ordered: Flags  # per variable of the search, from 0: whether near values are alike
    last_values: Ints  # likewise, for the groups

    def decode(self, values: Floats) -> Ints:
        codes = values[self.carrier].astype(np.int64)
        return np.where(self.position < 0, codes, codes == self.position)

    def encode(self, codes: Floats, values: Floats) -> None:
        """Write the known codes of the network's variables into the search's ``values``."""
        refused = self.carrier[(self.position >= 0) & (codes == 0)]
        values[refused] = self.last_values[refused]  # the last value of an at-most-one group stands for none
        known = np.where(self.position < 0, ~np.isnan(codes), codes == 1)
        values[self.carrier[known]] = np.where(self.position < 0, codes, self.position)[known]


def _is_array_cell(network: Network, owner: Ints, members: Ints, counts: Ints) -> Flags:
    """Which sums run along the whole last axis of an array of three or more, as a nurse's shifts on one day do."""
    is_cell = np.zeros(len(counts), bool)
    for variable in network.problem.variables.values():
        if variable.array.ndim >= 3 and variable.array.size:
            places, length = members - variable.first, variable.array.shape[-1]
            cells = np.where((places >= 0) & (places < variable.array.size), places // length, np.nan)
            is_astray = cells != cells[(counts.cumsum() - counts)[owner]]
            is_cell |= (counts == length) & (np.bincount(owner[is_astray], minlength=len(counts)) == 0)
    return is_cell


def _groups(network: Network) -> list[tuple[Ints, bool]]:
    """Groups of variable gates that do not overlap, and whether each may be all false."""
    gates, edges = network.circuit.gates, network.circuit.edges
    tests = network.hard[np.isin(gates["op"][gate_of(network.hard)], (IS, LE))]
    test_gates = gates.take(gate_of(tests))
    sums, number, plain = gate_of(edges["literal"][test_gates["start"]]), test_gates["number"], ~is_negated(tests)
    capped = plain & (number == 1) & (gates["op"][sums] == SUM)
    filled = sums[np.where(test_gates["op"] == IS, capped, ~plain & (number == 0))]
    sums = np.unique(sums[capped])
    counts = (gates["stop"] - gates["start"])[sums]
    owner, positions = ranges(gates["start"][sums], counts)
    members = gates.take(gate_of(edges["literal"][positions]))
    fit = (members["op"] == VAR) & (members["lower"] == 0) & (members["upper"] == 1) & (edges["weight"][positions] == 1)
    optional = ~np.isin(sums, filled)
    suitable = (np.bincount(owner[~fit], minlength=len(sums)) == 0) & (gates["number"][sums] == 0)
    is_cell = _is_array_cell(network, owner, gate_of(edges["literal"][positions]) - 1, counts)
    suitable &= counts >= np.where(optional & ~is_cell, _FEWEST_OPTIONAL, 2)
    taken, groups = np.zeros(network.variable_count + 1, bool), []
    for index in np.flatnonzero(suitable)[np.argsort(optional[suitable], kind="stable")].tolist():
        if index % 1024 == 0:
            checkpoint()
        gate = gates[sums[index]]
        cells = gate_of(edges["literal"][gate["start"] : gate["stop"]])
        if not np.count_nonzero(taken[cells]):
            taken[cells] = True
            groups.append((cells, bool(optional[index])))
    return groups


def recode(network: Network) -> tuple[Network, Coding]:
    """The network over the search's variables, but for its ``problem`` and ``terms``."""
    circuit, count = network.circuit, network.variable_count
    ordered, position = np.concatenate([[False], ~network.categorical()]), np.full(count, -1)
    has_booleans = np.count_nonzero(circuit.gates["upper"][1 : count + 1] == 1) > 1
    groups = _groups(network) if has_booleans else []
    carrier, added = np.arange(1, count + 1), len(groups)
    if not added:
        return network, Coding(carrier, position, ordered, carrier[:0])
    sizes = np.array([len(cells) for cells, _ in groups])
    members = np.concatenate([cells for cells, _ in groups])
    group, position[members - 1] = ranges(np.zeros(added, np.int64), sizes)
    carrier = added + np.cumsum(position < 0)
    carrier[members - 1] = group + 1
    ordered = np.concatenate([np.zeros(1 + added, bool), ordered[1:][position < 0]])

    # The search's variables must come first, so the members move behind the variables that are in no group.
    moved = np.arange(len(circuit.gates)) + added
    moved[0], moved[1 : 1 + count] = 0, carrier
    moved[members] = len(ordered) + np.arange(len(members))

    def shifted(literals: Ints) -> Ints:
        return 2 * moved[gate_of(literals)] + is_negated(literals)

    gates: Records = circuit.gates[:1].repeat(len(circuit.gates) + added)
    gates[moved] = circuit.gates
    gates["op"][1 : 1 + added] = VAR
    gates["number"][1 : len(ordered)] = np.arange(len(ordered) - 1)
    gates["upper"][: 1 + added] = last_values = np.append(0, sizes - [not optional for _, optional in groups])
    edges = np.concatenate([circuit.edges, np.zeros(len(members), circuit.edges.dtype)])
    edges["literal"] = np.concatenate([shifted(circuit.edges["literal"]), 2 * (group + 1)])
    edges["weight"][len(circuit.edges) :] = 1
    tests, starts = moved[members], len(circuit.edges) + np.arange(len(members))
    gates["op"][tests], gates["number"][tests] = IS, position[members - 1]
    gates["start"][tests], gates["stop"][tests] = starts, starts + 1
    recoded = dataclasses.replace(
        network,
        circuit=circuit._replace(gates=gates, edges=edges),
        variable_count=len(ordered) - 1,
        hard=shifted(network.hard),
        costs=tuple(cost._replace(gates=moved[cost.gates]) for cost in network.costs),
        violation=network.violation and network.violation._replace(gates=moved[network.violation.gates]),
    )
    return recoded, Coding(carrier, position, ordered, last_values)
