"""Time to the optimum and to its proof on toulbar2's instances, beside pytoulbar2.

Both sides run with default options, and their times include reading the file but not importing the library.
"""

import csv
import re
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import softcfn as sc
from benchmarks.common import duration, options, print_table

_PEER = """
import sys, pytoulbar2
print("Started", flush=True)
network = pytoulbar2.CFN(verbose=0)
network.Read(sys.argv[1])
network.Solve()
"""
_IMPROVED = re.compile(r"New solution: (\S+)(?: energy: (\S+))?")
_WARM_UP = ("warehouse.wcsp", "alarm.cfn", "example.wcsp", "404.wcsp")


class Run(NamedTuple):
    improvements: list[tuple[float, float]]  # seconds and objective
    proof: float | None

    def reached(self, optimum: str) -> float | None:
        """When the objective first matched the known optimum, to the digits in which that is given."""
        digits = len(optimum.partition(".")[2])
        margin = 10.0**-digits * (0.6 if digits else 0.1)
        return next((seconds for seconds, value in self.improvements if abs(value - float(optimum)) <= margin), None)

    def cells(self, optimum: str) -> list[str]:
        best = f"no (best {self.improvements[-1][1]:g})" if self.improvements else "no solution"
        reached = self.reached(optimum)
        return [best if reached is None else duration(reached), "no" if self.proof is None else duration(self.proof)]


def ours(path: Path, limit: float, seed: int = 0) -> Run:
    start = time.perf_counter()
    model = sc.read(path)
    reading = time.perf_counter() - start
    solution = model.solve(time_limit=limit, seed=seed)
    total = time.perf_counter() - start
    return Run([(reading + at, value) for at, value in solution.trace], total if solution.status == "optimal" else None)


def theirs(path: Path, limit: int, optimum: str) -> Run:
    """Its log is timed as it arrives. That gives energies to three decimals only."""
    improvements, proof, start = [], None, time.perf_counter()
    command = [sys.executable, "-c", _PEER, str(path)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        alarm = threading.Timer(limit, process.kill)  # its own limit counts processor time, and ours wall time
        for line in process.stdout:
            now = time.perf_counter()
            if line.startswith("Started"):
                start = now
                alarm.start()
            elif line.startswith("Optimum:"):
                proof = now - start
            elif found := _IMPROVED.match(line):
                same_energy = found[2] == f"{float(optimum):.3f}"
                improvements.append((now - start, float(optimum if same_energy else found[2] or found[1])))
        alarm.cancel()
    return Run(improvements, proof)


def _rows(folder: Path, optima: dict[str, str], limit: int, seed: int) -> Iterator[list[str]]:
    for name, optimum in optima.items():
        own, peer = ours(folder / name, limit, seed), theirs(folder / name, limit, optimum)
        if own.proof is not None and own.reached(optimum) is None:
            raise SystemExit(f"{name}: proved {own.improvements[-1][1]}, but the optimum is {optimum}")
        mine, other = own.reached(optimum), peer.reached(optimum)
        ratio = "-" if mine is None else f"over {limit / mine:.3g}" if other is None else f"{other / mine:.2g}"
        yield [name, optimum, *own.cells(optimum), *peer.cells(optimum), ratio]


def main(argv: list[str] | None = None) -> None:
    parser = options(__doc__)
    parser.add_argument("files", nargs="*", help="the instances to run; all by default")
    parser.add_argument("--time-limit", type=int, default=15, help="seconds for each solver on each instance")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args(argv)
    folder, limit = arguments.data / "toulbar2", 2 if arguments.quick else arguments.time_limit
    with (folder / "optima.csv").open() as file:
        optima = {row["file"]: row["optimum"] for row in csv.DictReader(file)}
    chosen = arguments.files or (_WARM_UP if arguments.quick else optima)
    for name in _WARM_UP:  # loads the solvers and the compiled kernels
        ours(folder / name, 1)
    print_table(
        f"toulbar2's instances, {limit} s limit",
        ["file", "optimum", "softcfn: optimum", "proof", "pytoulbar2: optimum", "proof", "times sooner to the optimum"],
        _rows(folder, {name: optima[name] for name in chosen}, limit, arguments.seed),
    )


if __name__ == "__main__":
    main()
