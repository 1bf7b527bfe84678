"""What the hard rules say about single variables and about permutations, so that no move needs to break them."""

from typing import NamedTuple

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.engines.local.completion import WIDEST, Completion, Puzzle
from softcfn.engines.local.layout import DOMAIN
from softcfn.gates.evaluate import gate_value
from softcfn.gates.kinds import CALL, DISTINCT, IS, LE, VAR, Circuit, Flags, Floats, Ints, Records, ranges

_WIDEST_LISTED = 1024
_SPARE_VALUES = 2  # a permutation has at most this many values per member
_SEVERAL = -1


class Domains(NamedTuple):
    """Indexed by the search's variables, from 0, which is the constant."""

    records: Records
    allowed: Flags
    holder_count: int
    permutations: Ints  # their DISTINCT gates
    puzzle: Puzzle | None = None  # all-different rules that cross, over narrowed domains

    def sizes(self) -> Ints:
        """How many values each variable may take."""
        lower, upper, listed = self.records["lower"], self.records["upper"], self.records["holes"].nonzero()[0]
        sizes = upper - lower + 1
        if len(listed):
            counts, masks = np.concatenate([[0], self.allowed.cumsum()]), self.records["mask"][listed]
            sizes[listed] = counts[masks + upper[listed] + 1] - counts[masks + lower[listed]]
        return sizes


class _Scope(NamedTuple):
    gates: Records
    edges: Records
    hard: Ints
    variables: Ints  # per gate: the one variable that it depends on, 0, or _SEVERAL
    wanted: Flags


@lean_kernel
def _mark_unary(scope: _Scope) -> None:
    """Mark the hard literals that depend on one variable, and the gates that they need."""
    count = 0
    for index in range(len(scope.gates)):
        gate = scope.gates[index]
        count += gate.op == VAR
        own = count if gate.op == VAR else _SEVERAL if gate.op == CALL else 0
        for edge in range(gate.start, gate.stop):
            other = scope.variables[scope.edges[edge].literal >> 1]
            own = own if other == 0 else other if own == 0 or own == other else _SEVERAL
        scope.variables[index] = own
    for place in range(len(scope.hard)):
        scope.wanted[scope.hard[place] >> 1] = scope.variables[scope.hard[place] >> 1] > 0
    for index in range(len(scope.gates) - 1, 0, -1):
        for edge in range(scope.gates[index].start, scope.gates[index].stop if scope.wanted[index] else 0):
            scope.wanted[scope.edges[edge].literal >> 1] = True


@lean_kernel
def _evaluate_gates(gates: Records, edges: Records, tables: Floats, chosen: Ints, values: Floats) -> None:
    for place in range(len(chosen)):
        values[chosen[place]] = gate_value(gates, edges, tables, values, chosen[place])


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


def _narrow(circuit: Circuit, hard: Ints, domains: Records, members: Ints) -> Flags:
    """Narrow the bounds by the hard literals on one variable, and list the values that they allow.

    If anything is narrowed, the values of ``members`` are listed too.
    """
    gates, edges, tables, _ = circuit
    scope = _Scope(gates, edges, hard, np.zeros(len(gates), np.int64), np.zeros(len(gates), bool))
    _mark_unary(scope)
    unary, lower, upper = hard[scope.variables[hard >> 1] > 0], domains["lower"], domains["upper"]
    if not len(unary) and not (len(members) and (np.ptp(lower[members]) or np.ptp(upper[members]))):
        return np.zeros(0, bool)
    unary = unary[~_apply_bounds(circuit, unary, scope.variables[unary >> 1], domains)]
    if np.count_nonzero(lower > upper):
        return np.zeros(0, bool)
    narrow = upper - lower < _WIDEST_LISTED
    unary = unary[narrow[scope.variables[unary >> 1]]]
    subjects = scope.variables[unary >> 1]
    domains["holes"][subjects] = True
    if len(members) and upper[members].max() - lower[members].min() < WIDEST:
        domains["holes"][members] = True
    widths = (upper - lower + 1) * domains["holes"]
    domains["mask"] = widths.cumsum() - widths - lower
    allowed, values, is_variable = np.ones(widths.sum(), bool), np.zeros(len(gates)), gates["op"] == VAR
    chosen, variable_gates = (scope.wanted & ~is_variable).nonzero()[0], is_variable.nonzero()[0]
    for step in range(widths[subjects].max(initial=0)):
        values[variable_gates] = tried = np.minimum(lower + step, upper)[1:]
        _evaluate_gates(gates, edges, tables, chosen, values)
        refused = subjects[values[unary >> 1] == unary & 1]
        allowed[domains["mask"][refused] + tried[refused - 1]] = False
    return allowed


def _sift(domains: Records, allowed: Flags, sizes: Ints, members: Ints) -> Puzzle | None:
    """Strike out the values that the all-different rules exclude, all of them on a contradiction."""
    lower, upper = domains["lower"], domains["upper"]
    if not len(members) or not domains["holes"][members].all() or upper[members].max() - lower[members].min() >= WIDEST:
        return None
    variables, places = np.unique(members, return_inverse=True)
    base, masks = lower[variables].min(), np.zeros(len(variables), np.int64)
    owner, values = ranges(lower[variables], (upper - lower + 1)[variables])
    slots = domains["mask"][variables][owner] + values
    np.add.at(masks, owner, allowed[slots] << (values - base))
    puzzle = (
        Completion(Puzzle(variables, masks, base, sizes.astype(np.int64), places)).narrowed() if masks.all() else None
    )
    allowed[slots] = 0 if puzzle is None else puzzle.masks[owner] >> (values - base) & 1
    return puzzle if len(members) > len(variables) else None


def _tighten(domains: Records, allowed: Flags) -> bool:
    """Move the bounds to allowed values. Returns whether every variable has one."""
    lower, upper, listed = domains["lower"], domains["upper"], domains["holes"].nonzero()[0]
    if len(listed):
        masks, slots = domains["mask"][listed], np.concatenate([[-1], allowed.nonzero()[0], [len(allowed)]])
        lower[listed] = slots[slots.searchsorted(masks + lower[listed])] - masks
        upper[listed] = slots[slots.searchsorted(masks + upper[listed], "right") - 1] - masks
    return not np.count_nonzero(lower > upper)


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
            if len(set(own.tolist())) < len(own):
                group[own] = 0
                continue
            holder[own] = room - least[rule]
            chosen.append(rule)
            room += widths[rule]
            if np.count_nonzero(group) == len(group) - 1:
                break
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
    allowed = _narrow(circuit, hard, domains, members)
    puzzle = _sift(domains, allowed, sizes, members)
    if not _tighten(domains, allowed):
        return find_domains(circuit, hard[:0])
    chosen, room = _choose_permutations(domains, sizes, members)
    return Domains(domains, allowed, room, counts[chosen], puzzle)
