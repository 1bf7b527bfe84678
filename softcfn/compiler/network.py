"""A model compiled for the engines: one circuit, the literals that must hold, and costs on its gates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.errors import InexactError, ModelError
from softcfn._support.jit import lean_kernel
from softcfn.compiler.terms import term_wires
from softcfn.expressions import Labels
from softcfn.gates.evaluate import all_hold, gate_values, view_values
from softcfn.gates.kinds import (
    AND,
    FALSE,
    INFINITE,
    IS,
    LE,
    SELECT,
    SUM,
    TABLE,
    VAR,
    Circuit,
    Flags,
    Floats,
    Ints,
    Records,
    gate_of,
    is_negated,
    negation,
)
from softcfn.gates.simplify import simplify
from softcfn.gates.views import HUGE
from softcfn.model.problem import Problem

ORDINARY, HAS_HUGE_COSTS, INEXACT, MISPLACED_INFINITY = range(4)  # what ``spread_terms`` finds; the last two are faults


class Cost(NamedTuple):
    """``constant + weights @ values[gates]``, to be minimised. None of the gates is a SUM."""

    gates: Ints
    weights: Floats
    constant: float

    def value(self, gate_values: Floats) -> float:
        return self.constant + float(self.weights.dot(gate_values[self.gates]))

    def least_terms(self, circuit: Circuit) -> Floats:
        """The least that each term can cost."""
        gates = circuit.gates
        return self.weights * np.where(self.weights > 0, gates["lower"][self.gates], gates["upper"][self.gates])

    def spreads(self, circuit: Circuit) -> Floats:
        """How much each term's cost can vary."""
        gates = circuit.gates[self.gates]
        return np.abs(self.weights) * (gates["upper"] - gates["lower"])

    def by_gate(self, count: int) -> Floats:
        """The weight of each of so many gates."""
        weights = np.zeros(count)
        weights[self.gates] = self.weights
        return weights


class Terms(NamedTuple):
    """The score and then every element of every rule, in order, for reporting."""

    views: Records  # the score, or the element's d; for a hard element, whether it is broken
    factors: Floats  # what each adds to the cost per unit: the penalty, or -1 or 1 for the score
    priorities: Ints
    rule_starts: Ints  # rule i has the terms rule_starts[i]:rule_starts[i + 1]

    def paid(self, values: Floats) -> Floats:
        """What each term adds to the cost at these values of the views, which lie along the last axis."""
        is_soft = (self.factors != np.inf) & (self.factors != 0)
        return np.multiply(self.factors, values, out=np.zeros(values.shape), where=is_soft)


@dataclass(frozen=True, eq=False)
class Network:
    """Minimise ``costs`` lexicographically, over variables within their gates' bounds, so that ``hard`` holds.

    Variable ``i`` is gate ``i + 1``. The circuit also has gates that only reports need, so an engine should work back
    from ``hard`` and ``costs``. ``dataclasses.replace`` with fewer of these gives a part or a relaxation.
    """

    problem: Problem
    circuit: Circuit
    variable_count: int
    hard: Ints  # literals, conjunctions taken apart; FALSE among them if the rules plainly contradict
    costs: tuple[Cost, ...]  # one per priority, highest first
    priorities: tuple[int, ...]  # always has 0
    terms: Terms
    violation: Cost | None  # if graded: the hard rules' measures, zero exactly where all of ``hard`` holds
    # Whether a cost has a number of HUGE or more. Then ``costs`` may have lost their small parts to rounding, so
    # ``engines.outsized`` restates them from ``terms`` before an engine sees them.
    has_huge_costs: bool = False
    restate: Callable[["Network"], "Network"] | None = None  # applied to the costs; ``graded_version`` repeats it

    @property
    def lower(self) -> Ints:
        return self.circuit.gates["lower"][1 : 1 + self.variable_count].astype(np.int64)

    @property
    def upper(self) -> Ints:
        return self.circuit.gates["upper"][1 : 1 + self.variable_count].astype(np.int64)

    def categorical(self) -> Flags:
        """Which variables are labels, whose codes have no order."""
        mask = np.zeros(self.variable_count, bool)
        for variable in self.problem.variables.values():
            mask[variable.cells] = isinstance(variable.array, Labels)
        return mask

    def gate_values(self, assignment: Ints) -> Floats:
        return gate_values(self.circuit, assignment)

    def cost_values(self, gate_values: Floats) -> tuple[float, ...]:
        """The cost at each priority, which no huge number blurs unless it is paid."""
        if not self.has_huge_costs:
            return tuple([cost.value(gate_values) for cost in self.costs])
        paid = self.terms.paid(view_values(gate_values, self.terms.views))
        return tuple([float(paid[self.terms.priorities == priority].sum()) for priority in self.priorities])

    def cost_sizes(self, gate_values: Floats) -> tuple[float, ...]:
        """The total size of what each priority's terms pay. Costs that differ by under 1e-12 of it may be equal."""
        if not self.has_huge_costs:
            return tuple([float(np.abs(c.weights * gate_values[c.gates]).sum()) + abs(c.constant) for c in self.costs])
        paid = np.abs(self.terms.paid(view_values(gate_values, self.terms.views)))
        return tuple([float(paid[self.terms.priorities == priority].sum()) for priority in self.priorities])

    def is_feasible(self, gate_values: Floats) -> bool:
        return not len(self.hard) or all_hold(gate_values, self.hard)

    def user_of(self, gate: int) -> str:
        """Words for a rule, or the objective, that depends on a gate."""
        gates, operands = self.circuit.gates, gate_of(self.circuit.edges["literal"])
        owners, reached = np.arange(len(gates)).repeat(gates["stop"] - gates["start"]), np.arange(len(gates)) == gate
        while not len(users := reached[self.terms.views["gate"]].nonzero()[0]):
            reached[owners[reached[operands]]] = True
        number = np.searchsorted(self.terms.rule_starts, users[0], "right") - 1
        return "the objective" if users[0] == 0 else f"the rule {self.problem.rules[number].name!r}"


def restricted_to(network: Network, kept: Flags) -> Network:
    """The network with the terms on the kept gates, and no constant."""
    costs = tuple(Cost(cost.gates[kept[cost.gates]], cost.weights[kept[cost.gates]], 0.0) for cost in network.costs)
    return replace(network, hard=network.hard[kept[gate_of(network.hard)]], costs=costs, has_huge_costs=False)


@lean_kernel
def spread_terms(
    gates: Records, edges: Records, views: Records, factors: Floats, levels: Ints, weights: Floats, required: Flags
) -> int:
    """Hand each term's factor down through the sums, and each hard term down through the conjunctions.

    Fills ``weights[level, gate]``, where gate 0 collects the constant, and ``required[literal]``. Returns a fault, or
    else whether any cost is huge.
    """
    largest = 0.0
    for term in range(len(views)):
        view, factor = views[term], factors[term]
        if factor == np.inf:
            required[2 * view.gate + (1 if view.scale > 0 or (view.scale == 0 and view.offset == 0) else 0)] = True
        elif factor != 0:
            weight = factor * view.scale / max(view.divisor, 1.0)
            weights[levels[term], view.gate] += weight
            largest = max(largest, abs(weight))
            if abs(view.offset) < np.inf:
                weights[levels[term], 0] += factor * view.offset / max(view.divisor, 1.0)
            elif factor * view.offset > 0:
                required[FALSE] = True
            else:
                return MISPLACED_INFINITY
    for index in range(len(gates) - 1, 0, -1):
        gate = gates[index]
        for level in range(len(weights)):
            weight = weights[level, index]
            if weight != 0 and gate.op == SUM:
                if not abs(gate.number) < np.inf:
                    return MISPLACED_INFINITY
                weights[level, index] = 0.0
                weights[level, 0] += weight * gate.number
                for edge in range(gate.start, gate.stop):
                    weights[level, edges[edge].literal >> 1] += weight * edges[edge].weight
                    largest = max(largest, abs(weight * edges[edge].weight))
            elif weight != 0 and gate.op == INFINITE:
                if weight < 0:
                    return MISPLACED_INFINITY
                weights[level, index], required[edges[gate.start].literal ^ 1] = 0.0, True
            elif weight != 0 and (gate.op == TABLE or gate.op == SELECT or not gate.integer):
                largest = max(largest, abs(weight) * max(-gate.lower, gate.upper))
        if gate.op == AND and required[2 * index]:
            required[2 * index], required[FALSE] = False, required[FALSE] or required[2 * index + 1]
            for edge in range(gate.start, gate.stop):
                required[edges[edge].literal] = True
        if required[2 * index] and required[2 * index + 1]:
            required[FALSE] = True
        if (gate.op == LE or gate.op == IS) and not gates[edges[gate.start].literal >> 1].integer:
            return INEXACT
        is_finite = abs(gate.lower) < np.inf and abs(gate.upper) < np.inf
        if gate.op != SUM and gate.op != INFINITE and gate.op != VAR and not is_finite:
            return MISPLACED_INFINITY
    for level in range(len(weights)):
        largest = max(largest, abs(weights[level, 0]))
    required[1] = False
    return ORDINARY if largest < HUGE else HAS_HUGE_COSTS


def compile_network(problem: Problem, *, graded: bool = False, domains: tuple[Ints, Ints] | None = None) -> Network:
    """Compile a model. ``graded`` adds ``violation``; ``domains`` narrows the variables' bounds, folding fixed ones."""
    problem, tape = problem.copy(), problem.tape
    wires, factors, priorities, starts, guides = term_wires(problem, graded)
    count = tape.variable_count
    circuit, views = simplify(
        tape, np.concatenate([wires, guides, tape.variable_literals[:count]]), domains, checkpoint
    )
    terms = Terms(views[: len(wires)], factors, priorities, starts)
    return _assembled(problem, circuit, count, terms, views[: len(wires) + len(guides)], graded)


def graded_version(network: Network) -> Network | None:
    """The whole model within a network's domains, graded for local search; None if a measure is refused."""
    tape, count = network.problem.tape, network.variable_count
    lower, upper = tape.lower.copy(), tape.upper.copy()
    lower[:count], upper[:count] = network.lower, network.upper
    try:
        graded = compile_network(network.problem, graded=True, domains=(lower, upper))
    except ModelError:
        return None
    if graded.variable_count != count:
        return None
    return graded if network.restate is None else network.restate(graded)


def with_penalties(network: Network, problem: Problem, factors: Floats) -> Network:
    """The ungraded network of ``problem``, which differs from ``network.problem`` only in these finite penalties."""
    terms = network.terms._replace(factors=factors)
    return _assembled(problem, network.circuit, network.variable_count, terms, terms.views, False)


def _assembled(problem: Problem, circuit: Circuit, count: int, terms: Terms, views: Records, graded: bool) -> Network:
    """``views`` are those of the terms and then, if graded, of the hard terms' measures."""
    order = sorted({0, *(rule.priority for rule in problem.rules)}, reverse=True)
    factors = terms.factors
    levels = np.searchsorted(-np.array(order), -terms.priorities) if len(order) > 1 else 0 * terms.priorities
    if graded:
        levels = np.concatenate([levels, np.full(len(views) - len(factors), len(order))])
        factors = np.concatenate([factors, np.ones(len(views) - len(factors))])
    weights, required = np.zeros((len(order) + graded, len(circuit.gates))), np.zeros(2 * len(circuit.gates), bool)
    found = spread_terms(circuit.gates, circuit.edges, views, factors, levels, weights, required)
    if found in (INEXACT, MISPLACED_INFINITY):
        raise _refusal(problem.copy(), found, graded)
    if found == HAS_HUGE_COSTS:
        np.nan_to_num(weights, copy=False)  # sums near the largest double overflow
    if graded:
        _grade_forbidden_scores(circuit, required, weights[-1])
    costs = [_cost(row) for row in weights]
    violation = costs.pop() if graded else None
    hard = required.nonzero()[0]
    return Network(problem, circuit, count, hard, tuple(costs), tuple(order), terms, violation, found == HAS_HUGE_COSTS)


def with_terms(network: Network, circuit: Circuit, costs: Sequence[Cost], literals: Ints | None = None) -> Network:
    """The network on a circuit that extends its own, with these ordinary costs and more hard literals.

    Unlike a network's own, the costs may have sums among their gates, and the literals may be conjunctions.
    """
    literals = network.hard[:0] if literals is None else literals
    if network.violation is not None:
        gates, weights, constant = network.violation
        signs, plain = np.where(is_negated(literals), 1.0, -1.0), np.count_nonzero(~is_negated(literals))
        costs = [*costs, Cost(np.append(gates, gate_of(literals)), np.append(weights, signs), constant + plain)]
    rows, required = np.zeros((len(costs), len(circuit.gates))), np.zeros(2 * len(circuit.gates), bool)
    for row, cost in zip(rows, costs, strict=True):
        np.add.at(row, cost.gates, cost.weights)
        row[0] += cost.constant
    required[network.hard] = required[literals] = True
    terms = network.terms
    spread_terms(circuit.gates, circuit.edges, terms.views[:0], terms.factors[:0], terms.priorities[:0], rows, required)
    costs = [_cost(row) for row in rows]
    violation = None if network.violation is None else costs.pop()
    hard = required.nonzero()[0]
    return replace(network, circuit=circuit, hard=hard, costs=tuple(costs), violation=violation, has_huge_costs=False)


def _cost(weights: Floats) -> Cost:
    gates = weights[1:].nonzero()[0] + 1
    return Cost(gates, weights[gates], float(weights[0]))


def _grade_forbidden_scores(circuit: Circuit, required: Flags, weights: Floats) -> None:
    """Count 1 for each infinite score that is met."""
    gates = circuit.gates
    met = np.unique(circuit.edges["literal"][gates["start"][gates["op"] == INFINITE]])
    met = met[required[negation(met)] | (gates["op"][gate_of(met)] == AND)]
    np.add.at(weights, gate_of(met), np.where(is_negated(met), -1.0, 1.0))
    weights[0] += np.count_nonzero(is_negated(met))


def _refusal(problem: Problem, fault: int, graded: bool) -> ModelError:
    """The error for a fault, naming the rule at fault. Halves of the model raise their own error when compiled."""
    rules, score = problem.rules, problem.score
    if len(rules) + (score is not None) > 1:
        middle = len(rules) // 2
        for problem.score, problem.rules in ((score, rules[:middle]), (None, rules[middle:])):
            compile_network(problem, graded=graded)
    where = "the objective" if not rules else f"the rule {rules[0].name!r}" if len(rules) == 1 else "the model"
    if fault == INEXACT:
        return InexactError(
            f"{where} has a comparison that cannot be decided exactly: its coefficients have too many digits, or its "
            "values reach 2**53 once they are scaled to whole numbers. Round the coefficients, as in np.round(c, 6), "
            "or narrow the variables' range"
        )
    return ModelError(
        f"{where} uses an infinite number in a way that has no meaning. An infinite score can only forbid: it must "
        "make the objective worse, and be a table entry or multiply a truth value"
    )
