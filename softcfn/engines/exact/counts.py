"""Finding the counts of a network: sums of local gates that wide terms depend on alone, as a budget does."""

from typing import NamedTuple

import numpy as np

from softcfn.compiler.network import Cost, Network
from softcfn.compiler.scopes import tabulated
from softcfn.engines.exact.layout import MANY, Plan
from softcfn.gates.kinds import IS, KIND_COUNT, LE, MAX, SUM, TABLE, Floats, Ints
from softcfn.gates.sums import opened_sums

_FUNCTIONS = np.isin(np.arange(KIND_COUNT), (SUM, IS, LE, MAX, TABLE))  # by kind of gate
_MOST_TERMS, _LONGEST_FUNCTION, _MOST_VALUES = 64, 8, 2**20


class Count(NamedTuple):
    gate: int
    parts: Cost  # the count as a sum of local gates
    values: Floats
    terms: dict[int, Floats]  # by the gate of each term on the count: its value at each of ``values``

    def prices(self, weights: Floats, hard: Ints) -> Floats:
        """What the terms cost at each value, given a weight per gate; inf where a hard one is broken."""
        prices = np.zeros(len(self.values))
        for gate, results in self.terms.items():
            prices += weights[gate] * results
            for literal in hard[hard >> 1 == gate]:
                prices[results == literal & 1] = np.inf
        return prices


def counted_terms(plan: Plan) -> dict[int, list[Ints]]:
    """For each sum, the wide terms that are a function of it alone, each as its gates in order, from the sum on."""
    wide = plan.wide_terms
    terms = set(wide[_FUNCTIONS[plan.gates["op"][wide]]].tolist())
    found: dict[int, list[Ints]] = {}
    for term in sorted(terms) if len(terms) <= _MOST_TERMS else ():
        cone: list[int] = []
        pending = {term}
        while pending and len(cone) < _LONGEST_FUNCTION and _FUNCTIONS[(gate := plan.gates[max(pending)])["op"]]:
            cone.append(max(pending))
            pending.remove(cone[-1])
            if gate["op"] == SUM and gate["stop"] - gate["start"] > 1 and not pending:
                found.setdefault(cone[-1], []).append(np.array(cone[::-1]))
                break
            pending.update((plan.edges["literal"][gate["start"] : gate["stop"]] >> 1).tolist())
    return found


def counts_of(network: Network, plan: Plan) -> list[Count]:
    counts, room = [], _MOST_VALUES
    for gate, cones in counted_terms(plan).items():
        total, parts = network.circuit.gates[gate], Cost(*opened_sums(network.circuit, gate))
        is_local = not np.count_nonzero(plan.scopes["second"][parts.gates] == MANY)
        if is_local and total["integer"] and total["upper"] - total["lower"] < room:
            values = np.arange(total["lower"], total["upper"] + 1)
            terms = {int(cone[-1]): tabulated(network.circuit, cone, 1, len(values)) for cone in cones}
            counts.append(Count(gate, parts, values, terms))
            room -= len(values)
    return counts
