"""Recognising rules, such as BIO, that only forbid some labels and pairs of labels, whatever the length."""

import functools
from typing import Any

import numpy as np

from softcfn._support import budget
from softcfn._support.jit import kernel
from softcfn.compiler.parameters import HARD
from softcfn.engines.exact.chains import slot_table
from softcfn.engines.exact.layout import WIDE_SLOT, Plan
from softcfn.engines.exact.rounds import new_workspace, weigh_terms
from softcfn.engines.sums.plain_chains import ALONE, FIRST, LAST, MIDDLE, PAIRS, sum_chains
from softcfn.engines.sums.template import SumTemplate
from softcfn.gates.kinds import Floats
from softcfn.inference.decoder.batch import Batch
from softcfn.inference.probabilities.running import Request
from softcfn.inference.threads import in_chunks

_SIZE_PER_PRODUCT = 0.03  # of two labels at a token, in the measure of ``in_chunks``


@kernel
def _rule_costs(fields: tuple[Any, ...], slot: int, k: int) -> Floats:
    """A slot's table without its scores, by [label, label before]."""
    plan, numbers = Plan(*fields), np.empty(k * k + HARD + 1, np.float64)
    work = new_workspace(len(plan.gates), len(plan.variables), len(plan.terms), 0, k * k, 4, np.empty(1, np.int64))
    for place in range(len(numbers)):
        numbers[place] = 1.0
    weigh_terms(plan, work, numbers)
    work.choices[slot >> 1].transitions, work.choices[slot >> 1].transition_weight = 0, 0.0
    return work.arena[slot_table(plan, work, slot, numbers) :]


class PlainChain:
    """What the rules forbid, in the lengths that were seen so far."""

    def __init__(self, label_count: int) -> None:
        self.costs = np.zeros((PAIRS + label_count, label_count))
        self.nbytes = 2 * self.costs.nbytes
        self.seen, self.unfit = {0}, {0}  # lengths; the costs do not hold for the unfit ones
        self._parts: dict[int, Floats] = {}  # of the costs, by their first row

    def learn(self, length: int, template: SumTemplate | None) -> None:
        if length not in self.seen and not (template and template.is_plain and self._adopt(length, template.plan)):
            self.unfit.add(length)
        self.seen.add(length)

    def _adopt(self, length: int, plan: Plan) -> bool:
        """Whether a template's rules agree with the costs, which get what they lacked."""
        k, slots = self.costs.shape[1], plan.slots[WIDE_SLOT + 1 :]
        middles, pairs = slots["key"][2:-2:2], slots["key"][3::2]
        is_local = len(slots) == 2 * length and not plan.slots["last_term"][WIDE_SLOT]
        is_hard = (plan.terms["group"] == HARD).all() and (slots["last_datum"] == slots["last_gate"]).all()
        if not (is_local and is_hard and len(set(middles)) <= 1 and len(set(pairs)) <= 1):
            return False
        wanted = {ALONE: 2} if length == 1 else {FIRST: 2, LAST: 2 * length, PAIRS: 5}
        for row, slot in (wanted | {MIDDLE: 4} if length > 2 else wanted).items():
            table = _rule_costs(tuple(plan), slot, k)[: k * k if row == PAIRS else k].reshape(k, -1).T.copy()
            if not np.array_equal(self._parts.setdefault(row, table), table):
                return False
            self.costs[row : row + len(table)] = table
        return True

    def sums(
        self, batch: Batch, transitions: Floats, request: Request, n_jobs: int | None
    ) -> tuple[Floats, Floats, Floats] | None:
        """The log-partitions, marginals and transition counts; None if the scores need the general route."""
        (tokens, k), count = batch.scores.shape, len(batch)
        logs, marginals, counts = np.empty(count), np.empty((tokens, k)), np.empty((count, k + 2, k))
        inputs = batch.scores.ravel(), transitions.ravel(), self.costs.ravel(), batch.offsets
        arrays = *inputs, request.given, request.observed, logs, marginals.ravel(), counts.ravel()
        size = int(_SIZE_PER_PRODUCT * tokens * k * (k + 30))  # a label's own work equals some 30 products
        in_chunks(functools.partial(sum_chains, k, arrays), count, size, n_jobs, arrays)
        budget.checkpoint()
        return None if np.count_nonzero(logs != logs) else (logs, marginals, counts)
