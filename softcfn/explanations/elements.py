"""The hard elements of a model: those of hard rules, of infinite penalties, and the infinite scores that forbid."""

import bisect
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softcfn._support.reports import Table, listing
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.display.places import cells_of
from softcfn.expressions import Expr, Kind, Labels
from softcfn.expressions.data import subscript
from softcfn.gates.kinds import AND, EQ, FALSE, MUL, RATIO, SUB, SUM, TRUE, Ints
from softcfn.gates.simplify import cone
from softcfn.gates.tape import Tape
from softcfn.model.problem import Problem
from softcfn.rules.rows import evaluator

_MOST_VALUES_TRIED = 256


class HardElement(NamedTuple):
    """One element of a hard rule. An infinite score is named "score", and has the index of its first variable."""

    name: str
    index: tuple[int, ...]  # type: ignore[assignment]
    variables: tuple[str, ...]  # the cells that it depends on, as in "tag[3]"
    rule: int | None  # its place in ``model.rules``, which tells apart rules that share a name; None for the score
    allows: tuple[object, ...] | None = None  # the values that keep it, if it is about one variable with few values

    def __str__(self) -> str:
        return self.name + subscript(self.index)


def elements_table(heading: str, elements: list[HardElement]) -> Table:
    def about(element: HardElement) -> str:
        if element.allows is None:
            return listing(element.variables, 4) or "no variable"
        if len(element.allows) == 1:
            return f"{element.variables[0]} = {element.allows[0]}"
        return f"{element.variables[0]} in {{{listing(element.allows)}}}"

    return Table((heading, "about"), [(str(element), about(element)) for element in elements])


class Infinities:
    """Finds where sums and products on a tape are infinite."""

    def __init__(self, tape: Tape, roots: Ints) -> None:
        self.tape, self.reached = tape, set()
        if np.isinf(tape.number[: tape.gate_count]).any():
            gates = cone(tape, roots)
            self.reached = set(gates[np.isinf(tape.number[gates])].tolist())
            for gate in gates[np.isin(tape.op[gates], (SUM, SUB, MUL, RATIO))].tolist() if self.reached else ():
                if any(literal >> 1 in self.reached for literal in self._operands(gate)):
                    self.reached.add(gate)

    def _operands(self, gate: int) -> list[int]:
        return self.tape.operands[self.tape.start[gate] : self.tape.start[gate + 1]].tolist()

    def conditions(self, wire: int) -> Iterator[int]:
        """A truth value for each infinite term of ``wire``, which holds where that term counts."""
        tape, pending, seen = self.tape, [(wire >> 1, TRUE)], set()
        while pending:
            gate, guard = step = pending.pop()
            if gate not in self.reached or step in seen:
                continue
            seen.add(step)
            operands = self._operands(gate)
            if not operands:
                yield guard
            elif tape.op[gate] == MUL:
                for factor, other in (operands, operands[::-1]):
                    if factor >> 1 in self.reached:
                        counts = tape.binary(EQ, np.int64(other), np.int64(FALSE)) ^ 1
                        pending.append((factor >> 1, int(tape.binary(AND, np.int64(guard), counts))))
            else:
                pending += [(literal >> 1, guard) for literal in reversed(operands)]


class HardElements:
    """Per element: ``wires``, whether it holds; ``rules``, its rule's place or -1; ``places``, its flat index there."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        with TAPE_LOCK:
            self.wires, self.rules, self.places = np.array(self._found(), np.int64).reshape(-1, 3).T.copy()

    def _found(self) -> list[tuple[int, int, int]]:
        problem = self.problem
        sums = {-1: problem.score} | {n: rule.distance for n, rule in enumerate(problem.rules) if rule.holds is None}
        summed = {number: total.wires.ravel() for number, total in sums.items() if total is not None}
        infinities = Infinities(problem.tape, np.concatenate([np.zeros(0, np.int64), *summed.values()]))
        found: list[tuple[int, int, int]] = []
        for number, rule in enumerate(problem.rules):
            if rule.kind != "repair" and np.any(hard := np.equal(rule.penalty, np.inf)):
                wires = (rule.distance == 0 if rule.holds is None else rule.holds).wires.ravel().tolist()  # type: ignore[union-attr]
                places = np.flatnonzero(hard).tolist() if hard.ndim else range(len(wires))
                found += [(wires[place], number, place) for place in places]
        for number, totals in summed.items() if infinities.reached else ():
            weights = np.broadcast_to(np.ravel(problem.rules[number].penalty) if number >= 0 else 1, totals.shape)
            for place in np.flatnonzero((weights != 0) & (weights != math.inf)).tolist():
                found += [(met ^ 1, number, place) for met in infinities.conditions(int(totals[place]))]
        return found

    def __len__(self) -> int:
        return len(self.wires)

    def names(self) -> list[str]:
        return [self.problem.rules[number].name if number >= 0 else "score" for number in self.rules.tolist()]

    def described(self, chosen: Ints) -> list[HardElement]:
        problem, chosen = self.problem, np.sort(chosen)
        variables = [variable for variable in problem.variables.values() if variable.array.size]
        firsts = [variable.first for variable in variables]

        def located(cell: int) -> tuple[Expr, str, tuple[int, ...]]:
            name, array, first = variables[bisect.bisect_right(firsts, cell) - 1]
            return array, name, tuple(map(int, np.unravel_index(cell - first, array.shape)))

        described = []
        for element, cells in zip(chosen.tolist(), cells_of(problem.tape, self.wires[chosen]), strict=True):
            places, number = [located(cell) for cell in cells], int(self.rules[element])
            names = tuple(name + subscript(index) for _, name, index in places)
            allows = self._allowed(element, cells[0], places[0][0]) if len(cells) == 1 else None
            if number < 0:
                described.append(HardElement("score", places[0][2] if places else (), names, None, allows))
            else:
                rule = problem.rules[number]
                index = (*rule.origin, *map(int, np.unravel_index(self.places[element], rule.shape)))
                described.append(HardElement(rule.name, index, names, number, allows))
        return described

    def _allowed(self, element: int, cell: int, array: Expr) -> tuple[object, ...] | None:
        tape = self.problem.tape
        if tape.upper[cell] - tape.lower[cell] >= _MOST_VALUES_TRIED:
            return None
        codes = np.arange(tape.lower[cell], tape.upper[cell] + 1)
        holds = evaluator(Expr(tape, self.wires[element], Kind.BOOLEAN), np.array([cell]))
        kept = codes[holds(codes[:, None])].tolist()
        if isinstance(array, Labels):
            return tuple(array.labels[code] for code in kept)
        return tuple(map(bool, kept) if array.kind is Kind.BOOLEAN else kept)
