"""After any moves, kept or taken back, a search's books equal a full evaluation of the circuit."""

import random

import numpy as np
import pytest

import softcfn as sc
from benchmarks import local_search_models as models
from softcfn.compiler.network import compile_network
from softcfn.engines.local.landscape import Landscape
from softcfn.engines.local.steps import ANNEAL, PROBE, REPAIR, advance
from softcfn.engines.local.tables.layout import HARD, SOFT
from softcfn.engines.local.tables.tabulation import tabulate
from softcfn.engines.local.tables.walker import BLOCK, HEAT, PRESS, TableWalker
from softcfn.engines.local.walker import Walker
from tests.icn.networks import random_function, random_genome
from tests.random_models import random_case


def walker_on(model, seed=0):
    network = compile_network(model, graded=True)
    for structured in (True, False):
        walker = Walker(Landscape(network, structured=structured), np.random.default_rng(seed), lambda: False)
        if walker.move_to(walker.random_values()):
            return walker


def take_step(walker, kernel, mode):
    walker.set(work_limit=walker.run["work"] + 1, finished=0)
    kernel(mode)


def check_books(walker):
    landscape, state = walker.landscape, walker.state
    network, present = landscape.network, state.nodes["value"][: len(state.domains)]
    assignment = landscape.model.decode(present)
    assert ((assignment >= network.lower) & (assignment <= network.upper)).all()
    values = network.gate_values(assignment)
    assert np.allclose(state.levels["cost"], [cost.value(values) for cost in network.costs], rtol=1e-9, atol=1e-7)
    steps = state.forms["hard"] * (state.nodes["value"] - state.forms["kept"])
    assert walker.run["violation"] == pytest.approx(steps.sum())
    assert sorted(state.broken[: walker.run["broken_count"]]) == np.flatnonzero(steps).tolist()
    if network.is_feasible(values):
        assert not walker.run["broken_count"]
    return network.violation.value(values) - walker.run["violation"], network.is_feasible(values)


def check_walk(model, seed=0, steps=12):
    walker = walker_on(model, seed)
    offset, _ = check_books(walker)  # what no move can change
    for step in range(steps if len(walker.landscape.free) else 0):
        repairs = step % 3 == 0 and walker.run["broken_count"]
        walker.weigh(1.0, 0.0 if repairs or not len(walker.landscape.soft) else 1.0)
        walker.set(temperature=10.0 ** (step % 5), growth=0.1, decay=0.9, aim=0.5, focus=0.5, patience=5)
        advance(walker.state, PROBE)
        take_step(walker, walker.advance, REPAIR if repairs else ANNEAL)
        own_offset, is_feasible = check_books(walker)
        assert own_offset == pytest.approx(offset, abs=1e-7)
        assert is_feasible == (abs(offset) < 1e-9 and not walker.run["broken_count"])


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_random_models(first):
    for seed in range(first, first + 100):
        check_walk(random_case(random.Random(seed)).model, seed)


@pytest.mark.parametrize("domain", [(1, 6), (-3, 40)])
def test_random_genomes(domain):
    rng = np.random.default_rng(0)
    for seed in range(40):
        m = sc.Model()
        x = m.ints((3, 5), *domain)
        m.penalize(sc.CostFunction.from_genome(random_genome(rng)).on(x, parameter=3))
        m.hard(
            sc.ordered(x, axis=0), measure=sc.CostFunction.from_genome(random_genome(rng)).on(x, parameter=2, axis=0)
        )
        check_walk(m, seed)


def test_random_functions_of_every_operation():
    rng = np.random.default_rng(1)
    for seed in range(40):
        m = sc.Model()
        m.penalize(random_function(rng).on(m.ints((2, 4), 1, 5), parameter=2))
        check_walk(m, seed)


def far_apart_values():
    m = sc.Model()
    x = m.ints(12, 0, 7)
    m.minimize(abs(sc.distinct_count(x * x * 10**6 + x) - 5) + (x * np.arange(12)).max() + x.sum() % 3)
    return m


def black_box():
    m = sc.Model()
    x = m.ints((2, 8), 0, 4)
    m.soft(sc.holds(lambda v: v.sum() % 3 == 0, x, axis=1))
    m.hard(sc.holds(lambda v: v[0] <= v[-1], x))
    return m


def partial_permutation():
    m = sc.Model()
    x = m.ints(8, 0, 10)
    m.hard(sc.all_different(x))
    m.hard((x != np.arange(8)) & (x % 3 != np.arange(8) % 3) & (x[0] == 4))
    m.minimize(abs(x[1:] - x[:-1]).sum())
    return m


def optional_choices():
    m = sc.Model()
    b = m.bools((3, 6, 4))
    m.hard(b.sum(2) <= 1)
    m.hard(b.sum(0) >= np.eye(6, 4))
    m.minimize((b * np.arange(72).reshape(b.shape)).sum())
    return m


def automaton():
    m = sc.Model()
    y = m.labels((2, 9), ["a", "b", "c"])
    m.hard(sc.regular(y, {(0, "a"): 1, (1, "a"): 2, (1, "b"): 0, (2, "b"): 0, (0, "b"): 0, (2, "c"): 2}, 0, [0]))
    m.maximize((y == "a").sum())
    return m


STRUCTURED = [far_apart_values, black_box, partial_permutation, optional_choices, automaton]
STRUCTURED += [lambda: models.sudoku(3, np.diag(np.arange(9))), lambda: models.magic_square(5), lambda: models.tour(9)]
STRUCTURED += [lambda: models.assignment(5), lambda: models.tagging(90, 4, runs=True), lambda: models.queens(20)]


@pytest.mark.parametrize("build", STRUCTURED)
def test_structured_models(build):
    check_walk(build(), steps=60)


def test_groups_of_truth_values_among_other_variables():
    rng = np.random.default_rng(2)
    for seed in range(60):
        m = sc.Model()
        before, b, after, other = m.ints(3, 0, 3), m.bools((4, 5)), m.ints((2, 2), -1, 4), m.bools(5)
        truths = sc.concatenate([b.reshape(-1), other])
        for _ in range(rng.integers(1, 5)):
            group = truths[rng.choice(25, rng.integers(2, 7), replace=False)]
            m.hard(group.sum() == 1 if rng.random() < 0.6 else group.sum() <= 1)
        m.hard(b[seed % 4].sum() == 1)
        m.hard(sc.all_different(after) & (after[0, 0] != before[0]) & ~truths[seed % 25])
        m.minimize(truths @ rng.integers(-5, 5, 25) + abs(b.sum() + before.sum() - after.sum()))
        check_walk(m, seed)


def test_tables_agree_with_the_circuit():
    checked = 0
    for seed in range(150):
        walker = walker_on(random_case(random.Random(seed)).model, seed)
        if (tabulated := tabulate(walker)) is None:
            continue
        tables, judge, offsets = TableWalker(walker, tabulated), Walker(walker.landscape, walker.rng, lambda: False), []
        for name, value in {"block_size": 5, "block_limit": 64, "hot": 3, "cold": 1}.items():
            tables.sizes[name] = value
        for mode in (PRESS, HEAT, BLOCK) * 3:
            walker.set(temperature=5.0, growth=0.3, decay=0.5, patience=20)
            take_step(walker, tables.advance, mode)
            state = tables.state
            prices, costs = state.prices.copy(), state.sides["cost"].copy()
            tables.refresh()
            assert np.allclose(prices, state.prices) and np.allclose(costs, state.sides["cost"])
            judge.move_to(state.variables["value"] + judge.state.domains["lower"])
            if (
                judge.state.nodes["value"][: len(state.variables)] - judge.state.domains["lower"]
                == state.variables["value"]
            ).all():
                guide = judge.state.nodes["value"] @ judge.state.forms["soft"]
                offsets.append((guide - costs[SOFT], judge.run["violation"] - costs[HARD]))
        assert np.allclose(offsets, offsets[:1])
        checked += len(offsets)
    assert checked > 500
