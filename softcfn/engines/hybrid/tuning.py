"""The constants that share out a time limit. A ``SHARE`` is a share of that limit, unless it says otherwise."""

# A program is built only if it has at most so many entries per second left. Building one and loading it into CP-SAT
# took about 0.3 s per million entries on rosters, so this leaves over half of the time to the search.
ENTRIES_PER_SECOND = 1e6
ALWAYS_BUILT = 1e5  # entries; a smaller program is built sooner than local search is loaded
SLICING_BYTES = 220  # per entry, as measured on a flow: the workers' own program, its copies, and its relaxation

# The solver starts alone, so that an easy model ends before anything else is loaded.
HEAD_START = 0.5  # seconds
LARGEST_QUICK_PROGRAM = 3e5  # entries; a larger one is not even loaded by then, so it gets no head start
# It is not interrupted during a turn. A large program needs a longer one even if it is easy.
TURN_SHARE, LONGEST_TURN_SHARE = 0.12, 0.4
SHORTEST_TURN = 1.0  # seconds
TURN_PER_OPERAND = 1.5e-5  # seconds
CLOSE_GAP = 0.03  # within this relative gap a proof is worth waiting for
STALL_SHARE = 0.25  # workers that gain nothing for so long give the cores back to the solver

# CP-SAT has neighbourhoods of its own for tours and schedules, so there the workers run only while they lead, and
# otherwise for this share of the time, to see whether they could.
TRIAL_SHARE = 0.1
# They get all the cores only after a turn in which CP-SAT gained nothing, and keep them while a turn gains this much.
WORTHWHILE_GAIN = 0.01  # of the cost
# On a rule over more items than this CP-SAT is slow to find any answer, so local search looks for one first.
LARGE_RULE = 150
FIRST_ANSWER_SHARE = 0.4

POLL = 0.02  # seconds between two looks at the other threads
GRACE = 0.1  # seconds that the workers get to end, after the solver has had its own

# Local search runs in turns. Of the workers' time it gets the larger share while it has lately gained most.
LOCAL_TURN = 0.25  # seconds
LOCAL_SHARE_BEHIND, LOCAL_SHARE_AHEAD = 0.3, 0.85
# Before the neighbourhoods are set up, it works for this many times as long as that takes at most, and for the second
# number of times, or the share, if it has no answer yet.
LOCAL_SET_UPS, FIRST_WALK_SET_UPS, FIRST_WALK_SHARE = 6, 2, 0.05
GAIN_HALF_LIFE_SHARE = 0.08  # long enough to span an annealing, whose gains all come at its end

# A neighbourhood is sized to be just solved in a step: it shrinks when it was not, and grows when it was.
STEP = 0.12  # seconds
STEP_PER_IDLE_SECOND = 0.04  # a search that has stalled tries larger ones
FIRST_SIZE = 60  # variables
SHRINK, GROW_IF_QUICK, GROW_IF_BETTER, GROW = 0.75, 1.3, 1.03, 1.1
QUICK = 0.2  # of a step
MOST_SEGMENTS = 4  # of a tour; with several, cities can move between them
SHORTEST_AXIS = 4  # a shorter axis of an array gives too few different windows

# Most neighbourhoods are solved with a surcharge on the largest costs being paid, to leave local optima. The search
# returns to the best assignment once it has wandered in vain, and stops perturbing near the end.
PERTURBED = 0.7  # of the neighbourhoods
SURCHARGE = 0.1
WANDERING_SHARE, SETTLING_SHARE = 0.15, 0.1

# The bandit spreads `EXPLORATION` evenly over the kinds of neighbourhood, beside 1 that follows their gains.
EXPLORATION = 0.7
DECAY = 0.9  # of a kind's record, per use; it also halves per second of use

TIGHTENING_ROUNDS = 3  # of a subprogram's bounds; the solver finds the rest

# Independent parts of the hard rules, solved one by one for a first answer.
PART_GROUP = 100  # variables; smaller parts share a solver call
PART_FIRST_TRY = 0.25  # seconds, doubled at each restart
PART_SHARE = 0.1  # for one part

# The linear relaxation gets a share at a time, and another after a rest if the search has stalled.
RELAXING_SHARE, RELAXING_REST_SHARE = 0.02, 0.08
RELAXATION_TOLERANCE = 1e-3  # enough to guide neighbourhoods
FEWEST_STEPS, MOST_STEPS = 40, 500  # between restarts
ENTRIES_PER_RESTART = 50_000_000  # at most, so that the budget is seen often enough
BASE_DISAGREEMENT = 0.02  # lets variables that agree with the relaxation be chosen too

# Beside the search over orders. It answers sooner and better than the solver, whose part is the proof.
ORDERS_HEAD_START = 0.15  # seconds that the solver has alone on a small rule
ORDERS_ENTRIES_SHARE = 0.1  # of `ENTRIES_PER_SECOND`; building a larger program only holds up the search
ORDERS_FIRST_TURN = 3.0  # seconds, at most, before the solver starts again from a better answer
ORDERS_TURN_GROWTH = 4
ORDERS_CLOSE_GAP = 0.05
ORDERS_STALL = 0.8  # of the time so far; a run of annealing gains only near its end, so less would be no sign
