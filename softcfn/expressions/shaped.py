"""The part of an expression that only rearranges elements. It adds no gates."""

from collections.abc import Callable, Iterator
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from softcfn.expressions.data import HoldsExpressionsError, Kind
from softcfn.gates.tape import Tape, Wires


class Shaped:
    """An array of wires on a tape."""

    __slots__ = ("kind", "tape", "wires")
    numpy_functions: ClassVar[dict[Any, Callable[..., Any]]] = {}  # filled by the module of that name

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
        try:
            return self.rearranged(self.wires[index])
        except HoldsExpressionsError:
            indices = index if isinstance(index, tuple) else (index,)
        if any(isinstance(own, Shaped) and own.kind is Kind.BOOLEAN and own.ndim for own in indices):
            return self.tape.selected(self, index)
        return self.numpy_functions["element"](self, *indices)

    def __setitem__(self, index: Any, value: Any) -> NoReturn:
        raise TypeError("expressions are immutable: state m.hard(x[i] == value), or build a new array with sc.where")

    def reshape(self, *shape: Any) -> Self:
        return self.rearranged(self.wires.reshape(*shape))

    def ravel(self) -> Self:
        return self.rearranged(self.wires.ravel())

    flatten = ravel

    def transpose(self, *axes: Any) -> Self:
        return self.rearranged(self.wires.transpose(*axes))

    def swapaxes(self, first: int, second: int) -> Self:
        return self.rearranged(self.wires.swapaxes(first, second))

    def squeeze(self, axis: int | tuple[int, ...] | None = None) -> Self:
        return self.rearranged(self.wires.squeeze(axis))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Self:
        return self.rearranged(self.wires.diagonal(offset, axis1, axis2))

    def rows(self, axis: int | tuple[int, ...] | None) -> Self:
        """The array with the given axes, or all for None, merged into a last one."""
        wires = self.wires
        if axis is None:
            return self.rearranged(wires.ravel())
        if not isinstance(axis, int | np.integer | tuple):
            raise TypeError(f"axis must be a whole number, not {axis!r}; pass several expressions as one list")
        if axis == -1 and wires.ndim:
            return self
        axes = np.lib.array_utils.normalize_axis_tuple(axis, wires.ndim)
        kept = [other for other in range(wires.ndim) if other not in axes]
        length = 1
        for merged in axes:
            length *= wires.shape[merged]
        return self.rearranged(wires.transpose(*kept, *axes).reshape(*(wires.shape[other] for other in kept), length))

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "an expression has no truth value before solving, so Python's and, or, not, if, in, any, all, min, max "
            "and chained comparisons cannot be used on it. Write (a) & (b) for 'a and b', (a) | (b) for 'a or b', "
            "~a for 'not a', a.implies(b) or sc.where(a, b, c) for 'if', (1 <= x) & (x <= 3) for '1 <= x <= 3', "
            "x.isin([...]) for 'in', and x.any(), x.all(), x.min(), x.max() for the reductions"
        )

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if dtype is not None and np.dtype(dtype).kind == "O":
            return np.fromiter(self.ravel(), object, self.size).reshape(self.shape)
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
