"""Tables 1 to 4 of Richoux and Baffier beside the published values, then the full space against exact costs."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import numpy as np

from benchmarks.common import duration, options, print_table, timed
from softcfn._support.calling import verdicts
from softcfn.icn import CostFunction, Space, learn_cost

# A sample has this many solutions and as many other rows. Table 3 is on the scale of the total error divided by it.
SAMPLES = 100


class Constraint(NamedTuple):
    name: str
    predicate: Callable[..., bool]
    complete: tuple[int, int, int | None]  # n, d and p
    incomplete: tuple[int, int, int | None]
    sample_file: str
    published: tuple[str, str, str, str]  # Tables 1 to 4


CONSTRAINTS = [
    Constraint("all_different", lambda v: len(set(v)) == len(v), (4, 5, None), (6, 6, None), "ad-6-6-100-la.txt",
               ("0 / 0.03 / 0 (97%)", "0", "0.44 / 0.44 / 0.44 (99%)", "0")),
    Constraint("ordered", lambda v: all(a <= b for a, b in pairwise(v)), (4, 5, None), (6, 6, None),
               "lt-6-6-100-la.txt", ("0.08 / 0.08 / 0.08 (100%)", "1.27", "0.44 / 0.46 / 0.44 (66%)", "1.80")),
    Constraint("linear_sum", lambda v, p: sum(v) == p, (3, 8, 12), (6, 6, 12), "le-6-6-100-12-la.txt",
               ("0.01 / 0.05 / 0.01 (74%)", "0.03", "2.03 / 1.70 / 0.85 (37%)", "0.03")),
    Constraint("no_overlap", lambda v, p: all(abs(a - b) >= p for a, b in combinations(v, 2)), (3, 8, 2), (6, 18, 2),
               "ol-6-18-100-2-la.txt", ("0.14 / 0.19 / 0.11 (50%)", "2.68", "2.33 / 2.39 / 2.29 (48%)", "2.02")),
    Constraint("minimum", lambda v, p: min(v) >= p, (4, 5, 3), (6, 6, 3), "cm-6-6-100-3-la.txt",
               ("0 / 0.04 / 0 (88%)", "0", "0.59 / 0.59 / 0.59 (78%)", "0")),
]  # fmt: skip


def ordered_cost(row: Sequence[int]) -> int:
    tails: list[int] = []
    for value in row:
        place = bisect_right(tails, value)
        tails[place : place + 1] = [value]
    return len(row) - len(tails)


def no_overlap_costs(rows: np.ndarray, d: int, p: int) -> np.ndarray:
    """Place all n tasks in time order, keeping as many of the given starts as possible."""
    n = rows.shape[1]
    kept = [np.tile([0] + [-2 * n] * n, (len(rows), 1))]  # by latest start, row, and tasks placed
    for start in range(1, d + 1):
        best = kept[-1].copy()
        best[:, 1:] = np.maximum(best[:, 1:], kept[max(start - p, 0)][:, :-1] + (rows == start).any(axis=1)[:, None])
        kept.append(best)
    return n - kept[-1][:, n]


def sum_costs(rows: np.ndarray, d: int, p: int) -> np.ndarray:
    excess = rows.sum(axis=1, keepdims=True) - p
    room = -np.sort(-np.where(excess > 0, rows - 1, d - rows), axis=1)
    return (room.cumsum(axis=1) - room < abs(excess)).sum(axis=1)


def spaces_to_test(folder: Path, count: int) -> dict[str, tuple[Space, Space]]:
    """For each constraint, rows of which half are solutions: with the paper's kind of labels, and with exact ones."""
    rng, half, values = np.random.default_rng(0), count // 2, range(1, 101)
    drawn = rng.integers(1, 101, (half, 100))
    rows = np.concatenate([rng.permuted(np.tile(values, (half, 1)), axis=1), drawn])
    spaces = {"all_different": Space.from_rows(rows, [100 - len(set(row)) for row in rows.tolist()], values)}
    rows = np.concatenate([rng.permuted(np.hstack([drawn[:, :50], 101 - drawn[:, :50]]), axis=1), drawn])
    spaces["linear_sum"] = Space.from_rows(rows, sum_costs(rows, 100, 5050), values, 5050)
    rows = np.concatenate([rng.integers(30, 101, (half, 100)), drawn])
    spaces["minimum"] = Space.from_rows(rows, (rows < 30).sum(axis=1), values, 30)
    pairs = {name: (space, space) for name, space in spaces.items()}
    for name, file, d, p in (("ordered", "lt-12-18-10000", 18, None), ("no_overlap", "ol-10-35-10000-3", 35, 3)):
        lines = (folder / "hamming" / f"estimated-{file}.txt").read_text().replace(":", "").splitlines()
        table = np.loadtxt(lines, dtype=int)[:count]
        rows = table[:, 1:]
        exact = no_overlap_costs(rows, d, p) if p else [ordered_cost(row) for row in rows.tolist()]
        pairs[name] = tuple(Space.from_rows(rows, costs, range(1, d + 1), p) for costs in (table[:, 0], exact))
    return pairs


def authors_sample(folder: Path, constraint: Constraint) -> Space:
    """Rows labelled by the nearest solution among them. The file's own marks are not used, as some are wrong."""
    rows = np.loadtxt(folder / "spaces" / constraint.sample_file, dtype=int, skiprows=1)
    _, d, p = constraint.incomplete
    solutions = rows[verdicts(constraint.predicate, rows, p)]
    return Space.from_rows(rows, (rows[:, None] != solutions).sum(axis=2).min(axis=1), range(1, d + 1), p)


def genetic_rows(folder: Path, tests: dict[str, tuple[Space, Space]], runs: int, table: int) -> Iterator[list[str]]:
    for constraint in CONSTRAINTS:
        n, d, p = constraint.complete if table == 1 else constraint.incomplete
        if table == 1:
            source = {"predicate": constraint.predicate, "n": n, "domain": range(1, d + 1), "parameter": p}
        else:
            source = {"space": authors_sample(folder, constraint)}

        def learn(method: str, seed: int = 0, source: dict = source) -> tuple[float, CostFunction]:
            return timed(lambda: learn_cost(**source, operations="paper", method=method, seed=seed, progress=False))

        exact_time, optimum = learn("exact")
        times, costs = zip(*(learn("genetic", seed) for seed in range(runs)), strict=True)
        divisor = d**n if table == 1 else SAMPLES
        errors = [cost.checks[0].total_error / divisor for cost in costs]
        commonest, frequency = Counter(errors).most_common(1)[0]
        tested = costs[errors.index(commonest)].checked_on(tests[constraint.name][0])
        yield [
            "-".join(str(part) for part in (constraint.name, n, d, p) if part),
            f"{median(errors):.2f} / {mean(errors):.2f} / {commonest:.2f} ({frequency / runs:.0%})",
            constraint.published[table - 1],
            f"{tested.error:.3f}",
            constraint.published[table],
            duration(median(times)),
            f"{optimum.checks[0].total_error / divisor:.2f} in {duration(exact_time)}",
        ]


def exact_rows(tests: dict[str, tuple[Space, Space]]) -> Iterator[list[str]]:
    for constraint in CONSTRAINTS:
        cells = [constraint.name]
        for (n, d, p), operations, samples in (
            (constraint.complete, "paper", None),
            (constraint.complete, "all", None),
            (constraint.incomplete, "all", 100),
        ):
            arguments = constraint.predicate, n, range(1, d + 1), p
            keywords = {"operations": operations, "samples": samples, "progress": False}
            seconds, cost = timed(lambda a=arguments, k=keywords: learn_cost(*a, **k))
            tested = cost.checked_on(tests[constraint.name][1])
            cells.append(
                f"{tested.error:.3f}, {'faithful' if tested.faithful else 'not faithful'}, {duration(seconds)}"
            )
        yield cells


def main(argv: Sequence[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--runs", type=int, default=100, help="genetic runs for each space")
    parser.add_argument("--only", choices=["complete", "incomplete", "exact"], help="one of the three tables")
    arguments = parser.parse_args(argv)
    folder, runs = arguments.data / "learning_cost_functions", 2 if arguments.quick else arguments.runs
    tests = spaces_to_test(folder, 400 if arguments.quick else 20_000)
    header = ["space", "training error: median / mean / commonest", "published", "test error", "published"]
    for table, kind in ((1, "complete"), (3, "incomplete")):
        if arguments.only in (None, kind):
            title = f"Tables {table} and {table + 1}: {kind} spaces, {runs} genetic runs each"
            print_table(title, [*header, "a run", "exact search"], genetic_rows(folder, tests, runs, table))
    if arguments.only in (None, "exact"):
        columns = ["constraint", "paper's operations", "all operations", "all operations, incomplete space"]
        print_table("Test error against exact Hamming costs, and learning time", columns, exact_rows(tests))


if __name__ == "__main__":
    main()
