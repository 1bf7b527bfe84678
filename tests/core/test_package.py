"""Importing the package, and how it compiles kernels."""

import os
import subprocess
import sys
from pathlib import Path

import ilp
import softcfn as sc
from softcfn.engines.names import SOLVERS

ROOT = Path(__file__).parents[2]


def output(code, *folders, **variables):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [ROOT, *folders])), **variables}
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_importing_and_modelling_load_nothing_heavy():
    code = """
import sys, softcfn as sc
m = sc.Model()
x = m.ints(3, 0, 5)
m.soft(sc.all_different(x) | (x[1:] > x[:-1]))
print(*{name.split(".")[0] for name in sys.modules})
"""
    assert not set(output(code).split()) & {"numba", "ortools", "highspy", "pulp", "matplotlib", "sklearn", "deap"}


def test_every_public_name_exists():
    assert [name for name in sc.__all__ if not callable(getattr(sc, name))] == []


BORROWING = """
import collections, numpy as np
from softcfn._support.jit import inner_kernel, kernel
Pair = collections.namedtuple("Pair", "values grid")
@inner_kernel
def total(pair, start, stop):
    part = pair.values[start:stop]
    part[0] += 10
    return part[len(part) - 1] + pair.values[1:][0] + pair.grid[1, 0]
@kernel
def f(start, stop):
    return total(Pair(np.arange(5), np.ones((2, 2))), start, stop)
"""


def test_inner_kernels_borrow_arrays_and_can_check_their_indices(tmp_path):
    (tmp_path / "own.py").write_text(BORROWING)
    code = "from own import f\nprint(f(1, 3), f(2, 99))\ntry: f(5, 9)\nexcept IndexError: print('refused')"
    assert output(code, tmp_path, NUMBA_BOUNDSCHECK="1").split() == ["14.0", "6.0", "refused"]


def test_time_limits_leave_out_compiling_unless_it_goes_on_aside(tmp_path):
    code = """
import threading, numba, softcfn._support.jit
from softcfn._support.clock import compile_aside, compiling_seconds
helper = threading.Thread(target=lambda: (compile_aside(), print(numba.njit(lambda: 1)())))
helper.start(), helper.join()
print(compiling_seconds() > 0, numba.njit(lambda: 2)(), compiling_seconds() > 0)
"""
    assert output(code, tmp_path).split() == ["1", "False", "2", "True"]


def test_the_engines_offer_every_solver():
    assert set(SOLVERS) == {"auto", "local", *ilp.SOLVERS}


def test_ctrl_c_while_awaiting_the_compiler_does_not_stop_the_time():
    code = """
import softcfn._support.jit
from numba.core import event
from softcfn._support.clock import compiling_seconds
event.start_event("numba:compiler_lock")  # and no end, as when the wait for the lock is interrupted
print(compiling_seconds() == compiling_seconds())
"""
    assert output(code).strip() == "True"
