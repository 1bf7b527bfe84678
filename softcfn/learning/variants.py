"""Variants of a model, in which other rules stand in for its Python predicates, or its learned measures are changed."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from softcfn.compiler.network import Network, compile_network
from softcfn.compiler.terms import TAPE_LOCK
from softcfn.expressions import Expr
from softcfn.gates.kinds import CALL, Ints
from softcfn.gates.rewrite import substituted
from softcfn.gates.simplify import cone
from softcfn.learning.stand_ins import StandIn
from softcfn.model.problem import Problem, Rule
from softcfn.rules.predicate import call_at

Change = Callable[[Rule], Rule]  # of a rule whose measure is "learn"


def can_harden(rule: Rule) -> bool:
    return rule.is_learned and rule.kind != "hard" and bool(np.all(rule.penalty > 0))


def unchanged(rule: Rule) -> Rule:
    return rule


def hardened(rule: Rule) -> Rule:
    """A soft rule as a hard one, unless it is a reward."""
    if rule.kind == "hard" or not np.all(rule.penalty > 0):
        return rule
    return rule._replace(kind="hard", measure=None, distance=None, penalty=math.inf)


def bare(rule: Rule) -> Rule:
    """The rule as if it had been stated with no measure."""
    return rule._replace(measure=None, distance=None)


class Variants:
    """States variants of a network's model on a copy of its tape, so that the user's model gains nothing.

    With ``is_guided``, hard rules keep the guides that were learned for them, until a stand-in makes them needless.
    """

    def __init__(self, network: Network, *, is_guided: bool) -> None:
        self.network, self.problem = network, network.problem
        guided = (self.problem.with_learned_guides() if is_guided else self.problem).rules
        with TAPE_LOCK:
            self.tape = self.problem.tape.copy()
        self._rules = [self._with_explicit_guide(rule) for rule in guided]
        graded = self._calls([rule.holds for rule in self.problem.rules if rule.is_learned and rule.kind != "hard"])
        self.stand_ins = [
            StandIn(2 * gate, *call_at(self.tape, gate), gate in graded)
            for gate in self._calls(self._parts(self._rules))
        ]

    def _with_explicit_guide(self, rule: Rule) -> Rule:
        """A restated rule is a plain expression, from which nothing can be learned, and which has no guide."""
        if rule.kind != "hard" or not (rule.is_learned or rule.measure is None):
            return rule
        if (guide := getattr(rule.holds, "guide", None)) is None:
            return rule._replace(measure=None)
        operands = copy.copy(rule.holds.operands)  # type: ignore[union-attr]
        operands.tape = self.tape
        return rule._replace(measure=guide(operands, **rule.holds.options))  # type: ignore[union-attr]

    def _parts(self, rules: Sequence[Rule]) -> list[object]:
        return [self.problem.score, *(part for rule in rules for part in (rule.holds, rule.measure, rule.distance))]

    def _calls(self, parts: Sequence[object]) -> list[int]:
        gates = cone(self.tape, _wires(parts))
        return gates[self.tape.op[gates] == CALL].tolist()

    def in_learned_rules(self) -> list[StandIn]:
        """The uses of predicates in the rules whose measure is "learn"."""
        gates = set(self._calls([rule.holds for rule in self.problem.rules if rule.is_learned]))
        return [each for each in self.stand_ins if each.literal // 2 in gates]

    def has_learned_grade(self) -> bool:
        """Whether "learn" has given any rule more than the 0-1 measure, by the stand-ins' fits."""
        blank = {each.literal for each in self.stand_ins if each.fit is None or each.fit.is_empty}
        rules = (rule.holds for rule in self.problem.rules if rule.is_learned)
        return not blank.issuperset(_wires(list(rules)).tolist())

    def compiled(self, guesses: Mapping[StandIn, Expr], change: Change = unchanged, *, graded: bool) -> Network:
        """The variant with these guesses in place of predicates, within the network's domains."""
        problem, count = self._restated(guesses, change), self.network.variable_count
        lower, upper = self.tape.lower.copy(), self.tape.upper.copy()
        lower[:count], upper[:count] = self.network.lower, self.network.upper
        return compile_network(problem, graded=graded, domains=(lower, upper))

    def _restated(self, guesses: Mapping[StandIn, Expr], change: Change) -> Problem:
        old = np.array([stand_in.literal for stand_in in guesses], np.int64)
        new = np.array([stand_in.corrected(guess).wires for stand_in, guess in guesses.items()], np.int64)
        rules = list(self._rules)
        for place, stated in enumerate(self.problem.rules):
            if stated.is_learned:
                calls = 2 * np.array(self._calls([stated.holds]))
                if stated.kind == "hard" and len(calls) and np.isin(calls, old).all():
                    rules[place] = bare(rules[place])  # the amount by which a stand-in is missed is its function
                rules[place] = change(rules[place])
        parts = self._parts(rules)
        roots = _wires(parts)
        while np.isin(old, 2 * cone(self.tape, roots)).any():  # more than once if a predicate's operands use another
            roots = substituted(self.tape, roots, old, new)
        ends = np.cumsum([part.size if isinstance(part, Expr) else 0 for part in parts])
        score, *rest = (
            Expr(self.tape, roots[end - part.size : end].reshape(part.shape)[()], part.kind)
            if isinstance(part, Expr)
            else part
            for part, end in zip(parts, ends, strict=True)
        )
        problem = self.problem.copy()
        problem.tape, problem.score, problem.flattened = self.tape, score, {}  # type: ignore[assignment]
        problem.rules = [
            rule._replace(holds=holds, measure=measure, distance=distance)  # type: ignore[arg-type]
            for rule, holds, measure, distance in zip(rules, rest[::3], rest[1::3], rest[2::3], strict=True)
        ]
        return problem


def _wires(parts: Sequence[object]) -> Ints:
    return np.concatenate([np.zeros(0, np.int64), *(part.wires.ravel() for part in parts if isinstance(part, Expr))])
