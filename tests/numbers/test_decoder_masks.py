"""Masks and huge penalties in a Decoder, against exact arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import softcfn as sc


@pytest.mark.parametrize("time_limit", [None, 60])
@pytest.mark.parametrize("by_weight", [False, True])
@pytest.mark.parametrize("big", [1e9, 1e18, float(np.finfo(np.float32).max)])
@pytest.mark.parametrize("k", [2, 3])
def test_avoided_huge_numbers_change_nothing(k, big, by_weight, time_limit):
    def rules(m, y):
        m.soft(y[0] == 1, 1.0 if by_weight else big, name="huge")
        m.soft((y == 1).sum() <= 2, 0.7, name="few")

    random = np.random.default_rng(k)
    scores, moves = random.normal(size=(6, 4, k)), random.normal(size=(k, k))
    scores[:, 2, 0] = moves[0, 0] = -big
    decoder = sc.Decoder(range(k), rules, transitions=moves, time_limit=time_limit)
    decoded = decoder.decode(scores, weights={"huge": big} if by_weight else None)
    for table, labels, objective in zip(scores, decoded, decoded.objectives, strict=True):

        def value(y, table=table):
            parts = [*table[range(4), y], *moves[y[:-1], y[1:]], -big * (y[0] != 1), -0.7 * (y.count(1) > 2)]
            return sum(map(Fraction, parts))

        best = max(itertools.product(range(k), repeat=4), key=value)
        assert tuple(labels) == best and objective == pytest.approx(float(value(best)), abs=1e-12)
