"""Parameters that are data: the operations on them, learning with them, and keeping the result."""

import json
import pickle
from itertools import pairwise

import numpy as np
import pytest

import softcfn as sc
from softcfn.icn import CostFunction, complete_space
from softcfn.icn.primitives import MAX_THRESHOLDS
from softcfn.icn.sampling import damaged_space
from softcfn.icn.spaces import Concept, Instance
from tests.icn.networks import DATA_STEPS, every_row, function_around, pick, random_data
from tests.local.test_incremental import check_walk


def exported(cost):
    module = {}
    exec(cost.to_python(), module)
    return module["cost"]


@pytest.mark.parametrize("name", DATA_STEPS)
def test_numpy_expression_and_export_agree(name):
    rng = np.random.default_rng(0)
    for n, d in [(1, 3), (2, 1), (4, 2), (4, 5), (5, 4), (6, 3)]:
        cost, domain = function_around(pick(rng, DATA_STEPS[name])), range(1, d + 1)
        data, rows = random_data(rng, n, domain), rng.choice(domain, (30, n))
        expected = cost(rows, domain=domain, parameter=data).tolist()
        x = sc.Model().ints(n, 1, d)
        assert np.broadcast_to(cost.on(x, parameter=data).value_under(rows), 30).tolist() == expected, (cost, data)
        assert exported(cost)(rows[:6], domain, data).tolist() == expected[:6], (cost, data)


@pytest.mark.parametrize("name", DATA_STEPS)
def test_values_hold_inside_the_ilp_and_local_search(name):
    rng, domain = np.random.default_rng(1), range(1, 5)
    cost, data, scores = (
        function_around(pick(rng, DATA_STEPS[name])),
        random_data(rng, 4, domain),
        rng.integers(-3, 4, 4),
    )
    m = sc.Model()
    x = m.ints(4, 1, 4)
    m.minimize(x @ scores)
    m.penalize(cost.on(x, parameter=data), 1.5)
    rows = every_row(4, domain)
    assert m.solve("highs").objective == (rows @ scores + 1.5 * cost(rows, domain=domain, parameter=data)).min(), cost
    check_walk(m, 0)


WEIGHTS = np.array([2, -1, 1, 2, 1])


@pytest.mark.parametrize(
    ("transformation", "aggregation", "predicate"),
    [
        (("with_datum", "*", "p[i]"), ("changes_to_total", "at most", 6), lambda v, p: v @ p <= 6),
        (("deviation", "p[i]"), ("changes_to_total", "at least", 13), lambda v, p: abs(v - p).sum() >= 13),
        ("T0", ("changes_to_groups", "p[i]", "at most", 2), lambda v, p: max(v[p == g].sum() for g in p) <= 2),
        (None, ("off_lagged_chain", "falls", "p[i+1]"), lambda v, p: (v[:-1] - v[1:] >= p[1:]).all()),
        (None, ("off_shifted_chain", "never falls", "+", "p[i]"), lambda v, p: (np.diff(v + p) >= 0).all()),
        (None, ("changes_to_steps", "x[i+1] + x[i]", ">=", "p[i]"), lambda v, p: (v[1:] + v[:-1] >= p[:-1]).all()),
        (None, ("off_group_values", "each group has one value", "p[i]"), lambda v, p: v[2] == v[4] and v[0] == v[3]),
    ],
)
def test_counts_of_changes_are_hamming_costs(transformation, aggregation, predicate):
    space = complete_space(predicate, 5, range(6), WEIGHTS)
    assert CostFunction.build(transformation, aggregation).checked_on(space).error == 0


def test_large_weights_give_a_close_lower_bound_of_bounded_size():
    rng = np.random.default_rng(0)
    weights, rows = rng.integers(1, 1000, 200), rng.integers(0, 2, (50, 200))
    room = int(weights.sum()) // 3
    cost = CostFunction.build(("with_datum", "*", "p[0][i]"), ("changes_to_total", "at most", "p[1]"))
    kept = np.sort(rows * weights, axis=1).cumsum(axis=1) <= room
    true, found = (~kept).sum(axis=1), cost(rows, domain=range(2), parameter=(weights, room))
    assert true.mean() > 10 and (found <= true).all() and (found >= true - 1).all()
    assert cost.ilp_size(domain=range(2), parameter=(weights, room))[0] < 200 * (MAX_THRESHOLDS + 2)


def fits(v, p):
    return v @ p[0] <= p[1]


@pytest.fixture(scope="module")
def knapsack():
    return sc.learn_cost(fits, n=4, domain=range(1, 6), parameter=(np.array([3, 1, 4, 2]), 25))


def test_a_function_applies_to_other_lengths_and_data(knapsack):
    weights, room = np.array([2, 1, 3, 3, 1, 2]), 27
    assert knapsack.checked_on(complete_space(fits, 6, range(5), (weights, room))).error == 0
    assert len({check.space for check in knapsack.checks}) > 10 and knapsack.faithful

    m = sc.Model()
    x = m.ints(6, 0, 4)
    m.maximize(x.sum())
    m.soft(x @ weights <= room, 2.0, measure=knapsack.on(x, parameter=(weights, room)))
    rows = every_row(6, range(5))
    best = rows.sum(axis=1) - 2.0 * knapsack(rows, domain=range(5), parameter=(weights, room))
    assert m.solve().objective == best.max()
    assert any("total_excess" in str(other.to_dict()) for other in knapsack.alternatives)


@pytest.mark.parametrize(
    ("predicate", "domain", "data", "test_domain", "test_data", "error"),
    [
        # An array as long as both the row and the domain, in each of its roles.
        (
            lambda v, p: all(a != b for a, b in zip(v, p, strict=False)),
            range(4),
            [1, 0, 3, 1],
            range(3),
            [0, 1, 2] * 2,
            0,
        ),
        (
            lambda v, p: all((v == k).sum() <= most for k, most in enumerate(p)),
            range(4),
            [1, 2, 1, 2],
            range(3),
            [3, 1, 3],
            0,
        ),
        (lambda v, p: not set(v) & set(p), range(7), [1, 0, 3, 5], range(4), [2], 0),
        (
            lambda v, p: (np.bincount(v, p["size"], len(p["room"])) <= p["room"]).all(),
            range(4),
            {"size": np.array([2, 3, 1, 2]), "room": np.array([3, 4, 2, 3])},
            range(3),
            {"room": np.array([9, 7, 8]), "size": np.array([2, 3, 1, 2, 4, 3])},
            0.05,
        ),
        (
            lambda v, p: (v >= p[0]).all() and (v + p[1] <= p[2]).all(),
            range(6),
            (np.zeros(4, int), np.array([1, 2, 1, 2]), np.array([4, 5, 3, 6])),  # no release date matters here
            range(5),
            (np.array([0, 1, 2, 0, 1, 2]), np.array([1, 2, 1, 2, 1, 1]), np.array([2, 4, 5, 4, 3, 4])),
            0,
        ),
        (
            lambda v, p: (v != p[0]).sum() <= p[1],
            "abc",
            (np.array(list("abca")), 1),
            "cba",
            (np.array(list("ccbaab")), 2),
            0,
        ),
        (
            lambda v, p: p[0][v].sum() <= p[1],
            [False, True],
            (np.array([3, 1, 4, 2]), 5),
            [False, True],
            (np.arange(6), 7),
            0,
        ),
    ],
)
def test_the_roles_of_the_data_are_found(predicate, domain, data, test_domain, test_data, error):
    cost = sc.learn_cost(predicate, 4, domain, data)
    space = complete_space(predicate, 6, test_domain, test_data)
    tested = cost.checked_on(space)
    assert cost.faithful and tested.faithful and tested.error <= error, cost
    rows = space.instance.domain.values_of(space.rows[::97])
    assert (exported(cost)(rows, test_domain, test_data) == cost(rows, domain=test_domain, parameter=test_data)).all()


def test_real_sizes_are_learned_on_small_instances():
    sizes = np.random.default_rng(0).integers(20, 100, 60)
    cost = sc.learn_cost(lambda v, p: np.bincount(v, p[0]).max() <= p[1], 60, range(30), (sizes, 150))
    assert cost.faithful and cost.checks[0].n == 4
    rows = np.random.default_rng(1).integers(0, 30, (20, 60))
    removals = [sum((np.sort(sizes[row == k]).cumsum() > 150).sum() for k in range(30)) for row in rows]
    assert min(removals) > 5 and np.abs(cost(rows) - removals).max() <= 1


@pytest.mark.parametrize(
    ("predicate", "data"),
    [
        (lambda v, p: all(sum(v[i : i + p[1]]) <= p[0] for i in range(len(v) - p[1] + 1)), (3, 5)),
        (lambda v: all(sum(v[i : i + 5]) <= 3 for i in range(len(v) - 4)), None),
    ],
)
def test_the_grade_of_a_window_rule_grows_with_the_damage(predicate, data):
    cost = sc.learn_cost(predicate, 5, range(2), data)
    assert [cost([1, 1, 1, 1, 0, 0, 0, 0] * k) for k in (1, 5, 25)] == [1, 5, 25]


def test_a_list_that_is_no_data_still_gets_a_function_of_its_own():
    cost = sc.learn_cost(lambda v, p: not set(pairwise(v)) & set(p), 4, range(4), [(0, 1), (2, 2), (3, 0), (1, 3)])
    assert cost.faithful and cost([0, 1, 0, 0, 2, 2]) == 2
    with pytest.raises(sc.ModelError, match="alone"):
        cost([0, 1], parameter=[(0, 2)])


def test_saving_keeps_the_data(knapsack, tmp_path):
    named = CostFunction.build(("versus_datum", ">", "p['a b'][i]"), parameter={"a b": np.array([1, 2]), 3: 4})
    for cost, row in ((knapsack, [5, 5, 5, 1]), (named, [2, 2])):
        cost.save(tmp_path / "cost.json")
        loaded = sc.load_cost(tmp_path / "cost.json")
        assert json.loads((tmp_path / "cost.json").read_text())["version"] == 2
        assert loaded == cost == pickle.loads(pickle.dumps(cost)) and loaded.checks == cost.checks
        assert loaded(row) == cost(row) == exported(loaded)(row) > 0
    assert CostFunction.build("T10", parameter=2).to_dict()["version"] == 1


def test_a_name_in_a_file_stays_text():
    cost = CostFunction.build(("datum", "p['a'] + print('ran') + p['b'][i]"))
    with pytest.raises(sc.ModelError, match="names no part"):
        cost.to_python()


def test_later_changes_to_the_arrays_do_not_reach_the_function():
    limits = np.array([2, 1, 3, 2])
    cost = sc.learn_cost(lambda v, p: (v <= p).all(), 4, range(5), limits)
    limits[:] = 4
    assert cost([3, 3, 3, 3]) == 3


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "an entry for each of 3 positions, but has 4"),
        (([1, 2], 5), "an entry for each of 3 positions, but has 2"),
        (([1, 2.5, 3], 5), r"p\[0\] must hold whole numbers.*2\.5"),
        (([1, 2, np.inf], 5), "must hold whole numbers"),
        (([1, 2, 3], [5]), r"p\[1\] to be a single value"),
        ({"weights": [1, 2, 3]}, r"uses p\[0\], which the parameter lacks"),
        (7, "must be an array, or a tuple or dict"),
    ],
)
def test_bad_data_are_named(knapsack, data, message):
    with pytest.raises(sc.ModelError, match=message):
        knapsack.on(sc.Model().ints(3, 1, 5), parameter=data)


def test_an_array_per_value_must_cover_the_values():
    prices = CostFunction.build(("looked_up", ("p", 1)), parameter=[5, 6, 7])
    assert prices([1, 3, 3]) == 19
    for use in (lambda: prices([0, 1]), lambda: prices.on(sc.Model().ints(2, 1, 4))):
        with pytest.raises(sc.ModelError, match="entries for the values 1 to 3"):
            use()


def test_only_long_rows_tell_the_worst_window_from_all_windows():
    def spread_out(v):
        return all(sum(v[i : i + 5]) <= 3 for i in range(len(v) - 4))

    short = [complete_space(spread_out, n, range(2)) for n in (5, 6)]
    long = damaged_space(Concept(spread_out, Instance.of(24, range(2))), np.random.default_rng(0))
    row = [1, 1, 1, 1, 0, 0, 0, 0] * 10
    assert sc.learn_cost(space=short[0], validate=short[1:])(row) == 1
    assert sc.learn_cost(space=short[0], validate=[*short[1:], long])(row) == 10


def test_the_papers_operations_hold_for_the_given_data_alone():
    cost = sc.learn_cost(lambda v, p: set(v) == {p[0]}, 3, range(3), (0, 7), operations="paper")
    assert cost.faithful and cost([0, 2, 1, 0], parameter=(0, 7)) == 2
    with pytest.raises(sc.ModelError, match="alone"):
        cost([0, 2], parameter=(1, 7))
