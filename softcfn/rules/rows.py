"""Trying one rule on many rows of values, in time that does not grow with the rest of its model."""

from collections.abc import Callable

import numpy as np

from softcfn.expressions import Expr
from softcfn.gates.evaluate import gate_values, view_values
from softcfn.gates.kinds import VAR, Flags, Ints
from softcfn.gates.simplify import simplify

_VALUES_AT_ONCE = 2_000_000


def evaluator(rule: Expr, variables: Ints) -> Callable[[Ints], Flags]:
    """The rule as a function of rows of values for the tape's ``variables``. Any other is at its lower bound."""
    circuit, views = simplify(rule.tape, rule.wires.flatten())
    is_variable = circuit.gates["op"] == VAR
    used = circuit.gates["number"][is_variable].astype(np.int64)
    circuit.gates["number"][is_variable] = np.arange(len(used))
    _, places, columns = np.intersect1d(used, variables, assume_unique=True, return_indices=True)
    lower, batch = rule.tape.lower[used], max(1, _VALUES_AT_ONCE // len(circuit.gates))

    def holds(rows: Ints) -> Flags:
        complete = np.tile(lower, (len(rows), 1))
        complete[:, places] = rows[:, columns]
        parts = (complete[start : start + batch] for start in range(0, len(rows), batch))
        return np.concatenate([view_values(gate_values(circuit, part), views)[:, 0] for part in parts]) != 0

    return holds
