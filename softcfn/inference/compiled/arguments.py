"""The data of a compiled model's instances, each given as a mapping from names to arrays."""

import collections
import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, as_array
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.compiled.structure import Additions
from softcfn.inference.compiled.trace import TracedModel, traced
from softcfn.inference.model import Model

_NO_NUMBERS = np.zeros(0)
_MANY = 16  # instances, from which on it is quicker to read them by name
_JOINED_ARRAYS, _SMALL_ARRAY = 32, 512  # so many arrays of so many numbers stay in the processor's cache
_SHAPE, _DTYPE = operator.attrgetter("shape"), operator.attrgetter("dtype")
_SCALARS = frozenset([bool, int, float])
Path = str | tuple[Any, ...]  # a datum's name; for an entry of a mapping, that name and the keys that lead to it


class Arguments:
    """A batch for ``Templates``. Lists and other libraries' arrays are read as NumPy's, and mappings are opened."""

    groups: list[tuple[Hashable, Ints]]
    _read: list[Any]  # per instance, its data by path
    _names: list[Path]  # the order of the data, if it is the same for all instances

    def __init__(self, build: Callable[..., Any], instances: Iterable[Mapping[str, Any]]) -> None:
        self._build, self._given = build, list(instances)
        if len(self._given) < _MANY or not self._read_columns():
            self._read_rows()

    def _read_columns(self) -> bool:
        """Read one name's data at a time, if all instances are dicts of the same names and of numeric arrays."""
        given, first = self._given, self._given[0]
        if set(map(type, given)) != {dict} or set(map(len, given)) != {len(first)} or not first:
            return False
        columns: list[Any] = [[data.get(name) for data in given] for name in first]
        for column in columns:
            if set(map(type, column)) != {np.ndarray} or column[0].dtype.kind not in "biuf":
                return False
            if list(map(_DTYPE, column)).count(column[0].dtype) < len(column):
                return False
        numbers: dict[Any, int] = collections.defaultdict(itertools.count().__next__)
        shapes = [map(_SHAPE, column) for column in columns]
        together = zip(*shapes, strict=True) if len(shapes) > 1 else shapes[0]
        groups = np.fromiter(map(numbers.__getitem__, together), np.int64, len(given))
        kinds = list(numbers) if len(shapes) > 1 else list(zip(numbers))  # per group, the shapes of its data
        order, stops = groups.argsort(kind="stable"), np.bincount(groups).cumsum().tolist()
        dtypes = [column[0].dtype for column in columns]
        keys = [sum(zip(first, own, dtypes, strict=True), ()) for own in kinds]
        self.groups = [(key, order[start:stop]) for key, start, stop in zip(keys, [0, *stops], stops, strict=False)]
        sizes = np.array(list(map(math.prod, itertools.chain(*kinds)))).reshape(len(kinds), -1)[groups].T
        self.data = _copied(columns, sizes.sum(1).tolist())
        self.starts = np.ascontiguousarray((sizes.cumsum().reshape(sizes.shape) - sizes).T)
        self._read, self._names = given, list(first)
        return True

    def _read_rows(self) -> None:
        self._read, self._names = [], []
        groups: dict[Hashable, list[int]] = {}
        pieces: list[Any] = []
        sizes, firsts = [0], []
        for number, given in enumerate(self._given):
            if type(given) is not dict and not isinstance(given, Mapping):
                hint = "; pass a DataFrame as frame.to_dict('records')" if isinstance(given, str) else ""
                raise TypeError(
                    f"instance {number} must map the names of its data to values, but is a {type(given).__name__}{hint}"
                )
            firsts.append(len(pieces))
            read, key = read_instance(given, pieces, sizes)
            self._read.append(read)
            groups.setdefault(key, []).append(number)
        self.groups = [(key, np.array(members)) for key, members in groups.items()]
        self.data = flattened(pieces)
        width = max(map(len, self._read), default=0)
        starts = np.array(list(itertools.accumulate(sizes)))
        if len(pieces) == width * len(firsts):
            self.starts = starts[:-1].reshape(len(firsts), width)
        else:
            self.starts = starts.take(np.array(firsts)[:, None] + np.arange(width), mode="clip")

    def __len__(self) -> int:
        return len(self._given)

    def data_of(self, instance: int) -> dict[Path, Any]:
        """An instance's data, in the order of its trace's sources."""
        return self._read[instance]

    def stacked(self, source: int, instances: Ints) -> NDArray[Any]:
        path = (self._names or list(self._read[instances[0]]))[source]
        return np.array([self._read[instance][path] for instance in instances.tolist()])

    def traced(self, instance: int) -> tuple[TracedModel, Additions]:
        read = self._read[instance]
        return traced(self._state, {path: read[path] for path in self._names or read}, counts_truths=False), Additions()

    def model(self, instance: int) -> Model:
        """The function gets arrays, as in a trace; or, if it cannot work with those, the data as they were given."""
        read, given = self._read[instance], self._given[instance]
        try:
            self._state(model := Model(), read)
        except Exception:
            if all(read.get(name) is value for name, value in given.items()):
                raise
            self._state(model := Model(), dict(given))
        return model

    def _state(self, model: Model, data: dict[Any, Any]) -> None:
        nested: dict[Any, Any] = {}
        for path, value in data.items():
            *outer, last = path if type(path) is tuple else (path,)
            place = nested
            for name in outer:
                place = place.setdefault(name, {})
            place[last] = value
        result = self._build(model, **nested)
        if isinstance(result, Model) and result is not model:
            raise TypeError("the function returned a model of its own; it must state the problem on its first argument")


def flattened(pieces: list[Any]) -> Floats:
    """A copy of arrays and numbers, one after another."""
    return np.concatenate(pieces or [_NO_NUMBERS], None, dtype=np.float64)


def _copied(columns: list[Any], sizes: list[int]) -> Floats:
    """As ``flattened``, for lists of arrays that have one type each, and so many numbers in all."""
    data, top = np.empty(sum(sizes)), 0
    for column, size in zip(columns, sizes, strict=True):
        room, top = data[top : top + size], top + size
        if size > _SMALL_ARRAY * len(column) or not _joined(column, room):
            np.concatenate(column, None, out=room)
    return data


def _joined(arrays: list[Any], room: Floats) -> bool:
    """Copy arrays as bytes, in a third of NumPy's time per array. False if one is not contiguous."""
    try:
        for first in range(0, len(arrays), _JOINED_ARRAYS):
            part = np.frombuffer(b"".join(arrays[first : first + _JOINED_ARRAYS]), arrays[0].dtype)
            room[: len(part)], room = part, room[len(part) :]
    except TypeError:
        return False
    return True


def read_instance(given: Mapping[str, Any], pieces: list[Any], sizes: list[int]) -> tuple[dict[Path, Any], Hashable]:
    """An instance's data by path, and the key of its group. Appends each datum's numbers, and how many those are."""
    read: dict[Path, Any] = {}
    key: list[Any] = []
    for name, value in given.items():
        if type(value) is np.ndarray and value.dtype.kind in "biuf":  # the quick way for the usual ones
            read[name] = value
            key += (name, value.shape, value.dtype)
            pieces.append(value)
            sizes.append(value.size)
        else:
            _add(name, value, read, key, pieces, sizes)
    return read, tuple(key)


def _add(path: Path, value: Any, read: dict[Path, Any], key: list[Any], pieces: list[Any], sizes: list[int]) -> None:
    """Note one datum: what a trace gets for it, its shape and type, and its numbers."""
    if type(value) is dict and value:
        for name, part in value.items():
            _add((*path, name) if type(path) is tuple else (path, name), part, read, key, pieces, sizes)
        return
    numbers: Any = _NO_NUMBERS
    if type(value) in _SCALARS:
        numbers = value if type(value) is not int or abs(value) < 2**63 else math.nan  # which no template accepts
    elif isinstance(value, list | tuple) or (hasattr(value, "__array__") and not isinstance(value, Expr)):
        value = _as_array(value)
        numbers = value if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf" else numbers
    is_array = isinstance(value, np.ndarray | np.generic)
    read[path] = value
    key += (path, value.shape, "U" if value.dtype.kind == "U" else value.dtype) if is_array else (path, type(value))
    pieces.append(numbers)
    sizes.append(1 if type(numbers) in _SCALARS else numbers.size)


def _as_array(value: Any) -> Any:
    """A list stays as it is if its rows differ in length, or if NumPy would turn its numbers into text."""
    if isinstance(value, np.generic):
        return value
    if not isinstance(value, list | tuple):
        return as_array(value, "a datum")
    try:
        array = as_array(value, "a datum")
    except (ModelError, TypeError):
        return value
    if array.dtype.kind == "U" and not all(isinstance(part, str) for part in np.array(value, object).flat):
        return value
    return array if array.size else array.astype(np.int64)
