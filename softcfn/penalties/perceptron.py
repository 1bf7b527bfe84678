"""The averaged structured perceptron: after each mistake, make dearer the rules that the prediction broke."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator as Random

from softcfn.gates.kinds import Flags
from softcfn.penalties.corpus import ERRORS, RULES, Corpus, Step, column_weights, rounded
from softcfn.penalties.pool import Pool, filled

_FIRST_STEP = 0.5  # in units of score for a typical breach
_SHRINK, _GROW = 0.5, 1.2
_SETTLED = 0.005  # of the first step


def perceptron(
    corpus: Corpus, signed: Flags, random: Random, margin: float | None, step: float | None
) -> Iterator[Step]:
    """A step per pass over the corpus, with the average of the weights in that pass.

    Unless ``step`` is given, each rule has its own, which starts from the sizes of the scores and of the rule. It
    grows while passes move the weight one way, and shrinks once they do not.
    """
    pool = Pool(corpus)
    yield pool.start()[0]
    sizes, informed = pool.sizes(), pool.informed()
    weights = pool.unit() / sizes
    first = np.full(len(sizes), step) if step else _FIRST_STEP * weights / sizes
    steps, lower, drift = first, np.where(signed, -np.inf, 0), np.zeros(len(sizes))
    while True:
        before, total, moved, errors = weights, np.zeros(len(sizes)), np.zeros(len(sizes), bool), 0.0
        for chosen in random.permutation(corpus.size).tolist():
            excess = corpus.excess(column_weights(rounded(weights), margin or 0.0), chosen)[0]
            if excess[ERRORS] > 0:
                weights = np.maximum(weights + steps * excess[RULES], lower)
                moved |= excess[RULES] != 0
                errors += excess[ERRORS]
            total += weights
        informed |= moved
        yield Step(rounded(filled(total / corpus.size, informed)), errors / corpus.cells, margin or 0.0)
        if not (moved & (steps > _SETTLED * first)).any():
            return
        if not step:
            change = np.sign(weights - before)
            steps = steps * np.where(moved, np.where((change != 0) & (change != -drift), _GROW, _SHRINK), 1)
            drift = np.where(moved, change, drift)
