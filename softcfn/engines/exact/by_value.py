"""Splitting terms by the value of one variable, so that the search can track the values one at a time.

"This label has not appeared before" compiles to ``unseen[y]``, a choice among one running result per label. Tracking
that term puts them all into the search's state, which then has 2^k values. The term is also the sum over the labels a
of ``(y == a) * unseen[a]``, and of these the search tracks only the few that some answer breaks. This is known as
decremental state-space relaxation.
"""

import dataclasses
from collections.abc import Iterator

import numpy as np

from softcfn.compiler.network import Cost, Network
from softcfn.engines.exact.layout import MANY, Plan
from softcfn.engines.exact.tuning import DEEPEST_CHOICE, MOST_SPLIT_GATES, WIDEST_SPLIT_GATE
from softcfn.gates.kinds import AND, EDGE, FALSE, GATE, IS, SELECT, SUM, Circuit, Flags, gate_of, is_negated, negation


def wide_choices(plan: Plan) -> Flags:
    """The gates in which one variable chooses among results of many variables."""
    is_choice = (plan.gates["op"] == SELECT) & (plan.scopes["second"] == MANY)
    if np.count_nonzero(is_choice):
        choosers = plan.edges["literal"][plan.gates["start"][is_choice]]
        scopes = plan.scopes[gate_of(choosers)]
        is_choice[is_choice] = (scopes["first"] > 0) & (scopes["second"] == 0) & ~is_negated(choosers)
    return is_choice


def split_by_value(network: Network, plan: Plan) -> Network | None:
    """The same costs and hard rules, with each term that reads a wide choice split. None if there is no such term."""
    if not (is_choice := wide_choices(plan)).any():
        return None
    (cost,), splitter, wide = network.costs, _Splitter(network.circuit, is_choice), set(plan.wide_terms.tolist())
    hard: list[int] = []
    for literal in network.hard.tolist():
        cases = splitter.cases(negation(literal)) if gate_of(literal) in wide else None
        hard += [literal] if cases is None else [negation(2 * case) for case in cases]
    terms, constant = [], cost.constant
    for gate, weight in zip(cost.gates.tolist(), cost.weights.tolist(), strict=True):
        # A case is 0 for the other values, which must be the least that it costs. So a reward is restated as a penalty.
        is_reward = weight < 0 and splitter.is_boolean(gate)
        is_split = gate in wide and (is_reward or (weight > 0 and network.circuit.gates["lower"][gate] == 0))
        if (cases := splitter.cases(2 * gate + is_reward) if is_split else None) is None:
            terms.append((gate, weight))
        else:
            terms += [(case, abs(weight)) for case in cases]
            constant += weight * is_reward
    if not splitter.gates:
        return None
    gates, weights = np.array(terms).reshape(-1, 2).T
    costs = (Cost(gates.astype(np.int64), weights.copy(), constant),)
    return dataclasses.replace(network, circuit=splitter.extended(), hard=np.array(hard, np.int64), costs=costs)


class _Splitter:
    """Appends the gates of terms' cases to a circuit."""

    def __init__(self, circuit: Circuit, is_choice: Flags) -> None:
        self._circuit, self._is_choice = circuit, is_choice
        self.gates: list[tuple[float, ...]] = []
        self._edges: list[tuple[int, float]] = []

    def is_boolean(self, gate: int) -> bool:
        _, is_integer, _, _, _, lower, upper = self._circuit.gates[gate].item()
        return bool(is_integer and lower >= 0 and upper <= 1)

    def extended(self) -> Circuit:
        gates = np.concatenate([self._circuit.gates, np.array(self.gates, GATE)], dtype=GATE)
        edges = np.concatenate([self._circuit.edges, np.array(self._edges, EDGE)])
        return self._circuit._replace(gates=gates, edges=edges)

    def cases(self, literal: int) -> list[int] | None:
        """New gates whose values add up to the literal's, one per value of a chooser; None if it reads no choice."""
        if len(self.gates) > MOST_SPLIT_GATES or not (path := self._path_to_choice(gate_of(literal), DEEPEST_CHOICE)):
            return None
        return list(self._cases_along(literal, path))

    def _operands(self, gate: int) -> list[tuple[int, float]]:
        return self._circuit.edges[self._circuit.gates["start"][gate] : self._circuit.gates["stop"][gate]].tolist()

    def _path_to_choice(self, gate: int, depth: int) -> list[int]:
        """A wide choice, and the gates that lead from it up to this one."""
        if self._is_choice[gate]:
            return [gate]
        operands = self._operands(gate) if depth else []
        for literal, _ in operands if len(operands) <= WIDEST_SPLIT_GATE else ():
            if path := self._path_to_choice(gate_of(literal), depth - 1):
                return [*path, gate]
        return []

    def _cases_along(self, literal: int, path: list[int]) -> Iterator[int]:
        (chooser, _), *options = self._operands(path[0])
        originals = self._circuit.gates[path].tolist()
        operands, is_boolean = [self._operands(gate) for gate in path], self.is_boolean(path[-1])
        least, most = self._circuit.gates[["lower", "upper"]][gate_of(chooser)].item()
        for value in range(int(least), int(most) + 1):
            # Copy the path, with the chosen option in place of the choice. Only a conjunction takes a negated operand.
            option = options[value][0]
            copy = self._add(AND if is_negated(option) else SUM, [(option, 1.0)], 0.0, originals[0])
            for step in range(1, len(path)):
                edges = [(2 * copy + (e & 1) if gate_of(e) == path[step - 1] else e, w) for e, w in operands[step]]
                copy = self._add(originals[step][0], edges, originals[step][4], originals[step])
            applies = 2 * self._add(IS, [(chooser, 1.0)], value)
            if is_boolean:
                yield self._add(AND, [(applies, 1.0), (2 * copy + (literal & 1), 1.0)])
            else:
                yield self._add(SELECT, [(applies, 1.0), (FALSE, 1.0), (2 * copy, 1.0)], 0.0, originals[-1])

    def _add(
        self, op: int, edges: list[tuple[int, float]], number: float = 0.0, like: tuple[float, ...] | None = None
    ) -> int:
        """A new gate with the range of the record ``like``, or else a truth value."""
        _, is_integer, _, _, _, lower, upper = like or (0, True, 0, 0, 0, 0.0, 1.0)
        start = len(self._circuit.edges) + len(self._edges)
        self._edges += edges
        self.gates.append((op, is_integer, start, start + len(edges), number, lower, upper))
        return len(self._circuit.gates) + len(self.gates) - 1
