"""Models past the reach of brute force, against other solvers; unusual input; and the budget."""

import threading

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import softcfn as sc
from softcfn._support.budget import Budget, OutOfBudget
from softcfn.engines.structured import items, tuning


def parser(m, scores, projective=False, single_root=True):
    heads = m.labels(len(scores), range(len(scores) + 1), name="heads")
    m.maximize(heads.score(scores))
    m.hard(sc.tree(heads, projective=projective, single_root=single_root))
    return heads


def dependents(heads):
    return (heads[:, None] == np.arange(1, len(heads) + 1)).sum(0)


def confirm(m, route):
    """The automatic route is this one, and CP-SAT or HiGHS agrees with it."""
    found = m.solve()
    assert found.status == "optimal" and route in found.route
    assert found.objective == pytest.approx(m.solve("cpsat" if "Edmonds" in route else "highs").objective, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_tree_with_soft_counts(seed):
    m = sc.Model()
    heads = parser(m, np.random.default_rng(seed).normal(size=(7, 8)).round(2), single_root=seed > 0)
    m.soft(dependents(heads) <= 1, 0.6)
    m.hard(abs(heads - np.arange(1, 8)).sum() <= 14)
    confirm(m, "branch and bound over Chu-Liu-Edmonds")


@pytest.mark.parametrize("rule", [sc.no_overlap, sc.no_crossing])
@pytest.mark.parametrize("seed", range(3))
def test_spans_with_a_budget(rule, seed):
    m, rng = sc.Model(), np.random.default_rng(seed)
    chosen, lengths = m.bools(40), rng.integers(7, size=40)
    m.maximize(chosen @ (0.5 + rng.normal(size=40)))
    m.hard(rule(rng.integers(-5, 15, 40), lengths, present=chosen))
    confirm(m, "dynamic programming")
    m.hard(chosen @ (1 + lengths) <= 15)
    confirm(m, "branch and bound")


def test_many_spans():
    """Neighbours overlap, so the best choice is a dynamic program over a path."""
    m, gains = sc.Model(), np.random.default_rng(0).normal(size=3 * tuning.MOST_CHECKED_SPANS)
    chosen = m.bools(len(gains))
    m.maximize(chosen @ gains)
    m.hard(sc.no_overlap(np.arange(len(gains)), 2, present=chosen))
    before = best = 0.0
    for gain in gains:
        before, best = best, max(best, before + gain)
    assert m.solve().objective == pytest.approx(best)


@pytest.mark.parametrize("rows", [30, 24])
def test_matchings_in_each_spelling(rows):
    def by_labels(m, scores):
        columns = m.labels(rows, range(30))
        m.maximize(columns.score(scores))
        m.hard(sc.all_different(columns))

    def by_counts(m, scores):
        columns = m.labels(rows, range(30))
        m.maximize(columns.score(scores))
        m.hard((columns[:, None] == np.arange(30)).sum(0) <= 1)

    def by_matrix(m, scores):
        pairs = m.bools((30, rows))
        m.maximize((pairs * scores.T).sum())
        m.hard((pairs.sum(1) <= 1) & (pairs.sum(0) == 1).all())

    rng = np.random.default_rng(rows)
    matrices = [rng.normal(size=(rows, 30)), rng.integers(4, size=(rows, 30)) * 1.0, 1e8 * rng.random((rows, 30))]
    expected = [scores[linear_sum_assignment(scores, maximize=True)].sum() for scores in matrices]
    for build in (by_labels, by_counts, by_matrix):
        results = sc.compile(build).solve_many([{"scores": scores} for scores in matrices])
        assert results.objectives == pytest.approx(expected, rel=1e-12) and not results.fallbacks
        assert results[0].route == "shortest augmenting paths"


@pytest.mark.parametrize("shape", [(30, 20), (20, 30)])
def test_a_matching_whose_items_may_stay_alone(shape):
    def match(m, scores):
        partners = m.labels(shape[0], range(shape[1]))
        m.maximize(partners.score(scores))
        m.hard(sc.all_different(partners, ignore=[0]))

    infer, scores = sc.compile(match), np.random.default_rng(0).normal(size=shape)
    assert infer.solve(scores=scores).route == "shortest augmenting paths"
    confirm(infer.model(scores=scores), "shortest augmenting paths")


def test_a_hierarchy_with_exclusive_siblings():
    rng = np.random.default_rng(0)
    parents = rng.integers(np.arange(1, 120) // 3 + 1)

    def build(m, scores):
        has = m.bools(120, name="has")
        m.maximize(has @ scores)
        m.hard(has[1:].implies(has[parents]))
        for parent in range(0, 20, 2):
            m.hard(has[1:][parents == parent].sum() <= 1)
        m.hard(has.sum() <= 12)

    infer, scores = sc.compile(build), rng.normal(size=120) + 0.5
    found = infer.solve(scores=scores)
    assert found.route == "branch and bound over dynamic programming"
    assert found.objective == pytest.approx(infer.model(scores=scores).solve("highs").objective)


def test_two_trees_in_one_model():
    m, scores = sc.Model(), np.random.default_rng(1).normal(size=(2, 5, 6)).round(2)
    heads = m.labels((2, 5), range(6))
    m.maximize(heads.score(scores))
    m.hard(sc.tree(heads, axis=1))
    m.soft(heads[0] == heads[1], 0.5)
    confirm(m, "Chu-Liu-Edmonds")


def test_the_k_best_trees_differ_and_are_proven():
    m = sc.Model()
    parser(m, np.random.default_rng(0).normal(size=(30, 31)), projective=True)
    top = m.solve_top(20)
    objectives = [solution.objective for solution in top]
    assert len({solution["heads"].tobytes() for solution in top}) == 20 and objectives == sorted(objectives)[::-1]
    assert all(solution.status == "optimal" and "Eisner" in solution.route for solution in top)
    for solution in top[:-1]:
        m.hard((m["heads"] != solution["heads"]).any())
    assert m.solve().objective == pytest.approx(objectives[-1])


@pytest.mark.parametrize("projective", [False, True])
def test_unusual_scores(projective):
    rng = np.random.default_rng(2)
    scores, is_masked = rng.normal(size=(9, 10)).astype(np.float32), rng.random((9, 10)) < 0.4
    is_masked[np.arange(9), np.arange(9)] = False
    infer = sc.compile(lambda m, scores: parser(m, scores, projective))
    frozen = np.asfortranarray(np.where(is_masked, -np.inf, scores.astype(float)))
    frozen.flags.writeable = False
    expected = infer.solve(scores=frozen)
    for mask in (-1e30, -1e9, -1e4):
        data = {"scores": np.where(is_masked, np.float32(mask), scores)}
        for found in (infer.solve(**data), infer.model(**data).solve()):
            assert found["heads"].tolist() == expected["heads"].tolist()
            assert found.objective == pytest.approx(expected.objective, abs=1e-5)
    paid = scores.astype(float)
    paid[3] = -1e30
    assert infer.solve(scores=paid).objective == pytest.approx(-1e30)
    paid[3] = -np.inf
    assert infer.solve(scores=paid).status == "infeasible"
    paid[3] = np.nan
    with pytest.raises(sc.ModelError, match="NaN"):
        infer.solve(scores=paid)
    assert infer.solve(scores=np.zeros((0, 1))).objective == 0


def test_a_batch_lists_a_variables_values():
    rng = np.random.default_rng(3)
    instances = [{"scores": rng.normal(size=(n, n + 1)), "limit": np.array(2)} for n in rng.integers(1, 9, 40)]
    instances[5]["scores"][0], instances[7]["scores"][0] = -np.inf, -1e30
    instances[9] = dict(reversed(instances[9].items()))
    infer = sc.compile(lambda m, scores, limit: m.hard(dependents(parser(m, scores)) <= limit))
    results = infer.solve_many(instances)
    assert results.fallbacks == 1 and results["heads"][5] is None
    for number, (heads, data) in enumerate(zip(results["heads"], instances, strict=True)):
        if number != 5:
            assert heads.tolist() == results[number]["heads"].tolist() == infer.solve(**data)["heads"].tolist()
    with pytest.raises(KeyError):
        results["tails"]


def test_a_search_that_runs_out_hands_its_answer_on(monkeypatch):
    m = sc.Model()
    heads = parser(m, np.random.default_rng(0).normal(size=(6, 7)).round(2))
    m.soft(dependents(heads) <= 1, 0.6)
    expected = m.solve()
    monkeypatch.setattr(tuning, "FEW_NODES", 2)
    assert m.solve().route == expected.route == "branch and bound over Chu-Liu-Edmonds"
    monkeypatch.setattr(tuning, "MOST_NODES", 2)
    found = m.solve()
    assert found.status == "optimal" and found.objective == pytest.approx(expected.objective)
    assert "Edmonds" not in found.route


def test_a_long_search_can_be_stopped():
    m, stop = sc.Model(), threading.Event()
    heads = parser(m, np.random.default_rng(0).normal(size=(70, 71)))
    m.soft(dependents(heads) <= 1, 0.5)
    found = m.solve(stop=stop, on_solution=lambda _: threading.Timer(0.05, stop.set).start())
    assert found.status == "feasible" and found.objective < found.bound < np.inf


def test_an_unfinished_search_stands_where_no_other_engine_can_take_the_structure(monkeypatch):
    monkeypatch.setattr("softcfn.rules.base.LARGEST_EXPANSION", 1000)
    monkeypatch.setattr(tuning, "MOST_NODES", tuning.FEW_NODES // 64)
    m = sc.Model()
    heads = parser(m, np.random.default_rng(0).normal(size=(70, 71)))
    m.soft(dependents(heads) <= 1, 0.5)
    found = m.solve()
    assert found.status == "feasible" and "Edmonds" in found.route and found.objective < found.bound < np.inf
    with pytest.raises(sc.ModelError, match=r'tree over 70 words .* Only solver="auto"'):
        m.solve("highs")


def test_the_set_up_of_a_large_forest_can_be_stopped():
    pairs, stop = np.column_stack([np.arange(1, 5000), np.arange(4999) // 4]), threading.Event()
    stop.set()
    with pytest.raises(OutOfBudget), Budget(stop=stop).applied():
        items._forest(np.arange(5000), pairs)
