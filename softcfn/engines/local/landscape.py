"""Everything that the searches of one solve share: the nodes, their weights, the domains and the arrays' shapes."""

import math
from collections.abc import Iterator

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn.compiler.hard_rules import hard_nodes
from softcfn.compiler.network import Cost, Network
from softcfn.compiler.one_hot import recode
from softcfn.engines.incumbent import Point
from softcfn.engines.local.domains import declared_domains, narrowed_domains
from softcfn.engines.local.hard_part import broken_literals
from softcfn.engines.local.layout import ABSOLUTE, COUNT, HINGE, LEVEL, TOUR
from softcfn.engines.local.lowering import NodeGraph, lower
from softcfn.engines.local.rules import searched_network
from softcfn.engines.local.tuning import MOST_REPAIR_MOVES, PRIORITY_DOMINANCE
from softcfn.gates.kinds import (
    CIRCUIT,
    EXACT,
    HOLDS,
    IS,
    LE,
    Flags,
    Floats,
    Ints,
    Records,
    gate_of,
)

_ROUNDING = 1e-14  # of an addition, relative to its operands, which may have errors of their own
_RESOLUTION = 1e-9  # of a priority's least weight


def _weights(graph: NodeGraph, costs: list[Cost]) -> Floats:
    """The costs restated on the nodes, a row each. Their gates are the graph's roots, in order."""
    weights, first = np.zeros((len(costs), len(graph.nodes))), 0
    for row, cost in enumerate(costs):
        roots = slice(first, first := first + len(cost.gates))
        weights[row] = np.bincount(graph.roots[roots], cost.weights * graph.scales[roots], len(graph.nodes))
    return weights


def _cheapest(weights: Floats, specs: Records) -> Floats:
    """The value at which each node costs least."""
    return np.where(weights > 0, specs["lower"], np.where(weights < 0, specs["upper"], 0))


def _open_violation(network: Network, permutations: Ints) -> Cost:
    """The violation without the terms that stay at their least while the variables of these literals are distinct."""
    violation, gates, operands = network.violation, network.circuit.gates, network.circuit.edges["literal"]
    assert violation is not None
    tests = gate_of(permutations)[gates["op"][gate_of(permutations)] != CIRCUIT]
    if not len(tests):
        return violation
    is_full = np.zeros(len(gates), bool)  # the counts of distinct values
    is_full[gate_of(operands[gates["start"][tests]])] = True
    terms, weights = violation.gates, violation.weights
    is_test = (gates["op"][terms] == IS) | (gates["op"][terms] == LE)
    subjects = terms.copy()
    subjects[is_test] = gate_of(operands[gates["start"][terms[is_test]]])
    kept = is_full[subjects]
    values = np.where(is_test, gates["op"][terms] == IS, gates["upper"][terms])
    return Cost(terms[~kept], weights[~kept], violation.constant + weights[kept] @ values[kept])


def _lowered(network: Network, violation: Cost) -> tuple[NodeGraph, Floats]:
    """The graph, with the weights of the costs and then of the violation.

    A hard term counts as kept at its least. Where terms offset each other, broken literals are counted instead.
    """
    costs = [*network.costs, violation]
    graph = lower(network.circuit, np.concatenate([cost.gates for cost in costs]))
    weights = _weights(graph, costs)
    constant = violation.constant + violation.weights @ graph.offsets[len(graph.roots) - len(violation.gates) :]
    least = weights[-1] * _cheapest(weights[-1], graph.specs)
    if constant + least.sum() < -1e-12 * np.abs(least).sum():
        return _lowered(network, broken_literals(network))
    return graph, weights


class Landscape:
    """``structured=False`` leaves the domains as declared and looks for no permutation.

    ``network`` is over the search's variables, and ``coding`` translates between these and the given ones.
    """

    def __init__(self, given: Network, *, structured: bool = True) -> None:
        network, kinds = searched_network(given)
        network, self.coding = recode(network)
        self.given, self.network = given, network
        hard_rules = {kind: hard_nodes(network, kind).tolist() for kind in kinds}
        checkpoint()
        self.domains = (
            narrowed_domains(network, hard_rules.get(CIRCUIT, [])) if structured else declared_domains(network)
        )
        graph, weights = _lowered(network, _open_violation(network, np.array(self.domains.permutations, np.int64)))
        checkpoint()
        self.graph, self.costs = graph, weights[:-1]
        specs, domains, count = graph.specs, self.domains.records, len(self.domains.records)
        specs["hard"], specs["kept"] = weights[-1], _cheapest(weights[-1], specs)
        specs["lower"][:count], specs["upper"][:count] = domains["lower"], domains["upper"]
        domains["ordered"] = self.coding.ordered
        self.is_whole = bool(network.circuit.gates["integer"].all())
        self.levels = np.zeros(len(self.costs), LEVEL)
        if any(len(cost.gates) for cost in network.costs):
            self._bound_rounding()
            self._describe_soft_terms()
        is_free = domains["lower"] < domains["upper"]
        self.has_choice = bool(np.count_nonzero(is_free))
        is_free &= (graph.nodes["readers"] != 0)[:count] | weights[:, :count].any(0) | (domains["group"] != 0)
        self.free, self.hard, self.soft = (flags.nonzero()[0] for flags in (is_free, weights[-1], specs["soft"]))
        self.terms = np.concatenate([self.free, self.hard, self.soft])
        self.widths = self.domains.sizes()[self.free] - 1
        self.couplings = self.soft[specs["reach"][self.soft] > 1]  # the soft terms on several variables
        checkpoint()
        self._describe_hard_terms()
        self._attach_tours()
        self.grid = self._place_arrays()

    def _cheapest_gates(self) -> Iterator[tuple[Cost, Floats, Flags]]:
        """Each cost, the values of its gates that make it least, and which of them matter."""
        graph, first = self.graph, 0
        for cost, weights in zip(self.network.costs, self.costs, strict=True):
            roots = slice(first, first := first + len(cost.gates))
            nodes = graph.roots[roots]
            cheapest = _cheapest(weights, graph.specs)[nodes]
            yield cost, graph.scales[roots] * cheapest + graph.offsets[roots], weights[nodes] != 0

    def bounds(self) -> tuple[float, ...]:
        values, bounds = np.zeros(len(self.network.circuit.gates)), []
        for cost, cheapest, _ in self._cheapest_gates():
            values[cost.gates] = cheapest
            bounds.append(cost.value(values))
        return tuple(bounds)

    def is_unbeatable(self, best: Point) -> bool:
        """Whether an assignment is the only one, or has every term at its least by the network's own evaluator."""
        if not self.has_choice or not np.count_nonzero(self.costs):
            return True
        values = best.gate_values
        if self.network is not self.given:
            self.coding.encode(best.assignment.astype(float), variables := np.zeros(len(self.domains.records)))
            values = self.network.gate_values(variables[1:].astype(np.int64))
        return all((values[cost.gates] == least)[matters].all() for cost, least, matters in self._cheapest_gates())

    def _bound_rounding(self) -> None:
        """Sums of whole numbers that stay small are exact, and need no bound on their rounding."""
        specs = self.graph.specs
        for level, weights in zip(self.levels, self.costs, strict=True):
            if len(terms := weights.nonzero()[0]):
                sizes = np.abs(weights[terms])
                total = sizes @ np.maximum(-specs["lower"][terms], specs["upper"][terms])
                if not self.is_whole or 2 * total >= EXACT or np.count_nonzero(sizes % 1):
                    level["rounding"], level["resolution"] = _ROUNDING, _RESOLUTION * min(sizes.min(), 1)

    def _describe_soft_terms(self) -> None:
        """Where each term is cheapest, and one weight for it, in which each priority outweighs the next."""
        specs = self.graph.specs
        guide, spans = self.costs[-1], specs["upper"] - specs["lower"]
        rises, falls = (self.costs > 0).any(0), (self.costs < 0).any(0)
        specs["costly"], specs["cheapest"] = rises | falls, np.where(rises, specs["lower"], specs["upper"])
        specs["cheapest"][rises & falls & (spans > 0)] = np.nan  # two priorities pull it apart
        for weights in self.costs[-2::-1]:
            if len(terms := weights.nonzero()[0]):
                step = np.max(np.abs(guide) * spans) or 1.0
                least = np.min(np.abs(weights[terms]) * np.clip(spans[terms], 1e-9, 1))
                guide = guide + weights * (PRIORITY_DOMINANCE * step / least)
                guide /= np.abs(guide).max()
        specs["soft"] = guide

    def _describe_hard_terms(self) -> None:
        """How large a step in each term is, and how many moves a repair should try for it."""
        nodes, specs, inputs = self.graph.nodes, self.graph.specs, self.graph.inputs
        kinds, arity = nodes["kind"], specs["last_input"] - specs["first_input"]
        scales = np.bincount(inputs["target"], np.abs(inputs["scale"]), len(nodes)) / np.maximum(arity, 1)
        linear = (kinds == HINGE) | (kinds == ABSOLUTE)
        specs["unit"] = np.abs(specs["hard"]) * np.where(linear & (scales > 0), scales, 1)
        choices = math.ceil(np.minimum(self.widths, MOST_REPAIR_MOVES).sum() / max(len(self.widths), 1))
        reach = np.where(kinds == COUNT, 2, np.maximum(specs["reach"], 1))
        specs["repair_moves"] = np.minimum(np.maximum(reach * 2 * choices, 4), MOST_REPAIR_MOVES)

    def _attach_tours(self) -> None:
        """Tell the variables of each hard tour which term watches it, so that they get the moves that keep it whole."""
        if not self.domains.tours:
            return
        nodes, specs, domains = self.graph.nodes, self.graph.specs, self.domains.records
        tours = {tour.variables.tobytes(): tour for tour in self.domains.tours if tour.size > 2}
        for node in self.hard[nodes["kind"][self.hard] == TOUR]:
            inputs = self.graph.inputs[specs["first_input"][node] : specs["last_input"][node]]
            stops = inputs["source"].nonzero()[0]
            tour = tours.get(inputs["source"][stops].astype(np.int64).tobytes())
            if tour is None or specs["kept"][node] != (nodes["number"][node] == HOLDS):
                continue
            groups = domains["group"][tour.variables]
            is_same = (inputs["scale"][stops] == 1).all() and (inputs["offset"][stops] == tour.offset).all()
            if is_same and (groups == groups[0]).all():  # a tour move permutes the values, which keeps their group
                domains["tour"][tour.variables], domains["stop"][tour.variables] = node, stops

    def _place_arrays(self) -> Ints:
        """List each declared array as rows and columns of the search's variables."""
        domains, coding, parts, corner = self.domains.records, self.coding, [np.zeros(0, np.int64)], 0
        for variable in self.network.problem.variables.values():
            cells = coding.carrier[variable.cells]
            if len(cells) < 2 or len(cells) < variable.array.size:
                continue
            checkpoint()
            cells = cells.reshape(variable.array.shape).squeeze()
            if coding.position[variable.first] >= 0:  # an axis along a one-hot group is one variable
                axes = [axis for axis in range(cells.ndim) if (cells == cells.take([0], axis)).all()]
                cells = cells[tuple(0 if axis in axes else slice(None) for axis in range(cells.ndim))]
            flat = cells.ravel()
            if len(flat) < 2 or (np.count_nonzero(coding.position[variable.cells] >= 0) and _repeats(flat)):
                continue
            columns = cells.shape[-1]
            domains["corner"][flat], domains["columns"][flat] = corner, columns
            domains["rows"][flat] = len(flat) // columns
            domains["row"][flat], domains["column"][flat] = np.divmod(np.arange(len(flat)), columns)
            parts.append(flat)
            corner += len(flat)
        return np.concatenate(parts)


def _repeats(values: Ints) -> bool:
    return len(np.unique(values)) < len(values)
