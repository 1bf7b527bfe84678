"""The records that the exact engine's kernels share. A variable is named by its gate, so 0 means none."""

from typing import NamedTuple

import numpy as np

from softcfn.gates.kinds import Floats, Ints, Records

SOLVED, INFEASIBLE, UNFINISHED = range(3)
MANY = -1
HARD = 0  # the group of the hard terms


def _record(integers: str, reals: str = "", keys: str = "") -> np.dtype:
    kinds = ((reals, np.float64), (keys, np.int64), (integers, np.int32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# The variables that a gate depends on: none, one, two with first < second, or MANY as the second.
SCOPE = _record("first second")
# The cost weight * gate. A hard term's weight is inf if its gate must be 0, and -inf if it must be 1.
# Wide terms that share a wide gate have one family.
TERM = _record("gate group family", "weight")
# A variable's values are lower + range(size). Its costs start at ``offset``; ``before`` and ``after`` are its
# neighbours in a chain. ``allowance`` is the work that its part may take, kept by the part's root; 0 if declined.
VARIABLE = _record("size offset before after head part chained", "lower allowance")
# Slot 2v has the terms over v alone, and slot 2v + 1 those over v and the variable before it. Slot 0 has the terms
# over no variable, and slot 1 the wide ones, which are all the rest. Slots with equal keys compute the same table
# from the same data, which are the gates listed from ``last_gate`` to ``last_datum``.
SLOT = _record("first_term last_term first_gate last_gate last_datum", keys="key")
CONSTANT_SLOT, WIDE_SLOT = range(2)
# What an independent part holds, counted at its root.
PART = _record("variables unguided scores wide_terms", "labels cells inner_cells edges")

# Per gate, while solving: the marks of a traversal, and the gate's place in the schedule of a search.
MARK = _record("cursor caller root ready opens expires wakes sleeps nested heeded", "low high cap", "stamp")
# Per variable, while solving: ``link`` is where the table of its step is, and ``label`` its value less ``lower``.
CHOICE = _record("link label position dirty first_term", "allowance")


class Plan(NamedTuple):
    """What analysis finds. It depends on no score, no group's scale and no given variable's value."""

    gates: Records
    edges: Records
    tables: Floats
    scopes: Records
    terms: Records  # in the order of their slots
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
    active: Ints  # per term: 0 unless the search tracks it
    following: Ints  # per term: the next active term of its block, or -1
    counts: Ints


STAMP, ARENA_TOP, MEMO_SIZE, SEARCHES = range(4)  # entries of Workspace.counts
