"""A structured support vector machine, trained by cutting planes:

    minimise over a, v:   sum_i max_y [errors_i(y) - a * score_excess_i(y) - v @ rule_excess_i(y)]  +  prior(a, v)

The weights are v / a. Gold should beat each rival by a margin of 1 / a per wrong cell, so the same convex problem
chooses the margin, and there is no step size. Each maximum is smoothed, and Newton's method solves it over the pool.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator as Random

from softcfn.gates.kinds import Flags, Floats, Ints
from softcfn.penalties.corpus import ERRORS, RULES, SCORE, Corpus, Step, column_weights
from softcfn.penalties.exact_fit import exact_fit
from softcfn.penalties.pool import TYPICAL, Pool, filled

_PRIOR = 0.4  # how hard a weight is pulled towards TYPICAL, where one broken rule in the data pulls with 1
_FIRST_MARGIN, _LARGEST_MARGIN = 0.5, 1.0  # in units of score; a larger margin drowns the scores, and slows inference
_TRUST = 4.0  # a pool says little about weights or margins this many times those that it was gathered at
_GAP = 0.01  # the share of the loss that the pool may miss
_NEWTON_STEPS, _RETRIES = 100, 30


def max_margin(corpus: Corpus, signed: Flags, random: Random, margin: float | None) -> Iterator[Step]:
    """A step per pass over the corpus. The last is the result."""
    pool = Pool(corpus)
    yield pool.start()[0]
    exact = None if margin else (yield from exact_fit(pool, signed, random))
    if exact and not exact.loss:
        return
    step = None
    for step in _soft_margin(pool, signed, margin):
        yield step
    if exact and step and pool.decode(step.weights).loss >= exact.loss:  # what errors remain are ties
        yield exact


def _soft_margin(pool: Pool, signed: Flags, given: float | None) -> Iterator[Step]:
    unit = pool.unit()
    margin = given or _FIRST_MARGIN * unit
    weights, trust = TYPICAL * unit / pool.sizes(), 1.0
    while True:
        sizes, informed = pool.sizes(), pool.informed()
        start = np.concatenate([[unit], weights * sizes]) / margin
        reach = trust * np.maximum(np.abs(start[1:]), TYPICAL * start[0])
        least, most = (margin, margin) if given else (margin / trust, min(margin * trust, _LARGEST_MARGIN * unit))
        lower, upper = np.append(unit / most, np.where(signed, -reach, 0)), np.append(unit / least, reach)
        point = _minimum(*_hinges(pool, unit, sizes), start, lower, upper)
        margin = given or unit / point[0]
        weights = filled(point[1:] * margin / sizes, informed)
        expected = np.zeros(pool.corpus.size)
        np.maximum.at(expected, pool.owners, -pool.rows @ column_weights(weights, margin) / margin)
        step = pool.decode(weights, margin)
        yield step
        held_back = trust == 1 or (np.abs(point[1:]) >= reach).any() or (not given and point[0] >= upper[0])
        complete = (1 - _GAP) * step.loss <= (expected.sum() + _GAP) / pool.corpus.cells
        if complete and not held_back and (informed == pool.informed()).all():
            return
        trust = _TRUST


def _hinges(pool: Pool, unit: float, sizes: Floats) -> tuple[Floats, Floats, Ints]:
    """The objective at a point is the sum, over groups of rows, of the soft maximum of ``heights - slopes @ point``.

    Returns slopes, heights and each group's first row. An instance's group has gold and its rivals; a rule's group
    has the two sides of its prior.
    """
    count, rules = pool.corpus.size, len(sizes)
    rivals = np.column_stack([pool.rows[:, SCORE] / unit, pool.rows[:, RULES] / sizes])
    pulls = _PRIOR * np.column_stack([np.full(rules, -TYPICAL), np.eye(rules)])
    slopes = np.vstack([np.zeros((count, rules + 1)), rivals, pulls, -pulls])
    heights = np.concatenate([np.zeros(count), pool.rows[:, ERRORS], np.zeros(2 * rules)])
    groups = np.concatenate([np.arange(count), pool.owners, np.tile(count + np.arange(rules), 2)])
    order = np.argsort(groups, kind="stable")
    return slopes[order], heights[order], np.searchsorted(groups[order], np.arange(count + rules))


def _minimum(slopes: Floats, heights: Floats, starts: Ints, point: Floats, lower: Floats, upper: Floats) -> Floats:
    """Damped Newton steps, projected on the bounds."""
    counts = np.diff(starts, append=len(slopes))

    def value_and_shares(at: Floats) -> tuple[float, Floats]:
        levels = heights - slopes @ at
        peaks = np.maximum.reduceat(levels, starts)
        powers = np.exp(levels - peaks.repeat(counts))
        totals = np.add.reduceat(powers, starts)
        return float((peaks + np.log(totals)).sum()), powers / totals.repeat(counts)

    (value, shares), damping = value_and_shares(point), 1e-3
    for _ in range(_NEWTON_STEPS):
        means = np.add.reduceat(shares[:, None] * slopes, starts)
        descent = means.sum(0)
        free = np.where(descent < 0, point > lower, point < upper)
        spread = (slopes - means.repeat(counts, 0))[:, free]
        curvature = (spread.T * shares) @ spread
        for _ in range(_RETRIES):
            trial = point.copy()
            trial[free] += np.linalg.solve(curvature + damping * np.eye(len(curvature)), descent[free])
            trial = np.clip(trial, lower, upper)
            trial_value, trial_shares = value_and_shares(trial)
            if trial_value <= value:
                break
            damping *= 8
        else:
            break
        gain, point, value, shares = value - trial_value, trial, trial_value, trial_shares
        damping = max(damping / 8, 1e-9)
        if gain <= 1e-8 * value:
            break
    return point
