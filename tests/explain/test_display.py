import io
import math

import numpy as np
import pytest
from matplotlib.figure import Figure

import softcfn as sc
from softcfn._support.reports import Table, as_text

ODD = "<script>$\\bad{$[/b]\x1b[2J\n"
WORDS = ["The", "dog", "barks", "and", "the", "cat", "runs"]


def tagged(add_rules, labels="DNVXDNV"):
    m = sc.Model()
    add_rules(m, m.labels(len(labels), list("DNVX"), name="tag"))
    return m.evaluate({"tag": list(labels)})


@pytest.mark.parametrize(
    ("add_rules", "positions"),
    [
        (lambda m, y: m.soft((y[:-1] == "X").implies(y[1:] != "D")), [(3, 4)]),
        (lambda m, y: m.hard(y[2] == "N"), [(2,)]),
        (lambda m, y: m.soft((y == "V").sum() <= 0), [(2, 6)]),
        (lambda m, y: m.soft(sc.all_different(y[[0, 1, 3, 4]]), measure="hamming"), [(0, 4)]),
        (lambda m, y: m.soft((y == "X").sum() >= 9), [(0, 1, 2, 4, 5, 6)]),
        (lambda m, y: m.soft(y.isin(["D", "N", "V", "X"]).sum() < 2), [()]),
        (lambda m, y: m.soft_prefix(y, lambda seen: (seen == "N").sum() < 2), [(5,), (6,)]),
        (lambda m, y: m.penalize((y == "D").sum()), [(0, 4)]),
        (lambda m, y: m.maximize(y.score(np.tile([0, 0, 0, -math.inf], (7, 1)))), [()]),
        (lambda m, y: m.soft(y[0] == "D"), []),
    ],
)
def test_violations_are_marked_where_they_lie(add_rules, positions):
    assert [mark.positions for mark in sc.show_sequence(tagged(add_rules), tokens=WORDS).marks] == positions


def test_text_wraps_and_marks_stand_under_their_tokens():
    solution = tagged(lambda m, y: m.soft(y[5] == "V", 2, name="late verb"))
    text = sc.show_sequence(solution, "tag", WORDS, gold="DNVXDVV").text(18)
    assert text.startswith("The dog barks and\nD   N   V     X\n\nthe cat runs\nD   N   V\n    (V)\n    1^^\n")
    assert text.split()[-7:] == ["1", "late", "verb", "cat", "1", "2", "2"]


def test_a_row_shows_only_its_own_violations():
    m = sc.Model()
    y = m.labels((2, 4), ["a", "b"], name="y")
    m.soft(y == "a")
    solution = m.evaluate({"y": [list("abaa"), list("aaab")]})
    assert [mark.positions for mark in sc.show_sequence(solution, y[1]).marks] == [(3,)]
    with pytest.raises(sc.ModelError, match="one axis"):
        sc.show_sequence(solution, "y")
    with pytest.raises(sc.ModelError, match="7 tokens, but the sequence has length 4"):
        sc.show_sequence(solution, y[0], WORDS)


def test_users_text_stays_text_everywhere():
    m = sc.Model()
    y = m.labels(2, [ODD, "b"], name=ODD)
    m.maximize(y.score([[2, 0], [2, 0]]))
    m.soft(y == "b", name=ODD)
    solution = m.solve()
    drawn = [sc.explain(solution), sc.show_sequence(solution, y, [ODD, ODD], gold=["b", ODD + "!"])]
    results = [solution, sc.why_not(solution, y[0] == "b"), sc.keeping_penalty(solution, ODD), *drawn]
    m.hard(sc.stack([y[0] == ODD, y[0] == "b"]), name=ODD)
    for result in [m, sc.explain_infeasible(m), *results]:
        assert "<script>" in repr(result) and "\x1b" not in repr(result)
        assert "&lt;script&gt;" in result._repr_html_() and "<script>" not in result._repr_html_()
    for result in drawn:
        result.plot(Figure().subplots()).savefig(io.BytesIO())  # a formula that does not parse would raise


def test_large_and_empty_models_print_briefly():
    m = sc.Model()
    assert "0 variables" in repr(m) and "Optimal: objective 0" in repr(m.solve())
    x = m.ints(500, 0, 3, name="x")
    m.ints(0, 0, 1, name="none")
    m.soft(x[:0] == 0, np.zeros(0))
    for cell in x:
        m.soft(cell == 1)
    m.hard(x[-1] == 2, name="last")
    solution = m.evaluate({"x": [0] * 500, "none": []})
    assert "... and 482 more" in repr(m) and "... and 481 more" in repr(solution)
    assert "breaks hard rules" in repr(solution) and "last" in repr(solution) and "last" in repr(sc.explain(solution))
    assert len(repr(solution).splitlines()) < 35
    m.hard(x[-1] == 1)
    assert "explain_infeasible" in repr(m.solve())


def test_tables_align_wide_characters_and_keep_whole_numbers():
    table = Table(("word", "cost"), [("猫", 123456789012345.0), ("cat", 0.1 + 0.2)])
    assert as_text([table]).splitlines()[2:] == ["  猫    123456789012345", "  cat               0.3"]


def test_gold_labels_come_as_users_hold_them():
    torch, pandas = pytest.importorskip("torch"), pytest.importorskip("pandas")
    m = sc.Model()
    m.labels(3, {"B": 1, "O": 0}, name="tag")
    solution, tokens = m.evaluate({"tag": ["O", "B", "O"]}), pandas.Series(["a", "b", "c"], index=[7, 8, 9])
    for gold in (torch.tensor([0, 1, 1]), [0, 1, 1], pandas.Series(["O", "B", "B"], index=[7, 8, 9])):
        marked = sc.show_sequence(solution, "tag", tokens, gold=gold)
        assert (marked.tokens, marked.gold) == (["a", "b", "c"], ["O", "B", "B"])
    assert sc.show_sequence(solution, "tag", torch.tensor([5, 6, 7]), gold=["O", "X", "O"]).tokens == ["5", "6", "7"]


def test_confidences_stand_beside_the_labels():
    m = sc.Model()
    y, on = m.labels(2, ["A", "B"], name="tag"), m.bools(2, name="on")
    m.maximize(y.score(np.log([[0.9, 0.1], [0.25, 0.75]])) + on @ np.log([4, 1 / 9]))
    solution, marginals = m.solve(), sc.marginals(m)
    for confidences in (marginals, marginals["tag"], [0.9, 0.75]):
        marked = sc.show_sequence(solution, "tag", ["x", "y"], confidences=confidences)
        assert marked.text().splitlines()[1] == "A 90% B 75%"
        assert "B 75%" in marked._repr_html_()
    assert sc.show_sequence(solution, "on", confidences=marginals).confidences == pytest.approx([0.8, 0.9])
    compiled = sc.compile(lambda m, scores: m.maximize(m.labels(1, ["A", "B"]).score(scores)))
    scores = np.log([[0.3, 0.7]])
    assert "B 70%" in sc.show_sequence(compiled.solve(scores), confidences=compiled.marginals(scores)).text()
    for wrong, message in (([0.5], r"have shape \(1,\)"), ([0.5, -2.0], "must be probabilities")):
        with pytest.raises(sc.ModelError, match=message):
            sc.show_sequence(solution, "tag", confidences=wrong)
