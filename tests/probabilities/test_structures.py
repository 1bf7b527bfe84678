"""Trees and spans."""

import itertools
from math import comb, log

import numpy as np
import pytest

import softcfn as sc
from tests.probabilities.brute_force import Listing, check, check_samples

KINDS = list(itertools.product([False, True], repeat=2))


def parse(scores, projective=False, single_root=True):
    m = sc.Model()
    heads = m.labels(len(scores), range(len(scores) + 1), name="heads")
    m.maximize(heads.score(scores))
    m.hard(sc.tree(heads, projective, single_root), name="tree")
    return m, heads


@pytest.mark.parametrize(("projective", "single_root"), KINDS)
def test_trees_match_brute_force(projective, single_root):
    rng, outcomes = np.random.default_rng(0), set()
    for count, scale, banned in itertools.product((1, 2, 3, 5), (1, 30, 1000), (0, 0.3, 0.6)):
        for mask in (-np.inf, -1e30):
            scores = np.where(
                rng.random((count, count + 1)) < banned, mask, scale * rng.normal(size=(count, count + 1))
            )
            m, _ = parse(scores, projective, single_root)
            if -np.inf < (p := sc.marginals(m)).log_partition < -1e29:  # then a mask is a large penalty
                expected = check(parse(np.where(scores == mask, -1e5, scores), projective, single_root)[0])
                np.testing.assert_allclose(p["heads"], expected["heads"], atol=1e-6)
            else:
                check(m, p)
            outcomes.add((p.route, p.log_partition > -1e29))
    route = "inside-outside" if projective else "matrix-tree theorem"
    assert {(route, True), (route, False)} <= outcomes


@pytest.mark.parametrize("count", [30, 150])
def test_trees_are_counted_as_by_the_known_formulas(count):
    counts = {
        (False, False): (count + 1) ** (count - 1),
        (False, True): count ** (count - 1),
        (True, False): comb(3 * count, count) // (2 * count + 1),
        (True, True): comb(3 * count - 2, count - 1) // count,
    }
    for kind, number in counts.items():
        assert sc.marginals(parse(np.zeros((count, count + 1)), *kind)[0]).log_partition == pytest.approx(log(number))


@pytest.mark.parametrize(("projective", "single_root"), KINDS)
@pytest.mark.parametrize("scale", [5, 1000])
def test_marginals_of_long_trees_are_the_derivatives_of_the_log_partition(projective, single_root, scale):
    rng = np.random.default_rng(1)
    scores, direction = scale * rng.normal(size=(40, 41)), rng.normal(size=(40, 41))
    up, p, down = (sc.marginals(parse(scores + h * direction, projective, single_root)[0]) for h in (1e-4, 0, -1e-4))
    assert (p["heads"] * direction).sum() == pytest.approx((up.log_partition - down.log_partition) / 2e-4, abs=1e-5)
    assert p["heads"].sum(1) == pytest.approx(1) and p["heads"].min() >= 0


def labelled(rng, count, projective, labels_first):
    m, names = sc.Model(), ["root", "left", "right"]
    labels = m.labels(count, names, name="labels") if labels_first else None
    heads = m.ints(count, 0, count, name="heads")
    labels = labels if labels_first else m.labels(count, names, name="labels")
    m.maximize(sc.constant(rng.normal(size=(count, count + 1, 3)))[np.arange(count), heads, labels.codes].sum())
    m.hard(sc.tree(heads, projective))
    m.hard((heads == 0) == (labels == "root"))
    m.soft(labels != "left", 0.4)
    return m


@pytest.mark.parametrize(("projective", "labels_first"), KINDS)
def test_labelled_arcs(projective, labels_first):
    rng = np.random.default_rng(2)
    assert check(labelled(rng, 4, projective, labels_first)).route != "forward-backward"
    m = labelled(rng, 3, projective, labels_first)
    check_samples(m, [s.assignment for s in sc.sample(m, 1500, seed=0)])


def test_heads_as_functions_of_variables_and_as_constants():
    rng, m = np.random.default_rng(3), sc.Model()
    arcs, others = m.ints(3, 0, 11, name="arcs"), m.ints((2, 2), 0, 2, name="others")  # a head and one of two labels
    m.maximize(sc.constant(rng.normal(size=(3, 12)))[np.arange(3), arcs].sum() + 0.3 * others.sum())
    m.hard(sc.tree(sc.concatenate([arcs // 2, [2]])))
    m.hard(sc.tree(others, axis=1, projective=True))
    assert check(m).route == "matrix-tree theorem and inside-outside"


@pytest.mark.parametrize(("projective", "single_root"), KINDS)
@pytest.mark.parametrize("loop", [0, 40])
def test_samples_of_trees(projective, single_root, loop):
    """A random walk hardly leaves a loop of two strong arcs."""
    scores = np.random.default_rng(4).normal(size=(4, 5)) / 2
    scores[[0, 1], [2, 1]] += loop
    m, _ = parse(scores, projective, single_root)
    check_samples(m, [s.assignment for s in sc.sample(m, 2000, seed=0)])


def test_other_rules_on_a_tree():
    rng = np.random.default_rng(5)
    for count in (4, 30):
        m, heads = parse(rng.normal(size=(count, count + 1)))
        p, pair = sc.marginals(m), (heads[0] == 2) & (heads[2] == 2)
        assert p[sc.tree(heads)] == pytest.approx(1) and 0 < p[pair] < p[heads][0, 2]
        if count == 4:
            assert p[pair] == pytest.approx(Listing(m).mean(pair))
        m.soft((heads == 1).sum() <= 1, 2.0, name="one child")
        if count == 4:
            check(m)
    with pytest.raises(sc.IntractableError, match="'one child'"):
        sc.marginals(m)
    assert not sc.marginals(m, estimate=200).exact


def spans(rng, rule, count, scale, labelled):
    m, starts, lengths = sc.Model(), rng.integers(0, 5, count), rng.integers(0, 4, count)
    y = m.labels(count, ["none", "A", "B"][: 2 + labelled], name="y")
    scores = scale * rng.normal(size=(count, 2 + labelled))
    m.maximize(y.score(np.where(rng.random(scores.shape) < 0.1, -np.inf, scores)))
    m.hard(rule(starts, lengths, present=y != "none"))
    return m


@pytest.mark.parametrize("rule", [sc.no_overlap, sc.no_crossing])
def test_spans_match_brute_force(rule):
    rng = np.random.default_rng(6)
    results = [check(spans(rng, rule, 7, scale, trial % 2)) for trial in range(20) for scale in (1, 1000)]
    assert sum(p.route == "inside-outside" and p.log_partition > -np.inf for p in results) > 15
    while sc.marginals(m := spans(rng, rule, 6, 0.5, True)).log_partition == -np.inf:
        pass
    check_samples(m, [s.assignment for s in sc.sample(m, 2000, seed=0)])


@pytest.mark.parametrize("rule", [sc.no_overlap, sc.no_crossing])
def test_a_span_that_must_be_present(rule):
    def model(penalty):
        m = sc.Model()
        chosen = m.bools(7, name="chosen")
        m.maximize(chosen @ np.linspace(-1, 1, 7))
        m.hard(rule([0, 0, 1, 1, 2, 3, 4], [1, 2, 2, 3, 3, 2, 1], present=chosen))
        m.soft(chosen[2], penalty)
        return m

    np.testing.assert_allclose(sc.marginals(model(1e30))["chosen"], check(model(np.inf))["chosen"], atol=1e-12)


def test_all_spans_of_a_long_text():
    starts, lengths = np.arange(2000).repeat(3), np.tile([1, 2, 3], 2000)
    ways = [0, 0, 1]  # to cover each prefix, in which a word may also stay uncovered
    for _ in range(2000):
        ways.append(2 * ways[-1] + ways[-2] + ways[-3])
    m, fits = sc.Model(), starts + lengths <= 2000
    m.hard(sc.no_overlap(starts[fits], lengths[fits], present=m.bools(fits.sum())))
    assert sc.marginals(m).log_partition == pytest.approx(log(ways[-1]))
