import csv
import io

import pytest

import softcfn as sc
from softcfn.inference import solving


def ordering():
    m = sc.Model()
    x = m.ints(5, 1, 5)
    m.maximize(x @ [1, 2, 3, 4, 5])
    m.hard(sc.all_different(x), name="distinct")
    m.soft(x[4] < 5, 0.5)
    return m, x


def test_every_engine_gets_a_row():
    table = sc.compare(ordering()[0], time_limit=30, iterations=20_000)
    assert [run.solver for run in table] == ["auto", "cbc", "cpsat", "highs", "local"]
    for run in table:
        assert (run.objective, run.violations, run.hard_violations) == (54.5, 1, 0)
        assert 0 < run.time_to_first <= run.time_to_best <= run.seconds
        assert run.solver == "local" or (run.status, run.bound, run.gap) == ("optimal", 54.5, 0)
    assert table.best.objective == 54.5
    assert table.to_frame()["objective"].tolist() == [54.5] * 5
    assert "54.5" in repr(table)


def test_measures_and_seeds_leave_the_model_alone(tmp_path):
    m, x = ordering()
    measures = {"=1+1": "0-1", "<b>$x": {"distinct": 5 - sc.distinct_count(x)}}
    table = sc.compare(m, solvers=["local", "cpsat"], seeds=[3, 4], measures=measures, iterations=20_000)
    assert [(run.measure, run.seed) for run in table] == [(name, seed) for name in (*measures, "") for seed in (3, 4)]
    assert table[0].solution.network.problem.rules[0].measure is not None and m.rules[0].measure is None
    assert "<b>" not in table._repr_html_() and "&lt;b&gt;" in table._repr_html_()
    text = table.to_csv(tmp_path / "runs.csv")
    assert (tmp_path / "runs.csv").read_bytes().decode() == text
    assert next(csv.DictReader(io.StringIO(text)))["measure"] == "'=1+1"
    ax = table.plot(tmp_path / "runs.png")
    assert (tmp_path / "runs.png").read_bytes().startswith(b"\x89PNG")
    assert "cpsat" in [label.get_text() for label in ax.get_legend().get_texts()]


def test_a_refusal_and_an_infeasible_model_are_rows(tmp_path):
    m = sc.Model()
    x = m.ints(2, 0, 10**14)
    m.hard((x[0] == 7) | (x[0] > x[1] + 10**13))
    refused, solved = sc.compare(m, solvers=["cbc", "cpsat"])
    assert (refused.status, refused.objective, solved.status) == ("refused", None, "optimal")
    assert "exactly" in refused.note
    m.hard(x[0] < 0)
    table = sc.compare(m, solvers="cpsat")
    assert table[0].status == "infeasible" and table.best is None
    assert table.plot(tmp_path / "empty.png").get_legend().get_texts()[0].get_text() == "cpsat: infeasible"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"solvers": ["gurobi"]}, "unknown solver"),
        ({"seeds": 0}, "one seed"),
        ({"time_limit": -1}, "time_limit"),
        ({"measures": ["manhattan"]}, "measure must be"),
        ({"measures": {"mine": {"other": "amount"}}}, "no hard rule is named"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(sc.ModelError, match=message):
        sc.compare(ordering()[0], **options)


def test_ctrl_c_in_the_last_run_is_reported(monkeypatch):
    def interrupted(*arguments, **options):
        solution = solve(*arguments, **options)
        solution.interrupted = True
        return solution

    solve = solving.solve
    monkeypatch.setattr(solving, "solve", interrupted)
    assert sc.compare(ordering()[0], solvers="cpsat").interrupted
