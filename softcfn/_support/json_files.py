"""Reading and writing the JSON files that results are saved in."""

import json
import os
from pathlib import Path
from typing import Any

from softcfn._support.errors import ModelError

MAX_BYTES = 2**30  # for writing as for reading, so that whatever is saved can be loaded


def write_json(data: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """One entry a line. The file is replaced only once it is complete."""
    from ilp.files import atomic_write

    entries = (f" {json.dumps(key)}: {json.dumps(value, default=_plain)}" for key, value in data.items())
    content = ("{\n" + ",\n".join(entries) + "\n}\n").encode()
    _check_size(len(content), path)
    with atomic_write(path) as file:
        file.write(content)


def read_json(path: str | os.PathLike[str]) -> Any:
    _check_size(Path(path).stat().st_size, path)
    try:
        return json.loads(Path(path).read_bytes())
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not valid JSON: {error}") from error


def _check_size(size: int, path: str | os.PathLike[str]) -> None:
    if size > MAX_BYTES:
        raise ModelError(f"{path} is too large; the limit is {MAX_BYTES:,} bytes")


def _plain(value: Any) -> Any:
    """A NumPy number or array as a Python one."""
    if not hasattr(value, "tolist"):
        raise ModelError(f"JSON cannot hold {value!r}")
    return value.tolist()
