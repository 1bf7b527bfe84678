"""Rules that only forbid labels and pairs take a route of their own, which must give the same answers."""

import itertools

import numpy as np
import pytest

import softcfn as sc
from softcfn.inference.decoder.plain_chain import PlainChain

TAGS = ["O", "B", "I", "L", "U"]
O, B, I, L, U = range(5)  # noqa: E741


def bilou(path):
    return all((one in (B, I)) == (other in (I, L)) for one, other in itertools.pairwise((O, *path, O)))


# By name: the rule, the same on a tuple of codes, and whether it is plain.
RULES = {
    "none": (None, lambda path: True, True),
    "bilou": (sc.bilou, bilou, True),
    "no repeats": (lambda y: y[1:] != y[:-1], lambda path: all(np.diff(path)), True),
    "never": (lambda y: y != "U", lambda path: U not in path, True),
    "inside": (lambda y: y[1:-1] != "U", lambda path: U not in path[1:-1], True),
    "ends": (lambda y: (y[0] != "B") & (y[-1] != "I"), lambda path: path[0] != B and path[-1] != I, True),
    "odd tokens": (lambda y: y[1::2] != "U", lambda path: U not in path[1::2], False),
    "odd pairs": (lambda y: y[1::2] != y[:-1:2], lambda path: all(np.diff(path)[::2]), False),
    "by length": (lambda y: y != TAGS[len(y) % 5], lambda path: len(path) % 5 not in path, False),
    "count": (lambda y: (y == "B").sum() <= 1, lambda path: path.count(B) <= 1, False),
}


@pytest.fixture
def answered(monkeypatch):
    """For each call of the plain route, whether it gave the answer."""
    calls, run = [], PlainChain._run

    def spy(*arguments):
        found = run(*arguments)
        calls.append(found is not None)
        return found

    monkeypatch.setattr(PlainChain, "_run", spy)
    return calls


def options_of(table):
    return {"transitions": table[:-2], "start": table[-2], "end": table[-1]}


def scored_paths(scores, table, holds):
    """The paths that keep the rule, the cells of the table that they use, and their scores."""
    paths = np.array([path for path in itertools.product(range(5), repeat=len(scores)) if holds(path)])
    tokens = np.arange(len(scores))
    rows = np.concatenate([np.full((len(paths), 1), 5), paths[:, :-1], np.full((len(paths), 1), 6)], 1)
    columns = np.concatenate([paths, paths[:, -1:]], 1)
    return paths, (rows, columns), scores[tokens, paths].sum(1) + table[rows, columns].sum(1)


def enumerated(scores, table, holds):
    """The log-partition, the marginals and the transition counts."""
    (paths, cells, logs), tokens = scored_paths(scores, table, holds), np.arange(len(scores))
    total, marginals, counts = np.logaddexp.reduce(logs), np.zeros_like(scores), np.zeros_like(table)
    np.add.at(marginals, (tokens, paths), np.exp(logs - total)[:, None])
    np.add.at(counts, cells, np.exp(logs - total)[:, None])
    return total, marginals, counts


def assert_sums(found, expected):
    for instance, (total, marginals, counts) in enumerate(expected):
        assert found.log_partition[instance] == pytest.approx(total, abs=1e-9)
        np.testing.assert_allclose(found[instance], marginals, atol=1e-9)
        np.testing.assert_allclose(found.transition_counts[instance], counts, atol=1e-9)


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("scale", [1, 60, 1000])
def test_sums_match_enumeration(name, scale, answered):
    (rule, holds, is_plain), rng = RULES[name], np.random.default_rng(scale)
    scores, table = [scale * rng.normal(size=(n, 5)) for n in (4, 1, 5, 2, 3)], scale * rng.normal(size=(7, 5))
    scores[0][1, L], scores[2][0, U], table[U, O] = -np.inf, -1e30, -1e4
    decoder = sc.Decoder(TAGS, rule, **options_of(table))
    whole = [enumerated(own, table, holds) for own in scores]
    assert_sums(decoder.marginals(scores), whole)
    assert scale > 1 or answered == [True] * is_plain
    for own, expected in zip(scores, whole, strict=True):
        assert_sums(decoder.marginals([own]), [expected])

    drawn = decoder.sample([np.where(own < -1e29, own, 0) for own in scores], seed=0).codes[0]
    for codes in (drawn, np.where(rng.random(len(drawn)) < 0.5, drawn, -1)):
        batch = decoder.batch(scores)
        agrees = (codes[:, None] < 0) | (codes[:, None] == np.arange(5))
        narrowed = np.split(np.where(agrees, batch.scores, -np.inf), batch.offsets[1:-1])
        given = [enumerated(own, table, holds) for own in narrowed]
        assert_sums(decoder.marginals(batch, given=codes), given)
        differences = [list(map(np.subtract, *pair)) for pair in zip(whole, given, strict=True)]
        assert_sums(decoder.contrast(batch, codes), differences)


@pytest.mark.parametrize("name", RULES)
def test_the_best_labels_match_enumeration(name, answered):
    (rule, holds, is_plain), rng = RULES[name], np.random.default_rng(0)
    scores, table = [rng.integers(-9, 9, (n, 5)) * 1.0 for n in (4, 1, 5, 2, 3)], rng.integers(-9, 9, (7, 5)) * 1.0
    scores[0][1, L], scores[2][0, U], table[U, O] = -np.inf, -1e30, -1e4
    found = sc.Decoder(TAGS, rule, **options_of(table)).decode(scores)
    assert answered == [True] * is_plain and found.feasible.all() and found.proven.all()
    for instance, own in enumerate(scores):
        paths, _, logs = scored_paths(own, table, holds)
        codes = list(map(TAGS.index, found[instance]))
        assert codes == paths[logs.argmax()].tolist() or not is_plain
        assert found.objectives[instance] == logs.max()
        assert found.emission_scores[instance] == own[np.arange(len(own)), codes].sum()
    without_transitions = sc.Decoder(TAGS, rule).decode(scores).objectives
    assert without_transitions.tolist() == [scored_paths(own, np.zeros((7, 5)), holds)[2].max() for own in scores]
    assert name != "bilou" or answered == [True, True]


@pytest.mark.parametrize("count", [1, 2, 8, 9, 17, 33, 73])
def test_any_number_of_labels_and_long_sequences_agree_with_the_general_route(count, answered):
    rng = np.random.default_rng(count)
    scores, table = [5 * rng.normal(size=(n, count)) for n in (700, 1, 9, 700)], rng.normal(size=(count + 2, count))
    decoder = sc.Decoder(count, lambda y: y[1:] >= y[:-1] - 3, n_jobs=2, **options_of(table))
    general = decoder.marginals([own / 2 for own in scores], emission_scale=2)
    assert_sums(decoder.marginals(scores), zip(general.log_partition, general, general.transition_counts, strict=True))
    best, general = decoder.decode(scores), decoder.decode([own / 2 for own in scores], emission_scale=2)
    assert best.codes.tolist() == general.codes.tolist()
    np.testing.assert_allclose(best.transition_scores, general.transition_scores)
    assert answered == [True, True]


def test_a_change_of_the_rules_is_noticed(answered):
    banned = ["B"]
    decoder, scores = sc.Decoder(TAGS, lambda y: y != banned[0], transitions=np.zeros((5, 5))), np.zeros((1, 3, 5))
    assert not decoder.marginals(scores).probabilities[:, B].any()
    banned[0] = "L"
    assert (decoder.marginals(scores).probabilities == 0).tolist() == [[False, False, False, True, False]] * 3
    assert answered == [True, True]


def test_impossible_and_invalid_scores_go_to_the_general_route(answered):
    decoder, scores = sc.Decoder(TAGS, sc.bilou, transitions=np.zeros((5, 5))), np.zeros((2, 2, 5))
    assert decoder.contrast(decoder.batch(scores), np.array([O, O, O, L])).log_partition[1] == np.inf
    scores[1, 0, [O, B, U]] = -np.inf
    assert decoder.marginals(scores).log_partition.tolist() == [pytest.approx(np.log(5)), -np.inf]
    assert decoder.decode(scores).feasible.tolist() == [True, False]
    for number, call in itertools.product((np.nan, np.inf), (decoder.marginals, decoder.decode)):
        scores[1, 0, I] = number
        with pytest.raises(sc.ModelError, match="instance 1"):
            call(scores)
    assert answered == [False] * 7
