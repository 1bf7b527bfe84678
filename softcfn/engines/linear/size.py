"""The size of a network's program, estimated in one pass over the gates before anything is built."""

from typing import NamedTuple

import numpy as np

import ilp
from softcfn._support.jit import lean_kernel
from softcfn.compiler.expansion import TooLargeError
from softcfn.compiler.hard_rules import TupleTable
from softcfn.engines.linear import tuning
from softcfn.engines.linear.plan import Plan
from softcfn.gates.kinds import (
    AND,
    CIRCUIT,
    DISTINCT,
    DIV,
    EQ,
    IS,
    LE,
    MUL,
    SUM,
    TABLE,
    VAR,
    Flags,
    Floats,
    Ints,
    Records,
)


class ProgramSizeError(TooLargeError):
    """A model's integer program would not fit in memory."""


class ProgramSize(NamedTuple):
    columns: float
    rows: float
    entries: float
    memory: float  # bytes to build the program and to search it on one thread
    operands: int  # of the network, as a measure of the model itself

    def fits(self, timed: bool) -> bool:
        """Whether the program may be built and solved, with a time limit or without.

        A program in proportion to its model always may: the limit is for a short model with a vast program.
        """
        return self.memory <= _limit(timed) or self.entries <= tuning.PROPORTIONATE_ENTRIES * self.operands

    def require_fit(self, timed: bool) -> None:
        if not self.fits(timed):
            raise ProgramSizeError(
                f"the model's integer program would have about {self.columns:,.0f} columns and {self.entries:,.0f} "
                f"entries, and need {self.memory / 1e9:,.1f} GB; the limit is {_limit(timed) / 1e9:g} GB "
                f"{'with' if timed else 'without'} a time limit. Call solve(time_limit=...) without naming a solver, "
                "which searches without the program. For a proof, narrow the domains, or state tours and schedules "
                "with sc.circuit, sc.no_overlap and sc.cumulative"
            )


def _limit(timed: bool) -> float:
    return ilp.MEMORY_LIMIT if timed else tuning.UNTIMED_MEMORY_LIMIT


@lean_kernel
def _count(
    gates: Records, edges: Records, flags: tuple[Flags, Flags, Flags, Flags, Flags], lengths: Floats, scopes: Ints
) -> tuple[float, float, float, float]:
    """Columns, rows, entries, and the table cells that are visited.

    ``lengths`` gets the entries that a use of each gate adds to a row. ``scopes`` is a hash set of tables' operands.
    """
    needed, by_value, stored, fixed, native = flags
    columns, rows, entries, visited = 0.0, 0.0, 0.0, 0.0
    for index in range(1, len(gates)):
        if not needed[index]:
            continue
        gate = gates[index]
        op, arity, width = gate.op, gate.stop - gate.start, gate.upper - gate.lower + 1
        length, values, cells, narrowest, scope, all_by_value = 0.0, 0.0, 1.0, np.inf, 1, True
        for edge in range(gate.start, gate.stop):
            operand = edges[edge].literal >> 1
            count = gates[operand].upper - gates[operand].lower + 1
            length, cells, narrowest = length + lengths[operand], cells * count, min(narrowest, count)
            values += count if by_value[operand] else 0.0
            scope += (operand * operand % 1_000_003) * 1_000_033 + operand
            all_by_value = all_by_value and by_value[operand]
        lengths[index] = 1.0
        if by_value[index] and width > 2 and op != TABLE and not (op == SUM and arity == 1):
            columns, rows, entries = columns + width, rows + 2, entries + 2 * width
        if native[index]:
            rows, entries = rows + arity, entries + length + values
        elif op == VAR:
            columns += 1
        elif op == SUM and not stored[index]:
            lengths[index] = length
        elif (op == IS or op == LE) and all_by_value:
            lengths[index] = 1.0 if op == IS else values / 2
            entries += lengths[index] if fixed[index] else 0.0
        elif op == TABLE:
            visited += cells
            lengths[index] = 0.0 if fixed[index] else cells
            if fixed[index]:  # rows that exclude the forbidden cells, taken to be one in four
                rows, entries = rows + values, entries + cells / 4 * arity
            elif arity > 1 and scopes[scope % len(scopes)] != scope:  # tables over one scope share their cells
                scopes[scope % len(scopes)] = scope
                columns, rows, entries = columns + cells, rows + values, entries + cells * arity + values
        elif op == CIRCUIT:
            columns, rows, entries = columns + arity, rows + values, entries + 5 * values
        elif op == DISTINCT:
            rows, entries = rows + values / arity, entries + 2 * values
        elif op == EQ and all_by_value:
            columns, rows, entries = columns + 1, rows + values / 2, entries + 1.5 * values
        elif op == MUL or op == DIV:
            bits = np.log2(min(narrowest, 2.0**53)) + 1
            columns, rows, entries = columns + 2 * bits, rows + 4 * bits, entries + bits * (10 + length)
        elif op == AND or op == LE or op == SUM:
            columns, rows, entries = columns + (not fixed[index]), rows + 1, entries + length + 1
        else:  # a row or two per operand
            columns, rows, entries = columns + 1, rows + arity, entries + length + 2 * arity
    return columns, rows, entries, visited


def planned_size(plan: Plan, solver: str | None, expansion: int = 0) -> ProgramSize:
    """Without a solver, the memory is for building alone. ``expansion`` counts the gates that nodes will add."""
    gates, edges = plan.network.circuit.gates, plan.network.circuit.edges
    flags = plan.needed, plan.by_value, plan.stored, plan.fixed, plan.native
    scopes = np.zeros(4 * len(plan.of_kind(TABLE)) + 1, np.int64)
    columns, rows, entries, cells = _count(gates, edges, flags, np.zeros(len(gates)), scopes)
    for rule in plan.listed:  # CP-SAT makes a Boolean for each tuple, or for each move at each step
        if isinstance(rule, TupleTable):
            columns, entries = columns + len(rule.tuples), entries + rule.tuples.size
        else:
            steps = len(rule.variables)
            columns, entries = columns + steps * len(rule.moves), entries + steps * rule.moves.size
    if expansion:
        columns, rows, entries = (expansion * np.array(tuning.PER_EXPANDED_GATE) + (columns, rows, entries)).tolist()
    building = tuning.BUILDING_BYTES * (entries + cells) + tuning.EXPANDING_BYTES * expansion
    solving = ilp.Size(columns, rows, entries).memory(solver) if solver else 0.0
    return ProgramSize(columns, rows, entries, building + solving, len(edges))
