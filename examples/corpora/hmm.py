"""A hidden Markov model, estimated by counting."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np


class Tagged(NamedTuple):
    words: list[str]
    tags: list[str]


def shape(word: str) -> str:
    """The word's form: "Dijkstra" gives "Aa", "W" gives "A", and "1992" gives "9999"."""
    return re.sub(r"\d", "9", re.sub(r"[A-Z]+", "A", re.sub(r"[^\W\dA-Z]+", "a", word)))[:5]


class Hmm:
    """Log-probabilities of labels and words. A word that a label has not shown is scored by its ``kind``."""

    def __init__(self, corpus: Sequence[Tagged], labels: Sequence[str], kind: Callable[[str], Hashable] = shape):
        codes, k = {label: code for code, label in enumerate(labels)}, len(labels)
        moves = np.full((k + 1, k), 0.1)  # the last row is the start
        self._kind, self._words, self._kinds = kind, defaultdict(lambda: np.zeros(k)), defaultdict(lambda: np.zeros(k))
        for words, tags in corpus:
            path = [codes[tag] for tag in tags]
            np.add.at(moves, ([k, *path[:-1]], path), 1)
            for word, code in zip(words, path, strict=True):
                self._kinds[kind(word)][code] += not self._words[word][code]
                self._words[word][code] += 1
        moves = np.log(moves / moves.sum(1, keepdims=True))
        self.transitions, self._start = moves[:k], moves[k]
        self._tokens, self._types = sum(self._words.values(), np.zeros(k)), sum(self._kinds.values(), np.zeros(k))
        self._sizes = Counter(map(kind, self._words))

    def scores(self, words: Sequence[str]) -> np.ndarray:
        """One row per word. The first row includes the probability of starting with each label."""
        none, kinds = np.zeros_like(self._start), [self._kind(word) for word in words]
        seen = np.array([self._words.get(word, none) for word in words])
        alike = np.array([self._kinds.get(kind, none) for kind in kinds])
        sizes = np.array([[self._sizes[kind] + 1] for kind in kinds])
        # Witten-Bell smoothing: a label meets a new word as often as it has met one so far.
        new = (alike + 0.1) / (self._types + 0.1 * (len(self._sizes) + 1)) / sizes
        scores = np.log((seen + (self._types + 1) * new) / (self._tokens + self._types + 1))
        scores[0] += self._start
        return scores


def held_out_scores(
    corpus: Sequence[Tagged], train: Callable[[Sequence[Tagged]], Hmm], folds: int = 10
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Scores and transitions for each sequence, from a model that was trained without it.

    A model is nearly always right on its own training data, where rules would seem to be of no use.
    """
    models = [train([sentence for i, sentence in enumerate(corpus) if i % folds != fold]) for fold in range(folds)]
    return [
        (models[i % folds].scores(sentence.words), models[i % folds].transitions) for i, sentence in enumerate(corpus)
    ]
