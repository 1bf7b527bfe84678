"""``softcfn solve``."""

from argparse import Namespace
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from softcfn._support.reports import Block, Table
from softcfn.cli import exit_codes
from softcfn.cli.output import print_json, progress, show
from softcfn.cli.reading import read_model
from softcfn.display.summaries import headline, values_table
from softcfn.explanations.breakdown import explain
from softcfn.expressions.data import subscript
from softcfn.inference.solution import Solution

if TYPE_CHECKING:
    from softcfn.explanations import Infeasibility


def run(options: Namespace) -> int:
    model = read_model(options)
    limits = {"time_limit": options.time_limit, "seed": options.seed, "threads": options.threads}
    solution = model.solve(options.solver, gap=options.gap, **limits)
    reasons = None
    if options.explain and solution.status == "infeasible":
        from softcfn.explanations import explain_infeasible

        with progress("Finding the conflict"):
            reasons = explain_infeasible(
                model, solver="auto" if options.solver == "local" else options.solver, **limits
            )
    if options.json:
        print_json(_record(solution, reasons))
    else:
        show(_blocks(solution, reasons, options.values))
    return exit_codes.of_status(solution.status, solution.interrupted)


def _record(solution: Solution, reasons: "Infeasibility | None") -> dict[str, Any]:
    record: dict[str, Any] = {
        "status": solution.status.value,
        "objective": solution.objective if solution.feasible else None,
        "bound": solution.bound,
        "gap": solution.gap,
        "maximize": solution.network.problem.maximizing,
        "route": solution.route,
        "seconds": solution.seconds,
        "interrupted": solution.interrupted,
        "assignment": dict(solution) if solution.feasible else None,
        "paid": explain(solution).paid if solution.feasible else None,
    }
    if reasons is not None:
        record |= {name: getattr(reasons, name) for name in ("conflict", "minimal", "relaxation", "cheapest")}
    return record


def _blocks(solution: Solution, reasons: "Infeasibility | None", every_value: bool) -> Iterator[Block]:
    if solution.assignment is None:
        yield headline(solution)
        if reasons is not None:
            yield from reasons.blocks()
        elif solution.status == "infeasible":
            yield "--explain shows which."
        return
    yield from explain(solution).blocks()
    if every_value:
        rows = [(name + subscript(i), str(value)) for name in solution for i, value in np.ndenumerate(solution[name])]
        yield Table(("variable", "value"), rows, limit=None)
    else:
        yield values_table(solution)
