"""What a global rule remembers beyond its truth values."""

from collections.abc import Callable
from typing import Any

from softcfn.expressions import Expr, Kind
from softcfn.expressions.array import Axis, common_tape, numeric_on
from softcfn.expressions.functions import alike, as_expression


class GlobalRule(Expr):
    """``definition(operands, **options)``: one truth value per row, the last axis of ``operands`` being the scope.

    ``hamming``, if given, takes the same arguments. It returns the Hamming cost, or None if it has no closed form
    there, and may assume that each row holds distinct variables of one domain.
    ``guide``, if set, takes them too. It grades a hard rule for local search, being zero exactly where it holds.
    Indexing or combining a global rule gives a plain expression.
    """

    __slots__ = ("definition", "guide", "hamming", "operands", "options")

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
        rule = self.restated(self.operands)
        super().__init__(rule.tape, rule.wires, Kind.BOOLEAN)

    def restated(self, operands: Expr) -> Expr:
        """The same rule over other rows. Raises ValueError if its options do not fit their length."""
        return self.definition(operands, **self.options)


def beside(operands: Expr, value: Any) -> Expr:
    """A numeric option as an expression on the operands' tape."""
    return alike([value], operands.tape)[0].numeric()
