"""What a global rule remembers beyond its truth values, and what a rule that is a node provides."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, Labels, as_array
from softcfn.expressions.array import Axis, collected, common_tape, expressions_in, numeric_on
from softcfn.expressions.functions import alike, as_expression
from softcfn.expressions.label_sets import plain
from softcfn.expressions.shaped import as_rows
from softcfn.gates.kinds import AND, Flags, Floats, Ints

LARGEST_EXPANSION = 5_000_000  # gates
WIDEST_COUNTED = 256  # values; over a wider domain, rules compare elements with each other


class GlobalRule(Expr):
    """``definition(operands, **options)``: one truth value per row, the last axis of ``operands`` being the scope.

    ``hamming``, if given, takes the same arguments. It returns the Hamming cost, or None if it has no closed form
    there, and may assume that each row holds distinct variables of one domain.
    ``guide``, if set, takes them too. It grades a hard rule for local search, being zero exactly where it holds.
    ``overfull``, if set, also does. It marks rows that can never hold, for which ``hamming`` is used all the same.
    Indexing or combining a global rule gives a plain expression.
    """

    __slots__ = ("definition", "guide", "hamming", "operands", "options", "overfull")

    def __init__(
        self,
        definition: Callable[..., Expr],
        operands: Any,
        axis: Axis,
        hamming: Callable[..., Expr | None] | None = None,
        **options: Any,
    ) -> None:
        rows = as_expression(operands)
        if not rows.tape.variable_count:  # the variables, if any, are among the options
            rows = numeric_on(common_tape(list(options.values())), rows)
        self.definition, self.operands, self.options, self.hamming = definition, rows.rows(axis), options, hamming
        self.guide: Callable[..., Expr] | None = None
        self.overfull: Callable[..., Flags] | None = None
        rule = self.restated(self.operands)
        super().__init__(rule.tape, rule.wires, Kind.BOOLEAN)

    def restated(self, operands: Expr) -> Expr:
        """The same rule over other rows. Raises ValueError if its options do not fit their length."""
        return self.definition(operands, **self.options)


class Expansion(NamedTuple):
    """A node in plain expressions, chosen from the bounds of its operands but not yet stated."""

    size: int  # about how many gates it takes
    state: Callable[[Expr], Expr]  # from the node's operands to its value


Expander = Callable[[Floats, Floats], Expansion]  # from the least and the greatest value of each operand


class TooLargeError(ModelError):
    """A rule's expansion would not fit in memory."""


def check_expansion(size: int, rule: str, advice: str) -> None:
    if size > LARGEST_EXPANSION:
        raise TooLargeError(
            f"{rule} would be written out as about {size:,} gates; the limit is {LARGEST_EXPANSION:,}. {advice}"
        )


def grouped(op: int, values: Expr, groups: Ints, count: int) -> Expr:
    """The SUM, or the AND, of the values in each of ``count`` groups."""
    wires = values.tape.ragged(op, np.bincount(groups, minlength=count), values.wires[groups.argsort(kind="stable")])
    return Expr(values.tape, wires, Kind.BOOLEAN if op == AND else max(values.kind, Kind.INTEGER))


def listed(values: Any) -> tuple[Any, ...]:
    """One label or several, as a tuple."""
    if hasattr(values, "__array__"):
        values = as_array(values).tolist()
    return (values,) if isinstance(values, str) or not isinstance(values, Iterable) else tuple(map(plain, values))


def snapshot(value: Any) -> Any:
    """An option as an expression, a number or an array of its own, as the rule may be stated again later."""
    value = collected(value)
    if next(expressions_in(value), None) is not None:
        return as_expression(value)
    return plain(as_array(value).copy())


def per_element(x: Expr, value: Any, axis: Axis, what: str) -> Any:
    """An option with one value, one per element of a scope, or any shape that broadcasts to that of ``x``.

    The result broadcasts to ``x.rows(axis)``.
    """
    value = snapshot(value)
    if np.ndim(value) < 2 and (axis is not None or np.ndim(value) == 0 or np.size(value) == x.size):
        return value
    try:
        spread: Any = np.broadcast_to(value, x.shape)
    except ValueError:
        raise ModelError(f"{what} has shape {value.shape}, which does not fit an array of shape {x.shape}") from None
    return spread.rows(axis) if isinstance(spread, Expr) else as_rows(spread, axis)


def domain_of(x: Expr) -> Any:
    """The labels of an array, or a range that holds all its values."""
    if isinstance(x, Labels):
        return x.labels
    lower, upper = x.bounds()
    return range(int(lower.min()), int(upper.max()) + 1) if x.size else range(0)


def as_positions(x: Expr, what: str) -> Expr:
    """Whole numbers as they are. Labels that are not numbers stand for the positions in their listed order."""
    if isinstance(x, Labels):
        x = x.numeric() if x.label_set.array.dtype.kind in "if" else x.codes
    if x.kind is Kind.REAL and x.size:
        raise ModelError(f"{what} are positions, so they must be whole numbers or labels, not floats")
    return x


def beside(operands: Expr, value: Any) -> Expr:
    """A numeric option as an expression on the operands' tape."""
    return alike([value], operands.tape)[0].numeric()
