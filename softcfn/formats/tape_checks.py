"""Whether a list of gates is safe for the kernels, which check no bounds themselves.

Whole-numbered gates get bounds by plain interval arithmetic. Every index and divisor must be proven in range by them.
"""

from typing import NamedTuple

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.gates.kinds import (
    AND,
    CIRCUIT,
    CONST,
    CUMULATIVE,
    DISTINCT,
    DIV,
    EQ,
    EXACT,
    KIND_COUNT,
    LE,
    MATCH,
    MAX,
    MIN,
    MOD,
    MUL,
    NO_CROSSING,
    NO_OVERLAP,
    RATIO,
    SAME,
    SELECT,
    STEP,
    SUB,
    SUM,
    TABLE,
    TREE,
    VAR,
    WIDE_DISTINCT,
    Flags,
    Floats,
    Ints,
    gate_of,
    is_negated,
)

_ANY = 2**62
KINDS = {  # the word for each kind of gate in a file, and its least and greatest number of operands
    "constant": (CONST, 0, 0),
    "sum": (SUM, 0, _ANY),
    "difference": (SUB, 2, 2),
    "product": (MUL, 2, 2),
    "ratio": (RATIO, 2, 2),
    "quotient": (DIV, 2, 2),
    "remainder": (MOD, 2, 2),
    "maximum": (MAX, 1, _ANY),
    "minimum": (MIN, 1, _ANY),
    "all": (AND, 0, _ANY),
    "at most": (LE, 2, 2),
    "equal": (EQ, 2, 2),
    "same label": (MATCH, 2, 2),
    "select": (SELECT, 2, _ANY),
    "table": (TABLE, 2, _ANY),
    "distinct count": (DISTINCT, 0, _ANY),
    "wide distinct count": (WIDE_DISTINCT, 1, _ANY),
    "no overlap": (NO_OVERLAP, 3, _ANY),
    "cumulative": (CUMULATIVE, 5, _ANY),
    "circuit": (CIRCUIT, 1, _ANY),
    "tree": (TREE, 3, _ANY),
    "no crossing": (NO_CROSSING, 3, _ANY),
    "step": (STEP, 1, 1),
    "same literal": (SAME, 2, 2),
}
# So many operands per axis or task, and the rest.
_OPERAND_GROUPS = {TABLE: (2, 0), NO_OVERLAP: (3, 0), NO_CROSSING: (3, 0), CUMULATIVE: (4, 1)}
WIDEST_COUNTED = 2.0**24
_FEWEST_COMPILED = 20_000  # gates and operands; fewer are checked faster than the kernel is loaded


class Gates(NamedTuple):
    """Gate 0 is the constant 0, and the variables follow. A table gate's number says which table it reads."""

    op: Ints
    number: Floats
    counts: Ints
    operands: Ints


class Ranges(NamedTuple):
    """Per gate. ``size`` bounds every step of computing it, and is infinite unless all its values are whole."""

    lower: Floats
    upper: Floats
    size: Floats

    def whole(self, literals: Ints) -> Flags:
        return self.size[literals >> 1] < EXACT

    def truth(self, literals: Ints) -> Flags:
        return self.whole(literals) & (self.lower[literals >> 1] >= 0) & (self.upper[literals >> 1] <= 1)

    def of(self, literals: Ints) -> tuple[Floats, Floats]:
        lower, upper, negated = self.lower[literals >> 1], self.upper[literals >> 1], literals & 1
        return np.where(negated, 1 - upper, lower), np.where(negated, 1 - lower, upper)


@lean_kernel
def _sweep(op: Ints, counts: Ints, operands: Ints, lower: Floats, upper: Floats, size: Floats) -> None:
    """Fill in the ranges. Those of constants, variables and tables are given."""
    stop = 0
    for gate in range(len(op)):
        kind, start, stop = op[gate], stop, stop + counts[gate]
        if kind == CONST or kind == VAR or kind == TABLE:
            continue
        low, high, most = 0.0, 0.0, 0.0
        first = start + 1 if kind == SELECT else start
        for edge in range(first, stop):
            source = operands[edge] >> 1
            a, b, reach = lower[source], upper[source], size[source]
            if operands[edge] & 1:
                a, b = 1 - b, 1 - a
            if edge == first:
                low, high, most = a, b, reach
            elif kind == SUM:
                low, high, most = low + a, high + b, most + reach
            elif kind == SUB:
                low, high, most = low - b, high - a, most + reach
            elif kind == MUL:
                corners = low * a, low * b, high * a, high * b
                low, high, most = min(corners), max(corners), max(most, 1.0) * max(reach, 1.0)
            elif kind == DIV and (a > 0 or b < 0):
                corners = low // a, low // b, high // a, high // b
                low, high, most = min(corners), max(corners), max(most, reach)
            elif kind == DIV:
                low, high, most = -most, most, max(most, reach)
            elif kind == MOD:
                low, high, most = min(a + 1, 0.0), max(b - 1, 0.0), 2 * most + reach
            else:
                low = max(low, a) if kind == MAX else min(low, a)
                high, most = min(high, b) if kind == MIN else max(high, b), max(most, reach)
        is_rule_node = NO_OVERLAP <= kind <= CIRCUIT or kind >= TREE
        if kind == AND or kind == LE or kind == EQ or kind == MATCH or kind == SAME or is_rule_node:
            low, high, most = 0.0, 1.0, 1.0
        elif kind == DISTINCT or kind == WIDE_DISTINCT:
            low, high, most = min(1.0, stop - start), float(stop - start), float(stop - start)
        elif kind == STEP and most < EXACT:
            low, high, most = 1.0, 1.0, 1.0
        elif kind == RATIO or not most < EXACT:
            low, high, most = 0.0, 0.0, np.inf
        lower[gate], upper[gate], size[gate] = low, high, most


class Checked:
    """``fault`` is a gate and what is wrong with it, or None. ``unproven`` lists operands that may be out of range."""

    def __init__(self, gates: Gates, lower: Ints, upper: Ints, tables: Floats, table_starts: Ints) -> None:
        self.gates, self.lengths = gates, np.diff(table_starts)
        self.firsts = np.cumsum(gates.counts) - gates.counts
        self.owners = np.repeat(np.arange(len(gates.op)), gates.counts)
        self.fault = self._misplaced()
        if self.fault is None:
            self.ranges = self._ranges(lower, upper, tables, table_starts)
            self.fault = self._mistyped()

    def _misplaced(self) -> tuple[int, str] | None:
        op, number, counts, operands = self.gates
        least, most = np.zeros((2, KIND_COUNT), np.int64)
        for code, fewest, greatest in KINDS.values():
            least[code], most[code] = fewest, greatest
        miscounted = (counts < least[op]) | (counts > most[op])
        for code, (group, rest) in _OPERAND_GROUPS.items():
            miscounted |= (op == code) & (counts % group != rest)
        if miscounted.any():
            return int(miscounted.argmax()), f"cannot have {counts[miscounted.argmax()]} operands"
        if (late := (operands < 0) | (gate_of(operands) >= self.owners)).any():
            return self.owners[late.argmax()], "has an operand that does not come before it"
        if (missing := (op == TABLE) & ((number < 0) | (number >= len(self.lengths)))).any():
            return int(missing.argmax()), "reads a table that does not exist"
        return None

    def _ranges(self, lower: Ints, upper: Ints, tables: Floats, table_starts: Ints) -> Ranges:
        op, number, counts, operands = self.gates
        low, high, fractional = number.copy(), number.copy(), number != np.rint(number)
        low[op == VAR], high[op == VAR] = lower, upper
        if (lookups := op == TABLE).any():
            read, firsts = number[lookups].astype(np.int64), table_starts[:-1]
            low[lookups] = np.minimum.reduceat(tables, firsts)[read]
            high[lookups] = np.maximum.reduceat(tables, firsts)[read]
            fractional[lookups] = np.logical_or.reduceat(tables != np.rint(tables), firsts)[read]
        size = np.maximum(np.abs(low), np.abs(high))
        real = fractional | (size >= EXACT)
        low[real], high[real], size[real] = 0, 0, np.inf
        small = len(op) + len(operands) < _FEWEST_COMPILED
        (getattr(_sweep, "py_func", _sweep) if small else _sweep)(op, counts, operands, low, high, size)
        return Ranges(low, high, size)

    def _mistyped(self) -> tuple[int, str] | None:
        (op, number, counts, operands), owners, ranges = self.gates, self.owners, self.ranges
        kind, place, sources = op[owners], np.arange(len(owners)) - self.firsts[owners], operands >> 1
        axes = counts[owners] // 2
        is_length, is_index = (kind == TABLE) & (place >= axes), (kind == TABLE) & (place < axes)
        is_choice, is_divisor = (kind == SELECT) & (place == 0), np.isin(kind, (DIV, MOD)) & (place == 1)
        tasks = np.maximum(counts[owners] // np.where(kind == CUMULATIVE, 4, 3), 1)
        is_presence = np.isin(kind, (NO_OVERLAP, NO_CROSSING, CUMULATIVE)) & (place // tasks == 2)
        is_option = (kind == TREE) & (place >= counts[owners] - 2)
        needs_truth = is_negated(operands) | (kind == AND) | (kind == SAME) | is_presence | is_option
        needs_whole = is_choice | np.isin(kind, (TABLE, DIV, MOD, DISTINCT, MATCH, CIRCUIT, TREE))
        lower, upper = ranges.of(operands)
        for wrong, message in (
            (needs_truth & ~ranges.truth(operands), "needs a truth value where it has a number"),
            (needs_whole & ~ranges.whole(operands), "needs whole numbers that stay below 2**53"),
            (is_length & ((op[sources] != CONST) | (lower < 1)), "needs positive constants for its table's shape"),
            (is_option & (op[sources] != CONST), "needs constants for its options"),
        ):
            if wrong.any():
                return owners[wrong.argmax()], message
        lookups, cells = np.flatnonzero(op == TABLE), np.ones(len(op))
        with np.errstate(over="ignore"):
            np.multiply.at(cells, owners[is_length], lower[is_length])
        if len(misfits := lookups[cells[lookups] != self.lengths[number[lookups].astype(np.int64)]]):
            return misfits[0], "has a shape that does not fit its table"

        self.last_index = np.where(is_choice, counts[owners] - 2.0, np.nan)
        self.last_index[is_index] = lower[is_length] - 1
        value = np.where(operands & 1, 1 - number[sources], number[sources])
        self.unproven = np.flatnonzero(
            ((is_index | is_choice) & ((lower < 0) | (upper > self.last_index)))
            | (is_divisor & (lower <= 0) & (upper >= 0))
            | ((kind == RATIO) & (place == 1) & ((op[sources] != CONST) | (value == 0)))
            | ((kind == DISTINCT) & (upper - lower > WIDEST_COUNTED))
        )
        return None

    def any_fault(self) -> tuple[int, str] | None:
        if self.fault is None and len(self.unproven):
            return self.owners[self.unproven[0]], "has an index or a divisor that may be out of range"
        return self.fault
