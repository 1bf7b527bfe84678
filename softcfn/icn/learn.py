"""From a predicate to a cost function: label a space, search, and check the finalists on other spaces."""

import copy
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from softcfn._support.budget import Budget, OutOfBudget
from softcfn._support.errors import ModelError
from softcfn._support.progress import showing
from softcfn.icn.checks import Check, wrong_rows
from softcfn.icn.evidence import vocabulary
from softcfn.icn.faithful_search import faithful_search
from softcfn.icn.function import CostFunction
from softcfn.icn.library import ALL, PAPER, Operations
from softcfn.icn.network import Network
from softcfn.icn.paper_search import PaperProblem, exact_search, genetic_search
from softcfn.icn.sampling import boundary_space, descended, sampled_space
from softcfn.icn.sound_terms import penalised
from softcfn.icn.spaces import Concept, Instance, Rows, RowsPredicate, Space, enumerated
from softcfn.icn.validation import has_accidental_term, validation_spaces

METHODS = ("auto", "genetic", "exact")
MAX_AUTO_COMPLETE = 100_000  # rows; a larger space is sampled
DEFAULT_SAMPLES = 100
_MAX_AUTO_EXACT = 40_000  # cells; past this the paper's space is searched genetically
_TRAINING_ROWS, _VALIDATION_ROWS = 450, 120  # that the search scores; finalists are checked on every row
_ROUNDS = 3
_MAX_COMPLETE_WITH_DATA = 40_000  # rows; past this, small instances with like data are learned on
_MAX_SEARCHED = 13  # variables, for the user's own instance then to take part in the search
_GROWTH_WEIGHT = 0.2  # the mean error that it is worth for a cost to keep growing with the damage


def learn_cost(
    predicate: Callable[..., Any] | RowsPredicate | None = None,
    n: int | None = None,
    domain: Any = None,
    parameter: Any = None,
    *,
    operations: str | Operations = "all",
    method: str = "auto",
    seed: int = 0,
    samples: int | None = None,
    space: Space | None = None,
    validate: bool | Space | Iterable[Space] = True,
    ordered: bool | None = None,
    progress: bool | None = None,
    time_limit: float | None = None,
    stop: threading.Event | None = None,
) -> CostFunction:
    """Learn a readable function that estimates how many values must change for ``predicate`` to hold.

    The predicate gets an array of ``n`` values from ``domain``, and ``parameter`` if there is one.
    That may be data: an array with an entry per position or per value, or a tuple or dict of such arrays and whole
    numbers. The formula then refers to them, and applies to other lengths with other data.

    - ``operations``: ``"all"``, which puts faithfulness first; ``"paper"``, the paper's space and loss; or your own.
    - ``method``: ``"exact"``, ``"genetic"``, or ``"auto"`` to pick.
    - ``samples``: learn from this many solutions and non-solutions. By default only large spaces are sampled.
    - ``space``: labelled rows to learn from, in place of ``n`` and ``domain``. The predicate is then optional.
    - ``validate``: whether to call the predicate at other sizes, domains and parameter values; or the spaces to use.
    - ``ordered``: False treats whole numbers as unordered labels.
    - ``progress``: True or False; by default a stage shows a bar if it has run for two seconds on a terminal.
    - ``time_limit``, ``stop``: raise TimeoutError after so many seconds, or once the event is set.
    """
    operations = Operations.of(operations)
    if method not in METHODS:
        raise ModelError(f"method must be one of {METHODS}; got {method!r}")
    if not (callable(predicate) or isinstance(predicate, RowsPredicate) or (predicate is None and space is not None)):
        raise ModelError(f"the predicate must be a function of a row of values; got {predicate!r}")
    if space is not None and any(given is not None for given in (n, domain, parameter, samples, ordered)):
        raise ModelError("a space has its own n, domain, parameter and rows; pass either it or them")
    if not (isinstance(seed, Integral) and seed >= 0):
        raise ModelError(f"seed must be a whole number, at least 0; got {seed!r}")
    seed, validate = int(seed), [validate] if isinstance(validate, Space) else validate
    instance = Instance.of(n, domain, parameter, ordered=ordered) if space is None else space.instance
    if space is None and instance.setting.data:  # the caller may go on to change the arrays
        instance = replace(instance, parameter=copy.deepcopy(parameter))
    sampling, validating, selecting = np.random.default_rng(seed).spawn(3)
    concept = None if predicate is None else Concept(predicate, instance)
    has_data = bool(instance.setting.data) and concept is not None and validate is True
    if concept and has_data and operations.paper_loss and space is None:  # the paper's operations cannot refer to data
        concept, has_data = _with_parameter_fixed(concept), False

    with showing(progress), limited(time_limit, stop):
        most = _MAX_COMPLETE_WITH_DATA if has_data else MAX_AUTO_COMPLETE
        if concept and space is None and samples is None and instance.size <= most:
            space = enumerated(concept)
        if isinstance(validate, Iterable):
            others = [_matching(other, instance) for other in validate]
        else:
            others = validation_spaces(concept, validating) if validate and concept else []

        if concept and space is None and samples is None and has_data and others:
            if own := boundary_space(concept, sampling):
                others.append(replace(own, long=instance.n > _MAX_SEARCHED))
            space = None if others[0].long else others.pop(0)

        def guided() -> Rows:
            """Rows that a function learned on the validation spaces takes for solutions."""
            if all(other.long for other in others):
                return np.zeros((0, instance.n), dtype=np.int64)
            network = _faithful_first(others, ALL, "exact", seed, selecting)[0].network
            return descended(instance, lambda rows: network.on_rows(rows, instance.setting), sampling)

        if space is None:
            assert concept is not None
            count = DEFAULT_SAMPLES if samples is None else samples
            space = sampled_space(concept, count, sampling, last_resort=guided)
        if operations.paper_loss:
            ranked = _least_loss([space, *others], operations, method, seed)
        else:
            ranked = _faithful_first([space, *others], operations, method, seed, selecting)
        if concept and has_data and _may_be_no_data(ranked[0], [space, *others]):
            fixed = _with_parameter_fixed(concept).predicate
            cost = learn_cost(
                fixed, instance.n, instance.domain, operations=operations, method=method, seed=seed, progress=progress
            )
            ranked = list(cost.alternatives) if cost.faithful else ranked
    ranked = [replace(cost, any_data=False) for cost in ranked] if operations.paper_loss else ranked
    ranked = [replace(cost, runners_up=(), domain=instance.domain, parameter=instance.parameter) for cost in ranked]
    return replace(ranked[0], runners_up=tuple(ranked[1:]))


def _with_parameter_fixed(concept: Concept) -> Concept:
    """The concept with no parameter to vary. Its function is valid for the given one alone."""
    predicate, instance = concept.predicate, replace(concept.instance, parameter=None)
    parameter = concept.instance.parameter
    if isinstance(predicate, RowsPredicate):
        return Concept(RowsPredicate(lambda rows, domain, _: predicate.function(rows, domain, parameter)), instance)
    return Concept(lambda values: predicate(values, parameter), instance)


def _may_be_no_data(best: CostFunction, spaces: Sequence[Space]) -> bool:
    """Whether nothing fits, and the parameter may only look like data, as a list of forbidden pairs does."""
    names = vocabulary(spaces)
    has_roles = len(spaces) > 1 and bool(names.per_gap or names.own_values or names.per_value)
    return not has_roles and any(best.checks[i].disagreements for i in _within(spaces))


@contextmanager
def limited(time_limit: float | None, stop: threading.Event | None) -> Iterator[None]:
    """Learn under a caller's limits. A search that is cut short gives nothing, so a result never depends on time."""
    if time_limit is None and stop is None:
        yield  # under the budget of the solve, if any, that this learning is part of
        return
    budget = Budget(time_limit, stop)
    try:
        with budget.applied():
            yield
    except OutOfBudget:
        cause = "was stopped" if budget.is_stopped() else f"did not finish within time_limit={time_limit}"
        raise TimeoutError(f"learning {cause}; fewer variables, values or samples make it quicker") from None


def _matching(space: Space, training: Instance) -> Space:
    if (space.instance.domain.labels, space.instance.parameter is None) != (
        training.domain.labels,
        training.parameter is None,
    ):
        raise ModelError(f"a validation space ({space.instance}) needs the labels and kind of parameter of {training}")
    return space


def _checked(network: Network, spaces: Sequence[Space], statement: str) -> CostFunction:
    checks = tuple(Check.of(space, network.on_rows(space.rows, space.instance.setting)) for space in spaces)
    instance = spaces[0].instance
    varied = any(space.instance.setting.data for space in spaces[1:])
    return CostFunction(network, instance.domain, instance.parameter, checks, statement, any_data=varied)


def _least_loss(spaces: Sequence[Space], operations: Operations, method: str, seed: int) -> list[CostFunction]:
    problem = PaperProblem(spaces[0], operations)
    exact = method == "exact" or (method == "auto" and spaces[0].rows.size <= _MAX_AUTO_EXACT)
    networks, statement = exact_search(problem) if exact else genetic_search(problem, seed)
    return [_checked(network, spaces, statement) for network in networks]


def _subsample(space: Space, count: int, rng: Generator) -> Any:
    """Indices of some solutions, some rows one change from a solution, and some of any kind."""
    count = 2 * count // 3 if space.instance.setting.data else count  # there are more spaces, and more to try on them
    count = max(count // 4, min(count, 6 * count // space.instance.n))  # fewer where rows are long
    order = rng.permutation(len(space))
    costs = space.costs[order]
    quota = np.concatenate([order[costs == 0][: count // 3], order[costs == 1][: count // 5]])
    return np.concatenate([quota, order[~np.isin(order, quota)]])[:count]


def _rank(cost: CostFunction, spaces: Sequence[Space], scopes: Sequence[tuple[int, ...]]) -> tuple[Any, ...]:
    """Faithful everywhere, then on ever fewer spaces; then the error, and how the cost grows on long rows."""
    wrong = [any(cost.checks[i].disagreements for i in scope) for scope in scopes]
    scope = scopes[
        1 if wrong[0] and len(scopes) > 2 and not wrong[1] else 0
    ]  # no error counts where it is wrong anyway
    network, checks, weights = cost.network, [cost.checks[i] for i in scope], [spaces[i].weight for i in scope]
    error = np.average([check.error + check.disagreements / check.rows for check in checks], weights=weights)
    loss = penalised(error, len(network.terms), network.effort, any(check.exact_labels for check in checks))
    shortfall = max(check.shortfall * space.long for check, space in zip(cost.checks, spaces, strict=True))
    return not cost.faithful, *wrong, float(loss) + _GROWTH_WEIGHT * shortfall


def _within(spaces: Sequence[Space]) -> tuple[int, ...]:
    """The spaces that are searched and lie within the training domain."""
    domain = spaces[0].instance.domain
    return tuple(i for i, space in enumerate(spaces) if not (space.long or domain.outsiders(space.rows).size))


def _scopes(spaces: Sequence[Space]) -> list[tuple[int, ...]]:
    """All spaces that are searched; those within the training domain; the training space alone."""
    searched = tuple(i for i, space in enumerate(spaces) if not space.long)
    return list(dict.fromkeys([searched, _within(spaces), (0,)]))


def _faithful_first(
    spaces: Sequence[Space], operations: Operations, method: str, seed: int, rng: Generator
) -> list[CostFunction]:
    """Search on some rows of each space. Rows that refute the winner join them, and the search runs again.

    If no function is faithful everywhere, the search narrows to fewer spaces.
    """
    chosen = [_subsample(space, _TRAINING_ROWS if space is spaces[0] else _VALIDATION_ROWS, rng) for space in spaces]
    found: dict[Network, CostFunction] = {}
    scopes = _scopes(spaces)
    for scope in scopes:
        if scope == (0,) and found and spaces[0].instance.setting.data:
            break  # a function that is fitted to one set of data is of no use on another
        for _ in range(_ROUNDS):
            samples = [spaces[i].select(chosen[i]) for i in scope]
            networks, statement = faithful_search(samples, spaces, operations, method, seed)
            found.update({net: _checked(net, spaces, statement) for net in networks if net not in found})
            passing = [net for net in networks if not any(found[net].checks[i].disagreements for i in scope)]
            if not networks or networks[0] in passing:
                break
            wrong = {
                i: wrong_rows(spaces[i], networks[0].on_rows(spaces[i].rows, spaces[i].instance.setting)) for i in scope
            }
            if any(np.isin(wrong[i], chosen[i]).any() for i in scope):
                break  # the search knew, and had nothing better
            for i in scope:
                chosen[i] = np.concatenate([chosen[i], rng.permutation(wrong[i])[:30]])
        if passing:
            break
    if not any(cost.faithful for cost in found.values()):
        found.update({cost.network: cost for cost in _least_error(spaces, chosen[0], operations)})
    if not found:
        raise ModelError("none of these operations tells any non-solution from the solutions")
    ranked = sorted(found.values(), key=lambda cost: _rank(cost, spaces, scopes))
    while len(ranked) > 1 and ranked[1].faithful and has_accidental_term(ranked[0].network, spaces, rng):
        del ranked[0]
    return [cost for place, cost in enumerate(ranked) if cost.faithful or place < 3]


def _least_error(spaces: Sequence[Space], rows: Any, operations: Operations) -> list[CostFunction]:
    """The paper's short functions with the least training error, zero on solutions or not."""
    basic = operations.without(*(op.name for op in operations if op.name in ALL and op.name not in PAPER))
    try:
        networks, statement = exact_search(PaperProblem(spaces[0].select(rows), basic), most=2)
        return [_checked(network, spaces, f"No faithful function was found. {statement}") for network in networks[:3]]
    except ModelError:
        return []
