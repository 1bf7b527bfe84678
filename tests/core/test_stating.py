"""Copies, lists of rules, predicates, tag schemes, and mistakes that must not pass for rules."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import softcfn as sc

COPIES = [sc.Model.copy, copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))]
USES = [
    "m.hard(z[0] + m['x'][0] >= 1)",
    "m.hard([m['x'] > 0, z.any()])",
    "m.hard(sc.all_different(z))",
    "m.hard(m['x'][0] > 0, measure=z[0])",
    "m.soft(~z)",
    "m.soft(m['x'][0] > 0, measure=z[0])",
    "m.soft_prefix(z, lambda seen: seen.any())",
    "m.soft_cases([(z[0], 1)])",
    "m.penalize(m['x'][z.astype(int)])",
    "m.minimize(z.sum())",
    "m.evaluate({'x': [0, 0], z: [0, 0]})",
]


@pytest.mark.parametrize("duplicate", COPIES)
def test_copies_are_independent(duplicate, tmp_path):
    m = sc.Model()
    m.soft(m.ints(2, 0, 3, "x") == 3)
    other = duplicate(m)
    other.hard(other["x"].sum() + other.ints((), 4, 5, "z") <= 8)
    m.penalize(m.ints((), 7, 9, "z"))
    assert (m.solve().objective, other.solve().objective) == (7, 1)
    assert len(m.solve_top(100)) == 48
    m.write(tmp_path / "m.json")
    assert sc.read(tmp_path / "m.json").solve().objective == 7


@pytest.mark.parametrize("duplicate", COPIES)
@pytest.mark.parametrize("use", USES)
def test_a_variable_of_another_copy_is_refused(duplicate, use):
    first = sc.Model()
    first.ints(2, 0, 3, "x")
    second = duplicate(first)
    for m, other, name in [(first, second, "z"), (second, first, "z"), (first, second, "later")]:
        z = other.bools(2, name)
        with pytest.raises(sc.ModelError, match=r"another copy|different models|own variables"):
            eval(use, {"m": m, "z": z, "sc": sc})
        assert (m.rules, m.score) == ([], None)
    first.hard(first["z"][0] & (first["x"] > 0))
    assert first.solve()["z"][0]


def test_variables_by_name():
    m = sc.Model()
    x = m.ints(2, 0, 3, "x")
    assert m["x"] is x and "x" in m and "y" not in m
    with pytest.raises(KeyError, match="did you mean 'x'"):
        m["xx"]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("m.variables['x'][0] == 1", r"write m\['x'\]"),
        ("m.variables['x'] == 1", r"write m\['x'\]"),
        ("1 != m.variables['x']", r"write m\['x'\]"),
        ("y == {'a', 'b'}", "isin"),
        ("sc.maximum(x, 1, axis=0)", "either"),
        ("sc.cardinality(x, {1: [0, 2]})", "tuple"),
        ("sc.holds(lambda v: (v > 0).all, x)", "one truth value"),
        ("sc.holds(lambda v: (a > 0 for a in v), x)", "one truth value"),
        ("sc.constant([4, 5, 6])[x[0] > 0]", "astype"),
        ("m.soft((x > 0, 1))", "penalty"),
    ],
)
def test_a_mistake_is_no_rule(code, message):
    m = sc.Model()
    with pytest.raises(TypeError, match=message):
        eval(code, {"m": m, "x": m.ints(2, 0, 3, "x"), "y": m.labels(2, ["a", "b"]), "sc": sc})


@pytest.mark.parametrize("collect", [list, tuple, iter, lambda rules: dict(enumerate(rules)).values()])
def test_rules_of_unequal_shapes(collect, tmp_path):
    m = sc.Model()
    x = m.ints(3, 0, 4, "x")
    m.hard(collect([x.sum() <= 6, x >= 1, [True, sc.all_different(x)]]), name="hard")
    m.soft(collect([x[0] == 4, x >= 3, x[:2] == 0]), [10, [1, 2, 3], 0.5], name="soft")
    m.soft(collect([x[0] == 4, x == 4]), 0.25, measure="amount", name="far")
    m.write(tmp_path / "m.json")
    for s in (m.solve(), sc.read(tmp_path / "m.json").solve()):
        assert (s["x"].tolist(), s.objective) == ([2, 1, 3], 10 + 3 + 1 + 0.25 * (2 + 6))
        assert [v.index for v in s.violations if v.name == "soft"] == [(0,), (1, 0), (1, 1), (2, 0), (2, 1)]
    assert m.solve()[sc.all([x[0] == 2, x >= 1])] and m.solve()[sc.sum([x, x[0], 1])] == 9
    with pytest.raises(sc.ModelError, match="one penalty or one each"):
        m.soft([x[0] == 1, x == 1], [1, 2, 3])


@pytest.mark.parametrize("size", [4, 14])
def test_a_predicate_gets_truth_values(size):
    m = sc.Model()
    b = m.bools(size, "b")
    m.hard(sc.holds(lambda v: np.arange(size)[v].sum() == 3 and (~v).sum() == size - 2, b))
    assert bool(m.tape.predicates) == (size > 12)
    for chosen in itertools.combinations(range(4), 2):
        assert m.evaluate({"b": np.isin(np.arange(size), chosen)}).feasible == (sum(chosen) == 3)


def allowed(rule, tags, length=3, **options):
    m = sc.Model()
    holds = rule(m.labels(length, tags, "y"), **options).all()
    rows = np.indices([len(tags)] * length).reshape(length, -1).T
    return {tuple(tags[code] for code in row) for row in rows[holds.value_under(rows)]}


@pytest.mark.parametrize("special", ["<pad>", "[CLS]", "</s>", "@@UNKNOWN@@", "PAD", "_", ""])
@pytest.mark.parametrize(("rule", "tags"), [(sc.bio, ["B-X", "I-X"]), (sc.bilou, ["B-X", "I-X", "L-X", "U-X"])])
def test_special_tokens_are_outside_spans(rule, tags, special):
    expected = {tuple(special if tag == "O" else tag for tag in row) for row in allowed(rule, ["O", *tags])}
    assert allowed(rule, [special, *tags]) == expected


@pytest.mark.parametrize("marks", ["BMES", "BIES", "BMEW", "bmes"])
@pytest.mark.parametrize("kind", ["", "-LOC"])
def test_other_spellings_of_bilou(marks, kind):
    b, m, e, s = (mark + kind for mark in marks)
    assert allowed(sc.bilou, [b, m, e, s]) == {(b, m, e), (b, e, s), (s, b, e), (s, s, s)}


def test_another_label_outside_spans_must_be_named():
    with pytest.raises(sc.ModelError, match=r"outside=\['X'\]"):
        allowed(sc.bio, ["B", "I", "X"])
    assert allowed(sc.bio, ["B", "I", "X"], 1, outside=["X"]) == {("B",), ("X",)}


@pytest.mark.parametrize("counts", [{0: 2}, {0: (0, 1), 1: (2, 3)}, {0: 1, 1: (0, 1), 2: (1, 2)}])
def test_the_hamming_measure_of_a_cardinality_rule(counts):
    m = sc.Model()
    rule = sc.cardinality(m.ints(4, 0, 2, "x"), counts)
    m.soft(rule, measure="hamming")
    rows = np.indices([3] * 4).reshape(4, -1).T
    nearest = (rows[:, None] != rows[rule.value_under(rows)]).sum(-1).min(1)
    assert [m.evaluate({"x": row}).objective for row in rows] == nearest.tolist()
