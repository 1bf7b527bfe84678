"""The losses of a compiled model whose data are tensors."""

import functools
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor

from softcfn._support.errors import ModelError
from softcfn.gates.kinds import Floats
from softcfn.inference.compiled.arguments import Path
from softcfn.inference.compiled.interface import Compiled
from softcfn.inference.model import Model
from softcfn.torch.autograd import Objectives, as_numpy, reduced, uncompiled
from softcfn.torch.gold import Codes, codes_of, differences, gold_codes
from softcfn.torch.rules import Names, as_names, check_names, require_possible, restate, why_impossible

Instances = Iterable[Mapping[str, Any]]
_GOLD = "gold and the price of differing from it"  # a datum's name that no function can have


class _Batch:
    """Instances with arrays in place of their tensors."""

    def __init__(self, instances: Instances) -> None:
        if isinstance(instances, Mapping):
            raise TypeError("expected a list with a mapping of data per instance; for one, write [data]")
        self._tensors: list[tuple[int, Path, Tensor]] = []  # those of a float type
        self.data = [self._arrays(data, instance, ()) for instance, data in enumerate(instances)]
        self._inputs = [entry for entry in self._tensors if entry[2].requires_grad and torch.is_grad_enabled()]

    def _arrays(self, value: Any, instance: int, path: tuple[Any, ...]) -> Any:
        if isinstance(value, Mapping):
            return {name: self._arrays(part, instance, (*path, name)) for name, part in value.items()}
        if isinstance(value, list | tuple):
            if any(isinstance(part, Tensor) and part.requires_grad for part in value):
                raise ModelError(f"instance {instance}: no gradient reaches the list {path[-1]!r}; use torch.stack")
            return type(value)(map(as_numpy, value))
        if isinstance(value, Tensor) and value.is_floating_point():
            self._tensors.append((instance, path if len(path) > 1 else path[0], value))
        return as_numpy(value)

    def summed(self, compiled: Compiled, given: list[Codes] | None = None) -> Objectives:
        """The log-partitions, over the assignments that agree with the given codes."""
        found = compiled.marginals_many(self.data, given)
        by_path = {path: found.gradient(path) for path in {path for _, path, _ in self._inputs}}

        def scaled(factors: Floats) -> list[Floats]:
            return [factors[instance] * by_path[path][instance] for instance, path, _ in self._inputs]

        return Objectives(found.log_partition, scaled)

    def reduced(self, objectives: Objectives, reduction: str) -> Tensor:
        tensors = [tensor for _, _, tensor in self._inputs or self._tensors]
        like = max(tensors, key=Tensor.dim, default=torch.zeros((), dtype=torch.float64))  # scores, not a weight
        return reduced(objectives, reduction, like, [tensor for _, _, tensor in self._inputs])


class ConstrainedModel:
    """The losses of ``ConstrainedCRF`` for any model. It takes a compiled model, or the arguments of ``sc.compile``.

    An instance maps the names of its data to tensors, arrays or numbers. Gradients reach the tensors that are used as
    scores, penalties or coefficients of the objective. ``gold[i]`` maps variables' names to their values; it may omit
    variables, and mark a label as unknown with a negative number. ``reduction`` is "none", "sum" or "mean".
    """

    def __init__(self, build: Compiled | Callable[..., Any], solver: str = "auto", **options: Any) -> None:
        if isinstance(build, Compiled) and (options or solver != "auto"):
            raise TypeError("a compiled model has its own options; give them to sc.compile")
        self.compiled = build if isinstance(build, Compiled) else Compiled(build, solver, **options)
        self._priced = self.compiled.with_function(functools.partial(_state_priced, self.compiled.build))
        self._restated: dict[Names, list[Compiled]] = {}

    @uncompiled
    def __call__(self, instances: Instances, gold: Iterable[Any], reduction: str = "sum") -> Tensor:
        """The log-likelihood of gold. What gold leaves open is summed over."""
        batch = _Batch(instances)
        everything = batch.summed(self.compiled)
        codes = gold_codes(self.compiled.variables_many(batch.data), gold)
        observed = batch.summed(self.compiled, codes)
        self._check_gold(batch, observed.values, codes)
        return batch.reduced(observed - everything, reduction)

    @uncompiled
    def hinge_loss(
        self, instances: Instances, gold: Iterable[Any], reduction: str = "sum", *, margin: float = 1.0
    ) -> Tensor:
        """By how much the best rival beats gold, if each wrong value earns ``margin``. It needs no exact sums.

        What gold leaves open is completed by solving.
        """
        if not (isinstance(margin, Real) and 0 <= margin < np.inf):
            raise ModelError(f"margin must be a finite number, at least 0, not {margin!r}")
        batch = _Batch(instances)
        variables = self.compiled.variables_many(batch.data)
        codes = gold_codes(variables, gold)

        def best(chosen: list[int], price: float) -> list[Codes | None]:
            """Where each difference from gold has this price."""
            priced = [{**batch.data[i], _GOLD: {"codes": codes[i], "price": price}} for i in chosen]
            return [codes_of(variables[i], own) for i, own in zip(chosen, self._priced.solve_many(priced), strict=True)]

        partial = [i for i, own in enumerate(codes) if any((values < 0).any() for values in own.values())]
        complete = dict(enumerate(codes)) | dict(zip(partial, best(partial, np.inf), strict=True))
        self._check_gold(batch, np.array([-np.inf if own is None else 0.0 for own in complete.values()]), codes)
        targets: list[Any] = list(complete.values())
        observed = batch.summed(self.compiled, targets)
        self._check_gold(batch, observed.values, codes)
        rivals = [rival or own for rival, own in zip(best(list(complete), -float(margin)), targets, strict=True)]
        errors = [
            sum(np.count_nonzero((rival[name] != known) & (known >= 0)) for name, known in own.items())
            for rival, own in zip(rivals, codes, strict=True)
        ]
        lead = batch.summed(self.compiled, rivals) - observed
        return batch.reduced(lead._replace(values=lead.values + margin * np.array(errors)).positive_part(), reduction)

    @uncompiled
    def unlabelled_loss(
        self, instances: Instances, reduction: str = "sum", *, rules: Iterable[str] | None = None
    ) -> Tensor:
        """Minus the log-probability that the rules, hard and soft, hold in an assignment that is drawn without them.

        With the names of some ``rules``, only those are meant, and the assignment is drawn under the others.
        """
        batch, names = _Batch(instances), as_names(rules)
        if names not in self._restated:
            check_names(names, (self.compiled.model(**data) for data in batch.data))
            stated = [functools.partial(_state_restated, self.compiled.build, names, hold) for hold in (False, True)]
            self._restated[names] = list(map(self.compiled.with_function, stated))
        free, held = map(batch.summed, self._restated[names])
        require_possible(held.values, lambda _: "the rules cannot all hold; name fewer in rules=")
        return batch.reduced(free - held, reduction)

    @uncompiled
    def log_partition(self, instances: Instances) -> Tensor:
        """For each instance, the logarithm of the total weight of the assignments that keep the hard rules."""
        batch = _Batch(instances)
        return batch.reduced(batch.summed(self.compiled), "none")

    def _check_gold(self, batch: _Batch, objectives: Floats, codes: list[Codes]) -> None:
        def reason(instance: int) -> str:
            model = self.compiled.model(**batch.data[instance])
            return why_impossible(model, [~differs for differs in differences(model, codes[instance])])

        require_possible(objectives, reason)

    def __repr__(self) -> str:
        return f"ConstrainedModel({self.compiled!r})"


def _state_priced(build: Callable[..., Any], m: Model, /, **data: Any) -> None:
    gold = data.pop(_GOLD)
    build(m, **data)
    for differs in differences(m, gold["codes"]):
        m.penalize(differs, gold["price"], name=_GOLD)


def _state_restated(build: Callable[..., Any], names: Names, hold: bool, m: Model, /, **data: Any) -> None:
    build(m, **data)
    restate(m, names, hold)
