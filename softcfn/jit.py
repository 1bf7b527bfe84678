"""The one way this package compiles a function with Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package folder nor the home folder can hold a cache
        return cast(Function, numba.njit(**options)(function))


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
