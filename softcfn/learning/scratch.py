"""Small models on which a rule or a cost function is tried out."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn.circuit.evaluate import gate_values, view_values
from softcfn.circuit.simplify import simplify
from softcfn.errors import ModelError
from softcfn.expressions import Expr, Kind, Labels, as_expression
from softcfn.icn import CostFunction
from softcfn.icn.domain import Domain
from softcfn.icn.spaces import Rows, RowsPredicate
from softcfn.model import Model

_VALUES_AT_ONCE = 2_000_000


def scratch_model(n: int, domain: Domain) -> tuple[Model, Expr]:
    """A model with one row of variables, whose own values are the domain's codes."""
    model = Model()
    if domain.labels is not None:
        return model, model.labels(n, list(domain.labels), name="x")
    return model, model.ints(n, domain.codes[0], domain.codes[-1], name="x")


def codes_of(x: Expr) -> Expr:
    return x.codes if isinstance(x, Labels) else x


def evaluator(rule: Expr, variables: NDArray[Any]) -> Callable[[Rows], NDArray[np.bool_]]:
    """One rule as a function of rows of values for the tape's ``variables``, which must include all of its own."""
    circuit, views = simplify(rule.tape, rule.wires.flatten())
    column = np.zeros(rule.tape.variable_count, dtype=np.int64)
    column[variables] = np.arange(len(variables))
    batch = max(1, _VALUES_AT_ONCE // max(len(circuit.gates), len(column)))

    def holds(rows: Rows) -> NDArray[np.bool_]:
        parts = (rows[start : start + batch][:, column] for start in range(0, len(rows), batch))
        return np.concatenate([view_values(gate_values(circuit, part), views)[:, 0] for part in parts]) != 0

    return holds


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
            compiled[key] = evaluator(stated(rule_of, scratch_model(n, domain)[1], parameter), np.arange(n))
        return compiled[key](rows)

    return RowsPredicate(holds)


def ilp_size(cost: CostFunction, n: int, domain: Any, parameter: Any) -> tuple[int, int]:
    """The columns and rows of the program that minimises the cost of ``n`` variables."""
    if domain is None:
        raise ModelError("this cost function has no domain of its own: pass domain=")
    model, x = scratch_model(n, Domain.of(domain))
    model.penalize(cost.on(x, parameter=parameter))
    program = model.program()
    return program.n_columns, program.n_rows
