"""The constants that choose between encodings and limit a program's size."""

# A sum is substituted where it is used, unless it is longer than this and shared: by two sums, as a running total is,
# or by `MANY_USES` gates of any kind. Storing those in a column keeps the program linear in the model's size.
LONGEST_INLINED_SUM = 8
MANY_USES = 4

# An integer gets a 0/1 column per value, which is tighter than big-M rows, if `x == c` tests it and it has fewer values
# than `WIDEST_TESTED`, or than `VALUES_PER_TEST` for each test; or if `x == y` compares two below `WIDEST_COMPARED`.
WIDEST_TESTED = 64
VALUES_PER_TEST = 4
WIDEST_COMPARED = 32

# Without a time limit the caller wants a proof, for which there is no other way, so a program may take more bytes than
# `ilp.MEMORY_LIMIT`.
UNTIMED_MEMORY_LIMIT = 6e9
# A program with at most so many entries per operand of its network is no surprise to whoever stated the model. Soft
# clauses are estimated at 1.3, and rosters at 2 to 5.
PROPORTIONATE_ENTRIES = 6
BUILDING_BYTES = 60  # at the peak of building, per entry and per table cell

ROWS_PER_SLICE = 1 << 16  # written out between two looks at the budget

# Expanding a node gives about so many columns, rows and entries per gate, and takes so many bytes for each.
PER_EXPANDED_GATE = (0.5, 0.75, 2.5)
EXPANDING_BYTES = 300

# Tasks of fixed spans are best stated as rows, whose relaxation is often whole, while those stay small.
MOST_GATES_FOR_FIXED_SPANS = 500_000
# All-different over variables is one row per value, the assignment problem's whole relaxation, up to so many values.
# CP-SAT itself stops expanding it there.
MOST_DIFFERENT_VALUES = 256
