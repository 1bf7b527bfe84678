"""The structured engine's tuning constants. Work is counted in steps of about a nanosecond."""

# All items' options together, and the cells of a base's matrix, stay within about 1 GB of working memory.
MOST_OPTIONS = 2**25
# A variable outside the bases has at most so many values, and a pair of them so many combinations.
WIDEST_DOMAIN, LARGEST_PAIR = 2**12, 2**16

# A network without a base is taken if it has a forest of so many pairs, with at most this many other terms per pair.
FEWEST_PAIRS, OTHER_TERMS_PER_PAIR = 8, 0.5
# It must also fork so often, as the exact engine is quicker on what is nearly a chain.
FEWEST_FORKS, FORKS_PER_PAIR = 4, 0.1

SMALL_MATCHING = 9  # items; exact search solves so few in less time than it takes to recognise them
# Rules that each allow one variable to take a value are a matching if there are so many, and few variables for each.
FEWEST_COLUMNS, ITEMS_PER_COLUMN = 3, 4

# Skipping the tests of the values that an item does not have pays from so many tests per item on.
FEWEST_SKIPPED = 3

MOST_CHECKED_SPANS = 1024

# What the search is charged for an active gate or operand, and for a gate that it only evaluates.
WORK_PER_ACTIVE_GATE, WORK_PER_EVALUATED_GATE = 30, 5
# The search gets about the time that a solver would need. For trees that grows with the cube of the words.
BASE_WORK, WORK_PER_OPTION, TREE_WORK, WORK_PER_CUBED_WORD = 3e7, 1000.0, 2e8, 2e4
WORK_PER_INSTRUCTION = 20.0  # of the exact engine, whose limit in a batch is a few hundredths of a time limit
TIME_SHARE = 0.6  # of a time limit, so that the other engines can still improve on the answer
# A search that needs more than brief work runs in a thread, so that it can be halted. So does, as an ordinary model,
# an instance of a batch that needs more than long work (about 0.1 s).
BRIEF_WORK, LONG_WORK = 1e7, 1e8
# The nodes of a search in a batch, and of the longest one, which then takes about 200 MB.
FEW_NODES, MOST_NODES = 2**13, 2**21
SAVED_MULTIPLIERS_PER_NODE, ENTRIES_PER_NODE = 2, 2

# Subgradient steps at a node end once so many in a row have each closed less than this share of the gap.
MOST_STEPS, PATIENCE, ROOT_PATIENCE, LEAST_PROGRESS = 60, 2, 5, 0.05
# A multiplier's step grows while its subgradient keeps its sign, and shrinks when that turns.
STEP_GROWTH, STEP_SHRINKING = 1.5, 0.5
ACTIVITY_DECAY = 0.9  # per step, of the count of a gate's changes, by which the search chooses where to branch
PROPAGATION_ROUNDS = 4
TOLERANCE = 1e-13  # costs that differ by this share of the size of their terms are taken to be equal

# In a batch, a cost of the first size or more is a mask, and forbids. If that leaves the answer in doubt, only costs of
# the second size do; that answer stands if its own size is the third or more, which leaves it ten digits.
MASK, LARGE_MASK, LARGE_COST = 1e6, 1e11, 1e5
