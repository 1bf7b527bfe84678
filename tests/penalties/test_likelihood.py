import itertools
import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import softcfn as sc

LABELS, NAMES = ["a", "b", "c"], ["has an a", "no repeats"]
PATHS = np.array(list(itertools.product(range(3), repeat=4)))
FEATURES = np.column_stack([0.01 * (PATHS != 0).all(1), 30.0 * (PATHS[:, 1:] == PATHS[:, :-1]).sum(1)])


def rules(m, y):
    m.hard(y[0] != "c", name="c is not first")
    m.soft((y == "a").any(), 0.01, name="has an a")
    m.soft(y[1:] != y[:-1], 30.0, name="no repeats")


def objectives(scores, weights):
    return np.where(PATHS[:, 0] == 2, -np.inf, scores[:, np.arange(4), PATHS].sum(2) - FEATURES @ weights)


def corpus(weights):
    """Scores, and the numbers of paths that are drawn with their probabilities."""
    random = np.random.default_rng(0)
    scores = random.normal(size=(60, 4, 3))
    return scores, (objectives(scores, weights) + random.gumbel(size=(60, len(PATHS)))).argmax(1)


def by_enumeration(scores, agrees):
    def loss(penalties):
        own = objectives(scores, penalties / [0.01, 30])
        return (logsumexp(own, 1) - logsumexp(own, 1, agrees)).sum()

    return dict(zip(NAMES, minimize(loss, np.zeros(2)).x / [0.01, 30], strict=True))


def test_it_finds_the_maximum_of_the_likelihood(tmp_path):
    scores, drawn = corpus([100, 0.02])
    expected = pytest.approx(by_enumeration(scores, np.arange(len(PATHS)) == drawn[:, None]), rel=1e-3)
    models = [sc.Decoder(LABELS, rules).model(own) for own in scores]
    learned = sc.learn_penalties(models, PATHS[drawn], method="likelihood")
    tagger = sc.ConstrainedTagger(LABELS, rules, method="likelihood").fit(scores, PATHS[drawn])
    assert dict(learned) == expected
    assert dict(tagger.penalties_) == expected
    losses = [entry.loss for entry in learned.history]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] == pytest.approx(tagger.penalties_.history[-1].loss)
    assert learned.plot(tmp_path / "curve.png").axes[0].lines[0].get_label() == "minus the log-likelihood"


def test_variables_that_gold_omits_are_summed_over():
    scores, drawn = corpus([100, 0.02])

    def build(own):
        m = sc.Model()
        y = sc.concatenate([m.labels(3, LABELS, name="seen"), m.labels(1, LABELS, name="hidden")])
        m.maximize(y.score(own))
        rules(m, y)
        return m

    learned = sc.learn_penalties(map(build, scores), [{"seen": path} for path in PATHS[drawn, :3]], method="likelihood")
    agrees = (PATHS[:, :3] == PATHS[drawn, None, :3]).all(2)
    assert dict(learned) == pytest.approx(by_enumeration(scores, agrees), rel=1e-3)


def coin():
    m = sc.Model()
    b = m.bools(name="b")
    m.soft(b, 2.0, name="on")
    m.soft(b | ~b, name="always")
    return m


@pytest.mark.parametrize(
    ("heads", "nonnegative", "penalty"), [(9, True, math.log(9)), (1, True, 0), (1, False, -math.log(9)), (5, True, 0)]
)
def test_without_scores_the_penalty_is_the_log_odds(heads, nonnegative, penalty):
    gold = [toss < heads for toss in range(10)]
    learned = sc.learn_penalties([coin()] * 10, gold, method="likelihood", nonnegative=nonnegative)
    assert dict(learned) == pytest.approx({"on": penalty / 2, "always": 1}, abs=1e-3)


def test_a_rule_that_gold_never_breaks_is_smoothed():
    """Half a toss of a fair coin is a quarter of a breach, in ten tosses."""
    learned = sc.learn_penalties([coin()] * 10, [True] * 10, method="likelihood")
    assert 2 * learned["on"] == pytest.approx(math.log(9.75 / 0.25), abs=0.01)


def test_a_breach_that_the_scores_alone_make_rare_does_not_throw_the_weight_far():
    m = coin()
    rare = m.bools(name="rare")
    m.maximize(-8 * rare)
    m.soft(~rare, name="rare")
    learned = sc.learn_penalties([m] * 10, [{"b": toss < 9, "rare": False} for toss in range(10)], method="likelihood")
    assert learned["rare"] == pytest.approx(math.log(20), abs=0.2)


def test_an_infinite_score_term_forbids_at_every_weight():
    m = sc.Model()
    m.penalize(-m.labels(1, LABELS).score([[0, -1, -np.inf]]), name="score")
    learned = sc.learn_penalties([m] * 4, [["a"]] * 3 + [["b"]], method="likelihood")
    assert learned["score"] == pytest.approx(math.log(3), abs=1e-3)


def test_what_has_no_likelihood_is_refused():
    m = sc.Model()
    m.soft(sc.all_different(m.labels(40, range(40))), name="distinct")
    with pytest.raises(sc.IntractableError, match="distinct"):
        sc.learn_penalties([m], [np.arange(40)], method="likelihood")
    with pytest.raises(sc.ModelError, match="has no margin"):
        sc.learn_penalties([coin()], [True], method="likelihood", margin=1.0)
