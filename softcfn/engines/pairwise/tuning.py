"""The constants that limit branch and bound. Work is counted in table entries read."""

# Larger networks are left to the other engines: their tables would take too long to write, and too much memory.
MOST_TERMS = 20_000
MOST_CELLS = 2**22
CELLS_PER_SECOND = 3e6  # of the search's share of a time limit; a cell takes about 0.15 µs to write and lay out
WIDEST_DOMAIN = 1000
MOST_TABULATING_WORK = 2e8  # operands read
MOST_SAVED = 2**26  # numbers in the saved states of one branch
# With over `MANY_VARIABLES`, and fewer pairs than this for each, a solver ends before the tables are even written.
MANY_VARIABLES = 500
FEWEST_PAIRS = 1.5

# The search gets this share of a time limit, or else `LONG_SECONDS`. With over `FEW_VARIABLES` it gets `BRIEF_SECONDS`,
# as such a search seldom ends at all if it does not end at once. Seconds are turned into work, so that a solve without
# a time limit repeats exactly.
SHARE_OF_TIME = 0.3
LONG_SECONDS = 5.0
BRIEF_SECONDS = 0.1
FEW_VARIABLES = 100
WORK_PER_SECOND = 1.5e8
WORK_PER_SLICE = 1_500_000  # between two looks at the budget

MOST_ROUNDS = 200  # of existential arc consistency at a node, as each may raise the bound very little
LARGEST_UNSPLIT = 10  # a wider domain is halved, where a narrower one tries a value at a time

# Costs are made whole: short decimals exactly, and others as so many parts of the greatest total. That leaves room
# in 64 bits for the costs that are moved about.
MOST_DECIMALS = 9
UNITS = 2.0**48
RESOLUTION = 1e-9  # a search is a proof if rounding changed no total by more than this share of what the best one pays
OUTSIZED = 1000  # costs that are so many times the best total are forbidden, so that the others can be rounded finely
