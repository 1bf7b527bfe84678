"""A solution's objective, split into its score and each rule's penalty."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.reports import MOST_ROWS, Block, Report, Table, number
from softcfn.display.summaries import headline, priorities_line, violations_table
from softcfn.inference.solution import Solution


class RuleCost(NamedTuple):
    """The totals of the rules that share a name and a priority. ``d`` and ``paid`` cover the soft elements."""

    name: str
    priority: int
    elements: int
    broken: int
    d: float
    paid: float  # negative for a reward


@dataclass(frozen=True, repr=False)
class Breakdown(Report):
    """``objective`` is ``score - penalty`` when maximising, and ``score + penalty`` otherwise."""

    solution: Solution
    objective: float
    score: float
    penalty: float
    rules: list[RuleCost]  # every rule with a soft element, in the order stated

    @property
    def paid(self) -> dict[str, float]:
        """What each soft rule paid, by name."""
        totals: dict[str, float] = {}
        for rule in self.rules:
            totals[rule.name] = totals.get(rule.name, 0.0) + rule.paid
        return totals

    def _dearest(self) -> list[RuleCost]:
        return sorted(self.rules, key=lambda rule: (not rule.broken, -rule.priority, -abs(rule.paid)))

    def blocks(self) -> Iterator[Block]:
        problem = self.solution.network.problem
        yield headline(self.solution)
        if problem.score is not None and self.rules:
            first, sign = ("score", "-") if problem.maximizing else ("cost", "+")
            yield f"{number(self.objective)} = {first} {number(self.score)} {sign} penalties {number(self.penalty)}"
        yield priorities_line(self.solution)
        width = 6 if len(self.solution.network.priorities) > 1 else 5
        rows = [(r.name, r.elements, r.broken, r.d, r.paid, r.priority)[:width] for r in self._dearest()]
        yield Table(("rule", "elements", "broken", "d", "paid", "priority")[:width], rows)
        if not self.solution.feasible:
            yield violations_table([violation for violation in self.solution.violations if violation.hard])

    def plot(self, ax: Any = None) -> Any:
        """A bar for what each rule paid. Returns the Matplotlib figure."""
        from softcfn.display.plots import bars

        paid = sorted(self.paid.items(), key=lambda pair: -abs(pair[1]))
        if len(paid) > MOST_ROWS:
            paid[MOST_ROWS:] = [
                (f"{len(paid) - MOST_ROWS:,} more", math.fsum(amount for _, amount in paid[MOST_ROWS:]))
            ]
        return bars(paid, f"objective {self.objective:g}: score {self.score:g}, penalties {self.penalty:g}", ax)


def explain(solution: Solution) -> Breakdown:
    """Split a solution's objective into the score and what each rule paid."""
    if not isinstance(solution, Solution):
        raise TypeError(
            f"explain takes a solution, from model.solve() or model.evaluate(), not {type(solution).__name__}"
        )
    terms, rules, values = solution.network.terms, solution.network.problem.rules, solution.term_values[1:]
    groups: dict[tuple[str, int], int] = {}
    numbers = np.array([groups.setdefault((rule.name, rule.priority), len(groups)) for rule in rules], np.int64)
    soft = terms.factors[1:] != np.inf
    group, d, penalty = numbers.repeat(np.diff(terms.rule_starts))[soft], values[soft], terms.factors[1:][soft]
    paid = penalty * np.where(penalty == 0, 0, d)
    sums = [np.bincount(group, weights, len(groups)).tolist() for weights in (None, d != 0, d, paid)]
    costs = [
        RuleCost(name, priority, size, int(broken), float(total), float(price))
        for (name, priority), size, broken, total, price in zip(groups, *sums, strict=True)
        if size
    ]
    assert solution.objective is not None
    return Breakdown(solution, solution.objective, solution.score, solution.penalty, costs)
