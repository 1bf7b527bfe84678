"""Global constraints in a CP-SAT model, as its cp_model.proto describes them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from ilp.constraints import (
    Affine,
    AllDifferent,
    Automaton,
    Circuit,
    Constraint,
    Cumulative,
    Indicators,
    NoOverlap,
    Table,
)

INT64 = 2**63 - 1  # CP-SAT's infinity

Term = tuple[int, int, int]  # a column, its coefficient and an offset


class ConstraintWriter:
    """Adds constraints to a model that has the program's columns. It appends one variable, which is always true."""

    def __init__(self, model: Any) -> None:
        self._model, self._add = model, model.constraints.add
        self._true = len(model.variables)
        model.variables.add().domain.extend([1, 1])
        self._intervals: dict[tuple[Term, Term, Term, int], int] = {}  # a task on several resources is one interval

    def add(self, constraint: Constraint) -> None:
        match constraint:
            case NoOverlap():
                intervals = self._intervals_of(constraint)
                self._add().no_overlap.intervals.extend(intervals)
            case Cumulative():
                intervals = self._intervals_of(constraint)
                cumulative = self._add().cumulative
                cumulative.intervals.extend(intervals)
                _extend(cumulative.demands, constraint.demands)
                _fill(cumulative.capacity, *_terms(constraint.capacity))
            case Circuit(tails, heads, chosen):
                circuit = self._add().circuit
                circuit.tails.extend(tails.tolist())
                circuit.heads.extend(heads.tolist())
                circuit.literals.extend(self._literals(chosen))
            case AllDifferent(operands):
                _extend(self._add().all_diff.exprs, operands)
            case Table(tuples, operands):
                table = self._add().table
                _extend(table.exprs, operands)
                table.values.extend(tuples.ravel().tolist())
            case Automaton(moves, start, accepting, symbols):
                automaton = self._add().automaton
                automaton.starting_state = start
                automaton.final_states.extend(accepting.tolist())
                automaton.transition_tail.extend(moves[:, 0].tolist())
                automaton.transition_label.extend(moves[:, 1].tolist())
                automaton.transition_head.extend(moves[:, 2].tolist())
                _extend(automaton.exprs, symbols)
            case Indicators(levels, subjects, literals):
                for level, subject, literal in zip(
                    levels.tolist(), _terms(subjects), self._literals(literals), strict=True
                ):
                    self._add_indicator(literal, subject, level)

    def _add_indicator(self, literal: int, subject: Term, level: int) -> None:
        column, coefficient, offset = subject
        value = level - offset
        for condition, domain in ((literal, [value, value]), (~literal, [-INT64 - 1, value - 1, value + 1, INT64])):
            constraint = self._add()
            constraint.enforcement_literal.append(condition)
            linear = constraint.linear
            linear.domain.extend(domain)
            if coefficient:
                linear.vars.append(column)
                linear.coeffs.append(coefficient)

    def _intervals_of(self, tasks: NoOverlap | Cumulative) -> list[int]:
        parts = _terms(tasks.starts), _terms(tasks.sizes), _terms(tasks.ends), self._literals(tasks.present)
        return [self._interval(task) for task in zip(*parts, strict=True)]

    def _interval(self, task: tuple[Term, Term, Term, int]) -> int:
        if task not in self._intervals:
            start, size, end, present = task
            self._intervals[task] = len(self._model.constraints)
            constraint = self._add()
            if present != self._true:
                constraint.enforcement_literal.append(present)
            interval = constraint.interval
            _fill(interval.start, start)
            _fill(interval.size, size)
            _fill(interval.end, end)
        return self._intervals[task]

    def _literals(self, literals: Affine) -> list[int]:
        """In CP-SAT's notation, where `~v` is the negation of variable v."""
        columns, coefficients, offsets = literals
        variables = np.where(coefficients == 0, self._true, columns)
        return np.where(coefficients + offsets == 1, variables, ~variables).tolist()


def _terms(affine: Affine) -> Iterator[Term]:
    return zip(affine.columns.tolist(), affine.coefficients.tolist(), affine.offsets.tolist(), strict=True)


def _fill(expression: Any, term: Term) -> None:
    column, coefficient, expression.offset = term
    if coefficient:
        expression.vars.append(column)
        expression.coeffs.append(coefficient)


def _extend(expressions: Any, affine: Affine) -> None:
    for term in _terms(affine):
        _fill(expressions.add(), term)
