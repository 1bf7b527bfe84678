"""Expressions: their logic, arithmetic, comparisons and reductions."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator, ValuesView
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions.data import (
    BOOLEAN,
    DTYPES,
    INTEGER,
    REAL,
    HoldsExpressionsError,
    Kind,
    as_array,
    as_ratios,
    as_written,
    is_sparse,
    numbers,
    too_large,
)
from softcfn.expressions.interop import is_called_by_in
from softcfn.expressions.shaped import BASIC_INDICES, Shaped
from softcfn.gates import kinds
from softcfn.gates.kinds import EXACT, Floats, Ints
from softcfn.gates.tape import NOT_LEFT, NOT_RESULT, NOT_RIGHT, Tape, Wires

Axis = int | tuple[int, ...] | None
_ONE = np.int64(1)


class Expr(Shaped):
    """An immutable array of truth values or numbers that depend on a model's variables.

    Operators, indexing, reductions such as ``sum`` and methods such as ``reshape`` work as on a NumPy array. Write
    ``&``, ``|`` and ``~`` for "and", "or" and "not". ``solution[expression]`` gives the values.
    """

    __slots__ = ()

    def rearranged(self, wires: Wires) -> Expr:
        return Expr(self.tape, wires, self.kind)

    def __getitem__(self, index: Any) -> Expr:
        if type(index) is int or (type(index) is tuple and len(index) == 2 and type(index[0]) is type(index[1]) is int):
            return Expr(self.tape, self.wires[index], self.kind)  # as in scalar loops
        if type(index) in BASIC_INDICES or (type(index) is tuple and BASIC_INDICES.issuperset(map(type, index))):
            return Expr(self.tape, self.wires[index], self.kind)
        return Shaped.__getitem__(self, index)

    def numeric(self) -> Expr:
        """The expression as numbers."""
        return self

    def __repr__(self) -> str:
        return f"<{self.kind.name.lower()} expression of shape {self.shape}>"

    def bounds(self) -> tuple[Floats, Floats]:
        """Arrays that the values cannot go below and above. They are exact for plain variables."""
        tape, flat = self.tape, self.wires.ravel()
        if (variables := tape.variable_indices(flat)) is not None:
            lower, upper = tape.lower[variables].astype(float), tape.upper[variables].astype(float)
        else:
            from softcfn.gates.evaluate import view_bounds
            from softcfn.gates.simplify import with_parameters

            circuit, views = with_parameters(tape, flat)
            lower, upper = view_bounds(circuit.gates, views)
        return lower.reshape(self.shape), upper.reshape(self.shape)

    def value_under(self, assignment: Ints) -> NDArray[Any]:
        """The values when the tape's variables are ``assignment``; rows of assignments add a first axis."""
        from softcfn.gates.evaluate import gate_values, view_values
        from softcfn.gates.simplify import simplify

        plain = self.tape.variable_indices(self.wires)
        if plain is not None and plain.max(initial=-1) < assignment.shape[-1]:
            return assignment[..., plain].astype(DTYPES[self.kind])
        circuit, views = simplify(self.tape, self.wires.flatten())
        used = circuit.gates["number"][circuit.gates["op"] == kinds.VAR]
        if len(used) and used[-1] >= assignment.shape[-1]:
            raise ModelError("this expression uses a variable that was declared after the solution was found")
        values = view_values(gate_values(circuit, assignment), views)
        if self.kind is INTEGER and (np.abs(values) >= EXACT).any():
            raise too_large("the value of an integer expression")
        return values.reshape((*assignment.shape[:-1], *self.shape)).astype(DTYPES[self.kind])

    def _pair(self, other: Any) -> tuple[Expr, Expr]:
        """Both operands as numbers on one tape."""
        if type(other) is Expr and type(self) is Expr and other.tape is self.tape:
            return self, other
        if not self.tape.variable_count:
            tape = common_tape([self, other])
            return numeric_on(tape, self), numeric_on(tape, other)
        return self.numeric(), numeric_on(self.tape, other)

    def _arithmetic(self, op: int, other: Any, swap: bool = False) -> Expr:
        if type(other) is int and type(self) is Expr and -EXACT < other < EXACT and not swap:  # as in scalar loops
            return Expr(self.tape, self.tape.binary(op, self.wires, self.tape.constant(other)), self.kind or INTEGER)
        a, b = (self, other) if type(other) is type(self) is Expr and other.tape is self.tape else self._pair(other)
        wires = a.tape.binary(op, b.wires, a.wires) if swap else a.tape.binary(op, a.wires, b.wires)
        return Expr(a.tape, wires, REAL if a.kind is REAL or b.kind is REAL else INTEGER)

    def __add__(self, other: Any) -> Expr:
        return self._arithmetic(kinds.SUM, other)

    def __sub__(self, other: Any) -> Expr:
        return self._arithmetic(kinds.SUB, other)

    def __rsub__(self, other: Any) -> Expr:
        return self._arithmetic(kinds.SUB, other, swap=True)

    def __mul__(self, other: Any) -> Expr:
        if hasattr(other, "getH"):  # np.matrix and SciPy's sparse matrices
            raise TypeError("* is ambiguous with a matrix: write @ for the matrix product, or pass a plain array")
        return self._arithmetic(kinds.MUL, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Expr:
        return 0 - self

    def __pos__(self) -> Expr:
        return self + 0

    def __abs__(self) -> Expr:
        return self._arithmetic(kinds.MAX, -self)

    def __pow__(self, exponent: int) -> Expr:
        power, kind = (None, None) if isinstance(exponent, Expr) else numbers(exponent, "an exponent")
        if power is None or kind is REAL or power.ndim or not 0 <= power <= 64:
            raise ModelError(f"an exponent must be a whole number from 0 to 64, not {exponent!r}")
        return functools.reduce(Expr.__mul__, [self] * int(power), self * 0 + 1)

    def __truediv__(self, other: Any) -> Expr:
        a, b = self._pair(other)
        lower, upper = b.bounds()
        if (lower != upper).any():
            raise ModelError("/ needs a constant divisor; // divides whole numbers by a variable")
        if (lower == 0).any():
            raise ZeroDivisionError("division of an expression by zero")
        return Expr(a.tape, a.tape.binary(kinds.RATIO, a.wires, b.wires), REAL)

    def _divide(self, op: int, other: Any, swap: bool = False) -> Expr:
        a, b = self._pair(other)
        if a.kind is REAL or b.kind is REAL:
            raise ModelError("// and % need whole numbers on both sides")
        lower, upper = (a if swap else b).bounds() if swap or type(other) is not int else (other, other)
        if np.any((lower <= 0) & (upper >= 0)):
            raise ModelError("the divisor of // or % may be zero; its bounds must be all positive or all negative")
        return a._arithmetic(op, b, swap)

    def __floordiv__(self, other: Any) -> Expr:
        return self._divide(kinds.DIV, other)

    def __rfloordiv__(self, other: Any) -> Expr:
        return self._divide(kinds.DIV, other, swap=True)

    def __mod__(self, other: Any) -> Expr:
        return self._divide(kinds.MOD, other)

    def __rmod__(self, other: Any) -> Expr:
        return self._divide(kinds.MOD, other, swap=True)

    def __matmul__(self, other: Any) -> Expr:
        if is_sparse(other):
            return _sparse_product(self.numeric(), other, -1)
        a, b = self._pair(other)
        if not a.ndim or not b.ndim or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
            raise ModelError(f"@ cannot multiply the shapes {a.shape} and {b.shape}")
        if b.ndim == 1:
            return (a * b).sum(-1)
        return ((a if a.ndim == 1 else a[..., None, :]) * b.swapaxes(-1, -2)[_rows_axis(a.ndim)]).sum(-1)

    def dot(self, other: Any) -> Expr:
        """As ``numpy.dot``, which differs from ``@`` for scalars and for more than two axes."""
        if is_sparse(other):
            return self @ other
        a, b = self._pair(other)
        if not a.ndim or not b.ndim:
            return a * b
        if a.ndim == 1 or b.ndim <= 2:
            return a @ b
        return (a[(..., *[None] * (b.ndim - 1), slice(None))] @ b)[..., 0, :]

    def __rmatmul__(self, other: Any) -> Expr:
        if is_sparse(other):
            return _sparse_product(self.numeric(), other.T, -2 if self.ndim > 1 else -1)
        a, b = self._pair(other)
        return b @ a

    def _compare(self, other: Any, swap: bool, negations: int) -> Expr:
        a, b = self._pair(other)
        left, right = (b.wires, a.wires) if swap else (a.wires, b.wires)
        return Expr(a.tape, a.tape.binary(kinds.LE, left, right, negations), BOOLEAN)

    def __le__(self, other: Any) -> Expr:
        return self._compare(other, False, 0)

    def __ge__(self, other: Any) -> Expr:
        return self._compare(other, True, 0)

    def __gt__(self, other: Any) -> Expr:
        return self._compare(other, False, NOT_RESULT)

    def __lt__(self, other: Any) -> Expr:
        return self._compare(other, True, NOT_RESULT)

    def _equal(self, other: Any, negations: int) -> Expr:
        a, b = (self, other) if type(other) is type(self) is Expr and other.tape is self.tape else self._pair(other)
        if a.kind is BOOLEAN and not isinstance(other, Expr) and (b.wires <= 1).all() and b.shape in (a.shape, ()):
            return Expr(a.tape, a.wires ^ (b.wires if negations else b.wires ^ _ONE), BOOLEAN)
        return Expr(a.tape, a.tape.binary(kinds.EQ, a.wires, b.wires, negations), BOOLEAN)

    def __eq__(self, other: Any) -> Expr:  # type: ignore[override]
        return self._equal(other, 0)

    def __ne__(self, other: Any) -> Expr:  # type: ignore[override]
        return self._equal(other, NOT_RESULT)

    def __hash__(self) -> int:
        """Expressions are keys of assignments. But ``x in {1, 2}`` hashes too, and must not quietly give False."""
        if is_called_by_in():
            raise TypeError("an expression has no value before solving; write x.isin([...]) for 'x in {...}'")
        return object.__hash__(self)

    def isin(self, values: Iterable[Any]) -> Expr:
        """Whether each element is one of ``values``."""
        options = values if isinstance(values, Expr) else elements_of(values)
        a, b = self._pair(options)
        return (a[..., None] == (b.ravel() if b.ndim != 1 else options)).any(-1)

    def _both(self, other: Any, negations: int) -> Expr:
        a, b = (self, other) if type(other) is type(self) is Expr and other.tape is self.tape else self._pair(other)
        left = a.wires if a.kind is BOOLEAN else truth_wires(a)
        right = b.wires if b.kind is BOOLEAN else truth_wires(b)
        return Expr(a.tape, a.tape.binary(kinds.AND, left, right, negations), BOOLEAN)

    def __and__(self, other: Any) -> Expr:
        return self._both(other, 0)

    def __or__(self, other: Any) -> Expr:
        return self._both(other, NOT_LEFT | NOT_RIGHT | NOT_RESULT)

    def implies(self, other: Any) -> Expr:
        """``other`` holds wherever this does."""
        return self._both(other, NOT_RIGHT | NOT_RESULT)

    def __xor__(self, other: Any) -> Expr:
        a, b = self._pair(other)
        return Expr(a.tape, a.tape.binary(kinds.EQ, truth_wires(a), truth_wires(b), NOT_RESULT), BOOLEAN)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def __invert__(self) -> Expr:
        if self.kind is not BOOLEAN:  # on the integers 0 and 1, NumPy's ~ gives -1 and -2
            raise _no_truth_value(self)
        return Expr(self.tape, self.wires ^ _ONE, BOOLEAN)

    def astype(self, dtype: Any) -> Expr:
        """Truth values as numbers, numbers as whether they are not zero, or integers as floats."""
        dtype, source = np.dtype(dtype), self.numeric()
        if dtype.kind not in "biuf":
            raise TypeError(f"an expression can only become truth values, integers or floats, not {dtype}")
        if dtype.kind == "b":
            return source if source.kind is BOOLEAN else source != 0
        if source.kind is REAL and dtype not in (np.float64, np.longdouble):
            raise ModelError(f"a real expression cannot be rounded to {dtype}")
        if source.kind is INTEGER and source.size and (dtype.itemsize < 8 or dtype.kind == "u"):
            lower, upper = source.bounds()
            most = 2 ** (np.finfo(dtype).nmant + 1) if dtype.kind == "f" else np.iinfo(dtype).max
            if upper.max() > most or lower.min() < (-most if dtype.kind == "f" else np.iinfo(dtype).min):
                raise ModelError(f"values from {lower.min():.0f} to {upper.max():.0f} do not fit into {dtype}")
        return Expr(source.tape, source.wires, REAL if dtype.kind == "f" else INTEGER)

    def _reduce(self, op: int, axis: Axis, keepdims: bool, kind: Kind) -> Expr:
        rows = self.wires.ravel() if axis is None else self.rows(axis).wires
        if not rows.shape[-1] and op in (kinds.MAX, kinds.MIN):
            raise ModelError("an empty array has no minimum or maximum")
        wires = self.tape.gates(op, rows)
        return Expr(self.tape, self._with_kept_axes(wires, axis) if keepdims else wires, kind)

    def _with_kept_axes(self, reduced: Wires, axis: Axis) -> Wires:
        return np.expand_dims(reduced, tuple(range(self.ndim)) if axis is None else axis)

    def sum(self, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        values = self.numeric()
        return values._reduce(kinds.SUM, axis, keepdims, values.kind or INTEGER)

    def mean(self, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        return self.sum(axis, keepdims=keepdims) / self.rows(axis).shape[-1]

    def all(self, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        return (self if self.kind is BOOLEAN else self.numeric() != 0)._reduce(kinds.AND, axis, keepdims, BOOLEAN)

    def any(self, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        if axis is None and self.kind is BOOLEAN and not keepdims:
            return Expr(self.tape, self.tape.gates(kinds.AND, self.wires.ravel() ^ _ONE) ^ _ONE, BOOLEAN)
        return ~(~self if self.kind is BOOLEAN else self.numeric() == 0)._reduce(kinds.AND, axis, keepdims, BOOLEAN)

    def max(self, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        values = self.numeric()
        if values.kind is BOOLEAN and values.size:
            return values.any(axis, keepdims=keepdims)
        return values._reduce(kinds.MAX, axis, keepdims, values.kind)

    def min(self, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        values = self.numeric()
        if values.kind is BOOLEAN and values.size:
            return values.all(axis, keepdims=keepdims)
        return values._reduce(kinds.MIN, axis, keepdims, values.kind)

    def prod(self, axis: Axis = None, *, keepdims: bool = False) -> Expr:
        rows = self.numeric().rows(axis)
        one = Expr(self.tape, np.ones(rows.shape[:-1], np.int64), rows.kind or INTEGER)
        product = functools.reduce(Expr.__mul__, (rows[..., column] for column in range(rows.shape[-1])), one)
        return product.rearranged(self._with_kept_axes(product.wires, axis)) if keepdims else product

    def cumsum(self, axis: int | None = None) -> Expr:
        if isinstance(axis, tuple):
            raise TypeError(f"cumsum runs along one axis, not {axis}")
        values = self.numeric()
        rows = values.rows(axis).wires
        steps = np.zeros((*rows.shape, 2), np.int64)
        steps[..., 1:, 0] = 2 * (self.tape.gate_count + np.arange(rows.size).reshape(rows.shape)[..., :-1])
        steps[..., 1] = rows
        totals = self.tape.gates(kinds.SUM, steps)
        return Expr(self.tape, totals if axis is None else np.moveaxis(totals, -1, axis), values.kind or INTEGER)


def _sparse_product(x: Expr, matrix: Any, axis: int) -> Expr:
    """The rows of ``x`` along ``axis``, each times a SciPy sparse matrix or vector. Only its nonzeros add gates."""
    if not x.ndim or matrix.ndim > 2 or x.shape[axis] != matrix.shape[0]:
        raise ModelError(
            f"@ cannot multiply the shape {x.shape} with a sparse matrix along its {matrix.shape[0]} entries"
        )
    columns, rows = (matrix if matrix.ndim == 2 else matrix.reshape(-1, 1)).tocsc(), x.rows(axis)
    terms = rows[..., columns.indices[: columns.nnz]] * columns.data[: columns.nnz]
    counts = np.tile(np.diff(columns.indptr), math.prod(rows.shape[:-1]))
    wires = terms.tape.ragged(kinds.SUM, counts, terms.wires.ravel()).reshape(*rows.shape[:-1], columns.shape[1])
    return Expr(terms.tape, np.moveaxis(wires, -1, axis) if matrix.ndim == 2 else wires[..., 0], terms.kind)


def _rows_axis(left_dimensions: int) -> Any:
    return ... if left_dimensions == 1 else (..., None, slice(None), slice(None))


def truth_wires(rule: Expr) -> Wires:
    """The wires of truth values. The constants 0 and 1 pass as false and true."""
    if rule.kind is BOOLEAN or (rule.kind is INTEGER and (rule.wires <= 1).all()):
        return rule.wires
    raise _no_truth_value(rule)


def _no_truth_value(rule: Expr) -> TypeError:
    return TypeError(
        f"a truth value is needed here, but this is of kind {rule.kind.name.lower()}. Compare it first, and put "
        "comparisons in parentheses, as in (x == 1) | (x == 2). To negate a plain Python bool write 'not', not ~"
    )


def expressions_in(values: Any) -> Iterator[Expr]:
    """The expressions in nested lists, tuples, object arrays and pandas objects."""
    if isinstance(values, Expr):
        yield values
    elif hasattr(values, "to_numpy"):
        yield from expressions_in(as_array(values))
    elif isinstance(values, list | tuple) or (isinstance(values, np.ndarray) and values.dtype == object):
        for value in values.flat if isinstance(values, np.ndarray) else values:
            if not isinstance(value, int | float | str):
                yield from expressions_in(value)


def elements_of(values: Any) -> list[Any]:
    """What a collection holds along its first axis. Iterating over a DataFrame would give its columns' names."""
    if type(values) is not list and hasattr(values, "__array__") and not isinstance(values, Expr):
        values = as_array(values)
    return list(values)


def collected(values: Any) -> Any:
    """A generator, or the values of a dict, as a list; anything else as it is."""
    return list(values) if type(values) is not list and isinstance(values, Iterator | ValuesView) else values


def common_tape(values: Any) -> Tape:
    """The tape of the first variable among ``values``, or one without variables."""
    if type(values) is list and values and isinstance(values[0], Expr) and values[0].tape.variable_count:
        return values[0].tape
    tape = None
    for expression in expressions_in(values):
        tape = expression.tape
        if tape.variable_count:
            break
    return tape or Tape()


def foreign_values(expression: Expr) -> NDArray[Any]:
    """The values of an expression from another tape, which must be a constant one."""
    if expression.tape.variable_count:
        raise ModelError("variables of two different models are mixed; build every rule from its own model's variables")
    tape, gates = expression.tape, kinds.gate_of(expression.wires)
    if expression.kind is INTEGER or expression.kind is REAL:
        is_plain = (tape.op[gates] == kinds.CONST) & ~kinds.is_negated(expression.wires)
        if is_plain.all():  # as from sc.constant(table), which loops look up many times
            return np.asarray(tape.number[gates], DTYPES[expression.kind])
    return expression.value_under(np.zeros(0, np.int64))


def numeric_on(tape: Tape, value: Any) -> Expr:
    """An expression, a constant, or nested lists of both, as a numeric expression on ``tape``."""
    if type(value) is int and -EXACT < value < EXACT:
        return Expr(tape, tape.constant(value), INTEGER)
    if type(value) is np.int64 and -EXACT < value < EXACT:
        return Expr(tape, tape.constant(int(value)), INTEGER)
    if isinstance(value, float) and value == value:
        return Expr(tape, tape.constant(value), REAL)
    if type(value) is np.ndarray and value.dtype.kind == "b" and value.ndim:
        return Expr(tape, value.astype(np.int64), BOOLEAN)
    if isinstance(value, Expr):
        value = value.numeric()
        return value if value.tape is tape else numeric_on(tape, foreign_values(value))
    try:
        given = value if type(value) is np.ndarray else as_array(value, "a constant")
        array: Any
        array, kind = numbers(given)
        array = as_written(array) if kind is REAL and array.itemsize < 8 else array
    except HoldsExpressionsError:
        if getattr(value, "ndim", 1) == 0:
            return numeric_on(tape, value.item())
        parts = [numeric_on(tape, part) for part in elements_of(value)]
        return Expr(tape, stacked_wires(parts), max(part.kind for part in parts))
    if kind is REAL and given.dtype.kind == "O" and given.shape == array.shape:
        numerators, denominators = as_ratios(given)
        if (denominators > 1).any():
            return Expr(tape, tape.binary(kinds.RATIO, tape.constants(numerators), tape.constants(denominators)), REAL)
    if kind is BOOLEAN or (kind is INTEGER and not np.count_nonzero(array >> 1 if array.size else array)):
        return Expr(tape, array.astype(np.int64)[()], kind)
    return Expr(tape, tape.constants(array), kind)


def stacked_wires(parts: Iterable[Expr]) -> Wires:
    wires = [part.wires for part in parts]
    try:
        return np.array(wires)
    except ValueError:
        raise ModelError(f"arrays of the shapes {sorted({part.shape for part in wires})} cannot be stacked") from None
