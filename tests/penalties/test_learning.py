import math

import numpy as np
import pytest

import softcfn as sc
from benchmarks.penalties_recovery import graph, integers, recovery, sequence
from softcfn.engines.base import Outcome, Status
from softcfn.inference.solving import evaluated, solve_network
from softcfn.penalties import exact_fit, instance
from tests.penalties.threads import in_threads

INFERENCE = ["max_margin", "perceptron"]


def switch(gain, declared=1.0, **rule):
    """One truth value, which gains when it is on and breaks the rule "off"."""
    m = sc.Model()
    b = m.bools(name="b")
    m.maximize(gain * b)
    m.soft(~b, declared, name="off", **rule)
    return m


def switches(gains, threshold, declared=1.0):
    return [switch(gain, declared) for gain in gains], [{"b": gain > threshold} for gain in gains]


GAINS = np.linspace(-4.05, 3.95, 41)


@pytest.mark.parametrize(
    ("family", "seed", "scale"), [(sequence, 0, 1), (sequence, 1, 1e3), (integers, 2, 1e-3), (graph, 3, 30)]
)
def test_the_default_recovers_known_penalties(family, seed, scale):
    assert recovery(family, seed, scale, size=200, tests=200)[0] >= 0.95


def test_the_perceptron_recovers_known_penalties():
    assert recovery(sequence, 4, 0.01, size=200, tests=200, method="perceptron")[0] >= 0.95


@pytest.mark.parametrize("method", INFERENCE)
@pytest.mark.parametrize("declared", [1.0, 0.01, 50.0])
def test_the_weight_multiplies_the_declared_penalty(method, declared):
    learned = sc.learn_penalties(*switches(GAINS, 2, declared), method=method)
    assert 1.95 <= learned["off"] * declared <= 2.15


@pytest.mark.parametrize("method", [*INFERENCE, "count"])
def test_weights_are_negative_only_on_request(method):
    data = switches(GAINS, -2)
    assert sc.learn_penalties(*data, method=method)["off"] == pytest.approx(0, abs=0.3 * (method == "perceptron"))
    signed = sc.learn_penalties(*data, method=method, nonnegative=False)["off"]
    assert signed == pytest.approx(math.log(11.5 / 30.5), 1e-5) if method == "count" else -2.05 <= signed <= -1.85


def test_a_few_wrong_labels_do_not_move_the_weight_far():
    gains = np.linspace(-4, 8, 200)
    models, gold = switches(gains, 2)
    gold[0], gold[-1], gold[-30] = {"b": True}, {"b": False}, {"b": False}
    assert sc.learn_penalties(models, gold)["off"] == pytest.approx(2, abs=0.25)


def test_ties_pin_a_weight_exactly():
    models = [switch(gain) for gain in (1, 2, 2, 3)]
    assert sc.learn_penalties(models, [{"b": on} for on in (0, 0, 1, 1)])["off"] == pytest.approx(2, abs=0.5)
    whole = [sequence(np.random.default_rng(seed), 0) for seed in range(3)]
    assert all(math.isfinite(w) for w in sc.learn_penalties(whole, [m.solve() for m in whole]).values())


def test_counting_skips_elements_that_cannot_break():
    m = sc.Model()
    b = m.bools(6, name="b")
    m.soft(sc.implies([1, 1, 1, 1, 0, 0], b), 2.0, name="asked")
    m.penalize(-b.sum(), name="a score")
    learned = sc.learn_penalties([m] * 2, [{"b": [1, 1, 1, 0, 0, 0]}] * 2, method="count")
    assert learned == {"asked": pytest.approx(math.log(6.5 / 2.5) / 2, 1e-5), "a score": 1}


@pytest.mark.parametrize("method", INFERENCE)
def test_named_score_terms_are_scaled(method):
    models, gold = [], []
    for first, second in np.random.default_rng(0).normal(size=(150, 2, 3, 4)):
        m = sc.Model()
        y = m.labels(3, range(4), name="y")
        m.penalize(-y.score(first), name="first")
        m.penalize(-y.score(second), name="second")
        models.append(m)
        gold.append((first + 3 * second).argmax(1))
    assert sc.learn_penalties(models, gold, method=method) == pytest.approx({"first": 0.5, "second": 1.5}, 0.08)
    anchored = sc.learn_penalties(models, gold, method=method, fixed=["first"])
    assert anchored == pytest.approx({"first": 1, "second": 3}, 0.08)


def test_a_useless_term_still_forbids():
    models, gold = [], []
    for scores in np.random.default_rng(0).normal(size=(30, 3)):
        m = sc.Model()
        y = m.labels((), "a b c".split(), name="y")  # noqa: SIM905
        m.maximize(y.score(scores))
        m.penalize(y.score([*(5 * scores[:2]), math.inf]), name="misleading")
        models.append(m)
        gold.append({"y": "ab"[scores[:2].argmax()]})
    gold[0] = {"y": "b" if gold[0]["y"] == "a" else "a"}
    learned = sc.learn_penalties(models, gold, nonnegative=False)
    assert 0 < learned["misleading"] < 0.2
    assert all(model.solve()["y"] != "c" for model in learned.apply(models))


@pytest.mark.parametrize("method", [*INFERENCE, "count"])
def test_omitted_variables_are_completed_by_solving(method):
    def indirect(gain):
        m = sc.Model()
        b, excess = m.bools(name="b"), m.ints((), 0, 5, name="excess")
        m.maximize(gain * b)
        m.hard(excess >= b)
        m.penalize(excess, name="off")
        return m

    models, gold = switches(GAINS, 2)
    learned = sc.learn_penalties(map(indirect, GAINS), gold, method=method)
    assert learned["off"] == pytest.approx(sc.learn_penalties(models, gold, method=method)["off"], abs=0.1)


def test_each_priority_is_learned_in_turn():
    def ranked(gain, votes):
        m = switch(gain)
        c = m.bools(name="c")
        m.soft(c, votes, name="for", priority=1)
        m.soft(~c, name="against", priority=1)
        return m

    votes = np.random.default_rng(0).permutation(np.linspace(0.1, 6, len(GAINS)))
    gold = [{"b": gain > 2, "c": own > 3} for gain, own in zip(GAINS, votes, strict=True)]
    learned = sc.learn_penalties(map(ranked, GAINS, votes), gold)
    assert learned["off"] == pytest.approx(2, abs=0.15)
    assert learned["against"] / learned["for"] == pytest.approx(3, abs=0.15)


def test_hamming_copies_and_python_predicates():
    def build(scores):
        m = sc.Model()
        x = m.ints(2, 0, 3, name="x")
        m.maximize(sc.element(scores, np.arange(2), x).sum())
        m.soft(x[0] * x[1] == 4, measure="hamming", name="product")
        m.soft(sc.holds(lambda values: sum(values) % 2 == 1, x), name="odd")
        return m

    models = [build(scores) for scores in np.random.default_rng(0).normal(size=(12, 2, 4))]
    gold = [model.solve() for model in sc.Penalties({"product": 0.3, "odd": 2.0}).apply(models)]
    learned = sc.learn_penalties(models, gold, nonnegative=False)
    assert [list(m.solve()["x"]) for m in learned.apply(models)] == [list(own["x"]) for own in gold]


@pytest.mark.parametrize("method", [*INFERENCE, "count"])
def test_a_rule_that_the_data_is_silent_on_stays_in_scale(method):
    models, gold = switches(GAINS, 2)
    gold[0] = {"b": True}
    for model in models:
        model.soft(True, name="always")
    learned = sc.learn_penalties(models, gold, method=method)
    assert learned["always"] == (1 if method == "count" else learned["off"])


@pytest.mark.parametrize("method", INFERENCE)
def test_learning_is_seeded_and_leaves_the_models_alone(method):
    models = [sequence(np.random.default_rng(seed), 1) for seed in range(20)]
    gold = [model.solve() for model in sc.Penalties({"one d": 3}).apply(models)]
    before = [model.solve().objective for model in models]
    first, second = (sc.learn_penalties(models, gold, method=method, seed=5) for _ in range(2))
    assert first.history == second.history
    assert [model.solve().objective for model in models] == before


@pytest.mark.parametrize("method", INFERENCE)
def test_the_best_round_on_held_out_data_is_kept(method):
    learned = sc.learn_penalties(*switches(GAINS, 3.5), method=method, validation=switches(GAINS, 1), patience=1)
    assert learned == {"off": 1}
    assert [own.held_out_accuracy == 1 for own in learned.history] == [True, False]
    split = sc.learn_penalties(*switches(GAINS, 2), method=method, validation=0.25)
    assert max(own.held_out_accuracy for own in split.history) >= 0.9


def test_given_margins_steps_and_rounds_are_used():
    data = switches(GAINS, 2)
    assert {own.margin for own in sc.learn_penalties(*data, margin=0.25).history[1:]} == {0.25}
    slow = sc.learn_penalties(*data, method="perceptron", step=1e-6, rounds=3).history
    assert len(slow) == 3
    assert slow[2].weights == pytest.approx(slow[1].weights, abs=1e-4)


@pytest.mark.parametrize("partial", [False, True])
def test_gold_that_breaks_a_hard_rule_is_reported_and_still_teaches(partial):
    models, gold = switches([1.0, 1.5, 3.0], 2)
    for number, model in enumerate(models):
        c = model.bools(2, name="c")
        model.hard(c, name="c is on")
        gold[number] |= {"c": [1, number != 2]}
        if partial:
            model.bools(name="omitted")
    with pytest.warns(UserWarning, match="instance 2 breaks 'c is on'") as caught:
        learned = sc.learn_penalties(models, gold)
    assert caught[0].filename == __file__
    assert learned.conflicts == ((2, "c is on", (1,)),)
    assert 1.5 < learned["off"] < 3
    with pytest.warns(UserWarning, match="held-out instance 0 breaks 'c is on'"):
        sc.learn_penalties(models[:2], gold[:2], validation=(models[2:], gold[2:]))


def tagged(length=3):
    m = sc.Model()
    m.soft(m.labels(length, ["NOUN", "VERB"], name="tag") == "VERB", name="verb")
    return m


GOOD = {"tag": ["NOUN"] * 3}


@pytest.mark.parametrize(
    ("models", "gold", "options", "message"),
    [
        ([], [], {}, "no data"),
        ([tagged(0)], [{"tag": []}], {}, "no data"),
        ([tagged()] * 2, [GOOD], {}, "2 models but 1 gold assignments: instance 1 has no gold"),
        ([tagged()] * 2, [GOOD, {"tag": ["NOUN"]}], {}, r"instance 1: .*'tag' have shape \(1,\)"),
        ([tagged()] * 2, [GOOD, {"tag": ["NOUN", "VREB", "NOUN"]}], {}, "instance 1: .*unknown label 'VREB'"),
        ([tagged()], [{"tags": ["NOUN"] * 3}], {}, "instance 0: no variable is named 'tags'"),
        ([tagged()], [{}], {}, "instance 0: gold gives no variable a value"),
        ([tagged()], [GOOD], {"validation": ([tagged()], [["NOUN"]])}, "held-out instance 0"),
        ([tagged()], [GOOD], {"validation": 2}, "validation must be"),
        ([tagged()], [GOOD], {"fixed": ["vreb"]}, "fixed names 'vreb'"),
        ([tagged()], [GOOD], {"method": "svm"}, "unknown method 'svm'"),
        ([tagged()], [GOOD], {"step": 0.1}, "has no step"),
        ([tagged()], [GOOD], {"margin": -1}, "margin must be a positive number"),
        ([tagged()], [GOOD], {"solver": "local"}, "local search"),
        ([switch(1), switch(1, priority=1)], [{"b": 0}] * 2, {}, r"'off' has the priorities \[0, 1\]"),
    ],
)
def test_bad_input_names_the_instance_and_the_cause(models, gold, options, message):
    with pytest.raises(sc.ModelError, match=message):
        sc.learn_penalties(models, gold, **options)


def test_an_infeasible_model_is_named():
    broken = tagged()
    broken.hard(False, name="never")
    with pytest.raises(sc.ModelError, match="instance 1: gold breaks 'never', and no assignment"):
        sc.learn_penalties([tagged(), broken], [GOOD] * 2)


def test_with_no_free_rule_nothing_is_learned():
    assert sc.learn_penalties([tagged()], [GOOD], fixed="verb") == {"verb": 1}


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize("threshold", [2, -2])
def test_an_infinite_cost_keeps_its_weight_in_scale(scale, threshold):
    def model(gain):
        m = sc.Model()
        x = m.ints((), 0, 2, name="x")
        m.maximize(scale * gain * x)
        m.penalize(sc.element([0, 1, math.inf], x), name="cost")
        return m

    weight = sc.learn_penalties(map(model, GAINS), (threshold < GAINS) * 1)["cost"] / scale
    assert 1.95 <= weight <= 2.15 if threshold > 0 else 0 < weight < 1e-4


@pytest.mark.parametrize("method", INFERENCE)
def test_a_solve_that_runs_out_of_time_neither_stops_nor_misleads_learning(method, monkeypatch):
    def solve(network, solver, settings):
        assert settings.budget.deadline - settings.budget.started == pytest.approx(5)
        if network.problem.tape is models[0].tape:
            return sc.Solution(network, Outcome(Status.UNKNOWN, None, (-math.inf,), "stopped"))
        if network.problem.tape is models[1].tape:
            return evaluated(network, np.array([1]))  # feasible, and worse than gold
        return solve_network(network, solver, settings)

    models, gold = switches(GAINS, 2)
    monkeypatch.setattr(instance, "solve_network", solve)
    monkeypatch.setattr("softcfn.penalties.batched._template", lambda _: None)  # as for models too hard for one
    with pytest.warns(UserWarning, match="cut short the solves of instance 0, instance 1.*held-out instance 0"):
        learned = sc.learn_penalties(models, gold, method=method, time_limit=5, validation=(models, gold))
    assert 1.95 <= learned["off"] <= 2.15
    with pytest.warns(UserWarning, match="cut short"):
        assert sc.learn_penalties(models[1:2], gold[1:2], method=method, time_limit=5).history[0].loss == 0


def test_threads_may_learn_from_the_same_models():
    m, gains = sc.Model(), np.linspace(-4, 4, 2000)
    b = m.bools(len(gains))
    m.maximize(b @ gains)
    m.soft(~b, name="off")

    def learned():
        return sc.learn_penalties([m] * 20, [gains > 2] * 20, rounds=2)

    assert in_threads(learned) == [learned()] * 4


def test_leaving_out_far_faces_does_not_move_the_centre(monkeypatch):
    random = np.random.default_rng(0)
    faces, offsets = random.normal(size=(3000, 3)) * [1, 30, 0.1], random.uniform(0.01, 1, 3000)
    centres = []
    for fewest in (2, len(faces)):
        monkeypatch.setattr(exact_fit, "_FEWEST_FACES", fewest)
        centres.append(exact_fit._centre_of_mass(faces, offsets, np.zeros(3), np.random.default_rng(1)))
    assert centres[0] == pytest.approx(centres[1], rel=1e-6)
