"""Proving job shops, a project and a tour, building included, beside models written in CP-SAT's own interface."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import softcfn as sc
from benchmarks import scheduling_peers as peers
from benchmarks.common import duration, options, print_table, timed

CALLS: dict[str, dict[str, Any]] = {
    "solve()": {},
    "solve(time_limit=60)": {"time_limit": 60},
    'solve("cpsat")': {"solver": "cpsat"},
}
PEER_SETTINGS: tuple[dict[str, Any], ...] = ({}, {"num_workers": 1}, {"num_workers": 8})


def random_job_shop(jobs: int, machines: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each job visits every machine, in a random order: the machine and the length of each step."""
    rng = np.random.default_rng(seed)
    return rng.permuted(np.tile(np.arange(machines), (jobs, 1)), axis=1), rng.integers(1, 100, (jobs, machines))


def read_project(path: Path) -> tuple[np.ndarray, ...]:
    """From Patterson's format: lengths, demands by resource, capacities, and pairs of a task and its successor."""
    numbers = iter(map(int, path.read_text().split()))
    count, resources = next(numbers), next(numbers)
    capacities, tasks, precedences = [next(numbers) for _ in range(resources)], [], []
    for task in range(count):
        tasks.append([next(numbers) for _ in range(1 + resources)])
        precedences += [(task, next(numbers) - 1) for _ in range(next(numbers))]
    return np.array(tasks)[:, 0], np.array(tasks)[:, 1:].T, np.array(capacities), np.array(precedences)


def read_distances(path: Path) -> np.ndarray:
    """From a TSPLIB file of points in the plane."""
    section = path.read_text().partition("NODE_COORD_SECTION")[2].replace("EOF", "")
    points = np.array(section.split(), float).reshape(-1, 3)[:, 1:]
    return (np.linalg.norm(points[:, None] - points, axis=2) + 0.5).astype(int)


def job_shop_arrays(machines: np.ndarray, lengths: np.ndarray) -> sc.Model:
    m = sc.Model()
    start = m.ints(lengths.shape, 0, lengths.sum())
    end = start + lengths
    m.hard(end[:, :-1] <= start[:, 1:])
    for machine in range(machines.max() + 1):
        m.hard(sc.no_overlap(start[machines == machine], lengths[machines == machine]))
    m.minimize(end.max())
    return m


def job_shop_loops(machines: np.ndarray, lengths: np.ndarray) -> sc.Model:
    """With a variable for each start, for each end and for the makespan."""
    m, horizon = sc.Model(), lengths.sum()
    makespan = m.ints((), 0, horizon)
    on_machine: dict[int, list[Any]] = {}
    for route, durations in zip(machines.tolist(), lengths.tolist(), strict=True):
        end: Any = 0
        for machine, length in zip(route, durations, strict=True):
            start = m.ints((), 0, horizon)
            m.hard(start >= end)
            end = m.ints((), 0, horizon)
            m.hard(end == start + length)
            on_machine.setdefault(machine, []).append((start, length))
        m.hard(end <= makespan)
    for tasks in on_machine.values():
        m.hard(sc.no_overlap([start for start, _ in tasks], [length for _, length in tasks]))
    m.minimize(makespan)
    return m


def project_arrays(
    lengths: np.ndarray, demands: np.ndarray, capacities: np.ndarray, precedences: np.ndarray
) -> sc.Model:
    m, (before, after) = sc.Model(), precedences.T
    start = m.ints(len(lengths), 0, lengths.sum())
    m.hard(start[before] + lengths[before] <= start[after])
    for needs, capacity in zip(demands, capacities, strict=True):
        m.hard(sc.cumulative(start, lengths, needs, capacity))
    m.minimize((start + lengths).max())
    return m


def tour_arrays(distances: np.ndarray) -> sc.Model:
    m, count = sc.Model(), len(distances)
    successor = m.ints(count, 0, count - 1)
    m.hard(sc.circuit(successor))
    m.minimize(sc.constant(distances)[np.arange(count), successor].sum())
    return m


def tour_labels(distances: np.ndarray) -> sc.Model:
    m, count = sc.Model(), len(distances)
    successor = m.labels(count, range(count))
    m.hard(sc.circuit(successor))
    m.minimize(successor.score(distances))
    return m


def tour_permutation(distances: np.ndarray) -> sc.Model:
    m, count = sc.Model(), len(distances)
    city = m.ints(count, 0, count - 1)
    m.hard(sc.all_different(city))
    m.minimize(sc.constant(distances)[city, np.roll(city, -1)].sum())
    return m


def _optimum(build: Callable[..., sc.Model], data: tuple, **call: Any) -> float:
    solution = build(*data).solve(**call)
    if solution.status != "optimal":
        raise RuntimeError(f"{build.__name__} ended as {solution.status}")
    return solution.objective


def compared(
    name: str, data: tuple, peer: Callable[..., float], builds: list[Callable[..., sc.Model]], repeats: int
) -> Iterator[list[str]]:
    """The ratio is that of softcfn's slowest call to the peer's fastest setting."""
    theirs = [timed(partial(peer, *data, **settings), repeats) for settings in PEER_SETTINGS]
    for build in builds:
        ours = [timed(partial(_optimum, build, data, **call), repeats) for call in CALLS.values()]
        if len({optimum for _, optimum in theirs + ours}) > 1:
            raise RuntimeError(f"the optima of {name} differ: {theirs + ours}")
        times = [duration(seconds) for seconds, _ in theirs + ours]
        yield [name, build.__name__.rpartition("_")[2], *times, f"{max(ours)[0] / min(theirs)[0]:.2f}"]


def rows(folder: Path, quick: bool) -> Iterator[list[str]]:
    repeats = 2 if quick else 3  # the first call loads kernels
    for jobs in (15, 20):
        for seed in range(1 if quick else 3):
            name, data = f"job shop {jobs}x5, seed {seed}", random_job_shop(jobs, 5, seed)
            yield from compared(name, data, peers.job_shop, [job_shop_arrays, job_shop_loops], repeats)
    yield from compared("j30_1_1", read_project(folder / "rcpsp/j30_1_1.rcp"), peers.project, [project_arrays], repeats)
    distances = read_distances(folder / "tsplib/berlin52.tsp")
    yield from compared("berlin52", (distances,), peers.tour, [tour_arrays, tour_labels], repeats)


def main(argv: list[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    header = ["Model", "Written with", "CP-SAT", "1 worker", "8 workers", *CALLS, "Ratio"]
    print_table("Time to a proof", header, rows(arguments.data, arguments.quick))


if __name__ == "__main__":
    main()
