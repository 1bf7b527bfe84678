"""What a model and a solution say about themselves."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from softcfn._support.reports import MOST_ROWS, Block, Table, counted, listing, number
from softcfn.display.solved import Solved
from softcfn.expressions import Kind, Labels
from softcfn.expressions.data import subscript
from softcfn.model.problem import Problem, Rule, Variable
from softcfn.model.violation import Violation

_VALUES_WIDTH = 50  # characters
_KINDS = {"prefix": "soft, per prefix", "cases": "soft, by cases"}


def span(values: Sequence[float]) -> str:
    least, most = min(values), max(values)
    return number(least) if least == most else f"{number(least)} to {number(most)}"


def _domain(problem: Problem, variable: Variable) -> str:
    if isinstance(variable.array, Labels):
        return listing(variable.array.labels, 8)
    if variable.array.kind is Kind.BOOLEAN:
        return "True, False"
    lower, upper = problem.tape.lower[variable.cells], problem.tape.upper[variable.cells]
    return span([int(lower.min()), int(upper.max())]) if lower.size else ""


def _measure(rule: Rule) -> str:
    if rule.measure is None:
        return "0-1" if rule.kind in ("soft", "prefix") else ""
    return rule.measure if isinstance(rule.measure, str) else "expression"


def _rules_table(groups: dict[tuple[str, str, str, int], list[Rule]]) -> Table:
    rows = []
    for (name, kind, measure, priority), rules in list(groups.items())[:MOST_ROWS]:
        penalties = np.concatenate([np.ravel(rule.penalty) for rule in rules])
        penalty = span([penalties.min(), penalties.max()]) if kind != "hard" and penalties.size else ""
        size = sum(math.prod(rule.shape) for rule in rules)
        rows.append((name, _KINDS.get(kind, kind), size, penalty, measure, None if kind == "hard" else priority))
    width = 6 if any(key[3] for key in groups) else 5
    header = ("rule", "kind", "elements", "penalty", "measure", "priority")
    return Table(header[:width], [row[:width] for row in rows], total=len(groups))


def model_blocks(problem: Problem) -> Iterator[Block]:
    groups: dict[tuple[str, str, str, int], list[Rule]] = {}
    for rule in problem.rules:
        if rule.kind != "repair":
            groups.setdefault((rule.name, rule.kind, _measure(rule), rule.priority), []).append(rule)
    variables = list(problem.variables.values())
    cells, rules = sum(variable.array.size for variable in variables), Counter(key[1] == "hard" for key in groups)
    goal = "maximise the score less the penalties" if problem.maximizing else "minimise the cost plus the penalties"
    yield (
        f"Model of {counted(cells, 'variable')}, {counted(rules[True], 'hard rule')} and "
        f"{counted(rules[False], 'soft rule')}: {'minimise the penalties' if problem.score is None else goal}."
    )
    rows = [
        (variable.name, " x ".join(map(str, variable.array.shape)) or "scalar", _domain(problem, variable))
        for variable in variables[:MOST_ROWS]
    ]
    yield Table(("variable", "shape", "domain"), rows, total=len(variables))
    yield _rules_table(groups)


def headline(solution: Solved) -> str:
    """The status, the objective, and how they were found."""
    parts = []
    if solution.objective is not None:
        parts.append(f"objective {number(solution.objective)}")
        if not solution.feasible:
            parts.append("but this assignment breaks hard rules")
    else:
        parts.append("the hard rules conflict" if solution.status == "infeasible" else "no assignment was found")
    if solution.status != "optimal" and solution.bound is not None and math.isfinite(solution.bound):
        parts.append(f"bound {number(solution.bound)}")
    how = f"By {solution.route}, {'interrupted after' if solution.interrupted else 'in'} {solution.seconds:.3g} s."
    return f"{solution.status.capitalize()}: {', '.join(parts)}. {how}"


def priorities_line(solution: Solved) -> str:
    parts = [f"{number(value)} at priority {level}" for level, value in solution.by_priority.items()]
    return f"Optimised in turn: {listing(parts)}." if len(parts) > 1 else ""


def values_table(solution: Solved) -> Table:
    names = list(solution)
    return Table(
        ("variable", "values"), [(name, _values(solution[name])) for name in names[:MOST_ROWS]], total=len(names)
    )


def _values(values: Any) -> str:
    if not isinstance(values, np.ndarray):
        return str(values)
    words = [str(value) for value in values.ravel()[:_VALUES_WIDTH]]
    words = words[: max(1, int(np.searchsorted(np.cumsum([len(word) + 1 for word in words]), _VALUES_WIDTH)))]
    text = " ".join(words) + " ..." * (len(words) < values.size)
    is_plain = values.ndim == 1 and len(words) == values.size
    return text if is_plain else f"{text} (shape {' x '.join(map(str, values.shape))})"


def violation_row(violation: Violation) -> tuple[Any, ...]:
    """The element, its d, its penalty and what it paid."""
    cost = ("hard", None) if violation.hard else (violation.penalty, violation.paid)
    return (violation.name + subscript(violation.index), violation.d, *cost)


def violations_table(violations: Sequence[Violation], heading: str = "broken") -> Table:
    """Hard rules come first."""
    first = sorted(violations, key=lambda violation: not violation.hard)[:MOST_ROWS]
    return Table((heading, "d", "penalty", "paid"), list(map(violation_row, first)), total=len(violations))


def solution_blocks(solution: Solved) -> Iterator[Block]:
    yield headline(solution)
    if solution.assignment is None:
        yield "sc.explain_infeasible(model) shows which." if solution.status == "infeasible" else ""
        return
    yield priorities_line(solution)
    yield values_table(solution)
    yield violations_table(solution.violations)
