"""What a learner needs of its training data."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from softcfn.gates.kinds import Flags, Floats

# The columns of features and weights: the score with the rules that keep their penalties, one column for each rule
# name that is weighted, and the number of wrong cells. An assignment costs ``weights @ features``.
SCORE, RULES, ERRORS = 0, slice(1, -1), -1
NOISE = 1e-9  # a relative difference that is put down to rounding


class Corpus(Protocol):
    """Instances whose gold assignments keep their hard rules."""

    names: Sequence[str]
    size: int
    cells: int  # that gold gives a value
    has_score: bool  # if not, only the ratios of the weights matter
    signed: Flags  # for each name, whether a negative weight would have a meaning

    def excess(self, weights: Floats, chosen: int | None = None) -> Floats:
        """For each instance, or the chosen one, a row: the features of its best assignment less those of gold."""

    def likelihood(self, weights: Floats) -> tuple[float, Floats, Floats]:
        """The log-likelihood of gold; and a row per instance of the expected features, and of those given gold."""


class Step(NamedTuple):
    """A learner's state after a pass over the corpus."""

    weights: Floats  # one per name
    loss: float  # per cell
    margin: float = 0.0


def column_weights(rules: Floats, margin: float = 0.0) -> Floats:
    """Weights for every column. A margin rewards each wrong cell, which makes inference loss-augmented."""
    return np.concatenate([[1.0], rules, [-margin]])


def rounded(weights: Floats) -> Floats:
    """To six digits, so that a weight which the data pins to 2 is exactly 2."""
    return np.array([float(f"{weight:.6g}") + 0.0 for weight in weights])
