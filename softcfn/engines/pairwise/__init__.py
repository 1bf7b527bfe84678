"""Branch and bound with soft arc consistency, for networks whose costs are tables over pairs of variables.

Their linear relaxations are large and weak, so this search often ends long before an integer program's would.
"""

from softcfn.engines.pairwise.attempt import branch_and_bound

__all__ = ["branch_and_bound"]
