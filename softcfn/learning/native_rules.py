"""Recognising a predicate as a global rule that the engines take whole, as a constraint seeker does.

No formula can give local search its tour moves or its schedules, nor CP-SAT its propagators. So before any function is
learned, these rules are filled in with the predicate's data in every way that fits, and compared with the predicate.
"""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from softcfn.expressions import Expr, stack
from softcfn.icn.spaces import Instance
from softcfn.learning import tuning
from softcfn.learning.agreement import Evidence, RuleOf
from softcfn.rules import circuit, cumulative, no_overlap


def _circuit(x: Expr, origin: int) -> Expr:
    return circuit(x - origin if origin else x, -1)


def _resources(x: Expr, lengths: Any, demands: Any, capacities: Any) -> Expr:
    rules = [cumulative(x, lengths, needs, most, -1) for needs, most in zip(demands, capacities, strict=True)]
    return rules[0] if len(rules) == 1 else stack(rules).all(0)


def _candidates(instance: Instance, data: Sequence[Any]) -> Iterator[RuleOf]:
    n, codes = instance.n, instance.domain.codes
    if instance.domain.boolean:
        return
    if len(codes) == n and codes[-1] - codes[0] == n - 1:
        yield partial(_circuit, origin=codes[0])
    if instance.domain.labels is not None:
        return
    data = [array for array in data if array.size and array.min() >= 0]
    per_task = [array for array in data if array.shape == (n,)]
    numbers = list(dict.fromkeys(int(array) for array in data if not array.ndim and array > 0))
    tables = [table for array in data if array.ndim == 2 for table in (array, array.T) if table.shape[1] == n]
    resources = [(table, array) for table in tables for array in data if array.shape == table.shape[:1]]
    for lengths in per_task:
        span = codes[-1] - codes[0] + lengths.max()  # a rule whose tasks cannot fit into it is not worth a search
        if lengths.sum() <= span:
            yield partial(no_overlap, lengths=lengths, axis=-1)
        needs = [array for array in per_task if array is not lengths]
        singles = [
            *itertools.product([*needs, 1], numbers),
            *(pair for both in resources for pair in zip(*both, strict=True)),
        ]
        for demands, capacities in [*resources, *(([need], [most]) for need, most in singles)]:
            if all((lengths * need).sum() <= span * most for need, most in zip(demands, capacities, strict=True)):
                yield partial(_resources, lengths=lengths, demands=demands, capacities=capacities)


def native_rule(evidence: Evidence, data: Sequence[Any]) -> RuleOf | None:
    """The global rule that agrees with the predicate, if any. ``data`` lists its arrays of whole numbers."""
    candidates = itertools.islice(_candidates(evidence.concept.instance, data), tuning.MOST_NATIVE_CANDIDATES)
    return next((rule for rule in candidates if evidence.agrees_with(rule) and evidence.has_both_kinds), None)
