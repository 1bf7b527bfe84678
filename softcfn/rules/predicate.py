"""Rules written in plain Python."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from softcfn._support.calling import verdicts
from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, Labels, LabelSet, element
from softcfn.expressions.array import Axis
from softcfn.gates.kinds import CALL, Flags, Ints
from softcfn.gates.tape import Tape
from softcfn.rules.base import GlobalRule

LARGEST_TABULATED = 4096


@dataclass(frozen=True, eq=False)
class BoundPredicate:
    """A user's predicate as a function of integer values or label codes."""

    function: Callable[..., Any]
    parameter: Any
    label_set: LabelSet | None
    boolean: bool = False

    def values(self, codes: Ints) -> NDArray[Any]:
        """What the predicate is given for these codes, which is what a solution gives: labels, truths or numbers."""
        if self.label_set is not None:
            return self.label_set.array[codes]
        return codes.astype(bool) if self.boolean else codes

    def operands(self, codes: Expr) -> Expr:
        """An array of codes as the kind of array that the predicate was stated over."""
        if self.label_set is not None:
            return Labels(codes.tape, codes.wires, self.label_set)
        return Expr(codes.tape, codes.wires, Kind.BOOLEAN if self.boolean else Kind.INTEGER)

    def on_rows(self, codes: Ints) -> Flags:
        return verdicts(self.function, self.values(codes), self.parameter)

    def __call__(self, codes: Ints) -> bool:
        return bool(self.on_rows(codes[None])[0])


def call_at(tape: Tape, gate: int) -> tuple[BoundPredicate, Expr]:
    """The predicate that a CALL gate calls, and the row that it is given."""
    predicate = cast(BoundPredicate, tape.predicates[int(tape.number[gate])])
    codes = Expr(tape, tape.operands[tape.start[gate] : tape.start[gate + 1]].copy(), Kind.INTEGER)
    return predicate, predicate.operands(codes)


def holds(predicate: Callable[..., Any], x: Any, parameter: Any = None, axis: Axis = None) -> GlobalRule:
    """``predicate(values)``, or ``predicate(values, parameter)``, is true; ``values`` is a row of ``solution[x]``.

    The predicate is tabulated at once if it has at most 4,096 cases. Otherwise it stays a black box.
    """
    if not callable(predicate):
        raise TypeError(f"holds takes a function and then an array, but its first argument is {predicate!r}")
    return GlobalRule(_holds, x, axis, predicate=predicate, parameter=parameter)


def _holds(x: Expr, predicate: Callable[..., Any], parameter: Any) -> Expr:
    if x.kind is Kind.REAL:
        raise ModelError("a predicate is stated over labels or whole numbers, not a real expression")
    bound = BoundPredicate(predicate, parameter, x.label_set if isinstance(x, Labels) else None, x.kind is Kind.BOOLEAN)
    codes = x.codes if isinstance(x, Labels) else x
    if x.size:
        lower, upper = (limit.reshape(-1, x.shape[-1]).astype(np.int64) for limit in codes.bounds())
        shape = (upper[0] - lower[0] + 1).tolist()
        alike = (lower == lower[0]).all() and (upper == upper[0]).all()
        if not alike:
            rows = [_holds(row, predicate, parameter).wires for row in x.reshape(-1, x.shape[-1])]
            return Expr(x.tape, np.reshape(rows, x.shape[:-1]), Kind.BOOLEAN)
        if math.prod(shape) <= LARGEST_TABULATED and len(shape) <= 32:
            table = bound.on_rows(lower[0] + np.indices(shape).reshape(len(shape), -1).T).reshape(shape)
            shifted = codes - lower[0]
            return element(table, *(shifted[..., place] for place in range(len(shape))))
    x.tape.predicates.append(bound)
    return Expr(x.tape, x.tape.gates(CALL, codes.wires, len(x.tape.predicates) - 1), Kind.BOOLEAN)
