"""A network with parameters, made ready for sums on any data."""

import copy
import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.errors import IntractableError
from softcfn._support.jit import kernel
from softcfn.compiler.expansion import expanded, expansion_size, needed_nodes
from softcfn.compiler.network import Network
from softcfn.compiler.parameters import TERM, LinearCosts, hard_terms
from softcfn.compiler.scopes import Cones
from softcfn.engines.exact.analysis import analysed
from softcfn.engines.exact.binding import narrow, read_inputs
from softcfn.engines.exact.layout import Plan
from softcfn.engines.exact.rounds import new_workspace, weigh_terms
from softcfn.engines.sums.bases import NO_BASES, bases_of, entangling_terms
from softcfn.engines.sums.layout import ARC, CHARGE, DISJOINT_SPANS, SPANNING_TREE, STEP, Trellis
from softcfn.engines.sums.trellis import Overflow, trellis_of
from softcfn.engines.sums.tuning import BRIEF_WORK, LARGEST_EXPANSION, MASK, MOST_ENTRIES
from softcfn.engines.sums.vectors import LANES
from softcfn.gates.kinds import CALL, MAX, PARAMETER, SUM, Circuit, Floats, Ints, Records
from softcfn.gates.views import HUGE

# Given a function that writes out nodes: the network after it, its costs, and which datum each parameter is.
Compiler = Callable[[Callable[[Network], Network]], tuple[Network, LinearCosts, Records]]

_NO_TRELLIS = Trellis(np.zeros(0, STEP), np.zeros(0, ARC), np.zeros(0, CHARGE), np.zeros(0, bool))
_BASE_ROUTES = "matrix-tree theorem", "inside-outside", "inside-outside", "inside-outside"  # by kind
_TIMES = np.array([4.0, 2.0, 0.07, 1.7])  # nanoseconds per label, arc, vectorised product, and product in a chart
_TOO_WIDE = "it ties too many variables together"


@kernel
def bound(
    fields: tuple[Any, ...], inputs: Records, data: Floats, starts: Ints, scales: Floats
) -> tuple[Floats, Floats, Records]:
    """For one instance: the values of the gates over no variable, the terms' weights, and the narrowed gates."""
    plan = Plan(*fields)
    work, gates = new_workspace(len(plan.gates), 0, len(plan.terms), 0, 0, 0, starts), np.empty_like(plan.gates)
    read_inputs(inputs, data, starts, work.values)
    weigh_terms(plan, work, scales)
    narrow(plan, inputs, data, starts, gates)
    return work.values, work.weights, gates


class SumTemplate:
    """The batch kernel sums over a template that ``has_trellis``. On any other it can only evaluate an assignment."""

    def __init__(self, compiler: Compiler) -> None:
        self.bases, self.refusal = NO_BASES, None  # a reason, and each gate's blame, if no route can work
        self.suspect: tuple[str, Floats] | None = None  # the same, to give if all routes fail
        self._analyse(*compiler(self._without_bases))
        # Data may untie a base's variables, as the index does in ``heads[at] == 0``; ``specialised`` then decides.
        if len(self.bases.bases) and (self.refusal or (self.is_entangled and not self.wide_terms_read_data)):
            if self.refusal is None:
                blame = np.bincount(entangling_terms(self.plan, self.bases), minlength=len(self.plan.gates))
                self.suspect = "it ties the variables of a tree or of spans to each other", blame.astype(float)
            self._stated, self.bases, self.refusal = self.network, NO_BASES, None
            self._analyse(*compiler(self._written_out))
        self._finish(BRIEF_WORK)

    def _without_bases(self, network: Network) -> Network:
        self.bases, is_taken = bases_of(network)
        return self._written_out(replace(network, hard=network.hard[~is_taken]))

    def _written_out(self, network: Network) -> Network:
        if expansion_size(network) <= LARGEST_EXPANSION:
            return expanded(network)
        self._refuse("it is too large to write out", network, needed_nodes(network))
        return network

    def _refuse(self, reason: str, network: Network, gates: Any) -> None:
        blame = np.zeros(len(network.circuit.gates))
        blame[gates] = 1.0 + (network.circuit.gates["stop"] - network.circuit.gates["start"])[gates]
        self.refusal = reason, blame  # type: ignore[assignment]

    def _analyse(self, network: Network, costs: LinearCosts, inputs: Records) -> None:
        self.network, self.inputs = network, inputs
        terms = _from_better_sides(costs.terms, network.circuit.gates) if network.has_huge_costs else costs.terms
        self._plan(network.circuit, np.concatenate([terms, hard_terms(network)], dtype=TERM), costs.scores)
        gates = network.circuit.gates[1 : 1 + network.variable_count]
        self.sizes = (gates["upper"] - gates["lower"] + 1).astype(np.int64)
        self.label_count = int(self.sizes.sum(dtype=float))
        if self._room < 0:
            self._refuse("it calls a Python function on too many cases", network, network.circuit.gates["op"] == CALL)
        elif self.label_count > 4 * MOST_ENTRIES:
            self.label_count = 0
            self._refuse("its variables have too many values", network, 1 + self.sizes.argmax())

    def _plan(self, circuit: Circuit, terms: Records, scores: Records) -> None:
        checkpoint()
        self.circuit = circuit
        self.plan, self._room = analysed(*circuit[:3], terms, scores, self.network.variable_count, True)
        self.wide_terms_read_data = self.is_entangled = False
        if self._room >= 0 and len(self.inputs) and len(wide := self.plan.wide_terms):
            cone = Cones(circuit).cone(np.unique(wide))
            self.wide_terms_read_data = bool((circuit.gates["op"][cone] == PARAMETER).any())
        if self._room >= 0 and len(self.bases.bases):
            self.is_entangled = len(entangling_terms(self.plan, self.bases)) > 0

    def _finish(self, limit: float) -> None:
        """Build the trellis if that takes at most so much work, and write the header."""
        plan, bases, operands = self.plan, self.bases.bases, self.bases.operands["variable"]
        self.trellis, self.overflow = _NO_TRELLIS, None
        self.is_plain = False  # whether the kernel sums over it, and its terms alone decide what is feasible
        if self._room < 0:
            self.header, self.nbytes, self.size = b"", 0, 0
            return
        variables, is_skipped = plan.variables, np.zeros(len(plan.variables), bool)
        is_chained = (variables["before"] > 0) | (variables["after"] > 0)
        is_skipped[operands] = ~is_chained[operands]
        if not (self.refusal or self.wide_terms_read_data or self.is_entangled) and variables["size"][1:].all():
            built = trellis_of(plan, limit, is_skipped)
            self.trellis, self.overflow = (_NO_TRELLIS, built) if isinstance(built, Overflow) else (built, None)
        self.is_plain = self.has_trellis and not len(bases)
        steps, sizes, labels = self.trellis.steps, variables["size"].astype(np.int64), int(variables["offset"][0])
        products = (steps["states"] * sizes[steps["variable"]]) @ steps["rows"]
        products += (bases["classes"][bases["kind"] == SPANNING_TREE].astype(np.int64) ** 3).sum()
        chart_products = self.bases.rules["count"].sum()
        self.size = int(_TIMES @ [labels, len(self.trellis.arcs), products, chart_products])  # about the nanoseconds
        arrays = *plan, self.inputs, *self.trellis, *self.bases
        self.nbytes = sum(array.nbytes for array in arrays) + self.network.terms.views.nbytes
        self.header = np.array(
            [
                *[number for array in arrays for number in (array.ctypes.data, len(array))],
                hash(plan.tables.tobytes()),
                bool(is_chained[operands].any() or (bases["kind"] >= DISJOINT_SPANS).any()),
                self.size,
                labels,
                self._room,
                ((sizes + LANES) * np.maximum(sizes[variables["before"]], 1)).max(),
                max(sizes.max(), bases["classes"].max(initial=1), self.bases.rules["count"].max(initial=1)),
                bases["cells"].max(initial=0),
            ]
        ).tobytes()

    @property
    def has_trellis(self) -> bool:
        return len(self.trellis.steps) > 0

    @functools.cached_property
    def route(self) -> str:
        routes = [_BASE_ROUTES[kind] for kind in self.bases.bases["kind"]]
        return " and ".join(dict.fromkeys(routes)) if routes else "forward-backward"

    def extended(self, limit: float) -> "SumTemplate":
        """The template with more work for its trellis."""
        other = copy.copy(self)
        other._finish(limit)
        return other

    def on_circuit(self, circuit: Circuit, terms: Records | None = None, scores: Records = None) -> "SumTemplate":
        """The template on a circuit with the same gates but other numbers."""
        other = copy.copy(self)
        other._plan(
            circuit, self.plan.terms if terms is None else terms, self.plan.scores if scores is None else scores
        )
        other._finish(BRIEF_WORK)
        return other

    def specialised(self, data: Floats, starts: Ints, scales: Floats) -> "SumTemplate":
        """The template with one instance's whole numbers and truth values as constants. Its other data stay inputs."""
        values, _, gates = bound(tuple(self.plan), self.inputs, data, starts, scales)
        known = self.inputs["gate"][gates["integer"][self.inputs["gate"]] & (self.inputs["gate"] > 0)]
        gates["op"][known] = SUM
        gates["number"][known] = gates["lower"][known] = gates["upper"][known] = values[known]
        return self.on_circuit(self.circuit._replace(gates=gates))

    def huge_numbers(self) -> Floats:
        """Its own numbers that are as large as masks."""
        numbers = np.concatenate([array for array, _ in self._numbers(self.circuit, self.plan.terms, self.plan.scores)])
        return numbers[np.abs(numbers) >= MASK]

    def tamed(self, factor: float) -> "SumTemplate":
        """The template with its huge numbers multiplied."""
        gates, edges, tables, terms, scores = (a.copy() for a in (*self.circuit[:3], self.plan.terms, self.plan.scores))
        circuit = self.circuit._replace(gates=gates, edges=edges, tables=tables)
        for array, is_number in self._numbers(circuit, terms, scores):
            array[is_number & (np.abs(array) >= MASK)] *= factor
        return self.on_circuit(circuit, terms, scores)

    @staticmethod
    def _numbers(circuit: Circuit, terms: Records, scores: Records) -> list[tuple[Floats, Any]]:
        gates = circuit.gates
        arrays = (
            circuit.tables,
            circuit.edges["weight"],
            terms["weight"],
            scores["weight"],
            gates["lower"],
            gates["upper"],
        )
        return [*[(array, True) for array in arrays], (gates["number"], (gates["op"] == SUM) | (gates["op"] == MAX))]

    def error(self, overflow: Overflow | None = None) -> IntractableError:
        """The refusal, which names the rule whose gates have the most blame."""
        if self.suspect is not None:
            network, (reason, blame) = self._stated, self.suspect
        elif self.refusal is not None:
            network, (reason, blame) = self.network, self.refusal
        elif overflow is not None:
            network, reason, blame = self.network, _TOO_WIDE, overflow.blame
        else:
            network, reason, blame = self.network, "its variables have too many values", np.zeros(len(self.plan.gates))
            blame[1 : 1 + len(self.sizes)] = self.sizes == self.sizes.max()
        wide = self.plan.wide_terms if reason is _TOO_WIDE else None
        return IntractableError.of(_most_blamed(network, blame, wide), reason, may_estimate=True)


def _from_better_sides(terms: Records, gates: Records) -> Records:
    """The same costs, with each huge reward for a truth value as a penalty and a constant, and huge constants merged.

    So ``1e30 * ~b``, which arrives as ``1e30 - 1e30 * b``, takes no digits from the other costs while b holds.
    """
    terms, own = terms.copy(), gates[terms["gate"]]
    is_huge = (np.abs(terms["weight"]) >= HUGE) & np.isfinite(terms["weight"]) & (terms["factor"] == 0)
    is_truth = own["integer"] & (own["lower"] == 0) & (own["upper"] == 1)
    moves = np.where(is_truth, (terms["weight"] < 0) - terms["origin"], 0.0) * is_huge
    is_constant = is_huge & (terms["gate"] == 0)
    moves[is_constant] = -terms["origin"][is_constant]
    terms["origin"] += moves
    constants = np.zeros(len(groups := np.unique(terms["group"][moves != 0])), TERM)
    parts = moves * np.where(is_huge, terms["weight"], 0.0)
    constants["weight"] = [math.fsum(parts[terms["group"] == group]) for group in groups]
    constants["group"], constants["origin"] = groups, -1.0
    return np.concatenate([terms, constants], dtype=TERM)


def _most_blamed(network: Network, blame: Floats, terms: Ints | None) -> str | None:
    """The rule whose gates have the most blame; None for the objective. Given ``terms``, only their gates count."""
    views, starts, cones = network.terms.views["gate"], network.terms.rule_starts, Cones(network.circuit)
    roots: dict[str | None, list[Ints]] = {}
    for number, rule in enumerate(network.problem.rules):
        roots.setdefault(rule.name, []).append(views[starts[number] : starts[number + 1]])
    roots[None] = [views[:1]]
    counts = np.zeros(len(blame), bool)
    counts[slice(None) if terms is None else terms] = True

    def total(name: str | None) -> float:
        cone = cones.cone(np.unique(np.concatenate(roots[name])))
        return float(blame[cones.cone(cone[counts[cone]])].sum())

    return max(roots, key=total)
