import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.utils import get_tags

import softcfn as sc
from softcfn.inference import solving

LABELS = ["a", "b", "c"]
TRANSITIONS = np.random.default_rng(1).normal(size=(3, 3))
TRUTH = sc.Penalties({"has an a": 2.5, "marked is b": 0.4})


def rules(m, y, marked):
    m.hard(y[0] != "c", name="c is not first")
    m.soft((y == "a").any(), name="has an a")
    m.soft(marked.implies(y == "b"), 3.0, name="marked is b")


def corpus(seed, count):
    random, decoder = np.random.default_rng(seed), TRUTH.apply(sc.Decoder(LABELS, rules, transitions=TRANSITIONS))
    X = [(random.normal(size=(n, 3)), {"marked": random.random(n) < 0.3}) for n in random.integers(1, 7, count)]
    return X, [list(own) for own in decoder.stream(X)]


def tagger(**options):
    return sc.ConstrainedTagger(LABELS, rules, transitions=TRANSITIONS, **options)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "perceptron"},
        {"method": "count"},
        {"nonnegative": False},
        {"validation": 0.2},
        {"time_limit": 60},
        {"fixed": ["has an a"]},
    ],
)
def test_it_learns_what_ordinary_models_learn(options):
    X, y = corpus(0, 40)
    y[0][-1] = "a" if y[0][-1] == "b" else "b"
    decoder = sc.Decoder(LABELS, rules, transitions=TRANSITIONS)
    expected = sc.learn_penalties([decoder.model(*own) for own in X], y, **options)
    assert dict(tagger(**options).fit(X, y).penalties_) == pytest.approx(dict(expected), rel=1e-3)


def test_it_recovers_known_penalties_and_pickles():
    fitted, (X, y) = pickle.loads(pickle.dumps(tagger().fit(*corpus(0, 200)))), corpus(1, 200)
    found = fitted.predict(X)
    assert np.mean([list(own) == gold for own, gold in zip(found, y, strict=True)]) >= 0.95
    assert fitted.score(X, y) == pytest.approx(np.mean(np.concatenate(found) == np.concatenate(y)))


def test_clone_and_grid_search():
    X, y = corpus(0, 60)
    with pytest.raises(NotFittedError):
        clone(tagger().fit(X, y)).predict(X)
    grid = {"transitions": [-TRANSITIONS, TRANSITIONS], "method": ["count", "max_margin"]}
    search = GridSearchCV(tagger(), grid, cv=2, error_score="raise").fit(X, y)
    assert search.best_params_["transitions"] is TRANSITIONS
    assert search.best_params_["method"] == "max_margin"


def test_numbers_as_labels_hard_rules_alone_and_empty_sequences():
    def rising(m, y):
        m.soft(y[:-1] <= y[1:], name="rising")

    X = [*np.random.default_rng(0).normal(size=(30, 4, 3)), np.zeros((0, 3))]
    y = list(sc.Decoder([5, 1, 2], rising, weights={"rising": 2}).decode(X))
    assert sc.ConstrainedTagger([5, 1, 2], rising).fit(X, y).score(X, y) == 1
    bio = sc.ConstrainedTagger(["O", "B-X", "I-X"], sc.bio).fit([[[0, 1, 2]]], [["B-X"]])
    assert (bio.penalties_, bio.predict([[[1, 0, 2]]])) == ({}, [["O"]])


def test_gold_that_breaks_a_hard_rule_is_reported():
    X, y = corpus(0, 10)
    y[7][0] = "c"
    with pytest.warns(UserWarning, match="instance 7 breaks 'c is not first'") as caught:
        assert tagger().fit(X, y).penalties_.conflicts == ((7, "c is not first", ()),)
    assert caught[0].filename == __file__


def test_bad_gold_names_the_instance():
    X, y = corpus(0, 3)
    for items, gold, message in [
        ([], [], "no data"),
        (X, y[:2], "3 sequences, but gold labels for 2"),
        (X, [*y[:2], [*y[2], "a"]], "instance 2: gold has shape"),
        (X, [y[0], ["z", *y[1][1:]], y[2]], "instance 1: unknown label 'z'"),
        ([*X[:2], X[2][0]], y, r"instance 2 has the data \[\]"),
    ]:
        with pytest.raises(sc.ModelError, match=message):
            tagger().fit(items, gold)


def test_penalties_multiply_a_decoders_own_weights_in_a_copy():
    decoder = sc.Decoder(LABELS, rules, weights={"has an a": 2})
    assert TRUTH.apply(decoder).weights == {"has an a": 5, "marked is b": 0.4}
    assert decoder.weights == {"has an a": 2}


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (1e-9, 0), (1e9, 0)])
def test_the_size_of_the_scores_does_not_matter(scale, offset):
    X, y = corpus(0, 100)
    expected = tagger().fit(X, y).penalties_["marked is b"]
    moved = [(scale * scores + offset, data) for scores, data in X]
    fitted = tagger().set_params(transitions=scale * TRANSITIONS).fit(moved, y)
    assert fitted.penalties_["marked is b"] / scale == pytest.approx(expected, rel=0.02)
    assert fitted.score(moved, y) == 1


@pytest.mark.parametrize("options", [{}, {"nonnegative": False}])
def test_a_split_leaves_tokens_on_both_sides(options):
    X, y = corpus(0, 2)
    empty = [(np.zeros((0, 3)), {"marked": np.zeros(0, bool)})] * 20
    for seed in range(3):
        padded = tagger(validation=0.5, seed=seed, **options).fit(empty + X, [[]] * 20 + y)
        assert padded.penalties_ == tagger(validation=0.5, seed=seed, **options).fit(X, y).penalties_
    with pytest.raises(sc.ModelError, match="one instance cannot be split"):
        tagger(validation=0.5, **options).fit(empty + X[:1], [[]] * 20 + y[:1])


def test_a_time_limit_reaches_every_solve(monkeypatch):
    X, y = corpus(0, 30)
    X, y = [*X, (np.zeros((0, 3)), {"marked": np.zeros(0, bool)})], [*y, []]
    fitted = tagger().fit(X, y)
    expected, score = fitted.predict(X), fitted.score(X, [*y[:-2], ["c"] * len(y[-2]), []])
    limits, confirmed = [], solving.confirmed

    def spy(network, outcome, settings):
        if outcome.route != "evaluation":
            limits.append(settings.budget.remaining())
        return confirmed(network, outcome, settings)

    monkeypatch.setattr(solving, "confirmed", spy)
    limited = clone(fitted).set_params(time_limit=60).fit(X, y)
    assert list(map(list, limited.predict(X))) == list(map(list, expected))
    assert limited.score(X, [*y[:-2], ["c"] * len(y[-2]), []]) == score < 1
    assert limited.decoder_.time_limit == 60
    assert limits and max(limits) <= 60


def test_cross_val_predict_on_unequal_lengths():
    X, y = corpus(0, 12)
    found = cross_val_predict(tagger(), X, y, cv=2)
    expected = [*tagger().fit(X[6:], y[6:]).predict(X[:6]), *tagger().fit(X[:6], y[:6]).predict(X[6:])]
    assert list(map(list, found)) == list(map(list, expected))


def test_lambda_rules_are_pickled_and_cloned():
    X, y = [np.eye(3), np.eye(3)[:2]], [list("aaa"), list("aa")]
    unfitted = sc.ConstrainedTagger({"b": 1, "a": 0, "c": 2}, lambda m, y: m.soft(y == "a", 0.1, name="a"))
    for duplicate in (clone, lambda estimator: pickle.loads(pickle.dumps(estimator))):
        assert duplicate(unfitted).fit(X, y).score(X, y) == 1
    assert pickle.loads(pickle.dumps(unfitted.fit(X, y))).score(X, y) == 1
    assert unfitted.classes_.tolist() == LABELS


def test_tags():
    tags = get_tags(tagger())
    assert tags.target_tags.required and tags.requires_fit and not tags.input_tags.two_d_array


def test_gold_as_codes():
    X, y = corpus(0, 20)
    codes = [np.array([LABELS.index(label) for label in gold]) for gold in y]
    fitted = tagger().fit(X, codes)
    assert dict(fitted.penalties_) == dict(tagger().fit(X, y).penalties_)
    assert fitted.score(X, codes) == fitted.score(X, y)
