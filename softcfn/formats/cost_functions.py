"""From the functions of a .wcsp, .cfn or .uai file to the rules of a model.

Costs here are to be minimised, and are whole multiples of the file's precision except in a .uai file.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from softcfn.expressions import Expr, Kind, stack
from softcfn.formats.source import FormatError, Source
from softcfn.formats.tables import Dense, Listed, Stated
from softcfn.gates.kinds import EXACT, FALSE, RATIO, TRUE, Ints
from softcfn.inference.model import Model
from softcfn.model.problem import Rule


class Term(NamedTuple):
    """``weight * amount``, where the amount is a whole number from 0 to ``most``."""

    weight: float
    amount: Expr
    most: int
    holds: Callable[[], Expr] | None = None  # a better way to say ``amount <= 0``

    def zero(self) -> Expr:
        if self.holds is not None:
            return self.holds()
        return ~self.amount if self.amount.kind is Kind.BOOLEAN else self.amount <= 0


def value_counts(x: Expr, values: Ints) -> Expr:
    """How many of the variables have each value."""
    return (x == values[:, None]).sum(-1)


class Formula(NamedTuple):
    """A function given by a keyword and parameters."""

    function: int
    terms: list[Term]

    def reward(self) -> float:
        return 0.0

    def stated(self, x: Expr, sizes: Ints, slack: float) -> Stated:
        soft = [term for term in self.terms if 0 < term.weight < slack]
        rules = [term.zero() for term in self.terms if term.weight >= slack]
        cost = stack([term.amount * term.weight for term in soft]).sum().wires if soft else FALSE
        allowed = TRUE if not rules else rules[0].wires if len(rules) == 1 else stack(rules).all().wires
        most = sum(term.weight * term.most for term in soft)
        return Stated(np.array([self.function]), np.array([cost]), np.array([allowed]), most)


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


def add_functions(
    model: Model,
    source: Source,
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
            f"{source.path}: the costs that do not forbid can add up to 2**53 times the precision or more, past the "
            "range in which they are held exactly; lower the bound, the costs or the number of decimals"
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
