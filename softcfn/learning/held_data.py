"""The data that a predicate holds in its defaults, its closure or its module, and the predicate with other data.

``lambda v: v @ weights <= room`` fails on four variables, where functions are learned. Read as a function of ``v``,
``weights`` and ``room``, it does not. That reading is only a guess: what is learned from it is compared with the
predicate itself.
"""

import dis
import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CellType, CodeType, FunctionType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn.gates.kinds import EXACT
from softcfn.icn.spaces import Instance

_LARGEST = 100_000  # entries of a list that is looked at
_PARAMETER = "(parameter)"  # the name of the predicate's own, which no variable can have
Shape = tuple[int, ...]
_MOST_PARTS = 6  # of a list that may be a record of several things


def whole_array(value: Any) -> NDArray[np.int64] | None:
    """A whole number, or an array or list of them, as an array; None for anything else."""
    is_list = isinstance(value, list | tuple) and len(value) <= _LARGEST
    if not (is_list or isinstance(value, np.ndarray | np.number) or type(value) in (int, float)):
        return None
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):  # a ragged list
        return None
    is_whole = array.dtype.kind in "biu" or (
        array.dtype.kind == "f" and (np.abs(array) < EXACT).all() and (array % 1 == 0).all()
    )
    return array.astype(np.int64) if is_whole else None


def arrays_in(value: Any) -> Iterator[NDArray[np.int64]]:
    """The whole numbers and arrays of them that a parameter is made of. A list is read both as one and as its parts."""
    if (array := whole_array(value)) is not None:
        yield array
    if isinstance(value, dict | list | tuple) and len(value) <= _MOST_PARTS:
        for part in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(part)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@functools.lru_cache(maxsize=256)
def _outer_names(code: CodeType) -> tuple[tuple[str, ...], frozenset[str]]:
    """The globals that the code reads, and the outer names that it assigns, such as a count of its calls."""
    steps = list(_instructions(code))
    read = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
    return tuple(read), frozenset(step.argval for step in steps if step.opname in ("STORE_GLOBAL", "STORE_DEREF"))


def _defaults(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    values = function.__defaults__ or ()
    return dict(zip(names[len(names) - len(values) :], values, strict=True))


def held_values(predicate: Callable[..., Any]) -> dict[str, Any]:
    """What a plain function reads besides its arguments, or a ``functools.partial`` passes by keyword."""
    if isinstance(predicate, functools.partial):
        return dict(predicate.keywords)
    if not isinstance(predicate, FunctionType):
        return {}
    code, module = predicate.__code__, predicate.__globals__
    read, assigned = _outer_names(code)
    held = {name: module[name] for name in read if name in module}
    for name, cell in zip(code.co_freevars, predicate.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            held[name] = cell.cell_contents
    held |= _defaults(predicate) | (predicate.__kwdefaults__ or {})
    return {name: value for name, value in held.items() if name not in assigned}


def _with_values(predicate: Any, values: dict[str, Any]) -> Callable[..., Any]:
    """A copy that holds these values in place of its own."""
    if isinstance(predicate, functools.partial):
        return functools.partial(predicate, **values)
    code = predicate.__code__
    cells = zip(code.co_freevars, predicate.__closure__ or (), strict=True)
    module = predicate.__globals__ | {name: values[name] for name in _outer_names(code)[0] if name in values}
    defaults = tuple(values.get(name, value) for name, value in _defaults(predicate).items())
    closure = tuple(CellType(values[name]) if name in values else cell for name, cell in cells)
    other = FunctionType(code, module, predicate.__name__, defaults, closure)
    other.__kwdefaults__ = {name: values.get(name, value) for name, value in (predicate.__kwdefaults__ or {}).items()}
    return other


class _Opened:
    """A predicate that takes as its parameter the data that it held.

    ``shapes`` gives the shape in which it expects each part, and ``fixed`` the values that replace other names. Where
    it held the length of the model's row, under the names ``lengths``, it gets that of the row at hand.
    """

    def __init__(
        self, predicate: Any, held: dict[str, Any], shapes: dict[str, Shape], fixed: dict[str, int], lengths: list[str]
    ) -> None:
        self._predicate, self._held, self._shapes, self._fixed, self._lengths = predicate, held, shapes, fixed, lengths
        self._last: tuple[Any, int, Callable[..., Any], list[Any]] = None, -1, predicate, []

    def __call__(self, row: Any, data: dict[str, Any] | None = None) -> Any:
        known, length, function, extra = self._last
        if known is not data or length != len(row):
            values = {name: _like(self._held[name], data[name], shape) for name, shape in self._shapes.items()}  # type: ignore[index]
            values |= self._fixed | dict.fromkeys(self._lengths, len(row))
            extra = [values.pop(_PARAMETER, self._held[_PARAMETER])] if _PARAMETER in self._held else []
            function = _with_values(self._predicate, values) if values else self._predicate
            self._last = data, len(row), function, extra
        return function(row, *extra)


def _like(original: Any, value: Any, shape: Shape) -> Any:
    array = np.reshape(value, shape).astype(np.asarray(original).dtype)
    return array if isinstance(original, np.ndarray) else array.tolist()


def _lines(arrays: dict[str, NDArray[np.int64]], index: int, sizes: Shape) -> dict[str, tuple[Any, Shape]]:
    """What ``index`` may pick, as in ``needs[:, option]`` and ``most[option]``, and the shape that holds it alone."""
    lines: dict[str, tuple[Any, Shape]] = {}
    counts = set()
    for name, table in arrays.items():
        for axis, shape in enumerate([(1, -1), (-1, 1)] * (table.ndim == 2)):
            if name not in lines and table.shape[1 - axis] in sizes and 0 <= index < table.shape[axis]:
                lines[name] = table.take(index, axis), shape
                counts.add(table.shape[axis])
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1 and len(array) in counts - {*sizes}}
    return lines | {name: (int(array[index]), (1,)) for name, array in vectors.items()}


def opened(predicate: Callable[..., Any], instance: Instance) -> tuple[Callable[..., Any], Any] | None:
    """The predicate and a parameter with all its data; None if it holds nothing that ties it to one instance.

    Data are whole numbers, arrays with an entry per position or per value, and the line of a table that a number picks.
    """
    held, sizes = held_values(predicate), (instance.n, len(instance.domain))
    if instance.parameter is not None:
        if isinstance(predicate, FunctionType):  # the parameter overrides its default
            held = {name: held[name] for name in held if name not in predicate.__code__.co_varnames[1:2]}
        held[_PARAMETER] = instance.parameter
    arrays = {name: array for name, value in held.items() if (array := whole_array(value)) is not None}
    numbers = {name: int(array) for name, array in arrays.items() if not array.ndim}
    lengths = [name for name, number in numbers.items() if number == instance.n and name != _PARAMETER]
    parts: dict[str, tuple[Any, Shape]] = {name: (numbers[name], ()) for name in numbers if name not in lengths}
    fixed = {}
    for name in reversed(parts):  # the innermost first, as a loop's variable is
        if lines := _lines(arrays, numbers[name], sizes):
            fixed[name] = 0
            parts = {other: part for other, part in parts.items() if other != name} | lines
            break
    parts |= {name: (array, (-1,)) for name, array in arrays.items() if array.ndim == 1 and len(array) in sizes}
    is_tied = lengths or any(np.ndim(value) for name, (value, _) in parts.items() if name != _PARAMETER)
    if not (is_tied or (instance.parameter is None and len(parts) > 1)):
        return None
    shapes = {name: shape for name, (_, shape) in parts.items()}
    return _Opened(predicate, held, shapes, fixed, lengths), {name: value for name, (value, _) in parts.items()} or None
