"""Roof duality against brute force, and against a solver on larger networks."""

import collections
import math
import threading

import numpy as np
import pytest

import softcfn as sc
from softcfn._support.budget import Budget
from softcfn.compiler.network import compile_network
from softcfn.engines import roof
from softcfn.engines.base import Settings
from softcfn.engines.lookup import engine_named

COUNT = 9
EVERYTHING = np.indices([2] * COUNT).reshape(COUNT, -1).T


def small_network(seed):
    """Truth values, labels and shifted integers, of which one may be fixed; costs with and without ties."""
    rng, m = np.random.default_rng(seed), sc.Model()
    x = sc.concatenate([m.bools(5), m.labels(2, ["no", "yes"]) == "yes", m.ints(2, 3, [4, 4 - seed % 2]) == 4])
    draw = (lambda n: rng.normal(size=n)) if seed % 3 else (lambda n: 0.1 * rng.integers(-3, 4, n))
    m.maximize(x @ (draw(COUNT) * (rng.random(COUNT) < 0.7)))
    for weight in draw(rng.integers(4, 30)):
        a, b = x[rng.choice(COUNT, 2, replace=False)]
        rule = [a.implies(b), a != b, ~(a & b), a | b, a == b][rng.integers(5)]
        m.soft(rule, math.inf if rng.random() < (0.15 if seed % 5 else 0.8) else 3 * weight)
    return compile_network(m)


def test_small_networks_match_brute_force():
    seen = collections.Counter()
    for seed in range(300):
        network = small_network(seed)
        if (outcome := roof.solve(network, Settings(), engine_named("auto"))) is None:
            continue
        values, (cost,) = network.gate_values(np.minimum(network.lower + EVERYTHING, network.upper)), network.costs
        feasible = (values[:, network.hard >> 1] != network.hard & 1).all(1)
        assert outcome.status == ("optimal" if feasible.any() else "infeasible")
        if feasible.any():
            best, own = min(map(cost.value, values[feasible])), network.gate_values(outcome.assignment)
            assert (network.lower <= outcome.assignment).all() and (outcome.assignment <= network.upper).all()
            assert network.is_feasible(own) and (cost.value(own), *outcome.bounds) == pytest.approx((best, best))
        seen[outcome.status, outcome.route == roof.ROUTE] += 1
    assert seen["optimal", True] > 100 and seen["optimal", False] > 30 and seen["infeasible", True] > 0, seen


def test_values_are_persistent_even_if_the_flow_is_cut_short():
    fixed, stop = 0, threading.Event()
    stop.set()
    for seed in range(0, 200, 2):
        if (terms := roof.posiform_of(small_network(seed))) is None:
            continue
        if (values := roof.persistent_values(terms, COUNT, Budget(stop=stop))) is not None:
            before = np.column_stack([np.zeros(len(EVERYTHING), int), EVERYTHING])
            costs = [
                np.where((rows[:, terms.literals >> 1] != terms.literals & 1).all(2), terms.weights, 0).sum(1)
                for rows in (before, np.where(values == roof.OPEN, before, values))
            ]
            assert (costs[1] <= costs[0] + 1e-9).all()
            fixed += np.count_nonzero(values[1:] != roof.OPEN)
    assert fixed > 50


def beliefs(exclusions, mask=0.0):
    rng, m = np.random.default_rng(0), sc.Model()
    x = m.bools(400, name="x")
    m.maximize(x @ np.where(np.arange(400) % 7, rng.normal(0.5, 2, 400), mask))
    m.soft(x[rng.integers(400, size=800)].implies(x[rng.integers(400, size=800)]), rng.uniform(1, 4, 800))
    for first, second in zip(*np.triu_indices(4, 1), strict=True) if exclusions else ():
        m.soft(~(x[first:200:4] & x[second:200:4]), 3.0)
    return m


@pytest.mark.parametrize("exclusions", [False, True])
def test_beliefs_are_solved_by_a_flow(exclusions):
    m, seen = beliefs(exclusions), []
    solution = m.solve(on_solution=seen.append, start={"x": np.zeros(400, bool)})
    assert solution.status == "optimal" and solution.route.startswith("roof duality")
    assert ("then" in solution.route) == exclusions
    assert solution.objective == pytest.approx(m.solve("highs").objective) == seen[-1].objective


@pytest.mark.parametrize("mask", [-math.inf, -1e30])
def test_masked_beliefs(mask):
    m = beliefs(True, mask)
    solution = m.solve()
    assert not solution["x"][::7].any() and solution.objective == pytest.approx(m.solve("highs").objective)


def test_a_compiled_model_with_many_indices_is_stated_per_instance():
    def build(m, odds, pairs):
        x = m.bools(len(odds))
        m.maximize(x @ odds)
        m.soft(x[pairs[0]].implies(x[pairs[1]]), 3.0)

    rng, infer = np.random.default_rng(0), sc.compile(build)
    solution = infer.solve(odds=rng.normal(size=400), pairs=rng.integers(400, size=(2, 800)))
    assert solution.route == roof.ROUTE and "many indices" in infer.obstacle
