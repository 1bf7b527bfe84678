"""The "amount" measure: by how much comparisons are missed.

| rule           | amount                          | amount of its negation                     |
|----------------|---------------------------------|--------------------------------------------|
| a <= b         | max(0, a - b)                   | max(0, b - a + step), 1 for whole numbers  |
| a == b         | abs(a - b)                      | 1 if broken                                |
| r & s          | amount(r) + amount(s)           | min(amount(~r), amount(~s))                |
| anything else  | 1 if broken                     | 1 if broken                                |
"""

import numpy as np
from numpy.typing import NDArray

from softcfn._support.jit import lean_kernel
from softcfn.gates.kinds import AND, EQ, FALSE, LE, MAX, MIN, STEP, SUB, SUM, Flags, Ints, ranges
from softcfn.gates.tape import Tape


@lean_kernel
def _descend(op: NDArray[np.int8], start: Ints, operands: Ints, reached: Flags) -> None:
    """Mark the literals whose amounts the marked ones need."""
    for literal in range(len(reached) - 1, 1, -1):
        if reached[literal] and op[literal >> 1] == AND:
            for edge in range(start[literal >> 1], start[(literal >> 1) + 1]):
                reached[operands[edge] ^ (literal & 1)] = True


def amounts(tape: Tape, rules: Ints) -> Ints:
    """The wires of the amounts of a flat array of rules."""
    reached = np.zeros(2 * tape.gate_count, bool)
    reached[rules] = True
    _descend(tape.op, tape.start, tape.operands, reached)
    literals = np.flatnonzero(reached)
    op, start, negative = tape.op[literals >> 1], tape.start[literals >> 1], literals & 1 == 1
    counts = tape.start[(literals >> 1) + 1] - start
    result = literals ^ 1

    def difference(chosen: Flags, first: int) -> Ints:
        return tape.binary(SUB, tape.operands[start[chosen] + first], tape.operands[start[chosen] + 1 - first])

    at_most, above, equal = (op == LE) & ~negative, (op == LE) & negative, (op == EQ) & ~negative
    zero, shortfall = np.int64(FALSE), difference(above, 1)
    result[at_most] = tape.binary(MAX, difference(at_most, 0), zero)
    result[above] = tape.binary(MAX, tape.binary(SUM, shortfall, tape.gates(STEP, shortfall[:, None])), zero)
    result[equal] = tape.binary(MAX, tape.binary(MAX, difference(equal, 0), difference(equal, 1)), zero)

    joined = (op == AND) & (counts > 0)
    result[joined] = 2 * (tape.gate_count + np.arange(np.count_nonzero(joined)))
    owner, edges = ranges(start[joined], counts[joined])
    parts = result[np.searchsorted(literals, tape.operands[edges] ^ negative[joined][owner])]
    tape.ragged(np.where(negative[joined], MIN, SUM), counts[joined], parts)
    return result[np.searchsorted(literals, rules)]
