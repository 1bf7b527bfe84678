"""Running a learner round by round, with early stopping."""

import itertools
import math
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn._support.reports import counted, listing
from softcfn.gates.kinds import Floats
from softcfn.penalties.corpus import Corpus, Step, rounded
from softcfn.penalties.weights import Conflict, Round

METHODS = ("max_margin", "perceptron", "likelihood", "count")
MAX_NAMES = 2000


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
        check_count("rounds", self.rounds, 1)
        check_count("patience", self.patience, 1)
        check_count("seed", self.seed, 0)
        if (self.step and self.method != "perceptron") or (self.margin and self.method in ("count", "likelihood")):
            raise ModelError(f"the method {self.method!r} has no {'step' if self.step else 'margin'}")

    @property
    def on_conflict(self) -> str:
        """What becomes of gold that breaks a hard rule."""
        use = "is counted as it is" if self.method == "count" else "moves to the nearest assignment that does not"
        return f"Such gold {use}; the result's .conflicts lists every case"

    def split(self, has_gold: Sequence[bool], share: float) -> tuple[list[int], list[int]]:
        """The numbers of the instances to train on, and of those to hold out. Each side gets some that have gold."""
        if not (isinstance(share, Real) and 0 < float(share) < 1):
            raise ModelError("validation must be a pair (models, gold), or a share of the data between 0 and 1")
        usable = np.flatnonzero(has_gold)
        if len(usable) < 2:
            raise ModelError("one instance cannot be split into a training and a validation set")
        count = min(max(round(float(share) * len(usable)), 1), len(usable) - 1)
        held = np.sort(np.random.default_rng(self.seed).permutation(usable)[:count])
        return np.delete(np.arange(len(has_gold)), held).tolist(), held.tolist()

    def run(self, corpus: Corpus, accuracy: Callable[[Floats], float] | None) -> tuple[Floats, list[Round]]:
        """The last round's weights or, given a measure of held-out accuracy, those of the best round."""
        history: list[Round] = []
        result, best, waited = np.ones(len(corpus.names)), -math.inf, 0
        for step in tracked(itertools.islice(self._steps(corpus), self.rounds), "learning"):
            weights = step.weights
            if not corpus.has_score and weights.any() and self.method != "likelihood":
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
        if self.method == "likelihood":
            from softcfn.penalties.likelihood import likelihood

            return iter(likelihood(corpus, signed, self.rounds))
        from softcfn.penalties.max_margin import max_margin

        return max_margin(corpus, signed, random, self.margin)


def check_count(name: str, count: int, least: int) -> None:
    if not (isinstance(count, Integral) and count >= least):
        raise ModelError(f"{name} must be a whole number, at least {least}, not {count!r}")


def free_names(soft: Collection[str], fixed: Iterable[str]) -> list[str]:
    """The soft rules' names whose weights are to be learned."""
    fixed = [fixed] if isinstance(fixed, str) else list(fixed)
    for name in fixed:
        if name not in soft:
            raise ModelError(f"fixed names {name!r}, but the soft rules are {list(soft)[:20]}")
    free = [name for name in soft if name not in fixed]
    if len(free) > MAX_NAMES:
        raise ModelError(f"{len(free):,} rule names are more than the {MAX_NAMES:,} allowed; give like rules one name")
    return free


def warn(message: str) -> None:
    """Warn at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


def warn_of(conflicts: list[Conflict], noun: str, consequence: str) -> None:
    pairs = [f"{noun} {number} breaks {rule!r}" for number, rule in dict.fromkeys(own[:2] for own in conflicts)]
    if pairs:
        count = counted(len({conflict.instance for conflict in conflicts}), noun)
        warn(f"gold breaks a hard rule in {count}: {listing(pairs)}. {consequence}")
