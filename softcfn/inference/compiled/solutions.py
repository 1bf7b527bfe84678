"""What a compiled model returns."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import EngineError
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Outcome, Status
from softcfn.engines.exact.attempt import route_of
from softcfn.engines.exact.batch import Answers
from softcfn.engines.exact.layout import SOLVED
from softcfn.expressions import Labels
from softcfn.expressions.data import DTYPES
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.compiled.structure import OBJECTIVE
from softcfn.inference.solution import Solution
from softcfn.model.problem import Variable


def _decoded(variable: Variable, assignments: Ints) -> Any:
    """A variable's values in one assignment, or in each row."""
    array, first = variable.array, variable.first
    shape = assignments.shape[:-1] + array.wires.shape
    codes = assignments[..., first : first + array.wires.size].reshape(shape)
    return array.label_set.array[codes] if isinstance(array, Labels) else codes.astype(DTYPES[array.kind])[()]


class CompiledSolution(Solution):
    """A solution from a template. The instance's own network is compiled only when a question needs it."""

    def __init__(
        self,
        instance: tuple[Any, Floats, Ints, int],
        template: Any,
        assignment: Ints | None,
        cost: float,
        has_searched: bool,
        seconds: float,
    ) -> None:
        """The ``instance`` is given by its ``Trace``, a copy of some instances' data, their starts, and its place."""
        trace, self.feasible = instance[0], assignment is not None
        self._instance, self._variables, self.interrupted = instance, trace.model.variables, False
        self.assignment, self.seconds = assignment, seconds
        self.objective = trace.sign * cost + 0.0 if self.feasible else None
        self.status = Status.OPTIMAL if self.feasible else Status.INFEASIBLE
        self.route = getattr(template, "route_of", route_of)(has_searched)

    def __getattr__(self, name: str) -> Any:
        if name not in ("network", "outcome", "gate_values", "costs", "_sign") or "network" in vars(self):
            raise AttributeError(f"a Solution has no attribute {name!r}")
        trace, data, starts, place = self._instance
        network = compile_network(trace.instantiated(data, starts[place]))
        bound = np.inf if self.objective is None else -self.objective if network.problem.maximizing else self.objective
        Solution.__init__(self, network, Outcome(self.status, self.assignment, (bound,), self.route), self.seconds)
        if self.assignment is not None and not self.feasible:
            raise EngineError(f"{self.route} gave an assignment that breaks a hard rule")
        return getattr(self, name)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is not str or key not in self._variables or self.assignment is None:
            return super().__getitem__(key)
        return _decoded(self._variables[key], self.assignment)

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables if self.feasible else ())

    def __len__(self) -> int:
        return len(self._variables) if self.feasible else 0

    def __reduce__(self) -> Any:
        return Solution, (self.network, self.outcome, self.seconds)


class Solved(NamedTuple):
    """Instances of one trace, and what their template has answered."""

    first_turn: int  # how many instances of the batch are in the parts before this one
    places: slice  # in ``starts`` and ``answers``
    trace: Any  # a ``Trace``; like the template, it may be None if no instance has an answer
    template: Any
    data: Floats
    starts: Ints
    answers: Answers

    def solution(self, turn: int, seconds: float) -> Solution:
        first_turn, places, trace, template, data, starts, (statuses, searched, offsets, codes, totals) = self
        place = places.start + turn - first_turn
        assignment = codes[offsets[place] : offsets[place + 1]] if statuses[place] == SOLVED else None
        cost = totals.item(place, OBJECTIVE)
        return CompiledSolution((trace, data, starts, place), template, assignment, cost, searched[place], seconds)

    def values(self, name: str) -> list[Any]:
        """A variable's values in each instance; None where the template has given no assignment."""
        places, (statuses, _, offsets, codes, _) = self.places, self.answers
        count, unsolved = places.stop - places.start, (statuses[places] != SOLVED).nonzero()[0].tolist()
        if len(unsolved) == count or (variable := self.trace.model.variables.get(name)) is None:
            return [None] * count
        assignments = codes[offsets[places.start] : offsets[places.stop]].reshape(count, self.template.variable_count)
        values = list(_decoded(variable, assignments))
        for row in unsolved:
            values[row] = None
        return values


class Solutions(Sequence[Solution]):
    """A ``Solution`` for each instance, and the same in short. ``solutions[name]`` lists a variable's values."""

    def __init__(
        self,
        objectives: Floats,
        fallbacks: int,
        solution_of: Callable[[int], Solution],
        parts: Sequence[Solved] = (),
        turns: Sequence[int] = (),
    ) -> None:
        self.objectives = objectives  # NaN where there is no assignment
        self.fallbacks = fallbacks  # how many instances were solved as ordinary models
        self._solution_of, self._parts, self._turns = functools.cache(solution_of), parts, turns

    @functools.cached_property
    def statuses(self) -> NDArray[np.str_]:
        """Each instance's status, as text."""
        return np.array([solution.status.value for solution in self], str)

    def __len__(self) -> int:
        return len(self.objectives)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            return self._values(index)
        chosen = range(len(self))[index]
        return list(map(self._solution_of, chosen)) if isinstance(chosen, range) else self._solution_of(chosen)

    def _values(self, name: str) -> list[Any]:
        """None for an instance without an assignment."""
        found = list(itertools.chain.from_iterable(part.values(name) for part in self._parts))
        values = [found[turn] for turn in self._turns] or [None] * len(self)
        for instance in [instance for instance, value in enumerate(values) if value is None]:
            values[instance] = self[instance][name] if self[instance].feasible else None
        return values

    def __iter__(self) -> Iterator[Solution]:
        return map(self._solution_of, range(len(self)))

    def __reduce__(self) -> Any:
        return Solutions, (self.objectives, self.fallbacks, list(self).__getitem__)

    def __repr__(self) -> str:
        return f"<{len(self)} solutions, {np.count_nonzero(np.isnan(self.objectives))} without an assignment>"
