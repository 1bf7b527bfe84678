"""Fitting bounds, such as ``3``, ``n-1`` or ``p[1]``, to the values that aggregates take on the solutions."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softcfn._support.budget import checkpoint
from softcfn.icn.evidence import Evidence
from softcfn.icn.setting import part_in, quantity

# The share of spaces whose solutions must attain a bound. With data they often cannot: 2a + 4b is never 7.
_ATTAINED, _ATTAINED_WITH_DATA = 0.5, 0.3
# Data give many more bounds that hold by chance. One must cut off rows in this share of spaces, and be among the
# tightest few for its aggregate.
_CUTTING, _TIGHTEST = 0.3, 2


class Bound(NamedTuple):
    """The solutions keep aggregate number ``owner`` from going ``side`` a quantity, which has a value per space."""

    owner: int
    side: str  # "above", "below" or "away"
    quantity: int | str
    limits: NDArray[np.int64]


class _Extremes(NamedTuple):
    """By aggregate and space, the least and greatest value."""

    least: NDArray[Any]
    most: NDArray[Any]

    @classmethod
    def of(cls, parts: Sequence[NDArray[Any]]) -> "_Extremes":
        return cls(*(np.stack([extreme(part, axis=1) for part in parts], axis=1) for extreme in (np.min, np.max)))

    def towards(self, sign: int) -> NDArray[Any]:
        return self.most if sign > 0 else -self.least


def fitted_bounds(
    values: NDArray[Any], evidence: Evidence, sides: Sequence[str], bases: Sequence[str]
) -> Iterator[Bound]:
    """The bounds that all solutions keep and some other row breaks. ``values`` has a row for each aggregate."""
    blocks, first = evidence.blocks, slice(evidence.screening)
    solved = _Extremes.of([values[:, block.columns][:, : block.solved] for block in blocks])
    every = _Extremes.of([values[:, block.columns] for block in blocks])
    origins = {base: np.array([block.setting.resolve(base or 0) for block in blocks]) for base in bases}
    useful = {
        "above": (every.most > solved.most)[:, first].any(axis=1),
        "below": (every.least < solved.least)[:, first].any(axis=1),
    }
    useful["away"] = useful["above"] & useful["below"] & (solved.least == solved.most).all(axis=1)
    for side in sides:
        sign = -1 if side == "below" else 1
        share = 1 if side == "away" else _ATTAINED_WITH_DATA if evidence.has_data else _ATTAINED
        found = []  # of (base, owners, offsets), with the sign taken out so that every bound is an upper one
        for base, origin in origins.items():
            checkpoint()
            reach = solved.towards(sign) - sign * origin
            furthest = reach.max(axis=1)
            attained = reach == furthest[:, None]
            owners = np.flatnonzero(useful[side] & (attained.mean(axis=1) >= share) & attained[:, first].any(axis=1))
            found.append((base, owners, furthest[owners]))
            if evidence.has_data and side != "away" and (part_in(base) or not base):  # "at most" or "below" it
                for offset in (0, -1):
                    loose = np.setdiff1d(
                        np.flatnonzero(useful[side] & (furthest >= -1) & (furthest <= offset)),
                        owners[furthest[owners] == offset],
                    )
                    found.append((base, loose, np.full(len(loose), offset)))
        names = [base for base, owners, _ in found for _ in owners]
        owners, offsets = (np.concatenate([entry[k] for entry in found]) for k in (1, 2))
        limits = np.concatenate([sign * origins[base] + some[:, None] for base, _, some in found])
        kept = np.arange(len(owners))
        if evidence.has_data:
            kept = _tightest(owners, limits, (every.towards(sign)[owners] > limits).mean(axis=1) >= _CUTTING)
        for i in kept:
            yield Bound(int(owners[i]), side, quantity(names[i], sign * int(offsets[i])), sign * limits[i])


def _tightest(owners: NDArray[Any], limits: NDArray[Any], cutting: NDArray[np.bool_]) -> NDArray[np.intp]:
    order = np.lexsort((limits.sum(axis=1), owners))
    order = order[cutting[order]]
    return order[np.arange(len(order)) - np.searchsorted(owners[order], owners[order]) < _TIGHTEST]
