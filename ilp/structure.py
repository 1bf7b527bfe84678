"""Traits of a program that predict which solver and which settings are fast on it."""

from __future__ import annotations

import numpy as np

from ilp.program import Program

_BIG_M = 16


def is_flow(program: Program) -> bool:
    """Whether most entries lie in rows that balance one sum of columns against another, as transitions do."""
    balances = (program.row_lower == 0) & (program.row_upper == 0) & (program.row_lengths > 2)
    return has_unit_rows(program) and bool(2 * program.row_lengths[balances].sum() > len(program.data))


def has_unit_rows(program: Program) -> bool:
    """Whether nearly all coefficients are 1 or -1."""
    return bool(20 * np.count_nonzero(np.abs(program.data) != 1) <= len(program.data))


def is_temporal(program: Program) -> bool:
    """Whether nearly all rows bound the difference of two wide integers, as precedences do: then the LP is whole."""
    wide = (program.upper - program.lower > _BIG_M)[program.indices] & (np.abs(program.data) == 1)
    differences = (program.row_lengths == 2) & (program.row_sums(wide) == 2) & (program.row_sums(program.data) == 0)
    return bool(10 * np.count_nonzero(differences) > 9 * program.n_rows)


def is_disjunctive(program: Program) -> bool:
    """Whether many rows are about wide integers and switched off by a big-M, which leaves the relaxation weak."""
    binary = program.binary[program.indices]
    if binary.all():
        return False
    switched = (program.row_sums(binary) == 1) & (program.row_sums(binary & (np.abs(program.data) > _BIG_M)) == 1)
    return bool(3 * np.count_nonzero(switched & (program.row_lengths > 2)) > program.n_rows)


def is_scored(program: Program) -> bool:
    """Whether the decisions have costs of their own, which tends to make the relaxation whole.

    A decision is a column that rows limit in both directions. An indicator of a broken rule is limited in one.
    """
    rising = program.data > 0
    capped, floored = (np.isfinite(bound)[program.entry_rows] for bound in (program.row_upper, program.row_lower))
    limited = np.zeros((2, program.n_columns), np.bool_)
    limited[0, program.indices[np.where(rising, capped, floored)]] = True
    limited[1, program.indices[np.where(rising, floored, capped)]] = True
    costs = program.objectives[0].cost[limited[0] & limited[1]]
    return bool(3 * np.count_nonzero(costs) >= len(costs))
