"""The network: transformations, combination, aggregation and comparison make a term; terms may be joined."""

import math
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.icn.arguments import PerValue
from softcfn.icn.library import PAPER, Operations
from softcfn.icn.operation import Array, Step
from softcfn.icn.primitives import level_rows
from softcfn.icn.setting import Setting

COMBINATIONS = {"add": operator.add, "multiply": operator.mul}
JOINS: dict[str, Callable[[Array, Array], Array]] = {"add": operator.add, "max": np.maximum}
MAX_PARTS = 64
_SAFE_VALUE = 2**31  # no built-in operation takes values up to this past 64 bits
_CELLS_AT_ONCE = 2_000_000
_UNIT_TEXTS = (
    *((" in steps of 1", ""), (" in steps of infinity", " > 0"), ("weight(1) * ", "")),
    *(
        (" + 0, demand", ", demand"),
        (", on machine 0", ""),
        (", demand 1,", ","),
        (", less 0", ""),
        ("load(1)", "count"),
    ),
)


def _magnitude(array: Array) -> int:
    return max(-int(array.min()), int(array.max()), 1)


@dataclass(frozen=True)
class Term:
    """One pass through the paper's four layers. An aggregation of the whole row takes no transformation."""

    transformations: tuple[Step, ...]
    combination: str
    aggregation: Step
    comparison: Step

    @classmethod
    def read(cls, parts: dict[str, Any], operations: Operations) -> "Term":
        """Check and build a term from the names of its parts."""
        specs, combination = parts["transformations"], parts["combination"]
        specs = specs if isinstance(specs, list) else [specs]
        if len(specs) > MAX_PARTS:
            raise ModelError(f"a term has at most {MAX_PARTS} transformations; got {len(specs)}")
        if combination not in tuple(COMBINATIONS):
            raise ModelError(f"combination must be 'add' or 'multiply'; got {combination!r}")
        aggregation = operations.step(parts["aggregation"], "aggregation")
        if aggregation.operation.whole_row == bool(specs):
            needs = "no transformation" if specs else "at least one transformation"
            raise ModelError(f"aggregation {aggregation.operation.name!r} takes {needs}")
        steps = tuple(operations.step(spec, "transformation") for spec in specs)
        return cls(steps, combination, aggregation, operations.step(parts["comparison"], "comparison"))

    def to_dict(self) -> dict[str, Any]:
        def listed(step: Step) -> list[Any]:
            return [step.operation.name, *step.arguments]

        return {
            "transformations": [listed(step) for step in self.transformations],
            "combination": self.combination,
            "aggregation": listed(self.aggregation),
            "comparison": listed(self.comparison),
        }

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.transformations, self.aggregation, self.comparison)

    def __call__(self, x: Array, setting: Setting) -> Array:
        return self.comparison(self._aggregate(x, setting), setting) * 1

    def _aggregate(self, x: Array, setting: Setting) -> Array:
        if not self.transformations:
            return self.aggregation(x, setting) * 1
        first, *others = self.transformations
        if not others and (shortcut := first.operation.shortcuts.get(self.aggregation.operation.name)):
            return shortcut(x, setting)
        if self.aggregation.operation.uses_reach:
            reach = self._combined(level_rows(setting), setting)
            setting = replace(setting, reach=reach.astype(np.int64) if _magnitude(reach) < 2**62 else reach)
        return self.aggregation(self._combined(x, setting), setting) * 1

    def _combined(self, x: Array, setting: Setting) -> Array:
        vectors = [step(x, setting) * 1 for step in self.transformations]
        multiplies = len(vectors) > 1 and self.combination == "multiply"
        if multiplies and isinstance(x, np.ndarray) and math.prod(map(_magnitude, vectors)) * setting.n >= 2**61:
            vectors = [vector.astype(object) for vector in vectors]
        return reduce(COMBINATIONS[self.combination], vectors)

    def formula(self, labels: Sequence[Hashable] | None = None) -> str:
        sign = " + " if self.combination == "add" else " * "
        combined = sign.join(step.text("x", labels) for step in self.transformations)
        text = self.comparison.text(self.aggregation.text(combined, labels), labels)
        return reduce(lambda shown, pair: shown.replace(*pair), _UNIT_TEXTS, text)


@dataclass(frozen=True)
class Network:
    """The sum or the largest of one or more terms. The paper's networks have one."""

    terms: tuple[Term, ...]
    join: str = "add"

    @classmethod
    def from_genome(cls, bits: Sequence[int] | str) -> "Network":
        """Decode the paper's 29 bits: T0 to T17, multiply, sum, then C0 to C8."""
        genome = [{"0": 0, "1": 1}.get(bit, bit) if isinstance(bit, str) else int(bit) for bit in bits]
        if len(genome) != 29 or set(genome) - {0, 1} or 1 not in genome[:18] or genome[20:].count(1) != 1:
            raise ModelError("a genome is 29 bits, with at least one of the first 18 set and exactly one of the last 9")
        steps = tuple(PAPER[f"T{i}"]() for i in range(18) if genome[i])
        aggregation, comparison = PAPER["sum" if genome[19] else "count"], PAPER[f"C{genome[20:].index(1)}"]
        return cls((Term(steps, "multiply" if genome[18] else "add", aggregation(), comparison()),))

    @property
    def genome(self) -> tuple[int, ...] | None:
        """The paper's 29 bits, or None for a network outside its space."""
        term, names = self.terms[0], [step.operation.name for step in self.steps()]
        if len(self.terms) > 1 or len(set(names)) < len(names) or not all(name in PAPER for name in names):
            return None
        chosen = [f"T{i}" in names for i in range(18)] + [term.combination == "multiply", "sum" in names]
        return tuple(map(int, chosen + [f"C{i}" in names for i in range(9)]))

    def steps(self) -> Iterator[Step]:
        return (step for term in self.terms for step in term.steps)

    @property
    def parts(self) -> set[str]:
        """The parts of the data that it refers to."""
        return {name for step in self.steps() for name in step.parts}

    @property
    def effort(self) -> float:
        return sum(step.effort for step in self.steps())

    def require_entries(self, setting: Setting, low: int, high: int) -> None:
        """Every array with an entry per value must have one for the values from ``low`` to ``high``."""
        for kind, argument in (pair for step in self.steps() for pair in step.typed()):
            if isinstance(kind, PerValue) and isinstance(argument, tuple):
                entries, first = kind.resolve(argument, setting)
                if low < first or high >= first + len(entries):
                    raise ModelError(
                        f"{argument[0]} has entries for the values {first} to {first + len(entries) - 1}, "
                        f"but needs one for each from {low} to {high}"
                    )

    def __call__(self, x: Array, setting: Setting) -> Array:
        return reduce(JOINS[self.join], (term(x, setting) for term in self.terms))

    def on_rows(self, rows: Array, setting: Setting) -> Array:
        """The outputs for a 2-D NumPy array, in bounded memory. Python integers take over past 64 bits."""
        if not len(rows):
            return np.zeros(0, dtype=np.int64)
        named = [abs(setting.resolve(a)) for step in self.steps() for a in step.arguments if type(a) is int]
        ends = [abs(setting.low), abs(setting.high)] if setting.domain else []
        data = max((int(np.abs(entries).max(initial=1)) for entries in setting.data.values()), default=1)
        if max(_magnitude(rows), abs(setting.parameter or 0), *named, *ends) * data > _SAFE_VALUE:
            rows = rows.astype(object)
        values = setting.d if setting.domain else 0
        paired = any(step.operation.pairs_values for step in self.steps())
        width = max(setting.n, values if paired else min(values, 4 * setting.n))
        size = max(1, _CELLS_AT_ONCE // width**2)
        costs = np.concatenate([self(rows[start : start + size], setting) for start in range(0, len(rows), size)])
        return costs.astype(np.int64) if _magnitude(costs) < 2**63 else costs

    def formula(self, labels: Sequence[Hashable] | None = None) -> str:
        texts = [term.formula(labels) for term in self.terms]
        if len(texts) == 1:
            return texts[0]
        texts = [
            f"({text})" if text.endswith(" > 0") or " in steps of " in text or " where " in text else text
            for text in texts
        ]
        return " + ".join(texts) if self.join == "add" else f"max({', '.join(texts)})"
