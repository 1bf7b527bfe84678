"""What a decoder returns."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn.gates.kinds import Flags, Floats, Ints


def _padded(tokens: NDArray[Any], offsets: Ints, mask: Flags | None, fill: float) -> NDArray[Any]:
    if mask is None:
        lengths = np.diff(offsets)
        mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
    padded = np.full((*mask.shape, *tokens.shape[1:]), fill, tokens.dtype)
    padded[mask] = tokens
    return padded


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
        """The number of tokens of each instance."""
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
        return _padded(np.where(self.codes < 0, fill, self.codes), self.offsets, self.mask, fill)

    def __repr__(self) -> str:
        return f"<{len(self)} decoded sequences, {len(self) - np.count_nonzero(self.feasible)} infeasible>"


@dataclass(eq=False, repr=False)
class _Summed(Sequence[NDArray[Any] | None]):
    """An array for each instance, or None where the hard rules cannot hold."""

    labels: NDArray[Any]
    offsets: Ints  # instance i has the tokens offsets[i]:offsets[i + 1]
    mask: Flags | None
    log_partition: Floats  # per instance; -inf where the hard rules cannot hold

    def _of_tokens(self, tokens: slice) -> NDArray[Any]:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self.log_partition)

    def __getitem__(self, instance: Any) -> Any:
        chosen = range(len(self))[instance]
        if isinstance(chosen, range):
            return [self[number] for number in chosen]
        return None if self.log_partition[chosen] == -np.inf else self._of_tokens(slice(*self.offsets[chosen:][:2]))


@dataclass(eq=False, repr=False)
class SequenceMarginals(_Summed):
    """For each instance, probabilities by token and label. The counts are derivatives of its log-partition."""

    probabilities: Floats  # by token, instance after instance, and label; zero where the hard rules cannot hold
    transition_counts: (
        Floats  # (instances, k + 2, k): by label and next label, then a row each for the start and the end
    )
    step_counts: Floats | None  # if transitions vary by position: (tokens, k, k), for the step that leads to each token
    totals: dict[str, Floats]  # by rule name: the expected sum of declared penalty * d over its soft elements

    def _of_tokens(self, tokens: slice) -> Floats:
        return self.probabilities[tokens]

    def padded(self) -> Floats:
        """The probabilities as one array, in the places of the mask if there was one, with zero elsewhere."""
        return _padded(self.probabilities, self.offsets, self.mask, 0.0)

    def __repr__(self) -> str:
        return f"<marginals of {len(self)} sequences over {len(self.labels)} labels>"


@dataclass(eq=False, repr=False)
class SequenceSamples(_Summed):
    """For each instance, labels by sample and token."""

    codes: Ints  # by sample and token, instance after instance; -1 where the hard rules cannot hold

    def _of_tokens(self, tokens: slice) -> NDArray[Any]:
        return self.labels[self.codes[:, tokens]]

    def padded(self, fill: int = -1) -> Ints:
        """The codes by sample, instance and token, in the places of the mask if there was one."""
        return np.moveaxis(_padded(np.where(self.codes < 0, fill, self.codes).T, self.offsets, self.mask, fill), -1, 0)

    def __repr__(self) -> str:
        return f"<{len(self.codes)} samples of each of {len(self)} sequences>"
