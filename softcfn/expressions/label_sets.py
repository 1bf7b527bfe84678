"""The one way in for users' labels. A label is stored as its position, or code, in a list of labels."""

from __future__ import annotations

import contextlib
import difflib
import functools
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions.data import as_array, numbers
from softcfn.gates.kinds import Ints

_LABELS_SHOWN = 20


class LabelSet:
    """Distinct labels in order, and the map back from label to code."""

    def __init__(self, labels: tuple[Hashable, ...]) -> None:
        self.labels = tuple(map(plain, labels))
        self.positions = {label: code for code, label in enumerate(self.labels)}
        if not labels:
            raise ModelError("the list of labels is empty, so the variables have an empty domain")
        if len(self.positions) < len(labels):
            raise ModelError(f"the label {Counter(self.labels).most_common(1)[0][0]!r} is listed twice")
        self.has_numbers = any(isinstance(label, Number) for label in self.labels)
        self.array: NDArray[Any] = np.fromiter(self.labels, object, len(labels))
        if {type(label) for label in self.labels} in ({str}, {int}, {float}, {bool}):
            typed = np.array(self.labels)
            self.array = typed if typed.tolist() == list(self.labels) else self.array

    @staticmethod
    def of(labels: Any) -> LabelSet:
        """The set of labels given as a sequence, an array, ``label2id`` or ``id2label``. Equal sets are shared."""
        if type(labels) is list or type(labels) is tuple:
            return _label_set(*labels)
        if isinstance(labels, LabelSet):
            return labels
        if isinstance(labels, str | int | set | frozenset):
            raise TypeError(f"labels must be a list, in the order of the scores' columns, not {labels!r}")
        if isinstance(labels, Mapping):
            return _label_set(*_ordered_by_id(labels))
        if getattr(labels, "ndim", 1) != 1:
            raise ModelError(f"an array of labels must have one axis, but has shape {tuple(labels.shape)}")
        return _label_set(*labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __contains__(self, label: Any) -> bool:
        try:
            return label in self.positions
        except TypeError:
            return False

    def code(self, label: Any) -> int:
        if label in self.positions if type(label) is str else label in self:
            return self.positions[label]
        if (label := plain(label)) in self:
            return self.positions[label]
        known = ", ".join(map(repr, self.labels[:_LABELS_SHOWN])) + (", ..." if len(self) > _LABELS_SHOWN else "")
        close = difflib.get_close_matches(str(label), [text for text in self.labels if isinstance(text, str)], 1)
        hint = f" Did you mean {close[0]!r}?" if close else ""
        raise ModelError(f"unknown label {label!r}; the labels are {known}.{hint}")

    def codes(self, labels: Any) -> Ints:
        """The codes of one label, or of an array or nested sequences of them."""
        if labels in self or isinstance(labels, str) or not isinstance(labels, Iterable):
            return np.array(self.code(labels))
        if hasattr(labels, "__array__"):
            array = as_array(labels, "an array of labels")
            return self.codes(array.tolist()).reshape(array.shape)
        if isinstance(labels, set | frozenset | Mapping):
            raise TypeError(f"a {type(labels).__name__} is no sequence of labels; to test membership write y.isin(...)")
        labels = list(labels)
        with contextlib.suppress(KeyError, TypeError):  # a flat list of known labels, which is the usual case
            return np.array([self.positions[label] for label in labels], np.int64)
        codes = [self.positions[label] if label in self else self.codes(label) for label in labels]
        return numbers(codes, "an array of labels")[0].astype(np.int64)

    def assigned_codes(self, values: Any, what: str) -> Ints:
        """The codes of gold labels or of an assignment. Whole numbers are codes, unless some label is a number."""
        if self.has_numbers or (isinstance(values, list | tuple) and values and values[0] in self) or values in self:
            return self.codes(values)
        try:
            array = as_array(values, what)
        except ModelError:
            return self.codes(values)
        if array.dtype.kind not in "iu":
            return self.codes(values)
        outside = array[(array < 0) | (array >= len(self))]
        if outside.size:
            raise ModelError(f"{what} has the code {outside[0]}, but the codes are 0 to {len(self) - 1}")
        return array.astype(np.int64)


@functools.lru_cache(maxsize=64, typed=True)
def _label_set(*labels: Hashable) -> LabelSet:
    return LabelSet(labels)


def plain(value: Any) -> Any:
    """A NumPy scalar, or an array or tensor without axes, as the Python value that it holds."""
    return value.item() if getattr(value, "ndim", None) == 0 and hasattr(value, "item") else value


def _ids(side: list[Any]) -> list[int] | None:
    """One side of a mapping as ids, if all are whole numbers or, as in JSON, their digits."""
    if all(type(entry) is int or (isinstance(entry, str) and entry.removeprefix("-").isdecimal()) for entry in side):
        return list(map(int, side))
    return None


def _ordered_by_id(mapping: Mapping[Any, Any]) -> list[Hashable]:
    """The labels of ``label2id`` or ``id2label``. The ids are the side that holds 0 to k - 1."""
    keys, values = list(map(plain, mapping)), list(map(plain, mapping.values()))
    sides = [(keys, values), (values, keys)]
    if keys and isinstance(keys[0], str):  # numbers are likelier ids than text is
        sides.reverse()
    numbered = [(ids, labels) for side, labels in sides if (ids := _ids(side)) is not None]
    if not numbered:
        raise ModelError(
            f"a mapping of labels must be label2id or id2label, but neither side of {dict(list(mapping.items())[:3])} "
            "holds whole numbers; to take its keys in order, pass list(mapping)"
        )
    every_id = list(range(len(keys)))
    readings = [[labels[place] for place in np.argsort(ids)] for ids, labels in numbered if sorted(ids) == every_id]
    if not readings:
        ids = numbered[0][0]
        repeated, times = Counter(ids).most_common(1)[0]
        cause = f"{repeated} is given {times} times" if times > 1 else f"{min(set(every_id) - set(ids))} is missing"
        raise ModelError(f"the ids of {len(ids)} labels must be 0 to {len(ids) - 1}, but the id {cause}")
    if list(map(str, readings[0])) != list(map(str, readings[-1])):
        raise ModelError(
            "the mapping of labels is ambiguous: it reads both as label2id and as id2label, giving the orders "
            f"{readings[0][:_LABELS_SHOWN]} and {readings[1][:_LABELS_SHOWN]}; pass the labels as a list"
        )
    return readings[0]
