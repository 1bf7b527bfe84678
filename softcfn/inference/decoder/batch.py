"""Scores and data of many instances, packed token after token."""

import bisect
import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions import LabelSet, as_array, as_scores
from softcfn.gates.kinds import Flags, Floats, Ints


def _is_array(values: Any) -> bool:
    """Whether this is one array, and not a sequence of arrays."""
    if hasattr(values, "detach"):
        return True
    return hasattr(values, "__array__") and (
        np.ndim(values) > 1 or getattr(values, "dtype", object) != np.dtype(object)
    )


def _listed(values: Any) -> list[Any]:
    values = values if type(values) is list else list(values)
    return values if set(map(type, values)) <= {np.ndarray} else list(map(as_array, values))


def is_per_step(transitions: Any) -> bool:
    """Whether these are tables by instance and step, and not one table."""
    if _is_array(transitions):
        return np.ndim(transitions) > 2
    return isinstance(transitions, list | tuple) and any(as_array(part).ndim > 1 for part in transitions)


def _grouped(lengths: Ints) -> dict[int, Ints]:
    """The instances of each length. The longest come first, so that threads end together."""
    order = lengths.argsort()
    rising, groups, stop = lengths[order].tolist(), {}, len(order)
    while stop:
        start = bisect.bisect_left(rising, rising[stop - 1], 0, stop)
        groups[rising[start]], stop = order[start:stop], start
    return groups


class Batch:
    """Instance ``i`` has the tokens ``offsets[i]:offsets[i + 1]`` of ``scores`` and of the per-token ``data``."""

    def __init__(self, label_count: int, scores: Any, mask: Any = None, data: Mapping[str, Any] | None = None) -> None:
        self.mask: Flags | None = None
        if mask is not None or _is_array(scores):
            self._read_padded(label_count, as_array(scores), mask)
        else:
            self._read_listed(label_count, _listed(scores))
        self.offsets: Ints = np.zeros(len(self.lengths) + 1, np.int64)
        self.lengths.cumsum(out=self.offsets[1:])
        if data is not None and not isinstance(data, Mapping):
            raise TypeError(f"data must map names to values, as in {{'capital': masks}}, not {type(data).__name__}")
        self.data: dict[str, NDArray[Any]] = {}
        self.scalars: set[str] = set()  # the names of the data that have one value per instance
        for name, values in (data or {}).items():
            values = as_array(values) if _is_array(values) else list(values)
            if len(values) == len(self) > 0 and np.ndim(values[0]) == 0:
                self.scalars.add(name)
                self.data[name] = as_array(values)
            else:
                self.data[name] = self.packed(values, f"the data {name!r}")
            if self.data[name].dtype.kind in "iu" and self.data[name].itemsize < 8:  # or arithmetic would wrap around
                self.data[name] = self.data[name].astype(np.int64)

    @functools.cached_property
    def by_length(self) -> dict[int, Ints]:
        return _grouped(self.lengths)

    @functools.cached_property
    def kinds(self) -> str:
        """What a trace depends on besides the length, as text, which is hashed only once."""
        return str([(name, name in self.scalars, data.shape[1:], data.dtype.char) for name, data in self.data.items()])

    def __len__(self) -> int:
        return len(self.lengths)

    def _read_padded(self, label_count: int, scores: NDArray[Any], mask: Any) -> None:
        if scores.ndim != 3 or scores.shape[2] != label_count:
            hint = "; for one instance pass [scores]" if scores.ndim == 2 else ""
            raise ModelError(
                f"padded scores need the shape (instances, tokens, {label_count}), not {scores.shape}{hint}"
            )
        given = np.ones(scores.shape[:2], bool) if mask is None else as_array(mask)
        if given.shape != scores.shape[:2]:
            raise ModelError(f"the mask has shape {given.shape}, but the scores need {scores.shape[:2]}")
        self.mask = given.astype(bool)
        if given.dtype != bool and (self.mask != given).any():
            raise ModelError("the mask must hold truth values, or 0 and 1")
        self.lengths: Ints = self.mask.sum(1)
        rows = scores.reshape(-1, label_count)  # ``compress`` is several times quicker than indexing by the mask
        self.scores = as_scores(rows.compress(self.mask.ravel(), 0), "the scores")

    def _read_listed(self, label_count: int, arrays: list[NDArray[Any]]) -> None:
        shapes = [array.shape for array in arrays]
        for shape in set(shapes) - {(0,)}:
            if shape[1:] != (label_count,):
                raise ModelError(
                    f"the scores of instance {shapes.index(shape)} have shape {shape}, "
                    f"but one per token and label is shape (tokens, {label_count})"
                )
        self.lengths = np.array([shape[0] for shape in shapes], np.int64)
        filled = list(itertools.compress(arrays, self.lengths.tolist()))
        self.scores = as_scores(np.concatenate(filled) if filled else np.zeros((0, label_count)), "the scores")

    def packed(self, values: Any, what: str) -> NDArray[Any]:
        """Per-token values, as a list of arrays or padded as the scores are, token after token."""
        if len(values) != len(self):
            raise ModelError(f"{what} has {len(values)} entries, but there are {len(self)} instances")
        arrays = as_array(values) if _is_array(values) else _listed(values)
        if self.mask is not None and isinstance(arrays, np.ndarray) and arrays.shape[:2] == self.mask.shape:
            return arrays[self.mask]
        try:
            lengths = list(map(len, arrays))
        except TypeError:
            raise ModelError(f"{what} must have a value per token in every instance") from None
        if lengths != self.lengths.tolist():
            if self.mask is not None and set(lengths) == {self.mask.shape[1]}:
                return np.stack(arrays)[self.mask]  # type: ignore[arg-type]
            wrong = int(np.flatnonzero(self.lengths != lengths)[0])
            raise ModelError(
                f"{what} has shape {arrays[wrong].shape} for instance {wrong}, which has {self.lengths[wrong]} tokens"
            )
        filled = list(itertools.compress(arrays, lengths)) if 0 in self.by_length else arrays
        try:
            return np.concatenate(filled) if len(filled) else np.zeros(0, bool)
        except ValueError:
            raise ModelError(f"{what} must have one shape per token in every instance") from None

    def steps(self, transitions: Any) -> Floats:
        """For each token, the scores of the step that leads to it; zero for a first token.

        An instance has a table per step between its tokens or, if padded, between the columns of the mask.
        """
        k, tables = self.scores.shape[1], _listed(transitions)
        if len(tables) != len(self):
            raise ModelError(f"there are transition scores for {len(tables)} instances, but scores for {len(self)}")
        steps = np.zeros((len(self.scores), k, k))
        for instance, table in enumerate(tables):
            count = max(self.lengths[instance] - 1, 0)
            if self.mask is not None and len(table) == self.mask.shape[1] - 1:
                table = table[self.mask[instance].nonzero()[0][1:] - 1]
            if table.shape != (count, k, k) and (table.size or count):
                shape = (int(count), k, k)
                raise ModelError(f"the transition scores of instance {instance} have shape {table.shape}, not {shape}")
            steps[self.tokens(instance)][1:] = table.reshape(count, k, k)
        return steps

    def codes(self, labels: Any, label_set: LabelSet, what: str) -> Ints:
        """A code per token. Whole numbers are taken as codes, unless the labels are numbers themselves."""
        values = self.packed(labels, what)
        if values.ndim != 1:
            raise ModelError(f"{what} must have one label per token, not shape {values.shape[1:]}")
        return label_set.assigned_codes(values, what).astype(np.int64)

    def partial_codes(self, codes: Any) -> Ints:
        """A code per token, or -1 where there is none. They may come packed already. None gives no codes at all."""
        if codes is None:
            return self.offsets[:0]
        is_packed = isinstance(codes, np.ndarray) and codes.ndim == 1 and codes.dtype != object
        values, k = codes if is_packed else self.packed(codes, "the given codes"), self.scores.shape[1]
        if values.shape != self.scores.shape[:1] or (values.size and values.dtype.kind not in "iu"):
            raise ModelError("the given codes must be whole numbers, one per token: a label's position, or -1 for any")
        values = values.astype(np.int64)
        if np.count_nonzero(is_outside := (values + 1).view(np.uint64) > k):
            raise ModelError(
                f"the code {values[is_outside][0]} is given, but the codes are 0 to {k - 1}, or -1 for any"
            )
        return values

    def tokens(self, instance: int) -> slice:
        return slice(self.offsets[instance], self.offsets[instance + 1])

    def data_of(self, instance: int) -> dict[str, Any]:
        tokens = self.tokens(instance)
        return {name: values[instance if name in self.scalars else tokens] for name, values in self.data.items()}
