"""``softcfn demo``."""

from argparse import Namespace

from softcfn.cli import exit_codes
from softcfn.cli.output import progress


def run(options: Namespace) -> int:
    with progress("Loading"):
        from softcfn.cli import sudoku

    limits = {"time_limit": options.time_limit, "threads": options.threads}
    solution = sudoku.run(options.seed, options.solver, options.output, **limits)
    return exit_codes.of_status(solution.status, solution.interrupted)
