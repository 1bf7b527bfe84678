"""Copying part of a tape with some of its gates replaced."""

import numpy as np

from softcfn.gates.kinds import VAR, Ints, ranges
from softcfn.gates.simplify import cone
from softcfn.gates.tape import Tape


def scope(tape: Tape, roots: Ints) -> Ints:
    """The literals of the variables that ``roots`` mention, in the order of their declaration."""
    gates = cone(tape, roots)
    return 2 * gates[tape.op[gates] == VAR]


def substituted(tape: Tape, roots: Ints, old: Ints, new: Ints) -> Ints:
    """``roots`` stated again with the literals ``new`` in place of the gates that the literals ``old`` name."""
    gates = cone(tape, np.concatenate([roots, old]))
    copied = (tape.op[gates] != VAR) & (gates > 0) & ~np.isin(gates, old >> 1)
    originals = gates[copied]
    images = 2 * gates
    images[copied] = 2 * (tape.gate_count + np.arange(len(originals)))
    images[np.searchsorted(gates, old >> 1)] = new ^ (old & 1)

    def image(literals: Ints) -> Ints:
        return images[np.searchsorted(gates, literals >> 1)] ^ (literals & 1)

    counts = tape.start[originals + 1] - tape.start[originals]
    operands = tape.operands[ranges(tape.start[originals], counts)[1]]
    tape.ragged(tape.op[originals], counts, image(operands), tape.number[originals])
    return image(roots)
