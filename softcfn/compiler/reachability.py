"""Directed graphs as sparse matrices, with a row for each source, and what can be reached in them."""

import numpy as np
from scipy import sparse

from softcfn._support.budget import checkpoint
from softcfn.gates.kinds import Circuit, Flags, Ints, gate_of, ranges
from softcfn.gates.nodes import edges_of


def adjacency(sources: Ints, targets: Ints, count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(sources), bool), (sources, targets)), shape=(count, count))


def operand_graph(circuit: Circuit) -> sparse.csr_array:
    """From each gate to those of its operands that can vary."""
    gates = circuit.gates
    users, edges = edges_of(circuit, np.arange(len(gates)))
    operands = gate_of(circuit.edges["literal"][edges])
    varying = (gates["lower"] < gates["upper"])[operands]
    return adjacency(users[varying], operands[varying], len(gates))


def reached(graph: sparse.csr_array, sources: Ints, ends: Flags | None = None) -> Flags:
    """The sources, and all that a path leads to from them. No path goes on from the ``ends``."""
    starts, found, last = graph.indptr, np.zeros(graph.shape[0], bool), np.empty(graph.shape[0], np.int64)
    while len(sources):
        found[sources] = True
        sources = sources if ends is None else sources[~ends[sources]]
        following = graph.indices[ranges(starts[sources], starts[sources + 1] - starts[sources])[1]]
        following = following[~found[following]]
        last[following] = places = np.arange(len(following))
        sources = following[last[following] == places]
    return found


def reached_by_each(graph: sparse.csr_array, sources: sparse.csr_array) -> sparse.csr_array:
    """As ``reached``, for each row of sources."""
    found = newest = sources.astype(bool)
    while (newest := (newest @ graph) > found).nnz:
        checkpoint()
        found = found + newest
    found.sort_indices()
    return found


def topological_order(graph: sparse.csr_array) -> Ints:
    """By Kahn's algorithm. The vertices on a cycle, or behind one, come last."""
    starts, successors = graph.indptr.tolist(), graph.indices.tolist()
    degrees = np.bincount(graph.indices, minlength=graph.shape[0])
    order, waiting = np.flatnonzero(degrees == 0).tolist(), degrees.tolist()
    for done, vertex in enumerate(order):
        if done % 1024 == 0:
            checkpoint()
        for successor in successors[starts[vertex] : starts[vertex + 1]]:
            waiting[successor] -= 1
            if not waiting[successor]:
                order.append(successor)
    return np.append(np.array(order, np.int64), np.flatnonzero(waiting))
