"""Rows as shortest paths, against the evaluator and against exact solvers."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import softcfn as sc
from softcfn._support.budget import UNLIMITED
from softcfn.compiler.network import compile_network
from softcfn.engines.local import tuning
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.rows.graphs import row_graphs
from softcfn.engines.local.rows.search import RowSearch
from softcfn.engines.local.walker import Walker


def roster(seed, rows=3, columns=12, is_turned=False):
    """Random rules along rows, sums within rows and sums across them. The least values keep the hard ones."""
    rng, m, off = np.random.default_rng(seed), sc.Model(), seed % 3 - 1
    x = m.ints((columns, rows), off, off + 2).T if is_turned else m.ints((rows, columns), off, off + 2)
    works = x != off
    m.hard(~works[rng.random(x.shape) < 0.1])
    m.hard(~works[:, sliding_window_view(np.arange(columns), rng.integers(3, 6))].all(-1))
    m.hard((x[:, :-1] == off + 2).implies(x[:, 1:] != off + 1))
    m.hard(2 * x.sum(1) <= 2 * (off * columns + rng.integers(6, 12, rows)))
    m.hard((works[:, ::2] | works[:, 1::2]).sum(1) <= columns // 2 - 1)
    m.soft((x == off + 2).sum(1) == rng.integers(1, 4, rows), 3, measure=rng.choice([None, "amount"]))
    m.soft(abs(x[:, 1:] - x[:, :-1]) <= 1, 2)
    m.minimize(sc.constant(rng.normal(size=(*x.shape, 3)))[(*np.indices(x.shape), x - off)].sum())
    m.soft(works.sum(0) >= rng.integers(1, rows, columns), 10, measure="amount")
    if seed % 2:
        m.hard((x == off + 1).sum(0) <= 1)
    return m


def row_search(m):
    network = compile_network(m, graded=True)
    landscape = Landscape(network)
    walker = Walker(landscape, np.random.default_rng(0), UNLIMITED)
    walker.move_to(landscape.domains.records["lower"].astype(float))
    return network, RowSearch(walker, row_graphs(landscape), lambda: np.inf)


def values_of(search):
    p, cells = search.paths, search.graphs.automata.cells
    values = np.zeros(cells.size, np.int64)
    values[cells - 1] = p.labels["value"][p.arcs["label"][p.steps["arc"].reshape(len(cells), -1)[:, :-1]]]
    return values


@pytest.mark.parametrize("seed", range(6))
def test_every_step_keeps_its_row_and_counts_its_cost(seed):
    network, search = row_search(roster(seed, columns=[12, 40][seed // 3], is_turned=seed == 2))
    search._move_to(search.walker.best_values())
    first, costs = network.costs[0].value(network.gate_values(values_of(search))), set()
    for _ in range(100):
        search.walker.set(temperature=3.0, growth=0.3, decay=0.9, work_limit=search.walker.run["work"] + 1)
        search._advance()
        values, score = network.gate_values(values_of(search)), search.scores[0]
        assert network.is_feasible(values) == (not score["broken"])
        assert network.costs[0].value(values) == pytest.approx(first + score["cost"])
        costs.add(score["cost"])
    assert len(costs) > 10 and search.paths.resources["priority"].any()


@pytest.mark.parametrize("seed", range(4))
def test_a_row_gets_its_best_values(seed):
    """The sum across the rows never binds, so each row's optimum is found by listing its values."""
    rng, m = np.random.default_rng(seed), sc.Model()
    b, scores, weights = m.bools((2, 14)), rng.normal(1, 1, (2, 14)), rng.integers(1, 6, 14)
    m.hard(~(b[:, 2:] & b[:, 1:-1] & b[:, :-2]))
    m.hard((b @ weights <= 17) & (b.sum(1) <= 6))
    m.soft(b.sum() <= 20)
    m.maximize((b * scores).sum())
    network, search = row_search(m)
    search._move_to(search.walker.best_values())
    search.walker.set(temperature=0.0, growth=0.0, decay=1.0, work_limit=200_000)
    search._advance()
    rows = np.array(list(itertools.product([0, 1], repeat=14)))
    rows = rows[~(rows[:, 2:] & rows[:, 1:-1] & rows[:, :-2]).any(1) & (rows @ weights <= 17) & (rows.sum(1) <= 6)]
    assert network.costs[0].value(network.gate_values(values_of(search))) == pytest.approx(
        -(rows @ scores.T).max(0).sum()
    )


@pytest.mark.parametrize("seed", range(2))
def test_local_search_reaches_the_optimum_by_rows(seed, monkeypatch):
    turns, method = [], RowSearch.reoptimise_rows
    monkeypatch.setattr(RowSearch, "reoptimise_rows", lambda *arguments: turns.append(1) or method(*arguments))
    m = roster(seed)
    assert m.solve("local", iterations=30_000, threads=1).objective == pytest.approx(m.solve("highs").objective)
    assert turns


def test_other_models_get_no_rows(monkeypatch):
    m = roster(0)
    monkeypatch.setattr(tuning, "MOST_RESOURCES", 1)
    assert row_graphs(Landscape(compile_network(m, graded=True))) is None
    monkeypatch.undo()
    for add in (lambda m, x: m.penalize(x.sum(0).max()), lambda m, x: m.soft(m.ints(1, 0, 3) == x[0, 0])):
        add(m := roster(0), next(iter(m.variables.values())).array)
        assert row_graphs(Landscape(compile_network(m, graded=True))) is None


@pytest.mark.parametrize("shifts", [1, 2, 3, 5])
def test_truth_values_by_nurse_day_and_shift_get_rows(shifts):
    m = sc.Model()
    on = m.bools((4, 12, shifts))
    m.hard(on.sum(-1) <= 1)
    m.hard(on[:, :-1, -1] + on[:, 1:, 0] <= 1)
    m.hard(on.sum((1, 2)) <= 5)
    m.soft(on.sum(0) >= 2, measure="amount")
    assert row_graphs(Landscape(compile_network(m, graded=True))).automata.cells.shape == (4, 12)
    assert m.solve("local", iterations=5000, threads=1).objective == 24 * shifts - 20


def test_rows_need_no_resources():
    m = sc.Model()
    works = m.bools((3, 12))
    m.hard(~(works[:, 1:] & works[:, :-1]))
    m.soft(works.sum(0) >= 2, measure="amount")
    network, search = row_search(m)
    search._move_to(search.walker.best_values())
    search.walker.set(temperature=0.1, growth=0.1, decay=0.99, work_limit=200_000)
    search._advance()
    assert network.costs[0].value(network.gate_values(search.walker.best_values()[1:].astype(np.int64))) == 6
