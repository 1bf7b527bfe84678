"""Decoders and compiled models, against the ordinary models that they stand for."""

import pickle

import numpy as np
import pytest

import softcfn as sc
from tests.probabilities.brute_force import Listing, check, check_samples, without_trellises

TAGS = ["O", "B-X", "I-X"]


def plain(m, y, capital):
    m.hard(sc.bio(y))
    m.soft(y[capital] != "O", 0.6, name="first")
    m.soft((y == "B-X").sum() <= 1, 0.8, name="second", measure="amount")


def wide_with_data(m, y, capital):
    m.soft((y[capital] == "B-X").any(), 1.2, name="first")
    m.soft(y[1:] != y[:-1], 0.3 * capital[1:] + 0.1, name="second")


def untraceable(m, y, capital):
    m.soft(y != "O", 0.5 if capital.any() else 0.2, name="first")
    m.soft(y[2:] != y[:-2], 0.4, name="second")


def latent(m, y, capital):
    is_title = m.bools()
    m.soft(is_title.implies(y != "O"), 0.9, name="first")
    m.soft(is_title | (y == "O").any(), 0.4, name="second")


def inputs(scale=1.0):
    rng, lengths = np.random.default_rng(0), (4, 1, 0, 5, 4, 2)
    scores = [scale * rng.normal(size=(n, 3)) for n in lengths]
    scores[3][2, 0] = -np.inf
    data = {"capital": [rng.random(n) < 0.5 for n in lengths]}
    options = {name: rng.normal(size=shape) for name, shape in (("transitions", (3, 3)), ("start", 3), ("end", 3))}
    return scores, data, {**options, "weights": {"first": 1.5, "second": -0.5}}


def model_of(decoder, scores, data, number, **options):
    return decoder.model(scores[number], {name: values[number] for name, values in data.items()}, **options)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("rules", [plain, wide_with_data, untraceable, latent])
def test_decoders_match_their_models(rules, scale):
    decoder, (scores, data, options) = sc.Decoder(TAGS, rules), inputs(scale)
    p = decoder.marginals(scores, data=data, **options)
    assert (decoder.obstacle is not None) == (rules is untraceable) and p.padded().shape == (6, 5, 3)
    for number in range(len(scores)):
        listing = Listing(m := model_of(decoder, scores, data, number, **options))
        assert p.log_partition[number] == pytest.approx(listing.log_partition)
        np.testing.assert_allclose(p[number], listing.mean(hot := m["y"].onehot), atol=1e-9)
        pairs = listing.mean(hot[:-1, :, None] & hot[1:, None]).sum(0)
        expected = np.vstack([pairs, p[number][:1].sum(0), p[number][-1:].sum(0)])
        np.testing.assert_allclose(p.transition_counts[number], expected, atol=1e-9)
    for name, weight in options["weights"].items():
        changed = ({**options, "weights": {**options["weights"], name: weight + h}} for h in (-1e-5, 1e-5))
        down, up = (decoder.marginals(scores, data=data, **other).log_partition for other in changed)
        np.testing.assert_allclose(p.totals[name], (down - up) / 2e-5, atol=1e-6)


@pytest.mark.parametrize("rules", [plain, wide_with_data, latent])
def test_given_and_observed_labels(rules):
    decoder, (scores, data, options) = sc.Decoder(TAGS, rules), inputs()
    del scores[2], data["capital"][2]
    batch, codes = decoder.batch(scores, data=data), [[1, 2, 0, 0], [0], [0, 1, 2, 1, 0], [0, 2, 0, 0], [1, 1]]
    for given in (codes, [[-1, *row[1:]] for row in codes]):
        masked = [
            np.where((np.c_[row] == range(3)) | (np.c_[row] < 0), s, -np.inf)
            for s, row in zip(scores, given, strict=True)
        ]
        free, fixed = decoder.marginals(batch, **options), decoder.marginals(masked, data=data, **options)
        p, loss = decoder.marginals(batch, given=given, **options), decoder.contrast(batch, given, **options)
        np.testing.assert_allclose(p.probabilities, fixed.probabilities, atol=1e-12)
        np.testing.assert_allclose(loss.log_partition, free.log_partition - fixed.log_partition)
        kept = np.isfinite(loss.log_partition)
        assert kept.all() == (rules is not plain or given is not codes)
        for part in (lambda r: r.padded(), lambda r: r.transition_counts, lambda r: r.totals["second"]):
            np.testing.assert_allclose(part(loss)[kept], (part(free) - part(fixed))[kept], atol=1e-12)
    with pytest.raises(sc.ModelError, match="code 3"):
        decoder.marginals(batch, given=np.full(16, 3))


def test_the_options_of_decode():
    decoder, (scores, data, _) = sc.Decoder(TAGS, plain), inputs()
    rng, gold = np.random.default_rng(1), [np.zeros(len(part), int) for part in scores]
    steps = [rng.normal(size=(max(len(part) - 1, 0), 3, 3)) for part in scores]
    options = {"emission_scale": 0.0, "transition_scale": -2.0, "weights": {"second": np.inf}}
    p = decoder.marginals(scores, data=data, transitions=steps, gold=gold, **options)
    listing = Listing(m := model_of(decoder, scores, data, 3, transitions=steps[3], gold=gold[3], **options))
    assert p.log_partition[3] == pytest.approx(listing.log_partition)
    pairs = listing.mean(m["y"].onehot[:-1, :, None] & m["y"].onehot[1:, None])
    np.testing.assert_allclose(p.step_counts[6:10], pairs, atol=1e-12)
    with pytest.raises(sc.ModelError, match="weight for 'third'"):
        decoder.marginals(scores, data=data, weights={"third": 1.0})
    scores[1][0, 0] = np.nan
    with pytest.raises(sc.ModelError, match="instance 1 have NaN"):
        decoder.marginals(scores, data=data)


def test_padded_batches_threads_and_infeasible_instances():
    rng, labels = np.random.default_rng(2), ["O", *[f"{mark}-{kind}" for kind in range(20) for mark in "BI"]]
    scores, mask = rng.normal(size=(64, 60, 41)).astype(np.float32)[:, ::2], rng.random((64, 30)) < 0.9
    scores[5, :, 0] = scores[5, :, 1::2] = -np.inf
    decoder = sc.Decoder(labels, sc.bio, transitions=rng.normal(size=(41, 41)), n_jobs=1)
    p, other = decoder.marginals(scores, mask), pickle.loads(pickle.dumps(decoder))
    other.n_jobs = 3
    assert (other.marginals(scores, mask).padded() == p.padded()).all()
    assert p[5] is None and p.log_partition[5] == -np.inf and not p.transition_counts[5].any()
    np.testing.assert_allclose(np.delete(p.padded().sum(2), 5, 0), np.delete(mask, 5, 0))
    np.testing.assert_allclose(p[7], sc.marginals(decoder.model(scores[7][mask[7]]))["y"], atol=1e-6)
    first, second = (each.sample(scores, mask, count=2, seed=1) for each in (decoder, other))
    assert (first.padded() == second.padded()).all() and first.padded().shape == (2, 64, 30) and first[5] is None
    assert len(decoder.marginals([])) == len(decoder.sample([])) == 0


@pytest.mark.parametrize("rules", [plain, wide_with_data, untraceable])
def test_samples_of_a_decoder(rules):
    decoder, (scores, data, options) = sc.Decoder(TAGS, rules), inputs(0.5)
    samples = decoder.sample(scores, count=3000, seed=0, data=data, **options)
    assert samples[0].shape == (3000, 4) and samples[2].shape == (3000, 0) and set(samples[0].flat) == set(TAGS)
    check_samples(model_of(decoder, scores, data, 3, **options), samples.codes[:, 5:10])


def tagging(m, scores, transitions, weight, at):
    y = m.labels(len(scores), TAGS, name="y")
    m.maximize(y.score(np.log(np.exp(scores) + 1)) + y.transition_score(transitions.T))
    m.soft(y[1:] == y[:-1], weight * scores[1:, 0])
    m.soft((y == "O").sum() >= 2, 2 * weight)
    m.hard(y[at] != "O")


def parsing(m, scores, transitions, weight, at):
    heads = m.labels(3, range(4), name="y")
    m.maximize(heads.score(scores.T))
    m.hard(sc.tree(heads))
    m.soft(heads != at, weight)


def spanning(m, scores, transitions, weight, at):
    chosen = m.bools(8, name="y")
    m.maximize(chosen @ (weight * scores.ravel()[:8]))
    m.hard(sc.no_crossing(np.arange(8) // 2, np.tile([2, 3], 4), present=chosen))


@pytest.mark.parametrize(
    ("build", "eliminates"), [(tagging, False), (tagging, True), (parsing, False), (spanning, False)]
)
def test_compiled_models_and_their_gradients(build, eliminates, monkeypatch):
    if eliminates:
        without_trellises(monkeypatch)
    rng, infer = np.random.default_rng(3), sc.compile(build)
    instances = [
        {"scores": rng.normal(size=(4, 3)), "transitions": rng.normal(size=(3, 3)), "weight": 0.7, "at": at}
        for at in (1, 2, 1)
    ]
    results = infer.marginals_many(instances)
    for p, data in zip(results, instances, strict=True):
        assert (check(infer.model(**data), p).route == "variable elimination") == eliminates
    assert infer.obstacle is None and (results["y"][2] == results[2]["y"]).all()
    for name in ("scores", "transitions", "weight"):
        direction = rng.normal(size=np.shape(instances[0][name]))
        up, down = ([{**data, name: data[name] + h * direction} for data in instances] for h in (1e-5, -1e-5))
        slopes = (infer.marginals_many(up).log_partition - infer.marginals_many(down).log_partition) / 2e-5
        assert [(part * direction).sum() for part in results.gradient(name)] == pytest.approx(slopes, abs=1e-7)
    p = infer.marginals(**instances[0])
    rule = p.model["y"][0] == p.model["y"][1]
    assert p[rule] == pytest.approx(Listing(p.model).mean(rule))
    assert all(s.feasible for s in infer.sample(5, seed=0, **instances[0]))


def test_a_whole_given_assignment_needs_no_sum():
    def build(m, scores):
        y = m.labels(30, range(30), name="y")
        m.maximize(y.score(scores))
        m.hard(sc.all_different(y))

    scores, codes = np.random.default_rng(4).normal(size=(30, 30)), np.arange(30)
    results = sc.compile(build).marginals_many([{"scores": scores}] * 2, [{"y": codes}, {"y": codes // 2}])
    assert results.log_partition.tolist() == [pytest.approx(scores.trace()), -np.inf]
    assert (results.gradient("scores")[0] == np.eye(30)).all() and (results[0]["y"] == np.eye(30)).all()


def test_gradients_that_do_not_exist_are_refused():
    def build(m, scores):
        m.maximize(m.labels(2, TAGS).score(np.sort(scores)))

    def branching(m, scores):
        m.maximize(m.labels(2, TAGS).score(scores if scores[0, 0] else -scores))

    for function, words in ((build, "through sort"), (branching, "stated on its own")):
        results = sc.compile(function).marginals_many([{"scores": np.ones((2, 3))}])
        assert results.log_partition == pytest.approx(2 + 2 * np.log(3))
        with pytest.raises(sc.ModelError, match=words):
            results.gradient("scores")


def test_a_tree_with_rules_on_words_that_are_data():
    def build(m, scores, one, other):
        heads = m.labels(len(scores), range(len(scores) + 1), name="heads")
        m.maximize(heads.score(scores))
        m.hard(sc.tree(heads))
        m.hard(heads[one] == 0 if other is None else heads[one] == heads[other], name="asked")

    rng, infer = np.random.default_rng(5), sc.compile(build)
    results = infer.marginals_many([{"scores": rng.normal(size=(30, 31)), "one": 7, "other": None}])
    assert results.gradient("scores")[0][7, 0] == pytest.approx(1) and results[0].route == "matrix-tree theorem"
    small = {"scores": rng.normal(size=(4, 5)), "one": 1, "other": 3}
    check(infer.model(**small), infer.marginals(**small))
    with pytest.raises(sc.IntractableError, match="'asked'"):
        infer.marginals(scores=np.zeros((30, 31)), one=1, other=3)
