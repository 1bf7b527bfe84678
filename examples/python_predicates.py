"""Six problems whose hard part is a plain Python function, solved with and without a learned grade.

Each builder returns a model and the rules that it still lacks. The data are simulated.
"""

import argparse
from collections.abc import Sequence

import numpy as np

import softcfn as sc


def is_spaced_out(classes, station):
    needs, most, window = station
    return np.convolve(needs[classes], np.ones(window, int), "valid").max() <= most


def cars(demand, stations):
    """Order the cars so that a station gets at most so many that need it in any window."""
    m = sc.Model()
    x = m.ints(demand.sum(), 0, len(demand) - 1, name="x")
    m.hard((x[:, None] == np.arange(len(demand))).sum(0) == demand)
    return m, [sc.holds(is_spaced_out, x, station) for station in stations]


def fits_resource(starts, resource):
    lengths, demands, capacity = resource
    is_running = (starts <= starts[:, None]) & (starts[:, None] < starts + lengths)
    return (is_running @ demands <= capacity).all()


def project(lengths, demands, capacities, precedences):
    """Finish all tasks early, without overloading a resource."""
    m, (before, after) = sc.Model(), precedences.T
    x = m.ints(len(lengths), 0, lengths.sum(), name="x")
    m.hard(x[before] + lengths[before] <= x[after])
    m.minimize((x + lengths).max())
    return m, [sc.holds(fits_resource, x, (lengths, *resource)) for resource in zip(demands, capacities, strict=True)]


def is_one_tour(successors):
    seen, city = set(), 0
    while city not in seen:
        seen.add(city)
        city = successors[city]
    return city == 0 and len(seen) == len(successors)


def tour(distances):
    """Visit every city in the shortest round trip."""
    m, count = sc.Model(), len(distances)
    x = m.ints(count, 0, count - 1, name="x")
    m.hard(sc.all_different(x))
    m.minimize(sc.constant(distances)[np.arange(count), x].sum())
    return m, [sc.holds(is_one_tour, x)]


def knapsack(values, weights, rooms):
    """Leave the least value behind, within several limits on weight."""
    m = sc.Model()
    x = m.bools(len(values), name="x")
    m.minimize(~x @ values)
    return m, [sc.holds(lambda taken, p: taken @ p[0] <= p[1], x, limit) for limit in zip(weights, rooms, strict=True)]


def bins(prices, sizes, capacity):
    """Put each item into a bin, at the least price. This predicate keeps its data in a closure."""
    m = sc.Model()
    x = m.ints(len(sizes), 0, prices.shape[1] - 1, name="x")
    m.minimize(sc.constant(prices)[np.arange(len(sizes)), x].sum())
    return m, [sc.holds(lambda chosen: np.bincount(chosen, sizes).max() <= capacity, x)]


def is_good_pattern(works):
    """At most four days of work in a row, and no lone day of work or of rest."""
    days = "".join("w" if day else "-" for day in works)
    return not any(pattern in days for pattern in ("wwwww", "-w-", "w-w"))


def roster(dislikes, cover):
    """Staff each day as needed, sparing people the days that they dislike."""
    m = sc.Model()
    x = m.bools(dislikes.shape, name="x")
    m.minimize((x * dislikes).sum() + 50 * abs(x.sum(0) - cover).sum())
    return m, [sc.holds(is_good_pattern, x, axis=1)]


def simulated(problem: str, n: int, seed: int = 0) -> tuple:
    """The arguments of a builder, for about ``n`` cars, tasks, cities, items or people."""
    draw = np.random.default_rng(seed).integers
    if problem == "cars":
        return np.full(6, n // 6), [(np.arange(6) % 3 == 0, 1, 2), (np.arange(6) < 3, 2, 3), (np.arange(6) == 5, 1, 5)]
    if problem == "project":
        return draw(1, 10, n), draw(0, 8, (2, n)), [12, 14], np.c_[np.arange(n - 5), np.arange(5, n)]
    if problem == "tour":
        points = draw(0, 1000, (n, 2))
        return (np.linalg.norm(points[:, None] - points, axis=2).astype(int),)
    if problem == "knapsack":
        weights = draw(1, 1000, (5, n))
        return weights.sum(0) // 5 + draw(0, 500, n), weights, weights.sum(1) // 4
    if problem == "bins":
        sizes = draw(20, 101, n)
        return draw(1, 100, (n, n // 4)), sizes, int(sizes.sum() / (n // 4) / 0.95)
    return draw(0, 10, (n, 28)), draw(n * 9 // 20, n * 3 // 4, 28)


BUILDERS = {build.__name__: build for build in (cars, project, tour, knapsack, bins, roster)}


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", choices=list(BUILDERS))
    parser.add_argument("--size", type=int, choices=range(12, 1001), default=60, metavar="N", help="default: 60")
    parser.add_argument("--time-limit", type=float, default=15, help="seconds for each solve (default: 15)")
    options = parser.parse_args(argv)
    for measure in (None, "learn"):
        m, rules = BUILDERS[options.problem](*simulated(options.problem, options.size))
        for rule in rules:
            m.hard(rule, measure=measure)
        solution = m.solve("local", time_limit=options.time_limit)
        result = f"cost {solution.objective:g}" if solution.feasible else "no solution"
        print(f"measure={measure!r}: {result}, by {solution.route}")


if __name__ == "__main__":
    main()
