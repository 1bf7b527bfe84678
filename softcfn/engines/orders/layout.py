"""The arrays that the kernels work on."""

from typing import Any, NamedTuple

from softcfn.gates.kinds import record

OFF = 2.0**40  # taken from an inequality that a guard switches off
NEVER = 2**60  # later than any time

RUN = record(
    # The energy is cost + penalty * violation. The temperature adapts at the given ``rate``, so that the share
    # ``acceptance`` of the moves that raise the energy is accepted.
    reals="cost violation trial_cost trial_violation best_cost best_violation arc_cost"
    " penalty penalty_rate temperature acceptance rate",
    # ``undone`` and ``undone_too`` are the variables whose floors the move under trial has changed.
    longs="random improvements undone undone_too old_floor old_floor_too",
)
# A push raises the variable ``target``, or the one that this SELECT picks, until the gate ``excess`` is at most 0.
# ``program[first:last]`` computes both. An equation also needs the excess to be at least 0.
PUSH = record(reals="slope", integers="first last excess target is_equation")
# A decision gives its ``variable`` one of ``options[first:last]``, or any value if there are none. Without a variable,
# the options are variables, of which it sets one to 1 and the others to 0.
DECISION = record(longs="variable first last")
TERM = record(reals="weight least", longs="gate")


class Evaluation(NamedTuple):
    """How a candidate is completed and priced. The arrays from ``gates`` on are shared, and never written."""

    run: Any  # one RUN
    values: Any  # per gate
    floors: Any  # per variable gate: its value, or its least value if it is derived
    best: Any  # per variable gate
    gates: Any
    edges: Any
    tables: Any
    decisions: Any
    options: Any
    reset: Any  # the variables that begin each evaluation at their floors
    pushes: Any
    blocks: Any  # block b is pushes[blocks[b]:blocks[b + 1]]
    program: Any  # gates
    outputs: Any  # the gates that the terms and the hard literals need, in order
    terms: Any
    hard: Any


# An item is a time that decoding computes: a start, an end, a makespan. Item 0 is the constant 0.
# - Its value goes to ``gate``, and should lie from ``floor`` to ``upper``.
# - Its precedences are ``arcs[first_arc:first_choice]``, and the arcs from there to ``last_arc`` bind only if their
#   other item comes earlier in the order.
# - ``tasks[first_task:first_use]`` are on machines, and those from there to ``last_task`` use cumulative resources.
#   These lie between ``begin`` and ``end``, counted from its time.
ITEM = record(
    longs="floor upper begin end", integers="gate first_arc first_choice last_arc first_task first_use last_task"
)
# ``time >= times[before] + lag``. A lag that can vary is the value of ``gate`` over ``scale``, rounded up.
ARC = record(longs="lag", integers="before gate scale")
# A task lies between ``begin`` and ``end``, counted from its item's time. The literals give it in units of 1 / scale.
TASK = record(longs="begin end", integers="item resource is_present offset length present demand scale")
# What is free of a resource is a field of bits, at ``shift`` in one ``word``. A guard bit above it shows an overdraft.
RESOURCE = record(longs="capacity word shift")


class Shop(NamedTuple):
    """What decoding an order needs to know."""

    items: Any
    arcs: Any
    tasks: Any  # task 0 ends before all others
    resources: Any  # the cumulative ones
    guards: Any  # per word
    room: Any  # per word: the capacities, and the guards
    needs: Any  # per item and word
    fixed_count: int  # the items that come first in every order
    machine_count: int


class Schedule(NamedTuple):
    """An order of the items, decoded."""

    order: Any
    places: Any  # per item
    times: Any
    previous: Any  # per task, the one before it on its machine
    trial: Any  # the four arrays above, end to end
    current: Any  # a copy of those, as they were before the move under trial
    # The free capacity over time is a linked list of segments.
    segment_times: Any
    segment_links: Any
    segment_room: Any  # per segment and word
    hints: Any  # per item, a segment that begins no later than its end
    ready: Any  # per machine, the end of its last task
    last: Any  # per machine, that task
    marks: Any  # per item
    spare: Any  # per item
    links: Any  # of a critical path


class Goal(NamedTuple):
    """How a schedule is tied to the circuit."""

    item_of: Any  # per gate; 0 for none
    shown: Any  # the items whose gates are read
    movers: Any  # the items that compete for resources
    settings: Any  # the gates that lags, lengths, presences, demands and capacities vary with, in order
    makespan: int  # the one item that is to be early, if forward-backward improvement applies; else 0


# Where a tour is written: ``variable + offset`` is the successor of a city, or the city at a place.
SLOT = record(longs="variable offset")


class Tour(NamedTuple):
    """An order of cities that begins at city 0 and returns to it."""

    order: Any
    places: Any  # per city
    trial: Any  # the two arrays above, end to end
    current: Any
    costs: Any  # per pair of cities
    nearest: Any  # per city, its cheapest successors
    slots: Any
    labels: Any  # per city, the value that stands for it in a permutation
    has_successors: bool  # whether the slots are by city, and not by place
    is_symmetric: bool
    is_plain: bool  # whether the costs of the arcs are all that matters
    direction: int  # in which the cities' pushes run: 1, -1, or 0 if they have none
