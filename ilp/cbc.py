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
import weakref
from dataclasses import replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ilp import mps
from ilp.backend import Outcome, Task
from ilp.errors import SolverError
from ilp.matrix import Floats, Objective
from ilp.text import interleave, numbered, numbers

_BIG_M = 2.0**14
_GAP_MARGIN = 0.999  # of a gap, so that it still holds once the costs' rounding is allowed for


@cache
def executable() -> str:
    """The CBC that PuLP 3 bundles; or else that of cbcbox, which `pulp[cbc]` installs; or else one on the PATH.

    PuLP 4 looks in the last two places itself, but importing it takes seconds: it loads pandas and every solver.
    """
    pulp, path = find_spec("pulp"), None
    if pulp and pulp.origin and Path(pulp.origin).with_name("solverdir").is_dir():
        path = shutil.which(import_module("pulp").PULP_CBC_CMD.pulp_cbc_path)
    path = path or shutil.which(import_module("cbcbox").cbc_bin_path() if find_spec("cbcbox") else "cbc")
    if not path:
        raise SolverError("CBC was not found. Install it with: pip install 'pulp[cbc]'")
    return os.path.abspath(path)


class Session:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._offset = task.offset if task.cbc_gap else 0.0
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
        program = replace(task.program, objectives=(Objective(task.cost, self._offset),), maximize=False)
        names = numbered("x", program.n_columns)
        with (self._folder / "program.mps").open("wb") as file:
            for piece in mps.pieces(program, names):
                if task.halted():
                    return
                file.write(piece)
        if task.start is not None:
            known = ~np.isnan(task.start)
            lines = interleave(b"0 ", names[known], b" ", numbers(task.start[known]), b"\n")
            (self._folder / "start.txt").write_bytes(lines)

    def run(self) -> Outcome:
        arguments = _arguments(self._task)
        exit_code, log = self._execute(*arguments, "-saveSolution", "solution.bin", "-solution", "status.txt")
        if exit_code and not self._cut_short(exit_code, log):
            # CBC 2.10 crashes when asked for the solution of a program that bound tightening showed infeasible.
            second_exit_code, log = self._execute(*arguments)
            if "Problem is infeasible" in log or self._cut_short(second_exit_code, log):
                return Outcome(proven=not self._cut_short(second_exit_code, log))
        with self._lock:
            return self._outcome(exit_code, log)

    def _execute(self, *arguments: str) -> tuple[int, str]:
        with self._lock:
            if self._task.halted():
                return -signal.SIGINT, ""
            self._process = process = subprocess.Popen(
                [self._executable, "program.mps", *arguments],
                cwd=self._folder,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # starting its threads outlasts a small solve
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
        weakref.finalize(self, process.kill)  # in case Python exits while this thread is still here
        lines = []
        with process:
            for line in process.stdout or ():
                lines.append(line)
                if self._task.verbose:
                    sys.stdout.write(line)
        return process.returncode, "".join(lines)

    def _cut_short(self, exit_code: int, log: str) -> bool:
        """Whether CBC may have been stopped. It then makes false claims, such as "infeasible"."""
        return self._task.halted() or exit_code == -signal.SIGINT or "ctrl-c" in log

    def _outcome(self, exit_code: int, log: str) -> Outcome:
        cut_short = self._cut_short(exit_code, log)
        if exit_code or not (self._folder / "status.txt").exists():
            if cut_short:
                return Outcome()
            raise SolverError(f"CBC failed with exit code {exit_code}. Its log ends:\n{log[-500:]}")
        with (self._folder / "status.txt").open(encoding="ascii") as file:
            status = file.readline()
        if "infeasible" in status.lower():
            return Outcome(proven=not cut_short)
        values = None if "no integer solution" in status else self._values()
        is_finished, bound = status.startswith("Optimal") and not cut_short, _bound(log) - self._offset
        if is_finished and values is not None and self._task.cbc_gap:  # "Optimal" then means within the gap
            value, gap = float(self._task.cost @ values) + self._offset, _GAP_MARGIN * self._task.cbc_gap
            return Outcome(False, values, max(bound, value * (1 - gap if value > 0 else 1 / (1 - gap)) - self._offset))
        return Outcome(is_finished, values, bound)

    def _values(self) -> Floats:
        """The binary solution, as the text one has 8 digits: two counts, the objective, two doubles a row, values."""
        content = (self._folder / "solution.bin").read_bytes()
        n_rows = int(np.frombuffer(content, np.int32, 1)[0])
        return np.frombuffer(content, np.float64, self._task.program.n_columns, 16 + 16 * n_rows)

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


def _bound(log: str) -> float:
    """The bound in the last progress line but one, or else the relaxation's, less the digits that are not printed.

    CBC takes an LP that was stopped for an infeasible one, so the last bounds in the log of a stopped run can be false.
    """
    relaxation = re.findall(r"^Continuous objective value is (\S+)", log, re.MULTILINE) if "Cbc0013I" in log else []
    progress = re.findall(r"^Cbc0010I .* best possible (\S+)", log, re.MULTILINE)[:-1]
    bound = float(["-inf", *relaxation, *progress][-1])
    return bound - 1e-5 * abs(bound)


def _arguments(task: Task) -> list[str]:
    """CBC always gets one thread: with more, it sometimes hangs."""
    seed = task.seed % (2**31 - 2) + 1  # 0 would mean the time of day
    options: dict[str, object] = {
        "ratioGap": _GAP_MARGIN * task.cbc_gap,
        "allowableGap": 0,
        "increment": 1e-6,
        "integerTolerance": 1e-9,
        # Each of these two loses the optimum of some programs of a dozen columns.
        "preprocess": "off",
        "probing": "off",
        # These cuts are too inexact for costs that differ in the ninth digit.
        "gomoryCuts": "off",
        "twoMirCuts": "off",
        "randomSeed": seed,
        "randomCbcSeed": seed,
    }
    if np.abs(task.program.data).max(initial=0.0) > _BIG_M:
        # On a scaled big-M row the default hides a whole unit. Elsewhere, so tight a tolerance makes CBC fail at times.
        options["primalTolerance"] = 1e-9
    if math.isfinite(task.deadline):
        options |= {"timeMode": "elapsed", "seconds": task.seconds_left()}
    if task.start is not None:
        options["mipStart"] = "start.txt"
    return [*(word for name, value in options.items() for word in (f"-{name}", str(value))), "-solve"]
