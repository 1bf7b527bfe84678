"""Where in a model's variables a rule's element lies."""

import numpy as np

from softcfn.compiler.scopes import Cones
from softcfn.display.solved import Solved
from softcfn.gates.kinds import VAR, Circuit, Ints, gate_of
from softcfn.gates.rewrite import scope
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import Tape
from softcfn.model.violation import Violation


class GateCells(Cones):
    """The variables that the gates of a circuit depend on."""

    def __init__(self, circuit: Circuit) -> None:
        super().__init__(circuit)
        self._cells = np.where(circuit.gates["op"] == VAR, circuit.gates["number"], -1).astype(np.int64)

    def under(self, gate: int) -> Ints:
        cells = self._cells[self.cone(gate)]
        return cells[cells >= 0]


def cells_of(tape: Tape, wires: Ints) -> list[list[int]]:
    """For each wire, the variables that it still depends on once its constants are folded; if none, those it names."""
    circuit, views = simplify(tape, wires)
    cells = GateCells(circuit)
    return [
        cells.under(gate).tolist() or named_cells(tape, wires[place : place + 1]).tolist()
        for place, gate in enumerate(views["gate"].tolist())
    ]


def named_cells(tape: Tape, wires: Ints) -> Ints:
    """The variables that some wires name."""
    return tape.number[gate_of(scope(tape, wires))].astype(np.int64)


def violations_by_term(solution: Solved) -> dict[int, Violation]:
    """The violations under their places in ``network.terms``, which differ even where names and indices do not."""
    values = solution.term_values
    terms = [0] * bool(np.isinf(values[0])) + (np.flatnonzero(values[1:]) + 1).tolist()
    return dict(zip(terms, solution.violations, strict=True))


def rule_and_place(solution: Solved, term: int) -> tuple[int, int]:
    """A term's rule, as its place in the model's list, and the term's flat index in that rule."""
    starts = solution.network.terms.rule_starts
    number = int(np.searchsorted(starts, term, "right")) - 1
    return number, term - int(starts[number])
