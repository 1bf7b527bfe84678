"""The arrays that a search works on. Kernels get them as one ``State``, called ``s``.

A circuit is restated as *nodes*. Node 0 is the constant 0, the variables follow, and a node's inputs come before it.
Most nodes are a function of one running total, which a change of an input adjusts in constant time. A *term* is a node
that counts towards the violation (a hard term) or a cost (a soft term). Moves are judged by the *guiding cost*: the
costs times ``cost_scale``, plus each hard term times its adaptive penalty.
"""

from typing import Any, NamedTuple

import numpy as np

# Kinds of node that are functions of the total, where c is the node's number.
VARIABLE = 0  # the total is its value
TOTAL = 1
COUNT = 2  # the total is the number of distinct inputs, kept by a table of cells
AT_MOST = 3  # total <= c
EQUALS = 4  # total == c
HINGE = 5  # max(total, c)
ABSOLUTE = 6
ENTRY = 7  # tables[total]
# Kinds that are computed from their inputs.
GREATEST = 8  # max(c, inputs)
FRESH_SUM = 9  # a sum whose inputs are too far apart in size for a running total
PRODUCT = 10
QUOTIENT = 11
CHOICE = 12  # the first input picks one of the others
PREDICATE = 13  # Python predicate number c
# Rules taken whole, with the inputs of their gates. c says whether the value is the rule's truth or its violation.
MACHINE = 14  # no-overlap
RESOURCE = 15  # cumulative
TOUR = 16  # circuit

# Kinds of move.
CHANGE, CHAIN, SWAP, FILL, EXCHANGE, REVERSE, ROTATE, TRANSPOSE = range(8)
MOVE_KINDS = 8


def record(**fields: str) -> np.dtype:
    """A record type, from the names of the fields of each NumPy type."""
    return np.dtype([(name, kind) for kind, names in fields.items() for name in names.split()], align=True)


# What a move reads and writes, in one cache line. ``weight`` is what a unit of value adds to the guiding cost.
# ``next`` chains the queued nodes of a level.
NODE = record(
    f8="value total old_value old_total weight number",
    i4="first_link last_link next",
    i1="kind touched queued readers",
)
UNREAD, LINKED, TABULATED = range(3)  # NODE.readers; the last also has indexed tests or counts that read it

# What never changes about a node.
# - As a hard term it adds ``hard * (value - kept)`` to the violation, in steps of about ``unit``, and a repair tries
#   ``repair_moves`` moves for it. As a soft term it is ``costly``, weighs ``soft`` and costs least at ``cheapest``.
# - ``reach`` is about the number of variables behind it, and ``level`` its depth.
# - The links from NODE.last_link to ``last_count`` lead to COUNT nodes.
# - If it is ``indexed``, ``tests[index + value]`` is the node that tests it for that value, or 0.
# - A COUNT keeps value v in ``cells[cell + v]``, or in a hash table from ``cell`` on if it has a ``mask``.
#   A rule taken whole has the events from ``cell`` on.
SPEC = record(
    f8="constant lower upper hard kept unit soft cheapest",
    i8="index cell",
    i4="first_input last_input last_count level mask reach repair_moves",
    i1="indexed costly",
)
# An input is ``scale * source + offset``. ``share`` is a running count of the variables behind a node's inputs.
INPUT = record(f8="scale offset share", i4="source target")
# From a source to a target: the input's scale, or its position in ``inputs`` if the target has no running total.
LINK = record(f8="weight", i4="target level")
# How many inputs of a COUNT have the value ``key``. ``penalty`` weighs a repeat of it, on top of the node's weight.
CELL = record(f8="key penalty", i8="count")
# The start (``number`` is 2 * task) or the end (2 * task + 1) of a task. A TOUR has one per position, to mark visits.
EVENT = record(f8="time", i4="number", i1="conflict")
# A variable's values and neighbours.
# - Value v is allowed if ``allowed[mask + v]``, or always without ``holes``.
# - In the permutation ``group`` (0 for none), ``holders[holder + v]`` is the member that last took v.
# - Its declared array is ``grid[corner:]``, of ``rows`` by ``columns``.
# - It is the successor of position ``stop`` in the hard TOUR node ``tour`` (0 for none).
DOMAIN = record(i8="lower upper mask holder", i4="group corner rows columns row column tour stop", i1="holes ordered")
# Per node: a hard term's adaptive ``penalty``, and one more than its ``place`` in ``broken``; the step at which a
# variable last ``moved``; whether it is listed in ``unsaved``; and the marks of a search for an augmenting path.
MARK = record(f8="penalty", i8="moved seen", i4="place parent", i1="unsaved")
STAGED = record(f8="value", i8="variable")
TALLY = record(f8="share gain work")  # per kind of move; ``share`` is cumulative
# Per priority: the cost's ``excess`` over that of the best assignment, and a bound on its rounding ``error``, which
# grows by ``rounding`` times the size of each addition. An error below ``resolution`` is not worth clearing.
LEVEL = record(f8="excess error rounding resolution")

RUN = np.dtype(
    [
        (name, kind)
        for kind, names in (
            ("f8", "delta"),  # the change in guiding cost by the move under trial
            ("f8", "violation least_violation"),  # now, and of the best assignment
            ("f8", "temperature cost_scale"),
            ("f8", "growth decay"),  # of the penalties
            ("f8", "hard_focus soft_focus"),  # the share of moves that aim at a broken term, and at a costly one
            ("i8", "random work work_limit step improvements uphill downhill"),
            ("i8", "increases smoothing_period"),  # of penalties since they last decayed, and until they do
            ("i8", "halted finished"),  # within a predicate; with every term at its least
            ("i8", "callback"),  # the address that calls a predicate
            ("i8", "node_count cell_count variable_count free_count hard_count soft_count level_count"),
            ("i8", "trail_size queued_count broken_count unsaved_count staged_count"),
            ("i8", "costing_count"),  # soft terms that are not at their cheapest
            ("i8", "refused"),  # the move being staged leaves a domain or breaks a permutation
            ("i8", "stamp"),  # rises with each use, to date marks
            ("i8", "blamed_cell wanted_step"),  # results of ``blame``
            ("i8", "kept_tour"),  # the TOUR node that the move under trial is known to keep whole
        )
        for name in names.split()
    ]
)


class State(NamedTuple):
    """One search. The arrays from ``specs`` on are shared with the others, and never written."""

    run: Any  # one RUN
    nodes: Any
    marks: Any
    cells: Any
    events: Any
    levels: Any
    tallies: Any
    heads: Any  # per depth, the first queued node
    depths: Any  # a bit per depth that has one
    trail: Any  # the nodes touched by the move under trial
    broken: Any  # the hard terms that are not kept
    unsaved: Any  # the variables and soft terms that may differ from ``best``
    best: Any  # per node; kept for the variables and the soft terms
    staged: Any  # the move under trial, and from RUN.variable_count on, a move put aside
    holders: Any
    scratch: Any  # a predicate's arguments, the queue of a path search, or events being merged
    memo: Any
    specs: Any
    inputs: Any
    links: Any
    tests: Any
    tables: Any
    costs: Any  # the weight of each node at each priority
    domains: Any
    allowed: Any
    grid: Any
    terms: Any  # the free variables, then the hard terms, then the soft ones
