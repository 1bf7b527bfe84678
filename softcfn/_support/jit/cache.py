"""Compiled kernels on disk: those that came with the wheel, and those that were compiled since.

A file holds one kernel, for one signature and one target. It begins with a SHA-256 digest of the kernel's source stamp
and of the rest of the file, so that one comparison refuses both a stale file and a damaged one.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import platform
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
from numba.core import config, serialize
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.compiler import CompileResult
from numba.core.environment import _rebuild_env
from numba.core.runtime import _nrt_python  # type: ignore[attr-defined]

from softcfn._support.jit import stamps

SHIPPED = Path(__file__).parent / "compiled"  # only a wheel has it

# A wheel has code for any processor of its platform and, on x86-64, faster code for those with AVX2.
GENERIC, X86_64_V3 = "generic", "x86-64-v3"
_V3_FEATURES = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
_DIGEST_SIZE = hashlib.sha256().digest_size


def portable_targets(features: str) -> list[str]:
    """The targets that a processor can run, fastest first, given its features in LLVM's form: "+avx2,-sse4a"."""
    has_v3 = {f"+{feature}" for feature in _V3_FEATURES.split()} <= set(features.split(","))
    return [X86_64_V3, GENERIC] if has_v3 else [GENERIC]


class KernelCache(NullCache):
    """Takes the place of a Numba dispatcher's own cache."""

    def __init__(self, function: Any) -> None:
        self.function, self.name = function, f"{function.__module__}.{function.__qualname__}"
        stamps.file_stamp(function.__code__.co_filename)  # now, in case the file is edited while this process runs

    @functools.cached_property
    def stamp(self) -> bytes:
        return stamps.source_stamp(self.function)

    @functools.cached_property
    def folder(self) -> Path | None:
        """Where Numba would write: NUMBA_CACHE_DIR, else ``__pycache__``, else the user's cache folder, if it can."""
        try:
            return Path(CompileResultCacheImpl(self.function).locator.get_cache_path())
        except RuntimeError:
            return None

    def file_name(self, signature: Any, target: Any) -> str:
        versions = numba.__version__, llvm.llvm_version_info[0], EXTENSION_SUFFIXES[0], platform.machine()
        key = [*map(stamps.type_text, signature), target, versions, bool(config.BOUNDSCHECK)]  # type: ignore[attr-defined]
        name = self.name.replace("<locals>.", "")
        return f"{name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.kernel"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        host = _, _, features = context.codegen().magic_tuple()
        for target in portable_targets(features):
            if saved := self._read(SHIPPED / self.file_name(signature, target)):
                return _loaded(context, *saved)
        if self.folder and (saved := self._read(self.folder / self.file_name(signature, host))):
            return _loaded(context, *saved)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self.folder and not compiled.library.has_dynamic_globals:  # these are addresses in this process
            with contextlib.suppress(OSError):  # a full disk is no reason to fail a solve
                self.write(self.folder / self.file_name(signature, compiled.codegen.magic_tuple()), compiled)

    def write(self, path: Path, compiled: Any, other_code: bytes | None = None) -> None:
        """``other_code`` is machine code for another target, to be saved in place of the kernel's own."""
        (name, _, (code, bitcode)), *description, environments = compiled._reduce()
        constants = {environment.env_name: list(environment.consts) for environment in environments}
        content = serialize.dumps((name, other_code or code, bitcode, description, constants))
        partial = path.with_suffix(f".{os.urandom(8).hex()}")
        try:
            partial.write_bytes(hashlib.sha256(self.stamp + content).digest() + content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def _read(self, path: Path) -> Any:
        try:
            data = path.read_bytes()
        except OSError:
            return None
        digest, content = data[:_DIGEST_SIZE], data[_DIGEST_SIZE:]
        return pickle.loads(content) if digest == hashlib.sha256(self.stamp + content).digest() else None


def _loaded(context: Any, name: str, code: bytes, bitcode: bytes, description: Any, constants: Any) -> CompileResult:
    """Load the machine code. The bitcode, which is slow to read, waits until a caller is compiled and links to it."""
    _register_runtime()
    function = description[0]
    context.codegen()._engine._defined_symbols.add(function.llvm_cpython_wrapper_name)
    # Each callee has an environment. Numba would import the callee's module for it, which only object mode needs.
    environments = [_rebuild_env(function.modname, values, callee) for callee, values in constants.items()]
    no_bitcode = llvm.parse_assembly("").as_bitcode()
    parts = [(name, "object", (code, no_bitcode)), *description, environments]
    loaded = CompileResult._rebuild(context, *parts)
    loaded.library._get_module_for_linking = functools.cache(lambda: llvm.parse_bitcode(bitcode))
    return loaded


@functools.cache
def _register_runtime() -> None:
    """Let machine code find Numba's memory functions. Numba does so only as it prepares to compile, which is slow."""
    for name, address in _nrt_python.c_helpers.items():
        llvm.add_symbol(name if name.startswith("_") else f"NRT_{name}", address)
