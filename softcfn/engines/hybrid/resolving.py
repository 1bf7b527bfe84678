"""Solving the integer program again over a few variables, with the others held."""

import dataclasses
import threading
from typing import NamedTuple

import numpy as np

import ilp
from softcfn.circuit.gates import Flags, Floats, Ints
from softcfn.engines.hybrid.graph import Graph
from softcfn.engines.hybrid.subprogram import Cutter, Subprogram
from softcfn.linear import linearize
from softcfn.network import Network


class Answer(NamedTuple):
    assignment: Ints | None
    proven: bool  # that there is nothing better over these variables


class Effort(NamedTuple):
    seconds: float
    stop: threading.Event
    rng: np.random.Generator


class Resolver:
    def __init__(self, network: Network) -> None:
        self.linear = linearize(network)
        self.graph, self.cutter = Graph(network), Cutter(self.linear)
        self._latest: tuple[Ints | None, Floats] = None, np.zeros(0)

    def columns(self, assignment: Ints) -> Floats:
        latest = self._latest
        if latest[0] is not assignment:
            latest = self._latest = assignment, self.linear.start(assignment)
        return latest[1]

    def satisfy(self, assignment: Ints, variables: Ints, effort: Effort) -> Answer:
        """Any values of the variables that keep the hard rules which mention them."""
        sub = self.cutter.cut(self.graph.dependents(variables)[self.cutter.gates], self.columns(assignment))
        if sub is None:
            return Answer(None, True)
        program = dataclasses.replace(sub.program, objectives=(ilp.Objective(np.zeros(len(sub.columns))),))
        return self._solve(sub._replace(program=program), assignment, None, "restarts", effort)

    def improve(self, assignment: Ints, variables: Ints, effort: Effort, allowed: Flags | None = None) -> Answer:
        """The best values of the variables. Columns that are 0 and not ``allowed`` stay so."""
        current, free = self.columns(assignment), self.graph.dependents(variables)[self.cutter.gates]
        sub = self.cutter.cut(free if allowed is None else free & (allowed | (current != 0)), current)
        if sub is None:
            return Answer(None, True)
        start = current[sub.columns] if effort.rng.random() < K("HINT", 1) else None
        return self._solve(sub, assignment, start, "presolved", effort)

    def _solve(self, sub: Subprogram, assignment: Ints, start: Floats | None, tactic: str, effort: Effort) -> Answer:
        try:
            result = ilp.solve(
                sub.program,
                "cpsat" if sub.program.integer.all() else "highs",
                time_limit=effort.seconds,
                seed=int(effort.rng.integers(2**31)),
                threads=1,
                start=start,
                stop=effort.stop,
                tactic=tactic,
            )
        except (ilp.RangeError, ilp.SolverError):  # the whole program's solver reports these if they concern it too
            return Answer(None, False)
        found = None if result.values is None else self.linear.assignment(sub.whole(result.values), assignment)
        return Answer(found, result.status in ("optimal", "infeasible"))
KNOBS={}
K=KNOBS.get
