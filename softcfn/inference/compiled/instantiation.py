"""A traced model with values in place of its parameters."""

import copy
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from softcfn.expressions import Expr, Kind
from softcfn.expressions.data import as_written
from softcfn.gates.kinds import BLOCK_STRIDE, CONST, PARAMETER, TABLE, Floats, Ints, gate_of, ranges
from softcfn.gates.rewrite import substituted
from softcfn.gates.tape import Tape
from softcfn.inference.compiled.program import mapped
from softcfn.inference.compiled.trace import TracedModel
from softcfn.inference.model import Model
from softcfn.model.problem import Rule, Variable
from softcfn.rules import GlobalRule


class OutOfBoundsError(Exception):
    """An instance has a value that the trace was not stated for, so the function must be called on its data."""


def instantiated(
    traced: TracedModel, values_of: Callable[[int], Floats], blocks: Collection[int] | None = None
) -> Model:
    """The model of an instance, whose flat sources ``values_of`` gives. Given ``blocks``, only those are filled in."""
    model = Model()
    model.tape = tape = traced.tape.copy()
    gates = np.flatnonzero(tape.op[: tape.gate_count] == PARAMETER)
    owners, entries = np.divmod(tape.number[gates].astype(np.int64), BLOCK_STRIDE)
    lookups: list[tuple[Ints, Ints]] = []  # in tables with infinite entries, and what they become
    for number in np.unique(owners).tolist() if blocks is None else blocks:
        block, chosen = traced.tape.blocks[number], owners == number
        places = entries[chosen] if block.table is None else np.asarray(block.table, np.int64)
        values, (least, most) = values_of(block.source)[places], block.accepted_range
        if not ((least <= values) & (values <= most)).all():
            raise OutOfBoundsError
        if block.table is not None:
            lookups += _fill_table(tape, gates[chosen], entries[chosen] - block.table.start, values)
            continue
        dtype = traced.tape.program.sources[block.source].example.dtype
        if dtype.kind == "f" and dtype.itemsize < 8 and len(values) and not block.is_penalty:
            values = as_written(values.astype(dtype))
        tape.op[gates[chosen]] = CONST
        tape.number[gates[chosen]] = np.where(values < 0, values + block.period, values)

    def moved(expression: Expr) -> Any:
        if expression.tape is not traced.tape:
            return expression
        other = copy.copy(expression)
        other.tape = tape
        if isinstance(other, GlobalRule):
            other.operands, other.options = mapped((other.operands, other.options), Expr, moved)
        if lookups and other.kind is Kind.REAL:
            old, new = map(np.concatenate, zip(*lookups, strict=True))
            other.wires = substituted(tape, other.wires.flatten(), old, new).reshape(other.shape)[()]
        return other

    model.variables = {
        name: Variable(name, moved(known.array), known.first) for name, known in traced.variables.items()
    }
    model.declarations = list(model.variables.values())
    model.score, model.maximizing = mapped(traced.score, Expr, moved), traced.maximizing
    model.rules = [Rule._make(mapped(list(rule), Expr, moved)) for rule in traced.rules]
    if blocks is None:
        has_repairs = any(rule.kind == "repair" for rule in model.rules)
        model.rules = [_with_plain_penalty(rule, has_repairs) for rule in model.rules]
    return model


def _fill_table(tape: Tape, gates: Ints, offsets: Ints, table: Floats) -> list[tuple[Ints, Ints]]:
    """Make the gates look up the table. If it has infinite entries, also gives the separate terms that those need."""
    tape.op[gates], tape.number[gates] = TABLE, tape.table(table) + offsets
    infinite = np.isinf(table)
    if not infinite.any():
        return []
    counts = tape.start[gates + 1] - tape.start[gates]
    operands = tape.operands[ranges(tape.start[gates], counts)[1]]

    def lookup(entries: Any, kind: Kind) -> Expr:
        return Expr(tape, tape.ragged(TABLE, counts, operands, tape.table(entries) + offsets), kind)

    total = lookup(np.where(infinite, 0.0, table), Kind.REAL)
    for extreme in np.unique(table[infinite]):
        total = total + extreme * lookup(table == extreme, Kind.BOOLEAN)
    return [(2 * gates, total.wires)]


def _with_plain_penalty(rule: Rule, has_repairs: bool) -> Rule:
    if not isinstance(rule.penalty, Expr):
        return rule
    penalties = rule.penalty.tape.number[gate_of(rule.penalty.wires)]
    if np.any(penalties < 0 if has_repairs else penalties == -np.inf):  # the model refuses these, and says why
        raise OutOfBoundsError
    is_uniform = penalties.size and (penalties == penalties.flat[0]).all()
    return rule._replace(penalty=float(penalties.flat[0]) if is_uniform else penalties)
