"""Copies of a model with rules softened or dropped, or with another objective."""

import difflib
import math
from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.model.builder import Builder, checked_penalty, checked_priority
from softcfn.model.problem import Rule, UnknownNameError


class Editor(Builder):
    """The methods of ``Model`` that give a changed copy. The copy shares the variables, and the model is untouched."""

    def soften(self, name: str | Iterable[str], penalty: Any = 1.0, measure: Any = None, *, priority: int = 0) -> Self:
        """A copy in which the hard rules of that name, or names, are soft. The other arguments are those of ``soft``.

        Elements of a soft rule that an infinite penalty made hard get the penalty too, and keep their rule's measure.
        """
        names, other = self._rule_names(name), self.copy()
        other.rules, softened = [], set()
        for rule in self.rules:
            if rule.name not in names or rule.kind == "repair" or not _is_hard(rule):
                other.rules.append(rule)
                continue
            softened.add(rule.name)
            if rule.kind == "hard":
                assert rule.holds is not None
                other.rules += other._soft("soft", rule.name, rule.holds, measure, penalty, priority, rule.origin)
            else:
                other.rules.append(_with_finite_penalties(rule, penalty, measure, priority))
        if names - softened:
            raise ModelError(f"the rule {min(names - softened)!r} is not hard, so it cannot be softened")
        return other

    def without(self, name: str | Iterable[str]) -> Self:
        """A copy without the rules of that name, or names."""
        names, other = self._rule_names(name), self.copy()
        other.rules = [rule for rule in self.rules if rule.name not in names]
        other.dropped_count += len(self.rules) - len(other.rules)
        return other

    def without_objective(self) -> Self:
        """A copy with the rules alone, on which ``minimize`` or ``maximize`` can be called again."""
        other = self.copy()
        other.score, other.maximizing = None, False
        return other

    @property
    def rule_names(self) -> list[str]:
        """The names of the rules, each once, in the order stated."""
        return list(dict.fromkeys(rule.name for rule in self.rules))

    def _rule_names(self, name: str | Iterable[str]) -> set[str]:
        names, known = (
            list(name) if isinstance(name, Iterable) and not isinstance(name, str) else [name],
            self.rule_names,
        )
        if not all(isinstance(each, str) for each in names):
            raise TypeError(f"give the name of a rule, or a list of names, not {name!r}")
        if unknown := set(names).difference(known):
            close = difflib.get_close_matches(min(unknown), known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"the rules are {known[:20]}"
            raise UnknownNameError(f"no rule is named {min(unknown)!r}; {hint}")
        return set(names)


def _is_hard(rule: Rule) -> bool:
    return rule.kind == "hard" or bool(np.any(np.equal(rule.penalty, math.inf)))


def _with_finite_penalties(rule: Rule, penalty: Any, measure: Any, priority: int) -> Rule:
    if measure is not None or checked_priority(priority) not in (0, rule.priority):
        raise ModelError(f"the rule {rule.name!r} was stated as a soft one, so it keeps its own measure and priority")
    penalties = np.where(np.equal(rule.penalty, math.inf), checked_penalty(penalty, rule.shape), rule.penalty)
    return rule._replace(penalty=checked_penalty(penalties, rule.shape))
