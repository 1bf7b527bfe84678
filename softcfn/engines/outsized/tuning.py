"""The ratios by which costs count as outsized. Engines tell costs apart to about 1e-12 of the largest."""

LARGEST_WHOLE = 5e8  # whole-numbered costs up to here are exact on every engine, with room for their sums
TIER = 1024  # numbers within this ratio of each other are solved together, which leaves about 1e-9 of the smaller
HARMLESS = 256  # huge numbers within this ratio of the ordinary ones need no cap
FIRST_CAP = 4096  # times the largest ordinary step, at most; a higher cap would itself blur the ordinary costs
LOOSE_CAP = 64  # a cap this far above what the best answer needs is lowered
NEGLIGIBLE = 1e-13  # of a raised cap; about the last bit that the solvers keep of a cost
RESOLUTION = 1e-9  # what a bound gives up of a raised cap, well above the engines' own tolerance
LARGEST = 1e300  # larger amounts count as this, so that sums of them stay finite
LARGEST_GIVEN = 2.0**40  # costs are scaled down to this for the engines, some of which square them
MOST_CELLS, MOST_GATES = 2**14, 256  # of a nonlinear term that is turned into a table
SHARE_OF_TIME = 0.5  # for a round that may need another after it
