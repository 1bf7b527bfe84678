"""What a model states, as plain data: variables, rules and a score."""

import difflib
import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Labels
from softcfn.expressions.data import subscript, whole_numbers
from softcfn.gates.kinds import Flags, Floats
from softcfn.gates.tape import Tape

RuleKind = Literal["hard", "soft", "prefix", "cases", "penalty", "repair"]


class Variable(NamedTuple):
    """A declared array. Its cells are the tape's variables ``first``, ``first + 1``, ... in row-major order."""

    name: str
    array: Expr
    first: int

    @property
    def cells(self) -> slice:
        return slice(self.first, self.first + self.array.size)


class Rule(NamedTuple):
    """An array of terms ``penalty * d``. An element whose penalty is infinite is hard.

    A "repair" rule is one that softcfn adds itself: it holds for the repaired copy behind a Hamming measure.
    """

    kind: RuleKind
    name: str
    holds: Expr | None  # None for ``penalize``
    measure: Any  # None for 0-1; "amount", "hamming", "learn"; or an expression
    distance: Expr | None  # d; None where it follows from ``holds``: 0-1, "amount", and any measure of a hard rule
    penalty: float | Floats  # one number, or an array of the rule's shape
    priority: int = 0
    origin: tuple[int, ...] = ()  # what precedes an element's index in reports: the prefix's end, or the case

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.distance if self.holds is None else self.holds).shape  # type: ignore[union-attr]

    def weighted(self, weight: float) -> "Rule":
        """The rule with its soft elements' penalties multiplied."""
        if self.kind == "repair" and weight < 0:
            raise ModelError(
                f"the rule {self.name!r} has no closed form for its Hamming measure, so its weight cannot be negative"
            )
        declared = self.penalty
        if weight == math.inf and np.any(declared < 0):
            raise ModelError(f"the rule {self.name!r} is a reward, so its weight cannot be infinite")
        if isinstance(declared, float):
            return self._replace(penalty=float(declared * weight)) if 0 != declared < math.inf else self
        soft = (declared < math.inf) & (declared != 0)
        return self._replace(penalty=np.multiply(declared, weight, out=declared.copy(), where=soft))


class Problem:
    """The content of a model, which compilers and engines read."""

    def __init__(self) -> None:
        self.tape = Tape()
        self.variables: dict[str, Variable] = {}
        self.rules: list[Rule] = []
        self.score: Expr | None = None
        self.maximizing = False
        self.flattened: dict[Any, Any] = {}  # see terms.term_wires; copies share it

    def copy(self) -> Self:
        """A model with the same variables, to which rules can be added without changing this one."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), variables=dict(self.variables), rules=list(self.rules))
        return other

    def with_learned_guides(self) -> "Problem":
        """The problem with ``measure="learn"`` on its hard rules resolved. Learning lies above: see ``Model``."""
        return self

    def declared(self) -> Flags:
        """Which of the tape's variables the user declared. The others are repaired copies."""
        mask = np.zeros(self.tape.variable_count, bool)
        for variable in self.variables.values():
            mask[variable.cells] = True
        return mask

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            close = difflib.get_close_matches(str(name), list(self.variables), 1)
            hint = f"did you mean {close[0]!r}?" if close else f"the variables are {list(self.variables)[:20]}"
            raise UnknownNameError(f"no variable is named {name!r}; {hint}")
        return self.variables[name]

    def cell_names(self) -> list[str]:
        """A name such as ``tag[3]`` for each of the tape's variables."""
        names = [f"copy{index}" for index in range(self.tape.variable_count)]
        for variable in self.variables.values():
            names[variable.cells] = [variable.name + subscript(index) for index in np.ndindex(variable.array.shape)]
        return names

    def encode(self, assignment: Mapping[Any, Any]) -> Floats:
        """Values given by variable name, or by variable, as one code per tape variable; NaN where none is given."""
        if not isinstance(assignment, Mapping):
            raise TypeError(f"an assignment maps variable names to values, as in {{'tag': values}}, not {assignment!r}")
        tape = self.tape
        codes = np.full(tape.variable_count, np.nan)
        for key, values in assignment.items():
            array, name = (key, "an array") if isinstance(key, Expr) else (self.variable(key).array, repr(key))
            cells = tape.variable_indices(array.wires) if array.tape is tape else None
            if cells is None:
                raise ModelError("only this model's own variables can be given values")
            try:
                own = array.label_set.codes(values) if isinstance(array, Labels) else whole_numbers(values, "a value")
            except (ModelError, TypeError) as error:
                raise ModelError(f"in the values of {name}: {error}") from None
            if own.shape != array.shape and (own.size or array.size):
                raise ModelError(f"the values of {name} have shape {own.shape}, but it has shape {array.shape}")
            own, cells = own.ravel(), cells.ravel()
            for place in np.flatnonzero((own < tape.lower[cells]) | (own > tape.upper[cells]))[:1]:
                cell = cells[place]
                domain = f"{tape.lower[cell]} to {tape.upper[cell]}"
                raise ModelError(f"{self.cell_names()[cell]} is given {own[place]}, outside its domain {domain}")
            codes[cells] = own
        return codes


class UnknownNameError(ModelError, KeyError):
    """No variable has this name."""

    __str__ = ValueError.__str__
