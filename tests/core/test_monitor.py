"""Stopping at a gap, and the progress line."""

import io
import threading

import numpy as np
import pytest

import softcfn as sc


def knapsack(offset=0, sign=1):
    """A bound near the optimum comes at once, and a proof only after minutes."""
    rng, m = np.random.default_rng(0), sc.Model()
    weights = rng.integers(1, 1000, (20, 200))
    x = m.bools(200, name="x")
    m.hard(weights @ x <= weights.sum(1) // 2)
    value = x @ (weights.mean(0) + rng.uniform(0, 300, 200)).round() + offset
    m.maximize(value) if sign > 0 else m.minimize(-value)
    return m


@pytest.mark.parametrize("solver", ["auto", "cbc", "cpsat", "highs"])
@pytest.mark.parametrize("offset, sign", [(0, 1), (-50_000, -1), (-100_000, 1)])
def test_a_gap_ends_the_solve(solver, offset, sign):
    s = knapsack(offset, sign).solve(solver, gap=0.05)
    assert s.status == "feasible" and 0 < s.gap <= 0.05


@pytest.mark.parametrize("solver", ["auto", "cbc", "cpsat", "highs"])
def test_the_bound_at_a_gap_is_true(solver):
    rng = np.random.default_rng(1)
    for _ in range(6):
        m, weights = sc.Model(), rng.integers(1, 99, (3, 25))
        x = m.bools(25)
        m.hard(weights @ x <= 400)
        m.maximize(x @ rng.uniform(1, 9, 25) + rng.choice([-100, -30, 0]))
        best, early = m.solve().objective, m.solve(solver, gap=0.2)
        assert early.objective <= best + 1e-9 and best - 1e-9 <= early.bound and early.gap <= 0.2
        assert early.status == "feasible" or early.objective == pytest.approx(best)


def test_a_gap_ends_the_search_that_follows_roof_duality():
    """Strong scores settle three quarters of the variables, and the others are a hard maximum cut."""
    rng, m = np.random.default_rng(0), sc.Model()
    x = m.bools(600)
    m.maximize(x @ (rng.integers(-9, 9, 600) * np.where(np.arange(600) < 150, 0.25, 40)))
    m.soft(x[rng.integers(150, size=1200)] != x[rng.integers(150, size=1200)])
    m.soft(x[rng.integers(600, size=1800)] == x[rng.integers(600, size=1800)], 0.25)
    s = m.solve(gap=0.05)
    assert s.route.startswith("roof duality, then") and s.status == "feasible" and 0 < s.gap <= 0.05
    assert s.bound >= m.solve("local", iterations=2000).objective


def test_a_gap_ends_the_branching_on_soft_rules():
    rng, m = np.random.default_rng(0), sc.Model()
    y = m.labels(60, range(8))
    m.maximize(y.score(5 + rng.normal(size=(60, 8))))
    m.soft(y[1:] == y[:-1], 0.5)
    m.soft((y.onehot * rng.integers(1, 99, (60, 8))).sum(0).max() <= 230, 60.0)
    s = m.solve(gap=0.05)
    assert "branching on soft rules" in s.route and s.status == "feasible" and 0 < s.gap <= 0.05
    assert s.bound >= m.solve("local", iterations=2000).objective


@pytest.mark.parametrize("gap", [-0.1, 1, 5, "1%", float("nan")])
def test_a_gap_is_a_fraction(gap):
    with pytest.raises(sc.ModelError, match="gap must be a fraction"):
        knapsack().solve(gap=gap)


def test_a_gap_needs_one_objective():
    m = knapsack()
    m.soft(m["x"][0], priority=1)
    with pytest.raises(sc.ModelError, match="several priorities"):
        m.solve(gap=0.1)


class Stream(io.StringIO):
    """Standard error, which stops the solve once it has shown a gap."""

    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.stop = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "gap" in text:
            self.stop.set()
        return super().write(text)


class Notebook(Stream):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    "stream, options, hint",
    [(Stream(True), {}, "Ctrl-C"), (Notebook(False), {}, "the kernel"), (Stream(False), {"progress": True}, "Ctrl-C")],
)
def test_a_long_solve_shows_its_best_value_and_bound(monkeypatch, stream, options, hint):
    monkeypatch.setattr("softcfn.inference.monitor.PATIENCE", 0.0)
    monkeypatch.setattr("sys.stderr", stream)
    s = knapsack().solve(stop=stream.stop, **options)
    last = [line for line in stream.getvalue().split("\r") if "gap" in line][-1]
    best, bound = (float(last.split(word)[1].split(",")[0]) for word in ("best ", "bound "))
    assert hint in last and 0 <= best <= s.objective <= bound
    assert not stream.getvalue().split("\r")[-2].strip()  # the line is erased


@pytest.mark.parametrize("is_terminal, options", [(False, {}), (True, {"progress": False})])
def test_scripts_stay_silent(monkeypatch, is_terminal, options):
    monkeypatch.setattr("softcfn.inference.monitor.PATIENCE", 0.0)
    monkeypatch.setattr("sys.stderr", stream := Stream(is_terminal))
    knapsack().solve(gap=0.05, **options)
    assert stream.getvalue() == ""
