"""A program's estimated size, its limit, and the budget while it is built."""

import threading

import numpy as np
import pytest

import ilp
import softcfn as sc
from ilp.backend import Task
from ilp.cpsat_settings import attempts
from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.stopping import Signal
from softcfn.compiler.network import compile_network
from softcfn.engines import integer_program, linear
from softcfn.engines.base import Settings
from softcfn.engines.linear import builder, linearize, program_size
from softcfn.engines.linear.size import ProgramSize, ProgramSizeError


def permutation(count):
    m = sc.Model()
    x = m.ints(count, 0, count - 1)
    m.hard(sc.all_different(x))
    m.minimize(sc.constant(np.random.default_rng(0).integers(1, 99, (count, count)))[x, np.roll(x, 1)].sum())
    return m


def clauses(count):
    m, rng = sc.Model(), np.random.default_rng(0)
    m.soft((m.bools(count)[rng.integers(count, size=(count, 3))] == (rng.random((count, 3)) < 0.5)).any(1), 1)
    return m


def machine(count):
    m = sc.Model()
    start = m.ints(count, 0, 9 * count)
    m.hard(sc.no_overlap(start, 1 + np.arange(count) % 9))
    m.minimize(start.sum())
    return m


def tour(count):
    m = sc.Model()
    m.hard(sc.circuit(m.ints(count, 0, count - 1)))
    return m


def colouring(count):
    m, ends = sc.Model(), np.random.default_rng(0).integers(count, size=(2, 5 * count))
    colour = m.ints(count, 0, 9)
    m.soft(colour[ends[0]] != colour[ends[1]], 1)
    return m


@pytest.mark.parametrize("solver", ["cpsat", "highs"])
@pytest.mark.parametrize("build", [permutation, clauses, machine, tour, colouring])
def test_the_estimate_is_near_the_size(build, solver):
    network = compile_network(build(30))
    size, program = program_size(network, solver), linearize(network, solver=solver).program
    assert 0.8 <= size.columns / program.n_columns <= 2
    assert program.constraints or 0.8 <= size.entries / len(program.data) <= 2


@pytest.mark.parametrize("time_limit", [None, 60])
@pytest.mark.parametrize(
    ("build", "count", "solver"), [*[(permutation, 280, solver) for solver in ilp.SOLVERS], (machine, 3000, "highs")]
)
def test_a_vast_program_is_refused_before_it_is_built(build, count, solver, time_limit, monkeypatch):
    monkeypatch.setattr(linear, "Encoding", None)
    monkeypatch.setattr(linear, "expanded", None)
    with pytest.raises(ProgramSizeError, match=r"GB; the limit is .* solve\(time_limit=\.\.\.\)"):
        build(count).solve(solver, time_limit=time_limit)


def test_a_vast_program_is_not_exported(monkeypatch):
    monkeypatch.setattr(linear, "Encoding", None)
    with pytest.raises(ProgramSizeError):
        permutation(400).program()


def test_what_fits():
    assert program_size(compile_network(machine(3000))).fits(timed=True)
    assert program_size(compile_network(tour(280))).fits(timed=True)
    medium = program_size(compile_network(permutation(110)))
    assert medium.fits(timed=False) and not medium.fits(timed=True)
    assert ProgramSize(columns=2e7, rows=1e7, entries=4e7, memory=4e10, operands=30_000_000).fits(timed=True)


def test_the_workers_of_a_portfolio_fit_in_memory(monkeypatch):
    program = permutation(6).program()
    needed = ilp.Size(program.n_columns, program.n_rows, len(program.data)).memory("cpsat")
    monkeypatch.setattr("ilp.cpsat_settings.MEMORY_LIMIT", 2.5 * needed)
    unused = dict.fromkeys(["start", "halted", "report", "watched"])
    for deadline, workers in ((1e9, 2), (np.inf, 16)):
        task = Task(program=program, cost=program.objectives[0].cost, threads=16, deadline=deadline, **unused)
        assert list(attempts(task))[-1]["num_workers"] == workers


def test_building_in_slices_gives_the_same_program_and_can_stop_after_each(monkeypatch):
    network, looks = compile_network(colouring(30)), []
    whole = linearize(network).program
    monkeypatch.setattr(builder, "ROWS_PER_SLICE", 10)
    with Budget(stop=Signal(lambda: looks.append(1))).applied():
        assert str(linearize(network).program) == str(whole)
    assert len(looks) > whole.n_rows / 10
    with Budget(stop=Signal(lambda: looks.pop() and len(looks) < 30)).applied(), pytest.raises(OutOfBudget):
        linearize(network)


def test_a_solve_that_is_stopped_while_building_claims_nothing():
    stop = threading.Event()
    stop.set()
    outcome = integer_program.solve(compile_network(tour(9)), Settings(budget=Budget(stop=stop)))
    assert (outcome.status, outcome.assignment, outcome.bounds) == ("unknown", None, (-np.inf,))
