"""The decoder's interface."""

import contextlib
import itertools
import math
import pickle
from collections.abc import Hashable, Iterable, Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.budget import Budget
from softcfn._support.errors import ModelError
from softcfn.expressions import LabelSet, as_array
from softcfn.inference.compiled.running import checked_jobs
from softcfn.inference.compiled.templates import Templates
from softcfn.inference.decoder.batch import Batch, is_per_step
from softcfn.inference.decoder.plain_chain import PlainChain
from softcfn.inference.decoder.result import Decoded, SequenceMarginals, SequenceSamples
from softcfn.inference.decoder.rules import Rules, instance_model
from softcfn.inference.decoder.running import Run
from softcfn.inference.decoder.scoring import Scoring, checked_scores, checked_weights
from softcfn.inference.decoder.sequences import FIRST_NAMED_GROUP, Sequences
from softcfn.inference.decoder.summing import Summing
from softcfn.inference.model import Model
from softcfn.inference.probabilities.running import Request, limited, sum_template

_PROBE_LENGTH = 32
_NO_GOLD, _NO_STEPS = np.zeros(0, np.int64), np.zeros(0)


class Decoder:
    """Finds the best labels of many sequences, exactly, under rules that are compiled once per length.

    ``rules(m, y, **data)`` states rules on the model ``m`` about the labels ``y``; a function of ``y`` alone returns a
    hard rule. ``labels`` lists the labels in the order of the scores' columns, or is their number. ``transitions``,
    ``start``, ``end`` and ``weights`` are the defaults of ``decode``. ``n_jobs`` threads are used, by default all.
    ``time_limit`` bounds the seconds for each instance; see ``Decoded.proven``.
    """

    def __init__(
        self,
        labels: Iterable[Hashable] | int,
        rules: Rules | None = None,
        *,
        transitions: Any = None,
        start: Any = None,
        end: Any = None,
        weights: Mapping[str, float] | None = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        if rules is not None and not callable(rules):
            raise TypeError(f"rules must be a function such as rules(m, y), not {rules!r}")
        self._label_set = LabelSet.of(range(labels) if isinstance(labels, int | np.integer) else labels)
        self.rules, self.n_jobs, self.weights = rules, checked_jobs(n_jobs), checked_weights(weights)
        Budget(time_limit)  # checks it
        self.time_limit = time_limit
        self._transitions, self._chained = np.zeros((len(self.labels) + 2, len(self.labels))), transitions is not None
        self._transitions = self._with_transitions(transitions, start, end)
        self._templates = Templates(FIRST_NAMED_GROUP)
        self._sum_templates = Templates(FIRST_NAMED_GROUP, sum_template)
        self.obstacle: str | None = None  # why the last call's rules could not be traced, if so

    @property
    def labels(self) -> tuple[Hashable, ...]:
        """The labels, in the order of the scores' columns."""
        return self._label_set.labels

    def batch(self, scores: Any, mask: Any = None, *, data: Mapping[str, Any] | None = None) -> Batch:
        """Scores and data packed once, to pass as ``scores`` to many calls."""
        if not isinstance(scores, Batch):
            return Batch(len(self.labels), scores, mask, data)
        if mask is not None or data is not None or scores.scores.shape[1] != len(self.labels):
            raise ModelError("a packed batch has its own mask and data, and needs a decoder with as many labels")
        return scores

    def decode(
        self, scores: Any, mask: Any = None, *, data: Mapping[str, Any] | None = None, **options: Any
    ) -> Decoded:
        """The best labels for a list of (tokens, labels) arrays, or for one padded array with its mask.

        ``data`` maps each of the rules' names for data to a value per token or per instance. Options: ``transitions``,
        one table or one per step of each instance; ``start`` and ``end`` scores;
        ``weights``, a factor by rule name on its declared penalty; ``emission_scale`` and
        ``transition_scale``; and ``gold`` labels, from which each token that differs earns ``loss``, a number or a
        matrix by gold label and label.
        """
        batch = self.batch(scores, mask, data=data)
        scoring = self._scoring(batch, **options)
        chain = PlainChain.of(self._templates, self.rules, self._label_set, batch, scoring)
        if chain is None or (found := chain.decoded(batch, scoring, self.n_jobs)) is None:
            return self._run(batch, scoring, None)
        self.obstacle = None
        return found

    def evaluate(
        self, scores: Any, labels: Any, mask: Any = None, *, data: Mapping[str, Any] | None = None, **options: Any
    ) -> Decoded:
        """The objectives and totals of given labels. The arguments are those of ``decode``."""
        batch = self.batch(scores, mask, data=data)
        return self._run(batch, self._scoring(batch, **options), batch.codes(labels, self._label_set, "labels"))

    def marginals(
        self, scores: Any, mask: Any = None, *, data: Mapping[str, Any] | None = None, given: Any = None, **options: Any
    ) -> SequenceMarginals:
        """Each label's probability at each token, and each log-partition. The arguments are those of ``decode``.

        ``given`` has a code per token, which fixes its label, or -1. Raises ``IntractableError`` if out of reach.
        """
        batch = self.batch(scores, mask, data=data)
        return self._marginals(batch, self._scoring(batch, **options), Request(batch.partial_codes(given)))

    def contrast(self, batch: Batch, observed: Any, **options: Any) -> SequenceMarginals:
        """All the numbers of ``marginals``, less what they are when the ``observed`` codes are given.

        These are minus the log-likelihoods of the codes, +inf if they break a hard rule, and the gradients thereof.
        """
        request = Request(observed=batch.partial_codes(observed))
        return self._marginals(batch, self._scoring(batch, **options), request)

    def sample(
        self,
        scores: Any,
        mask: Any = None,
        *,
        count: int = 1,
        seed: int | None = None,
        data: Mapping[str, Any] | None = None,
        given: Any = None,
        **options: Any,
    ) -> SequenceSamples:
        """``count`` independent labellings of each instance. The other arguments are those of ``marginals``."""
        if isinstance(mask, Integral):
            raise TypeError(f"the second argument is the mask; for that many samples write count={mask}")
        batch = self.batch(scores, mask, data=data)
        request = Request(batch.partial_codes(given)).with_samples(count, seed)
        return self._sum(batch, self._scoring(batch, **options), request).samples(count)

    def stream(self, instances: Iterable[Any], batch_size: int = 1024, **options: Any) -> Iterator[NDArray[Any] | None]:
        """The labels of each instance, which is its scores or a pair (scores, data). One batch is held at a time."""
        if not (isinstance(batch_size, Integral) and batch_size > 0):
            raise ModelError(f"batch_size must be a whole number, at least 1, not {batch_size!r}")
        remaining = iter(instances)
        while chunk := list(itertools.islice(remaining, batch_size)):
            data = None
            if isinstance(chunk[0], tuple) and len(chunk[0]) == 2 and isinstance(chunk[0][1], Mapping):
                if any(named.keys() != chunk[0][1].keys() for _, named in chunk):
                    raise ModelError(f"every instance needs the same data; the first has {list(chunk[0][1])}")
                data = {name: [named[name] for _, named in chunk] for name in chunk[0][1]}
                chunk = [scores for scores, _ in chunk]
            yield from self.decode(chunk, data=data, **options)

    def model(self, scores: Any, data: Mapping[str, Any] | None = None, *, gold: Any = None, **options: Any) -> Model:
        """One instance as an ordinary model, whose labels are the variable "y"."""
        batch = self.batch([scores], data={name: [values] for name, values in (data or {}).items()})
        if options.get("transitions") is not None and as_array(options["transitions"]).ndim == 3:
            options["transitions"] = [options["transitions"]]
        scoring = self._scoring(batch, gold=None if gold is None else [gold], **options)
        rules = self._templates.calling(
            instance_model, self.rules, self._label_set, len(batch.scores), batch.data_of(0)
        )
        return scoring.completed(rules, batch.scores, batch.tokens(0))

    def _with_transitions(self, transitions: Any, start: Any, end: Any) -> NDArray[np.float64]:
        if transitions is None and start is None and end is None:
            return self._transitions
        k, table = len(self.labels), self._transitions.copy()
        if transitions is not None:
            table[:k] = checked_scores(transitions, (k, k), "the transition scores")
        for row, scores, what in ((k, start, "the start scores"), (k + 1, end, "the end scores")):
            if scores is not None:
                table[row] = checked_scores(scores, (k,), what)
        return table

    def _scoring(
        self,
        batch: Batch,
        *,
        transitions: Any = None,
        start: Any = None,
        end: Any = None,
        weights: Mapping[str, float] | None = None,
        emission_scale: float = 1.0,
        transition_scale: float = 1.0,
        gold: Any = None,
        loss: Any = 1.0,
        **unknown: Any,
    ) -> Scoring:
        for name in unknown:
            raise TypeError(f"unknown option {name!r}; the options are {', '.join(self._scoring.__kwdefaults__ or ())}")
        for name, scale in (("emission_scale", emission_scale), ("transition_scale", transition_scale)):
            if not (isinstance(scale, float | Real) and math.isfinite(scale)):
                raise ModelError(f"{name} must be a finite number, not {scale!r}")
        k, codes, losses = len(self.labels), _NO_GOLD, self._transitions[:0]
        if gold is not None:
            codes, given = batch.codes(gold, self._label_set, "gold"), as_array(loss)
            if not np.isfinite(given).all():
                raise ModelError("the loss must be finite")
            losses = checked_scores(given if given.ndim else given * (1 - np.eye(k)), (k, k), "the losses")
        chained, steps = self._chained or transitions is not None, _NO_STEPS
        if transitions is not None and is_per_step(transitions):
            transitions, steps = np.zeros((k, k)), batch.steps(transitions)
            checked_scores(steps, (len(batch.scores), k, k), "the transition scores")
        table = self._with_transitions(transitions, start, end)
        factors = {**self.weights, **checked_weights(weights)}
        return Scoring(table, steps, chained, factors, float(emission_scale), float(transition_scale), codes, losses)

    def _run(self, batch: Batch, scoring: Scoring, codes: NDArray[np.int64] | None) -> Decoded:
        self._templates.follow(self.rules)
        run = Run(self._templates, batch, scoring, codes, self.time_limit)
        run.solve(Sequences(self.rules, self._label_set, batch, scoring, codes is None), self.n_jobs)
        self.obstacle = run.obstacle
        self._check_names(self._templates, batch, scoring)
        return run.result(self._label_set)

    def _marginals(self, batch: Batch, scoring: Scoring, request: Request) -> SequenceMarginals:
        chain = PlainChain.of(self._sum_templates, self.rules, self._label_set, batch, scoring)
        if chain is None or (found := chain.marginals(batch, scoring, request, self.n_jobs)) is None:
            return self._sum(batch, scoring, request).marginals()
        self.obstacle = None
        return found

    def _sum(self, batch: Batch, scoring: Scoring, request: Request) -> Summing:
        self._sum_templates.follow(self.rules)
        sequences = Sequences(self.rules, self._label_set, batch, scoring, True)
        summing = Summing(self._sum_templates, sequences, self._label_set, batch, scoring)
        seconds = self.time_limit and self.time_limit * max(len(batch), 1)
        with contextlib.nullcontext() if seconds is None else limited(seconds, None):
            summing.run(request, self.n_jobs)
        self.obstacle = summing.obstacle
        self._check_names(self._sum_templates, batch, scoring)
        return summing

    def _check_names(self, templates: Templates, batch: Batch, scoring: Scoring) -> None:
        """Refuse a weight that names no rule. Short sequences may lack a rule, so a longer one is traced first."""
        if scoring.weights.keys() <= templates.groups.keys() or self.obstacle is not None or not len(batch.scores):
            return
        tokens = np.arange(_PROBE_LENGTH) % len(batch.scores)
        data = {name: values[:1] if name in batch.scalars else [values[tokens]] for name, values in batch.data.items()}
        longer = self.batch([batch.scores[tokens]], data=data)
        probe = Sequences(self.rules, self._label_set, longer, self._scoring(longer), False)
        is_traced = all(wave.obstacle is None for wave in templates.waves(probe))
        names = list(templates.groups)
        for name in scoring.weights:
            if name not in names and is_traced:
                raise ModelError(f"there is a weight for {name!r}, but the rules are {names}")

    def __getstate__(self) -> dict[str, Any]:
        import cloudpickle  # it also pickles lambdas and local functions

        return {**vars(self), "rules": cloudpickle.dumps(self.rules)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, rules=pickle.loads(state["rules"]))

    def __repr__(self) -> str:
        return f"<Decoder of {len(self.labels)} labels, with the rules {getattr(self.rules, '__name__', self.rules)}>"
