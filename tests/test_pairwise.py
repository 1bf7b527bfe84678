"""Branch and bound with soft arc consistency, against enumeration."""

import dataclasses
import itertools
import math
import threading

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines.incumbent import Incumbent
from softcfn.engines.pairwise import branch_and_bound, tuning
from softcfn.inference.solving import confirmed, settings_for


def random_network(seed, count=5, widest=13):
    """A model, and the cost of every assignment."""
    random, m = np.random.default_rng(seed), sc.Model()
    sizes = random.choice([1, 2, 3, 4, 4, widest], count)
    sizes[:2] = np.maximum(sizes[:2], 3)
    x, grid = m.ints(count, -1, sizes - 2) + 1, np.indices(sizes)
    total, unit = np.zeros(sizes), [1, 0.001, math.pi, 1e-12][seed % 4]
    pairs = [pair for pair in itertools.combinations(range(count), 2) if random.random() < 0.8]
    for number, scope in enumerate([(0, 1), *pairs, *((variable,) for variable in range(count))]):
        shape = sizes[list(scope)]
        table = random.integers(-3, 20, shape) * float(unit)
        if number and len(scope) == 2 and random.random() < 0.15:  # one variable follows the other
            table[random.integers(0, shape[1], (shape[0], 1)) != np.arange(shape[1])] = math.inf
        elif number:
            table[random.random(shape) < 0.1] = math.inf
        m.hard(sc.constant(table < math.inf)[tuple(x[variable] for variable in scope)])
        m.penalize(sc.constant(np.where(table < math.inf, table, 0))[tuple(x[variable] for variable in scope)])
        total += table[tuple(grid[variable] for variable in scope)]
    return m, total


def searched(model, on_solution=None, **options):
    run = Incumbent(compile_network(model), dataclasses.replace(settings_for(model, options), on_solution=on_solution))
    branch_and_bound(run)
    return run


def solved(model, **options):
    run = searched(model, **options)
    return confirmed(run.network, run.outcome(run.route or "no answer"), run.settings)


def test_random_networks(rounds=100):
    statuses = []
    for model, total in map(random_network, range(rounds)):
        solution = solved(model)
        statuses.append(solution.status)
        if solution.route == "no answer":  # the rules contradict each other before any search
            assert total.min() == math.inf
        elif total.min() == math.inf:
            assert solution.status == "infeasible"
        else:
            assert solution.status == "optimal"
            assert solution.objective == pytest.approx(total.min(), rel=1e-9, abs=1e-20)
    assert statuses.count("optimal") > rounds / 2
    assert "infeasible" in statuses


def colouring(count):
    m, random = sc.Model(), np.random.default_rng(0)
    x, (first, second) = m.labels(count, ["r", "g", "b"]), np.triu_indices(count, 1)
    m.soft(x[first] != x[second], random.integers(1, 9, len(first)))
    return m, x


def test_an_unfinished_search_hands_its_best_on(monkeypatch):
    model, _ = colouring(9)
    model.penalize(sc.constant(np.eye(40))[tuple(model.ints(2, 0, 39))])  # too wide for exact search
    optimum = solved(model).objective
    monkeypatch.setattr(tuning, "WORK_PER_SECOND", 4000)
    monkeypatch.setattr(tuning, "WORK_PER_SLICE", 4000)
    assert solved(model).status == "feasible"
    finished = model.solve()
    assert (finished.status, finished.objective) == ("optimal", optimum)


def test_stopping():
    stop = threading.Event()
    assert solved(colouring(40)[0], stop=stop, on_solution=lambda _: stop.set()).status == "feasible"


@pytest.mark.parametrize("huge", [1e6, 1e12, 1e15 * math.pi, 1e38])
@pytest.mark.parametrize("unit", [1, math.pi, 1e-10])
def test_a_huge_cost_that_the_optimum_avoids_changes_nothing(huge, unit):
    random, m = np.random.default_rng(1), sc.Model()
    x, grid, total = m.ints(6, 0, 2), np.indices([3] * 6), 0
    for first, second in itertools.combinations(range(6), 2):
        table = np.where(random.random((3, 3)) < 0.1, huge, unit * random.integers(0, 50, (3, 3)))
        m.penalize(sc.constant(table)[x[first], x[second]])
        total = total + table[grid[first], grid[second]]
    outcome = searched(m).outcome()
    assert total.min() < huge and outcome.status == "optimal"
    assert total[tuple(outcome.assignment)] == pytest.approx(total.min(), rel=1e-9, abs=0)


def test_a_huge_reward_that_no_answer_gets_allows_no_proof_after_rounding():
    model, x = colouring(6)
    model.hard((x[0] != "r") | (x[1] != "r"))
    model.maximize(1e18 * ((x[0] == "r") & (x[1] == "r")) + 1e18 * sc.constant(np.eye(3))[x.codes[0], x.codes[2]])
    model.hard(x[0] != x[2])
    assert searched(model).status == "feasible"


def test_wider_rules_are_left_to_the_other_engine():
    model, x = colouring(6)
    model.hard(sc.all_different(x[:3]))
    assert solved(model).route == "no answer"
