"""A classifier over features that are strings, which trains in seconds."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import log_softmax

_EPOCHS, _BATCH, _RATE = 3, 256, 0.3


class Classifier:
    """Multinomial logistic regression, trained by AdaGrad on mini-batches."""

    def __init__(self, rows: Sequence[list[str]], gold: Sequence[str]) -> None:
        self.labels, codes = sorted(set(gold)), np.unique(gold, return_inverse=True)[1]
        self._columns = {feature: column for column, feature in enumerate(sorted({f for row in rows for f in row}))}
        self._weights = weights = np.zeros((len(self._columns), len(self.labels)), np.float32)
        squares, matrix, rng = np.full_like(weights, 0.1), self._matrix(rows), np.random.default_rng(0)
        for _ in range(_EPOCHS):
            for batch in np.array_split(rng.permutation(len(codes)), 1 + len(codes) // _BATCH):
                features = matrix[batch]
                errors = np.exp(log_softmax(features @ weights, axis=1))
                errors[np.arange(len(batch)), codes[batch]] -= 1
                used = np.unique(features.indices)
                gradient = features[:, used].T @ errors
                squares[used] += gradient**2
                weights[used] -= _RATE * gradient / np.sqrt(squares[used])

    def _matrix(self, rows: Sequence[list[str]]) -> csr_array:
        known = [[self._columns[feature] for feature in row if feature in self._columns] for row in rows]
        columns, starts = [column for row in known for column in row], np.cumsum([0, *map(len, known)])
        return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), len(self._columns)))

    def scores(self, blocks: Sequence[Sequence[list[str]]]) -> list[np.ndarray]:
        """For each block of rows, the log-probability of each label in each row."""
        odds = self._matrix([row for block in blocks for row in block]) @ self._weights
        return np.split(log_softmax(odds.astype(float), axis=1), np.cumsum([len(block) for block in blocks])[:-1])
