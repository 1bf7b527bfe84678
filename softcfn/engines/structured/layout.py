"""The arrays that the structured engine's kernels work on.

An *item* is a variable, or a pair such as a word's head and its arc's label, and an *option* is a value for it. Options
that its base cannot tell apart, such as the labels of one arc, make a *row*. A row's *slot* is what the base sees of
it: the head, whether the span is present, or the matched value.

A gate that depends on one item alone is a *leaf*, and any other that depends on variables is *wide*.
"""

from typing import NamedTuple

from softcfn.gates.kinds import Floats, Ints, Records, record

# A gate's owner is its item, or else one of these. A wide gate is RELAXED if it is a function of one sum of its
# operands, its *argument*, and so can have a Lagrange multiplier. The search knows only the bounds of an OPAQUE one.
CONSTANT, RELAXED, OPAQUE = -1, -2, -3
FOREST = 0  # a kind of base: the items that no rule's base has, each joined to its parent by the variable they share

# The VAR gates ``first`` and ``second`` have the values ``option // size`` and ``option % size`` above their least.
# Gate 0 stands in for a missing one. ``operand``, ``start`` and ``length`` are literals.
ITEM = record(integers="first second size first_option first_row rows width parent operand start length")
# Its items are ``first:last``. The slots from ``least_slot`` on are the ``columns`` of its matrix, and it is direct if
# each item has one row per column, in order. Of several bases with the same items, the first that must hold is solved.
BASE = record(
    integers="kind literal is_projective has_single_root first last least_slot columns has_exemptions is_direct"
)
# Scores: for each i below ``count``, option ``option + i`` costs weight * factor * source[index + stride * i].
RUN = record(reals="weight", longs="index", integers="option count stride source factor")
OPTION_COST = record(reals="weight", integers="option factor")


class Plan(NamedTuple):
    gates: Records  # as in the circuit, but an AND's number is its count of operands
    edges: Records  # the weights are those of the arguments
    tables: Floats
    inputs: Records  # one whose gate lies past the last fills in a table
    owners: Ints
    items: Records
    bases: Records
    runs: Records
    option_costs: Records
    eager_terms: Records  # on leaves and constants: they go into the options' costs at once
    lazy_terms: Records  # these are left out until an answer pays more than their least
    constants: Ints  # the gates to evaluate once
    # An answer is evaluated in three parts. First come the gates that read a label alone. Then come those that are 0
    # unless their row is chosen, as (head == 3) & (label == "nsubj") is, each row's from its start on. Last, the rest.
    of_labels: Ints
    by_row: Ints
    row_starts: Ints
    varying: Ints
    outputs: Ints  # the gates of the network's variables
    keys: Ints  # the leaves in which the k best must differ
    slots: Ints  # per row
    unslotted: Ints  # the items whose slots have to be found for each instance


# What the search knows of a gate. The root's bounds and weight come from the terms, and the others from a node.
# ``least`` and ``most`` bound the argument. ``relaxed`` is the gate's value in the relaxation, and ``excess`` the
# subgradient. A leaf's entries list the options at which it is not 0.
STATE = record(
    reals="lower upper weight root_lower root_upper root_weight least most multiplier best_multiplier step "
    "relaxed excess minimum value activity",
    integers="first_entry last_entry",
)
ENTRY = record(reals="value", integers="option row")
# A node narrows one gate's bounds further than its parent. Its multipliers to start from are ``saved[first:last]``.
NODE = record(reals="bound lower upper", integers="gate parent first last")
SAVED = record(reals="multiplier", longs="gate")
TALLY = record(
    reals="fixed constant neglected cutoff bound spent mask modest regret",
    longs="entries active changed stamp nodes queued saved found is_masked is_immodest is_invalid",
)


class Workspace(NamedTuple):
    tally: Records  # one record, of counts and flags
    halt: Ints  # set by another thread
    values: Floats  # of the gates, and then the tables
    weights: Floats  # per lazy term
    stages: Ints  # per lazy term
    costs: Floats  # per option: what its scores and its item's terms cost
    extra: Floats  # per option: what a node's bounds and multipliers add
    row_costs: Floats
    slots: Ints
    is_changed: Ints  # per row
    changed: Ints  # pairs of a row and its item
    chosen: Ints  # per item, a row and then an option
    matrix: Floats  # a base's costs, and then room for its algorithm
    origins: Ints  # the row of each cell of the matrix, and then room likewise
    states: Records
    is_active: Ints  # per gate
    active: Ints  # gates, in order
    entries: Records
    stamps: Ints  # per gate, for ``tabulate``
    stack: Ints
    nodes: Records
    queue: Ints  # a heap of nodes
    saved: Records
    pool: Ints  # the best answers: for each, its keys and its outputs
    pool_costs: Floats
    pool_hashes: Ints
