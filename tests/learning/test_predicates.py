"""Predicates with data reach the learner, and what is learned replaces them without deciding anything."""

import dataclasses
import functools

import numpy as np
import pytest

import softcfn as sc
from examples import python_predicates as problems
from softcfn.gates.kinds import CALL
from softcfn.icn import CostFunction
from softcfn.icn.spaces import Concept, Instance
from softcfn.learning import fitting, guided_search, measure, sizes
from softcfn.learning.held_data import opened

WEIGHTS, ROOM = np.random.default_rng(0).integers(1, 30, 24), 150
RECORD = dataclasses.make_dataclass("Items", ["weights", "unused"], frozen=True)(WEIGHTS, 7)
SETTINGS = {"room": ROOM, "other": 3}


def distinct(v):
    return len(set(v)) == len(v)


def fits(v, weights, room):
    return v @ weights <= room


def fit_of(rule):
    return measure.fit_of_predicate(rule.options["predicate"], rule.operands, rule.options["parameter"])


def verdicts(predicate, data):
    return Concept(predicate, Instance.of(3, range(2), data)).holds(np.array([[1, 1, 0], [1, 0, 1]])).tolist()


def pretend(monkeypatch, cost, *, is_faithful):
    """Make this the function that is learned for any predicate."""

    def fitted(concept, *_):
        none = np.zeros((0, concept.instance.n), int)
        return fitting.Fit(concept.instance, none, (cost,), cost, cost, is_faithful=is_faithful)

    monkeypatch.setattr(measure, "fitted_predicate", fitted)


@pytest.mark.parametrize("kind", ["hard", "soft"])
@pytest.mark.parametrize("name", ["tour", "project"])
def test_a_predicate_that_states_a_global_rule_gets_its_optimum(name, kind):
    given = problems.simulated(name, 12)
    m, rules = problems.BUILDERS[name](*given)
    reference = m.copy()
    for rule in rules:
        m.hard(rule, measure="learn") if kind == "hard" else m.soft(rule, 10_000, measure="learn")
        assert fit_of(rule).native is not None
        reference.hard(sc.circuit(m["x"]) if name == "tour" else sc.cumulative(m["x"], *rule.options["parameter"]))
    solution = m.solve("local", iterations=3_000, threads=1)
    assert solution.objective == reference.solve().objective
    assert solution.status == "feasible" and "learned rules" in solution.route


def test_only_the_rule_itself_is_taken_for_a_global_rule():
    lengths, demands, capacities, _ = problems.simulated("project", 12)
    m = sc.Model()
    successors, starts = m.ints(12, 0, 11), m.ints(12, 0, 60)

    def native(predicate, x):
        return fit_of(sc.holds(predicate, x)).native

    def all_resources(v):
        return all(problems.fits_resource(v, (lengths, *each)) for each in zip(demands, capacities, strict=True))

    rows = np.random.default_rng(0).integers(0, 12, (500, 24)) * np.repeat([1, 3], 12)
    claims = native(all_resources, starts)(starts).value_under(rows)
    assert claims.tolist() == [all_resources(row[12:]) for row in rows] and 0 < claims.mean() < 1
    assert native(lambda v: problems.fits_resource(v, (lengths + 1, demands[0], capacities[0])), starts) is None
    assert native(lambda v: distinct(v) and (v != np.arange(len(v))).all(), successors) is None


@pytest.mark.parametrize(
    "predicate",
    [
        lambda v: v @ WEIGHTS <= ROOM,
        lambda v, weights=WEIGHTS, *, room=ROOM: v @ weights <= room,
        (lambda weights, room, n: lambda v: sum(v[i] * weights[i] for i in range(n)) <= room)(list(WEIGHTS), ROOM, 24),
        lambda v: v @ RECORD.weights <= SETTINGS["room"],
        functools.partial(fits, weights=WEIGHTS, room=ROOM),
    ],
)
def test_held_data_can_be_exchanged(predicate):
    function, data = opened(predicate, Instance.of(24, range(2)))
    other = {name: np.array([5, 6, 7]) if np.ndim(value) else 11 for name, value in data.items()}
    assert len(data) == 2 and verdicts(function, other) == [True, False]
    assert predicate(np.arange(24) < 3) and not predicate(np.ones(24, int))


def test_a_fixed_length_in_a_closure_is_learned_past():
    n, m = 50, sc.Model()
    m.soft(sc.holds(lambda v: len(set(v)) == n, m.ints(n, 0, 59, name="x")), measure="learn")
    assert m.evaluate({"x": np.arange(n) // 2}).objective == 25


@pytest.mark.parametrize("n", [50, 400])
def test_a_predicate_for_one_long_length_is_not_learned_at_length(n):
    calls = [0]

    def predicate(v):
        calls[0] += 1
        return v.reshape(5, -1)[0, 0] + v[49] == 7

    m = sc.Model()
    m.soft(sc.holds(predicate, m.ints(n, 0, 9, name="x")), measure="learn")
    assert calls[0] < 1_000 and m.evaluate({"x": [0] * n}).objective == 1
    assert m.solve("local", iterations=1_000).status == "optimal"


def test_changed_data_are_learned_again():
    most = np.array(3)

    def predicate(v):
        return v.sum() <= most

    for limit in (3, 30):
        most[()] = limit
        m = sc.Model()
        x = m.ints(12, 0, 11)
        m.maximize(x.sum())
        m.hard(sc.holds(predicate, x))
        assert m.solve("highs").objective == limit


def test_a_faithful_function_spares_the_search_its_calls():
    calls = []

    def predicate(v):
        calls.append(None)
        return distinct(v)

    m = sc.Model()
    m.hard(sc.holds(predicate, m.ints(40, 0, 40, name="x")), measure="learn")
    m.with_learned_guides()
    calls.clear()
    solution = m.solve("local", iterations=5_000)
    assert solution.status == "optimal" and len(calls) < 20 and distinct(solution["x"])


@pytest.mark.parametrize("kind", ["hard", "soft"])
@pytest.mark.parametrize(("claimed", "is_faithful"), [(5, True), (60, True), (5, False), (60, False)])
def test_a_wrong_function_neither_spoils_nor_proves_an_answer(monkeypatch, kind, claimed, is_faithful):
    pretend(monkeypatch, CostFunction.build("T0", "sum", ("above", claimed, "1")), is_faithful=is_faithful)
    m = sc.Model()
    x = m.ints(10, 0, 9)
    m.maximize(x.sum())
    rule = sc.holds(lambda v: v.sum() <= 30, x)
    m.hard(rule, measure="learn") if kind == "hard" else m.soft(rule, 100, measure="learn")
    for solver in ("local", "highs"):
        solution = m.solve(solver, iterations=1_000, threads=1)
        assert (solution.objective, solution.status) == (30, "feasible") and solution.bound > 30


def test_the_trials_choose_the_bare_predicate_over_a_misleading_guide(monkeypatch):
    turns, turn = [], guided_search._Contest.turn
    monkeypatch.setattr(guided_search._Contest, "turn", lambda *a, **k: turns.append(a[1]) or turn(*a, **k))
    pretend(monkeypatch, CostFunction.build("T0", "sum", ("above", 5, "1")), is_faithful=True)
    m = sc.Model()
    x = m.ints(10, 0, 9)
    m.maximize(x.sum())
    m.hard(sc.holds(lambda v: v.sum() <= 30, x), measure="learn")
    assert m.solve("local", iterations=1_000, threads=1).route == "local search"
    _, graded, bare, winner = turns
    assert winner is bare and [CALL in each.network.circuit.gates["op"] for each in (graded, bare)] == [False, True]


def test_a_cubic_function_is_too_large_for_long_rows():
    cubic, linear = CostFunction.build(("short_cycle", 0), "count"), CostFunction.build("T0", "sum")
    assert list(sizes.affordable([cubic, linear], Instance.of(8, range(8)))) == [cubic, linear]
    assert list(sizes.affordable([cubic, linear], Instance.of(200, range(200)))) == [linear]
    assert list(sizes.by_size([cubic, linear], Instance.of(8, range(8))))[2:] == [linear, cubic]


def test_listed_and_joined_predicates_are_graded_one_by_one():
    m = sc.Model()
    x = m.ints((2, 50), 0, 59, name="x")
    m.soft([sc.holds(distinct, row) for row in x], measure="learn")
    m.soft(sc.holds(distinct, x, axis=1).all(), 100, measure="learn")
    assert m.evaluate({"x": [np.arange(50) // 2, np.arange(50) // 5]}).objective == 101 * (25 + 40)


def test_other_rules_keep_their_guides_and_the_model_gains_nothing():
    m = sc.Model()
    x, y = m.ints(12, 0, 11), m.labels(30, ["a", "b"])
    m.hard(sc.regular(y, {(0, "a"): 1, (1, "a"): 2, (2, "b"): 0}, 0, [0]))
    m.hard(sc.holds(distinct, x), measure="learn")
    m.hard(x[0] > x[1], measure=x[1] - x[0] + ~sc.holds(distinct, x))
    assert m.solve("local", iterations=2_000).feasible
    size = m.tape.gate_count
    assert m.solve("local", iterations=2_000).feasible and m.tape.gate_count == size


def test_the_example_prints_both_results(capsys):
    problems.main(["tour", "--size", "12", "--time-limit", "0.2"])
    assert capsys.readouterr().out.count("measure=") == 2


@pytest.mark.parametrize("as_parameter", [False, True])
def test_a_number_picks_its_line_of_a_held_table(as_parameter):
    table, rooms = np.stack([WEIGHTS, 2 * WEIGHTS, 3 * WEIGHTS], axis=1), [70.0, 80.0, 90.0]

    def predicate(v, line=1):
        return v @ table[:, line] <= rooms[line]

    function, data = opened(predicate, Instance.of(24, range(2), 2 if as_parameter else None))
    assert data["rooms"] == 80 + 10 * as_parameter and (data["table"] == (2 + as_parameter) * WEIGHTS).all()
    other = {"table": np.array([5, 6, 7]), "rooms": 11}
    assert verdicts(function, other) == [True, False]


@pytest.mark.parametrize("name", ["cars", "knapsack", "bins"])
def test_a_predicate_with_data_is_learned_once_per_model(monkeypatch, name):
    calls = []
    monkeypatch.setattr(fitting, "learn_cost", lambda **k: calls.append(k) or sc.learn_cost(**k))
    measure.forget()
    m, rules = problems.BUILDERS[name](*problems.simulated(name, 48))
    for rule in rules:
        m.hard(rule, measure="learn")
    solution = m.solve("local", iterations=5_000, threads=1)
    assert solution.feasible and "learned rules" in solution.route
    assert len(calls) == 1 and all(fit_of(rule).is_faithful for rule in rules)


def test_the_light_form_of_a_window_rule_counts_every_window():
    x = sc.Model().ints(60, 0, 5)
    fit = fit_of(sc.holds(problems.is_spaced_out, x, (np.arange(6) < 2, 1, 3)))
    assert fit.light([0] * 60, domain=range(6), parameter=fit.instance.parameter) == 2 * 58


def test_a_model_gives_up_on_code_that_it_cannot_learn(monkeypatch):
    calls = []
    monkeypatch.setattr(fitting, "_from_smaller", lambda concept: calls.append(concept) or ())
    m = sc.Model()
    x = m.ints(50, 0, 9)
    for salt in range(100, 110):
        m.soft(sc.holds(lambda v, p: hash((p, *v.tolist())) % 3 == 0, x, salt), measure="learn")
    assert len(calls) == 2


def at_most_nine(v):
    return v.sum() <= 9


def scattered(v):
    return v @ np.arange(len(v)) ** 2 % 7 < 3


@pytest.mark.parametrize("predicate", [at_most_nine, scattered])
def test_learned_measures_against_brute_force(predicate):
    rows = np.indices([4] * 7).reshape(7, -1).T
    truths, statuses = np.array([predicate(row) for row in rows]), set()
    for seed, penalty in enumerate([np.inf, 0.5, -1, 20, 1e30, np.inf, 0.5]):
        scores, m = np.random.default_rng(seed).normal(size=(7, 4)) + np.arange(4) * (seed < 5), sc.Model()
        scores[:3, 0] = [0, -1e30, -np.inf][seed % 3]
        x = m.ints(7, 0, 3)
        m.maximize(sc.constant(scores)[np.arange(7), x].sum())
        rule = sc.holds(predicate, x)
        if penalty == np.inf:
            m.hard(rule, measure="learn")
            paid = np.where(truths, 0, np.inf)
        else:
            m.soft(rule, penalty, measure="learn")
            paid = penalty * m.rules[0].distance.value_under(rows)
        best = (scores[np.arange(7), rows].sum(1) - paid).max()
        for solver in ("local", "auto"):
            solution = m.solve(solver, iterations=300, threads=1)
            assert solution.objective == pytest.approx(best) and solution.bound >= best - 1e-9
            statuses.add((solver, solution.status))
    assert ("auto", "optimal") in statuses and ("local", "feasible") in statuses


def test_a_hard_rule_that_the_search_takes_whole_loses_nothing():
    def solved(measure):
        m, _ = problems.tour(*problems.simulated("tour", 30))
        m.hard(sc.circuit(m["x"]), measure=measure)
        return m.with_learned_guides().solve("local", iterations=500, threads=1)["x"].tolist()

    assert solved("learn") == solved(None)
