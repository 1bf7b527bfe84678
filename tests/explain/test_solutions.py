"""explain, why_not and keeping_penalty against brute force."""

import math
import random

import numpy as np
import pytest

import softcfn as sc
from tests.penalties.threads import in_threads
from tests.random_models import Generator, random_case


def solved_case(seed):
    rng = random.Random(seed)
    while not (ranked := (case := random_case(rng, depth=1, largest_space=150)).ranked()):
        pass
    return rng, case, ranked, case.model.solve()


@pytest.mark.parametrize("seed", range(40))
def test_the_parts_add_up(seed):
    _, case, _, solution = solved_case(seed)
    parts, found = sc.explain(solution), case.read(solution)
    assert parts.score == pytest.approx(float(case.score(found)))
    assert list(parts.paid.values()) == pytest.approx([penalty * float(d(found)) for _, penalty, d in case.soft])
    sign = -1 if case.model.maximizing else 1
    assert parts.objective == pytest.approx(parts.score + sign * sum(rule.paid for rule in parts.rules))


@pytest.mark.parametrize("seed", range(60))
def test_why_not_finds_the_best_and_nearest_alternative(seed):
    rng, case, ranked, solution = solved_case(seed)
    cells = list(case.domains) if seed % 4 == 0 else rng.sample(list(case.domains), 2)
    wanted = {cell: rng.choice(case.domains[cell]) for cell in cells}
    request = {case.model.variable(name).array[place]: value for (name, place), value in wanted.items()}
    contrast = sc.why_not(solution, request if seed % 2 == 0 else sc.stack([x == v for x, v in request.items()]))
    fitting, found = [a for a in ranked if wanted.items() <= a.items()], case.read(solution)
    assert repr(contrast) and contrast._repr_html_()
    if not fitting:
        assert (contrast.status, contrast.loss, contrast.minimal) == ("infeasible", math.inf, True)
        assert contrast.conflict
        return
    other = case.read(contrast.alternative)
    ties = [a for a in fitting if np.allclose(case.costs(a), case.costs(fitting[0]), rtol=0, atol=1e-9)]
    assert contrast.status == "optimal" and other in ties
    assert contrast.loss == pytest.approx(sum(case.costs(other)) - sum(case.costs(found)), abs=1e-9)
    expected = [(name, (i,), found[name, i], other[name, i]) for name, i in found if found[name, i] != other[name, i]]
    assert contrast.changes == expected
    assert len(expected) == min(sum(a[cell] != found[cell] for cell in a) for a in ties)


def brute_threshold(case, level, distance):
    """``case`` leaves out the rule whose d is ``distance``."""
    above = sum(priority > level for priority in {0, *(priority for priority, _, _ in case.soft)})
    ranked = case.ranked()
    best = [a for a in ranked if np.allclose(case.costs(a)[:above], case.costs(ranked[0])[:above], rtol=0, atol=1e-9)]
    kept = min((case.costs(a)[above] for a in best if not distance(a)), default=math.inf)
    return max(((kept - case.costs(a)[above]) / distance(a) for a in best if distance(a)), default=-math.inf)


@pytest.mark.parametrize("seed", range(90))
def test_thresholds_are_exact(seed):
    rng = random.Random(seed)
    while True:
        generator = Generator(rng, 150)
        generator.add_score()
        for _ in range(rng.randint(0, 3)):
            generator.add_rule(1, priorities=seed % 3 == 0)
        if generator.case.ranked():
            break
    case, level, graded = generator.case, rng.choice([0, 0, 0, 1, -1]), rng.random() < 0.5
    nodes = [rng.choice([generator.test, lambda: generator.comparison(0)])() for _ in range(3)]
    graded = graded and all(node.amount for node in nodes)
    penalties, options = [rng.choice([0.2, 3, -1]) for _ in nodes], {"measure": "amount" if graded else None}
    for part in (slice(2), slice(2, 3)):
        rule = sc.stack([node.expression for node in nodes[part]])
        case.model.soft(rule, penalties[part], name="asked", priority=level, **options)
    distances = [lambda a, node=node: node.amount(a, False) if graded else int(not node.value(a)) for node in nodes]
    index, chosen = rng.choice([((), [0, 1, 2]), (0, [0, 2]), ((1,), [1])])
    case.soft += [(level, 0 if place in chosen else penalties[place], distances[place]) for place in range(3)]
    expected = brute_threshold(case, level, lambda a: sum(distances[place](a) for place in chosen))
    threshold = sc.keeping_penalty(case.model.solve() if seed % 2 else case.model, "asked", index)
    assert threshold.exact and float(threshold) == pytest.approx(expected, abs=1e-7)
    assert repr(threshold) and threshold._repr_html_()


@pytest.mark.parametrize("seed", range(12))
def test_a_threshold_that_takes_several_rounds(seed):
    scores = np.random.default_rng(seed).exponential(size=(6, 3)) ** 2
    m = sc.Model()
    y = m.labels(6, range(3))
    m.maximize(y.score(scores))
    m.soft(y[:-1] <= y[1:], 0.01, measure="amount", name="rises")
    rows = np.indices([3] * 6).reshape(6, -1).T
    score, d = scores[range(6), rows].sum(1), np.maximum(-np.diff(rows), 0).sum(1)
    threshold = sc.keeping_penalty(m, "rises", solver=["auto", "cbc", "cpsat", "highs"][seed % 4])
    assert threshold.penalty == pytest.approx(((score - score[d == 0].max())[d > 0] / d[d > 0]).max())
    assert threshold.solution.score == pytest.approx(score[d == 0].max()) and not threshold.solution.violations


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_a_violation_picks_one_of_the_rules_that_share_its_name_and_index(scale):
    m = sc.Model()
    b = m.bools(3)
    m.maximize(b @ np.array([2, 3, 5]) * scale)
    for cell in b:
        m.soft(~cell, scale, name="off")
    solution = m.solve()
    thresholds = [sc.keeping_penalty(solution, violation).penalty / scale for violation in solution.violations]
    assert thresholds == pytest.approx([2, 3, 5])
    assert sc.keeping_penalty(solution, "off").penalty / scale == pytest.approx(5)
    contrast = sc.why_not(solution, ~b[1])
    assert contrast.newly_kept == [solution.violations[1]] and not contrast.newly_broken
    assert contrast.paid["off"] == pytest.approx((3 * scale, 2 * scale))


def test_thresholds_of_repaired_copies_and_of_infinite_costs():
    m = sc.Model()
    x = m.ints(6, 0, 9)
    m.maximize(x.sum())
    m.soft((x * np.arange(1, 7)).sum() % 50 + x[0] == 0, 0.1, measure="hamming", name="odd")
    assert any(rule.kind == "repair" for rule in m.rules)
    assert [rule.elements for rule in sc.explain(m.evaluate({"x": [0] * 6})).rules] == [1]

    m = sc.Model()
    x = m.ints((), 0, 3)
    m.maximize(3 * x)
    m.penalize(sc.constant([0, math.pi, 4, math.inf])[x], 0.5, name="table")
    m.penalize(-x, 0, name="negative")
    assert sc.keeping_penalty(m, "table").penalty == pytest.approx(1.5)
    with pytest.raises(sc.ModelError, match="can be negative"):
        sc.keeping_penalty(m, "negative")


@pytest.fixture
def tagged():
    m = sc.Model()
    y = m.labels(3, ["DET", "NOUN", "VERB"], name="tag")
    m.maximize(y.score([[3, 0, 0], [0, 2, 1], [0, 4, 1]]))
    m.hard(y[0] == "DET", name="starts")
    m.hard((y[:-1] == "DET").implies(y[1:] != "VERB"), name="no verb after a determiner")
    m.soft((y == "VERB").any(), 2, name="has a verb")
    return m, y, m.solve()


def test_an_impossible_request_gets_its_conflict(tagged):
    _, y, solution = tagged
    assert list(map(str, sc.why_not(solution, y[1] == "VERB").conflict)) == ["starts", "no verb after a determiner[0]"]
    assert "impossible in itself" in repr(sc.why_not(solution, (y[1] == "VERB") & (y[1] == "DET")))
    complete = sc.why_not(solution, {"tag": ["DET", "VERB", "NOUN"]})
    assert list(map(str, complete.conflict)) == ["no verb after a determiner[0]"]
    assert complete.newly_broken[0].hard and complete.newly_kept[0].name == "has a verb"


def test_the_texts_state_the_figures(tagged):
    m, y, solution = tagged
    assert "7 = score 9 - penalties 2" in repr(sc.explain(solution))
    assert "worse by 1, and changes 1 value." in repr(sc.why_not(m, {y[2]: "VERB"}))
    assert "better by 4" in repr(sc.why_not(m.evaluate({"tag": ["DET", "NOUN", "DET"]}), y[2] == "NOUN"))
    assert "already" in repr(sc.why_not(solution, y[0] == "DET"))
    assert "above 3. Its penalty is now 2." in repr(sc.keeping_penalty(solution, "has a verb"))
    assert len(m.rules) == 3


def test_nothing_is_claimed_without_time(tagged):
    _, y, solution = tagged
    contrast = sc.why_not(solution, y[2] == "VERB", solver="cpsat", time_limit=0)
    threshold = sc.keeping_penalty(solution, "has a verb", solver="cpsat", time_limit=0)
    assert (contrast.status, contrast.loss, threshold.penalty, threshold.exact) == ("unknown", None, None, False)
    with pytest.raises(sc.NoSolutionError):
        float(threshold)


def test_bad_arguments_are_named(tagged):
    m, y, solution = tagged
    with pytest.raises(sc.ModelError, match="did you mean 'has a verb'"):
        sc.keeping_penalty(solution, "has verb")
    with pytest.raises(sc.ModelError, match="none of the soft rules is named 'starts'"):
        sc.keeping_penalty(solution, "starts")
    with pytest.raises(sc.ModelError, match=r"no soft element \[4\]"):
        sc.keeping_penalty(solution, "has a verb", 4)
    with pytest.raises(sc.ModelError, match="unknown label 'VREB'"):
        sc.why_not(solution, {y[0]: "VREB"})
    with pytest.raises(sc.ModelError, match="declared after"):
        sc.why_not(solution, m.bools())
    with pytest.raises(TypeError, match="takes a solution"):
        sc.explain(m)
    m.hard(False)
    with pytest.raises(sc.NoSolutionError, match="explain_infeasible"):
        sc.explain(m.solve())


def test_threads_may_ask_about_the_same_solution():
    m = sc.Model()
    x = m.ints(2000, 0, 3, name="x")
    m.maximize(x.sum())
    m.penalize(x[:1000] - 1, math.inf, name="one")
    solution, allowed = m.solve(), np.ones(2000, int)

    def answers():
        requests = ({"x": allowed + (np.arange(2000) == i)} for i in range(20))
        return [sc.why_not(solution, request).conflict[0].index for request in requests]

    assert in_threads(answers) == [[(i,) for i in range(20)]] * 4
