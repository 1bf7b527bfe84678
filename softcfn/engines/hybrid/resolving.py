"""Solving the integer program again over a few variables, with the others held."""

import dataclasses
import threading
import time
from typing import NamedTuple

import numpy as np

import ilp
from softcfn.compiler.network import Network
from softcfn.engines.hybrid.graph import Graph
from softcfn.engines.hybrid.subprogram import Cutter, Subprogram
from softcfn.engines.linear import linearize
from softcfn.gates.kinds import Floats, Ints

_SURCHARGE = 0.1


class Answer(NamedTuple):
    assignment: Ints | None
    proven: bool  # that there is nothing better over these variables
    seconds: float = 0.0  # that the solver took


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
        sub = self.cutter.cut(self.graph.with_slacks(variables)[self.cutter.gates], self.columns(assignment))
        if sub is None:
            return Answer(None, True)
        program = dataclasses.replace(sub.program, objectives=(ilp.Objective(np.zeros(len(sub.columns))),))
        return self._solve(sub._replace(program=program), assignment, None, "restarts", effort)

    def improve(self, assignment: Ints, variables: Ints, effort: Effort, *, restless: bool) -> Answer:
        """The best values of the variables; if ``restless``, with a surcharge on the largest costs now being paid.

        The surcharge moves a cost that cannot be removed here to somewhere else, where another neighbourhood may.
        """
        program, current = self.linear.program, self.columns(assignment)
        free = self.graph.with_slacks(variables)[self.cutter.gates] | self.is_everything(variables)
        surcharge = None
        if restless:
            cost = program.objectives[-1].cost
            surcharge = _SURCHARGE * cost * (current != np.where(cost > 0, program.lower, program.upper))
            surcharge[np.abs(surcharge) < _SURCHARGE * np.abs(surcharge).max(initial=0)] = 0
        sub = self.cutter.cut(free, current, surcharge)
        if sub is None:
            return Answer(None, True)
        return self._solve(sub, assignment, current[sub.columns], "presolved", effort)

    def is_everything(self, variables: Ints) -> bool:
        searched = self.graph.searched
        return len(variables) >= len(searched) and bool(np.isin(searched, variables).all())

    def _solve(self, sub: Subprogram, assignment: Ints, start: Floats | None, tactic: str, effort: Effort) -> Answer:
        began = time.monotonic()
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
        found = (
            None
            if result.values is None
            else self.linear.assignment(sub.whole(result.values), assignment.astype(float))
        )
        return Answer(found, result.status in ("optimal", "infeasible"), time.monotonic() - began)
