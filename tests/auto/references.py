"""Mid-size models, each with an optimum that is found without softcfn."""

import itertools
import math

import numpy as np
from scipy.optimize import milp

import softcfn as sc


def sequence(seed, length, most=None, penalty=math.inf):
    """Scores and transitions, with a limit on the count of label 0. The reference is Viterbi over (label, count)."""
    rng, m = np.random.default_rng(seed), sc.Model()
    scores, transitions, y = rng.normal(size=(length, 3)), rng.normal(size=(3, 3)), m.labels(length, range(3))
    scores[::4, 0] += 6
    m.maximize(y.score(scores) + y.transition_score(transitions))
    best = np.full((3, length + 1), -np.inf)
    best[:, 0] = 0
    for position, row in enumerate(scores):
        best = (best[:, None] + transitions[..., None] * bool(position)).max(0) + row[:, None]
        best[0] = np.roll(best[0], 1)
    if most is not None:
        m.soft((y == 0).sum() <= most, penalty)
        best[:, most + 1 :] -= penalty
    return m, best.max()


def banded(seed, count, width=4, size=3, arity=2, huge=None):
    """A table over each few variables within ``width`` of each other. The reference is variable elimination.

    With ``huge``, a twentieth of the entries cost that much, and so does one soft rule that is easy to keep.
    """
    rng, m = np.random.default_rng(seed), sc.Model()
    x, best = m.ints(count, 0, size - 1), np.zeros([size] * width)
    grid = np.indices([size] * (width + 1))
    for last in range(width, count):
        window = best[..., None] + np.zeros(size)
        for others in itertools.combinations(range(width), arity - 1):
            scope, table = (*others, width), rng.normal(size=[size] * arity).round(3)
            if huge:
                table[rng.random(table.shape) < 0.05] = huge
            m.penalize(sc.constant(table)[tuple(x[last - width + place] for place in scope)])
            window += table[tuple(grid[place] for place in scope)]
        best = window.min(0)
    if huge:
        m.soft(x[-1] == 1, huge)
        best = best[..., 1]
    return m, best.min()


def knapsacks(seed, count):
    """A sequence beside independent knapsacks whose domains are too wide for exact search."""
    (m, optimum), rng = sequence(seed, 30), np.random.default_rng(seed)
    for _ in range(count):
        x, weights, prices = m.ints(2, 0, 1000), rng.integers(2, 30, 2), rng.integers(1, 30, 2)
        m.hard(x @ weights >= 1500)
        m.penalize(x @ prices)
        first = np.arange(1001)
        optimum -= (
            first * prices[0] + np.maximum(np.ceil((1500 - first * weights[0]) / weights[1]), 0) * prices[1]
        ).min()
    return m, optimum


def clustering(seed, count=18):
    """Links that must be transitive. The reference is the textbook integer program, solved by SciPy."""
    rng, m = np.random.default_rng(seed), sc.Model()
    groups, (first, second) = rng.integers(0, 6, count), np.triu_indices(count, 1)
    scores = np.where(groups[first] == groups[second], 1.5, -1.5) + 1.5 * rng.normal(size=len(first))
    link, number = m.bools(len(first)), np.zeros((count, count), int)
    number[first, second] = range(len(first))
    m.maximize(link @ scores)
    i, j, k = np.array(list(itertools.combinations(range(count), 3))).T
    a, b, c = np.hstack([np.roll([number[i, j], number[j, k], number[i, k]], turn, 0) for turn in range(3)])
    m.hard((link[a] & link[b]).implies(link[c]))
    unit = np.eye(len(first))
    rows = (unit[a] + unit[b] - unit[c], -np.inf, 1)
    return m, -milp(-scores, constraints=rows, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}).fun


def tour(seed, count, as_circuit=True):
    """A travelling salesman, by successors or by the order of the cities. The reference is Held and Karp's."""
    rng, m = np.random.default_rng(seed), sc.Model()
    distances, x = rng.integers(1, 100, (count, count)), m.ints(count, 0, count - 1)
    m.hard(sc.circuit(x) if as_circuit else sc.all_different(x))
    m.minimize(sc.constant(distances)[np.arange(count) if as_circuit else np.roll(x, 1), x].sum())
    best, cities = np.full((2**count, count), np.inf), np.arange(count)
    best[1, 0] = 0
    for visited in range(1, 2**count, 2):
        new = cities[visited >> cities & 1 == 0]
        best[visited | 1 << new, new] = (best[visited][:, None] + distances[:, new]).min(0)
    return m, (best[-1] + distances[:, 0]).min()


def machine(seed, count, rule=sc.no_overlap):
    """The weighted sum of the ends of tasks on one machine. The reference is Smith's rule."""
    rng, m = np.random.default_rng(seed), sc.Model()
    lengths, weights = rng.integers(1, 5, count), rng.integers(1, 9, count)
    start = m.ints(count, 0, 4 * count)
    m.hard(rule(start, lengths))
    m.minimize((start + lengths) @ weights)
    order = np.argsort(lengths / weights)
    return m, lengths[order].cumsum() @ weights[order]


def spans(seed, count):
    """The best spans that do not overlap. The reference is weighted interval scheduling."""
    rng, m = np.random.default_rng(seed), sc.Model()
    starts, lengths, scores = rng.integers(0, count // 2, count), rng.integers(1, 4, count), rng.normal(size=count)
    chosen = m.bools(count)
    m.hard(sc.no_overlap(starts, lengths, present=chosen))
    m.maximize(chosen @ scores)
    best = np.zeros(count)
    for time in range(1, count):
        ending = starts + lengths == time
        best[time] = (best[starts[ending]] + scores[ending]).max(initial=best[time - 1])
    return m, best[-1]
