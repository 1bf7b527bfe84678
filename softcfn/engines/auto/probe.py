"""A short local search on a puzzle: a large model without costs, or one whose costs are all-different rules.

An assignment that breaks no rule is optimal, and local search often finds one long before a solver would.
"""

import contextlib
import dataclasses

import numpy as np

from softcfn._support.budget import OutOfBudget
from softcfn.compiler.network import Network, graded_version
from softcfn.engines.auto import tuning
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.gates.kinds import DISTINCT, EQ, WIDE_DISTINCT


def _is_soft_puzzle(network: Network) -> bool:
    """Whether the costs ask for distinct values, and for nothing else unless by rules."""
    kinds = np.bincount(network.circuit.gates["op"], minlength=WIDE_DISTINCT + 1)
    if not kinds[DISTINCT] + kinds[WIDE_DISTINCT] and kinds[EQ] < tuning.FEWEST_PROBED_PAIRS:
        return False
    from softcfn.engines.local.hardening import with_hard_structure

    structured = with_hard_structure(network)
    return structured is not None and (network.problem.score is None or not _has_costs(structured))


def _has_costs(network: Network) -> bool:
    return any(len(cost.gates) for cost in network.costs)


def satisfy(network: Network, settings: Settings) -> Outcome | None:
    """None if the model is of another kind, or the search proves nothing within its fixed amount of work."""
    if _has_costs(network) and not _is_soft_puzzle(network):
        return None
    from softcfn.engines.linear import program_size

    if (entries := program_size(network, "highs").entries) < tuning.SMALLEST_PROBED and not _has_costs(network):
        return None
    from softcfn.engines import local

    budget = settings.budget.share(tuning.PROBE_SHARE)
    iterations = int(min(entries / tuning.ENTRIES_PER_ITERATION, tuning.MOST_ITERATIONS))
    with contextlib.suppress(OutOfBudget), budget.applied():
        if (graded := graded_version(network)) is None or _has_costs(graded) != _has_costs(network):
            return None
        brief = dataclasses.replace(settings, budget=budget, iterations=iterations, threads=1, on_solution=None)
        found = local.solve(graded, brief)
        point = None if found.assignment is None else Incumbent(network, settings).evaluated(found.assignment)
        if point is not None and point.is_least(network):
            return Outcome(Status.OPTIMAL, found.assignment, point.costs, found.route, found.interrupted)
        if found.interrupted:
            raise KeyboardInterrupt
    return None
