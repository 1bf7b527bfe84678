"""Exact solving without a solver: dynamic programming on chains, and A* for the terms that chains cannot hold.

``analysis`` finds the structure, ``chains`` solves the local terms, ``schedule`` and ``machine`` track the others,
``search`` is A*, and ``rounds`` puts them together. If a brief attempt does not finish, ``cases`` branches on soft
rules, and ``second`` searches again with ``multipliers`` on counts or with terms split ``by_value``. ``batch`` solves
many instances of networks with parameters.
"""

from softcfn._support import budget
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Status
from softcfn.engines.exact.attempt import attempt, work_limit
from softcfn.engines.exact.layout import UNFINISHED
from softcfn.engines.exact.tuning import BRIEF_WORK, MOST_CELLS
from softcfn.gates.kinds import Ints


def best(network: Network, k: int) -> list[Outcome] | None:
    """Up to ``k`` best assignments, best first, distinct over all the tape's variables. None if the search declines."""
    if len(network.costs) > 1 or not 0 < k * network.variable_count <= MOST_CELLS:
        return None
    if (found := attempt(network, BRIEF_WORK, k)).status == UNFINISHED:
        from softcfn.engines.exact import cases, second

        limit = k * work_limit(budget.current().remaining())
        if (branched := cases.keep_or_pay(network, found, limit, k)) is not None:
            return None if branched.open else [_optimal(network, row, cases.ROUTE) for row in branched.best]
        found = second.second_attempt(network, found, limit, k)
    return None if found.status == UNFINISHED else [_optimal(network, row, found.route) for row in found.assignments]


def _optimal(network: Network, assignment: Ints, route: str) -> Outcome:
    return Outcome(Status.OPTIMAL, assignment, (network.costs[0].value(network.gate_values(assignment)),), route)
