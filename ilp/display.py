"""A program as text for people to read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ilp.matrix import Floats, Matrix
from ilp.text import number

_MAX_ROWS = 200
_MAX_TERMS = 40
_MAX_DOMAINS = 20


def describe(program: Matrix) -> str:
    """The objectives, the rows and the domains. Long lists end in a count of what is left out."""
    names = np.array([name if name.isprintable() else repr(name) for name in program.column_names()], dtype=object)
    sense = "maximize" if program.maximize else "minimize"
    lines = []
    for rank, objective in enumerate(program.objectives):
        used = objective.cost != 0
        lines += [f"then {sense}" if rank else sense, "  " + _sum(objective.cost[used], names[used], objective.offset)]
    if program.n_rows:
        lines.append("subject to")
        rows = [f"  {_row(program, row, names)}" for row in range(min(program.n_rows, _MAX_ROWS))]
        lines += _shortened(rows, program.n_rows, "  ... {:,} more rows")
    if program.n_columns:
        lines += ["where", *_domains(program, names)]
    return "\n".join(lines)


def _shortened(shown: list[str], total: int, remainder: str) -> list[str]:
    return [*shown, remainder.format(total - len(shown))] if total > len(shown) else shown


def _sum(coefficients: Floats, names: np.ndarray, constant: float = 0.0) -> str:
    terms = [
        f"{'-' if value < 0 else '+'} {name if abs(value) == 1 else f'{number(abs(value))} {name}'}"
        for value, name in zip(coefficients[:_MAX_TERMS], names, strict=False)
    ]
    terms = _shortened(terms, len(names), "+ ... {:,} more terms")
    if constant or not terms:
        terms.append(f"{'-' if constant < 0 else '+'} {number(abs(constant))}")
    text = " ".join(terms)
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def _row(program: Matrix, row: int, names: np.ndarray) -> str:
    """A row with its negative terms moved across: `y0 + y1 - z >= 0` reads `y0 + y1 >= z`."""
    entries = slice(program.indptr[row], program.indptr[row + 1])
    data, used = program.data[entries], names[program.indices[entries]]
    lower, upper = program.row_lower[row], program.row_upper[row]
    if lower != upper and np.isfinite(lower) == np.isfinite(upper):
        return f"{number(lower)} <= {_sum(data, used)} <= {number(upper)}"
    if len(data) and (data < 0).all():
        data, lower, upper = -data, -upper, -lower
    relation, bound = ("=", lower) if lower == upper else (">=", lower) if np.isfinite(lower) else ("<=", upper)
    left = data > 0
    return f"{_sum(data[left], used[left])} {relation} {_sum(-data[~left], used[~left], bound)}"


def _domains(program: Matrix, names: Sequence[str] | np.ndarray) -> list[str]:
    groups = defaultdict(list)
    domains = zip(program.lower.tolist(), program.upper.tolist(), program.integer.tolist(), strict=True)
    for name, domain in zip(names, domains, strict=True):
        groups[domain].append(name)
    lines = []
    for (lower, upper, integer), members in list(groups.items())[:_MAX_DOMAINS]:
        shape = "[{}, {}]" if not integer else "{{{}, {}}}" if upper - lower == 1 else "{{{}..{}}}"
        listed = ", ".join(_shortened(members[:_MAX_TERMS], len(members), "... {:,} more"))
        lines.append(f"  {listed} in {shape.format(number(lower), number(upper))}")
    return _shortened(lines, len(groups), "  ... {:,} more domains")
