"""Running the warm-up in several processes, of which only one compiles each kernel while the others load it."""

import contextlib
import multiprocessing
import os
import platform
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from ilp.cores import usable_cores
from precompile.warm_up import USES
from softcfn._support.jit import events
from softcfn._support.jit.cache import GENERIC, X86_64_V3, KernelCache

_IS_X86_64 = platform.machine().lower() in ("x86_64", "amd64")
# Guides LLVM's optimiser, and not the choice of instructions. It gives vectors of AVX2's width, and does not unroll
# the short loops of local search on tables, which took 10 to 15% longer when optimised for x86-64-v3.
_COST_MODEL = "znver1"


def compile_all(destination: Path | None) -> None:
    """Fill this checkout's cache, or else write a wheel's kernels to ``destination``."""
    with tempfile.TemporaryDirectory() as scratch:
        if destination is not None:
            _set_up_portable_build(Path(scratch, "cache"))
        count = min(usable_cores() + 1, len(USES))  # one more, as a process often waits for another's kernel
        spawn = multiprocessing.get_context("spawn")  # Numba reads its settings as it is imported
        with ProcessPoolExecutor(count, spawn, _start_worker, (Path(scratch), destination)) as pool:
            for task in [pool.submit(use) for use in USES]:
                task.result()


def _set_up_portable_build(cache: Path) -> None:
    """The workers inherit these settings, so that the wheel depends on neither this processor nor this user."""
    for name in [name for name in os.environ if name.startswith("NUMBA_")]:
        del os.environ[name]
    os.environ.update(
        NUMBA_CACHE_DIR=str(cache),
        NUMBA_CPU_NAME=GENERIC,
        NUMBA_CPU_FEATURES="",
        NUMBA_DISABLE_INTEL_SVML="1",  # a library that users may not have
    )


def _start_worker(locks: Path, destination: Path | None) -> None:
    events.ANNOUNCER.has_spoken = True
    if destination is not None and _IS_X86_64:
        cpu_target.target_context.codegen()._tm = _target_machine(_COST_MODEL)  # the back end has its own
    load_or_compile = Dispatcher.compile

    def compile_once(dispatcher: Any, signature: Any) -> Any:
        cache = dispatcher._cache
        if not isinstance(cache, KernelCache) or signature in dispatcher.overloads:
            return load_or_compile(dispatcher, signature)
        began = time.process_time()
        with _locked(locks / cache.file_name(signature, None)):
            entry_point = load_or_compile(dispatcher, signature)
        if dispatcher._cache_misses[signature] and not dispatcher.targetoptions.get("no_cpython_wrapper"):
            if destination is not None:
                _ship(cache, signature, dispatcher.overloads[signature], destination)
            print(f"compiled {cache.name} in {time.process_time() - began:.1f} s", flush=True)
        return entry_point

    Dispatcher.compile = compile_once  # type: ignore[assignment,method-assign]


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """A caller's lock is taken before its callee's, so that no processes wait for each other in a circle."""
    while True:
        with contextlib.suppress(FileExistsError):
            path.mkdir()
            break
        time.sleep(0.05)
    try:
        yield
    finally:
        path.rmdir()


def _ship(cache: KernelCache, signature: Any, compiled: Any, destination: Path) -> None:
    cache.write(destination / cache.file_name(signature, GENERIC), compiled)
    if _IS_X86_64:  # only LLVM's back end runs again, as the optimised IR suits any processor
        code = _target_machine(X86_64_V3).emit_object(compiled.library._final_module.clone())
        cache.write(destination / cache.file_name(signature, X86_64_V3), compiled, code)


def _target_machine(processor: str) -> Any:
    """As Numba's own, but for another processor."""
    options: dict[str, Any] = {"opt": 3}
    cpu_target.target_context.codegen()._customize_tm_options(options)
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(**{**options, "cpu": processor})
