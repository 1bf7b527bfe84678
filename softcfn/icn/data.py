"""A parameter that is data: an array, or a tuple, list or dict of arrays and single values.

Each part has the name by which a formula refers to it: ``p``, ``p[0]`` or ``p['room']``.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, as_array
from softcfn.expressions.label_sets import plain
from softcfn.icn.domain import Domain, whole_number

MAX_PARTS = 8
MAX_DATUM = 2**31
_SHORT = 4  # a list of up to so many single values may be a record, such as (least, most)
_SHOWN = 12


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1


def _entries(part: Any) -> list[Any]:
    if isinstance(part, Expr):
        raise ModelError("the parameter of a cost function must be plain data, not an expression")
    if not is_sequence(part):
        return [plain(part)]
    return list(map(plain, part)) if isinstance(part, list | tuple | range) else as_array(part).tolist()


def parts_of(parameter: Any) -> dict[str, Any]:
    """The parts by name; none if the parameter is no data. A short flat list is read both whole and by entry."""
    if isinstance(parameter, Mapping):
        named = all(isinstance(plain(key), str | int) for key in parameter)
        return {f"p[{plain(key)!r}]": part for key, part in parameter.items()} if named else {}
    if not is_sequence(parameter):
        return {}
    entries = _entries(parameter)
    flat = _is_integer_array(parameter) or not any(map(is_sequence, entries))
    by_place = {} if flat and len(entries) > _SHORT else {f"p[{place}]": part for place, part in enumerate(entries)}
    return {"p": parameter, **by_place} if flat else by_place


def _is_integer_array(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.ndim == 1 and part.dtype.kind in "biu"


def holds_labels(part: Any) -> bool:
    return not _is_integer_array(part) and any(whole_number(entry) is None for entry in _entries(part))


def read_data(parameter: Any, domain: Domain) -> dict[str, Any]:
    """The parts as operations see them: whole numbers, with codes in place of labels."""
    parts = parts_of(parameter)
    if not 0 < len(parts) <= MAX_PARTS:
        raise ModelError(
            f"the parameter must be an array, or a tuple or dict of up to {MAX_PARTS} arrays and whole numbers; "
            f"got {shown(parameter)}"
        )
    data: dict[str, Any] = {}
    for name, part in parts.items():
        if _is_integer_array(part) and np.abs(part, dtype=float).max(initial=0) <= MAX_DATUM:
            data[name] = part.astype(np.int64)
            continue
        codes = []
        for entry in _entries(part):
            code = None if is_sequence(entry) else domain.parameter_code(entry)
            if code is None or abs(code) > MAX_DATUM:
                labels = f", or labels among {domain}" if domain.labels else ""
                raise ModelError(f"{name} must hold whole numbers up to {MAX_DATUM:,}{labels}; it holds {entry!r}")
            codes.append(code)
        data[name] = np.array(codes, dtype=np.int64) if is_sequence(part) else codes[0]
    return data


def first_value(entries: Any, domain: Domain) -> int | None:
    """The value that an array's first entry is for, if its length fits an entry per value."""
    first = domain.codes[-1] + 1 - len(entries)
    return first if domain.labels is None and first in (0, domain.codes[0]) and first <= domain.codes[0] else None


def with_data(parameter: Any, data: Mapping[str, Any], domain: Domain) -> Any:
    """A parameter of the same structure and types that holds other data."""

    def like(part: Any, codes: Any) -> Any:
        entries = np.atleast_1d(codes).tolist()
        if holds_labels(part):
            entries = domain.decode(entries)
        elif is_sequence(part) and not isinstance(part, list | tuple | range):
            return np.array(entries).astype(as_array(part).dtype)
        return _packed(part, entries) if is_sequence(part) else entries[0]

    parts = parts_of(parameter)
    if "p" in parts:
        return like(parameter, data["p"])
    return _packed(parameter, [like(part, data[name]) for name, part in parts.items()])


def _packed(container: Any, entries: list[Any]) -> Any:
    if isinstance(container, Mapping):
        return dict(zip(container, entries, strict=True))
    if isinstance(container, tuple):
        return getattr(container, "_make", tuple)(entries)
    return entries if isinstance(container, list | range) else np.array(entries)


def as_lists(parameter: Any) -> Any:
    """A parameter with lists in place of its sequences, which can be compared and printed."""
    if isinstance(parameter, Mapping):
        return {plain(key): as_lists(part) for key, part in parameter.items()}
    if isinstance(parameter, list | tuple | range):
        return [as_lists(part) for part in parameter]
    return parameter.tolist() if hasattr(parameter, "tolist") else parameter


def same_parameter(first: Any, second: Any) -> bool:
    return bool(as_lists(first) == as_lists(second))


def shown(parameter: Any) -> str:
    """A parameter on one line, with long arrays cut short."""
    if isinstance(parameter, Mapping):
        return "{" + ", ".join(f"{key!r}: {shown(part)}" for key, part in parameter.items()) + "}"
    if not is_sequence(parameter) or isinstance(parameter, Expr):
        return repr(plain(parameter))
    entries = _entries(parameter)
    text = ", ".join(map(shown, entries[:_SHOWN])) + ", ..." * (len(entries) > _SHOWN)
    return f"({text})" if isinstance(parameter, tuple) else f"[{text}]"
