"""Shrinking a set of truth values that cannot all hold until none can be spared.

A window around a suspect grows until it conflicts. Chunks are then dropped from its far end. Whenever an assignment
breaks one element alone, that element is needed, and changing one variable at a time often shows the same of its
neighbours with no solver (model rotation).
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order

from softcfn.circuit.evaluate import gate_values, view_values
from softcfn.circuit.gates import Flags, Ints, ranges
from softcfn.circuit.simplify import simplify
from softcfn.circuit.tape import Tape
from softcfn.display.places import cells_under
from softcfn.engines.base import Status
from softcfn.explanations.questions import Solver, requiring, with_only
from softcfn.problem import Problem
from softcfn.solution import Solution

_FIRST_WINDOW, _GROWTH = 8, 4
_REACH = 12  # how far a rotation moves a variable's value
_ROTATION_BUDGET = 2_000_000  # gate values in one step of a rotation


class _Tests:
    """Some truth values, ready to evaluate."""

    def __init__(self, tape: Tape, wires: Ints) -> None:
        self.tape, self.wires = tape, wires
        self.circuit, self.views = simplify(tape, wires)

    def broken(self, assignments: Ints) -> Flags:
        return view_values(gate_values(self.circuit, assignments), self.views) == 0

    def nearest_first(self, suspect: int) -> Ints:
        """The tests in the order in which a walk through shared gates and variables meets them."""
        gates, size = self.circuit.gates, len(self.circuit.gates)
        owners, edges = ranges(gates["start"], gates["stop"] - gates["start"])
        operands = self.circuit.edges["literal"][edges] >> 1
        graph = coo_array((np.ones(len(owners)), (owners, operands)), (size, size)).tocsr()
        walk = breadth_first_order(graph, self.views["gate"][suspect], directed=False, return_predecessors=False)
        rank = np.full(size, size)
        rank[walk] = np.arange(len(walk))
        return np.argsort(rank[self.views["gate"]], kind="stable")

    def neighbours(self, assignment: Ints, test: int) -> Ints:
        """Assignments that differ in one of a broken test's variables."""
        cells = np.array(cells_under(self.circuit, self.views["gate"][test]), np.int64)
        lower, upper, now = self.tape.lower[cells], self.tape.upper[cells], assignment[cells]
        least = np.maximum(lower, now - _REACH)
        owners, values = ranges(least, np.minimum(upper, now + _REACH) - least + 1)
        most_rows = _ROTATION_BUDGET // max(len(self.circuit.gates), len(assignment))
        chosen = np.argsort(np.abs(values - now[owners]), kind="stable")[len(cells) :][:most_rows]
        rows = _changed(assignment, cells[owners[chosen]], values[chosen])
        wide = cells[upper - lower > _REACH][: most_rows // 2]
        return np.concatenate([rows, self._far_moves(assignment, test, wide)]) if len(wide) else rows

    def _far_moves(self, assignment: Ints, test: int, cells: Ints) -> Ints:
        """Each variable moved towards each of its bounds, by bisection just far enough to keep the test."""
        alone = _Tests(self.tape, self.wires[test : test + 1])
        cells, far = np.tile(cells, 2), np.concatenate([self.tape.lower[cells], self.tape.upper[cells]])
        near = assignment[cells]
        while (np.abs(far - near) > 1).any():
            middle = (near + far) // 2
            broken = alone.broken(_changed(assignment, cells, middle))[:, 0]
            near, far = np.where(broken, middle, near), np.where(broken, far, middle)
        return _changed(assignment, cells, far)


def _changed(assignment: Ints, cells: Ints, values: Ints) -> Ints:
    """One copy of the assignment for each change."""
    rows = np.tile(assignment, (len(cells), 1))
    rows[np.arange(len(cells)), cells] = values
    return rows


def minimal_conflict(
    problem: Problem, wires: Ints, given: Ints, near_miss: Ints | None, solver: Solver
) -> tuple[Ints, bool]:
    """Places in ``wires`` that conflict when all of ``given`` hold, and whether each was proven needed.

    All the wires together must be known to conflict. The search starts from what the assignment ``near_miss`` breaks.
    """

    def check(places: Ints) -> Solution:
        return solver(with_only(problem, requiring(problem, np.concatenate([wires[places], given]))))

    if not len(wires):
        return np.zeros(0, np.int64), True
    tests = _Tests(problem.tape, np.concatenate([wires, given]))
    order = tests.nearest_first(-1 if near_miss is None else int(tests.broken(near_miss).argmax()))
    core = order[order < len(wires)]
    window = _FIRST_WINDOW
    while window < len(core) and not solver.out_of_time():
        if check(core[:window]).status is Status.INFEASIBLE:
            core = core[:window]
        window *= _GROWTH

    needed, undecided = np.zeros(len(wires), bool), np.zeros(len(wires), bool)

    def learn_from(assignment: Ints | None) -> None:
        if assignment is not None:
            _mark_needed(_Tests(problem.tape, np.concatenate([wires[core], given])), core, assignment, needed, solver)

    learn_from(near_miss)
    chunk = len(core) // 2
    while len(open_places := np.flatnonzero(~(needed | undecided)[core])):
        if solver.out_of_time():
            return core, False
        dropped = open_places[-max(chunk, 1) :]
        rest = np.delete(core, dropped)
        answer, chunk = check(rest), len(dropped) // 2
        if answer.status is Status.INFEASIBLE:
            core, chunk = rest, min(2 * len(dropped), len(rest) // 2)
        elif answer.feasible:
            learn_from(answer.assignment)
        elif len(dropped) == 1:  # a Python predicate can leave a solve undecided, with time to spare
            undecided[core[dropped]] = True
    return core, bool(needed[core].all())


def _mark_needed(tests: _Tests, core: Ints, first: Ints, needed: Flags, solver: Solver) -> None:
    """Mark each element that is the only one broken by an assignment, or by one rotated from it."""
    pending = [(first, -1)]
    while pending and not (solver.out_of_time() and pending[-1][1] >= 0):
        assignment, test = pending.pop()
        rows = assignment[None] if test < 0 else tests.neighbours(assignment, test)
        broken = tests.broken(rows)
        for row in np.flatnonzero((broken.sum(1) == 1) & ~broken[:, len(core) :].any(1)):
            if not needed[core[only := int(broken[row].argmax())]]:
                needed[core[only]] = True
                pending.append((rows[row].copy(), only))
