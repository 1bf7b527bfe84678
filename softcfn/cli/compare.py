"""``softcfn compare``."""

from argparse import Namespace

from softcfn.cli import exit_codes
from softcfn.cli.output import new_axes, print_json, progress, save_figure, show
from softcfn.cli.reading import read_model
from softcfn.engines.names import SOLVERS
from softcfn.inference.comparison import compare


def run(options: Namespace) -> int:
    model, solvers = read_model(options), options.solver or SOLVERS
    with progress(f"Running {', '.join(solvers)}, for up to {options.time_limit:g} s each"):
        runs = compare(
            model, solvers=solvers, time_limit=options.time_limit, seeds=options.seeds, threads=options.threads
        )
    statuses = {run.status for run in runs}
    status = next((best for best in ("optimal", "feasible", "infeasible") if best in statuses), "unknown")
    if options.json:
        objective = None if runs.best is None else runs.best.objective
        print_json({"status": status, "objective": objective, "interrupted": runs.interrupted, "runs": runs.records()})
    else:
        show(runs.blocks())
    if options.csv:
        runs.to_csv(options.csv)
    if options.plot:
        runs.plot(ax=(axes := new_axes()))
        save_figure(axes.figure, options.plot)
    return exit_codes.of_status(status, runs.interrupted)
