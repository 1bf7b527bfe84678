"""The "amount" measure: by how much comparisons are missed.

| rule           | amount                          | amount of its negation                     |
|----------------|---------------------------------|--------------------------------------------|
| a <= b         | max(0, a - b)                   | max(0, b - a + step), 1 for whole numbers  |
| a == b         | abs(a - b)                      | 1 if broken                                |
| r & s          | amount(r) + amount(s)           | min(amount(~r), amount(~s))                |
| a node         | its violation                   | 1 if broken                                |
| anything else  | 1 if broken                     | 1 if broken                                |

A no-overlap node has the amounts of its pairwise definition, which its violation equals in the common case.
"""

import numpy as np
from numpy.typing import NDArray

from softcfn._support.jit import lean_kernel
from softcfn.expressions import Expr, Kind
from softcfn.gates.kinds import (
    AND,
    EQ,
    FALSE,
    KIND_COUNT,
    LE,
    MAX,
    MIN,
    NO_OVERLAP,
    RULE_NODES,
    STEP,
    SUB,
    SUM,
    VIOLATION,
    Flags,
    Ints,
    gate_of,
    is_negated,
    negation,
    ranges,
)
from softcfn.gates.nodes import split_tasks
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import Tape
from softcfn.rules.no_overlap import all_pairs_apart
from softcfn.rules.tasks import stated_tasks, stated_times

_IS_RULE_NODE = np.isin(np.arange(KIND_COUNT), RULE_NODES)


@lean_kernel
def _descend(op: NDArray[np.int8], start: Ints, operands: Ints, reached: Flags) -> None:
    """Mark the literals whose amounts the marked ones need."""
    for literal in range(len(reached) - 1, 1, -1):
        if reached[literal] and op[literal >> 1] == AND:
            for edge in range(start[literal >> 1], start[(literal >> 1) + 1]):
                reached[operands[edge] ^ (literal & 1)] = True


def amounts(tape: Tape, rules: Ints, *, as_guide: bool = False) -> Ints:
    """The wires of the amounts of a flat array of rules. A guide may be any grading, so it never expands a node."""
    reached = np.zeros(2 * tape.gate_count, bool)
    reached[rules] = True
    _descend(tape.op, tape.start, tape.operands, reached)
    literals = np.flatnonzero(reached)
    gates, negative = gate_of(literals), is_negated(literals)
    op, start = tape.op[gates], tape.start[gates]
    counts = tape.start[gates + 1] - start
    result = negation(literals)

    def difference(chosen: Flags, first: int) -> Ints:
        return tape.binary(SUB, tape.operands[start[chosen] + first], tape.operands[start[chosen] + 1 - first])

    at_most, above, equal = (op == LE) & ~negative, (op == LE) & negative, (op == EQ) & ~negative
    zero, shortfall = np.int64(FALSE), difference(above, 1)
    result[at_most] = tape.binary(MAX, difference(at_most, 0), zero)
    result[above] = tape.binary(MAX, tape.binary(SUM, shortfall, tape.gates(STEP, shortfall[:, None])), zero)
    result[equal] = tape.binary(MAX, tape.binary(MAX, difference(equal, 0), difference(equal, 1)), zero)

    for place in np.flatnonzero(_IS_RULE_NODE[op]).tolist():
        result[place] = _node_amount(tape, literals[place], as_guide)

    joined = (op == AND) & (counts > 0)
    result[joined] = 2 * (tape.gate_count + np.arange(np.count_nonzero(joined)))
    owner, edges = ranges(start[joined], counts[joined])
    parts = result[np.searchsorted(literals, tape.operands[edges] ^ negative[joined][owner])]
    tape.ragged(np.where(negative[joined], MIN, SUM), counts[joined], parts)
    return result[np.searchsorted(literals, rules)]


def _node_amount(tape: Tape, literal: int, as_guide: bool) -> int:
    gate = gate_of(literal)
    op, operands = tape.op[gate], tape.operands[tape.start[gate] : tape.start[gate + 1]].copy()
    if op == NO_OVERLAP and not as_guide:
        stated = stated_times(tape, operands)
        if is_negated(literal) or not _counts_pairs(tape, stated):
            definition = all_pairs_apart(stated_tasks(NO_OVERLAP, Expr(tape, stated, Kind.REAL)))
            return amounts(tape, definition.wires.flatten() ^ is_negated(literal))[0]
    return negation(literal) if is_negated(literal) else tape.gates(op, operands, VIOLATION)


def _counts_pairs(tape: Tape, operands: Ints) -> bool:
    """Whether each overlapping pair has the amount 1: the times are whole, and leaving out a task counts 1."""
    tasks = split_tasks(NO_OVERLAP, operands)
    op = tape.op[gate_of(tasks.present)]
    if ((op == AND) | (op == LE) | _IS_RULE_NODE[op] | (op == EQ) & is_negated(tasks.present)).any():
        return False
    return bool((simplify(tape, np.concatenate([tasks.starts, tasks.lengths]))[1]["divisor"] == 1).all())
