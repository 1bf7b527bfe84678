"""The record of every operation on a model's variables, one scalar gate per array element."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softcfn.circuit.gates import CONST, VAR, Floats, Ints, Predicate
from softcfn.errors import ModelError

MAX_ENTRIES = 250_000_000

# An array of literals; a scalar is an np.int64, which indexes and reshapes as an array does.
Wires = Any


def _grown(array: NDArray[Any], needed: int) -> NDArray[Any]:
    check_size(needed)
    larger = np.zeros(max(needed, min(4 * len(array), len(array) + len(array) // 2 + 2**20)), array.dtype)
    larger[: len(array)] = array
    return larger


def check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise ModelError(f"the model would need {entries:,} scalar entries; the limit is {MAX_ENTRIES:,}")


class Tape:
    """An append-only list of gates. Gate ``g`` reads the literals ``operands[start[g]:start[g + 1]]``."""

    def __init__(self) -> None:
        self.op: NDArray[np.int8] = np.zeros(512, np.int8)
        self.number: Floats = np.zeros(512)
        self.start: Ints = np.zeros(513, np.int64)
        self.operands: Ints = np.zeros(1024, np.int64)
        self.tables: Floats = np.zeros(0)
        self.lower: Ints = np.zeros(0, np.int64)  # per variable
        self.upper: Ints = np.zeros(0, np.int64)
        self.variable_literals: Ints = np.zeros(0, np.int64)
        self.predicates: list[Predicate] = []
        self.op[0] = CONST
        self.gate_count, self.operand_count, self.table_size, self.variable_count = 1, 0, 0, 0
        self._constants: dict[float, Wires] = {0: np.int64(0), 1: np.int64(1)}
        self._shared_tables: dict[bytes, int] = {}

    def _reserve(self, gates: int, operands: int) -> tuple[int, int]:
        gate, operand = self.gate_count, self.operand_count
        if gate + gates > len(self.op):
            self.op = _grown(self.op, gate + gates)
            self.number = _grown(self.number, gate + gates)
            self.start = np.concatenate([self.start, np.zeros(len(self.op) + 1 - len(self.start), np.int64)])
        if operand + operands > len(self.operands):
            self.operands = _grown(self.operands, operand + operands)
        self.gate_count, self.operand_count = gate + gates, operand + operands
        return gate, operand

    def _batch(self, op: int, shape: tuple[int, ...], arity: int) -> tuple[Wires, Ints]:
        """New gates of one kind, and the slots for their operands."""
        count = math.prod(shape)
        gate, operand = self._reserve(count, count * arity)
        stop = operand + count * arity
        self.op[gate : gate + count] = op
        self.start[gate + 1 : gate + count + 1] = np.arange(operand + arity, stop + 1, arity) if arity else operand
        wires = np.arange(2 * gate, 2 * (gate + count), 2).reshape(shape) if shape else np.int64(2 * gate)
        return wires, self.operands[operand:stop].reshape((*shape, arity))

    def binary(self, op: int, left: Wires, right: Wires) -> Wires:
        """One gate per element of two arrays, broadcast together."""
        shape, other = left.shape, right.shape
        if not shape and not other:
            gate, operand = self._reserve(1, 2)
            self.op[gate] = op
            self.operands[operand] = left
            self.operands[operand + 1] = right
            self.start[gate + 1] = operand + 2
            return np.int64(2 * gate)
        if other and shape != other:
            shape = broadcast_shape(shape, other) if shape else other
        wires, slots = self._batch(op, shape, 2)
        slots[..., 0] = left
        slots[..., 1] = right
        return wires

    def gates(self, op: int, operands: Wires, number: ArrayLike | None = None) -> Wires:
        """One gate per row: the last axis of ``operands`` lists its operands."""
        shape = operands.shape[:-1]
        first = self.gate_count
        wires, slots = self._batch(op, shape, operands.shape[-1])
        slots[...] = operands
        if number is not None:
            self.number[first : self.gate_count].reshape(shape)[...] = number
        return wires

    def ragged(self, op: ArrayLike, counts: Ints, operands: Ints, number: ArrayLike = 0.0) -> Ints:
        """One gate per entry of ``counts``, taking that many of ``operands`` in turn."""
        gate, operand = self._reserve(len(counts), len(operands))
        stop = self.gate_count
        self.op[gate:stop] = op
        self.number[gate:stop] = number
        self.start[gate + 1 : stop + 1] = operand + np.cumsum(counts)
        self.operands[operand : self.operand_count] = operands
        return np.arange(2 * gate, 2 * stop, 2)

    def _leaf(self, op: int, number: float) -> Wires:
        gate, operand = self._reserve(1, 0)
        self.op[gate], self.number[gate], self.start[gate + 1] = op, number, operand
        return np.int64(2 * gate)

    def constant(self, value: float) -> Wires:
        wire = self._constants.get(value)
        if wire is None:
            wire = self._constants[value] = self._leaf(CONST, value)
        return wire

    def constants(self, values: NDArray[Any]) -> Wires:
        return self.gates(CONST, np.empty((*values.shape, 0), np.int64), values)

    def variables(self, shape: tuple[int, ...], lower: ArrayLike, upper: ArrayLike) -> Wires:
        first, stop = self.variable_count, self.variable_count + math.prod(shape)
        if stop > len(self.lower):
            self.lower, self.upper = _grown(self.lower, stop), _grown(self.upper, stop)
            self.variable_literals = _grown(self.variable_literals, stop)
        if shape:
            self.lower[first:stop].reshape(shape)[...] = lower
            self.upper[first:stop].reshape(shape)[...] = upper
            wires = self.gates(VAR, np.empty((*shape, 0), np.int64), np.arange(first, stop).reshape(shape))
            self.variable_literals[first:stop] = wires.ravel()
        else:
            wires = self._leaf(VAR, first)
            self.lower[first], self.upper[first], self.variable_literals[first] = lower, upper, wires
        self.variable_count = stop
        return wires

    def variable_indices(self, wires: Wires) -> Ints | None:
        """Which variable each wire is; None unless all are plain variables."""
        gates = wires >> 1
        if np.count_nonzero((self.op[gates] != VAR) | (wires & 1)):
            return None
        return self.number[gates].astype(np.int64)

    def table(self, values: NDArray[Any]) -> int:
        """Store a copy of a table and return its offset."""
        offset, stop = self.table_size, self.table_size + values.size
        if stop > len(self.tables):
            self.tables = _grown(self.tables, stop)
        self.tables[offset:stop] = values.ravel()
        self.table_size = stop
        return offset

    def shared_table(self, values: NDArray[Any]) -> int:
        """As ``table``, but equal tables are stored once. Gates must index the whole of it."""
        key = np.asarray(values, np.float64).tobytes()
        if key not in self._shared_tables:
            self._shared_tables[key] = self.table(values)
        return self._shared_tables[key]


def broadcast_shape(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ModelError(f"the shapes {' and '.join(map(str, shapes))} do not broadcast together") from None
