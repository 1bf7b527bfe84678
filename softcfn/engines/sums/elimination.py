"""Sums by variable elimination, for networks of small width that are no chain.

Terms and scores become factors over their variables. Terms too wide for a table share a trellis, whose states become
further variables, with a factor for each step.
"""

import copy
import itertools
import math
from typing import Any

import numpy as np

from softcfn._support.budget import checkpoint
from softcfn._support.jit import kernel
from softcfn.compiler.parameters import HARD, SCORE
from softcfn.compiler.scopes import small_scopes, tabulate
from softcfn.engines.exact.analysis import analysed
from softcfn.engines.exact.layout import Plan
from softcfn.engines.sums.batch import Sums
from softcfn.engines.sums.buckets import Buckets
from softcfn.engines.sums.gradients import credit, credit_terms
from softcfn.engines.sums.layout import INVALID, SUMMED, Instance
from softcfn.engines.sums.ordering import Scopes, elimination_order
from softcfn.engines.sums.template import SumTemplate, bound
from softcfn.engines.sums.trellis import Overflow, trellis_of
from softcfn.engines.sums.tuning import ELIMINATION_WORK, MOST_CLIQUE_CELLS, MOST_ENTRIES, SMALL_TABLE, WIDEST_SCOPE
from softcfn.gates.kinds import TABLE, Floats, Ints, Records, ranges

Scope = tuple[int, ...]


class TooWideError(Exception):
    """Elimination does not apply. Its argument, if any, is the ``Overflow`` of its trellis."""


@kernel
def _credit_all(
    fields: tuple[Any, ...], inputs: Records, values: Floats, expected: Floats, data: tuple[Any, ...]
) -> None:
    """``expected`` has the terms' amounts, and then the scores'."""
    plan, instance, adjoints = Plan(*fields), Instance(*data), np.zeros(len(values))
    for index in range(len(plan.scores)):
        credit(plan.scores[index], expected[len(plan.terms) + index], values, adjoints, instance)
    credit_terms(plan, inputs, values, expected, adjoints, instance)


class Factors:
    """The factors of a template whose terms read no data. Their cells lie in one array, the variables' own first.

    An *entry* adds to one cell an amount times the weight of its owner, which is a term or a score.
    """

    def __init__(self, template: SumTemplate) -> None:
        if len(template.bases.bases):
            raise TooWideError
        self._template, self._sizes = copy.copy(template), [1, *template.sizes.tolist()]  # a cache holds it weakly
        self._firsts: dict[Scope, int] = {}  # each factor's first cell
        self._cell_count, self._forbidden = 0, [np.zeros(0, np.int64)]
        for variable in range(1, len(self._sizes)):
            self._first_cell((variable,))
        plan, gates = template.plan, template.plan.terms["gate"]
        scopes, counts = (array[gates] for array in small_scopes(template.circuit, WIDEST_SCOPE))
        cells = np.array(self._sizes, float)[scopes].prod(1)
        is_small = (cells <= SMALL_TABLE) | (plan.gates["op"][gates] == TABLE) | (counts <= 2)
        is_small &= counts <= WIDEST_SCOPE
        wide = plan.slots[1]
        if len(gates) and not is_small[wide["first_term"] : wide["last_term"]].any() and template.overflow:
            raise TooWideError  # the template's own trellis is the better way
        parts = [self._tables(np.flatnonzero(is_small & (counts > 0))), self._steps(np.flatnonzero(~is_small))]
        self._constants = np.flatnonzero(counts == 0)
        *scores, self._sources, self._places = self._scores()
        self._cells: Ints = np.concatenate([part[0] for part in (*parts, scores)])
        self._owners: Ints = np.concatenate([part[1] for part in (*parts, scores)])
        self._amounts = np.concatenate([part[2] for part in parts])
        members = np.fromiter(itertools.chain.from_iterable(self._firsts), np.int64)
        self._scopes = Scopes(members, np.cumsum([0, *map(len, self._firsts)]))
        self.nbytes = 3 * self._cells.nbytes + template.nbytes

    def _first_cell(self, scope: Scope) -> int:
        if scope not in self._firsts:
            self._firsts[scope] = self._cell_count
            self._cell_count += math.prod([self._sizes[variable] for variable in scope])
            if self._cell_count > MOST_ENTRIES:
                raise TooWideError
            if len(self._firsts) % 4096 == 0:
                checkpoint()
        return self._firsts[scope]

    def _tables(self, numbers: Ints) -> tuple[Ints, Ints, Floats]:
        terms = self._template.plan.terms[numbers]
        if not len(terms):
            return numbers, numbers, np.zeros(0)
        if (tables := tabulate(self._template.circuit, terms["gate"], MOST_ENTRIES, 20 * MOST_ENTRIES)) is None:
            raise TooWideError
        members, spans = tables.scopes.tolist(), itertools.pairwise(tables.scope_starts.tolist())
        firsts = [self._first_cell(tuple(members[start:stop])) for start, stop in spans]
        owners, cells = ranges(np.array(firsts), np.diff(tables.starts))
        amounts = tables.entries - terms["origin"][owners]
        return cells[amounts != 0], numbers[owners[amounts != 0]], amounts[amounts != 0]

    def _steps(self, numbers: Ints) -> tuple[Ints, Ints, Floats]:
        terms, count = self._template.plan.terms[numbers], len(self._template.sizes)
        if not len(terms):
            return numbers, numbers, np.zeros(0)
        terms["group"] = np.where(terms["group"] == HARD, HARD, 1 + numbers)  # the new plan reorders them
        plan, _ = analysed(*self._template.circuit[:3], terms, np.zeros(0, SCORE), count, True)
        if not plan.variables["size"][1:].all():
            raise TooWideError
        trellis = trellis_of(plan, ELIMINATION_WORK, np.zeros(count + 1, bool), everything=False)
        if isinstance(trellis, Overflow):
            raise TooWideError(trellis)
        steps, first_state, cells = trellis.steps, len(self._sizes), []
        self._sizes += np.maximum(steps["states"], 1).tolist()
        for turn, step in enumerate(steps[:-1]):
            following, width = steps[turn + 1], self._sizes[first_state + turn + 1]
            first = self._first_cell((first_state + turn, int(step["variable"]), first_state + turn + 1))
            targets = trellis.arcs["target"][step["first_arc"] : following["first_arc"]]
            cells.append(first + width * np.arange(len(targets)) + np.maximum(targets - following["first_node"], 0))
            self._forbidden.append(np.setdiff1d(np.arange(first, self._cell_count), cells[-1][targets > 0], True))
        charged = np.concatenate(cells).repeat(np.diff(trellis.arcs["first_charge"]))
        return charged, plan.terms["group"][trellis.charges["term"]] - 1, trellis.charges["amount"]

    def _scores(self) -> tuple[Ints, Ints, Ints, Ints]:
        """For each entry of each score: its cell, its owner, its source, and its place in that."""
        plan, sizes = self._template.plan, np.array(self._sizes)
        scores, lower = plan.scores, plan.gates["lower"][: len(plan.variables)].astype(np.int64)
        pairs = zip(scores["first"].tolist(), scores["second"].tolist(), strict=True)
        firsts = np.array([self._first_cell((one, other) if other else (one,)) for one, other in pairs], np.int64)
        owners, cells = ranges(firsts, sizes[scores["first"]] * sizes[scores["second"]])
        own = scores[owners]
        row, column = np.divmod(cells - firsts[owners], sizes[own["second"]])
        places = own["stride"] * (lower[own["first"]] + row) + own["second_stride"] * (lower[own["second"]] + column)
        return cells, len(plan.terms) + owners, own["source"], own["index"] + places

    def sum(self, data: Floats, starts: Ints, scales: Floats, sums: Sums, number: int) -> None:
        """Answer for one instance of a batch."""
        plan, inputs, sizes = self._template.plan, self._template.inputs, self._template.sizes
        values, weights, _ = bound(tuple(plan), inputs, data, starts, scales)
        factors = np.where(plan.scores["factor"] > 0, values[plan.scores["factor"]], 1.0)
        weights = np.append(weights, plan.scores["weight"] * scales[plan.scores["group"]] * factors)
        is_read = starts[self._sources] >= 0
        entries = np.zeros(len(is_read))
        entries[is_read] = data[(starts[self._sources] + self._places)[is_read]]
        amounts, expected = np.append(self._amounts, entries), np.zeros(len(weights))
        constants = plan.terms[self._constants]
        expected[self._constants] = values[constants["gate"]] - constants["origin"]
        with np.errstate(invalid="ignore"):
            logs = -np.bincount(self._cells, weights[self._owners] * amounts, self._cell_count).astype(float)
            fixed_cost = weights[expected != 0] @ expected[expected != 0]
        if not (logs < np.inf).all() or not fixed_cost > -np.inf:
            sums.statuses[number] = INVALID
            return
        logs[np.concatenate(self._forbidden)] = -np.inf
        given = sums.given[sums.code_offsets[number] : sums.code_offsets[number + 1]]
        owners, labels = ranges(np.zeros(len(given), np.int64), sizes[: len(given)])
        logs[: len(labels)][(given[owners] >= 0) & (given[owners] != labels)] = -np.inf

        buckets = self._eliminated(logs)
        sums.statuses[number], sums.log_partitions[number] = SUMMED, buckets.total - fixed_cost
        if sums.log_partitions[number] == -np.inf:
            return
        probabilities = buckets.marginals()
        marginals = sums.marginals[sums.marginal_offsets[number] : sums.marginal_offsets[number + 1]]
        marginals[:] = probabilities[: len(marginals)]

        chances = probabilities[self._cells]
        expected += np.bincount(self._owners, chances * np.where(chances > 0, amounts, 0.0), len(weights))
        gradient = sums.gradient[sums.gradient_offsets[number] : sums.gradient_offsets[number + 1]]
        firsts, scored = sums.gradient_starts[number][self._sources], slice(len(self._amounts), None)
        slopes = (weights[self._owners[scored]] * chances[scored])[firsts >= 0]
        np.subtract.at(gradient, (firsts + self._places)[firsts >= 0], slopes)
        instance = data, starts, scales, gradient, sums.gradient_starts[number], sums.totals[number], HARD
        _credit_all(tuple(plan), inputs, values, expected, instance)

        if len(sums.samples):
            samples = sums.samples.reshape(-1, sums.code_offsets[-1])
            wanted = samples[:, sums.code_offsets[number] : sums.code_offsets[number + 1]]
            wanted[:] = buckets.choices(len(samples), sums.seeds[number])[:, 1 : 1 + wanted.shape[1]]

    def _eliminated(self, logs: Floats) -> Buckets:
        """A variable with one possible value, such as an observed one, is fixed first, which narrows the network."""
        sizes, own = np.array(self._sizes), self._template.sizes
        variables, labels = (part[logs[: own.sum()] > -np.inf] for part in ranges(0 * own, own))
        values, free = np.zeros(len(sizes), np.int64), sizes.copy()
        values[1 + variables] = labels
        free[1 : 1 + len(own)][np.bincount(variables, minlength=len(own)) <= 1] = 1
        if (order := elimination_order(self._scopes, free, MOST_CLIQUE_CELLS)) is None:
            raise TooWideError
        return Buckets(self._scopes, logs, sizes, values, order, is_maximum=False)
