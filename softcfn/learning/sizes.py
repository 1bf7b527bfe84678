"""What a cost function costs to search with: the size of its circuit, at the length where a model uses it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.errors import ModelError
from softcfn.gates.kinds import IS
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import Tape
from softcfn.icn import ALL, CostFunction
from softcfn.icn.network import Network
from softcfn.icn.regrading import variants
from softcfn.icn.spaces import Instance
from softcfn.learning import tuning


class _BoundedTape(Tape):
    """A tape that refuses to grow past a number of operands, so that a huge function is never written out."""

    def __init__(self, tape: Tape, most: int) -> None:
        vars(self).update(vars(tape))
        self._most = most

    def _reserve(self, gates: int, operands: int) -> tuple[int, int]:
        if self.operand_count + operands > self._most:
            raise ModelError("the function is too large")
        return super()._reserve(gates, operands)


def _size(cost: CostFunction, instance: Instance) -> int | None:
    """The operands of the function's simplified circuit; None if a move would take more than linear time."""
    checkpoint()
    pairs = instance.n * max(instance.n, min(len(instance.domain), tuning.MOST_COUNTED_VALUES))
    most = min(max(tuning.OPERANDS_PER_PAIR * pairs, tuning.FEW_OPERANDS), tuning.MOST_OPERANDS)
    x = instance.domain.model(instance.n)[1]
    x.tape = _BoundedTape(x.tape, most)
    try:
        circuit, _ = simplify(x.tape, cost.on(x, parameter=instance.parameter).wires.flatten())
    except ModelError:
        return None
    # Most models have an indicator per value anyway, and local search updates only two of them for a change.
    return len(circuit.edges) - int(np.count_nonzero(circuit.gates["op"] == IS))


def _plain(cost: CostFunction) -> CostFunction:
    """A function that should have the same zeros, and adds up its gaps: unscaled, and not only the worst."""
    terms = []
    for term in next(variants(cost.network, ALL)).terms:
        comparison = term.comparison
        if comparison.operation.name in ("above", "below", "away"):
            comparison = comparison.operation(comparison.arguments[0], "1")
        terms.append(replace(term, comparison=comparison))
    return replace(cost, network=Network(tuple(dict.fromkeys(terms))))


def affordable(costs: Sequence[CostFunction], instance: Instance) -> Iterator[CostFunction]:
    """The functions that are small enough, in the given order."""
    return (cost for cost in costs if _size(cost, instance) is not None)


def by_size(costs: Sequence[CostFunction], instance: Instance) -> Iterator[CostFunction]:
    """The plain forms of the functions, then the functions; each kind smallest first, and none that is too large."""
    for forms in (map(_plain, costs), costs):
        sizes = {cost.network: (size, cost) for cost in forms if (size := _size(cost, instance)) is not None}
        yield from (cost for _, cost in sorted(sizes.values(), key=lambda pair: pair[0]))
