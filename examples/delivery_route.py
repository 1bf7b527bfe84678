"""A delivery route with soft time windows: the van waits if it is early, and pays for each minute that it is late.

The customers are simulated. They lie around the depot, and each names a window of two hours.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import softcfn as sc

WINDOW, UNLOADING, PER_MINUTE_LATE = 120, 5, 0.5


def simulate(customers: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The places, in minutes of driving from the depot, which comes first; and when each one's window opens."""
    rng = np.random.default_rng(seed)
    places = np.vstack([[0, 0], rng.uniform(-20, 20, (customers, 2))])
    return places, np.append(0, rng.integers(0, 13 * customers, customers))


def build_model(places: np.ndarray, opens: np.ndarray) -> sc.Model:
    count, minutes = len(places), np.linalg.norm(places[:, None] - places, axis=2).round().astype(int)
    m = sc.Model()
    after = m.ints(count, 0, count - 1, name="after")
    arrival = m.ints(count, 0, opens.max() + count * (minutes.max() + UNLOADING), name="arrival")
    drive = sc.constant(minutes)[np.arange(count), after]
    m.hard(sc.circuit(after), name="one route")
    m.hard((after != 0).implies(arrival[after] >= arrival + UNLOADING + drive), name="driving takes time")
    m.hard(arrival >= opens, name="not too early")
    m.soft(arrival[1:] <= opens[1:] + WINDOW, PER_MINUTE_LATE, measure="amount", name="not too late")
    m.minimize(drive.sum())
    return m


def route_map(places: np.ndarray, after: np.ndarray, late: np.ndarray) -> Figure:
    figure = Figure(figsize=(6, 6), layout="constrained")
    ax = figure.subplots()
    legs = places[after] - places
    ax.quiver(*places.T, *legs.T, angles="xy", scale_units="xy", scale=1, width=0.003, headwidth=6, color="grey")
    ax.plot(*places[1:].T, "o", color="tab:blue", label="in time")
    ax.plot(*places[late > 0].T, "o", color="tab:red", label="late")
    ax.plot(*places[0], "ks", label="depot")
    for stop in np.flatnonzero(late > 0):
        ax.annotate(f" {late[stop]} min", places[stop], color="tab:red")
    ax.set(aspect="equal", xlabel="minutes east of the depot", ylabel="minutes north")
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=40, help="default: 40")
    parser.add_argument("--seed", type=int, default=0, help="of the simulation")
    parser.add_argument("--time-limit", type=float, default=5, help="seconds for each solver (default: 5)")
    parser.add_argument("--picture", type=Path, default="delivery_route.png", help="where the map goes")
    options = parser.parse_args(argv)
    if options.customers < 1:
        parser.error("--customers must be at least 1")
    places, opens = simulate(options.customers, options.seed)
    m = build_model(places, opens)

    solution = m.solve(time_limit=options.time_limit)
    if not solution:
        raise SystemExit(f"No route was found; the status is {solution.status}.")
    arrival = solution["arrival"]
    late = np.append(0, arrival[1:] - opens[1:] - WINDOW)
    for stop in 1 + arrival[1:].argsort():
        print(f"Minute {arrival[stop]:4}: customer {stop}" + (f", {late[stop]} late" if late[stop] > 0 else ""))
    route_map(places, solution["after"], late).savefig(options.picture)
    print(f"The cost is {solution.objective:g} ({solution.status}). The route is drawn in {options.picture}.\n")
    print(sc.compare(m, solvers=["auto", "local", "cpsat"], time_limit=options.time_limit))


if __name__ == "__main__":
    main()
