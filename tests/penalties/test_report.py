import itertools
import math

import numpy as np
import pytest

import softcfn as sc

RULES = {  # written once for expressions and arrays
    "no neighbours": lambda b: ~(b[1:] & b[:-1]),
    "ends agree": lambda b: b[:1] == b[-1:],
    "some": lambda b: b.any(keepdims=True),
}
WEIGHTS = {"no neighbours": 0.7, "ends agree": 0.0, "some": math.inf}


def brute_force(scores, weights):
    def cost(b):
        broken = {name: (~RULES[name](b)).sum() for name in weights}
        return sum(weights[name] * count for name, count in broken.items() if count) - scores @ b

    return min(map(np.array, itertools.product([False, True], repeat=4)), key=cost)


def test_the_report_matches_brute_force():
    random = np.random.default_rng(0)
    scores, gold = random.normal(size=(40, 4)), random.random((40, 4)) < 0.4
    models = [sc.Model() for _ in scores]
    for m, own in zip(models, scores, strict=True):
        b = m.bools(4, name="b")
        m.penalize(-(b @ own), name="score")
        m.soft(RULES["no neighbours"](b), name="no neighbours")
        m.soft(RULES["ends agree"](b), name="ends agree")
        m.hard(RULES["some"](b), name="some")
    report = sc.rule_report(models, gold, {"no neighbours": 0.7, "ends agree": 0.0})

    def accuracy(weights):
        return np.mean([brute_force(own, weights) for own in scores] == gold)

    assert report.accuracy == pytest.approx(accuracy(WEIGHTS))
    assert report.unconstrained_accuracy == pytest.approx(accuracy({}))
    for name, rule in RULES.items():
        kept = np.array([rule(own) for own in gold])
        lost = accuracy(WEIGHTS) - accuracy({other: w for other, w in WEIGHTS.items() if other != name})
        free = sum((~rule(own > 0)).sum() for own in scores)
        assert report[name] == (name, kept.size, (~kept).sum(), free, WEIGHTS[name], pytest.approx(lost))
    assert report["score"][1:5] == (None, None, None, 1)
    assert [own[:2] for own in report.conflicts] == [(i, "some") for i in np.flatnonzero(~gold.any(1))] != []
    assert "Gold breaks a hard rule" in repr(report)


def test_an_infeasible_instance_counts_as_wrong():
    m = sc.Model()
    b = m.bools(name="b")
    m.hard(b, name="on")
    m.hard(~b, name="off")
    report = sc.rule_report([m], [{"b": True}])
    assert (report.accuracy, report["off"].accuracy_lost, report.conflicts) == (0, -1, ((0, "off", ()),))
