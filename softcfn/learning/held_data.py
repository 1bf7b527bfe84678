"""The data that a predicate holds in its defaults, its closure or its module, and the predicate with other data.

``lambda v: v @ weights <= room`` fails on four variables, where functions are learned. Read as a function of ``v``,
``weights`` and ``room``, it does not. That reading is only a guess: what is learned from it is compared with the
predicate itself.
"""

from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn.gates.kinds import EXACT, Flags
from softcfn.icn.domain import Domain
from softcfn.icn.spaces import Instance, Rows, RowsPredicate, budgeted_verdicts
from softcfn.learning.closures import held_values, with_values

_LARGEST = 100_000  # entries of a list that is looked at
_PARAMETER = "(parameter)"  # the name of the predicate's own, which no variable can have
Shape = tuple[int, ...]
_FEW_VALUES = 4  # a number up to this, such as a width, too often equals the count of values by chance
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


def opened(predicate: Callable[..., Any], instance: Instance) -> tuple[RowsPredicate, Any] | None:
    """The predicate and a parameter with all its data; None if it holds nothing that ties it to one instance.

    Data are whole numbers, arrays with an entry per position or per value, and the line of a table that a number picks.
    A number that equals the count of positions, or of values, is taken for that count.
    """
    held, sizes = held_values(predicate), (instance.n, len(instance.domain))
    if instance.parameter is not None:
        if isinstance(predicate, FunctionType):  # the parameter overrides its default
            held = {name: held[name] for name in held if name not in predicate.__code__.co_varnames[1:2]}
        held[_PARAMETER] = instance.parameter
    arrays = {name: array for name, value in held.items() if (array := whole_array(value)) is not None}
    numbers = {name: int(array) for name, array in arrays.items() if not array.ndim}
    lengths = [name for name, number in numbers.items() if number == instance.n and name != _PARAMETER]
    counts = [name for name, number in numbers.items() if _FEW_VALUES < number == sizes[1] and name != _PARAMETER]
    parts: dict[str, tuple[Any, Shape]] = {
        name: (numbers[name], ()) for name in numbers if name not in lengths + counts
    }
    fixed = {}
    for name in reversed(parts):  # the innermost first, as a loop's variable is
        if lines := _lines(arrays, numbers[name], sizes):
            fixed[name] = 0
            parts = {other: part for other, part in parts.items() if other != name} | lines
            break
    parts |= {name: (array, (-1,)) for name, array in arrays.items() if array.ndim == 1 and len(array) in sizes}
    is_tied = lengths or counts or any(np.ndim(value) for name, (value, _) in parts.items() if name != _PARAMETER)
    if not (is_tied or (instance.parameter is None and len(parts) > 1)):
        return None

    def holds(rows: Rows, domain: Domain, data: Any) -> Flags:
        values = {name: _like(held[name], data[name], shape) for name, (_, shape) in parts.items()} | fixed
        values |= dict.fromkeys(counts, max(len(domain), domain.codes[-1] + 1 - instance.domain.codes[0]))
        values |= dict.fromkeys(lengths, rows.shape[1])
        parameter = values.pop(_PARAMETER, instance.parameter)
        return budgeted_verdicts(
            with_values(predicate, values) if values else predicate, domain.values_of(rows), parameter
        )

    return RowsPredicate(holds), {name: value for name, (value, _) in parts.items()} or None
