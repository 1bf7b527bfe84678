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

from softcfn.icn.spaces import Instance

_LARGEST = 100_000  # entries of a list that is looked at
_MOST_PARTS = 6  # of a list that may be a record of several things


def whole_array(value: Any) -> NDArray[np.int64] | None:
    """A whole number, or an array or list of them, as an array; None for anything else."""
    is_list = isinstance(value, list | tuple) and len(value) <= _LARGEST
    if not (is_list or isinstance(value, np.ndarray | np.integer) or type(value) is int):
        return None
    try:
        array = np.asarray(value)
    except (TypeError, ValueError):  # a ragged list
        return None
    return array.astype(np.int64) if array.dtype.kind in "biu" else None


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
    """A predicate that takes its data as a parameter, and has the row's length where it held that of the model's."""

    def __init__(self, predicate: Callable[..., Any], held: dict[str, Any], lengths: list[str]) -> None:
        self._predicate, self._held, self._lengths = predicate, held, lengths
        self._last: tuple[Any, int, Callable[..., Any]] = None, -1, predicate

    def __call__(self, row: Any, data: dict[str, Any] | None = None) -> Any:
        known, length, function = self._last
        if known is not data or length != len(row):
            values = {name: _like(self._held[name], value) for name, value in (data or {}).items()}
            function = _with_values(self._predicate, values | dict.fromkeys(self._lengths, len(row)))
            self._last = data, len(row), function
        return function(row)


def _like(original: Any, value: Any) -> Any:
    if isinstance(original, np.ndarray):
        return np.asarray(value).astype(bool) if original.dtype == bool else value
    return np.asarray(value).tolist() if isinstance(original, list | tuple) else int(value)


def opened(predicate: Callable[..., Any], instance: Instance) -> tuple[Callable[..., Any], Any] | None:
    """The predicate and a parameter with its data; None if it holds nothing that ties it to one instance.

    Data are arrays with an entry per position or per value, and whole numbers other than the counts of these.
    """
    held, sizes = held_values(predicate), (instance.n, len(instance.domain))
    arrays = {name: array for name, value in held.items() if (array := whole_array(value)) is not None}
    rows = {name: array for name, array in arrays.items() if array.ndim == 1 and len(array) in sizes}
    numbers = {name: int(array) for name, array in arrays.items() if not array.ndim}
    lengths = [name for name, number in numbers.items() if number == instance.n]
    numbers = {name: number for name, number in numbers.items() if number != instance.n}
    if not (rows or lengths or len(numbers) > 1):
        return None
    return _Opened(predicate, held, lengths), rows | numbers or None
