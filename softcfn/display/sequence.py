"""A labelled sequence with its tokens, and each violation marked where it lies."""

import itertools
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import numpy as np
from rich.cells import cell_len

from softcfn._support.errors import ModelError
from softcfn._support.reports import MOST_ROWS, Table, as_html, as_text, html_frame, padded, printable
from softcfn.display.places import cells_of, rule_and_place, violations_by_term
from softcfn.display.solved import Solved
from softcfn.display.summaries import violation_row
from softcfn.expressions import Expr, Labels, as_array, as_scores
from softcfn.expressions.label_sets import plain
from softcfn.gates.evaluate import gate_values, view_values
from softcfn.gates.kinds import Ints, ranges
from softcfn.gates.simplify import simplify
from softcfn.model.measures.amount import amounts
from softcfn.model.violation import Violation

_LOCAL = 3  # an element over this many positions or fewer is marked at all of them
_BLAME_BUDGET, _BATCH = 200_000_000, 2_000_000  # gate values
_ROUNDING = 1e-3  # by which a probability in half precision may exceed 1
_COLOURS = ("4e79a7", "59a14f", "edc948", "b07aa1", "76b7b2", "f28e2b", "9c755f", "bab0ac", "ff9da7", "a0cbe8",
            "8cd17d", "b6992d", "499894", "d4a6c8", "ffbe7d", "79706e")  # fmt: skip
RED = "#d62728"


class Mark(NamedTuple):
    """A violation and its positions; none if it lies in the sequence as a whole."""

    violation: Violation
    positions: tuple[int, ...]


class Column(NamedTuple):
    """One position as it is shown."""

    token: str
    label: str  # with its probability, if that was given
    gold: str  # the true label if one was given and it differs
    marks: str  # the numbers of the violations here
    colour: str


@dataclass(frozen=True, repr=False)
class MarkedSequence:
    """Prints as text, shows as HTML in a notebook, and has a ``plot``. Marks are numbered from 1."""

    tokens: list[str]
    labels: list[Any]
    marks: list[Mark]
    gold: list[Any] | None
    confidences: list[float] | None = None

    def columns(self) -> list[Column]:
        numbers: list[list[int]] = [[] for _ in self.tokens]
        for number, mark in enumerate(self.marks, 1):
            for position in mark.positions:
                numbers[position].append(number)
        colours = dict(zip(dict.fromkeys(self.labels), itertools.cycle(_COLOURS)))
        shares = [f" {share:.0%}" for share in self.confidences] if self.confidences else [""] * len(self.tokens)
        return [
            Column(
                printable(token),
                printable(f"{label}{share}"),
                "" if gold == label else printable(f"({gold})"),
                ",".join(map(str, here[:3])) + ",..." * (len(here) > 3),
                "#" + colours[label],
            )
            for token, label, share, gold, here in zip(
                self.tokens, self.labels, shares, self.gold or self.labels, numbers, strict=True
            )
        ]

    def lines(self, width: int) -> Iterator[list[tuple[Column, int]]]:
        """The columns with their widths in characters, wrapped."""
        line: list[tuple[Column, int]] = []
        used = 0
        for column in self.columns():
            size = max(*map(cell_len, column[:3]), len(column.marks) + 1)
            if line and used + size > width:
                yield line
                line, used = [], 0
            line.append((column, size))
            used += size + 1
        if line:
            yield line

    def legend(self) -> Table:
        rows = []
        for number, (violation, positions) in enumerate(self.marks[:MOST_ROWS], 1):
            name, *costs = violation_row(violation)
            tokens = " ".join(self.tokens[position] for position in positions[:4]) + " ..." * (len(positions) > 4)
            rows.append((number, name, tokens if positions else "(as a whole)", *costs))
        return Table(("", "broken", "at", "d", "penalty", "paid"), rows, total=len(self.marks))

    def text(self, width: int | None = None) -> str:
        """Wrapped to ``width`` characters, by default the terminal's."""
        paragraphs = []
        for line in self.lines(width or shutil.get_terminal_size().columns):
            cells = [
                [padded(part, size) for part in (*column[:3], column.marks and column.marks.ljust(size, "^"))]
                for column, size in line
            ]
            rows = [" ".join(row).rstrip() for row in zip(*cells, strict=True)]
            paragraphs.append("\n".join(filter(None, rows)))
        return "\n\n".join(filter(None, [*paragraphs, as_text([self.legend()])]))

    def __repr__(self) -> str:
        return self.text()

    def _repr_html_(self) -> str:
        boxes = "".join(
            f'<div style="text-align:center"><div style="padding:.2em .4em;border-radius:.3em;'
            f'background:{column.colour}55;border:2px solid {RED if column.marks else "transparent"}">'
            f"{escape(column.token) or '&nbsp;'}<br><small><b>{escape(column.label)}</b></small></div>"
            f'<small>{escape(column.gold)} <b style="color:{RED}">{column.marks}</b></small></div>'
            for column in self.columns()
        )
        return html_frame(f'<div style="display:flex;flex-wrap:wrap;gap:.4em .2em">{boxes}</div>') + as_html(
            [self.legend()]
        )

    def plot(self, ax: Any = None) -> Any:
        """Returns the Matplotlib figure."""
        from softcfn.display.plots import marked_boxes

        return marked_boxes(self.lines, as_text([self.legend()]).splitlines(), RED, ax)


def _blamed(solution: Solved, cells: Ints, wires: Ints) -> list[list[int]] | None:
    """For each wire, the positions where another label lowers its value. None if that is too much to try."""
    tape, assignment = solution.network.problem.tape, solution.assignment
    assert assignment is not None
    circuit, views = simplify(tape, wires)
    sizes, row_size = tape.upper[cells] - tape.lower[cells] + 1, max(len(circuit.gates), len(assignment), len(wires))
    if sizes.sum(dtype=float) * row_size > _BLAME_BUDGET:
        return None
    positions, values = ranges(tape.lower[cells], sizes)
    now, helps = view_values(gate_values(circuit, assignment), views), np.zeros((len(cells), len(wires)), bool)
    for batch in np.array_split(np.arange(len(positions)), 1 + len(positions) * row_size // _BATCH):
        rows = np.tile(assignment, (len(batch), 1))
        rows[np.arange(len(batch)), cells[positions[batch]]] = values[batch]
        np.logical_or.at(helps, positions[batch], view_values(gate_values(circuit, rows), views) < now)
    return [np.flatnonzero(column).tolist() for column in helps.T]


def _marks(solution: Solved, cells: Ints, whole: bool) -> Iterator[Mark]:
    problem, found = solution.network.problem, violations_by_term(solution)
    if 0 in found:
        yield Mark(found.pop(0), ())
    if not found:
        return
    elements = [(problem.rules[number], place) for number, place in (rule_and_place(solution, term) for term in found)]
    is_rule = np.array([rule.holds is not None for rule, _ in elements])
    wires = np.array([(rule.distance if rule.holds is None else rule.holds).wires.flat[i] for rule, i in elements])  # type: ignore[union-attr]
    position = {cell: place for place, cell in enumerate(cells.tolist())}
    scopes = [sorted(position[cell] for cell in used if cell in position) for used in cells_of(problem.tape, wires)]
    wires[is_rule] = amounts(problem.tape, wires[is_rule], as_guide=True)
    blamed = _blamed(solution, cells, wires) if max(map(len, scopes)) > _LOCAL else None
    for number, (violation, scope, (rule, _)) in enumerate(zip(found.values(), scopes, elements, strict=True)):
        if not (scope or whole):
            continue
        if rule.kind == "prefix" and scope and violation.index[0] == scope[-1]:
            scope = scope[-1:]
        elif len(scope) > _LOCAL:
            scope = (blamed and blamed[number]) or scope
        yield Mark(violation, () if len(scope) == len(cells) > 2 else tuple(scope))


def _listed(values: Iterable[Any]) -> list[Any]:
    return as_array(values).tolist() if hasattr(values, "__array__") else list(map(plain, values))


def _gold_labels(array: Expr, gold: list[Any]) -> list[Any]:
    """Labels for codes. A gold label that the model lacks is shown as it is."""
    if isinstance(array, Labels) and gold and all(type(entry) is int for entry in gold):
        with suppress(ModelError):
            return array.label_set.array[array.label_set.assigned_codes(gold, "gold")].tolist()
    return gold


def _confidences(given: Any, sequence: Any, array: Expr, solution: Solved) -> list[float]:
    """The probability of each label that the solution chose."""
    if hasattr(given, "log_partition"):
        own = given.model[sequence] if isinstance(sequence, str) else array  # a compiled model's are on another tape
        given = given[own] if isinstance(array, Labels) else given[own == solution[array]]
    shares = as_scores(given, "the confidences")
    if isinstance(array, Labels) and shares.shape == (len(array), len(array.label_set)):
        shares = shares[np.arange(len(array)), solution[array.codes]]
    if shares.shape != array.shape:
        raise ModelError(f"the confidences have shape {shares.shape}; give one per token, or one per token and label")
    if not ((shares >= 0) & (shares <= 1 + _ROUNDING)).all():
        raise ModelError("the confidences must be probabilities, from 0 to 1")
    return list(shares.tolist())


def show_sequence(
    solution: Solved,
    sequence: str | Expr | None = None,
    tokens: Iterable[Any] | None = None,
    *,
    gold: Sequence[Any] | None = None,
    confidences: Any = None,
) -> MarkedSequence:
    """The labels of a sequence under their tokens, with the solution's violations marked in place.

    ``sequence`` is a variable with one axis, its name, or a row of a larger one; None if the model has one variable.
    A rule over many positions is marked where another label would lessen it. ``gold`` adds true labels that differ,
    given as labels or as their codes. ``confidences`` adds each label's probability: it is the model's marginals, or an
    array with a probability per token, or per token and label.
    """
    problem = solution.network.problem
    if sequence is None and len(problem.variables) == 1:
        (sequence,) = problem.variables
    array = problem.variable(sequence).array if isinstance(sequence, str) else sequence
    if not isinstance(array, Expr):
        raise TypeError(f"name the sequence, as in show_sequence(solution, 'tag', tokens), not {sequence!r}")
    labels = solution[array]
    cells = array.tape.variable_indices(array.wires)
    if cells is None or array.ndim != 1:
        raise ModelError(f"a sequence is a variable, or a slice of one, with one axis; this has shape {array.shape}")
    words = [str(token) for token in _listed(range(len(array)) if tokens is None else tokens)]
    truth = None if gold is None else _gold_labels(array, _listed(gold))
    for what, given in (("tokens", words), ("gold labels", truth)):
        if given is not None and len(given) != len(array):
            raise ModelError(f"there are {len(given)} {what}, but the sequence has length {len(array)}")
    marks = list(_marks(solution, cells, whole=len(cells) == problem.declared().sum()))
    shares = None if confidences is None else _confidences(confidences, sequence, array, solution)
    return MarkedSequence(words, labels.tolist(), marks, truth, shares)
