"""A job shop with soft due dates: each job visits the machines in its own order, and pays for being late."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

import softcfn as sc
from examples.corpora.files import run
from examples.corpora.job_shops import read_job_shop


def due_dates(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A job is due at 1.3 times its work. The first fifth of the jobs pay 4 per unit late, the last 1, the rest 2."""
    jobs, fifth = len(lengths), len(lengths) // 5
    return 13 * lengths.sum(1) // 10, np.repeat([4, 2, 1], [fifth, jobs - 2 * fifth, fifth])


def build_model(machines: np.ndarray, lengths: np.ndarray, due: np.ndarray, weights: np.ndarray) -> sc.Model:
    m = sc.Model()
    start = m.ints(lengths.shape, 0, lengths.sum(), name="start")
    end = start + lengths
    m.hard(end[:, :-1] <= start[:, 1:], name="steps in order")
    for machine in np.unique(machines):
        m.hard(sc.no_overlap(start[machines == machine], lengths[machines == machine]), name=f"machine {machine}")
    m.soft(end[:, -1] <= due, weights, measure="amount", name="due dates")
    return m


def gantt_chart(machines: np.ndarray, lengths: np.ndarray, due: np.ndarray, start: np.ndarray) -> Figure:
    """A row per machine and a colour per job. Work that ends after its job's due date is hatched."""
    figure = Figure(figsize=(11, 1.2 + 0.25 * (machines.max() + 1)), layout="constrained")
    ax = figure.subplots()
    for job, steps in enumerate(zip(machines, lengths, start, strict=True)):
        machine, length, begin = steps
        hatch = np.where(begin + length > due[job], "////", "").tolist()
        ax.barh(machine, length, left=begin, color=colormaps["tab20"](job % 20), hatch=hatch, edgecolor="white")
    ax.set(xlabel="time", ylabel="machine", yticks=np.unique(machines), title="A colour per job; late work is hatched")
    ax.invert_yaxis()
    return figure


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, help="a job shop in OR-Library's format, such as la21.txt")
    parser.add_argument("--time-limit", type=float, default=10, help="seconds for each solver (default: 10)")
    parser.add_argument("--picture", type=Path, default="job_shop.png", help="where the Gantt chart goes")
    options = parser.parse_args(argv)
    machines, lengths = read_job_shop(options.path)
    due, weights = due_dates(lengths)
    m = build_model(machines, lengths, due, weights)

    solution = m.solve(time_limit=options.time_limit)
    if not solution:
        raise SystemExit(f"No schedule was found; the status is {solution.status}.")
    late = solution["start"][:, -1] + lengths[:, -1] - due
    for job in np.flatnonzero(late > 0):
        print(f"Job {job} is {late[job]} late, and pays {weights[job] * late[job]}.")
    gantt_chart(machines, lengths, due, solution["start"]).savefig(options.picture)
    print(f"The penalty is {solution.objective:g} ({solution.status}). The schedule is drawn in {options.picture}.\n")
    print(sc.compare(m, solvers=["auto", "local", "cpsat"], time_limit=options.time_limit))


if __name__ == "__main__":
    run(main)
