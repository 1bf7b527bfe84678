"""Copies of a model with rules softened or dropped, or with another objective."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from softcfn._support.errors import ModelError, did_you_mean
from softcfn.model.builder import Builder, checked_penalty, checked_priority
from softcfn.model.problem import Rule, UnknownNameError


class Editor(Builder):
    """The methods of ``Model`` that give a changed copy. The copy shares the variables, and the model is untouched."""

    def soften(self, name: str | Iterable[Any], penalty: Any = None, measure: Any = None, *, priority: int = 0) -> Self:
        """A copy in which the hard rules of that name, or names, are soft. The other arguments are those of ``soft``.

        Without ``penalty``, a dict gives each name its own, and otherwise it is 1. The ``conflict`` or ``relaxation``
        of ``explain_infeasible`` may stand in place of names: those elements become soft, and the others stay hard.

        Elements of a soft rule that an infinite penalty made hard get the penalty too, and keep their rule's measure.
        """
        penalties, other = self._penalties_by_rule(name, penalty), self.copy()
        other.rules = []
        for place, rule in enumerate(self.rules):
            if place not in penalties:
                other.rules.append(rule)
            elif rule.kind == "hard":
                assert rule.holds is not None
                own = penalties[place]
                other.rules += other._soft("soft", rule.name, rule.holds, measure, own, priority, rule.origin)
            else:
                other.rules.append(_with_finite_penalties(rule, penalties[place], measure, priority))
        return other

    def _penalties_by_rule(self, chosen: Any, penalty: Any) -> dict[int, Any]:
        """The new penalty of each rule to soften, by its place. It is infinite for the elements that stay hard."""
        items = [chosen] if _is_element(chosen) else _listed(chosen)
        elements = [item for item in items if _is_element(item)]
        names = self._rule_names([item for item in items if not _is_element(item)])
        hard = {place: rule for place, rule in enumerate(self.rules) if rule.kind != "repair" and _is_hard(rule)}
        if soft := names.difference(rule.name for rule in hard.values()):
            raise ModelError(f"the rule {min(soft)!r} is not hard, so it cannot be softened")

        def penalty_of(key: Any) -> Any:
            if penalty is not None:
                return penalty
            return chosen[key] if isinstance(chosen, Mapping) else 1.0

        penalties: dict[int, Any] = {}
        for element in elements:
            rule = hard.get(element.rule)
            if rule is None or rule.name != element.name:
                raise ModelError(f"{str(element)!r} is not part of a hard rule of this model, so it cannot be softened")
            if element.rule not in penalties:
                penalties[element.rule] = np.full(rule.shape, math.inf)
            index = element.index[len(rule.origin) :]
            asked = checked_penalty(penalty_of(element), rule.shape)
            penalties[element.rule][index] = np.broadcast_to(asked, rule.shape)[index]
        return penalties | {place: penalty_of(rule.name) for place, rule in hard.items() if rule.name in names}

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
        names, known = _listed(name), self.rule_names
        for each in names:
            if not isinstance(each, str):
                raise TypeError(f"give the name of a rule, or a list of names, not {each!r}")
        if unknown := set(names).difference(known):
            hint = did_you_mean(min(unknown), known) or f"the rules are {known[:20]}"
            raise UnknownNameError(f"no rule is named {min(unknown)!r}; {hint}")
        return set(names)


def _listed(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def _is_element(item: Any) -> bool:
    """Whether it is a ``HardElement``, a class of the layers above."""
    return isinstance(item, tuple) and hasattr(item, "rule")


def _is_hard(rule: Rule) -> bool:
    return rule.kind == "hard" or bool(np.any(np.equal(rule.penalty, math.inf)))


def _with_finite_penalties(rule: Rule, penalty: Any, measure: Any, priority: int) -> Rule:
    if measure is not None or checked_priority(priority) not in (0, rule.priority):
        raise ModelError(f"the rule {rule.name!r} was stated as a soft one, so it keeps its own measure and priority")
    penalties = np.where(np.equal(rule.penalty, math.inf), checked_penalty(penalty, rule.shape), rule.penalty)
    return rule._replace(penalty=checked_penalty(penalties, rule.shape))
