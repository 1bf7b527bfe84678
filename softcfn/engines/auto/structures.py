"""Trying the structured engine, before the engines that know nothing of trees, spans and matchings."""

import contextlib
from collections.abc import Callable

import numpy as np

from softcfn.compiler.expansion import TooLargeError
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.structured.tuning import SMALL_MATCHING
from softcfn.gates.kinds import DISTINCT, KIND_COUNT, NO_CROSSING, NO_OVERLAP, TREE

_IS_NODE = np.isin(np.arange(KIND_COUNT), (TREE, NO_OVERLAP, NO_CROSSING, DISTINCT))


def names_a_structure(network: Network) -> bool:
    """Whether some gate may be a base. Other spellings, and small matchings, are left to exact search at first."""
    gates = network.circuit.gates
    if not np.count_nonzero(is_named := _IS_NODE.take(gates["op"])):
        return False
    named = gates[is_named]
    return bool(np.count_nonzero((named["op"] != DISTINCT) | (named["stop"] - named["start"] > SMALL_MATCHING)))


def structured_first(network: Network, settings: Settings, otherwise: Callable[[Settings], Outcome]) -> Outcome:
    """``otherwise`` goes on from what the structured engine has found, unless that is proven."""
    if not len(network.costs[0].gates) and not np.count_nonzero(network.circuit.gates["op"] == TREE):
        return otherwise(settings)
    from softcfn.engines.structured import attempt

    run = Incumbent(network, settings)
    with run.until_stopped(), settings.budget.applied():
        for found in attempt.outcomes(network):
            if found.status in (Status.OPTIMAL, Status.INFEASIBLE) and run.best is None:
                return found
            run.take(found)
        if not run.route:
            return otherwise(settings)
        if not run.is_finished():
            run.offer_start()
            with contextlib.suppress(TooLargeError):  # the other engines need the structure written out
                run.take(otherwise(run.delegated("the search after branch and bound")))
    run.offer_start()
    return run.outcome(run.route or "auto")
