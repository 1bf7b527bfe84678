"""The hard rules that compare numbers, as forms that must be at most 0.

``end <= start`` is ``end - start <= 0``, and an equation is one such row for each direction. The other members of a
clause are its *guards*: ``(x == 0) | (end <= start)`` is ``end - start - OFF * (x == 0) <= 0``.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from softcfn.engines.orders.clues import clause_members
from softcfn.engines.orders.layout import OFF
from softcfn.engines.orders.remainder import Forms, Remainder
from softcfn.gates.kinds import EQ, FALSE, IS, LE, Flags, Ints, gate_of, is_negated


class Inequalities(NamedTuple):
    forms: Forms
    unguarded: Forms
    rules: Ints  # the hard literal of each row
    is_equation: Flags
    is_choice: Flags  # its rule has two comparisons, of which one must hold

    def chosen(self, rows: Ints) -> "Inequalities":
        return Inequalities._make(part[rows] for part in self)


def inequalities(rest: Remainder, subjects: Flags) -> Inequalities:
    """The rules with one comparison that depends on the variables ``subjects``, or with a choice of two."""
    count, (owners, members) = len(rest.hard), clause_members(rest.circuit, rest.hard)
    kinds, is_relevant = rest.gates["op"][gate_of(members)], rest.depending_on(subjects)[gate_of(members)]
    is_bound = is_relevant & (kinds == LE)
    is_equation = is_relevant & ((kinds == IS) | (kinds == EQ)) & ~is_negated(members)
    is_equation &= np.bincount(owners[is_bound], minlength=count)[owners] == 0
    is_compared = is_bound | is_equation
    comparisons = np.bincount(owners[is_compared], minlength=count)[owners]
    is_usable = (comparisons == 1) | (comparisons == 2) & ~is_equation

    guards = np.flatnonzero(~is_compared & is_usable)
    by_rule = sparse.csr_array((np.ones(len(guards)), (owners[guards], np.arange(len(guards)))), (count, len(guards)))
    rows = np.append(np.flatnonzero(is_compared & is_usable), twice := np.flatnonzero(is_equation & is_usable))
    signs = np.where(is_negated(members[rows]) | (np.arange(len(rows)) >= len(rows) - len(twice)), -1.0, 1.0)
    unguarded = sparse.csr_array(_differences(rest, members[rows]).multiply(signs[:, None]))
    forms = unguarded - OFF * (by_rule @ rest.forms(members[guards]))[owners[rows]]
    return Inequalities(forms, unguarded, rest.hard[owners[rows]], is_equation[rows], comparisons[rows] == 2)


def _differences(rest: Remainder, literals: Ints) -> Forms:
    """Each comparison's left side less its right. ``a > c`` is taken as ``a >= c + 1``."""
    tests, operands, rows = rest.gates[gate_of(literals)], rest.circuit.edges["literal"], np.arange(len(literals))
    has_two_sides = tests["op"] == EQ
    limits = np.where(has_two_sides, 0, tests["number"] + is_negated(literals))
    right = rest.forms(np.where(has_two_sides, operands[tests["stop"] - 1], FALSE))
    return rest.forms(operands[tests["start"]]) - right - rest.matrix(rows, 0 * rows, limits, len(rows))
