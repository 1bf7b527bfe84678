"""Column names that every MPS and LP reader takes as names."""

from __future__ import annotations

import re
from collections.abc import Iterable

_MAX_LENGTH = 64  # CBC's LP reader stops at 100 characters
_OTHER_CHARACTERS = re.compile(r"[^A-Za-z0-9_]+")
# What an LP reader would take for a number or a keyword, and the names that the writers keep for themselves.
_RESERVED = re.compile(
    r"\d|e\d|inf|nan|(e|min|max|m(in|ax)imi[sz]e|m(in|ax)imum|st|subject|such|to|that|bounds?|free|gen|generals?|int"
    r"|integers?|bin|binary|binaries|semis?|sos[12]?|s[12]|end|marker|rhs|bnd|rng|obj|r\d+|constant|)$",
    re.IGNORECASE,
)


def safe_names(names: Iterable[str]) -> list[str]:
    """Distinct ASCII identifiers that resemble `names`: `y[0, 'B-PER']` becomes `y_0_B_PER`."""
    cleaned = [_OTHER_CHARACTERS.sub("_", name).strip("_")[:_MAX_LENGTH] for name in names]
    distinct: dict[str, None] = {}
    for column, name in enumerate(cleaned):
        if _RESERVED.match(name):
            name = f"x_{name}"
        while name in distinct:
            name = f"{name}_{column}"
        distinct[name] = None
    return list(distinct)
