"""Bad input gets an error that names the cause, and leaves the model as it was."""

import math

import numpy as np
import pandas as pd
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Outcome, Settings, Status
from softcfn.inference.solving import confirmed

MISTAKES = [
    ("x[0] == 1 or x[0] == 2", TypeError, r"\(a\) \| \(b\)"),
    ("1 <= x[0] <= 3", TypeError, r"\(1 <= x\) & \(x <= 3\)"),
    ("not b[0]", TypeError, "~a"),
    ("any(b)", TypeError, r"x\.any\(\)"),
    ("2 in x", TypeError, "isin"),
    ("x[0] in {1, 2}", TypeError, "isin"),
    ("x[0] not in {1: 2}", TypeError, "isin"),
    ("x[0] == 1 | x[1] == 2", TypeError, "parentheses"),
    ("m.hard(x)", TypeError, "truth value"),
    ("m.__iadd__(x[0] == 1)", TypeError, r"m\.hard\(rule\)"),
    ("m.bools(['Ann', 'Bob'])", sc.ModelError, r"len\(items\)"),
    ("sc.compile(lambda m, a: None).solve_many(['a'])", TypeError, "records"),
    ("m.hard(~True)", TypeError, "truth value"),
    ("m.hard(lambda v: True)", TypeError, "sc.holds"),
    ("np.arange(9)[x]", TypeError, r"sc\.constant\(table\)\[x\]"),
    ("y + 1", TypeError, "not numbers"),
    ("x == 'a'", TypeError, "numeric"),
    ("y == 'VREB'", sc.ModelError, "unknown label 'VREB'.*Did you mean 'VERB'"),
    ("y.isin(['NOUN', 'X'])", sc.ModelError, "unknown label 'X'"),
    ("sc.all_different(y, ignore=['O'])", sc.ModelError, "unknown label 'O'"),
    ("y.score(np.zeros((2, 3)))", sc.ModelError, r"\(2, 3\).*\(3, 2\)"),
    ("y.score([[0, 0], [0, np.nan], [0, 0]])", sc.ModelError, r"NaN at \[1, 1\]"),
    ("y.score([[0, 0], [0], [0, 0]])", sc.ModelError, "rectangular"),
    ("y.transition_score(np.zeros((3, 2, 2)))", sc.ModelError, r"\(3, 2, 2\).*\(2, 2, 2\)"),
    ("x * np.nan", sc.ModelError, "NaN"),
    ("x + np.zeros(4)", sc.ModelError, r"\(3,\) and \(4,\)"),
    ("x @ np.zeros(4)", sc.ModelError, "shapes"),
    ("x // x", sc.ModelError, "may be zero"),
    ("x[x]", sc.ModelError, "0 to 5.*length 3"),
    ("x[:0].max()", sc.ModelError, "empty"),
    ("x + 2**60", sc.InexactError, r"2\*\*53"),
    ("x + sc.Model().ints(3, 0, 1)", sc.ModelError, "two different models"),
    ("y == sc.Model().labels(3, ['NOUN'])", sc.ModelError, "two different models"),
    ("m.hard(sc.Model().bools())", sc.ModelError, "two different models"),
    ("sc.stack([b[0], sc.Model().bools()])", sc.ModelError, "two different models"),
    ("m.ints(2, [0, 4], 3)", sc.ModelError, r"empty domain at \[1\]"),
    ("m.ints(2, 0, 1.5)", sc.ModelError, "whole number"),
    ("m.ints(2, 0, np.inf)", sc.ModelError, "whole number"),
    ("m.labels(2, [])", sc.ModelError, "empty domain"),
    ("m.labels(2, ['a', 'a'])", sc.ModelError, "twice"),
    ("m.labels(2, {'a', 'b'})", TypeError, "order"),
    ("m.bools(-1)", sc.ModelError, "shape"),
    ("m.bools((10**6, 10**6))", sc.ModelError, "limit"),
    ("m.bools(2, name='x')", sc.ModelError, "already exists"),
    ("m.maximize(x)", sc.ModelError, "one number"),
    ("m.soft(b, np.nan)", sc.ModelError, "NaN"),
    ("m.soft(b, [1, -np.inf, 1])", sc.ModelError, "-inf"),
    ("m.soft(b, [1, 2])", sc.ModelError, r"penalty has shape \(2,\)"),
    ("m.soft(b, 1, measure='hammming')", sc.ModelError, "'hamming'"),
    ("m.soft(b, 1, measure=x[:2])", sc.ModelError, "measure has shape"),
    ("m.soft(x[0] > 9, 1, measure='hamming', name='never')", sc.ModelError, "'never' cannot hold"),
    ("m.soft((x * w).sum() == 70, -1, measure='hamming')", sc.ModelError, "reward"),
    ("m.soft_cases([(b[0], 1), (b[1], 0)], 1)", sc.ModelError, "case 1 must be positive"),
    ("m.soft_prefix(y, lambda seen: None, 1)", TypeError, "must be an expression"),
    ("sc.regular(y, [(0, 'NOUN', 0), (0, 'NOUN', 1)], 0, [0])", sc.ModelError, "not deterministic"),
    ("sc.table(x, [(1, 2)])", sc.ModelError, "3 elements"),
    ("m.solve('gurobi')", sc.ModelError, "unknown solver"),
    ("m.solve(timelimit=1)", TypeError, "time_limit"),
    ("m.solve(time_limit=-1)", sc.ModelError, "time_limit"),
    ("m.evaluate({'x': [0, 0, 0]})", sc.ModelError, "lacks values.*'tag'"),
    ("m.evaluate({'tags': []})", sc.ModelError, "did you mean 'tag'"),
    ("m.evaluate({'x': [0, 0]})", sc.ModelError, r"'x' have shape \(2,\)"),
    ("m.evaluate({'x': [0, 9, 0]})", sc.ModelError, r"x\[1\] is given 9"),
    ("m.evaluate({'tag': ['NOUN', 'X', 'NOUN']})", sc.ModelError, "'tag'.*unknown label 'X'"),
]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("code", "error", "message"), MISTAKES)
def test_mistake(code, error, message):
    m = sc.Model()
    y, x, b, w = m.labels(3, ["NOUN", "VERB"], name="tag"), m.ints(3, 0, 5, name="x"), m.bools(3), m.ints(3, 0, 9)
    with pytest.raises(error, match=message):
        eval(code, {"m": m, "y": y, "x": x, "b": b, "w": w, "sc": sc, "np": np})
    assert (len(m.variables), m.rules, m.score) == (4, [], None)
    assert m.solve().status == "optimal"


def test_a_second_objective():
    m = sc.Model()
    m.maximize(m.bools())
    with pytest.raises(sc.ModelError, match="already has an objective"):
        m.minimize(1)


@pytest.mark.parametrize("solver", ["auto", "cbc", "cpsat", "highs"])
@pytest.mark.parametrize(
    "rule", [lambda x: math.pi * x[0] + math.e * x[1] <= 7, lambda x: x[0] * x[1] * x[2] == 10**15 + 37]
)
def test_what_cannot_be_exact_is_refused_by_name(solver, rule):
    m = sc.Model()
    x = m.ints(3, 0, 10**6)
    m.soft(x >= 1, name="fine")
    m.hard(rule(x), name="too much")
    m.soft(x <= 9, name="also fine")
    with pytest.raises(sc.InexactError, match="'too much'"):
        m.solve(solver)


def test_a_cost_past_exact_range_is_refused_by_name():
    m = sc.Model()
    m.penalize(m.ints(4, -(10**6), 10**6).prod(), name="product")
    with pytest.raises(sc.InexactError, match="'product'"):
        m.solve("cpsat")


def test_an_infinitely_good_score():
    m = sc.Model()
    m.maximize(m.labels(1, ["a", "b"]).score([[np.inf, 0]]))
    with pytest.raises(sc.ModelError, match="the objective uses an infinite"):
        m.solve()


@pytest.mark.parametrize("rule", [lambda x: x * np.inf <= 3, lambda x: sc.maximum(x * np.inf, 1) == 1])
def test_an_infinite_coefficient(rule):
    m = sc.Model()
    m.hard(rule(m.ints((), -2, 2)), name="odd")
    with pytest.raises(sc.ModelError, match="'odd'"):
        m.solve()


def test_a_large_rule_that_never_holds_has_no_hamming_measure():
    m = sc.Model()
    x = m.ints(6, 1, 5, name="x")
    m.soft(sc.all_different(x * 2), 1, measure="hamming", name="pigeons")
    for call in (m.solve, lambda: m.evaluate({"x": [1] * 6})):
        with pytest.raises(sc.ModelError, match="'pigeons' cannot hold"):
            call()


def test_values_of_an_infeasible_model():
    m = sc.Model()
    b = m.bools()
    m.hard([b, ~b])
    solution = m.solve()
    assert (solution.objective, solution.violations, bool(solution)) == (None, [], False)
    with pytest.raises(sc.NoSolutionError, match="infeasible"):
        solution[b]


@pytest.mark.parametrize(("value", "bound", "message"), [(7, 7, "hard rule"), (10, 10, "domain"), (3, 2, "claims")])
def test_an_engine_that_disagrees_with_the_evaluator(value, bound, message):
    m = sc.Model()
    x = m.ints((), 0, 9)
    m.hard(x != 7)
    m.minimize(x)
    with pytest.raises(sc.EngineError, match=message):
        confirmed(compile_network(m), Outcome(Status.OPTIMAL, np.array([value]), (bound,), "a test"), Settings())


@pytest.mark.parametrize("code", ["s.isin([1])", "s.is_unique", "s.duplicated()", "f.isin([1])", "f.nunique()"])
def test_pandas_does_not_compare_expressions_as_objects(code):
    held = pd.Series(list(sc.Model().ints(3, 0, 2)))
    with pytest.raises(TypeError, match=r"sc\.stack"):
        eval(code, {"s": held, "f": held.to_frame()})
    plain = pd.Series([1, "a", 1])
    assert plain.isin([1]).tolist() == [True, False, True] and plain.nunique() == 2
