"""Column names that every MPS and LP reader takes as names."""

from __future__ import annotations

import re
from collections.abc import Iterable

_MAX_LENGTH = 64  # CBC's LP reader stops at 100 characters
_OTHER_CHARACTERS = re.compile(r"[^A-Za-z0-9_]+")
_NUMBER_LIKE = re.compile(r"\d|e\d|inf|nan|r\d+$", re.IGNORECASE)  # r0, r1, ... name the rows
_LP_KEYWORDS = """
    min minimize minimise minimum max maximize maximise maximum st subject such to that bound bounds free
    gen general generals int integer integers bin binary binaries semi semis sos sos1 sos2 s1 s2 end e
"""
_MPS_SECTIONS = """
    name objsense objsence objname objsect rows usercuts lazycons delayedrows modelcuts columns rhs ranges bounds sets
    qsection qmatrix quadobj qcmatrix csection indicators gencons pwlobj pwlnam pwlcon endata
"""
_OWN_WORDS = "obj bnd marker constant"
_RESERVED = {"", *_LP_KEYWORDS.split(), *_MPS_SECTIONS.split(), *_OWN_WORDS.split()}


def safe_names(names: Iterable[str]) -> list[str]:
    """Distinct ASCII identifiers that resemble `names`: `y[0, 'B-PER']` becomes `y_0_B_PER`."""
    cleaned = [_OTHER_CHARACTERS.sub("_", name).strip("_")[:_MAX_LENGTH] for name in names]
    distinct: dict[str, None] = {}
    for column, name in enumerate(cleaned):
        if name.lower() in _RESERVED or _NUMBER_LIKE.match(name):
            name = f"x_{name}"
        while name in distinct:
            name = f"{name}_{column}"
        distinct[name] = None
    return list(distinct)
