"""The models that local search is measured on, written as a user would write them."""

from pathlib import Path
from typing import Any

import numpy as np

import softcfn as sc


def sudoku(box: int, givens: Any = None) -> sc.Model:
    """``givens`` is a grid in which blanks are not positive."""
    n, m = box * box, sc.Model()
    x = m.ints((n, n), 1, n, name="x")
    for units in (x, x.T, x.reshape(box, box, box, box).transpose(0, 2, 1, 3).reshape(n, n)):
        m.hard(sc.all_different(units, axis=1))
    if givens is not None:
        m.hard(x[givens > 0] == givens[givens > 0])
    return m


REPEATS = sc.CostFunction.build("T1", "count", "C0")  # what ``learn_cost`` finds for all-different
SOFT_FORMS = {
    "soft": lambda m, units: m.soft(sc.all_different(units, axis=1)),
    "soft, learned measure": lambda m, units: m.soft(sc.all_different(units, axis=1), measure=REPEATS.on(units)),
    "penalize": lambda m, units: m.penalize(REPEATS.on(units)),
}


def soft_sudoku(box: int, givens: Any, form: str) -> sc.Model:
    """As ``sudoku``, with the all-different rules in one of the ``SOFT_FORMS``."""
    n, m = box * box, sc.Model()
    x = m.ints((n, n), 1, n, name="x")
    for units in (x, x.T, x.reshape(box, box, box, box).transpose(0, 2, 1, 3).reshape(n, n)):
        SOFT_FORMS[form](m, units)
    if givens is not None:
        m.hard(x[givens > 0] == givens[givens > 0])
    return m


def read_sudoku(path: Path) -> tuple[int, Any]:
    box, _, *cells = map(int, path.read_text().split())
    return box, np.reshape(cells, (box * box, -1))


def magic_square(n: int) -> sc.Model:
    m, total, places = sc.Model(), n * (n * n + 1) // 2, np.arange(n)
    x = m.ints((n, n), 1, n * n, name="x")
    m.hard(sc.all_different(x))
    for sums in (x.sum(0), x.sum(1), x[places, places].sum(), x[places, places[::-1]].sum()):
        m.hard(sums == total)
    return m


def queens(n: int) -> sc.Model:
    m = sc.Model()
    x = m.ints(n, 0, n - 1, name="x")
    for line in (x, x + np.arange(n), x - np.arange(n)):
        m.hard(sc.all_different(line))
    return m


def colouring(n: int, colours: int, degree: float, seed: int = 0) -> sc.Model:
    """A random graph around a hidden colouring."""
    rng, m = np.random.default_rng(seed), sc.Model()
    first, second = np.unique(np.sort(rng.integers(n, size=(2, int(n * degree / 2))), 0), axis=1)
    hidden = rng.integers(colours, size=n)
    edge = hidden[first] != hidden[second]
    y = m.labels(n, range(colours), name="y")
    m.hard(y[first[edge]] != y[second[edge]])
    return m


def satisfiability(n: int, ratio: float, weighted: bool, seed: int = 0) -> sc.Model:
    """Random clauses of three literals: hard ones, or soft ones with weights."""
    rng, m, count = np.random.default_rng(seed), sc.Model(), int(n * ratio)
    b = m.bools(n, name="b")
    clauses = (b[rng.integers(n, size=(count, 3))] ^ (rng.random((count, 3)) < 0.5)).any(1)
    m.soft(clauses, rng.integers(1, 20, count) if weighted else np.inf)
    return m


def _distances(n: int, seed: int) -> Any:
    points = np.random.default_rng(seed).random((n, 2))
    return np.rint(1000 * np.linalg.norm(points[:, None] - points, axis=2)).astype(int)


def circuit(n: int, seed: int = 0) -> sc.Model:
    """The problem of ``tour``, stated by each city's successor."""
    m = sc.Model()
    successors = m.ints(n, 0, n - 1, name="x")
    m.hard(sc.circuit(successors))
    m.minimize(sc.constant(_distances(n, seed))[np.arange(n), successors].sum())
    return m


def tour(n: int, seed: int = 0) -> sc.Model:
    distances, m = _distances(n, seed), sc.Model()
    x = m.ints(n, 0, n - 1, name="x")
    m.hard(sc.all_different(x))
    m.minimize(sc.constant(distances)[x, x[np.roll(np.arange(n), 1)]].sum())
    return m


def knapsack(n: int, sizes: int, seed: int = 0) -> sc.Model:
    rng, m = np.random.default_rng(seed), sc.Model()
    weights, b = rng.integers(1, 1000, (sizes, n)), m.bools(n, name="b")
    m.hard(weights @ b <= weights.sum(1) // 4)
    m.maximize(b @ (weights.sum(0) // sizes + rng.integers(500, size=n)))
    return m


def set_cover(elements: int, sets: int, seed: int = 0) -> sc.Model:
    rng, m = np.random.default_rng(seed), sc.Model()
    b = m.bools(sets, name="b")
    m.hard(b[rng.integers(sets, size=(elements, sets // 50))].any(1))
    m.minimize(b @ rng.integers(1, 100, sets))
    return m


def assignment(n: int, seed: int = 0) -> sc.Model:
    m = sc.Model()
    b = m.bools((n, n), name="b")
    m.hard(b.sum(0) == 1)
    m.hard(b.sum(1) == 1)
    m.minimize((b * np.random.default_rng(seed).integers(100, size=(n, n))).sum())
    return m


def tagging(n: int, labels: int, runs: bool, seed: int = 0) -> sc.Model:
    """A chain with scores; with ``runs``, each label may have one run only."""
    rng, m = np.random.default_rng(seed), sc.Model()
    y = m.labels(n, range(labels), name="y")
    transitions = rng.normal(size=(labels, labels)) + 2 * np.eye(labels)
    m.maximize(y.score(2 * rng.normal(size=(n, labels))) + y.transition_score(transitions))
    if runs:
        m.hard(sc.one_run_per_label(y))
    return m
