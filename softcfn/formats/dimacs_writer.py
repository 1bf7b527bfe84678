"""Writing .wcnf files, in the form with a header, which every MaxSAT reader knows."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from softcfn.compiler.network import Cost, Network
from softcfn.formats.decomposition import Decomposition, Table, listing, misfit
from softcfn.formats.whole_costs import whole_costs, writable_network
from softcfn.gates.kinds import AND, Flags, Ints, gate_of, is_negated, ranges
from softcfn.model.problem import Problem

_PIECE = 2**18


def wcnf_text(problem: Problem, name: str) -> Iterator[str]:
    """Variable ``i`` of the file is true where the model's ``i``-th cell has its second value."""
    network = writable_network(problem, ".wcnf")
    sizes = network.upper - network.lower + 1
    for variable in problem.variables.values():
        if sizes[variable.cells].max(initial=0) > 2:
            raise misfit(".wcnf", f"the variable {variable.name!r} has more than two values", ".wcsp, .cfn or .json")
    declared = problem.declared()[: len(sizes)]
    numbers = np.cumsum(declared.astype(np.int64))

    # Most gates of a large model are clauses already, and are written in bulk.
    cost, hard, is_clause = network.costs[network.priorities.index(0)], network.hard, _negated_clauses(network)
    soft = is_clause[cost.gates] & (cost.weights > 0) & (cost.weights == np.rint(cost.weights))
    required = is_clause[gate_of(hard)] & is_negated(hard)
    others = Cost(cost.gates[~soft], cost.weights[~soft], cost.constant)
    rest = dataclasses.replace(network, hard=hard[~required], costs=(others,), priorities=(0,))
    whole = whole_costs(Decomposition(rest, ".wcnf", keywords=False), other_costs=cost.weights[soft])
    top = whole.bound

    size_list, number_list = sizes.tolist(), numbers.tolist()
    lines = [f"{whole.constant} 0\n"] if whole.constant else []
    lines += [f"{top} -{number} 0\n" for number in numbers[declared & (sizes == 1)]]
    for table in whole.tables:
        for values, paid in _cubes(table, size_list):
            pairs = zip(table.scope, values, strict=False)
            literals = "".join(f"{-number_list[at] if value else number_list[at]} " for at, value in pairs)
            lines.append(f"{int(min(paid, top))} {literals}0\n")
    gates = np.concatenate([gate_of(hard[required]), cost.gates[soft]])
    weights = np.concatenate([np.full(np.count_nonzero(required), top), cost.weights[soft].astype(np.int64)])
    yield f"p wcnf {np.count_nonzero(declared)} {len(lines) + len(gates)} {top}\n"
    yield from lines
    for start in range(0, len(gates), _PIECE):
        yield _clauses(network, numbers, gates[start : start + _PIECE], weights[start : start + _PIECE])


def _negated_clauses(network: Network) -> Flags:
    """Which gates are conjunctions of plain variables."""
    gates, edges = network.circuit.gates, network.circuit.edges
    computed = np.append(0, np.cumsum(gate_of(edges["literal"]) > network.variable_count))
    return (gates["op"] == AND) & (computed[gates["stop"]] == computed[gates["start"]])


def _clauses(network: Network, numbers: Ints, gates: Ints, weights: Ints) -> str:
    records = network.circuit.gates[gates]
    counts = records["stop"] - records["start"]
    owners, edges = ranges(records["start"], counts)
    literals = network.circuit.edges["literal"][edges]
    fields = np.zeros(len(literals) + 2 * len(gates), np.int64)
    fields[np.cumsum(counts + 2) - counts - 2] = weights
    fields[np.arange(len(literals)) + 2 * owners + 1] = numbers[gate_of(literals) - 1] * (2 * is_negated(literals) - 1)
    return (("%d " * len(fields)) % tuple(fields.tolist())).replace(" 0 ", " 0\n")


def _cubes(table: Table, sizes: list[int]) -> Iterator[tuple[tuple[int, ...], float]]:
    """Disjoint assignments of the scope's first variables that cover all the costs other than 0."""
    default, tuples, costs = listing(table, sizes)
    rows = list(map(tuple, tuples.tolist()))
    yield from ((row, cost) for row, cost in zip(rows, costs.tolist(), strict=True) if cost)
    if default and not rows:
        yield (), default
    for length in range(len(table.scope) if default else 0):
        prefixes = dict.fromkeys(row[: length + 1] for row in rows)
        siblings = ((*prefix[:-1], 1 - prefix[-1]) for prefix in prefixes)
        yield from ((sibling, default) for sibling in siblings if sibling not in prefixes)
