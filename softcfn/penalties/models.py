"""A corpus of ordinary models."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from softcfn._support.budget import Budget
from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn.engines.base import Settings
from softcfn.gates.evaluate import view_bounds
from softcfn.gates.kinds import Floats
from softcfn.inference.solution import Solution
from softcfn.inference.solving import engine_named
from softcfn.model.problem import Problem
from softcfn.penalties.batched import BatchedInstances
from softcfn.penalties.corpus import RULES, SCORE, column_weights, rounded
from softcfn.penalties.instance import Instance, Task, blaming
from softcfn.penalties.summed import SummedInstances
from softcfn.penalties.weights import Conflict

Example = tuple[str, Problem, Floats]  # a label for messages, a model, and its gold codes
_NEGLIGIBLE = 1e-6


def solver_options(solver: str, time_limit: float | None, seed: int) -> dict[str, Any]:
    if solver == "local":
        raise ModelError("local search cannot tell which assignment is best; use 'auto', with a time_limit if need be")
    engine_named(solver)
    Settings(budget=Budget(time_limit), seed=seed)
    return {"time_limit": time_limit, "seed": seed}


def examples(models: Iterable[Problem], gold: Iterable[Any], noun: str = "instance") -> list[Example]:
    """Check models against their gold assignments."""
    if isinstance(models, Problem) or isinstance(gold, Mapping):
        raise TypeError("expected a list of models and a list of gold assignments; for one, write [model], [gold]")
    models, gold = list(models), list(gold)
    if len(models) != len(gold):
        lacking = f"{noun} {min(len(models), len(gold))} has no {'model' if len(gold) > len(models) else 'gold'}"
        raise ModelError(f"there are {len(models)} models but {len(gold)} gold assignments: {lacking}")
    if not models:
        raise ModelError(f"there is no data: at least one {noun}, a model with its gold assignment, is needed")
    checked = [example(f"{noun} {number}", *pair) for number, pair in enumerate(zip(models, gold, strict=True))]
    if all(np.isnan(codes).all() for _, _, codes in checked):
        raise ModelError(f"there is no data: no {noun} has a cell with a gold value")
    return checked


def example(label: str, model: Problem, gold: Any) -> Example:
    if not isinstance(model, Problem):
        raise TypeError(f"{label}: expected a model, not a {type(model).__name__}")
    if not isinstance(gold, Mapping):
        if len(model.variables) != 1:
            raise ModelError(f"{label}: gold must map the names {list(model.variables)[:20]} to their values")
        gold = dict.fromkeys(model.variables, gold)
    if model.variables and not len(gold):
        raise ModelError(f"{label}: gold gives no variable a value")
    with blaming(label):
        return label, model, model.encode(gold)


def compiled(checked: Sequence[Example], task: Task) -> list[Instance]:
    instances = []
    for label, model, gold in tracked(checked, "compiling"):
        with blaming(label):
            instances.append(Instance(label, model, gold, task))
    return instances


def conflicts_of(instances: Sequence[Instance]) -> list[Conflict]:
    return [
        Conflict(number, violation.name, violation.index)
        for number, instance in enumerate(instances)
        for violation in instance.broken_hard_rules()
    ]


class ModelCorpus:
    """Gold that breaks a hard rule is listed in ``conflicts``, and replaced by the nearest assignment that does not."""

    def __init__(self, checked: Sequence[Example], task: Task) -> None:
        self.stated = compiled(checked, task)
        self.conflicts = conflicts_of(self.stated)
        broken = {conflict.instance for conflict in self.conflicts}
        self.instances = [own.repaired() if number in broken else own for number, own in enumerate(self.stated)]
        self.names, self.size = task.names, len(checked)
        self.cells = sum(len(instance.cells) for instance in self.instances)
        self._declared = column_weights(np.ones(len(self.names)))
        self._targets = np.array([own.features(own.completed(self._declared)) for own in self.instances])
        self._task = task
        self._largest = np.zeros(len(self.names) + 2)  # of each feature's excess so far
        varies, forbids = np.zeros((2, len(self.names) + 2), bool)
        for instance in self.instances:
            lower, upper = view_bounds(instance.network.circuit.gates, instance.views)
            varies[instance.columns[lower < upper]] = True
            forbids[instance.columns[np.isinf(lower) | np.isinf(upper)]] = True
        repaired = {rule.name for _, model, _ in checked for rule in model.rules if rule.kind == "repair"}
        self.has_score, self._forbids = bool(varies[SCORE]), forbids[RULES]
        self.signed = ~self._forbids & np.array([name not in repaired for name in self.names], bool)

    def gold(self) -> list[Solution]:
        """The gold assignments as they were given, completed under the declared penalties."""
        return [instance.completed(self._declared) for instance in self.stated]

    def excess(self, weights: Floats, chosen: int | None = None) -> Floats:
        numbers = np.arange(self.size) if chosen is None else np.array([chosen])
        rows, left = self._batched.excess(weights, numbers)
        for place in tracked(left, "decoding") if chosen is None else left:
            rows[place] = self.instances[numbers[place]].excess(weights, self._targets[numbers[place]])
        self._largest = np.maximum(self._largest, np.abs(rows).max(0))
        return rows

    def likelihood(self, weights: Floats) -> tuple[float, Floats, Floats]:
        log_partitions, expected = self._summed.sums(weights, given_gold=False)
        if any(instance.is_partial for instance in self.instances):
            logs, gold = self._summed.sums(weights, given_gold=True)
        else:
            logs, gold = -self._targets @ weights, self._targets
        self._largest = np.maximum(self._largest, np.abs(expected - gold).max(0))
        return float((logs - log_partitions).sum()), expected, gold

    @functools.cached_property
    def _batched(self) -> BatchedInstances:
        return BatchedInstances(self.instances, self._task)

    @functools.cached_property
    def _summed(self) -> SummedInstances:
        return SummedInstances(self.instances)

    def still_forbidding(self, weights: Floats) -> Floats:
        """At a weight of 0 an infinite cost would forbid nothing, so it gets one that is tiny beside the score."""
        score, rules = self._largest[SCORE], self._largest[RULES]
        even = np.divide(score, rules, out=np.ones(len(rules)), where=(rules > 0) & (score > 0))
        return np.where(self._forbids & (weights == 0), rounded(_NEGLIGIBLE * even), weights)
