"""Variable elimination with maxima, by which ``auto`` solves narrow networks."""

import collections
import random

import numpy as np
import pytest

import softcfn as sc
from softcfn._support.budget import Budget, OutOfBudget
from softcfn.compiler.network import compile_network
from softcfn.engines.sums.best import best_by_elimination
from softcfn.engines.sums.ordering import Scopes, elimination_order
from tests.random_models import random_case


def test_random_models_match_brute_force():
    statuses = collections.Counter()
    for seed in range(150):
        case = random_case(random.Random(seed), priorities=False, largest_space=200)
        if (outcome := best_by_elimination(network := compile_network(case.model))) is not None:
            case.check(solution := sc.Solution(network, outcome))
            assert not solution.feasible or outcome.bounds == pytest.approx(solution.costs)
            statuses[solution.status.value] += 1
    assert statuses["optimal"] > 70


def test_a_long_chain_of_second_order_is_proven():
    scores, m = np.random.default_rng(0).normal(size=(2000, 6)), sc.Model()
    y = m.labels(2000, range(6))
    m.maximize(y.score(scores))
    m.hard(y[1:] != y[:-1])
    m.soft(y[2:] != y[:-2], 0.7)
    forbidden = np.where(np.eye(6), -np.inf, 0)
    best = scores[0][:, None] + scores[1] + forbidden
    for row in scores[2:]:
        best = (best[:, :, None] - 0.7 * np.eye(6)[:, None]).max(0) + row + forbidden
    s = m.solve()
    assert (s.status, s.route) == ("optimal", "variable elimination") and s.objective == pytest.approx(best.max())


def test_a_wide_network_is_declined():
    m = sc.Model()
    x = m.ints((30, 30), 0, 2)
    m.soft([x[1:] != x[:-1], x[:, 1:] != x[:, :-1]])
    assert best_by_elimination(compile_network(m)) is None


def test_an_odd_cycle_has_no_two_colours():
    m = sc.Model()
    x = m.ints(9, 0, 1)
    m.hard(x != np.roll(x, 1))
    assert best_by_elimination(compile_network(m)).status == "infeasible"


def test_the_search_for_an_order_ends_with_the_budget():
    """It must not take a graph for too wide because it was halted."""
    count = 20_000
    path = Scopes(np.arange(1, count + 1).repeat(2)[1:-1], 2 * np.arange(count))
    sizes = np.append(1, np.full(count, 2))
    assert elimination_order(path, sizes, 1e6).cells == pytest.approx(4 * count - 2)
    with pytest.raises(OutOfBudget), Budget(0).applied():
        elimination_order(path, sizes, 1e6)
