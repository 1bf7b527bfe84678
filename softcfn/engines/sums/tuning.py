"""The limits of exact sums. Work is counted in instructions of the state machine, a few nanoseconds each."""

# Weights are raised to this floor, so that a product of four never underflows. The sum is then an upper bound, and it
# stands if less than this much probability passes through raised weights; else it is made again in logarithms.
FLOOR, NEGLIGIBLE = 1e-70, 1e-20
# Below this, the probability that independent heads form a tree may have lost digits to underflow.
LEAST_TOTAL = 1e-280

# A trellis is built with its template if that takes some 10 ms. Otherwise variable elimination is tried, whose own
# trellis gets a tenth of a second, and at last the whole trellis gets a second or two.
BRIEF_WORK, ELIMINATION_WORK, MOST_WORK = 4e6, 4e7, 6e8
WORK_PER_SECOND = 3e8
# An arc takes 8 bytes to keep and 24 more to sum over, so its price also bounds the memory, at about 400 MB.
WORK_PER_ARC, MOST_ARCS, MOST_STATE_NUMBERS = 12.0, 12_000_000, 2**25
# Building gives up early if so many more steps like the present one would not fit.
STEPS_FORESEEN = 6
# The long trellises that are kept between calls take at most 256 MB.
MOST_KEPT_BYTES = 2**28

# Variable elimination visits each cell of each clique twice, in a few seconds, and its messages take up to 512 MB.
MOST_CLIQUE_CELLS = 2**26
# It looks for a best assignment only if that takes some 20 microseconds per variable, and a tenth of a time limit.
CELLS_PER_VARIABLE, CELLS_PER_SECOND, TERMS_PER_VARIABLE, WIDEST_BEST_SCOPE = 4096, 2e7, 50, 8
# A term is tabulated if its table is small, or if it is a table already or over two variables. A trellis follows the
# others. All the tables together, and all the variables' values, are limited too.
SMALL_TABLE, WIDEST_SCOPE, MOST_ENTRIES = 2**12, 24, 2**24
# A global rule that is no base is written out in at most so many gates (0.2 s); no trellis could follow more.
LARGEST_EXPANSION = 200_000

# A chart has at most so many cells (400 MB with their rules) and products (a few seconds).
MOST_CHART_CELLS, MOST_CHART_PRODUCTS = 2**23, 2**29
# A span's or an arc's score beyond this size would round the others away, so it counts as infinite if that is safe.
OVERWHELMING = 1e6

# A call of the batch kernel returns after about 0.1 s, so that Ctrl-C and time limits act.
LONG_WORK = 5e7
# Costs of this size are masks. If one cannot be avoided, probabilities come from a second sum in which the smallest
# mask costs only this much: more than any ordinary score, but little enough to leave those nine digits.
MASK, TAMED_MASK = 1e16, 1e7
