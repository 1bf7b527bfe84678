"""What a compiled model returns."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from softcfn._support.errors import EngineError
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Outcome, Status
from softcfn.expressions import Labels
from softcfn.expressions.data import DTYPES
from softcfn.gates.kinds import Floats, Ints
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem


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
        array = (variable := self._variables[key]).array
        codes = self.assignment[variable.cells].reshape(array.shape)
        return array.label_set.array[codes] if isinstance(array, Labels) else codes.astype(DTYPES[array.kind])[()]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables if self.feasible else ())

    def __len__(self) -> int:
        return len(self._variables) if self.feasible else 0

    def __reduce__(self) -> Any:
        return Solution, (self.network, self.outcome, self.seconds)


class Solutions(Sequence[Solution]):
    """A ``Solution`` for each instance, and the same in short as arrays."""

    def __init__(self, objectives: Floats, fallbacks: int, solution_of: Callable[[int], Solution]) -> None:
        self.objectives = objectives  # NaN where there is no assignment
        self.fallbacks = fallbacks  # how many instances were solved as ordinary models
        self._solution_of = functools.cache(solution_of)

    @functools.cached_property
    def statuses(self) -> NDArray[np.str_]:
        return np.array([solution.status.value for solution in self], str)

    def __len__(self) -> int:
        return len(self.objectives)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return list(map(self._solution_of, chosen)) if isinstance(chosen, range) else self._solution_of(chosen)

    def __iter__(self) -> Iterator[Solution]:
        return map(self._solution_of, range(len(self)))

    def __reduce__(self) -> Any:
        return Solutions, (self.objectives, self.fallbacks, list(self).__getitem__)

    def __repr__(self) -> str:
        return f"<{len(self)} solutions, {np.count_nonzero(np.isnan(self.objectives))} without an assignment>"
