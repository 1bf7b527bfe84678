"""Limits, interruption, callbacks, threads, silence and imports."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ilp_programs import INF, make, max_sat

import ilp

every_solver = pytest.mark.parametrize("solver", ilp.SOLVERS)
UNPROVABLE = max_sat(300, 3000)
ALL_PAID = np.append(np.zeros(300), np.ones(3000))


def python(script, folder):
    here = Path(__file__).parent
    environment = os.environ | {"TMPDIR": str(folder), "PYTHONPATH": os.pathsep.join(map(str, [here, here.parents[1]]))}
    return subprocess.Popen(
        [sys.executable, "-u", "-c", script],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def assert_unproven_solution(result):
    assert result.status == "feasible"
    assert UNPROVABLE.is_feasible(result.values)
    assert result.bounds[0] < UNPROVABLE.objectives[0].value(result.values)


@every_solver
def test_a_time_limit_keeps_the_best_solution_and_claims_no_proof(solver):
    result = ilp.solve(UNPROVABLE, solver, time_limit=0.3, start=ALL_PAID)
    assert_unproven_solution(result)
    assert not result.interrupted


@every_solver
@pytest.mark.parametrize("limit", [0, 0.005, 0.02, 0.05])
def test_a_short_time_limit_makes_no_false_claim(solver, limit):
    assert ilp.solve(UNPROVABLE, solver, time_limit=limit).status in ("unknown", "feasible")


@every_solver
def test_the_stop_event(solver):
    stop = threading.Event()
    threading.Timer(0.2, stop.set).start()
    assert_unproven_solution(ilp.solve(UNPROVABLE, solver, stop=stop, start=ALL_PAID))
    assert ilp.solve(UNPROVABLE, solver, stop=stop).status == "unknown"


@every_solver
def test_reported_solutions_improve_and_their_bounds_hold(solver):
    program, seen = max_sat(15, 120), []
    objective = program.objectives[0]
    result = ilp.solve(program, solver, on_solution=lambda values, bound: seen.append((objective.value(values), bound)))
    values, bounds = np.array(seen).T
    assert (np.diff(values) < 0).all()
    assert bounds.max() <= values[-1] == result.bounds[0]


@every_solver
def test_an_error_in_the_callback_reaches_the_caller(solver):
    with pytest.raises(ZeroDivisionError):
        ilp.solve(max_sat(15, 60), solver, on_solution=lambda *_: 1 / 0)


@every_solver
def test_threads_solve_at_once_and_a_seed_repeats(solver):
    programs = [max_sat(15, 70, seed) for seed in range(4)]
    alone = [ilp.solve(program, solver, seed=3) for program in programs]
    with ThreadPoolExecutor(4) as pool:
        together = pool.map(lambda program: ilp.solve(program, solver, seed=3), programs)
        varied = pool.map(lambda threads: ilp.solve(programs[0], solver, threads=threads), [1, 2, 3])
    assert [result.values.tolist() for result in together] == [result.values.tolist() for result in alone]
    assert {result.bounds for result in varied} == {alone[0].bounds}


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@every_solver
def test_ctrl_c_twice_leaves_nothing_behind(solver, tmp_path):
    script = f"""
import os, signal, threading, time, numpy as np, ilp
from ilp_programs import max_sat
signal.signal(signal.SIGINT, signal.default_int_handler)
ilp.solve(max_sat(9, 9), {solver!r})
program, start = max_sat(300, 3000), np.append(np.zeros(300), np.ones(3000))
for send in (os.kill, os.killpg):
    def press(*_, pressed=[]):
        if not pressed:
            pressed.append(threading.Timer(0.2, send, (os.getpid(), signal.SIGINT)).start())
    result = ilp.solve(program, {solver!r}, start=start, on_solution=press)
    print(result.status, result.interrupted)
try:
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(9)
except KeyboardInterrupt:
    print("raised")
"""
    process = python(script, tmp_path)
    assert process.communicate(timeout=60)[0].split() == ["feasible", "True", "feasible", "True", "raised"]
    assert process.returncode == 0
    assert not list(tmp_path.iterdir())
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, signal.SIGCONT)


@pytest.mark.parametrize("order", [("cbc", "cpsat", "highs"), ("highs", "cpsat", "cbc")])
def test_solvers_load_lazily_in_any_order_and_say_nothing(order, tmp_path):
    script = f"""
import sys, ilp
assert not {{"pulp", "ortools", "highspy", "scipy", "numba"}} & set(sys.modules)
from ilp_programs import max_sat
for solver in {order}:
    ilp.load(max_sat(9, 40), solver)
    assert ilp.solve(max_sat(9, 40), solver).status == "optimal"
"""
    process = python(script, tmp_path)
    assert (process.communicate(timeout=60)[0], process.returncode) == ("", 0)
    assert not list(tmp_path.iterdir())


@every_solver
def test_verbose_shows_the_log(solver, capfd):
    ilp.solve(max_sat(9, 40), solver, verbose=True)
    assert {"cbc": "CBC", "cpsat": "CP-SAT", "highs": "HiGHS"}[solver] in capfd.readouterr().out


@pytest.mark.parametrize(
    "options", [{"solver": "glpk"}, {"time_limit": -1}, {"time_limit": np.nan}, {"threads": 0}, {"start": [0, 0]}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ilp.solve(make([0], [1], [(0, [1], INF)], [1]), **{"solver": "highs"} | options)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data": [0.5, 0.5]}, "row 0 has"),
        ({"row_lower": [0.5]}, "row 0 has"),
        ({"row_upper": [np.nan], "integer": [0, 0]}, "row 0 has"),
        ({"lower": [0.5, 0]}, "integer column"),
        ({"indices": [0, 2]}, "from 0 to 1"),
        ({"indices": [0, -1]}, "from 0 to 1"),
    ],
)
def test_numbers_that_a_solver_would_misread_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        ilp.solve(replace(make([0, 0], [3, 3], [(1, [1, 1], 4)], [1, 1]), **changes), "cpsat")


@every_solver
@pytest.mark.parametrize("row", [(1e25, [1, 1], INF), (-INF, [1, 1], -1e25)])
def test_a_bound_that_solvers_take_for_infinite_is_infeasible(solver, row):
    assert ilp.solve(make([0, 0], [3, 3], [row], [1, 1]), solver).status == "infeasible"


def test_python_outlives_a_solver_that_was_given_up():
    code = """
import time
import ilp
from ilp import highs
from ilp.backend import Outcome

def deaf(session):
    time.sleep(1.5)
    print("solver ended")
    return Outcome()

highs.Session.run = deaf
rows = dict(indptr=[0, 2], indices=[0, 1], data=[1, 1], row_lower=[1], row_upper=[1])
program = ilp.Program(lower=[0, 0], upper=[1, 1], integer=[1, 1], objectives=(ilp.Objective([1, 2]),), **rows)
print(ilp.solve(program, "highs", time_limit=0.2).status)
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert sorted(run.stdout.splitlines()) == ["solver ended", "unknown"]
