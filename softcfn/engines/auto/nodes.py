"""Whether a network's global rules are expanded for exact search, or go to CP-SAT as they are."""

from softcfn._support.budget import Budget
from softcfn.compiler.expansion import expanded, expansion_size, needed_nodes
from softcfn.compiler.network import Network
from softcfn.engines.auto import tuning
from softcfn.engines.exact.attempt import Attempt
from softcfn.engines.native import largest_native_rule
from softcfn.engines.orders.clues import clues
from softcfn.engines.orders.tuning import SMALL_ORDER
from softcfn.gates.kinds import WIDE_DISTINCT


def for_exact_search(network: Network, budget: Budget) -> Network | None:
    """The network without nodes, or None if it is not worth expanding."""
    affordable = min(max(tuning.EXPANDED_PER_SECOND * budget.remaining(), tuning.ALWAYS_EXPANDED), tuning.MOST_EXPANDED)
    if largest_native_rule(network) > tuning.SMALL_RULE or expansion_size(network) > affordable:
        return None
    return expanded(network)


def is_better_whole(network: Network, brief: Attempt) -> bool:
    """Whether CP-SAT should get the nodes after all, as a brief search of their expansion left most variables open."""
    if len(brief.assignments) and brief.unfinished.mean() <= 0.5:
        return False
    return bool(largest_native_rule(network) or len(needed_nodes(network, (WIDE_DISTINCT,))))


def has_long_order(network: Network, budget: Budget) -> bool:
    """Whether the time is limited, and better spent on the order of a tour or a schedule than on exact search."""
    if not budget.is_timed or network.variable_count <= SMALL_ORDER or clues(network) is None:
        return False
    from softcfn.engines.orders.recognition import recognised

    ordering = recognised(network)
    return ordering is not None and ordering.model.size > SMALL_ORDER
