"""An exam timetable: no student sits two exams at once, the seats suffice, and each student's exams are spread out.

The enrolments are simulated: students take most of their exams in their own department, and some anywhere.
"""

import argparse
from collections.abc import Sequence

import numpy as np

import softcfn as sc

CLOSENESS = np.array([0, 16, 8, 4, 2, 1])  # what a student pays for two exams that are this many periods apart


def simulate(exams: int, students: int, seed: int) -> np.ndarray:
    """Whether each student sits each exam."""
    rng = np.random.default_rng(seed)
    department, popularity = np.arange(exams) // 12, rng.lognormal(0, 0.8, exams)
    sits = np.zeros((students, exams), bool)
    for row in sits:
        weights = popularity * np.where(department == rng.choice(department), 3 * exams, 1)
        row[rng.choice(exams, min(exams, 5), replace=False, p=weights / weights.sum())] = True
    return sits


def build_model(sits: np.ndarray, periods: int, seats: int) -> sc.Model:
    shared = sits.T.astype(int) @ sits  # the students that two exams have in common
    first, second = np.nonzero(np.triu(shared, 1))
    m = sc.Model()
    period = m.labels(len(shared), range(periods), name="period")
    m.hard(period[first] != period[second], name="no clash")
    m.hard(sits.sum(0) @ period.onehot <= seats, name="enough seats")
    cost = sc.constant(np.pad(CLOSENESS, (0, periods)))[abs(period[first] - period[second])]
    m.penalize(cost, shared[first, second], name="exams are spread out")
    return m


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("exams", 180), ("students", 2800), ("periods", 24), ("seats", 800), ("seed", 0)):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--time-limit", type=float, default=20, help="in seconds")
    options = parser.parse_args(argv)
    sits = simulate(options.exams, options.students, options.seed)
    m = build_model(sits, options.periods, options.seats)

    solution = m.solve(time_limit=options.time_limit)
    if not solution:
        print(sc.explain_infeasible(m, time_limit=options.time_limit))
        return
    for period in range(options.periods):
        exams = np.flatnonzero(solution["period"] == period)
        print(f"Period {period:2}, {sits[:, exams].sum():4} seats:", *exams)
    print(f"\n{sc.explain(solution)}\n")

    largest = sits.sum(0).argmax()
    print(f"Why is the largest exam, number {largest}, not a period earlier, with the others left where they are?")
    moved = solution["period"].copy()
    moved[largest] = (moved[largest] - 1) % options.periods
    print(sc.why_not(solution, {"period": moved}))


if __name__ == "__main__":
    main()
