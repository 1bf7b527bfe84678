"""Reading and writing the JSON files that results are saved in."""

import json
import os
from pathlib import Path
from typing import Any

from softcfn._support.errors import ModelError

MAX_BYTES = 20_000_000


def write_json(data: dict[str, Any], path: str | os.PathLike[str]) -> None:
    """One entry a line. The file is replaced only once it is complete."""
    from ilp.files import atomic_write

    entries = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in data.items())
    with atomic_write(path) as file:
        file.write(("{\n" + ",\n".join(entries) + "\n}\n").encode())


def read_json(path: str | os.PathLike[str], max_bytes: int = MAX_BYTES) -> Any:
    with Path(path).open("rb") as file:
        content = file.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise ModelError(f"{path} is too large; the limit is {max_bytes:,} bytes")
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not valid JSON: {error}") from error
