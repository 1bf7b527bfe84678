"""Local search on one thread, model building included: puzzles beside CP-SAT and pytoulbar2, then other models."""

import csv
import statistics
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import softcfn as sc
from benchmarks import local_search_models as models
from benchmarks.common import duration, options, print_table, timed
from examples import nurse_rostering
from softcfn._support.budget import Budget
from softcfn.compiler.network import compile_network
from softcfn.engines import local
from softcfn.engines.base import Settings

Build = Callable[[], sc.Model]
NETWORKS = ("404.wcsp", "505.wcsp", "brock200_4.clq.wcnf", "celar6sub0.wcsp", "pedigree9.uai", "GeomSurf-7-gm256.uai")


def summary(seconds: list[float]) -> str:
    """The median of runs, of which those that failed are infinite."""
    median, solved = statistics.median(seconds), int(np.isfinite(seconds).sum())
    return f"{duration(median) if median < np.inf else 'not reached'} ({solved}/{len(seconds)})"


def time_to_solve(build: Build, limit: float, seed: int) -> float:
    seconds, solution = timed(lambda: build().solve("local", threads=1, seed=seed, time_limit=limit))
    return seconds if solution.status == "optimal" else np.inf


def time_to_reach(build: Build, target: float, limit: float, seed: int) -> tuple[float, float]:
    """The time until a feasible assignment costs ``target`` or less, and the least cost found."""
    stop = threading.Event()

    def check(assignment: np.ndarray) -> None:
        if network.costs[0].value(network.gate_values(assignment)) <= target:
            stop.set()

    settings = Settings(budget=Budget(limit, stop), seed=seed, threads=1, on_solution=check)
    network = compile_network(build(), graded=True)
    trace = local.solve(network, settings).trace
    return settings.budget.elapsed() if stop.is_set() else np.inf, trace[-1][1] if trace else np.inf


def peer(solver: str, puzzle: str, size: int, limit: float) -> str:
    """Run in a process of its own, since pytoulbar2 can overrun its limit."""
    command = [sys.executable, "-m", "benchmarks.local_search_peers", solver, puzzle, str(size), str(limit)]
    try:
        seconds = float(subprocess.run(command, capture_output=True, timeout=limit + 10, check=True).stdout.split()[-1])
    except subprocess.TimeoutExpired:
        seconds = np.inf
    return duration(seconds) if seconds < np.inf else f"unsolved in {limit:g} s"


def puzzle_rows(seeds: int, limit: float) -> Iterator[list[str]]:
    for name, puzzle, size in (
        ("empty Sudoku 9x9", "sudoku", 3),
        ("empty Sudoku 25x25", "sudoku", 5),
        ("magic square 30x30", "magic_square", 30),
    ):
        ours = [time_to_solve(partial(getattr(models, puzzle), size), limit, seed) for seed in range(seeds)]
        yield [name, summary(ours), *(peer(solver, puzzle, size, limit) for solver in ("cpsat", "toulbar2"))]


def soft_rows(data: Path, seeds: int, limit: float) -> Iterator[list[str]]:
    puzzles = {f"empty {box**2}x{box**2}": (box, None) for box in (3, 4, 5)}
    for kind in ("16x16_45", "25x25_60"):
        puzzles[f"{kind.replace('_', ', ')}% given"] = models.read_sudoku(data / f"sudoku/lloyd_amos/inst{kind}_0.txt")
    for name, puzzle in puzzles.items():
        builds = [
            partial(models.sudoku, *puzzle),
            *(partial(models.soft_sudoku, *puzzle, f) for f in models.SOFT_FORMS),
        ]
        times = [[time_to_solve(build, limit, seed) for seed in range(seeds)] for build in builds]
        hard, *soft = map(statistics.median, times)
        yield [name, *map(summary, times), f"{max(soft) / hard:.2f}"]


def satisfaction_rows(data: Path, seeds: int, limit: float) -> Iterator[list[str]]:
    lines = (data / "sudoku/norvig/sudoku-top95.txt").read_text().split()
    grids = [np.reshape([*map(int, line.replace(".", "0"))], (9, 9)) for line in lines]
    yield ["95 hard Sudokus 9x9", summary([time_to_solve(partial(models.sudoku, 3, grid), limit, 0) for grid in grids])]
    for kind in ("16x16_45", "25x25_60", "25x25_45"):
        puzzles = map(models.read_sudoku, sorted((data / "sudoku/lloyd_amos").glob(f"inst{kind}_*.txt")))
        seconds = [time_to_solve(partial(models.sudoku, *puzzle), limit, 0) for puzzle in puzzles]
        yield [f"Sudokus {kind.replace('_', ', ')}% given", summary(seconds)]
    for name, build in {
        "magic square 100x100": partial(models.magic_square, 100),
        "1,000 queens": partial(models.queens, 1000),
        "10,000 queens": partial(models.queens, 10_000),
        "5-colouring, 300 vertices": partial(models.colouring, 300, 5, 16),
        "3-SAT, 2,000 variables, ratio 4.1": partial(models.satisfiability, 2000, 4.1, weighted=False),
    }.items():
        yield [name, summary([time_to_solve(build, limit, seed) for seed in range(seeds)])]
    for number in (13, 20):
        instance = nurse_rostering.read_instance(data / f"nurse_rostering/Instance{number}.txt")
        build = partial(lambda roster: nurse_rostering.build_model(roster)[0], instance)
        seconds = [time_to_reach(build, np.inf, limit, seed)[0] for seed in range(seeds)]
        yield [f"a feasible roster, instance {number}", summary(seconds)]


def network_rows(data: Path, seeds: int, limit: float) -> Iterator[list[str]]:
    with (data / "toulbar2/optima.csv").open() as file:
        optima = {row["file"]: float(row["optimum"]) for row in csv.DictReader(file)}
    for name in NETWORKS:
        build = partial(sc.read, data / "toulbar2" / name)
        seconds, costs = zip(
            *(time_to_reach(build, optima[name] + 1e-3, limit, seed) for seed in range(seeds)), strict=True
        )
        yield [name, f"{optima[name]:g}", f"{statistics.median(costs):g}", summary(list(seconds))]


def main(argv: list[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    seeds, limit = (1, 5.0) if arguments.quick else (5, 10.0)
    for model in (models.sudoku(2, np.diag(range(4))), models.satisfiability(50, 10, weighted=True)):
        model.solve("local", iterations=5000)  # loads the kernels
    timing = "median time (solved)"
    print_table("Puzzles", ["problem", timing, "CP-SAT", "pytoulbar2"], puzzle_rows(4 * seeds + 1, limit))
    header = ["Sudoku", "hard", *models.SOFT_FORMS, "slowest over hard"]
    print_table("Soft and learned rules", header, soft_rows(arguments.data, 4 * seeds + 1, limit))
    print_table("Other hard rules", ["problem", timing], satisfaction_rows(arguments.data, seeds, limit))
    header = ["file", "optimum", "median best", "median time to the optimum (reached)"]
    print_table("Cost function networks", header, network_rows(arguments.data, seeds, limit))


if __name__ == "__main__":
    main()
