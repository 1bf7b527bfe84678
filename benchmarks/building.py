"""The time from the first modelling call until the solver has the model, beside PuLP, CPMpy and CP-SAT's interface."""

import functools
import multiprocessing
import resource
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np

import ilp
import softcfn as sc
from benchmarks.common import duration, options, print_table, timed
from examples.nurse_rostering import build_model, read_instance

Clauses = tuple[int, np.ndarray, np.ndarray, np.ndarray]  # the number of variables; per clause: them, signs, a weight
PEERS = (("PuLP", "cbc"), ("CPMpy", "cpsat"), ("CP-SAT's interface", "cpsat"))


def random_clauses(count: int) -> Clauses:
    rng = np.random.default_rng(0)
    variables = rng.integers(1, count // 6, size=(count, 3)).cumsum(1)  # three distinct ones
    variables = (variables + rng.integers(count // 2, size=(count, 1))) % (count // 2)
    return count // 2, variables, rng.random((count, 3)) < 0.5, rng.integers(1, 10, count)


def clause_arrays(count: int, variables: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> sc.Model:
    m = sc.Model()
    m.soft((m.bools(count)[variables] == signs).any(1), weights)
    return m


def clause_loop(count: int, variables: np.ndarray, signs: np.ndarray, weights: np.ndarray) -> sc.Model:
    m = sc.Model()
    x = m.bools(count)
    for row, positive, weight in zip(variables.tolist(), signs.tolist(), weights.tolist(), strict=True):
        a, b, c = (x[i] if sign else ~x[i] for i, sign in zip(row, positive, strict=True))
        m.soft(a | b | c, weight)
    return m


def load(build: Callable[[], sc.Model], solver: str) -> None:
    ilp.load(build().program(), solver)


def compared(
    title: str, builds: dict[str, Callable[[], sc.Model]], peers: list[Any], repeats: int
) -> Iterator[list[str]]:
    """Each peer against softcfn handing the model to the same solver."""
    theirs = [timed(peer, repeats)[0] for peer in peers]
    for form, build in builds.items():
        ours = {solver: timed(functools.partial(load, build, solver), repeats + 2)[0] for solver in ("cbc", "cpsat")}
        for (name, solver), seconds in zip(PEERS, theirs, strict=True):
            yield [title, form, name, duration(seconds), duration(ours[solver]), f"{seconds / ours[solver]:.1f}x"]


def large(count: int, solver: str | None) -> tuple[float, float]:
    """Seconds, and this process's peak memory in MB."""

    def work(clauses: Clauses) -> None:
        program = clause_arrays(*clauses).program()
        if solver:
            ilp.load(program, solver)

    work(random_clauses(100))
    seconds = timed(functools.partial(work, random_clauses(count)))[0]
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def large_rows(count: int) -> Iterator[list[str]]:
    for solver in (None, *ilp.SOLVERS):
        with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
            seconds, megabytes = pool.submit(large, count, solver).result()
        yield [f"{solver} has it" if solver else "the program is compiled", duration(seconds), f"{megabytes:.0f} MB"]


def main(argv: list[str] | None = None) -> None:
    arguments = options(__doc__).parse_args(argv)
    count, number, many, repeats = 20_000, 13, 1_000_000, 1 if arguments.quick else 3
    print_table(f"{many:,} soft clauses, in a fresh process", ["Until", "Time", "Peak memory"], large_rows(many))

    from benchmarks import building_peers as peers  # late, so that the processes above do not hold these libraries

    clauses, data = random_clauses(count), read_instance(arguments.data / "nurse_rostering" / f"Instance{number}.txt")
    rows = [
        *compared(
            f"{count:,} soft clauses",
            {"arrays": lambda: clause_arrays(*clauses), "one rule at a time": lambda: clause_loop(*clauses)},
            [
                functools.partial(peer, *clauses)
                for peer in (peers.clauses_pulp, peers.clauses_cpmpy, peers.clauses_cpsat)
            ],
            repeats,
        ),
        *compared(
            f"rostering instance {number}",
            {"arrays": lambda: build_model(data)[0]},
            [functools.partial(peer, data) for peer in (peers.roster_pulp, peers.roster_cpmpy, peers.roster_cpsat)],
            repeats,
        ),
    ]
    print_table(
        "Until the solver has the model", ["Model", "Written as", "Peer", "Peer's time", "softcfn", "Ratio"], rows
    )


if __name__ == "__main__":
    main()
