"""The interface for stating a problem:

maximise  score(y) - sum_j penalty_j * d_j(y)      subject to the hard rules
"""

from __future__ import annotations

import math
import operator
import reprlib
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sized
from typing import Any

import numpy as np

from softcfn._support.errors import ModelError
from softcfn.expressions import Expr, Kind, Labels, LabelSet
from softcfn.expressions.array import collected, elements_of, numeric_on
from softcfn.expressions.data import BOOLEAN, at, numbers, whole_numbers
from softcfn.expressions.functions import rule_on
from softcfn.expressions.interop import adapt_pandas
from softcfn.gates.kinds import EXACT, Floats, Ints
from softcfn.gates.tape import Wires, check_size
from softcfn.model import measures
from softcfn.model.problem import Problem, Rule, RuleKind, Variable

Shape = int | tuple[int, ...]


class Builder(Problem):
    """The methods of ``Model`` that state a problem. Layers below the engines build their models with it."""

    def labels(
        self, shape: Shape, labels: Iterable[Hashable] | Mapping[Any, Any] | LabelSet, name: str | None = None
    ) -> Labels:
        """An array with one of ``labels`` in each cell. They are listed, or given as ``label2id`` or ``id2label``."""
        label_set = LabelSet.of(labels)
        return self._declare(name, "y", shape, 0, len(label_set) - 1, lambda wires: Labels(self.tape, wires, label_set))

    def bools(self, shape: Shape = (), name: str | None = None) -> Expr:
        """An array of truth values."""
        return self._declare(name, "b", shape, 0, 1, lambda wires: Expr(self.tape, wires, Kind.BOOLEAN))

    def ints(self, shape: Shape, lower: Any, upper: Any, name: str | None = None) -> Expr:
        """An array of integers. The bounds are inclusive, and broadcast to the shape."""
        if not (type(lower) is int and type(upper) is int and -EXACT < lower <= upper < EXACT):
            lower, upper = _checked_bounds(_checked_shape(shape), lower, upper)
        return self._declare(name, "x", shape, lower, upper, lambda wires: Expr(self.tape, wires, Kind.INTEGER))

    def _declare(
        self, name: str | None, stem: str, shape: Shape, lower: Any, upper: Any, wrap: Callable[[Wires], Any]
    ) -> Any:
        if name is None:
            number = len(self.variables)
            while (unused := f"{stem}{number or ''}") in self.variables:
                number += 1
            name = unused
        elif _checked_name(name) in self.variables:
            raise ModelError(f"a variable named {name!r} already exists")
        first = self.tape.variable_count
        array = wrap(self.tape.variables(_checked_shape(shape), lower, upper))
        self.variables[name] = variable = Variable(name, array, first)
        self.declarations.append(variable)
        if sys.modules.get("pandas"):
            adapt_pandas(Expr)
        return array

    def maximize(self, score: Any) -> None:
        """Maximise ``score`` less the penalties."""
        self._set_score(score, True)

    def minimize(self, cost: Any) -> None:
        """Minimise ``cost`` plus the penalties."""
        self._set_score(cost, False)

    def _set_score(self, score: Any, maximizing: bool) -> None:
        if self.score is not None:
            raise ModelError(
                "the model already has an objective; add the terms up in one call, or use penalize. To replace it, "
                "start from m.without_objective()"
            )
        expression = numeric_on(self.tape, score)
        if expression.shape:
            raise ModelError(f"the objective must be one number, but has shape {expression.shape}; use .sum()")
        self.check_owns(expression)
        self.score, self.maximizing = expression, maximizing

    def hard(self, rule: Any, *, name: str | None = None, measure: Any = None) -> None:
        """Every element of ``rule`` must hold. The measure only guides local search."""
        name = self._rule_name(name)
        if type(rule) is Expr and rule.kind is BOOLEAN and rule.tape is self.tape and measure is None:  # as in loops
            self.check_owns(rule)
            self.rules.append(Rule("hard", name, rule, None, None, math.inf))
            return
        self.rules += [
            Rule("hard", name, holds, self._measure(holds, measure), None, math.inf, 0, origin)
            for holds, _, origin in self._arrays_of_rules(rule, None)
        ]

    def soft(
        self, rule: Any, penalty: Any = 1.0, *, name: str | None = None, measure: Any = None, priority: int = 0
    ) -> None:
        """Each broken element of ``rule`` pays its penalty, times its measure if one is given.

        A penalty of +inf makes the element hard, and a negative one is a reward. ``measure`` is "amount", "hamming",
        "learn" or an expression. Higher priorities are optimised first; the score has priority 0.
        """
        name = self._rule_name(name)
        if type(rule) is Expr and rule.kind is BOOLEAN and rule.tape is self.tape:  # as in loops
            if measure is None and type(penalty) is float and penalty > -math.inf and type(priority) is int:
                self.check_owns(rule)
                self.rules.append(Rule("soft", name, rule, None, None, penalty, priority))
            else:
                self.rules += self._soft("soft", name, rule, measure, penalty, priority)
            return
        self.rules += [
            part
            for holds, its_penalty, origin in self._arrays_of_rules(rule, penalty)
            for part in self._soft("soft", name, holds, measure, its_penalty, priority, origin)
        ]

    def _arrays_of_rules(
        self, rule: Any, penalty: Any, origin: tuple[int, ...] = ()
    ) -> list[tuple[Expr, Any, tuple[int, ...]]]:
        """A rule as one array or, if it is a list of rules of unequal shapes, as several: with penalty and place."""
        rule = rule if isinstance(rule, Expr) else collected(rule)
        try:
            holds = rule_on(self.tape, rule)
        except ModelError:
            if not isinstance(rule, list | tuple):
                raise
        else:
            self.check_owns(holds)
            return [(holds, penalty, origin)]
        if any(type(part) is int for part in rule):
            raise TypeError("a list of rules holds a number; the penalty is an argument of its own")
        is_listed = isinstance(penalty, list | tuple) or getattr(penalty, "ndim", 0) > 0
        penalties = elements_of(penalty) if is_listed else [penalty] * len(rule)
        if len(penalties) != len(rule):
            raise ModelError(f"{len(rule)} rules of unequal shapes need one penalty or one each, not {len(penalties)}")
        return [
            array
            for place, part in enumerate(rule)
            for array in self._arrays_of_rules(part, penalties[place], (*origin, place))
        ]

    def _measure(self, holds: Expr, measure: Any) -> Any:
        measure = measures.checked(holds, measure)
        if isinstance(measure, Expr):
            self.check_owns(measure)
        return measure

    def soft_prefix(
        self,
        y: Expr,
        rule_of: Callable[[Any], Any],
        penalty: Any = 1.0,
        *,
        name: str | None = None,
        measure: str | None = None,
        priority: int = 0,
    ) -> None:
        """Pay the penalty for each prefix ``y[:1]``, ..., ``y[:n]`` on which ``rule_of(prefix)`` is broken."""
        if not isinstance(y, Expr) or not y.ndim or not callable(rule_of):
            raise TypeError("soft_prefix takes an array of expressions, then a function from a prefix to a rule")
        name, tape = self._rule_name(name), self.tape
        rules = [rule_on(tape, rule_of(y[:end])) for end in range(1, len(y) + 1)]
        wires = [rule.wires for rule in rules]
        if len({rule.shape for rule in rules}) <= 1 and not (isinstance(measure, str) and measure != "amount"):
            stacked = Expr(tape, np.array(wires, np.int64), Kind.BOOLEAN)
            self.rules += self._soft("prefix", name, stacked, measure, penalty, priority)
            return
        penalties = _broadcast(numbers(penalty, "the penalty")[0], (len(y),), "the penalty", "the list of prefixes")
        self.rules += [
            part
            for last, rule in enumerate(rules)
            for part in self._soft("prefix", name, rule, measure, penalties[last], priority, (last,))
        ]

    def soft_cases(
        self, cases: Iterable[tuple[Any, Any]], penalty: Any = 1.0, *, name: str | None = None, priority: int = 0
    ) -> None:
        """For pairs ``(rule, d)`` with d > 0, pay the penalty times the sum of the d of the broken rules."""
        name, rules = self._rule_name(name), []
        for number, case in enumerate(cases):
            if not isinstance(case, tuple | list) or len(case) != 2:
                raise TypeError(f"each case must be a pair (rule, d), but case {number} is {case!r}")
            holds, size = rule_on(self.tape, case[0]), numbers(case[1], f"the d of case {number}")[0]
            if not np.all((size > 0) & (size < np.inf)):
                raise ModelError(f"the d of case {number} must be positive and finite, not {case[1]!r}")
            self.check_owns(holds)
            distance = ~holds * _broadcast(size, holds.shape, f"the d of case {number}", "its rule")
            weights = checked_penalty(penalty, holds.shape)
            rules.append(Rule("cases", name, holds, None, distance, weights, checked_priority(priority), (number,)))
        self.rules += rules

    def penalize(self, expression: Any, penalty: Any = 1.0, *, name: str | None = None, priority: int = 0) -> None:
        """Each element of ``expression`` pays its value times its penalty. At a penalty of +inf it must be zero."""
        distance = numeric_on(self.tape, collected(expression))
        self.check_owns(distance)
        weights = checked_penalty(penalty, distance.shape)
        self.rules.append(
            Rule("penalty", self._rule_name(name), None, None, distance, weights, checked_priority(priority))
        )

    def _soft(
        self,
        kind: RuleKind,
        name: str,
        holds: Expr,
        measure: Any,
        penalty: Any,
        priority: int,
        origin: tuple[int, ...] = (),
    ) -> list[Rule]:
        weights, priority = checked_penalty(penalty, holds.wires.shape), checked_priority(priority)
        self.check_owns(holds)
        if measure is None:
            return [Rule(kind, name, holds, None, None, weights, priority, origin)]
        measure, distance, added = self._measure(holds, measure), None, []
        if isinstance(measure, Expr):
            distance = measures.graded(holds, measure)
        elif measure == "learn":
            distance = measures.graded(holds, self._learned_measure(holds))
        elif measure == "hamming":
            from softcfn.model.measures.hamming import hamming

            distance, repairs = hamming(holds, name)
            if np.any((repairs.wires != 1) & (weights < 0)):
                raise ModelError(
                    f"the rule {name!r} has no closed form for its Hamming measure, and a repaired copy is wrong under "
                    "a reward; give it a positive penalty or another measure"
                )
            added = [Rule("repair", name, repairs, None, distance, math.inf)] if np.any(repairs.wires != 1) else []
        return [Rule(kind, name, holds, measure, distance, weights, priority, origin), *added]

    def _learned_measure(self, rule: Expr) -> Expr:
        """A learned estimate of the rule's Hamming cost. Learning lies above this layer: see ``Model``."""
        raise NotImplementedError

    def _rule_name(self, name: str | None) -> str:
        return f"rule {len(self.rules) + self.dropped_count + 1}" if name is None else _checked_name(name)


def _checked_name(name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"a name must be text, not {name!r}")
    return name


def _checked_bounds(shape: tuple[int, ...], lower: Any, upper: Any) -> tuple[Ints, Ints]:
    least = _broadcast(whole_numbers(lower, "a lower bound"), shape, "the lower bound", "the array")
    most = _broadcast(whole_numbers(upper, "an upper bound"), shape, "the upper bound", "the array")
    if np.any(least > most):
        index = tuple(np.argwhere(least > most)[0])
        raise ModelError(f"empty domain{at(index)}: the lower bound {least[index]} is above the upper {most[index]}")
    return least, most


def _checked_shape(shape: Any) -> tuple[int, ...]:
    if type(shape) is tuple and not shape:
        return ()
    if type(shape) is int and shape >= 0:
        check_size(shape)
        return (shape,)
    lengths = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
    try:
        lengths = tuple(map(operator.index, lengths))
    except TypeError:
        lengths = (-1,)
    if min(lengths, default=0) < 0:
        hint = "; for a variable per item, pass len(items)" if isinstance(shape, Sized) else ""
        given = reprlib.repr(shape)
        raise ModelError(f"a shape must be a whole number or a tuple of them, none negative, not {given}{hint}")
    check_size(math.prod(lengths))
    return lengths


def checked_priority(priority: int) -> int:
    try:
        return operator.index(priority)
    except TypeError:
        raise TypeError(f"a priority must be a whole number, not {priority!r}") from None


def checked_penalty(penalty: Any, shape: tuple[int, ...]) -> float | Floats:
    if (type(penalty) is float or isinstance(penalty, float | int)) and penalty > -math.inf:
        return float(penalty)
    if isinstance(penalty, Expr):
        raise TypeError("a penalty must be a constant; for one that varies write m.penalize(~rule * expression)")
    weights = numbers(penalty, "the penalty")[0].astype(float)
    if np.count_nonzero(weights == -np.inf):
        raise ModelError("a penalty of -inf would be an infinite reward; to forbid a rule, make its negation hard")
    return _broadcast(weights, shape, "the penalty", "the rule") if weights.ndim else float(weights)


def _broadcast(values: Any, shape: tuple[int, ...], what: str, whose: str) -> Any:
    try:
        return np.broadcast_to(values, shape)
    except ValueError:
        raise ModelError(f"{what} has shape {values.shape}, but {whose} has shape {shape}") from None
