"""A short local search on a large model without costs, where any assignment that keeps the rules is optimal."""

import contextlib
import dataclasses

from softcfn._support.budget import OutOfBudget
from softcfn.compiler.network import Network, graded_version
from softcfn.engines.auto import tuning
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.linear import program_size


def satisfy(network: Network, settings: Settings) -> Outcome | None:
    """None if the model is of another kind, or the search finds nothing within its fixed amount of work."""
    if any(len(cost.gates) for cost in network.costs):
        return None
    if (entries := program_size(network, "highs").entries) < tuning.SMALLEST_PROBED:
        return None
    from softcfn.engines import local

    budget = settings.budget.share(tuning.PROBE_SHARE)
    iterations = int(min(entries / tuning.ENTRIES_PER_ITERATION, tuning.MOST_ITERATIONS))
    with contextlib.suppress(OutOfBudget), budget.applied():
        if (graded := graded_version(network)) is None or any(len(cost.gates) for cost in graded.costs):
            return None
        brief = dataclasses.replace(settings, budget=budget, iterations=iterations, threads=1, on_solution=None)
        found = local.solve(graded, brief)
        if found.assignment is not None and network.is_feasible(network.gate_values(found.assignment)):
            bounds = tuple(cost.constant for cost in network.costs)
            return Outcome(Status.OPTIMAL, found.assignment, bounds, found.route, found.interrupted)
        if found.interrupted:
            raise KeyboardInterrupt
    return None
