"""The constants of solving with learned rules. They trade speed and quality; no result's truth rests on one.

A *share* is a part of the time that is left when its phase begins.
"""

# Learning
LEARNING_SHARE = 0.4  # of a time limit: room for a usual run of 3 s within 8 s, while the search keeps the most
LATE_SHARE = 0.02  # after that, for applying functions that are already known
MOST_ENUMERATED = 8_000  # rows of a rule that is learned on its whole space
LONGEST_SCORED = 40  # variables, for rows at full size to take part in a search on small instances
LONG_ROW = 8  # variables, from which a rule has no special cases for short rows
MOST_FAILURES = 2  # to learn the same code with other data, after which a model spends no more time on it

# The size of a function, in operands. Its cost per move is about its size over the number of variables.
OPERANDS_PER_PAIR = 40  # of two variables, or of a variable and a value: a move then takes linear time
MOST_COUNTED_VALUES = 256  # more values than this allow no larger a function
FEW_OPERANDS, MOST_OPERANDS = 100_000, 3_000_000  # always allowed, and never

# Comparing a rule with a predicate at full size
PATTERNED_ROWS = 150
SEED_SOLVES, SEED_ITERATIONS = 3, 300  # searches for a solution of the rule
WALKERS, WALK_STEPS = 24, 25  # some hundred calls: a small part of what learning takes
MOST_NATIVE_CANDIDATES = 60  # each costs a search for solutions, of some milliseconds

# Local search
TRIAL_SHARE = 0.06  # for each variant's trial; three of them leave most of the time to the winner
TRIAL_ITERATIONS = 2_000  # the same without a time limit
LEADER_SHARE = 0.9  # unless the winner is exact, the runner-up checks that it has hidden nothing better
PATIENCE = 0.6  # of its time, after which a search that has no answer gives way to the next

# Exact engines
ROUNDS = 6  # of solving and correcting, with stand-ins and again with the relaxation
MOST_VERIFIED = 300_000  # cases of one predicate
VERIFYING_SHARE = 0.25
MOST_CORRECTIONS = 300  # rows on which a stand-in is overruled; each adds a row of comparisons to the model
MAIN_SHARE = 0.95  # for a phase that is expected to give the answer; the rest is for a bound
HARDENED_SHARE, HARDENED_SECONDS = 0.25, 2.0  # for a trial with the graded rules hard; seconds if there is no limit
UNTRUSTED_SHARE, UNTRUSTED_SECONDS = 0.1, 10.0  # with stand-ins that are known to be wrong somewhere
CHECK_ITERATIONS = 200  # of local search around an answer, in which a stand-in that is too strict shows
PROOF_SECONDS = 2.0  # a relaxation either proves an answer at once, or not at all
