"""The variables that are searched beside the order, such as a task's machine, and the values that they may take."""

import numpy as np

from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.engines.orders import tuning
from softcfn.engines.orders.layout import DECISION
from softcfn.engines.orders.remainder import Remainder, constants, entries
from softcfn.gates.kinds import IS, Flags, Ints, Records, gate_of, is_negated, ranges


def take_decisions(rest: Remainder, is_free: Flags, is_computed: Flags) -> tuple[Records, Ints]:
    """The decisions and their options. The hard rules that every option keeps leave the remainder.

    The floors of the ``is_computed`` variables are decisions too, but no rule restricts these.
    """
    groups, members = _take_one_hot_groups(rest, is_free)
    is_single = is_free.copy()
    is_single[members] = False
    owners, values = _take_unary_rules(rest, is_single & (rest.widths < tuning.MOST_OPTIONS))
    variables, sizes = np.flatnonzero(is_single | is_computed), np.unique(groups, return_counts=True)[1]
    sizes = np.append(sizes, np.bincount(owners, minlength=len(is_free))[variables])
    decisions = np.zeros(len(sizes), DECISION)
    decisions["variable"][len(sizes) - len(variables) :] = variables
    decisions["first"], decisions["last"] = sizes.cumsum() - sizes, sizes.cumsum()
    return decisions, np.append(members, values)


def _take_one_hot_groups(rest: Remainder, is_free: Flags) -> tuple[Ints, Ints]:
    """The disjoint sets of truth values of which exactly one holds: each member's set, and the members."""
    literals = rest.hard[(rest.gates["op"][gate_of(rest.hard)] == IS) & ~is_negated(rest.hard)]
    tests = rest.gates[gate_of(literals)]
    sums = rest.forms(rest.circuit.edges["literal"][tests["start"]])
    rows, members, weights = entries(sums)
    fits = is_free[members] & (weights == 1) & (rest.gates["lower"][members] == 0) & (rest.widths[members] == 1)
    is_group = (np.bincount(rows[~fits], minlength=len(tests)) == 0) & (tests["number"] - constants(sums) == 1)
    is_shared = np.bincount(members, is_group[rows])[members] > 1
    is_group &= np.bincount(rows, ~is_shared, len(tests)) == np.bincount(rows, minlength=len(tests)).clip(1)
    rest.hard = np.setdiff1d(rest.hard, literals[is_group])
    return rows[is_group[rows]], members[is_group[rows]]


def _take_unary_rules(rest: Remainder, is_listed: Flags) -> tuple[Ints, Ints]:
    """The values that the hard rules on single variables allow: each value's variable, and the values."""
    variables, lower, sizes = np.flatnonzero(is_listed), rest.gates["lower"], rest.widths + 1
    places, values = ranges(lower[variables].astype(np.int64), sizes[variables].astype(np.int64))
    owners, is_allowed = variables[places], np.ones(len(values), bool)
    if len(variables) and len(rest.hard):
        scopes, counts = small_scopes(rest.circuit, 1)
        unary = rest.hard[(counts == 1)[gate_of(rest.hard)] & is_listed[scopes[gate_of(rest.hard), 0]]]
        if len(unary) and (tables := tabulate(rest.circuit, gate_of(unary))) is not None:
            rules, cells = ranges(owners.searchsorted(tables.scopes), np.diff(tables.starts))
            is_allowed[cells[tables.entries == is_negated(unary)[rules]]] = False
            rest.hard = np.setdiff1d(rest.hard, unary[np.isin(tables.scopes, owners[is_allowed])])
    return owners[is_allowed], values[is_allowed]


def first_floors(decisions: Records, options: Ints, lower: Ints, start: Ints | None, rng: np.random.Generator) -> Ints:
    """The first floors: for a decision its value in the start, or failing that any option; else the lower bounds."""
    wanted = lower if start is None else start
    values, listed = lower.copy(), decisions[decisions["first"] < decisions["last"]]
    values[decisions["variable"]] = wanted[decisions["variable"]]
    owners, _ = ranges(listed["first"], listed["last"] - listed["first"])
    variables = listed["variable"][owners]
    is_member = variables == 0
    is_wanted = wanted[np.where(is_member, options, variables)] == np.where(is_member, 1, options)
    chosen = np.lexsort((rng.random(len(owners)) - (is_wanted & (start is not None)), owners))[listed["first"]]
    values[options[is_member]] = 0
    values[np.where(is_member, options, variables)[chosen]] = np.where(is_member, 1, options)[chosen]
    return values
