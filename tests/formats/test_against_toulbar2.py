"""Generated files mean the same to softcfn and to pytoulbar2, and so do the files that softcfn writes."""

from random import Random

import pytest

import softcfn as sc
from tests.formats import random_files
from tests.formats.assignments import costs, read_text, some_rows
from tests.formats.random_files import ARITHMETIC, KEYWORDS
from tests.formats.toulbar2_oracle import ask
from tests.random_models import random_case

pytest.importorskip("pytoulbar2")

# In .cfn files, pytoulbar2 1.4 departs from its documentation and from its own .wcsp reader on these.
MISREAD_IN_CFN = ("sregulardp var", "salldiffkp hard", "sgcckp hard", "<=", "<")
KINDS = {
    "wcsp": [*[None] * 5, *KEYWORDS, "knapsackp", "walldifferent lin", *ARITHMETIC],
    "cfn": [*[None] * 5, *(kind for kind in KEYWORDS + ARITHMETIC if kind not in MISREAD_IN_CFN)],
    "wcnf": ["old", "no top", "2022", "cnf"] * 2,
    "uai": [None] * 8,
}


def assert_agreement(questions, expected):
    assert sum(cost is not None for own in expected for cost in own) > len(expected) / 2
    for (path, _), own, theirs in zip(questions, expected, ask(questions), strict=True):
        assert own == pytest.approx(theirs, abs=1e-5), path


@pytest.mark.parametrize("extension", KINDS)
def test_costs_of_random_assignments(tmp_path, extension):
    questions, expected = [], []
    for seed, kind in enumerate(KINDS[extension] * 2):
        random, name = Random(seed), f"{seed}.{'cnf' if kind == 'cnf' else extension}"
        model = read_text(tmp_path, name, getattr(random_files, extension)(random, *[kind] if kind else []))
        rows = some_rows(model, random, 4)
        questions.append((tmp_path / name, rows))
        expected.append(costs(model, rows))
    assert_agreement(questions, expected)


def wide_model():
    """Its rules have too many variables for full tables."""
    m = sc.Model()
    x = m.ints(7, 1, 7, "x")
    m.hard(sc.all_different(x[:5]))
    m.soft(sc.all_different(x), 2, measure="hamming")
    m.hard(x @ [1, 2, 3, -1, 1, 1, 1] == 30)
    m.hard((x == 2).sum() >= 1)
    m.hard(~sc.table(x, [range(1, 8)]))
    m.soft(sc.table(x[:6], [[1, 2, 3, 4, 5, 6], [6, 5, 4, 3, 2, 1]]), 3)
    m.soft((x == 1).sum() >= 4, 6, measure="amount")
    m.soft((x > 5).sum() == 2, 9, measure="amount")
    m.minimize(x @ [3, 1, 4, 1, 5, 9, 2])
    return m


def test_written_files_have_the_same_optimum(tmp_path):
    models = [random_case(Random(seed), priorities=False).model for seed in range(25)] + [wide_model()]
    models += [read_text(tmp_path, "in.wcnf", random_files.wcnf(Random(seed))) for seed in range(5)]
    questions, expected = [], []
    for number, model in enumerate(models):
        optimum = model.solve().objective
        for extension in ("cfn", "wcsp", "wcnf"):
            try:
                model.write(path := tmp_path / f"{number}.{extension}")
            except sc.FormatError:
                assert extension != "cfn"
                continue
            questions.append((path, [[]]))
            expected.append([optimum])
    assert {path.suffix for path, _ in questions} == {".cfn", ".wcsp", ".wcnf"}
    assert_agreement(questions, expected)
