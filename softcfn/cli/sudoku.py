"""Handwritten Sudoku: a classifier misreads some clues, and a learned all-different cost corrects them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

import softcfn as sc

TRAINING_SCANS = 300  # few enough that the classifier misreads about one clue in seven
PENALTY = 20  # per repeated digit, against log-probabilities
CELLS = np.arange(81).reshape(9, 9)
UNITS = {"row": CELLS, "column": CELLS.T, "box": CELLS.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)}
COLOURS = {"corrected": "#59a14f", "still wrong": "#e15759", "spoiled": "#f28e2b"}


class Puzzle(NamedTuple):
    """Each array has one entry for each of the 81 cells."""

    truth: np.ndarray  # the only solution
    is_clue: np.ndarray
    scans: np.ndarray  # 8 x 8 pixels
    scores: np.ndarray  # the classifier's log-probability of each digit; zeros in an empty cell

    @property
    def readings(self) -> np.ndarray:
        return self.scores.argmax(1) + 1


def make_puzzle(seed: int) -> Puzzle:
    rng = np.random.default_rng(seed)
    rows, columns = ((3 * rng.permutation(3)[:, None] + rng.permuted(CELLS[:3, :3] % 3, axis=1)).ravel() for _ in "rc")
    truth = rng.permutation(9)[(3 * rows[:, None] + rows[:, None] // 3 + columns) % 9].ravel() + 1

    # Empty a cell only if the clues that remain force its digit, so that the solution stays the only one.
    is_clue, units = np.ones(81, bool), np.concatenate(list(UNITS.values()))
    for cell in rng.permutation(81):
        peers = units[(units == cell).any(1)]
        is_clue[cell] = len(set(truth[peers[is_clue[peers]]])) < 9

    pixels, digits = load_digits(return_X_y=True)
    pixels, digits = pixels[digits > 0] / 5, digits[digits > 0]
    classifier = LogisticRegression(max_iter=1000).fit(pixels[:TRAINING_SCANS], digits[:TRAINING_SCANS])
    unseen = np.arange(TRAINING_SCANS, len(digits))
    scans = pixels[[rng.choice(unseen[digits[unseen] == digit]) for digit in truth]]
    scores = classifier.predict_log_proba(scans) * is_clue[:, None]
    return Puzzle(truth, is_clue, scans.reshape(81, 8, 8) * is_clue[:, None, None], scores)


def build_model(scores: np.ndarray, cost: sc.CostFunction) -> sc.Model:
    m = sc.Model()
    x = m.ints(81, 1, 9, name="digit")
    m.maximize(((x[:, None] == np.arange(1, 10)) * scores).sum())
    for name, cells in UNITS.items():
        m.soft(sc.all_different(x[cells], axis=1), PENALTY, measure=cost.on(x[cells], axis=1), name=name)
    return m


def outcomes(puzzle: Puzzle, answer: np.ndarray) -> dict[int, str]:
    """What became of each clue that the classifier or the answer has wrong."""
    misread, wrong = puzzle.readings != puzzle.truth, answer != puzzle.truth
    return {
        int(cell): "spoiled" if not misread[cell] else "still wrong" if wrong[cell] else "corrected"
        for cell in np.flatnonzero(puzzle.is_clue & (misread | wrong))
    }


def grid_lines(cells: list[str]) -> list[str]:
    rows = ["|".join("".join(cells[start + box : start + box + 3]) for box in (0, 3, 6)) for start in range(0, 81, 9)]
    rule = "+".join(["-" * 9] * 3)
    return [*rows[:3], rule, *rows[3:6], rule, *rows[6:]]


def print_report(puzzle: Puzzle, answer: np.ndarray) -> None:
    changed = puzzle.is_clue & (answer != puzzle.readings)
    read = [f" {digit} " if clue else " . " for digit, clue in zip(puzzle.readings, puzzle.is_clue, strict=True)]
    solved = [f"[{digit}]" if marked else f" {digit} " for digit, marked in zip(answer, changed, strict=True)]
    print(f"\n{' As the classifier read it':35} Solved; [ ] was read otherwise")
    for left, right in zip(grid_lines(read), grid_lines(solved), strict=True):
        print(f"{left:35}{right}".rstrip())
    print()
    results = outcomes(puzzle, answer)
    for cell, outcome in results.items():
        digits = f"a {puzzle.truth[cell]}, read as {puzzle.readings[cell]}, solved as {answer[cell]}"
        print(f"Row {cell // 9 + 1}, column {cell % 9 + 1}: {digits}: {outcome}")
    corrected, missed, spoiled = (list(results.values()).count(outcome) for outcome in COLOURS)
    print(
        f"The classifier misread {corrected + missed} of {puzzle.is_clue.sum()} clues. The rules corrected {corrected}"
        f"{f' and spoiled {spoiled}' if spoiled else ''}; {(answer == puzzle.truth).sum()} of 81 cells are right."
    )


def draw(puzzle: Puzzle, answer: np.ndarray) -> Figure:
    figure = Figure(figsize=(9, 5), dpi=100)
    figure.subplots_adjust(left=0.02, bottom=0.07, right=0.98, top=0.93, wspace=0.05)
    left, right = figure.subplots(1, 2)
    results = outcomes(puzzle, answer)
    ink = np.pad(puzzle.scans, ((0, 0), (2, 2), (1, 3))).reshape(9, 9, 12, 12).swapaxes(1, 2).reshape(108, 108)
    left.imshow(ink, cmap="gray_r", extent=(0, 9, 9, 0), interpolation="nearest")
    for cell, (row, column) in enumerate(np.ndindex(9, 9)):
        clue, reading = puzzle.is_clue[cell], str(puzzle.readings[cell])
        style: dict[str, Any] = {"color": "black", "weight": "bold"} if clue else {"color": "#4e79a7"}
        right.text(column + 0.5, row + 0.54, str(answer[cell]), ha="center", va="center", size=15, **style)
        if clue:
            style = {"color": "#b2182b", "weight": "bold"} if reading != str(puzzle.truth[cell]) else {"color": "0.4"}
            left.text(column + 0.84, row + 0.93, reading, ha="center", size=9, **style)
            if reading != str(puzzle.truth[cell]):
                left.add_patch(Rectangle((column, row), 1, 1, color=COLOURS["still wrong"], alpha=0.3, linewidth=0))
        if cell in results:
            right.add_patch(Rectangle((column, row), 1, 1, color=COLOURS[results[cell]], alpha=0.45, linewidth=0))
    for axes, title in ((left, "Scanned clues, with misreadings in red"), (right, "Solved under the learned cost")):
        widths = [1.8, 0.4, 0.4] * 3 + [1.8]
        axes.hlines(range(10), 0, 9, "0.15", linewidths=widths, clip_on=False)
        axes.vlines(range(10), 0, 9, "0.15", linewidths=widths, clip_on=False)
        axes.set(xlim=(0, 9), ylim=(9, 0), aspect=1, title=title)
        axes.set_axis_off()
    keys = [Patch(color=COLOURS[name], alpha=0.45, label=name) for name in COLOURS if name in results.values()]
    figure.legend(handles=keys, loc="lower right", ncols=3, frameon=False)
    return figure


def run(seed: int = 0, solver: str = "auto", picture: str | Path = "sudoku.png", **options: Any) -> sc.Solution:
    """Make a puzzle, learn the cost, solve, report, and save the picture. ``options`` go to ``solve``."""
    puzzle = make_puzzle(seed)
    cost = sc.learn_cost(lambda values: len(set(values)) == len(values), n=4, domain=range(1, 6))
    print(f"The all-different cost, learned from its predicate on 4 values:\n  {cost.formula}", flush=True)

    solution = build_model(puzzle.scores, cost).solve(solver, seed=seed, **options)
    if not solution:
        print(solution)
        return solution
    print_report(puzzle, solution["digit"])
    broken = f"{len(solution.violations)} of the 27 rules broken"
    print(f"The answer is {solution.status}, with {broken}. By {solution.route}, in {solution.seconds:.2f} s.")
    draw(puzzle, solution["digit"]).savefig(picture)
    print(f"The picture is in {picture}")
    return solution
