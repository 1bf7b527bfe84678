"""Truth values of which exactly one, or at most one, must hold become tests of one new variable."""

from typing import NamedTuple

import numpy as np

from softcfn.compiler.network import Cost, Network
from softcfn.gates.kinds import IS, LE, SUM, VAR, Circuit, Floats, Ints, Records, ranges

_FEWEST_OPTIONAL = 4  # members of an at-most-one group; smaller ones are the plain clauses of a packing problem


class Restated(NamedTuple):
    """A network over the search's variables: first one per group, then the network's own that are in no group."""

    circuit: Circuit
    hard: Ints
    costs: tuple[Cost, ...]
    violation: Cost
    carrier: Ints  # per variable of the network, the search's variable that gives its value, from 1
    position: Ints  # the value of its carrier that makes it true, or -1 if it is its own carrier
    ordered: np.ndarray  # per variable of the search, from 0

    def decode(self, values: Floats) -> Ints:
        own = values[self.carrier].astype(np.int64)
        return np.where(self.position < 0, own, own == self.position)

    def encode(self, codes: Floats, values: Floats) -> None:
        """Write the known codes of the network's variables into the search's ``values``."""
        upper = self.circuit.gates["upper"]
        refused = self.carrier[(self.position >= 0) & (codes == 0)]
        values[refused] = upper[refused]  # the last value of an at-most-one group stands for none
        known = np.where(self.position < 0, ~np.isnan(codes), codes == 1)
        values[self.carrier[known]] = np.where(self.position < 0, codes, self.position)[known]


def _groups(network: Network) -> list[tuple[Ints, bool]]:
    """Groups of variable gates that do not overlap, and whether each may be all false."""
    gates, edges = network.circuit.gates, network.circuit.edges
    tests = network.hard[np.isin(gates["op"][network.hard >> 1], (IS, LE))]
    own = gates.take(tests >> 1)
    sums, number, plain = edges["literal"][own["start"]] >> 1, own["number"], tests & 1 == 0
    capped = plain & (number == 1) & (gates["op"][sums] == SUM)
    filled = sums[np.where(own["op"] == IS, capped, ~plain & (number == 0))]
    sums = np.unique(sums[capped])
    counts = (gates["stop"] - gates["start"])[sums]
    owner, positions = ranges(gates["start"][sums], counts)
    members = gates.take(edges["literal"][positions] >> 1)
    fit = (members["op"] == VAR) & (members["lower"] == 0) & (members["upper"] == 1) & (edges["weight"][positions] == 1)
    optional = ~np.isin(sums, filled)
    suitable = (np.bincount(owner[~fit], minlength=len(sums)) == 0) & (gates["number"][sums] == 0)
    suitable &= counts >= np.where(optional, _FEWEST_OPTIONAL, 2)
    taken, groups = np.zeros(network.variable_count + 1, bool), []
    for index in np.flatnonzero(suitable)[np.argsort(optional[suitable], kind="stable")].tolist():
        gate = gates[sums[index]]
        cells = edges["literal"][gate["start"] : gate["stop"]] >> 1
        if not np.count_nonzero(taken[cells]):
            taken[cells] = True
            groups.append((cells, bool(optional[index])))
    return groups


def restate(network: Network) -> Restated:
    assert network.violation is not None
    circuit, count = network.circuit, network.variable_count
    ordered, position = np.concatenate([[False], ~network.categorical()]), np.full(count, -1)
    has_booleans = np.count_nonzero(circuit.gates["upper"][1 : count + 1] == 1) > 1
    groups = _groups(network) if has_booleans else []
    carrier, added = np.arange(1, count + 1), len(groups)
    if not added:
        return Restated(circuit, network.hard, network.costs, network.violation, carrier, position, ordered)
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
        return 2 * moved[literals >> 1] + (literals & 1)

    gates: Records = circuit.gates[:1].repeat(len(circuit.gates) + added)
    gates[moved] = circuit.gates
    gates["op"][1 : 1 + added] = VAR
    gates["upper"][1 : 1 + added] = sizes - [not optional for _, optional in groups]
    edges = np.concatenate([circuit.edges, np.zeros(len(members), circuit.edges.dtype)])
    edges["literal"] = np.concatenate([shifted(circuit.edges["literal"]), 2 * (group + 1)])
    edges["weight"][len(circuit.edges) :] = 1
    tests, starts = moved[members], len(circuit.edges) + np.arange(len(members))
    gates["op"][tests], gates["number"][tests] = IS, position[members - 1]
    gates["start"][tests], gates["stop"][tests] = starts, starts + 1
    *costs, violation = (cost._replace(gates=moved[cost.gates]) for cost in (*network.costs, network.violation))
    circuit = circuit._replace(gates=gates, edges=edges)
    return Restated(circuit, shifted(network.hard), tuple(costs), violation, carrier, position, ordered)
