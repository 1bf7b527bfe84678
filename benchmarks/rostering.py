"""Nurse rostering under a time limit: auto beside CP-SAT and HiGHS alone, by their gaps to the best known values."""

import csv
import math
import statistics
from collections.abc import Iterator
from pathlib import Path

import softcfn as sc
from benchmarks.common import options, print_table
from examples.nurse_rostering import build_model, read_instance

SOLVERS = ("auto", "cpsat", "highs")


def gap_text(gap: float) -> str:
    return f"{gap:.1%}" if math.isfinite(gap) else "no roster"


def rows(folder: Path, instances: list[int], solvers: list[str], seconds: float) -> Iterator[list[object]]:
    with (folder / "best_known.csv").open(newline="") as file:
        best_known = {row["file"]: int(row["best_known"]) for row in csv.DictReader(file)}
    gaps: dict[str, list[float]] = {solver: [] for solver in solvers}
    for number in instances:
        name, cells = f"Instance{number}.txt", []
        for run in sc.compare(build_model(read_instance(folder / name))[0], time_limit=seconds, solvers=solvers):
            gap = math.inf if run.objective is None else run.objective / best_known[name] - 1
            gaps[run.solver].append(gap)
            found = f"{run.objective:g} ({gap_text(gap)}), first at {run.time_to_first:.1f} s" if run.solution else None
            cells.append(found or "no roster")
        yield [number, best_known[name], *cells]
    yield ["mean gap", "", *(gap_text(statistics.fmean(own)) for own in gaps.values())]


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--instances", type=int, nargs="+", help="default: 4 to 8 and 13, then 20 at twice the time")
    parser.add_argument("--solvers", nargs="+", default=list(SOLVERS))
    parser.add_argument("--time-limit", type=float, help="seconds for each run (default: 30)")
    arguments = parser.parse_args(argv)
    seconds = arguments.time_limit or (4 if arguments.quick else 30)
    instances = arguments.instances
    for numbers, limit in (
        [(instances, seconds)] if instances else [([4, 5, 6, 7, 8, 13], seconds), ([20], 2 * seconds)]
    ):
        table = rows(arguments.data / "nurse_rostering", numbers, arguments.solvers, limit)
        print_table(f"Penalty after {limit:g} s", ["Instance", "Best known", *arguments.solvers], table)


if __name__ == "__main__":
    main()
