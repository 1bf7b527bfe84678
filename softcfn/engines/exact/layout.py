"""The records that the exact engine's kernels share. A variable is named by its gate, so 0 means none."""

from typing import NamedTuple

from softcfn.gates.kinds import Floats, Ints, Records, record

SOLVED, INFEASIBLE, UNFINISHED = range(3)
MANY = -1

# The variables that a gate depends on: none, one, two with first < second, or MANY as the second.
SCOPE = record(integers="first second")
# A variable's values are lower + range(size). Its costs start at ``offset``; ``before`` and ``after`` are its
# neighbours in a chain. ``is_scored`` says that a score reads it, and ``transition`` is one more than the number of
# the score that joins it to ``before``. ``allowance`` is the work that its part may take, kept by the part's root;
# 0 if the part is declined.
VARIABLE = record(reals="lower allowance", integers="size offset before after head part is_scored is_listed transition")
# Slot 2v has the terms over v alone, and slot 2v + 1 those over v and the variable before it. Slot 0 has the terms
# over no variable, and slot 1 the wide ones, which are all the rest. Slots with equal keys compute the same table
# from the same data, which are the gates listed from ``last_gate`` to ``last_datum``.
SLOT = record(longs="key", integers="first_term last_term first_gate last_gate last_datum")
CONSTANT_SLOT, WIDE_SLOT = range(2)
# What an independent part holds, counted at its root.
PART = record(reals="labels cells inner_cells edges", integers="variables unguided scores wide_terms")

# Per gate, while solving: the marks of a traversal, and the gate's place in the schedule of a search.
MARK = record(
    reals="low high cap", longs="stamp", integers="cursor caller root ready opens expires wakes sleeps nested needed"
)
# Per variable, while solving: ``link`` is where the table of its step is, and ``label`` its value less ``lower``.
# Its transition scores start at ``transitions`` in the data, and cost ``transition_weight`` times as much.
CHOICE = record(
    reals="allowance transition_weight", longs="transitions", integers="link label position dirty first_term"
)


class Plan(NamedTuple):
    """What analysis finds. It depends on no parameter's value and no group's scale."""

    gates: Records
    edges: Records
    tables: Floats
    scopes: Records
    terms: Records  # in the order of their slots; wide terms that share a wide gate have one ``family``
    scores: Records
    variables: Records
    slots: Records
    lists: Ints  # gates in the order of evaluation: slot 0 lists those over no variable, slot 1 all others

    @property
    def wide_terms(self) -> Ints:
        """Their gates."""
        slot = self.slots[WIDE_SLOT]
        return self.terms["gate"][slot["first_term"] : slot["last_term"]]


class Workspace(NamedTuple):
    values: Floats  # per gate
    marks: Records
    choices: Records
    suffix: Floats  # per value of a variable: the least cost of its chain from there on, less the least of these
    ahead: Floats  # the part of ``suffix`` that later variables pay
    arena: Floats  # the tables of slots; a step's table is indexed by [label, label before]
    memo: Ints  # an open hash table of pairs: a key, and one more than its table's place in the arena
    cone: Ints  # a list of gates
    weights: Floats  # per term: its weight times its factor and its group's scale
    active: Ints  # per term: 0 unless the search tracks it
    following: Ints  # per term: the next active term of its block, or -1
    counts: Ints
    halt: Ints  # another thread sets its one entry to end the work


# Entries of Workspace.counts. TABLES_KEY is a hash of the plan's tables, and SPENT the work of all searches so far.
STAMP, ARENA_TOP, MEMO_SIZE, SEARCHES, TABLES_KEY, SPENT, COUNTS = range(7)
