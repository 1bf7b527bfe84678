"""A hidden Markov model whose states emit several features of a token and its neighbours, as in naive Bayes."""

import functools
import zlib
from collections.abc import Sequence

import numpy as np

from examples.corpora.hmm import shape

# The features are far from independent, so each log-probability counts for less than 1.
WEIGHTS = {"word": 0.3, "prefix": 0.3, "shapes": 0.25, "previous": 0.2, "next": 0.2, "place": 0.2}
_BUCKETS = 4096  # each feature's values are hashed to this many


@functools.cache
def features(words: tuple[str, ...]) -> np.ndarray:
    """A row per token, with the bucket of each feature in WEIGHTS."""
    lower, shapes = ["^", *map(str.lower, words), "$"], ["^", *map(shape, words), "$"]
    rows = [
        {
            "word": lower[i],
            "prefix": lower[i][:4] if lower[i].isalpha() else shapes[i],
            "shapes": " ".join(shapes[i - 1 : i + 2]),
            "previous": lower[i - 1],
            "next": lower[i + 1],
            "place": str(5 * (i - 1) // len(words)),  # which fifth of the sequence
        }
        for i in range(1, len(words) + 1)
    ]
    return np.array([[zlib.crc32(row[name].encode()) % _BUCKETS for name in WEIGHTS] for row in rows])


class NaiveBayesHmm:
    """Estimated by counting. Features that occur together let unlabelled data teach one of them through the others."""

    def __init__(self, sequences: Sequence[Sequence[str]], tags: Sequence[Sequence[str]], labels: Sequence[str]):
        code_of, k = {label: code for code, label in enumerate(labels)}, len(labels)
        paths = [[code_of[tag] for tag in path] for path in tags]
        codes, previous = np.concatenate(paths), np.concatenate([[k, *path[:-1]] for path in paths])
        moves = np.full((k + 1, k), 0.1)  # the last row is the start
        np.add.at(moves, (previous, codes), 1)
        moves = np.log(moves / moves.sum(1, keepdims=True))
        self.transitions, self._start = moves[:k], moves[k]

        counts = np.zeros((len(WEIGHTS), _BUCKETS, k))
        buckets = np.concatenate([features(tuple(words)) for words in sequences])
        np.add.at(counts, (np.arange(len(WEIGHTS)), buckets, codes[:, None]), 1)
        # Witten-Bell smoothing: a label meets a new value as often as it has met one so far.
        overall = (counts.sum(2, keepdims=True) + 0.5) / (len(codes) + 0.5 * _BUCKETS)
        distinct = np.count_nonzero(counts, axis=1, keepdims=True) + 1
        self._emissions = np.log((counts + distinct * overall) / (counts.sum(1, keepdims=True) + distinct))

    def scores(self, words: Sequence[str]) -> np.ndarray:
        """One row per word. The first row includes the probability of starting with each label."""
        scores = list(WEIGHTS.values()) @ self._emissions[np.arange(len(WEIGHTS)), features(tuple(words))]
        scores[0] += self._start
        return scores
