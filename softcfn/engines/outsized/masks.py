"""The usual outsized costs are masks: table entries such as a score of -1e30, which a good answer avoids.

Exact search only adds and compares costs, so such entries blur nothing as long as its answer pays none.
"""

import numpy as np

from softcfn.compiler.expansion import needed_nodes
from softcfn.compiler.network import Network
from softcfn.engines.base import Engine, Outcome, Settings, Status
from softcfn.engines.exact.attempt import attempt
from softcfn.engines.exact.layout import SOLVED
from softcfn.engines.exact.tuning import BRIEF_WORK
from softcfn.gates.views import HUGE


def solve_if_masked(network: Network, settings: Settings, *, otherwise: Engine) -> Outcome:
    """A brief exact search on the network as it is, if its only huge numbers are masks."""
    cost, factors = network.costs[0], network.terms.factors
    sizes = np.concatenate(
        [cost.weights, cost.least_terms(network.circuit), factors[factors < np.inf], [cost.constant]]
    )
    if len(network.costs) == 1 and np.abs(sizes).max() < HUGE and not len(needed_nodes(network)):
        found = attempt(network, BRIEF_WORK)
        if found.status == SOLVED and abs(found.totals[1]) < HUGE:
            return Outcome(Status.OPTIMAL, found.assignments[0], (cost.constant + found.totals[1],), found.route)
    return otherwise(network, settings)
