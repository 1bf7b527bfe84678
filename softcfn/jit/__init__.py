"""The one way this package compiles a function with Numba."""

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

from softcfn.jit import borrowing, linking
from softcfn.jit.clock import compiling_seconds

__all__ = ["allocating_inner_kernel", "compiling_seconds", "inlined_kernel", "inner_kernel", "kernel", "lean_kernel"]

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _source_stamp(module: str) -> str:
    """A digest of a module, of the kernels and numbers that it imports by name, and of this package."""
    namespace = vars(sys.modules[module])
    digest = hashlib.sha256(Path(namespace["__file__"]).read_bytes())
    for own in (__name__, borrowing.__name__, linking.__name__):
        digest.update(b"" if module.startswith(__name__) else _source_stamp(own).encode())
    for value in list(namespace.values()):
        if is_jitted(value) and value.__module__ != module:
            digest.update(_source_stamp(value.__module__).encode())
        elif isinstance(value, int | float):
            digest.update(repr(value).encode())
    return digest.hexdigest()


def _compiled(function: Function, *, inner: bool, allocates: bool, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates)
    if inner:
        options.update(no_cpython_wrapper=True, pipeline_class=linking.InnerCompiler)
    dispatcher: Any = numba.njit(**options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT
        return function
    try:
        dispatcher.enable_caching()
        # Numba looks at a kernel's own file only, and would keep running old callees after an upgrade.
        dispatcher._cache._cache_file._source_stamp = _source_stamp(function.__module__)
    except RuntimeError:  # neither the package folder nor the home folder can hold a cache
        pass
    if inner:
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: template(tuple(map(borrowing.borrowed, args)), kws)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk, and run without the GIL."""
    return _compiled(function, inner=False, allocates=True)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates no array.

    It does without reference counts, which otherwise cost two atomic operations per array per call.
    """
    return _compiled(function, inner=False, allocates=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only other kernels call. It gets their arrays as described in ``borrowing``."""
    return _compiled(function, inner=True, allocates=False)


def inlined_kernel(function: Function) -> Function:
    """An inner kernel that is too long for LLVM to inline unasked, and too quick to be worth a call."""
    return _compiled(function, inner=True, allocates=False, forceinline=True)


def allocating_inner_kernel(function: Function) -> Function:
    return _compiled(function, inner=True, allocates=True)
