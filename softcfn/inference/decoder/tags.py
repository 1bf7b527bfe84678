"""Rules for tags that mark spans."""

import functools
from collections.abc import Hashable

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Labels
from softcfn.expressions.data import BOOLEAN
from softcfn.expressions.tables import looked_up
from softcfn.gates.kinds import Flags

_SYNONYMS = {"E": "L", "S": "U"}  # BIOES


def bio(y: Labels) -> Expr:
    """Per tag along the last axis, whether it may stand there: "I-X" only follows "B-X" or "I-X"."""
    return _valid(y, "BIO")


def bilou(y: Labels) -> Expr:
    """Per tag along the last axis, whether it may stand there: a span is "U-X", or "B-X", any "I-X", then "L-X".

    "S" may stand for "U", and "E" for "L".
    """
    return _valid(y, "BILOU")


def _valid(y: Labels, scheme: str) -> Expr:
    if not isinstance(y, Labels) or not y.ndim:
        raise TypeError(f"{scheme.lower()} takes a sequence of labels, as made by m.labels")
    may_start, may_follow, may_end = _tables(y.labels, scheme)
    tape, codes = y.tape, y.wires
    wires = np.empty_like(codes)
    wires[..., :1] = looked_up(tape, may_start, BOOLEAN, [codes[..., :1]]).wires
    wires[..., 1:] = looked_up(tape, may_follow, BOOLEAN, [codes[..., :-1], codes[..., 1:]]).wires
    if not may_end.all():
        last = looked_up(tape, may_end, BOOLEAN, [codes[..., -1:]])
        wires[..., -1:] = (last & Expr(tape, wires[..., -1:], BOOLEAN)).wires
    return Expr(tape, wires, BOOLEAN)


def _parsed(label: Hashable, scheme: str) -> tuple[str, str]:
    if isinstance(label, str) and label and label[1:2] in ("", "-", "_"):
        mark = _SYNONYMS.get(label[0], label[0])
        if mark in scheme and (mark != "O" or label == "O"):
            return mark, label[2:]
    marks = ", ".join(f'"{mark}-X"' for mark in scheme if mark != "O")
    raise ModelError(f'the label {label!r} is not a {scheme} tag; these are {marks} and "O"')


@functools.lru_cache(maxsize=16)
def _tables(labels: tuple[Hashable, ...], scheme: str) -> tuple[Flags, Flags, Flags]:
    """Which tags may start a sequence, follow each other, and end it."""
    marks, kinds = np.array([_parsed(label, scheme) for label in labels]).T
    continues, unclosed = np.isin(marks, ["I", "L"]), np.isin(marks, ["B", "I"])
    may_end = ~unclosed if scheme == "BILOU" else np.ones(len(labels), bool)
    return ~continues, np.where(continues, unclosed[:, None] & (kinds[:, None] == kinds), may_end[:, None]), may_end
