"""Two ways to solve the network again over a few variables, with the others held."""

import dataclasses
import time
from typing import NamedTuple

import numpy as np

import ilp
from softcfn._support.budget import Budget
from softcfn._support.errors import EngineError, ModelError
from softcfn._support.stopping import Signal
from softcfn.compiler.network import Network, compile_network
from softcfn.engines import integer_program
from softcfn.engines.base import Settings, Status
from softcfn.engines.hybrid import tuning
from softcfn.engines.hybrid.graph import DependencyGraph
from softcfn.engines.hybrid.subprogram import Slicer, Subprogram
from softcfn.engines.linear import linearize
from softcfn.gates.kinds import Floats, Ints


class Answer(NamedTuple):
    assignment: Ints | None
    proven: bool  # that there is nothing better over these variables
    seconds: float = 0.0  # that the solver took
    is_global: bool = False  # whether the proof is for the whole network


class Effort(NamedTuple):
    seconds: float  # for the solver
    budget: Budget
    rng: np.random.Generator


class SlicingResolver:
    """Builds the whole program once, and slices each subprogram out of it. On large rosters that is 5 times quicker."""

    def __init__(self, network: Network, graph: DependencyGraph) -> None:
        self.linear = linearize(network)
        self.slicer = Slicer(self.linear)
        # Expanding a rule numbers the gates anew.
        self._graph = graph if self.linear.network is network else DependencyGraph(self.linear.network)
        self._latest: tuple[Ints | None, Floats] = None, np.zeros(0)

    def columns(self, assignment: Ints) -> Floats:
        latest = self._latest
        if latest[0] is not assignment:
            latest = self._latest = assignment, self.linear.start(assignment)
        return latest[1]

    def satisfy(self, assignment: Ints, variables: Ints, effort: Effort) -> Answer:
        """Any values of the variables that keep the hard rules which mention them."""
        sub = self.slicer.slice(self._graph.with_slacks(variables)[self.slicer.gates], self.columns(assignment))
        if sub is None:
            return Answer(None, True)
        program = dataclasses.replace(sub.program, objectives=(ilp.Objective(np.zeros(len(sub.columns))),))
        return self._solve(sub._replace(program=program), assignment, None, "restarts", effort)

    def improve(self, assignment: Ints, variables: Ints, effort: Effort, *, perturbed: bool = False) -> Answer:
        """The best values of the variables; if ``perturbed``, with a surcharge on the largest costs being paid.

        The surcharge moves a cost that cannot be removed here to somewhere else, where another neighbourhood may.
        """
        program, current = self.linear.program, self.columns(assignment)
        if self._graph.is_everything(variables):  # slicing adds costs up in floating point, which a proof must not
            whole = Subprogram(program, np.arange(program.n_columns), current)
            return self._solve(whole, assignment, current, "presolved", effort)._replace(is_global=True)
        surcharge = None
        if perturbed:
            cost = program.objectives[-1].cost
            surcharge = tuning.SURCHARGE * cost * (current != np.where(cost > 0, program.lower, program.upper))
            surcharge[np.abs(surcharge) < tuning.SURCHARGE * np.abs(surcharge).max(initial=0)] = 0
        sub = self.slicer.slice(self._graph.with_slacks(variables)[self.slicer.gates], current, surcharge)
        if sub is None:
            return Answer(None, True)
        return self._solve(sub, assignment, current[sub.columns], "presolved", effort)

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
                stop=Signal(effort.budget.is_over),
                tactic=tactic,
            )
        except (ilp.RangeError, ilp.SolverError):  # the whole program's solver reports these if they concern it too
            return Answer(None, False)
        found = None
        if result.values is not None:
            found = self.linear.assignment(sub.whole(result.values), assignment.astype(float))
        return Answer(found, result.status in ("optimal", "infeasible"), time.monotonic() - began)


class CompilingResolver:
    """Compiles the model again with the held variables as constants.

    It needs no whole program, and CP-SAT gets tours and schedules as its own constraints.
    """

    def __init__(self, network: Network, graph: DependencyGraph) -> None:
        self._network, self._graph = network, graph

    def improve(self, assignment: Ints, variables: Ints, effort: Effort, *, perturbed: bool = False) -> Answer:
        """The best values of the variables. It does not perturb."""
        network, count = self._network, self._network.variable_count
        is_free = self._graph.with_slacks(variables)[1 : 1 + count]
        lower, upper = network.problem.tape.lower.copy(), network.problem.tape.upper.copy()
        lower[:count] = np.where(is_free, network.lower, assignment)
        upper[:count] = np.where(is_free, network.upper, assignment)
        sub = compile_network(network.problem, domains=(lower, upper))
        if network.restate is not None:
            sub = network.restate(sub)
        began, budget = time.monotonic(), effort.budget.share(seconds=effort.seconds)
        settings = Settings(
            budget=budget, seed=int(effort.rng.integers(2**31)), threads=1, start=assignment.astype(float)
        )
        try:
            outcome = integer_program.solve(sub, settings)
        except (ModelError, EngineError):  # such as a program that is too large, so the neighbourhood must shrink
            return Answer(None, False)
        found = None if outcome.assignment is None else outcome.assignment[:count]
        return Answer(found, outcome.status in (Status.OPTIMAL, Status.INFEASIBLE), time.monotonic() - began)
