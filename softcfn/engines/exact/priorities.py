"""Priorities, by weighting each far above the next and proving afterwards that this was enough."""

import numpy as np

from softcfn.compiler.network import Cost, Network
from softcfn.engines.exact.attempt import Attempt, attempt
from softcfn.engines.exact.layout import SOLVED, UNFINISHED
from softcfn.gates.kinds import Floats

_ROUNDING, _RESOLUTION = 1e-15, 1e-9
_MARGINS = (2.0, 2000.0)


def _size(network: Network, cost: Cost, values: Floats) -> float:
    """The magnitude of a cost's terms at an assignment."""
    least = network.circuit.gates["integer"][cost.gates]
    return float(np.abs(cost.weights) @ np.maximum(np.abs(values[cost.gates]), least))


def lexicographic(network: Network, limit: float) -> Attempt:
    """Add one priority at a time. The best weighted sum is optimal if it leaves the higher priorities at their best."""
    costs = network.costs
    limit /= len(costs)
    scales = np.zeros(len(costs) + 1)
    scales[:2] = 1.0
    best = attempt(network, limit, scales=scales)
    for level in range(1, len(costs)):
        if best.status != SOLVED:
            break
        spread = costs[level].spreads(network.circuit).sum()
        if not spread:
            continue
        steps = [
            scales[1 + i] * np.minimum(np.abs(costs[i].weights), costs[i].spreads(network.circuit))
            for i in range(level)
        ]
        step = min((sizes[sizes > 0].min() for sizes in steps if sizes.any()), default=spread)
        for margin in _MARGINS:
            trial = scales * (margin * spread / step)
            trial[0] = trial[1 + level] = 1.0
            found = attempt(network, limit, scales=trial)
            if found.status == SOLVED and _is_proven(network, best, found, trial, level):
                best, scales = found._replace(searched=found.searched or best.searched), trial
                break
        else:
            best = best._replace(status=UNFINISHED)
    return best._replace(assignments=best.assignments[:0]) if best.status == UNFINISHED else best


def _is_proven(network: Network, before: Attempt, after: Attempt, scales: Floats, level: int) -> bool:
    """Whether the higher priorities are still at their best, and small enough not to round this one away."""
    values = network.gate_values(after.assignments[0])
    sizes = np.array([_size(network, cost, values) for cost in network.costs[: level + 1]])
    worse = after.totals[1 : 1 + level] - before.totals[1 : 1 + level]
    noise = _ROUNDING * (scales[1 : 1 + level] @ sizes[:level])
    return bool((worse <= 10 * _ROUNDING * sizes[:level]).all() and noise <= _RESOLUTION * sizes[level])
