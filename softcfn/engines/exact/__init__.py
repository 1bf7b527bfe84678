"""Exact solving without a solver: dynamic programming on chains, and A* for the terms that chains cannot hold.

``analysis`` finds the structure, ``chains`` solves the local terms, ``schedule`` and ``machine`` track the others,
``search`` is A*, and ``rounds`` puts them together. If a brief attempt does not finish, ``cases`` branches on soft
rules, and ``second`` searches again with ``multipliers`` on counts or with terms split ``by_value``. ``batch`` solves
many instances of networks with parameters.
"""

from softcfn._support import budget
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Status
from softcfn.engines.exact.attempt import work_limit
from softcfn.engines.exact.tuning import MOST_CELLS
from softcfn.gates.kinds import Ints


def best(network: Network, k: int) -> list[Outcome] | None:
    """Up to ``k`` best assignments, best first, distinct over all the tape's variables. None if the search declines."""
    if len(network.costs) > 1 or not 0 < k * network.variable_count <= MOST_CELLS:
        return None
    from softcfn.engines.exact.cases import best_assignments

    if (found := best_assignments(network, k * work_limit(budget.current().remaining()), k)) is None:
        return None
    assignments, route = found
    return [_optimal(network, assignment, route) for assignment in assignments]


def _optimal(network: Network, assignment: Ints, route: str) -> Outcome:
    return Outcome(Status.OPTIMAL, assignment, (network.costs[0].value(network.gate_values(assignment)),), route)
