"""Branch and bound with soft arc consistency, against enumeration."""

import itertools
import math
import threading

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines import integer_program, pairwise
from softcfn.engines.base import Outcome, Status
from softcfn.engines.pairwise import attempt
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


def no_answer(network, settings):
    return Outcome(Status.UNKNOWN, None, (-math.inf,), "no answer")


def solved(model, otherwise=no_answer, **options):
    network, settings = compile_network(model), settings_for(model, options)
    return confirmed(network, pairwise.solve(network, settings, otherwise), settings)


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
    optimum = solved(model).objective
    monkeypatch.setattr(attempt, "_WORK_PER_SECOND", 4000)
    assert solved(model).status == "feasible"
    finished = solved(model, integer_program.solve)
    assert (finished.status, finished.objective) == ("optimal", optimum)


def test_stopping():
    stop = threading.Event()
    assert solved(colouring(40)[0], stop=stop, on_solution=lambda _: stop.set()).status == "feasible"


def test_small_costs_beside_a_huge_one_are_not_called_optimal_after_rounding():
    model, x = colouring(6)
    model.soft(x[0] == "r", 1e15 * math.pi)
    assert solved(model).status == "feasible"


def test_wider_rules_are_left_to_the_other_engine():
    model, x = colouring(6)
    model.hard(sc.all_different(x[:3]))
    assert solved(model).route == "no answer"
