"""A decoder with learned penalties, as a scikit-learn estimator."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Self

from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from softcfn.expressions import LabelSet
from softcfn.inference.decoder import Decoder
from softcfn.penalties.sequences import Sequences, learn_on_sequences
from softcfn.penalties.training import Training


class ConstrainedTagger(BaseEstimator):
    """Labels sequences from their scores, under rules whose penalties ``fit`` learns.

    Each item of ``X`` is an array of shape (tokens, labels), or a pair of that and a dict of data for the rules. Each
    item of ``y`` is a sequence of labels. The options are those of ``Decoder`` and of ``learn_penalties``, except that
    ``validation`` can only be a share. ``time_limit`` bounds each sequence's solve, in ``predict`` and ``score`` too.
    Fitting sets ``penalties_``, ``decoder_`` and ``classes_``.
    """

    def __init__(
        self,
        labels: Sequence[Hashable] | int,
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

    def predict(self, X: Any) -> list[NDArray[Any] | None]:
        """An array of labels for each item, or None where no labels that keep the hard rules were found."""
        check_is_fitted(self)
        return Sequences.of(self.decoder_, X).predicted()

    def score(self, X: Any, y: Any) -> float:
        """The share of tokens that get their gold label."""
        check_is_fitted(self)
        return Sequences.of(self.decoder_, X, y).accuracy()
