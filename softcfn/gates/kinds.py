"""The kinds of gate, and the layout of a simplified circuit.

A gate is referred to by a *literal*: ``2 * g`` is the value of gate ``g``, and ``2 * g + 1`` is one minus that value,
for a gate that is 0 or 1. Gate 0 is the constant 0, so the literals 0 and 1 are false and true. A gate's operands
always come before it. Values are doubles, which hold whole numbers exactly up to ``EXACT``.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

EXACT = 2.0**53
FALSE, TRUE = 0, 1

# Gates of a simplified circuit. a, b, a_i are operands, w_i their weights, and c is the gate's own number.
SUM = 0  # c + sum(w_i * a_i); with no operand, a constant
VAR = 1  # the variable whose index is c
AND = 2  # every a_i is 1
IS = 3  # a == c
LE = 4  # a <= c
EQ = 5  # a == b
MAX = 6  # max(c, a_1, ..., a_n); c may be -inf
MUL = 7  # a * b
DIV = 8  # a // b, where b > 0
SELECT = 9  # a_(1 + a_0): the first operand picks one of the others
TABLE = 10  # tables[c + sum(w_i * a_i)]
DISTINCT = 11  # the number of distinct values among the a_i
CALL = 12  # Python predicate number c holds on the a_i
INFINITE = 13  # inf if a, else 0; compiled into a hard rule, so that no engine meets it

# Nodes: global rules that stay one gate until an engine asks for their expansion. See nodes.py for their operands.
NO_OVERLAP = 14
CUMULATIVE = 15
CIRCUIT = 16
WIDE_DISTINCT = 17  # as DISTINCT, of values that lie too far apart to be tested one by one
TREE = 27
NO_CROSSING = 28
RULE_NODES = (NO_OVERLAP, CUMULATIVE, CIRCUIT, TREE, NO_CROSSING)
NODES = (*RULE_NODES, WIDE_DISTINCT)
# The c of a rule node says what the gate's value is: whether the rule holds, or by how much it is broken.
HOLDS, VIOLATION = 0.0, 1.0

# A tape has no weights. It holds the kinds above except IS and INFINITE, and those below. There SUM and MAX have no
# number, LE is a <= b, and a TABLE's operands are its indices and then its shape, with c the table's offset.
CONST = 18  # c
SUB = 19  # a - b
MIN = 20  # min(a_i)
MOD = 21  # a % b
RATIO = 22  # a / b, where b is a constant
MATCH = 23  # a == b for labels, which are missed by 1 and not by their distance
STEP = 24  # the constant 1 / q, where q is the denominator of a's values
SAME = 25  # a constant: whether the truth values a and b simplify to one literal

# On the tape and in the circuit of a traced function: as TABLE, but of data that each instance brings. Its c is
# ``block * BLOCK_STRIDE + entry``, and it has no operand if it is a single value. Only the exact engine meets it.
PARAMETER = 26
BLOCK_STRIDE = 2**32
KIND_COUNT = 29

GATE = np.dtype(
    [
        ("op", np.int32),
        ("integer", np.bool_),  # every value is a whole number of at most EXACT
        ("start", np.int32),  # the operands are edges[start:stop]
        ("stop", np.int32),
        ("number", np.float64),
        ("lower", np.float64),
        ("upper", np.float64),
    ],
    align=True,
)
# Operands of SUM, TABLE, IS, LE and EQ are never negated.
EDGE = np.dtype([("literal", np.int64), ("weight", np.float64)])
# The value (scale * gate + offset) / divisor. A divisor of 0 stands for 1 and marks a value that is not held exactly.
VIEW = np.dtype([("gate", np.int64), ("scale", np.float64), ("offset", np.float64), ("divisor", np.float64)])

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Records = Any  # an array of GATE, EDGE or VIEW; kernels read its fields as attributes
Predicate = Callable[[Ints], bool]


class Circuit(NamedTuple):
    """Gate 0, then the variables in the order of their declaration, then everything computed from them."""

    gates: Records
    edges: Records
    tables: Floats
    predicates: tuple[Predicate, ...]


def record(reals: str = "", longs: str = "", integers: str = "") -> np.dtype:
    """A record type with these fields of float64, int64 and int32."""
    kinds = ((reals, np.float64), (longs, np.int64), (integers, np.int32))
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


def ranges(starts: NDArray[np.integer], counts: NDArray[np.integer]) -> tuple[Ints, Ints]:
    """Concatenate ``arange(start, start + count)`` for each pair. Returns each entry's pair, and the entries."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) + (starts - (np.cumsum(counts) - counts))[owner]


# For a literal or an array of them. Kernels spell these out, as each call that they make adds to their compile time.
def gate_of(literals: Any) -> Any:
    return literals >> 1


def is_negated(literals: Any) -> Any:
    return (literals & 1) == 1


def negation(literals: Any) -> Any:
    return literals ^ 1
