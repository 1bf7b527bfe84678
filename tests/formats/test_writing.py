"""Round trips through .wcsp, .cfn and .wcnf keep every assignment's cost; what does not fit is refused by name."""

import json
import math
from random import Random

import highspy
import numpy as np
import pytest

import softcfn as sc
from tests.formats import random_files
from tests.formats.assignments import costs, read_text, some_rows
from tests.random_models import random_case


def assert_round_trip(model, path, rows=None):
    model.write(path)
    assert costs(sc.read(path), rows) == pytest.approx(costs(model, rows), abs=1e-9)


@pytest.mark.parametrize("seed", range(40))
def test_random_models_as_cfn(tmp_path, seed):
    model = random_case(random := Random(seed), priorities=False).model
    assert_round_trip(model, tmp_path / "a.cfn", some_rows(model, random, 30))
    json.loads((tmp_path / "a.cfn").read_text())


@pytest.mark.parametrize("kind", [None, *random_files.KEYWORDS, *random_files.ARITHMETIC])
@pytest.mark.parametrize("extension", ["wcsp", "cfn"])
def test_a_file_is_written_back(tmp_path, extension, kind):
    for random in map(Random, range(2)):
        model = read_text(tmp_path, f"in.{extension}", getattr(random_files, extension)(random, kind))
        assert_round_trip(model, tmp_path / f"out.{extension}", some_rows(model, random, 30))


@pytest.mark.parametrize("name", ["a.wcnf", "a.wcsp.gz", "a.cfn.xz", "a.wcnf.bz2"])
def test_clauses_and_conjunctions_of_any_width(tmp_path, name):
    m = sc.Model()
    b, y = m.bools(9, "b"), m.labels((), ["no", "yes"])
    m.hard(b.any())
    m.hard(b[0] ^ b[1] | (y == "yes"))
    m.soft(b.all(), 5)
    m.soft((~b).any() | (y == "no"), 2)
    m.soft(sc.table(b, [[1] * 9, [0, 1] * 4 + [1]]), 3)
    m.soft(b[2:5], [1, 2, 3])
    m.soft(False, 4)
    assert_round_trip(m, tmp_path / name)


@pytest.mark.parametrize("name", ["a.wcsp", "a.cfn"])
def test_wide_linear_rules_and_all_different(tmp_path, name):
    m, random = sc.Model(), Random(0)
    x, z = m.ints(30, -2, 40, "x"), m.ints(12, 0, 1, "z")
    m.soft(sc.all_different(x), 3, measure="hamming")
    m.hard(sc.all_different(x[:6]))
    m.hard((x > 30).sum() <= 8)
    m.hard(x @ np.arange(30) > 7000)
    m.hard(z.sum() == 6)
    m.soft((x == -2).sum() >= 2, 5, measure="amount")
    m.soft(x.isin([3, 4, 9]).sum() == 2, 7, measure="amount")
    assert_round_trip(m, tmp_path / name, rows := some_rows(m, random, 300))
    assert len(set(costs(m, rows))) > 3


def test_a_bound_on_a_large_total_is_written_as_the_bound(tmp_path):
    functions = "".join(f"1 {variable} 0 1\n1 2\n" for variable in range(40))
    model = read_text(tmp_path, "in.wcsp", f"p 40 3 40 7\n{'3 ' * 40}\n{functions}")
    assert_round_trip(model, tmp_path / "a.wcsp", [[1] * ones + [0] * (40 - ones) for ones in range(6)])
    assert (tmp_path / "a.wcsp").read_text().split()[4] in ("7", "8")


def test_names_stay_distinct_and_stay_text(tmp_path):
    m = sc.Model()
    for name in ["a b", "a_b", "a]b", "", "1", '"}\n#', "é"]:
        m.labels((), ["x y", "x_y", 1, "1", -1], name)
    m.labels(2, ["B-PER", "O"], "tag")
    m.write(tmp_path / "a.cfn")
    variables = sc.read(tmp_path / "a.cfn").variables
    assert len(variables) == 9
    assert list(variables)[1] == "a_b"
    assert variables["é"].array.labels == ("x_y_0", "x_y", "v1", "v1_3", "v-1")
    assert variables["tag_1"].array.labels == ("B-PER", "O")


@pytest.mark.parametrize("name", ["a.wcsp", "a.cfn", "a.wcnf", "a.json"])
def test_empty_and_contradictory_models(tmp_path, name):
    m = sc.Model()
    assert_round_trip(m, tmp_path / name)
    b = m.bools(2)
    m.copy().bools(3)
    m.soft(m.bools(1), 2)
    m.write(tmp_path / name)
    assert sc.read(tmp_path / name).tape.variable_count == 3
    m.hard(b[0] & ~b[0])
    m.write(tmp_path / name)
    assert sc.read(tmp_path / name).solve().status == "infeasible"


@pytest.mark.parametrize(
    ("name", "add", "cause"),
    [
        ("a.wcsp", lambda m, b: m.maximize(b.sum()), "it maximises"),
        ("a.wcsp", lambda m, b: m.soft(b, 0.5), "0.5 is not a whole number"),
        ("a.wcnf", lambda m, b: m.soft(b[0] | b[1], 0.5), "0.5 is not a whole number"),
        ("a.wcnf", lambda m, b: m.soft(b, -1), "rewards"),
        ("a.wcnf", lambda m, b: m.ints((), 0, 2, "n"), "'n' has more than two values"),
        ("a.wcnf", lambda m, b: m.hard(b.sum() <= 9, name="few"), "'few' ties 40 variables"),
        ("a.cfn", lambda m, b: m.soft(b.sum() <= 9, name="few"), "'few' ties 40 variables"),
        ("a.cfn", lambda m, b: m.soft(b, name="first", priority=1), "'first' has a priority"),
        ("a.cfn", lambda m, b: m.soft(b[:2], [1e12, math.pi]), "too many decimals"),
        ("a.cfn", lambda m, b: m.soft(b, 1e-20), "too many decimals"),
        ("a.cfn", lambda m, b: m.soft(b, 1e15), "2\\*\\*52"),
        ("a.cfn", lambda m, b: m.hard(sc.holds(any, b), name="own"), "'own' calls a Python function"),
        ("a.json", lambda m, b: m.hard(sc.holds(any, b), name="own"), "'own' calls a Python function"),
        ("a.json", lambda m, b: m.labels(1, [len], "f"), "'f' has the label"),
        ("a.uai", lambda m, b: None, "extension"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_old_file(tmp_path, name, add, cause):
    m = sc.Model()
    add(m, m.bools(40))
    (tmp_path / name).write_text("old")
    with pytest.raises(sc.FormatError, match=cause):
        m.write(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["a.mps", "a.lp"])
def test_integer_programs(tmp_path, name):
    m = sc.Model()
    m.soft(m.bools(2).all(), 2)
    m.write(tmp_path / name)
    m.program().write(tmp_path / f"same{name}")
    assert (tmp_path / name).read_text() == (tmp_path / f"same{name}").read_text()


def scheduling(kind, binary):
    m = sc.Model()
    x = m.ints(5, 0, 1 if binary else 4, "x")
    rules = {
        "no_overlap": lambda: sc.no_overlap(x[:3] * 2, [1, 2, 0] if binary else [1, 2, 3]),
        "cumulative": lambda: sc.cumulative(x, [1, 2, 1, 2, 1], [2, 1, 1, 2, 1], 6 if binary else 3),
        "circuit": lambda: sc.circuit(x[:3] + np.array([1, 1, 0]) if binary else x),
    }
    m.minimize(x @ [3, 1, 4, 1, 5])
    return m, rules[kind]()


@pytest.mark.parametrize("name", ["a.wcsp", "a.cfn", "a.wcnf", "a.json", "a.mps", "a.lp"])
@pytest.mark.parametrize("kind", ["no_overlap", "cumulative", "circuit"])
@pytest.mark.parametrize("penalty", [math.inf, 7])
def test_global_rules(tmp_path, name, kind, penalty):
    m, rule = scheduling(kind, binary=name == "a.wcnf")
    m.soft(rule, penalty)
    best = m.solve()
    assert best.objective > 0
    if name in ("a.mps", "a.lp"):
        m.write(tmp_path / name)
        reader = highspy.Highs()
        reader.readModel(str(tmp_path / name))
        reader.run()
        assert reader.getObjectiveValue() == pytest.approx(best.objective)
    else:
        assert_round_trip(m, tmp_path / name, [best["x"].tolist(), *some_rows(m, Random(0), 60)])


@pytest.mark.parametrize("name", ["a.wcsp", "a.cfn"])
def test_hard_rules_over_many_tasks(tmp_path, name):
    m, random = sc.Model(), Random(0)
    x = m.ints(14, 0, 40, "x")
    m.hard(sc.no_overlap(x[:6], [1, 2, 3, 1, 2, 1]))
    m.hard(sc.cumulative(x, [2, 3] * 7, [1, 2] * 7, 4))
    m.hard(sc.all_different(x[6:] + np.arange(8)))
    assert_round_trip(m, tmp_path / name, rows := some_rows(m, random, 200))
    assert set(costs(m, rows)) == {0, None}
    m.hard(sc.circuit(x), name="tour")
    with pytest.raises(sc.FormatError, match="'tour' ties 14 variables"):
        m.write(tmp_path / name)
