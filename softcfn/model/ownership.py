"""Copies of a model write on one tape. This finds the gates there that depend on another copy's variables."""

import numpy as np

from softcfn._support.jit import lean_kernel
from softcfn.gates.kinds import Flags, Ints, gate_of
from softcfn.gates.tape import Tape, Wires


@lean_kernel
def _spread(start: Ints, operands: Ints, is_foreign: Flags, begin: int, end: int) -> None:
    for gate in range(begin, end):
        for edge in range(start[gate], start[gate + 1]):
            if is_foreign[operands[edge] >> 1]:
                is_foreign[gate] = True


class ForeignGates:
    """For one copy. It only looks at what was added to the tape since it was last asked."""

    def __init__(self) -> None:
        self.declarations_seen = 0
        self._is_foreign, self._gates_seen = np.zeros(0, bool), 0

    def reach(self, tape: Tape, new_variables: list[Wires], wires: Wires) -> bool:
        """Whether ``wires`` depend on a foreign variable, given those that were declared since the last call."""
        end = tape.gate_count
        if end > len(self._is_foreign):
            self._is_foreign = np.append(self._is_foreign, np.zeros(end, bool))
        for variables in new_variables:
            self._is_foreign[gate_of(variables)] = True
        _spread(tape.start, tape.operands, self._is_foreign, self._gates_seen, end)
        self._gates_seen = end
        found = self._is_foreign[gate_of(wires)]
        return bool(found.any() if found.ndim else found)
