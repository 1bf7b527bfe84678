"""What the hard rules say about single variables and about permutations, so that no move needs to break them."""

from typing import NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.hard_rules import all_different_counts
from softcfn.compiler.network import Network
from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.engines.local.backtracking import MOST_VALUES, AllDifferents, Backtracker
from softcfn.engines.local.layout import DOMAIN
from softcfn.engines.local.tuning import MOST_VALUES_PER_MEMBER, WIDEST_LISTED_DOMAIN
from softcfn.gates.kinds import IS, LE, SUM, VAR, Circuit, Flags, Ints, Records, gate_of, is_negated, ranges
from softcfn.gates.nodes import operands_of


class Tour(NamedTuple):
    """A hard circuit: the successor of position ``stops[i]`` is ``variables[i] + offset``. Any others are fixed."""

    variables: Ints
    stops: Ints
    offset: int
    size: int


class Domains(NamedTuple):
    """Indexed by variable gate, from 0, which is the constant."""

    records: Records
    allowed: Flags
    holder_count: int = 0
    permutations: tuple[int, ...] = ()  # the hard literals whose variables the moves keep distinct
    tours: tuple[Tour, ...] = ()
    crossing: AllDifferents | None = None  # all-different rules that share variables, over narrowed domains

    def sizes(self) -> Ints:
        """How many values each variable may take."""
        lower, upper, listed = self.records["lower"], self.records["upper"], self.records["holes"].nonzero()[0]
        sizes = upper - lower + 1
        if len(listed):
            counts, masks = np.concatenate([[0], self.allowed.cumsum()]), self.records["mask"][listed]
            sizes[listed] = counts[masks + upper[listed] + 1] - counts[masks + lower[listed]]
        return sizes

    def narrow(self, circuit: Circuit) -> Circuit:
        """The circuit with these bounds on its variables."""
        gates, count = circuit.gates.copy(), len(self.records)
        gates["lower"][:count], gates["upper"][:count] = self.records["lower"], self.records["upper"]
        return circuit._replace(gates=gates)


def _tour(circuit: Circuit, gate: int) -> Tour | None:
    """None unless each successor is a constant, or a variable of its own plus one common offset."""
    literals = operands_of(circuit, gate)
    operands = circuit.gates.take(gate_of(literals))
    stops = (operands["lower"] < operands["upper"]).nonzero()[0]
    if len(stops) < 2 or is_negated(literals[stops]).any():
        return None
    variables, operands, offset = gate_of(literals[stops]), operands[stops], 0
    if ((operands["op"] == SUM) & (operands["stop"] - operands["start"] == 1)).all():
        edges, offset = circuit.edges.take(operands["start"]), int(operands["number"][0])
        if (edges["weight"] != 1).any() or (operands["number"] != offset).any():
            return None
        variables = gate_of(edges["literal"])
    is_plain = (circuit.gates["op"][variables] == VAR).all() and len(np.unique(variables)) == len(variables)
    return Tour(variables, stops, offset, len(literals)) if is_plain else None


def _distinct_variables(network: Network, tours: dict[int, Tour]) -> tuple[Ints, Ints, Ints]:
    """The hard rules that keep plain variables distinct, tours first: their literals, sizes and variables."""
    gates, (literals, counts) = network.circuit.gates, all_different_counts(network)
    starts = gates["start"][counts]
    sizes = gates["stop"][counts] - starts
    operands = network.circuit.edges["literal"][ranges(starts, sizes)[1]]
    if tours:
        literals = np.append([*tours], literals)
        sizes = np.append([len(tour.variables) for tour in tours.values()], sizes)
        operands = np.concatenate([*(2 * tour.variables for tour in tours.values()), operands])
    is_other = (gates["op"][gate_of(operands)] != VAR) | is_negated(operands)
    plain = ~np.logical_or.reduceat(is_other, sizes.cumsum() - sizes)
    return literals[plain], sizes[plain], gate_of(operands[plain.repeat(sizes)])


def _apply_bounds(circuit: Circuit, literals: Ints, variables: Ints, domains: Records) -> Flags:
    """Narrow by the literals that just bound or fix a variable. Returns which those are."""
    gates, negated = circuit.gates.take(gate_of(literals)), is_negated(literals)
    is_variable = gates["op"] == VAR
    tested = (gates["op"] == LE) | (gates["op"] == IS) & ~negated
    tested[tested] = circuit.gates["op"][gate_of(circuit.edges["literal"][gates["start"][tested]])] == VAR
    limit = np.where(is_variable, ~negated, np.where(tested, gates["number"], 0) + negated).astype(np.int64)
    fixes = is_variable | tested & (gates["op"] == IS)
    below, above = fixes | tested & negated, fixes | tested & ~negated
    np.maximum.at(domains["lower"], variables[below], limit[below])
    np.minimum.at(domains["upper"], variables[above], limit[above])
    return is_variable | tested


def _apply_unary_rules(network: Network, domains: Records, members: Ints) -> Flags:
    """Narrow the bounds by the hard literals on one variable, and list the values that they allow.

    If anything is narrowed, the values of ``members`` are listed too, for propagation to work on.
    """
    circuit, lower, upper, nothing = network.circuit, domains["lower"], domains["upper"], np.zeros(0, bool)
    scopes, counts = small_scopes(circuit, 1)
    unary = network.hard[counts[gate_of(network.hard)] == 1]
    if not len(unary) and not (len(members) and (np.ptp(lower[members]) or np.ptp(upper[members]))):
        return nothing
    unary = unary[~_apply_bounds(circuit, unary, scopes[gate_of(unary), 0], domains)]
    if np.count_nonzero(lower > upper):
        return nothing
    unary = unary[(upper - lower < WIDEST_LISTED_DOMAIN)[scopes[gate_of(unary), 0]]]
    subjects = scopes[gate_of(unary), 0]
    tables = tabulate(Domains(domains, nothing).narrow(circuit), gate_of(unary)) if len(unary) else None
    domains["holes"][subjects] = tables is not None
    if len(members) and upper[members].max() - lower[members].min() < MOST_VALUES:
        domains["holes"][members] = True
    widths = (upper - lower + 1) * domains["holes"]
    domains["mask"] = widths.cumsum() - widths - lower
    allowed = np.ones(widths.sum(), bool)
    if tables is not None:
        rule, slots = ranges((domains["mask"] + lower)[subjects], widths[subjects])
        allowed[slots[tables.entries == is_negated(unary)[rule]]] = False
    return allowed


def _propagate(domains: Records, allowed: Flags, sizes: Ints, members: Ints) -> AllDifferents | None:
    """Remove the values that the all-different rules exclude, or all on a contradiction. Returns rules that cross."""
    lower, upper = domains["lower"], domains["upper"]
    if not len(members) or not domains["holes"][members].all():
        return None
    if upper[members].max() - lower[members].min() >= MOST_VALUES:
        return None
    variables, places = np.unique(members, return_inverse=True)
    base, masks = lower[variables].min(), np.zeros(len(variables), np.int64)
    owner, values = ranges(lower[variables], (upper - lower + 1)[variables])
    slots = domains["mask"][variables][owner] + values
    np.add.at(masks, owner, allowed[slots] << (values - base))
    rules = AllDifferents(variables, masks, base, sizes.astype(np.int64), places)
    narrowed = Backtracker(rules).narrowed() if masks.all() else None
    allowed[slots] = 0 if narrowed is None else narrowed.masks[owner] >> (values - base) & 1
    return narrowed if len(members) > len(variables) else None


def _tighten(domains: Records, allowed: Flags) -> bool:
    """Move the bounds to allowed values. Returns whether every variable has one."""
    lower, upper, listed = domains["lower"], domains["upper"], domains["holes"].nonzero()[0]
    if len(listed):
        masks, slots = domains["mask"][listed], np.concatenate([[-1], allowed.nonzero()[0], [len(allowed)]])
        lower[listed] = slots[slots.searchsorted(masks + lower[listed])] - masks
        upper[listed] = slots[slots.searchsorted(masks + upper[listed], "right") - 1] - masks
    return not np.count_nonzero(lower > upper)


def _choose_permutations(domains: Records, sizes: Ints, members: Ints, tour_count: int) -> tuple[list[int], int]:
    """Put variables into groups that do not overlap. Returns the rules chosen, and the room their values need.

    Tours come first, then rules that need all their values, then large ones.
    """
    if not len(sizes):
        return [], 0
    starts, group, holder = sizes.cumsum() - sizes, domains["group"], domains["holder"]
    least = np.minimum.reduceat(domains["lower"][members], starts)
    widths = np.maximum.reduceat(domains["upper"][members], starts) - least + 1
    chosen: list[int] = []
    room, ungrouped = 0, len(domains) - 1
    for rule in np.lexsort((-sizes, widths > sizes, np.arange(len(sizes)) >= tour_count)).tolist():
        variables = members[starts[rule] : starts[rule] + sizes[rule]]
        if widths[rule] > MOST_VALUES_PER_MEMBER * len(variables) or np.count_nonzero(group[variables]):
            continue
        if len(set(variables.tolist())) == len(variables):
            if len(chosen) % 1024 == 1023:
                checkpoint()
            group[variables], holder[variables] = rule + 1, room - least[rule]
            chosen.append(rule)
            room, ungrouped = room + widths[rule], ungrouped - len(variables)
            if not ungrouped:
                break
    return chosen, room


def declared_domains(network: Network) -> Domains:
    domains = np.zeros(1 + network.variable_count, DOMAIN)
    domains["lower"][1:], domains["upper"][1:] = network.lower, network.upper
    return Domains(domains, np.zeros(0, bool))


def narrowed_domains(network: Network, circuits: list[int]) -> Domains:
    """The declared domains, narrowed by the hard rules unless these contradict. ``circuits`` are hard gates."""
    declared = declared_domains(network)
    if not len(network.hard):
        return declared
    domains, tours = declared.records, {}
    for gate in circuits:
        if (tour := _tour(network.circuit, gate)) is not None:
            tours[2 * gate] = tour
            domains["lower"][tour.variables] = np.maximum(domains["lower"][tour.variables], -tour.offset)
            domains["upper"][tour.variables] = np.minimum(domains["upper"][tour.variables], tour.size - 1 - tour.offset)
    literals, sizes, members = _distinct_variables(network, tours)
    allowed = _apply_unary_rules(network, domains, members)
    crossing = _propagate(domains, allowed, sizes, members)
    if not _tighten(domains, allowed):
        return declared_domains(network)
    chosen, room = _choose_permutations(domains, sizes, members, len(tours))
    return Domains(domains, allowed, room, tuple(literals[chosen].tolist()), tuple(tours.values()), crossing)
