"""Incomplete spaces: Latin hypercube samples, a search for rare solutions, and labels refined by search."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.random import Generator

from softcfn._support.budget import OutOfBudget
from softcfn._support.errors import ModelError
from softcfn._support.progress import tracked
from softcfn.icn.data import with_data
from softcfn.icn.spaces import Concept, Instance, Rows, Space, require_both

_DRAWS_PER_SAMPLE = 300
_DAMAGED_ROWS, _REPAIRING_TURNS = 20, 60
_MAX_SAMPLES = 20_000


def latin_hypercube(instance: Instance, count: int, rng: Generator) -> Rows:
    """Rows in which every variable takes each part of the domain equally often."""
    strata = rng.permuted(np.tile(np.arange(count), (instance.n, 1)), axis=1).T
    return _from_unit(instance, (strata + rng.random(strata.shape)) / count)


def _from_unit(instance: Instance, points: Any) -> Rows:
    d = len(instance.domain)
    return instance.domain.at(np.clip((points * d).astype(np.int64), 0, d - 1))


def patterned(instance: Instance, count: int, rng: Generator) -> Rows:
    """Rows of kinds that uniform sampling seldom gives: skewed, even, few-valued, periodic, sorted and mirrored."""
    n, each = instance.n, -(-count // 5)
    uniform, i = rng.random((each, n)), np.arange(n)
    few = 1 + (rng.random((each, 1)) ** 2 * n).astype(int)
    points = np.concatenate(
        [
            uniform,
            rng.random((each, 1)) + (uniform - 0.5) * rng.random((each, 1)),
            rng.permuted((i + rng.random((each, 1))) / n, axis=1),
            np.take_along_axis(uniform, rng.integers(0, few, (each, n)), axis=1),
            np.take_along_axis(uniform, i % few, axis=1),
        ]
    )
    shape = rng.integers(0, 7, (len(points), 1))
    rising = np.sort(points, axis=1)
    shaped = [rising, rising[:, ::-1], points[:, np.minimum(i, n - 1 - i)]]
    return _from_unit(instance, np.select([shape == k for k in range(3)], shaped, points))


def _random_values(instance: Instance, count: int, rng: Generator) -> Rows:
    return _from_unit(instance, rng.random(count))


def _disturbed(rows: Rows, instance: Instance, rng: Generator, first: Rows, value: Rows, second: Rows) -> Rows:
    """Put ``value`` at ``first``; then often make up for it at ``second``, by a swap, a transfer or a copy."""
    moved, each = rows.copy(), np.arange(len(rows))
    old, move = rows[each, first], rng.integers(0, 6, len(rows))
    holder = (rows == value[:, None]).argmax(axis=1)
    second = np.where((move == 1) & (rows[each, holder] == value), holder, second)
    transferred = rows[each, second] + old - value
    transferred = np.where(np.isin(transferred, instance.domain.outsiders(transferred)), old, transferred)
    options = [_random_values(instance, len(rows), rng), old, transferred, value]
    moved[each, second] = np.select([move == k for k in range(4)], options, rows[each, second])
    moved[each, first] = value
    return moved


def _walked(concept: Concept, solutions: Rows, count: int, steps: int, rng: Generator) -> Rows:
    """More varied solutions, by random walks from known ones."""
    instance = concept.instance
    walkers = solutions[rng.permutation(max(count, len(solutions)))[:count] % len(solutions)]
    for _ in range(steps):
        first, second = rng.integers(0, instance.n, (2, count))
        moved = _disturbed(walkers, instance, rng, first, _random_values(instance, count, rng), second)
        walkers = np.where(concept.holds(moved)[:, None], moved, walkers)
    return np.unique(walkers, axis=0)


def verdicts_or_none(concept: Concept, rows: Rows) -> Any:
    """None if the predicate raises, as one written for one size may do in any way at another."""
    try:
        with np.errstate(all="ignore"):
            return concept.holds(rows)
    except OutOfBudget:
        raise
    except Exception:
        return None


def _shortened(concept: Concept, size: int) -> Concept:
    """The concept on its first positions, with their data."""
    instance, cut = concept.instance, concept.instance.n - size
    if not (data := instance.setting.data):
        return concept.at(n=size)
    long = (instance.n, instance.n - 1)
    kept = {
        name: part[: len(part) - cut] if np.ndim(part) and len(part) in long else part for name, part in data.items()
    }
    return concept.at(n=size, parameter=with_data(instance.parameter, kept, instance.domain))


def _grown(concept: Concept, rng: Generator, tries: int) -> Rows:
    """Solutions built by inserting values into shorter ones, at the end if positions have data."""
    n, rows = concept.instance.n, np.zeros((0, 0), dtype=np.int64)
    for size in range(min(2, n), n + 1):
        shorter = _shortened(concept, size)
        tried = patterned(shorter.instance, tries, rng)
        if len(rows):
            parents = rows[rng.integers(0, len(rows), len(tried))]
            i, at = (
                np.arange(size),
                rng.integers((size - 1) * bool(shorter.instance.setting.data), size, (len(tried), 1)),
            )
            inserted = np.take_along_axis(parents, np.clip(i - (i > at), 0, size - 2), axis=1)
            tried = np.where(i == at, tried, inserted)
        holds = verdicts_or_none(shorter, tried)
        rows = tried[:0] if holds is None else tried[holds]
    return rows


def descended(instance: Instance, cost: Callable[[Rows], Rows], rng: Generator, steps: int = 1_500) -> Rows:
    """Rows brought down to a low cost by local search."""
    rows = patterned(instance, 40, rng)
    costs = cost(rows)
    for _ in tracked(range(steps), "searching for solutions"):
        if (costs == 0).sum() >= 10:
            break
        first, second = rng.integers(0, instance.n, (2, len(rows)))
        moved = _disturbed(rows, instance, rng, first, _random_values(instance, len(rows), rng), second)
        new = cost(moved)
        rows, costs = np.where((new <= costs)[:, None], moved, rows), np.minimum(new, costs)
    return rows


def _rare_solutions(concept: Concept, rng: Generator, tries: int) -> Rows:
    tried = patterned(concept.instance, tries, rng)
    found = tried[concept.holds(tried)]
    return found if len(found) else _grown(concept, rng, tries // 10)


def _near(instance: Instance, solutions: Rows, count: int, changes: int, rng: Generator) -> Rows:
    rows = solutions[rng.integers(0, len(solutions), count)]
    for _ in range(changes):
        rows[np.arange(count), rng.integers(0, instance.n, count)] = _random_values(instance, count, rng)
    return rows


def _labelled(instance: Instance, solutions: Rows, others: Rows, costs: Rows, exact: bool) -> Space:
    labels = np.concatenate([np.zeros(len(solutions), dtype=np.int64), costs])
    return Space(instance, np.concatenate([solutions, others]), labels, exact)


def boundary_space(concept: Concept, rng: Generator, count: int = 60, seeds: Rows | None = None) -> Space | None:
    """Solutions, and non-solutions one change away from them. These labels are exact at any size."""
    instance = concept.instance
    solutions = _rare_solutions(concept, rng, 500) if seeds is None else seeds
    if not len(solutions):
        return None
    solutions = _walked(concept, solutions, count, 12, rng)
    near = np.unique(_near(instance, solutions, 10 * count, 1, rng), axis=0)
    holds = concept.holds(near)
    if not len(others := near[~holds]):
        return None
    solutions = np.unique(np.concatenate([solutions, near[holds]]), axis=0)
    return _labelled(instance, solutions, others, np.ones(len(others), dtype=np.int64), exact=True)


def nearest(rows: Rows, solutions: Rows) -> Rows:
    """For each row, the given solution that differs from it in the fewest places."""
    return solutions[[(solutions != row).sum(axis=1).argmin() for row in rows]].reshape(rows.shape)


def refined_costs(concept: Concept, rows: Rows, solutions: Rows, rng: Generator, turns: int = 1_200) -> Rows:
    """Upper bounds on the Hamming costs of non-solutions: each row's solution walks towards it, through solutions."""
    instance, solutions = concept.instance, solutions.copy()
    best = (rows != solutions).sum(axis=1)
    improved, patience = np.zeros(len(rows), dtype=np.int64), min(25 * instance.n, 200)
    for turn in tracked(range(turns), "refining labels"):
        active = np.flatnonzero((best > 1) & (turn - improved < patience))
        if not active.size:
            break
        goal, at, each = rows[active], solutions[active], np.arange(len(active))
        differs = goal != at
        first = (rng.random(goal.shape) + differs).argmax(axis=1)
        second = (rng.random(goal.shape) + differs * (rng.random((len(goal), 1)) < 0.7)).argmax(axis=1)
        value = np.where(rng.random(len(goal)) < 0.6, goal[each, first], _random_values(instance, len(goal), rng))
        moved = _disturbed(at, instance, rng, first, value, second)
        distance = (moved != goal).sum(axis=1)
        allowed = np.maximum(differs.sum(axis=1), best[active] + (rng.random(len(goal)) < 0.1))
        worth = np.flatnonzero((distance <= allowed) & (moved != at).any(axis=1))
        taken = worth[concept.holds(moved[worth])]
        solutions[active[taken]] = moved[taken]
        closer = taken[distance[taken] < best[active[taken]]]
        best[active[closer]], improved[active[closer]] = distance[closer], turn
    return best


def damaged_space(concept: Concept, rng: Generator) -> Space | None:
    """Solutions, and copies with half their values overwritten. A label is the size of the shortest repair found."""
    instance = concept.instance
    if not len(solutions := _rare_solutions(concept, rng, 200)):
        return None
    solutions = _walked(concept, solutions, _DAMAGED_ROWS, 10, rng)
    intact = solutions[rng.integers(0, len(solutions), 5 * _DAMAGED_ROWS)]
    rows = np.where(rng.random(intact.shape) < 0.5, patterned(instance, len(intact), rng), intact)
    broken = rng.permutation(np.flatnonzero(~concept.holds(rows)))[:_DAMAGED_ROWS]
    if not broken.size:
        return None
    rows, intact = rows[broken], intact[broken]
    # One extreme value may mend all, as in "the first is the largest". A walk from the intact row would not find that.
    each = np.eye(instance.n, dtype=bool)
    for value in (instance.setting.low, instance.setting.high):
        mended = np.where(each, value, rows[:, None])
        holds = concept.holds(mended.reshape(-1, instance.n)).reshape(rows.shape)
        intact = np.where(holds.any(axis=1, keepdims=True), mended[np.arange(len(rows)), holds.argmax(axis=1)], intact)
    costs = refined_costs(concept, rows, intact, rng, _REPAIRING_TURNS)
    return replace(_labelled(instance, solutions, rows, costs, exact=False), long=True)


def sampled_space(
    concept: Concept, count: int, rng: Generator, *, last_resort: Callable[[], Rows] | None = None
) -> Space:
    """Up to ``count`` solutions, as many other rows, and some rows close to solutions.

    A label starts as the distance to the nearest sampled solution, as in the paper, and is then lowered by search.
    ``last_resort`` gives rows that may be solutions, should no other means find one.
    """
    if not (isinstance(count, Integral) and 1 <= count <= _MAX_SAMPLES):
        raise ModelError(f"samples must be a whole number between 1 and {_MAX_SAMPLES:,}; got {count!r}")
    instance = concept.instance
    solutions = others = np.zeros((0, instance.n), dtype=np.int64)
    batch = max(1_000, count)
    for turn in tracked(range(max(10, _DRAWS_PER_SAMPLE * count // batch)), "sampling"):
        rows = (patterned if len(solutions) >= count else latin_hypercube)(instance, batch, rng)
        holds = concept.holds(rows)
        solutions, others = (
            _distinct(old, new)[:count] for old, new in ((solutions, rows[holds]), (others, rows[~holds]))
        )
        if min(len(solutions), len(others)) >= count or (turn >= 9 and not len(solutions)):
            break
    if len(solutions) < count:
        seeds = _distinct(solutions, _rare_solutions(concept, rng, 5_000))
        if not len(seeds) and last_resort is not None:
            rows = last_resort()
            seeds = rows[concept.holds(rows)]
        if len(seeds):
            solutions = _distinct(solutions, _walked(concept, seeds, count, min(10 * instance.n, 300), rng))[:count]
    kinds = np.arange(len(solutions) + len(others)) < len(solutions)
    require_both(kinds, instance, "among the rows that sampling and search reached")
    near = np.concatenate([_near(instance, solutions, count, changes, rng) for changes in (1, 2, 3)])
    others = _distinct(others, near[~concept.holds(near)])
    costs = refined_costs(concept, others, nearest(others, solutions), rng)
    return _labelled(instance, solutions, others, costs, exact=False)


def _distinct(*parts: Rows) -> Rows:
    """The rows of all the parts, in order, each once."""
    rows = np.concatenate(parts)
    return rows[np.sort(np.unique(rows, axis=0, return_index=True)[1])]
