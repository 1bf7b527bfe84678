"""Variables that the others determine, such as arrival times. They are computed, and not searched.

Each inequality that a variable can satisfy by rising becomes a *push*. A derived variable starts at its floor, and the
pushes raise it in an order in which each one's sources are final. Around a circuit, that order follows the tour.

Block 0 of the pushes runs last. Block ``1 + i`` runs when the tour is at city i, and block ``1 + n + n * i + j`` when
it goes on from there to j.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from softcfn.compiler.reachability import adjacency, reached_by_each, topological_order
from softcfn.engines.orders.inequalities import Inequalities
from softcfn.engines.orders.layout import OFF, PUSH
from softcfn.engines.orders.remainder import Remainder, constants, entries, greatest_by_row
from softcfn.gates.kinds import IS, SELECT, VAR, Flags, Floats, Ints, Records, gate_of
from softcfn.gates.nodes import edges_of


class Pushes(NamedTuple):
    records: Records
    blocks: Ints
    program: Ints
    sources: Ints  # the gates that they read, as literals that had better be small
    is_derived: Flags  # per gate
    is_defined: Flags  # derived by an equation
    direction: int
    city_times: Ints  # per city, a derived variable that belongs to it, such as its arrival; or 0


class Cities(NamedTuple):
    """Per gate: the city whose successor it is, or -1; and what to add to its value to get that successor."""

    owners: Ints
    offsets: Ints
    size: int


def derivable(rest: Remainder) -> Flags:
    """Numbers, and truth values that cost something, such as a flag for being late."""
    declared = rest.network.circuit.gates
    return rest.is_number & ((declared["upper"] - declared["lower"] > 1) | (rest.weights > 0))


def derive(
    rest: Remainder,
    rows: Inequalities,
    candidates: Flags,
    barred: Flags,
    dependent: Flags,
    cities: Cities | None = None,
) -> Pushes:
    """Take the rules that can be pushes out of the remainder.

    The ``barred`` candidates cannot be raised by a rule that has any of the ``dependent`` gates.
    """
    rows = rows.chosen(np.flatnonzero(~rows.is_choice))
    chosen, targets, slopes = _targets(rest, rows, _raisable(rest, candidates, cities), barred, dependent)
    rows, numbers = rows.chosen(chosen), np.arange(len(chosen))
    rest.hard = np.setdiff1d(rest.hard, rows.rules)
    is_equation = rows.is_equation & (np.bincount(rows.rules)[rows.rules] == 1)

    sources = rows.forms + rest.matrix(numbers, targets, slopes, len(numbers))
    sources.eliminate_zeros()
    is_select = rest.gates["op"][targets] == SELECT
    owners, edges = edges_of(rest.circuit, targets[is_select])
    raised = gate_of(rest.circuit.edges["literal"][edges])
    is_derived, is_defined = np.zeros((2, len(candidates)), bool)
    is_derived[targets] = is_derived[raised] = True
    is_defined[targets[is_equation]] = is_defined[raised[is_equation[is_select][owners]]] = True
    is_derived &= candidates

    reads = reached_by_each(sparse.csr_array(rest.down.multiply(~rest.is_time[:, None])), sources)
    raises = rest.matrix(numbers, targets, np.ones(len(numbers)), len(numbers)).astype(bool)
    blocks = np.zeros(len(numbers), np.int64) if cities is None else _blocks(rest, rows, reads, targets, cities)
    blocks, order = _in_order(rest, reads, targets, blocks, cities)
    records, program = _records(rest, rest.add_gates(rows.forms), reads + raises)
    records["target"], records["slope"], records["is_equation"] = targets, slopes, is_equation
    direction, city_times = 0, np.zeros(0 if cities is None else cities.size, np.int64)
    if cities is not None and (is_on_tour := blocks > 0).any():
        # ``time[i] >= time[before[i]] + 1`` follows a circuit of predecessors.
        direction = 1 if (is_select[order] | (blocks > cities.size))[is_on_tour].any() else -1
        readers, read, _ = entries((reads if direction > 0 else raises)[order[is_on_tour]])
        city_times[_city_of(blocks[is_on_tour], cities)[readers[is_derived[read]]]] = read[is_derived[read]]
    block_count = 1 if cities is None else 1 + cities.size * (1 + cities.size * (blocks > cities.size).any())
    _, gates, coefficients = entries(sources)
    return Pushes(
        records[order],
        blocks.searchsorted(np.arange(block_count + 1)),
        program,
        2 * gates + (coefficients < 0),
        is_derived,
        is_defined & is_derived,
        direction,
        city_times,
    )


def _raisable(rest: Remainder, candidates: Flags, cities: Cities | None) -> Flags:
    """The candidates, and each choice among them by a successor, as in ``time[successor[i]]``."""
    raisable, gates, operands = candidates.copy(), rest.gates, gate_of(rest.circuit.edges["literal"])
    if cities is not None:
        selects = np.flatnonzero(gates["op"] == SELECT)
        owners, edges = edges_of(rest.circuit, selects)
        is_index = edges == gates["start"][selects][owners]
        fits = candidates[operands[edges]] | (rest.widths[operands[edges]] == 0)
        fits[is_index] = cities.owners[operands[edges[is_index]]] >= 0
        raisable[selects] = np.bincount(owners[~fits], minlength=len(selects)) == 0
    return raisable


def _targets(
    rest: Remainder, rows: Inequalities, raisable: Flags, barred: Flags, dependent: Flags
) -> tuple[Ints, Ints, Floats]:
    """The rows that become pushes, the gate that each raises, and its slope. The widest gate of a row is taken."""
    count, (owners, gates, coefficients) = len(rows.rules), entries(rows.forms)
    is_late = np.bincount(owners[dependent[gates]], minlength=count) > 0
    options = np.flatnonzero(raisable[gates] & (coefficients < 0) & ~(barred[gates] & is_late[owners]))
    best = options[greatest_by_row(owners[options], rest.widths[gates[options]])]
    chosen, targets, slopes = owners[best], gates[best], -coefficients[best]

    # An equation is a push in both directions only between slacks, as in ``end + early - late == due``. Otherwise it
    # raises a choice, or a variable that stands alone on its side, or the later of two times.
    is_slack = np.bincount(gates, minlength=len(raisable))[targets] == 2
    is_slack &= np.bincount(rows.rules[chosen], is_slack)[rows.rules[chosen]] == 2
    middles = np.where(raisable, 0, rest.gates["lower"] + rest.widths / 2)
    middles[0] = 0
    lags = (rows.unguarded @ np.nan_to_num(middles) + constants(rows.unguarded))[chosen]
    rivals = np.bincount(owners[options], minlength=count)[chosen]
    ranks = np.lexsort((targets, lags, -rivals, rest.gates["op"][targets] == SELECT)).argsort()
    is_kept = is_slack & rows.is_equation[chosen]
    is_kept[greatest_by_row(rows.rules[chosen], ranks.astype(float))] = True
    return chosen[is_kept], targets[is_kept], slopes[is_kept]


def _blocks(rest: Remainder, rows: Inequalities, reads: sparse.csr_array, targets: Ints, cities: Cities) -> Ints:
    """The block of each push: that of a city if it reads one successor, and that of an arc if that is its guard."""
    gates, operands, count = rest.gates, gate_of(rest.circuit.edges["literal"]), len(targets)
    pushes, read, _ = entries(reads)
    is_successor = (cities.owners[read] >= 0) & (gates["op"][read] == VAR)
    pushes, read, blocks = pushes[is_successor], read[is_successor], np.zeros(count, np.int64)
    blocks[pushes] = (1 + cities.owners[read]) * (np.bincount(pushes, minlength=count)[pushes] == 1)
    is_select = gates["op"][targets] == SELECT
    blocks[is_select] = 1 + cities.owners[operands[gates["start"][targets[is_select]]]]

    pushes, guards, coefficients = entries(rows.forms)
    is_test = (coefficients == OFF) & (gates["op"][guards] == IS)
    pushes, guards = pushes[is_test], guards[is_test]
    subjects = operands[gates["start"][guards]]
    tails, heads = cities.owners[subjects], gates["number"][guards].astype(np.int64) + cities.offsets[subjects]
    is_arc = (tails >= 0) & (heads >= 0) & (heads < cities.size)
    blocks[pushes[is_arc]] = (1 + cities.size * (1 + tails) + heads)[is_arc]
    return blocks


def _city_of(blocks: Ints, cities: Cities) -> Ints:
    return np.where(blocks > cities.size, (blocks - 1) // cities.size - 1, blocks - 1)


def _in_order(
    rest: Remainder, reads: sparse.csr_array, targets: Ints, blocks: Ints, cities: Cities | None
) -> tuple[Ints, Ints]:
    """The blocks and the pushes, as they are listed. A push that feeds those of a city moves into that city's block."""
    count, loose, tied = len(targets), np.flatnonzero(blocks == 0), np.flatnonzero(blocks)
    feeds = sparse.csr_array(reads @ rest.matrix(loose, targets[loose], np.ones(len(loose)), count).T, dtype=bool)
    readers, writers = feeds.nonzero()
    ranks = topological_order(adjacency(writers, readers, count)).argsort() + count * (blocks > 0)
    pushes = np.arange(count)
    if cities is not None and len(tied):
        owners = _city_of(blocks[tied], cities)
        by_city = sparse.csr_array((np.ones(len(tied), bool), (owners, tied)), (cities.size, count))
        owners, feeding = reached_by_each(feeds, by_city @ feeds).nonzero()
        pushes = np.setdiff1d(pushes, feeding)
        blocks, pushes = np.append(blocks[pushes], 1 + owners), np.append(pushes, feeding)
    order = np.lexsort((ranks[pushes], blocks))
    return blocks[order], pushes[order]


def _records(rest: Remainder, excesses: Ints, cones: sparse.csr_array) -> tuple[Records, Ints]:
    """Each push computes the gates of its cone, and then its excess."""
    owners, gates, _ = entries(cones)
    is_computed = (rest.gates["op"][gates] != VAR) & ~rest.is_time[gates]
    owners, gates = np.append(owners[is_computed], np.arange(len(excesses))), np.append(gates[is_computed], excesses)
    order, records = np.lexsort((gates, owners)), np.zeros(len(excesses), PUSH)
    ends = owners[order].searchsorted(np.arange(len(excesses) + 1))
    records["first"], records["last"], records["excess"] = ends[:-1], ends[1:], excesses
    return records, gates[order]
