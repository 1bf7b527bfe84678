"""Whether a network's global rules are expanded for exact search, or go to CP-SAT as they are."""

from softcfn._support.budget import Budget
from softcfn.compiler.expansion import expanded, expansion_size, needed_nodes
from softcfn.compiler.network import Network
from softcfn.engines.auto import tuning
from softcfn.engines.exact.attempt import Attempt
from softcfn.engines.native import largest_native_rule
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
