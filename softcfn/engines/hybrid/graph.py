"""The circuit as a graph: what depends on some variables, which are near each other, and which hard rules join."""

import functools

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from softcfn.compiler.network import Network
from softcfn.compiler.reachability import adjacency, reached
from softcfn.gates.kinds import EQ, SUM, Flags, Ints, gate_of, ranges


class DependencyGraph:
    """The gates that the hard rules and costs need, with edges both ways. Fixed variables have no edges."""

    def __init__(self, network: Network) -> None:
        gates, count = network.circuit.gates, len(network.circuit.gates)
        users, edges = ranges(gates["start"], gates["stop"] - gates["start"])
        operands = gate_of(network.circuit.edges["literal"][edges])
        varying = (gates["lower"] < gates["upper"])[operands]
        every = adjacency(users[varying], operands[varying], count)
        self._variable_count = network.variable_count
        self._hard = gate_of(network.hard)
        needed = reached(every, np.concatenate([self._hard, *(cost.gates for cost in network.costs)]))
        kept = varying & needed[users]
        self._down = adjacency(users[kept], operands[kept], count)
        self._up = self._down.T.tocsr()
        self.searched = np.flatnonzero((needed & (gates["lower"] < gates["upper"]))[1 : 1 + network.variable_count])
        self.slacks, self._slack_rules = self._slacks(network)

    def is_everything(self, variables: Ints) -> bool:
        return len(variables) >= len(self.searched) and bool(np.isin(self.searched, variables).all())

    def dependents(self, variables: Ints) -> Flags:
        """Which gates may change with these variables, their own included."""
        return reached(self._up, variables + 1)

    def with_slacks(self, variables: Ints) -> Flags:
        """As ``dependents``, with the slacks of the rules that the variables are in."""
        changing = self.dependents(variables)
        slacks = self.slacks[changing[self._slack_rules]]
        return changing | self.dependents(slacks) if len(slacks) else changing

    @functools.cached_property
    def parts(self) -> Ints:
        """For each variable, the number of the set that hard rules without a slack tie it to; -1 if it is in none."""
        rigid = self._hard[~self.dependents(self.slacks)[self._hard]]
        inside = np.flatnonzero(reached(self._down, rigid))
        labels = np.full(self._down.shape[0], -1)
        labels[inside] = connected_components(self._down[inside][:, inside], directed=False)[1]
        parts = labels[1 : 1 + self._variable_count]
        parts[parts >= 0] = np.unique(parts[parts >= 0], return_inverse=True)[1]
        return parts

    def _slacks(self, network: Network) -> tuple[Ints, Ints]:
        """Costed integers that only take up what a rule misses, as in ``count + under - over == need``; their rules."""
        gates, starts = network.circuit.gates, self._up.indptr
        costed = np.unique(np.concatenate([cost.gates for cost in network.costs]))
        costed = costed[costed <= self._variable_count]
        costed = costed[(starts[costed + 1] - starts[costed] == 1) & (gates["upper"] - gates["lower"] > 1)[costed]]
        rules = self._up.indices[starts[costed]]
        kept = (
            np.isin(gates["op"][rules], (SUM, EQ))
            & (np.bincount(rules)[rules] <= 2)
            & ~network.categorical()[costed - 1]
        )
        return costed[kept] - 1, rules[kept]

    def variables_under(self, gates: Ints, rng: np.random.Generator) -> Ints:
        """A random variable of each gate that has any."""
        ends = self.variable_under_each(gates, rng)
        return ends[ends >= 0]

    def variable_under_each(self, gates: Ints, rng: np.random.Generator) -> Ints:
        """A random variable of each gate, or -1."""
        ends = _walked(self._down, gates, rng) - 1
        return np.where(ends < self._variable_count, ends, -1)

    def around(self, seeds: Ints, size: int, rng: np.random.Generator) -> Ints:
        """Up to ``size`` variables, grown from the seeds by random steps up to a rule and down to its variables."""
        chosen, stalls = seeds, 0
        while len(chosen) < size and stalls < 3:
            steps = self.variables_under(_walked(self._up, rng.choice(chosen, 2 * len(chosen) + 4) + 1, rng), rng)
            new = rng.permutation(np.setdiff1d(steps, chosen))
            stalls = 0 if len(new) else stalls + 1
            chosen = np.concatenate([chosen, new])
        return chosen[:size]


def _walked(graph: sparse.csr_array, sources: Ints, rng: np.random.Generator) -> Ints:
    """Where random walks from the sources end."""
    starts, ends = graph.indptr, sources.copy()
    moving = np.arange(len(ends))
    while len(moving := moving[starts[ends[moving] + 1] > starts[ends[moving]]]):
        ends[moving] = graph.indices[rng.integers(starts[ends[moving]], starts[ends[moving] + 1])]
    return ends
