"""Car sequencing: order the cars on an assembly line so that no station that fits an option is overloaded.

python -m examples.car_sequencing 90-01.txt --picture line.png
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import softcfn as sc
from examples.corpora.cars import Cars, read_cars
from examples.corpora.files import run


def windows(cars: Cars, option: int) -> np.ndarray:
    """A row of positions for each stretch of the line that an option's station looks at."""
    length = cars.demand.sum()
    return sliding_window_view(np.arange(length), min(cars.window[option], length))


def build_model(cars: Cars) -> sc.Model:
    m = sc.Model()
    line = m.labels(cars.demand.sum(), range(len(cars.demand)), name="line")
    m.hard(line.onehot.sum(0) == cars.demand, name="every car is built")
    for option, capacity in enumerate(cars.capacity):
        has_option = line.isin(np.flatnonzero(cars.options[:, option]))
        m.soft(has_option[windows(cars, option)].sum(1) <= capacity, 1, name=f"station {option} keeps up")
    return m


def draw(cars: Cars, line: np.ndarray, path: Path) -> None:
    """A row per option and a column per car. Cars in an overloaded window are red."""
    from matplotlib.colors import ListedColormap
    from matplotlib.figure import Figure

    shades = cars.options[line].T.astype(int)
    for option, row in enumerate(shades):
        places = windows(cars, option)
        row[np.unique(places[row[places].sum(1) > cars.capacity[option]])] *= 2
    figure = Figure(figsize=(12, 2.4), layout="constrained")
    ax = figure.subplots()
    ax.pcolormesh(
        shades, cmap=ListedColormap(["#f0f0f0", "tab:blue", "tab:red"]), vmin=0, vmax=2, edgecolors="white", lw=0.3
    )
    ax.set_yticks(
        np.arange(len(shades)) + 0.5, [f"{p} in {q}" for p, q in zip(cars.capacity, cars.window, strict=True)]
    )
    ax.set(xlabel="position on the line", ylabel="option", title="Cars with each option; red in an overloaded window")
    figure.savefig(path)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Sequence the cars of one instance.")
    parser.add_argument("instance", type=Path, help="a file in the format of CSPLib's problem 1")
    parser.add_argument("--time-limit", type=float, default=10, help="seconds for each solve (default: 10)")
    parser.add_argument("--picture", type=Path, help="where to save a picture of the line")
    arguments = parser.parse_args(argv)
    cars = read_cars(arguments.instance)
    m = build_model(cars)
    solution = m.solve(time_limit=arguments.time_limit)
    if not solution.feasible:
        raise SystemExit("No sequence was found; allow more time.")
    print("Classes in order:", *solution["line"])
    print(f"Overloaded windows: {solution.objective:g} ({solution.status})\n")
    if arguments.picture:
        draw(cars, solution["line"], arguments.picture)
    print(sc.compare(m, time_limit=arguments.time_limit, solvers=["auto", "local", "cpsat"]))


if __name__ == "__main__":
    run(main)
