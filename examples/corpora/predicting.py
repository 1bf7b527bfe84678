"""Decoding a corpus and scoring the result."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

import softcfn as sc

TIME_LIMIT = 10  # seconds for one model; nearly all take under a millisecond


def predict(models: Iterable[sc.Model], fallback: Sequence[sc.Solution] = ()) -> list[sc.Solution]:
    """Each model's best assignment. Where hard rules contradict each other, that of ``fallback`` stands in."""
    solutions = sc.solve_many(models, time_limit=TIME_LIMIT)
    for number, solution in enumerate(solutions):
        if solution.error:
            raise solution.error
        if solution.status not in ("optimal", "infeasible"):
            print(f"note: instance {number} was not solved to optimality in {TIME_LIMIT} s", file=sys.stderr)
    return [solution if solution.feasible else fallback[number] for number, solution in enumerate(solutions)]


def accuracy(predictions: Sequence[sc.Solution], gold: Sequence[Mapping[str, Any]], name: str) -> float:
    """The share of a variable's cells that are right."""
    right = [found[name] == truth[name] for found, truth in zip(predictions, gold, strict=True)]
    return float(np.concatenate(right).mean())


def f1(found: set[Any], gold: set[Any]) -> float:
    return 2 * len(found & gold) / max(len(found) + len(gold), 1)
