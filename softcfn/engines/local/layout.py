"""The arrays that a search works on.

A circuit is restated as *nodes*. Node 0 is the constant 0, the variables follow, and a node's inputs come before it.
Most nodes are a function of one running total, which a change of an input adjusts in constant time.
"""

from typing import Any, NamedTuple

import numpy as np

# Functions of the total, where c is the node's number.
VARIABLE = 0  # the total is its value
TOTAL = 1
COUNT = 2  # the total is the number of distinct inputs, kept by a table of cells
AT_MOST = 3  # total <= c
EQUALS = 4  # total == c
HINGE = 5  # max(total, c)
ABSOLUTE = 6
ENTRY = 7  # tables[total]
# Computed from their inputs.
GREATEST = 8  # max(c, inputs)
PRODUCT = 9
QUOTIENT = 10
CHOICE = 11  # the first input picks one of the others
PREDICATE = 12  # Python predicate number c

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
# What never changes about a node. The links from NODE.last_link to ``last_count`` lead to COUNT nodes.
# ``tests[index + value]`` is the node that tests this one for that value, or 0.
# A COUNT keeps value v in ``cells[cell + v]``, or in a hash table from ``cell`` on if it has a ``mask``.
# It adds ``hard * (value - kept)`` to the violation, and ``unit`` is the usual size of a step in that.
FORM = record(
    f8="constant lower upper hard kept unit soft",
    i8="index cell",
    i4="first_input last_input last_count level mask options",
    i1="indexed costly",
)
# An input is ``scale * source + offset``. ``share`` is a running count of the variables behind a node's inputs.
INPUT = record(f8="scale offset share", i4="source target")
# From a source to a target: the input's scale, or its position in ``inputs`` if the target has no plain total.
LINK = record(f8="weight", i4="target level")
# ``pressure`` weighs a repeat of the cell's value, over and above the node's weight.
CELL = record(f8="key pressure", i8="count")
# Value v is allowed if ``allowed[mask + v]``, or always without ``holes``. In permutation ``group`` (0 for none),
# ``holders[holder + v]`` last took v. Its array is ``grid[corner:]``, of ``rows`` by ``columns``.
DOMAIN = record(i8="lower upper mask holder", i4="group corner rows columns row column", i1="holes ordered")
# Per node: a hard term's adaptive weight, and one more than its place in ``broken``; the step of a variable's last
# change, and whether it differs from the best; and the marks of the search for a path within a permutation.
MARK = record(f8="pressure", i8="moved seen", i4="place parent", i1="unsaved")
STAGED = record(f8="value", i8="variable")
TALLY = record(f8="share gain work")  # per kind of move; ``share`` is cumulative
RUN = record(
    f8="delta violation least_violation tolerance temperature softness growth decay focus aim",
    i8="random work step work_limit halt finished callback memo_mask improvements climbs descents bumps patience "
    "node_count cell_count variable_count free_count hard_count soft_count level_count "
    "trail_size broken_count unsaved_count staged_count staged_limit refused pending searches cell wanted",
)
# Per priority. Costs that differ by no more than ``tolerance`` count as equal.
LEVEL = record(f8="cost best constant bound tolerance")


class State(NamedTuple):
    """One search. The arrays from ``forms`` on are shared with the others, and never written."""

    run: Any  # one RUN
    nodes: Any
    marks: Any
    cells: Any
    levels: Any
    tallies: Any
    heads: Any  # per depth, the first queued node
    depths: Any  # a bit per depth that has one
    trail: Any  # the nodes touched by the move under trial
    broken: Any  # the hard terms that are not kept
    unsaved: Any
    best: Any  # per variable
    staged: Any  # the move under trial, and from RUN.staged_limit on, a move put aside
    holders: Any
    scratch: Any  # a predicate's arguments, or the queue of a path search
    memo: Any
    forms: Any
    inputs: Any
    links: Any
    tests: Any
    tables: Any
    costs: Any  # the weight of each node at each priority
    domains: Any
    allowed: Any
    grid: Any
    terms: Any  # the free variables, then the hard terms, then the soft ones
