"""What a compiled model returns."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from softcfn.model.problem import Problem, Variable


def _decoded(variable: Variable, codes: Ints) -> Any:
    array = variable.array
    return array.label_set.array[codes] if isinstance(array, Labels) else codes.astype(DTYPES[array.kind])[()]


class CompiledSolution(Solution):
    """A solution from a template. The instance's own network is compiled only when a question needs it."""

    def __init__(
        self,
        traced: Problem,
        model: Callable[[], Problem],
        assignment: Ints | None,
        objective: float | None,
        route: str,
        seconds: float,
    ) -> None:
        self._variables, self._model = traced.variables, model
        self.assignment, self.objective, self.route, self.seconds = assignment, objective, route, seconds
        self.feasible, self.interrupted = assignment is not None, False
        self.status = Status.OPTIMAL if self.feasible else Status.INFEASIBLE

    def __getattr__(self, name: str) -> Any:
        if name not in ("network", "outcome", "gate_values", "costs", "_sign") or "network" in vars(self):
            raise AttributeError(f"a Solution has no attribute {name!r}")
        network = compile_network(self._model())
        bound = np.inf if self.objective is None else -self.objective if network.problem.maximizing else self.objective
        Solution.__init__(self, network, Outcome(self.status, self.assignment, (bound,), self.route), self.seconds)
        if self.assignment is not None and not self.feasible:
            raise EngineError(f"{self.route} gave an assignment that breaks a hard rule")
        return getattr(self, name)

    def __getitem__(self, key: Any) -> Any:
        if type(key) is not str or key not in self._variables or self.assignment is None:
            return super().__getitem__(key)
        variable = self._variables[key]
        return _decoded(variable, self.assignment[variable.cells].reshape(variable.array.shape))

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables if self.feasible else ())

    def __len__(self) -> int:
        return len(self._variables) if self.feasible else 0

    def __reduce__(self) -> Any:
        return Solution, (self.network, self.outcome, self.seconds)


class Solved(NamedTuple):
    """Instances of one trace, and what their template has answered."""

    members: Ints
    trace: Any  # a ``Trace``; like the template, it may be None if no member has an answer
    template: Any
    data: Floats
    starts: Ints
    answers: Answers

    def solution(self, instance: int, seconds: float) -> Solution:
        _, trace, template, data, starts, answers = self
        model = functools.partial(trace.instantiated, data, starts[instance])
        route = getattr(template, "route_of", route_of)(answers.searched[instance])
        if answers.statuses[instance] != SOLVED:
            return CompiledSolution(trace.model, model, None, None, route, seconds)
        assignment = answers.codes[answers.offsets[instance] : answers.offsets[instance + 1]]
        objective = trace.sign * answers.totals.item(instance, OBJECTIVE) + 0.0
        return CompiledSolution(trace.model, model, assignment, objective, route, seconds)

    def values(self, name: str) -> Iterable[tuple[int, Any]]:
        """Each member that has an assignment, with a variable's values."""
        answers, solved = self.answers, self.members[self.answers.statuses[self.members] == SOLVED]
        if not len(solved) or (variable := self.trace.model.variables.get(name)) is None:
            return ()
        cells = answers.offsets[solved][:, None] + np.arange(variable.first, variable.first + variable.array.size)
        codes = answers.codes[cells].reshape(len(solved), *variable.array.shape)
        return zip(solved.tolist(), _decoded(variable, codes), strict=True)


class Solutions(Sequence[Solution]):
    """A ``Solution`` for each instance, and the same in short. ``solutions[name]`` lists a variable's values."""

    def __init__(
        self, objectives: Floats, fallbacks: int, solution_of: Callable[[int], Solution], parts: Sequence[Solved] = ()
    ) -> None:
        self.objectives = objectives  # NaN where there is no assignment
        self.fallbacks = fallbacks  # how many instances were solved as ordinary models
        self._solution_of, self._parts = functools.cache(solution_of), parts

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
        found = dict(itertools.chain.from_iterable(part.values(name) for part in self._parts))
        for instance in range(len(self)) - found.keys() if len(found) < len(self) else ():
            found[instance] = self[instance][name] if self[instance].feasible else None
        return list(map(found.__getitem__, range(len(self))))

    def __iter__(self) -> Iterator[Solution]:
        return map(self._solution_of, range(len(self)))

    def __reduce__(self) -> Any:
        return Solutions, (self.objectives, self.fallbacks, list(self).__getitem__)

    def __repr__(self) -> str:
        return f"<{len(self)} solutions, {np.count_nonzero(np.isnan(self.objectives))} without an assignment>"
