"""A minimal unsatisfiable subset, by deletion: truth values that cannot all hold are dropped until none can be spared.

CP-SAT's assumptions name a first core, and shrink it with each proof. Where they are too slow, ordinary solves decide.
A window around a suspect grows until it conflicts. Whole rules are then dropped, and then chunks from its far end.
Whenever an assignment breaks one element alone, that element is needed, and changing one variable at a time often shows
the same of its neighbours with no solver (model rotation).
"""

import numpy as np

from softcfn.display.places import GateCells
from softcfn.engines.base import Status
from softcfn.explanations.cores import Cores
from softcfn.explanations.elements import SECONDS_TO_DESCRIBE, HardElements
from softcfn.explanations.subproblems import Solver, requiring, with_only
from softcfn.gates.evaluate import gate_values, view_values
from softcfn.gates.kinds import Flags, Ints, gate_of, ranges
from softcfn.gates.simplify import simplify
from softcfn.gates.tape import Tape

_FIRST_WINDOW, _GROWTH = 8, 4
_FIRST_PATIENCE = 1.0  # seconds for one solve; what it leaves undecided is tried again with more
_MOST_UNDECIDED = 8  # chunks in one pass
_REACH = 12  # how far a rotation moves a variable's value
_ROTATION_VALUES = 2_000_000  # gate values in one step of a rotation


class _Tests:
    """Some truth values, ready to evaluate."""

    def __init__(self, tape: Tape, wires: Ints) -> None:
        self.tape, self.wires = tape, wires
        self.circuit, self.views = simplify(tape, wires)

    def broken(self, assignments: Ints) -> Flags:
        return view_values(gate_values(self.circuit, assignments), self.views) == 0

    def nearest_first(self, suspect: int) -> Ints:
        """The tests in the order in which a walk through shared gates and variables meets them."""
        from scipy.sparse import coo_array  # SciPy is slow to load, and no other explanation needs it
        from scipy.sparse.csgraph import breadth_first_order

        gates, size = self.circuit.gates, len(self.circuit.gates)
        owners, edges = ranges(gates["start"], gates["stop"] - gates["start"])
        operands = gate_of(self.circuit.edges["literal"][edges])
        graph = coo_array((np.ones(len(owners)), (owners, operands)), (size, size)).tocsr()
        walk = breadth_first_order(graph, self.views["gate"][suspect], directed=False, return_predecessors=False)
        rank = np.full(size, size)
        rank[walk] = np.arange(len(walk))
        return np.argsort(rank[self.views["gate"]], kind="stable")

    def neighbours(self, assignment: Ints, test: int) -> Ints:
        """Assignments that differ in one of a broken test's variables."""
        cells = GateCells(self.circuit).under(int(self.views["gate"][test]))
        lower, upper, now = self.tape.lower[cells], self.tape.upper[cells], assignment[cells]
        least = np.maximum(lower, now - _REACH)
        owners, values = ranges(least, np.minimum(upper, now + _REACH) - least + 1)
        most_rows = _ROTATION_VALUES // max(len(self.circuit.gates), len(assignment))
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


class ConflictSearch:
    """For elements that conflict when ``given`` holds. ``core`` lists places in ``wires``, and always conflicts."""

    def __init__(self, elements: HardElements, given: Ints, solver: Solver, by_cores: bool = True) -> None:
        self.problem, self.wires, self.given, self.solver = elements.problem, elements.wires, given, solver
        self.core, self.needed = np.arange(len(elements)), np.zeros(len(elements), bool)
        self.patience, self.cut_short = _FIRST_PATIENCE, False
        self._names, self._cores = elements.names(), Cores(self.problem, self.wires, given, solver, by_cores)
        if not self.is_over() and (core := self._cores.decide(self.core, self.core)[0]) is not None:
            self.core = core

    def time_left(self) -> float:
        """A search that is cut short still has to describe its whole core."""
        return self.solver.budget.remaining() - SECONDS_TO_DESCRIBE * len(self.core)

    def is_over(self) -> bool:
        return self.time_left() <= 0 or self.solver.budget.is_stopped()

    def tests(self) -> _Tests:
        return _Tests(self.problem.tape, np.concatenate([self.wires[self.core], self.given]))

    def keep(self, kept: Ints) -> Status:
        """Shrink the core to these places if they conflict."""
        if self.is_over():
            return Status.UNKNOWN
        core, assignment = self._cores.decide(kept, self.core)
        if core is not None:
            self.core = core
            return Status.INFEASIBLE
        if assignment is not None:
            self.rotate(assignment)
            return Status.OPTIMAL
        rule = requiring(self.problem, np.concatenate([self.wires[kept], self.given]))
        answer = self.solver(with_only(self.problem, rule), at_most=max(min(self.patience, self.time_left()), 0))
        if answer.status is Status.INFEASIBLE:
            self.core = kept
        elif answer.feasible:
            self.rotate(answer.assignment)
        else:  # a Python predicate can also leave a solve undecided, with time to spare
            self.cut_short |= answer.seconds > self.patience / 2
        return answer.status

    def rotate(self, first: Ints | None) -> None:
        """Mark each element that is the only one broken by an assignment, or by one rotated from it."""
        tests, core, pending = self.tests(), self.core, [] if first is None else [(first, -1)]
        while pending:
            assignment, test = pending.pop()
            rows = assignment[None] if test < 0 else tests.neighbours(assignment, test)
            broken = tests.broken(rows)
            for row in np.flatnonzero((broken.sum(1) == 1) & ~broken[:, len(core) :].any(1)):
                if not self.needed[core[only := int(broken[row].argmax())]]:
                    self.needed[core[only]] = True
                    pending.append((rows[row].copy(), only))
            if self.is_over():
                return

    def try_windows(self) -> None:
        window = _FIRST_WINDOW
        while window < len(self.core):
            if not self.needed[self.core[window:]].any():
                self.keep(self.core[:window])
            window *= _GROWTH

    def try_whole_rules(self, names: Ints) -> None:
        """Drop all the elements of one name at once, starting with the name that has most."""
        counts = np.bincount(names[self.core])
        for name in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _FIRST_WINDOW)]:
            dropped = names[self.core] == name
            if not dropped.all() and not self.needed[self.core[dropped]].any():
                self.keep(self.core[~dropped])

    def try_chunks(self) -> None:
        undecided, chunk = np.zeros(len(self.wires), bool), len(self.core) // 2
        while len(places := np.flatnonzero(~(self.needed | undecided)[self.core])) and not self.is_over():
            dropped = places[-max(chunk, 1) :]
            status, chunk = self.keep(np.delete(self.core, dropped)), len(dropped) // 2
            if status is Status.INFEASIBLE:
                chunk = min(2 * len(dropped), len(self.core) // 2)
            elif status is Status.UNKNOWN and len(dropped) <= max(1, len(self.core) // _MOST_UNDECIDED):
                undecided[self.core[dropped]], chunk = True, len(dropped)

    def minimal(self, near_miss: Ints | None) -> tuple[Ints, bool]:
        """The conflict, and whether each element was proven needed. It starts from what ``near_miss`` breaks."""
        if len(self.core) and not self.is_over():
            tests = self.tests()
            order = tests.nearest_first(-1 if near_miss is None else int(tests.broken(near_miss).argmax()))
            self.core = self.core[order[order < len(self.core)]]
            self.rotate(near_miss)
        numbers: dict[str, int] = {}
        names = np.array([numbers.setdefault(name, len(numbers)) for name in self._names], np.int64)
        while not (self.needed[self.core].all() or self.is_over()):
            self.cut_short = False
            self.try_windows()
            self.try_whole_rules(names)
            self.try_chunks()
            if not self.cut_short:
                break
            self.patience *= _GROWTH
        return self.core, bool(self.needed[self.core].all())
