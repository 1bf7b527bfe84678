"""What local search finds, and what it claims."""

import random

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import softcfn as sc
from benchmarks import local_search_models as models
from examples import car_sequencing, sudoku_cost_functions
from examples.corpora.cars import Cars
from softcfn.compiler.network import compile_network
from softcfn.engines.local import tuning
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.strategy import Strategy
from tests.random_models import random_case

HARD_SUDOKU = "800000000003600000070090200050007000000045700000100030001000068008500010090000400"


def search(model, iterations=200_000, **options):
    return model.solve("local", iterations=iterations, threads=1, **options)


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_default_budget_finds_the_optimum_of_small_models(first):
    for seed in range(first, first + 20):
        case = random_case(random.Random(seed))
        solution, ranked = case.model.solve("local", threads=1), case.ranked()
        assert solution.feasible == bool(ranked)
        if ranked:
            assert np.allclose(case.costs(case.read(solution)), case.costs(ranked[0]), rtol=0, atol=1e-7), seed
            assert np.all(np.array(solution.outcome.bounds) <= np.array(solution.costs) + 1e-7)
        else:
            assert solution.status == "unknown"


@pytest.mark.parametrize(
    "build",
    [
        lambda: models.sudoku(4),
        lambda: models.sudoku(3, np.reshape([*map(int, HARD_SUDOKU)], (9, 9))),
        lambda: models.magic_square(10),
        lambda: models.queens(500),
        lambda: models.colouring(200, 5, 15),
        lambda: models.satisfiability(500, 4.0, weighted=False),
    ],
)
def test_satisfaction_ends_at_the_first_solution(build):
    assert search(build()).status == "optimal"


def test_one_hot_matrix_reaches_the_best_assignment():
    costs = np.random.default_rng(0).integers(100, size=(8, 8))
    assert search(models.assignment(8), 5000).objective == costs[linear_sum_assignment(costs)].sum()


def test_long_chain_reaches_the_best_labelling():
    m = models.tagging(300, 6, runs=False)
    solution = search(m, 40_000)
    assert solution.objective == pytest.approx(m.solve().objective)
    assert solution.status == "feasible"


def test_wide_domains_are_not_enumerated():
    m = sc.Model()
    x = m.ints(4, -(10**9), 10**9)
    m.hard(3 * x[0] - 2 * x[1] == 123_456_789)
    m.hard(sc.all_different(x))
    m.minimize(abs(x[2] - 987_654_321) + abs(x[3] + x[2] - 5))
    solution = search(m)
    assert (solution.status, solution.objective) == ("optimal", 0)


def test_hard_automaton_is_graded():
    m = sc.Model()
    y = m.labels((5, 200), ["off", "on"])
    runs = {(0, "off"): 0, (0, "on"): 1, (1, "on"): 2, (2, "on"): 3, (3, "on"): 4, (3, "off"): 5, (4, "off"): 5}
    m.hard(sc.regular(y, {**runs, (5, "off"): 0}, 0, [0, 3, 4, 5]))
    m.hard((y == "on").sum(1) == 115)
    assert search(m).status == "optimal"


def test_higher_priorities_come_first():
    m = sc.Model()
    x = m.ints(30, 0, 9, name="x")
    m.soft(x[1:] != x[:-1], 0.001, priority=2)
    m.soft(x <= 4, 0.5, priority=1)
    m.maximize(10**6 * x.sum())
    assert search(m, 20_000).by_priority == {2: 0, 1: 0, 0: 10**6 * 15 * 7}


def test_no_solution_gives_the_least_violation():
    m = sc.Model()
    x = m.ints(6, 1, 4, name="x")
    m.hard(sc.all_different(x))
    solution = m.solve("local")
    assert solution.status == "unknown"
    assert len(set(solution["x"])) == 4


@pytest.mark.parametrize("rule", [lambda x: (x[0] >= 2) & (x[0] <= 1), lambda x: x.sum() > 99, lambda x: x[:3] <= 1])
def test_contradictions_are_never_called_infeasible(rule):
    m = sc.Model()
    x = m.ints(4, 0, 3)
    m.hard(sc.all_different(x))
    m.hard(rule(x))
    assert search(m, 100).status == "unknown"


def test_optimal_needs_a_bound():
    m = sc.Model()
    b = m.bools(3)
    m.soft(b != b[[1, 2, 0]])
    solution = m.solve("local")
    assert (solution.status, solution.objective, solution.bound) == ("feasible", 1, 0)


def test_a_large_penalty_does_not_hide_a_small_miss():
    m = sc.Model()
    b = m.bools(2, name="b")
    m.soft(b, [1e15, 0.1])
    assert search(m, 0, start={"b": [True, False]}).status == "feasible"
    assert search(m, 0, start={"b": [True, True]}).status == "optimal"


def test_heavy_soft_rules_do_not_freeze_the_walk():
    m, answer = sc.Model(), (np.arange(8)[:, None] + np.arange(8)) % 8
    x = m.ints((8, 8), 0, 7)
    m.maximize((x == answer).sum())
    for axis in (0, 1):
        m.soft(sc.all_different(x, axis=axis), 50, measure="amount")
    assert search(m).objective == 64


def test_models_without_a_choice():
    m = sc.Model()
    assert m.solve("local").status == "optimal"
    x = m.ints(2, 0, 5)
    m.hard(x == [2, 3])
    m.minimize((x * x).sum())
    solution = m.solve("local")
    assert (solution.status, solution.objective) == ("optimal", 13)


@pytest.mark.parametrize("measure", [None, "hamming", "learn"])
def test_permutations_are_found_under_any_measure(measure):
    m = sc.Model()
    x = m.ints((3, 5), 1, 5)
    m.hard(sc.all_different(x, axis=1), measure=measure)
    m.hard(x[0, 0] == 2)
    assert len(Landscape(compile_network(m, graded=True)).domains.permutations) == 3


def test_cliques_of_unequal_are_permutations_unless_they_are_chance():
    m, (first, second) = sc.Model(), np.triu_indices(10, 1)
    x = m.ints(10, 0, 9)
    m.hard(x[first] != x[second])
    assert len(Landscape(compile_network(m, graded=True)).domains.permutations) == 1
    assert search(m, 0).status == "optimal"
    assert not Landscape(compile_network(models.colouring(60, 12, 60), graded=True)).domains.permutations


@pytest.mark.parametrize("huge", [1e9, 1e18, 1e30])
@pytest.mark.parametrize("labels", [2, 3])
def test_huge_costs_that_are_avoided_change_nothing(huge, labels):
    def build(size):
        rng, m = np.random.default_rng(0), sc.Model()
        scores, y = rng.normal(size=(40, labels)), m.labels(40, range(labels))
        scores[::7, 0] = -size
        m.maximize(y.score(scores) + y.transition_score(rng.normal(size=(labels, labels))))
        m.soft((y[1::9] != 1) | (y[2::9] != 1), size)
        return m

    best, solution = build(np.inf).solve().objective, search(build(huge), 20_000)
    assert solution.status == "feasible"
    assert solution.objective == pytest.approx(best) and solution.bound > best + 0.1


@pytest.mark.parametrize("form", [[], ["--penalize"]])
def test_the_example_solves_with_every_cost_function(capsys, form):
    sudoku_cost_functions.main(["--runs", "2", "--box", "2", *form])
    rows = [line for line in capsys.readouterr().out.splitlines() if "2/2" in line]
    assert len(rows) == len(sudoku_cost_functions.variants(2))


def test_a_walk_along_plateaus_sequences_cars(monkeypatch):
    """The demands are those of a line that keeps the stations busy, and overloads none."""
    monkeypatch.setattr(Strategy, "_methods", lambda s: [s.walk_plateaus if s.walker.is_feasible else s.repair])
    monkeypatch.setattr(tuning, "HARDENED_SHARE", 0)
    rng, capacity, window = np.random.default_rng(0), np.array([1, 2, 1, 2, 1]), np.array([2, 3, 3, 5, 5])
    line = np.zeros((100, 5), bool)
    for place, car in enumerate(line):
        recent = [line[max(place - width + 1, 0) : place, option].sum() for option, width in enumerate(window)]
        car[:] = (recent < capacity) & (rng.random(5) < 0.7)
    options, demand = np.unique(line, axis=0, return_counts=True)
    assert search(car_sequencing.build_model(Cars(capacity, window, demand, options))).status == "optimal"
