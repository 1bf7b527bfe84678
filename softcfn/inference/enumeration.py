"""The k best assignments of a tiny network, by evaluating them all."""

import math

import numpy as np

from softcfn._support.budget import Budget
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Status
from softcfn.gates.evaluate import view_values
from softcfn.gates.kinds import Flags, Floats, Ints, gate_of, is_negated

_SLICE = 1_000_000  # gate values that take about as long as one call to a solver
_MOST_VALUES = 20_000_000
_ROUNDING = 1e-14  # of a sum, relative to the size of its terms


def is_enumerable(network: Network, k: int) -> bool:
    if network.circuit.predicates or not network.variable_count:
        return False
    work = np.log(network.upper - network.lower + 1.0).sum() + math.log(len(network.circuit.gates))
    return bool(work <= math.log(min(_SLICE * k, _MOST_VALUES)))


def _costs_and_sizes(network: Network, values: Floats) -> Floats:
    """For each row of gate values, the cost at each priority, and then the size of the terms behind each cost."""
    if network.has_huge_costs:
        paid = network.terms.paid(view_values(values, network.terms.views))
        parts = [paid[:, network.terms.priorities == priority] for priority in network.priorities]
    else:
        parts = [values[:, cost.gates] * cost.weights for cost in network.costs]
    with np.errstate(over="ignore"):
        return np.array([*(part.sum(1) for part in parts), *(np.abs(part).sum(1) for part in parts)])


def _ranks(costs: Floats, sizes: Floats) -> Ints:
    """The rank of each cost, equal for those that only rounding tells apart."""
    order, ranks = np.argsort(costs), np.zeros(len(costs), np.int64)
    costs, sizes = costs[order], np.nan_to_num(sizes[order])
    ranks[order[1:]] = np.cumsum(costs[1:] > costs[:-1] + _ROUNDING * np.maximum(sizes[1:], sizes[:-1]))
    return ranks


def enumerated(network: Network, k: int, chosen: Flags, budget: Budget) -> list[Outcome] | None:
    """Up to ``k`` best that differ in the chosen variables.

    If the budget ends, the best seen, as "feasible", or None.
    """
    sizes = network.upper - network.lower + 1
    strides, count, levels = np.cumprod(sizes) // sizes, int(sizes.prod()), len(network.costs)
    step = max(1, _SLICE // (len(network.circuit.gates) + network.has_huge_costs * len(network.terms.views)))

    def assignments(numbers: Ints) -> Ints:
        return network.lower + numbers[:, None] // strides % sizes

    kept, columns, seen = np.zeros(0, np.int64), np.zeros((2 * levels, 0)), 0
    is_last = False
    while not is_last:
        numbers = np.arange(seen, seen := min(seen + step, count))
        values = network.gate_values(assignments(numbers))
        is_feasible = (values[:, gate_of(network.hard)] != is_negated(network.hard)).all(1)
        kept = np.append(kept, numbers[is_feasible])
        columns = np.hstack([columns, _costs_and_sizes(network, values[is_feasible])])
        is_last = seen == count or budget.is_over()
        if is_last or len(kept) > 2 * k:
            # Rounding in a higher priority must not decide what the lower ones should.
            ranks = [_ranks(columns[level], columns[levels + level]) for level in range(levels - 1)]
            best = np.lexsort([columns[levels - 1], *ranks[::-1]])
            if not chosen.all():
                keys = assignments(kept[best])[:, chosen] @ strides[chosen]
                best = best[np.sort(np.unique(keys, return_index=True)[1])]
            kept, columns = kept[best[:k]], columns[:, best[:k]]
    if seen < count:
        unknown = (-math.inf,) * levels
        return [Outcome(Status.FEASIBLE, row, unknown, "enumeration") for row in assignments(kept)] or None
    constants = [0.0 if network.has_huge_costs else cost.constant for cost in network.costs]
    costs = (columns[:levels].T + constants).tolist()
    return [
        Outcome(Status.OPTIMAL, row, tuple(bounds), "enumeration")
        for row, bounds in zip(assignments(kept), costs, strict=True)
    ]
