"""How much a cost function helps local search to fill an empty Sudoku, with the ILP beside it.

This is Table 5 of Richoux and Baffier, "Automatic Cost Function Learning with Interpretable Compositional Networks".

python examples/sudoku_cost_functions.py --runs 100
"""

import argparse
import statistics
import time
from collections.abc import Callable

import numpy as np

import softcfn as sc

Measure = Callable[[sc.Expr], sc.Expr | int | None]


def sudoku(box: int, measure: Measure, penalize: bool = False) -> sc.Model:
    """``measure`` grades all-different on each row of an array. With ``penalize`` it replaces the rule."""
    n, m = box * box, sc.Model()
    x = m.ints((n, n), 1, n, name="x")
    boxes = x.reshape(box, box, box, box).transpose(0, 2, 1, 3).reshape(n, n)
    units = sc.concatenate([x, x.T, boxes])
    rule, cost = sc.all_different(units, axis=1), measure(units)
    if not penalize:
        m.hard(rule, measure=cost)
    elif isinstance(cost, sc.Expr):
        m.penalize(cost)
    else:
        m.soft(rule)
    return m


def equal_pairs(units: sc.Expr) -> sc.Expr:
    first, second = np.triu_indices(units.shape[1], 1)
    return (units[:, first] == units[:, second]).sum(1)


def variants(box: int) -> dict[str, tuple[str, Measure]]:
    """The solver and the measure of each line of the table."""
    learned = sc.learn_cost(lambda v: len(set(v)) == len(v), n=4, domain=range(1, 6))
    return {
        "no cost function": ("local", lambda units: 1),
        "learned": ("local", learned.on),
        "hand-written: repeated values": ("local", lambda units: box * box - sc.distinct_count(units, axis=1)),
        "hand-written: equal pairs": ("local", equal_pairs),
        "ILP on CP-SAT": ("cpsat", lambda units: None),
    }


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Time an empty Sudoku under each cost function.")
    parser.add_argument("--runs", type=int, default=100, help="seeds per cost function (default: 100)")
    parser.add_argument("--box", type=int, default=3, help="the side of a box: 3 for a 9x9 grid (default)")
    parser.add_argument("--time-limit", type=float, default=10, help="seconds per run (default: 10)")
    parser.add_argument("--penalize", action="store_true", help="minimise the cost function, with no hard rule")
    arguments = parser.parse_args(argv)
    if arguments.runs < 1 or arguments.box < 1:
        parser.error("--runs and --box must be at least 1")
    lines = variants(arguments.box)
    times: dict[str, list[float]] = {name: [] for name in lines}
    solved = dict.fromkeys(lines, 0)
    for seed in range(arguments.runs + 1):  # the first run, which loads the solvers, is not counted
        for name, (solver, measure) in lines.items():
            start = time.perf_counter()
            solution = sudoku(arguments.box, measure, arguments.penalize).solve(
                solver, seed=seed, threads=1, time_limit=arguments.time_limit
            )
            if seed:
                times[name].append(1000 * (time.perf_counter() - start))
                solved[name] += solution.feasible and solution.objective == 0
    print("| Milliseconds, with building | solved | mean | median | std dev | min | max |\n|" + "---|" * 7)
    for name, samples in times.items():
        figures = (f"{f(samples):.2f}" for f in (statistics.mean, statistics.median, statistics.pstdev, min, max))
        print(f"| {name} | {solved[name]}/{arguments.runs} |", " | ".join(figures), "|")


if __name__ == "__main__":
    main()
