"""A linear-chain conditional random field with rules."""

from __future__ import annotations

import copy
import functools
import itertools
import warnings
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from softcfn._support.errors import ModelError
from softcfn.expressions import Labels, LabelSet
from softcfn.gates.kinds import Flags, Floats, Ints
from softcfn.inference.decoder import Decoder
from softcfn.inference.decoder.rules import NAME, Rules, instance_model, state_rules
from softcfn.inference.model import Model
from softcfn.penalties.scaling import is_soft
from softcfn.penalties.weights import Penalties
from softcfn.torch.autograd import Objectives, as_numpy, as_tensor, uncompiled
from softcfn.torch.rules import Names, as_names, check_names, require_possible, restate, why_impossible
from softcfn.torch.sequences import Chain, TensorBatch, decoder_options

Data = Mapping[str, Any] | None
_PROBE_LENGTH = 12  # of the sequence on which the rules are stated to find their names
_TOO_SLOW = "no tags that keep the hard rules were found within the time limit"


class ConstrainedCRF(nn.Module):
    """The ``CRF`` layer of pytorch-crf, with its calls and its state dict, under hard and soft rules.

    ``num_tags`` is the number of tags or their list, and ``rules`` is as for a ``Decoder``. Each soft rule's name gets
    a parameter in ``weights``, a factor on its declared penalty that starts at 1. The argument ``weights`` gives the
    names and first values instead, which rules that take data need. ``time_limit`` bounds the seconds for each
    sequence in ``decode`` and ``hinge_loss``.

    Each method takes ``data`` for the rules: by name, a tensor laid out as the tags, or a list by sequence.
    """

    def __init__(
        self,
        num_tags: int | Iterable[Hashable],
        rules: Rules | bool | None = None,
        batch_first: bool = False,
        *,
        weights: Mapping[str, float] | None = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        super().__init__()
        if isinstance(rules, bool):  # pytorch-crf's second argument
            batch_first = rules
            rules = None
        if isinstance(num_tags, int) and num_tags <= 0:
            raise ModelError(f"invalid number of tags: {num_tags}")
        self._decoder = Decoder(num_tags, rules, n_jobs=n_jobs, time_limit=time_limit)
        self._label_set = LabelSet.of(self._decoder.labels)
        self._restated: dict[Names, tuple[Decoder, Decoder]] = {}
        self.labels, self.num_tags, self.batch_first = self._decoder.labels, len(self._label_set), batch_first
        self.start_transitions = nn.Parameter(torch.empty(self.num_tags))
        self.end_transitions = nn.Parameter(torch.empty(self.num_tags))
        self.transitions = nn.Parameter(torch.empty(self.num_tags, self.num_tags))
        self._trains_all = weights is None
        self._first_weights = dict(Penalties(_soft_names(rules, self._label_set) if weights is None else weights))
        for name in self._first_weights:
            self.register_parameter(_key(name), nn.Parameter(torch.empty(())))
        self.reset_parameters()

    @property
    def weights(self) -> dict[str, nn.Parameter]:
        """By rule name, the parameter that multiplies the declared penalty."""
        return {name: getattr(self, _key(name)) for name in self._first_weights}

    def reset_parameters(self) -> None:
        """Draw the transition scores uniformly between -0.1 and 0.1, and give the weights their first values."""
        for scores in (self.start_transitions, self.end_transitions, self.transitions):
            nn.init.uniform_(scores, -0.1, 0.1)
        for name, weight in self.weights.items():
            nn.init.constant_(weight, self._first_weights[name])

    @uncompiled
    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum", *, data: Data = None
    ) -> Tensor:
        """The log-likelihood of the tags. ``reduction`` is "none", "sum", "mean" or "token_mean".

        ``emissions`` has the shape (tokens, sequences, tags), or (sequences, tokens, tags) with ``batch_first``.
        ``tags`` holds positions in the list of tags. It and ``mask`` lack the last axis.
        """
        batch = self._batch(emissions, mask, data)
        return batch.reduced(self._log_likelihood(batch, batch.codes(tags)), reduction)

    @uncompiled
    def partial_log_likelihood(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum", *, data: Data = None
    ) -> Tensor:
        """The log-probability of all the sequences that agree with what is known of the tags.

        A negative entry of ``tags`` is unknown. Or ``tags`` is shaped as the emissions, and true for each possible tag.
        """
        batch = self._batch(emissions, mask, data)
        if np.ndim(tags) != 3:
            return batch.reduced(self._log_likelihood(batch, batch.codes(tags, is_partial=True)), reduction)
        possible, narrowed = batch.possible(tags), copy.copy(batch.packed)
        narrowed.scores = np.where(possible, narrowed.scores, -np.inf)
        observed = batch.summed(self._decoder.marginals(narrowed, **batch.options))
        self._check_gold(batch, observed.values, possible)
        return batch.reduced(observed - self._log_partition(batch), reduction)

    @uncompiled
    def hinge_loss(
        self,
        emissions: Tensor,
        tags: Tensor,
        mask: Tensor | None = None,
        reduction: str = "sum",
        *,
        data: Data = None,
        margin: Any = 1.0,
    ) -> Tensor:
        """By how much the best rival beats the tags, if each wrong token earns ``margin``. It needs no exact sums.

        ``margin`` is a number, or a matrix by true tag and tag.
        """
        batch = self._batch(emissions, mask, data)
        codes, label_set = batch.codes(tags), self._label_set
        # A decoder whose labels are numbers would take codes for labels.
        labels = np.split(label_set.array[codes] if label_set.has_numbers else codes, batch.packed.offsets[1:])[:-1]
        gold = self._decoder.evaluate(batch.packed, labels, **batch.options)
        self._check_gold(batch, gold.objectives, codes)
        rival = self._decoder.decode(batch.packed, gold=labels, loss=as_numpy(margin), **batch.options)
        self._check_weights(rival.totals)
        return batch.reduced((batch.chosen(rival) - batch.chosen(gold)).positive_part(), reduction)

    @uncompiled
    def unlabelled_loss(
        self,
        emissions: Tensor,
        mask: Tensor | None = None,
        reduction: str = "sum",
        *,
        data: Data = None,
        rules: Iterable[str] | None = None,
    ) -> Tensor:
        """Minus the log-probability that the rules, hard and soft, hold in tags that are drawn without them.

        With the names of some ``rules``, only those are meant, and the tags are drawn under the others.
        """
        batch, names = self._batch(emissions, mask, data), as_names(rules)
        if names not in self._restated:
            check_names(names, (batch.model(self._decoder, i) for i in range(len(batch.packed))))
            self._restated[names] = self._with_restated(names, False), self._with_restated(names, True)
        free, held = (
            batch.summed(decoder.marginals(batch.packed, **batch.options)) for decoder in self._restated[names]
        )
        require_possible(held.values, lambda _: "the rules cannot all hold; name fewer in rules=")
        return batch.reduced(free - held, reduction)

    @uncompiled
    def log_partition(self, emissions: Tensor, mask: Tensor | None = None, *, data: Data = None) -> Tensor:
        """For each sequence, the logarithm of the sum of exp(objective) over all tags that keep the hard rules."""
        batch = self._batch(emissions, mask, data)
        return batch.reduced(self._log_partition(batch), "none")

    @uncompiled
    def marginals(self, emissions: Tensor, mask: Tensor | None = None, *, data: Data = None) -> Tensor:
        """The probability of each tag, in the emissions' shape; 0 outside the mask. It has no gradient."""
        batch = self._batch(emissions, mask, data)
        found = self._decoder.marginals(batch.packed, **batch.options)
        require_possible(found.log_partition, lambda _: "no tags keep the hard rules")
        return as_tensor(batch.padded(found.probabilities), emissions)

    @uncompiled
    def decode(self, emissions: Tensor, mask: Tensor | None = None, *, data: Data = None) -> list[list[int]]:
        """The best tags of each sequence, as positions in the list of tags."""
        batch = self._batch(emissions, mask, data)
        found = self._decoder.decode(batch.packed, **batch.options)
        require_possible(found.objectives, lambda i: "no tags keep the hard rules" if found.proven[i] else _TOO_SLOW)
        codes, offsets = found.codes.tolist(), found.offsets.tolist()
        return [codes[start:stop] for start, stop in itertools.pairwise(offsets)]

    def decoder(self) -> Decoder:
        """A ``Decoder`` with the present parameters. It samples, gives models to explain, and needs no PyTorch."""
        own, options = self._decoder, decoder_options(self._chain(), self.weights)
        return Decoder(self.labels, own.rules, n_jobs=own.n_jobs, time_limit=own.time_limit, **options)

    def extra_repr(self) -> str:
        rules = self._decoder.rules
        return f"num_tags={self.num_tags}" + ("" if rules is None else f", rules={getattr(rules, '__name__', rules)}")

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """What pytorch-crf saved has no weights, which then stay as they are."""
        own = {prefix + _key(name): weight.detach() for name, weight in self.weights.items()}
        super()._load_from_state_dict(
            own | state_dict if own.keys().isdisjoint(state_dict) else state_dict, prefix, *others
        )

    def _chain(self) -> Chain:
        return self.transitions, self.start_transitions, self.end_transitions

    def _batch(self, emissions: Tensor, mask: Tensor | None, data: Data) -> TensorBatch:
        return TensorBatch(self._decoder, emissions, mask, data, self.batch_first, self._chain(), self.weights)

    def _log_likelihood(self, batch: TensorBatch, codes: Ints) -> Objectives:
        found = self._decoder.contrast(batch.packed, codes, **batch.options)
        self._check_weights(found.totals)
        log_likelihoods = -batch.summed(found)
        self._check_gold(batch, log_likelihoods.values, codes)
        return log_likelihoods

    def _log_partition(self, batch: TensorBatch) -> Objectives:
        found = self._decoder.marginals(batch.packed, **batch.options)
        self._check_weights(found.totals)
        return batch.summed(found)

    def _check_gold(self, batch: TensorBatch, objectives: Floats, gold: Ints | Flags) -> None:
        """``gold`` has for each token a code, or a row of truth values."""

        def reason(instance: int) -> str:
            model, own = batch.model(self._decoder, instance), gold[batch.packed.tokens(instance)]
            possible = own if own.ndim > 1 else (own[:, None] == np.arange(self.num_tags)) | (own[:, None] < 0)
            return why_impossible(model, [(model[NAME].onehot & possible).any(-1)])

        require_possible(objectives, reason)

    def _check_weights(self, totals: Mapping[str, Any]) -> None:
        for name in totals.keys() - self._first_weights.keys() if self._trains_all else ():
            if np.count_nonzero(abs(totals[name]) > 0):
                warnings.warn(
                    f"the soft rule {name!r} has no parameter, so its penalty is not trained. To train it, pass "
                    f"weights={{{name!r}: 1.0}} to ConstrainedCRF; to train none, pass weights={{}}",
                    stacklevel=2,
                )

    def _with_restated(self, names: Names, hold: bool) -> Decoder:
        rules = functools.partial(_state_restated, self._decoder.rules, names, hold)
        return Decoder(self.labels, rules, n_jobs=self._decoder.n_jobs)


def _state_restated(rules: Rules | None, names: Names, hold: bool, m: Model, y: Labels, /, **data: Any) -> None:
    state_rules(rules, m, y, data)
    restate(m, names, hold)


def _key(name: str) -> str:
    """The name of a rule's parameter, in which PyTorch allows no full stop."""
    return "weight of " + name.replace("%", "%25").replace(".", "%2E")


def _soft_names(rules: Rules | None, label_set: LabelSet) -> dict[str, float]:
    try:
        stated = instance_model(rules, label_set, _PROBE_LENGTH, {}).rules
    except Exception:  # they need data or another length; a fault of their own comes again at the first call
        return {}
    return {rule.name: 1.0 for rule in stated if is_soft(rule)}
