"""The rivals of gold that inference has turned up so far. Learners fit these, and call inference only for more."""

import numpy as np

from softcfn.gates.kinds import Flags, Floats, Ints
from softcfn.penalties.corpus import ERRORS, NOISE, RULES, SCORE, Corpus, Step, column_weights, rounded

TYPICAL = 15.0  # before any evidence, breaking a rule is taken to cost this many units of score


class Pool:
    """Each row holds a rival's features less those of gold, so gold wins if ``row @ weights`` is positive."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, count = corpus, len(corpus.names)
        self.rows: Floats = np.zeros((0, count + 2))
        self.owners: Ints = np.zeros(0, np.int64)

    def start(self) -> list[Step]:
        """Decode with the declared penalties and without any, which shows the sizes of scores and rules."""
        ones = np.ones(len(self.corpus.names))
        return [self.decode(ones), self.decode(0 * ones)]

    def decode(self, weights: Floats, margin: float = 0.0) -> Step:
        """Run inference and keep the rivals. The loss is the hinge loss, or without a margin the error rate."""
        weights = rounded(weights)
        columns = column_weights(weights, margin)
        rows = self.corpus.excess(columns)
        noise = NOISE * np.abs(rows).max(0)
        rows[np.abs(rows) <= noise] = 0
        # A rival that is found again may be rounded differently. Kept twice, it would count twice.
        is_known = (np.abs(self.rows - rows[self.owners]) <= noise).all(1)
        new = np.setdiff1d(np.flatnonzero(rows[:, ERRORS] > 0), self.owners[is_known])
        self.rows, self.owners = np.vstack([self.rows, rows[new]]), np.concatenate([self.owners, new])
        loss = np.maximum(-rows @ columns, 0).sum() / margin if margin else rows[:, ERRORS].sum()
        return Step(weights, float(loss) / self.corpus.cells, margin)

    def unit(self) -> float:
        """How much score typically goes with one wrong cell."""
        return _typical(self.rows[:, SCORE] / self.rows[:, ERRORS])

    def sizes(self) -> Floats:
        """By how much each rule's feature typically differs, where it does."""
        return np.array([_typical(column) for column in self.rows[:, RULES].T])

    def informed(self) -> Flags:
        """Which rules have ever told gold from a rival. The data says nothing of the others."""
        return np.asarray(self.rows[:, RULES].any(0))


def filled(weights: Floats, informed: Flags) -> Floats:
    """Rules that the data says nothing of get the others' typical weight, so their declared penalties stay in scale."""
    return np.where(informed, weights, _typical(weights[informed]))


def _typical(values: Floats) -> float:
    return float(np.median(np.abs(values[values != 0]))) if values.any() else 1.0
