"""Masks and penalties that the answers avoid blur no explanation. The right values come from exact arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import softcfn as sc

HUGE = [1e9, 1e18, 1e30, float(np.finfo(np.float32).max)]
N = 5


def masked_case(seed):
    """A model, and each row that pays nothing huge with its exact objective and its number of descents."""
    rng, huge, k = np.random.default_rng(seed), HUGE[seed % 4], 2 + seed // 4 % 2
    scores = rng.normal(size=(N, k)).round(3)
    scores[0, k - 1] = scores[N - 1, 0] = -huge
    m = sc.Model()
    y = m.labels(N, range(k), name="y")
    m.maximize(y.score(scores))
    m.soft(y[1] == y[2], huge, name="tied")
    m.soft(y[:-1] <= y[1:], 0.125, name="rises")
    rows = {}
    for row in itertools.product(range(k), repeat=N):
        if row[1] == row[2] and (picked := scores[range(N), row]).min() > -huge:
            descents = sum(a > b for a, b in itertools.pairwise(row))
            rows[row] = sum(map(Fraction, picked)) - Fraction(descents, 8), descents
    return m, y, rows


@pytest.mark.parametrize("seed", range(16))
def test_the_parts_and_the_loss_are_exact(seed):
    m, y, rows = masked_case(seed)
    solution, best = m.solve(), max(value for value, _ in rows.values())
    parts = sc.explain(solution)
    assert parts.paid["tied"] == 0 and parts.score - parts.paid["rises"] == pytest.approx(float(best), abs=1e-12)
    for place in (1, 3):
        contrast = sc.why_not(solution, y[place] != solution[y][place])
        other = max(value for row, (value, _) in rows.items() if row[place] != solution[y][place])
        assert contrast.status == "optimal" and contrast.loss == pytest.approx(float(best - other), abs=1e-12)
        assert "e+" not in repr(contrast)


@pytest.mark.parametrize("seed", range(16))
def test_the_threshold_is_exact(seed):
    m, _, rows = masked_case(seed)
    scores = [(value + Fraction(descents, 8), descents) for value, descents in rows.values()]
    kept = max(score for score, descents in scores if not descents)
    expected = max((score - kept) / descents for score, descents in scores if descents)
    assert float(sc.keeping_penalty(m, "rises")) == pytest.approx(float(expected), abs=1e-12)


def test_a_huge_penalty_that_both_pay_hides_no_loss():
    m = sc.Model()
    b = m.bools(3, name="b")
    m.maximize(b @ [1.0, 2.0, 3.0])
    m.hard(b[2])
    m.soft(~b[2], 1e18)
    contrast = sc.why_not(m.evaluate({"b": [1, 1, 1]}), {"b": [1, 0, 1]})
    assert contrast.loss == 2 and "worse by 2" in repr(contrast)


@pytest.mark.parametrize("huge", HUGE)
def test_a_huge_cost_of_relaxing_leaves_the_cheapest_relaxation(huge):
    m = sc.Model()
    x = m.ints((), 0, 9)
    for name, rule in {"never": x >= 2, "low": x <= 3, "high": x >= 5, "tiny": x <= 1}.items():
        m.hard(rule, name=name)
    why = sc.explain_infeasible(m, costs={"never": huge, "low": 1.25, "high": 1.5})
    assert [element.name for element in why.relaxation] == ["low", "tiny"] and why.relaxation_cost == 2.25


@pytest.mark.parametrize("huge", HUGE)
def test_a_mask_proves_nothing_about_a_black_box(huge):
    m = sc.Model()
    x, b, costly = m.ints(12, 0, 11), m.labels((), ["masked", "free"]), m.bools()
    m.maximize(x.sum() + b.score([-huge, 0.0]) - 50 * costly)
    m.soft(costly, huge)
    m.hard(sc.holds(lambda v, most: v.sum() <= most, x, 100))
    solution = m.solve("highs", iterations=200)
    assert (solution.status, solution.objective) == ("feasible", 50) and solution.bound > 50


def test_an_early_answer_that_pays_a_mask_stays_out_of_the_plot():
    m, _, _ = masked_case(2)
    runs = sc.compare(m, solvers="highs")
    solution = runs[0].solution
    solution.outcome = solution.outcome._replace(trace=((0.0, 1e30), *solution.outcome.trace))
    assert solution.trace[0][1] == -1e30 and np.abs(runs.plot().get_ylim()).max() < 100
