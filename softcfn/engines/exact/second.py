"""What the exact engine tries after a brief attempt that did not finish."""

import math

from softcfn.compiler.network import Network
from softcfn.engines.exact.attempt import Attempt, attempt, plan_of, restated
from softcfn.engines.exact.by_value import split_by_value
from softcfn.engines.exact.multipliers import priced_attempt
from softcfn.engines.exact.tuning import BRIEF_WORK


def second_attempt(
    network: Network, brief: Attempt, limit: float, wanted: int = 1, ceiling: float = math.inf
) -> Attempt:
    """Search again, if multipliers, split terms or more work promise to help. The arguments are as for ``attempt``."""
    if not brief.allowance:
        return brief
    plan = plan_of(network)[0]
    if (found := priced_attempt(network, plan, brief, limit, wanted, ceiling)) is not None:
        return found
    if (split := split_by_value(network, plan)) is not None:
        return restated(attempt(split, limit, wanted, ceiling=ceiling), split, network, brief)
    if min(limit, wanted * brief.allowance) <= BRIEF_WORK:
        return brief
    return attempt(network, limit, wanted, ceiling=ceiling)
