"""A network as a tour: a circuit of successors, or a permutation whose neighbours are priced in pairs."""

from collections.abc import Callable

import numpy as np

from softcfn.compiler.hard_rules import all_different_counts
from softcfn.compiler.reachability import reached
from softcfn.engines.orders import tuning
from softcfn.engines.orders.arcs import ArcTerms, lookups
from softcfn.engines.orders.derived import Cities, derivable, derive
from softcfn.engines.orders.inequalities import inequalities
from softcfn.engines.orders.layout import SLOT, Evaluation, Tour
from softcfn.engines.orders.remainder import Remainder, constants, entries
from softcfn.engines.orders.scoring import evaluation, work
from softcfn.engines.orders.tour_moves import anneal_tour
from softcfn.gates.kinds import SUM, Floats, Ints, Records, gate_of
from softcfn.gates.nodes import operands_of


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
    terms = ArcTerms(rest)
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
    gaps = np.diff(lookups(rest, np.flatnonzero(reached(rest.down, rest.roots())), variables)[1])[:, 0]
    is_path = np.count_nonzero(gaps == 1) >= max(len(variables) - 1, 2 * int((gaps > 1).sum()))
    if not is_path and np.count_nonzero(derivable(rest)) < 2 * len(variables):
        return None
    terms, layers = ArcTerms(rest), np.zeros((2, len(values) + 1, len(values) + 1))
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


def _is_cycle(terms: ArcTerms, variables: Ints, values: Ints, layers: Floats) -> bool:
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
        self.evaluation = e = evaluation(rest, pushes, ordered, rest.hard[:0])
        bounds = rest.gates[slots["variable"][1:]]
        has_room = cities is not None or ((bounds["lower"] <= labels[1]) & (bounds["upper"] >= labels[-1])).all()
        is_plain = bool(has_room and not len(e.terms) + len(e.hard) + len(e.pushes) + len(e.decisions))
        apart, width = np.where(np.eye(count, dtype=bool), np.inf, costs), min(tuning.NEIGHBOURS, count - 1)
        nearest = apart.argpartition(width - 1, axis=1)[:, :width]
        nearest = np.take_along_axis(nearest, np.take_along_axis(apart, nearest, 1).argsort(1), 1)
        blank, kind = labels[:0], (cities is not None, bool((apart == apart.T).all()), is_plain, pushes.direction)
        self._tour = Tour(blank, blank, blank, blank, costs.ravel(), nearest.ravel(), slots, labels, *kind)
        times = rest.gates[pushes.city_times[1:]]
        keys = (times["lower"], times["upper"]) if pushes.direction else ()
        self._timely_orders = [np.append(0, 1 + key.argsort(kind="stable")[:: pushes.direction]) for key in keys]
        self.size = count + len(e.decisions)
        self.move_work = tuning.MOVE_WORK + (not is_plain) * (count + work(e))
        # Where a cheap arc says nothing of the way back, most moves are hopeless, so fewer should be accepted.
        mutuality = (nearest[nearest[:, 0]] == np.arange(count)[:, None]).any(1).mean()
        (first, last), factor = tuning.TOUR_ACCEPTANCE, max(mutuality**2, tuning.ONE_WAY_FACTOR)
        self.acceptance = (first * factor, last * factor) if is_plain else tuning.ROUTE_ACCEPTANCE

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
        """Begin at the tour of these gate values, or else at the best greedy one. Returns what tries moves."""

        def begin(order: Ints) -> tuple[float, float]:
            tour.trial[:] = np.concatenate([order, [0], order.argsort()])
            anneal_tour(e, tour, 0)
            return e.run["violation"][0], e.run["cost"][0]

        count = len(self._tour.slots)
        trial = np.zeros(2 * count + 1, np.int64)
        tour = self._tour._replace(
            order=trial[: count + 1], places=trial[count + 1 :], trial=trial, current=trial.copy()
        )
        order = None if values is None else self._order_of(values)
        begin(min([self._nearest_neighbour_order(), *self._timely_orders], key=begin) if order is None else order)
        return lambda moves: anneal_tour(e, tour, moves)
