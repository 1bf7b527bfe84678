"""Finding a hard rule that only bounds the cost itself, as the upper bound of a .wcsp file does."""

import dataclasses
import math

import numpy as np

from softcfn.compiler.network import Network
from softcfn.gates.kinds import LE, gate_of, is_negated
from softcfn.gates.sums import opened_sums


def without_cutoff(network: Network) -> tuple[Network, float]:
    """The network without such a rule, and a number that the cost must stay below; infinite if there is none.

    The number lies halfway between two possible costs, so rounding does not matter.
    """
    circuit, cost = network.circuit, network.costs[0]
    if (
        len(network.costs) > 1
        or len(cost.gates) < 2
        or not len(network.hard)
        or gate_of(network.hard.max()) < cost.gates[-1]
    ):
        return network, math.inf
    gates = circuit.gates
    tests = network.hard[gates["op"][gate_of(network.hard)] == LE]
    subjects = gate_of(circuit.edges["literal"][gates["start"][gate_of(tests)]])
    late = subjects > cost.gates[-1]  # a sum comes after its terms; the last two are tried, which is enough for files
    for literal, subject in sorted(zip(tests[late].tolist(), subjects[late].tolist(), strict=True))[-2:]:
        terms, weights, constant = opened_sums(circuit, subject)
        if not np.array_equal(terms, cost.gates):
            continue
        ratio = cost.weights[0] / weights[0]
        if (ratio < 0) == is_negated(literal) and np.allclose(weights * ratio, cost.weights, rtol=1e-14, atol=0):
            limit = cost.constant + ratio * (gates["number"][gate_of(literal)] + 0.5 - constant)
            return dataclasses.replace(network, hard=network.hard[network.hard != literal]), float(limit)
    return network, math.inf
