"""The constants of the search over orders. A ``SHARE`` is a share of the time limit, unless it says otherwise."""

# The share of the worsening moves that is accepted, at the start and at the end of a run. The temperature follows from
# it, so the scale of the costs plays no part. Moves on a critical path are often good, and few moves of a tour are.
MAKESPAN_ACCEPTANCE = 0.2, 0.025
SHOP_ACCEPTANCE = 0.2, 0.04  # with a sum of costs, which job goes first is settled before the end of this band
PROJECT_ACCEPTANCE = 0.3, 0.02
JUSTIFIED_ACCEPTANCE = 0.02, 0.003  # with forward-backward improvement, which moves far even when cold
TOUR_ACCEPTANCE = 0.15, 0.005
ROUTE_ACCEPTANCE = 0.05, 0.001  # a tour with further rules
QUENCH, QUENCH_FACTOR = 0.08, 0.1  # in this last part of a run, the acceptance falls further by this factor
ONE_WAY_FACTOR = 0.02  # of a tour's acceptance, where a cheap arc says nothing of the way back

# In one run the temperature and the penalty can change by a factor of e so many times.
ADAPTATIONS, PENALTY_ADAPTATIONS = 200, 25
FASTEST_ADAPTATION = 0.1  # per move
FIRST_PENALTY = 0.02  # of the temperature, for a run that starts with a rule broken
PENALTY_RANGE = 1e6  # how far the penalty may get above the cost, or below the temperature

# Short runs give an answer early, and still leave most of the time to the last.
FIRST_RUN = 20  # moves per task, city or decision
RUN_GROWTH = 4
STAGES, SHORTEST_STAGE = 64, 100  # per run, and in moves

SLICE = 0.01  # seconds in a kernel, between looks at the budget
PACE_WEIGHT = 0.3  # of the latest slice, in the estimate of the moves per second
ROUND = 0.04  # seconds between two reports
ROUND_SHARE = 0.05  # the same without a time limit, as a share of the moves so far

# Work counts the operands that are read, at about 2 ns each.
MOVE_WORK = 30  # to draw a move
WORK_PER_ITERATION = 2000
# Without a limit: moves per task, city or decision, beside some times as many as the last gain took; and work in all.
PATIENCE, PATIENCE_AFTER_GAIN, MOST_WORK = 2000, 5, 2e9

# Local search tries the orders and then single variables. The latter go on only if they gained a clear part of the
# cost, and otherwise polish the result. On so few items they always run, as they know a better bound.
TRIAL_SHARE, POLISHING_SHARE, CLEAR_LEAD = 0.1, 0.05, 0.05
SMALL_ORDER = 12

# Moves of tasks. The first three are chances.
CRITICAL_MOVES = 0.95
TO_BLOCK_END = 0.6  # only that can shorten a makespan, but other objectives need the rest
EXCHANGES = 0.3  # among the random moves
NEAR = 30  # places; half of the random moves go no further
BLAME_TRIES = 16
LONGEST_PATH = 400  # items of a critical path that are looked at
SORTING_PERIOD = 16  # decisions; a task that changes its machine needs a place in the order that fits its time

OR_OPT = 3  # cities
NEIGHBOURS = 10

FEWEST_CITIES = 3
NARROWEST_START = 4  # steps; two bounds on narrower variables are more likely logic than a disjunction of tasks
MOST_OPTIONS = 256  # values of a variable; a wider one moves by steps
