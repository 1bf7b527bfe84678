"""Conflicts that are narrowed by CP-SAT's assumptions."""

import itertools

import numpy as np

import softcfn as sc
from softcfn.explanations.cores import Cores


def random_rule(rng):
    a, b, c = rng.permutation(4)[:3]
    value = int(rng.integers(4))
    rules = [
        lambda x: x[..., a] < x[..., b],
        lambda x: x[..., a] + x[..., b] == value + x[..., c],
        lambda x: (x[..., a] == value) | (x[..., b] != x[..., c]),
        lambda x: x[..., a] >= value,
        lambda x: x[..., a] != value,
        lambda x: x[..., a] + x[..., b] >= 2 * value + 1,  # never true for the greatest value
    ]
    return rules[rng.choice(6, p=[0.3, 0.15, 0.15, 0.15, 0.2, 0.05])]


def test_conflicts_and_relaxations_match_brute_force(monkeypatch):
    answers, decide = [], Cores.decide
    monkeypatch.setattr(Cores, "decide", lambda *arguments: answers.append(decide(*arguments)) or answers[-1])
    rng, points, sizes = np.random.default_rng(0), np.array(list(itertools.product(range(4), repeat=4))), set()
    for _ in range(60):
        m, rules, costs = sc.Model(), [random_rule(rng) for _ in range(12)], rng.integers(1, 3, 12)
        x = m.ints(4, 0, 3)
        for number, rule in enumerate(rules):
            m.hard(rule(x), name=str(number))
        broken = ~np.array([rule(points) for rule in rules])
        why = sc.explain_infeasible(m, solver="cpsat", costs={str(number): cost for number, cost in enumerate(costs)})
        assert why.cheapest and why.relaxation_cost == (costs @ broken).min()
        assert m.tape.variable_count == 4
        if why.status == "infeasible":
            core = broken[[element.rule for element in why.conflict]]
            assert why.minimal and core.any(0).all()
            assert all(not np.delete(core, spared, 0).any(0).all() for spared in range(len(core)))
            sizes.add(len(why.relaxation))
    assert {1, 2} <= sizes
    assert sum(core is not None for core, _ in answers) > 40 and sum(found is not None for _, found in answers) > 10
