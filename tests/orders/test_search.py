"""The search over orders against the evaluator, at every step, and against the optima that CP-SAT proves."""

import math

import numpy as np
import pytest

from softcfn._support.budget import Budget
from softcfn.compiler.network import compile_network
from softcfn.engines.orders.recognition import recognised
from softcfn.engines.orders.search import Search
from tests.orders import models


def searched(m, moves, graded=False):
    """The ordering and its best costs. Each record that it claims to be feasible is, and is no worse than the last."""
    network = compile_network(m, graded=graded)
    ordering, best = recognised(network), (math.inf,)
    search = Search(ordering, 1, Budget(), moves=moves)
    for target in np.geomspace(1, moves, 40).astype(int):
        if (assignment := search.news()) is not None:
            assert ((network.lower <= assignment) & (assignment <= network.upper)).all()
            values = network.gate_values(assignment)
            if network.is_feasible(values):
                assert tuple(np.round(network.cost_values(values), 9)) <= best
                best = tuple(np.round(network.cost_values(values), 9))
            else:  # a forbidden arc counts as a cost
                assert best == (math.inf,)
                assert search._run["best_violation"] > 0 or not hasattr(ordering.model, "shop")
        search.play(target, Budget())
    return ordering, best


def optimum(m):
    solution = m.solve("cpsat", threads=1)
    assert solution.status == "optimal"
    return pytest.approx(tuple(solution.costs))


@pytest.mark.parametrize("rule", models.SHOPS)
def test_each_kind_of_shop(rule):
    m = models.shop(np.random.default_rng(len(rule)), rule, "makespan")
    ordering, best = searched(m, 100_000)
    assert best == optimum(m)
    assert ordering.is_whole == (rule in [*models.WHOLE, "decimals"])
    assert bool(ordering.model.goal.makespan) == (rule in ("project", "many resources", "maintenance", "crew"))


@pytest.mark.parametrize("objective", models.OBJECTIVES)
@pytest.mark.parametrize("rule", ["plain", "end variables", "project"])
def test_each_objective(rule, objective):
    m = models.shop(np.random.default_rng(len(objective)), rule, objective)
    ordering, best = searched(m, 200_000, graded=True)
    assert best == optimum(m)
    assert ordering.is_whole == (objective not in ("just in time", "slacks"))
    assert not len(ordering.model.evaluation.hard)


@pytest.mark.parametrize("rule", [rule for rule in models.SHOPS if rule != "decimals"])
def test_any_shop_with_any_objective_is_judged_as_the_evaluator_does(rule):
    for seed, objective in enumerate(models.OBJECTIVES):
        assert searched(models.shop(np.random.default_rng(seed), rule, objective), 4000)[1] < (math.inf,)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("spelling", models.TOURS)
def test_each_spelling_of_a_tour(spelling, seed):
    m = models.tour(np.random.default_rng([len(spelling), seed]), spelling)
    ordering, best = searched(m, 100_000, graded=bool(seed))
    assert best == optimum(m)
    assert ordering.is_whole
    assert bool(len(ordering.model.evaluation.pushes)) == (spelling in models.TIMED)
    assert ordering.model._tour.is_plain == (spelling not in [*models.TIMED, "places", "longest leg"])


def test_a_flow_shop_as_a_permutation():
    m = models.flow_shop(np.random.default_rng(0))
    ordering, best = searched(m, 20_000)
    assert ordering.is_whole
    assert best == optimum(m)
