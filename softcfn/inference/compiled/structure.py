"""From a traced model to a template for the exact engine."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.compiler.expansion import expanded, expansion_size
from softcfn.compiler.network import Network, Terms, compile_network, with_penalties
from softcfn.compiler.parameters import SCORE, Elements, LinearCosts, linear_costs, structural_blocks
from softcfn.compiler.terms import term_wires
from softcfn.engines.exact.batch import Template
from softcfn.engines.exact.binding import INPUT
from softcfn.expressions import Expr
from softcfn.gates.kinds import BLOCK_STRIDE, INFINITE, KIND_COUNT, NODES, PARAMETER, Circuit, Ints, Records
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import Tape, Untraceable
from softcfn.inference.compiled.data import TracingTape
from softcfn.model.problem import Problem, Rule

OBJECTIVE = 1  # the group of the model's own score
_LARGEST_EXPANSION = 200_000  # gates, or about 0.2 s; a model takes a larger rule whole, within its time limit
_IS_NODE = np.isin(np.arange(KIND_COUNT), NODES)


class Additions(NamedTuple):
    """What a client adds to a traced model."""

    scores: Records = np.zeros(0, SCORE)
    hardened: frozenset[str] = frozenset()  # the names of soft rules that are to be hard


class Structure:
    """A model with parameters. ``group_of`` numbers its rules' names."""

    def __init__(
        self, model: Problem, traced: TracingTape, group_of: Callable[[str], int], additions: Additions
    ) -> None:
        for rule in model.rules:
            if rule.priority or rule.kind == "repair":
                raise Untraceable(f"the rule {rule.name!r} has a priority or a repaired copy")
        self.blocks = traced.blocks
        self._traced, self._scores, self._problem = traced, additions.scores, model.copy()
        # Each penalty that is data gets a rule of its own, which costs nothing but brings its gates into the circuit.
        self._carriers: list[tuple[int, int]] = []
        rules = self._problem.rules
        for number, rule in enumerate(model.rules):
            if isinstance(rule.penalty, Expr):
                self._carriers.append((number, len(rules)))
                rules[number] = rule._replace(penalty=1.0)
                rules.append(Rule("penalty", rule.name, None, None, rule.penalty, 0.0))
            elif rule.name in additions.hardened:
                rules[number] = rule.weighted(np.inf)
        self._groups = np.array([OBJECTIVE, *[group_of(rule.name) for rule in rules]])

    def structural_blocks(self) -> list[int]:
        """The blocks that need their values before there can be a template."""
        tape, blocks = self._problem.tape, self._traced.blocks
        has_nodes = _IS_NODE[tape.op[: tape.gate_count]].any()
        if not blocks or not (has_nodes or any(block.table is not None or block.is_real for block in blocks)):
            return []
        wires, factors, priorities, starts, _ = term_wires(self._problem, False)
        circuit, views = simplify(tape, np.concatenate([wires, tape.variable_literals[: tape.variable_count]]))
        elements = self._elements(Terms(views[: len(wires)], factors, priorities, starts))
        return structural_blocks(circuit, elements, self._costs(circuit, elements))

    def template(self) -> Template:
        return Template(*self.compiled(_written_out))

    def compiled(self, expand: Callable[[Network], Network]) -> tuple[Network, LinearCosts, Records]:
        """The network after ``expand``, its costs with all the scores, and its inputs."""
        try:
            network = expand(self._network)
        except ModelError as error:  # it comes again, from the instance's own model
            raise Untraceable(f"{type(error).__name__}: {error}") from None
        circuit = network.circuit
        costs = self._costs(circuit, self._elements(network.terms))
        if len(costs.scores):
            sources = np.array([block.source for block in self._traced.blocks])
            costs.scores["source"] = sources[costs.scores["source"]]
        scores = np.concatenate([costs.scores, self._scores]) if len(costs.scores) else self._scores
        return network, costs._replace(scores=scores), self._inputs(circuit, self._problem.tape)

    @functools.cached_property
    def _network(self) -> Network:
        network = compile_network(self._problem)
        if np.count_nonzero(network.circuit.gates["op"] == INFINITE):  # at a weight of 0 it forbids nothing
            only_hard = np.where(network.terms.factors == np.inf, np.inf, 0.0)
            network = replace(network, hard=with_penalties(network, network.problem, only_hard).hard)
        return network

    def _elements(self, terms: Terms) -> Elements:
        starts, factors = terms.rule_starts, np.zeros(len(terms.views), np.int64)
        for rule, carrier in self._carriers:
            factors[starts[rule] : starts[rule + 1]] = terms.views["gate"][starts[carrier] : starts[carrier + 1]]
        sizes = starts.copy()
        sizes[1:] -= starts[:-1]
        return Elements(terms.views, terms.factors, factors, self._groups.repeat(sizes))

    def _costs(self, circuit: Circuit, elements: Elements) -> LinearCosts:
        if (costs := linear_costs(circuit, elements, self._scores)) is None:
            raise Untraceable("its costs are too many sums of too many terms")
        return costs

    def _inputs(self, circuit: Circuit, tape: Tape) -> Records:
        """The single parameters. Whole numbers that the simplifier could do without are still checked."""
        gates, blocks = circuit.gates, self._traced.blocks
        if not blocks:
            return np.zeros(0, INPUT)
        read = np.flatnonzero((gates["op"] == PARAMETER) & (gates["start"] == gates["stop"]))
        numbers = gates["number"][read].astype(np.int64)
        is_whole = np.array([self._traced.is_whole_number(block) for block in blocks])
        if is_whole.any():
            stated = single_parameters(tape)
            numbers = np.concatenate([numbers, np.setdiff1d(stated[is_whole[stated // BLOCK_STRIDE]], numbers)])
        by_block = [
            (*block.accepted_range, block.period, 0, 0, block.source, whole)
            for block, whole in zip(blocks, is_whole, strict=True)
        ]
        inputs = np.array(by_block, INPUT).take(numbers // BLOCK_STRIDE)
        inputs["index"], inputs["gate"][: len(read)] = numbers % BLOCK_STRIDE, read
        return inputs


def _written_out(network: Network) -> Network:
    if expansion_size(network) > _LARGEST_EXPANSION:
        raise Untraceable("it has a global rule that is too large to write out")
    return expanded(network)


def single_parameters(tape: Tape) -> Ints:
    """The numbers of the tape's parameters that are no tables."""
    count = tape.gate_count
    chosen = (tape.op[:count] == PARAMETER) & (tape.start[:count] == tape.start[1 : count + 1])
    return tape.number[:count][chosen].astype(np.int64)
