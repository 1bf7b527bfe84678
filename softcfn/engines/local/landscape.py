"""Everything that the searches of one solve share: the nodes, their weights, the domains and the arrays' shapes."""

import math

import numpy as np

from softcfn.compiler.network import Cost, Network
from softcfn.engines.local.domains import find_domains
from softcfn.engines.local.layout import ABSOLUTE, COUNT, HINGE, LEVEL
from softcfn.engines.local.lowering import Graph, lower
from softcfn.engines.local.one_hot import Restated, restate
from softcfn.gates.kinds import EXACT, IS, LE, Floats, Ints, Records

_ROUNDING = 1e-14
_DOMINANCE = 16  # of a priority's least weight over the greatest step of the next
_MOST_OPTIONS = 48


def _weights(graph: Graph, costs: list[Cost]) -> tuple[Floats, Floats]:
    """The costs restated on the nodes: a row of weights and a constant for each."""
    weights, constants, first = np.zeros((len(costs), len(graph.nodes))), np.zeros(len(costs)), 0
    for row, cost in enumerate(costs):
        own = slice(first, first := first + len(cost.gates))
        weights[row] = np.bincount(graph.roots[own], cost.weights * graph.scales[own], len(graph.nodes))
        constants[row] = cost.constant + cost.weights @ graph.offsets[own]
    return weights, constants


def _least(weights: Floats, forms: Records) -> Floats:
    """The value at which each node costs least."""
    return np.where(weights > 0, forms["lower"], np.where(weights < 0, forms["upper"], 0))


def _violation(model: Restated, permutations: Ints) -> Cost:
    """The violation without the terms that the moves keep at their least."""
    if not len(permutations):
        return model.violation
    gates, (terms, weights, constant) = model.circuit.gates, model.violation
    is_kept = np.zeros(len(gates), bool)
    is_kept[permutations] = True
    is_test = (gates["op"][terms] == IS) | (gates["op"][terms] == LE)
    subjects = terms.copy()
    subjects[is_test] = model.circuit.edges["literal"][gates["start"][terms[is_test]]] >> 1
    kept = is_kept[subjects]
    values = np.where(is_test, gates["op"][terms] == IS, gates["upper"][terms])
    return Cost(terms[~kept], weights[~kept], constant + weights[kept] @ values[kept])


def _lowered(model: Restated, violation: Cost) -> tuple[Graph, Floats, Floats]:
    """The graph, with the weights and constants of the costs and then the violation.

    A hard term counts as kept at its least. Where terms offset each other, broken literals are counted instead.
    """
    costs = [*model.costs, violation]
    graph = lower(model.circuit, np.concatenate([cost.gates for cost in costs]))
    weights, constants = _weights(graph, costs)
    least = weights[-1] * _least(weights[-1], graph.forms)
    if constants[-1] + least.sum() < -1e-12 * np.abs(least).sum():
        hard = model.hard[model.hard > 1]
        return _lowered(model, Cost(hard >> 1, np.where(hard & 1, 1.0, -1.0), len(hard)))
    return graph, weights, constants


class Landscape:
    """``structured=False`` leaves the domains as declared and looks for no permutation."""

    def __init__(self, network: Network, *, structured: bool = True) -> None:
        self.network, self.model = network, restate(network)
        model = self.model
        self.domains = find_domains(model.circuit, model.hard if structured else model.hard[:0])
        graph, weights, constants = _lowered(model, _violation(model, self.domains.permutations))
        self.graph = graph
        forms, domains, self.costs = graph.forms, self.domains.records, weights[:-1]
        forms["hard"], forms["kept"] = weights[-1], _least(weights[-1], forms)
        count = len(domains)
        forms["lower"][:count], forms["upper"][:count] = domains["lower"], domains["upper"]
        forms["costly"] = self.costs.any(0)
        domains["ordered"] = model.ordered
        self.is_whole = bool(model.circuit.gates["integer"].all())
        self.levels = self._levels(constants[:-1])
        forms["soft"] = self._guide()
        is_free = domains["lower"] < domains["upper"]
        self.has_choice = bool(np.count_nonzero(is_free))
        is_free &= (graph.nodes["readers"] != 0)[:count] | weights[:, :count].any(0) | (domains["group"] != 0)
        self.free, self.hard, self.soft = (own.nonzero()[0] for own in (is_free, weights[-1], forms["soft"]))
        self.terms = np.concatenate([self.free, self.hard, self.soft])
        self.widths = self.domains.sizes()[self.free] - 1
        self.couplings = self.soft[forms["options"][self.soft] > 1]  # the soft terms on several variables
        self._describe_hard_terms()
        self.grid = self._place_arrays()

    def is_unbeatable(self, gate_values: Floats) -> bool:
        """Whether a feasible assignment, given by the values of the network's gates, has every term at its least."""
        graph, first = self.graph, 0
        for cost, weights in zip(self.network.costs, self.costs, strict=True):
            own = slice(first, first := first + len(cost.gates))
            nodes, scales = graph.roots[own], graph.scales[own]
            least = scales * _least(weights[nodes], graph.forms.take(nodes)) + graph.offsets[own]
            if self.has_choice and np.count_nonzero((gate_values[cost.gates] != least) & (weights[nodes] != 0)):
                return False
        return True

    def _levels(self, constants: Floats) -> Records:
        forms, levels = self.graph.forms, np.zeros(len(constants), LEVEL)
        levels["constant"] = levels["bound"] = constants
        for level, weights in zip(levels, self.costs, strict=True):
            if len(terms := weights.nonzero()[0]):
                own, weights = forms.take(terms), weights[terms]
                level["bound"] += weights @ _least(weights, own)
                size = np.abs(weights) @ np.maximum(-own["lower"], own["upper"]) + abs(level["constant"])
                exact = size < EXACT and self.is_whole and not np.count_nonzero(weights % 1)
                level["tolerance"] = 0.0 if exact else _ROUNDING * size
        return levels

    def _guide(self) -> Floats:
        """One weight per node, in which each priority outweighs the next for most moves."""
        guide, spans = self.costs[-1], self.graph.forms["upper"] - self.graph.forms["lower"]
        for weights in self.costs[-2::-1]:
            if len(terms := weights.nonzero()[0]):
                step = np.max(np.abs(guide) * spans) or 1.0
                least = np.min(np.abs(weights[terms]) * np.clip(spans[terms], 1e-9, 1))
                guide = guide + weights * (_DOMINANCE * step / least)
                guide /= np.abs(guide).max()
        return guide

    def _describe_hard_terms(self) -> None:
        """How large a step in each term is, and how many moves a repair should try for it."""
        nodes, forms, inputs = self.graph.nodes, self.graph.forms, self.graph.inputs
        kinds, arity = nodes["kind"], forms["last_input"] - forms["first_input"]
        scales = np.bincount(inputs["target"], np.abs(inputs["scale"]), len(nodes)) / np.maximum(arity, 1)
        linear = (kinds == HINGE) | (kinds == ABSOLUTE)
        forms["unit"] = np.abs(forms["hard"]) * np.where(linear & (scales > 0), scales, 1)
        choices = math.ceil(np.minimum(self.widths, _MOST_OPTIONS).sum() / max(len(self.widths), 1))
        reach = np.where(kinds == COUNT, 2, np.maximum(forms["options"], 1))
        forms["options"] = np.clip(reach * 2 * choices, 4, _MOST_OPTIONS)

    def _place_arrays(self) -> Ints:
        """List each declared array as rows and columns of the search's variables."""
        domains, model, parts, corner = self.domains.records, self.model, [np.zeros(0, np.int64)], 0
        for variable in self.network.problem.variables.values():
            cells = model.carrier[variable.cells]
            if len(cells) < 2 or len(cells) < variable.array.size:
                continue
            cells = cells.reshape(variable.array.shape).squeeze()
            if model.position[variable.first] >= 0:
                axes = [axis for axis in range(cells.ndim) if (cells == cells.take([0], axis)).all()]
                cells = cells[tuple(0 if axis in axes else slice(None) for axis in range(cells.ndim))]
            flat = cells.ravel()
            if len(flat) < 2 or (np.count_nonzero(model.position[variable.cells] >= 0) and _repeats(flat)):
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
