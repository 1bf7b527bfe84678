"""Exact solving without a solver: dynamic programming on chains, and A* for the terms that chains cannot hold.

``analysis`` finds the structure, ``chains`` solves the local terms, ``schedule`` and ``machine`` track the others,
``search`` is A*, and ``rounds`` puts them together. ``multipliers`` relaxes counts, and ``batch`` solves many
instances of networks with parameters.
"""

from softcfn._support import budget
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Status
from softcfn.engines.exact.attempt import Attempt, attempt, work_limit
from softcfn.engines.exact.layout import UNFINISHED
from softcfn.engines.exact.tuning import BRIEF_WORK, MOST_CELLS


def second_attempt(network: Network, brief: Attempt, limit: float, wanted: int = 1) -> Attempt:
    """Search again after a brief attempt that did not finish, if multipliers or more work promise to help."""
    if not brief.allowance:
        return brief
    from softcfn.engines.exact.multipliers import priced_attempt

    if (found := priced_attempt(network, brief, limit, wanted)) is not None:
        return found
    return attempt(network, limit, wanted) if min(limit, wanted * brief.allowance) > BRIEF_WORK else brief


def best(network: Network, k: int) -> list[Outcome] | None:
    """Up to ``k`` best assignments, best first, distinct over all the tape's variables. None if the search declines."""
    if len(network.costs) > 1 or not 0 < k * network.variable_count <= MOST_CELLS:
        return None
    if (found := attempt(network, BRIEF_WORK, k)).status == UNFINISHED:
        found = second_attempt(network, found, k * work_limit(budget.current().remaining()), k)
    if found.status == UNFINISHED:
        return None
    costs = [network.costs[0].value(network.gate_values(assignment)) for assignment in found.assignments]
    return [
        Outcome(Status.OPTIMAL, assignment, (cost,), found.route)
        for assignment, cost in zip(found.assignments, costs, strict=True)
    ]
