"""The constants of local search, with their reasons. They trade speed and quality; no result's truth rests on one.

*Work* is counted in visits to a node, which take a few nanoseconds each. Kernels import these by name, so that a change
compiles them again.
"""

# Limits and rounds
WORK_PER_ITERATION = 1000  # the unit of the option ``iterations``
WORK_PER_SLICE = 500_000  # between two looks at the budget: milliseconds, yet long beside a call from Python
SHORT_ROUND = 500_000  # between two meetings of the workers, early on, so that an easy solve ends soon
LONG_ROUND = 3_000_000  # later, when waking the threads would otherwise show
ROUND_WORK_PER_OPERAND = 4  # a round is longer on a large circuit, whose evaluator checks each improvement
SOLO_WORK = 3_000_000  # most puzzles are solved within this, before any thread is started or cost table written
SET_UP_GRACE = 0.1  # seconds that even an ended budget allows, so that a small model always gets an assignment
WORKER_MEMORY = 2**29  # bytes for all workers together; a large model gets fewer workers than there are cores
PREDICATE_WORK = 100  # a call of Python
MEMO_SIZE = 2**20  # remembered verdicts of predicates, at 8 bytes each

# When a search without any limit gives up. A space of 2**b assignments gets more patience, by b * (1 + b / 16).
LEAST_PATIENCE, PATIENCE_PER_BIT = 200_000, 20_000
PATIENCE_IF_INFEASIBLE = 16  # a factor: no answer at all is worse than a poor one
PATIENCE_AFTER_GAIN = 4  # times the work up to the last improvement
MOST_WORK, MOST_WORK_PER_NODE = 1_000_000_000, 2_000  # the greater ends the search in any case

# Set-up
LARGE_CIRCUIT = 500_000  # operands, from which the set-up is long enough to try the hard rules alone first
SMALL_SHARE = 0.25  # of the operands, that the hard rules may have for that
HARD_PART_WORK_PER_OPERAND = 20  # about what the set-up of the whole will take
# A scheduling rule's pairwise expansion guides repairs more finely than its one node, but grows quadratically.
MOST_NO_OVERLAP_GATES = 1_000_000  # keeps a job shop of 100 jobs on 20 machines expanded
MOST_CUMULATIVE_GATES = 50_000
WIDEST_LISTED_DOMAIN = 1024  # values; forbidden values of a wider variable are left to the penalties
MOST_VALUES_PER_MEMBER = 2  # of a permutation; with more, single changes rarely collide and swaps gain nothing
SMALLEST_CLIQUE = 8  # of != that counts as an all-different; smaller ones turn up by chance in a graph colouring
FEWEST_INDEXED_TESTS = 3  # an index by value updates two tests ``x == v``, so it saves nothing on fewer
SLOTS_PER_ENTRY, FREE_SLOTS = 16, 256  # how sparse an array indexed by value may be
PRIORITY_DOMINANCE = 16  # of a priority's least weight over the greatest step of the next, in the guiding cost
LARGEST_RUNNING_TOTAL = 1e8  # a sum of fractions that can pass this is added up afresh, lest it lose its small terms

# Versions of the network in which soft rules are hard. A version's share of the work is 1, or FAVOUR while it leads.
DEEPEST_IMPLICATION = 10  # gates between a cost and a rule that it implies; a learned function has about five
HARDENED_WEIGHT = 2.0**-10  # of the heaviest soft rule in the violation, so that the hard rules come first
PUZZLE_SHARE = 10  # keeps a puzzle of soft rules within twice the time of a hard one
TRIAL_SHARE = 0.25  # for soft rules without structure, which seldom hold all at once
HARDENED_SHARE = 0.75  # of a limit on iterations, after which only the network itself is searched

# Moves
LONGEST_CHAIN = 12  # changes in an ejection chain
SHORT_RUN, LONG_RUN = 6, 100  # cells in a usual block move, and in one within a permutation; its cost grows with them
LONGEST_PATH_SEARCH = 64  # variables visited in search of an augmenting path, before a move is dropped
INPUT_DRAWS = 6  # random draws of a helpful input, before a wide node's inputs are scanned
LEAST_MOVE_SHARE = 0.03  # every kind of move keeps being tried, as what pays changes during a search
MOVE_MEMORY = 0.9  # the share of each kind's record that is kept from one slice to the next

# Turns of the methods
FIRST_TURN, FIRST_TURN_PER_NODE = 20_000, 50  # work; enough for some moves at each variable
TURN_GROWTH = 1.5  # restarts of growing length waste a bounded share, whatever length the model needs
FAVOUR = 3  # how much longer the turn of the method that last improved is

# Constraint weighting
MOST_REPAIR_MOVES = 48  # tried for one broken term, before its weight rises
TABU_TENURE = 2  # steps in which a changed variable takes no step sideways, so that one is not undone at once
# After (first number) increases per hard term, (second number) of the added weight is kept. Clauses like a short
# memory and tight puzzles a long one, so the turns cycle through these.
SMOOTHINGS = ((0.03, 0.3), (0.5, 0.7), (5, 0.7), (50, 0.7))

# Simulated annealing
PROBES = 200  # random moves whose sizes set the temperatures
STAGES, LEAST_STAGE = 24, 5_000  # temperatures of a schedule, and the least work that is worth a call
MOVES_PER_STEP = 32  # between two adjustments of the penalties
FLUID_SHARE = 0.2  # of moves going uphill, above which the walk is random and a stage is cut short
PENALTY_GROWTH = 0.03  # of a broken term's penalty at each step
BROKEN_SHARE = 0.8  # of the steps at which some term is broken when the penalties are in balance
HEAVIEST_PENALTY = 1e30  # keeps the penalty of a term that cannot be mended finite
PLATEAU_SHARE = 0.2  # of the variables, that a short walk without uphill moves must change to be worth going on
FOCUS_WHEN_INFEASIBLE, FOCUS_WHEN_FEASIBLE = 0.85, 0.3  # the share of moves aimed at a broken or costly term

# Backtracking
CONFLICTS_PER_DIVE, MOST_DOUBLINGS = 32, 8  # restart lengths, doubling as in Luby's sequence
PHASE_SAVING = 0.98  # the chance that a variable takes its last value again; the rest varies the restarts

# Cost tables
WIDEST_SCOPE, LARGEST_TABLE = 10, 2**17  # variables and entries of one table
MOST_ENTRIES = 2**23  # 64 MB for each worker
MOST_TABULATION_WORK = 2**28  # operands read, so that tabulating stays a small part of a solve that needs it
MOST_LEFT_OUT = 1  # hard terms too large for a table; one is often a cap on the total cost
COMPARED_VARIABLES = 24  # improving variables, of which the best is changed
MOST_INCREASED = 8  # broken tables whose weights rise at one local minimum
TABLE_SMOOTHINGS = ((0.03, 0.3), (0.03, 0.7), (0.5, 0.7), (3, 0.7))  # as SMOOTHINGS; the first is for hard rules only
CHANGES_PER_STEP, OFFERS_PER_STEP = 16, 256  # between two checks of the work limit
LARGEST_BLOCK = 1024  # variables eliminated at once; their adjacency matrix takes 1 MB
LARGEST_MESSAGE = 1024  # entries of a table made by elimination
MESSAGE_ROOM = 2**21  # entries for all the messages of a block
BLOCKS_PER_MOVE = 3  # one under noise, and then others without, which tidy up around it

# Rows as shortest paths
LONGEST_LOCAL_RULE = 10  # columns; a longer sum would multiply an automaton's states, and is counted beside it
MOST_STATES, MOST_OPEN_NODES = 512, 256  # in one layer
MOST_ROW_VALUES = 128  # of one cell
MOST_ARCS = 2**22  # 32 MB, which take up to three seconds to write
MOST_ARCS_PER_ROW = 2**18  # a row is written without a look at the budget
MOST_RESOURCES = 40  # wide sums within one row
LONGEST_WINDOW = 28  # columns that are re-optimised at once
WIDEST_RESOURCE_TABLE = 512  # combinations of uses; the time of a step is in proportion
BRANCHES_PER_CELL = 12  # of the depth-first search, before it is given up
FEWEST_SWEEPS = 20  # over all the rows, in one turn; the weights need that many to mean anything
# A costly sum's weight grows by this much, divided by the turn's sweeps, in each of the first sweeps. On large rosters
# slow growth from light weights ended 20% cheaper than fast growth, and 40% cheaper than the true weights.
WEIGHT_GROWTH, FASTEST_GROWTH = 60, 0.4
COSTLY_SHARE = 0.02  # of the sweeps in which a sum is costly, if its weight is in balance
HEAVIEST_SUM = 1e4  # a weight; single precision would lose the cells' own costs beside more
FIRST_SUM_STEP = 1.5  # times a typical step of a cell's own cost
FINE_SHARE = 1 / 32  # of the greatest step of a sum, that stands in for that if the cells have no costs
LAST_NOISE = 0.15  # of the first, which is a typical cost of one cell
WORK_BETWEEN_REPORTS = 16  # times that of a report, which evaluates the whole network
