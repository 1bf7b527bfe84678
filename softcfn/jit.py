"""The one way this package compiles a function with Numba."""

import functools
import hashlib
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompilerClock(event.Listener):
    """Adds up the time spent compiling, and tells a terminal why it has to wait."""

    def __init__(self) -> None:
        self.seconds, self.depth, self.since, self.announced = 0.0, 0, 0.0, False

    def on_start(self, happening: event.Event) -> None:
        if not self.depth:
            self.since = time.monotonic()
        self.depth += 1
        ours = happening.data["dispatcher"].__module__.startswith("softcfn.")
        if ours and not self.announced and sys.stderr is not None and sys.stderr.isatty():
            self.announced = True
            print("softcfn: compiling kernels, once per installation", file=sys.stderr)

    def on_end(self, happening: event.Event) -> None:
        self.depth -= 1
        if not self.depth:
            self.seconds += time.monotonic() - self.since


_CLOCK = _CompilerClock()
event.register("numba:compile", _CLOCK)


def compiling_seconds() -> float:
    """How long this process has spent compiling. Time limits leave it out, so that a first solve is a whole one."""
    return _CLOCK.seconds + (time.monotonic() - _CLOCK.since if _CLOCK.depth else 0.0)


@functools.cache
def _source_stamp(module: str) -> str:
    """A digest of a module and of the kernels and numbers that it imports by name."""
    namespace = vars(sys.modules[module])
    digest = hashlib.sha256(Path(namespace["__file__"]).read_bytes())
    for value in list(namespace.values()):
        if is_jitted(value) and value.__module__ != module:
            digest.update(_source_stamp(value.__module__).encode())
        elif isinstance(value, int | float):
            digest.update(repr(value).encode())
    return digest.hexdigest()


def _general(kind: Any) -> Any:
    kind = numba.types.unliteral(kind)
    return numba.types.int64 if kind == numba.types.int32 else kind


def _compiled(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    dispatcher: Any = numba.njit(**options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT
        return function
    try:
        dispatcher.enable_caching()
        # Numba looks at a kernel's own file only, and would keep running old callees after an upgrade.
        dispatcher._cache._cache_file._source_stamp = _source_stamp(function.__module__)
    except RuntimeError:  # neither the package folder nor the home folder can hold a cache
        pass
    # Numba would compile a callee anew for each integer constant, and each width of integer, passed to it.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template(tuple(map(_general, args)), kws)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return _compiled(function)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array.

    It does without reference counts, which otherwise cost two atomic operations per array per call.
    """
    return _compiled(function, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels call. It compiles faster, having no entry point for Python."""
    return _compiled(function, _nrt=False, no_cpython_wrapper=True)
