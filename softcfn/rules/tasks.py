"""What the rules about tasks share: their options, and finding the tasks that can meet."""

from collections.abc import Callable
from typing import Any

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, as_expression, stack
from softcfn.expressions.array import Axis, truth_wires
from softcfn.expressions.parameter import Parameter
from softcfn.gates.kinds import FALSE, NO_OVERLAP, SAME, SELECT, SUM, TRUE, Flags, Floats, Ints, gate_of, ranges
from softcfn.gates.nodes import Tasks, split_tasks
from softcfn.gates.tape import Tape
from softcfn.rules.base import GlobalRule, beside, grouped, per_element

_PAIRS_PER_BLOCK = 50_000


def task_rule(
    definition: Callable[..., Expr], starts: Any, axis: Axis, by_task: dict[str, Any], **options: Any
) -> GlobalRule:
    """A rule whose options ``by_task`` go with the elements of ``starts``."""
    starts = as_expression(starts)
    spread = {what: per_element(starts, value, axis, what) for what, value in by_task.items()}
    return GlobalRule(definition, starts, axis, **options, **spread)


def sizes_of(starts: Expr, value: Any, what: str) -> Expr:
    """Lengths or demands in the shape of ``starts``."""
    sizes = value.as_nonnegative() if isinstance(value, Parameter) else beside(starts, value)
    if sizes.size and (least := sizes.bounds()[0].min()) < 0:
        raise ModelError(f"{what} cannot be negative, but one can be {least:g}")
    return _per_task(starts, sizes, what)


def presence_of(starts: Expr, value: Any) -> Expr:
    present = beside(starts, value)
    return _per_task(
        starts, Expr(starts.tape, truth_wires(present) if present.size else present.wires, Kind.BOOLEAN), "present"
    )


def _per_task(starts: Expr, option: Expr, what: str) -> Expr:
    try:
        return option.rearranged(np.broadcast_to(option.wires, starts.shape))
    except ValueError:
        raise ModelError(f"{what} has shape {option.shape}, which does not fit tasks of shape {starts.shape}") from None


def exact_times(starts: Expr, lengths: Expr) -> tuple[Expr, Expr] | None:
    """Starts and lengths that one factor turns into whole numbers, as a node needs; None if there are none such.

    Fixed spans with endless digits are replaced by their ranks, as only the order of their ends matters.
    """
    if Kind.REAL not in (starts.kind, lengths.kind) or not starts.size:
        return starts, lengths
    from softcfn.gates.simplify import simplify

    tape, operands = starts.tape, np.concatenate([starts.wires, lengths.wires, np.full(starts.shape, TRUE)], -1)
    gates = simplify(tape, tape.gates(NO_OVERLAP, operands).flatten())[0].gates
    if gates["integer"][gates["op"] == NO_OVERLAP].all():
        return starts, lengths
    lower, upper = stack([starts, starts + lengths]).bounds()
    if (lower < upper).any():
        return None
    first, last = np.unique(lower, return_inverse=True)[1].reshape(lower.shape)
    return _replaced(starts, first), _replaced(lengths, last - first)


def _replaced(times: Expr, ranks: Ints) -> Expr:
    """A choice that always takes the ranks, so that the times stay on the tape for the measure "amount".

    Its index is 0 by way of a SAME gate, which tells it from any choice that a user can state.
    """
    tape = times.tape
    zero = np.full(times.shape, tape.binary(SAME, np.int64(FALSE), np.int64(TRUE)))
    return Expr(tape, tape.gates(SELECT, np.stack([zero, tape.constants(ranks), times.wires], -1)), Kind.INTEGER)


def stated_times(tape: Tape, wires: Ints) -> Ints:
    """A node's operands with the times in place of any ranks that ``exact_times`` has put there."""
    starts, stated = tape.start[gate_of(wires)], wires.copy()
    ranked = tape.op[gate_of(wires)] == SELECT
    ranked[ranked] = tape.op[gate_of(tape.operands[starts[ranked]])] == SAME
    stated[ranked] = tape.operands[starts[ranked] + 2]
    return stated


def stated_tasks(op: int, operands: Expr) -> Tasks:
    """A node's operands as expressions, the presences being truth values."""
    tasks = split_tasks(op, operands)
    return tasks._replace(present=Expr(operands.tape, tasks.present.wires, Kind.BOOLEAN))


def task_node(op: int, *parts: Expr) -> Expr:
    """One node per row of the parts."""
    tape = parts[0].tape
    return Expr(tape, tape.gates(op, np.concatenate([part.wires for part in parts], -1)), Kind.BOOLEAN)


class Meetings:
    """The pairs of windows ``[earliest, latest)`` that may meet, by a sweep. They are counted before they are listed.

    Only the ``chosen`` windows take part, and no two ``settled`` ones make a pair.
    """

    def __init__(self, earliest: Floats, latest: Floats, chosen: Flags, settled: Flags | None = None) -> None:
        order = np.flatnonzero(chosen)[earliest[chosen].argsort(kind="stable")]
        # Each window meets those that follow it in the order and begin before it ends.
        first = np.arange(1, len(order) + 1)
        stop = np.maximum(earliest[order].searchsorted(latest[order]), first)
        self._order = self._partners = order
        if settled is not None and (is_settled := settled[order]).any():  # these draw on a second list, of the others
            place = len(order) + np.append(0, np.cumsum(~is_settled))
            first, stop = np.where(is_settled, place[first], first), np.where(is_settled, place[stop], stop)
            self._partners = np.concatenate([order, order[~is_settled]])
        self._first, self._counts = first, stop - first
        self.count = int(self._counts.sum())

    def pairs(self) -> tuple[Ints, Ints]:
        owners, places = ranges(self._first, self._counts)
        return self._order[owners], self._partners[places]


def per_pair(state: Callable[[Ints, Ints], Expr], first: Ints, second: Ints) -> Expr:
    """``state(first, second)``, stated in blocks so that the budget can end it."""
    blocks = []
    for start in range(0, max(len(first), 1), _PAIRS_PER_BLOCK):
        checkpoint()
        blocks.append(state(first[start : start + _PAIRS_PER_BLOCK], second[start : start + _PAIRS_PER_BLOCK]))
    return blocks[0].rearranged(np.concatenate([block.wires for block in blocks]))


class Cliques:
    """The maximal sets of fixed spans ``[start, end)`` that share a point. No span may be empty."""

    def __init__(self, starts: Floats, ends: Floats) -> None:
        points = np.unique(starts)
        # The spans over a start are a maximal set if one of them ends before any other begins.
        points = points[np.unique(points.searchsorted(ends)) - 1]
        self._first = points.searchsorted(starts)
        self._counts = points.searchsorted(ends) - self._first
        self.count, self.size = len(points), int(self._counts.sum())

    def totals(self, weights: Expr) -> Expr:
        """The sum of the spans' weights in each set."""
        spans, cliques = ranges(self._first, self._counts)
        return grouped(SUM, weights[spans], cliques, self.count)
