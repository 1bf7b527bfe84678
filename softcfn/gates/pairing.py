"""Writing a row of binary gates onto a tape in one call, as each NumPy call costs more than a short row is worth."""

from typing import Any

from softcfn._support.jit import lean_kernel
from softcfn.gates.kinds import Ints


@lean_kernel
def write_pairs(
    ops: Any, start: Ints, operands: Ints, op: int, gate: int, left: Ints, right: Ints, count: int, negations: int
) -> None:
    """Write ``count`` gates from ``gate`` on. A side of one literal is repeated."""
    for place in range(count):
        edge = start[gate + place]
        ops[gate + place], start[gate + place + 1] = op, edge + 2
        operands[edge] = left[place if len(left) > 1 else 0] ^ (negations & 1)
        operands[edge + 1] = right[place if len(right) > 1 else 0] ^ (negations >> 1 & 1)
