"""Deciding, before any row is written, what each gate needs.

A gate's value in the program only has to be held back in the direction in which the solver would gain by cheating.
If a literal is *wanted*, the solver gains from its being high, so the program must keep it at or below its true value.
For a soft rule with a penalty that is the paper's ``z -> rule``; the converse is needed only under a reward.
"""

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.compiler.network import Network
from softcfn.engines.linear.selection import listed_rules
from softcfn.engines.linear.tuning import (
    LONGEST_INLINED_SUM,
    MANY_USES,
    MOST_DIFFERENT_VALUES,
    VALUES_PER_TEST,
    WIDEST_COMPARED,
    WIDEST_TESTED,
)
from softcfn.gates.kinds import (
    AND,
    CIRCUIT,
    DISTINCT,
    EQ,
    IS,
    LE,
    MAX,
    NO_OVERLAP,
    SELECT,
    SUM,
    TABLE,
    VAR,
    Flags,
    Floats,
    Ints,
    Records,
    gate_of,
    ranges,
)


@lean_kernel
def _spread_wants(gates: Records, edges: Records, wanted: Flags, uses: Ints, stored: Flags) -> None:
    """Hand wants down to operands. Then choose the sums to store in a column: long ones that others build on."""
    for index in range(len(gates) - 1, 0, -1):
        high, low, op = wanted[2 * index], wanted[2 * index + 1], gates[index].op
        if not (high or low):
            continue
        start, stop = gates[index].start, gates[index].stop
        for edge in range(start, stop):
            literal = edges[edge].literal
            uses[literal >> 1] += 1
            stored[literal >> 1] |= op == SUM and stop - start > 1
            if op == LE or (op == SUM and edges[edge].weight < 0):
                literal ^= 1
            monotone = op == SUM or op == AND or op == MAX or op == LE or (op == SELECT and edge > start)
            wanted[literal] |= high or not monotone
            wanted[literal ^ 1] |= low or not monotone
    for index in range(len(gates)):  # `uses` turns into the length of each gate once inlined
        length = 0
        if gates[index].op == SUM:
            for edge in range(gates[index].start, gates[index].stop):
                length += uses[edges[edge].literal >> 1]
        shared = uses[index] >= (2 if stored[index] else MANY_USES)
        stored[index] = shared and length > LONGEST_INLINED_SUM and gates[index].integer
        uses[index] = 1 if stored[index] else max(length, 1)


class Plan:
    """A circuit's needed gates as arrays, with the directions in which each is wanted.

    ``reference`` wants both directions of every gate, and ``every_variable`` the unused variables too. ``native``
    leaves global rules to CP-SAT. ``kept`` are the nodes that are not to be expanded; by default all are kept.
    """

    def __init__(
        self,
        network: Network,
        *,
        reference: bool = False,
        every_variable: bool = False,
        native: bool = False,
        kept: Ints | None = None,
    ) -> None:
        self.listed = listed_rules(network) if native else []
        gates, edges = network.circuit.gates, network.circuit.edges
        self.network, self.tables = network, network.circuit.tables
        self.op, self.start, self.stop, self.number = gates["op"], gates["start"], gates["stop"], gates["number"]
        self.lower, self.upper, self.integer = gates["lower"], gates["upper"], gates["integer"]
        self.literals, self.weights = edges["literal"], edges["weight"]
        self.required: Flags = np.zeros(2 * len(gates), bool)
        self.required[network.hard] = True
        for rule in self.listed:
            self.required[rule.literal] = False
        wanted = self.required.copy()
        for rule in self.listed:
            wanted[2 * (rule.variables + 1)] = True
        for cost in network.costs:
            wanted[2 * cost.gates + (cost.weights > 0)] = True
        wanted[2 : 2 * network.variable_count + 2 : 2] |= every_variable
        self.stored: Flags = np.zeros(len(gates), bool)
        _spread_wants(gates, edges, wanted, np.zeros(len(gates), np.int64), self.stored)
        wanted[:2] = False
        high, low = wanted[0::2], wanted[1::2]
        self.needed: Flags = high | low
        self.flipped: Flags = low & ~high  # its column is its negation, so that z means that a rule holds
        self.high: Flags = self.needed if reference else high
        self.low: Flags = self.needed if reference else low
        self.fixed: Flags = self.required[0::2] | self.required[1::2]
        self.boolean: Flags = self.integer & (self.lower >= 0) & (self.upper <= 1)
        self._needed = self.needed.nonzero()[0]
        self._needed_op = self.op[self._needed]
        self.native: Flags = (self.op >= NO_OVERLAP) & self.needed  # gets no rows of its own
        self.labels: Flags = np.zeros(len(gates), bool)  # variables that have indicators and no column of their own
        self.labels[1 : 1 + network.variable_count] = network.categorical()
        self.by_value: Flags = self._used_by_value() | self.boolean  # has a 0/1 indicator per value
        if len(circuits := self.of_kind(CIRCUIT)):
            self._plan_circuits(circuits if kept is None else circuits[np.isin(circuits, kept)], native)
        if len(counts := self.of_kind(DISTINCT)):
            self._plan_distinct_counts(counts, native)
        sums = self.of_kind(SUM)
        sums = sums[self.by_value[sums] & ~self.boolean[sums] & (self.arity(sums) == 1)]
        self.shifted: Flags = np.zeros(len(gates), bool)  # a * x + c, which borrows the indicators of x
        self.shifted[sums] = self.by_value[self.operand(sums, 0) >> 1] = True

    def _used_by_value(self) -> Flags:
        by_value = self.labels & self.needed
        if len(tables := self.of_kind(TABLE)):
            by_value[gate_of(self.operands(tables)[1])] = True
        by_value[self.operand(self.of_kind(SELECT), 0) >> 1] = True
        width = np.where((self.op == VAR) | (self.op == TABLE), self.upper - self.lower, np.inf)
        if len(tested := self.operand(self.of_kind(IS), 0) >> 1):
            tests = np.bincount(tested)[tested]
            by_value[tested[width[tested] < np.maximum(WIDEST_TESTED, VALUES_PER_TEST * tests)]] = True
        if len(comparisons := self.of_kind(EQ)):
            left, right = self.operand(comparisons, 0) >> 1, self.operand(comparisons, 1) >> 1
            narrow = np.maximum(width[left], width[right]) < WIDEST_COMPARED
            by_value[left[narrow]] = by_value[right[narrow]] = True
        return by_value

    def _plan_circuits(self, circuits: Ints, native: bool) -> None:
        successors = gate_of(self.operands(circuits)[1])
        self.by_value[successors], self.native[circuits] = True, native
        self.labels[successors] |= native & (self.op[successors] == VAR)

    def _plan_distinct_counts(self, counts: Ints, native: bool) -> None:
        """All-different is left to CP-SAT where rows would need many indicators that nothing else does."""
        owners, literals, _ = self.operands(counts)
        operands = gate_of(literals)
        if native:
            subjects = operands.copy()  # x, for a * x + c
            shifts = (self.op[operands] == SUM) & (self.arity(operands) == 1)
            subjects[shifts] = gate_of(self.operand(operands[shifts], 0))
            sizes = self.sizes(subjects)
            costly = (self.op[subjects] != VAR) | (sizes > MOST_DIFFERENT_VALUES)
            if not any(len(cost.gates) for cost in self.network.costs):  # then no relaxation is needed for bounds
                sums = self.of_kind(SUM)
                costly |= np.isin(subjects, gate_of(self.operands(sums[self.arity(sums) > 1])[1]))
            costly &= ~self.by_value[subjects] & (sizes > 1)
            self.native[counts] = self.is_all_different(counts) & (np.bincount(owners, costly) > 0)
        self.by_value[operands[~self.native[counts][owners]]] = True

    def is_all_different(self, counts: Ints) -> Flags:
        """Which distinct counts a hard rule holds at their number of operands."""
        least = np.zeros(len(self.op))
        for op, negated in ((LE, 1), (IS, 0)):
            tests = self.of_kind(op)
            tests = tests[self.required[2 * tests + negated]]
            np.maximum.at(least, gate_of(self.operand(tests, 0)), self.number[tests] + negated)
        return least[counts] >= self.arity(counts)

    def has_continuous_columns(self) -> bool:
        inexact = self._needed_op[~self.integer[self._needed]]
        return bool(((inexact != SUM) & (inexact != TABLE)).any())

    def of_kind(self, op: int) -> Ints:
        return self._needed[self._needed_op == op]

    def arity(self, gates: Ints) -> Ints:
        return (self.stop[gates] - self.start[gates]).astype(np.int64)

    def operand(self, gates: Ints, position: int) -> Ints:
        """The literal of one operand of each gate."""
        return self.literals[self.start[gates] + position]

    def operands(self, gates: Ints) -> tuple[Ints, Ints, Floats]:
        """All the operands of some gates: whose each is, its literal and its weight."""
        owners, edges = ranges(self.start[gates], self.arity(gates))
        return owners, self.literals[edges], self.weights[edges]

    def bounds(self, literals: Ints) -> tuple[Floats, Floats]:
        lower, upper, negated = self.lower[literals >> 1], self.upper[literals >> 1], literals & 1
        if not negated.any():
            return lower, upper
        return np.where(negated, 1 - upper, lower), np.where(negated, 1 - lower, upper)

    def sizes(self, gates: Ints) -> Ints:
        """The number of values of integer gates."""
        return (self.upper[gates] - self.lower[gates] + 1).astype(np.int64)
