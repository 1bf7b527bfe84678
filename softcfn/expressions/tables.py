"""Constant tables looked up by variables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn.expressions.array import Expr
from softcfn.expressions.data import BOOLEAN, REAL, Kind
from softcfn.expressions.parameter import Parameter
from softcfn.gates.kinds import PARAMETER, TABLE
from softcfn.gates.tape import Tape, Wires, broadcast_shape


def looked_up(
    tape: Tape, table: NDArray[Any] | Parameter, kind: Kind, indices: Sequence[Wires], per_cell: bool = False
) -> Expr:
    """``table[indices]`` for indices known to be in range.

    With ``per_cell``, the table's leading axes broadcast against the indices, giving each cell its own table.
    Infinite entries become separate terms, which an objective turns into hard rules.
    """
    if kind is REAL and not isinstance(table, Parameter) and np.count_nonzero(infinite := np.isinf(table)):
        result = looked_up(tape, np.where(infinite, 0.0, table), kind, indices, per_cell)
        for extreme in np.unique(table[infinite]):
            result = result + extreme * looked_up(tape, table == extreme, BOOLEAN, indices, per_cell)
        return result
    axes, shape = len(indices), indices[0].shape
    for index in indices[1:]:
        shape = shape if index.shape == shape else broadcast_shape(shape, index.shape)
    operands = np.empty((*shape, 2 * axes), np.int64)
    size = 1
    for axis, length in enumerate(table.shape[-axes:]):
        operands[..., axis] = indices[axis]
        operands[..., axes + axis] = tape.constant(length)
        size *= length
    offset: Any
    if isinstance(table, Parameter):
        op, offset = PARAMETER, table.table_offset()
    else:
        op, offset = TABLE, tape.table(table) if per_cell else tape.shared_table(table)
    if table.ndim > axes:
        offset = np.arange(offset, offset + table.size, size).reshape(table.shape[:-axes])
    return Expr(tape, tape.gates(op, operands, offset), kind)
