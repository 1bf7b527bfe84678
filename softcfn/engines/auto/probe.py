"""A short local search on a large model without costs, where any assignment that keeps the rules is optimal."""

import dataclasses

import numpy as np

from softcfn.compiler.network import Network, regraded
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.gates.kinds import DISTINCT, EQ, TABLE, Circuit

_SMALLEST, _WIDEST_COUNTED, _WIDEST_COMPARED = 3000, 1000, 32  # a solver is quick on a smaller program
_ENTRIES_PER_ITERATION, _MOST_ITERATIONS = 3, 500_000  # a small share of what the solver would take
_SHARE_OF_TIME = 0.2


def _program_size(circuit: Circuit) -> int:
    """Roughly, the entries of the integer program: one per operand, or one per value where it is read by value."""
    gates = circuit.gates
    readers = gates["op"].repeat(gates["stop"] - gates["start"])
    widths = (gates["upper"] - gates["lower"] + 1)[circuit.edges["literal"] >> 1]
    by_value = (readers == DISTINCT) | (readers == TABLE) | ((readers == EQ) & (widths <= _WIDEST_COMPARED))
    return int(np.where(by_value, np.minimum(widths, _WIDEST_COUNTED), 1).sum())


def satisfy(network: Network, settings: Settings) -> Outcome | None:
    """None if the model is of another kind, or the search finds nothing within its fixed amount of work."""
    if any(len(cost.gates) for cost in network.costs) or (size := _program_size(network.circuit)) < _SMALLEST:
        return None
    if (graded := regraded(network)) is None or any(len(cost.gates) for cost in graded.costs):
        return None
    from softcfn.engines import local

    own = dataclasses.replace(
        settings,
        budget=settings.budget.share(_SHARE_OF_TIME),
        iterations=min(size // _ENTRIES_PER_ITERATION, _MOST_ITERATIONS),
        threads=1,
        on_solution=None,
    )
    found = local.solve(graded, own)
    if found.assignment is not None and network.is_feasible(network.gate_values(found.assignment)):
        bounds = tuple(cost.constant for cost in network.costs)
        return Outcome(Status.OPTIMAL, found.assignment, bounds, found.route, found.interrupted)
    if found.interrupted:
        raise KeyboardInterrupt
    return None
