"""softcfn's own format holds any model without Python callables, and no damaged file reaches a kernel."""

import json
import math
from pathlib import Path
from random import Random

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.formats import tape_checks
from softcfn.gates.kinds import SELECT, TABLE
from tests.formats.assignments import costs, read_text, some_rows
from tests.random_models import random_case

VERSION_1 = Path(__file__).with_name("version1.json")


def reloaded(model, folder):
    model.write(folder / "a.json")
    return sc.read(folder / "a.json")


def report(solution):
    return solution.feasible, solution.objective, solution.by_priority, solution.violations


@pytest.mark.parametrize("seed", range(60))
def test_random_models(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tape_checks, "_FEWEST_COMPILED", seed % 2 * 10**9)
    case = random_case(random := Random(seed))
    copy = reloaded(case.model, tmp_path)
    for assignment in map(case.by_name, random.sample(list(case.assignments()), 6)):
        assert report(copy.evaluate(assignment)) == report(case.model.evaluate(assignment))
    copy.write(tmp_path / "b.json")
    assert (tmp_path / "b.json").read_text() == (tmp_path / "a.json").read_text()


def test_labels_keep_their_types(tmp_path):
    m, labels = sc.Model(), ("1", 1, 2.0, False, None, ("a", (3,)), "\ud800\n", 10**30, "inf")
    m.labels((2, 0), labels, name='é "\n')
    assert repr(reloaded(m, tmp_path).variables['é "\n'].array.labels) == repr(labels)


def test_a_learned_function_and_a_repaired_copy(tmp_path):
    m = sc.Model()
    x = m.ints(5, 1, 5, "x")
    m.penalize(sc.learn_cost(lambda v: len(set(v)) == len(v), n=3, domain=range(1, 4)).on(x), 2, name="learned")
    m.soft(x[0] * x[1] + x[2] * x[3] == x[4], measure="hamming", name="repaired")
    copy = reloaded(m, tmp_path)
    assert copy.tape.variable_count == 10
    for values in ([1, 1, 1, 1, 2], [5, 5, 5, 4, 1]):
        assert report(copy.evaluate({"x": values})) == report(m.evaluate({"x": values}))


def test_operands_whose_range_needs_more_than_intervals(tmp_path):
    m = sc.Model()
    x, y = m.ints((), -3, 3), m.ints((), 0, 2)
    zero = x - x
    m.minimize(sc.constant([5, 7, 4])[zero + y] + x // (zero + y + 1) + x % (zero - 2) + y / (zero + 4))
    m.penalize(sc.stack([x, y, x * y])[zero + y])
    assert costs(reloaded(m, tmp_path)) == costs(m)


def test_only_what_the_rules_use_is_stored(tmp_path):
    m = sc.Model()
    x = m.ints(2, 0, 99)
    sc.constant(np.arange(10_000).reshape(100, 100))[x[0], x[1]]
    m.hard(x[0] < x[1])
    copy = reloaded(m, tmp_path)
    assert (copy.tape.gate_count, copy.tape.table_size) == (4, 0)


def test_a_file_of_version_1():
    m = sc.read(VERSION_1)
    solution = m.evaluate({"tag": ["B", "O", "O"], "n": [3, 1], "on": True})
    assert [(v.name, v.index, v.paid) for v in solution.violations] == [("alike", (0,), 1.5), ("small", (), 4.0)]
    assert solution.by_priority == {1: -4.0, 0: 4.5}
    assert not m.evaluate({"tag": ["O", "B", "O"], "n": [3, 1], "on": True}).feasible


def test_a_file_of_version_1_with_every_global_rule_and_measure():
    """The released version wrote the file, and what each rule pays under some assignments."""
    m = sc.read(VERSION_1.with_name("version1_rules.json"))
    for case in json.loads(VERSION_1.with_name("version1_rules_paid.json").read_text()):
        assert {v.name: v.paid for v in m.evaluate(case["values"]).violations} == pytest.approx(case["paid"])


def test_nodes_are_saved_whole(tmp_path):
    m = sc.Model()
    x = m.ints(300, 0, 299, name="x")
    m.soft(sc.no_overlap(x, 1.5), measure=sc.circuit(x) + 2)
    m.soft(sc.cumulative(x, x % 3, 2, 3, present=x > 5), measure="amount")
    copy = reloaded(m, tmp_path)
    assert copy.tape.gate_count < 2000
    assert report(copy.evaluate({"x": np.arange(300) // 2})) == report(m.evaluate({"x": np.arange(300) // 2}))
    text = (tmp_path / "a.json").read_text()
    assert json.loads(text)["version"] == 2
    with pytest.raises(sc.FormatError, match="length or demand can be negative"):
        read_text(tmp_path, "b.json", text.replace("1.5", "-1.5"))


def test_other_versions_and_other_json(tmp_path):
    with pytest.raises(sc.FormatError, match="version 3"):
        read_text(tmp_path, "a.json", VERSION_1.read_text().replace('"version": 1', '"version": 3'))
    for text in ("[]", "{}", "[" * 100_000, '{"a": 1, "a": 2}'):
        with pytest.raises(sc.FormatError):
            read_text(tmp_path, "a.json", text)


@pytest.mark.parametrize(
    ("word", "operands", "cause"),
    [
        ("sum", [10], "does not come before"),
        ("product", [2], "cannot have 1 operands"),
        ("maximum", [], "cannot have 0 operands"),
        ("all", [2], "truth value"),
        ("sum", [3], "truth value"),
        ("select", [2, 0, 1], "out of range"),
        ("select", [6, 0, 1], "whole numbers"),
        ("table", [2, 4], "out of range"),
        ("table", [0, 1], "does not fit its table"),
        ("table", [0, 2], "positive constants"),
        ("quotient", [4, 2], "out of range"),
        ("ratio", [4, 0], "out of range"),
        ("no overlap", [2, 2, 1, 1], "cannot have 4 operands"),
        ("no overlap", [2, 2, 2], "truth value"),
        ("cumulative", [2, 2, 1, 2, 2, 2], "cannot have 6 operands"),
        ("cumulative", [2, 2, 4, 2, 2], "truth value"),
        ("circuit", [2, 6], "whole numbers"),
        ("circuit", [], "cannot have 0 operands"),
        ("call", [2], "kind of gate"),
    ],
)
def test_unsafe_gates(tmp_path, word, operands, cause):
    gates = {"words": ["constant", word], "kinds": [0, 0, 1], "arities": [0, 0, len(operands)], "operands": operands}
    document = json.loads(VERSION_1.read_text()) | {
        "variables": [{"name": "x", "shape": [], "type": "integer", "lower": 0, "upper": 2}],
        "tables": [[1, 2]],
        "gates": gates | {"constants": [2, 0.5], "tables": [0] * (word == "table")},
        "score": {"shape": [], "literals": [8]},
        "rules": [],
    }
    with pytest.raises(sc.FormatError, match=cause):
        read_text(tmp_path, "a.json", json.dumps(document))


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


def assert_indices_in_range(network, assignment):
    (gates, edges, tables, _), values = network.circuit, network.gate_values(assignment)
    for gate in gates[np.isin(gates["op"], (TABLE, SELECT))]:
        own = edges[gate["start"] : gate["stop"]]
        if gate["op"] == TABLE:
            assert 0 <= gate["number"] + own["weight"] @ values[own["literal"] >> 1] < len(tables)
        else:
            assert 0 <= values[own["literal"][0] >> 1] < len(own) - 1


def test_random_damage_gives_a_safe_model_or_an_error(tmp_path, rounds=700):
    random, texts, outcomes = Random(0), [VERSION_1.read_text()], set()
    for seed in range(20):
        random_case(Random(seed)).model.write(tmp_path / "a.json")
        texts.append((tmp_path / "a.json").read_text())
    odd = [
        None,
        True,
        -1,
        0.5,
        2**31,
        2**53,
        10**400,
        math.nan,
        1e308,
        "inf",
        "-inf",
        "hard",
        "",
        [],
        [[]],
        {},
        [2**40],
    ]
    for _ in range(rounds):
        document = json.loads(random.choice(texts))
        node, key = random.choice(list(places(document)))
        near = type(node[key]) is int and random.random() < 0.7
        node[key] = node[key] + random.choice([-4, -2, -1, 1, 2, 4]) if near else random.choice(odd)
        try:
            model = read_text(tmp_path, "a.json", json.dumps(document))
            network = compile_network(model)
        except sc.ModelError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            for row in some_rows(model, random, 3):
                assert_indices_in_range(network, network.lower + row)
    assert outcomes == {"read", "refused"}
