"""The rows that a search looks at, the steps that it may try, and their outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn.icn.arguments import Vocabulary
from softcfn.icn.data import first_value, holds_labels, parts_of
from softcfn.icn.library import ALL, Operations
from softcfn.icn.operation import Layer, Step
from softcfn.icn.setting import Setting
from softcfn.icn.spaces import Space

_MAX_CONSTANTS = 6
_SCREENING_WITH_DATA = 4
_MAX_CUBIC = 16  # variables, for the transformations whose work grows as the cube of that


def notable_values(space: Space) -> list[int]:
    """The values that a function may name: all of a small domain, else those that solutions treat most unusually."""
    codes = space.instance.domain.codes
    if len(codes) <= _MAX_CONSTANTS:
        return list(codes)
    used, counts = np.unique(space.rows[space.costs == 0], return_counts=True)
    unused = np.setdiff1d(space.rows, used)
    odd = used[np.argsort(-np.abs(counts - np.median(counts)), kind="stable")]
    ends = used[[0, -1]].tolist() if space.instance.domain.labels is None else []
    return list(dict.fromkeys([*ends, *unused[:1].tolist(), *odd.tolist()]))[:_MAX_CONSTANTS]


def vocabulary(spaces: Sequence[Space]) -> Vocabulary:
    """What a function may name, given the training space and any others.

    An array can play the roles that its length fits in every space.
    """
    training = spaces[0]
    instance, instances = training.instance, [space.instance for space in spaces]
    labelled, parts = instance.domain.labels is not None, parts_of(instance.parameter)
    data = {
        name: part for name, part in instance.setting.data.items() if all(name in i.setting.data for i in instances)
    }
    numeric = [name for name in data if not holds_labels(parts[name])]
    values = [name for name in data if (name in numeric) != labelled]
    arrays = [name for name in data if np.ndim(data[name])]
    spare = {name: {i.n - len(i.setting.data[name]) for i in instances} for name in arrays}
    firsts = {name: {first_value(i.setting.data[name], i.domain) for i in instances} for name in arrays}
    is_value = instance.setting.parameter is not None and instance.domain.is_label(instance.parameter) == labelled
    return Vocabulary(
        instance.n,
        values=[*["p"] * is_value, *(name for name in values if name not in arrays), *notable_values(training)],
        numbers=[name for name in numeric if name not in arrays],
        per_position=[name for name in numeric if spare.get(name) == {0}],
        own_values=[name for name in values if spare.get(name) == {0}],
        per_gap=[name for name in numeric if spare.get(name) in ({0}, {1})],
        per_value=[
            (name, first) for name in arrays for first in firsts[name] if first is not None and len(firsts[name]) == 1
        ],
        sets=[name for name in values if name in arrays],
    )


def usable_steps(operations: Operations, layer: Layer, training: Space, names: Vocabulary | None = None) -> list[Step]:
    """The steps of one layer that make sense for the training space's domain and parameter."""
    instance, names = training.instance, names or vocabulary([training])
    setting, labelled = instance.setting, instance.domain.labels is not None
    is_number = setting.parameter is not None and not instance.domain.is_label(instance.parameter)

    def fits(step: Step) -> bool:
        as_number = any(kind.uses_parameter(a) and not kind.is_value for kind, a in step.typed())
        given = is_number if step.operation.name in ALL else setting.parameter is not None
        lacks_parameter = (as_number and not is_number) or (step.operation.uses_parameter and not given)
        too_dear = step.operation.effort >= 5 and layer == "transformation" and instance.n > _MAX_CUBIC
        return not lacks_parameter and not too_dear and not (labelled and step.ordered)

    solutions = training.rows[training.costs == 0]
    members = [operation for operation in operations if operation.layer == layer]
    return [step for operation in members for step in operation.steps(names, solutions, setting) if fits(step)]


def outputs_of(step: Step, array: NDArray[Any], setting: Setting) -> NDArray[Any]:
    """Apply a step. One of a user's own is checked for the shape and type of its result."""
    operation = step.operation
    if operation.name in ALL:
        return step(array, setting)
    result = np.asarray(step(array, setting))
    shape = array.shape[:-1] if operation.layer == "aggregation" else array.shape
    if result.shape != shape or result.dtype.kind not in "biu":
        raise ModelError(
            f"{operation.layer} {operation.name!r} must turn an array of shape {array.shape} into integers of shape "
            f"{shape}, working along the last axis; got {result.dtype} of shape {result.shape}"
        )
    return result


def fingerprints(outputs: NDArray[Any]) -> NDArray[np.int64]:
    """A 64-bit hash of each row of integers, by which equal outputs are found."""
    odd = np.random.default_rng(0).integers(-(2**62), 2**62, outputs.shape[1]) * 2 + 1
    return np.einsum("ij,j->i", outputs, odd)


def first_of_each(keys: NDArray[Any], efforts: Any) -> NDArray[np.intp]:
    """For each distinct key, the index with the least effort; in order of effort."""
    order = np.argsort(efforts, kind="stable")
    return order[np.sort(np.unique(keys[order], return_index=True)[1])]


@dataclass(frozen=True)
class SpaceRows:
    """Some rows of one space, solutions first, and their columns among the rows of all spaces."""

    rows: NDArray[Any]
    costs: NDArray[np.int64]
    solved: int
    setting: Setting
    columns: slice


class Evidence:
    """Rows of the training space, then of the others, with every distinct transformation of them."""

    def __init__(self, spaces: Sequence[Space], steps: Sequence[Step]) -> None:
        self.exact = any(space.exact for space in spaces)
        self.has_data = bool(spaces[0].instance.setting.data)
        # A term must be of use in one of so many first spaces. One set of data may leave a part of a rule idle.
        self.screening = min(len(spaces), _SCREENING_WITH_DATA) if self.has_data else 1
        self.blocks: list[SpaceRows] = []
        end = 0
        for space in spaces:
            space = space.select(np.argsort(space.costs > 0, kind="stable"))
            rows, solved = np.asfortranarray(space.rows), int((space.costs == 0).sum())
            self.blocks.append(
                SpaceRows(rows, space.costs, solved, space.instance.setting, slice(end, end + len(space)))
            )
            end += len(space)
        self.costs = np.concatenate([block.costs for block in self.blocks]).astype(np.float32)
        shares = [space.weight / len(space) for space in spaces]
        self.certain = np.concatenate(
            [space.exact | (b.costs <= 1) | (not self.exact) for space, b in zip(spaces, self.blocks, strict=True)]
        )
        weights = np.repeat(shares, [len(space) for space in spaces])
        self.weights = (weights / weights.sum()).astype(np.float32)

        # Held as (position, step, row), since NumPy reduces a short axis fastest when it is outermost.
        tensors = [np.zeros((block.setting.n, len(steps), len(block.rows)), dtype=np.int64) for block in self.blocks]
        for block, tensor in tracked(list(zip(self.blocks, tensors, strict=True)), "transforming"):
            for index, step in enumerate(steps):
                tensor[:, index] = outputs_of(step, block.rows, block.setting).T
        keys = np.stack([fingerprints(plane) for tensor in tensors for plane in tensor], axis=1)
        kept = first_of_each(fingerprints(keys), [step.effort for step in steps])
        self.steps = [steps[index] for index in kept]
        largest = max(int(np.abs(tensor).max(initial=0)) * len(tensor) for tensor in tensors)
        self.dtype = np.int32 if largest < 2**15 else np.int64
        self.tensors = [np.take(tensor, kept, axis=1).astype(self.dtype) for tensor in tensors]
