"""Explanations, displays, learned measures and the command on rules that stay nodes."""

import itertools
import json

import numpy as np
import pytest

import softcfn as sc
from softcfn.cli import main

LENGTHS, DEMANDS = [2, 1, 2, 1], [2, 1, 2, 2]


def is_tour(row):
    return sorted(itertools.accumulate(row, lambda at, _: row[at], initial=0))[1:] == list(range(len(row)))


def fits(row, demands, capacity):
    tasks = list(zip(row, LENGTHS, demands, strict=True))
    return all(sum(demand for start, length, demand in tasks if start <= t < start + length) <= capacity for t in row)


RULES = {
    "circuit": (sc.circuit, is_tour, 3),
    "cumulative": (lambda x: sc.cumulative(x, LENGTHS, DEMANDS, 3), lambda row: fits(row, DEMANDS, 3), 4),
    "no_overlap": (lambda x: sc.no_overlap(x, LENGTHS), lambda row: fits(row, [1] * 4, 1), 5),
}


def scored(kind):
    """A model whose best scores break the rule; the rule; and the score of each row that keeps it."""
    state, holds, top = RULES[kind]
    scores = np.random.default_rng(0).integers(0, 20, (4, top + 1))
    scores[:, 0] += 30
    m = sc.Model()
    x = m.ints(4, 0, top, name="x")
    m.maximize(((x[:, None] == np.arange(top + 1)) * scores).sum())
    rows = itertools.product(range(top + 1), repeat=4)
    return m, x, state(x), {row: scores[range(4), row].sum() for row in rows if holds(row)}


@pytest.mark.parametrize("kind", RULES)
def test_a_hard_rule_is_explained(kind):
    m, x, rule, kept = scored(kind)
    m.hard(rule, name=kind)
    solution = m.solve()
    first = solution[x][0]
    others = [score for row, score in kept.items() if row[0] != first]
    assert sc.why_not(solution, x[0] != first).loss == max(kept.values()) - max(others)
    assert list(map(str, sc.why_not(solution, x[0] == x[2]).conflict)) == [kind]
    m.hard(x[0] == x[2], name="same")
    m.hard(x[1] >= 1, name="harmless")
    why = sc.explain_infeasible(m, costs={kind: 2})
    assert [(e.name, len(e.variables)) for e in why.conflict] == [(kind, 4), ("same", 2)] and why.minimal
    assert list(map(str, why.relaxation)) == ["same"] and why.cheapest


@pytest.mark.parametrize("kind", RULES)
def test_a_soft_rule_is_explained_and_shown(kind):
    m, _, rule, kept = scored(kind)
    m.soft(rule, 0.5, name=kind)
    solution = m.solve()
    assert sc.explain(solution).paid == {kind: 0.5} and kind in repr(m) and kind in repr(solution)
    assert float(sc.keeping_penalty(solution, kind)) == solution.score - max(kept.values())
    broken = {"circuit": [1, 2, 3, 1], "cumulative": [0, 4, 0, 2], "no_overlap": [0, 4, 0, 5]}[kind]
    (mark,) = sc.show_sequence(m.evaluate({"x": broken})).marks
    assert mark.positions == ((3,) if kind == "circuit" else (0, 2))


@pytest.mark.parametrize("kind", RULES)
def test_a_learned_measure_is_zero_where_the_rule_holds(kind):
    m, _, rule, kept = scored(kind)
    m.soft(rule, 1000, measure="learn")
    rows = np.array(list(itertools.product(range(RULES[kind][2] + 1), repeat=4)))
    distances = m.rules[0].distance.value_under(rows)
    assert set(map(tuple, rows[distances == 0].tolist())) == set(kept)
    assert distances.max() > 1 or kind == "cumulative"  # no operation weighs each task by its own demand
    assert m.solve("cpsat").objective == max(kept.values())


@pytest.mark.parametrize("kind", RULES)
def test_the_command_solves_and_explains_a_saved_model(kind, tmp_path, capsys):
    m, x, rule, kept = scored(kind)
    m.hard(rule, name=kind)
    m.write(tmp_path / "model.json")
    assert main(["solve", str(tmp_path / "model.json"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["objective"] == max(kept.values())
    m.hard(x[0] == x[2], name="same")
    m.write(tmp_path / "model.json")
    assert main(["solve", str(tmp_path / "model.json"), "--json", "--explain"]) == 3
    assert [element["name"] for element in json.loads(capsys.readouterr().out)["conflict"]] == [kind, "same"]
