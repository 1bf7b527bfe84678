import itertools
import math
import random
from types import SimpleNamespace

import numpy as np
import pytest

import softcfn as sc
from softcfn.explanations import infeasible, subproblems
from tests.random_models import Generator

SOLVERS = ["cbc", "cpsat", "highs"]


def random_hard_model(seed):
    """A model, all its assignments, and for each hard element which of them keep it."""
    rng = random.Random(seed)
    generator = Generator(rng, 200)
    model, assignments, keeps = generator.model, list(generator.case.assignments()), {}
    for number in range(rng.randint(2, 4)):
        nodes = [generator.rule(rng.randint(0, 1)) for _ in range(rng.randint(1, 4))]
        nodes = [node for node in nodes if any(map(node.value, assignments))] or nodes
        penalties = [rng.choice([math.inf, math.inf, 1, -1]) if number % 2 else math.inf for _ in nodes]
        rule, name = sc.stack([node.expression for node in nodes]), rng.choice("pqr")
        model.soft(rule, penalties, name=name, priority=number) if number % 2 else model.hard(rule, name=name)
        for place, node in enumerate(nodes):
            if penalties[place] == math.inf:
                keeps[name, (place,), number] = np.array([bool(node.value(a)) for a in assignments])
    y = model.variable("y").array
    scores = np.array([[rng.choice([0, 1, 2, -math.inf]) for _ in y.labels] for _ in y], float)
    model.maximize(y.score(scores))
    for place, row in enumerate(scores):
        if np.isinf(row).any():
            keeps["score", (place,), None] = np.array([row[y.labels.index(a["y", place])] >= 0 for a in assignments])
    return model, assignments, keeps


def keys(elements):
    return [(element.name, element.index, element.rule) for element in elements]


@pytest.mark.parametrize("seed", range(90))
def test_conflicts_are_minimal_and_relaxations_cheapest(seed):
    model, assignments, keeps = random_hard_model(seed)
    costs = {name: random.Random(seed + ord(name[0])).choice([1, 2.5, 0.25, math.inf]) for name, _, _ in keeps}
    result = sc.explain_infeasible(model, costs=costs, solver=SOLVERS[seed % 3] if seed % 2 else "auto")

    def can_hold(elements):
        return np.all([np.ones(len(assignments), bool), *(keeps[key] for key in elements)], axis=0).any()

    assert result.status == ("feasible" if can_hold(keeps) else "infeasible")
    assert result.minimal and result.cheapest
    if conflict := keys(result.conflict):
        assert not can_hold(conflict)
        assert all(map(can_hold, itertools.combinations(conflict, len(conflict) - 1)))
    assert bool(conflict) == (result.status == "infeasible")
    least = np.sum([np.where(kept, 0, costs[key[0]]) for key, kept in keeps.items()], axis=0).min()
    assert result.relaxation_cost == least
    if least < math.inf:
        assert sum(costs[element.name] for element in result.relaxation) == least
        assert can_hold(set(keeps) - set(keys(result.relaxation)))
    assert repr(result) and result._repr_html_()


def test_a_conflict_names_elements_variables_and_labels():
    m = sc.Model()
    y = m.labels(4, ["DET", "NOUN", "VERB"], name="tag")
    scores = np.zeros((4, 3))
    scores[2, :2] = -np.inf
    m.maximize(y.score(scores))
    m.hard((y[:-1] == "DET").implies(y[1:] != "VERB"), name="no verb after a determiner")
    m.hard(y[1] == "DET", name="given")
    result = sc.explain_infeasible(m.solve(), costs={"given": 0.5})
    assert sorted(map(str, result.conflict)) == ["given", "no verb after a determiner[1]", "score[2]"]
    assert [str(element) for element in result.relaxation] == ["given"]
    assert [violation.name for violation in m.evaluate(result.assignment).violations] == ["given"]
    assert all(part in repr(result) for part in ("tag[2] = VERB", "tag[1] = DET", "tag[1], tag[2]"))


def test_every_source_of_hardness_is_found():
    m = sc.Model()
    x = m.ints(4, 0, 2, name="x")
    m.penalize(x[0] - 1, math.inf, name="one")
    m.penalize(sc.table_cost(sc.stack([x[:2], x[:2]]), {(1, 0): math.inf, (1, 1): math.inf}), [0, 2], name="table")
    m.soft_cases([(x[3] == 0, 1), ((x[1] == 2).implies(x[2] == 0), 2)], math.inf, name="cases")
    m.soft_prefix(x[2:], lambda seen: seen[0] > 0, [1, math.inf], name="prefix")
    m.soft(x[0] * x[1] + x[2] == 3, measure="hamming")
    assert sorted(map(str, sc.explain_infeasible(m).conflict)) == ["cases[1]", "one", "prefix[1]", "table[1]"]


def test_a_rule_over_no_variable_conflicts_alone():
    m = sc.Model()
    m.hard(m.bools(3))
    m.hard([True, False], name="data")
    result = sc.explain_infeasible(m)
    assert [str(element) for element in result.conflict + result.relaxation] == ["data[1]"] * 2


@pytest.fixture
def solves(monkeypatch):
    calls, solve = [], subproblems.solve
    monkeypatch.setattr(subproblems, "solve", lambda *args, **options: calls.append(args) or solve(*args, **options))
    return calls


def test_a_small_conflict_among_thousands_takes_few_solves(solves):
    m = sc.Model()
    y = m.labels(3000, range(3))
    m.hard(y[:-1] != y[1:], name="differ")
    m.hard(y[[1700, 1701]] == 2, name="fixed")
    assert list(map(str, sc.explain_infeasible(m).conflict)) == ["differ[1700]", "fixed[0]", "fixed[1]"]
    assert len(solves) < 15


def test_a_long_conflict_takes_few_solves(solves):
    m = sc.Model()
    b = m.bools(400)
    m.hard(b[:-1].implies(b[1:]))
    m.hard(sc.stack([b[0], ~b[-1]]))
    result = sc.explain_infeasible(m)
    assert len(result.conflict) == 401 and result.minimal
    assert len(solves) < 10


def test_a_cycle_of_precedences_takes_few_solves(solves):
    m = sc.Model()
    start = m.ints(60, 0, 10**4)
    m.hard(start + 5 <= np.roll(start, 1))
    result = sc.explain_infeasible(m)
    assert len(result.conflict) == 60 and result.minimal
    assert len(solves) < 20


def test_a_hard_relaxation_does_not_hold_back_the_conflict(monkeypatch):
    monkeypatch.setattr(infeasible, "_PATIENCE", 0.2)
    monkeypatch.setattr(infeasible, "_PATIENCE_FACTOR", 0)
    m = sc.Model()
    b, (first, second) = m.bools(300), np.random.default_rng(0).integers(300, size=(2, 3000))
    m.hard((b[first] != b[second])[first != second])
    result = sc.explain_infeasible(m)
    assert result.minimal and len(result.conflict) % 2 == 1 and not result.cheapest


@pytest.mark.parametrize("allowed", range(8))
def test_claims_hold_whenever_it_is_stopped(allowed, solves):
    m = sc.Model()
    x = m.ints(30, 0, 40)
    m.hard(x[:-1] < x[1:], name="rise")
    m.hard(x[12] < x[10], name="fall")
    result = sc.explain_infeasible(m, solver="cpsat", stop=SimpleNamespace(is_set=lambda: len(solves) > allowed))
    assert len(solves) <= allowed + 2
    needed, conflict = {"rise[10]", "rise[11]", "fall"}, set(map(str, result.conflict))
    assert needed <= conflict if result.status == "infeasible" else result.status == "unknown" and not conflict
    assert not result.minimal or conflict == needed
    assert not result.cheapest or result.relaxation_cost == 1
    assert result.minimal == ("Without any one" in repr(result))


def test_bad_arguments_are_named():
    m = sc.Model()
    m.hard(m.bools(2), name="both")
    with pytest.raises(sc.ModelError, match="did you mean 'both'"):
        sc.explain_infeasible(m, costs={"boht": 2})
    with pytest.raises(sc.ModelError, match="positive"):
        sc.explain_infeasible(m, costs={"both": math.nan})
    with pytest.raises(sc.ModelError, match="local search"):
        sc.explain_infeasible(m, solver="local")
    with pytest.raises(TypeError, match="model or a solution"):
        sc.explain_infeasible("model.wcsp")


def test_a_black_box_predicate_is_an_element_like_any_other():
    m = sc.Model()
    x = m.ints(8, 0, 9)
    m.hard(sc.holds(lambda values: values.sum() % 7 == 3, x), name="black box")
    m.hard(x[:2] == [3, 5], name="given")
    m.hard(x[0] > x[1], name="falls")
    result = sc.explain_infeasible(m, time_limit=20)
    assert list(map(str, result.conflict)) == ["given[0]", "given[1]", "falls"]
    assert result.status == "infeasible" and result.minimal


def test_a_list_too_long_to_write_in_time_is_left_out(monkeypatch):
    monkeypatch.setattr("softcfn.explanations.elements.SECONDS_TO_DESCRIBE", 1e6)
    m = sc.Model()
    x = m.ints(3, 0, 9)
    m.hard(x != x)
    result = sc.explain_infeasible(m, time_limit=600)
    assert (result.status, result.conflict, result.minimal, result.relaxation) == ("infeasible", [], False, None)
    assert "time ran out" in repr(result) and len(sc.explain_infeasible(m).conflict) == 1
