"""Global constraints, which a program for CP-SAT may have beside its rows. Each can check a solution itself."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ilp.matrix import Floats

Ints = NDArray[np.int64]


class Affine(NamedTuple):
    """The whole numbers `coefficients * x[columns] + offsets`. A constant has the coefficient 0.

    As *literals*, each is 0, 1, a 0/1 column or one minus such a column.
    """

    columns: Ints
    coefficients: Ints
    offsets: Ints

    def at(self, values: Floats) -> Ints:
        return self.coefficients * values[self.columns].astype(np.int64) + self.offsets

    def largest(self, magnitudes: Floats) -> float:
        """A bound on their sizes, given one on each column's."""
        return float((np.abs(self.coefficients) * magnitudes[self.columns] + np.abs(self.offsets)).max(initial=0.0))


class NoOverlap(NamedTuple):
    """Of two present tasks, one ends no later than the other starts. Rows must say that `starts + sizes == ends`."""

    starts: Affine
    sizes: Affine  # never negative within the columns' bounds
    ends: Affine
    present: Affine  # literals

    def holds(self, values: Floats) -> bool:
        present = self.present.at(values) == 1
        starts, ends = self.starts.at(values)[present], self.ends.at(values)[present]
        order = np.lexsort((ends, starts))
        return bool((ends[order[:-1]] <= starts[order[1:]]).all())


class Cumulative(NamedTuple):
    """At no time do the present tasks with `start <= time < end` demand more than the capacity."""

    starts: Affine
    sizes: Affine
    ends: Affine
    present: Affine
    demands: Affine  # never negative within the columns' bounds
    capacity: Affine  # one number

    def holds(self, values: Floats) -> bool:
        demands = self.demands.at(values) * self.present.at(values)
        # At equal times the stable sort puts ends before starts.
        order = np.concatenate([self.ends.at(values), self.starts.at(values)]).argsort(kind="stable")
        load = np.concatenate([-demands, demands])[order].cumsum()
        return bool(load.max(initial=0) <= self.capacity.at(values)[0])


class Circuit(NamedTuple):
    """The chosen arcs form one cycle through all the nodes that any arc touches. No arc is a self-loop."""

    tails: Ints
    heads: Ints
    chosen: Affine  # literals

    def holds(self, values: Floats) -> bool:
        chosen = self.chosen.at(values) == 1
        successor = dict(zip(self.tails[chosen].tolist(), self.heads[chosen].tolist(), strict=True))
        count = np.count_nonzero(np.bincount(np.concatenate([self.tails, self.heads])))
        if not len(successor) == np.count_nonzero(chosen) == count:
            return False
        first = node = next(iter(successor), -1)
        while node in successor:
            node = successor.pop(node)
        return node == first and not successor


class AllDifferent(NamedTuple):
    operands: Affine

    def holds(self, values: Floats) -> bool:
        return len(np.unique(self.operands.at(values))) == len(self.operands.columns)


class Table(NamedTuple):
    """The operands form one of the rows of `tuples`."""

    tuples: Ints
    operands: Affine

    def holds(self, values: Floats) -> bool:
        return bool((self.tuples == self.operands.at(values)).all(1).any())


class Automaton(NamedTuple):
    """A deterministic automaton accepts the symbols. Each row of `moves` is a state, a symbol and the next state."""

    moves: Ints
    start: int
    accepting: Ints
    symbols: Affine

    def holds(self, values: Floats) -> bool:
        following = {(state, symbol): target for state, symbol, target in self.moves.tolist()}
        state: int | None = self.start
        for symbol in self.symbols.at(values).tolist():
            state = following.get((state, symbol))
        return state in self.accepting.tolist()


class Indicators(NamedTuple):
    """`literals[i]` is 1 exactly if `subjects[i] == levels[i]`. Through a row, only bounds would pass between them."""

    levels: Ints
    subjects: Affine
    literals: Affine

    def holds(self, values: Floats) -> bool:
        return bool(((self.subjects.at(values) == self.levels) == self.literals.at(values)).all())


Constraint = NoOverlap | Cumulative | Circuit | AllDifferent | Table | Automaton | Indicators
