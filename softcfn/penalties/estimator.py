"""A decoder with learned penalties, as a scikit-learn estimator."""

import pickle
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import cloudpickle
import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from softcfn.expressions import LabelSet
from softcfn.inference.decoder import Decoder
from softcfn.penalties.sequences import Sequences, learn_on_sequences
from softcfn.penalties.training import Training


class ConstrainedTagger(BaseEstimator):
    """Labels sequences from their scores, under rules whose penalties ``fit`` learns.

    Each item of ``X`` is an array of shape (tokens, labels), or a pair of that and a dict of data for the rules. Each
    item of ``y`` is a sequence of labels or of their codes. The options are those of ``Decoder`` and of
    ``learn_penalties``, except that ``validation`` can only be a share. ``time_limit`` bounds each sequence's solve, in
    ``predict`` and ``score`` too. Fitting sets ``penalties_``, ``decoder_`` and ``classes_``.
    """

    def __init__(
        self,
        labels: Sequence[Hashable] | Mapping[Any, Any] | int,
        rules: Callable[..., Any] | None = None,
        *,
        transitions: Any = None,
        start: Any = None,
        end: Any = None,
        method: str = "max_margin",
        validation: float | None = None,
        fixed: Iterable[str] = (),
        nonnegative: bool = True,
        margin: float | None = None,
        step: float | None = None,
        rounds: int = 30,
        patience: int = 5,
        seed: int = 0,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.labels, self.rules, self.transitions, self.start, self.end = labels, rules, transitions, start, end
        self.method, self.validation, self.fixed, self.nonnegative = method, validation, fixed, nonnegative
        self.margin, self.step, self.rounds, self.patience = margin, step, rounds, patience
        self.seed, self.time_limit, self.n_jobs = seed, time_limit, n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the penalties."""
        training = Training(
            self.method, self.nonnegative, self.margin, self.step, self.rounds, self.patience, self.seed
        )
        decoder = Decoder(
            self.labels,
            self.rules,
            transitions=self.transitions,
            start=self.start,
            end=self.end,
            n_jobs=self.n_jobs,
            time_limit=self.time_limit,
        )
        sequences = Sequences.of(decoder, X, y)
        self.penalties_ = learn_on_sequences(sequences, training, self.validation, self.fixed)
        self.decoder_, self.classes_ = self.penalties_.apply(decoder), LabelSet.of(decoder.labels).array.copy()
        return self

    def predict(self, X: Any) -> NDArray[np.object_]:
        """One entry per item: its array of labels, or None where no labels that keep the hard rules were found."""
        check_is_fitted(self)
        predicted = Sequences.of(self.decoder_, X).predicted()
        return np.fromiter(predicted, object, len(predicted))  # one axis whatever the lengths, so that folds join

    def score(self, X: Any, y: Any) -> float:
        """The share of tokens that get their gold label."""
        check_is_fitted(self)
        return Sequences.of(self.decoder_, X, y).accuracy()

    def __sklearn_tags__(self) -> Tags:
        """It is not marked as a classifier, whose folds scikit-learn would stratify by one label per item."""
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        tags.target_tags.required, tags.target_tags.multi_output, tags.target_tags.single_output = True, True, False
        tags.non_deterministic = self.time_limit is not None
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "rules": cloudpickle.dumps(self.rules)}  # it also pickles lambdas

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "rules": pickle.loads(state["rules"])})
