"""What a model states, as plain data: variables, rules and a score."""

import math
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, NoReturn, Self

import numpy as np

from softcfn._support.errors import ModelError, did_you_mean
from softcfn.expressions import Expr, Labels
from softcfn.expressions.data import subscript, whole_numbers
from softcfn.gates.kinds import Flags, Floats
from softcfn.gates.tape import Tape

RuleKind = Literal["hard", "soft", "prefix", "cases", "penalty", "repair"]


class Variable:
    """A declared array. Its cells are the tape's variables ``first``, ``first + 1``, ... in row-major order."""

    __slots__ = ("array", "first", "name")

    def __init__(self, name: str, array: Expr, first: int) -> None:
        self.name, self.array, self.first = name, array, first

    def __repr__(self) -> str:
        return f"Variable({self.name!r}, {self.array!r})"

    def __getitem__(self, index: Any) -> NoReturn:
        raise TypeError(f"m.variables[{self.name!r}] only describes the variable; for its array write m[{self.name!r}]")

    def __eq__(self, other: Any) -> bool:
        """Comparing it with a value raises, as the answer False would pass for a rule."""
        return self is other if isinstance(other, Variable) else self[other]

    __hash__ = object.__hash__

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

    @property
    def is_learned(self) -> bool:
        """Whether its measure is "learn"."""
        return isinstance(self.measure, str) and self.measure == "learn"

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
        self.dropped_count = 0  # rules left out of a copy, whose default names are not given again
        self.score: Expr | None = None
        self.maximizing = False
        self.flattened: dict[Any, Any] = {}  # see terms.term_wires; copies share it
        self.declarations: list[Variable] = []  # copies share it, and the tape: all that any of them has declared
        self._foreign_gates: Any = None

    def copy(self) -> Self:
        """A model with the same variables, to which rules can be added without changing this one."""
        other = object.__new__(type(self))
        vars(other).update(vars(self), variables=dict(self.variables), rules=list(self.rules), _foreign_gates=None)
        return other

    __copy__ = copy

    def __getitem__(self, name: str) -> Any:
        """The variable array of this name."""
        return self.variable(name).array

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    __iter__ = None  # or Python would iterate by m[0], m[1], ...

    def check_owns(self, expression: Expr) -> None:
        """Raise if an expression on this tape uses a variable that only another copy of the model has."""
        if len(self.declarations) <= len(self.variables) or expression.tape is not self.tape:
            return
        if self._foreign_gates is None:
            from softcfn.model.ownership import ForeignGates  # it loads Numba

            self._foreign_gates = ForeignGates()
        gates = self._foreign_gates
        unseen = self.declarations[gates.declarations_seen :]
        foreign = [variable.array.wires for variable in unseen if self.variables.get(variable.name) is not variable]
        is_foreign = gates.reach(self.tape, foreign, expression.wires)
        gates.declarations_seen += len(unseen)
        if is_foreign:
            raise ModelError(
                "this uses a variable that was declared in another copy of the model; declare it before copying"
            )

    def with_learned_guides(self) -> "Problem":
        """The problem with ``measure="learn"`` on its hard rules resolved. Learning lies above: see ``Model``."""
        return self

    def declared(self) -> Flags:
        """Which of the tape's variables the user declared. The others are repaired copies, or of another copy."""
        mask = np.zeros(self.tape.variable_count, bool)
        for variable in self.variables.values():
            mask[variable.cells] = True
        return mask

    def variable(self, name: str) -> Variable:
        """The record of the variable with that name. ``m[name]`` gives its array."""
        if name not in self.variables:
            hint = did_you_mean(name, self.variables) or f"the variables are {list(self.variables)[:20]}"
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
            self.check_owns(array)
            try:
                if isinstance(array, Labels):
                    given = array.label_set.assigned_codes(values, "the array")
                else:
                    given = whole_numbers(values, "a value")
            except (ModelError, TypeError) as error:
                raise ModelError(f"in the values of {name}: {error}") from None
            if given.shape != array.shape and (given.size or array.size):
                raise ModelError(f"the values of {name} have shape {given.shape}, but it has shape {array.shape}")
            given, cells = given.ravel(), cells.ravel()
            outside = np.flatnonzero((given < tape.lower[cells]) | (given > tape.upper[cells]))
            if len(outside):
                cell, value = cells[outside[0]], given[outside[0]]
                domain = f"{tape.lower[cell]} to {tape.upper[cell]}"
                raise ModelError(f"{self.cell_names()[cell]} is given {value}, outside its domain {domain}")
            codes[cells] = given
        return codes


class UnknownNameError(ModelError, KeyError):
    """No variable or rule has this name."""

    __str__ = ValueError.__str__
