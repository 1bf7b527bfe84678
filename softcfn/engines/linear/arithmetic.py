"""Numbers: sums, maxima, choices, products, quotients and counts of distinct values. Below, t is the gate.

Every big-M comes from the bounds of the gates involved.
"""

import numpy as np

from softcfn.engines.linear.encoding import Encoding, UnencodableError
from softcfn.engines.linear.forms import Forms, each, totals
from softcfn.gates.kinds import DISTINCT, DIV, FALSE, MAX, MUL, SELECT, SUM, Ints, gate_of, negation, ranges


def encode_sums(encoding: Encoding) -> None:
    """A sum is substituted where it is used, unless the plan stores it in a column, as for a running total."""
    plan, gates = encoding.plan, encoding.pending(SUM)
    inlined, stored = gates[~plan.stored[gates]], gates[plan.stored[gates]]
    encoding.settle(inlined, totals(len(inlined), *plan.operands(inlined)) + plan.number[inlined])
    if len(stored):
        encoding.give_columns(stored)
        value = totals(len(stored), *plan.operands(stored)) + plan.number[stored]
        encoding.builder.require(value.equals(each(2 * stored)))


def encode_maxima(encoding: Encoding) -> None:
    """``t >= a_i``; and for one chosen i, ``t <= a_i``. The constant is t's lower bound, and may be the one chosen."""
    plan, builder, gates = encoding.plan, encoding.builder, encoding.pending(MAX)
    encoding.give_columns(gates)
    low = gates[plan.low[gates]]
    owners, literals, _ = plan.operands(low)
    builder.require(each(2 * low[owners]) >= each(literals))
    if not len(high := gates[plan.high[gates]]):
        return
    owners, literals, _ = plan.operands(high)
    t, (least, most) = 2 * high[owners], plan.bounds(literals)

    def first_greatest(value):  # type: ignore[no-untyped-def]
        reaching = np.flatnonzero(value(literals) == value(t))
        return np.isin(np.arange(len(t)), reaching[np.unique(owners[reaching], return_index=True)[1]])

    chosen = builder.new_binaries(len(t), first_greatest)
    builder.require(
        totals(len(high), owners, chosen) <= 1,
        each(t) <= each(literals) + (plan.upper[gate_of(t)] - least) * each(negation(chosen)),
        each(2 * high) <= totals(len(high), owners, chosen, most - plan.lower[gate_of(t)]) + plan.lower[high],
    )


def encode_choices(encoding: Encoding) -> None:
    """Where the index is v, ``t == a_v``; and t lies within the bounds of the option chosen."""
    plan, builder, gates = encoding.plan, encoding.builder, encoding.pending(SELECT)
    encoding.give_columns(gates)
    for chosen, sign in ((gates[plan.high[gates]], 1.0), (gates[plan.low[gates]], -1.0)):
        index = plan.operand(chosen, 0)
        owners, places = ranges(0 * chosen, plan.arity(chosen) - 1)
        on = encoding.indicator(index[owners], places)
        owners, places, on = owners[on != FALSE], places[on != FALSE], on[on != FALSE]
        t, options = 2 * chosen[owners], plan.literals[plan.start[chosen][owners] + 1 + places]
        near, far = plan.bounds(options)[:: int(sign)]
        slack = sign * ((plan.upper if sign > 0 else plan.lower)[gate_of(t)] - near)
        varying = near != far
        builder.require(
            sign * (each(t[varying]) - each(options[varying])) <= slack[varying] * each(on[varying] ^ 1),
            sign * (each(2 * chosen) - totals(len(chosen), owners, on, far)) <= 0,
        )


def _products(encoding: Encoding, left: Ints, right: Ints) -> Forms:
    """``left * right`` for an integer ``left``: it is written in binary, and each bit switches ``right`` on or off."""
    plan, builder = encoding.plan, encoding.builder
    base, top = plan.bounds(left)
    owners, places = ranges(0 * left, np.frexp(top - base)[1].astype(np.int64))
    a, b, powers = left[owners], right[owners], 2.0**places
    bits = builder.new_binaries(len(a), lambda value: (value(a) - base[owners]) // powers % 2)
    builder.require((totals(len(left), owners, bits, powers) + base).equals(each(left)))
    least, most = plan.bounds(b)
    parts = builder.columns(
        builder.new_nodes(len(a)),
        np.minimum(least, 0),
        np.maximum(most, 0),
        plan.integer[gate_of(b)],
        lambda value: value(bits) * value(b),
    )
    part, on, off = each(parts), each(bits), each(negation(bits))
    builder.require(part <= most * on, part >= least * on, part <= each(b) - least * off, part >= each(b) - most * off)
    return base * each(right) + totals(len(left), owners, parts, powers)


def encode_products(encoding: Encoding) -> None:
    plan, gates = encoding.plan, encoding.pending(MUL)
    encoding.check_range(gates)
    width = np.where(plan.integer, plan.upper - plan.lower, np.inf)
    first, second = plan.operand(gates, 0), plan.operand(gates, 1)
    swap = width[gate_of(second)] < width[gate_of(first)]
    left, right = np.where(swap, second, first), np.where(swap, first, second)
    if len(inexact := gates[~plan.integer[gate_of(left)]]):
        raise UnencodableError(inexact[0], "it multiplies two expressions whose coefficients have too many digits")
    encoding.give_columns(gates)
    encoding.builder.require(_products(encoding, left, right).equals(each(2 * gates)))


def encode_quotients(encoding: Encoding) -> None:
    """``0 <= a - b t <= b - 1``."""
    plan, gates = encoding.plan, encoding.pending(DIV)
    if len(inexact := gates[~plan.integer[gates]]):
        raise UnencodableError(inexact[0], "it divides numbers past 2**53, the range that a solver holds exactly")
    encoding.give_columns(gates)
    a, b = plan.operand(gates, 0), plan.operand(gates, 1)
    remainder = each(a) - _products(encoding, b, 2 * gates)
    encoding.builder.require(remainder >= 0, remainder <= each(b) - 1)


def encode_distinct_counts(encoding: Encoding) -> None:
    """``t = sum(u_v)``, where u_v says that some operand is v. A hard all-different is ``sum_i a_iv <= 1``."""
    plan, builder, gates = encoding.plan, encoding.builder, encoding.pending(DISTINCT)
    lengths, different = plan.arity(gates), plan.is_all_different(gates)
    owners, literals, _ = plan.operands(gates)
    places, values = encoding.literal_domains(literals)
    subjects, on, shift = literals[places], encoding.indicator(literals[places], values), values.min()
    width = values.max() - shift + 1
    keys, slots = np.unique(owners[places] * width + values - shift, return_inverse=True)
    whose = keys // width

    def occurrences(chosen: np.ndarray) -> Forms:
        among = chosen[slots]
        return totals(int(chosen.sum()), (np.cumsum(chosen) - 1)[slots[among]], on[among])

    permutation = (np.bincount(whose) == lengths)[whose]
    builder.require(occurrences(different[whose] & permutation).equals(1))
    builder.require(occurrences(different[whose] & ~permutation) <= 1)

    counted = ~different[whose]
    used = np.zeros(len(keys), np.int64)
    used[counted] = builder.new_binaries(
        int(counted.sum()), lambda value: np.bincount(slots, value(subjects) == values)[counted] > 0
    )
    encoding.settle(gates, totals(len(gates), whose[counted], used[counted]) + different * lengths)
    high, low = counted & plan.high[gates][whose], (counted & plan.low[gates][whose])[slots]
    builder.require(each(used[high]) <= occurrences(high), each(used[slots[low]]) >= each(on[low]))
