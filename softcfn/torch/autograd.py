"""From numbers and gradients that NumPy computed to a tensor that autograd can differentiate.

Every loss is a difference of two objectives, each of one assignment or summed over many:

    log-likelihood    gold            - log Z
    partly labelled   log Z(labels)   - log Z
    hinge loss        the best rival  - gold
    unlabelled loss   log Z(no rules) - log Z(rules hold)
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from softcfn._support.errors import ModelError
from softcfn.gates.kinds import Floats

Method = TypeVar("Method", bound=Callable[..., Any])
_CPU = torch.device("cpu")


class Objectives(NamedTuple):
    """One number per instance."""

    values: Floats
    gradients: Callable[[Floats], Sequence[Floats]]  # of ``factors @ values`` for given factors; one per input tensor

    def __neg__(self) -> Objectives:
        return Objectives(-self.values, lambda factors: self.gradients(-factors))

    def __sub__(self, other: Objectives) -> Objectives:
        def gradients(factors: Floats) -> list[Floats]:
            return [one - two for one, two in zip(self.gradients(factors), other.gradients(factors), strict=True)]

        return Objectives(self.values - other.values, gradients)

    def positive_part(self) -> Objectives:
        return Objectives(np.maximum(self.values, 0), lambda factors: self.gradients(factors * (self.values > 0)))


class _Reduced(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, objectives: Objectives, divisor: int | None, like: Tensor, *inputs: Tensor) -> Tensor:
        context.objectives, context.divisor = objectives, divisor
        context.kinds = [(tensor.device, tensor.dtype) for tensor in inputs]
        values = objectives.values if divisor is None else objectives.values.sum() / divisor
        return _tensor(values, like.device, torch.promote_types(like.dtype, torch.float32))

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise RuntimeError("softcfn's losses have no second derivatives; do not pass create_graph=True")
        factors = np.empty(len(context.objectives.values))
        factors[:] = as_numpy(upstream) if context.divisor is None else upstream.item() / context.divisor
        gradients = zip(context.objectives.gradients(factors), context.kinds, strict=True)
        return None, None, None, *(_tensor(gradient, *kind) for gradient, kind in gradients)


def uncompiled(method: Method) -> Method:
    """Keep ``torch.compile`` out of a method, whose NumPy calls it would rewrite."""

    @functools.wraps(method)  # torch.compiler.disable alone would load the compiler, which takes seconds
    def call(*arguments: Any, **options: Any) -> Any:
        return (torch.compiler.disable(method) if torch.compiler.is_compiling() else method)(*arguments, **options)

    return cast(Method, call)


def numpy_type(dtype: torch.dtype) -> type:
    """The type in which to hand over numbers. NumPy lacks bfloat16, and some devices lack doubles."""
    return np.float64 if dtype is torch.float64 else np.float32


def _tensor(values: Any, device: torch.device, dtype: torch.dtype) -> Tensor:
    tensor = torch.from_numpy(np.asarray(values, numpy_type(dtype), "C"))
    return tensor if tensor.dtype is dtype and device == _CPU else tensor.to(device, dtype)


def as_tensor(values: Any, like: Tensor) -> Tensor:
    """On the device of ``like``, and of its type."""
    return _tensor(values, like.device, like.dtype)


def as_numpy(value: Any) -> Any:
    """A tensor on any device as an array, which may share its memory. Anything else stays as it is."""
    if not isinstance(value, Tensor):
        return value
    return (value.float() if value.dtype is torch.bfloat16 else value).numpy(force=True)


def reduced(
    objectives: Objectives, reduction: str, like: Tensor, inputs: Sequence[Tensor], tokens: int | None = None
) -> Tensor:
    """The objectives, or their sum or mean, as a function of ``inputs``.

    ``like`` gives the device and the type. That is at least float32, as a batch's sum soon overflows float16.
    """
    divisors = {"none": None, "sum": 1, "mean": max(len(objectives.values), 1)}
    if tokens is not None:
        divisors["token_mean"] = max(tokens, 1)
    if reduction not in divisors:
        raise ModelError(f"invalid reduction: {reduction}; the reductions are {', '.join(divisors)}")
    return _Reduced.apply(objectives, divisors[reduction], like, *inputs)
