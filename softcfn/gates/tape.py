"""The record of every operation on a model's variables, one scalar gate per array element."""

import copy
import functools
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from softcfn._support.errors import ModelError
from softcfn.gates.kinds import CONST, VAR, Floats, Ints, Predicate

MAX_ENTRIES = 250_000_000

# An array of literals; a scalar is an np.int64, which indexes and reshapes as an array does.
Wires = Any
_ZERO, _ONE = np.int64(0), np.int64(1)  # adding to zero is the quickest way to make a scalar
NOT_LEFT, NOT_RIGHT, NOT_RESULT = 1, 2, 4  # the negations that come with a binary operation


def _grown(array: NDArray[Any], needed: int) -> NDArray[Any]:
    check_size(needed)
    larger = np.zeros(max(needed, min(4 * len(array), len(array) + len(array) // 2 + 2**20)), array.dtype)
    larger[: len(array)] = array
    return larger


def _fill(array: NDArray[Any], start: int, stop: int, shape: tuple[int, ...], values: ArrayLike) -> None:
    """Write values, broadcast to a shape, into a stretch of a flat array."""
    if len(shape) > 1:
        array[start:stop].reshape(shape)[...] = values
    else:
        array[start:stop] = values


@functools.cache
def _pair_writer() -> Callable[..., None]:
    from softcfn.gates.pairing import write_pairs  # it loads Numba

    return write_pairs


def check_size(entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise ModelError(f"the model would need {entries:,} scalar entries; the limit is {MAX_ENTRIES:,}")


class Untraceable(BaseException):
    """A function cannot be traced apart from its data. No ``except Exception`` within it may hide that."""


class Tape:
    """An append-only list of gates. Gate ``g`` reads the literals ``operands[start[g]:start[g + 1]]``."""

    is_tracing = False  # then no value of a parameter is known
    parameter_bounds: tuple[float, ...] = ()  # the lower and the upper one of each block
    allows_empty_picks = False  # whether an element of an empty array is an empty array, in place of an IndexError

    def __init__(self) -> None:
        self.op: NDArray[np.int8] = np.zeros(512, np.int8)
        self.number: Floats = np.zeros(512)
        self.start: Ints = np.zeros(513, np.int64)
        self.operands: Ints = np.zeros(1024, np.int64)
        self.tables: Floats = np.zeros(512)
        self.lower: Ints = np.zeros(64, np.int64)  # per variable
        self.upper: Ints = np.zeros(64, np.int64)
        self.variable_literals: Ints = np.zeros(64, np.int64)
        self.predicates: list[Predicate] = []
        self.op[0] = CONST
        self.gate_count, self.operand_count, self.table_size, self.variable_count = 1, 0, 0, 0
        self._constants: dict[float, Wires] = {0: _ZERO, 1: _ONE}
        self._shared_tables: dict[bytes, int] = {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickled arrays may be read-only, as joblib's memory maps are, but solving adds to the tape."""
        for name, value in state.items():
            setattr(self, name, np.array(value) if isinstance(value, np.ndarray) else value)

    def copy(self) -> "Tape":
        """An independent tape with the same gates."""
        other = Tape()
        vars(other).update({name: copy.copy(getattr(self, name)) for name in [*vars(other), "parameter_bounds"]})
        return other

    @property
    def nbytes(self) -> int:
        return sum(value.nbytes for value in vars(self).values() if isinstance(value, np.ndarray))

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

    def _batch(self, op: int, shape: tuple[int, ...], count: int, arity: int) -> tuple[Wires, Ints]:
        """``count`` new gates of one kind, and the flat slots for their operands."""
        gate, operand = self._reserve(count, count * arity)
        end, stop = self.gate_count, self.operand_count
        if not shape:
            self.op[gate], self.start[end] = op, stop
            return _ZERO + 2 * gate, self.operands[operand:stop]
        self.op[gate:end] = op
        self.start[gate + 1 : end + 1] = np.arange(operand + arity, stop + 1, arity) if arity else operand
        wires = np.arange(2 * gate, 2 * end, 2)
        return wires if len(shape) == 1 else wires.reshape(shape), self.operands[operand:stop]

    def binary(self, op: int, left: Wires, right: Wires, negations: int = 0) -> Wires:
        """One gate per element of two arrays, broadcast together."""
        shape, other = left.shape, right.shape
        if not shape and not other:
            gate, operand = self.gate_count, self.operand_count
            if gate < len(self.op) and operand + 2 <= len(self.operands):
                self.gate_count, self.operand_count = gate + 1, operand + 2
            else:
                self._reserve(1, 2)
            self.op[gate] = op
            self.operands[operand] = left ^ _ONE if negations & NOT_LEFT else left
            self.operands[operand + 1] = right ^ _ONE if negations & NOT_RIGHT else right
            self.start[gate + 1] = operand + 2
            return _ZERO + (2 * gate + (negations >> 2))
        if shape and other and shape != other:
            return self._broadcast_binary(op, broadcast_shape(shape, other), left, right, negations)
        if "softcfn._support.jit" not in sys.modules:  # stating, reading or writing a model need not load Numba
            return self._broadcast_binary(op, shape or other, left, right, negations)
        count = (left if shape else right).size
        gate, operand = self._reserve(count, 2 * count)
        try:
            left, right = left.flatten(), right.flatten()  # copies, as a read-only array would need another kernel
            _pair_writer()(self.op, self.start, self.operands, op, gate, left, right, count, negations)
        except BaseException:  # such as Ctrl-C while the kernel is compiled; the model must stay usable
            self.gate_count, self.operand_count = gate, operand
            raise
        wires = np.arange(2 * gate + (negations >> 2), 2 * (gate + count), 2)
        return wires if len(shape or other) == 1 else wires.reshape(shape or other)

    def _broadcast_binary(self, op: int, shape: tuple[int, ...], left: Wires, right: Wires, negations: int) -> Wires:
        wires, slots = self._batch(op, shape, math.prod(shape), 2)
        slots = slots.reshape((*shape, 2))
        slots[..., 0] = left ^ _ONE if negations & NOT_LEFT else left
        slots[..., 1] = right ^ _ONE if negations & NOT_RIGHT else right
        return wires ^ _ONE if negations & NOT_RESULT else wires

    def gates(self, op: int, operands: Wires, number: ArrayLike | None = None) -> Wires:
        """One gate per row: the last axis of ``operands`` lists its operands."""
        shape, first = operands.shape[:-1], self.gate_count
        wires, slots = self._batch(op, shape, math.prod(shape), operands.shape[-1])
        slots[:] = operands.ravel() if shape else operands
        if number is not None:
            _fill(self.number, first, self.gate_count, shape, number)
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
        return _ZERO + 2 * gate

    def constant(self, value: float) -> Wires:
        wire = self._constants.get(value)
        if wire is None:
            wire = self._constants[value] = self._leaf(CONST, value)
        return wire

    def constants(self, values: NDArray[Any], op: int = CONST) -> Wires:
        """One gate without operands per value, which is its number."""
        first, wires = self.gate_count, self._batch(op, values.shape, values.size, 0)[0]
        self.number[first : self.gate_count] = values.ravel()
        return wires

    def variables(self, shape: tuple[int, ...], lower: ArrayLike, upper: ArrayLike) -> Wires:
        first, stop = self.variable_count, self.variable_count + math.prod(shape)
        if stop > len(self.lower):
            self.lower, self.upper = _grown(self.lower, stop), _grown(self.upper, stop)
            self.variable_literals = _grown(self.variable_literals, stop)
        if shape:
            _fill(self.lower, first, stop, shape, lower)
            _fill(self.upper, first, stop, shape, upper)
            gate, wires = self.gate_count, self._batch(VAR, shape, stop - first, 0)[0]
            self.number[gate : self.gate_count] = np.arange(first, stop)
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

    def selected(self, values: Any, mask: Any) -> Any:
        """``values[mask]`` for a mask that is an expression. Only a trace's tape allows it."""
        raise TypeError(
            "an array of truth values that depend on variables cannot be a mask, as the result would have no fixed "
            "shape. Write mask.implies(rule) or (mask & rule).sum(); to index by 0 and 1, use mask.astype(int)"
        )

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
