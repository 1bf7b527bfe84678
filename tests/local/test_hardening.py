"""Soft and learned rules get the search of hard ones, and may still be broken."""

import random

import numpy as np
import pytest

import softcfn as sc
from examples import car_sequencing
from examples.corpora.cars import read_cars
from examples.corpora.files import CorpusError
from softcfn.compiler.network import compile_network
from softcfn.engines.base import Settings
from softcfn.engines.local import Walk
from softcfn.engines.local.hardening import with_hard_costs, with_hard_structure
from softcfn.engines.local.landscape import Landscape
from tests.local.test_search import HARD_SUDOKU, search
from tests.random_models import random_case

REPEATS = sc.CostFunction.build("T1", "count", "C0")
FORMS = {
    "0-1": lambda m, units: m.soft(sc.all_different(units, axis=1), 2),
    "one rule": lambda m, units: m.soft(sc.all_different(units, axis=1).all(), 2),
    "amount": lambda m, units: m.soft(sc.all_different(units, axis=1), 0.3, measure="amount"),
    "a measure": lambda m, units: m.soft(sc.all_different(units, axis=1), measure=2 * REPEATS.on(units)),
    "penalize": lambda m, units: m.penalize(REPEATS.on(units)),
    "objective": lambda m, units: m.minimize(REPEATS.on(units).sum()),
    "pairs": lambda m, units: m.penalize(sc.CostFunction.build("T1", "sum", "C0").on(units)),
    "clashing cells": lambda m, units: m.penalize(sc.CostFunction.build("T14", "count", "C5").on(units)),
}


def soft_sudoku(box, form):
    n, m = box * box, sc.Model()
    x = m.ints((n, n), 1, n, name="x")
    FORMS[form](m, sc.concatenate([x, x.T, x.reshape(box, box, box, box).transpose(0, 2, 1, 3).reshape(n, n)]))
    return m


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_all_different_gives_permutations(form):
    m = soft_sudoku(4, form)
    assert len(Landscape(with_hard_structure(compile_network(m, graded=True))).domains.permutations) == 16
    solution = search(m, 3000)
    assert (solution.status, solution.objective) == ("optimal", 0)


@pytest.mark.parametrize("penalty", [1.0, np.inf])
def test_soft_rules_with_given_cells_get_backtracking(penalty):
    m, givens = soft_sudoku(3, "penalize"), np.reshape([*map(int, HARD_SUDOKU)], (9, 9))
    m.soft(m["x"][givens > 0] == givens[givens > 0], penalty)
    assert search(m, 5000).status == "optimal"


@pytest.mark.parametrize("iterations", [200, 5000])
@pytest.mark.parametrize("rule", [sc.all_different, sc.circuit, lambda x: sc.no_overlap(x, 1)])
def test_a_rule_is_broken_where_that_pays(rule, iterations):
    m = sc.Model()
    x = m.ints(10, 0, 9)
    m.soft(rule(x), 3)
    m.minimize(x.sum())
    assert with_hard_structure(compile_network(m, graded=True)) is not None
    assert search(m, iterations).objective == 3


@pytest.mark.parametrize("measure", [None, "amount"])
@pytest.mark.parametrize("rule", [sc.circuit, lambda x: sc.no_overlap(3 * x, 2)])
def test_a_soft_tour_or_machine_is_kept_by_the_walk_alone(rule, measure):
    m = sc.Model()
    m.soft(rule(m.ints(60, 0, 59)), 5, measure=measure)
    walk = Walk(compile_network(m, graded=True), Settings(iterations=5000))
    while walk.step():
        pass
    assert walk.outcome().status == "optimal"


def test_soft_sums_are_graded_as_hard_ones_are():
    m = sc.Model()
    x = m.ints((12, 12), 1, 144)
    m.hard(sc.all_different(x))
    m.soft(sc.concatenate([x.sum(0), x.sum(1)]) == 870)
    assert search(m, 30_000).status == "optimal"


def test_the_violation_of_hard_costs_is_zero_just_where_every_term_is_least():
    rng, zeros = np.random.default_rng(0), 0
    for seed in range(150):
        network = compile_network(random_case(random.Random(seed)).model, graded=True)
        if not any(len(cost.gates) for cost in network.costs):
            continue
        hardened = with_hard_costs(network)
        for assignment in rng.integers(network.lower, network.upper, (10, network.variable_count), endpoint=True):
            values = hardened.gate_values(assignment)
            excess = [c.weights * values[c.gates] - c.least_terms(network.circuit) for c in network.costs]
            is_ideal = not np.concatenate(excess).any() and network.violation.value(values) == 0
            assert (abs(hardened.violation.value(values)) < 1e-12) == is_ideal, seed
            zeros += is_ideal
    assert zeros > 10


CARS = "6 2 3\n1 1\n2 3\n0 2 1 0\n1 2 0 1\n2 2 0 0\n"


def test_the_car_sequencing_example(tmp_path, capsys):
    (tmp_path / "cars.txt").write_text(CARS)
    car_sequencing.main([str(tmp_path / "cars.txt"), "--picture", str(tmp_path / "line.png")])
    printed = capsys.readouterr().out
    assert "Overloaded windows: 0 (optimal)" in printed and "cpsat" in printed
    assert (tmp_path / "line.png").stat().st_size


@pytest.mark.parametrize("text", ["", "six", CARS + "1", CARS.replace("6", "7"), CARS.replace("2 3\n0", "0 3\n0")])
def test_a_malformed_file_of_cars_is_named(tmp_path, text):
    (tmp_path / "cars.txt").write_text(text)
    with pytest.raises(CorpusError, match=r"cars\.txt"):
        read_cars(tmp_path / "cars.txt")
