"""The part of an expression that only rearranges elements. It adds no gates."""

import math
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions.data import HoldsExpressionsError, Kind, as_array
from softcfn.expressions.interop import calling_module
from softcfn.gates.tape import Tape, Wires

BASIC_INDICES = frozenset({int, np.int64, slice, np.ndarray, type(None), type(...)})  # NumPy reads these by itself


class Shaped:
    """An array of wires on a tape."""

    __slots__ = ("kind", "tape", "wires")
    numpy_functions: ClassVar[dict[Any, Callable[..., Any]]] = {}  # filled by the module of that name
    __pandas_priority__ = 5000  # above a DataFrame's, so that pandas leaves an operator to the expression

    def __init__(self, tape: Tape, wires: Wires, kind: Kind) -> None:
        self.tape, self.wires, self.kind = tape, wires, kind

    def rearranged(self, wires: Wires) -> Any:
        """An expression of the same kind on other wires."""
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, ...]:
        return self.wires.shape

    @property
    def ndim(self) -> int:
        return self.wires.ndim

    @property
    def size(self) -> int:
        return self.wires.size

    @property
    def T(self) -> Self:
        return self.rearranged(self.wires.T)

    def __len__(self) -> int:
        if not self.wires.shape:
            raise TypeError("a scalar expression has no length")
        return len(self.wires)

    def __iter__(self) -> Iterator[Self]:
        if not self.wires.shape:
            raise TypeError("a scalar expression cannot be iterated over")
        return map(self.rearranged, self.wires)

    def __getitem__(self, index: Any) -> Self:
        index = tuple(map(_read_index, index)) if type(index) is tuple else _read_index(index)
        try:
            wires = self.wires[index]
        except HoldsExpressionsError:
            pass
        except IndexError:
            if self.size or not self.tape.allows_empty_picks:
                raise
            return self
        else:
            return self.rearranged(wires)
        return self.numpy_functions["index"](self, index)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("expressions are immutable: state m.hard(x[i] == value), or build a new array with sc.where")

    def reshape(self, *shape: Any) -> Self:
        return self.rearranged(self.wires.reshape(*shape))

    def ravel(self) -> Self:
        return self.rearranged(self.wires.ravel())

    flatten = ravel

    def transpose(self, *axes: Any) -> Self:
        return self.rearranged(self.wires.transpose(*axes))

    def swapaxes(self, axis1: int, axis2: int) -> Self:
        return self.rearranged(self.wires.swapaxes(axis1, axis2))

    def squeeze(self, axis: int | tuple[int, ...] | None = None) -> Self:
        return self.rearranged(self.wires.squeeze(axis))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        return self.rearranged(self.wires.diagonal(offset, axis1, axis2))

    def rows(self, axis: int | tuple[int, ...] | None) -> Self:
        """The array with the given axes, or all for None, merged into a last one."""
        wires = as_rows(self.wires, axis)
        return self if wires is self.wires else self.rearranged(wires)

    def __bool__(self) -> NoReturn:
        if calling_module().startswith("pandas."):  # its == would take a TypeError for the answer False
            raise ModelError("pandas cannot compare or test the expressions that it holds; use sc.stack(series) first")
        raise TypeError(
            "an expression has no truth value before solving, so Python's and, or, not, if, in, any, all, min, max "
            "and chained comparisons cannot be used on it. Write (a) & (b) for 'a and b', (a) | (b) for 'a or b', "
            "~a for 'not a', a.implies(b) or sc.where(a, b, c) for 'if', (1 <= x) & (x <= 3) for '1 <= x <= 3', "
            "x.isin([...]) for 'in', and x.any(), x.all(), x.min(), x.max() for the reductions"
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        caller = calling_module()
        if caller.startswith("pandas.") or (dtype is not None and np.dtype(dtype).kind == "O"):
            return np.fromiter(self.ravel(), object, self.size).reshape(self.shape)
        if caller.startswith("scipy.sparse."):  # it leaves an operator to an operand that is one opaque object
            return np.fromiter([self], object, 1).reshape(())
        if caller.startswith("numpy.ma."):
            raise TypeError("a masked array leaves no operator to an expression; use array.filled(value) in its place")
        raise HoldsExpressionsError(
            "an expression has no values before solving. Write sc.constant(table)[x] to index a table by variables, "
            "sc.stack([...]) to make an array of expressions, and solution[x] for the values"
        )

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function not in self.numpy_functions:
            raise TypeError(f"numpy.{function.__name__} does not work on expressions")
        return self.numpy_functions[function](*arguments, **options)

    def __array_ufunc__(self, function: Any, method: str, *arguments: Any, **options: Any) -> Any:
        if "out" in options:
            raise TypeError("an expression cannot be stored in a NumPy array: write a = a + x in place of a += x")
        if method != "__call__" or options:
            raise TypeError(f"this form of numpy.{function.__name__} does not work on expressions")
        return self.__array_function__(function, (), arguments, options)


def as_rows(array: Any, axis: int | tuple[int, ...] | None) -> Any:
    """A NumPy array with the given axes, or all for None, merged into a last one."""
    if axis is None:
        return array.ravel()
    if not isinstance(axis, int | np.integer | tuple) or isinstance(axis, bool):
        raise TypeError(f"axis must be a whole number, not {axis!r}; pass several expressions as one list")
    if axis == -1 and array.ndim:
        return array
    axes = np.lib.array_utils.normalize_axis_tuple(axis, array.ndim)
    kept = [other for other in range(array.ndim) if other not in axes]
    length = math.prod(array.shape[merged] for merged in axes)
    return array.transpose(*kept, *axes).reshape(*(array.shape[other] for other in kept), length)


def _read_index(index: Any) -> Any:
    """An index that is an array of another library as a NumPy one. NumPy would take ``tensor([False])`` for 0."""
    if type(index) in BASIC_INDICES or isinstance(index, Shaped | np.generic) or not hasattr(index, "__array__"):
        return index
    array = as_array(index, "an index")
    return array.tolist() if array.dtype.kind == "O" else array
