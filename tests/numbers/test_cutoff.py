"""Hard rules that only bound the objective."""

import numpy as np
import pytest

import softcfn as sc
from softcfn.inference import cutoff

SOLVERS = ["auto", "cpsat", "highs", "cbc"]


@pytest.mark.parametrize("solver", SOLVERS)
def test_bounds_on_the_objective_match_enumeration(solver):
    every, statuses = np.indices([4] * 3).reshape(3, -1).T, set()
    for seed in range(24):
        random, m = np.random.default_rng(seed), sc.Model()
        x, weights, sign = m.ints(3, 0, 3), random.integers(1, 6, 3), random.choice([-1, 1])
        total, low = x @ weights, int(random.integers(3 * weights.sum()))
        high = low + int(random.integers(-1, 2))
        (m.minimize if sign > 0 else m.maximize)(total)
        for rule in [[total >= low, total <= high], [~(total < low), 0.5 * total < (high + 1) / 2]][seed % 2]:
            m.hard(rule)
        totals = [value for value in every @ weights if low <= value <= high]
        solution = m.solve(solver)
        statuses.add(solution.status)
        assert solution.status == ("optimal" if totals else "infeasible")
        assert solution.objective == (min if sign > 0 else max)(totals, default=None)
    assert len(statuses) == 2


def vertex_cover(most):
    random, m = np.random.default_rng(1), sc.Model()
    b, ends = m.bools(300), random.integers(300, size=(2, 4000))
    m.hard(b[ends[0]] | b[ends[1]])
    m.minimize(b.sum())
    m.hard(b.sum() <= most)
    return m


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_bound_out_of_reach_does_not_wait_for_the_optimum(solver):
    assert vertex_cover(30).solve(solver, time_limit=300).status == "infeasible"


def test_a_bound_that_is_kept_stays_out_of_the_search(monkeypatch):
    monkeypatch.setattr(cutoff, "_PATIENCE", 1000)
    m, rule_counts = sc.Model(), []
    x = m.ints(4, 1, 5)
    m.minimize(x.sum())
    m.hard(x.sum() < 9)
    without_rule = cutoff._without_rule

    def counted(*arguments):
        rule_counts.append(len((network := without_rule(*arguments)).hard))
        return network

    monkeypatch.setattr(cutoff, "_without_rule", counted)
    assert m.solve().objective == 4 and rule_counts == [0]
