"""The meaning of each call on a model, on cases small enough to work out by hand."""

import itertools
import math

import numpy as np
import pytest

import softcfn as sc

SOLVERS = ["auto", "cbc", "cpsat", "highs"]
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def distances(build, lower, upper, length, measure):
    m = sc.Model()
    x = m.ints(length, lower, upper, name="x")
    m.soft(build(x), 1, measure=measure)
    return lambda *values: m.evaluate({"x": values}).objective


def test_violations_say_which_rule_where_and_what_it_paid():
    m = sc.Model()
    y, x = m.labels(4, ["N", "V"], name="tag"), m.ints((2, 2), 0, 9, name="x")
    m.maximize(y.score(np.ones((4, 2))))
    m.hard(y[0] == "N", name="start")
    m.soft(x <= 3, [2, 0.5], name="small", measure="amount")
    m.soft_prefix(y, lambda seen: (seen == "V").sum() <= 1, 0.25, name="one verb")
    m.soft_cases([(x[0, 0] == 0, 1.0), (x[1, 1] == 0, 3.0)], 2, name="cases")
    result = m.evaluate({"tag": list("VNVN"), "x": [[0, 7], [3, 4]]})
    assert [(v.name, v.index, v.d, v.paid) for v in result.violations] == [
        ("start", (), 1, math.inf),
        ("small", (0, 1), 4, 2),
        ("small", (1, 1), 1, 0.5),
        ("one verb", (2,), 1, 0.25),
        ("one verb", (3,), 1, 0.25),
        ("cases", (1,), 3, 6),
    ]
    assert (result.status, result.score, result.penalty, result.objective) == ("infeasible", 4, 9, -5)


def test_a_prefix_function_may_return_arrays_of_any_shape():
    m = sc.Model()
    x = m.ints(3, 0, 5, name="x")
    m.soft_prefix(x, lambda seen: seen[:-1] < seen[-1], 2, measure="amount")
    result = m.evaluate({"x": [4, 1, 1]})
    assert [(v.index, v.d) for v in result.violations] == [((1, 0), 4), ((2, 0), 4), ((2, 1), 1)]


@every_solver
def test_priorities_come_before_any_score(solver):
    m = sc.Model()
    b = m.bools(3)
    m.maximize(1e6 * b.sum())
    m.soft(~b[0], 1e-3, priority=2)
    m.soft(b[0] | ~b[1], 1, priority=1)
    m.soft(~b[2], 1e9, priority=-1)
    solution = m.solve(solver)
    assert solution[b].tolist() == [False, False, True]
    assert solution.by_priority == {2: 0, 1: 0, 0: 1e6, -1: -1e9}


@every_solver
def test_an_infinite_penalty_is_hard_and_a_negative_one_a_reward(solver):
    m = sc.Model()
    b = m.bools(3)
    m.maximize(b @ [1e9, 1, -1])
    m.soft(~b, [math.inf, 2, -2])
    assert m.solve(solver)[b].tolist() == [False, False, True]


@every_solver
def test_plain_truth_values_are_rules(solver):
    m = sc.Model()
    m.hard(True)
    m.soft(False, 2)
    m.soft(np.array([True, False, False]), 0.5)
    m.soft(sc.all_different([1, 2, 1]), 4)
    m.soft([], 1)
    assert m.solve(solver).objective == 7
    m.hard(np.False_)
    assert m.solve(solver).status == "infeasible"


@every_solver
def test_every_variable_gets_a_value(solver):
    m = sc.Model()
    y, x, b, none = m.labels(2, ["p", "q", "r"]), m.ints(2, [5, -9], [7, -8]), m.bools(), m.labels(0, ["p"])
    m.hard((b | ~b) & (x[0] - x[0] == 0))
    m.maximize(none.score(np.zeros((0, 1))) + none.transition_score([[1.0]]))
    solution = m.solve(solver)
    assert set(solution[y]) <= {"p", "q", "r"} and 5 <= solution[x[0]] <= 7 and -9 <= solution[x[1]] <= -8
    assert (solution.status, solution.objective, solution.bound) == ("optimal", 0, 0)


@every_solver
def test_minus_infinity_forbids_at_any_score(solver):
    m = sc.Model()
    y, b = m.labels(2, ["a", "b"], name="y"), m.bools(2, name="b")
    transitions = np.array([[-np.inf, 0], [0, 1e9]])
    m.maximize(y.score([[0, -np.inf], [1e9, 1e9]]) + y.transition_score(transitions) + b @ [-np.inf, 1])
    solution = m.solve(solver)
    assert (solution[y].tolist(), solution[b].tolist(), solution.objective) == (["a", "b"], [False, True], 1e9 + 1)
    assert m.evaluate({"y": ["b", "b"], "b": [0, 0]}).objective == -np.inf


@every_solver
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_scores_of_any_scale(solver, scale):
    rng = np.random.default_rng(0)
    emissions, transitions = rng.normal(size=(5, 3)) * scale, rng.normal(size=(3, 3)) * scale
    m = sc.Model()
    y = m.labels(5, range(3))
    m.maximize(y.score(emissions) + y.transition_score(transitions))
    m.soft((y == 0).sum() >= 4, 0.7 * scale, measure="amount")

    def value(p):
        steps = sum(transitions[pair] for pair in itertools.pairwise(p))
        return emissions[range(5), p].sum() + steps - 0.7 * scale * max(0, 4 - p.count(0))

    assert m.solve(solver)[y].tolist() == list(max(itertools.product(range(3), repeat=5), key=value))


@every_solver
def test_coefficients_are_read_as_decimals(solver):
    m = sc.Model()
    x = m.ints(3, 0, 9)
    m.hard(0.1 * x[0] + 0.2 * x[1] == 0.3)
    m.hard(x[2] / 3 + 1000.1 < 1001.1)
    m.maximize(x @ [1, 3, 1])
    assert m.solve(solver)[x].tolist() == [1, 1, 2]


@pytest.mark.parametrize("solver", ["auto", "cpsat"])
def test_wide_domains(solver):
    m = sc.Model()
    x = m.ints(3, -(10**12), 10**12)
    m.hard(sc.all_different(x) & (x >= 123_456_789_012))
    m.soft(x[0] % 1000 == 999, 5000)
    m.minimize(x.sum())
    assert m.solve(solver).objective == 3 * 123_456_789_012 + 1 + 987


@pytest.mark.parametrize("solver", ["auto", "cbc", "highs"])
def test_extremes_of_real_expressions(solver):
    m = sc.Model()
    x = m.ints(2, 0, 9)
    m.minimize(abs(math.pi * x[0] - math.e * x[1] - 1))
    best = min(abs(math.pi * p - math.e * q - 1) for p in range(10) for q in range(10))
    assert m.solve(solver).objective == pytest.approx(best)


def test_amount():
    d = distances(lambda x: ((x[0] < 2) & (2 * x[1] == 6)) | (x[0] != x[1]).implies(x[1] >= 20), 0, 9, 2, "amount")
    assert (d(1, 3), d(4, 4), d(9, 0), d(2, 3)) == (0, 0, 9, 1)
    d = distances(lambda x: (x[0] < 2) & (2 * x[1] == 6), 0, 9, 2, "amount")
    assert (d(2, 3), d(5, 0)) == (1, 10)
    d = distances(lambda x: 0.5 * x[0] < 1, 0, 9, 1, "amount")
    assert (d(1), d(2), d(4)) == (0, 0.5, 1.5)


HAMMING_CASES = [
    (sc.all_different, lambda v: len(set(v)) == 5),
    (lambda x: sc.all_different(x, ignore=[1]), lambda v: all(v.count(s) <= 1 for s in v if s != 1)),
    (sc.all_equal, lambda v: len(set(v)) == 1),
    (sc.ordered, lambda v: list(v) == sorted(v)),
    (lambda x: sc.ordered(x, strict=True), lambda v: v == (1, 2, 3, 4, 5)),
    (lambda x: x.min() >= 3, lambda v: min(v) >= 3),
    (lambda x: (x == 2).any(), lambda v: 2 in v),
    (lambda x: sc.count(x, 2) == 3, lambda v: v.count(2) == 3),
    (lambda x: (x[:3] > 2).sum() > (x[3:] != 1).sum(), lambda v: sum(s > 2 for s in v[:3]) > 2 - v[3:].count(1)),
    (lambda x: x.sum() == 9, lambda v: sum(v) == 9),
    (lambda x: sc.all_different(x + np.arange(5)), lambda v: len({s + i for i, s in enumerate(v)}) == 5),
]


@pytest.mark.parametrize(("rule", "predicate"), HAMMING_CASES)
def test_hamming(rule, predicate):
    solutions = np.array([row for row in itertools.product(range(1, 6), repeat=5) if predicate(row)])
    d = distances(rule, 1, 5, 5, "hamming")
    for row in [solutions[-1], *np.random.default_rng(0).integers(1, 6, (12, 5))]:
        assert d(*row) == (solutions != row).sum(1).min()


def test_an_expression_grades_a_broken_rule_with_at_least_one():
    m = sc.Model()
    x = m.ints(3, 0, 9, name="x")
    m.soft(x == 5, 1, measure=x - 3)
    assert [v.d for v in m.evaluate({"x": [5, 0, 9]}).violations] == [1, 6]


GLOBALS = [
    sc.all_different,
    sc.all_equal,
    sc.ordered,
    sc.one_run_per_label,
    lambda x: sc.no_overlap(x, [1, 2, 1], present=[True, x[0] > 0, True]),
    lambda x: sc.linear_sum(x, 4, coefficients=[1, 2, -1]),
    lambda x: sc.cardinality(x, {0: (1, 2), 3: 1}),
    lambda x: sc.table(x, [(0, 1, 2), (3, 3, 0)]),
    lambda x: sc.regular(x, [("s", 0, "s"), ("s", 2, "t"), ("t", 1, "s")], "s", ["s"]),
    lambda x: x[x[0] % 3] == x.max(),
]


@every_solver
@pytest.mark.parametrize("rule", GLOBALS)
def test_a_global_and_its_negation_cannot_both_hold(solver, rule):
    m = sc.Model()
    x, twin = m.ints(3, 0, 3), m.ints(3, 0, 3)
    m.hard(x == twin)
    m.hard(rule(x))
    assert m.solve(solver).status == "optimal"
    m.hard(~rule(twin))
    assert m.solve(solver).status == "infeasible"


def test_globals_along_an_axis():
    m = sc.Model()
    x = m.ints((2, 3), 0, 5, name="x")
    result = m.evaluate({"x": [[0, 2, 5], [0, 4, 4]]})
    assert result[sc.all_different(x, axis=0)].tolist() == [False, True, True]
    assert result[sc.no_overlap(x, [2, 3, 1], axis=1)].tolist() == [True, False]
    assert result[sc.no_overlap(x, [[0, 3, 1], [1, 1, 1]], axis=0)].tolist() == [True, False, True]
    assert result[sc.table_cost(x, {(0, 4, 4): 2.5}, default=1)].tolist() == [1, 2.5]
    assert result[sc.holds(lambda v, p: v.count(4) == p, x, 2, axis=1)].tolist() == [False, True]


@every_solver
def test_a_start_is_only_a_hint(solver):
    m = sc.Model()
    y, x = m.labels(3, list("abc"), name="y"), m.ints(2, 0, 5, name="x")
    m.hard(sc.all_different(y) & (x.sum() <= 7))
    m.maximize(y.score(np.eye(3)) + x @ [2, 1])
    for start in ({"y": list("aaa")}, {"y": list("cab"), "x": [0, 0]}, m.solve(solver)):
        assert m.solve(solver, start=start).objective == 15


def test_a_model_can_grow_between_solves():
    m = sc.Model()
    x = m.ints((), 0, 9)
    m.maximize(x)
    first, stricter = m.solve(), m.copy()
    stricter.hard(x <= 4)
    later = m.bools()
    assert (first[x], stricter.solve()[x], m.solve()[x]) == (9, 4, 9)
    with pytest.raises(sc.ModelError, match="declared after"):
        first[later]


def test_improving_solutions_are_reported():
    m = sc.Model()
    b, rng, seen = m.bools(25), np.random.default_rng(0), []
    m.soft((b[rng.integers(25, size=(150, 2))] == (rng.random((150, 2)) < 0.5)).any(1), rng.integers(1, 9, 150))
    best = m.solve("highs", on_solution=lambda solution: seen.append(solution.objective))
    assert seen == sorted(set(seen), reverse=True) and seen[-1] == best.objective


@pytest.mark.parametrize("solver", ["auto", "local"])
def test_solving_again_does_not_grow_the_model(solver):
    m = sc.Model()
    x = m.ints(3, 0, 5)
    m.hard(x.sum() >= 4)
    m.soft(x <= 1, 1, measure="amount")
    first, size = m.solve(solver, iterations=1000), m.tape.gate_count
    assert m.solve(solver, iterations=1000).objective == first.objective == 1
    assert m.tape.gate_count == size
    m.soft(x[0] >= 9, 2, measure="amount")
    assert m.solve(solver, iterations=1000).objective == 12


@every_solver
def test_a_huge_penalty_that_is_not_paid_blurs_nothing(solver):
    m = sc.Model()
    b = m.bools(2)
    m.soft(b[0], 1e18)
    m.soft([~b[0], b[1], ~b[1]], [1, 0.001, 0.002])
    assert m.solve(solver).objective == 1.001


@every_solver
def test_products_of_sums_with_long_coefficients(solver):
    weights, target = np.random.default_rng(0).normal(size=(2, 3))

    def cost(x, b):
        return ((x - target * 3) ** 2).sum() + b * (x @ weights) + (x @ weights - math.pi) ** 2

    m = sc.Model()
    m.minimize(cost(m.ints(3, -2, 2), m.bools()))
    best = min(cost(np.array(row), b) for row in itertools.product(range(-2, 3), repeat=3) for b in (0, 1))
    assert m.solve(solver).objective == pytest.approx(best)


def test_single_precision_coefficients_are_read_as_decimals():
    m = sc.Model()
    x = m.ints(2, 0, 9)
    m.hard(np.array([0.1, 0.3], np.float32) @ x <= np.float32(0.7))
    m.maximize(x.sum())
    assert m.solve().objective == 7


def test_lists_generators_and_object_arrays():
    m = sc.Model()
    cells = np.array([[m.bools() for _ in range(3)] for _ in range(2)], dtype=object)
    m.hard(sc.any(cell for cell in cells[0]) & sc.all([]) & ~sc.any([]))
    m.hard(sc.sum(cells, axis=0) <= 1)
    m.maximize(np.dot(sc.stack(cells[1]), [1, 2, 3]) + sc.sum([]))
    assert m.solve()[cells].tolist() == [[True, False, False], [False, True, True]]


def test_a_model_stays_right_after_ctrl_c_in_an_operation(monkeypatch):
    def interrupted():
        raise KeyboardInterrupt

    m = sc.Model()
    x = m.ints(3, 0, 5, name="x")
    m.maximize((x * [1, 2, 3]).sum())
    m.solve()  # from now on, operations are written by a kernel
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("softcfn.gates.tape._pair_writer", interrupted)
        x + 1
    m.hard(x + x[::-1] <= 4)
    assert m.solve()["x"].tolist() == [0, 2, 4]
