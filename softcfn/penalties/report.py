"""What each rule does on a corpus."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from softcfn._support.progress import showing, tracked
from softcfn._support.reports import Block, Report, Table, counted
from softcfn.compiler.network import with_penalties
from softcfn.inference.solution import Solution
from softcfn.inference.solving import evaluated
from softcfn.model.problem import Problem
from softcfn.penalties.corpus import column_weights
from softcfn.penalties.counting import score_terms, tally
from softcfn.penalties.instance import Instance, Task
from softcfn.penalties.models import compiled, conflicts_of, examples, solver_options
from softcfn.penalties.scaling import is_soft, scaled
from softcfn.penalties.weights import Conflict, Penalties, conflict_blocks


class RuleRow(NamedTuple):
    """Counts are of a rule's elements, over the whole corpus. A score term has none."""

    name: str
    cases: int | None  # elements that could be broken
    gold_breaks: int | None
    unconstrained_breaks: int | None
    weight: float  # inf for a hard rule
    accuracy_lost: float  # when this rule alone is left out; negative if the rule does harm


class RuleReport(Report, Mapping[str, RuleRow]):
    """A row for each rule name. Accuracy is the share of gold's cells that a prediction gets right."""

    def __init__(
        self, rows: Iterable[RuleRow], accuracy: float, unconstrained_accuracy: float, conflicts: Sequence[Conflict]
    ) -> None:
        self._rows = {row.name: row for row in rows}
        self.accuracy, self.unconstrained_accuracy, self.conflicts = accuracy, unconstrained_accuracy, tuple(conflicts)

    def __getitem__(self, name: str) -> RuleRow:
        return self._rows[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def blocks(self) -> Iterator[Block]:
        rules = counted(len(self), "rule")
        yield f"Accuracy is {self.accuracy:.2%} with {rules}, and {self.unconstrained_accuracy:.2%} unconstrained."
        header = ["rule", "cases", "gold breaks", "unconstrained breaks", "weight", "points lost without it"]
        rows = [
            (
                *row[:4],
                "hard" if row.weight == np.inf else float(f"{row.weight:.3g}"),
                round(100 * row.accuracy_lost, 2),
            )
            for row in self.values()
        ]
        yield Table(header, rows, 100)
        yield from conflict_blocks(self.conflicts)


def rule_report(
    models: Iterable[Problem],
    gold: Iterable[Any],
    penalties: Mapping[str, float] | None = None,
    *,
    solver: str = "auto",
    time_limit: float | None = None,
    progress: bool | None = None,
) -> RuleReport:
    """For each rule: how often gold and the unconstrained prediction break it, its weight, and what it is worth.

    ``models`` have their declared penalties, which ``penalties`` multiplies.
    """
    weights, checked = Penalties({} if penalties is None else penalties), examples(models, gold)
    names = list(dict.fromkeys(rule.name for _, model, _ in checked for rule in model.rules))
    soft = {rule.name for _, model, _ in checked for rule in model.rules if is_soft(rule)}
    task = Task((), None, solver, solver_options(solver, time_limit, 0))
    with showing(progress):
        instances = compiled([(label, scaled(model, weights), codes) for label, model, codes in checked], task)
        scores = score_terms(instance.network for instance in instances)
        errors, free_errors, lost, free = 0, 0, dict.fromkeys(names, 0), []
        for instance in tracked(instances, "leaving rules out"):
            own = instance.errors(_without(instance, ()))
            unconstrained = _without(instance, set(names) - scores)
            errors, free_errors = errors + own, free_errors + instance.errors(unconstrained)
            if unconstrained.assignment is not None:
                free.append(evaluated(instance.network, unconstrained.assignment))
            for name in {rule.name for rule in instance.model.rules}:
                lost[name] += instance.errors(_without(instance, [name])) - own
    cases, gold_breaks, _ = tally((own.completed(column_weights(np.zeros(0))) for own in instances), names)
    counts = np.column_stack([cases, gold_breaks, tally(free, names).broken]).astype(int).tolist()
    cells = sum(len(instance.cells) for instance in instances)
    rows = [
        RuleRow._make(
            [
                name,
                *([None] * 3 if name in scores else own),
                weights.get(name, 1.0) if name in soft else np.inf,
                lost[name] / cells,
            ]
        )
        for name, own in zip(names, counts, strict=True)
    ]
    return RuleReport(rows, 1 - errors / cells, 1 - free_errors / cells, conflicts_of(instances))


def _without(instance: Instance, names: Collection[str]) -> Solution:
    """The best assignment when these rules, hard or soft, cost nothing. Neither does the last, which counts errors."""
    network = instance.network
    problem, factors, starts = network.problem.copy(), network.terms.factors.copy(), network.terms.rule_starts
    for number, rule in enumerate(problem.rules):
        if rule.name in names or number == len(problem.rules) - 1:
            problem.rules[number] = rule._replace(penalty=0.0)
            factors[starts[number] : starts[number + 1]] = 0
    return instance.run(with_penalties(network, problem, factors))
