"""``sc.marginals`` and ``sc.sample``."""

import functools
import math
import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.errors import EngineError, IntractableError, ModelError, NoSolutionError
from softcfn.engines.base import Outcome, Status
from softcfn.expressions import Expr, Kind, Labels, as_expression
from softcfn.gates.evaluate import view_bounds
from softcfn.gates.kinds import Floats, Ints, ranges
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import check_size
from softcfn.inference.probabilities.estimates import DRAWS, Estimate, estimated
from softcfn.inference.probabilities.exact import expected_values, summed
from softcfn.inference.probabilities.running import Request, limited
from softcfn.inference.probabilities.templates import network_of
from softcfn.inference.solution import Solution
from softcfn.model.problem import Problem

_INFEASIBLE = "no assignment keeps the hard rules, so there are no probabilities; see sc.explain_infeasible(model)"


class Marginals:
    """The probabilities of a model. Index it by a variable, its name, a rule or a whole-numbered expression.

    Labels and whole numbers get a last axis with a probability for each of their ``values``. A truth value gets the
    probability that it holds. ``log_partition`` is the log of the total weight; -inf if the hard rules cannot hold.
    """

    exact = True
    effective_samples = math.inf  # for an estimate, how many independent samples it is worth

    def __init__(
        self,
        declaring: Problem,
        model: Callable[[], Problem],
        log_partition: float,
        probabilities: Floats,
        sizes: Ints,
        route: str,
        request: Request,
    ) -> None:
        """``declaring`` has the variables of ``model()``. Variable i has ``sizes[i]`` of the probabilities."""
        self._declaring, self._model, self._probabilities, self._sizes = declaring, model, probabilities, sizes
        self.log_partition, self.route, self._request = log_partition, route, request

    @functools.cached_property
    def model(self) -> Any:
        """The model. For a compiled one, rules to ask about are stated on its variables."""
        return self._model()

    def __getitem__(self, key: Any) -> Any:
        expression = self._expression(key)
        if expression.kind is Kind.REAL:
            raise TypeError("only labels, whole numbers and truth values have probabilities; use .mean(expression)")
        tape, is_truth = expression.tape, expression.kind is Kind.BOOLEAN
        cells = tape.variable_indices(expression.wires & ~1 if is_truth else expression.wires)
        if cells is None:
            if is_truth:
                return np.clip(self.mean(expression), 0.0, 1.0)
            values = self.values(expression)
            check_size(expression.size * len(values))
            return self[expression.onehot if isinstance(expression, Labels) else expression[..., None] == values]
        cells, starts = np.ravel(cells), self._sizes.cumsum() - self._sizes
        if is_truth:
            return self._probabilities[starts[cells] + (~expression.wires & 1).ravel()].reshape(expression.shape)[()]
        values = self.values(expression)
        check_size(len(cells) * len(values))
        first = 0 if isinstance(expression, Labels) or not len(values) else values[0]
        table, (rows, places) = np.zeros((len(cells), len(values))), ranges(starts[cells], self._sizes[cells])
        table[rows, places - (starts[cells] - tape.lower[cells] + first)[rows]] = self._probabilities[places]
        return table.reshape(*expression.shape, len(values))

    __iter__ = None  # or Python would iterate by p[0], p[1], ...

    def values(self, key: Any) -> Any:
        """What the last axis of ``p[key]`` stands for: the labels, or the whole numbers within the array's bounds."""
        expression = self._expression(key)
        if isinstance(expression, Labels):
            return expression.label_set.array
        if not expression.size:
            return np.zeros(0, np.int64)
        tape = expression.tape
        if (cells := tape.variable_indices(expression.wires)) is not None:
            bounds: tuple[Any, Any] = tape.lower[cells], tape.upper[cells]
        else:
            circuit, views = simplify(tape, expression.wires.flatten())
            bounds = view_bounds(circuit.gates, views)
        least, most = int(bounds[0].min()), int(bounds[1].max())
        check_size(most - least)
        return np.arange(least, most + 1)

    def mean(self, key: Any) -> Any:
        """The expected value of each element of a numeric expression. This makes another sum."""
        expression = self._expression(key).numeric()
        if expression.tape is not self.model.tape and not expression.tape.variable_count:
            return expression.value_under(np.zeros(0, np.int64)).astype(float)[()]
        return self._mean(self.model[key].numeric() if isinstance(key, str) else expression)[()]

    def _mean(self, expression: Expr) -> Floats:
        return expected_values(self.model, self._request, self.log_partition, expression)

    def _expression(self, key: Any) -> Expr:
        if self.log_partition == -math.inf:
            raise NoSolutionError(_INFEASIBLE)
        if isinstance(key, str):
            return self._declaring[key]
        expression = as_expression(key)
        if expression.tape is not self._declaring.tape:
            if expression.tape is not self.model.tape and expression.tape.variable_count:
                raise ModelError("this expression is over the variables of a different model")
            self.model.check_owns(expression)
        else:
            self._declaring.check_owns(expression)
        return expression

    def __repr__(self) -> str:
        return f"<Marginals by {self.route}, log-partition {self.log_partition:.6g}>"


class EstimatedMarginals(Marginals):
    """Marginals from weighted draws."""

    exact = False

    def __init__(self, problem: Problem, estimate: Estimate, lower: Ints, sizes: Ints) -> None:
        self._estimate, weights = estimate, estimate.weights
        places = estimate.assignments - lower + sizes.cumsum() - sizes
        probabilities: Any = np.bincount(places.ravel() % sizes.sum(), weights.repeat(len(sizes)), sizes.sum())
        self.effective_samples = 1 / float(weights @ weights) if weights.any() else 0.0
        names = ", ".join(map(repr, estimate.left_out))
        route = f"an estimate (importance sampling for {names}, {self.effective_samples:,.0f} effective samples)"
        super().__init__(problem, problem.copy, estimate.log_partition, probabilities, sizes, route, Request())

    def _mean(self, expression: Expr) -> Floats:
        kept = self._estimate.weights > 0
        return np.tensordot(self._estimate.weights[kept], expression.value_under(self._estimate.assignments[kept]), 1)


def given_codes(problem: Problem, given: Mapping[str, Any]) -> Ints:
    """Codes by variable name, as one per variable. A code is a value less its lower bound, or -1 for any value."""
    if not isinstance(given, Mapping):
        raise TypeError(f"given codes are mapped from variable names, as in {{'tag': codes}}, not {given!r}")
    tape, codes = problem.tape, np.full(problem.tape.variable_count, -1)
    for name, values in given.items():
        variable, array = problem.variable(name), np.asarray(values)
        if array.shape != variable.array.shape or (array.size and array.dtype.kind not in "biu"):
            raise ModelError(f"the codes given for {name!r} must be whole numbers of shape {variable.array.shape}")
        cells = variable.cells
        codes[cells] = array.ravel()
        if np.count_nonzero((codes[cells] < -1) | (codes[cells] > tape.upper[cells] - tape.lower[cells])):
            raise ModelError(f"a code given for {name!r} is neither -1 nor the position of one of its values")
    return codes


def exact_marginals(problem: Problem, request: Request) -> Marginals:
    network = network_of(problem)
    found = summed(network, request)
    return Marginals(network.problem, network.problem.copy, *found[:3], found.route, request)


def _checked(model: Any) -> Problem:
    if not isinstance(model, Problem):
        raise TypeError(f"probabilities need a Model, not {model!r}; a decoder or a compiled model has its own methods")
    return model


def marginals(
    model: Problem,
    *,
    estimate: bool | int = False,
    seed: int | None = None,
    time_limit: float | None = None,
    stop: threading.Event | None = None,
) -> Marginals:
    """The exact probabilities of a model's variables and rules.

    An assignment that keeps the hard rules has a probability in proportion to ``exp(objective)``, or to
    ``exp(-objective)`` when minimising. Where that sum is out of reach, this raises ``IntractableError``; or, given
    ``estimate``, which may be a number of draws, returns an estimate whose ``exact`` is false. At the ``time_limit`` or
    on ``stop`` it raises ``TimeoutError``.
    """
    request = Request().with_samples(DRAWS if estimate is True else estimate, seed)
    with limited(time_limit, stop):
        try:
            return exact_marginals(_checked(model), Request())
        except IntractableError as refusal:
            if not estimate:
                raise
            network = network_of(model)
            found = estimated(network, refusal, request)
        return EstimatedMarginals(network.problem, found, network.lower, network.upper - network.lower + 1)


def sample(
    model: Problem,
    count: int = 1,
    *,
    seed: int | None = None,
    time_limit: float | None = None,
    stop: threading.Event | None = None,
) -> list[Solution]:
    """``count`` independent and exact samples of the assignments, whose probabilities are as in ``marginals``."""
    with limited(time_limit, stop):
        network = network_of(_checked(model))
        found = summed(network, Request().with_samples(count, seed))
        if found.log_partition == -math.inf:
            raise NoSolutionError(_INFEASIBLE)
        solutions, route = [], f"a sample, by {found.route}"
        for assignment in found.samples + network.lower:
            checkpoint()
            solutions.append(Solution(network, Outcome(Status.FEASIBLE, assignment, (-math.inf,), route)))
            if not solutions[-1].feasible:
                raise EngineError(f"{found.route} gave a sample that breaks a hard rule")
        return solutions
