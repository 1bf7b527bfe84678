"""Trying the structured engine, before the engines that know nothing of trees, spans and matchings."""

from collections.abc import Callable

import numpy as np

from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.gates.kinds import DISTINCT, KIND_COUNT, NO_CROSSING, NO_OVERLAP, TREE

_IS_NAMED = np.isin(np.arange(KIND_COUNT), (TREE, NO_OVERLAP, NO_CROSSING, DISTINCT))


def names_a_structure(network: Network) -> bool:
    """Whether some gate may be a base. Other spellings take longer to recognise, so exact search comes before them."""
    return bool(np.count_nonzero(_IS_NAMED.take(network.circuit.gates["op"])))


def structured_first(network: Network, settings: Settings, otherwise: Callable[[Settings], Outcome]) -> Outcome:
    """``otherwise`` goes on from what the structured engine has found, unless that is proven."""
    if not len(network.costs[0].gates) and not np.count_nonzero(network.circuit.gates["op"] == TREE):
        return otherwise(settings)
    from softcfn.engines.structured import attempt

    with settings.budget.applied():
        found = attempt.solve(network)
    if found is None:
        return otherwise(settings)
    if found.status in (Status.OPTIMAL, Status.INFEASIBLE):
        return found
    run = Incumbent(network, settings)
    with run.until_stopped():
        run.take(found)
        run.offer_start()
        settings.budget.check()
        run.take(otherwise(run.delegated("the search after branch and bound")))
    return run.outcome(run.route or found.route)
