import numpy as np
import pytest

import softcfn as sc
from softcfn.cli import main, sudoku


@pytest.fixture(scope="module")
def cost():
    return sc.learn_cost(lambda values: len(set(values)) == len(values), n=4, domain=range(1, 6))


@pytest.mark.parametrize("seed", range(3))
def test_the_puzzle_has_one_solution_and_the_solvers_agree(seed, cost):
    puzzle = sudoku.make_puzzle(seed)
    m = sc.Model()
    x = m.ints(81, 1, 9, name="digit")
    for cells in sudoku.UNITS.values():
        m.hard(sc.all_different(x[cells], axis=1))
    m.hard((x == puzzle.truth)[puzzle.is_clue])
    assert m.evaluate({"digit": puzzle.truth}).feasible
    m.hard((x != puzzle.truth).any())
    assert m.solve("cpsat").status == "infeasible"

    solutions = [sudoku.build_model(puzzle.scores, cost).solve(solver) for solver in ("cbc", "cpsat", "highs")]
    assert all(solution.status == "optimal" for solution in solutions)
    assert np.ptp([solution.objective for solution in solutions]) < 1e-6


def test_the_report_admits_what_went_wrong(capsys):
    puzzle = sudoku.make_puzzle(0)
    misread = np.flatnonzero(puzzle.is_clue & (puzzle.readings != puzzle.truth))
    well_read = np.flatnonzero(puzzle.is_clue & (puzzle.readings == puzzle.truth))
    answer = puzzle.truth.copy()
    answer[misread[0]], answer[well_read[0]] = puzzle.readings[misread[0]], puzzle.truth[well_read[0]] % 9 + 1
    sudoku.print_report(puzzle, answer)
    report = capsys.readouterr().out
    assert f"misread {len(misread)} of" in report and f"corrected {len(misread) - 1} and spoiled 1; 79 of 81" in report
    assert [text.get_text() for text in sudoku.draw(puzzle, answer).legends[0].texts] == list(sudoku.COLOURS)


def test_the_command_corrects_readings_and_draws(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo"]) == 0
    report = capsys.readouterr().out
    assert ": corrected" in report and "81 of 81 cells are right" in report
    assert (tmp_path / "sudoku.png").read_bytes().startswith(b"\x89PNG")
