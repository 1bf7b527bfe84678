"""CBC, as a child process that reads an MPS file. PuLP supplies the executable."""

from __future__ import annotations

import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from ilp import mps
from ilp.backend import Outcome, Task
from ilp.errors import SolverError
from ilp.program import Floats, Objective


@cache
def executable() -> str:
    """The CBC that PuLP 3 bundles, or else the one that PuLP finds."""
    import pulp

    bundled = getattr(getattr(pulp, "PULP_CBC_CMD", None), "pulp_cbc_path", "")
    path = shutil.which(bundled) or pulp.COIN_CMD().available()
    if not path:
        raise SolverError("CBC was not found. Install it with: pip install 'pulp[cbc]'")
    return os.path.abspath(path)


class Session:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._executable = executable()
        self._process: subprocess.Popen[str] | None = None
        self._interrupted = False
        self._lock = threading.Lock()  # keeps a process from starting once the session is closed
        self._directory = tempfile.TemporaryDirectory(prefix="ilp-")
        self._folder = Path(self._directory.name)
        try:
            self._write()
        except BaseException:
            self.close()
            raise

    def _write(self) -> None:
        task = self._task
        program = replace(task.program, objectives=(Objective(task.cost),), maximize=False)
        with (self._folder / "program.mps").open("w", encoding="ascii") as file:
            for text in mps.lines(program, [f"x{column}" for column in range(program.n_columns)]):
                if task.halted():
                    return
                file.write(text)
        if task.start is not None:
            known = (f"{j} x{j} {value!r}\n" for j, value in enumerate(task.start.tolist()) if not math.isnan(value))
            (self._folder / "start.txt").write_text("".join(known), encoding="ascii")

    def run(self) -> Outcome:
        with self._lock:
            if self._task.halted():
                return Outcome()
            self._process = process = subprocess.Popen(
                [self._executable, "program.mps", *_arguments(self._task)],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        lines = []
        with process:
            for line in process.stdout or ():
                lines.append(line)
                if self._task.verbose:
                    sys.stdout.write(line)
        with self._lock:
            return self._outcome(process.returncode, "".join(lines))

    def _outcome(self, exit_code: int, log: str) -> Outcome:
        cut_short = self._interrupted or self._task.seconds_left() == 0 or exit_code == -signal.SIGINT
        if exit_code or not (self._folder / "status.txt").exists():
            if cut_short:
                return Outcome()
            raise SolverError(f"CBC failed with exit code {exit_code}. Its last words:\n{log[-500:]}")
        with (self._folder / "status.txt").open(encoding="ascii") as file:
            status = file.readline()
        # CBC says "infeasible" when it is stopped during preprocessing.
        if "infeasible" in status.lower():
            return Outcome(proven=not cut_short)
        values = None if "no integer solution" in status else self._values()
        bound = re.search(r"^Lower bound:\s+(-?[\d.]+(?:e[+-]?\d+)?)$", log, re.MULTILINE)
        return Outcome(
            status.startswith("Optimal") and not cut_short, values, float(bound[1]) - 1e-3 if bound else -math.inf
        )

    def _values(self) -> Floats:
        """The binary solution, as the text one has 8 digits: two counts, the objective, two doubles a row, values."""
        content = (self._folder / "solution.bin").read_bytes()
        n_rows, n_columns = np.frombuffer(content, np.int32, 2).tolist()
        return np.frombuffer(content, np.float64, n_columns, 16 + 16 * n_rows)

    def interrupt(self) -> None:
        if self._process and not self._interrupted:
            self._interrupted = True
            self._process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)

    def close(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()
                self._process.wait()
            self._directory.cleanup()


def _arguments(task: Task) -> list[str]:
    seed = task.seed % (2**31 - 2) + 1  # 0 would mean the time of day
    options: dict[str, object] = {"ratioGap": 0, "allowableGap": 0, "integerTolerance": 1e-9}
    options |= {"randomSeed": seed, "randomCbcSeed": seed}
    if math.isfinite(task.deadline):
        options |= {"timeMode": "elapsed", "seconds": task.seconds_left()}
    if task.threads and task.threads > 1:
        options["threads"] = task.threads
    if task.start is not None:
        options["mipStart"] = "start.txt"
    settings = [word for name, value in options.items() for word in (f"-{name}", str(value))]
    return [*settings, "-solve", "-saveSolution", "solution.bin", "-solution", "status.txt"]
