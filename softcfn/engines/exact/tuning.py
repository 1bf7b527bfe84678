"""The exact engine's tuning constants. Work is counted in instructions of the A* search, a few nanoseconds each."""

# Tables. A variable with more values than this is left to a solver, unless a table of the model lists them.
WIDEST_DOMAIN = 256
# Two variables with more pairs of values are not chained, unless the model's own tables are as large.
LARGEST_STEP = 1024
# All tables together stay within 128 MB, or within twice the model's own.
MOST_CELLS = 2**24

# Which parts are searched. A* is blind to variables without a local cost, so a part with many of them is declined,
# unless it has few variables or few wide terms.
FEW_VARIABLES, FEW_WIDE_TERMS = 16, 8
MOST_UNGUIDED_SHARE = 0.25

# A part's allowance is a small share of the time that its integer program would take. That time grows with the
# program's columns and entries, and with their product, since wide rules make the flow along a chain fractional.
BASE_WORK, WORK_PER_LABEL, WORK_PER_CELL, WORK_PER_PRODUCT, MOST_WORK = 1e5, 200.0, 200.0, 20.0, 1.5e8
WORK_PER_EDGE, DEAR_EDGES, WORK_PER_FURTHER_EDGE = 300.0, 20_000.0, 20.0  # a solver's cost per entry falls with size
# A few milliseconds: all that a part gets unless this share of its variables has a score to guide the search.
BRIEF_WORK, SCORED_SHARE = 1e6, 0.6

# Under a time limit the search takes a few hundredths of it, as a solver may need the rest.
WORK_PER_SECOND, SHORTEST_LIMIT = 5e6, 0.1
# An attempt that may do more work than this (about 0.1 s) runs in a thread, so that it can be halted.
LONG_WORK = 2e7

# What the search is charged for besides its instructions, each in proportion to the time that it takes.
WORK_PER_NODE, WORK_PER_WRITTEN_INSTRUCTION, WORK_PER_TABULATED_CELL = 40, 10, 5
# The search starts with little memory, as most need few nodes, and starts again with more, up to 512 MB.
FIRST_NODES, NODE_GROWTH, MOST_NUMBERS = 1024, 8, 2**26
# Bounding a running result costs an instruction per step, which pays only if it spans this many steps.
SHORTEST_WATCH = 4
# A term this many times its own size above its least would round the other costs away.
WIDEST_EXCESS = 1e5

# Branching on soft rules. Each may double the cases, and A* itself tracks a rule on few variables well.
MOST_BRANCHED_RULES, SMALL_SCOPE = 8, 8
# Past so many cases, so many of them unfinished, or this share of a time limit, a solver gets the whole network.
MOST_CASES, MOST_OPEN_CASES, BRANCHING_SHARE = 64, 2, 0.5
MOST_BRANCHED_PARTS = 32  # each takes several passes over the whole network

# Splitting by value copies the gates between a term and its choice, so these must be few and small. The copies take
# about 3 microseconds each.
DEEPEST_CHOICE, WIDEST_SPLIT_GATE, MOST_SPLIT_GATES = 3, 4, 50_000

# Lagrangian relaxation of counts. With many other wide terms, A* is slow anyway.
MOST_OTHER_TERMS = 200
MULTIPLIER_ROUNDS, ROUND_WORK = 40, 1e5
# A multiplier's step starts at this share of a typical cost. It grows while the subgradient keeps its sign, shrinks
# when that turns, and ends at this share of the multiplier.
FIRST_STEP, STEP_GROWTH, STEP_SHRINKING, LAST_STEP = 0.1, 1.6, 0.5, 1e-3
# A search that the multipliers do not make short seldom ends, so it gets little work.
RELAXED_BASE_WORK, RELAXED_WORK_PER_EDGE = 1e7, 1000.0

# Batches. An instance goes to an ordinary model early if that has a better way, as multipliers are on long sequences.
WORK_BEFORE_MODEL, FEWEST_RELAXED_VARIABLES = 3e6, 32
# An instance whose dynamic program is longer (about 0.3 s) goes to an ordinary model too, which can be halted.
LONGEST_BATCHED_WORK = 5e8
# Room for the tables that one instance leaves to the next.
SPARE_CELLS, SPARE_SLOTS = 2**14, 256
# A thread is handed instances of at least this size, in gates and scores, which outweighs waking it. Several
# chunks per thread even out the hard instances.
LEAST_CHUNK, CHUNKS_PER_THREAD = 30_000, 8
# An answer from a batch stands only if no number that it met exceeds its cost by this factor, which leaves ten digits.
WIDEST_RANGE = 1e6
