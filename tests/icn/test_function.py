"""Calling, editing, showing and saving a cost function."""

import json
import pickle
import subprocess
import sys

import matplotlib
import numpy as np
import pytest

import softcfn as sc
from softcfn.icn import CostFunction, Space, complete_space
from tests.icn.networks import every_row, random_function

TAGS = ["<b>", "B", "I"]


@pytest.fixture(scope="module")
def tagging():
    return sc.learn_cost(lambda v, p: v.count("<b>") <= p, 4, TAGS, 1)


def test_rows_of_any_shape_and_length():
    cost = CostFunction.build("T1", "count", domain=range(1, 6))
    assert cost([7, 7, 100, 7]) == 2 and type(cost([1.0, 1.0])) is int
    assert cost(np.zeros((2, 3, 4), np.uint8)).tolist() == [[3] * 3] * 2
    assert cost([]) == 0 and cost(np.zeros((0, 4), int)).shape == (0,)
    assert cost(["a", "b", "a"], domain=["a", "b"]) == 1


def test_the_domain_is_never_guessed():
    cost = CostFunction.build("T0", "sum", "C4", domain=range(1, 9), parameter=12)
    assert cost([8, 8, 8]) == 2 and cost([8, 8, 8], domain=range(1, 20)) == 1
    for values, options, message in [
        ([20, 1], {}, "pass domain="),
        ([20, 1], {"domain": range(5)}, "outside the domain"),
        ([1.5, 1], {}, "whole numbers"),
        ([[1], [1, 2]], {}, "same length"),
        ([1, 1], {"parameter": 0.5}, "parameter must be"),
        (["a"], {"domain": ["a"]}, "about numbers"),
    ]:
        with pytest.raises(sc.ModelError, match=message):
            cost(values, **options)


def test_on_uses_the_variables_domain_and_axis():
    cost = CostFunction.build("T0", "sum", "C4", domain=range(1, 9), parameter=12)
    m = sc.Model()
    x, y = m.ints((2, 3), 10, 12, name="x"), m.labels(2, [30, 10, 20], name="y")
    given = m.evaluate({"x": [[10, 11, 12], [12, 12, 12]], "y": [30, 10]})
    assert given[cost.on(x, axis=0, parameter=22)].tolist() == [0, 1, 1]
    assert given[cost.on(x, axis=None, parameter=60)] == 4
    assert given[cost.on(y, parameter=40)] == 0


def test_labels_go_by_name(tagging):
    labels = ["I", "new", "<b>"]
    rows = every_row(3, range(3))
    expected = np.maximum((rows == 2).sum(axis=1) - 1, 0).tolist()
    assert tagging.on(sc.Model().labels(3, labels)).value_under(rows).tolist() == expected
    assert tagging(np.array(labels)[rows], domain=labels).tolist() == expected
    assert tagging(np.array(labels)[rows]).tolist() == expected


def test_a_parameter_that_is_no_data_cannot_change():
    cost = sc.learn_cost(lambda v, allowed: set(v) <= set(allowed), 3, range(4), {0, 1})
    assert cost([0, 3, 2, 1], parameter={0, 1}) == 2
    with pytest.raises(sc.ModelError, match="alone"):
        cost([0, 3], parameter={2, 3})


def test_editing_by_hand():
    repeats = CostFunction.build("T1", "count")
    assert repeats.replace(aggregation="sum")([1, 1, 1]) == 3
    assert (repeats + CostFunction.build(("value_is", ">", "p"), parameter=2))([3, 3, 1]) == 3
    for wrong, message in [
        (lambda: repeats.replace(comparison="T2"), "transformation layer"),
        (lambda: repeats.replace(colour="red"), "no part"),
        (lambda: CostFunction.build(("value_is", "~", 1)), "must be one of"),
        (lambda: CostFunction.build(aggregation="sum"), "at least one transformation"),
        (lambda: CostFunction.from_genome([1] * 29), "exactly one"),
        (lambda: CostFunction.build("T10")([1]), "pass parameter="),
    ]:
        with pytest.raises(sc.ModelError, match=message):
            wrong()


def test_values_past_a_solver_are_refused():
    m = sc.Model()
    x = m.ints(3, 0, 10**9)
    with pytest.raises(ValueError, match=r"2\*\*53|too large|range|exact"):
        m.penalize(CostFunction.build(["T0", "T10", "T12"], "sum", "C5", combination="multiply").on(x, parameter=1))
        m.solve("highs")


def test_reports(tagging):
    assert str(tagging) == "max(0, count([x[i] == '<b>']) - p)"
    assert "faithful" in repr(tagging) and "n=4" in tagging.report()
    for shown in (tagging, tagging.alternatives):
        assert "&lt;b&gt;" in shown._repr_html_() and "<b>" not in shown._repr_html_()
    assert tagging.alternatives[0] is tagging and len(tagging.alternatives) > 1
    assert "ILP rows" in str(tagging.alternatives)
    assert tagging.ilp_size(40) > tagging.ilp_size()


def test_the_plot_shows_every_cell():
    matplotlib.use("Agg")
    cost = CostFunction.build("T1").checked_on(complete_space(lambda v: len(set(v)) == 3, 3, range(3)))
    assert cost.plot().axes[0].collections[0].get_offsets().tolist() == [[0, 0], [1, 1], [2, 3]]


def test_the_export_runs_without_softcfn(tagging):
    script = tagging.to_python() + "import sys\nprint(cost(['<b>', 'x', '<b>', '<b>']), 'softcfn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "2 False\n"


def test_saving_keeps_the_function_and_its_results(tagging, tmp_path):
    unfaithful = sc.learn_cost(lambda v: v[0] == "a", 3, "abc", operations="paper")
    for cost in (tagging, unfaithful, *(random_function(np.random.default_rng(seed)) for seed in range(40))):
        cost.save(tmp_path / "cost.json")
        loaded = sc.load_cost(tmp_path / "cost.json")
        assert loaded == cost and loaded.report() == cost.report() and loaded.checks == cost.checks
        assert pickle.loads(pickle.dumps(cost)) == cost


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3}, "version 3"),
        ({"format": "other"}, "not a saved cost function"),
        ({"terms": []}, "damaged"),
        ({"terms": [{}]}, "lacks the entry"),
        ({"domain": {"range": "abc"}}, "damaged"),
        (
            {
                "terms": [
                    {"transformations": [["value_is", "==", "exit()"]], "combination": "add", "aggregation": "sum"}
                ]
            },
            "must be",
        ),
    ],
)
def test_damaged_files_are_named(tagging, tmp_path, changes, message):
    (tmp_path / "cost.json").write_text(json.dumps({**tagging.to_dict(), **changes}))
    with pytest.raises(sc.ModelError, match=message):
        sc.load_cost(tmp_path / "cost.json")


def test_wide_domains_are_never_listed():
    repeats, even = CostFunction.build("T1", "count", domain=["a", "b"]), range(-4, 10**12, 2)
    assert CostFunction.build("T1", "count")([2, 10**9, 2], domain=even) == 1
    with pytest.raises(sc.ModelError, match="value 3 is outside"):
        CostFunction.build("T1", "count")([2, 3], domain=even)
    x = sc.Model().ints(3, 0, 10**9)
    assert repeats.on(x).value_under(np.array([10**9, 4, 10**9])) == 1
    with pytest.raises(sc.ModelError, match="too many to read as labels"):
        CostFunction.build(("value_is", "==", 0), domain=["a", "b"]).on(x)


def test_rows_and_domains_come_as_users_hold_them():
    torch, pandas = pytest.importorskip("torch"), pytest.importorskip("pandas")
    rows, cost = [[1, 1, 2], [3, 3, 3]], CostFunction.build("T1", "count")
    floats = torch.tensor(rows, dtype=torch.bfloat16, requires_grad=True)
    for values in (floats, list(floats), pandas.DataFrame(rows), [list(row) for row in torch.tensor(rows)]):
        assert cost(values, domain=torch.arange(4)).tolist() == [1, 2]
    space = Space.from_rows(floats, torch.tensor([0.0, 2.0], requires_grad=True), pandas.Series([3, 1, 2, 1]))
    assert (space.rows.tolist(), space.costs.tolist()) == (rows, [0, 2])
    for labels in ({"B": 1, "O": 0}, {1: "B", 0: "O"}):
        assert CostFunction.build("T1", "count", domain=labels).domain.labels == ("O", "B")


def test_a_sum_of_many_terms_loads():
    cost = sum([CostFunction.build("T1", "count")] * 69, CostFunction.build("T1", "sum"))
    assert CostFunction.from_dict(cost.to_dict()) == cost
