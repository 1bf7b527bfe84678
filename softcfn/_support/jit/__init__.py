"""The one way this package compiles a function with Numba.

Python calls each kernel with one signature, which the build compiles ahead; see ``precompile`` in the repository.
``cache`` and ``linking`` extend private parts of Numba.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from softcfn._support.jit import borrowing, events, linking  # noqa: F401 (events listens from its import on)
from softcfn._support.jit.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


def _compiled(function: Function, *, inner: bool, allocates: bool, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=allocates)
    if inner:
        options.update(no_cpython_wrapper=True, pipeline_class=linking.InnerCompiler)
    dispatcher: Any = numba.njit(**options)(function)
    if dispatcher is function:  # NUMBA_DISABLE_JIT
        return function
    dispatcher._cache = KernelCache(function)
    dispatcher._compilation_chain_init_hook = lambda: None  # a slow search for plug-ins, which compiling does anyway
    if inner:
        template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda args, kws: template(tuple(map(borrowing.borrowed, args)), kws)
    return cast(Function, dispatcher)


def kernel(function: Function) -> Function:
    """A function that Python calls. It is loaded or compiled on first use, and runs without the GIL."""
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
