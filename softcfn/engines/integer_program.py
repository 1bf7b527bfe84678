"""The engine that hands a network's whole integer linear program to a solver."""

import ilp
from softcfn.circuit.gates import Floats
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.errors import EngineError, InexactError
from softcfn.linear import linearize
from softcfn.network import Network


def solve(network: Network, settings: Settings, solver: str | None = None) -> Outcome:
    """Solve with the named solver, or with the one that suits the program."""
    linear = linearize(network)
    program, trace = linear.program, []

    def improved(values: Floats, _bound: float) -> None:
        assignment = linear.assignment(values, settings.start)
        gate_values = network.gate_values(assignment)
        trace.append((settings.elapsed(), sum(cost.value(gate_values) for cost in network.costs)))
        if settings.on_solution is not None:
            settings.on_solution(assignment)

    try:
        solver = solver or ilp.choose_solver(program)
        result = ilp.solve(
            program,
            solver,  # type: ignore[arg-type]
            time_limit=settings.remaining(),
            seed=settings.seed,
            threads=settings.threads,
            start=None if settings.start is None else linear.start(settings.start),
            verbose=settings.verbose,
            on_solution=improved if settings.on_solution or settings.time_limit else None,
            stop=settings.stop,
        )
    except ilp.RangeError as error:
        raise InexactError(f"the model cannot be solved exactly: {error}") from None
    except ilp.SolverError as error:
        raise EngineError(str(error)) from error
    assignment = None if result.values is None else linear.assignment(result.values, settings.start)
    route = f"integer program ({solver})"
    return Outcome(Status(result.status), assignment, result.bounds, route, result.interrupted, tuple(trace))
