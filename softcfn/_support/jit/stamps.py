"""Digests of all that a kernel's machine code depends on, so that stale code is never run.

Numba's own cache looks at a kernel's file alone, and would keep running an old callee or an old imported constant.
"""

import functools
import hashlib
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


@functools.cache
def file_stamp(path: str) -> bytes:
    """Of the file as it was at the first call."""
    return hashlib.sha256(Path(path).read_bytes()).digest()


_OWN_SOURCE = b"".join(file_stamp(str(path)) for path in sorted(Path(__file__).parent.glob("*.py")))


def source_stamp(function: Any) -> bytes:
    """Of this package, and of the files and the constants of a function and of all that it calls."""
    digest, functions = hashlib.sha256(_OWN_SOURCE), [function]
    for caller in functions:
        digest.update(file_stamp(caller.__code__.co_filename))
        for value in _globals_used(caller):
            callee = getattr(value, "__wrapped__", None)  # of a kernel or an intrinsic
            if not isinstance(callee, FunctionType) or not type(value).__module__.startswith("numba."):
                digest.update(_constant_text(value).encode())
            elif callee not in functions:
                functions.append(callee)
    return digest.digest()


def type_text(kind: Any) -> str:
    """A Numba type in full. Its name alone leaves out the fields' names in a named tuple."""
    if hasattr(kind, "types"):
        return f"{_constant_text(getattr(kind, 'instance_class', None))}({', '.join(map(type_text, kind.types))})"
    return str(kind)


def _names(code: CodeType) -> list[str]:
    nested = [name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant)]
    return [*code.co_names, *nested]


def _globals_used(function: Any) -> Iterator[Any]:
    """What Numba freezes into the function's code. That includes a module's attribute, such as ``tuning.SLICE``."""
    names = _names(function.__code__)
    for value in [function.__globals__[name] for name in names if name in function.__globals__]:
        if isinstance(value, ModuleType):
            yield from (vars(value)[name] for name in names if name in vars(value))
        else:
            yield value
    yield from (cell.cell_contents for cell in function.__closure__ or ())


def _constant_text(value: Any) -> str:
    """Empty for what is no constant, such as a function of NumPy."""
    if isinstance(value, np.ndarray | np.generic):
        return f"{value.dtype}{value.shape}{value.tobytes().hex()};"
    if isinstance(value, int | float | str | np.dtype):
        return f"{value!r};"
    if isinstance(value, tuple):
        return f"({''.join(map(_constant_text, value))})"
    if isinstance(value, type) and hasattr(value, "_fields"):
        return f"{value.__module__}.{value.__name__}{value._fields}"
    return ""
