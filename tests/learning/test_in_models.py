"""Learned measures, black boxes and races, against brute force and known optima."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import softcfn as sc
from softcfn.icn import CostFunction, complete_space
from softcfn.learning import fitting, learn_rule_cost, measure, race, rule_space
from tests.icn.networks import every_row


def distinct(v):
    return len(set(v)) == len(v)


def irregular(v):
    return hash(tuple(v.tolist())) % 3 == 0


def at_most(v, p):
    return v.sum() <= p


def scored(n, d, seed=0):
    m = sc.Model()
    x = m.ints(n, 0, d - 1, name="x")
    scores = np.random.default_rng(seed).integers(0, 50, (n, d))
    m.maximize(((x[:, None] == np.arange(d)) * scores).sum())
    return m, x, scores


@pytest.mark.parametrize(
    ("state", "predicate"),
    [
        (sc.all_different, distinct),
        (sc.ordered, lambda v: v == sorted(v)),
        (lambda x: sc.linear_sum(x, 21), lambda v: sum(v) == 21),
        (lambda x: sc.holds(distinct, x), distinct),
        (lambda x: x.sum() <= 9, lambda v: sum(v) <= 9),
        (lambda x: sc.linear_sum(x, 0, coefficients=[1, -1] * 3), lambda v: sum(v[::2]) == sum(v[1::2])),
    ],
)
def test_the_learned_measure_is_the_hamming_cost(state, predicate):
    space = complete_space(predicate, 6, range(6))
    m = sc.Model()
    m.soft(state(m.ints(6, 0, 5)), measure="learn")
    assert m.rules[0].distance.value_under(space.rows[::23]).tolist() == space.costs[::23].tolist()


def test_a_rule_is_learned_once(monkeypatch):
    def state():
        m = sc.Model()
        m.bools(len(calls))
        x = m.ints((3, 5), 0, 7)
        m.soft(sc.all_equal(x, axis=1), measure="learn")
        m.soft(x[:, 0] + x[:, 1] <= 3, measure="learn")

    calls = []
    monkeypatch.setattr(fitting, "learn_cost", lambda **k: calls.append(k) or sc.learn_cost(**k))
    state()
    state()
    assert len(calls) == 2


def test_any_rule_can_be_learned_and_still_decides_zero():
    m = sc.Model()
    x, y, b = m.ints(3, [0, 1, 2], [2, 4, 3]), m.labels(2, ["a", "b"]), m.bools()
    rules = [(x[0] * x[1] == 4) | (b & (y[0] == "b")), x.sum() < 0, x.sum() >= 0, b, sc.linear_sum(x[:2], x[2])]
    rows = every_row(6, range(5))
    rows = rows[((rows >= m.tape.lower[:6]) & (rows <= m.tape.upper[:6])).all(axis=1)]
    for rule in rules:
        m.soft(rule, measure="learn")
        assert ((m.rules[-1].distance.value_under(rows) == 0) == rule.value_under(rows)).all()


def test_a_black_box_over_30_variables():
    m, x, scores = scored(30, 30)
    m.hard(sc.holds(distinct, x))
    solution = m.solve("highs")
    assert solution.status == "feasible" and solution.bound >= solution.objective
    assert solution.objective == scores[linear_sum_assignment(scores, maximize=True)].sum()
    assert m.tape.variable_count == 30


@pytest.mark.parametrize("use", ["hard", "negated", "soft", "reward"])
@pytest.mark.parametrize("predicate", [distinct, irregular])
def test_black_boxes_against_brute_force(predicate, use):
    m, x, scores = scored(5, 6, seed=len(use))
    rule, rows = sc.holds(predicate, x), every_row(5, range(6))
    truth = np.array([predicate(row) for row in rows])
    if use in ("hard", "negated"):
        m.hard(rule if use == "hard" else ~rule)
        paid = np.where(truth == (use == "hard"), 0, np.inf)
    else:
        m.soft(rule, 9 if use == "soft" else -9)
        paid = ~truth * (9 if use == "soft" else -9)
    solution = m.solve("highs")
    assert solution.status == "optimal"
    assert solution.objective == (scores[np.arange(5), rows].sum(axis=1) - paid).max()


def test_an_answer_that_the_learned_rule_gets_wrong_is_corrected():
    m, x, scores = scored(12, 12)
    best = linear_sum_assignment(scores, maximize=True)[1]
    m.hard(sc.holds(lambda v: distinct(v) and (len(v) < 12 or (v != best).any()), x))
    solution = m.solve("highs")
    reference, y, _ = scored(12, 12)
    reference.hard(sc.all_different(y) & (y != best).any())
    assert solution.objective == reference.solve("highs").objective


@pytest.mark.parametrize("low", [0, 10**9])
def test_a_black_box_over_values_too_large_to_learn_on(low):
    m = sc.Model()
    x = m.ints(4, low, low + 10**8)
    m.hard(sc.holds(distinct, x))
    assert distinct(m.solve("cpsat", iterations=2_000)[x])


def test_learning_gives_way_to_a_stop():
    m, x, _ = scored(12, 12)
    stop = threading.Event()
    m.hard(sc.holds(lambda v: stop.set() or distinct(v), x))
    assert m.solve("highs", stop=stop).status == "unknown"


def test_infeasibility_needs_a_proof():
    m, x, _ = scored(12, 12)
    m.hard(sc.holds(distinct, x) & (x[0] == x[1]))
    assert m.solve("highs", iterations=200).status == "unknown"
    m.hard(x[0] > x[1])
    assert m.solve("highs", iterations=200).status == "infeasible"


def test_the_ilp_labels_a_rule_exactly():
    def gentle(x, p):
        return (abs(x[1:] - x[:-1]) <= p).all()

    space = rule_space(gentle, 7, [0, 1, 3, 4], 1, samples=8)
    truth = complete_space(lambda v: all(abs(a - b) <= 1 for a, b in pairwise(v)), 7, [0, 1, 3, 4])
    costs = dict(zip(map(tuple, truth.rows.tolist()), truth.costs, strict=True))
    assert space.exact and space.costs.tolist() == [costs[tuple(row)] for row in space.rows.tolist()]
    assert learn_rule_cost(sc.all_different, 10, range(10), samples=4).error == 0


def test_a_race_prefers_the_function_that_guides():
    def build(cost):
        m = sc.Model()
        x = m.ints(40, 1, 40)
        m.hard(sc.holds(distinct, x), measure=cost.on(x))
        return m

    flat, graded = CostFunction.build("T1", "count", ("above", 0, "infinity")), CostFunction.build("T1", "count")
    result = race([flat, graded], build, time_limit=None, iterations=3_000, runs=1)
    assert result.winner == graded and [entry.solved for entry in result.entries] == [1, 0]
    assert "1 of 1" in repr(result)


def test_a_race_tells_tiny_objectives_apart():
    def build(cost):
        m = sc.Model()
        x = m.ints(40, 1, 40)
        m.penalize(cost.on(x), 1e-11)
        return m

    graded = CostFunction.build(("versus", "!=", "i+1"), "count")
    flat = graded.replace(comparison=("above", 0, "infinity"))
    result = race([flat, graded], build, time_limit=None, iterations=3_000, runs=1)
    assert result.winner == graded and [entry.solved for entry in result.entries] == [1, 0]


@pytest.mark.parametrize("scale", [1e-14, 1e9])
def test_a_proof_does_not_depend_on_the_scale_of_the_scores(scale):
    def solved(most):
        m = sc.Model()
        x = m.ints(12, 0, 11)
        m.maximize(scale * x.sum())
        m.hard(sc.holds(at_most, x, most) & (x[0] < 11))
        return m.solve("highs", iterations=200)

    loose, tight = solved(131), solved(100)
    assert loose.status == "optimal" and loose.objective == pytest.approx(131 * scale, abs=0)
    assert tight.status == "feasible" and tight.bound > tight.objective == pytest.approx(100 * scale, abs=0)


def test_a_wide_domain_gets_no_operation_over_pairs_of_values():
    x = sc.Model().ints(50, 1, 50)
    costs = measure.fit_of_predicate(lambda v: distinct(v) and v[0] != 3, x, None).costs
    assert costs[0].faithful
    assert not any(step.operation.pairs_values for cost in costs for step in cost.network.steps())
    m = sc.Model()
    m.soft(sc.all_different(m.ints(4, 0, 10**9, name="x"), ignore=[0]), measure="learn")
    assert m.evaluate({"x": [7, 10**9, 7, 5]}).objective == 1


def test_one_thread_learning_holds_up_neither_other_rules_nor_a_time_limit():
    started, release = threading.Event(), threading.Event()

    def slow(v):
        if len(v) < 12 and not started.is_set():  # only learning asks about shorter rows
            started.set()
            assert release.wait(120)
        return distinct(v)

    def model():
        m, x, _ = scored(12, 12)
        m.hard(sc.holds(slow, x))
        return m

    with ThreadPoolExecutor(1) as pool:
        other = pool.submit(model().solve, "highs")
        try:
            assert started.wait(120)
            m = sc.Model()
            m.soft(sc.holds(lambda v: distinct(v), m.ints(3, 0, 3)), measure="learn")
            assert "no rule learned" in model().solve("highs", time_limit=0.5).route
        finally:
            release.set()
        assert other.result().feasible


def test_a_black_box_has_no_exact_hamming_measure():
    m = sc.Model()
    with pytest.raises(sc.ModelError, match=r"'unlike' calls a Python predicate .* measure=\"learn\""):
        m.soft(sc.holds(distinct, m.ints(6, 0, 9)), measure="hamming", name="unlike")


def test_a_stop_is_seen_within_a_few_calls_of_the_predicate():
    m, x, _ = scored(12, 12)
    stop, calls = threading.Event(), []

    def predicate(v):
        calls.append(v)
        if len(calls) == 3_000:
            stop.set()
        return distinct(v)

    m.hard(sc.holds(predicate, x))
    solution = m.solve("highs", stop=stop)
    assert 3_000 <= len(calls) < 3_200
    assert solution.status == "feasible" and distinct(solution[x])


@pytest.mark.parametrize("big", [1e14, 1e30])
@pytest.mark.parametrize("n", [7, 12])
def test_a_huge_cost_that_every_answer_pays_hides_no_gap(n, big):
    """The predicate is compared with its stand-in on every row at 7 variables, and only relaxed at 12."""
    m, scores = sc.Model(), np.random.default_rng(0).random((n, 4)) / 4
    x, b = m.ints(n, 0, 3), m.bools(2)
    m.maximize(sc.constant(scores)[np.arange(n), x].sum())
    m.soft(b, big)
    m.hard(b.sum() == 1)
    m.hard(sc.holds(at_most, x, n // 2))
    reference = sc.Model()
    y = reference.ints(n, 0, 3)
    reference.maximize(sc.constant(scores)[np.arange(n), y].sum())
    reference.hard(y.sum() <= n // 2)
    for paid in ([0, 1], [1, 0]):
        solution = m.solve(start={x: [0] * n, b: paid}, iterations=200)
        assert solution.status == ("optimal" if n == 7 else "feasible")
        assert scores[np.arange(n), solution[x]].sum() == pytest.approx(reference.solve().objective)
