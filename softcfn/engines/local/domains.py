"""What the hard rules say about single variables and about permutations, so that no move needs to break them."""

from typing import NamedTuple

import numpy as np

from softcfn.circuit.evaluate import gate_value
from softcfn.circuit.gates import CALL, DISTINCT, IS, LE, VAR, Circuit, Flags, Floats, Ints, Records, ranges
from softcfn.engines.local.layout import DOMAIN
from softcfn.engines.local.native import pointers
from softcfn.jit import inner_kernel, lean_kernel

_WIDEST_LISTED = 1024
_SPARE_VALUES = 2  # a permutation has at most this many values per member
_SEVERAL = -1


class Domains(NamedTuple):
    """Indexed by the search's variables, from 0, which is the constant."""

    records: Records
    allowed: Flags
    holder_count: int
    permutations: Ints  # their DISTINCT gates


class _Scope(NamedTuple):
    gates: Records
    edges: Records
    hard: Ints
    variables: Ints  # per gate: the one variable that it depends on, 0, or _SEVERAL
    wanted: Flags


class _Cells(NamedTuple):
    domains: Records
    allowed: Flags
    starts: Ints  # all-different rule i has the variables members[starts[i]:starts[i + 1]]
    members: Ints
    takers: Ints


@lean_kernel
def _mark_unary(arrays: _Scope) -> None:
    """Mark the hard literals that depend on one variable, and the gates that they need."""
    scope, count = pointers(arrays), 0
    for index in range(len(arrays.gates)):
        gate = scope.gates[index]
        count += gate.op == VAR
        own = count if gate.op == VAR else _SEVERAL if gate.op == CALL else 0
        for edge in range(gate.start, gate.stop):
            other = scope.variables[scope.edges[edge].literal >> 1]
            own = own if other == 0 else other if own == 0 or own == other else _SEVERAL  # noqa: SIM109
        scope.variables[index] = own
    for place in range(len(arrays.hard)):
        scope.wanted[scope.hard[place] >> 1] = scope.variables[scope.hard[place] >> 1] > 0
    for index in range(len(arrays.gates) - 1, 0, -1):
        for edge in range(scope.gates[index].start, scope.gates[index].stop if scope.wanted[index] else 0):
            scope.wanted[scope.edges[edge].literal >> 1] = True


@lean_kernel
def _evaluate_gates(gates: Records, edges: Records, tables: Floats, chosen: Ints, values: Floats) -> None:
    for place in range(len(chosen)):
        values[chosen[place]] = gate_value(gates, edges, tables, values, chosen[place])


@inner_kernel
def _tighten(cells: _Cells, variable: int) -> bool:
    """Move a variable's bounds to allowed values. Returns whether it has any."""
    domain = cells.domains[variable]
    while domain.lower <= domain.upper and not cells.allowed[domain.mask + domain.lower]:
        domain.lower += 1
    while domain.lower < domain.upper and not cells.allowed[domain.mask + domain.upper]:
        domain.upper -= 1
    return domain.lower <= domain.upper


@inner_kernel
def _sift_rule(cells: _Cells, first: int, last: int) -> int:
    """A fixed value is no one else's, and if no value is spare, one with a single taker is that taker's.

    Returns the number of changes, or -1 on a contradiction.
    """
    changes, least, most = 0, 2**60, -(2**60)
    for place in range(first, last):
        fixed = cells.domains[cells.members[place]]
        least, most = min(least, fixed.lower), max(most, fixed.upper)
        for other in range(first, last if fixed.lower == fixed.upper else first):
            domain = cells.domains[cells.members[other]]
            if other != place and domain.lower <= fixed.lower <= domain.upper:
                changes += cells.allowed[domain.mask + fixed.lower]
                cells.allowed[domain.mask + fixed.lower] = False
                if not _tighten(cells, cells.members[other]):
                    return -1
    if changes or most - least + 1 != last - first:
        return changes
    for value in range(last - first):
        cells.takers[value] = 0
    for place in range(first, last):
        domain = cells.domains[cells.members[place]]
        for value in range(domain.lower, domain.upper + 1):
            if cells.allowed[domain.mask + value]:
                cells.takers[value - least] = _SEVERAL if cells.takers[value - least] else cells.members[place]
    for value in range(least, most + 1):
        domain = cells.domains[max(cells.takers[value - least], 0)]
        if domain.lower < domain.upper:
            domain.lower, domain.upper, changes = value, value, changes + 1
    return changes


@lean_kernel
def _sift(arrays: _Cells) -> bool:
    """Narrow the listed domains to a fixed point. Returns whether every variable keeps a value."""
    cells, changes = pointers(arrays), 1
    for variable in range(len(arrays.domains)):
        if cells.domains[variable].holes and not _tighten(cells, variable):
            return False
    while changes:
        changes = 0
        for rule in range(len(arrays.starts) - 1):
            own = _sift_rule(cells, cells.starts[rule], cells.starts[rule + 1])
            if own < 0:
                return False
            changes += own
    return True


def _all_different(circuit: Circuit, hard: Ints) -> tuple[Ints, Ints, Ints]:
    """The DISTINCT gates over plain variables that must be at their greatest; their sizes, and their operands."""
    gates, edges = circuit.gates, circuit.edges
    op = gates["op"][hard >> 1]
    hard = hard[(op == IS) & (hard & 1 == 0) | (op == LE) & (hard & 1 == 1)]
    counts = edges["literal"][gates["start"][hard >> 1]] >> 1
    sizes = gates["stop"][counts] - gates["start"][counts]
    full = (gates["op"][counts] == DISTINCT) & (gates["number"][hard >> 1] + (hard & 1) == sizes)
    counts, sizes = counts[full], sizes[full]
    owner, positions = ranges(gates["start"][counts], sizes)
    literals = edges["literal"][positions]
    plain = np.bincount(owner, (gates["op"][literals >> 1] != VAR) | (literals & 1), len(counts)) == 0
    return counts[plain], sizes[plain], literals[plain[owner]] >> 1


def _apply_bounds(circuit: Circuit, literals: Ints, variables: Ints, domains: Records) -> Flags:
    """Narrow by the literals that just bound or fix a variable. Returns which those are."""
    own, negated = circuit.gates.take(literals >> 1), literals & 1 == 1
    is_variable = own["op"] == VAR
    tested = (own["op"] == LE) | (own["op"] == IS) & ~negated
    tested[tested] = circuit.gates["op"][circuit.edges["literal"][own["start"][tested]] >> 1] == VAR
    limit = np.where(is_variable, ~negated, np.where(tested, own["number"], 0) + negated).astype(np.int64)
    fixes = is_variable | tested & (own["op"] == IS)
    below, above = fixes | tested & negated, fixes | tested & ~negated
    np.maximum.at(domains["lower"], variables[below], limit[below])
    np.minimum.at(domains["upper"], variables[above], limit[above])
    return is_variable | tested


def _narrow(circuit: Circuit, hard: Ints, domains: Records, sizes: Ints, members: Ints) -> Flags | None:
    """Narrow the domains and list the allowed values; None if some variable is left without one."""
    gates, edges, tables, _ = circuit
    scope = _Scope(gates, edges, hard, np.zeros(len(gates), np.int64), np.zeros(len(gates), bool))
    _mark_unary(scope)
    unary = hard[scope.variables[hard >> 1] > 0]
    if not len(unary) and not np.count_nonzero((domains["lower"] == domains["upper"])[members]):
        return np.zeros(0, bool)
    unary = unary[~_apply_bounds(circuit, unary, scope.variables[unary >> 1], domains)]
    lower, upper = domains["lower"], domains["upper"]
    if np.count_nonzero(lower > upper):
        return None
    narrow = upper - lower < _WIDEST_LISTED
    unary = unary[narrow[scope.variables[unary >> 1]]]
    owner, subjects = np.repeat(np.arange(len(sizes)), sizes), scope.variables[unary >> 1]
    sifted = np.bincount(owner, ~narrow[members], len(sizes)) == 0
    members, sizes = members[sifted[owner]], sizes[sifted].astype(np.int64)
    domains["holes"][members] = domains["holes"][subjects] = True
    widths = (upper - lower + 1) * domains["holes"]
    domains["mask"] = widths.cumsum() - widths - lower
    allowed, values, is_variable = np.ones(widths.sum(), bool), np.zeros(len(gates)), gates["op"] == VAR
    chosen, variable_gates = (scope.wanted & ~is_variable).nonzero()[0], is_variable.nonzero()[0]
    for step in range(widths[subjects].max(initial=0)):
        values[variable_gates] = tried = np.minimum(lower + step, upper)[1:]
        _evaluate_gates(gates, edges, tables, chosen, values)
        refused = subjects[values[unary >> 1] == unary & 1]
        allowed[domains["mask"][refused] + tried[refused - 1]] = False
    starts = np.concatenate([[0], sizes.cumsum()])
    return allowed if _sift(_Cells(domains, allowed, starts, members, np.zeros(len(members), np.int64))) else None


def _choose_permutations(domains: Records, sizes: Ints, members: Ints) -> tuple[list[int], int]:
    """Put variables into groups that do not overlap. Returns the rules chosen, and the room their values need."""
    if not len(sizes):
        return [], 0
    starts, group, holder = sizes.cumsum() - sizes, domains["group"], domains["holder"]
    least = np.minimum.reduceat(domains["lower"][members], starts)
    widths = np.maximum.reduceat(domains["upper"][members], starts) - least + 1
    chosen, room = [], 0
    for rule in np.lexsort((-sizes, widths > sizes)).tolist():
        own = members[starts[rule] : starts[rule] + sizes[rule]]
        if widths[rule] <= _SPARE_VALUES * len(own) and not np.count_nonzero(group[own]):
            group[own] = rule + 1
            if np.count_nonzero(np.diff(own) <= 0) and len(np.unique(own)) < len(own):
                group[own] = 0
                continue
            holder[own] = room - least[rule]
            chosen.append(rule)
            room += widths[rule]
    return chosen, room


def find_domains(circuit: Circuit, hard: Ints) -> Domains:
    """The declared domains, narrowed by the literals ``hard`` unless these contradict each other."""
    gates = circuit.gates
    is_variable = gates["op"] == VAR
    domains = np.zeros(1 + np.count_nonzero(is_variable), DOMAIN)
    domains["lower"][1:], domains["upper"][1:] = gates["lower"][is_variable], gates["upper"][is_variable]
    if not len(hard):
        return Domains(domains, np.zeros(0, bool), 0, hard)
    counts, sizes, members = _all_different(circuit, hard)
    members = is_variable.cumsum()[members]
    allowed = _narrow(circuit, hard, domains, sizes, members)
    if allowed is None:
        return find_domains(circuit, hard[:0])
    chosen, room = _choose_permutations(domains, sizes, members)
    return Domains(domains, allowed, room, counts[chosen])
