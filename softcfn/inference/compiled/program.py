"""The NumPy calls that a traced function makes on its data alone, recorded to be made again for any instance."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softcfn.gates.kinds import Ints
from softcfn.gates.tape import Untraceable

PYTHON_SCALARS = (bool, int, float, str)


class Read(NamedTuple):
    """Entries of a source, in some shape."""

    source: int
    places: Ints | None  # in the flattened source; None for all of it


class Step(NamedTuple):
    """A call whose arguments may hold ``Read``s."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    is_elementwise: bool  # then one call serves many instances


class Source(NamedTuple):
    """An array that each instance has: one of its data, or the result of a step."""

    example: NDArray[Any]  # in the instance that is traced
    is_python: bool  # a plain scalar, which NumPy promotes differently from its own
    step: Step | None = None


def mapped(value: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    """Nested arguments, with the function applied to those of one type."""
    if isinstance(value, kind):
        return function(value)
    if type(value) in (list, tuple):
        return type(value)([mapped(part, kind, function) for part in value])
    if type(value) is dict:
        return {name: mapped(part, kind, function) for name, part in value.items()}
    return slice(*mapped((value.start, value.stop, value.step), kind, function)) if type(value) is slice else value


def found_in(value: Any, kind: type) -> list[Any]:
    found: list[Any] = []
    mapped(value, kind, found.append)
    return found


class Program:
    """The sources of one trace. The function's own data come first."""

    def __init__(self) -> None:
        self.sources: list[Source] = []
        self._numbers: dict[Hashable, int] = {}  # of simple calls, so that one made twice has one result

    @functools.cached_property
    def firsts(self) -> Ints:
        """Once tracing has ended: where each source begins, and the last one ends, if all lie in a row."""
        return np.cumsum([0, *[source.example.size for source in self.sources]])

    def add(self, value: Any, step: Step | None = None) -> int:
        """Number a new source, given its value in the traced instance."""
        if not isinstance(value, (np.ndarray, np.generic, *PYTHON_SCALARS)):
            what = "a datum" if step is None else f"the result of {name_of(step)} on the data"
            raise Untraceable(f"{what} is a {type(value).__name__}, not an array or a number")
        example = np.array(value)
        example.flags.writeable = False
        self.sources.append(Source(example, type(value) in PYTHON_SCALARS, step))
        return len(self.sources) - 1

    def record(self, step: Step) -> int:
        """Make the call on the traced instance, and number its result."""
        if (key := _key(step)) in self._numbers:
            return self._numbers[key]
        reads = found_in(step[1:3], Read)
        python = [self.sources[read.source].is_python for read in reads]
        if any(python) and (all(python) or any(0 < self._precision(read) < 8 for read in reads)):
            step = step._replace(is_elementwise=False)  # an array of them would be promoted in another way
        self._numbers[key] = self.add(self._called(step, lambda source: self.sources[source].example), step)
        return self._numbers[key]

    def _precision(self, read: Read) -> int:
        dtype = self.sources[read.source].example.dtype
        return dtype.itemsize if dtype.kind in "iuf" else 0

    def _called(self, step: Step, array_of: Callable[[int], Any]) -> Any:
        def value(read: Read) -> Any:
            array = array_of(read.source)
            if read.places is not None:
                return array.ravel()[read.places]
            return array.item() if self.sources[read.source].is_python else array[()]

        return step.function(*mapped(step.arguments, Read, value), **mapped(step.options, Read, value))

    def needed_by(self, sources: Iterable[int]) -> list[int]:
        """The results of steps among these sources, and all that they are computed from, in order."""
        needed = {source for source in sources if self.sources[source].step}
        for source in range(len(self.sources) - 1, -1, -1):
            if source in needed and (step := self.sources[source].step):
                needed.update(read.source for read in found_in(step[1:3], Read))
        return sorted(needed)

    def replay(self, needed: list[int], stacked: Callable[[int], NDArray[Any]]) -> Iterator[tuple[int, NDArray[Any]]]:
        """The needed results for several instances, whose data ``stacked`` gives along a first axis."""
        arrays: dict[int, NDArray[Any]] = {}
        for number in needed:
            example, _, step = self.sources[number]
            if step is None:
                arrays[number] = stacked(number)
                continue
            result = _at_once(step, arrays, example.ndim) if step.is_elementwise else self._one_by_one(step, arrays)
            is_alike = result.dtype == example.dtype or (result.dtype.kind in "UO" and example.dtype.kind in "UO")
            if result.shape[1:] != example.shape or not is_alike:
                raise _varying(step)
            arrays[number] = result
            yield number, result

    def _one_by_one(self, step: Step, arrays: dict[int, NDArray[Any]]) -> NDArray[Any]:
        results = []
        for row in range(len(next(iter(arrays.values())))):
            results.append(self._called(step, lambda source: arrays[source][row, ...]))  # noqa: B023
        try:
            return np.array(results)
        except ValueError:
            raise _varying(step) from None


def _key(step: Step) -> Hashable:
    """Equal for the same call on the same data and scalars. Any other call gets a key of its own."""
    if step.options or not all(type(part) in (Read, *PYTHON_SCALARS) for part in step.arguments):
        return object()
    return step.function, repr(
        mapped(step.arguments, Read, lambda read: (read.source, np.asarray(read.places).tolist()))
    )


def _at_once(step: Step, arrays: dict[int, NDArray[Any]], axes: int) -> NDArray[Any]:
    def value(read: Read) -> NDArray[Any]:
        array = arrays[read.source]
        if read.places is not None:
            array = array.reshape(len(array), array[0, ...].size)[:, read.places]
        return array.reshape(len(array), *[1] * (axes + 1 - array.ndim), *array.shape[1:])

    return step.function(*mapped(step.arguments, Read, value), **mapped(step.options, Read, value))


def name_of(step: Step) -> str:
    return getattr(step.function, "__name__", "a call")


def _varying(step: Step) -> Untraceable:
    return Untraceable(f"the shape or the type of the result of {name_of(step)} depends on the values of the data")
