"""Running a learner round by round, with early stopping."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from softcfn.circuit.gates import Floats
from softcfn.display.reports import counted, listing
from softcfn.errors import ModelError
from softcfn.penalties.corpus import Corpus, Step, rounded
from softcfn.penalties.weights import Conflict, Round
from softcfn.progress import tracked

METHODS = ("max_margin", "perceptron", "count")


@dataclass(frozen=True)
class Training:
    """The options of ``learn_penalties`` that do not depend on where the data comes from."""

    method: str = "max_margin"
    nonnegative: bool = True
    margin: float | None = None
    step: float | None = None
    rounds: int = 30
    patience: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise ModelError(f"unknown method {self.method!r}; the methods are {', '.join(map(repr, METHODS))}")
        for name, size in (("margin", self.margin), ("step", self.step)):
            if size is not None and not (isinstance(size, Real) and 0 < size < math.inf):
                raise ModelError(f"{name} must be a positive number, or None to have it chosen, not {size!r}")
        for name, count, least in (("rounds", self.rounds, 1), ("patience", self.patience, 1), ("seed", self.seed, 0)):
            if not (isinstance(count, Integral) and count >= least):
                raise ModelError(f"{name} must be a whole number, at least {least}, not {count!r}")
        if (self.step and self.method != "perceptron") or (self.margin and self.method == "count"):
            raise ModelError(f"the method {self.method!r} has no {'step' if self.step else 'margin'}")

    @property
    def on_conflict(self) -> str:
        """What becomes of gold that breaks a hard rule."""
        use = "is counted as it is" if self.method == "count" else "moves to the nearest assignment that does not"
        return f"Such gold {use}; the result's .conflicts lists every case"

    def run(self, corpus: Corpus, accuracy: Callable[[Floats], float] | None) -> tuple[Floats, list[Round]]:
        """The last round's weights or, given a measure of held-out accuracy, those of the best round."""
        history: list[Round] = []
        result, best, waited = np.ones(len(corpus.names)), -math.inf, 0
        for step in tracked(itertools.islice(self._steps(corpus), self.rounds), "learning"):
            weights = step.weights
            if not corpus.has_score and weights.any():
                weights = rounded(weights / np.abs(weights).mean())
            reached = accuracy(weights) if accuracy else None
            named = dict(zip(corpus.names, weights.tolist(), strict=True))
            history.append(Round(named, step.loss, float(step.margin), reached))
            if reached is None or reached >= best:
                result, best, waited = weights, best if reached is None else reached, 0
            elif (waited := waited + 1) >= self.patience:
                break
        return result, history

    def _steps(self, corpus: Corpus) -> Iterator[Step]:
        signed, random = corpus.signed & (not self.nonnegative), np.random.default_rng(self.seed)
        if self.method == "perceptron":
            from softcfn.penalties.perceptron import perceptron

            return perceptron(corpus, signed, random, self.margin, self.step)
        from softcfn.penalties.max_margin import max_margin

        return max_margin(corpus, signed, random, self.margin)


def warn_of(conflicts: list[Conflict], noun: str, consequence: str) -> None:
    """Warn the caller of the public function."""
    pairs = [f"{noun} {number} breaks {rule!r}" for number, rule in dict.fromkeys(own[:2] for own in conflicts)]
    if pairs:
        count = counted(len({conflict.instance for conflict in conflicts}), noun)
        warnings.warn(f"gold breaks a hard rule in {count}: {listing(pairs)}. {consequence}", stacklevel=3)
