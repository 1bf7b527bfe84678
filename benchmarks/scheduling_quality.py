"""The best schedule within a time limit, building included, beside models written in CP-SAT's own interface."""

import csv
import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

import softcfn as sc
from benchmarks import scheduling_peers as peers
from benchmarks.common import options, print_table
from benchmarks.scheduling import job_shop_arrays, project_arrays, read_project
from examples import job_shop
from examples.corpora.job_shops import read_job_shop

PEER_WORKERS = (0, 8)  # 0 is CP-SAT's default, one per core


class Instance(NamedTuple):
    name: str
    data: tuple
    build: Callable[..., sc.Model]
    peer: Callable[..., float]
    best_known: float  # infinite if there is none; the best of any run then stands in


def best_known(path: Path) -> float:
    with (path.parent / "best_known.csv").open() as table:
        return next(float(row["best_known"]) for row in csv.DictReader(table) if row["file"] == path.name)


def within(seconds: float, build: Callable[[], sc.Model], solver: str = "auto", seed: int = 0) -> float:
    """The objective that is reached in so many seconds from the start of building; infinite if there is no answer."""
    began, model = time.perf_counter(), build()
    solution = model.solve(solver, time_limit=max(seconds - (time.perf_counter() - began), 0), seed=seed)
    return solution.objective if solution else math.inf


def job_shops(folder: Path) -> Iterator[Instance]:
    for name in ("ta41", "ta51", "ta71"):
        path = folder / f"job_shop/{name}js.txt"
        yield Instance(name, read_job_shop(path), job_shop_arrays, peers.job_shop, best_known(path))
    machines, lengths = read_job_shop(folder / "job_shop/ta21js.txt")
    data = machines, lengths, *job_shop.due_dates(lengths)
    yield Instance("ta21, soft due dates", data, job_shop.build_model, peers.due_dates, math.inf)


def projects(folder: Path) -> Iterator[Instance]:
    for name in ("j90_9_1", "j120_11_1"):
        path = folder / f"rcpsp/{name}.rcp"
        yield Instance(name, read_project(path), project_arrays, peers.project, best_known(path))


def rows(instances: Iterator[Instance], seconds: float, seeds: int, peer_seeds: int) -> Iterator[list[str]]:
    """CP-SAT's gap is that of its better setting on each instance."""
    gaps = []
    for name, data, build, peer, known in instances:
        within(0.5, partial(build, *data))  # loads the kernels
        ours = [within(seconds, partial(build, *data), seed=seed) for seed in range(seeds)]
        theirs = [
            [
                peer(*data, max_time_in_seconds=seconds, num_workers=count, random_seed=seed)
                for seed in range(peer_seeds)
            ]
            for count in PEER_WORKERS
        ]
        best = known if known < math.inf else min(min(ours), np.min(theirs))
        gaps.append((np.mean(ours) / best - 1, np.mean(theirs, 1).min() / best - 1))
        values = (", ".join(f"{value:g}" for value in runs) for runs in (ours, *theirs))
        yield [name, f"{best:g}", *values, *(f"{gap:.1%}" for gap in gaps[-1])]
    yield ["Mean", "", "", *("" for _ in PEER_WORKERS), *(f"{gap:.1%}" for gap in np.mean(gaps, 0))]


def main(argv: list[str] | None = None) -> None:
    families, parser = {"job-shops": job_shops, "projects": projects}, options(__doc__)
    parser.add_argument("--only", choices=families)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--peer-seeds", type=int, default=3)
    arguments = parser.parse_args(argv)
    seconds, seeds, peer_seeds = (1, 1, 1) if arguments.quick else (10, arguments.seeds, arguments.peer_seeds)
    header = ["Instance", "Best known", "auto", "CP-SAT", "8 workers", "Gap of auto", "Gap of CP-SAT"]
    for family in [arguments.only] if arguments.only else families:
        found = rows(families[family](arguments.data), seconds, seeds, peer_seeds)
        print_table(f"{family.replace('-', ' ').capitalize()} in {seconds} s", header, found)


if __name__ == "__main__":
    main()
