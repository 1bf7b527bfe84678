"""Re-optimising one row of a two-dimensional array at a time, as a resource-constrained shortest path.

It suits models such as rosters, whose rules either look at neighbouring cells of one row, or at a sum over many cells.
``sums`` tells the two kinds apart, ``automata`` unrolls the first into a layered graph per row, and ``graphs`` joins
them. ``paths`` finds the cheapest path that keeps the sums within its row, ``steps`` repeats that under adaptive
weights on the sums across rows, and ``search`` drives it.
"""
