import itertools
import math
import random

import numpy as np
import pytest

import softcfn as sc
from softcfn.compiler.network import compile_network
from softcfn.engines import exact
from tests.exact.spellings import SPELLINGS, objectives, sequence_model
from tests.random_models import random_case

SHORTCUTS = ("dynamic programming", "A* search")


def draw(seed, n=6, k=3, ties=False):
    rng = np.random.default_rng(seed)
    scores, transitions = (
        rng.integers(-1, 2, shape) * 1.0 if ties else rng.normal(size=shape) for shape in [(n, k), (k, k)]
    )
    return scores, transitions, rng.random(n) < 0.5


def check(solution, truth, scale=1.0):
    best = max(truth.values())
    assert solution.route in SHORTCUTS
    assert solution.status == ("optimal" if best > -math.inf else "infeasible")
    if solution:
        assert solution.objective / scale == pytest.approx(best)
        assert truth[tuple(solution.assignment.tolist())] == pytest.approx(best)


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_is_decoded_exactly(name):
    for seed, penalty in enumerate([0.5, 3.0, math.inf, -0.7]):
        arguments = (*draw(seed, ties=seed == 1), {name: penalty})
        check(sequence_model(*arguments).solve(), objectives(*arguments))


@pytest.mark.parametrize("seed", range(40))
def test_mixed_rules_at_any_scale(seed):
    rng = random.Random(seed)
    scores, transitions, mask = draw(seed, n=rng.randint(1, 6), ties=seed % 3 == 0)
    transitions *= seed % 4 > 0
    scores[scores < -1.2] = -np.inf
    penalties = {name: rng.choice([0.5, 2.0, math.inf, -1.0]) for name in rng.sample(list(SPELLINGS), 4)}
    truth = objectives(scores, transitions, mask, penalties)
    for scale in (1.0, 1e-9, 1e9):
        scaled = {name: scale * penalty for name, penalty in penalties.items()}
        check(sequence_model(scale * scores, scale * transitions, mask, scaled).solve(), truth, scale)


@pytest.mark.parametrize("seed", range(12))
def test_longer_sequences_match_the_integer_program(seed):
    rng = random.Random(seed)
    penalties = {name: rng.choice([0.5, 2.0, math.inf]) for name in rng.sample(list(SPELLINGS), 3)}
    m = sequence_model(*draw(seed, n=11, k=4), penalties)
    found, expected = m.solve(), m.solve("cpsat")
    assert (found.status, found.objective) == (expected.status, pytest.approx(expected.objective))


def test_small_differences_survive_a_huge_penalty():
    scores, transitions, mask = draw(0)
    truth = objectives(scores, transitions, mask, {"one run": math.inf, "by implies": math.inf})
    solution = sequence_model(1e-9 * scores, 1e-9 * transitions, mask, {"one run": 1e9, "by implies": 1e9}).solve()
    assert truth[tuple(solution.assignment.tolist())] == max(truth.values())


@pytest.mark.parametrize("seed", range(1000, 1100))
def test_random_models(seed):
    case = random_case(random.Random(seed))
    case.check(case.model.solve())


def test_priorities_are_kept_at_any_size():
    scores, transitions, mask = draw(1)
    m = sequence_model(1e6 * scores, 1e6 * transitions, mask, {})
    y = m.variable("y").array
    m.soft((y == "L0").sum() >= 5, 1e-3, priority=2)
    m.soft(y == "L1", 0.1, priority=1)
    truth = objectives(scores, transitions, mask, {})
    best = max(truth, key=lambda v: (v.count(0) >= 5, v.count(1), truth[v]))
    solution = m.solve()
    assert solution.route in SHORTCUTS
    assert tuple(solution.assignment.tolist()) == best


@pytest.mark.parametrize("seed", range(12))
def test_k_best(seed):
    rng = random.Random(seed)
    penalties = {name: rng.choice([1.0, math.inf]) for name in rng.sample(list(SPELLINGS), 2)}
    arguments = (*draw(seed, n=rng.randint(1, 5), ties=seed % 2), penalties)
    truth = objectives(*arguments)
    outcomes = exact.best(compile_network(sequence_model(*arguments)), 20)
    paths = [tuple(own.assignment.tolist()) for own in outcomes]
    assert len(set(paths)) == len(paths)
    assert [truth[path] for path in paths] == pytest.approx(sorted(filter(math.isfinite, truth.values()))[::-1][:20])


@pytest.mark.parametrize("seed", range(6))
def test_entities_and_relations(seed):
    rng, m = np.random.default_rng(seed), sc.Model()
    entity, relation = m.labels(3, range(3)), m.labels((3, 3), range(3))
    m.maximize(entity.score(rng.normal(size=(3, 3))) + relation.score(rng.normal(size=(3, 3, 3))))
    for kind in (1, 2):
        m.hard((relation == kind).implies((entity[:, None] == kind) & (entity == 0)))
    m.soft((relation == 1).sum(1) <= 1, 1.0)
    solution = m.solve()
    assert solution.route in SHORTCUTS
    assert solution.objective == pytest.approx(m.solve("highs").objective)


def add_wide_part(m, rng, total=1000):
    """A part that the search declines, for its domains."""
    x = m.ints(3, 0, 1000)
    m.hard(x.sum() == total)
    m.penalize(x * rng.integers(1, 9, 3))


@pytest.mark.parametrize("wide_parts", [0, 1, 90])
def test_independent_parts(wide_parts):
    rng, m = np.random.default_rng(0), sc.Model()
    y = m.labels((5, 40), range(3)).T  # the cells of a sequence need not be adjacent
    m.maximize(y.score(rng.normal(size=(40, 5, 3))) + y.transition_score(rng.normal(size=(3, 3))))
    m.soft(sc.one_run_per_label(y), 2.0)
    m.soft(False, 3.0)
    for _ in range(wide_parts):
        add_wide_part(m, rng)
    seen = []
    solution = m.solve()
    assert solution.route.startswith("independent parts: A* search, integer program" if wide_parts else "A* search")
    assert solution.objective == pytest.approx(m.solve("cpsat").objective)
    assert m.solve(on_solution=seen.append).objective == pytest.approx(solution.objective) == seen[-1].objective
    assert m.solve(time_limit=60).objective == pytest.approx(solution.objective)
    add_wide_part(m, rng, total=2999)
    m.hard(list(m.variables.values())[-1].array.max() < 1000)
    assert m.solve().status == "infeasible"


@pytest.mark.parametrize("penalty", [1.0, math.inf])
def test_clauses_are_added_as_they_break(penalty):
    rng, m, count = np.random.default_rng(0), sc.Model(), 18
    groups, (first, second) = rng.integers(0, 6, count), np.triu_indices(count, 1)
    link, number = m.bools(len(first)), np.zeros((count, count), int)
    number[first, second] = range(len(first))
    m.maximize(link @ (np.where(groups[first] == groups[second], 1.5, -1.5) + 1.5 * rng.normal(size=len(first))))
    i, j, k = np.array(list(itertools.combinations(range(count), 3))).T
    for a, b, c in itertools.permutations([number[i, j], number[j, k], number[i, k]]):
        if a[0] < b[0]:
            m.soft((link[a] & link[b]).implies(link[c]), penalty)
    expected = m.solve("cpsat").objective
    for options in ({}, {"time_limit": 60}):
        solution = m.solve(**options)
        assert "rules added as they broke" in solution.route
        assert (solution.status, solution.objective) == ("optimal", pytest.approx(expected))


@pytest.mark.parametrize(("spare", "status", "route"), [(0, "optimal", "local search"), (-1, "infeasible", "integer")])
def test_a_large_puzzle_goes_to_local_search_first(spare, status, route):
    m = sc.Model()
    x = m.ints(60, 0, 59, name="x")
    m.hard([sc.all_different(x + slope * np.arange(60)) for slope in (-1, 0, 1)])
    m.hard(x.sum() <= 59 * 30 + spare)
    m.minimize(4)
    solution = m.solve()
    assert solution.status == status and solution.route.startswith(route)
    if solution:
        assert solution.objective == 4 and (solution["x"] == m.solve()["x"]).all()
