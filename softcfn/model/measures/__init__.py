"""Measures of how badly a rule is broken. Each is zero exactly where the rule holds."""

from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, maximum, where
from softcfn.expressions.array import numeric_on
from softcfn.gates.kinds import SAME

NAMED = ("amount", "hamming", "learn")


def checked(rule: Expr, measure: Any) -> Any:
    """A user's ``measure=`` as None, one of the names, or an expression of the rule's shape."""
    if measure is None or (isinstance(measure, str) and measure in NAMED):
        return measure
    if isinstance(measure, str) or callable(measure):
        hint = "; for a learned function pass cost.on(x)" if callable(measure) else ""
        raise ModelError(f"measure must be an expression or one of {NAMED}, not {measure!r}{hint}")
    expression = numeric_on(rule.tape, measure)
    if expression.shape == rule.shape:
        return expression
    try:
        return np.broadcast_to(expression, rule.shape)
    except ValueError:
        raise ModelError(f"the measure has shape {expression.shape}, but the rule has shape {rule.shape}") from None


def graded(rule: Expr, expression: Expr) -> Expr:
    """0 where the rule holds, and ``max(1, expression)`` where it does not."""
    general = where(rule, 0, maximum(expression, 1))
    if expression.kind is Kind.REAL:
        return general
    # When the rule turns out to be `expression <= 0` itself, d needs no case distinction, and its ILP is far tighter.
    same = Expr(rule.tape, rule.tape.binary(SAME, rule.wires, (expression <= 0).wires), Kind.BOOLEAN)
    return where(same, maximum(expression, 0), general)
