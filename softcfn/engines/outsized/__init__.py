"""Solving with outsized costs, such as a mask of -1e30 beside scores near 1, on any engine.

An engine's tolerances grow with the largest cost that it is given, so it is never given a larger one than is paid:

1. Solve with the outsized costs capped. That is a relaxation, and exact if the answer pays none of them, or if they
   are all of one size.
2. Otherwise raise the caps to twice what the best answer pays, which no better answer can exceed, and solve again.
3. That settles the largest numbers, but has blurred the others. Fix the terms that have the largest, and go to 1.

``terms`` keeps huge weights apart from small ones, ``capping`` makes the networks, and ``rounds`` solves them.
``masks`` spares small models all of that.
"""

from softcfn.engines.outsized.capping import split_costs
from softcfn.engines.outsized.masks import solve_if_masked
from softcfn.engines.outsized.rounds import is_cheaper, solve

__all__ = ["is_cheaper", "solve", "solve_if_masked", "split_costs"]
