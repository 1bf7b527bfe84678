"""The engine that hands a network's whole integer linear program to a solver."""

import dataclasses
import math

import ilp
from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import EngineError, InexactError
from softcfn._support.stopping import Signal
from softcfn.compiler.network import Network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.linear import linearize
from softcfn.gates.kinds import Floats


def solve(network: Network, settings: Settings, solver: str | None = None) -> Outcome:
    """Solve with the named solver, or with the one that suits the program."""
    try:
        with settings.budget.applied():
            linear = linearize(network, solver=solver or "cpsat")
    except OutOfBudget:
        return Outcome(Status.UNKNOWN, None, (-math.inf,) * len(network.costs), "integer program")
    program, budget = linear.program, settings.budget
    incumbent = Incumbent(network, dataclasses.replace(settings, verbose=False) if settings.verbose else settings)

    def improved(values: Floats, _bound: float) -> None:
        incumbent.offer(linear.assignment(values, settings.start), "integer program")

    def bounded(bound: float) -> None:
        assert settings.on_bound is not None
        settings.on_bound(network, bound)

    try:
        solver = solver or ilp.choose_solver(program)
        result = ilp.solve(
            program,
            solver,  # type: ignore[arg-type]
            time_limit=budget.remaining() if budget.is_timed else None,
            seed=settings.seed,
            threads=settings.threads,
            start=None if settings.start is None else linear.start(settings.start),
            verbose=settings.verbose,
            on_solution=improved if settings.on_solution or budget.is_timed else None,
            on_bound=bounded if settings.on_bound else None,
            cbc_gap=settings.gap or 0.0,
            stop=Signal(budget.is_stopped) if budget.is_stoppable else None,
        )
    except ilp.RangeError as error:
        raise InexactError(f"the model cannot be solved exactly: {error}") from None
    except ilp.SolverError as error:
        raise EngineError(str(error)) from error
    assignment = None if result.values is None else linear.assignment(result.values, settings.start)
    if result.status == "feasible" and incumbent.best is not None:
        assignment = incumbent.best.assignment  # an indicator that is needlessly on can hide the best from the solver
    route = f"integer program ({solver})"
    return Outcome(Status(result.status), assignment, result.bounds, route, result.interrupted, tuple(incumbent.trace))
