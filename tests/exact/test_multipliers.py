import math
import random

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines.exact.attempt import attempt, plan_of
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED
from softcfn.engines.exact.multipliers import priced_attempt

LABELS = list("ABC")


def scored(n, seed, scale=1.0):
    rng, m = np.random.default_rng(seed), sc.Model()
    y = m.labels(n, LABELS, name="y")
    m.maximize(y.score(scale * rng.normal(size=(n, 3))) + y.transition_score(scale * rng.normal(size=(3, 3))))
    return m, y


def add_counting_rule(m, y, rng, scale):
    count = rng.choice(
        [
            (y == rng.choice(LABELS)).sum(),
            (y[1:] != y[:-1]).sum(),
            (y == "A") @ np.array([rng.randint(-2, 3) for _ in range(len(y))]) + 1,
        ]
    )
    limit = rng.randint(0, len(y) - 2)
    rule = rng.choice([count <= limit, count >= limit, count == limit, count != limit])
    penalty = rng.choice([0.3, 2.0, 50.0, -1.0, math.inf, math.inf])
    m.soft(rule, scale * penalty, measure=rng.choice([None, "amount", "amount"]) if penalty < math.inf else None)


@pytest.mark.parametrize("scale", [1.0, 1e-9, 1e9])
def test_priced_counts_rank_as_brute_force_does(scale):
    everything, priced = np.indices([3] * 7).reshape(7, -1).T, 0
    for seed in range(120):
        rng, (m, y) = random.Random(seed), scored(7, seed, scale)
        for _ in range(rng.randint(1, 4)):
            add_counting_rule(m, y, rng, scale)
        m.soft((y[0] == y[3]) | (y[5] == "B"), rng.choice([1.5, -1.5]) * scale)
        network, wanted = compile_network(m), rng.choice([1, 5])
        (cost,) = network.costs
        found = priced_attempt(network, plan_of(network)[0], attempt(network, 1.0, wanted), math.inf, wanted)
        if found is not None:
            priced += 1
            values = network.gate_values(everything)
            feasible = (values[:, network.hard >> 1] != network.hard & 1).all(1)
            best = np.sort(values[np.ix_(feasible, cost.gates)] @ cost.weights)[:wanted] / scale
            assert found.status == (SOLVED if len(best) else INFEASIBLE)
            if len(best):
                own = network.gate_values(found.assignments)
                assert all(map(network.is_feasible, own))
                assert own[:, cost.gates] @ cost.weights / scale == pytest.approx(best)
                assert found.totals[1] / scale == pytest.approx(best[-1])
                assert len(np.unique(found.assignments, axis=0)) == len(best)
    assert priced > 40


def best_by_count(n, seed):
    """The best score for each number of "A"s, by dynamic programming."""
    rng = np.random.default_rng(seed)
    scores, transitions = rng.normal(size=(n, 3)), rng.normal(size=(3, 3))
    best = np.full((3, n + 1), -np.inf)
    best[:, 0] = 0
    for position, row in enumerate(scores):
        best = (best[:, None] + transitions[..., None] * bool(position)).max(0) + row[:, None]
        best[0] = np.roll(best[0], 1)
    return best.max(0)


@pytest.mark.parametrize(("penalty", "measure"), [(math.inf, None), (5, None), (900, None), (1.5, "amount")])
def test_a_long_sequence_far_from_its_budget_needs_no_solver(penalty, measure):
    m, y = scored(1500, 1)
    m.soft((y == "A").sum() <= 30, penalty, measure=measure)
    excess = np.maximum(np.arange(1501) - 30, 0)
    expected = best_by_count(1500, 1) - np.where(excess > 0, penalty, 0) * (excess if measure else 1)
    for solution in (m.solve(), m.solve_top(3)[0]):
        assert solution.status == "optimal" and solution.route.startswith("A* search")
        assert solution.objective == pytest.approx(expected.max())


def test_the_decoder_hands_such_a_sequence_to_the_multipliers():
    rng = np.random.default_rng(1)
    scores, transitions = rng.normal(size=(1500, 3)), rng.normal(size=(3, 3))
    result = sc.Decoder(LABELS, lambda m, y: m.hard((y == "A").sum() == 30)).decode([scores], transitions=transitions)
    assert result.objectives[0] == pytest.approx(best_by_count(1500, 1)[30])
