"""Learning from complete and sampled spaces, in the paper's space and the full one."""

import random
import warnings
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, groupby, pairwise

import numpy as np
import pytest

import softcfn as sc
from softcfn.icn import ALL, PAPER, CostFunction, Space, complete_space, transformation
from softcfn.icn.sampling import latin_hypercube, nearest, sampled_space
from softcfn.icn.spaces import Concept, Instance


def all_different(v):
    return len(set(v)) == len(v)


def ordered(v):
    return v == sorted(v)


def no_overlap(v, p):
    return all(abs(a - b) >= p for a, b in combinations(v, 2))


def one_run(v):
    return len(list(groupby(v))) == len(set(v))


TABLE_1 = [
    (all_different, 4, 5, None, 0),
    (ordered, 4, 5, None, 50),
    (lambda v, p: sum(v) == p, 3, 8, 12, 7),
    (no_overlap, 3, 8, 2, 60),
    (lambda v, p: min(v) >= p, 4, 5, 3, 0),
]


@pytest.mark.parametrize("method", ["exact", "genetic"])
@pytest.mark.parametrize(("predicate", "n", "d", "p", "total"), TABLE_1)
def test_the_paper_space_gives_table_1(predicate, n, d, p, total, method):
    space = complete_space(predicate, n, range(1, d + 1), p)
    runs = (sc.learn_cost(space=space, operations="paper", method=method, seed=seed) for seed in range(4))
    assert total in (cost.checks[0].total_error for cost in runs if cost.genome)


@pytest.mark.parametrize("seed", range(4))
def test_exact_search_matches_trying_every_genome(seed):
    rng = np.random.default_rng(seed)
    kept = sorted({0, 11, *rng.choice(18, 4).tolist()})
    low = -2 * (seed % 2)
    rows, costs = rng.integers(low, low + 5, (25, 3)), np.append([0, 1], rng.integers(0, 5, 23))
    operations = PAPER.without(*(f"T{i}" for i in range(18) if i not in kept))
    cost = sc.learn_cost(space=Space.from_rows(rows, costs, range(low, low + 5), 2), operations=operations)

    def loss(function):
        error = np.abs(function(rows, domain=range(low, low + 5), parameter=2) - costs).sum()
        return error + sum(function.genome[:18]) / len(kept)

    functions = [
        CostFunction.build([f"T{i}" for i in subset], aggregation, f"C{c}", combination=combination)
        for size in range(1, len(kept) + 1)
        for subset in combinations(kept, size)
        for combination in ("add", "multiply")
        for aggregation in ("count", "sum")
        for c in range(9)
        if 1 <= c <= 4 or set(subset) & {7, 8, 9, 10, 11, 17}
    ]
    assert loss(cost) == pytest.approx(min(map(loss, functions)))


def test_an_unfaithful_function_comes_with_a_true_counterexample():
    cost = sc.learn_cost(no_overlap, 3, range(1, 9), 2, operations="paper")
    example = cost.counterexample
    assert cost.faithful is False
    assert no_overlap(example.values, example.parameter) == example.is_solution
    assert (cost(example.values, domain=example.domain, parameter=example.parameter) == 0) != example.is_solution


@pytest.mark.parametrize(
    ("predicate", "domain", "p", "test_domain", "test_p", "error"),
    [
        (ordered, range(1, 6), None, range(-2, 3), None, 0),
        (lambda v, p: v.sum() <= p, range(5), 6, range(3, 8), 27, 0),
        (lambda v, p: max(v) == p, range(1, 6), 3, range(5), 2, 0),
        (lambda v: v.count(2) <= 1, range(4), None, range(5), None, 0),
        (lambda v: 2 not in v or 1 in v[: v.index(2)], range(1, 5), None, range(1, 6), None, 0),
        (lambda v: all(b != "I" or a != "O" for a, b in pairwise(["O", *v])), "OBI", None, "IOB", None, 0),
        (lambda v, p: v.count(p) == 1, "abcd", "b", "dcbae", "e", 0),
        (one_run, "abcd", None, "vwxyz", None, 0.05),
    ],
)
def test_functions_stay_faithful_elsewhere(predicate, domain, p, test_domain, test_p, error):
    cost = sc.learn_cost(predicate, 4, domain, p)
    tested = cost.checked_on(complete_space(predicate, 6, test_domain, test_p))
    assert cost.faithful and tested.faithful
    assert tested.error <= error


def test_a_label_parameter_is_never_read_as_a_number():
    cost = sc.learn_cost(lambda v, p: v.count(p) <= 1, 3, "abc", "b", operations="paper")
    assert not any(step.uses_parameter for step in cost.network.steps())


def test_the_genetic_method_searches_the_full_space():
    cost = sc.learn_cost(one_run, 4, range(4), method="genetic")
    assert cost.faithful and "genetic" in cost.search


def test_a_predicate_for_one_size_is_learned_there():
    def balanced(v):
        a, b, c, d = v
        return a + b == c + d

    cost = sc.learn_cost(balanced, 4, range(1, 6))
    assert cost.faithful and cost.error == 0
    assert {check.n for check in cost.checks} == {4}


def test_a_predicate_that_no_function_fits_says_so():
    cost = sc.learn_cost(lambda v: hash(tuple(v.tolist())) % 5 == 0, 4, range(4), validate=False)
    assert cost.faithful is False and "not faithful" in repr(cost)


def test_sampled_spaces_give_exact_functions():
    cost = sc.learn_cost(ordered, 6, range(1, 7), samples=100)
    assert not cost.checks[0].exact_labels
    assert cost.checked_on(complete_space(ordered, 7, range(4))).error == 0


def test_solutions_too_rare_to_sample_are_found():
    def rule(v, p):
        return sum(v) == p and all(a != b for a, b in pairwise(v))

    cost = sc.learn_cost(rule, 14, range(1, 10), 23, samples=15)
    assert cost([1, 2] * 6 + [1, 4]) == 0 < cost([1, 2] * 6 + [4, 4])


def test_loose_labels_on_long_rows_do_not_outweigh_exact_ones():
    assert sc.learn_cost(all_different, 50, range(50), samples=10).formula == "count(#(j > i: x[j] == x[i]))"


def test_refined_labels_bound_the_true_costs_closely():
    instance = Instance.of(6, range(6))
    truth = complete_space(all_different, 6, range(6)).costs.reshape((6,) * 6)

    space = sampled_space(Concept(all_different, instance), 30, np.random.default_rng(0))
    true = truth[tuple(space.rows.T)]
    rough = (space.rows != nearest(space.rows, space.rows[space.costs == 0])).sum(axis=1)
    assert (true <= space.costs).all() and (space.costs <= rough).all()
    assert (space.costs - true).mean() < 0.02 < 0.2 < (rough - true).mean()


def test_a_latin_hypercube_uses_every_value_equally():
    rows = latin_hypercube(Instance.of(3, [2, 5, 9]), 12, np.random.default_rng(0))
    assert (np.repeat([2, 5, 9], 4) == np.sort(rows, axis=0).T).all()


def test_a_seed_fixes_the_result_and_leaves_global_state_alone():
    def learn(seed):
        return sc.learn_cost(all_different, 4, range(5), operations="paper", method="genetic", seed=seed).report()

    before = random.getstate(), np.random.get_state()[1].tolist()
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(learn, [1, 2, 1])) == [learn(1), learn(2), learn(1)]
    assert learn(1) != learn(2)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before


@transformation("[x[i] is a square]")
def square(x, s):
    return (x[..., None] == np.arange(10) ** 2).any(axis=-1)


@pytest.mark.parametrize("base", [ALL, PAPER])
def test_users_add_and_remove_operations(base, tmp_path):
    operations = base.adding(square).without("T0")
    cost = sc.learn_cost(lambda v: not any(a**0.5 % 1 == 0 for a in v), 3, range(1, 11), operations=operations)
    assert "square" in cost.formula and cost([16, 3, 25, 7]) == 2
    module = {}
    exec(cost.to_python("squares"), module)
    assert module["squares"]([16, 3, 25, 7]) == 2
    cost.save(tmp_path / "cost.json")
    assert sc.load_cost(tmp_path / "cost.json", operations=operations) == cost
    with pytest.raises(sc.ModelError, match="unknown operation 'square'"):
        sc.load_cost(tmp_path / "cost.json")


def test_progress_shows_on_request_only(capsys):
    sc.learn_cost(all_different, 3, range(3), operations="paper", progress=False)
    assert capsys.readouterr() == ("", "")
    sc.learn_cost(all_different, 3, range(3), operations="paper", progress=True)
    assert "searching" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"domain": []}, "domain is empty"),
        ({"domain": 5}, "must list the values"),
        ({"domain": range(3)}, "no solution"),
        ({"predicate": lambda v: True}, "no non-solution"),
        ({"predicate": lambda v: False, "n": 12}, "no solution"),
        ({"predicate": 3}, "must be a function"),
        ({"n": 0}, "n must be"),
        ({"n": 10**9}, "n must be"),
        ({"domain": range(10**12)}, "too large"),
        ({"method": "best"}, "method must be"),
        ({"operations": "some"}, "operations must be"),
        ({"samples": 0}, "samples must be"),
        ({"operations": ALL.adding(transformation(name="flat")(lambda x, s: x.sum()))}, "'flat' must turn"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(sc.ModelError, match=message):
        sc.learn_cost(**{"predicate": all_different, "n": 4, "domain": range(5), **changes})


def test_bad_spaces_and_predicates_are_named():
    with pytest.raises(sc.ModelError, match="too large to enumerate"):
        complete_space(all_different, 30, range(30))
    with pytest.raises(sc.ModelError, match="one cost per row"):
        Space.from_rows([[1, 2]], [0, 1], range(3))
    with pytest.raises(sc.ModelError, match="whole numbers"):
        Space.from_rows([[1, 2], [1, 1]], [0, np.nan], range(3))
    with pytest.raises(TypeError, match="one truth value"):
        sc.learn_cost(lambda v: None, 3, range(3))
    with pytest.raises(ZeroDivisionError):
        sc.learn_cost(lambda v: 1 // int(v[0]) > 0, 3, range(3))


def test_learning_leaves_the_warning_filters_of_other_threads_alone():
    before, seen = list(warnings.filters), []

    def predicate(v):
        seen.append(warnings.filters == before)
        return v[0] / v[1] < 2

    assert sc.learn_cost(predicate, 2, range(1, 5)).validation_error is not None
    assert all(seen)


def test_options_as_users_spell_them():
    def learned(**options):
        return sc.learn_cost(lambda v: v.min() > 0, 3, range(3), operations="paper", method="genetic", **options)

    other = complete_space(lambda v: v.min() > 0, 5, range(2))
    assert learned(seed=np.int64(3), validate=False) == learned(seed=3, validate=False)
    assert [check.rows for check in learned(validate=other).checks] == [27, 32]
    assert [check.rows for check in learned(validate=iter([other])).checks] == [27, 32]
    for option in ({"seed": -1}, {"samples": 2.5}):
        with pytest.raises(sc.ModelError, match=f"{next(iter(option))} must be a whole number"):
            learned(**option)
