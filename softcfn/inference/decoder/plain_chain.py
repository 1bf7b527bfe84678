"""A shortcut for rules, such as BIO, that only forbid some labels and pairs of labels, whatever the length."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from softcfn._support.jit import kernel
from softcfn.compiler.parameters import HARD
from softcfn.engines.exact.chains import slot_table
from softcfn.engines.exact.layout import WIDE_SLOT, Plan
from softcfn.engines.exact.rounds import new_workspace, weigh_terms
from softcfn.engines.sums.plain_chains import ALONE, FIRST, LAST, MIDDLE, PAIRS, sum_chains
from softcfn.engines.sums.plain_viterbi import decode_chains
from softcfn.engines.sums.weights import fill
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.compiled.templates import Templates, Wave
from softcfn.inference.decoder.batch import Batch
from softcfn.inference.decoder.result import Decoded, SequenceMarginals
from softcfn.inference.decoder.rules import Rules
from softcfn.inference.decoder.scoring import Scoring
from softcfn.inference.decoder.sequences import Sequences
from softcfn.inference.probabilities.running import Request
from softcfn.inference.threads import in_chunks

_SIZE_PER_PRODUCT = 0.03  # of two labels at a token, in the measure of ``in_chunks``


@kernel
def _rule_costs(fields: tuple[Any, ...], slot: int, k: int) -> Floats:
    """A slot's table without its scores, by [label, label before]."""
    plan, ones = Plan(*fields), np.empty(k * k, np.float64)  # as the hard group's scale, and as scores of weight 0
    work = new_workspace(len(plan.gates), len(plan.variables), len(plan.terms), 0, k * k, 4, np.empty(1, np.int64))
    fill(ones, 1.0)
    weigh_terms(plan, work, ones)
    work.choices[slot >> 1].transitions, work.choices[slot >> 1].transition_weight = 0, 0.0
    return work.arena[slot_table(plan, work, slot, ones) :]


class PlainChain:
    """What the rules forbid, in the lengths that were seen so far. It is kept, and forgotten, with their templates."""

    def __init__(self, label_set: LabelSet, names: Iterable[str]) -> None:
        self._label_set, self._names = label_set, names
        self._costs = np.zeros((PAIRS + len(label_set), len(label_set)))
        self._parts: dict[int, Floats] = {}  # of the costs, by their first row
        self._fit: set[int] = set()  # the lengths for which the costs hold
        self._unfit = {0}
        self.nbytes = 2 * self._costs.nbytes

    @staticmethod
    def of(
        templates: Templates, rules: Rules | None, labels: LabelSet, batch: Batch, scoring: Scoring
    ) -> "PlainChain | None":
        """None unless one table of costs and one of transitions are all that this call adds to the scores."""
        if batch.data or not scoring.is_plain:
            return None
        templates.follow(rules)
        chain = templates.cached((PlainChain, scoring.chained), lambda: PlainChain(labels, templates.groups))
        lengths = set(batch.lengths.tolist())
        if not lengths <= chain._fit and lengths.isdisjoint(chain._unfit):
            chain._learn(templates.waves(Sequences(rules, labels, batch, scoring, True)), batch.lengths)
        return chain if lengths <= chain._fit else None

    def _learn(self, waves: Iterable[Wave], lengths: Ints) -> None:
        """Look at the templates of new lengths, up to the first that is unfit."""
        for wave in waves:
            for members, template in zip(wave.members, wave.templates, strict=True):
                if (length := int(lengths[members[0]])) in self._fit:
                    continue
                if not (template and template.is_plain and self._adopt(length, template.plan)):
                    self._unfit.add(length)
                    return
                self._fit.add(length)

    def _adopt(self, length: int, plan: Plan) -> bool:
        """Whether a template's rules agree with the costs, which get what they lacked.

        The n-th token has the slot 2n for its label, and 2n + 1 for the step to it. Equal keys mean equal tables.
        """
        k, slots = self._costs.shape[1], plan.slots
        middles, pairs = slots["key"][4:-2:2], slots["key"][5::2]
        is_local = plan.variables["size"][1:].tolist() == [k] * length and not slots["last_term"][WIDE_SLOT]
        is_hard = (plan.terms["group"] == HARD).all() and (slots["last_datum"] == slots["last_gate"])[2:].all()
        is_chain = plan.variables["before"][1:].tolist() == list(range(length))
        if not (is_chain and is_local and is_hard and len(set(middles)) <= 1 and len(set(pairs)) <= 1):
            return False
        wanted = {ALONE: 2} if length == 1 else {FIRST: 2, LAST: 2 * length, PAIRS: 5}
        for row, slot in (wanted | {MIDDLE: 4} if length > 2 else wanted).items():
            table = _rule_costs(tuple(plan), slot, k)[: k * k if row == PAIRS else k].reshape(k, -1).T.copy()
            if not np.array_equal(self._parts.setdefault(row, table), table):
                return False
            self._costs[row : row + len(table)] = table
        return True

    def marginals(
        self, batch: Batch, scoring: Scoring, request: Request, n_jobs: int | None
    ) -> SequenceMarginals | None:
        """None if the scores need the general route."""
        if not scoring.chained:  # then no transitions are counted
            return None
        marginals, counts = np.empty(batch.scores.shape), np.empty((len(batch), *scoring.transitions.shape))
        others = request.given, request.observed, marginals.ravel(), counts.ravel()
        if (logs := self._run(sum_chains, batch, scoring, others, n_jobs)) is None:
            return None
        totals = {name: np.zeros(len(logs)) for name in list(self._names)}
        return SequenceMarginals(
            self._label_set.array, batch.offsets, batch.mask, logs, marginals, counts, None, totals
        )

    def decoded(self, batch: Batch, scoring: Scoring, n_jobs: int | None) -> Decoded | None:
        """None if the scores need the general route."""
        transition, codes = np.empty(len(batch)), np.empty(len(batch.scores), np.int64)
        if (emission := self._run(decode_chains, batch, scoring, (transition, codes), n_jobs)) is None:
            return None
        feasible, totals = batch.lengths > 0, {name: np.zeros(len(emission)) for name in list(self._names)}
        parts = feasible, emission + transition, emission, transition, totals, 0, feasible.copy()
        return Decoded(self._label_set.array, codes, batch.offsets, batch.mask, *parts)

    def _run(
        self, run: Any, batch: Batch, scoring: Scoring, others: tuple[Any, ...], n_jobs: int | None
    ) -> Floats | None:
        """The kernel's first answer, a number for each instance, unless one is missing."""
        (tokens, k), numbers = batch.scores.shape, np.empty(len(batch))
        numbers.fill(np.nan)
        arrays = batch.scores.ravel(), scoring.transitions.ravel(), self._costs.ravel(), batch.offsets, numbers, *others
        size = int(_SIZE_PER_PRODUCT * tokens * k * (k + 30))  # a label's own work equals some 30 products
        in_chunks(functools.partial(run, k, arrays), len(numbers), size, n_jobs, arrays)
        return None if np.count_nonzero(numbers != numbers) else numbers
