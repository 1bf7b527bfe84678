"""A task as a CP-SAT model. Rows that say "at least, at most or exactly one of these literals" are stated so."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from ortools.sat.python import cp_model_helper as sat

from ilp.backend import Task
from ilp.cpsat_constraints import INT64, ConstraintWriter
from ilp.errors import SolverError
from ilp.matrix import Floats, Mask
from ilp.program import Program

_BLOCK = 1 << 14  # rows converted between two looks at whether to stop
_SHORT = 6  # literals


def build_model(task: Task) -> Any:
    """The model, which is incomplete if the task was halted meanwhile."""
    model = sat.CpModelProto()
    program = task.program
    _add_columns(model, program)
    for _ in _add_rows(model, program):
        if task.halted():
            return model
    if program.constraints:
        writer = ConstraintWriter(model)
        for constraint in program.constraints:
            if task.halted():
                return model
            writer.add(constraint)
    used = np.flatnonzero(task.cost)
    if len(used):
        model.objective.vars.extend(used.tolist())
        model.objective.coeffs.extend(task.cost[used].astype(np.int64).tolist())
    if task.start is not None:
        set_hint(model, task.start)
    return model


def set_hint(model: Any, values: Floats) -> None:
    known = np.flatnonzero(~np.isnan(values))
    model.clear_solution_hint()
    model.solution_hint.vars.extend(known.tolist())
    model.solution_hint.values.extend(values[known].astype(np.int64).tolist())


def _add_columns(model: Any, program: Program) -> None:
    """Runs of equal domains are copied in blocks, far faster than they could be added one by one."""
    lower, upper = program.lower, program.upper
    starts = np.flatnonzero(np.append(True, (lower[1:] != lower[:-1]) | (upper[1:] != upper[:-1])))
    domains = np.column_stack([lower[starts], upper[starts]]).astype(np.int64).tolist()
    add = model.variables.add
    for domain, count in zip(domains, np.diff(starts, append=len(lower)).tolist(), strict=True):
        size = int(count**0.5)
        if size > 3:
            block = sat.CpModelProto()
            block.parse_text_format(f"variables{{domain:{domain}}}" * size)
            for _ in range(count // size):
                model.merge_from(block)
            count %= size
        for _ in range(count):
            add().domain.extend(domain)


def _add_rows(model: Any, program: Program) -> Iterator[None]:
    """Add the rows, pausing after each block."""
    data, indices, lengths = program.data, program.indices, program.row_lengths
    # Write -x as (not x) - 1. A row of literals then bounds how many of them are true.
    negative = data < 0
    of_literals = program.row_sums((np.abs(data) == 1) & program.binary[indices]) == lengths
    shift = program.row_sums(negative)
    fewest, most = np.maximum(program.row_lower + shift, 0), np.minimum(program.row_upper + shift, lengths)
    literals = np.where(negative, ~indices, indices)
    remaining = np.ones(program.n_rows, np.bool_)
    add = model.constraints.add
    for kind, low, high in (("bool_or", 1, lengths), ("exactly_one", 1, 1), ("at_most_one", 0, 1)):
        for negate in (False, True):
            at_least, at_most = (lengths - most, lengths - fewest) if negate else (fewest, most)
            rows = remaining & of_literals & (at_least == low) & (at_most == high)
            remaining &= ~rows
            for block, entries in _blocks(program, rows):
                flat = (~literals[entries] if negate else literals[entries]).tolist()
                _add_literal_rows(model, kind, flat, lengths[block].tolist())
                yield
    for block, entries in _blocks(program, remaining):
        columns, coefficients, start = indices[entries].tolist(), data[entries].astype(np.int64).tolist(), 0
        lower, upper = _whole_bounds(program.row_lower[block]), _whole_bounds(program.row_upper[block])
        for end, domain in zip(np.cumsum(lengths[block]).tolist(), zip(lower, upper, strict=True), strict=True):
            linear = add().linear
            linear.vars.extend(columns[start:end])
            linear.coeffs.extend(coefficients[start:end])
            linear.domain.extend(domain)
            start = end
        yield


def _add_literal_rows(model: Any, kind: str, literals: list[int], lengths: list[int]) -> None:
    """The bindings take no arrays of rows. Parsing text costs least for short rows, and a call each for long ones."""
    if len(literals) <= _SHORT * len(lengths):
        templates = {n: f"constraints{{{kind}{{literals:[{','.join(['%d'] * n)}]}}}}" for n in set(lengths)}
        if not model.merge_text_format("".join(map(templates.__getitem__, lengths)) % tuple(literals)):
            raise SolverError("CP-SAT could not read the program's rows")
        return
    add = model.constraints.add
    for start, end in pairwise(accumulate(lengths, initial=0)):
        getattr(add(), kind).literals.extend(literals[start:end])


def _whole_bounds(bounds: np.ndarray) -> list[int]:
    whole = np.clip(bounds, -(2.0**60), 2.0**60).astype(np.int64)
    return np.where(bounds == np.inf, INT64, np.where(bounds == -np.inf, -INT64 - 1, whole)).tolist()


def _blocks(program: Program, chosen: Mask) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The chosen rows in blocks: their numbers and their entries."""
    rows = np.flatnonzero(chosen)
    for first in range(0, len(rows), _BLOCK):
        block = rows[first : first + _BLOCK]
        lengths = program.row_lengths[block]
        ends = np.cumsum(lengths)
        yield block, np.arange(ends[-1]) + np.repeat(program.indptr[block + 1] - ends, lengths)
