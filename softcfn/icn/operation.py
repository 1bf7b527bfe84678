"""An operation of the network, and a step: an operation with its arguments."""

import importlib
import itertools
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

from softcfn._support.budget import checkpoint
from softcfn._support.errors import ModelError
from softcfn.icn.arguments import Kind, Vocabulary, Word
from softcfn.icn.setting import Setting

Array: TypeAlias = Any  # a NumPy array or an expression array
Layer = Literal["transformation", "aggregation", "comparison"]

_ORDERED_WORDS = frozenset({"<", "<=", ">", ">=", "max(x)", "min(x)", "i", "i+1"})


@dataclass(frozen=True, eq=False)
class Operation:
    """One neuron. ``function(array, setting, *arguments)`` is plain NumPy over the last axis, and never branches
    on the array's values, so that it runs on expression arrays too."""

    name: str
    layer: Layer
    function: Callable[..., Array] = field(repr=False)
    text: str  # how it prints: {0}, {1}, ... are its arguments, and {v} its input
    kinds: tuple[Kind, ...] = field(default=(), repr=False)
    uses_parameter: bool = False
    ordered: bool = True  # whether it depends on the order of values, which bars it for labels
    effort: float = 1  # how dear it is in a solver, from 0 to about 5; breaks ties between equal functions
    whole_row: bool = False  # an aggregation of the values themselves, with no transformation before it
    pairs_values: bool = False  # whether its work grows as the square of the domain's size
    needs_data: bool = False  # whether it is tried only where the parameter is data
    is_cost: bool = False  # an aggregation that is of use only if it is zero on the solutions
    grades: tuple[str, ...] = ()  # the kinds of bound that it grades; see bounded_sums.py
    uses_reach: bool = False  # whether it reads ``Setting.reach``
    # Equal, cheaper forms of "this transformation alone, then the named aggregation".
    shortcuts: Mapping[str, Callable[..., Array]] = field(default_factory=dict, repr=False)
    # Reads the arguments to try off (solutions, setting), in place of the kinds' own lists.
    fit: Callable[[Array, Setting], Iterable[tuple[Any, ...]]] | None = field(default=None, repr=False)

    def __call__(self, *arguments: Any) -> "Step":
        arguments = tuple(map(_frozen, arguments))
        if len(arguments) != len(self.kinds):
            raise ModelError(f"operation {self.name!r} takes {len(self.kinds)} arguments; got {len(arguments)}")
        for kind, argument in zip(self.kinds, arguments, strict=True):
            if not kind.accepts(argument):
                raise ModelError(f"an argument of operation {self.name!r} must be {kind.wanted}; got {argument!r}")
        return Step(self, arguments)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle by reference, as functions do: the decorator gave the function's name to this object."""
        place = self.function.__module__, self.function.__name__
        if getattr(sys.modules.get(place[0]), place[1], None) is self:
            return _declared, place
        return super().__reduce_ex__(protocol)

    def steps(self, names: Vocabulary, solutions: Array, setting: Setting) -> Iterator["Step"]:
        """The steps to try. None gives two roles to one part of the data."""
        if (self.grades and not self.whole_row) or (self.needs_data and not setting.data):
            return
        lists = [dict.fromkeys(kind.options(names)) for kind in self.kinds]
        for arguments in self.fit(solutions, setting) if self.fit else itertools.product(*lists):
            step = Step(self, arguments)
            if len(set(step.parts)) == len(step.parts):
                yield step


def _declared(module: str, name: str) -> Operation:
    return getattr(importlib.import_module(module), name)


def _frozen(argument: Any, depth: int = 2) -> Any:
    nested = depth and isinstance(argument, list | tuple)
    return tuple(_frozen(part, depth - 1) for part in argument) if nested else argument


@dataclass(frozen=True)
class Step:
    operation: Operation
    arguments: tuple[Any, ...] = ()

    def __call__(self, array: Array, setting: Setting) -> Array:
        checkpoint()  # every search spends its time in steps
        return self.operation.function(array, setting, *(kind.resolve(a, setting) for kind, a in self.typed()))

    def typed(self) -> Iterator[tuple[Kind, Any]]:
        return zip(self.operation.kinds, self.arguments, strict=True)

    @property
    def uses_parameter(self) -> bool:
        return self.operation.uses_parameter or any(kind.uses_parameter(a) for kind, a in self.typed())

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """The parts of the data that it refers to."""
        return tuple(name for kind, a in self.typed() if (name := kind.part(a)))

    @property
    def ordered(self) -> bool:
        return self.operation.ordered or not _ORDERED_WORDS.isdisjoint(self.arguments)

    @property
    def names_values(self) -> bool:
        return any(kind.is_value for kind in self.operation.kinds)

    @cached_property
    def effort(self) -> float:
        """The operation's effort, and a little for each argument, most for one that is tied to the training space."""
        numbers = [a for kind, a in self.typed() if not isinstance(kind, Word)]
        numbers = [a for a in numbers if not (isinstance(a, tuple) and self.parts)]  # an array per value
        tied = sum(1.5 * (a[-1].isdigit() and "//" not in a) if isinstance(a, str) else a != 0 for a in numbers)
        return self.operation.effort + 0.1 * len(self.arguments) + 0.3 * tied

    def text(self, operand: str = "x", labels: Sequence[Hashable] | None = None) -> str:
        return self.operation.text.format(*(kind.show(a, labels) for kind, a in self.typed()), v=operand)


def _decorator(layer: Layer, name: str | None, text: str | None, kinds: tuple[Kind, ...], **options: Any) -> Any:
    def declare(function: Callable[..., Array]) -> Operation:
        called = name or function.__name__
        operands = ", ".join(["{v}", *(f"{{{place}}}" for place in range(len(kinds)))])
        default = called.replace("{", "{{").replace("}", "}}") + f"({operands})"
        return Operation(called, layer, function, text or default, kinds, **options)

    return declare


Declare = Callable[[Callable[..., Array]], Operation]


def transformation(text: str | None = None, *kinds: Kind, name: str | None = None, **options: Any) -> Declare:
    """Declare ``function(x, setting, *arguments)``, which gives one integer per position."""
    return _decorator("transformation", name, text, kinds, **options)


def aggregation(text: str | None = None, *kinds: Kind, name: str | None = None, **options: Any) -> Declare:
    """Declare ``function(y, setting, *arguments)``, which reduces the last axis to one integer."""
    return _decorator("aggregation", name, text, kinds, **{"ordered": options.get("whole_row", False), **options})


def of_data(layer: Layer, text: str, *kinds: Kind, **options: Any) -> Declare:
    """Declare a transformation or an aggregation that is tried only where the parameter is data."""
    return (transformation if layer == "transformation" else aggregation)(text, *kinds, needs_data=True, **options)


def comparison(text: str | None = None, *kinds: Kind, name: str | None = None, **options: Any) -> Declare:
    """Declare ``function(v, setting, *arguments)``, which turns that integer into a cost."""
    return _decorator("comparison", name, text, kinds, **{"ordered": False, **options})
