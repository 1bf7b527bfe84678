"""Rules for tags that mark spans."""

import functools
import re
from collections.abc import Hashable, Iterable

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Labels
from softcfn.expressions.data import BOOLEAN
from softcfn.expressions.tables import looked_up
from softcfn.gates.kinds import Flags

_SYNONYMS = {"E": "L", "S": "U", "M": "I", "W": "U"}  # BIOES, BMES and BMEWO
# A special token of a tokenizer or a CRF: <pad>, [CLS], @@UNKNOWN@@ or _, and the usual bare words.
_SPECIAL = re.compile(r"([\W_](.*[\W_])?)?|pad|padding|unk|cls|sep|mask|bos|eos|sos|start|stop|end", re.IGNORECASE)


def bio(y: Labels, *, outside: Iterable[Hashable] = ()) -> Expr:
    """Per tag along the last axis, whether it may stand there: "I-X" only follows "B-X" or "I-X".

    Special tokens such as "<pad>" and "[CLS]", and the labels in ``outside``, are outside every span, as "O" is.
    """
    return _valid(y, "BIO", outside)


def bilou(y: Labels, *, outside: Iterable[Hashable] = ()) -> Expr:
    """Per tag along the last axis, whether it may stand there: a span is "U-X", or "B-X", any "I-X", then "L-X".

    "S" or "W" may stand for "U", "M" for "I", and "E" for "L". Special tokens and ``outside`` are as for ``bio``.
    """
    return _valid(y, "BILOU", outside)


def _valid(y: Labels, scheme: str, outside: Iterable[Hashable]) -> Expr:
    if not isinstance(y, Labels) or not y.ndim:
        raise TypeError(f"{scheme.lower()} takes a sequence of labels, as made by m.labels")
    others = frozenset(map(y.label_set.code, [outside] if isinstance(outside, str) else outside))
    may_start, may_follow, may_end = _tables(y.labels, scheme, others)
    tape, codes = y.tape, y.wires
    wires = np.empty_like(codes)
    wires[..., :1] = looked_up(tape, may_start, BOOLEAN, [codes[..., :1]]).wires
    wires[..., 1:] = looked_up(tape, may_follow, BOOLEAN, [codes[..., :-1], codes[..., 1:]]).wires
    if not may_end.all():
        last = looked_up(tape, may_end, BOOLEAN, [codes[..., -1:]])
        wires[..., -1:] = (last & Expr(tape, wires[..., -1:], BOOLEAN)).wires
    return Expr(tape, wires, BOOLEAN)


def _parsed(label: Hashable, scheme: str) -> tuple[str, str]:
    """A tag's mark and its kind of span."""
    if isinstance(label, str):
        if _SPECIAL.fullmatch(label) or label in ("O", "o"):
            return "O", ""
        mark = _SYNONYMS.get(label[0].upper(), label[0].upper())
        if label[1:2] in ("", "-", "_") and mark in scheme and mark != "O":
            return mark, label[2:]
    marks = ", ".join(f'"{mark}-X"' for mark in scheme if mark != "O")
    raise ModelError(
        f'the label {label!r} is not a {scheme} tag; these are {marks} and "O". '
        f"If it is outside every span, pass outside=[{label!r}]"
    )


@functools.lru_cache(maxsize=16)
def _tables(labels: tuple[Hashable, ...], scheme: str, outside: frozenset[int]) -> tuple[Flags, Flags, Flags]:
    """Which tags may start a sequence, follow each other, and end it. ``outside`` holds codes."""
    tags = [_parsed("O" if code in outside else label, scheme) for code, label in enumerate(labels)]
    marks, kinds = np.array(tags).T
    continues, unclosed = np.isin(marks, ["I", "L"]), np.isin(marks, ["B", "I"])
    may_end = ~unclosed if scheme == "BILOU" else np.ones(len(labels), bool)
    return ~continues, np.where(continues, unclosed[:, None] & (kinds[:, None] == kinds), may_end[:, None]), may_end
