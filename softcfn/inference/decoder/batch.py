"""Scores and data of many instances, packed token after token."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn.expressions import LabelSet
from softcfn.gates.kinds import Flags, Floats, Ints


def as_array(values: Any) -> NDArray[Any]:
    """An array, also from a PyTorch tensor, which may need gradients or have a float type that NumPy lacks."""
    if hasattr(values, "detach"):
        values = values.detach()
        if values.device.type != "cpu":
            raise ModelError(f"a tensor is on the device {values.device}; pass tensor.cpu()")
        return (values.float() if str(values.dtype) == "torch.bfloat16" else values).numpy()
    return np.asarray(values)


def as_scores(values: Any, what: str) -> Floats:
    array = as_array(values)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must be numbers, not of type {array.dtype}")
    return np.require(array, np.float64, ["C", "W"])


def _is_array(values: Any) -> bool:
    return hasattr(values, "detach") or (isinstance(values, np.ndarray) and (values.dtype != object or values.ndim > 1))


def _listed(values: Any) -> list[Any]:
    values = list(values)
    return values if set(map(type, values)) <= {np.ndarray} else list(map(as_array, values))


class Batch:
    """Instance ``i`` has the tokens ``offsets[i]:offsets[i + 1]`` of ``scores`` and of the per-token ``data``."""

    def __init__(self, label_count: int, scores: Any, mask: Any = None, data: Mapping[str, Any] | None = None) -> None:
        self.mask: Flags | None = None
        if mask is not None or _is_array(scores):
            self._read_padded(label_count, as_array(scores), mask)
        else:
            self._read_listed(label_count, _listed(scores))
        self.offsets: Ints = np.zeros(len(self.lengths) + 1, np.int64)
        np.cumsum(self.lengths, out=self.offsets[1:])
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
        self.scores = as_scores(scores[self.mask], "the scores")

    def _read_listed(self, label_count: int, arrays: list[NDArray[Any]]) -> None:
        shapes = [own.shape for own in arrays]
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
        filled = list(itertools.compress(arrays, lengths))
        try:
            return np.concatenate(filled) if filled else np.zeros(0, bool)
        except ValueError:
            raise ModelError(f"{what} must have one shape per token in every instance") from None

    def codes(self, labels: Any, label_set: LabelSet, what: str) -> Ints:
        """A code per token. Whole numbers are taken as codes, unless the labels are numbers themselves."""
        values = self.packed(labels, what)
        if values.ndim != 1:
            raise ModelError(f"{what} must have one label per token, not shape {values.shape[1:]}")
        if values.dtype.kind not in "iu" or label_set.array.dtype.kind in "if":
            return label_set.codes(values).astype(np.int64)
        for code in values[(values < 0) | (values >= len(label_set))][:1]:
            raise ModelError(f"{what} has the code {code}, but the codes are 0 to {len(label_set) - 1}")
        return values.astype(np.int64)

    def tokens(self, instance: int) -> slice:
        return slice(self.offsets[instance], self.offsets[instance + 1])

    def data_of(self, instance: int) -> dict[str, Any]:
        tokens = self.tokens(instance)
        return {name: values[instance if name in self.scalars else tokens] for name, values in self.data.items()}
