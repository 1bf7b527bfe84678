"""Other tools' ways to decode trees, each in the best form that we found. Scores are by word and head.

Each function returns the heads, or for HiGHS the objective.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from ufal.chu_liu_edmonds import chu_liu_edmonds

from benchmarks.decoding_peers import tuned_highs
from examples.dependency_trees import AT_MOST_ONE

_LARGEST_BATCH = 200_000  # cells of padded scores


def with_root_row(scores: np.ndarray) -> np.ndarray:
    """The square matrix that ufal.chu_liu_edmonds takes."""
    matrix = np.zeros((len(scores) + 1,) * 2)
    matrix[1:] = scores
    return matrix


def with_ufal(matrix: np.ndarray) -> list[int]:
    """Any number of words may hang from the root."""
    return chu_liu_edmonds(matrix)[0][1:]


def with_ufal_alone(scores: np.ndarray) -> list[int]:
    return with_ufal(with_root_row(scores))


def padded_batches(scores: Sequence[np.ndarray]) -> list[tuple[list[int], Any, Any]]:
    """Sentences of like lengths: their numbers, their square matrices and their lengths."""
    import torch

    groups: list[list[int]] = [[]]
    for number in sorted(range(len(scores)), key=lambda number: len(scores[number])):
        if groups[-1] and (len(groups[-1]) + 1) * scores[number].size > _LARGEST_BATCH:
            groups.append([])
        groups[-1].append(number)
    batches = []
    for group in groups:
        width = len(scores[group[-1]]) + 1
        matrices = np.zeros((len(group), width, width))
        for matrix, number in zip(matrices, group, strict=True):
            matrix[1 : len(scores[number]) + 1, : len(scores[number]) + 1] = scores[number]
        batches.append((group, torch.tensor(matrices), torch.tensor([len(scores[number]) for number in group])))
    return batches


def with_supar(matrices: Any, lengths: Any) -> np.ndarray:
    from supar.structs import DependencyCRF

    return DependencyCRF(matrices.detach().requires_grad_(), lengths).argmax[:, 1:].numpy()


def with_torch_struct(matrices: Any, lengths: Any) -> np.ndarray:
    """It takes scores by head and word, with those of the root on the diagonal."""
    import torch
    from torch_struct import DependencyCRF

    arcs = matrices[:, 1:, 1:].transpose(1, 2).clone()
    arcs.diagonal(dim1=1, dim2=2).copy_(matrices[:, 1:, 0])
    with warnings.catch_warnings(action="ignore"):  # that it declares no constraints on its arguments
        heads = DependencyCRF(arcs.requires_grad_().clone(), lengths, multiroot=False).argmax.argmax(1)
    return torch.where(heads == torch.arange(heads.shape[1]), 0, heads + 1).numpy()


class LabelledTrees:
    """The model of ``examples.dependency_trees`` for HiGHS, with cycles cut off as they appear.

    An arc has a column for its best relation that no rule counts, and one for each rule whose best relation is better.
    The linear relaxation comes first, and is solved again from its last basis.
    """

    def __init__(self, relations: Sequence[str], penalties: Mapping[str, float]) -> None:
        counted = [np.isin(relations, AT_MOST_ONE[name]) for name in penalties]
        self._classes = [np.flatnonzero(own) for own in (~np.any(counted, 0), *counted)]
        self._penalties, self._solver = np.array(list(penalties.values())), tuned_highs()

    def best(self, scores: np.ndarray) -> float:
        n, rules = len(scores), len(self._penalties)
        by_class = np.stack([scores[..., own].max(-1, initial=-np.inf) for own in self._classes], -1)
        is_useful = by_class > by_class[..., :1]
        is_useful[..., 0], is_useful[np.arange(n), np.arange(1, n + 1)] = True, False
        words, heads, classes = is_useful.nonzero()
        gains, arcs = by_class[words, heads, classes], np.arange(len(words))

        # The rows: a head per word, one root, and per rule and head: count - (n - 1) * broken <= 1.
        is_counted = (classes > 0) & (heads > 0)
        counts = (classes - 1) * n + heads - 1
        sizes = np.bincount(counts[is_counted], minlength=rules * n)
        is_counted &= sizes[counts] > 1
        needed = np.flatnonzero(sizes > 1)
        soft = np.flatnonzero(self._penalties[needed // n] < math.inf)
        rows = np.concatenate(
            [words, n + heads[heads == 0], n + 1 + needed.searchsorted(counts[is_counted]), n + 1 + soft]
        )
        columns = np.concatenate([arcs, arcs[heads == 0], arcs[is_counted], len(arcs) + np.arange(len(soft))])
        entries = np.append(np.ones(len(rows) - len(soft)), 1.0 - sizes[needed[soft]])
        gains, order = np.append(gains, -self._penalties[needed[soft] // n]), rows.argsort(kind="stable")
        solver, count, height = self._solver, len(gains), n + 1 + len(needed)
        solver.clearModel()
        solver.addVars(count, np.zeros(count), np.ones(count))
        solver.changeColsCost(count, np.arange(count), -gains)
        lower, starts = np.where(np.arange(height) <= n, 1, -np.inf), rows[order].searchsorted(np.arange(height))
        solver.addRows(height, lower, np.ones(height), len(rows), starts, columns[order], entries[order])
        while True:
            solver.run()
            values = np.array(solver.getSolution().col_value)
            chosen = np.flatnonzero(values[: len(arcs)] > 0.5)
            has_cut = False
            for cycle in _cycles(dict(zip((words[chosen] + 1).tolist(), heads[chosen].tolist(), strict=True))):
                is_inside = np.zeros(n + 1, bool)
                is_inside[cycle] = True
                inside = np.flatnonzero(is_inside[words + 1] & is_inside[heads])
                if values[inside].sum() > len(cycle) - 1 + 1e-6:
                    solver.addRow(-np.inf, len(cycle) - 1, len(inside), inside, np.ones(len(inside)))
                    has_cut = True
            if not has_cut and np.abs(values - values.round()).max() < 1e-6:
                return float(gains @ values.round())
            if not has_cut:
                solver.changeColsIntegrality(count, np.arange(count), np.ones(count, np.uint8))


def _cycles(head_of: dict[int, int]) -> list[list[int]]:
    cycles = []
    while head_of:
        word, path = next(iter(head_of)), []
        while word in head_of:
            path.append(word)
            word = head_of.pop(word)
        if word in path:
            cycles.append(path[path.index(word) :])
    return cycles
