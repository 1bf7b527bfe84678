"""Indicators of conjunctions and comparisons. Below, z is the gate and [L, U] bounds its operand.

The rows for a gate that is wanted high say ``z -> rule``; those for one wanted low say ``rule -> z``.
"""

import numpy as np

from softcfn.engines.linear.encoding import Encoding
from softcfn.engines.linear.forms import each, totals
from softcfn.gates.kinds import AND, EQ, FALSE, IS, LE, Floats, Ints, gate_of, negation, ranges


def encode_conjunctions(encoding: Encoding) -> None:
    """``z <= y_i``, and ``z >= sum(y_i) - (n - 1)``.

    A disjunction is the negated conjunction of the negations, which gives ``z >= y_i`` and ``sum(y_i) >= z``.
    """
    plan, gates = encoding.plan, encoding.pending(AND)
    encoding.give_columns(gates)
    low, high = gates[plan.low[gates]], gates[plan.high[gates]]
    owners, literals, _ = plan.operands(low)
    encoding.builder.require(totals(len(low), owners, negation(literals)) >= each(2 * low + 1))
    owners, literals, _ = plan.operands(high)
    encoding.builder.require(each(literals) >= each(2 * high[owners]))


def encode_thresholds(encoding: Encoding) -> None:
    """``a <= c + (U - c)(1 - z)``, and ``a >= c + 1 - (c + 1 - L) z``; or the sum of a's indicators up to c."""
    plan, gates = encoding.plan, encoding.pending(LE)
    by_value = gates[plan.by_value[gate_of(plan.operand(gates, 0))]]
    subjects = plan.operand(by_value, 0)
    lower, upper = plan.bounds(subjects)
    counts = np.maximum(np.minimum(plan.number[by_value], upper) - lower + 1, 0)
    owners, values = ranges(lower.astype(np.int64), counts.astype(np.int64))
    encoding.settle(by_value, totals(len(by_value), owners, encoding.indicator(subjects[owners], values)))

    gates = encoding.pending(LE)
    encoding.give_columns(gates)
    high = gates[plan.high[gates]]
    a, c = plan.operand(high, 0), plan.number[high]
    encoding.builder.require(each(a) <= c + (plan.upper[gate_of(a)] - c) * each(2 * high + 1))
    low = gates[plan.low[gates]]
    a, c = plan.operand(low, 0), plan.number[low]
    encoding.builder.require(each(a) >= c + 1 - (c + 1 - plan.lower[gate_of(a)]) * each(2 * low))


def encode_value_tests(encoding: Encoding) -> None:
    """``a == c`` is one of a's indicators, or else a test of the difference."""
    plan, gates = encoding.plan, encoding.pending(IS)
    by_value = gates[plan.by_value[gate_of(plan.operand(gates, 0))]]
    encoding.settle(by_value, each(encoding.indicator(plan.operand(by_value, 0), plan.number[by_value])))
    if len(gates := encoding.pending(IS)):
        _zero_tests(encoding, gates, plan.operand(gates, 0), np.full(len(gates), FALSE), plan.number[gates])


def encode_equalities(encoding: Encoding) -> None:
    """For each value v: ``z + a_v - b_v <= 1``, and ``z >= a_v + b_v - 1``.

    On two truth values these are the four clauses of ``z <-> (a <-> b)``.
    """
    plan, gates = encoding.plan, encoding.pending(EQ)
    left, right = plan.operand(gates, 0), plan.operand(gates, 1)
    by_value = plan.by_value[gate_of(left)] & plan.by_value[gate_of(right)]
    if not by_value.all():
        _zero_tests(encoding, gates[~by_value], left[~by_value], right[~by_value], np.zeros(len(gates))[~by_value])
    gates, left, right = gates[by_value], left[by_value], right[by_value]
    encoding.give_columns(gates)

    def per_value(chosen: np.ndarray, first: Ints, second: Ints) -> tuple:
        owners, values = encoding.domains(first[chosen] >> 1)
        a, b = (encoding.indicator(side[chosen][owners], values) for side in (first, second))
        return each(2 * gates[chosen][owners]), each(a), each(b)

    z, a, b = per_value(plan.low[gates], left, right)
    encoding.builder.require(z >= a + b - 1)
    z, a, b = per_value(plan.high[gates], left, right)
    encoding.builder.require(z + a - b <= 1)
    z, b, a = per_value(plan.high[gates] & ~(plan.boolean[gate_of(left)] & plan.boolean[gate_of(right)]), right, left)
    encoding.builder.require(z + b - a <= 1)


def _zero_tests(encoding: Encoding, gates: Ints, left: Ints, right: Ints, offsets: Floats) -> None:
    """For d = left - right - offset: ``L(1 - z) <= d <= U(1 - z)``; and, unless z, d >= 1 or d <= -1."""
    plan, builder = encoding.plan, encoding.builder
    encoding.give_columns(gates)
    lower = plan.lower[gate_of(left)] - plan.upper[gate_of(right)] - offsets
    upper = plan.upper[gate_of(left)] - plan.lower[gate_of(right)] - offsets

    def difference(chosen: np.ndarray) -> tuple:
        d = each(left[chosen]) - each(right[chosen]) - offsets[chosen]
        return d, each(2 * gates[chosen]), lower[chosen], upper[chosen]

    hard = plan.required[2 * gates]
    builder.require(difference(hard)[0].equals(0))
    d, z, least, most = difference(plan.high[gates] & ~hard)
    builder.require(d <= most * (1 - z), d >= least * (1 - z))
    low = plan.low[gates] & ~hard
    d, z, least, most = difference(low)
    below = each(builder.new_binaries(d.count, lambda value: value(left[low]) - value(right[low]) < offsets[low]))
    builder.require(d >= 1 - np.maximum(1 - least, 0) * (below + z), d <= np.maximum(most + 1, 0) * (1 - below + z) - 1)
