"""Multiplying a model's declared penalties by weights."""

import math
from collections.abc import Mapping
from typing import TypeVar

from softcfn.model.problem import Problem, Rule

AnyModel = TypeVar("AnyModel", bound=Problem)


def is_soft(rule: Rule) -> bool:
    """Whether the rule has a finite penalty anywhere."""
    return rule.penalty < math.inf if isinstance(rule.penalty, float) else bool((rule.penalty < math.inf).any())


def scaled(model: AnyModel, weights: Mapping[str, float]) -> AnyModel:
    """A copy with each named rule's finite penalties multiplied by its weight."""
    other = model.copy()
    other.rules = [rule.weighted(weights[rule.name]) if rule.name in weights else rule for rule in model.rules]
    return other
