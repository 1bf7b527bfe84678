"""Feasible starts for schedules and circuits, within a few iterations."""

import numpy as np
import pytest

import softcfn as sc
from benchmarks import local_search_models as models


def is_solved(model, iterations=100):
    return model.solve("local", iterations=iterations, threads=1).feasible


def tasks(n, seed=0, shortest=1):
    rng = np.random.default_rng(seed)
    return sc.Model(), rng, rng.integers(shortest, 20, n)


@pytest.mark.parametrize("n", [30, 1000])
@pytest.mark.parametrize("shortest", [0, 1])
def test_a_machine_without_slack(n, shortest):
    m, _, lengths = tasks(n, shortest=shortest)
    starts = m.ints(n, 0, lengths.sum())
    m.hard(sc.no_overlap(starts, lengths))
    m.hard(starts + lengths <= lengths.sum())
    assert is_solved(m, 2000)


@pytest.mark.parametrize("with_ends", [False, True])
def test_deadlines_that_allow_one_order(with_ends):
    m, rng, lengths = tasks(800)
    order, deadlines = rng.permutation(800), np.zeros(800, int)
    deadlines[order] = lengths[order].cumsum()
    starts = m.ints(800, 0, 10**6)
    ends = m.ints(800, 0, 10**6) if with_ends else starts + lengths
    m.hard((ends == starts + lengths) & (ends <= deadlines))
    m.hard(sc.no_overlap(starts, lengths))
    assert is_solved(m, 2000)


def test_release_dates_that_allow_one_order():
    m, rng, lengths = tasks(800)
    order, releases = rng.permutation(800), np.zeros(800, int)
    releases[order] = lengths[order].cumsum() - lengths[order]
    starts = m.ints(800, 0, lengths.sum())
    m.hard((starts >= releases) & (starts + lengths <= lengths.sum()))
    m.hard(sc.no_overlap(starts, lengths))
    assert is_solved(m, 5000)


def test_decimal_lengths_fixed_tasks_and_a_makespan_variable():
    m, _, lengths = tasks(800)
    starts, makespan = m.ints(800, 0, 10_000), m.ints((), 0, 10_000)
    m.hard(sc.no_overlap(sc.concatenate([starts, [100, 500]]), np.append(lengths / 2, [50, 50])))
    m.hard(starts + lengths / 2 <= makespan)
    m.hard(starts[7] == 3)
    m.minimize(makespan)
    assert is_solved(m, 2000)


def test_optional_tasks_on_parallel_machines():
    m, _, lengths = tasks(600)
    starts, machines = m.ints(600, 0, lengths.sum() // 2), m.ints(600, 0, 2)
    for machine in range(3):
        m.hard(sc.no_overlap(starts, lengths, present=machines == machine))
    assert is_solved(m, 2000)


@pytest.mark.parametrize("seed", range(5))
def test_a_project_keeps_its_precedences_and_resources(seed):
    m, rng, lengths = tasks(200, seed, shortest=0)
    before, after = rng.permutation(200)[np.sort([rng.choice(200, 2, replace=False) for _ in range(400)]).T]
    starts = m.ints(200, 0, lengths.sum())
    m.hard(starts[after] >= starts[before] + lengths[before])
    for demands in rng.integers(8, size=(3, 200)):
        m.hard(sc.cumulative(starts, lengths, demands, 12))
    assert is_solved(m)


def test_precedences_in_a_cycle_are_left_to_the_walk():
    m, _, lengths = tasks(6)
    starts = m.ints(6, 0, 200)
    m.hard([sc.no_overlap(starts, lengths), starts[1] == starts[0] + lengths[0], starts[2] <= starts[3] + 30])
    m.hard([starts[4] <= starts[5], starts[3] + 20 <= starts[2]])
    assert is_solved(m, 5000)
    m.hard(starts[5] + 1 <= starts[4])
    assert not is_solved(m, 500)


def test_a_circuit_starts_whole():
    assert is_solved(models.circuit(300), 0)


def test_a_circuit_over_few_arcs():
    rng, m = np.random.default_rng(0), sc.Model()
    arcs, hidden = rng.random((60, 60)) < 0.08, rng.permutation(60)
    arcs[hidden, np.roll(hidden, 1)] = True
    successors = m.ints(60, 0, 59)
    m.hard(sc.circuit(successors))
    m.hard(sc.constant(arcs)[np.arange(60), successors])
    assert is_solved(m, 20_000)


def test_a_circuit_and_a_permutation_reach_the_same_tour():
    lengths = [
        build(12).solve("local", iterations=3000, threads=1).objective for build in (models.tour, models.circuit)
    ]
    assert lengths[0] == lengths[1]


def test_a_python_predicate_beside_a_machine():
    m, _, lengths = tasks(300)
    starts = m.ints(300, 0, 2 * lengths.sum())
    m.hard(sc.no_overlap(starts, lengths))
    m.hard(sc.holds(lambda pair: pair[0] > pair[1], starts[:2]))
    assert is_solved(m, 2000)


def test_time_windows_that_allow_one_route():
    m, rng, _ = tasks(0)
    minutes, order, opens = rng.integers(1, 30, (200, 200)), np.append(0, 1 + rng.permutation(199)), np.zeros(200, int)
    opens[order[1:]] = minutes[order[:-1], order[1:]].cumsum()
    after, arrival = m.ints(200, 0, 199), m.ints(200, 0, 10**4)
    m.hard([sc.circuit(after), arrival >= opens])
    m.hard(arrival <= opens + 1)
    m.hard((after == 0) | (arrival[after] >= arrival + sc.constant(minutes)[np.arange(200), after]))
    assert is_solved(m, 0)
