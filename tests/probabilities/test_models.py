import collections
import math
import random
import threading

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import binom

import softcfn as sc
from softcfn.engines.sums import template
from softcfn.inference.probabilities import running
from tests.probabilities.brute_force import Listing, check, check_samples, without_trellises
from tests.random_models import random_case

TAGS = ["O", "B-X", "I-X"]


@pytest.fixture(params=["forward-backward", "variable elimination"])
def route(request, monkeypatch):
    if request.param == "variable elimination":
        without_trellises(monkeypatch)
    return request.param


def chain(rng, length=6, scale=1.0):
    m = sc.Model()
    y = m.labels(length, TAGS, name="y")
    m.maximize(y.score(scale * rng.normal(size=(length, 3))) + y.transition_score(scale * rng.normal(size=(3, 3))))
    return m, y


def test_random_models_match_their_plain_python_definitions(route):
    outcomes = collections.Counter()
    for seed in range(150):
        case = random_case(random.Random(seed), priorities=False, largest_space=200)
        try:
            p = sc.marginals(case.model)
        except sc.IntractableError as error:
            assert "Hamming" in str(error)
            continue
        feasible = list(filter(case.is_feasible, case.assignments()))
        outcomes[bool(feasible)] += 1
        if not feasible:
            assert p.log_partition == -math.inf
            continue
        logs = -np.array([sum(case.costs(assignment)) for assignment in feasible])
        assert p.log_partition == pytest.approx(logsumexp(logs), abs=1e-8), seed
        outcomes[p.route] += 1
        chances = np.exp(logs - logsumexp(logs))
        for name, place in case.domains:
            taken = np.array([assignment[name, place] for assignment in feasible])
            expected = chances @ (taken if name == "b" else taken[:, None] == p.values(name))
            np.testing.assert_allclose(p[name][place], expected, atol=1e-8)
    assert outcomes[route] > 70 and outcomes[False] > 3


RULES = {
    "local": lambda m, y: m.hard(sc.bio(y)),
    "count": lambda m, y: m.hard((y == "B-X").sum() == 2),
    "soft count": lambda m, y: m.soft((y == "O").sum() <= 1, 0.7, measure="amount"),
    "two bounds": lambda m, y: m.soft(sc.cardinality(y, {"O": (2, 3), "I-X": 1}), 0.7, measure="amount"),
    "deviation": lambda m, y: (m.penalize(abs((y == "O").sum() - 2)), m.hard((y == "O").sum() != 4)),
    "count read twice": lambda m, y: m.penalize(sc.maximum((y == "O").sum() - 2, 0) + (y == "O").sum() * (y[0] == "O")),
    "nearly all": lambda m, y: m.soft((y != "O").sum() >= 7, 1.5),
    "reward": lambda m, y: m.soft((y == "O").sum() == (y == "B-X").sum(), -1.5),
    "existence": lambda m, y: m.soft((y == "I-X").any(), 2.0),
    "automaton": lambda m, y: m.hard(sc.regular(y, {(0, "O"): 0, (0, "B-X"): 1, (1, "I-X"): 0, (1, "O"): 1}, 0, [0])),
    "prefix": lambda m, y: m.soft_prefix(y, lambda prefix: (prefix == "B-X").sum() <= 1, 0.5),
    "runs": lambda m, y: m.soft(sc.one_run_per_label(y), 1.0),
    "second order": lambda m, y: m.soft(y[2:] != y[:-2], 0.8),
}


@pytest.mark.parametrize("scale", [1, 60, 1000])
@pytest.mark.parametrize("name", RULES)
def test_sequences_under_each_kind_of_rule(name, scale, route):
    m, y = chain(np.random.default_rng(scale), 8, scale)
    RULES[name](m, y)
    assert check(m).route == route


def test_rules_and_expressions_have_probabilities(route):
    m, y = chain(np.random.default_rng(0))
    m.soft(rule := (y == "O").sum() <= 2, 1.0)
    p, listing = sc.marginals(m), Listing(m)
    for asked in (rule, ~rule, y == "O", y[1:] != y[:-1], sc.bio(y), sc.one_run_per_label(y), y[0] == y[5]):
        np.testing.assert_allclose(p[asked], listing.mean(asked), atol=1e-12)
    count = (y == "O").sum()
    np.testing.assert_allclose(p[count], listing.table(count, np.arange(7)), atol=1e-12)
    np.testing.assert_allclose(p.mean(count * 0.5), listing.mean(count) / 2)
    np.testing.assert_allclose(p[y[::-2]], p["y"][::-2])
    assert isinstance(p[rule], float) and p[y[0]].shape == (3,) and p[True] == 1
    with pytest.raises(TypeError, match="mean"):
        p[count * 0.5]
    with pytest.raises(sc.ModelError, match="different model"):
        p[sc.Model().bools(2)]


def test_samples_follow_the_distribution(route):
    m, y = chain(np.random.default_rng(1), 4)
    m.hard(sc.bio(y))
    m.soft((y == "O").sum() == 2, 1.0)
    samples = sc.sample(m, 3000, seed=0)
    check_samples(m, [s.assignment for s in samples])
    assert samples[0].objective == m.evaluate(samples[0]).objective and samples[0].status == "feasible"
    draws = [[s["y"].tolist() for s in sc.sample(m, 20, seed=seed)] for seed in (5, 5, 6)]
    assert draws[0] == draws[1] != draws[2] and sc.sample(m, 0) == []


def test_a_path_that_is_hopeless_at_both_ends_still_wins():
    """Rescaled probabilities lose it in the forward and in the backward pass, which then agree on a wrong answer."""
    scores = np.zeros((302, 2))
    scores[:, 1], scores[[0, -1], 1] = 10.0, -1000.0
    m = sc.Model()
    y = m.labels(302, ["A", "B"])
    m.maximize(y.score(scores))
    m.hard(y[1:] == y[:-1])
    p = sc.marginals(m)
    assert p.log_partition == pytest.approx(1000) and p[y][:, 1] == pytest.approx(1)


@pytest.mark.parametrize("mask", [-1e4, -1e30, -1e300, -np.inf])
def test_masks_have_no_probability(mask, route):
    def model(value):
        rng, m = np.random.default_rng(2), sc.Model()
        y, b = m.labels(5, TAGS, name="y"), m.bools(2, name="b")
        scores, transitions = rng.normal(size=(5, 3)), rng.normal(size=(3, 3))
        scores[1, 0] = scores[3, 2] = transitions[0, 2] = value
        m.maximize(y.score(scores) + y.transition_score(transitions) + b @ np.array([0.3, 0.7]) + value * ~b[0])
        m.soft((y == "O").sum() >= 2, -value)
        return m

    p, expected = sc.marginals(model(mask)), check(model(-np.inf))
    assert p.log_partition == pytest.approx(expected.log_partition, abs=1e-10) and p["y"][1, 0] == 0
    np.testing.assert_allclose(np.append(p["y"], p["b"]), np.append(expected["y"], expected["b"]), atol=1e-10)


def test_a_mask_that_must_be_paid_leaves_the_other_scores_their_digits(route):
    def model(value):
        m, y = chain(np.random.default_rng(3), 5)
        m.soft(y == "O", value)
        m.hard((y == "O").sum() <= 3)
        return m

    p = sc.marginals(model(1e30))
    assert p.log_partition == pytest.approx(-2e30)
    np.testing.assert_allclose(p["y"], check(model(200.0))["y"], atol=1e-7)


@pytest.mark.parametrize("scale", [1, 1000])
def test_long_sequences(scale):
    m, y = chain(np.random.default_rng(4), 5000, scale)
    m.hard(sc.bio(y))
    m.hard((y == "B-X").sum() == 3)
    p = sc.marginals(m)
    assert np.isfinite(p.log_partition) and p[y].sum(1) == pytest.approx(1) and p[y][:, 1].sum() == pytest.approx(3)


def test_soft_counts_of_long_sequences_against_the_binomial_distribution():
    counts, m = np.arange(5001), sc.Model()
    y = m.labels(5000, TAGS)
    m.soft((y == "O").sum() <= 5, 0.5, measure="amount")
    ways = binom.logpmf(counts, 5000, 1 / 3) + 5000 * np.log(3)
    assert sc.marginals(m).log_partition == pytest.approx(logsumexp(ways - 0.5 * np.maximum(counts - 5, 0)))
    m = sc.Model()
    m.soft((m.labels(5000, TAGS) == "O").sum() >= 4990, 5430.0)
    assert sc.marginals(m).log_partition == pytest.approx(logsumexp(ways - 5430.0 * (counts < 4990)))


def test_networks_of_small_width_and_their_files(tmp_path):
    """A binary tree of 255 variables, whose leaves are observed, against sums from the leaves upwards."""
    rng, count = np.random.default_rng(5), 255
    tables = rng.random((count, 4, 4))
    scopes = "".join(f"2 {(child - 1) // 2} {child}\n" for child in range(1, count))
    entries = "".join(f"16 {' '.join(map(str, table.ravel()))}\n" for table in tables[1:])
    (path := tmp_path / "tree.uai").write_text(f"MARKOV\n{count}\n{'4 ' * count}\n{count - 1}\n{scopes}{entries}")
    (tmp_path / "tree.uai.evid").write_text("2 200 1 254 3")
    below = np.ones((count, 4))
    below[[200, 254]] = np.eye(4)[[1, 3]]
    for child in range(count - 1, 0, -1):
        below[(child - 1) // 2] *= tables[child] @ below[child]
    p = sc.marginals(sc.read(path))
    assert p.route == "variable elimination" and p.log_partition == pytest.approx(np.log(below[0].sum()))
    np.testing.assert_allclose(p["x"][0], below[0] / below[0].sum())


def test_coupled_chains_with_a_count_are_eliminated():
    rng, m = np.random.default_rng(6), sc.Model()
    y, z = m.labels(60, TAGS), m.labels(60, TAGS)
    m.maximize(y.transition_score(rng.normal(size=(3, 3))) + z.transition_score(rng.normal(size=(3, 3))))
    m.soft(y == z, 0.5)
    m.hard((y == "O").sum() == 4)
    p = sc.marginals(m)
    assert p.route == "variable elimination" and p[y][:, 0].sum() == pytest.approx(4)
    assert all(s.feasible for s in sc.sample(m, 5, seed=0))


def test_a_long_trellis_is_built_when_elimination_does_not_apply(monkeypatch):
    monkeypatch.setattr(template, "BRIEF_WORK", 10.0)
    m, y = chain(np.random.default_rng(7), 9)
    m.soft(sc.one_run_per_label(y), 2.0)
    assert check(m).route == "forward-backward"


def test_small_cases():
    assert sc.marginals(sc.Model()).log_partition == 0
    m = sc.Model()
    none, one, x, wide = m.labels(0, TAGS), m.labels(2, ["A"]), m.ints(2, [-1, 1], [0, 2]), m.ints((), 0, 999)
    m.copy().bools(3)  # another copy's variables do not count
    m.minimize(5 + 0 * x.sum() + (wide >= 10) * np.inf)
    p = sc.marginals(m)
    assert p.log_partition == pytest.approx(math.log(40) - 5) and p[none].shape == (0, 3) and (p[one] == 1).all()
    assert p.values(x).tolist() == [-1, 0, 1, 2] and p[x].tolist() == [[0.5, 0.5, 0, 0], [0, 0, 0.5, 0.5]]
    m.hard(x[0] > x[1])
    assert sc.marginals(m).log_partition == -math.inf
    for ask in (lambda: sc.marginals(m)[x], lambda: sc.sample(m)):
        with pytest.raises(sc.NoSolutionError):
            ask()


@pytest.fixture
def crowded(monkeypatch):
    """A model with a harmless count, and a rule that is out of reach."""
    monkeypatch.setattr(running, "MOST_WORK", 2e7)
    rng, m = np.random.default_rng(8), sc.Model()
    y = m.labels(30, range(40), name="y")
    m.maximize(y.score(scores := rng.normal(size=(30, 40))))
    m.soft((y == 0).sum() <= 2, 1.0, name="few zeros")
    m.soft(sc.all_different(y), 0.1, name="all differ", measure="amount")
    return m, scores


def test_refusals_name_the_rule_at_fault(crowded):
    with pytest.raises(sc.IntractableError, match="the rule 'all differ'") as caught:
        sc.marginals(crowded[0])
    assert caught.value.rule == "all differ"
    m = sc.Model()
    x, (first, second) = m.bools(80), np.triu_indices(80, 1)
    m.maximize((x[first] == x[second]).sum())
    with pytest.raises(sc.IntractableError, match="the objective"):
        sc.sample(m)
    for state, words in (
        (lambda m, x: m.soft(x[0] > 1, priority=1, name="first"), "'first' has a priority"),
        (lambda m, x: m.hard(sc.holds(lambda v: v.sum() > 3, x), name="mine"), "'mine': it calls a Python"),
        (lambda m, x: m.soft(m.ints((), 0, 10**12) > x[0], name="far"), "'far': its variables have too many"),
    ):
        state(m := sc.Model(), m.ints(9, 0, 9))
        with pytest.raises(sc.ModelError, match=words):
            sc.marginals(m)


def test_an_estimate_comes_on_request_and_says_so(crowded):
    m, scores = crowded
    p = sc.marginals(m, estimate=True, seed=0)
    assert not p.exact and "estimate" in repr(p) and "'all differ'" in p.route and 5000 < p.effective_samples < 10_000
    rng = np.random.default_rng(0)
    draws = (scores + rng.gumbel(size=(20_000, 30, 40))).argmax(2)
    repeats = np.count_nonzero(np.diff(np.sort(draws)) == 0, axis=1)
    weights = np.exp(-0.1 * repeats - ((draws == 0).sum(1) > 2))
    assert p.log_partition == pytest.approx(logsumexp(scores, 1).sum() + np.log(weights.mean()), abs=0.02)
    assert p["y"][0] == pytest.approx(np.bincount(draws[:, 0], weights, 40) / weights.sum(), abs=0.02)
    assert p[m["y"][0] == 1] == pytest.approx(p["y"][0, 1])
    assert sc.marginals(chain(rng)[0], estimate=True).exact


def test_a_sum_that_would_overrun_the_limit_is_not_begun(monkeypatch):
    m = chain(np.random.default_rng(9))[0]
    assert sc.marginals(m, time_limit=600).exact
    monkeypatch.setattr("softcfn.engines.sums.template._TIMES", np.full(4, 1e12))  # nanoseconds for each step
    with pytest.raises(TimeoutError):
        sc.marginals(m, time_limit=600)


def test_limits_and_bad_arguments():
    m, stop = chain(np.random.default_rng(9))[0], threading.Event()
    stop.set()
    for limit in ({"time_limit": 0}, {"stop": stop}):
        with pytest.raises(TimeoutError):
            sc.marginals(m, **limit)
    for count in (-1, 2.5, 10**9):
        with pytest.raises(sc.ModelError, match="samples"):
            sc.sample(m, count)
    with pytest.raises(TypeError, match="need a Model"):
        sc.marginals(sc.Decoder(TAGS))


def test_the_time_limit_of_a_decoder_or_a_compiled_model_covers_its_sums():
    def rules(m, y):
        m.soft((y == 0).sum() <= 1)

    def build(m, scores):
        m.maximize((y := m.labels(3, range(3))).score(scores))
        rules(m, y)

    for ask in (
        lambda limit: sc.Decoder(3, rules, time_limit=limit).marginals([np.eye(3)]).log_partition[0],
        lambda limit: sc.compile(build, time_limit=limit).marginals(scores=np.eye(3)).log_partition,
    ):
        assert ask(600) == pytest.approx(ask(None))
        with pytest.raises(TimeoutError):
            ask(0)
