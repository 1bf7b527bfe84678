"""Keeping compiled kernels on disk."""

import contextlib
import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import is_jitted


@functools.cache
def _own_source() -> bytes:
    return b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


@functools.cache
def _source_stamp(module: str) -> str:
    """A digest of a module, of the kernels and numbers that it imports by name, and of this package."""
    namespace = vars(sys.modules[module])
    digest = hashlib.sha256(Path(namespace["__file__"]).read_bytes() + _own_source())
    for value in list(namespace.values()):
        if is_jitted(value) and value.__module__ != module:
            digest.update(_source_stamp(value.__module__).encode())
        elif isinstance(value, int | float):
            digest.update(repr(value).encode())
    return digest.hexdigest()


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # Numba looks at a kernel's own file only, and would keep running old callees after an upgrade.
        # The version is compared before the index is read, which could name types that no longer exist.
        self._cache_file._version += _source_stamp(function.__module__)
        self._cache_file._source_stamp = None  # the file's date, which changes with no change to its code

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it can compile, which is half of a short program's time."""
        rtsys.initialize(context)
        with contextlib.suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk is no reason to fail a solve
            self._save_overload(signature, compiled)
