"""What follows a brief search: branching on soft rules, terms split by value, and the ceiling."""

import collections
import math
import random

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines import auto, exact
from softcfn.engines.exact import cases, second, tuning
from softcfn.engines.exact.attempt import attempt, plan_of
from softcfn.engines.exact.by_value import split_by_value
from softcfn.engines.exact.layout import INFEASIBLE, SOLVED
from tests.exact.test_multipliers import add_counting_rule, scored

EVERYTHING = np.indices([3] * 7).reshape(7, -1).T


def ranked_costs(network):
    values, (cost,) = network.gate_values(EVERYTHING), network.costs
    feasible = (values[:, network.hard >> 1] != network.hard & 1).all(1)
    return np.where(feasible, values[:, cost.gates] @ cost.weights + cost.constant, np.inf)


def with_soft_rules(seed):
    rng, (m, y) = random.Random(seed), scored(7, seed)
    for _ in range(rng.randint(1, 3)):
        rule = rng.choice([sc.one_run_per_label(y), sc.all_different(y[1:6:2]), sc.all_equal(y[::3]), y[0] == y[4]])
        measure = rng.choice([None, None, (y[1:] != y[:-1]).sum() // 2, 0.7 * (y == "A").sum()])
        penalty = rng.choice([0.3, 2.0, 50.0, -1.0 if measure is None else 1.0])
        m.soft(~rule if rng.random() < 0.2 else rule, penalty, measure=measure)
    for _ in range(rng.randint(0, 2)):
        add_counting_rule(m, y, rng, 1.0)
    return m


@pytest.fixture
def no_brief_search(monkeypatch):
    for module in (auto, tuning, second):
        monkeypatch.setattr(module, "BRIEF_WORK", 1.0)


@pytest.mark.parametrize("wanted", [1, 6])
def test_branching_ranks_as_brute_force_does(wanted, no_brief_search):
    routes = collections.Counter()
    for seed in range(120):
        network = compile_network(with_soft_rules(seed))
        best = np.sort(ranked_costs(network))[:wanted]
        outcomes = exact.best(network, wanted)
        assert [outcome.bounds[0] for outcome in outcomes] == pytest.approx(best[best < np.inf])
        assert all(network.is_feasible(network.gate_values(outcome.assignment)) for outcome in outcomes)
        assert len({outcome.assignment.tobytes() for outcome in outcomes}) == len(outcomes)
        routes.update(outcome.route for outcome in outcomes[:1])
    assert routes[cases.ROUTE] > 70


@pytest.mark.usefixtures("without_elimination")
def test_a_solver_finishes_the_open_cases(no_brief_search, monkeypatch):
    monkeypatch.setattr(cases, "second_attempt", lambda network, brief, *_: brief)
    finished = 0
    for seed in range(40):
        monkeypatch.setattr(tuning, "MOST_CASES", 2 if seed % 4 == 0 else 64)
        m = with_soft_rules(seed)
        best, solution = ranked_costs(compile_network(m)).min(), m.solve(threads=1, time_limit=[None, 100][seed % 2])
        assert solution.status == ("optimal" if best < np.inf else "infeasible")
        assert best == np.inf or solution.objective == pytest.approx(-best)
        finished += solution.route.endswith("branching on soft rules") and solution.route != cases.ROUTE
    assert finished > 15


@pytest.mark.parametrize("searches_longer", [True, False])
@pytest.mark.usefixtures("without_elimination")
def test_independent_parts_branch_alone(searches_longer, no_brief_search, monkeypatch):
    if not searches_longer:
        monkeypatch.setattr(cases, "second_attempt", lambda network, brief, *_: brief)
    rng, m = np.random.default_rng(0), sc.Model()
    y, scores = m.labels((20, 7), range(3)), rng.normal(size=(20, 7, 3))
    m.maximize(y.score(scores) + y.transition_score(-0.2 * np.eye(3)))
    m.soft(sc.one_run_per_label(y), 1.5)
    changes = np.count_nonzero(np.diff(EVERYTHING), axis=1)
    is_broken = changes >= np.array([len(set(row)) for row in EVERYTHING.tolist()])
    totals = scores[:, range(7), EVERYTHING].sum(2) - 0.2 * (6 - changes) - 1.5 * is_broken
    solved, best_assignments = [], cases.best_assignments
    monkeypatch.setattr(cases, "best_assignments", lambda *given: solved.append(1) or best_assignments(*given))
    solution = m.solve()
    assert solution.status == "optimal" and solution.objective == pytest.approx(totals.max(1).sum())
    assert len(solved) > 10 and (solution.route == "A* search") == searches_longer


def test_a_ceiling_hides_only_what_costs_more():
    hidden = 0
    for seed in range(60):
        network = compile_network(with_soft_rules(seed))
        if (best := ranked_costs(network).min()) < np.inf:
            found = attempt(network, math.inf, ceiling=best + 1e-9)
            assert found.status == SOLVED and found.totals[1] + network.costs[0].constant == pytest.approx(best)
            hidden += attempt(network, math.inf, ceiling=best - 0.01).status == INFEASIBLE
    assert hidden > 25


PREFIX_RULES = [
    lambda y: len(y) < 3 or (y[-1] == y[-2]) | (y[:-2] != y[-1]).all(),
    lambda y: (y[:-1] == y[-1]).any(),
    lambda y: (y[:-1] == y[-1]).sum() <= 2,
]


@pytest.mark.parametrize("rule", PREFIX_RULES)
@pytest.mark.parametrize(("penalty", "measure"), [(2.0, None), (-1.0, None), (math.inf, None), (1.5, "amount")])
def test_split_terms_cost_the_same(rule, penalty, measure):
    m, y = scored(7, 0)
    for end in (6, 7):
        m.soft(rule(y[:end]), penalty, measure=measure)
    m.soft((y[:-1] == y[-1]).sum() <= 0, 0.5, measure="amount")
    network = compile_network(m)
    split = split_by_value(network, plan_of(network)[0])
    assert len(split.hard) + len(split.costs[0].gates) > len(network.hard) + len(network.costs[0].gates)
    assert ranked_costs(split) == pytest.approx(ranked_costs(network))
    assert attempt(split, math.inf).totals[1] + split.costs[0].constant == pytest.approx(ranked_costs(network).min())


def test_a_soft_global_rule_over_flat_scores_is_kept_or_paid():
    rng = np.random.default_rng(0)
    scores, transitions = 0.3 * rng.normal(size=(2, 30, 11)), 0.1 * rng.normal(size=(11, 11))
    gold = np.sort(rng.integers(0, 11, (2, 30)), 1)
    kept, free, soft = (
        sc.Decoder(11, rules, transitions=transitions).decode(scores, gold=gold).objectives
        for rules in (lambda y: sc.one_run_per_label(y), None, lambda m, y: m.soft(sc.one_run_per_label(y), 4.0))
    )
    assert soft == pytest.approx(np.maximum(kept, free - 4))


def test_a_return_that_is_forced_late_needs_no_solver():
    m = sc.Model()
    y = m.labels(60, range(13))
    runs = np.eye(13)[np.arange(60) // 6]
    m.maximize(y.score(runs) + y.transition_score(3 * np.eye(13)))
    m.hard(y[[0, 57, 59]] == [0, 12, 0])
    m.soft_prefix(y, PREFIX_RULES[0], 1000)
    solution = m.solve()
    assert (solution.status, solution.route) == ("optimal", "A* search")
    assert solution.objective == pytest.approx(3 * 48 + 57 - 1000)
