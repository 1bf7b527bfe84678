"""The puzzles of the local search benchmark in CP-SAT's and pytoulbar2's own terms, on one thread.

python -m benchmarks.local_search_peers SOLVER PUZZLE SIZE LIMIT prints the seconds taken, or inf.
"""

import math
import statistics
import sys
from typing import NamedTuple

import numpy as np

from benchmarks.common import timed


class Puzzle(NamedTuple):
    cells: int
    values: int  # from 1
    different: list[list[int]]
    sums: list[list[int]]
    total: int = 0


def sudoku(box: int) -> Puzzle:
    n = box * box
    x = np.arange(n * n).reshape(n, n)
    boxes = x.reshape(box, box, box, box).transpose(0, 2, 1, 3).reshape(n, n)
    return Puzzle(n * n, n, np.vstack([x, x.T, boxes]).tolist(), [])


def magic_square(n: int) -> Puzzle:
    x = np.arange(n * n).reshape(n, n)
    lines = np.vstack([x, x.T, x.diagonal(), x[::-1].diagonal()])
    return Puzzle(n * n, n * n, [x.ravel().tolist()], lines.tolist(), n * (n * n + 1) // 2)


def cpsat(puzzle: Puzzle, limit: float) -> bool:
    from ortools.sat.python import cp_model

    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    x = [model.new_int_var(1, puzzle.values, "") for _ in range(puzzle.cells)]
    for cells in puzzle.different:
        model.add_all_different([x[cell] for cell in cells])
    for cells in puzzle.sums:
        model.add(sum(x[cell] for cell in cells) == puzzle.total)
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 1, limit
    return solver.solve(model) == cp_model.OPTIMAL


def toulbar2(puzzle: Puzzle, limit: float) -> bool:
    import pytoulbar2

    network = pytoulbar2.CFN(1)
    for cell in range(puzzle.cells):
        network.AddVariable(f"x{cell}", range(1, puzzle.values + 1))
    for cells in puzzle.different:
        network.AddAllDifferent(cells)
    for cells in puzzle.sums:
        network.AddSumConstraint(cells, "==", puzzle.total)
    return network.Solve(timeLimit=math.ceil(limit)) is not None


def main(argv: list[str] | None = None) -> None:
    solver, name, size, limit = argv or sys.argv[1:]
    solve = {"cpsat": cpsat, "toulbar2": toulbar2}[solver]
    puzzle = {"sudoku": sudoku, "magic_square": magic_square}[name](int(size))
    solve(sudoku(2), 1)  # loads the solver
    times: list[float] = []
    while len(times) < 5 and sum(times) < 2:
        seconds, is_solved = timed(lambda: solve(puzzle, float(limit)))
        times.append(seconds if is_solved else math.inf)
    print(statistics.median(times))


if __name__ == "__main__":
    main()
