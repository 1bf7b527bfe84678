"""Hand-written programs of the span tasks for HiGHS, in the best form that we found.

A column says that a span has a label other than "none", and gains that label's score over none's. There is a row per
word, which at most one span may cover. The linear relaxation is solved first, as it is often whole.
"""

import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.decoding_peers import tuned_highs, whole_optimum
from examples import semantic_roles

_solver = functools.cache(tuned_highs)  # one serves all instances


def _maximum(gains: np.ndarray, matrix: np.ndarray, limits: np.ndarray) -> float:
    """Of ``gains @ x`` over zeros and ones with ``matrix @ x <= limits``."""
    if not (count := len(gains)):
        return 0.0
    solver, (rows, columns) = _solver(), matrix.nonzero()
    solver.clearModel()
    solver.addVars(count, np.zeros(count), np.ones(count))
    solver.changeColsCost(count, np.arange(count), -gains)
    starts = rows.searchsorted(np.arange(len(limits)))
    solver.addRows(
        len(limits), np.full(len(limits), -np.inf), limits, len(rows), starts, columns, matrix[rows, columns]
    )
    return float(gains @ whole_optimum(solver, count).round())


def _covers(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """By word at which a span starts, and span."""
    words = np.unique(starts)[:, None]
    return (starts <= words) & (words < starts + lengths)


def entities(scores: np.ndarray, starts: np.ndarray, lengths: np.ndarray, *, none: int, pruned: bool) -> float:
    """The best objective. With ``pruned``, a span only has a column for its best label, and only if that gains."""
    gains = np.delete(scores, none, 1) - scores[:, [none]]
    if pruned:
        gains = gains.max(1, keepdims=True)
    spans, labels = np.nonzero(gains > (0 if pruned else -np.inf))
    matrix = _covers(starts[spans], lengths[spans])
    return scores[:, none].sum() + _maximum(gains[spans, labels], matrix, np.ones(len(matrix)))


class Roles:
    """The rules of ``examples.semantic_roles``. A soft rule has a further column, which says that it is broken."""

    def __init__(self, roles: Sequence[str], none: int, penalties: Mapping[str, float]) -> None:
        self._none, self._once = none, penalties[semantic_roles.ONCE]
        self._is_core, self._bases, self._penalties = np.isin(roles, semantic_roles.CORE), {}, np.zeros(len(roles))
        for code, name in enumerate(roles):
            if name[:2] in ("R-", "C-") and name[2:] in roles:
                rule = semantic_roles.REFERENCE if name[0] == "R" else semantic_roles.CONTINUATION
                self._bases[code], self._penalties[code] = roles.index(name[2:]), penalties[rule]

    def best(self, scores: np.ndarray, starts: np.ndarray, lengths: np.ndarray, *, pruned: bool) -> float:
        """With ``pruned``, a column that loses is left out, unless a reference or continuation could make up for it."""
        gains = scores - scores[:, [self._none]]
        floors = np.full(gains.shape[1], 0.0 if pruned else -np.inf)
        floors[self._none], hoped = np.inf, gains.clip(0).sum(0).tolist()
        for code, base in self._bases.items():
            floors[base] -= hoped[code]
        spans, labels = np.nonzero(gains > floors)
        counts, covers = np.bincount(labels, minlength=len(floors)), _covers(starts[spans], lengths[spans])
        # Each rule is some rows, their limit, the coefficient of the column that breaks it, and its penalty.
        rules = [
            (labels[None] == code, 1, counts[code] - 1, self._once)
            for code in np.flatnonzero(self._is_core & (counts > 1))
        ]
        for code, base in self._bases.items():
            if counts[code]:
                own = np.flatnonzero(labels == code)[:, None] == np.arange(len(labels))
                rules.append((own.astype(np.int8) - (labels == base), 0, 1, self._penalties[code]))
        soft = [number for number, rule in enumerate(rules, 1) if rule[3] < math.inf]
        blocks, limits, reliefs, penalties = zip((covers, 1, 0, 0.0), *rules, strict=True)
        owners = np.arange(len(blocks)).repeat([len(block) for block in blocks])
        breaking = (owners[:, None] == soft) * -np.array(reliefs, np.int16)[soft]
        objective = np.append(gains[spans, labels], -np.array(penalties)[soft])
        matrix = np.hstack([np.vstack(blocks), breaking])
        return scores[:, self._none].sum() + _maximum(objective, matrix, np.array(limits, float)[owners])
