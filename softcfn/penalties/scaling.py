"""Multiplying a model's declared penalties by weights."""

import math
from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from softcfn.errors import ModelError
from softcfn.problem import Problem, Rule

AnyModel = TypeVar("AnyModel", bound=Problem)


def is_soft(rule: Rule) -> bool:
    """Whether the rule has a finite penalty anywhere."""
    return rule.penalty < math.inf if isinstance(rule.penalty, float) else bool((rule.penalty < math.inf).any())


def _scaled_rule(rule: Rule, weight: float) -> Rule:
    if isinstance(rule.penalty, float):
        return rule if rule.penalty == math.inf else rule._replace(penalty=rule.penalty * weight)
    return rule._replace(penalty=rule.penalty * np.where(rule.penalty == math.inf, 1.0, weight))


def scaled(model: AnyModel, weights: Mapping[str, float]) -> AnyModel:
    """A copy with each named rule's finite penalties multiplied by its weight."""
    other = model.copy()
    other.rules = [_scaled_rule(rule, weights[rule.name]) if rule.name in weights else rule for rule in model.rules]
    for rule in model.rules:
        if rule.kind == "repair" and weights.get(rule.name, 0) < 0:
            raise ModelError(
                f"the rule {rule.name!r} has no closed form for its Hamming measure, so its weight cannot be negative"
            )
    return other
