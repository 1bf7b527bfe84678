"""Six problems whose hard part is a Python predicate: bare, with a learned grade, and with the rule written out.

Each figure is the cost of one solve's answer, lower being better; "-" stands for an answer that breaks the rule, or
none. A soft rule has a penalty that is never worth paying. The time limit covers stating the model, learning included.
"""

import math
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

import softcfn as sc
from benchmarks.common import options, print_table
from benchmarks.scheduling import read_distances, read_project
from examples.corpora.cars import read_cars
from examples.python_predicates import BUILDERS, simulated
from softcfn.learning.measure import forget

STYLES = ("bare", "learned", "written out")
FILES = {"cars": "75-01", "project": "j30_1_1", "tour": "berlin52"}
SIZES = {"knapsack": 250, "bins": 80, "roster": 20}
PENALTIES = {"cars": 1, "project": 1_000, "tour": 100_000, "knapsack": 200_000, "bins": 10_000, "roster": 1_000}


def arguments(problem: str, data: Path, name: str | None = None) -> tuple:
    """Those of the problem's builder, from the file of this name if it has files."""
    name = name or FILES.get(problem)
    if problem == "cars":
        line = read_cars(data / "car_sequencing" / f"{name}.txt")
        return line.demand, list(zip(line.options.T, line.capacity, line.window, strict=True))
    if problem == "project":
        return read_project(data / "rcpsp" / f"{name}.rcp")
    if problem == "tour":
        return (read_distances(data / "tsplib" / f"{name}.tsp"),)
    return simulated(problem, SIZES[problem])


def windows(values: Any, width: int) -> Any:
    return values[np.arange(len(values) - width + 1)[:, None] + np.arange(width)].sum(1)


def written_out(problem: str, x: Any, given: tuple) -> list[Any]:
    """The rules of the problem's predicates, in the modelling language."""
    if problem == "cars":
        return [windows(x.isin(np.flatnonzero(needs)), window) <= most for needs, most, window in given[1]]
    if problem == "project":
        return [sc.cumulative(x, given[0], *resource) for resource in zip(*given[1:3], strict=True)]
    if problem == "tour":
        return [sc.circuit(x)]
    if problem == "knapsack":
        return [given[1] @ x <= given[2]]
    if problem == "bins":
        return [given[1] @ (x[:, None] == np.arange(given[0].shape[1])) <= given[2]]
    return [windows(x.T, 5) <= 4, (x[:, :-2] == x[:, 1:-1]) | (x[:, 1:-1] == x[:, 2:])]


def cost(problem: str, given: tuple, style: str, solver: str, is_hard: bool, seconds: float) -> float:
    """The objective; for cars, the number of overloaded windows."""
    forget()
    began = time.perf_counter()
    m, rules = BUILDERS[problem](*given)
    measure = {"bare": None, "learned": "learn", "written out": None if is_hard else "amount"}[style]
    for rule in written_out(problem, m["x"], given) if style == "written out" else rules:
        if is_hard:
            m.hard(rule, measure=measure)
        else:
            m.soft(rule, PENALTIES[problem], measure=measure)
    solution = m.solve(solver, time_limit=max(0.0, seconds - (time.perf_counter() - began)))
    if not solution.feasible:
        return math.inf
    if problem == "cars":
        return float(sum((windows(needs[solution["x"]], window) > most).sum() for needs, most, window in given[1]))
    return math.inf if solution.violations else solution.objective


def gap_closed(bare: float, learned: float, written: float) -> str:
    """Where the bare predicate gives no answer, the written rule's cost over the learned one's."""
    if bare <= written or learned == math.inf:
        return "no gap" if bare <= written else "0%"
    if bare == math.inf:
        return f"{written / learned if learned else 1:.0%}"
    return f"{(bare - learned) / (bare - written):.0%}"


def rows(data: Path, names: list[str], solver: str, kinds: list[str], seconds: float) -> Iterator[list[str]]:
    for name in names:
        for kind in kinds:
            costs = [cost(name, arguments(name, data), style, solver, kind == "hard", seconds) for style in STYLES]
            yield [name, kind, *(f"{each:g}" if each < math.inf else "-" for each in costs), gap_closed(*costs)]


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--problems", nargs="+", choices=list(BUILDERS), default=list(BUILDERS))
    parser.add_argument("--solvers", nargs="+", default=["local", "cpsat"])
    parser.add_argument("--kinds", nargs="+", choices=["hard", "soft"], default=["hard", "soft"])
    parser.add_argument("--time-limit", type=float, default=15.0)
    chosen = parser.parse_args(argv)
    names, kinds = (["project", "tour"], ["hard"]) if chosen.quick else (chosen.problems, chosen.kinds)
    seconds = 2.0 if chosen.quick else chosen.time_limit
    for solver in chosen.solvers:
        cost("tour", simulated("tour", 12), "learned", solver, True, 0.5)  # loads the solver
        header = ["problem", "rule", *STYLES, "gap closed"]
        print_table(f"{solver}, {seconds:g} s", header, rows(chosen.data, names, solver, kinds, seconds))
    if not chosen.quick and chosen.problems == list(BUILDERS):
        lines = {name: arguments("cars", chosen.data, name) for name in ("60-01", "75-01", "90-01")}
        found = ([name, int(cost("cars", line, "learned", "auto", False, seconds))] for name, line in lines.items())
        print_table("One soft predicate per option, on the default solver", ["line", "overloaded windows"], found)


if __name__ == "__main__":
    main()
