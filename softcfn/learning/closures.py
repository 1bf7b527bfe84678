"""The values that a Python function reads besides its arguments, and copies of it that read other values.

A value's name is that of its variable, as in "weights". A record's fields have names such as "items.weights".
"""

import copy
import dataclasses
import dis
import functools
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CellType, CodeType, FunctionType, SimpleNamespace
from typing import Any, NamedTuple


class _Names(NamedTuple):
    module: tuple[str, ...]  # the globals that some code reads
    assigned: frozenset[str]  # the outer variables that it changes, such as a count of its calls
    fields: tuple[str, ...]  # the attributes and texts that it mentions


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


@functools.lru_cache(maxsize=256)
def _names_in(code: CodeType) -> _Names:
    steps = list(_instructions(code))

    def names(*operations: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(s.argval for s in steps if s.opname in operations and isinstance(s.argval, str)))

    return _Names(
        names("LOAD_GLOBAL"), frozenset(names("STORE_GLOBAL", "STORE_DEREF")), names("LOAD_ATTR", "LOAD_CONST")
    )


def _defaults(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    values = function.__defaults__ or ()
    return dict(zip(names[len(names) - len(values) :], values, strict=True))


def _variables(function: FunctionType) -> dict[str, Any]:
    """From the outermost to the innermost."""
    code, module = function.__code__, function.__globals__
    held = {name: module[name] for name in _names_in(code).module if name in module}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            held[name] = cell.cell_contents
    held |= _defaults(function) | (function.__kwdefaults__ or {})
    return {name: value for name, value in held.items() if name not in _names_in(code).assigned}


def _fields(record: Any) -> dict[str, Any]:
    """Those of a dict, a named tuple, a data class or a namespace; none for anything else."""
    if isinstance(record, tuple):
        return record._asdict() if hasattr(record, "_asdict") else {}
    if dataclasses.is_dataclass(record) and not isinstance(record, type):
        return {field.name: getattr(record, field.name, None) for field in dataclasses.fields(record)}
    return vars(record) if isinstance(record, SimpleNamespace) else record if type(record) is dict else {}


def _with_field(record: Any, name: str, value: Any) -> Any:
    if isinstance(record, tuple):
        return record._replace(**{name: value})  # type: ignore[attr-defined]
    if isinstance(record, dict):
        return record | {name: value}
    object.__setattr__(other := copy.copy(record), name, value)  # even if it is frozen
    return other


def held_values(predicate: Any) -> dict[str, Any]:
    """What a plain function reads besides its arguments, or a ``functools.partial`` passes by keyword."""
    if isinstance(predicate, functools.partial):
        return dict(predicate.keywords)
    if not isinstance(predicate, FunctionType):
        return {}
    variables, mentioned = _variables(predicate), _names_in(predicate.__code__).fields
    fields: dict[str, Any] = {}
    for name, record in variables.items():
        own = _fields(record)
        fields |= {f"{name}.{field}": own[field] for field in mentioned if field in own}
    return fields | variables


def with_values(predicate: Any, values: dict[str, Any]) -> Callable[..., Any]:
    """A copy that holds these values in place of its own."""
    if isinstance(predicate, functools.partial):
        return functools.partial(predicate, **values)
    code, held = predicate.__code__, _variables(predicate)
    for path, value in values.items():
        name, _, field = path.partition(".")
        held[name] = _with_field(held[name], field, value) if field else value
    cells = zip(code.co_freevars, predicate.__closure__ or (), strict=True)
    module = predicate.__globals__ | {name: held[name] for name in _names_in(code).module if name in held}
    defaults = tuple(held.get(name, value) for name, value in _defaults(predicate).items())
    closure = tuple(CellType(held[name]) if name in held else cell for name, cell in cells)
    other = FunctionType(code, module, predicate.__name__, defaults, closure)
    other.__kwdefaults__ = {name: held.get(name, value) for name, value in (predicate.__kwdefaults__ or {}).items()}
    return other
