"""A compiled model gives the answers of the ordinary models that its function states."""

import math
import pickle
import threading
import types

import numpy as np
import pytest

import softcfn as sc
from softcfn.inference.compiled import templates

LABELS = ["A", "B", "C"]
WORDS = np.array(["the", "Cat", "sat", "On", "mat"])


def chain(m, scores):
    y = m.labels(len(scores), LABELS, name="y")
    m.maximize(y.score(scores) + y.transition_score(np.arange(9).reshape(3, 3) % 4 / 7))
    return y


def joint(m, scores, links, pairs, weight):
    e, r = m.labels(len(scores), LABELS, name="e"), m.labels(len(pairs), ["none", "for", "in"], name="r")
    m.maximize(e.score(scores) + r.score(links))
    m.soft((r == "for").implies((e[pairs[:, 0]] == "A") & (e[pairs[:, 1]] == "B")), weight)
    m.hard((r == "in").implies(e[pairs[:, 0]] != e[pairs[:, 1]]))


def thresholds(m, scores, confidence, least):
    y = chain(m, scores)
    m.hard(sc.implies(confidence > least, y != "A"))
    m.soft((y == "B").sum() <= 3 * least, 0.7)
    m.soft(4 * least < (y == "C").sum(), 0.4)


def penalties(m, scores, confidence, weight):
    y = chain(m, scores)
    m.soft(y[1:] != y[:-1], confidence[1:])
    m.soft((y == "A").sum() <= 1, weight, measure="amount")
    m.soft_prefix(y, lambda seen: (seen == "B").sum() <= 1, confidence - 0.3)
    m.soft_cases([((y == "C").any(), 2.0), (y[0] != y[-1], 1.0)], weight / 2)
    m.penalize((y == "C") * np.log(confidence), -0.5)


def infinite_penalties(m, scores, flags):
    y = chain(m, scores)
    m.soft(y != "B", np.where(flags, np.inf, 0.2))
    m.soft((y == "A").sum() <= 1, np.where(flags[0], np.inf, 0.3), measure="amount")


def text(m, scores, words, gold):
    y = chain(m, scores)
    m.soft(sc.implies(words == "the", y == "A"), 2.0)
    m.soft(sc.implies(np.isin(words, ["sat", "mat"]) | np.char.istitle(words), y == "B"))
    m.soft(sc.implies([word[0].isupper() for word in words], y != "C"), 0.3)
    m.soft(y == gold, 0.4)


def positions(m, scores, position, pairs):
    y = chain(m, scores)
    m.hard(y[position] == "C")
    m.soft(y[position - 1 if len(y) > 8 else -1] != "C", 0.5)
    for first, second in pairs:
        m.soft(y[first] != y[second], 0.8)


def selections(m, scores, flags, confidence):
    y = chain(m, scores)
    m.soft(y[flags] == "A", confidence[flags])
    m.hard((y[~flags] == "B").sum() <= 1)
    m.penalize((y[confidence < 0.5] == "C").sum(), confidence[flags].sum())


def tables(m, scores, matrix, weight):
    y = m.labels(len(scores), LABELS, name="y")
    shifted = scores - np.log(np.exp(scores).sum(-1, keepdims=True))
    m.minimize(weight * y.score(-shifted) + y.transition_score(matrix.T) + weight)
    m.soft((y == "A").any(), 1.5)


def tables_in_rules(m, scores, matrix):
    y = chain(m, scores)
    m.penalize(sc.constant(matrix)[y[0], y[-1]] + y.transition_score(matrix), 0.5)
    m.soft(sc.constant(matrix > 0)[y[:-1], y[1:]], 0.6)


def knapsack(m, confidence, sizes, room):
    b = m.bools(len(sizes), name="b")
    m.maximize(confidence @ b)
    m.hard(sizes @ b <= room)
    m.soft(~b[:2] * 1 + b[-1] >= 1, 0.2)


def decimal_knapsack(m, confidence, sizes, least):
    b = m.bools(len(sizes), name="b")
    m.maximize((b * confidence).sum())
    m.hard((sizes / 10) @ b <= np.round(least, 1))


def integers(m, sizes, room, confidence):
    x = m.ints(len(sizes), -1, 2, name="x")
    m.minimize((abs(x - sizes % 3) * confidence).sum())
    m.soft(x.sum() * room >= sizes[0], 0.1, measure="amount")


def spans(m, scores, sizes):
    y = m.labels(len(scores), LABELS, name="y")
    m.maximize(y.score(scores))
    m.hard(sc.no_overlap(np.arange(len(y)), sizes, present=y != "A"))


def on_data_alone(m, scores, weight, flags, gold):
    y = chain(m, scores)
    m.hard(weight > 0.3)
    m.soft(~flags, 0.5)
    m.soft([y[0] == "A", y[-1].isin(gold[:2])], [weight, 1.0])
    m.soft(sc.cardinality(y, {"B": (flags.sum(), 9)}))


def nested(m, scores, cues, nothing):
    y = chain(m, scores)
    m.soft(sc.implies(cues["flags"], y == "A"), 1.0 if nothing is None else 2.0)


def instance(build, rng):
    n = int(rng.choice([1, 4, 6]))
    scores = rng.normal(size=(n, 3))
    if build is not tables:
        scores[rng.random((n, 3)) < 0.1] = rng.choice([-np.inf, -1e30])
    data = {
        "scores": scores,
        "links": rng.normal(size=(4, 3)),
        "matrix": rng.normal(size=(3, 3)),
        "pairs": rng.integers(-n, n, (4, 2)),
        "position": int(rng.integers(n)),
        "weight": float(rng.random() * 3),
        "least": float(rng.random()),
        "confidence": rng.random(n),
        "flags": rng.random(n) < 0.4,
        "words": rng.choice(WORDS, n),
        "gold": rng.choice(LABELS, n).tolist(),
        "sizes": rng.integers(0, 5, n),
        "room": int(rng.integers(-1, 9)),
        "cues": {"flags": rng.random(n) < 0.4},
        "nothing": None,
    }
    return {name: data[name] for name in build.__code__.co_varnames[1 : build.__code__.co_argcount]}


def ordinary(build, data):
    m = sc.Model()
    build(m, **{name: np.array(value) if type(value) is list else value for name, value in data.items()})
    return m


def counting(build):
    calls = []

    def counted(m, **data):
        calls.append(1)
        build(m, **data)

    return counted, calls


BUILDS = [joint, thresholds, penalties, infinite_penalties, text, positions, selections, tables, tables_in_rules]
BUILDS += [knapsack, decimal_knapsack, integers, spans, on_data_alone, nested]


@pytest.mark.parametrize("build", BUILDS)
def test_answers_are_those_of_ordinary_models(build):
    rng = np.random.default_rng(0)
    instances = [instance(build, rng) for _ in range(40)]
    counted, calls = counting(build)
    infer = sc.compile(counted)
    results = infer.solve_many(instances)
    assert infer.obstacle is None
    assert results.fallbacks <= 4  # those that must pay a huge cost
    for data, solution, objective in zip(instances, results, results.objectives, strict=True):
        m = ordinary(build, data)
        best = m.solve_top(1)  # by enumeration
        if not best:
            assert solution.status == "infeasible" and math.isnan(objective) and not len(solution)
            continue
        again = m.evaluate(solution)
        assert solution.status == "optimal" and again.feasible
        assert [objective, solution.objective, again.objective] == pytest.approx([best[0].objective] * 3)
        assert (solution.score, solution.penalty) == pytest.approx((again.score, again.penalty))
        assert [found.paid for found in solution.violations] == pytest.approx(
            [found.paid for found in again.violations]
        )
        assert infer.solve(**data).objective == pytest.approx(objective)
    assert len(calls) == 3  # one per length


@pytest.mark.parametrize("solver", ["cpsat", "highs", "local"])
def test_other_solvers_get_models_from_the_trace(solver):
    rng = np.random.default_rng(1)
    instances = [data for data in (instance(joint, rng) for _ in range(12)) if len(data["scores"]) == 4]
    counted, calls = counting(joint)
    results = sc.compile(counted, solver, seed=1).solve_many(instances)
    assert len(calls) == 1 and results.fallbacks == len(instances) > 1
    assert results.objectives == pytest.approx(sc.compile(joint).solve_many(instances).objectives)


def branching(m, scores, flags):
    y = chain(m, scores)
    if flags[0]:
        m.hard(y[0] == "A")


def hidden_branch(m, scores, flags):
    y = chain(m, scores)
    try:
        wanted = "A" if flags[0] else "B"
    except Exception:
        wanted = "C"
    m.hard(y[0] == wanted)


def varying_shape(m, scores, flags):
    m.soft(chain(m, scores)[np.flatnonzero(flags)] == "A")


def prioritised(m, scores, flags):
    m.soft(sc.implies(flags, chain(m, scores) == "A"), 0.01, priority=1)


def measured(m, scores, flags):
    m.soft(sc.implies(flags, chain(m, scores) == "A").all(), 0.7, measure="hamming")


def predicate(m, scores, flags):
    m.soft(sc.holds(lambda v: (v[flags] == "A").all(), chain(m, scores)), 0.7)


@pytest.mark.parametrize("build", [branching, hidden_branch, varying_shape, prioritised, measured, predicate])
def test_what_cannot_be_traced_still_works_and_says_why(build):
    rng = np.random.default_rng(2)
    instances = [{"scores": rng.normal(size=(4, 3)), "flags": rng.random(4) < 0.5} for _ in range(6)]
    infer = sc.compile(build)
    results = infer.solve_many(instances)
    assert infer.obstacle and results.fallbacks == 6
    assert results.objectives == pytest.approx([ordinary(build, data).solve().objective for data in instances])


def test_data_keep_their_type():
    def build(m, a, b, narrow, least):
        x = m.bools(3, name="x")
        m.hard(x == [a == b, (a + b > 0) & (a - b == -1), narrow > least])

    infer = sc.compile(build)
    assert infer.solve(a=2**60, b=2**60 + 1, narrow=np.float32(0.3), least=0.3)["x"].tolist() == [False, True, False]
    assert infer.solve(a=7, b=7, narrow=np.float32(0.4), least=0.3)["x"].tolist() == [True, False, True]
    assert infer.obstacle is None


def test_numbers_beyond_a_parameters_bounds_are_still_right():
    infer = sc.compile(knapsack)
    for scale in (1, 10**10):
        data = {"confidence": np.array([3.0, 2, 2]), "sizes": scale * np.array([4, 2, 3]), "room": 5 * scale}
        assert infer.solve(**data).objective == 4


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"scores": np.full((4, 3), np.nan)}, sc.ModelError, "NaN"),
        ({"scores": np.full((4, 3), np.inf)}, sc.ModelError, "infinite"),
        ({"scores": np.zeros((4, 2))}, sc.ModelError, "shape"),
        ({"weight": -math.inf}, sc.ModelError, "infinite reward"),
        ({"weight": math.nan}, sc.ModelError, "NaN"),
        ({"pairs": np.full((4, 2), 4)}, IndexError, "out of bounds"),
        ({"other": 1}, TypeError, "other"),
    ],
)
def test_bad_data_get_the_error_of_the_ordinary_model(changes, error, message):
    good = {"scores": np.ones((4, 3)), "links": np.ones((4, 3)), "pairs": np.eye(4, 2, dtype=int), "weight": 1.0}
    infer = sc.compile(joint)
    with pytest.raises(error, match=message) as raised:
        infer.solve_many([good, good | changes])
    assert raised.value.__notes__ == ["This is instance 1."]
    assert infer.solve(**good).objective == 8 and infer.obstacle is None


@pytest.mark.parametrize("huge", [1e9, 1e18, 3e38])
def test_a_huge_gain_that_a_rule_denies_blurs_nothing(huge):
    def build(m, scores):
        y = chain(m, scores)
        m.hard((y == "A").sum() + (y[0] == "A") * len(y) <= 2)

    scores = np.random.default_rng(3).normal(size=(6, 3))
    expected = ordinary(build, {"scores": scores}).solve().objective
    scores[0, 0] = huge
    assert sc.compile(build).solve(scores).objective == pytest.approx(expected)


MOST = 3


def _most_from_global():
    return MOST


@pytest.mark.parametrize("holder", ["global", "list", "array", "attribute", "dict"])
def test_a_change_in_what_the_function_reads_is_noticed(holder, monkeypatch):
    listed, array, settings, named = [3], np.array([3]), types.SimpleNamespace(most=3), {"limits": {"most": 3}}

    def build(m, scores):
        most = min(_most_from_global(), listed[0], array[0], settings.most, named["limits"]["most"])
        b = m.bools(len(scores))
        m.maximize(b @ scores)
        m.hard(b.sum() <= most)

    infer = sc.compile(build)
    assert infer.solve(np.ones(4)).objective == 3
    if holder == "global":
        monkeypatch.setitem(globals(), "MOST", 1)
    elif holder == "attribute":
        settings.most = 1
    else:
        target, key = {"list": (listed, 0), "array": (array, 0), "dict": (named["limits"], "most")}[holder]
        target[key] = 1
    assert infer.solve(np.ones(4)).objective == 1


def test_templates_are_evicted_one_by_one(monkeypatch):
    counted, calls = counting(chain)
    infer, instances = sc.compile(counted), [{"scores": np.ones((n, 3))} for n in range(5, 25)]
    expected = infer.solve_many(instances).objectives
    monkeypatch.setattr(templates, "MOST_CACHED_BYTES", limit := infer._templates.nbytes // 2)
    monkeypatch.setattr(templates, "MOST_WAVE_BYTES", limit // 4)
    infer = sc.compile(counted)
    for least, most in ((20, 20), (8, 13), (8, 13)):
        calls.clear()
        assert infer.solve_many(instances).objectives == pytest.approx(expected)
        assert least <= len(calls) <= most and 0.8 * limit < infer._templates.nbytes <= limit


def test_solutions_outlive_their_data_and_pickle():
    data = instance(joint, np.random.default_rng(4))
    infer = pickle.loads(pickle.dumps(sc.compile(joint, time_limit=30)))
    results, expected = infer.solve_many([data] * 2), ordinary(joint, data).solve()
    data["links"][:] = 0
    for solution in (results[-1], pickle.loads(pickle.dumps(results))[0]):
        assert solution.score == pytest.approx(expected.score) and solution.gap == 0
        assert {name: values.tolist() for name, values in solution.items()} == {
            "e": [*expected["e"]],
            "r": [*expected["r"]],
        }
        assert "Optimal" in repr(solution) and sc.explain(solution)
    assert results.statuses.tolist() == ["optimal"] * 2 and len(infer.solve_many([])) == 0


@pytest.mark.parametrize("layout", [np.array, np.asfortranarray, np.float32, lambda scores: scores.astype(">f8")[::-1]])
def test_a_batch_of_mixed_shapes_keeps_its_order_and_outlives_its_arrays(layout):
    def build(m, scores):
        y = chain(m, scores)
        m.hard(y[0] == y[-1])

    rng, infer = np.random.default_rng(0), sc.compile(build)
    arrays = [layout(rng.normal(size=(rng.integers(2, 6), 3))) for _ in range(40)]
    arrays[7][0, :2] = arrays[7][-1, 2] = -np.inf
    expected = [infer.model(scores).solve() for scores in arrays]
    results, alone = infer.solve_many([{"scores": scores} for scores in arrays]), list(map(infer.solve, arrays))
    for scores in arrays:
        scores[:] = 0
    assert [number for number, values in enumerate(results["y"]) if values is None] == [7]
    for model, values, *solutions in zip(expected, results["y"], results, alone, strict=True):
        for solution in solutions if model.feasible else ():
            assert list(values) == list(solution["y"]) == list(model["y"])
            assert (solution.objective, solution.score) == pytest.approx((model.objective, model.score), abs=1e-5)


def test_a_whole_number_too_large_for_an_array_is_not_read_as_the_next_datum():
    def build(m, penalty, other):
        flag = m.bools(name="flag")
        m.soft(~flag, penalty)
        m.soft(flag, 2.0)

    infer = sc.compile(build)
    assert [infer.solve(penalty=penalty, other=1).objective for penalty in (1, 2**63)] == [1, 2]


def test_a_stop_leaves_instances_unproven():
    (stop := threading.Event()).set()
    data = instance(joint, np.random.default_rng(5))
    assert sc.compile(joint, stop=stop).solve_many([data]).fallbacks == 1


def test_threads_agree():
    rng = np.random.default_rng(6)
    instances = [instance(positions, rng) for _ in range(3000)]
    one, several = (sc.compile(positions, n_jobs=jobs).solve_many(instances).objectives for jobs in (1, 3))
    assert np.array_equal(one, several, equal_nan=True)


def test_other_libraries_arrays_and_lists_are_read_as_arrays():
    torch, pandas = pytest.importorskip("torch"), pytest.importorskip("pandas")
    data = instance(joint, np.random.default_rng(7))
    held = {"scores": torch.tensor(data["scores"], requires_grad=True), "links": pandas.DataFrame(data["links"])}
    held |= {"pairs": [tuple(pair) for pair in data["pairs"].tolist()], "weight": np.float64(data["weight"])}
    infer = sc.compile(joint)
    assert infer.solve(**held).objective == pytest.approx(infer.solve(**data).objective) and infer.obstacle is None
