"""Finding a schedule's times, and the arcs ``after >= before + lag`` between them.

The times are the tasks' starts, the variables that inequalities put after or before a time, and the maxima of times.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from softcfn.compiler.reachability import adjacency, reached
from softcfn.engines.orders.inequalities import Inequalities
from softcfn.engines.orders.remainder import Forms, Remainder, constants, entries
from softcfn.gates.kinds import MAX, Flags, Floats, Ints
from softcfn.gates.nodes import edges_of

_ROUNDS = 4  # as from a start to its end, to their maximum, and to a variable for that


class Arcs(NamedTuple):
    """``scale * after >= scale * before + lag``, between gates. Gate 0 stands for the time 0."""

    before: Ints
    after: Ints
    scales: Floats
    lags: Forms
    is_choice: Flags  # it binds only if ``before`` comes first in the order

    def chosen(self, rows: Ints) -> "Arcs":
        return Arcs._make(part[rows] for part in self)


def _as_arcs(rest: Remainder, forms: Forms, is_time: Flags, dependent: Flags) -> tuple[Arcs, Flags]:
    """Each form as an arc, and whether it is one: it has no other gate among those ``dependent`` on the times."""
    count, (rows, gates, coefficients) = forms.shape[0], entries(forms)
    before, after, scales = np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count)
    falling = is_time[gates] & (coefficients < 0)
    after[rows[falling]], scales[rows[falling]] = gates[falling], -coefficients[falling]
    rising = is_time[gates] & (coefficients > 0) & (coefficients == scales[rows])
    before[rows[rising]] = gates[rising]
    is_arc = (after > 0) & (np.bincount(rows[dependent[gates]], minlength=count) == 1 + (before > 0))
    lags = sparse.csr_array(forms.multiply(~dependent))
    lags.eliminate_zeros()
    return Arcs(before, after, scales, lags, np.zeros(count, bool)), is_arc & (scales < 2**31)


def disjunctive_starts(rest: Remainder, rows: Inequalities, candidates: Flags) -> Flags:
    """The variables of rules such as ``(a + 3 <= b) | (b + 2 <= a)``."""
    choices = rows.chosen(np.flatnonzero(rows.is_choice))
    arcs, is_arc = _as_arcs(rest, choices.forms, candidates, candidates)
    is_start = np.zeros(len(candidates), bool)
    is_start[arcs.after[_are_opposite(arcs, is_arc, choices.rules)]] = True
    return is_start


def _are_opposite(arcs: Arcs, is_arc: Flags, rules: Ints) -> Flags:
    """For rows that come two to a rule: whether the two are arcs between the same times, in opposite directions."""
    one, other = rules.argsort(kind="stable").reshape(-1, 2).T
    opposite = np.zeros(len(rules), bool)
    is_mirrored = (arcs.before[one] == arcs.after[other]) & (arcs.after[one] == arcs.before[other])
    opposite[one] = opposite[other] = is_arc[one] & is_arc[other] & is_mirrored
    return opposite


def _maxima(rest: Remainder) -> tuple[Ints, Forms]:
    """For each operand of a maximum that is needed: the maximum, and the form ``operand - maximum``."""
    is_needed = reached(rest.down, rest.roots())
    maxima = np.flatnonzero(is_needed & (rest.gates["op"] == MAX) & rest.gates["integer"] & (rest.widths > 0))
    owners, edges = edges_of(rest.circuit, maxima)
    return maxima[owners], rest.forms(rest.circuit.edges["literal"][edges]) - rest.forms(2 * maxima[owners])


def _times(rest: Remainder, is_start: Flags, candidates: Flags, forms: Forms, maxima: Ints, operands: Forms) -> Flags:
    """The starts, and in rounds each maximum of times and each candidate that a row sets alone against a time."""
    is_time, count = is_start.copy(), forms.shape[0]
    (rows, gates, coefficients), (owners, read, slopes) = entries(forms), entries(operands)
    for _ in range(_ROUNDS):
        dependent, known = rest.depending_on(is_time), np.count_nonzero(is_time)
        is_read = dependent[read] & (read != maxima[owners])
        is_other = is_read & ~(is_time[read] & (slopes == 1) & (np.bincount(owners, is_read)[owners] == 1))
        is_pair = np.bincount(rows, (candidates | dependent)[gates], count) == 2
        is_opposed = -coefficients == np.bincount(rows, coefficients * is_time[gates], count)[rows]
        is_time[gates[is_pair[rows] & is_opposed & candidates[gates]]] = True
        is_time[np.setdiff1d(maxima[dependent[maxima]], maxima[owners[is_other]])] = True
        if np.count_nonzero(is_time) == known:
            break
    return is_time


def least_values(rest: Remainder, forms: Forms) -> Floats:
    rows, gates, coefficients = entries(forms)
    bounds = np.where(coefficients > 0, rest.gates["lower"][gates], rest.gates["upper"][gates])
    return constants(forms) + np.bincount(rows, coefficients * bounds, forms.shape[0])


def _without_cycles(rest: Remainder, arcs: Arcs, is_kept: Flags, preferences: list[Flags]) -> Flags:
    """Drop the arcs on cycles that lack the first preference, then those that lack the next, and so on."""
    for is_preferred in preferences:
        graph = adjacency(arcs.before[is_kept], arcs.after[is_kept], len(rest.gates))
        parts = connected_components(graph, connection="strong")[1]
        is_kept = is_kept & (is_preferred | (parts[arcs.before] != parts[arcs.after]))
    return is_kept


def take_precedences(
    rest: Remainder, rows: Inequalities, is_start: Flags, candidates: Flags
) -> tuple[Flags, Arcs, Flags]:
    """The times, their arcs, and the times that an equation defines. Rules that the arcs keep leave the remainder."""
    maxima, operands = _maxima(rest)
    is_time = _times(rest, is_start, candidates, rows.forms[np.flatnonzero(~rows.is_choice)], maxima, operands)
    while True:  # until each maximum among the times has arcs alone for operands
        dependent = rest.depending_on(is_time)
        arcs, is_arc = _as_arcs(rest, sparse.vstack([rows.forms, operands], "csr"), is_time, dependent)
        count = len(rows.rules)
        is_arc[count:] &= arcs.after[count:] == maxima
        if not is_time[misfits := maxima[~is_arc[count:]]].any():
            break
        is_time[misfits] = False
    is_operand = np.arange(len(is_arc)) >= count
    owners, gates, coefficients = entries(arcs.lags)
    has_slack = np.bincount(owners, candidates[gates] & (coefficients < 0), len(is_arc)) > 0  # which a push raises
    is_arc &= is_operand | rest.is_variable[arcs.after] & ~has_slack
    choices = np.flatnonzero(rows.is_choice)
    is_arc[choices] = _are_opposite(arcs.chosen(choices), is_arc[choices], rows.rules[choices])
    arcs.is_choice[choices] = True
    most = -least_values(rest, -arcs.lags)
    is_forward = (most > 0) | (most == 0) & ~is_start[arcs.after]
    preferences = [is_operand | is_forward, is_operand]
    is_kept = _without_cycles(rest, arcs, is_arc & ~arcs.is_choice, preferences) | is_arc & arcs.is_choice

    # ``end == start + length`` needs only its one arc, if nothing else holds the end back.
    least = least_values(rest, arcs.lags)
    is_alone = np.bincount(arcs.after[is_kept], minlength=len(is_time))[arcs.after] == 1
    is_reached = rest.gates["lower"][arcs.after] <= rest.gates["lower"][arcs.before] + least
    defines = (is_kept & is_alone & is_reached & (arcs.scales == 1) & ~is_start[arcs.after])[:count] & rows.is_equation
    is_defined = np.zeros(len(is_time), bool)
    is_defined[arcs.after[:count][defines]] = True
    taken = np.union1d(np.setdiff1d(rows.rules, rows.rules[~is_kept[:count]]), rows.rules[defines])
    rest.hard = np.setdiff1d(rest.hard, taken)
    return is_time, _without_implied(arcs.chosen(np.flatnonzero(is_kept)), len(is_time)), is_defined


def _without_implied(arcs: Arcs, gate_count: int) -> Arcs:
    """Of the arcs to the time that has most, such as a makespan, drop those that a path of two arcs implies."""
    is_plain = (np.bincount(entries(arcs.lags)[0], minlength=len(arcs.after)) == 0) & ~arcs.is_choice
    if not is_plain.any():
        return arcs
    lags, sink = np.ceil(constants(arcs.lags) / arcs.scales), np.bincount(arcs.after[is_plain]).argmax()
    is_direct, (direct, longer) = is_plain & (arcs.after == sink), np.full((2, gate_count), -np.inf)
    np.maximum.at(direct, arcs.before[is_direct], lags[is_direct])
    np.maximum.at(longer, arcs.before[is_plain], (lags + direct[arcs.after])[is_plain])
    return arcs.chosen(np.flatnonzero(~is_direct | (lags > longer[arcs.before])))
