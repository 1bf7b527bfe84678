"""Constraint-driven learning (Chang, Ratinov and Roth 2012): self-training in which rules correct the guessed labels.

Each round is a step of hard EM: label the unlabelled inputs under the rules, then refit on those and the labelled ones.
"""

import math
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from softcfn._support.errors import ModelError
from softcfn._support.progress import showing, tracked
from softcfn.inference.solution import Solution
from softcfn.penalties.training import check_count

Scorer = TypeVar("Scorer")


def learn_from_unlabelled(
    fit: Callable[..., Scorer],
    predict: Callable[[Scorer, list[Any]], Iterable[Any]],
    inputs: Iterable[Any],
    gold: Iterable[Any],
    unlabelled: Iterable[Any],
    *,
    rounds: int = 5,
    folds: int = 3,
    weight: float | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Scorer:
    """A scorer that is fitted on ``inputs`` with their ``gold`` labels, and on what rules make of ``unlabelled``.

    ``fit(inputs, labels)`` returns a scorer. ``predict(scorer, inputs)`` gives each input's best labels under the
    rules, in the form that ``fit`` takes. An input for which it gives None, or an infeasible ``Solution``, is left out.

    - ``folds``: each of this many parts of the unlabelled inputs is labelled by a scorer that was fitted without it,
      so that no guess confirms itself. With 1, one scorer labels them all.
    - ``weight``: what a guess counts where gold counts 1. If it is given, ``fit`` also gets ``sample_weight=``.
    """
    check_count("rounds", rounds, 1)
    check_count("folds", folds, 1)
    check_count("seed", seed, 0)
    if weight is not None and not (isinstance(weight, Real) and 0 < float(weight) < math.inf):
        raise ModelError(f"weight must be a positive number, or None for no weights, not {weight!r}")
    labelled, labels, others = list(inputs), list(gold), list(unlabelled)
    if len(labelled) != len(labels):
        raise ModelError(f"there are {len(labelled)} labelled inputs, but gold labels for {len(labels)}")
    if not others:
        raise ModelError("there are no unlabelled inputs to learn from")
    guesses: list[Any] = [None] * len(others)

    def fitted(numbers: Iterable[int]) -> Scorer:
        """On the labelled inputs, and on those of these unlabelled ones that have a guess."""
        used = [number for number in numbers if guesses[number] is not None]
        options: dict[str, Any] = {}
        if weight is not None:
            options["sample_weight"] = np.repeat([1.0, weight], [len(labels), len(used)])
        scorer = fit(labelled + [others[i] for i in used], labels + [guesses[i] for i in used], **options)
        if scorer is None:
            raise TypeError("fit must return the scorer that it fitted, but returned None")
        return scorer

    def guess(scorer: Scorer, numbers: list[int]) -> None:
        found = list(predict(scorer, [others[number] for number in numbers]))
        if len(found) != len(numbers):
            raise ModelError(f"predict was given {len(numbers)} inputs, but returned {len(found)} results")
        for number, result in zip(numbers, found, strict=True):
            guesses[number] = None if isinstance(result, Solution) and not result.feasible else result

    everything, random = list(range(len(others))), np.random.default_rng(seed)
    with showing(progress):
        for number in tracked(range(rounds), "learning"):
            if number == 0 or folds == 1:
                guess(fitted(everything), everything)
            else:
                for part in np.array_split(random.permutation(len(others)), min(folds, len(others))):
                    guess(fitted(np.delete(everything, part).tolist()), part.tolist())
            if all(result is None for result in guesses):
                raise ModelError("predict gave no labels for any unlabelled input; make the hard rules soft")
    return fitted(everything)
