"""The constants by which ``auto`` chooses among the engines."""

# A pass over a network cannot be interrupted, so none is begun that would end more than `OVERRUN` seconds late. The
# slowest pass, the exact engine's analysis, read about 6 million operands a second on a large roster.
OPERANDS_PER_SECOND = 5e6
OVERRUN = 0.2
VAST = 500_000  # operands; compiling such a network again for local search takes tenths of a second

# Exact search gets a rule as its expansion, if that has at most so many gates: in all, and per second of a time limit.
MOST_EXPANDED = 2e6
EXPANDED_PER_SECOND = 2e5
ALWAYS_EXPANDED = 1e4
SMALL_RULE = 8  # tasks or cities; exact search seldom ends on more, so a larger hard rule goes to CP-SAT at once

# The probe of a puzzle takes a small share of the time that a solver would.
SMALLEST_PROBED = 6500  # entries of the program; a solver is quick on a smaller one, such as a hard Sudoku's
FEWEST_PROBED_PAIRS = 400  # tests of equality, that may spell out all-different rules; a 9x9 Sudoku has 810
ENTRIES_PER_ITERATION = 4
MOST_ITERATIONS = 500_000
PROBE_SHARE = 0.2  # of a time limit

# Small parts share a solver call, as each call has a fixed cost.
FEWEST_GATES = 200
MOST_CALLS = 16

# Cutting planes are worth their rounds only if these leave much out, and stay much smaller than the network.
FEWEST_UNNEEDED = 1000  # clauses that exact search never saw broken
FEWEST_OMITTED = 50  # terms
LARGEST_ROUND, ALL_ROUNDS = 0.4, 2.0  # as shares of the network's terms
ROUNDS_SHARE = 0.4  # of a time limit
