"""A padded batch of tensors as a decoder's batch, and the decoder's results as objectives with gradients."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from torch import Tensor

from softcfn._support.errors import ModelError
from softcfn.gates.kinds import Flags, Floats, Ints
from softcfn.inference.decoder import Decoder
from softcfn.inference.decoder.result import Decoded, SequenceMarginals
from softcfn.inference.model import Model
from softcfn.torch.autograd import Objectives, as_numpy, numpy_type, reduced

Chain = tuple[Tensor, Tensor, Tensor]  # the transition, start and end scores


def decoder_options(chain: Chain, weights: Mapping[str, Tensor]) -> dict[str, Any]:
    transitions, start, end = map(as_numpy, chain)
    factors = {name: weight.item() for name, weight in weights.items()}
    return {"transitions": transitions, "start": start, "end": end, "weights": factors}


class TensorBatch:
    """One call's emissions and the layer's parameters. Gradients come in the order of ``inputs``."""

    def __init__(
        self,
        decoder: Decoder,
        emissions: Tensor,
        mask: Tensor | None,
        data: Mapping[str, Any] | None,
        batch_first: bool,
        chain: Chain,
        weights: Mapping[str, Tensor],
    ) -> None:
        count = len(decoder.labels)
        if not (isinstance(emissions, Tensor) and emissions.is_floating_point()):
            raise TypeError(f"emissions must be a float tensor, not {getattr(emissions, 'dtype', type(emissions))}")
        if emissions.dim() != 3:
            raise ModelError(f"emissions must have dimension of 3, got {emissions.dim()}")
        if emissions.shape[2] != count:
            raise ModelError(f"expected last dimension of emissions is {count}, got {emissions.shape[2]}")
        self._shape, self._batch_first = tuple(emissions.shape), batch_first
        self.inputs = [emissions, *chain, *weights.values()]
        self.packed = decoder.batch(
            self.by_instance(emissions, "emissions"),
            None if mask is None else self.by_instance(mask, "mask"),
            data=None if data is None else {name: self._datum(name, values) for name, values in data.items()},
        )
        self.options = decoder_options(chain, weights)

    def by_instance(self, values: Any, what: str) -> Any:
        """Per-token values that are laid out as the emissions, with the instances first."""
        array = np.asarray(as_numpy(values))
        if array.shape[:2] != self._shape[:2]:
            raise ModelError(
                f"the first two dimensions of emissions and {what} must match, got {self._shape[:2]} and {array.shape}"
            )
        return array if self._batch_first else array.swapaxes(0, 1)

    def codes(self, tags: Any, is_partial: bool = False) -> Ints:
        """A code per token. If the tags are partial, a negative one becomes -1."""
        given, count = self.by_instance(tags, "tags"), self._shape[2]
        if given.ndim != 2 or given.dtype.kind not in "iu":
            raise ModelError(f"tags must be whole numbers, one per token, not {given.dtype} of shape {given.shape}")
        codes = given[self.packed.mask].astype(np.int64, copy=False)
        is_wrong = (codes if is_partial else codes.view(np.uint64)) >= count
        if np.count_nonzero(is_wrong):
            (instance, token), code = np.argwhere(np.asarray(self.packed.mask))[is_wrong][0], codes[is_wrong][0]
            hint = "; mask the token, or use partial_log_likelihood" if code < 0 else ""
            raise ModelError(f"instance {instance}: token {token} has the tag {code}, not 0 to {count - 1}{hint}")
        return np.maximum(codes, -1) if is_partial else codes

    def possible(self, tags: Any) -> Flags:
        """For each token, which tags it may have."""
        possible = self.by_instance(tags, "tags")[self.packed.mask]
        if possible.shape != self.packed.scores.shape or not np.isin(possible, (0, 1)).all():
            raise ModelError(f"the possible tags must be truth values in the emissions' shape {self._shape}")
        return possible.astype(bool)

    def _datum(self, name: str, values: Any) -> Any:
        parts = values if isinstance(values, list | tuple) else [values]
        if any(isinstance(part, Tensor) and part.requires_grad for part in parts):
            raise ModelError(f"no gradient reaches the data {name!r}; detach it, or use a ConstrainedModel")
        if getattr(values, "ndim", 0) > 1:
            return self.by_instance(values, f"the data {name!r}")
        return list(map(as_numpy, values)) if parts is values else as_numpy(values)

    def padded(self, rows: Floats) -> Floats:
        """A row per token, laid out as the emissions are; 0 outside the mask."""
        mask: Any = self.packed.mask
        if len(rows) == mask.size:
            padded = rows.reshape(*mask.shape, self._shape[2])
        else:
            padded = np.zeros((*mask.shape, self._shape[2]), numpy_type(self.inputs[0].dtype))
            padded[mask] = rows
        return padded if self._batch_first else padded.swapaxes(0, 1)

    def model(self, decoder: Decoder, instance: int) -> Model:
        scores = self.packed.scores[self.packed.tokens(instance)]
        return decoder.model(scores, self.packed.data_of(instance), **self.options)

    def reduced(self, objectives: Objectives, reduction: str) -> Tensor:
        return reduced(objectives, reduction, self.inputs[0], self.inputs, len(self.packed.scores))

    def summed(self, marginals: SequenceMarginals) -> Objectives:
        """The log-partition functions. Their gradients are the expected counts."""

        def gradients(factors: Floats) -> list[Floats]:
            count = self._shape[2]
            scores = factors.repeat(count * self.packed.lengths).reshape(-1, count)
            scores *= marginals.probabilities
            chain = factors.dot(marginals.transition_counts.reshape(-1, (count + 2) * count)).reshape(-1, count)
            return self._gradients(scores, chain, marginals.totals, factors)

        return Objectives(marginals.log_partition, gradients)

    def chosen(self, found: Decoded) -> Objectives:
        """The objectives of one sequence of labels each. Their gradients are the counts in that sequence."""

        def gradients(factors: Floats) -> list[Floats]:
            (tokens, count), filled = self.packed.scores.shape, self.packed.lengths > 0
            codes: Ints = np.maximum(found.codes, 0)  # where none were found, the factor is 0
            shares, scores = factors.repeat(self.packed.lengths), np.zeros((tokens, count))
            scores[np.arange(tokens), codes] = shares
            before = np.append(count, codes)[:-1]  # the two rows after the transitions are the start and the end
            before[found.offsets[:-1][filled]] = count
            chain: Any = np.bincount(before * count + codes, shares, (count + 2) * count).reshape(count + 2, count)
            chain[-1] = np.bincount(codes[found.offsets[1:][filled] - 1], factors[filled], count)
            return self._gradients(
                scores, chain, {name: np.nan_to_num(own) for name, own in found.totals.items()}, factors
            )

        return Objectives(found.objectives, gradients)

    def _gradients(self, scores: Floats, chain: Floats, totals: Mapping[str, Floats], factors: Floats) -> list[Any]:
        weights = [-factors.dot(totals[name]) if name in totals else 0.0 for name in self.options["weights"]]
        return [self.padded(scores), chain[:-2], chain[-2], chain[-1], *weights]
