"""Nested sums as one."""

import heapq

import numpy as np

from softcfn.gates.kinds import SUM, Circuit, Floats, Ints, gate_of


def opened_sums(circuit: Circuit, gate: int) -> tuple[Ints, Floats, float]:
    """A gate as ``weights @ values[gates] + constant``, where none of the gates is a sum."""
    gates, edges = circuit.gates, circuit.edges
    weights, constant = np.zeros(gate + 1), 0.0
    weights[gate] = 1
    sums = [-gate] if gates["op"][gate] == SUM else []
    while sums:
        top = -heapq.heappop(sums)
        if factor := weights[top]:
            operands = edges[gates["start"][top] : gates["stop"][top]]
            terms = gate_of(operands["literal"])
            np.add.at(weights, terms, factor * operands["weight"])
            weights[top], constant = 0, constant + factor * gates["number"][top]
            for inner in terms[(gates["op"][terms] == SUM) & (terms > 0)].tolist():
                heapq.heappush(sums, -inner)
    terms = np.flatnonzero(weights[1:]) + 1
    return terms, weights[terms], float(constant)
