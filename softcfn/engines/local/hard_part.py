"""The hard rules of a network alone, for a first answer where the costs take long to set up."""

import dataclasses

import numpy as np

from softcfn.compiler.network import Cost, Network
from softcfn.compiler.scopes import Scopes
from softcfn.engines.local.tuning import LARGE_CIRCUIT, SMALL_SHARE
from softcfn.gates.kinds import gate_of, is_negated, ranges


def broken_literals(network: Network) -> Cost:
    """The number of broken hard literals: a violation that needs no measure."""
    hard = network.hard[gate_of(network.hard) > 0]
    return Cost(gate_of(hard), np.where(is_negated(hard), 1.0, -1.0), float(np.count_nonzero(~is_negated(hard))))


def hard_part(network: Network) -> Network | None:
    """The network without its costs, on the same variables. None unless it is large, and that is a small part of it."""
    circuit = network.circuit
    if len(circuit.edges) < LARGE_CIRCUIT:
        return None
    violation = network.violation or broken_literals(network)
    is_kept = np.zeros(len(circuit.gates), bool)
    is_kept[gate_of(network.hard)] = is_kept[violation.gates] = True
    is_kept[Scopes(network).cone(np.flatnonzero(is_kept))] = is_kept[: network.variable_count + 1] = True
    kept = np.flatnonzero(is_kept)
    gates = circuit.gates.take(kept)
    counts = gates["stop"] - gates["start"]
    if counts.sum() > SMALL_SHARE * len(circuit.edges):
        return None
    edges = circuit.edges.take(ranges(gates["start"], counts)[1])
    edges["literal"] = 2 * kept.searchsorted(gate_of(edges["literal"])) + is_negated(edges["literal"])
    gates["start"], gates["stop"] = counts.cumsum() - counts, counts.cumsum()
    return dataclasses.replace(
        network,
        circuit=circuit._replace(gates=gates, edges=edges),
        hard=2 * kept.searchsorted(gate_of(network.hard)) + is_negated(network.hard),
        costs=(Cost(kept[:0], np.zeros(0), 0.0),) * len(network.costs),
        terms=network.terms._replace(views=network.terms.views[:0]),
        violation=violation._replace(gates=kept.searchsorted(violation.gates)),
    )
