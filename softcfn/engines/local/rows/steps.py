"""The walk over rows: each step gives a window of one row its cheapest path, with the other rows held.

The sums across rows are weighted as in guided local search: one that costs more than its least grows heavier, and the
others grow lighter. A little noise on the prices lets the walk cross plateaus.
"""

from typing import Any

from softcfn._support.jit import inner_kernel, lean_kernel
from softcfn._support.jit.randomness import below, uniform
from softcfn.engines.local.layout import record
from softcfn.engines.local.rows.paths import Paths, add_uses, cost_of_uses, improve_window
from softcfn.engines.local.tuning import HEAVIEST_SUM, LONGEST_WINDOW

# A sum across rows is at ``place`` in the tables. Its cost counts ``weight`` times, and each violation as ``penalty``.
SUM = record(f8="weight penalty", i8="place")
# The walk's cost and number of broken sums, the least cost that it has met with none, and the next sum to be weighed.
SCORE = record(f8="cost least", i8="broken turn")


@inner_kernel
def _count_window(p: Paths, score: Any, row: int, first: int, last: int, sign: int) -> None:
    """Add the steps of these layers to the sums, the resources and the score, or take them out."""
    score.cost -= cost_of_uses(p, row) if sign < 0 else 0.0
    for layer in range(first, last):
        label = p.labels[p.arcs[p.steps[layer].arc].label]
        add_uses(p, row, p.steps[layer].arc, sign)
        score.cost += sign * label.cost
        for position in range(label.first, label.last):
            total = p.sums[p.shares[position].sum]
            old, total.place = total.place, total.place + sign * p.shares[position].amount
            score.cost += p.sum_costs[total.place] - p.sum_costs[old]
            score.broken += int(p.sum_violations[total.place] > 0) - int(p.sum_violations[old] > 0)
    score.cost += cost_of_uses(p, row) if sign > 0 else 0.0


@inner_kernel
def _set_prices(p: Paths, first: int, last: int) -> None:
    """What each label would add to the weighted cost, were it the only one of the window."""
    run, first_label = p.run[0], p.layers[first].label
    for number in range(first_label, p.layers[last].label):
        label = p.labels[number]
        price = label.cost + run.temperature * uniform(run)
        for position in range(label.first, label.last):
            total = p.sums[p.shares[position].sum]
            old, new = total.place, total.place + p.shares[position].amount
            cost = p.sum_costs[new] - p.sum_costs[old] + total.penalty * (p.sum_violations[new] - p.sum_violations[old])
            price += total.weight * cost
        p.prices[number - first_label] = price
    run.work += 2 * (p.layers[last].label - first_label)


@inner_kernel
def _reweigh(p: Paths, score: Any, count: int) -> None:
    run = p.run[0]
    for _ in range(count):
        score.turn = (score.turn + 1) % len(p.sums)
        total = p.sums[score.turn]
        if p.sum_violations[total.place] > 0:
            total.weight = min(total.weight * (1 + run.growth), HEAVIEST_SUM)
        elif p.sum_costs[total.place] > 0:
            total.weight = min(total.weight * (1 + run.growth), 1.0)
        else:
            total.weight *= run.decay


@lean_kernel
def walk_rows(p: Paths, scores: Any) -> None:
    """Take steps until the work limit. The best paths are kept in ``best``."""
    run, score, rows = p.run[0], scores[0], len(p.resources)
    columns = len(p.steps) // rows - 1
    length = min(columns, LONGEST_WINDOW)
    while run.work < run.work_limit:
        row = below(run, rows)
        first = row * (columns + 1) + min(max(below(run, columns) - length // 2, 0), columns - length)
        last, bound = first + length, cost_of_uses(p, row)
        _count_window(p, score, row, first, last, -1)
        _set_prices(p, first, last)
        for layer in range(first, last):
            bound += p.prices[p.arcs[p.steps[layer].arc].label - p.layers[first].label]
        improve_window(p, row, first, last, bound - 1e-5 * abs(bound))
        _count_window(p, score, row, first, last, 1)
        _reweigh(p, score, (len(p.sums) * length + below(run, rows * columns)) // (rows * columns))
        run.step += 1
        if not score.broken and score.cost < score.least - 1e-9:
            score.least = score.cost
            for layer in range(len(p.steps)):
                p.best[layer] = p.steps[layer].arc
