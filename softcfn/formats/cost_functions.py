"""From the functions of a .wcsp, .cfn or .uai file to the rules of a model.

Costs here are to be minimised. Each kind of part gives its ``reward``, the total of its least costs that are negative;
the ``most`` that it can cost without forbidding; itself ``in_units``; and its expressions, when ``stated``.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from softcfn.expressions import Expr, Kind, stack
from softcfn.formats.precision import decimals_held, decimals_needed, decimals_used
from softcfn.formats.source import FormatError
from softcfn.formats.tables import Dense, Listed, Stated
from softcfn.gates.kinds import EXACT, FALSE, RATIO, TRUE, Floats, Ints
from softcfn.model.builder import Builder
from softcfn.model.problem import Rule


class Term(NamedTuple):
    """``weight * amount``, where the amount is a whole number from 0 to ``most``. A negative term is constant."""

    weight: float
    amount: Expr
    most: int
    holds: Callable[[], Expr] | None = None  # a better way to say ``amount <= 0``

    def zero(self) -> Expr:
        if self.holds is not None:
            return self.holds()
        return ~self.amount if self.amount.kind is Kind.BOOLEAN else self.amount <= 0

    def in_units(self, scale: float) -> "Term":
        weight = self.weight * scale
        if not (0 < weight < 0.5 < weight * self.most):
            return self._replace(weight=float(np.rint(weight)))
        divisor = round(1 / weight)  # the amount is in a finer unit, so it is rounded in place of the weight
        return Term(1.0, (self.amount + divisor // 2) // divisor, self.most // divisor + 1)


def hard_term(rule: Expr) -> Term:
    return Term(math.inf, ~rule, 1)


def whole_amounts(costs: Floats, most_summed: int) -> tuple[Floats, float]:
    """Costs of which an amount is built, as whole numbers; and their unit, which is the weight of that amount."""
    total = np.abs(costs[np.isfinite(costs)]).max(initial=0) * most_summed
    decimals = decimals_used(decimals_needed(costs), total)
    return np.rint(costs * 10.0**decimals), 10.0**-decimals


def value_counts(x: Expr, values: Ints) -> Expr:
    """How many of the variables have each value."""
    return (x == values[:, None]).sum(-1)


class Formula(NamedTuple):
    """A function given by a keyword and parameters."""

    function: int
    terms: list[Term]

    def reward(self) -> float:
        return sum(term.weight for term in self.terms if term.weight < 0)

    def most(self, slack: float) -> float:
        return sum(term.weight * term.most for term in self.terms if term.weight < slack)

    def in_units(self, scale: float) -> "Formula":
        return self._replace(terms=[term.in_units(scale) for term in self.terms])

    def stated(self, x: Expr, sizes: Ints, slack: float) -> Stated:
        soft = [term for term in self.terms if term.weight and term.weight < slack]
        rules = [term.zero() for term in self.terms if term.weight >= slack]
        cost = stack([term.amount * term.weight for term in soft]).sum().wires if soft else FALSE
        allowed = TRUE if not rules else rules[0].wires if len(rules) == 1 else stack(rules).all().wires
        return Stated(np.array([self.function]), np.array([cost]), np.array([allowed]), self.most(slack))


Part = Dense | Listed | Formula


def costs_and_rules(x: Expr, sizes: Ints, parts: Sequence[Part], bound: float = math.inf) -> tuple[Expr, Expr, float]:
    """Per function its finite cost and whether it is allowed, and a bound on the total of those costs.

    A tuple is forbidden if it reaches ``bound`` even with every negative cost that the other functions have.
    """
    slack = bound - sum(part.reward() for part in parts)
    stated = [part.stated(x, sizes, slack) for part in parts]
    count = sum(len(part.functions) for part in stated)
    costs, allowed = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for part in stated:
        costs[part.functions], allowed[part.functions] = part.costs, part.allowed
    return Expr(x.tape, costs, Kind.REAL), Expr(x.tape, allowed, Kind.BOOLEAN), sum(part.most for part in stated)


def in_units(parts: Sequence[Part], bound: Fraction, needed: int) -> tuple[Sequence[Part], float, int]:
    """The parts and the bound in units of ``10**-decimals``, and that number, for costs with ``needed`` decimals.

    Costs with too many digits for that stay as they are, unless their total must be compared with the bound.
    """
    decimals = 0
    if needed:
        reward = sum(part.reward() for part in parts)
        most = sum(part.most(float(bound) - reward) for part in parts)
        total = max(most, -reward)
        if needed > decimals_held(total) and most < float(bound):
            return parts, float(bound), 0
        decimals = decimals_used(needed, total)
        with np.errstate(over="ignore"):
            parts = [part.in_units(10.0**decimals) for part in parts]
    return parts, float(math.ceil(bound * 10**decimals)), decimals


def add_functions(
    model: Builder,
    x: Expr,
    sizes: Ints,
    parts: Sequence[Part],
    bound: float,
    *,
    names: Sequence[str] | None = None,
    decimals: int = 0,
) -> None:
    """Add a rule per named function, or arrays of rules called "function"; and the bound if a total can reach it."""
    costs, allowed, most = costs_and_rules(x, sizes, parts, bound)
    if max(most, -sum(part.reward() for part in parts)) >= EXACT:
        raise FormatError(
            "the costs that do not forbid can add up to 2**53 or more, past the range in which they are held exactly; "
            "lower the bound or the costs"
        )
    sign = -1 if model.maximizing else 1
    values, unit = costs, sign * 10.0**decimals
    if unit != 1:  # the operator / would check its divisor, and wait for the compiler to do so
        values = costs.rearranged(x.tape.binary(RATIO, costs.wires, x.tape.constant(unit)))
    hard, soft = allowed.wires != TRUE, costs.wires != FALSE
    if names is None:
        if hard.any():
            model.hard(allowed, name="function")
        if soft.any():
            model.penalize(values, sign, name="function")
    else:  # as those methods would, without their checks of each rule
        tape, penalty = x.tape, float(sign)
        for name, rule, cost, forbids, pays in zip(names, allowed.wires, values.wires, hard, soft, strict=True):
            if forbids:
                model.rules.append(Rule("hard", name, Expr(tape, rule, Kind.BOOLEAN), None, None, math.inf))
            if pays:
                model.rules.append(Rule("penalty", name, None, None, Expr(tape, cost, Kind.REAL), penalty))
    if most >= bound:
        model.hard(costs.sum() < float(bound), name="lower bound" if model.maximizing else "upper bound")
