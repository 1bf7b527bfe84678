"""What a decoder returns."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn.gates.kinds import Flags, Floats, Ints


@dataclass(eq=False, repr=False)
class Decoded(Sequence[NDArray[Any] | None]):
    """An array of labels for each instance, or None where the hard rules cannot hold."""

    labels: NDArray[Any]
    codes: Ints  # each token's position in ``labels``, instance after instance; -1 where there is none
    offsets: Ints  # instance i has the tokens offsets[i]:offsets[i + 1]
    mask: Flags | None
    feasible: Flags
    objectives: Floats  # the scaled scores, plus the loss, less the weighted penalties; -inf if not feasible
    emission_scores: Floats
    transition_scores: Floats  # with the start and the end
    totals: dict[str, Floats]  # by rule name: the sum of declared penalty * d over its soft elements
    fallbacks: int  # how many instances were solved as ordinary models
    proven: Flags  # false where the time limit ran out, so that the labels, or None, are only the best found

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @functools.cached_property
    def _sequences(self) -> list[NDArray[Any] | None]:
        tokens, ends = self.labels[self.codes], self.offsets.tolist()
        sequences: list[NDArray[Any] | None] = [tokens[start:stop] for start, stop in itertools.pairwise(ends)]
        for instance in np.isnan(self.emission_scores).nonzero()[0].tolist():
            sequences[instance] = None
        return sequences

    def __len__(self) -> int:
        return len(self.feasible)

    def __getitem__(self, instance: Any) -> Any:
        return self._sequences[instance]

    def __iter__(self) -> Iterator[NDArray[Any] | None]:
        return iter(self._sequences)

    def padded(self, fill: int = -1) -> Ints:
        """The codes as one array, in the places of the mask if there was one, with ``fill`` elsewhere."""
        lengths = self.lengths
        mask = np.arange(lengths.max(initial=0)) < lengths[:, None] if self.mask is None else self.mask
        codes = np.full(mask.shape, fill)
        codes[mask] = np.where(self.codes < 0, fill, self.codes)
        return codes

    def __repr__(self) -> str:
        return f"<{len(self)} decoded sequences, {len(self) - np.count_nonzero(self.feasible)} infeasible>"
