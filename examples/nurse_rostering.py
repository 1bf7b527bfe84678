"""Nurse rostering on the benchmark of Curtois and Qu (schedulingbenchmarks.org/nrp).

python examples/nurse_rostering.py Instance4.txt --time-limit 30
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import softcfn as sc

OFF = "-"
SECTIONS = ("HORIZON", "SHIFTS", "STAFF", "DAYS_OFF", "SHIFT_ON_REQUESTS", "SHIFT_OFF_REQUESTS", "COVER")


@dataclass
class Instance:
    """Arrays are indexed by nurse, then day, then shift. Day 0 is a Monday."""

    nurses: list[str]
    days: int
    shifts: list[str]
    minutes: np.ndarray  # per shift
    cannot_follow: dict[tuple[str, ...], list[str]]  # some shifts, and the shifts that none of them may follow
    most_shifts: np.ndarray  # per nurse and shift
    most_minutes: np.ndarray  # this and the next five: per nurse
    least_minutes: np.ndarray
    longest_run: np.ndarray
    shortest_run: np.ndarray
    shortest_rest: np.ndarray
    most_weekends: np.ndarray
    day_off: np.ndarray  # per nurse and day
    wanted: np.ndarray  # the weight of each request for a shift
    unwanted: np.ndarray
    cover: np.ndarray  # per day and shift
    under_weight: np.ndarray
    over_weight: np.ndarray


def read_sections(path: str | Path) -> dict[str, list[list[str]]]:
    sections: dict[str, list[list[str]]] = {}
    rows: list[list[str]] = []
    for line in map(str.strip, Path(path).read_text(encoding="utf-8-sig").splitlines()):
        if line.startswith("SECTION_"):
            rows = sections.setdefault(line.removeprefix("SECTION_"), [])
        elif line and not line.startswith("#"):
            rows.append([field.strip() for field in line.split(",")])
    for name in SECTIONS:
        if name not in sections:
            raise ValueError(f"{path} is not a rostering instance: it has no SECTION_{name}")
    return sections


def read_instance(path: str | Path) -> Instance:
    sections = read_sections(path)
    days, staff = int(sections["HORIZON"][0][0]), sections["STAFF"]
    nurses, shifts = [row[0] for row in staff], [row[0] for row in sections["SHIFTS"]]
    minutes = np.array([int(row[1]) for row in sections["SHIFTS"]])
    cannot_follow: dict[tuple[str, ...], list[str]] = {}
    for shift, _, banned in sections["SHIFTS"]:
        if banned:
            cannot_follow.setdefault(tuple(banned.split("|")), []).append(shift)
    caps = [dict(pair.split("=") for pair in row[1].split("|")) for row in staff]
    most_shifts = np.array([[int(cap.get(shift, days)) for shift in shifts] for cap in caps])
    limits = np.array([row[2:] for row in staff], int).T
    day_off = np.zeros((len(nurses), days), bool)
    for nurse, *free in sections["DAYS_OFF"]:
        day_off[nurses.index(nurse), [int(day) for day in free if day]] = True
    requests = np.zeros((2, len(nurses), days, len(shifts)), int)
    for weights, name in zip(requests, ("SHIFT_ON_REQUESTS", "SHIFT_OFF_REQUESTS"), strict=True):
        for nurse, day, shift, weight in sections[name]:
            weights[nurses.index(nurse), int(day), shifts.index(shift)] += int(weight)
    cover = np.zeros((3, days, len(shifts)), int)
    for day, shift, *numbers in sections["COVER"]:
        cover[:, int(day), shifts.index(shift)] = [int(number) for number in numbers]
    return Instance(nurses, days, shifts, minutes, cannot_follow, most_shifts, *limits, day_off, *requests, *cover)


def build_model(data: Instance) -> tuple[sc.Model, sc.Labels]:
    """The model, and its one array of variables: what each nurse does on each day."""
    m = sc.Model()
    roster = m.labels((len(data.nurses), data.days), [OFF, *data.shifts], name="roster")
    on, works = roster.onehot[..., 1:], roster != OFF

    def windows(length: int) -> np.ndarray:
        return sliding_window_view(np.arange(data.days), length)

    m.hard(~works[data.day_off], name="days off")
    for later, earlier in data.cannot_follow.items():
        m.hard(roster[:, :-1].isin(earlier).implies(~roster[:, 1:].isin(later)), name="rest between shifts")
    m.hard(on.sum(1) <= data.most_shifts, name="shifts of each type")
    minutes = on.sum(1) @ data.minutes
    m.hard((minutes >= data.least_minutes) & (minutes <= data.most_minutes), name="total minutes")
    for longest in np.unique(data.longest_run[data.longest_run < data.days]):
        m.hard(~works[data.longest_run == longest][:, windows(longest + 1)].all(-1), name="longest run")
    for state, shortest, name in ((works, data.shortest_run, "run"), (~works, data.shortest_rest, "rest")):
        for length in range(1, min(shortest.max(), data.days - 1)):  # a run at either end may be shorter
            span = state[shortest > length][:, windows(length + 2)]
            m.hard(span[..., 0] | ~span[..., 1:-1].all(-1) | span[..., -1], name=f"shortest {name}")
    m.hard((works[:, 5::7] | works[:, 6::7]).sum(1) <= data.most_weekends, name="weekends")

    m.soft(on[data.wanted > 0], data.wanted[data.wanted > 0], name="shift wanted")
    m.soft(~on[data.unwanted > 0], data.unwanted[data.unwanted > 0], name="shift not wanted")
    staffed = on.sum(0)
    m.soft(staffed >= data.cover, data.under_weight, measure="amount", name="too few nurses")
    m.soft(staffed <= data.cover, data.over_weight, measure="amount", name="too many nurses")
    return m, roster


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Roster the nurses of one instance.")
    parser.add_argument("instance", type=Path, help="a file such as Instance4.txt")
    parser.add_argument("--time-limit", type=float, default=30, help="seconds (default: 30)")
    parser.add_argument("--solver", default="auto")
    arguments = parser.parse_args(argv)
    try:
        data = read_instance(arguments.instance)
    except (OSError, ValueError, IndexError) as error:
        parser.error(f"cannot read the instance: {error}")
    m, roster = build_model(data)
    s = m.solve(arguments.solver, time_limit=arguments.time_limit)
    if not s.feasible:
        raise SystemExit(f"No roster was found; the status is {s.status}.")
    width = max(map(len, data.shifts))
    for nurse, row in zip(data.nurses, s[roster], strict=True):
        print(f"{nurse:>4} ", *(shift.rjust(width) for shift in row))
    print(f"\nPenalty {s.objective:g} ({s.status}); no roster pays less than {s.bound:g}.")
    for name in dict.fromkeys(violation.name for violation in s.violations):
        print(f"{sum(violation.paid for violation in s.violations if violation.name == name):8g}  {name}")


if __name__ == "__main__":
    main()
