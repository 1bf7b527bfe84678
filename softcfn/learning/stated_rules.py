"""A rule in the modelling language, stated over a row of variables of its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, Labels, as_expression
from softcfn.icn.domain import Domain
from softcfn.icn.spaces import Rows, RowsPredicate
from softcfn.rules.rows import evaluator


def codes_of(x: Expr) -> Expr:
    return x.codes if isinstance(x, Labels) else x


def stated(rule_of: Callable[..., Any], x: Expr, parameter: Any) -> Expr:
    rule = as_expression(rule_of(x) if parameter is None else rule_of(x, parameter))
    if rule.kind is not Kind.BOOLEAN or rule.shape:
        raise ModelError(f"the function must give one rule over its variables, but gave {rule!r}; use .all()")
    return rule


def as_predicate(rule_of: Callable[..., Any]) -> RowsPredicate:
    """A function that states a rule over a row of variables, as a predicate on rows of values."""
    compiled: dict[tuple[int, Domain, str], Callable[[Rows], NDArray[np.bool_]]] = {}

    def holds(rows: Rows, domain: Domain, parameter: Any) -> NDArray[np.bool_]:
        n = rows.shape[1]
        if (key := (n, domain, repr(parameter))) not in compiled:
            compiled[key] = evaluator(stated(rule_of, domain.model(n)[1], parameter), np.arange(n))
        return compiled[key](rows)

    return RowsPredicate(holds)
