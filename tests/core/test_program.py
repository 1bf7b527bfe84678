"""The integer linear program of a model."""

import highspy
import numpy as np
import pytest

import softcfn as sc


def rows(program):
    text = str(program)
    return {line.strip() for line in text[text.index("subject to") : text.index("where")].splitlines()[1:]}


def test_the_papers_disjunction():
    m = sc.Model()
    m.soft(m.bools(2, name="y").any(), 2, name="r")
    assert rows(m.program(reference=True)) == {"y[0] + y[1] >= z[r]", "z[r] >= y[0]", "z[r] >= y[1]"}
    assert rows(m.program()) == {"y[0] + y[1] >= z[r]"}


def test_the_papers_equality():
    m = sc.Model()
    y = m.bools(2, name="y")
    m.soft(y[0] == y[1], 1, name="r")
    program = m.program(reference=True)
    assert program.n_rows == 4 and list(program.column_names()) == ["y[0]", "y[1]", "z[r]"]
    for point in np.ndindex(2, 2, 2):
        assert program.is_feasible(np.array(point, float)) == (point[2] == (point[0] == point[1]))


@pytest.mark.parametrize(
    "rule",
    [
        lambda seen: (seen == "a").sum() <= 5,
        lambda seen: (seen == "a").sum() - (seen == "b").sum() <= len(seen) // 3,
        lambda seen: (seen[-1] == "a").implies(~(seen[:-1] == "a").any()),
        lambda seen: (seen[:-1] != seen[-1]).all(),
        lambda seen: seen.onehot.sum(0) <= 2,
        lambda seen: seen.isin(["a", "c"]).sum() % 2 == 0,
    ],
)
def test_prefix_rules_give_programs_of_linear_size(rule):
    def entries(length):
        m = sc.Model()
        m.soft_prefix(m.labels(length, ["a", "b", "c"]), rule, 1)
        return len(m.program().data)

    assert entries(1000) <= min(2.1 * entries(500), 50 * 1000)


def test_a_learned_all_different_adds_nothing_to_the_rule_itself():
    def size(measure):
        m = sc.Model()
        x = m.ints(9, 1, 9)
        m.soft(sc.all_different(x), 1, measure=measure(x))
        return len(m.program().data)

    assert size(lambda x: 9 - sc.distinct_count(x)) == size(lambda x: "hamming")


def awkward_model():
    m = sc.Model()
    y, plus, minus = (
        m.labels(2, ["a b", "a_b", "é\n"], name="x"),
        m.ints((), 0, 5, name="x+"),
        m.ints((), 0, 5, name="x-"),
    )
    m.bools(name="unused")
    m.maximize(y.score([[1, 2, 0], [0, 2, 1.5]]) + plus - minus + 0.25)
    m.soft(y[0] != y[1], 3, name="End\nBounds")
    return m


@pytest.mark.parametrize(("suffix", "sign"), [(".lp", 1), (".mps", -1)])
def test_a_written_program_has_the_models_optimum(tmp_path, suffix, sign):
    m, solver = awkward_model(), highspy.Highs()
    m.write(tmp_path / f"model{suffix}")
    solver.silent()
    solver.readModel(str(tmp_path / f"model{suffix}"))
    solver.run()
    assert sign * solver.getObjectiveValue() == m.solve().objective == 8.75


def test_pulp_problem_has_every_column():
    m = awkward_model()
    problem = m.to_pulp()
    assert len({variable.name for variable in problem.variables()}) == m.program().n_columns == 10


def test_shifted_variables_borrow_their_indicators():
    m = sc.Model()
    queens = m.ints(6, 1, 6)
    m.hard([sc.all_different(queens + slope * np.arange(6)) for slope in (-1, 0, 1)])
    assert m.program().n_columns == 6 + 36
    assert len(m.solve_top(10, "highs")) == 4
