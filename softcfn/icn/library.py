"""Sets of operations: the paper's, the full one, and a user's own."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

from softcfn._support.errors import ModelError
from softcfn.icn import (
    aggregations,
    bounded_sums,
    paper_operations,
    position_data,
    resources,
    row_measures,
    structures,
    transformations,
)
from softcfn.icn.operation import Layer, Operation, Step

_MOST_PAIRED = 40  # values of a domain, for the operations that go through every pair of them


@dataclass(frozen=True)
class Operations:
    """What a search may use. With ``paper_loss`` it minimises the paper's loss and ignores faithfulness."""

    members: tuple[Operation, ...]
    paper_loss: bool = False

    @staticmethod
    def of(operations: "str | Operations") -> "Operations":
        """Read ``"all"``, ``"paper"`` or a set of operations."""
        if isinstance(operations, Operations):
            return operations
        if operations not in ("all", "paper"):
            raise ModelError(f"operations must be 'all', 'paper' or an Operations object; got {operations!r}")
        return ALL if operations == "all" else PAPER

    def __iter__(self) -> Iterator[Operation]:
        return iter(self.members)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(operation.name for operation in self)

    @cached_property
    def grading(self) -> dict[str, list[Operation]]:
        """By the name of an aggregation, the operations that grade a bound on it."""
        return {name: [op for op in self if name in op.grades] for operation in self for name in operation.grades}

    def __getitem__(self, name: str) -> Operation:
        for operation in self:
            if operation.name == name:
                return operation
        raise ModelError(
            f"unknown operation {name!r}; pass one of your own through operations=. "
            f"Known: {', '.join(operation.name for operation in self)}"
        )

    def __str__(self) -> str:
        return "\n".join(f"{op.layer:15}{op.name:23}{op.text}" for op in sorted(self, key=lambda op: op.layer[1]))

    def adding(self, *operations: Operation) -> "Operations":
        """This set with more operations."""
        grown = self
        for operation in operations:
            if not isinstance(operation, Operation):
                raise ModelError(f"declare {operation!r} with @transformation(), @aggregation() or @comparison()")
            if operation.name in grown or (operation.name in ALL and ALL[operation.name] is not operation):
                raise ModelError(f"there is already an operation named {operation.name!r}")
            grown = replace(grown, members=(*grown.members, operation))
        return grown

    def without(self, *names: str) -> "Operations":
        """This set with fewer operations."""
        dropped = [self[name] for name in names]
        return replace(self, members=tuple(operation for operation in self if operation not in dropped))

    def for_domain(self, size: int) -> "Operations":
        """This set without the operations that are too slow on a domain of this size."""
        return self.without(*(op.name for op in self if op.pairs_values and size > _MOST_PAIRED))

    def step(self, spec: Any, layer: Layer) -> Step:
        """Read a name, an operation, or a sequence of either and its arguments."""
        if not isinstance(spec, Step):
            head, *arguments = spec if isinstance(spec, list | tuple) and spec else [spec]
            spec = (head if isinstance(head, Operation) else self[head])(*arguments)
        if spec.operation.layer != layer:
            raise ModelError(
                f"operation {spec.operation.name!r} belongs to the {spec.operation.layer} layer, not {layer}"
            )
        return spec


def _declared_in(*modules: ModuleType) -> tuple[Operation, ...]:
    return tuple(value for module in modules for value in vars(module).values() if isinstance(value, Operation))


PAPER = Operations(_declared_in(paper_operations), paper_loss=True)
ALL = Operations(
    _declared_in(paper_operations, transformations, structures, aggregations, row_measures)
    + _declared_in(position_data, resources, bounded_sums)
)
