"""The hard elements of a model: those of hard rules, of infinite penalties, and the infinite scores that forbid."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from softcfn._support.budget import Budget, checkpoint
from softcfn._support.reports import Table, listing
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.display.places import cells_of
from softcfn.expressions import Expr, Kind, Labels
from softcfn.expressions.data import subscript
from softcfn.gates.evaluate import gate_values, view_values
from softcfn.gates.kinds import AND, EQ, FALSE, MUL, RATIO, SUB, SUM, TRUE, Ints, gate_of, negation
from softcfn.gates.simplify import cone, simplify
from softcfn.gates.tape import Tape
from softcfn.model.problem import Problem, Variable

_MOST_VALUES_TRIED = 256
SECONDS_TO_DESCRIBE = 2e-5  # one element
_GRACE = 0.3  # seconds past the end of a budget in which what was found may still be described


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
        if self.reached:
            for gate in gates[np.isin(tape.op[gates], (SUM, SUB, MUL, RATIO))].tolist():
                if any(gate_of(literal) in self.reached for literal in self._operands(gate)):
                    self.reached.add(gate)

    def _operands(self, gate: int) -> list[int]:
        return self.tape.operands[self.tape.start[gate] : self.tape.start[gate + 1]].tolist()

    def conditions(self, wire: int) -> Iterator[int]:
        """A truth value for each infinite term of ``wire``, which holds where that term counts."""
        tape, pending, seen = self.tape, [(gate_of(wire), TRUE)], set()
        while pending:
            gate, guard = step = pending.pop()
            if gate not in self.reached or step in seen:
                continue
            checkpoint()
            seen.add(step)
            operands = self._operands(gate)
            if not operands:
                yield guard
            elif tape.op[gate] == MUL:
                for factor, other in (operands, operands[::-1]):
                    if gate_of(factor) in self.reached:
                        counts = negation(tape.binary(EQ, np.int64(other), np.int64(FALSE)))
                        pending.append((gate_of(factor), int(tape.binary(AND, np.int64(guard), counts))))
            else:
                pending += [(gate_of(literal), guard) for literal in reversed(operands)]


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
        if not infinities.reached:
            return found
        for number, totals in summed.items():
            weights = np.broadcast_to(np.ravel(problem.rules[number].penalty) if number >= 0 else 1, totals.shape)
            for place in np.flatnonzero((weights != 0) & (weights != math.inf)).tolist():
                found += [(negation(met), number, place) for met in infinities.conditions(int(totals[place]))]
        return found

    def __len__(self) -> int:
        return len(self.wires)

    def names(self) -> list[str]:
        return [self.problem.rules[number].name if number >= 0 else "score" for number in self.rules.tolist()]

    def described(self, chosen: Ints, budget: Budget) -> list[HardElement] | None:
        """None if they are too many to describe in time."""
        if SECONDS_TO_DESCRIBE * len(chosen) > _GRACE + (0 if budget.is_stopped() else budget.remaining()):
            return None
        problem, chosen = self.problem, np.sort(chosen)
        scopes = cells_of(problem.tape, self.wires[chosen])
        places = _located(problem, np.unique(np.fromiter(itertools.chain.from_iterable(scopes), np.int64)))
        names = {cell: variable.name + subscript(index) for cell, (variable, index) in places.items()}
        allowed = self._allowed_codes(
            {e: cells[0] for e, cells in zip(chosen.tolist(), scopes, strict=True) if len(cells) == 1}
        )
        described = []
        for element, number, cells in zip(chosen.tolist(), self.rules[chosen].tolist(), scopes, strict=True):
            about = tuple([names[cell] for cell in cells])
            allows = _values(places[cells[0]][0].array, allowed[element]) if element in allowed else None
            if number < 0:
                described.append(HardElement("score", places[cells[0]][1] if cells else (), about, None, allows))
            else:
                rule = problem.rules[number]
                index = (*rule.origin, *map(int, np.unravel_index(self.places[element], rule.shape)))
                described.append(HardElement(rule.name, index, about, number, allows))
        return described

    def _allowed_codes(self, cell_of: dict[int, int]) -> dict[int, list[int]]:
        """For elements that are each about one variable, the codes that keep them, if it has few."""
        tape = self.problem.tape
        elements, cells = np.array(list(cell_of.items()), np.int64).reshape(-1, 2).T
        few = tape.upper[cells] - tape.lower[cells] < _MOST_VALUES_TRIED
        elements, lower, upper = elements[few], tape.lower[cells[few]], tape.upper[cells[few]]
        if not len(elements):
            return {}
        circuit, views = simplify(tape, self.wires[elements])
        steps = np.arange((upper - lower).max() + 1)  # row k has every variable at its k-th value
        rows = (np.minimum(tape.lower + step, tape.upper) for step in steps)
        kept = np.array([view_values(gate_values(circuit, row), views) != 0 for row in rows]).T
        kept &= steps <= (upper - lower)[:, None]
        return {
            int(element): (least + steps[keeps]).tolist()
            for element, least, keeps in zip(elements, lower, kept, strict=True)
        }


def _located(problem: Problem, cells: Ints) -> dict[int, tuple[Variable, tuple[int, ...]]]:
    """The array and the index of each of some sorted cells."""
    places: dict[int, tuple[Variable, tuple[int, ...]]] = {}
    for variable in problem.variables.values():
        first, stop = cells.searchsorted([variable.cells.start, variable.cells.stop])
        if first < stop:
            inside, shape = cells[first:stop], variable.array.shape
            indices = np.transpose(np.unravel_index(inside - variable.first, shape)).tolist() if shape else [[]]
            places |= {cell: (variable, tuple(index)) for cell, index in zip(inside.tolist(), indices, strict=True)}
    return places


def _values(array: Expr, codes: list[int]) -> tuple[object, ...]:
    if isinstance(array, Labels):
        return tuple(array.labels[code] for code in codes)
    return tuple(map(bool, codes) if array.kind is Kind.BOOLEAN else codes)
