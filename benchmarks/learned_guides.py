"""Six problems whose hard part is a Python predicate: bare, with a learned grade, and with the rule written out.

Each figure is the cost of one solve's answer, lower being better; "-" stands for an answer that breaks the rule, or
none. A soft rule has a penalty that is never worth paying. The time limit covers stating the model, learning included.
"""

import math
import time
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import softcfn as sc
from benchmarks.common import options, print_table
from benchmarks.scheduling import read_distances, read_project
from examples.corpora.cars import read_cars

STYLES = ("bare", "learned", "written out")


class Case(NamedTuple):
    """A model without its hard part, which is ``predicate`` on each row of ``x`` with each of the parameters."""

    model: sc.Model
    x: Any
    predicate: Callable[..., Any]
    parameters: list[Any]
    written: Callable[[Any], Any]  # from a parameter to the same rule in the modelling language
    penalty: float
    damage: Callable[[np.ndarray], float] | None = None  # the cost of an answer, if the model has no objective


def spaced_out(classes, option):
    needs, most, window = option
    return np.convolve(needs[classes], np.ones(window, int), "valid").max() <= most


def fits_resource(starts, resource):
    lengths, demands, capacity = resource
    running = (starts <= starts[:, None]) & (starts[:, None] < starts + lengths)
    return (running @ demands <= capacity).all()


def is_one_tour(successors):
    seen, city = set(), 0
    while city not in seen:
        seen.add(city)
        city = successors[city]
    return city == 0 and len(seen) == len(successors)


def fits_knapsack(taken, knapsack):
    weights, room = knapsack
    return taken @ weights <= room


def fits_bins(bins, items):
    sizes, capacity = items
    return np.bincount(bins, sizes).max() <= capacity


def is_good_pattern(works):
    """At most four days in a row, no single day of work between days off, and no single day off between others."""
    days = "".join("w" if day else "-" for day in works)
    return not any(pattern in days for pattern in ("wwwww", "-w-", "w-w"))


def windows(values: Any, width: int) -> Any:
    return values[np.arange(len(values) - width + 1)[:, None] + np.arange(width)].sum(1)


def cars(data: Path, name: str = "75-01") -> Case:
    line, m = read_cars(data / "car_sequencing" / f"{name}.txt"), sc.Model()
    x = m.ints(line.demand.sum(), 0, len(line.demand) - 1)
    m.hard((x[:, None] == np.arange(len(line.demand))).sum(0) == line.demand)
    stations = list(zip(line.options.T.astype(int), line.capacity.tolist(), line.window.tolist(), strict=True))

    def overloaded(classes: np.ndarray) -> float:
        return sum((windows(needs[classes], window) > most).sum() for needs, most, window in stations)

    return Case(m, x, spaced_out, stations, lambda p: windows(sc.constant(p[0])[x], p[2]) <= p[1], 1, overloaded)


def project(data: Path, name: str = "j30_1_1") -> Case:
    lengths, demands, capacities, precedences = read_project(data / "rcpsp" / f"{name}.rcp")
    m, (before, after) = sc.Model(), precedences.T
    x = m.ints(len(lengths), 0, lengths.sum())
    m.hard(x[before] + lengths[before] <= x[after])
    m.minimize((x + lengths).max())
    resources = [(lengths, needs, int(capacity)) for needs, capacity in zip(demands, capacities, strict=True)]
    return Case(m, x, fits_resource, resources, lambda p: sc.cumulative(x, *p), lengths.sum())


def tour(data: Path, name: str = "berlin52") -> Case:
    distances, m = read_distances(data / "tsplib" / f"{name}.tsp"), sc.Model()
    x = m.ints(len(distances), 0, len(distances) - 1)
    m.hard(sc.all_different(x))
    m.minimize(sc.constant(distances)[np.arange(len(distances)), x].sum())
    return Case(m, x, is_one_tour, [None], lambda _: sc.circuit(x), distances.max(1).sum())


def knapsack(_: Path) -> Case:
    """Five weights per item, and values that follow them. The cost is the value left behind."""
    rng, m = np.random.default_rng(0), sc.Model()
    weights = rng.integers(1, 1000, (5, 250))
    values, x = weights.sum(0) // 5 + rng.integers(0, 500, 250), m.bools(250)
    m.minimize(~x @ values)
    knapsacks = [(row, int(row.sum() // 4)) for row in weights]
    return Case(m, x, fits_knapsack, knapsacks, lambda p: x @ p[0] <= p[1], values.sum())


def bins(_: Path) -> Case:
    """Each item has a price in each bin, and the bins are 95% full."""
    rng, m = np.random.default_rng(0), sc.Model()
    sizes, prices = rng.integers(20, 101, 80), rng.integers(1, 100, (80, 20))
    x = m.ints(80, 0, 19)
    m.minimize(sc.constant(prices)[np.arange(80), x].sum())
    items = sizes, int(sizes.sum() / 20 / 0.95)
    return Case(m, x, fits_bins, [items], lambda p: p[0] @ (x[:, None] == np.arange(20)) <= p[1], prices.max(1).sum())


def roster(_: Path) -> Case:
    """Twenty people over four weeks, with a cover to meet each day and days that they would rather have off."""
    rng, m = np.random.default_rng(0), sc.Model()
    x, cover, dislikes = m.bools((20, 28)), rng.integers(9, 15, 28), rng.integers(0, 10, (20, 28))
    m.minimize((x * dislikes).sum() + 50 * abs(x.sum(0) - cover).sum())

    def written(_: None) -> Any:
        single = (x[:, :-2] != x[:, 1:-1]) & (x[:, 1:-1] != x[:, 2:])
        return sc.concatenate([windows(x.T, 5).T <= 4, ~single], axis=1)

    return Case(m, x, is_good_pattern, [None], written, 1000)


PROBLEMS = {build.__name__: build for build in (cars, project, tour, knapsack, bins, roster)}


def cost(case: Case, style: str, solver: str, is_hard: bool, seconds: float, **call: Any) -> float:
    began, m = time.perf_counter(), case.model
    predicate = types.FunctionType(case.predicate.__code__, globals())  # nothing has been learned about a new function
    for parameter in case.parameters:
        if style == "written out":
            rule, measure = case.written(parameter), None if is_hard else "amount"
        else:
            rule, measure = sc.holds(predicate, case.x, parameter, axis=-1), "learn" if style == "learned" else None
        m.soft(rule, case.penalty, measure=measure) if not is_hard else m.hard(rule, measure=measure)
    solution = m.solve(solver, time_limit=max(0.0, seconds - (time.perf_counter() - began)), **call)
    if not solution.feasible:
        return math.inf
    if case.damage is not None:
        return float(case.damage(solution[case.x]))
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
            costs = [cost(PROBLEMS[name](data), style, solver, kind == "hard", seconds) for style in STYLES]
            yield [name, kind, *(f"{each:g}" if each < math.inf else "-" for each in costs), gap_closed(*costs)]


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("--problems", nargs="+", choices=list(PROBLEMS), default=list(PROBLEMS))
    parser.add_argument("--solvers", nargs="+", default=["local", "cpsat"])
    parser.add_argument("--kinds", nargs="+", choices=["hard", "soft"], default=["hard", "soft"])
    parser.add_argument("--time-limit", type=float, default=15.0)
    chosen = parser.parse_args(argv)
    names, kinds = (["project", "tour"], ["hard"]) if chosen.quick else (chosen.problems, chosen.kinds)
    seconds = 2.0 if chosen.quick else chosen.time_limit
    for solver in chosen.solvers:
        cost(tour(chosen.data), "written out", solver, True, 0.5)  # loads the solver
        header = ["problem", "rule", *STYLES, "gap closed"]
        print_table(f"{solver}, {seconds:g} s", header, rows(chosen.data, names, solver, kinds, seconds))
    if not chosen.quick and "cars" in names and "soft" in kinds:
        lines = ("60-01", "75-01", "90-01")
        found = ([name, f"{cost(cars(chosen.data, name), 'learned', 'auto', False, seconds):g}"] for name in lines)
        print_table("One soft predicate per option, on the default solver", ["line", "overloaded windows"], found)


if __name__ == "__main__":
    main()
