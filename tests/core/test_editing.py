"""Copies with rules softened or dropped, or with another objective."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest

import softcfn as sc

RULES = {
    "different": sc.all_different,
    "small": lambda x: x <= [1, 2, 1, 2],
    "sum": lambda x: x.sum() == 5,
    "apart": lambda x: sc.no_overlap(x, [2, 1, 1, 2]),
}


def model(soft=(), **options):
    m = sc.Model()
    x = m.ints(4, 0, 3, name="x")
    m.maximize(x @ [3, 1, 2, 4])
    for name, rule in RULES.items():
        if name in soft:
            m.soft(rule(x), 2.5, name=name, **options)
        else:
            m.hard(rule(x), name=name)
    return m


@pytest.mark.parametrize("measure", [None, "amount", "hamming"])
def test_softening_equals_stating_the_rules_as_soft(measure):
    for names in itertools.combinations(["different", "small", "sum"], 2):
        hard = model().without("apart")
        softened, stated = (
            hard.soften(names, 2.5, measure).solve(),
            model(names, measure=measure).without("apart").solve(),
        )
        assert (softened.status, softened.objective) == ("optimal", stated.objective)
        assert hard.solve().status == "infeasible"


def test_a_softened_copy_evaluates_and_is_saved(tmp_path):
    model().soften(RULES, 2.0, priority=1).write(tmp_path / "model.json")
    s = sc.read(tmp_path / "model.json").evaluate({"x": [0, 2, 1, 2]})
    assert s.feasible and s.by_priority == {1: -4, 0: 12}
    assert [violation.name for violation in s.violations] == ["different", "apart"]


def test_infinite_penalties_are_softened_and_others_kept():
    m = sc.Model()
    x = m.bools(2, name="x")
    m.soft(x, [math.inf, 1], name="on")
    assert m.soften("on", 5).evaluate({"x": [False, False]}).objective == 6
    with pytest.raises(sc.ModelError, match="keeps its own measure"):
        m.soften("on", 5, "amount")


def test_another_objective_leaves_the_first_alone():
    m = model().without(["apart", "sum", "small"])
    other = m.without_objective()
    other.hard(m.score >= 18)
    other.minimize(m["x"][3])
    assert (m.solve().objective, other.solve().objective) == (20, 2)


def test_a_dropped_rule_leaves_its_default_name_unused():
    m = sc.Model()
    x = m.bools(3)
    m.hard(x[0])
    m.hard(x[1])
    other = m.without("rule 1")
    other.hard(x[2])
    assert other.rule_names == ["rule 2", "rule 3"] and m.rule_names == ["rule 1", "rule 2"]


def test_wrong_names_are_refused():
    with pytest.raises(sc.ModelError, match="no rule is named 'smal'; did you mean 'small'"):
        model().without(["sum", "smal"])
    with pytest.raises(sc.ModelError, match="'sum' is not hard"):
        model(["sum"]).soften("sum", 1)
    with pytest.raises(TypeError, match="name of a rule"):
        model().soften(np.int64(3), 1)


def test_a_dict_gives_each_name_its_penalty():
    softened = model().without("apart").soften({"small": 3, "sum": 7})
    assert {rule.name: rule.penalty for rule in softened.rules} == {"different": math.inf, "small": 3, "sum": 7}


def test_softening_a_relaxation_leaves_the_other_elements_hard():
    m = sc.Model()
    x = m.ints((2, 2), 0, 9, name="x")
    m.maximize(x.sum())
    m.hard([x[0, 0] <= 2, x <= 4], name="most")  # two rules of one name, of unequal shapes
    m.hard(x[1, 0] >= 6, name="least")
    why = sc.explain_infeasible(m, costs={"least": math.inf})
    for chosen in (why.relaxation, why.relaxation[0], why.conflict):
        s = m.soften(chosen, 0.5, "amount").solve()
        assert s[x].tolist() == [[2, 4], [9, 4]] and s.objective == 16.5
    with pytest.raises(sc.ModelError, match="not part of a hard rule of this model"):
        m.without("most").soften(why.relaxation)


def test_a_solution_reads_a_dict_of_expressions():
    m = sc.Model()
    seat = m.labels(2, ["head", "rose"])
    m.hard(sc.cardinality(seat, pd.Series({"head": 0, "rose": 2})))
    assert m.solve()[dict(zip(["Ann", "Bob"], seat, strict=True))] == {"Ann": "rose", "Bob": "rose"}
