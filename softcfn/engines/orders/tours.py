"""A network as a tour: a circuit of successors, or a permutation whose neighbours are priced in pairs.

The terms and hard rules that depend on a single arc are gathered in one matrix of costs.
"""

from collections.abc import Callable

import numpy as np

from softcfn.compiler.hard_rules import all_different_counts
from softcfn.compiler.reachability import reached
from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.engines.orders import tuning
from softcfn.engines.orders.derived import Cities, derivable, derive
from softcfn.engines.orders.inequalities import inequalities
from softcfn.engines.orders.layout import SLOT, Evaluation, Tour
from softcfn.engines.orders.remainder import Remainder, constants, entries
from softcfn.engines.orders.scoring import evaluation, work
from softcfn.engines.orders.tour_moves import anneal_tour
from softcfn.gates.kinds import IS, SUM, TABLE, VAR, Flags, Floats, Ints, Records, gate_of, is_negated, ranges
from softcfn.gates.nodes import operands_of

_MOST_CELLS = 2**25  # of the tables of single arcs


class _ArcTerms:
    """The remainder's terms and hard rules in one list. A rule is a term that counts 1 where it is broken."""

    def __init__(self, rest: Remainder) -> None:
        costed = np.flatnonzero(rest.weights)
        self.rest, self.gates = rest, np.append(gate_of(rest.hard), costed)
        self.is_hard = np.arange(len(self.gates)) < len(rest.hard)
        self.weights = np.append(np.where(is_negated(rest.hard), 1.0, -1.0), rest.weights[costed])
        self.constants = np.append(~is_negated(rest.hard), np.zeros(len(costed)))
        self.is_taken = np.zeros(len(self.gates), bool)

    def take_unary(self, variables: Ints, lowest: Ints, count: int) -> Floats:
        """The cost and the broken rules of each variable at ``count`` values from its ``lowest`` on, as two layers."""
        rest, layers = self.rest, np.zeros((2, len(variables), count))
        gates, row_of = rest.gates.copy(), np.full(len(rest.gates), -1)
        gates["op"][(gates["op"] == VAR) & ~rest.is_variable] = SUM
        scopes, sizes = small_scopes(rest.circuit._replace(gates=gates), 1)
        row_of[variables[variables > 0]] = np.flatnonzero(variables)
        subjects = np.where(sizes[self.gates] == 1, scopes[self.gates, 0], 0)
        rows, layer = row_of[subjects], self.is_hard.astype(np.int64)

        is_test = (rows >= 0) & (gates["op"][self.gates] == IS)
        is_test[is_test] = (
            gate_of(rest.circuit.edges["literal"][gates["start"][self.gates[is_test]]]) == subjects[is_test]
        )
        tests, others = np.flatnonzero(is_test), np.flatnonzero((rows >= 0) & ~is_test)
        terms, values, amounts = tests, gates["number"][self.gates[tests]].astype(np.int64), self.weights[tests]
        self.is_taken[tests] = True
        if len(others) and (tables := tabulate(rest.circuit, self.gates[others], _MOST_CELLS)) is not None:
            owners, listed = ranges(gates["lower"][subjects[others]].astype(np.int64), np.diff(tables.starts))
            terms, values = np.append(terms, others[owners]), np.append(values, listed)
            amounts, self.is_taken[others] = np.append(amounts, self.weights[others][owners] * tables.entries), True
        columns = values - lowest[rows[terms]]
        cells, is_inside = (layer * len(variables) + rows)[terms] * count + columns, (columns >= 0) & (columns < count)
        layers += np.bincount(cells[is_inside], amounts[is_inside], layers.size).reshape(layers.shape)
        is_unary = self.is_taken & (rows >= 0)
        layers[1] += np.bincount(rows[is_unary], self.constants[is_unary], len(variables))[:, None]
        return layers

    def take_neighbours(self, variables: Ints, values: Ints) -> Floats:
        """As two layers, the tables that every two neighbours in a permutation are looked up in alike."""
        rest, layers = self.rest, np.zeros((2, len(values), len(values)))
        is_lookup, places, strides = _lookups(rest, self.gates, variables)
        is_next = places[:, 1] == places[:, 0] + 1
        terms, places, strides = np.flatnonzero(is_lookup)[is_next], places[is_next, 0], strides[is_next]
        offsets = rest.gates["number"][self.gates[terms]]
        keys = np.column_stack([offsets, strides, self.weights[terms], self.constants[terms], self.is_hard[terms]])
        kinds, kind_of, counts = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
        for kind in np.flatnonzero(counts == len(variables) - 1):
            offset, first, second, weight, constant, is_hard = kinds[kind]
            cells = int(offset) + int(first) * values[:, None] + int(second) * values
            layers[int(is_hard)] += constant + weight * rest.circuit.tables.take(cells, mode="clip")
            self.is_taken[terms[kind_of == kind]] = True
        return layers

    def finish(self, layers: Floats) -> Floats:
        """Drop what was taken from the remainder. Returns the costs, where a broken rule outweighs all else."""
        rest, (costs, broken) = self.rest, layers
        rest.hard = rest.hard[~self.is_taken[self.is_hard]]
        rest.weights[self.gates[self.is_taken & ~self.is_hard]] = 0
        spread = len(costs) * np.ptp(costs) + np.abs(rest.weights) @ np.where(rest.weights, rest.widths, 0)
        return costs - costs.min() + (spread or 1.0) * broken


def _lookups(rest: Remainder, gates: Ints, variables: Ints) -> tuple[Flags, Ints, Floats]:
    """Which gates look up a table by two of the variables, and for those the two places, rising, and their strides."""
    records, place_of = rest.gates[gates], np.full(len(rest.gates), -1)
    place_of[variables] = np.arange(len(variables))
    is_lookup = (records["op"] == TABLE) & (records["stop"] - records["start"] == 2)
    edges = rest.circuit.edges[records["start"][is_lookup][:, None] + [0, 1]]
    places = place_of[gate_of(edges["literal"])]
    is_lookup[is_lookup] = is_inside = (places >= 0).all(1)
    order = places[is_inside].argsort(1)
    return is_lookup, np.sort(places[is_inside]), np.take_along_axis(edges["weight"][is_inside], order, 1)


def _drop_all_different(rest: Remainder, variables: Ints) -> None:
    for literal, count in zip(*all_different_counts(rest.network), strict=True):
        if np.isin(operands_of(rest.circuit, count), 2 * variables).all():
            rest.hard = rest.hard[rest.hard != literal]


def as_circuit(rest: Remainder, node: int) -> "TourModel | None":
    """None unless each successor is a constant, or a variable of its own plus a constant."""
    successors = rest.forms(operands_of(rest.circuit, node))
    count, (cities, variables, scales) = successors.shape[0], entries(successors)
    is_distinct = len(np.unique(cities)) == len(np.unique(variables)) == len(variables)
    if (
        len(variables) < tuning.FEWEST_CITIES
        or not is_distinct
        or not (rest.is_variable[variables] & (scales == 1)).all()
    ):
        return None
    slots = np.zeros(count, SLOT)
    slots["variable"][cities], slots["offset"] = variables, constants(successors)
    rest.take(np.array([node]))
    _drop_all_different(rest, variables)
    terms = _ArcTerms(rest)
    layers = terms.take_unary(slots["variable"], -slots["offset"], count)
    bounds, values = rest.gates[slots["variable"]][:, None], np.arange(count) - slots["offset"][:, None]
    layers[1] += (values < bounds["lower"]) | (values > bounds["upper"])
    costs = terms.finish(layers)

    # A gate that only adds a constant to a successor, as an index may, stands for that successor.
    owners, offsets = np.full(len(rest.gates), -1), np.zeros(len(rest.gates), np.int64)
    owners[variables], offsets[variables] = cities, slots["offset"][cities]
    gates = rest.gates
    shifts = np.flatnonzero((gates["op"] == SUM) & (gates["stop"] - gates["start"] == 1))
    shifts = shifts[rest.circuit.edges["weight"][gates["start"][shifts]] == 1]
    shifted = gate_of(rest.circuit.edges["literal"][gates["start"][shifts]])
    shifts, shifted = shifts[owners[shifted] >= 0], shifted[owners[shifted] >= 0]
    owners[shifts], offsets[shifts] = owners[shifted], offsets[shifted] - gates["number"][shifts]
    return TourModel(rest, costs, slots, np.arange(count), Cities(owners, offsets, count))


def as_permutation(rest: Remainder, members: Ints) -> "TourModel | None":
    """The free places of a permutation as a tour, whose city 0 stands for all that comes before and after them.

    None unless its neighbours are looked up in pairs or it determines other variables, as moves of stretches then pay.
    """
    gates, members = rest.gates, np.sort(members)
    variables = members[rest.is_variable[members]]
    least, most = int(gates["lower"][members].min()), int(gates["upper"][members].max())
    values = np.setdiff1d(np.arange(least, most + 1), gates["lower"][np.setdiff1d(members, variables)]).astype(np.int64)
    if not tuning.FEWEST_CITIES <= len(variables) == len(values) or most - least + 1 != len(members):
        return None
    _drop_all_different(rest, members)
    gaps = np.diff(_lookups(rest, np.flatnonzero(reached(rest.down, rest.roots())), variables)[1])[:, 0]
    is_path = np.count_nonzero(gaps == 1) >= max(len(variables) - 1, 2 * int((gaps > 1).sum()))
    if not is_path and np.count_nonzero(derivable(rest)) < 2 * len(variables):
        return None
    terms, layers = _ArcTerms(rest), np.zeros((2, len(values) + 1, len(values) + 1))
    layers[:, 1:, 1:] = terms.take_neighbours(variables, values)
    if (layers != 0).any() and _is_cycle(terms, variables, values, layers[:, 1:, 1:]):
        slots = np.zeros(len(values), SLOT)
        slots["variable"], first = variables, variables[0]
        gates["lower"][first] = gates["upper"][first] = values[0]  # every rotation costs the same
        return TourModel(rest, terms.finish(layers[:, 1:, 1:]), slots, values, None)
    ends = terms.take_unary(variables[[0, -1]], np.full(2, least), most - least + 1)[:, :, values - least]
    layers[:, 0, 1:], layers[:, 1:, 0] = ends[:, 0], ends[:, 1]
    slots = np.zeros(len(values) + 1, SLOT)
    slots["variable"][1:] = variables
    model = TourModel(rest, terms.finish(layers), slots, np.append(least - 1, values), None)
    return model if is_path or len(model.evaluation.pushes) >= len(variables) - 1 else None


def _is_cycle(terms: _ArcTerms, variables: Ints, values: Ints, layers: Floats) -> bool:
    """Whether all that is left prices the arc from the last place to the first like the others. If so it is taken."""
    gates, was_taken = terms.rest.gates[variables], terms.is_taken.copy()
    is_alike = (terms.take_neighbours(variables[[-1, 0]], values) == layers).all()
    if is_alike and terms.is_taken.all() and (gates["upper"] - gates["lower"] == len(values) - 1).all():
        return True
    terms.is_taken = was_taken
    return False


class TourModel:
    """``labels`` are the values that stand for the cities in a permutation, and ``cities`` is None for one."""

    def __init__(self, rest: Remainder, costs: Floats, slots: Records, labels: Ints, cities: Cities | None) -> None:
        count, ordered = len(costs), np.zeros(len(rest.gates), bool)
        ordered[slots["variable"]] = True
        candidates, nothing = derivable(rest) & ~ordered, np.zeros_like(ordered)
        pushes = derive(rest, inequalities(rest, candidates), candidates, nothing, nothing, cities)
        self.evaluation = e = evaluation(rest, pushes, ordered, nothing, rest.hard[:0])
        bounds = rest.gates[slots["variable"][1:]]
        has_room = cities is not None or ((bounds["lower"] <= labels[1]) & (bounds["upper"] >= labels[-1])).all()
        is_plain = bool(has_room and not len(e.terms) + len(e.hard) + len(e.pushes) + len(e.decisions))
        apart, width = np.where(np.eye(count, dtype=bool), np.inf, costs), min(tuning.NEIGHBOURS, count - 1)
        nearest = apart.argpartition(width - 1, axis=1)[:, :width]
        nearest = np.take_along_axis(nearest, np.take_along_axis(apart, nearest, 1).argsort(1), 1)
        blank, kind = labels[:0], (cities is not None, bool((apart == apart.T).all()), is_plain, pushes.direction)
        self._tour = Tour(blank, blank, blank, blank, costs.ravel(), nearest.ravel(), slots, labels, *kind)
        self.size = count + len(e.decisions)
        self.move_work = tuning.MOVE_WORK + (not is_plain) * (count + work(e))
        # Where a cheap arc says nothing of the way back, most moves are hopeless, so fewer should be accepted.
        mutuality = max((nearest[nearest[:, 0]] == np.arange(count)[:, None]).any(1).mean(), tuning.LEAST_MUTUALITY)
        first, last = tuning.TOUR_ACCEPTANCE
        self.acceptance = (first * mutuality, last * mutuality) if is_plain else tuning.ROUTE_ACCEPTANCE

    def _nearest_neighbour_order(self) -> Ints:
        count = len(self._tour.slots)
        order, barred = np.zeros(count, np.int64), np.zeros(count)
        for place in range(1, count):
            barred[order[place - 1]] = np.inf
            order[place] = (self._tour.costs.reshape(count, count)[order[place - 1]] + barred).argmin()
        return order

    def _order_of(self, values: Floats) -> Ints | None:
        """None if the gate values are no tour."""
        tour, count = self._tour, len(self._tour.slots)
        stated = values[tour.slots["variable"]].astype(np.int64) + tour.slots["offset"]
        if tour.has_successors:
            order, successors = np.zeros(count, np.int64), stated % count
            for place in range(1, count):
                order[place] = successors[order[place - 1]]
        else:
            order = tour.labels.searchsorted(stated) * (tour.slots["variable"] > 0)
            order = np.roll(order, -order.argmin())
        return order if (np.sort(order) == np.arange(count)).all() else None

    def start(self, e: Evaluation, values: Floats | None) -> Callable[[int], None]:
        """Begin at the tour of these gate values, or else at the nearest-neighbour tour. Returns what tries moves."""
        order = None if values is None else self._order_of(values)
        order = self._nearest_neighbour_order() if order is None else order
        trial = np.concatenate([order, [0], order.argsort()])
        order, places = np.split(trial, [len(order) + 1])
        tour = self._tour._replace(order=order, places=places, trial=trial, current=trial.copy())
        anneal_tour(e, tour, 0)
        return lambda moves: anneal_tour(e, tour, moves)
