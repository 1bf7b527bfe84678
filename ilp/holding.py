"""Rows that hold an objective at its optimum while later objectives, or its own further digits, are optimised.

The row `c x <= U` may have coefficients of 44 bits, far more than CBC and HiGHS hold exactly. So it is written as in
long addition, one row per digit in base B, with whole carries k:

    c0 x <= U0 + B k0,    c1 x + k0 <= U1 + B k1,    ...,    cn x + k(n-1) <= Un
"""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ilp.matrix import Floats, Objective
from ilp.program import Program
from ilp.scaling import ScaledCost

_BASE = 4096
_TIE = 8  # in units of the rounded costs; about half of RESOLUTION
_CONTINUOUS_SLACK = 1e-9


def hold_optimum(program: Program, scaled: ScaledCost, values: Floats) -> tuple[Program, Floats]:
    """`program` restricted to what costs no more than `values`, and `values` extended by the new columns."""
    cost = scaled.cost
    if cost[~program.integer].any():
        cost = cost / np.abs(cost).max()
        terms = cost * values
        return _with_row(program, cost, terms.sum() + _CONTINUOUS_SLACK * (1 + np.abs(terms).sum())), values
    limit = _exact_dot(cost, values) + _rounding_slack(program, scaled, values)
    while np.abs(cost).max(initial=0.0) > _BASE:
        high = np.rint(cost / _BASE)
        digit = cost - high * _BASE
        limit, limit_digit = divmod(limit, _BASE)
        if program.n_columns > len(digit):
            digit, high = np.append(digit, 1.0), np.append(high, 0.0)
        ends = np.array([digit * program.lower, digit * program.upper])
        lowest, highest, carry = (
            math.ceil((total - limit_digit) / _BASE)
            for total in (ends.min(axis=0).sum(), ends.max(axis=0).sum(), _exact_dot(digit, values))
        )
        program = _with_row(_with_column(program, lowest, highest), np.append(digit, -_BASE), limit_digit)
        values, cost = np.append(values, carry), high
    return _with_row(program, np.append(cost, np.ones(program.n_columns - len(cost))), limit), values


def with_further_digits(program: Program, rank: int, scaled: ScaledCost, values: Floats) -> tuple[Program, Floats]:
    """The same problem with an objective of what rounding left out, given the optimum `values` of the rounded costs c.

    With U = c `values` and a new column d >= c x - U, the scaled objective is U + d + (exact costs - c) x. Only a small
    d can pay, so these costs need far fewer bits.
    """
    sign, objective = -1.0 if program.maximize else 1.0, program.objectives[rank]
    free = program.lower < program.upper
    residual = np.where(free, sign * objective.cost * scaled.factor - scaled.cost, 0.0)
    cost = sign * np.append(residual, 1.0) / scaled.factor
    finer = Objective(cost, objective.value(values) - cost[:-1] @ values)
    program = _with_column(program, 0, math.ceil(np.abs(residual) @ (program.upper - program.lower)))
    program = replace(program, objectives=(*program.objectives[:rank], finer, *program.objectives[rank + 1 :]))
    return hold_optimum(program, ScaledCost(np.append(scaled.cost, -1.0), 1.0), np.append(values, 0.0))


def _rounding_slack(program: Program, scaled: ScaledCost, values: Floats) -> int:
    """How much more than `values` a tied solution may appear to cost because the costs were rounded."""
    if scaled.error is None:
        return 0
    at_worst = (scaled.error * (program.upper - program.lower)).sum()
    return math.ceil(min(at_worst, 2 * (scaled.error * np.abs(values)).sum() + _TIE))


def _exact_dot(cost: Floats, values: Floats) -> int:
    return int(cost.astype(np.int64) @ values.astype(np.int64))


def _with_column(program: Program, lower: int, upper: int) -> Program:
    return replace(
        program,
        lower=np.append(program.lower, lower),
        upper=np.append(program.upper, upper),
        integer=np.append(program.integer, True),
        objectives=tuple(Objective(np.append(each.cost, 0.0), each.offset) for each in program.objectives),
    )


def _with_row(program: Program, coefficients: Floats, upper: float) -> Program:
    columns = np.flatnonzero(coefficients)
    return replace(
        program,
        indptr=np.append(program.indptr, program.indptr[-1] + len(columns)),
        indices=np.append(program.indices, columns),
        data=np.append(program.data, coefficients[columns]),
        row_lower=np.append(program.row_lower, -np.inf),
        row_upper=np.append(program.row_upper, float(upper)),
    )
