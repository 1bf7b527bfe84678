"""Noticing that something a function reads besides its arguments has changed, so that its traces are out of date.

This follows closures, defaults and global names, into the functions, objects and containers that they hold.
"""

import contextlib
import copy
import dis
import functools
import inspect
import operator
import sys
import types
from collections.abc import Callable
from typing import Any

from softcfn.expressions import Expr, as_array

_LIBRARIES = sys.stdlib_module_names | {"softcfn", "ilp", "numpy", "scipy", "pandas", "torch", "sklearn"}
_UNCHANGING = (bool, int, float, complex, str, bytes, range, frozenset, type(None), types.BuiltinFunctionType, Expr)
_MISSING = object()
Check = Callable[[], bool]  # whether one thing is as it was


class Environment:
    """What a function can reach now."""

    def __init__(self, function: Any) -> None:
        self.function = function
        self._checks: list[Check] = []
        self._seen: dict[int, Any] = {}
        self._names: set[str] = set()  # that some function reads as an attribute
        self._owners: list[tuple[Any, set[str]]] = []  # objects, and the names already looked for in each
        self._pending = [function]
        while self._pending:
            while self._pending:
                self._visit(self._pending.pop())
            for owner, done in self._owners:
                for name in self._names - done:
                    self._watch_attribute(owner, name)
                done |= self._names

    def has_changed(self) -> bool:
        try:
            return not all(map(operator.call, self._checks))
        except Exception:  # such as comparing an array that has taken another's place in a list
            return True

    def ignore_changes(self) -> None:
        """Call this after running the function. What it changes itself, such as a log, is no input of its own."""
        if self.has_changed():
            self._checks = [check for check in self._checks if _passes(check)]

    def _watch(self, read: Callable[[], Any]) -> None:
        value = read()
        self._checks.append(lambda: read() is value)
        self._pending.append(value)

    def _visit(self, value: Any) -> None:
        if isinstance(value, _UNCHANGING) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, types.FunctionType):
            self._visit_function(value)
        elif isinstance(value, types.MethodType):
            self._pending += [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            self._pending += [value.func, value.args, value.keywords]
        elif isinstance(value, list | tuple | set | dict):
            if not isinstance(value, tuple):
                before = copy.copy(value)
                self._checks.append(lambda: value == before)
            self._pending += value.values() if isinstance(value, dict) else value
        elif hasattr(type(value), "__array__"):
            with contextlib.suppress(Exception):  # a tensor on another device cannot be part of a model
                content = _content(value)
                self._checks.append(lambda: _content(value) == content)
        elif not (isinstance(value, types.ModuleType) and _is_library(value.__name__)):
            self._owners.append((value, set()))
            self._pending.append(inspect.getattr_static(type(value), "__call__", None))

    def _visit_function(self, function: types.FunctionType) -> None:
        for cell in function.__closure__ or ():
            with contextlib.suppress(ValueError):  # a variable that is not assigned yet
                self._watch(functools.partial(getattr, cell, "cell_contents"))
        if _is_library(function.__module__):
            return
        self._pending += [function.__defaults__, function.__kwdefaults__]
        global_names, attributes = _names_in(function.__code__)
        self._names |= attributes
        for name in global_names & function.__globals__.keys():
            self._watch(functools.partial(function.__globals__.get, name))

    def _watch_attribute(self, owner: Any, name: str) -> None:
        declared = inspect.getattr_static(type(owner), name, None)
        if isinstance(declared, types.FunctionType | property):
            self._pending.append(getattr(declared, "fget", declared))
            return
        with contextlib.suppress(Exception):  # an object may compute its attributes, and fail in any way
            read = functools.partial(getattr, owner, name, _MISSING)
            if isinstance(value := read(), types.MethodType):
                self._pending.append(value)
            elif value is not _MISSING and value is read():
                self._watch(read)


def _passes(check: Check) -> bool:
    with contextlib.suppress(Exception):
        return check()
    return False


def _is_library(module: str | None) -> bool:
    return module != "__main__" and (module or "").partition(".")[0] in _LIBRARIES


def _content(values: Any) -> Any:
    array = as_array(values)
    return array.tolist() if array.dtype.kind == "O" else array.tobytes()


@functools.lru_cache(maxsize=256)
def _names_in(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The global names that some code reads, and the names that it may read as attributes."""
    global_names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    attributes = {*code.co_names, *(text for text in code.co_consts if type(text) is str and text.isidentifier())}
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            global_names |= _names_in(inner)[0]
            attributes |= _names_in(inner)[1]
    return frozenset(global_names), frozenset(name for name in attributes if not name.startswith("__"))
