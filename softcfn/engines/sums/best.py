"""The best assignment of a network of small width, by variable elimination with maxima in place of sums."""

import math

import numpy as np

from softcfn._support import budget
from softcfn.compiler.network import Network
from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.engines.base import Outcome, Status
from softcfn.engines.sums import tuning
from softcfn.engines.sums.buckets import Buckets
from softcfn.engines.sums.layout import ELIMINATION
from softcfn.engines.sums.ordering import Scopes, elimination_order
from softcfn.gates.kinds import FALSE, gate_of, is_negated


def best_by_elimination(network: Network) -> Outcome | None:
    """None unless the work is small for the number of variables, as on a ladder, a tree or a narrow grid."""
    count, cost, hard = network.variable_count, network.costs[0], network.hard
    gates = np.append(cost.gates, gate_of(hard))
    if len(network.costs) > 1 or not 0 < len(gates) <= tuning.TERMS_PER_VARIABLE * count or FALSE in hard[:1]:
        return None
    members, lengths = (array[gates] for array in small_scopes(network.circuit, tuning.WIDEST_BEST_SCOPE))
    most: float = min(tuning.CELLS_PER_VARIABLE * count, tuning.MOST_CLIQUE_CELLS)
    most = min(most, tuning.CELLS_PER_SECOND * budget.current().remaining())
    if not 0 < lengths.min() <= lengths.max() <= tuning.WIDEST_BEST_SCOPE or most < 2:
        return None
    sizes = np.append(1, network.upper - network.lower + 1)
    scopes = Scopes(members[members > 0].astype(np.int64), np.append(0, lengths.cumsum()))
    is_used = np.bincount(scopes.variables, minlength=len(sizes)) > 0
    if (order := elimination_order(scopes, np.where(is_used, sizes, 1), most)) is None:
        return None
    if (tables := tabulate(network.circuit, gates, most_work=10 * most)) is None:
        return None
    cells, first_hard = np.diff(tables.starts), tables.starts[len(cost.gates)]
    is_broken = tables.entries[first_hard:] == is_negated(hard).repeat(cells[len(cost.gates) :])
    gains = -cost.weights.repeat(cells[: len(cost.gates)]) * tables.entries[:first_hard]
    logs, scopes = np.append(gains, np.where(is_broken, -np.inf, 0.0)), Scopes(tables.scopes, tables.scope_starts)
    buckets = Buckets(scopes, logs, sizes, np.zeros(len(sizes), np.int64), order, is_maximum=True)
    if buckets.total == -math.inf:
        return Outcome(Status.INFEASIBLE, None, (math.inf,), ELIMINATION)
    return Outcome(
        Status.OPTIMAL, network.lower + buckets.choices()[0, 1:], (cost.constant - buckets.total,), ELIMINATION
    )
